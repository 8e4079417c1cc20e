//! Where jobs run, and what their paths mean.

use std::panic::Location;
use std::sync::Arc;

use bumpalo::Bump;
use howdah_conf::Configuration;
use howdah_fs::{FileSystem, FileSystems, Path, Scratch, ScratchDir};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::datum::decode;
use crate::input::{InputFormat, Source, SplitPlanner};
use crate::job::Interrupts;
use crate::shuffle::{Records, records};
use crate::task::Attempt;
use crate::{Error, Ref, Result, keys, replay, yarn};

/// Past this, containers read the records again for themselves.
const MAX_RECORDED_BYTES: usize = 1 << 20;

/// The configuration and the file systems that jobs start from.
#[derive(Clone)]
pub struct Cluster {
    conf: Configuration,
    /// Before the program changed any: what it starts from in a container.
    pub(crate) first_conf: Arc<Configuration>,
    file_systems: FileSystems,
}

impl Cluster {
    /// Puts the two together. In a job's container, the settings are those of its client.
    pub fn new(conf: Configuration, file_systems: FileSystems) -> Self {
        let (conf, file_systems) = match replay::settings() {
            Some(conf) => (conf, file_systems.wrapped(replay::muted)),
            None => (conf, file_systems),
        };
        Self { first_conf: Arc::new(conf.clone()), conf, file_systems }
    }

    /// The settings.
    pub fn conf(&self) -> &Configuration {
        &self.conf
    }

    /// The settings, to change them for the jobs that are made from now on.
    pub fn conf_mut(&mut self) -> &mut Configuration {
        &mut self.conf
    }

    /// The file systems that paths can mean.
    pub fn file_systems(&self) -> &FileSystems {
        &self.file_systems
    }

    /// Finds the file system that `path` means, and makes the path absolute.
    pub fn resolve(&self, path: &Path) -> Result<(Arc<dyn FileSystem>, Path)> {
        Ok(self.file_systems.resolve(&self.conf, path)?)
    }

    /// Fails if a job could not write to `folder` because it exists. For a chain of jobs to ask first.
    pub fn check_output(&self, folder: &Path) -> Result {
        let (fs, folder) = self.resolve(folder)?;
        match fs.status(&folder)? {
            Some(_) if !replay::is_replaying() => Err(Error::usage(format!(
                "Output directory {folder} already exists; delete it, or name another"
            ))),
            _ => Ok(()),
        }
    }

    /// A place for the output of one job that is only the input of the next.
    #[track_caller]
    pub fn temp_output(&self) -> Result<TempOutput> {
        let mut temp = TempOutput { path: Path::new(""), owned: None };
        temp.path = self.once(|| {
            let interrupts = Interrupts::catch()?;
            let (folder, owned) = if self.is_yarn()? {
                let (fs, folder) = yarn::temp_folder(self)?;
                (folder.clone(), Owned::Shared(fs, folder))
            } else {
                let folder = Scratch::new(&self.conf)?.folder()?;
                (Path::local(folder.path()), Owned::Local { _folder: folder })
            };
            temp.owned = Some((owned, interrupts));
            Ok(folder.join("output"))
        })?;
        Ok(temp)
    }

    /// Calls `compute` only in the process that the user started, and gives its result.
    ///
    /// On YARN, each container runs the program again up to its job, and there gets this result
    /// instead. So use it for what the jobs depend on and could differ, such as a local file's
    /// contents or the time, and for what must happen once, such as sending mail.
    #[track_caller]
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // Not the file's name, which depends on where the executable was built.
        let place = Location::caller();
        replay::once(self, format!("the step at {}:{}", place.line(), place.column()), compute)
    }

    /// Visits every record of `input` in order, on this thread, as to look at a job's result.
    #[track_caller]
    pub fn read<I: InputFormat>(
        &self,
        mut input: I,
        mut visit: impl FnMut(Ref<'_, I::Key>, Ref<'_, I::Value>) -> Result,
    ) -> Result {
        input.configure(&self.conf)?;
        let source = Source::new(self, Attempt::outside_a_job())?;
        let splits = || input.splits(&SplitPlanner::new(self, None));
        if self.is_yarn()? {
            // The files may be gone by the time that a later job's containers get here.
            let few: Option<Vec<u8>> = self.once(|| {
                let mut kept = Records::default();
                let mut keep = |key: Ref<'_, I::Key>, value: Ref<'_, I::Value>| {
                    (kept.bytes.len() < MAX_RECORDED_BYTES)
                        .ok_or_else(|| Error::new("too many"))?;
                    kept.push::<I::Key, I::Value>(key, value)
                };
                let read = splits()?.iter().try_for_each(|it| input.read(it, &source, &mut keep));
                Ok(read.is_ok().then_some(kept.bytes))
            })?;
            if let Some(bytes) = few {
                return records(&bytes).try_for_each(|record| {
                    let arena = Bump::new();
                    let key = decode::<I::Key>(record.key(&bytes), &arena);
                    visit(key, decode::<I::Value>(record.value(&bytes), &arena))
                });
            }
        }
        splits()?.iter().try_for_each(|split| input.read(split, &source, &mut visit))
    }

    /// Whether jobs run on YARN, and not in this process.
    pub(crate) fn is_yarn(&self) -> Result<bool> {
        match self.conf.get(&keys::FRAMEWORK)?.trim() {
            name @ ("local" | "yarn") => Ok(name == "yarn"),
            _ => Err(self.conf.reject(&keys::FRAMEWORK, "local or yarn").into()),
        }
    }

    pub(crate) fn max_record_bytes(&self) -> Result<usize> {
        // Java's largest int is how Hadoop's files say "no limit".
        match self.conf.get(&keys::MAX_RECORD)?.0 {
            bytes @ 1..=0x7FFF_FFFF => Ok(bytes.min(1 << 30) as usize),
            _ => Err(self.conf.reject(&keys::MAX_RECORD, "a size from 1 to 1g").into()),
        }
    }
}

/// An output path that is deleted when this is dropped.
pub struct TempOutput {
    path: Path,
    /// In a job's container, it is the client's.
    owned: Option<(Owned, Interrupts)>,
}

enum Owned {
    Local { _folder: ScratchDir },
    Shared(Arc<dyn FileSystem>, Path),
}

impl TempOutput {
    /// The path, which does not exist until a job writes it.
    pub fn path(&self) -> Path {
        self.path.clone()
    }
}

impl Drop for TempOutput {
    fn drop(&mut self) {
        if let Some((Owned::Shared(fs, folder), _)) = &self.owned {
            // If this fails, a later job sweeps it up.
            let _ = fs.delete_folder(folder);
        }
    }
}
