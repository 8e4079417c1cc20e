//! What the tasks of a running job share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use howdah_fs::{FileSystem, Path};

use super::{SideFiles, Spec, Splits};
use crate::output::Output;
use crate::partition::Partitioner;
use crate::shuffle::{Run, Segment, Store};
use crate::task::{Attempt, AttemptId, Guard, OutputFiles, TaskKind};
use crate::yarn::Exchange;
use crate::{Cluster, Result, Task, keys, lock};

/// The part that users' code can see.
pub(crate) struct JobInfo {
    /// As in `job_local1234_0001`, less `job_`.
    pub id: String,
    pub cluster: Cluster,
    pub side_files: SideFiles,
    pub max_record_bytes: usize,
    pub max_counters: usize,
}

impl JobInfo {
    pub fn new(name: &str, mut cluster: Cluster, side_files: SideFiles) -> Result<Self> {
        static JOBS: AtomicUsize = AtomicUsize::new(1);
        if cluster.conf().get(&keys::JOB_NAME)?.is_empty() {
            cluster.conf_mut().set(keys::JOB_NAME.name(), name);
        }
        Ok(Self {
            id: format!("local{}_{:04}", std::process::id(), JOBS.fetch_add(1, Relaxed)),
            max_record_bytes: cluster.max_record_bytes()?,
            max_counters: cluster.conf().get(&keys::MAX_COUNTERS)?,
            side_files,
            cluster,
        })
    }
}

pub(crate) struct Running {
    pub spec: Arc<Spec>,
    pub info: Arc<JobInfo>,
    pub splits: Splits,
    pub reduces: usize,
    pub threads_per_reduce: usize,
    pub partitioner: Arc<Partitioner>,
    pub combining: bool,
    pub guard: Option<Guard>,
    pub store: Store,
    pub map_outputs: Mutex<BTreeMap<AttemptId, Vec<Arc<Run>>>>,
    /// In a worker, map output goes through this instead.
    pub exchange: Option<Exchange>,
    pub output: Arc<Output>,
    pub output_fs: Arc<dyn FileSystem>,
    /// Where attempts make their folders.
    pub staging: Path,
    pub lazy_output: bool,
}

impl Running {
    pub fn attempt_folder(&self, attempt: AttemptId) -> Path {
        self.staging.join(format!("attempt_{}_{attempt}", self.info.id))
    }

    /// If the attempt writes the main output, its file is created even for no records.
    pub fn output_files(&self, attempt: &Arc<Attempt>, threads: usize) -> Result<Arc<OutputFiles>> {
        let files = OutputFiles {
            fs: self.output_fs.clone(),
            folder: self.attempt_folder(attempt.id),
            attempt: attempt.clone(),
            threads,
            waiting_bytes: self.store.budget.output_bytes(),
            open: Mutex::default(),
        };
        if !self.lazy_output && (attempt.id.task.kind == TaskKind::Reduce || self.reduces == 0) {
            files.write(&self.output, &[])?;
        }
        Ok(Arc::new(files))
    }

    /// Tries the combiner on a sample of `records`, before it is used on them.
    pub fn guard_combiner(&self, records: &[u8], task: &Task) -> Result {
        match (&self.guard, &self.spec.combiner) {
            (Some(guard), Some(combiner)) => guard.check(&combiner.step, records, task),
            _ => Ok(()),
        }
    }

    pub fn publish(&self, attempt: &Attempt, runs: Vec<Arc<Run>>) -> Result {
        // Checked under the lock, so that a killed attempt leaves nothing behind.
        let mut outputs = lock(&self.map_outputs);
        attempt.check_wanted()?;
        outputs.insert(attempt.id, runs);
        Ok(())
    }

    pub fn discard(&self, attempt: AttemptId) {
        lock(&self.map_outputs).remove(&attempt);
    }

    /// One reducer's part of the output of `maps`.
    pub fn segments(&self, reduce: &Attempt, maps: &[AttemptId]) -> Result<Vec<Segment>> {
        if let Some(exchange) = &self.exchange {
            return exchange.segments(reduce, maps, &self.store);
        }
        let (outputs, partition) = (lock(&self.map_outputs), reduce.id.task.index);
        let runs = maps.iter().flat_map(|map| &outputs[map]);
        Ok(runs.filter_map(|run| run.segment(partition)).collect())
    }
}
