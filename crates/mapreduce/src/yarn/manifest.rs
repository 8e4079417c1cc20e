//! What a client leaves for its job's containers, and what a master leaves for the client.
//!
//! These files last only as long as the job, and only the same build reads them.

use std::io::{Read, Write};

use howdah_fs::{FsError, Path};
use howdah_yarn_protocol::proto::{ApplicationId, LocalResource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::coordinator::MapTask;
use crate::error::Failure;
use crate::job::{SideFile, Splits};
use crate::replay::{History, StepId};
use crate::{Cluster, Counters, Error, Result};

pub(super) type Settings = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The job, among the steps of its program.
    pub step: StepId,
    pub history: History,
    pub(super) settings: Settings,
    pub(super) splits: Splits,
    pub(super) map_tasks: Vec<MapTask>,
    pub(super) range_starts: Vec<Vec<u8>>,
    pub(super) side_files: Vec<SideFile>,
    pub(super) combining: bool,
    /// Whether the master runs the tasks itself.
    pub(super) in_master: bool,
    /// The output, and the hidden folder in which it is made.
    pub(super) target: Path,
    pub(super) work_folder: Path,
    /// Each host that has a node, with its rack. Map tasks name them by number.
    pub(super) hosts: Vec<(String, String)>,
    pub(super) nodes: usize,
    pub(super) worker: Size,
    pub(super) program: Program,
}

/// Of a container.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Size {
    pub memory_mib: usize,
    pub vcores: usize,
}

/// What every container runs.
#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    pub executable: Path,
    pub length_bytes: u64,
    pub modified_ms: i64,
    /// With the program's name first.
    pub arguments: Vec<Vec<u8>>,
    pub user: String,
}

impl Program {
    pub fn resource(&self) -> LocalResource {
        use howdah_yarn_protocol::proto::{LocalResourceType, Visibility};
        LocalResource {
            resource: (&self.executable).into(),
            size: self.length_bytes.cast_signed(),
            timestamp: self.modified_ms,
            r#type: LocalResourceType::File.into(),
            // So that a node keeps it from job to job.
            visibility: Visibility::Private.into(),
            pattern: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub result: std::result::Result<Counters, Failure>,
    pub warnings: Vec<String>,
}

pub(super) fn manifest_file(job_folder: &Path) -> Path {
    job_folder.join("manifest")
}

/// Each master has its own, so that one that has been replaced cannot speak for the job.
pub(super) fn outcome_file(job_folder: &Path, master: i32) -> Path {
    job_folder.join(format!("outcome-{master}"))
}

pub(super) fn job_id(application: ApplicationId) -> String {
    format!("job_{}", application.suffix())
}

pub(super) fn write(cluster: &Cluster, path: &Path, value: &impl Serialize) -> Result {
    let (bytes, mut file) = (postcard::to_vec(value)?, cluster.resolve(path)?.0.create(path)?);
    Ok(file.write_all(&bytes).and_then(|()| file.close()).map_err(FsError::io("write", path))?)
}

pub(super) fn read<T: DeserializeOwned>(cluster: &Cluster, path: &Path) -> Result<T> {
    let (mut bytes, mut file) = (Vec::new(), cluster.resolve(path)?.0.open(path)?);
    file.read_to_end(&mut bytes).map_err(FsError::io("read", path))?;
    postcard::from_bytes(&bytes).map_err(|cause| Error::from(cause).context(path))
}
