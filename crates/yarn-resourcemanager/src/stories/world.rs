//! The core, with a disk that is a map, and nodes and masters that do just as they are told.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use howdah_conf::Configuration;
use howdah_security::Secret;
use howdah_topology::Hosts;
use howdah_yarn_protocol::exceptions::{ATTEMPT_NOT_FOUND, MASTER_NOT_REGISTERED};
use howdah_yarn_protocol::proto::*;
use prost::Message;

use crate::Result;
use crate::manager::Manager;
use crate::queues::Plan;
use crate::records::Change;
use crate::settings::Settings;

/// 08:00 UTC on a Monday.
const MONDAY_MILLIS: i64 = 1_799_049_600_000;

#[derive(Default)]
pub(super) struct Node {
    pub registration: RegisterNode,
    pub rack: String,
    pub is_silent: bool,
    pub session: Option<u64>,
    acknowledged: u64,
    pub containers: BTreeMap<ContainerId, NodeContainer>,
    changed: Vec<NodeContainer>,
}

#[derive(Default)]
pub(super) struct Master {
    pub id: ApplicationId,
    /// While it runs.
    pub attempt: Option<AttemptId>,
    pub is_silent: bool,
    response_id: i32,
    /// What it still wants, which it sends again after a restart.
    pub asks: Vec<ResourceRequest>,
    pub next: Allocate,
    pub contract: Vec<ContainerId>,
    /// Those of which it has been granted, and has not heard the end.
    pub holds: BTreeSet<ContainerId>,
    containers: usize,
}

pub(super) struct World {
    pub conf: Configuration,
    pub manager: Manager,
    disk: BTreeMap<String, Vec<u8>>,
    pub nodes: BTreeMap<String, Node>,
    pub masters: BTreeMap<String, Master>,
    /// Such as `a.2`, for the second container of `a`.
    pub names: BTreeMap<ContainerId, String>,
    pub told: Vec<String>,
}

fn start(
    conf: &Configuration,
    disk: &BTreeMap<String, Vec<u8>>,
    wall: i64,
) -> Result<Manager, String> {
    let records = disk.values().filter_map(|bytes| Change::decode(&bytes[..]).unwrap().record);
    let (settings, secret) = (Settings::new(conf, "owner".into()).unwrap(), Secret::from(vec![7]));
    Manager::start(settings, Plan::read(conf)?, Hosts::default(), records.collect(), &secret, wall)
}

impl World {
    pub fn new() -> Self {
        let (conf, disk, nodes, masters, names, told) = Default::default();
        Self {
            manager: start(&conf, &disk, MONDAY_MILLIS).unwrap(),
            conf,
            disk,
            nodes,
            masters,
            names,
            told,
        }
    }

    pub fn restart(&mut self) -> Result<(), String> {
        self.manager = start(&self.conf, &self.disk, self.manager.wall())?;
        Ok(())
    }

    /// Lets everyone talk until nobody has anything to say.
    pub fn pump(&mut self) {
        let mut is_quiet = false;
        while !std::mem::replace(&mut is_quiet, true) {
            let told = self.told.len();
            for name in Vec::from_iter(self.nodes.keys().cloned()) {
                self.manager.settle();
                match self.track(&name) {
                    Ok(had_orders) => is_quiet &= !had_orders,
                    Err(refusal) => {
                        self.told.push(refusal.message);
                        self.nodes.remove(&name);
                    }
                }
            }
            Vec::from_iter(self.masters.keys().cloned())
                .iter()
                .for_each(|name| is_quiet &= !self.poll(name));
            self.manager.settle();
            is_quiet &=
                self.told.len() == told && std::mem::take(&mut self.manager.woken).is_empty();
        }
        while let Some(change) = self.manager.next_change() {
            self.disk.insert(change.key.clone(), change.encode_to_vec());
        }
        self.manager.scheduler.audit();
    }

    fn track(&mut self, name: &str) -> Result<bool> {
        let (node, manager) = (self.nodes.get_mut(name).unwrap(), &mut self.manager);
        if node.is_silent {
            return Ok(false);
        }
        let (changed, health) =
            (std::mem::take(&mut node.changed), node.registration.health.clone());
        let report = |session| ReportNode { session, changed, health, ..Default::default() };
        if node.session.is_none_or(|session| manager.report_node(report(session)).is_err()) {
            let containers = node.containers.values().cloned().collect();
            let request = RegisterNode { containers, ..node.registration.clone() };
            let reply =
                manager.register_node(request, Ipv4Addr::LOCALHOST.into(), node.rack.clone())?;
            (node.session, node.acknowledged) = (Some(reply.session), 0);
        }
        let Some(orders) = manager.orders(node.session.unwrap(), node.acknowledged)? else {
            return Ok(false);
        };
        node.acknowledged = orders.serial;
        node.containers.retain(|id, it| !(orders.forgotten.contains(id) && has_ended(it)));
        for token in &orders.updates {
            let grant = ContainerTokenId::decode(&token.identifier[..]).unwrap();
            node.containers.entry(grant.container_id).and_modify(|it| it.grant = grant);
        }
        for start in &orders.masters {
            let (container, id) = self.start(name, &start.container_token);
            self.master_of(id).attempt = Some(id.app_attempt_id);
            self.told.push(format!("{container} starts as master on {name}"));
        }
        orders.stops.iter().for_each(|stop| self.end(stop.container_id, stop.exit_status));
        let finished = self.nodes[name]
            .containers
            .keys()
            .filter(|id| orders.finished.contains(&id.application()));
        Vec::from_iter(finished.copied()).into_iter().for_each(|id| self.end(id, -107));
        if orders.dismissal.is_some() {
            self.told.push(format!("{name} is dismissed"));
            self.nodes.remove(name);
        }
        Ok(true)
    }

    fn master_of(&mut self, id: ContainerId) -> &mut Master {
        self.masters.values_mut().find(|master| master.id == id.application()).unwrap()
    }

    fn start(&mut self, node: &str, token: &Token) -> (String, ContainerId) {
        let grant = ContainerTokenId::decode(&token.identifier[..]).unwrap();
        let container_id = grant.container_id;
        let (app, master) =
            self.masters.iter_mut().find(|it| it.1.id == container_id.application()).unwrap();
        master.containers += 1;
        let name = self.names.entry(container_id).or_insert(format!("{app}.{}", master.containers));
        let waits = grant.execution_type() == ExecutionType::Opportunistic;
        let container_sub_state = waits.then_some(ContainerSubState::CssScheduled.into());
        let state = ContainerState::CRunning.into();
        let status =
            ContainerStatus { container_id, state, container_sub_state, ..Default::default() };
        if let Some(node) = self.nodes.get_mut(node).filter(|node| !node.is_silent) {
            node.containers.insert(container_id, NodeContainer { grant, status });
            node.changed.push(node.containers[&container_id].clone());
        }
        (name.clone(), container_id)
    }

    pub fn end(&mut self, id: ContainerId, exit_status: i32) {
        let Some(node) = self.nodes.values_mut().find(|it| it.containers.contains_key(&id)) else {
            return;
        };
        let container = node.containers.get_mut(&id).unwrap();
        if !has_ended(container) {
            container.status.set_state(ContainerState::CComplete);
            container.status.exit_status = exit_status;
            node.changed.push(container.clone());
            if container.grant.container_type() == ContainerType::ApplicationMaster {
                self.master_of(id).retire(id.app_attempt_id);
            }
        }
    }

    /// Says whether the master will want to call again.
    fn poll(&mut self, name: &str) -> bool {
        let master = self.masters.get_mut(name).unwrap();
        let Some(attempt) = master.attempt.filter(|_| !master.is_silent) else { return false };
        let request =
            Allocate { response_id: master.response_id, ..std::mem::take(&mut master.next) };
        match self.manager.allocate(attempt, request.clone()) {
            Ok(reply) => {
                assert_eq!(self.manager.allocate(attempt, request).unwrap(), reply, "a repeat");
                self.hear(name, reply);
                return false;
            }
            Err(error) if error.is(MASTER_NOT_REGISTERED) => {
                let reply = self.manager.register_master(attempt, Default::default()).unwrap();
                (master.response_id, master.next) =
                    (0, Allocate { ask: master.asks.clone(), ..request });
                let kept = reply.containers_from_previous_attempts.iter().map(|it| it.id);
                let kept = kept.filter(|id| master.holds.insert(*id));
                self.told.extend(kept.map(|id| format!("{name} inherits {}", self.names[&id])));
            }
            Err(error) if error.is(ATTEMPT_NOT_FOUND) => master.retire(attempt),
            Err(error) => {
                master.asks.retain(|ask| !request.ask.contains(ask));
                self.told.push(format!("{}: {error}", error.simple_name()));
            }
        }
        true
    }

    fn hear(&mut self, name: &str, reply: AllocateReply) {
        let mut granted = Vec::new();
        for container in &reply.allocated_containers {
            let host = &container.node_id.host;
            granted.push(format!("{} on {host}", self.start(host, &container.container_token).0));
            let master = self.master_of(container.id);
            master.holds.insert(container.id);
            let is_answered = |ask: &&mut ResourceRequest| {
                ask.priority == container.priority && ask.resource_name == "*"
            };
            master
                .asks
                .iter_mut()
                .filter(is_answered)
                .for_each(|ask| ask.num_containers = (ask.num_containers - 1).max(0));
        }
        let (master, names) = (self.masters.get_mut(name).unwrap(), &self.names);
        let called =
            |id: &ContainerId| names.get(id).map_or("an unknown container", String::as_str);
        let mut tell = |words: &str, items: Vec<String>| {
            self.told.extend(
                (!items.is_empty()).then(|| format!("{name} {words} {}", items.join(", "))),
            );
        };
        let ended = reply.completed_container_statuses.iter();
        let ended = ended.inspect(|it| _ = master.holds.remove(&it.container_id));
        tell(
            "sees the end of",
            ended.map(|it| format!("{} ({})", called(&it.container_id), it.exit_status)).collect(),
        );
        tell("gets", granted);
        let nodes = reply.updated_nodes.iter();
        tell(
            "sees",
            nodes
                .map(|it| format!("{} {}", it.node_id.host, it.node_state().as_str_name()))
                .collect(),
        );
        let updated = reply.updated_containers.iter().map(|it| &it.container);
        let update = |it: &Container| {
            format!(
                "{} as {} {}",
                called(&it.id),
                it.resource.memory,
                it.execution_type().as_str_name()
            )
        };
        tell("now has", updated.map(update).collect());
        tell("cannot update:", reply.update_errors.iter().map(|it| it.reason.clone()).collect());
        let contract = reply.preempt.and_then(|it| it.contract).unwrap_or_default().container;
        let contract = Vec::from_iter(contract.iter().map(|it| it.id));
        let old = std::mem::replace(&mut master.contract, contract.clone());
        tell(
            "is asked for",
            contract.iter().filter(|id| !old.contains(id)).map(|id| called(id).into()).collect(),
        );
        let spared = old.iter().filter(|id| !contract.contains(id) && master.holds.contains(id));
        tell("may keep", spared.map(|id| called(id).into()).collect());
        master.response_id = reply.response_id;
    }
}

impl Master {
    fn retire(&mut self, attempt: AttemptId) {
        if self.attempt == Some(attempt) {
            *self = Self { id: self.id, containers: self.containers, ..Self::default() };
        }
    }
}

pub(super) fn has_ended(container: &NodeContainer) -> bool {
    container.status.state() == ContainerState::CComplete
}
