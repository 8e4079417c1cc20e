//! Where history is, in Hadoop's layout.
//!
//! ```text
//! done_intermediate/USER/job_17_0042-…-SUCCEEDED-….jhist, job_17_0042_conf.xml, job_17_0042.summary
//! done/2027/01/31/000000/job_17_0042-…-SUCCEEDED-….jhist, job_17_0042_conf.xml
//! ```
//!
//! Only files with such names are ever moved or deleted.

use howdah_conf::{ConfError, Configuration, Key};
use howdah_fs::{ErrorKind, FileReader, FileStatus, FileSystems, Mode, Path, Result};
use howdah_yarn_protocol::keys::STAGING_DIR;
use howdah_yarn_protocol::proto::JobId;

use crate::keys;

const INTERMEDIATE_MODE: Mode = Mode(0o1777);
const DONE_MODE: Mode = Mode(0o770);

pub(crate) struct Folders {
    conf: Configuration,
    file_systems: FileSystems,
    intermediate: Path,
    done: Path,
}

/// Is told of a file and its job.
type Visitor<'a> = &'a mut dyn FnMut(JobId, FileStatus) -> Result<()>;

impl Folders {
    pub fn new(
        conf: &Configuration,
        file_systems: FileSystems,
    ) -> std::result::Result<Self, ConfError> {
        let history = Path::new(conf.get(&STAGING_DIR)?.trim()).join("history");
        let folder = |key: &Key<String>, name| {
            let set = conf.get(key);
            set.map(
                |it| if it.trim().is_empty() { history.join(name) } else { Path::new(it.trim()) },
            )
        };
        let intermediate = folder(&keys::INTERMEDIATE_DIR, "done_intermediate")?;
        let done = folder(&keys::DONE_DIR, "done")?;
        Ok(Self { conf: conf.clone(), file_systems, intermediate, done })
    }

    /// Makes those that are missing. One that exists keeps its mode.
    pub fn make(&self) -> Result<()> {
        self.make_one(&self.intermediate, INTERMEDIATE_MODE)?;
        self.make_one(&self.done, DONE_MODE)
    }

    fn make_one(&self, folder: &Path, mode: Mode) -> Result<()> {
        let (fs, folder) = self.file_systems.resolve(&self.conf, folder)?;
        if fs.status(&folder)?.is_some() {
            return Ok(());
        }
        fs.mkdirs(&folder)?;
        fs.set_mode(&folder, mode)
    }

    /// A job's `.jhist` file. If several masters left one, the last.
    pub fn find(&self, id: JobId) -> Result<Option<Path>> {
        for root in [&self.intermediate, &self.done] {
            let mut found: Option<FileStatus> = None;
            // A year, a month and a day have shorter names.
            let may_hold = |name: &str| root != &self.done || name.len() < 6 || name == serial(id);
            self.walk(root, self.depth(root), &may_hold, &mut |job, file| {
                let is_later = found.as_ref().is_none_or(|it| it.modified_ms <= file.modified_ms);
                if job == id && name(&file.path).ends_with(".jhist") && is_later {
                    found = Some(file);
                }
                Ok(())
            })?;
            if let Some(file) = found {
                return Ok(Some(file.path));
            }
        }
        Ok(None)
    }

    pub fn open(&self, file: &Path) -> Result<Box<dyn FileReader>> {
        let (fs, file) = self.file_systems.resolve(&self.conf, file)?;
        fs.open(&file)
    }

    /// The `.jhist` files in the intermediate folder.
    pub fn each_new(&self, visit: Visitor) -> Result<()> {
        self.walk(&self.intermediate, 1, &|_| true, &mut |job, file| {
            if name(&file.path).ends_with(".jhist") { visit(job, file) } else { Ok(()) }
        })
    }

    /// Moves a job to the folder of its day. The `.jhist` file goes last, so a move that is
    /// interrupted is made again.
    pub fn shelve(&self, id: JobId, file: &FileStatus) -> Result<()> {
        let (fs, done) = self.file_systems.resolve(&self.conf, &self.done)?;
        let time = jiff::Timestamp::from_millisecond(file.modified_ms).unwrap_or_default();
        let folder = done.join(time.strftime("%Y/%m/%d").to_string()).join(serial(id));
        self.make_one(&done, DONE_MODE)?;
        self.make_one(&folder, DONE_MODE)?;
        fs.delete(&beside(&file.path, id, ".summary"), false)?;
        for path in [&beside(&file.path, id, "_conf.xml"), &file.path] {
            match fs.rename_with(path, &folder.join(path.name()), howdah_fs::Rename::Overwrite) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => result?,
            }
        }
        Ok(())
    }

    /// Whether a rename can take a file from one folder to the other.
    pub fn share_a_file_system(&self) -> Result<bool> {
        let origin = |path| self.file_systems.resolve(&self.conf, path).map(|it| it.1.origin());
        Ok(origin(&self.intermediate)? == origin(&self.done)?)
    }

    /// Deletes what was written before `cutoff_ms`, and tells `gone` whose it was.
    pub fn expire(&self, cutoff_ms: i64, gone: impl Fn(JobId)) -> Result<()> {
        for root in [&self.intermediate, &self.done] {
            let (fs, resolved) = self.file_systems.resolve(&self.conf, root)?;
            self.walk(root, self.depth(root), &|_| true, &mut |job, file| {
                if file.modified_ms >= cutoff_ms {
                    return Ok(());
                }
                fs.delete(&file.path, false)?;
                gone(job);
                // A master may be about to write to a user's folder, so only days go.
                let folders = std::iter::successors(file.path.parent(), Path::parent);
                for folder in folders.take_while(|it| root == &self.done && *it != resolved) {
                    if fs.delete(&folder, false).is_err() {
                        break;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// How many folders stand between a root and its files.
    fn depth(&self, root: &Path) -> u8 {
        if root == &self.intermediate { 1 } else { 4 }
    }

    fn walk(
        &self,
        folder: &Path,
        depth: u8,
        enter: &dyn Fn(&str) -> bool,
        visit: Visitor,
    ) -> Result<()> {
        let (fs, folder) = self.file_systems.resolve(&self.conf, folder)?;
        let result = fs.list_paged(&folder).and_then(|mut entries| {
            entries.try_for_each(|entry| {
                let entry = entry?;
                if depth > 0 && entry.is_directory() && !entry.is_link && enter(name(&entry.path)) {
                    match self.walk(&entry.path, depth - 1, enter, visit) {
                        // One user's closed folder must not hide the jobs of the others.
                        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                            tracing::warn!("{error}");
                        }
                        result => result?,
                    }
                } else if let Some(job) = job_of(name(&entry.path))
                    && depth == 0
                    && entry.is_file()
                {
                    visit(job, entry)?;
                }
                Ok(())
            })
        });
        match result {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }
}

/// Another file of the job that `history` is of.
pub(crate) fn beside(history: &Path, id: JobId, suffix: &str) -> Path {
    history.with_path(history.as_std().with_file_name(format!("{id}{suffix}")))
}

fn name(path: &Path) -> &str {
    path.name().to_str().unwrap_or_default()
}

/// A folder holds a thousand jobs.
fn serial(id: JobId) -> String {
    format!("{:06}", id.app_id.id / 1000)
}

/// A master writes each file with `_tmp` after its name, and may die before it renames it.
fn job_of(name: &str) -> Option<JobId> {
    let name = name.strip_suffix("_tmp").unwrap_or(name);
    let mut suffixes = [".jhist", "_conf.xml", ".summary"].into_iter();
    suffixes.find_map(|suffix| name.strip_suffix(suffix))?.split('-').next()?.parse().ok()
}
