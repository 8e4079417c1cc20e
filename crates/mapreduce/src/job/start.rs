//! Running a job: here, or on the cluster.

use std::sync::Arc;

use howdah_fs::Path;

use super::{Committer, Driver, Interrupts, JobInfo, Plan, Report, Reporter, SideFiles, Spec};
use crate::launcher::ThreadLauncher;
use crate::output::Output;
use crate::replay::{self, Turn};
use crate::{Counters, ErrorKind, Result, keys, yarn};

pub(super) fn run(spec: Spec, output: Output, folder: &Path) -> Result<Report> {
    let label = format!("the job {:?}, writing {}", spec.name, folder.to_uri());
    let step = match replay::turn(&spec.cluster, label)? {
        Turn::Replayed(result) => return result,
        Turn::Arrived(container, manifest) => yarn::serve(container, manifest, spec, output),
        Turn::Run(step) => step,
    };
    let result = Plan::new(spec, output).and_then(|mut plan| {
        let _interrupts = Interrupts::catch()?;
        let (cluster, mut reporter) = (plan.spec.cluster.clone(), Reporter::new(plan.spec.cluster.conf())?);
        let attempt = |plan: &Plan, reporter: &mut Reporter| match cluster.is_yarn()? {
            true => yarn::run(plan, &step, folder, reporter),
            false => run_here(plan, folder, reporter),
        };
        let counters = match attempt(&plan, &mut reporter) {
            Err(fault) if fault.kind() == ErrorKind::UnsafeCombiner => {
                reporter.warn(format!("the combiner is not associative and commutative, so the job runs without it: {fault}"));
                plan.combining = false;
                attempt(&plan, &mut reporter)
            }
            result => result,
        }?;
        Ok(reporter.succeeded(counters))
    });
    step.record(result)
}

/// Lists the input before it readies the output, so that a job that cannot start leaves nothing behind.
fn run_here(plan: &Plan, folder: &Path, reporter: &mut Reporter) -> Result<Counters> {
    let splits = plan.splits(Some(16 * plan.slots[0]))?;
    let policy = plan.policy(plan.map_tasks(&splits, plan.slots[0], |_| Ok(Vec::new()))?)?;
    let (spec, cluster) = (&plan.spec, &plan.spec.cluster);
    let side_files = SideFiles::gather(cluster, &SideFiles::sources(spec)?)?;
    let info = Arc::new(JobInfo::new(&spec.name, cluster.clone(), side_files)?);
    let committer = Committer::begin(cluster, folder)?;
    let range_starts = super::sample_ranges(spec, &info, plan.reduces)?;
    let job = Arc::new(plan.running(info, splits, &range_starts, committer.place())?);
    reporter.started(&job.info.id);
    let name = job.info.cluster.conf().get(&keys::JOB_NAME)?;
    // Declared after the committer, so that attempts have stopped before their folders go.
    let mut launcher = ThreadLauncher::new(job.clone(), &policy);
    let driven = Driver::new(&job, policy, &mut launcher, &committer, reporter).drive();
    driven.map_err(|error| super::failed(&name, error))
}
