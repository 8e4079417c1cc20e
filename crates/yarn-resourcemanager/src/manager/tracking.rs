//! What nodes say, and what they are told.
//!
//! A node's word on what it runs is the truth. A container that it has, and the scheduler does
//! not, is adopted if it is from before a restart and still wanted. Any other is stopped.

use std::collections::BTreeSet;
use std::net::IpAddr;

use howdah_yarn_protocol::exceptions::{NODE_NOT_REGISTERED, NODE_REFUSED};
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{
    ApplicationId, ContainerId, ContainerState, ContainerStatus, ContainerSubState, ContainerType,
    ExecutionType, LogStatus, NodeContainer, NodeHealth, NodeRegistered, NodeState, Orders,
    RegisterNode, ReportNode,
};

use super::{MAX_NAME_BYTES, Manager, cut};
use crate::Result;
use crate::records::Key;
use crate::scheduler::{AskKey, Container, Kind, NodeIx};

/// Those that have left count too, until the next start.
const MAX_NODES: usize = 100_000;

impl Manager {
    pub fn register_node(
        &mut self,
        request: RegisterNode,
        address: IpAddr,
        rack: String,
    ) -> Result<NodeRegistered> {
        let (id, kinds) = (&request.node_id, &self.settings.kinds);
        let refuse =
            |cause: &str| NODE_REFUSED.with(format_args!("the node {id} may not join: {cause}"));
        let known = self.node_ids.get(id).map(|ix| &self.nodes[*ix]);
        let size = kinds.size_of(&request.capability).map_err(|cause| refuse(&cause))?;
        if id.host.len().max(request.http_address.len()) > MAX_NAME_BYTES
            || u16::try_from(id.port).is_err()
        {
            return Err(NODE_REFUSED.with("a node's id must be a host and a port"));
        } else if known.is_none() && self.nodes.len() >= MAX_NODES {
            return Err(refuse("too many nodes have come and gone; restart the ResourceManager"));
        } else if !self.settings.smallest.fits_in(size) {
            let (size, smallest) = (&request.capability, kinds.resource(self.settings.smallest));
            return Err(refuse(&format!(
                "it has {size}, and the smallest container is {smallest}"
            )));
        } else if !self.admits(id, Some(address))
            && known.is_none_or(|it| it.record.leaves_millis.is_none())
        {
            return Err(refuse(
                "the files of hosts exclude it; correct them, and run `yarn rmadmin -refreshNodes`",
            ));
        }
        if let Some(name) = kinds.stranger(&request.capability) {
            tracing::warn!("the node {id} offers {name}, which yarn.resource-types does not list");
        }
        let (capability, ix) = (kinds.resource(size), self.node_ix(id));
        self.end_session(ix);
        self.last_session += 1;
        let (session, is_admitted) = (self.last_session, self.admits(id, Some(address)));
        self.sessions.insert(session, ix);
        let node = &mut self.nodes[ix];
        let before = node.record.clone();
        // A new size in its own configuration outranks what an operator once set.
        if node.record.capability != capability {
            (node.record.capability, node.record.resized) = (capability, None);
        }
        node.record.leaves_millis.take_if(|_| is_admitted);
        (node.record.http_address, node.max_queued) = (request.http_address, request.max_queued);
        (node.session, node.address, node.rack) = (Some(session), Some(address), rack);
        node.unsent.capability = node.record.resized.clone().or(Some(request.capability));
        if node.record != before {
            self.mark(Key::Node(id.clone()));
        }
        let listed = BTreeSet::from_iter(request.containers.iter().map(|it| it.grant.container_id));
        request.containers.into_iter().for_each(|container| self.hear_of(ix, container));
        self.clear_node(ix, &listed, false, "Its node no longer has it.");
        self.hear_from(ix, request.health);
        self.describe_node(ix);
        for id in request.applications {
            match self.scheduler.apps.contains_key(&id) {
                true => self.note_presence(id, ix),
                false => self.order(ix).finished.push(id),
            }
        }
        self.stop_awaiting(Some(ix));
        Ok(NodeRegistered {
            session,
            secret: self.container_key.as_bytes().into(),
            rm_identifier: self.cluster.started_millis,
            heartbeat_millis: self.settings.heartbeat as u32,
        })
    }

    fn session(&self, session: u64) -> Result<NodeIx> {
        let unknown = || NODE_NOT_REGISTERED.with("the node must register again");
        self.sessions.get(&session).copied().ok_or_else(unknown)
    }

    pub fn report_node(&mut self, report: ReportNode) -> Result<()> {
        let ix = self.session(report.session)?;
        for outcome in &report.logs {
            self.note_logs(outcome.application_id, ix, outcome.status());
        }
        if !self.nodes[ix].is_active() {
            return Ok(());
        }
        if report.leaving {
            // First, so that a master which its node has killed is not blamed.
            let is_own_end = |it: &NodeContainer| it.status.exit_status == 0;
            report.changed.into_iter().filter(is_own_end).for_each(|it| self.hear_of(ix, it));
            self.end_session(ix);
            self.set_state(ix, NodeState::NsShutdown, "Its node has shut down.");
        } else {
            report.changed.into_iter().for_each(|container| self.hear_of(ix, container));
            self.hear_from(ix, report.health);
        }
        Ok(())
    }

    fn hear_from(&mut self, ix: NodeIx, health: NodeHealth) {
        let node = &mut self.nodes[ix];
        (node.heard, node.heard_millis) = (self.scheduler.now, self.scheduler.wall);
        node.health = NodeHealth { fault: cut(health.fault, MAX_NAME_BYTES), ..health };
        let (node, state) = (&self.nodes[ix], self.state_of(ix));
        if state != node.state {
            let why = Some(&node.health.fault).filter(|fault| !fault.is_empty());
            self.set_state(
                ix,
                state,
                &why.map_or_default(|it| format!("Its node is unhealthy: {it}")),
            );
        }
    }

    /// Ends a node's containers but those that it has `listed`. Unless `is_gone`, those that have
    /// yet to reach it may still do so.
    pub(super) fn clear_node(
        &mut self,
        ix: NodeIx,
        listed: &BTreeSet<ContainerId>,
        is_gone: bool,
        why: &str,
    ) {
        let booked = BTreeSet::from_iter(self.scheduler.nodes[ix].containers.iter().copied());
        for &id in booked.difference(listed) {
            let Some(container) = self.scheduler.container(id).copied() else { continue };
            if is_gone || !self.apps[&id.application()].live.unstarted.contains_key(&id) {
                self.lose(id, why);
            } else if container.key.kind == Kind::Master {
                self.launch(container);
            }
        }
        // A master from before the restart is on no books until its node tells of it.
        for id in self.nodes[ix].apps.clone() {
            let Some(app) = self.apps.get(&id).filter(|app| !app.record.is_over) else { continue };
            let is_here = app.attempt().node.as_ref() == Some(&self.nodes[ix].record.id);
            if let Some(master) =
                app.attempt().master.filter(|it| is_here && self.scheduler.container(*it).is_none())
            {
                self.app(id).live.buried.insert(master);
                self.master_ended(master, exits::ABORTED, why);
            }
        }
    }

    fn note_presence(&mut self, id: ApplicationId, ix: NodeIx) {
        self.nodes[ix].apps.insert(id);
        self.app(id).live.nodes.insert(ix, true);
    }

    fn hear_of(&mut self, ix: NodeIx, told: NodeContainer) {
        let (id, has_ended) =
            (told.grant.container_id, told.status.state() == ContainerState::CComplete);
        let application = id.application();
        if self.scheduler.apps.contains_key(&application) {
            self.note_presence(application, ix);
            self.adopt(ix, &told);
        } else if !has_ended {
            self.order(ix).finished.push(application);
        }
        let Some(container) = self.scheduler.container(id).copied().filter(|it| it.node == ix)
        else {
            if !has_ended {
                self.stop(
                    ix,
                    id,
                    exits::STOPPED_BY_MANAGER,
                    "The ResourceManager has taken it back.",
                );
            } else if !self
                .apps
                .get(&application)
                .is_some_and(|it| it.live.unheard.contains_key(&id))
            {
                self.order(ix).forgotten.push(id);
            }
            return;
        };
        self.app(application).live.unstarted.remove(&id);
        if has_ended {
            self.free(id);
            if container.key.kind != Kind::Master {
                return self.tell_master(ix, ContainerStatus { container_id: id, ..told.status });
            }
            self.order(ix).forgotten.push(id);
            return self.master_ended(id, told.status.exit_status, &told.status.diagnostics);
        }
        let is_waiting =
            told.status.container_sub_state == Some(ContainerSubState::CssScheduled.into());
        if is_waiting != container.is_waiting {
            self.scheduler.amend(id, |container| container.is_waiting = is_waiting);
        }
        // It was started with its first token, after the update had been sent.
        if told.grant.version < container.version {
            let token = self.container_token(&container);
            self.order(ix).updates.push(token);
        }
    }

    fn adopt(&mut self, node: NodeIx, NodeContainer { grant, .. }: &NodeContainer) {
        let (id, app) = (grant.container_id, &self.apps[&grant.container_id.application()]);
        if !self.is_from_before(id)
            || self.scheduler.container(id).is_some()
            || app.live.buried.contains(&id)
        {
            return;
        }
        let is_inherited = id.app_attempt_id != app.attempt_id();
        let kind = match (grant.container_type(), grant.execution_type()) {
            (ContainerType::ApplicationMaster, _) if app.attempt().master == Some(id) => {
                Kind::Master
            }
            (ContainerType::ApplicationMaster, _) => return,
            _ if is_inherited
                && !app.record.submission.keep_containers_across_application_attempts =>
            {
                return;
            }
            (_, ExecutionType::Guaranteed) => Kind::Guaranteed,
            (_, ExecutionType::Opportunistic) => Kind::Opportunistic,
        };
        let Ok(size) = self.settings.kinds.size_of(&grant.resource) else { return };
        self.app(id.application()).live.master.inherited.extend(is_inherited.then_some(id));
        let lends =
            !self.scheduler.partitions[self.label_of(&self.nodes[node].record.id)].is_exclusive;
        let is_borrowed = lends && grant.node_label_expression.is_empty();
        self.scheduler.adopt(Container {
            id,
            node,
            size,
            key: AskKey {
                priority: grant.priority.priority,
                request_id: grant.allocation_request_id,
                kind,
            },
            version: grant.version,
            created_millis: grant.creation_time,
            is_waiting: false,
            is_borrowed,
            is_relaxed: true,
        });
    }

    /// The worst outcome on any node stands for the application.
    pub(super) fn note_logs(&mut self, id: ApplicationId, ix: NodeIx, status: LogStatus) {
        use LogStatus::*;
        let badness = |status| {
            [LogDisabled, LogSucceeded, LogTimeOut, LogFailed].iter().position(|it| *it == status)
        };
        let Some(app) =
            self.apps.get_mut(&id).filter(|app| app.record.is_over && badness(status).is_some())
        else {
            return;
        };
        let was_awaited = app.gathering.remove(&ix);
        let is_worse = app.record.logs.is_none() || badness(status) > badness(app.record.logs());
        if is_worse {
            app.record.set_logs(status);
        }
        if app.gathering.is_empty() && (was_awaited || is_worse) {
            self.mark(Key::Application(id));
        }
    }

    /// What a node has to do, if anything. Orders are sent again until they are acknowledged.
    pub fn orders(&mut self, session: u64, acknowledged: u64) -> Result<Option<Orders>> {
        let ix = self.session(session)?;
        let node = &mut self.nodes[ix];
        node.sent.take_if(|sent| sent.serial <= acknowledged);
        if node.sent.is_none() && node.unsent != Orders::default() {
            let serial = acknowledged.saturating_add(1);
            node.sent = Some(Orders { serial, ..std::mem::take(&mut node.unsent) });
        }
        Ok(node.sent.clone())
    }
}
