//! `yarn application`.

use std::collections::BTreeSet;

use howdah_yarn_protocol::proto::*;

use crate::options::{MANY, NONE, ONE, Options, misuse, parse};
use crate::session::{Session, has_ended};
use crate::text::{all, bare, joined, label, now_ms, or_na, percent, time};
use crate::{FAILED, Result};

pub(crate) const USAGE: &str = "\
usage: yarn application OPTIONS
  -list                              list the applications that have not ended
      -appStates STATE,...           or those in these states: ALL, NEW, NEW_SAVING,
                                     SUBMITTED, ACCEPTED, RUNNING, FINISHED, FAILED, KILLED
      -appTypes TYPE,...             only those of these types
      -appTags TAG,...               only those with one of these tags
  -status ID                         describe one, and what it waits for
  -kill ID...                        kill them
  -appId ID -changeQueue QUEUE       move one to another queue
  -movetoqueue ID -queue QUEUE       the same
  -appId ID -updatePriority NUMBER   set its priority; the highest goes first
  -appId ID -updateLifetime SECONDS  have it killed so long from now";

const COLUMNS: [usize; 9] = [30, 20, 20, 10, 10, 18, 18, 15, 35];

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    #[rustfmt::skip]
    let options = Options::parse(args, &[
        ("list", NONE), ("appStates", MANY), ("appTypes", MANY), ("appTags", MANY),
        ("status", ONE), ("kill", MANY), ("movetoqueue", ONE), ("queue", ONE), ("appId", ONE),
        ("changeQueue", ONE), ("updatePriority", ONE), ("updateLifetime", ONE),
    ])?;
    let action = options.action(&[
        ("status", &["appTypes"]),
        ("list", &["appStates", "appTypes", "appTags"]),
        ("kill", &[]),
        ("movetoqueue", &["queue"]),
        ("changeQueue", &["appId"]),
        ("updatePriority", &["appId"]),
        ("updateLifetime", &["appId"]),
    ])?;
    match action {
        "list" => return list(session, &options),
        "status" => return status(session, options.need(action)?),
        "kill" => return kill(session, options.values(action)),
        "movetoqueue" => change_queue(session, options.need(action)?, options.need("queue")?),
        "changeQueue" => change_queue(session, options.need("appId")?, options.need(action)?),
        "updatePriority" => prioritize(session, options.need("appId")?, options.need(action)?),
        _ => limit_life(session, options.need("appId")?, options.need(action)?),
    }?;
    Ok(0)
}

fn list(session: &mut Session, options: &Options) -> Result<u8> {
    use ApplicationState::*;
    let names = |states: &BTreeSet<ApplicationState>, separator| {
        joined(states.iter().map(ApplicationState::as_str_name), separator)
    };
    let (every, mut states) = (BTreeSet::from_iter(all()), BTreeSet::new());
    for name in options.list("appStates") {
        match ApplicationState::from_str_name(&name.to_uppercase()) {
            Some(state) => drop(states.insert(state)),
            None if name.eq_ignore_ascii_case("all") => states.extend(&every),
            None => {
                return session.screen.refuse(format_args!(
                    "The application state {name} is invalid.\n\
                     The valid application state can be one of the following: ALL,{}",
                    names(&every, ",")
                ));
            }
        }
    }
    if states.is_empty() {
        states.extend([Submitted, Accepted, Running]);
    }
    let types = Vec::from_iter(options.list("appTypes").iter().map(|name| name.to_uppercase()));
    let tags = options.list("appTags");
    let reports = session.call(GetApplications {
        application_types: types.clone(),
        application_states: states.iter().map(|&state| state.into()).collect(),
        // Tags are kept in lower case.
        application_tags: tags.iter().map(|tag| tag.to_lowercase()).collect(),
        ..Default::default()
    });
    let (reports, screen) = (reports?.applications, &mut session.screen);
    screen.say(format_args!(
        "Total number of applications (application-types: [{}], states: [{}] and tags: [{}]):{}",
        types.join(", "),
        names(&states, ", "),
        tags.join(", "),
        reports.len()
    ))?;
    #[rustfmt::skip]
    screen.heading(COLUMNS, [
        "Application-Id", "Application-Name", "Application-Type", "User", "Queue", "State",
        "Final-State", "Progress", "Tracking-URL",
    ])?;
    for it in &reports {
        #[rustfmt::skip]
        screen.row(COLUMNS, [
            &it.application_id, &it.name, &it.application_type, &it.user, &it.queue,
            &it.yarn_application_state().as_str_name(),
            &bare(it.final_application_status().as_str_name()),
            &percent(it.progress), &it.original_tracking_url,
        ])?;
    }
    Ok(0)
}

fn status(session: &mut Session, id: ApplicationId) -> Result<u8> {
    let Some(it) = session.application(id)? else {
        let words = format!("Application with id '{id}' doesn't exist in RM or Timeline Server.");
        return session.screen.refuse(words);
    };
    let (screen, usage) = (&mut session.screen, &it.app_resource_usage);
    let seconds = |memory: i64, vcores: i64| format!("{memory} MB-seconds, {vcores} vcore-seconds");
    let logs = it.log_aggregation_status.map(|_| bare(it.log_aggregation_status().as_str_name()));
    screen.say("Application Report : ")?;
    screen.fields(&[
        ("Application-Id", &id),
        ("Application-Name", &it.name),
        ("Application-Type", &it.application_type),
        ("User", &it.user),
        ("Queue", &it.queue),
        ("Application Priority", &it.priority.priority),
        ("Start-Time", &it.start_time),
        ("Finish-Time", &it.finish_time),
        ("Progress", &percent(it.progress)),
        ("State", &it.yarn_application_state().as_str_name()),
        ("Final-State", &bare(it.final_application_status().as_str_name())),
        ("Tracking-URL", &it.original_tracking_url),
        ("RPC Port", &it.rpc_port),
        ("AM Host", &it.host),
        ("Aggregate Resource Allocation", &seconds(usage.memory_seconds, usage.vcore_seconds)),
        (
            "Aggregate Resource Preempted",
            &seconds(usage.preempted_memory_seconds, usage.preempted_vcore_seconds),
        ),
        ("Log Aggregation Status", &or_na(logs)),
        ("Diagnostics", &it.diagnostics),
        ("Unmanaged Application", &it.unmanaged_application),
        ("Application Node Label Expression", &label(it.app_node_label_expression.as_deref())),
        ("AM container Node Label Expression", &label(it.am_node_label_expression.as_deref())),
    ])?;
    for TimeoutEntry { application_timeout: timeout, .. } in &it.app_timeouts {
        screen.say(format_args!(
            "\tTimeoutType : LIFETIME\tExpiryTime : {}\tRemainingTime : {}seconds",
            timeout.expire_time, timeout.remaining_time
        ))?;
    }
    screen.say("").map(|()| 0)
}

/// As in Hadoop, it succeeds if any of them is known.
fn kill(session: &mut Session, ids: &[&str]) -> Result<u8> {
    let ids: Vec<ApplicationId> = ids.iter().map(|id| parse("kill", id)).collect::<Result<_>>()?;
    let mut code = FAILED;
    for id in ids {
        let Some(report) = session.application(id)? else {
            session.screen.say(format_args!("Application with id '{id}' doesn't exist in RM."))?;
            continue;
        };
        if has_ended(&report) {
            session.screen.say(format_args!("Application {id} has already finished "))?;
        } else {
            session.screen.say(format_args!("Killing application {id}"))?;
            session.kill(id)?;
        }
        code = 0;
    }
    Ok(code)
}

fn change_queue(session: &mut Session, id: ApplicationId, queue: String) -> Result {
    if has_ended(&session.call(GetApplicationReport { application_id: id })?.application_report) {
        return session.screen.say(format_args!("Application {id} has already finished "));
    }
    session.screen.say(format_args!("Moving application {id} to queue {queue}"))?;
    session.call(MoveApplicationAcrossQueues { application_id: id, target_queue: queue })?;
    session.screen.say("Successfully completed move.")
}

fn prioritize(session: &mut Session, id: ApplicationId, priority: i32) -> Result {
    session.screen.say(format_args!("Updating priority of an application {id}"))?;
    let application_priority = Priority { priority };
    let reply =
        session.call(UpdateApplicationPriority { application_id: id, application_priority })?;
    let now = reply.application_priority.priority;
    if now == priority {
        return session
            .screen
            .say(format!("Successfully updated the application {id} with priority '{now}'"));
    }
    session.screen.complain(format_args!("Its priority is {now}."));
    session.screen.say(format_args!(
        "Updated priority of an application  {id} to cluster max priority OR keeping old priority \
         as application is in final states"
    ))
}

fn limit_life(session: &mut Session, id: ApplicationId, seconds: u32) -> Result {
    if seconds == 0 {
        return misuse("-updateLifetime needs at least 1 second; -kill ends an application now");
    }
    let asked = time(now_ms() + i64::from(seconds) * 1000, "%Y-%m-%dT%T%.3f%z");
    let words = format!("Updating timeout for given timeoutType: LIFETIME of an application {id}");
    session.screen.say(words)?;
    let application_timeout_type = TimeoutType::AppTimeoutLifetime.into();
    let application_timeouts =
        vec![Deadline { application_timeout_type, expire_time: asked.clone() }];
    let reply =
        session.call(UpdateApplicationTimeouts { application_id: id, application_timeouts })?;
    let granted = reply.application_timeouts.first().map_or(&asked, |it| &it.expire_time);
    // The server may answer in its own zone.
    let instant = |text: &str| text.parse::<jiff::Timestamp>().ok();
    session.screen.say(match instant(granted) == instant(&asked) {
        true => format!(
            "Successfully updated LIFETIME of an application {id}. New expiry time is {granted}"
        ),
        false => format!(
            "Updated lifetime of an application  {id} to queue max/default lifetime. \
             New expiry time is {granted}"
        ),
    })
}
