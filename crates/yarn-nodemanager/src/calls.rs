//! `ContainerManagementProtocol`: what masters ask. A master's token gives it a say only over its
//! own application's containers.

use std::sync::Arc;

use howdah_rpc::{Call, Class, Exception, Request, Service};
use howdah_yarn_protocol::exceptions::{INVALID_CONTAINER, NODE_NOT_READY, YARN};
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{
    self, BytesEntry, ContainerId, ContainerTokenId, Empty, GetContainerStatuses, NodeTokenId,
    OutcomesReply, Refusal, SignalToLocalContainer, StartContainers, StartReply, StatusesReply,
    StopContainers, UpdateContainer,
};
use howdah_yarn_protocol::shuffle;
use prost::Message;
use rustix::process::Signal;

use crate::node::Node;
use crate::now_ms;
use crate::store::Ending;

type Result<T> = std::result::Result<T, Exception>;

impl Service for Node {
    fn call(self: Arc<Self>, call: Call) {
        let token = call.replier.caller().token.as_deref().map(NodeTokenId::decode);
        let Some(Ok(token)) = token else {
            return call.replier.fail(Class::INVALID_TOKEN.with("this port requires an NMToken"));
        };
        let master = Master { node: self, token };
        match call.method() {
            StartContainers::METHOD => call.answer(|request| master.start(request)),
            StopContainers::METHOD => call.answer(|request| Ok(master.stop(request))),
            GetContainerStatuses::METHOD => call.answer(|request| Ok(master.statuses(request))),
            UpdateContainer::METHOD => call.answer(|request| master.update(request)),
            SignalToLocalContainer::METHOD => call.answer(|request: SignalToLocalContainer| {
                master.may_touch(request.container_id)?;
                master.node.signal(&request).map(|()| Empty {})
            }),
            _ => call.refuse(),
        }
    }
}

impl Node {
    pub fn signal(&self, request: &SignalToLocalContainer) -> Result<()> {
        let (id, state) = (request.container_id, self.state());
        let process = state.containers.get(&id).and_then(|container| container.process.as_ref());
        let idle = || YARN.with(format_args!("{id} is not running on {}", self.id));
        process.ok_or_else(idle)?.signal(match request.command() {
            proto::Signal::OutputThreadDump => Signal::QUIT,
            proto::Signal::GracefulShutdown => Signal::TERM,
            proto::Signal::ForcefulShutdown => Signal::KILL,
        });
        Ok(())
    }
}

struct Master {
    node: Arc<Node>,
    token: NodeTokenId,
}

impl Master {
    fn may_touch(&self, id: ContainerId) -> Result<()> {
        let own = self.token.app_attempt_id.application_id;
        if id.application() == own {
            return Ok(());
        }
        Err(YARN.with(format_args!("{id} does not belong to the caller, which is {own}")))
    }

    fn unknown(&self, id: ContainerId) -> Exception {
        YARN.with(format_args!("Container {id} is not handled by this NodeManager"))
    }

    /// A token that is not genuine names no container, and so fails the whole call.
    fn verify<'a>(
        &self,
        tokens: impl Iterator<Item = &'a proto::Token>,
    ) -> Result<Vec<ContainerTokenId>> {
        let grants = tokens.map(|token| self.node.verify(token)).collect::<Result<Vec<_>>>()?;
        let known = self.node.state().record.rm_identifier;
        if grants.iter().any(|grant| grant.rm_identifier > known) {
            return Err(
                NODE_NOT_READY.with("the node has yet to register with the ResourceManager")
            );
        }
        Ok(grants)
    }

    fn check_fresh(&self, grant: &ContainerTokenId) -> Result<()> {
        let (id, state) = (grant.container_id, self.node.state());
        if state.containers.contains_key(&id) {
            Ok(())
        } else if grant.rm_identifier != state.record.rm_identifier {
            Err(INVALID_CONTAINER.with(format_args!(
                "{id} was granted before the ResourceManager restarted; ask for another"
            )))
        } else if grant.expiry_timestamp < now_ms() {
            Err(YARN.with(format_args!(
                "the token of {id} has expired; ask for another, and check the machines' clocks"
            )))
        } else {
            Ok(())
        }
    }

    fn start(&self, request: StartContainers) -> Result<StartReply> {
        let starts = request.start_container_request;
        let grants = self.verify(starts.iter().map(|start| &start.container_token))?;
        let (succeeded_requests, failed_requests) = self.each(
            grants
                .into_iter()
                .zip(starts)
                .map(|(grant, start)| (grant.container_id, (grant, start))),
            |id, (grant, start)| {
                self.check_fresh(&grant)?;
                self.node.accept(grant, start.container_launch_context).map(|()| id)
            },
        );
        let entry = |data: [u8; 4]| BytesEntry { key: shuffle::SERVICE.into(), value: data.into() };
        let services_meta_data = Vec::from_iter(self.node.shuffle_data().map(entry));
        Ok(StartReply { services_meta_data, succeeded_requests, failed_requests })
    }

    fn stop(&self, request: StopContainers) -> OutcomesReply {
        let ids = request.container_id.into_iter().map(|id| (id, ()));
        let (succeeded_requests, failed_requests) = self.each(ids, |id, ()| {
            let state = &mut *self.node.state();
            let reason = "Container killed by the ApplicationMaster.";
            self.node.stop(state, id, Ending::new(exits::STOPPED_BY_MASTER, reason));
            let is_known = state.containers.contains_key(&id) || state.barred.contains_key(&id);
            is_known.then_some(id).ok_or_else(|| self.unknown(id))
        });
        OutcomesReply { succeeded_requests, failed_requests }
    }

    fn statuses(&self, request: GetContainerStatuses) -> StatusesReply {
        let ids = request.container_id.into_iter().map(|id| (id, ()));
        let (status, failed_requests) = self.each(ids, |id, ()| {
            self.node
                .state()
                .containers
                .get(&id)
                .map(|it| it.status())
                .ok_or_else(|| self.unknown(id))
        });
        StatusesReply { status, failed_requests }
    }

    fn update(&self, request: UpdateContainer) -> Result<OutcomesReply> {
        let grants = self.verify(request.update_container_token.iter())?;
        let grants = grants.into_iter().map(|grant| (grant.container_id, grant));
        let (succeeded_requests, failed_requests) = self.each(grants, |id, grant| {
            let state = &mut *self.node.state();
            state.containers.get(&id).ok_or_else(|| self.unknown(id))?;
            self.node.update(state, grant);
            Ok(id)
        });
        Ok(OutcomesReply { succeeded_requests, failed_requests })
    }

    /// Puts each container in one list or the other.
    fn each<A, T>(
        &self,
        containers: impl Iterator<Item = (ContainerId, A)>,
        act: impl Fn(ContainerId, A) -> Result<T>,
    ) -> (Vec<T>, Vec<Refusal>) {
        let (mut done, mut refused) = (Vec::new(), Vec::new());
        for (container_id, argument) in containers {
            match self.may_touch(container_id).and_then(|()| act(container_id, argument)) {
                Ok(result) => done.push(result),
                Err(Exception { class, message }) => {
                    let exception = proto::Exception { message, class_name: class.into() };
                    refused.push(Refusal { container_id, exception });
                }
            }
        }
        (done, refused)
    }
}
