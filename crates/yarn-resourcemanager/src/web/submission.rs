//! Submitting an application as JSON.

use howdah_yarn_protocol::proto::{
    ApplicationId, LaunchContext, LocalResource, LocalResourceEntry, LocalResourceType,
    LogAggregation, Priority, Resource, StringEntry, Submission, Url, Visibility,
};
use serde_json::{Value, json};

use super::{BAD_REQUEST, named, parse};
use crate::Result;
use crate::manager::Manager;

pub(super) fn new_application(manager: &mut Manager) -> Result<Value> {
    let reply = manager.new_application()?;
    let (memory, cores) = (reply.maximum_capability.memory, reply.maximum_capability.virtual_cores);
    let (id, largest) =
        (reply.application_id.to_string(), json!({"memory": memory, "vCores": cores}));
    Ok(json!({"application-id": id, "maximum-resource-capability": largest}))
}

/// Hadoop takes a number or a boolean in quotes too.
fn scalar<T: std::str::FromStr<Err: std::fmt::Display>>(value: &Value) -> Result<Option<T>> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => parse(text).map(Some),
        Value::Number(_) | Value::Bool(_) => parse(&value.to_string()).map(Some),
        _ => Err(BAD_REQUEST.with(format_args!("expected a single value, and found {value}"))),
    }
}

fn text(value: &Value, default: &str) -> Result<String> {
    Ok(scalar(value)?.unwrap_or_else(|| default.into()))
}

/// And a list of one without its brackets.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn file(entry: &Value) -> Result<LocalResourceEntry> {
    let file = &entry["value"];
    let value = LocalResource {
        resource: Url::from(&howdah_fs::Path::new(&text(&file["resource"], "")?)),
        size: scalar(&file["size"])?.unwrap_or(-1),
        timestamp: scalar(&file["timestamp"])?.unwrap_or(0),
        r#type: named("", &text(&file["type"], "FILE")?, LocalResourceType::from_str_name)?,
        visibility: named(
            "",
            &text(&file["visibility"], "APPLICATION")?,
            Visibility::from_str_name,
        )?,
        pattern: scalar(&file["pattern"])?,
    };
    Ok(LocalResourceEntry { key: text(&entry["key"], "")?, value })
}

pub(super) fn submit(manager: &mut Manager, user: &str, body: &Value) -> Result<ApplicationId> {
    let (spec, size) = (&body["am-container-spec"], &body["resource"]);
    let extras =
        [&spec["service-data"], &spec["credentials"]["tokens"], &spec["credentials"]["secrets"]];
    if extras.iter().any(|extra| !list(&extra["entry"]).is_empty()) {
        return Err(
            BAD_REQUEST.with("Howdah takes credentials and service data only on the client's port")
        );
    }
    let named = list(&size["resourceInformations"]["resourceInformation"]);
    let unread = ["reservation-id", "am-container-node-label-expression"];
    let unread =
        unread.into_iter().find(|name| body[name].as_str().is_some_and(|it| !it.is_empty()));
    if let Some(name) = unread.or((!named.is_empty()).then_some("resourceInformations")) {
        return Err(BAD_REQUEST.with(format_args!("Howdah does not take {name} here; remove it")));
    }
    let logs = &body["log-aggregation-context"];
    let variable = |entry: &Value| {
        Ok(StringEntry { key: text(&entry["key"], "")?, value: text(&entry["value"], "")? })
    };
    let texts = |value| list(value).iter().map(|item| text(item, "")).collect::<Result<_>>();
    let application_id = parse(&text(&body["application-id"], "")?)?;
    let submission = Submission {
        application_id,
        application_name: text(&body["application-name"], "N/A")?,
        application_type: text(&body["application-type"], "YARN")?,
        application_tags: texts(&body["application-tags"]["tag"])?,
        queue: text(&body["queue"], "default")?,
        priority: scalar(&body["priority"])?.map(|priority| Priority { priority }),
        unmanaged_am: scalar(&body["unmanaged-AM"])?.unwrap_or(false),
        max_app_attempts: scalar(&body["max-app-attempts"])?.unwrap_or(0),
        attempt_failures_validity_interval: scalar(&body["attempt-failures-validity-interval"])?
            .unwrap_or(-1),
        keep_containers_across_application_attempts: scalar(
            &body["keep-containers-across-application-attempts"],
        )?
        .unwrap_or(false),
        node_label_expression: scalar(&body["app-node-label-expression"])?,
        log_aggregation_context: Some(LogAggregation {
            include_pattern: scalar(&logs["log-include-pattern"])?,
            exclude_pattern: scalar(&logs["log-exclude-pattern"])?,
            ..LogAggregation::default()
        }),
        resource: Some(Resource::new(
            scalar(&size["memory"])?.unwrap_or(0),
            scalar(&size["vCores"])?.unwrap_or(1),
        )),
        am_container_spec: LaunchContext {
            command: texts(&spec["commands"]["command"])?,
            environment: list(&spec["environment"]["entry"])
                .iter()
                .map(variable)
                .collect::<Result<_>>()?,
            local_resources: list(&spec["local-resources"]["entry"])
                .iter()
                .map(file)
                .collect::<Result<_>>()?,
            ..LaunchContext::default()
        },
        ..Submission::default()
    };
    manager.submit(user, submission).map(|()| application_id)
}
