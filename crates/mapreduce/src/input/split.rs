//! From paths to files, and from files to splits.

use std::fmt;
use std::ops::Range;

use howdah_formats::codec::Codec;
use howdah_fs::{FileKind, FileStatus, FileSystem, Path, glob, local_hint, split_path_list};

use super::Source;
use crate::job::Interrupts;
use crate::task::Attempt;
use crate::{Cluster, Error, Result, keys};

pub(super) const MAX_SPLITS: usize = 10_000_000;
const MAX_FOLDER_DEPTH: usize = 256;
/// Below this, cutting a file finer costs more than another thread gains.
const MIN_FINE_BYTES: u64 = 128 << 10;

/// The part of the input that one mapper reads.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Split {
    /// The file. With none, the other fields mean what the format likes.
    pub path: Option<Path>,
    /// Where the split starts.
    pub start: u64,
    /// How long it is.
    pub length_bytes: u64,
    /// Whether the file ended here when it was listed.
    pub ends_file: bool,
}

impl Split {
    /// A split of an input that is not a file.
    pub fn generated(start: u64, length: u64) -> Self {
        Self { path: None, start, length_bytes: length, ends_file: false }
    }

    /// The bytes that it covers.
    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.length_bytes
    }

    pub(super) fn codec(&self) -> Option<Codec> {
        codec_of(self.path.as_ref()?)
    }
}

pub(super) fn codec_of(path: &Path) -> Option<Codec> {
    Codec::from_file_name(&path.name().to_string_lossy())
}

/// As Hadoop prints it: `path:start+length`.
impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{path}:{}+{}", self.start, self.length_bytes),
            None => write!(f, "split {}+{}", self.start, self.length_bytes),
        }
    }
}

/// Files, folders and patterns. One string may list several, parted by commas.
#[derive(Clone, Debug)]
pub struct Inputs(Vec<Path>);

macro_rules! one_path {
    ($($type:ty),*) => {$(
        impl From<$type> for Inputs {
            fn from(path: $type) -> Self {
                Self(vec![path.into()])
            }
        }
    )*};
}

one_path!(
    &str,
    &String,
    String,
    Path,
    &Path,
    &std::path::Path,
    std::path::PathBuf,
    &std::path::PathBuf
);

impl From<&[String]> for Inputs {
    fn from(paths: &[String]) -> Self {
        Self(paths.iter().map(Path::from).collect())
    }
}

/// Lists and cuts files as the job's settings say.
pub struct SplitPlanner<'a> {
    cluster: &'a Cluster,
    /// A wish for this many splits, when the mapper cannot tell where they are cut.
    finer: Option<usize>,
}

impl<'a> SplitPlanner<'a> {
    /// `finer` asks for about that many splits, even if that cuts files within their blocks.
    pub fn new(cluster: &'a Cluster, finer: Option<usize>) -> Self {
        Self { cluster, finer }
    }

    /// The settings and file systems.
    pub fn cluster(&self) -> &Cluster {
        self.cluster
    }

    /// For a format that must read files to cut them.
    pub fn source(&self) -> Result<Source<'a>> {
        Source::new(self.cluster, Attempt::outside_a_job())
    }

    /// The files that `inputs` name, less those in folders whose names start with `_` or `.`.
    pub fn files(&self, inputs: &Inputs) -> Result<Vec<FileStatus>> {
        let mut files = Vec::new();
        for input in &inputs.0 {
            let text = input.to_uri();
            let listed = split_path_list(&text);
            // A comma may be part of a name.
            let exists = || {
                self.cluster
                    .resolve(input)
                    .is_ok_and(|(fs, path)| matches!(fs.status(&path), Ok(Some(_))))
            };
            let patterns = if listed.len() == 1 || exists() {
                vec![input.clone()]
            } else {
                listed.into_iter().map(Path::new).collect()
            };
            for pattern in patterns {
                let (fs, resolved) = self.cluster.resolve(&pattern)?;
                let found = glob(&*fs, &resolved)?;
                if found.is_empty() {
                    let advice = local_hint(&pattern, &resolved);
                    return Err(Error::input(format!(
                        "Input path does not exist: {resolved}; {}",
                        advice.as_deref().unwrap_or("check its spelling")
                    )));
                }
                found.into_iter().try_for_each(|status| self.add(&*fs, status, 0, &mut files))?;
            }
        }
        Ok(files)
    }

    fn add(
        &self,
        fs: &dyn FileSystem,
        status: FileStatus,
        depth: usize,
        files: &mut Vec<FileStatus>,
    ) -> Result {
        Interrupts::check()?;
        let (conf, path) = (self.cluster.conf(), &status.path);
        match status.kind {
            FileKind::File => files.push(status),
            FileKind::Other => {
                return Err(Error::input(format!(
                    "{path} is a pipe, a device or a broken link; a job reads regular files only"
                )));
            }
            FileKind::Directory if depth > MAX_FOLDER_DEPTH => {
                return Err(Error::input(format!(
                    "{path} is over {MAX_FOLDER_DEPTH} folders deep"
                )));
            }
            FileKind::Directory if depth == 0 || conf.get(&keys::RECURSIVE)? => {
                for child in fs.list(path)?.into_iter().filter(|child| !child.path.is_hidden()) {
                    self.add(fs, child, depth + 1, files)?;
                }
            }
            FileKind::Directory if conf.get(&keys::IGNORE_SUBFOLDERS)? => {}
            FileKind::Directory => {
                let key = keys::RECURSIVE.name();
                return Err(Error::input(format!(
                    "{path} is a folder inside an input folder; to read it too, give -D {key}=true"
                )));
            }
        }
        Ok(())
    }

    /// Cuts the files by Hadoop's rule: at their block size, with a last split of up to 1.1 times that.
    pub fn split_files(
        &self,
        inputs: &Inputs,
        splittable: impl Fn(&Path) -> bool,
    ) -> Result<Vec<Split>> {
        let (conf, files) = (self.cluster.conf(), self.files(inputs)?);
        let total_bytes: u64 = files.iter().map(|file| file.length_bytes).sum();
        let limits = [
            Some(conf.get(&keys::SPLIT_MAX)?.0).filter(|&bytes| bytes > 0),
            Some(total_bytes / conf.get(&keys::MAPS)?.get() as u64),
            self.finer.map(|splits| total_bytes.div_ceil(splits as u64).max(MIN_FINE_BYTES)),
        ];
        let min_bytes = conf.get(&keys::SPLIT_MIN)?.0.max(1);
        let mut splits = Vec::new();
        for file in files {
            let size = limits.into_iter().flatten().fold(file.block_bytes, u64::min).max(min_bytes);
            let (mut start, splittable) = (0, splittable(&file.path));
            if splittable && splits.len() as u64 + file.length_bytes / size > MAX_SPLITS as u64 {
                return Err(too_many_splits());
            }
            while splittable && (file.length_bytes - start) as f64 / size as f64 > 1.1 {
                splits.push(Split {
                    path: Some(file.path.clone()),
                    start,
                    length_bytes: size,
                    ends_file: false,
                });
                start += size;
            }
            splits.push(Split {
                path: Some(file.path),
                start,
                length_bytes: file.length_bytes - start,
                ends_file: true,
            });
        }
        Ok(splits)
    }
}

pub(super) fn too_many_splits() -> Error {
    Error::usage(format!("the input makes over {MAX_SPLITS} splits; make them larger"))
}
