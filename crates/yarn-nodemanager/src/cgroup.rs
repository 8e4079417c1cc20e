//! A cgroup for each container, where the node has been given a part of the tree (version 2).
//!
//! It gives a container a share of the processors in proportion to its cores, and holds its
//! processes even if the keeper is killed. Memory is judged by polling all the same, since a cgroup's
//! limit counts the page cache, and kills with no word of why.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use howdah_conf::Configuration;
use howdah_yarn_protocol::proto::ContainerId;

use crate::queue::Claim;
use crate::{Error, folders, keys};

const MOUNT: &str = "/sys/fs/cgroup";

pub struct Cgroups {
    root: PathBuf,
}

impl Cgroups {
    /// `None` if the node has none to use.
    pub fn new(conf: &Configuration) -> Result<Option<Self>, Error> {
        let found = match conf.get(&keys::CGROUP)?.trim() {
            "" => delegated().and_then(|root| Self::open(&root).ok()),
            named => {
                let (folder, key) = (Path::new(MOUNT).join(named), keys::CGROUP.name());
                Some(Self::open(&folder).map_err(|cause| Error::Folder { folder, key, cause })?)
            }
        };
        match &found {
            Some(found) => tracing::info!("containers get cgroups under {}", found.root.display()),
            None => tracing::info!(
                "containers get no cgroups, as none is delegated to the node or named by {}",
                keys::CGROUP.name()
            ),
        }
        Ok(found)
    }

    fn open(root: &Path) -> io::Result<Self> {
        fs::File::options().write(true).open(root.join("cgroup.procs"))?;
        if let Err(error) = set(root, "cgroup.subtree_control", "+cpu") {
            tracing::warn!("containers' shares of the processors are not enforced: {error}");
        }
        Ok(Self { root: root.into() })
    }

    fn folder(&self, id: ContainerId) -> PathBuf {
        self.root.join(id.to_string())
    }

    pub fn make(&self, id: ContainerId, claim: Claim) -> io::Result<PathBuf> {
        folders::make(&self.folder(id))?;
        self.weigh(id, claim);
        Ok(self.folder(id))
    }

    /// An opportunistic container gets only the time that others leave.
    pub fn weigh(&self, id: ContainerId, claim: Claim) {
        let weight = if claim.is_guaranteed { claim.size.vcores.clamp(1, 100) * 100 } else { 1 };
        let _ = set(&self.folder(id), "cpu.weight", &weight.to_string());
    }

    /// Kills what is left in it. It blocks.
    pub fn remove(&self, id: ContainerId) {
        let folder = self.folder(id);
        for _ in 0..100 {
            if !fs::remove_dir(&folder).is_err_and(|it| it.kind() == io::ErrorKind::ResourceBusy) {
                return;
            }
            let _ = set(&folder, "cgroup.kill", "1");
            std::thread::sleep(Duration::from_millis(10));
        }
        tracing::warn!("cannot remove the cgroup {}: it still has processes", folder.display());
    }
}

/// Moves this process into a cgroup.
pub fn enter(cgroup: &Path) -> io::Result<()> {
    set(cgroup, "cgroup.procs", &std::process::id().to_string())
}

fn set(cgroup: &Path, name: &str, value: &str) -> io::Result<()> {
    let path = cgroup.join(name);
    fs::write(&path, value).map_err(folders::at(&path))
}

/// With `Delegate=yes` and `DelegateSubgroup=`, systemd marks the parent of a service's cgroup.
fn delegated() -> Option<PathBuf> {
    let membership = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = membership.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let parent = Path::new(MOUNT).join(Path::new(own).parent()?);
    let mut mark = [0];
    rustix::fs::getxattr(&parent, "user.delegate", &mut mark).ok()?;
    (mark == *b"1").then_some(parent)
}
