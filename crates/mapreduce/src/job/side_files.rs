//! Side files: private copies, in one folder that every task of the job shares.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use howdah_formats::archive::Archive;
use howdah_fs::{FileKind, FileStatus, FileSystem, FsError, Path, Scratch, ScratchDir, glob};

use super::Spec;
use crate::{Cluster, Error, Result, keys};

const MAX_DEPTH: usize = 256;

/// A side file as the user named it: `path` or `path#name`.
pub(crate) struct Entry {
    pub spelling: String,
    pub unpack: bool,
}

/// One that has been found.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct SideFile {
    pub source: Path,
    name: OsString,
    unpack: bool,
    /// The [`stamp`] of a source that containers read in place, when the job began.
    stamp: Option<u32>,
}

pub(crate) enum SideFiles {
    None,
    Copied(ScratchDir),
    /// Under test.
    InPlace(PathBuf),
}

impl SideFiles {
    pub fn folder(&self) -> Option<&std::path::Path> {
        match self {
            Self::None => None,
            Self::Copied(folder) => Some(folder.path()),
            Self::InPlace(folder) => Some(folder),
        }
    }

    pub fn sources(spec: &Spec) -> Result<Vec<SideFile>> {
        let mut entries: Vec<(String, bool)> =
            spec.side_files.iter().map(|entry| (entry.spelling.clone(), entry.unpack)).collect();
        for (key, unpack) in [(&keys::CACHE_FILES, false), (&keys::CACHE_ARCHIVES, true)] {
            entries.extend(
                spec.cluster.conf().get(key)?.into_iter().map(|spelling| (spelling, unpack)),
            );
        }
        let (mut files, mut sources) = (Vec::new(), std::collections::BTreeMap::new());
        for (spelling, unpack) in entries {
            let (path, name) = spelling
                .rsplit_once('#')
                .map_or((&*spelling, None), |(path, name)| (path, Some(name)));
            // As with Hadoop's -files, a bare path is local whatever the default file system is.
            let path = Some(Path::new(path))
                .filter(|path| path.scheme().is_some())
                .unwrap_or_else(|| Path::local(path));
            let (fs, path) = spec.cluster.resolve(&path)?;
            let found = glob(&*fs, &path)?;
            if found.is_empty() {
                return Err(Error::usage(format!(
                    "the side file {path} does not exist; check its spelling"
                )));
            }
            for status in found {
                let name = name.map_or(status.path.name(), AsRef::as_ref).to_owned();
                if std::path::Path::new(&name).file_name() != Some(&name) {
                    return Err(Error::usage(format!(
                        "the side file {spelling} needs a plain name, as in {path}#name"
                    )));
                }
                match sources.insert(name.clone(), status.path.clone()) {
                    Some(other) if other == status.path => {}
                    Some(other) => {
                        return Err(Error::usage(format!(
                            "the side files {other} and {} have one name; add #name to one",
                            status.path
                        )));
                    }
                    None => files.push(SideFile { source: status.path, name, unpack, stamp: None }),
                }
            }
        }
        Ok(files)
    }

    pub fn gather(cluster: &Cluster, files: &[SideFile]) -> Result<Self> {
        if files.is_empty() {
            return Ok(Self::None);
        }
        let folder = Scratch::new(cluster.conf())?.folder()?;
        for file in files {
            let ((fs, source), target) =
                (cluster.resolve(&file.source)?, folder.path().join(&file.name));
            if file.unpack {
                unpack_archive(&*fs, &source, &target)?;
                file.check_unchanged(&*fs)?;
                continue;
            }
            // Runnable, as in Hadoop, so that a script needs no run bit of its own.
            let mut options = File::options();
            options.write(true).create_new(true).mode(0o700);
            walk(&*fs, &source, &mut |within, reader| match reader {
                None => fs::create_dir(within(&target)),
                Some(reader) => io::copy(reader, &mut options.open(within(&target))?).map(drop),
            })?;
            file.check_unchanged(&*fs)?;
        }
        Ok(Self::Copied(folder))
    }
}

impl SideFile {
    /// Copies it into `folder`, which is then its source, unless every node can read it already.
    pub fn share(&mut self, cluster: &Cluster, folder: &Path) -> Result {
        if !self.source.is_local() {
            self.stamp = Some(stamp(&*cluster.resolve(&self.source)?.0, &self.source)?);
            return Ok(());
        }
        let ((local, _), (fs, folder)) = (cluster.resolve(&self.source)?, cluster.resolve(folder)?);
        // Its name tells an archive's kind. HDFS takes no colon in one.
        let copy = folder.join(self.source.name().to_string_lossy().replace(':', "_"));
        fs.mkdirs(&folder)?;
        walk(&*local, &self.source, &mut |within, reader| {
            let path = copy.with_path(within(copy.as_std()));
            let Some(reader) = reader else { return Ok(fs.mkdir(&path)?) };
            let mut file = fs.create(&path)?;
            io::copy(reader, &mut file).and_then(|_| file.close())
        })?;
        self.source = copy;
        Ok(())
    }

    /// Or some tasks would see one version and some another.
    fn check_unchanged(&self, fs: &dyn FileSystem) -> Result {
        match self.stamp {
            Some(known) if known != stamp(fs, &self.source)? => Err(Error::input(format!(
                "the side file {} has changed since the job began; run the job again",
                self.source
            ))),
            _ => Ok(()),
        }
    }
}

/// A digest of the name, length and time of each file at or below `root`.
fn stamp(fs: &dyn FileSystem, root: &Path) -> Result<u32> {
    let (mut digest, mut waiting) = (crc32fast::Hasher::new(), Vec::from_iter(fs.status(root)?));
    while let Some(FileStatus { path, kind, length_bytes, modified_ms, .. }) = waiting.pop() {
        digest.update(format!("{path} {length_bytes} {modified_ms}").as_bytes());
        if kind == FileKind::Directory {
            waiting.extend(fs.list(&path)?);
        }
    }
    Ok(digest.finalize())
}

/// Gives a file's place in a copy, from the copy's root.
type Within<'a> = &'a dyn Fn(&std::path::Path) -> PathBuf;
/// Takes a file with its reader, or a folder with none.
type Visit<'a> = &'a mut dyn FnMut(Within<'_>, Option<&mut dyn Read>) -> io::Result<()>;

/// Visits `root` and all below it, each folder before what it holds.
fn walk(fs: &dyn FileSystem, root: &Path, visit: Visit<'_>) -> Result {
    let gone = || Error::usage(format!("the side file {root} has been deleted"));
    let mut waiting = vec![(fs.status(root)?.ok_or_else(gone)?, 0)];
    while let Some((FileStatus { path, kind, .. }, depth)) = waiting.pop() {
        let below = path.as_std().iter().skip(root.as_std().iter().count());
        let within = |copy: &std::path::Path| copy.iter().chain(below.clone()).collect();
        match kind {
            FileKind::File => visit(&within, Some(&mut fs.open(&path)?)),
            FileKind::Directory if depth < MAX_DEPTH => {
                waiting.extend(fs.list(&path)?.into_iter().map(|child| (child, depth + 1)));
                visit(&within, None)
            }
            _ => {
                return Err(Error::usage(format!(
                    "the side file {path} is not a regular file, or lies too deep"
                )));
            }
        }
        .map_err(FsError::io("copy the side file", &path))?;
    }
    Ok(())
}

fn unpack_archive(fs: &dyn FileSystem, path: &Path, target: &std::path::Path) -> Result {
    let archive = Archive::from_file_name(&path.name().to_string_lossy()).ok_or_else(|| {
        Error::usage(format!(
            "{path} is not a zip, jar or tar archive by its name; give it with -files"
        ))
    })?;
    Ok(archive.unpack(fs.open(path)?, target).map_err(FsError::io("unpack", path))?)
}
