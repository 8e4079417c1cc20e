//! `yarn applicationattempt` and `yarn container`.

use std::fmt::Display;

use howdah_yarn_client::Error;
use howdah_yarn_client::logs::format_time;
use howdah_yarn_protocol::exceptions::*;
use howdah_yarn_protocol::proto::*;

use crate::Result;
use crate::options::{ONE, Options, misuse};
use crate::session::Session;
use crate::text::{bare, or_na};

pub(crate) const ATTEMPT_USAGE: &str = "\
usage: yarn applicationattempt OPTION
  -list APPLICATION_ID  list the attempts of an application's master
  -status ATTEMPT_ID    describe one
  -fail ATTEMPT_ID      fail one; another starts, if the application has tries left";

pub(crate) const USAGE: &str = "\
usage: yarn container OPTION
  -list ATTEMPT_ID               list an attempt's running containers
  -list APPLICATION_ID           the same, for an application's latest attempt
  -status CONTAINER_ID           describe one
  -signal CONTAINER_ID [SIGNAL]  send OUTPUT_THREAD_DUMP (the default),
                                 GRACEFUL_SHUTDOWN or FORCEFUL_SHUTDOWN";

const ATTEMPT_COLUMNS: [usize; 4] = [30, 20, 35, 35];
const COLUMNS: [usize; 7] = [30, 20, 20, 20, 20, 20, 35];

pub(crate) fn attempts(session: &mut Session, args: &[&str]) -> Result<u8> {
    let options = Options::parse(args, &[("list", ONE), ("status", ONE), ("fail", ONE)])?;
    match options.action(&[("status", &[]), ("list", &[]), ("fail", &[])])? {
        "status" => return attempt_status(session, options.need("status")?),
        "list" => list_attempts(session, options.need("list")?)?,
        _ => {
            let id: AttemptId = options.need("fail")?;
            let words = format!("Failing attempt {id} of application {}", id.application_id);
            session.screen.say(words)?;
            session.call(FailApplicationAttempt { application_attempt_id: id })?;
        }
    }
    Ok(0)
}

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    let options = Options::parse(args, &[("list", ONE), ("status", ONE), ("signal", 1..=2)])?;
    match options.action(&[("status", &[]), ("list", &[]), ("signal", &[])])? {
        "status" => return status(session, options.need("status")?),
        "list" => match options.need("list") {
            Ok(application_id) => {
                let report = session.call(GetApplicationReport { application_id })?;
                list(session, report.application_report.current_application_attempt_id)?
            }
            Err(_) => list(session, Some(options.need("list")?))?,
        },
        _ => {
            let container_id = options.need("signal")?;
            let name = options.values("signal").get(1).unwrap_or(&"OUTPUT_THREAD_DUMP");
            let Some(signal) = Signal::from_str_name(&name.to_uppercase()) else {
                return misuse(format_args!("{name} is not a signal"));
            };
            session.screen.say(format_args!("Signalling container {container_id}"))?;
            session.call(SignalToContainer { container_id, command: signal.into() })?;
        }
    }
    Ok(0)
}

fn list_attempts(session: &mut Session, application_id: ApplicationId) -> Result {
    let reports = session.call(GetApplicationAttempts { application_id })?.application_attempts;
    let screen = &mut session.screen;
    screen.say(format_args!("Total number of application attempts :{}", reports.len()))?;
    let names = ["ApplicationAttempt-Id", "State", "AM-Container-Id", "Tracking-URL"];
    screen.heading(ATTEMPT_COLUMNS, names)?;
    reports.iter().try_for_each(|it| {
        let state = bare(it.yarn_application_attempt_state().as_str_name());
        let master = or_na(it.am_container_id);
        screen.row(ATTEMPT_COLUMNS, [&it.application_attempt_id, &state, &master, &it.tracking_url])
    })
}

fn attempt_status(session: &mut Session, id: AttemptId) -> Result<u8> {
    let it = match session.call(GetApplicationAttemptReport { application_attempt_id: id }) {
        Ok(reply) => reply.application_attempt_report,
        Err(error) if error.is(APPLICATION_NOT_FOUND) => {
            return missing(session, "Application for AppAttempt", id);
        }
        Err(error) if error.is(ATTEMPT_NOT_FOUND) => {
            return missing(session, "Application Attempt", id);
        }
        Err(error) => return Err(error.into()),
    };
    session.screen.say("Application Attempt Report : ")?;
    session.screen.fields(&[
        ("ApplicationAttempt-Id", &id),
        ("State", &bare(it.yarn_application_attempt_state().as_str_name())),
        ("AMContainer", &or_na(it.am_container_id)),
        ("Tracking-URL", &it.tracking_url),
        ("RPC Port", &it.rpc_port),
        ("AM Host", &it.host),
        ("Diagnostics", &it.diagnostics),
    ])?;
    Ok(0)
}

fn list(session: &mut Session, attempt: Option<AttemptId>) -> Result {
    let reply = attempt.map(|id| session.call(GetContainers { application_attempt_id: id }));
    let (reports, screen) =
        (reply.transpose()?.unwrap_or_default().containers, &mut session.screen);
    screen.say(format_args!("Total number of containers :{}", reports.len()))?;
    let names = [
        "Container-Id",
        "Start Time",
        "Finish Time",
        "State",
        "Host",
        "Node Http Address",
        "LOG-URL",
    ];
    screen.heading(COLUMNS, names)?;
    for it in &reports {
        let [start, finish] =
            [it.creation_time, it.finish_time].map(|ms| or_na((ms > 0).then(|| format_time(ms))));
        let state = bare(it.container_state().as_str_name());
        let (node, web) = (&it.node_id, &it.node_http_address);
        screen.row(COLUMNS, [&it.container_id, &start, &finish, &state, node, web, &it.log_url])?;
    }
    Ok(())
}

fn status(session: &mut Session, id: ContainerId) -> Result<u8> {
    let what = |error: &Error| {
        let kinds = [
            (APPLICATION_NOT_FOUND, "Application for Container"),
            (ATTEMPT_NOT_FOUND, "Application Attempt for Container"),
            (CONTAINER_NOT_FOUND, "Container"),
        ];
        kinds.into_iter().find_map(|(class, what)| error.is(class).then_some(what))
    };
    let it = match session.call(GetContainerReport { container_id: id }) {
        Err(error) if let Some(what) = what(&error) => return missing(session, what, id),
        reply => reply?.container_report,
    };
    session.screen.say("Container Report : ")?;
    session.screen.fields(&[
        ("Container-Id", &id),
        ("Start-Time", &it.creation_time),
        ("Finish-Time", &it.finish_time),
        ("State", &bare(it.container_state().as_str_name())),
        ("Execution-Type", &it.execution_type().as_str_name()),
        ("LOG-URL", &it.log_url),
        ("Host", &it.node_id),
        ("NodeHttpAddress", &it.node_http_address),
        ("ExposedPorts", &""),
        ("Diagnostics", &it.diagnostics_info),
    ])?;
    Ok(0)
}

fn missing(session: &mut Session, what: &str, id: impl Display) -> Result<u8> {
    session
        .screen
        .refuse(format_args!("{what} with id '{id}' doesn't exist in RM or Timeline Server."))
}
