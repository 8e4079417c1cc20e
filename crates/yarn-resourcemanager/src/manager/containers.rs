//! A container, from its grant to the moment when its master has heard of its end.
//!
//! Only its node remembers an ended container through a restart of the ResourceManager. So the
//! node is told to forget it once the master has acknowledged the news, and no sooner.

use howdah_yarn_protocol::exceptions::CONTAINER_NOT_FOUND;
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{
    self, ApplicationId, ContainerId, ContainerState, ContainerStatus, ContainerTokenId,
    ContainerType, ExecutionType, Priority, SignalToContainer, SignalToLocalContainer, Stop,
};

use super::{MAX_DIAGNOSTICS_BYTES, Manager, cut};
use crate::Result;
use crate::scheduler::{Container, Kind, NodeIx};

pub(super) fn execution_type(kind: Kind) -> i32 {
    match kind {
        Kind::Opportunistic => ExecutionType::Opportunistic.into(),
        Kind::Master | Kind::Guaranteed => ExecutionType::Guaranteed.into(),
    }
}

impl Manager {
    pub(super) fn container_token(&self, container: &Container) -> proto::Token {
        let record = &self.apps[&container.id.application()].record;
        // The label that was asked for, by which a loan is known again after a restart.
        let label =
            if container.is_borrowed { 0 } else { self.scheduler.nodes[container.node].label };
        let is_master = container.key.kind == Kind::Master;
        let grant = ContainerTokenId {
            container_id: container.id,
            nm_host_addr: self.nodes[container.node].record.id.to_string(),
            app_submitter: record.user.clone(),
            resource: self.settings.kinds.resource(container.size),
            expiry_timestamp: self.wall() + self.settings.start_expiry as i64,
            master_key_id: 0,
            rm_identifier: self.cluster.started_millis,
            priority: Priority { priority: container.key.priority },
            creation_time: container.created_millis,
            log_aggregation_context: record.submission.log_aggregation_context.clone(),
            node_label_expression: self.scheduler.partitions[label].label.clone(),
            container_type: if is_master {
                ContainerType::ApplicationMaster
            } else {
                ContainerType::Task
            }
            .into(),
            execution_type: execution_type(container.key.kind),
            version: container.version,
            allocation_request_id: container.key.request_id,
        };
        grant.sign(&self.container_key).into()
    }

    /// As a master is told of it.
    pub(super) fn signed(&self, container: &Container) -> proto::Container {
        let node = &self.nodes[container.node].record;
        proto::Container {
            id: container.id,
            node_id: node.id.clone(),
            node_http_address: node.http_address.clone(),
            resource: self.settings.kinds.resource(container.size),
            priority: Priority { priority: container.key.priority },
            container_token: self.container_token(container),
            execution_type: execution_type(container.key.kind),
            allocation_request_id: container.key.request_id,
            version: container.version,
        }
    }

    pub(super) fn note_grant(&mut self, container: Container) {
        let (id, now) = (container.id.application(), self.scheduler.now);
        self.nodes[container.node].apps.insert(id);
        self.queue_counts(id).granted += 1;
        let live = &mut self.app(id).live;
        live.nodes.entry(container.node).or_default();
        live.unstarted.insert(container.id, now);
        match container.key.kind {
            Kind::Master => self.note_master(container),
            _ => drop(live.master.granted.insert(container.id)),
        }
    }

    /// Takes a container off the books, and tells nobody.
    pub(super) fn free(&mut self, id: ContainerId) -> Option<Container> {
        let (container, wall) = (self.scheduler.release(id)?, self.wall());
        let is_old = self.is_from_before(id);
        self.queue_counts(id.application()).released += 1;
        let app = self.app(id.application());
        app.record.spent.add(&container, wall);
        app.live.unstarted.remove(&id);
        app.live.buried.extend(is_old.then_some(id));
        Some(container)
    }

    pub(super) fn is_from_before(&self, id: ContainerId) -> bool {
        id.id >> ContainerId::SERIAL_BITS < self.cluster.epoch
    }

    /// Ends a container that its node may still run.
    pub(super) fn take_back(&mut self, id: ContainerId, exit_status: i32, diagnostics: &str) {
        let Some(container) = self.free(id) else { return };
        if self.app(id.application()).live.master.granted.remove(&id) {
            // Its master never heard of it, and still waits for one.
            return self.scheduler.ask_again(&container);
        }
        self.stop(container.node, id, exit_status, diagnostics);
        if container.key.kind != Kind::Master {
            let status = ContainerStatus {
                container_id: id,
                diagnostics: diagnostics.into(),
                exit_status,
                execution_type: execution_type(container.key.kind),
                ..ContainerStatus::default()
            };
            self.tell_master(container.node, status);
        }
    }

    /// The same, for a cause outside the application, which may take its master too.
    pub(super) fn lose(&mut self, id: ContainerId, diagnostics: &str) {
        let Some(kind) = self.scheduler.container(id).map(|it| it.key.kind) else { return };
        self.take_back(id, exits::ABORTED, diagnostics);
        if kind == Kind::Master {
            self.master_ended(id, exits::ABORTED, diagnostics);
        }
    }

    pub(super) fn stop(
        &mut self,
        node: NodeIx,
        container_id: ContainerId,
        exit_status: i32,
        why: &str,
    ) {
        self.order(node).stops.push(Stop { container_id, exit_status, diagnostics: why.into() });
    }

    /// Of a container that has ended.
    pub(super) fn tell_master(&mut self, node: NodeIx, mut status: ContainerStatus) {
        let id = status.container_id;
        status.set_state(ContainerState::CComplete);
        status.diagnostics = cut(status.diagnostics, MAX_DIAGNOSTICS_BYTES / 4);
        let live = &mut self.app(id.application()).live;
        live.unheard.insert(id, node);
        live.master.ended.push(status);
    }

    pub(super) fn let_forget(&mut self, id: ContainerId) {
        if let Some(node) = self.app(id.application()).live.unheard.remove(&id) {
            self.order(node).forgotten.push(id);
        }
    }

    /// No master is left that needs to hear.
    pub(super) fn let_forget_all(&mut self, id: ApplicationId) {
        for (container, node) in std::mem::take(&mut self.app(id).live.unheard) {
            self.order(node).forgotten.push(container);
        }
    }

    pub(super) fn preempt(&mut self, due: Vec<ContainerId>) {
        let wall = self.wall();
        for id in due {
            let Some(container) = self.scheduler.container(id).copied() else { continue };
            tracing::info!("preempting {id}");
            self.queue_counts(id.application()).preempted += 1;
            self.app(id.application()).record.preempted.add(&container, wall);
            if container.key.kind == Kind::Master {
                let why = "The scheduler preempted it: waiting masters left no room for a task.";
                self.take_back(id, exits::PREEMPTED, why);
                self.master_ended(id, exits::PREEMPTED, why);
            } else {
                let why = "The scheduler preempted it: its queue or its application had more than its share.";
                self.take_back(id, exits::PREEMPTED, why);
            }
        }
    }

    pub(super) fn expire_unstarted(&mut self, id: ApplicationId) {
        let (now, expiry) = (self.scheduler.now, self.settings.start_expiry);
        while let Some((&container, granted)) = self.apps[&id].live.unstarted.first_key_value()
            && now - granted > expiry
        {
            self.lose(container, &format!("It was not started within {} s.", expiry / 1000));
        }
    }

    pub(super) fn live_container(&self, id: ContainerId) -> Result<&Container> {
        self.find(id.application())?;
        let unknown = || CONTAINER_NOT_FOUND.with(format_args!("{id} has ended, or never was"));
        self.scheduler.container(id).ok_or_else(unknown)
    }

    pub fn signal(
        &mut self,
        SignalToContainer { container_id, command }: SignalToContainer,
    ) -> Result<()> {
        let node = self.live_container(container_id)?.node;
        self.order(node).signals.push(SignalToLocalContainer { container_id, command });
        Ok(())
    }
}
