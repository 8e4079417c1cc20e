//! The node's REST API, under `/ws/v1/node`, with Hadoop's names for its fields.

use std::fs::{File, Metadata};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use howdah_http::{Method, Pages, Request, Response, StatusCode, TEXT};
use howdah_yarn_client::logs::{self, Log};
use howdah_yarn_protocol::proto::{ApplicationId, ContainerId, ContainerSubState};
use serde_json::{Value, json};

use crate::node::{Container, Node};
use crate::{blocking, launch, now_ms, since_1970_ms};

const PIECE_BYTES: u64 = 256 << 10;

pub struct Web(pub Arc<Node>);

/// A status and its reason.
type Result<T> = std::result::Result<T, (StatusCode, String)>;

impl Pages for Web {
    async fn answer(&self, request: &mut Request) -> Option<Response> {
        let is_page = request.path.starts_with("/node/containerlogs/");
        let path =
            if is_page { &request.path } else { request.path.strip_prefix("/ws/v1/node")? };
        let path = path.trim_matches('/');
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return Some(Response::text(StatusCode::METHOD_NOT_ALLOWED, "the node takes only GET"));
        }
        let ok = |value: Value| Response::json(StatusCode::OK, &value);
        let answer = match Vec::from_iter(path.split('/'))[..] {
            [""] | ["info"] => Ok(ok(self.info())),
            ["apps"] => Ok(ok(self.applications(request.value("state"), request.value("user")))),
            ["apps", id] => self.application(id).map(ok),
            ["containers"] => Ok(ok(self.containers())),
            ["containers", id] => self.container(id).map(ok),
            ["containers", id, "logs"] => self.log_list(id).await.map(ok),
            ["containers", id, "logs", name] | ["containerlogs", id, name] => {
                self.log(id, name, request.value("size")).await
            }
            // The links in containers' reports, and those that Spark makes of them.
            ["node", _, id, _user] if is_page => self.log_list(id).await.map(ok),
            ["node", _, id, _user, name] if is_page => self.log(id, name, None).await,
            _ => return None,
        };
        Some(answer.unwrap_or_else(|(status, message)| {
            let exception = format!(
                "{}Exception",
                status.canonical_reason().unwrap_or_default().replace(' ', "")
            );
            let class = format!("org.apache.hadoop.yarn.webapp.{exception}");
            let fault = json!({"exception": exception, "message": message, "javaClassName": class});
            Response::json(status, &json!({"RemoteException": fault}))
        }))
    }
}

fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<T> {
    text.parse().map_err(|error: T::Err| (StatusCode::BAD_REQUEST, error.to_string()))
}

fn missing(what: impl std::fmt::Display) -> (StatusCode, String) {
    (StatusCode::NOT_FOUND, format!("this node does not have {what}"))
}

fn modified_ms(metadata: &Metadata) -> i64 {
    metadata.modified().map_or(0, since_1970_ms)
}

fn unreadable(cause: std::io::Error) -> (StatusCode, String) {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("cannot read {cause}"))
}

/// Its containers are those that run, and those whose logs are here.
fn describe_application(node: &Node, id: ApplicationId) -> Option<Value> {
    let (mut containers, state) = (node.logged_containers(id).unwrap_or_default(), node.state());
    containers.extend(state.containers.keys().filter(|it| it.application() == id));
    let record = state.applications.get(&id);
    let phase = match record {
        Some(record) if record.is_finishing => "FINISHING_CONTAINERS_WAIT",
        Some(_) => "RUNNING",
        None if containers.is_empty() => return None,
        None => "FINISHED",
    };
    Some(json!({
        "id": id.to_string(),
        "state": phase,
        "user": record.map(|record| &record.user),
        "containerids": Vec::from_iter(containers.iter().map(ToString::to_string)),
    }))
}

impl Web {
    fn info(&self) -> Value {
        let (node, state) = (&self.0, self.0.state());
        json!({"nodeInfo": {
            "id": node.id.to_string(),
            "nodeHostName": node.id.host,
            "nodeHealthy": state.health.fault.is_empty(),
            "healthReport": state.health.fault,
            "totalPmemAllocatedContainersMB": state.capability.memory,
            "totalVCoresAllocatedContainers": state.capability.virtual_cores,
            "pmemCheckEnabled": node.settings.checks_memory,
            "vmemCheckEnabled": false,
            "cgroupsEnabled": node.cgroups.is_some(),
            "lastNodeUpdateTime": now_ms(),
            "nmStartupTime": node.started_ms,
            "nodeManagerVersion": concat!("Howdah ", env!("CARGO_PKG_VERSION")),
        }})
    }

    fn applications(&self, wanted_state: Option<&str>, user: Option<&str>) -> Value {
        let ids = Vec::from_iter(self.0.state().applications.keys().copied());
        let all = ids.into_iter().filter_map(|id| describe_application(&self.0, id));
        let is_wanted = |it: &Value| {
            wanted_state.is_none_or(|wanted| it["state"] == wanted)
                && user.is_none_or(|user| it["user"] == user)
        };
        json!({"apps": {"app": Vec::from_iter(all.filter(is_wanted))}})
    }

    fn application(&self, id: &str) -> Result<Value> {
        let found = describe_application(&self.0, parse(id)?);
        Ok(json!({"app": found.ok_or_else(|| missing(id))?}))
    }

    fn describe(&self, container: &Container) -> Value {
        let (grant, status) = (&container.record.grant, container.status());
        let (address, id) = (self.0.web_address(), grant.container_id);
        json!({
            "id": id.to_string(),
            "state": match status.container_sub_state() {
                ContainerSubState::CssRunning => "RUNNING",
                ContainerSubState::CssCompleting => "KILLING",
                ContainerSubState::CssDone => "DONE",
                _ => "SCHEDULED",
            },
            "exitCode": status.exit_status,
            "diagnostics": status.diagnostics,
            "user": grant.app_submitter,
            "totalMemoryNeededMB": grant.resource.memory,
            "totalVCoresNeeded": grant.resource.virtual_cores,
            "executionType": grant.execution_type().as_str_name(),
            "containerLogsLink": format!("http://{address}/ws/v1/node/containers/{id}/logs"),
            "nodeId": self.0.id.to_string(),
        })
    }

    fn containers(&self) -> Value {
        let all = Vec::from_iter(self.0.state().containers.values().map(|it| self.describe(it)));
        json!({"containers": {"container": all}})
    }

    fn container(&self, id: &str) -> Result<Value> {
        let found = self.0.state().containers.get(&parse(id)?).map(|it| self.describe(it));
        Ok(json!({"container": found.ok_or_else(|| missing(id))?}))
    }

    async fn log_list(&self, id: &str) -> Result<Value> {
        let (node, id) = (self.0.clone(), parse::<ContainerId>(id)?);
        let files = blocking(move || launch::log_files(&node, id)).await.map_err(unreadable)?;
        if files.is_empty() && !self.0.state().containers.contains_key(&id) {
            return Err(missing(format_args!("the logs of {id}")));
        }
        let files = files.iter().map(|(name, (_, metadata))| {
            let (size, time) =
                (metadata.len().to_string(), logs::format_time(modified_ms(metadata)));
            json!({"fileName": name, "fileSize": size, "lastModifiedTime": time})
        });
        Ok(json!({"containerLogsInfo": [{
            "containerId": id.to_string(),
            "nodeId": self.0.id.to_string(),
            "logAggregationType": "LOCAL",
            "containerLogInfo": Vec::from_iter(files),
        }]}))
    }

    async fn log(&self, id: &str, name: &str, size: Option<&str>) -> Result<Response> {
        let (node, id, size) =
            (self.0.clone(), parse::<ContainerId>(id)?, size.map_or(Ok(i64::MAX), parse)?);
        let found =
            blocking(move || launch::log_files(&node, id)).await.map_err(unreadable)?.remove(name);
        let opened =
            found.and_then(|(path, metadata)| Some((Arc::new(File::open(path).ok()?), metadata)));
        let (file, metadata) =
            opened.ok_or_else(|| missing(format_args!("a log {name:?} of {id}")))?;

        let log =
            Log { container: id.to_string(), name: name.into(), length_bytes: metadata.len() };
        let heading = logs::heading(&log, &self.0.id.to_string(), "LOCAL", modified_ms(&metadata));
        let end = format!("End of LogType:{name}");
        let caution = match self
            .0
            .state()
            .containers
            .get(&id)
            .is_some_and(|it| it.process.is_some())
        {
            true => format!(
                "This log file belongs to a running container ({id}) and so may not be complete."
            ),
            false => String::new(),
        };
        let ending = format!("{end}.{caution}\n{}\n\n", "*".repeat(end.len() + 50));
        let part = logs::part(log.length_bytes, size);
        Ok(Response::stream(TEXT, None, move |sink| async move {
            sink.send(heading).await?;
            for offset in part.clone().step_by(PIECE_BYTES as usize) {
                let (file, mut piece) =
                    (file.clone(), vec![0; (part.end - offset).min(PIECE_BYTES) as usize]);
                let read = move || file.read_exact_at(&mut piece, offset).map(|()| piece);
                sink.send(blocking(read).await?).await?;
            }
            sink.send(ending).await
        }))
    }
}
