//! The states of nodes, and what an operator may do to them.
//!
//! A node that is lost, unhealthy or dismissed loses its containers. One that is decommissioned
//! gracefully takes no new ones, and stays until the applications that ran there have ended, as
//! they may still need its shuffle.

use std::collections::BTreeSet;
use std::net::IpAddr;

use howdah_topology::Hosts;
use howdah_yarn_protocol::DEFAULT_RACK;
use howdah_yarn_protocol::exceptions::YARN;
use howdah_yarn_protocol::proto::{
    ApplicationId, Decommission, LogStatus, NodeHealth, NodeId, NodeResize, NodeState, Orders,
    RefreshNodes,
};

use super::Manager;
use super::demands::UNCOUNTED_CORES;
use crate::records::{self, Key};
use crate::scheduler::{Millis, NodeIx};
use crate::{Result, Size};

pub(crate) struct Node {
    pub record: records::Node,
    /// `NsNew` is for one that is expected back after a restart.
    pub state: NodeState,
    pub health: NodeHealth,
    pub heard_millis: i64,
    pub(super) heard: Millis,
    pub(super) address: Option<IpAddr>,
    pub(super) rack: String,
    pub(super) max_queued: u32,
    pub(super) session: Option<u64>,
    /// Those that are not over, and have been granted a container here.
    pub(super) apps: BTreeSet<ApplicationId>,
    pub(super) unsent: Orders,
    /// The last that were sent, until they are acknowledged.
    pub(super) sent: Option<Orders>,
}

impl Node {
    pub fn is_active(&self) -> bool {
        use NodeState::*;
        matches!(self.state, NsNew | NsRunning | NsUnhealthy | NsDecommissioning)
    }
}

impl Manager {
    /// Adds the node if it is new.
    pub(super) fn node_ix(&mut self, id: &NodeId) -> NodeIx {
        *self.node_ids.entry(id.clone()).or_insert_with(|| {
            self.nodes.push(Node {
                record: records::Node { id: id.clone(), ..Default::default() },
                state: NodeState::NsNew,
                health: NodeHealth::default(),
                heard_millis: 0,
                heard: self.scheduler.now,
                address: None,
                rack: DEFAULT_RACK.into(),
                max_queued: 0,
                session: None,
                apps: BTreeSet::new(),
                unsent: Orders::default(),
                sent: None,
            });
            self.scheduler.add_node(id)
        })
    }

    pub fn usable_nodes(&self) -> usize {
        self.scheduler.partitions.iter().map(|partition| partition.usable_nodes).sum()
    }

    /// Where to add an order. One for a node that is away is dropped, and made again if it returns.
    pub(super) fn order(&mut self, ix: NodeIx) -> &mut Orders {
        let node = &mut self.nodes[ix];
        match node.session {
            Some(session) => self.woken.push(session),
            None => node.unsent = Orders::default(),
        }
        &mut node.unsent
    }

    /// Tells the scheduler what a node now is.
    pub(super) fn describe_node(&mut self, ix: NodeIx) {
        let (node, label) = (&self.nodes[ix], self.label_of(&self.nodes[ix].record.id));
        let size = node.record.resized.as_ref().unwrap_or(&node.record.capability);
        let mut size = self.settings.kinds.size_of(size).unwrap_or_default();
        if node.state == NodeState::NsDecommissioned || size == Size::ZERO {
            size = Size::ZERO;
        } else if !self.settings.counts_cores {
            size = size.with(1, UNCOUNTED_CORES);
        }
        self.scheduler.change_node(ix, |it| {
            (it.rack, it.label, it.capacity) = (node.rack.as_str().into(), label, size);
            (it.max_queued, it.is_usable) = (node.max_queued, node.state == NodeState::NsRunning);
        });
    }

    /// `why` is for the containers, if they are lost by it.
    pub(super) fn set_state(&mut self, ix: NodeIx, state: NodeState, why: &str) {
        let node = &mut self.nodes[ix];
        let (was_active, old) = (node.is_active(), std::mem::replace(&mut node.state, state));
        let (id, is_active) = (node.record.id.clone(), node.is_active());
        self.describe_node(ix);
        if old == state {
            return;
        }
        tracing::info!("the node {id} is {}. {why}", state.as_str_name().trim_prefix("NS_"));
        if was_active != is_active {
            self.mark(Key::Node(id));
        }
        if (old, state) != (NodeState::NsNew, NodeState::NsRunning) {
            for id in self.scheduler.apps.keys() {
                let app = self.apps.get_mut(id).expect("it is known");
                let is_heeded = app.attempt().registration.is_some();
                app.live.master.changed_nodes.extend(is_heeded.then_some(ix));
            }
        }
        if !is_active || state == NodeState::NsUnhealthy {
            self.clear_node(ix, &BTreeSet::new(), true, why);
        }
        if !is_active {
            self.stop_awaiting(Some(ix));
            self.nodes[ix].record.leaves_millis = None;
            let gathering = self.history.iter().filter(|id| self.apps[id].gathering.contains(&ix));
            for id in Vec::from_iter(gathering.copied()) {
                self.note_logs(id, ix, LogStatus::LogTimeOut);
            }
        }
    }

    pub(super) fn end_session(&mut self, ix: NodeIx) {
        let node = &mut self.nodes[ix];
        (node.unsent, node.sent) = Default::default();
        if let Some(session) = node.session.take() {
            self.sessions.remove(&session);
            self.woken.push(session);
        }
    }

    fn dismiss(&mut self, ix: NodeIx) {
        self.set_state(ix, NodeState::NsDecommissioned, "Its node was decommissioned.");
        let why = "it has been decommissioned; to bring it back, correct the files of hosts, \
                   run `yarn rmadmin -refreshNodes`, and start it again";
        self.order(ix).dismissal = Some(why.into());
    }

    pub(super) fn watch_nodes(&mut self) {
        let (now, expiry) = (self.scheduler.now, self.settings.node_expiry);
        for ix in 0..self.nodes.len() {
            let node = &self.nodes[ix];
            if node.is_active() && now - node.heard > expiry {
                self.end_session(ix);
                let why = format!("Its node was lost: it was silent for {} s.", expiry / 1000);
                self.set_state(ix, NodeState::NsLost, &why);
            } else if node.state == NodeState::NsDecommissioning
                && (node.apps.is_empty() || node.record.leaves_millis <= Some(self.wall()))
            {
                self.dismiss(ix);
            }
        }
    }

    pub(super) fn admits(&self, id: &NodeId, address: Option<IpAddr>) -> bool {
        let hosts = [Some(id.host.to_lowercase()), address.map(|address| address.to_string())];
        let names =
            hosts.into_iter().flatten().flat_map(|host| [format!("{host}:{}", id.port), host]);
        let names = Vec::from_iter(names);
        let is_among = |list: &BTreeSet<String>| names.iter().any(|name| list.contains(name));
        // One whose address is not known yet is judged again when it registers.
        (self.hosts.included.is_empty() || address.is_none() || is_among(&self.hosts.included))
            && !is_among(&self.hosts.excluded)
    }

    /// The state of a node that is in touch.
    pub(super) fn state_of(&self, ix: NodeIx) -> NodeState {
        match &self.nodes[ix] {
            node if node.record.leaves_millis.is_some() => NodeState::NsDecommissioning,
            node if node.health.fault.is_empty() => NodeState::NsRunning,
            _ => NodeState::NsUnhealthy,
        }
    }

    pub fn refresh_nodes(&mut self, hosts: Hosts, request: RefreshNodes) {
        self.hosts = hosts;
        let seconds =
            request.decommission_timeout.map_or(self.settings.decommission_seconds, i64::from);
        let leaves = if seconds < 0 {
            i64::MAX
        } else {
            self.wall().saturating_add(seconds.saturating_mul(1000))
        };
        let is_graceful = request.decommission_type() == Decommission::Graceful;
        for ix in 0..self.nodes.len() {
            let node = &self.nodes[ix];
            let leaves = (!self.admits(&node.record.id, node.address)).then_some(leaves);
            if !node.is_active() || leaves.is_none() && node.record.leaves_millis.is_none() {
                continue;
            } else if leaves.is_some() && !is_graceful {
                self.dismiss(ix);
                continue;
            }
            self.mark(Key::Node(node.record.id.clone()));
            self.nodes[ix].record.leaves_millis = leaves;
            if self.nodes[ix].session.is_some() {
                self.set_state(ix, self.state_of(ix), "Its node is unhealthy.");
            }
        }
    }

    pub fn resize_nodes(&mut self, resizes: Vec<NodeResize>) -> Result<()> {
        let find = |NodeResize { node_id, resource_option }: NodeResize| {
            let refusal =
                |cause: &str| YARN.with(format_args!("cannot resize the node {node_id}: {cause}"));
            let ix = self.node_ids.get(&node_id).copied().filter(|ix| self.nodes[*ix].is_active());
            let ix = ix.ok_or_else(|| refusal("`yarn node -list` does not have it"))?;
            self.settings
                .kinds
                .size_of(&resource_option.resource)
                .map_err(|cause| refusal(&cause))?;
            if resource_option.over_commit_timeout > 0 {
                return Err(refusal(
                    "Howdah lets its containers run to their end; give no timeout",
                ));
            }
            Ok((ix, resource_option.resource))
        };
        for (ix, mut size) in resizes.into_iter().map(find).collect::<Result<Vec<_>>>()? {
            // What the operator does not name stays as the node has it.
            let record = &mut self.nodes[ix].record;
            let named =
                [&record.capability.resource_value_map[..], &size.resource_value_map].concat();
            size.resource_value_map = named;
            let size = self
                .settings
                .kinds
                .resource(self.settings.kinds.size_of(&size).unwrap_or_default());
            record.resized = Some(size.clone());
            let key = Key::Node(record.id.clone());
            self.mark(key);
            self.order(ix).capability = Some(size);
            self.describe_node(ix);
        }
        Ok(())
    }
}
