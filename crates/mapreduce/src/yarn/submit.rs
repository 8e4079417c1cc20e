//! The client: planning a job for the cluster, and handing it in.

use std::collections::BTreeMap;
use std::mem::DropGuard;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStringExt;

use howdah_conf::{Configuration, Key};
use howdah_fs::{BlockLocation, FileSystem, Path};
use howdah_security::Secret;
use howdah_yarn_client::{Client, Port};
use howdah_yarn_protocol::exceptions::APPLICATION_NOT_FOUND;
use howdah_yarn_protocol::proto::{
    ApplicationId, GetApplicationReport, GetClusterNodes, GetNewApplication, NodeReport, NodeState,
    Priority, Resource, Submission, SubmitApplication,
};
use tokio::runtime::Runtime;

use super::container::{Briefing, Role, settings};
use super::manifest::{self, Manifest, Program, Size};
use super::staging::Staging;
use super::watch::{self, Watcher};
use crate::input::Split;
use crate::job::{self, Committer, Interrupts, JobInfo, Plan, Reporter, SideFiles, Splits};
use crate::replay::Step;
use crate::{Cluster, Counters, Error, Result, keys};

/// A larger job's output would only push its own input and shuffle out of the page cache.
const MAX_CACHED_BYTES: u64 = 1 << 30;
const DROP_BEHIND: &str = "dfs.client.cache.drop.behind.writes";
const PRIORITIES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];

/// Runs the job, and kills it if this process is interrupted.
pub(crate) fn run(
    plan: &Plan,
    step: &Step,
    target: &Path,
    reporter: &mut Reporter,
) -> Result<Counters> {
    super::with_runtime(|runtime| submit(runtime, plan, step, target, reporter))
}

fn submit(
    runtime: &Runtime,
    plan: &Plan,
    step: &Step,
    target: &Path,
    reporter: &mut Reporter,
) -> Result<Counters> {
    let (spec, cluster, conf) = (&plan.spec, &plan.spec.cluster, plan.spec.cluster.conf());
    let (splits, mut side_files) = (plan.splits(None)?, SideFiles::sources(spec)?);
    cluster.check_output(target)?;
    let client = Client::new(conf, Port::Client)?;
    let running = GetClusterNodes { node_states: vec![NodeState::NsRunning.into()] };
    let (granted, nodes) = runtime.block_on(async {
        tokio::try_join!(client.call(&GetNewApplication {}), client.call(&running))
    })?;
    let (application, nodes) = (granted.application_id, nodes.node_reports);
    let (in_master, largest) = (is_tiny(plan, &splits)?, &granted.maximum_capability);
    let worker = worker_size(conf, largest)?;
    let master = master_size(conf, largest, in_master.then_some(worker))?;

    let hosts: BTreeMap<_, _> =
        nodes.iter().map(|node| (&node.node_id.host, &node.rack_name)).collect();
    let hosts: Vec<_> =
        hosts.into_iter().map(|(host, rack)| (host.clone(), rack.clone())).collect();
    let mut locator = Locator { cluster, hosts: &hosts, file: None };
    let map_tasks = match in_master {
        true => plan.map_tasks(&splits, 1, |_| Ok(Vec::new()))?,
        false => plan.map_tasks(&splits, slots(&nodes, worker), |split| locator.hosts(split))?,
    };
    let range_starts = match spec.partitioning {
        job::Partitioning::TotalOrder(_) => {
            let info = JobInfo::new(
                &spec.name,
                cluster.clone(),
                SideFiles::gather(cluster, &side_files)?,
            )?;
            job::sample_ranges(spec, &info.into(), plan.reduces)?
        }
        _ => Vec::new(),
    };

    let (staging, (fs, target)) = (Staging::open(cluster)?, cluster.resolve(target)?);
    let (job_folder, executable) = (staging.job_folder(application), staging.executable(cluster)?);
    let claims = job::staging_folder(&target, "_yarn");
    let work_folder = claims.join(application.to_string());
    runtime.block_on(clear_remains(&client, &*fs, &claims, &target))?;
    let mut may_run = DropGuard::new(false, |may_run| {
        if !may_run {
            let _ = staging.fs.delete_folder(&job_folder);
            super::master::clean_up(&*fs, &work_folder);
        }
    });
    Committer::prepare(&*fs, &work_folder)?;
    staging.fs.mkdirs(&job_folder)?;
    for (number, file) in side_files.iter_mut().enumerate() {
        file.share(cluster, &job_folder.join(format!("side-{number}")))?;
    }
    let mut first_settings = settings(&cluster.first_conf)?;
    if job::input_bytes(&splits) > MAX_CACHED_BYTES && conf.get_raw(DROP_BEHIND)?.is_none() {
        first_settings.push((DROP_BEHIND.into(), "true".into()));
    }
    let (step, history) = step.path()?;
    let manifest = Manifest {
        step,
        history,
        settings: settings(conf)?,
        splits,
        map_tasks,
        range_starts,
        side_files,
        combining: plan.combining,
        in_master,
        target,
        work_folder: work_folder.clone(),
        hosts,
        nodes: nodes.len(),
        worker,
        program: Program {
            executable: executable.path,
            length_bytes: executable.length_bytes,
            modified_ms: executable.modified_ms,
            arguments: std::env::args_os().map(OsStringExt::into_vec).collect(),
            user: client.user().into(),
        },
    };
    manifest::write(cluster, &manifest::manifest_file(&job_folder), &manifest)?;
    let briefing = Briefing {
        job_folder: job_folder.clone(),
        first_settings,
        secret: Secret::random().as_bytes().into(),
    };
    let submission = Submission {
        application_id: application,
        am_container_spec: briefing.launch_context(&manifest.program, &Role::Master, false)?,
        resource: Some(master.into()),
        ..submission(conf, &spec.name)?
    };
    Interrupts::check()?;
    let name = submission.application_name.clone();
    let request = SubmitApplication { application_submission_context: submission };
    runtime.block_on(client.call(&request))?;

    // Until it is known to have ended, its files are its own.
    *may_run = true;
    reporter.say("INFO", &format!("Submitted application {application}"));
    reporter.started(&application.suffix());
    let mut watcher = Watcher::new(&client, application, &briefing, reporter);
    let report = runtime.block_on(watcher.wait())?;
    *may_run = false;
    watcher.conclude(cluster, &report, &name)
}

fn submission(conf: &Configuration, name: &str) -> Result<Submission> {
    let priority = match conf.get(&keys::PRIORITY)?.trim() {
        "" => None,
        text => {
            let named = (0..).zip(PRIORITIES).find(|(_, name)| name.eq_ignore_ascii_case(text));
            let accepted = format!("a number, or one of {}", PRIORITIES.join(", "));
            let priority = named.map(|(priority, _)| priority).or(text.parse().ok());
            Some(Priority {
                priority: priority.ok_or_else(|| conf.reject(&keys::PRIORITY, &accepted))?,
            })
        }
    };
    let chosen = |key| conf.get(key).map(|text: String| Some(text).filter(|text| !text.is_empty()));
    Ok(Submission {
        application_name: chosen(&keys::JOB_NAME)?.unwrap_or(name.into()),
        application_type: "MAPREDUCE".into(),
        application_tags: [vec!["howdah".into()], conf.get(&keys::TAGS)?].concat(),
        queue: conf.get(&keys::QUEUE)?,
        priority,
        max_app_attempts: conf
            .get(&keys::MASTER_MAX_ATTEMPTS)?
            .get()
            .try_into()
            .unwrap_or(i32::MAX),
        node_label_expression: chosen(&keys::NODE_LABEL)?,
        ..Submission::default()
    })
}

fn is_tiny(plan: &Plan, splits: &Splits) -> Result<bool> {
    let conf = plan.spec.cluster.conf();
    Ok(conf.get(&keys::UBER)?
        && splits.len() <= conf.get(&keys::UBER_MAX_MAPS)?
        && plan.reduces <= conf.get(&keys::UBER_MAX_REDUCES)?
        && job::input_bytes(splits) <= conf.get(&keys::UBER_MAX_BYTES)?.0)
}

fn at_most(conf: &Configuration, key: &Key<NonZeroUsize>, limit: i64) -> Result<usize> {
    let accepted = || format!("at most {limit}, as the cluster has no larger container");
    let value = Some(conf.get(key)?.get()).filter(|&value| value as u64 <= limit.cast_unsigned());
    Ok(value.ok_or_else(|| conf.reject(key, &accepted()))?)
}

fn worker_size(conf: &Configuration, largest: &Resource) -> Result<Size> {
    let larger = |map, reduce, limit| {
        Result::Ok(at_most(conf, map, limit)?.max(at_most(conf, reduce, limit)?))
    };
    Ok(Size {
        memory_mib: larger(&keys::MAP_MEMORY_MIB, &keys::REDUCE_MEMORY_MIB, largest.memory)?,
        vcores: larger(&keys::MAP_VCORES, &keys::REDUCE_VCORES, largest.virtual_cores.into())?,
    })
}

fn master_size(conf: &Configuration, largest: &Resource, least: Option<Size>) -> Result<Size> {
    let (memory_mib, least) = (
        at_most(conf, &keys::MASTER_MEMORY_MIB, largest.memory)?,
        least.unwrap_or(Size { memory_mib: 0, vcores: 1 }),
    );
    Ok(Size { memory_mib: memory_mib.max(least.memory_mib), ..least })
}

impl From<Size> for Resource {
    fn from(size: Size) -> Self {
        Self::new(size.memory_mib as i64, size.vcores as i32)
    }
}

/// How many workers the whole cluster would hold.
fn slots(nodes: &[NodeReport], worker: Size) -> usize {
    let on = |NodeReport { capability, .. }: &NodeReport| {
        let [memory_mib, vcores] = [capability.memory, capability.virtual_cores.into()]
            .map(|amount| amount.clamp(0, i32::MAX.into()) as usize);
        (memory_mib / worker.memory_mib).min(vcores / worker.vcores)
    };
    nodes.iter().map(on).sum::<usize>().max(1)
}

/// Deletes what jobs that have ended left beside this output, and fails if one still runs.
async fn clear_remains(
    client: &Client,
    fs: &dyn FileSystem,
    claims: &Path,
    target: &Path,
) -> Result {
    if fs.status(claims)?.is_none() {
        return Ok(());
    }
    for claim in fs.list(claims)? {
        let Ok(application_id) = claim.path.name().to_string_lossy().parse::<ApplicationId>()
        else {
            continue;
        };
        match client.call(&GetApplicationReport { application_id }).await {
            Ok(reply) if !watch::has_ended(&reply.application_report) => {
                return Err(Error::usage(format!(
                    "{application_id} is writing {target}; wait for it, or name another output"
                )));
            }
            Err(error) if !error.is(APPLICATION_NOT_FOUND) => return Err(error.into()),
            _ => fs.delete_folder(&claim.path)?,
        }
    }
    Ok(())
}

/// Finds the hosts that have a split. A file's splits come together, so it is located once.
struct Locator<'a> {
    cluster: &'a Cluster,
    /// Sorted.
    hosts: &'a [(String, String)],
    file: Option<(Path, Vec<BlockLocation>)>,
}

impl Locator<'_> {
    fn hosts(&mut self, split: &Split) -> Result<Vec<usize>> {
        /// Reading a smaller file from afar costs less than asking where it is.
        const MIN_BYTES: u64 = 1 << 20;
        let is_small = split.ends_file && split.range().end < MIN_BYTES;
        let Some(path) = split.path.as_ref().filter(|path| !path.is_local() && !is_small) else {
            return Ok(Vec::new());
        };
        Interrupts::check()?;
        let (_, blocks) = match &mut self.file {
            Some(file) if file.0 == *path => file,
            // Without locations, the job is only slower.
            file => file.insert((
                path.clone(),
                self.cluster.resolve(path)?.0.block_locations(path).unwrap_or_default(),
            )),
        };
        let middle = split.start + split.length_bytes / 2;
        let at = blocks.partition_point(|block| block.offset_bytes + block.length_bytes <= middle);
        let number = |name: &String| self.hosts.binary_search_by(|(host, _)| host.cmp(name)).ok();
        let mut hosts: Vec<_> =
            blocks.get(at).iter().flat_map(|block| &block.hosts).filter_map(number).collect();
        hosts.sort_unstable();
        hosts.dedup();
        Ok(hosts)
    }
}
