//! `mapred job`.

mod source;
mod status;

use std::time::{Duration, Instant};

use howdah_fs::Path;
use howdah_yarn_protocol::proto::*;

use self::source::{Job, MAPREDUCE, Source, state_name, state_of};
use crate::options::{misuse, parse};
use crate::session::{POLL, Session, has_ended};
use crate::text::{bare, or_na};
use crate::{Result, logs};

pub(crate) const USAGE: &str = "\
usage: mapred job OPTION
  -list [all]                    list the jobs that have not ended, or all of them
  -status JOB_ID                 print a job's state and counters
  -counter JOB_ID GROUP NAME     print one counter
  -kill JOB_ID                   kill a job
  -set-priority JOB_ID PRIORITY  VERY_HIGH, HIGH, NORMAL, LOW, VERY_LOW, DEFAULT or a number
  -events JOB_ID FROM COUNT      list how attempts ended
  -list-attempt-ids JOB_ID map|reduce running|completed
  -kill-task ATTEMPT_ID          kill an attempt
  -fail-task ATTEMPT_ID          the same, but it counts against its task
  -logs JOB_ID [ATTEMPT_ID]      print the logs of the master, or of an attempt
  -config JOB_ID FILE            copy a job's configuration to a local file
  -list-active-trackers          list the running nodes";

const COLUMNS: [usize; 13] = [23, 40, 10, 14, 12, 12, 10, 15, 15, 8, 8, 10, 10];
/// By number.
const PRIORITIES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];
/// How long a Java master gets to stop its tasks and write its history.
const KILL_TIME: Duration = Duration::from_secs(10);

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    let Some((&option, args)) = args.split_first() else { return misuse("say what to do") };
    let name = option.trim_start_matches('-');
    let id: JobId = match (name, args) {
        ("list", [] | ["all"]) => return list(session, !args.is_empty()).map(|()| 0),
        ("list-active-trackers", []) => {
            for node in session.nodes(&[NodeState::NsRunning])? {
                session.screen.say(format_args!("tracker_{}", node.node_id))?;
            }
            return Ok(0);
        }
        ("kill-task" | "fail-task", [id]) => parse::<TaskAttemptId>(name, id)?.task_id.job_id,
        ("status" | "kill" | "logs", [id])
        | ("set-priority" | "logs" | "config", [id, _])
        | ("counter" | "events" | "list-attempt-ids", [id, _, _]) => parse(name, id)?,
        _ if USAGE.contains(&format!("  -{name} ")) => {
            return misuse(format_args!("{option} has the wrong arguments"));
        }
        _ => return misuse(format_args!("{option} is unknown, or not supported")),
    };
    let Some(job) = Job::find(session, id)? else {
        return session.screen.refuse(format_args!("Could not find job {id}"));
    };
    match (name, &args[1..]) {
        ("status", _) => status::status(session, &job)?,
        ("counter", [group, name]) => status::counter(session, &job, group, name)?,
        ("kill", _) => return kill(session, &job),
        ("set-priority", [word]) => prioritize(session, &job, word)?,
        ("events", [from, count]) => {
            events(session, &job, parse(name, from)?, parse(name, count)?)?
        }
        ("list-attempt-ids", [kind, state]) => attempts(session, &job, kind, state)?,
        ("logs", attempt) => {
            return print_logs(
                session,
                &job,
                attempt.first().map(|id| parse(name, id)).transpose()?,
            );
        }
        ("config", [file]) => copy_configuration(session, &job, file)?,
        ("kill-task", _) => {
            let task_attempt_id = parse(name, args[0])?;
            job.call(session, KillTaskAttempt { task_attempt_id })?;
            session.screen.say(format_args!("Killed task {task_attempt_id}"))?;
        }
        _ => {
            let task_attempt_id = parse(name, args[0])?;
            job.call(session, FailTaskAttempt { task_attempt_id })?;
            session.screen.say(format_args!("Killed task {task_attempt_id} by failing it"))?;
        }
    }
    Ok(0)
}

fn list(session: &mut Session, is_all: bool) -> Result {
    let request =
        GetApplications { application_types: vec![MAPREDUCE.into()], ..Default::default() };
    let (mut reports, screen) = (session.call(request)?.applications, &mut session.screen);
    reports.retain(|report| is_all || !has_ended(report));
    screen.say(format_args!("Total jobs:{}", reports.len()))?;
    #[rustfmt::skip]
    screen.heading(COLUMNS, [
        "JobId", "JobName", "State", "StartTime", "UserName", "Queue", "Priority", "UsedContainers",
        "RsvdContainers", "UsedMem", "RsvdMem", "NeededMem", "AM info",
    ])?;
    for it in &reports {
        let usage = &it.app_resource_usage;
        let count = |count: i32| or_na((count >= 0).then_some(count));
        let memory =
            |size: &Resource| or_na((size.memory >= 0).then(|| format!("{}M", size.memory)));
        let priority = usize::try_from(it.priority.priority).ok().and_then(|at| PRIORITIES.get(at));
        #[rustfmt::skip]
        screen.row(COLUMNS, [
            &JobId::from(it.application_id), &format!("{:.40}", it.name), &state_of(it),
            &it.start_time, &it.user, &it.queue, priority.unwrap_or(&"UNDEFINED_PRIORITY"),
            &count(usage.num_used_containers), &count(usage.num_reserved_containers),
            &memory(&usage.used_resources), &memory(&usage.reserved_resources),
            &memory(&usage.needed_resources), &it.tracking_url,
        ])?;
    }
    Ok(())
}

fn report(session: &Session, job: &Job) -> Result<JobReport> {
    let report = job.call(session, GetJobReport { job_id: job.id })?.job_report;
    Ok(report.ok_or_else(|| job.unavailable("the history server has no file of it"))?)
}

fn kill(session: &mut Session, job: &Job) -> Result<u8> {
    let id = job.id;
    let state = match &job.application {
        Some(application) => state_of(application),
        None => state_name(report(session, job)?.job_state()),
    };
    let refusal = match state {
        "FAILED" => format!("Could not mark the job {id} as killed, as it has already failed."),
        "KILLED" => format!("The job {id} has already been killed."),
        "SUCCEEDED" => format!("Could not kill the job {id}, as it has already succeeded."),
        _ => {
            if matches!(job.source, Source::Master(_))
                && job.call(session, KillJob { job_id: id }).is_ok()
            {
                let start = Instant::now();
                while start.elapsed() < KILL_TIME
                    && session.application(id.app_id)?.is_some_and(|it| !has_ended(&it))
                {
                    std::thread::sleep(POLL);
                }
            }
            session.kill(id.app_id)?;
            return session.screen.say(format_args!("Killed job {id}")).map(|()| 0);
        }
    };
    session.screen.refuse(refusal)
}

fn prioritize(session: &mut Session, job: &Job, word: &str) -> Result {
    let named = (0..).zip(PRIORITIES).find(|(_, name)| *name == word);
    let priority = named.map_or_else(|| parse("set-priority", word), |(number, _)| Ok(number))?;
    let (application_id, application_priority) = (job.id.app_id, Priority { priority });
    let reply = session.call(UpdateApplicationPriority { application_id, application_priority })?;
    match reply.application_priority.priority {
        now if now == priority => session.screen.say("Changed job priority."),
        now => session.screen.say(format_args!(
            "The priority of {} is {now}: the cluster allows none higher, or it has ended",
            job.id
        )),
    }
}

fn events(session: &mut Session, job: &Job, from_event_id: i32, max_events: i32) -> Result {
    if from_event_id < 0 || max_events < 0 {
        return misuse("the numbers after -events may not be negative");
    }
    let request = GetTaskAttemptCompletionEvents { job_id: job.id, from_event_id, max_events };
    let (events, screen) = (job.call(session, request)?.completion_events, &mut session.screen);
    screen.say(format_args!("Task completion events for {}", job.id))?;
    screen.say(format_args!("Number of events (from {from_event_id}) are: {}", events.len()))?;
    events.iter().try_for_each(|it| {
        let (status, id) = (bare(it.status().as_str_name()), it.attempt_id);
        let node = &it.map_output_server_address;
        screen.say(format_args!("{status} {id} {node}/tasklog?plaintext=true&attemptid={id}"))
    })
}

fn attempts(session: &mut Session, job: &Job, kind: &str, state: &str) -> Result {
    let Some(kind) = TaskType::from_str_name(&kind.to_uppercase()) else {
        return misuse(format_args!("Invalid task-type: {kind}"));
    };
    let wanted = match state.to_lowercase().as_str() {
        "running" => TaskState::TsRunning,
        "completed" => TaskState::TsSucceeded,
        "failed" => TaskState::TsFailed,
        "killed" => TaskState::TsKilled,
        "pending" => TaskState::TsScheduled,
        _ => return misuse(format_args!("Invalid task-state: {state}")),
    };
    let reply = job.call(session, GetTaskReports { job_id: job.id, task_type: kind.into() })?;
    for task in reply.task_reports.iter().filter(|task| task.task_state() == wanted) {
        let ids = match wanted {
            TaskState::TsSucceeded => task.successful_attempt.as_slice(),
            _ => &task.running_attempts,
        };
        ids.iter().try_for_each(|id| session.screen.say(id))?;
    }
    Ok(())
}

fn print_logs(session: &mut Session, job: &Job, attempt: Option<TaskAttemptId>) -> Result<u8> {
    let mut args = vec!["-applicationId".to_owned(), job.id.app_id.to_string()];
    if attempt.is_none() && job.application.is_some() {
        args.extend(["-am".into(), "-1".into()]);
    } else {
        let report = report(session, job)?;
        let container = match attempt {
            Some(task_attempt_id) => {
                job.call(session, GetTaskAttemptReport { task_attempt_id })?
                    .task_attempt_report
                    .container_id
            }
            None => report.am_infos.last().map(|master| master.container_id),
        };
        let container = container.ok_or("there are no logs, as it never had a container")?;
        args.extend([format!("-containerId={container}"), format!("-appOwner={}", report.user)]);
    }
    logs::run(session, &Vec::from_iter(args.iter().map(String::as_str)))
}

fn copy_configuration(session: &Session, job: &Job, file: &str) -> Result {
    let (fs, path) =
        session.file_systems.resolve(session.conf, &Path::new(&report(session, job)?.job_file))?;
    let mut input = fs.open(&path)?;
    let copied =
        std::fs::File::create(file).and_then(|mut output| std::io::copy(&mut input, &mut output));
    copied.map_err(|error| format!("cannot copy {path} to {file}: {error}"))?;
    Ok(())
}
