//! `howdah down`. It reads no configuration, which may be broken.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::LocalCluster;
use super::up::MAX_NODES;
use crate::pid_file::{self, PidFile};
use crate::{Error, Result, Role};

impl LocalCluster {
    /// Stops every daemon and container, and gives what to tell the user.
    pub fn down(&self) -> Result<String> {
        let (folder, dir) = (self.dir.join("pids"), self.dir.display());
        let failed = Error::io("read", &folder);
        if !folder.try_exists().map_err(&failed)? {
            return Ok(format!("There is no cluster in {dir}."));
        }
        let _lock = self.lock()?;
        let paths: io::Result<Vec<_>> =
            fs::read_dir(&folder).map_err(&failed)?.map(|entry| Ok(entry?.path())).collect();
        let mut paths = paths.map_err(&failed)?;
        paths.retain(|path| path.extension() == Some("pid".as_ref()));
        // A node tells the ResourceManager that it leaves, and may write logs to HDFS as it does.
        // A step that fails does not spare the later ones.
        let steps = [
            stop(take(&mut paths, &[Role::NodeManager]), Role::NodeManager),
            self.kill_containers(),
            stop(
                take(&mut paths, &[Role::ResourceManager, Role::HistoryServer]),
                Role::ResourceManager,
            ),
            stop(paths, Role::NameNode),
        ];
        Ok(match steps.into_iter().sum::<Result<usize>>()? {
            0 => format!("The cluster in {dir} was down already."),
            _ => format!("The cluster is down. Its data stays in {dir}."),
        })
    }

    /// They outlive a NodeManager that crashes, so that it can take them up again.
    fn kill_containers(&self) -> Result<usize> {
        let folders = (0..MAX_NODES).map(|index| PathBuf::from(self.recovery_dir(index)));
        let kill = |folder: PathBuf| {
            howdah_yarn_nodemanager::kill_containers(&folder)
                .map_err(Error::io("end the containers of", &folder))
        };
        let killed: Vec<_> = folders.filter(|folder| folder.exists()).map(kill).collect();
        killed.into_iter().sum()
    }
}

/// Takes out the pid files of these roles.
fn take(paths: &mut Vec<PathBuf>, roles: &[Role]) -> Vec<PathBuf> {
    let is_of = |path: &Path, role: &Role| {
        path.to_string_lossy().ends_with(&format!("-{}.pid", role.name()))
    };
    paths.extract_if(.., |path| roles.iter().any(|role| is_of(path, role))).collect()
}

fn stop(paths: Vec<PathBuf>, slowest: Role) -> Result<usize> {
    pid_file::stop_all(&paths.into_iter().map(PidFile).collect::<Vec<_>>(), slowest.stop_time())
}
