//! `yarn logs`.
//!
//! A container's logs are on its node until the application ends, and then in one file for each
//! node in the file system. Both places are tried, the likelier first. A node or a file that fails
//! does not hide the others, but the exit code tells of it.

mod nodes;
mod output;
mod query;

use std::io::{self, Read};
use std::time::{Duration, Instant};

use howdah_yarn_client::logs::{self, Store};
use howdah_yarn_protocol::proto::*;

use self::output::{Found, Output, Show};
use self::query::Query;
use crate::options::{MANY, NONE, ONE, Options, misuse};
use crate::session::{POLL, Session, has_ended};
use crate::text::bare;
use crate::{FAILED, Result, is_broken_pipe};

pub(crate) const USAGE: &str = "\
usage: yarn logs -applicationId ID | -applicationAttemptId ID | -containerId ID [OPTIONS]
  -am N,...|-1|ALL               only the first, second or Nth master, the latest, or all of them
  -nodeAddress HOST:PORT         only the containers of this node
  -log_files NAME,...            only these files, such as stderr
  -log_files_pattern REGEX,...   only the files that match
  -size BYTES                    only the start of each file, or its end if negative
  -out FOLDER                    write to FOLDER/NODE/CONTAINER
  -show_container_log_info       list the files
  -show_application_log_info     list the containers
  -list_nodes                    list the nodes
  -appOwner USER                 who submitted it, if the ResourceManager has forgotten";

/// How long nodes get to finish gathering the logs of an application that has just ended.
const GATHERING_TIME: Duration = Duration::from_secs(10);

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    #[rustfmt::skip]
    let options = Options::parse(args, &[
        ("applicationId", ONE), ("applicationAttemptId", ONE), ("containerId", ONE), ("am", MANY),
        ("nodeAddress", ONE), ("log_files", MANY), ("logFiles", MANY), ("log_files_pattern", MANY),
        ("size", ONE), ("size_limit_mb", ONE), ("out", ONE), ("appOwner", ONE), ("list_nodes", NONE),
        ("show_container_log_info", NONE), ("show_application_log_info", NONE),
    ])?;
    let (mut query, mut output) = (Query::new(&options)?, output(&options)?);
    let (id, report) = (query.application, settled_report(session, query.application));
    if options.has("am") {
        query.add_masters(session, &options.list("am"))?;
    }
    let running = report.as_ref().filter(|report| !has_ended(report));
    if output.show == Show::Containers {
        let state = if running.is_some() { "Running" } else { "Completed" };
        session.screen.say(format_args!("Application State: {state}."))?;
    }
    let mut code = 0;
    if let Some(report) = running {
        code |= from_nodes(session, &query, &mut output, report)?;
    }
    if running.is_none() || output.containers.is_empty() {
        let owner = options.get("appOwner")?.or(report.as_ref().map(|it| it.user.clone()));
        code |= from_files(session, &query, &mut output, owner.as_deref())?;
    }
    if let Some(report) = &report
        && running.is_none()
        && report.log_aggregation_status != Some(LogStatus::LogSucceeded.into())
    {
        code |= from_nodes(session, &query, &mut output, report)?;
    }
    if !output.containers.is_empty() {
        if output.show == Show::Nodes {
            session.screen.say("")?;
        }
        return Ok(code);
    }
    let cause = match &report {
        None => "the ResourceManager does not know it, and no gathered logs match".into(),
        Some(it) if it.launch_time == 0 && !has_ended(it) => "it has not started".into(),
        Some(it) if has_ended(it) && it.log_aggregation_status() == LogStatus::LogDisabled => {
            format!("{} is off, and no node has any that match", logs::keys::ENABLED.name())
        }
        Some(_) => "none match; -show_container_log_info lists those that there are".into(),
    };
    Err(format!("cannot find logs of {id}: {cause}").into())
}

fn output(options: &Options) -> Result<Output> {
    let lists = [
        ("show_container_log_info", Show::Files),
        ("show_application_log_info", Show::Containers),
        ("list_nodes", Show::Nodes),
    ];
    let show = match Vec::from_iter(lists.iter().filter(|list| options.has(list.0)))[..] {
        [] => Show::Contents,
        [&(_, show)] => show,
        [first, second, ..] => {
            return misuse(format!("-{} does not go with -{}", first.0, second.0));
        }
    };
    if options.get::<i64>("size_limit_mb")?.is_some_and(|limit| limit >= 0) {
        return misuse("-size_limit_mb can only be -1, as there is no such limit; use -size");
    }
    let (size, folder) = (options.get("size")?, options.get("out")?);
    Ok(Output { show, size, folder, containers: Default::default(), nodes: Default::default() })
}

/// Gathered logs outlive the ResourceManager's memory, and can be read while it is down.
fn settled_report(session: &mut Session, id: ApplicationId) -> Option<ApplicationReport> {
    let start = Instant::now();
    loop {
        let Ok(Some(it)) = session.application(id) else {
            let words = "Unable to get ApplicationState. Attempting to fetch logs directly from the filesystem.";
            session.screen.complain(words);
            return None;
        };
        let status = it.log_aggregation_status();
        let is_gathering = matches!(status, LogStatus::LogNotStart | LogStatus::LogRunning);
        if !(has_ended(&it) && is_gathering && it.launch_time > 0) {
            return Some(it);
        }
        if start.elapsed() >= GATHERING_TIME {
            let status = bare(status.as_str_name());
            session
                .screen
                .complain(format!("Some logs may be missing: their aggregation is {status}."));
            return Some(it);
        }
        std::thread::sleep(POLL);
    }
}

/// Tells of a failure and gives its exit code, unless nobody is reading any more.
fn survive(session: &mut Session, result: Result) -> Result<u8> {
    match result {
        Ok(()) => Ok(0),
        Err(error) if is_broken_pipe(&*error) => Err(error),
        Err(error) => Ok(session.screen.complain(format_args!("logs: {error}"))),
    }
}

fn from_nodes(
    session: &mut Session,
    query: &Query,
    output: &mut Output,
    report: &ApplicationReport,
) -> Result<u8> {
    let (places, mut code) = nodes::places(session, query, report)?;
    for (place, containers) in places {
        for container in containers {
            if output.containers.contains(&container) {
                continue;
            }
            let result = nodes::print(session, query, output, &place, container);
            if survive(session, result)? != 0 {
                code = FAILED;
                break;
            }
        }
    }
    Ok(code)
}

fn from_files(
    session: &mut Session,
    query: &Query,
    output: &mut Output,
    owner: Option<&str>,
) -> Result<u8> {
    let (store, mut code) = (Store::new(session.conf, session.file_systems)?, 0);
    let wanted_node = query.node.as_ref().map(|node| format!("{}_{}_", node.host, node.port));
    for file in store.files(owner, query.application)? {
        let node = &file.path.name().to_string_lossy();
        if wanted_node.as_ref().is_some_and(|wanted| !format!("{node}_").starts_with(wanted)) {
            continue;
        }
        let modified = &logs::format_time(file.modified_ms);
        let result = store.read(&file, |log, bytes| {
            let (container, name) = (log.container.parse().map_err(io::Error::other)?, &log.name);
            if !query.wants_container(container) || !query.wants_file(name) {
                return Ok(());
            }
            let (length, kind) = (&log.length_bytes.to_string(), "AGGREGATED");
            let found = Found { container, node, name, length, modified, kind };
            let begun = output.begin(&mut session.screen, &found).map_err(|error| {
                error
                    .downcast::<io::Error>()
                    .map_or_else(|it| io::Error::other(it.to_string()), |it| *it)
            });
            let Some(mut out) = begun? else { return Ok(()) };
            out.write_all(logs::heading(log, node, kind, file.modified_ms).as_bytes())?;
            let part = logs::part(log.length_bytes, output.size.unwrap_or(i64::MAX));
            io::copy(&mut bytes.take(part.start), &mut io::sink())?;
            io::copy(&mut bytes.take(part.end - part.start), &mut out)?;
            let end = format!("End of LogType:{name}");
            write!(out, "\n{end}\n{}\n\n", "*".repeat(end.len() + 50))
        });
        code |= survive(session, result.map_err(Into::into))?;
    }
    Ok(code)
}
