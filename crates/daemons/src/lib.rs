//! Running the daemons: alone, on many hosts, or as a cluster on this machine.
//!
//! A [`Daemon`] is a `role` and its configuration. `serve` makes this process that daemon, with its
//! `log` and `memory`. `daemon` starts and stops one in the background, and knows it by the lock on
//! its `pid_file`. A NameNode's process also expires the `trash`. A [`LocalCluster`] is a folder of
//! such daemons. `environment` and `workers` do for any command what Hadoop's scripts do.

mod daemon;
mod environment;
mod error;
pub mod keys;
mod local;
mod log;
mod memory;
mod pid_file;
mod role;
mod salvage;
mod serve;
mod trash;
mod workers;

pub use daemon::Daemon;
pub use environment::adopt_environment;
pub use error::{Error, Result};
pub use howdah_yarn_nodemanager::keep_container_if_asked;
pub use local::{LocalCluster, Status};
pub use role::{Role, Tool};
pub use workers::run_on_workers;

use std::os::unix::fs::DirBuilderExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The keys that daemons read.
pub const DECLARED_KEYS: &[&[&howdah_conf::KeyInfo]] = &[
    keys::ALL,
    howdah_hdfs_namenode::keys::ALL,
    howdah_hdfs_datanode::keys::ALL,
    howdah_hdfs_web::keys::ALL,
    howdah_http::keys::ALL,
    howdah_topology::keys::ALL,
    howdah_yarn_protocol::keys::ALL,
    howdah_yarn_resourcemanager::keys::ALL,
    howdah_yarn_nodemanager::keys::ALL,
    howdah_job_history::keys::ALL,
];

/// `howdah jar` puts the class path of Hadoop's jars in this variable, and the settings of a
/// [`LocalCluster`] hand it on to the job's containers.
pub const JARS_VARIABLE: &str = "HOWDAH_HADOOP_JARS";
/// A NodeManager that finds those jars only on `HADOOP_CLASSPATH` gives containers that in this one.
pub const NODE_JARS_VARIABLE: &str = "HOWDAH_NODE_JARS";

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An empty variable counts as unset, as in Hadoop's scripts.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn make_private_folder(path: &std::path::Path) -> std::io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn own_executable() -> Result<std::path::PathBuf> {
    std::env::current_exe()
        .map_err(|cause| Error::new(format!("cannot find this program: {cause}")))
}
