//! `yarn rmadmin`: orders to the ResourceManager. As in Hadoop, one that works prints nothing.

use std::time::{Duration, Instant};

use howdah_ha::Masters;
use howdah_yarn_client::{Client, Port};
use howdah_yarn_protocol::managers;
use howdah_yarn_protocol::proto::*;

use crate::Result;
use crate::options::{MANY, NONE, Options, misuse, parse};
use crate::session::{POLL, Session};
use crate::text::joined;

pub(crate) const USAGE: &str = "\
usage: yarn rmadmin OPTIONS
  -refreshQueues                     read capacity-scheduler.xml again
  -refreshNodes                      read the lists of included and excluded hosts again
      -g [SECONDS] -client|-server   let excluded nodes finish their work, for at most so long;
                                     with -client, wait until they have
  -addToClusterNodeLabels LABEL[(exclusive=false)],...
  -removeFromClusterNodeLabels LABEL,...
  -replaceLabelsOnNode \"HOST[:PORT]=[LABEL] ...\" [-failOnUnknownNodes]
  -updateNodeResource HOST:PORT MIB VCORES [SECONDS]
  -updateNodeResource HOST:PORT memory-mb=MIB,vcores=N,NAME=N,... [SECONDS]
                                     resize a node; containers may overfill it for SECONDS
  -getGroups [USER...]               print the groups of users";

/// The server's own timer gets this long to act first.
const GRACE: Duration = Duration::from_secs(5);
const ADD: &str = "addToClusterNodeLabels";
const REMOVE: &str = "removeFromClusterNodeLabels";
const REPLACE: &str = "replaceLabelsOnNode";
const RESIZE: &str = "updateNodeResource";

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    if args.iter().any(|arg| howdah_ha::is_command(arg)) {
        return look_after_group(session, args);
    }
    #[rustfmt::skip]
    let options = Options::parse(args, &[
        ("refreshQueues", NONE), ("refreshNodes", NONE), ("g", 0..=1), ("graceful", 0..=1),
        ("client", NONE), ("server", NONE), (ADD, MANY), (REMOVE, MANY), (REPLACE, MANY),
        ("failOnUnknownNodes", NONE), (RESIZE, 2..=4), ("getGroups", 0..=usize::MAX),
    ])?;
    let action = options.action(&[
        ("refreshQueues", &[]),
        ("refreshNodes", &["g", "graceful", "client", "server"]),
        (ADD, &[]),
        (REMOVE, &[]),
        (REPLACE, &["failOnUnknownNodes"]),
        (RESIZE, &[]),
        ("getGroups", &[]),
    ])?;
    session.client = Client::new(session.conf, Port::Admin)?;
    match action {
        "refreshQueues" => _ = session.call(RefreshQueues {})?,
        "refreshNodes" => refresh_nodes(session, &options)?,
        "getGroups" => groups(session, options.values(action))?,
        RESIZE => {
            let (node_id, resource_option) =
                (options.need(action)?, size(&options.values(action)[1..])?);
            let node_resource_map = vec![NodeResize { node_id, resource_option }];
            session.call(UpdateNodeResource { node_resource_map })?;
        }
        _ if options.list(action).is_empty() => return misuse(format!("-{action} lacks a value")),
        ADD => {
            let node_labels =
                options.list(action).iter().map(|it| label(it)).collect::<Result<_>>()?;
            session.call(AddToClusterNodeLabels { node_labels })?;
        }
        REMOVE => {
            _ = session.call(RemoveFromClusterNodeLabels { node_labels: options.list(action) })?
        }
        _ => {
            let items = options.values(action).iter().flat_map(|value| value.split_whitespace());
            session.call(ReplaceLabelsOnNodes {
                node_to_labels: items.map(labelled).collect::<Result<_>>()?,
                fail_on_unknown_nodes: options.has("failOnUnknownNodes"),
            })?;
        }
    }
    Ok(0)
}

fn look_after_group(session: &mut Session, args: &[&str]) -> Result<u8> {
    let masters = Masters::new(&session.client.to(""), managers(session.conf, Port::Admin)?);
    let Some(lines) = session.runtime.block_on(masters.run(args)) else {
        return misuse("the command has too many arguments, or too few");
    };
    lines?.iter().try_for_each(|line| session.screen.say(line)).map(|()| 0)
}

fn groups(session: &mut Session, users: &[&str]) -> Result {
    let own = session.client.user().to_owned();
    for &user in users.iter().chain(users.is_empty().then_some(&own.as_str())) {
        let groups = session.call(GetGroupsForUser { user: user.into() })?.groups;
        let groups = joined(groups.iter().map(|group| format!(" {group}")), "");
        session.screen.say(format_args!("{user} :{groups}"))?;
    }
    Ok(())
}

fn refresh_nodes(session: &mut Session, options: &Options) -> Result {
    let refresh = |session: &Session, how: Decommission, decommission_timeout| -> Result {
        session.call(RefreshNodes { decommission_type: how.into(), decommission_timeout })?;
        Ok(())
    };
    let is_graceful = options.has("g") || options.has("graceful");
    match (is_graceful, options.has("client"), options.has("server")) {
        (false, false, false) => return refresh(session, Decommission::Normal, None),
        (true, client, server) if client != server => {}
        _ => return misuse("-g needs either -client or -server, and they need -g"),
    }
    let seconds: i32 = options.get("g")?.or(options.get("graceful")?).unwrap_or(-1);
    if seconds < -1 {
        return misuse("the time after -g is in seconds, or -1 for no limit");
    }
    refresh(session, Decommission::Graceful, Some(seconds))?;
    if options.has("server") {
        return Ok(());
    }
    let limit = seconds.try_into().map_or(Duration::MAX, |it| Duration::from_secs(it) + GRACE);
    let (start, mut told) = (Instant::now(), Vec::new());
    while start.elapsed() < limit {
        let nodes = session.call(CheckForDecommissioningNodes {})?.decommissioning_nodes;
        if nodes.is_empty() {
            let seconds = start.elapsed().as_secs();
            return session
                .screen
                .say(format!("Graceful decommissioning completed in {seconds} seconds."));
        }
        if nodes != told {
            session
                .screen
                .say(format!("Nodes '{}' are still decommissioning.", joined(&nodes, ",")))?;
            told = nodes;
        }
        std::thread::sleep(POLL);
    }
    session.screen.say(format_args!(
        "Graceful decommissioning not completed in {seconds} seconds, \
         issuing forceful decommissioning command."
    ))?;
    refresh(session, Decommission::Forceful, None)
}

fn label(text: &str) -> Result<NodeLabel> {
    let (name, rest) = text.split_at(text.find(['(', ')']).unwrap_or(text.len()));
    let is_exclusive = match rest.replace(' ', "").as_str() {
        "" | "()" | "(exclusive=true)" => true,
        "(exclusive=false)" => false,
        _ => {
            return misuse(format_args!(
                "{text} is not a label such as gpu or gpu(exclusive=false)"
            ));
        }
    };
    Ok(NodeLabel { name: name.trim().into(), is_exclusive })
}

fn labelled(text: &str) -> Result<LabelsOfNode> {
    let (node, label) = text.split_once(['=', ',']).unwrap_or((text, ""));
    if node.is_empty() || label.contains([',', '=']) {
        return misuse(format_args!(
            "{text} is not a node with one label or none, such as host=gpu"
        ));
    }
    let whole_host = || Ok(NodeId { host: node.into(), port: 0 });
    let node_id = if node.contains(':') { parse(REPLACE, node) } else { whole_host() }?;
    Ok(LabelsOfNode {
        node_id,
        node_labels: Vec::from_iter((!label.is_empty()).then(|| label.into())),
    })
}

fn size(words: &[&str]) -> Result<NodeSize> {
    let (resource, rest) = match words {
        [named, rest @ ..] if named.contains('=') => (resources(named)?, rest),
        [mib, vcores, rest @ ..] => {
            (Resource::new(parse(RESIZE, mib)?, parse(RESIZE, vcores)?), rest)
        }
        _ => return misuse("a node's size needs both memory and cores"),
    };
    if resource.memory < 0 || resource.virtual_cores < 0 || rest.len() > 1 {
        return misuse("a node's size needs both memory and cores, and neither may be negative");
    }
    let over_commit_timeout = rest.first().map_or(Ok(-1), |seconds| parse(RESIZE, seconds))?;
    Ok(NodeSize { resource, over_commit_timeout })
}

/// Reads `memory-mb=4Gi,vcores=2,disks=1`. What is not named stays negative.
fn resources(text: &str) -> Result<Resource> {
    let mut resource = Resource::new(-1, -1);
    for item in text.trim_matches(['[', ']']).split(',') {
        let (name, amount) = item.trim().split_once('=').unwrap_or((item, ""));
        let digits = amount.trim_end_matches(char::is_alphabetic);
        let (value, units) = (parse::<u32>(RESIZE, digits)?, &amount[digits.len()..]);
        match (name, units) {
            ("memory-mb" | "memory", "" | "Mi" | "M" | "m") => resource.memory = value.into(),
            ("memory-mb" | "memory", "Gi" | "G" | "g") => resource.memory = i64::from(value) << 10,
            ("vcores", "") => resource.virtual_cores = parse(RESIZE, digits)?,
            ("memory-mb" | "memory" | "vcores", _) => {
                return misuse(format_args!("{item} has the wrong unit; memory is in Mi or Gi"));
            }
            _ => resource.resource_value_map.push(NamedResource {
                key: name.into(),
                value: value.into(),
                units: (!units.is_empty()).then(|| units.into()),
            }),
        }
    }
    Ok(resource)
}
