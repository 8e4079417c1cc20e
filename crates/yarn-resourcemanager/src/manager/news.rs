//! What a master is told in answer to `allocate`.

use howdah_yarn_protocol::ANYWHERE;
use howdah_yarn_protocol::proto::{
    self, AllocateReply, ApplicationId, AttemptId, ContainerId, Contract, ExecutionRequest,
    NodeToken, NodeTokenId, PreemptedContainer, PreemptedResource, Preemption, Priority,
    ResourceRequest, UpdateType,
};

use super::Manager;
use super::containers::execution_type;
use crate::scheduler::Container;

impl Manager {
    /// Tokens for those of these containers' nodes that the master has none for.
    pub(super) fn introduce(
        &mut self,
        app_attempt_id: AttemptId,
        containers: &[Container],
    ) -> Vec<NodeToken> {
        let app =
            self.apps.get_mut(&app_attempt_id.application_id).expect("the application is known");
        let is_new = |container: &&Container| app.live.master.introduced.insert(container.node);
        let token = |container: &Container| {
            let (node_id, app_submitter) =
                (self.nodes[container.node].record.id.clone(), app.record.user.clone());
            let claim = NodeTokenId { app_attempt_id, node_id, app_submitter, key_id: 0 };
            NodeToken { token: claim.sign(&self.container_key).into(), node_id: claim.node_id }
        };
        containers.iter().filter(is_new).map(token).collect()
    }

    pub(super) fn news(&mut self, attempt: AttemptId) -> AllocateReply {
        use std::mem::take;
        let id = attempt.application_id;
        let master = &mut self.app(id).live.master;
        let (granted, inherited, ended) =
            (take(&mut master.granted), take(&mut master.inherited), take(&mut master.ended));
        let (updated, changed_nodes) = (take(&mut master.updated), take(&mut master.changed_nodes));
        let [granted, inherited] = [granted, inherited].map(|ids| {
            Vec::from_iter(ids.into_iter().filter_map(|it| self.scheduler.container(it).copied()))
        });
        let nm_tokens =
            [self.introduce(attempt, &granted), self.introduce(attempt, &inherited)].concat();
        let update = |(container, change): (ContainerId, UpdateType)| {
            let container = self.signed(self.scheduler.container(container)?);
            Some(proto::UpdatedContainer { update_type: change.into(), container })
        };
        let (app, queue) = (&self.apps[&id], self.scheduler.apps[&id].queue);
        let label =
            self.label_for(queue, [None, app.record.submission.node_label_expression.as_ref()]);
        AllocateReply {
            allocated_containers: granted.iter().map(|it| self.signed(it)).collect(),
            containers_from_previous_attempts: inherited.iter().map(|it| self.signed(it)).collect(),
            completed_container_statuses: ended,
            updated_containers: updated.into_iter().filter_map(update).collect(),
            updated_nodes: changed_nodes.into_iter().map(|ix| self.node_update(ix)).collect(),
            limit: self.show(self.scheduler.headroom(id, label.unwrap_or(0))),
            num_cluster_nodes: self.usable_nodes() as i32,
            preempt: self.contract(id),
            application_priority: Priority { priority: app.priority() },
            nm_tokens,
            ..AllocateReply::default()
        }
    }

    /// The containers that are wanted back. A master may free as much in any other way.
    fn contract(&self, id: ApplicationId) -> Option<Preemption> {
        let first = AttemptId { application_id: id, attempt_id: 0 };
        let marked = self.scheduler.marked.range(ContainerId { app_attempt_id: first, id: 0 }..);
        let own = marked.take_while(|(container, _)| container.application() == id);
        let mut contract = Contract::default();
        for container in own.filter_map(|(container, _)| self.scheduler.container(*container)) {
            let execution_type = execution_type(container.key.kind);
            let resource = ResourceRequest {
                priority: Priority { priority: container.key.priority },
                resource_name: ANYWHERE.into(),
                capability: self.settings.kinds.resource(container.size),
                num_containers: 1,
                execution_type_request: ExecutionRequest {
                    execution_type,
                    enforce_execution_type: false,
                },
                ..ResourceRequest::default()
            };
            contract.container.push(PreemptedContainer { id: container.id });
            contract.resource.push(PreemptedResource { resource });
        }
        let strict_contract = Some(Default::default());
        (!contract.container.is_empty())
            .then_some(Preemption { strict_contract, contract: Some(contract) })
    }
}
