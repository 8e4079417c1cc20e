//! Output that appears whole or not at all.
//!
//! A job writes under a hidden folder beside its output: each attempt in a folder of its own,
//! whose files move to `output` when it wins. At the end that folder is synced and renamed.
//! The job holds a lease on the hidden folder, so the next job can tell a dead job's
//! remains from a living one's work.
//!
//! On a cluster, each master renames the hidden folder to its own number. An earlier master that
//! still runs can then commit nothing.

use std::sync::Arc;

use howdah_fs::{CreateOptions, FileKind, FileSystem, FsError, Lease, Path};

use crate::task::WORK_FOLDERS;
use crate::{Cluster, Error, Result, keys};

const OUTPUT: &str = "output";

pub(crate) struct Committer {
    pub fs: Arc<dyn FileSystem>,
    pub staging: Path,
    target: Path,
    mark_success: bool,
    /// With none, the hidden folder outlives this process.
    lease: Option<Lease>,
}

/// A hidden folder beside `target`, which is not the root.
pub(crate) fn staging_folder(target: &Path, suffix: &str) -> Path {
    // Cut short, so that the longest legal name still has one.
    let name = target.name().to_string_lossy();
    let name = format!(".{}.{suffix}", &name[..name.floor_char_boundary(240)]);
    target.with_path(target.as_std().with_file_name(name))
}

impl Committer {
    pub fn begin(cluster: &Cluster, target: &Path) -> Result<Self> {
        let (fs, target) = cluster.resolve(target)?;
        let mark_success = cluster.conf().get(&keys::MARK_SUCCESS)?;
        cluster.check_output(&target)?;
        let staging = staging_folder(&target, "_temporary");
        fs.mkdirs(&target.parent().expect("the root exists"))?;
        fs.mkdir(&staging)?;
        let Some(lease) = fs.lease(&staging)? else {
            return Err(Error::usage(format!(
                "another job is writing {target}; wait for it, or name another output"
            )));
        };
        let committer = Self { fs, staging, target, mark_success, lease: Some(lease) };
        for remains in committer.fs.list(&committer.staging)? {
            committer.fs.delete_folder(&remains.path)?;
        }
        committer.fs.mkdir(&committer.committed())?;
        Ok(committer)
    }

    /// Readies `folder` for the masters of one job.
    pub fn prepare(fs: &dyn FileSystem, folder: &Path) -> Result {
        Ok(fs.mkdirs(&folder.join("0").join(OUTPUT))?)
    }

    /// Takes over from whoever had that folder last, as the master with this number.
    pub fn take_over(
        cluster: &Cluster,
        target: &Path,
        folder: &Path,
        master: usize,
    ) -> Result<Self> {
        let (fs, target) = cluster.resolve(target)?;
        let numbered = |number: usize| folder.join(number.to_string());
        let has = |number: &usize| !matches!(fs.status(&numbered(*number)), Ok(None));
        let last = (0..master).rfind(has).ok_or_else(|| Self::unseen(folder))?;
        fs.rename(&numbered(last), &numbered(master))?;
        let mark_success = cluster.conf().get(&keys::MARK_SUCCESS)?;
        Ok(Self { fs, staging: numbered(master), target, mark_success, lease: None })
    }

    /// The error of a container that does not find the hidden folder.
    pub fn unseen(folder: &Path) -> Error {
        Error::usage(format!(
            "{folder} is not there for this node; write to a file system that all nodes share, and leave that folder alone"
        ))
    }

    /// Where attempts make their folders.
    pub fn place(&self) -> (Arc<dyn FileSystem>, Path) {
        (self.fs.clone(), self.staging.clone())
    }

    fn committed(&self) -> Path {
        self.staging.join(OUTPUT)
    }

    /// Takes an attempt's files, which it has synced.
    pub fn commit_attempt(&self, folder: &Path) -> Result {
        let work = folder.join(WORK_FOLDERS);
        if self.fs.status(&work)?.is_some() {
            for own in self.fs.list(&work)? {
                self.merge(&own.path, &self.committed())?;
            }
            self.fs.delete_folder(&work)?;
        }
        if self.fs.status(folder)?.is_some() {
            self.merge(folder, &self.committed())?;
        }
        Ok(self.fs.delete_folder(folder)?)
    }

    /// Tasks may share a subfolder, but not a file.
    fn merge(&self, from: &Path, to: &Path) -> Result {
        for child in self.fs.list(from)? {
            let target = to.join(child.path.name());
            match self.fs.status(&target)?.map(|status| [status.kind, child.kind]) {
                None => self.fs.rename(&child.path, &target)?,
                Some([FileKind::Directory, FileKind::Directory]) => {
                    self.merge(&child.path, &target)?;
                    self.fs.sync(&target)?;
                }
                Some(_) => {
                    return Err(Error::usage(format!(
                        "two tasks wrote an output file named {}; put the task's partition in its name",
                        child.path.name().display()
                    )));
                }
            }
        }
        Ok(())
    }

    pub fn abort_attempt(&self, folder: &Path) {
        // Whatever stays goes with the staging folder.
        let _ = self.fs.delete_folder(folder);
    }

    pub fn commit_job(&self) -> Result {
        let is_there = |path: &Path| self.fs.status(path).map(|status| status.is_some());
        if self.lease.is_none()
            && !is_there(&self.committed())?
            && is_there(&self.staging)?
            && is_there(&self.target)?
        {
            // An earlier master got this far.
            return Ok(());
        }
        if self.mark_success {
            let marker = self.committed().join("_SUCCESS");
            let file = self
                .fs
                .create_with(&marker, &CreateOptions { overwrite: true, ..Default::default() });
            file?.close().map_err(FsError::io("write", &marker))?;
        }
        self.fs.sync(&self.committed())?;
        self.fs.rename(&self.committed(), &self.target)?;
        Ok(self.target.parent().map_or(Ok(()), |parent| self.fs.sync(&parent))?)
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        // If this fails, the next job with this output deletes it.
        if self.lease.is_some() {
            let _ = self.fs.delete_folder(&self.staging);
        }
    }
}
