//! The application master: the usual driver, with a ledger, between registering and finishing.

use std::sync::Arc;

use howdah_fs::{FileSystem, Path};
use howdah_rpc::net::{Network, Tcp};
use howdah_security::Admission;
use howdah_yarn_client::Master;
use howdah_yarn_protocol::proto::{
    FinalStatus, FinishApplicationMaster, RegisterApplicationMaster,
};
use tokio::runtime::Runtime;

use super::container::{Container, variable};
use super::launcher::{ContainerLauncher, Shell};
use super::manifest::{self, Manifest, Outcome};
use crate::coordinator::Policy;
use crate::error::Failure;
use crate::job::{self, Committer, Driver, Ledger, Plan, Reporter};
use crate::launcher::{Launcher, ThreadLauncher};
use crate::{Counters, Error, Result, keys, lock};

/// Each master numbers attempts from a multiple of this, as Hadoop's do, so that no two share a name.
const ATTEMPTS_PER_MASTER: usize = 1000;
const MAX_DIAGNOSTICS_CHARS: usize = 4000;

pub(super) fn run(
    runtime: &Runtime,
    container: &Container,
    manifest: &Manifest,
    plan: &Plan,
) -> Result {
    let (cluster, host) = (&plan.spec.cluster, variable("NM_HOST")?);
    // Workers may be other users on other hosts, so the job's token alone decides who gets in.
    let listener = runtime.block_on(Tcp(Admission::Anyone).listen(&format!("{host}:0")));
    let listener = listener
        .map_err(|cause| Error::from(cause).context(format_args!("cannot listen on {host}")))?;
    let (port, mut reporter) = (listener.address().port(), Reporter::new(cluster.conf())?);
    let address = format!("{host}:{port}");
    let registration =
        RegisterApplicationMaster { host, rpc_port: port.into(), tracking_url: String::new() };
    let (conf, token) = (container.scheduler_conf(manifest), container.scheduler_token()?);
    let (master, _) = runtime.block_on(Master::register(&conf, token, registration))?;
    let mut shell = Shell::start(
        runtime,
        &conf,
        master,
        listener,
        &container.briefing,
        reporter.board.clone(),
    )?;

    let name = Some(cluster.conf().get(&keys::JOB_NAME)?).filter(|name| !name.is_empty());
    let result = drive(container, manifest, plan, (&mut shell, address), &mut reporter)
        .map_err(|error| job::failed(name.as_ref().unwrap_or(&plan.spec.name), error));
    let (status, diagnostics) = match &result {
        Ok(_) => (FinalStatus::AppSucceeded, String::new()),
        Err(error) => (FinalStatus::AppFailed, error.to_string()),
    };
    reporter.say("INFO", &result.as_ref().map_or(diagnostics.clone(), Counters::to_string));
    let warnings = lock(&reporter.board).warnings.clone();
    let outcome = Outcome { result: result.map_err(|error| Failure::of(&error)), warnings };
    let file = manifest::outcome_file(
        &container.briefing.job_folder,
        container.id.app_attempt_id.attempt_id,
    );
    manifest::write(cluster, &file, &outcome)?;
    let verdict = FinishApplicationMaster {
        diagnostics: diagnostics.chars().take(MAX_DIAGNOSTICS_CHARS).collect(),
        final_application_status: status.into(),
        ..Default::default()
    };
    runtime.block_on(async { Result::Ok(shell.stop().await?.finish(&verdict).await?) })?;
    // Only now can no later master need it. The client does the same, if it lives.
    clean_up(&*cluster.resolve(&manifest.work_folder)?.0, &manifest.work_folder);
    Ok(())
}

fn drive(
    container: &Container,
    manifest: &Manifest,
    plan: &Plan,
    (shell, address): (&mut Shell<'_>, String),
    reporter: &mut Reporter,
) -> Result<Counters> {
    let (cluster, number) =
        (&plan.spec.cluster, container.id.app_attempt_id.attempt_id.max(1) as usize);
    let committer = Committer::take_over(cluster, &manifest.target, &manifest.work_folder, number)?;
    let side_files = if manifest.in_master { &manifest.side_files[..] } else { &[] };
    let info = super::job_info(plan, container.id.application().suffix(), side_files)?;
    let job =
        plan.running(info, manifest.splits.clone(), &manifest.range_starts, committer.place())?;
    let (job, first_number) = (Arc::new(job), (number - 1) * ATTEMPTS_PER_MASTER);
    let mut policy = Policy { first_number, ..plan.policy(manifest.map_tasks.clone())? };
    let mut launcher: Box<dyn Launcher> = if manifest.in_master {
        Box::new(ThreadLauncher::new(job.clone(), &policy))
    } else {
        policy.twins_apart = manifest.nodes > 1;
        for (phase, key) in
            policy.phases.iter_mut().zip([&keys::RUNNING_MAPS, &keys::RUNNING_REDUCES])
        {
            phase.slots =
                Some(cluster.conf().get(key)?).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        }
        Box::new(ContainerLauncher::new(shell, &container.briefing, manifest, plan, address)?)
    };
    let driver = Driver::new(&job, policy, &mut *launcher, &committer, reporter);
    driver.resume(Ledger::open(&committer, number)?)?.drive()
}

/// Deletes an application's hidden folder, and the one above if that is then empty.
pub(super) fn clean_up(fs: &dyn FileSystem, work_folder: &Path) {
    // What stays goes with the next job that has this output.
    let _ = fs.delete_folder(work_folder);
    let _ = work_folder.parent().map(|claims| fs.delete(&claims, false));
}
