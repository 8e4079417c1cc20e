//! The pages of applications, their attempts and their containers.

use howdah_http::Request;
use howdah_yarn_protocol::proto::{
    ApplicationId, ApplicationReport, ApplicationState, ContainerReport, FinalStatus,
    GetApplications,
};
use serde_json::{Value, json};

use super::{BAD_REQUEST, items, named, no_such_page, parse};
use crate::Result;
use crate::manager::{App, Manager};
use crate::records::Attempt;

pub(super) fn list(manager: &Manager, request: &Request) -> Result<Value> {
    let number = |name| request.value(name).map(parse::<i64>).transpose();
    let states = [items(request, "states"), items(request, "state")].concat();
    let state = |name: &String| named("", name, ApplicationState::from_str_name);
    let filter = GetApplications {
        application_types: items(request, "applicationtypes"),
        application_states: states.iter().map(state).collect::<Result<_>>()?,
        application_tags: items(request, "applicationtags"),
        users: items(request, "user"),
        queues: items(request, "queue"),
        name: request.value("name").map(Into::into),
        start_begin: number("startedtimebegin")?,
        start_end: number("startedtimeend")?,
        finish_begin: number("finishedtimebegin")?,
        finish_end: number("finishedtimeend")?,
        ..GetApplications::default()
    };
    let status = request
        .value("finalstatus")
        .map(|it| named("APP_", it, FinalStatus::from_str_name))
        .transpose()?;
    let limit = request.value("limit").map(parse).transpose()?.unwrap_or(usize::MAX);
    let reports = manager.reports(&filter, "").into_iter();
    let reports =
        reports.filter(|report| status.is_none_or(|it| it == report.final_application_status));
    let apps = Vec::from_iter(reports.take(limit).map(|report| application(manager, &report)));
    Ok(json!({"apps": {"app": apps}}))
}

pub(super) fn get(manager: &Manager, id: ApplicationId, path: &[&str]) -> Result<Value> {
    let app = manager.find(id)?;
    Ok(match path {
        [] => json!({"app": application(manager, &manager.report(app, ""))}),
        ["state"] => json!({"state": app.state().as_str_name()}),
        ["queue"] => json!({"queue": app.record.submission.queue}),
        ["priority"] => json!({"priority": app.priority()}),
        ["appattempts"] => {
            let attempts = app.record.attempts.iter().map(|it| attempt(manager, app, it));
            json!({"appAttempts": {"appAttempt": Vec::from_iter(attempts)}})
        }
        ["appattempts", attempt, "containers"] => {
            let reports = manager.container_reports(parse(attempt)?)?;
            json!({"container": Vec::from_iter(reports.iter().map(container))})
        }
        ["appattempts", _, "containers", id] => container(&manager.container_report(parse(id)?)?),
        _ => return Err(no_such_page()),
    })
}

pub(super) fn put(
    manager: &mut Manager,
    id: ApplicationId,
    part: &str,
    body: &Value,
    user: &str,
) -> Result<()> {
    let text = body[part].as_str().map_or_else(|| body[part].to_string(), Into::into);
    match part {
        "state" if text == "KILLED" => {
            manager.kill_for(user, id, body["diagnostics"].as_str().unwrap_or_default())
        }
        "state" => {
            Err(BAD_REQUEST.with(r#"the only state that can be put is {"state": "KILLED"}"#))
        }
        "queue" => manager.move_application(id, &text),
        "priority" => manager.set_priority(id, parse(&text)?).map(drop),
        _ => Err(no_such_page()),
    }
}

fn application(manager: &Manager, report: &ApplicationReport) -> Value {
    let (app, usage) = (&manager.apps[&report.application_id], &report.app_resource_usage);
    let submission = &app.record.submission;
    let master_request = submission.am_container_resource_request.first();
    let master = attempt(manager, app, app.attempt());
    let ended = if report.finish_time > 0 { report.finish_time } else { manager.wall() };
    let tracking_ui = match report.tracking_url.as_str() {
        "N/A" => "UNASSIGNED",
        _ if report.finish_time > 0 => "History",
        _ => "ApplicationMaster",
    };
    let logs = report.log_aggregation_status.map(|_| report.log_aggregation_status().as_str_name());
    let timeouts = report.app_timeouts.iter().map(|entry| &entry.application_timeout).map(|it| {
        json!({"type": "LIFETIME", "expiryTime": it.expire_time, "remainingTimeInSeconds": it.remaining_time})
    });
    let identity = json!({
        "id": report.application_id.to_string(),
        "user": report.user,
        "name": report.name,
        "queue": report.queue,
        "state": report.yarn_application_state().as_str_name(),
        "finalStatus": report.final_application_status().as_str_name().trim_prefix("APP_"),
        "progress": report.progress * 100.0,
        "trackingUI": tracking_ui,
        "trackingUrl": report.tracking_url,
        "diagnostics": report.diagnostics,
        "clusterId": manager.cluster.started_millis,
        "applicationType": report.application_type,
        "applicationTags": report.application_tags.join(","),
        "priority": report.priority.priority,
        "startedTime": report.start_time,
        "launchTime": report.launch_time,
        "finishedTime": report.finish_time,
        "elapsedTime": ended - report.start_time,
        "amContainerLogs": master["logsLink"],
        "amHostHttpAddress": master["nodeHttpAddress"],
        "masterNodeId": master["nodeId"],
        "unmanagedApplication": report.unmanaged_application,
        "appNodeLabelExpression": submission.node_label_expression(),
        "amNodeLabelExpression": master_request.map(|it| it.node_label_expression()),
        "logAggregationStatus": logs.map(|name| name.trim_prefix("LOG_")),
        "timeouts": {"timeout": Vec::from_iter(timeouts)},
    });
    super::cluster::joined(
        identity,
        json!({
            "allocatedMB": usage.used_resources.memory,
            "allocatedVCores": usage.used_resources.virtual_cores,
            "reservedMB": usage.reserved_resources.memory,
            "reservedVCores": usage.reserved_resources.virtual_cores,
            "runningContainers": usage.num_used_containers,
            "memorySeconds": usage.memory_seconds,
            "vcoreSeconds": usage.vcore_seconds,
            "queueUsagePercentage": usage.queue_usage_percentage,
            "clusterUsagePercentage": usage.cluster_usage_percentage,
            "preemptedMemorySeconds": usage.preempted_memory_seconds,
            "preemptedVcoreSeconds": usage.preempted_vcore_seconds,
            "numNonAMContainerPreempted": app.record.preempted.containers,
            "numAMContainerPreempted": 0,
        }),
    )
}

fn attempt(manager: &Manager, app: &App, attempt: &Attempt) -> Value {
    let report = manager.attempt_report(app, attempt);
    let node = attempt.node.as_ref().and_then(|id| manager.node_ids.get(id));
    let http = node.map_or("", |ix| &manager.nodes[*ix].record.http_address);
    let logs = |master| format!("http://{http}/node/containerlogs/{master}/{}", app.record.user);
    json!({
        "id": attempt.number,
        "appAttemptId": report.application_attempt_id.to_string(),
        "appAttemptState": report.yarn_application_attempt_state().as_str_name().trim_prefix("APP_ATTEMPT_"),
        "startTime": report.start_time,
        "finishedTime": report.finish_time,
        "containerId": attempt.master.map_or_default(|id| id.to_string()),
        "nodeId": attempt.node.as_ref().map_or_default(|id| id.to_string()),
        "nodeHttpAddress": http,
        "logsLink": attempt.master.filter(|_| !http.is_empty()).map_or_default(logs),
        "diagnosticsInfo": report.diagnostics,
    })
}

fn container(report: &ContainerReport) -> Value {
    json!({
        "containerId": report.container_id.to_string(),
        "allocatedMB": report.resource.memory,
        "allocatedVCores": report.resource.virtual_cores,
        "assignedNodeId": report.node_id.to_string(),
        "nodeId": report.node_id.to_string(),
        "priority": report.priority.priority,
        "startedTime": report.creation_time,
        "logUrl": report.log_url,
        "containerState": "RUNNING",
        "nodeHttpAddress": report.node_http_address,
    })
}
