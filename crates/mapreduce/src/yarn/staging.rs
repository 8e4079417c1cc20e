//! A user's private folder on the cluster's file system.
//!
//! ```text
//! STAGING/USER/.staging/howdah/
//!   executables/LENGTH-CRC     kept from job to job, and so are the nodes' copies
//!   jobs/APPLICATION/          the manifest, side files and outcome
//!   temp/RANDOM/               outputs that are only the next job's input
//! ```

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use howdah_fs::{FileStatus, FileSystem, FsError, Mode, Path};
use howdah_yarn_protocol::keys::STAGING_DIR;
use howdah_yarn_protocol::proto::ApplicationId;

use crate::{Cluster, Error, Result, keys};

const PRIVATE: Mode = Mode(0o700);
const DAY: Duration = Duration::from_hours(24);
/// What nothing has touched for so long was left by a program that was killed, or has been replaced.
const STALE_AFTER: Duration = Duration::from_hours(30 * 24);

pub(super) struct Staging {
    pub fs: Arc<dyn FileSystem>,
    root: Path,
}

impl Staging {
    pub fn open(cluster: &Cluster) -> Result<Self> {
        let (base, user) = (cluster.conf().get(&STAGING_DIR)?, howdah_security::current_user());
        let (fs, private) =
            cluster.resolve(&Path::new(base.trim()).join(&user).join(".staging"))?;
        let status = match fs.status(&private)? {
            Some(status) => status,
            None => {
                fs.mkdirs(&private)?;
                fs.status(&private)?.ok_or_else(|| Error::new(format!("{private} has vanished")))?
            }
        };
        // Its owner could swap the executable.
        if *status.owner != *user && !private.is_local() {
            let (owner, key) = (status.owner, STAGING_DIR.name());
            return Err(Error::usage(format!(
                "{private} belongs to {owner}, and not to {user}; change its owner, or set {key}"
            )));
        }
        if status.mode != PRIVATE {
            fs.set_mode(&private, PRIVATE)?;
        }
        Ok(Self { fs, root: private.join("howdah") })
    }

    pub fn job_folder(&self, application: ApplicationId) -> Path {
        self.root.join("jobs").join(application.to_string())
    }

    /// Uploads the executable, unless it is there.
    pub fn executable(&self, cluster: &Cluster) -> Result<FileStatus> {
        let source = match cluster.conf().get(&keys::EXECUTABLE)?.as_str() {
            "" => std::env::current_exe()?,
            chosen => chosen.into(),
        };
        let bytes = std::fs::read(&source).map_err(FsError::io("ship", &Path::local(&source)))?;
        let crc = crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Nvme, &bytes);
        let (fs, folder) = (&self.fs, self.root.join("executables"));
        let path = folder.join(format!("{}-{crc:016x}", bytes.len()));
        if let Some(status) = fs.status(&path)? {
            if idle_time(&status) > DAY {
                // Nodes know it by the time that it was modified.
                let _ = fs.set_times(&path, None, Some(now_ms()));
            }
            return Ok(status);
        }
        self.sweep();
        let draft = folder.join(unique_name());
        fs.mkdirs(&folder)?;
        let mut file = fs.create(&draft)?;
        let written = file.write_all(&bytes).and_then(|()| file.close());
        // The rename fails where another job has just done the same.
        let placed =
            written.map_err(FsError::io("write", &draft)).and_then(|()| fs.rename(&draft, &path));
        if placed.is_err() {
            let _ = fs.delete(&draft, false);
        }
        match fs.status(&path)? {
            Some(status) => Ok(status),
            None => Err(placed
                .err()
                .map_or_else(|| Error::new(format!("{path} has vanished")), Error::from)),
        }
    }

    fn sweep(&self) {
        let folders =
            ["executables", "jobs", "temp"].map(|name| self.fs.list(&self.root.join(name)));
        for status in folders.into_iter().flatten().flatten() {
            if idle_time(&status) > STALE_AFTER {
                let _ = self.fs.delete_folder(&status.path);
            }
        }
    }
}

/// A new, empty folder.
pub(crate) fn temp_folder(cluster: &Cluster) -> Result<(Arc<dyn FileSystem>, Path)> {
    let Staging { fs, root } = Staging::open(cluster)?;
    let folder = root.join("temp").join(unique_name());
    fs.mkdirs(&folder)?;
    Ok((fs, folder))
}

fn unique_name() -> String {
    howdah_fs::hex(&howdah_security::Secret::random().as_bytes()[..12])
}

fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}

fn idle_time(status: &FileStatus) -> Duration {
    let idle_ms = now_ms().saturating_sub(status.modified_ms.max(status.accessed_ms));
    Duration::from_millis(idle_ms.try_into().unwrap_or(0))
}
