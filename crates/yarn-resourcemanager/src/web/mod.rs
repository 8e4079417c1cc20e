//! The REST API under `/ws/v1/cluster`, in JSON, with Hadoop's names.
//!
//! It shows what the client's port shows, and each answer waits for the disk in the same way.

mod apps;
mod cluster;
mod submission;

use std::sync::Arc;

use howdah_conf::ConfError;
use howdah_http::{Method, Pages, Request, Response, Server, StatusCode};
use howdah_rpc::{Class, Exception};
use howdah_yarn_protocol::exceptions::{
    APPLICATION_NOT_FOUND, ATTEMPT_NOT_FOUND, CONTAINER_NOT_FOUND,
};
use howdah_yarn_protocol::{Port, manager_addresses, managers};
use serde_json::{Value, json};

use crate::Result;
use crate::manager::Manager;
use crate::server::Daemon;

const ROOT: &str = "/ws/v1/cluster";
const MAX_BODY_BYTES: usize = 2 << 20;
const NOT_FOUND: Class = Class("org.apache.hadoop.yarn.webapp.NotFoundException");
const BAD_REQUEST: Class = Class("org.apache.hadoop.yarn.webapp.BadRequestException");

pub(crate) struct Api(Arc<Daemon>);

pub(crate) fn server(daemon: Arc<Daemon>) -> Result<Server<Api>, ConfError> {
    let (addresses, shown) = (manager_addresses(&daemon.conf, Port::Web)?, daemon.clone());
    let beans = move || shown.shell().map_or(Vec::new(), |shell| cluster::beans(&shell.manager()));
    Server::new(&daemon.conf, addresses, Arc::new(beans), Api(daemon.clone()))
}

impl Pages for Api {
    async fn answer(&self, request: &mut Request) -> Option<Response> {
        let path = request.path.strip_prefix(ROOT)?.to_owned();
        let path = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
        let answer = async {
            let (shell, body) = (self.0.shell()?, body(request).await?);
            shell.durably(|manager| route(manager, request, &path, &body)).await
        };
        Some(match answer.await {
            Err(standby) if standby.is(Class::STANDBY) => self.as_standby(request, &path, standby),
            answer => answer.unwrap_or_else(failure),
        })
    }
}

impl Api {
    /// As in Hadoop, it tells its own state, and sends all else on to the active member.
    fn as_standby(&self, request: &Request, path: &[&str], standby: Exception) -> Response {
        if matches!(path, [] | ["info"]) {
            return Response::json(
                StatusCode::OK,
                &cluster::info(self.0.started_millis, "STANDBY"),
            );
        }
        let (leader, all) = (self.0.group.leader(), managers(&self.0.conf, Port::Web));
        match all.into_iter().flatten().find(|(id, _)| Some(id) == leader.as_ref()) {
            Some((_, address)) => Response::text(StatusCode::TEMPORARY_REDIRECT, standby)
                .at(format!("http://{address}{}", request.target)),
            None => failure(standby),
        }
    }
}

async fn body(request: &mut Request) -> Result<Value> {
    let mut bytes = Vec::new();
    while let Some(more) = request.next().await.map_err(|error| BAD_REQUEST.with(error))? {
        bytes.extend_from_slice(&more);
        if bytes.len() > MAX_BODY_BYTES {
            return Err(BAD_REQUEST.with("the body is over 2 MiB"));
        }
    }
    let parsed = if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&bytes) };
    parsed.map_err(|error| BAD_REQUEST.with(format_args!("the body must be JSON: {error}")))
}

fn route(
    manager: &mut Manager,
    request: &Request,
    path: &[&str],
    body: &Value,
) -> Result<Response> {
    // On a trusted network a caller with no name is a stranger. Otherwise it can only be the owner.
    let nameless = if manager.settings.trusts_network { "dr.who" } else { &manager.settings.owner };
    let user = request.value("user.name").unwrap_or(nameless).to_owned();
    let value = match (&request.method, path) {
        (&Method::GET, [] | ["info"]) => cluster::info(manager.cluster.started_millis, "ACTIVE"),
        (&Method::GET, ["metrics"]) => cluster::metrics(manager),
        (&Method::GET, ["scheduler"]) => cluster::scheduler(manager),
        (&Method::GET, ["nodes"]) => cluster::nodes(manager, request)?,
        (&Method::GET, ["nodes", id]) => cluster::node(manager, id)?,
        (&Method::GET, ["apps"]) => apps::list(manager, request)?,
        (&Method::POST, ["apps", "new-application"]) => submission::new_application(manager)?,
        (&Method::POST, ["apps"]) => {
            let id = submission::submit(manager, &user, body)?;
            return Ok(Response::text(StatusCode::ACCEPTED, "").at(format!("{ROOT}/apps/{id}")));
        }
        (&Method::GET, ["apps", id, rest @ ..]) => apps::get(manager, parse(id)?, rest)?,
        (&Method::PUT, ["apps", id, part]) => {
            apps::put(manager, parse(id)?, part, body, &user)?;
            apps::get(manager, parse(id)?, &[part])?
        }
        _ => return Err(no_such_page()),
    };
    Ok(Response::json(StatusCode::OK, &value))
}

fn no_such_page() -> Exception {
    NOT_FOUND.with(format_args!(
        "there is no such page; under {ROOT} are info, metrics, scheduler, nodes and apps"
    ))
}

fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<T> {
    text.parse().map_err(|error| BAD_REQUEST.with(format_args!("cannot read {text:?}: {error}")))
}

/// The items of a parameter that may repeat, and may hold commas.
fn items(request: &Request, name: &str) -> Vec<String> {
    let items = request.values(name).flat_map(|value| value.split(',')).map(str::trim);
    items.filter(|item| !item.is_empty()).map(Into::into).collect()
}

/// The number of a value of one of the protocol's enumerations, whose names have this prefix.
fn named<T: Into<i32>>(prefix: &str, name: &str, find: fn(&str) -> Option<T>) -> Result<i32> {
    let found = find(&format!("{prefix}{}", name.to_uppercase())).map(Into::into);
    found.ok_or_else(|| {
        BAD_REQUEST.with(format_args!("{name:?} is not a value that Hadoop has here"))
    })
}

fn failure(exception: Exception) -> Response {
    let is_among = |classes: &[Class]| classes.iter().any(|class| exception.is(*class));
    let status =
        if is_among(&[NOT_FOUND, APPLICATION_NOT_FOUND, ATTEMPT_NOT_FOUND, CONTAINER_NOT_FOUND]) {
            StatusCode::NOT_FOUND
        } else if is_among(&[Class::ACCESS_CONTROL]) {
            StatusCode::FORBIDDEN
        } else if is_among(&[Class::RETRIABLE, Class::STANDBY]) {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::BAD_REQUEST
        };
    let (name, class, message) = (exception.simple_name(), &exception.class, &exception.message);
    let said = json!({"exception": name, "javaClassName": class, "message": message});
    Response::json(status, &json!({"RemoteException": said}))
}
