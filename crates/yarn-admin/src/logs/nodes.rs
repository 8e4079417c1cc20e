//! The logs that are still on the nodes' own disks.

use std::collections::{BTreeMap, BTreeSet};

use howdah_yarn_protocol::proto::*;

use super::output::{Found, Output};
use super::query::Query;
use crate::session::{Session, has_ended};
use crate::{Result, web};

/// The ResourceManager forgets a container when it ends, so the nodes are asked for those. A larger
/// cluster would take too long.
const MAX_NODES_ASKED: usize = 100;

/// The containers that may be on a node, by its id and web address.
pub(super) type Places = BTreeMap<(NodeId, String), BTreeSet<ContainerId>>;

/// Also gives an exit code, which is not 0 if a node could not be asked.
pub(super) fn places(
    session: &mut Session,
    query: &Query,
    report: &ApplicationReport,
) -> Result<(Places, u8)> {
    let mut nodes = session.nodes(&[
        NodeState::NsRunning,
        NodeState::NsUnhealthy,
        NodeState::NsDecommissioning,
    ])?;
    let is_wanted = |node: &NodeId| query.node.as_ref().is_none_or(|it| it == node);
    nodes.retain(|node| is_wanted(&node.node_id));
    let (mut places, mut unplaced) = (Places::new(), query.containers.clone());
    let mut add = |node: &NodeId, address: &str, id| {
        let key = (node.clone(), address.trim_start_matches("http://").to_owned());
        if query.wants_container(id) && is_wanted(node) {
            places.entry(key).or_default().insert(id);
        }
    };
    if let Some(application_attempt_id) = report.current_application_attempt_id
        && !has_ended(report)
    {
        for it in session.call(GetContainers { application_attempt_id })?.containers {
            add(&it.node_id, &it.node_http_address, it.container_id);
            unplaced.retain(|id| *id != it.container_id);
        }
    }
    if !query.containers.is_empty() && unplaced.is_empty() {
        return Ok((places, 0));
    }
    if nodes.len() > MAX_NODES_ASKED {
        session.screen.complain("For the logs of a container that has ended, give -nodeAddress.");
        return Ok((places, 0));
    }
    let mut code = 0;
    for node in nodes {
        let path = format!("/ws/v1/node/apps/{}", query.application);
        match web::json(session, &node.http_address, &path) {
            Ok(json) => {
                let listed = web::items(&json["app"]["containerids"]).iter();
                let listed = listed.filter_map(|id| id.as_str()?.parse().ok());
                // Apache's nodes leave out those that have ended, but still serve their logs.
                let guessed = unplaced.iter().copied().filter(|_| !json.is_null());
                listed.chain(guessed).for_each(|id| add(&node.node_id, &node.http_address, id));
            }
            Err(error) => code = session.screen.complain(format_args!("logs: {error}")),
        }
    }
    Ok((places, code))
}

pub(super) fn print(
    session: &mut Session,
    query: &Query,
    output: &mut Output,
    (node, address): &(NodeId, String),
    container: ContainerId,
) -> Result {
    let path = format!("/ws/v1/node/containers/{container}/logs");
    let json = web::json(session, address, &path)?;
    let sets = web::items(&json.get("containerLogsInfoes").unwrap_or(&json)["containerLogsInfo"]);
    let local = sets.iter().filter(|set| set["logAggregationType"] != "AGGREGATED");
    for file in local.flat_map(|set| web::items(&set["containerLogInfo"])) {
        let [name, length, modified] = ["fileName", "fileSize", "lastModifiedTime"]
            .map(|key| file[key].as_str().map_or_else(|| file[key].to_string(), Into::into));
        if !query.wants_file(&name) {
            continue;
        }
        let node = &node.to_string();
        let log = Found {
            container,
            node,
            name: &name,
            length: &length,
            modified: &modified,
            kind: "LOCAL",
        };
        if let Some(mut out) = output.begin(&mut session.screen, &log)? {
            let size = output.size.map_or_default(|size| format!("?size={size}"));
            let path = format!("{path}/{}{size}", howdah_http::encode(&name));
            if !web::copy(&session.runtime, address, &path, &mut out)? {
                return Err(format!("{name} of {container} has just left {node}; try again").into());
            }
            writeln!(out)?;
        }
    }
    Ok(())
}
