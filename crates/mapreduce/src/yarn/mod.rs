//! A job on YARN. One executable is its client, its master and its workers.
//!
//! 1. The client plans the job, and `submit`s it with a [`Manifest`] in its `staging` folder. It
//!    then `watch`es.
//! 2. Each `container` runs the program again, up to this job.
//! 3. The `master` runs the usual driver. Its launcher is the `fleet`, a state machine that
//!    decides which containers to ask for and what to tell them; `launcher` is its shell.
//! 4. A `worker` runs one attempt after another, and moves map output through its `exchange`.
//!
//! `wire` is what they say to each other. Nothing is installed on the cluster.

mod container;
mod exchange;
mod fetch;
mod fleet;
mod launcher;
mod manifest;
mod master;
#[cfg(test)]
mod simulated;
mod staging;
mod submit;
mod watch;
mod wire;
mod worker;

use std::sync::Arc;

use tokio::runtime::Runtime;

pub(crate) use container::Container;
use container::Role;
pub(crate) use exchange::Exchange;
pub(crate) use manifest::Manifest;
pub(crate) use staging::temp_folder;
pub(crate) use submit::run;

use crate::job::{JobInfo, Plan, SideFiles, Spec};
use crate::output::Output;
use crate::{Result, replay};

/// Plays this container's part in the job, and ends the process.
pub(crate) fn serve(
    container: &Container,
    manifest: &Manifest,
    mut spec: Spec,
    output: Output,
) -> ! {
    let served = with_runtime(|runtime| {
        *spec.cluster.conf_mut() = container.job_conf(manifest)?;
        let mut plan = Plan::new(spec, output)?;
        plan.combining = manifest.combining;
        match &container.role {
            Role::Master => master::run(runtime, container, manifest, &plan),
            Role::Worker(master) => worker::run(runtime, container, manifest, &plan, master),
        }
    });
    match served {
        Ok(()) => std::process::exit(0),
        Err(error) => replay::exit(&error),
    }
}

/// On a thread of its own, as the program's may belong to another runtime.
fn with_runtime<T: Send>(work: impl FnOnce(&Runtime) -> Result<T> + Send) -> Result<T> {
    let run = || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("yarn").enable_all().build()?;
        let result = work(&runtime);
        runtime.shutdown_background();
        result
    };
    let ended = std::thread::scope(|scope| scope.spawn(run).join());
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// What tasks see of the job with this id. Side files are copied only for those who run tasks.
fn job_info(plan: &Plan, id: String, side_files: &[crate::job::SideFile]) -> Result<Arc<JobInfo>> {
    let cluster = &plan.spec.cluster;
    let side_files = SideFiles::gather(cluster, side_files)?;
    Ok(Arc::new(JobInfo { id, ..JobInfo::new(&plan.spec.name, cluster.clone(), side_files)? }))
}
