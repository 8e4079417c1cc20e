//! A NodeManager whose containers are tasks. It keeps nothing through a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use howdah_rpc::{Call, Server, Service};
use howdah_security::{Credentials, Secret};
use howdah_sim::{Host, Outcome};
use howdah_yarn_client::{Client, Port};
use howdah_yarn_nodemanager::queue::{Action, Claim, Event, Queue, Size};
use howdah_yarn_protocol::exceptions::{INVALID_CONTAINER, NODE_NOT_READY};
use howdah_yarn_protocol::proto::*;
use howdah_yarn_protocol::{exits, shuffle, tokens};
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::{Plant, Shared, client, conf, job};
use crate::lock;

const SIZE: Size = Size { memory_mib: 3072, vcores: 3 };
const PORT: i32 = 8041;
const MAX_QUEUED: u32 = 2;

struct Node {
    host: Host,
    world: Shared,
    state: Mutex<State>,
    news: Notify,
}

struct State {
    registered: NodeRegistered,
    queue: Queue<ContainerId>,
    containers: BTreeMap<ContainerId, Held>,
    changed: BTreeSet<ContainerId>,
    barred: BTreeSet<ContainerId>,
    applications: BTreeSet<ApplicationId>,
}

struct Held {
    told: NodeContainer,
    context: LaunchContext,
    task: Option<AbortHandle>,
}

impl Held {
    fn is_over(&self) -> bool {
        self.told.status.state() == ContainerState::CComplete
    }
}

/// What a node takes itself to have.
fn size(world: &Shared) -> Size {
    if lock(world).plant == Some(Plant::BoastfulNodes) { SIZE + SIZE } else { SIZE }
}

pub async fn run(host: Host, world: Shared) -> Outcome {
    let (tracker, listener) =
        (client(&host, Port::Tracker), host.network.listen(&format!("0.0.0.0:{PORT}")).await?);
    let (registered, containers, changed, barred, applications) = Default::default();
    let queue = Queue::new(size(&world), MAX_QUEUED as usize);
    let state = State { registered, queue, containers, changed, barred, applications }.into();
    let (node, mut listener) =
        (Arc::new(Node { host, world, state, news: Notify::new() }), Some(listener));
    loop {
        if let Ok(registered) = node.register(&tracker).await {
            if let Some(listener) = listener.take() {
                let key = tokens::node_key(&registered.secret.clone().into(), &node.id());
                let server = Server::new(&conf())?.requiring_tokens(key);
                tokio::spawn(
                    server
                        .with(<StartContainers as howdah_rpc::Request>::PROTOCOL, node.clone())
                        .serve(listener),
                );
            }
            tokio::select! {
                biased;
                _ = node.report(&tracker, &registered) => {}
                _ = node.obey(&tracker, registered.session) => {}
            }
        }
        sleep(Duration::from_millis(20)).await;
    }
}

impl Node {
    fn id(&self) -> NodeId {
        NodeId { host: self.host.name.clone(), port: PORT }
    }

    async fn register(&self, tracker: &Client) -> howdah_yarn_client::Result<NodeRegistered> {
        let size = size(&self.world);
        let request = {
            let state = &mut *lock(&self.state);
            state.changed.clear();
            RegisterNode {
                node_id: self.id(),
                capability: Resource::new(size.memory_mib, size.vcores as i32),
                max_queued: MAX_QUEUED,
                containers: state.containers.values().map(|held| held.told.clone()).collect(),
                applications: state.applications.iter().copied().collect(),
                ..RegisterNode::default()
            }
        };
        let registered = tracker.call(&request).await?;
        lock(&self.state).registered = registered.clone();
        Ok(registered)
    }

    async fn report(
        &self,
        tracker: &Client,
        registered: &NodeRegistered,
    ) -> howdah_yarn_client::Result<!> {
        loop {
            let changed = {
                let state = &mut *lock(&self.state);
                let ids = std::mem::take(&mut state.changed).into_iter();
                ids.filter_map(|id| Some(state.containers.get(&id)?.told.clone())).collect()
            };
            tracker
                .call(&ReportNode { session: registered.session, changed, ..Default::default() })
                .await?;
            let heartbeat = Duration::from_millis(registered.heartbeat_millis.into());
            let _ = timeout(heartbeat, self.news.notified()).await;
        }
    }

    async fn obey(
        self: &Arc<Self>,
        tracker: &Client,
        session: u64,
    ) -> howdah_yarn_client::Result<!> {
        let mut request = AwaitOrders { session, acknowledged: 0, wait_millis: 2000 };
        loop {
            let orders = tracker.poll(&request).await?;
            request.acknowledged = request.acknowledged.max(orders.serial);
            assert_eq!(orders.dismissal, None);
            let state = &mut *lock(&self.state);
            for stop in orders.stops {
                state.barred.insert(stop.container_id);
                self.end(state, stop.container_id, stop.exit_status);
            }
            for id in Vec::from_iter(state.containers.keys().copied()) {
                if orders.finished.contains(&id.application()) {
                    self.end(state, id, exits::APPLICATION_ENDED);
                }
            }
            state.applications.retain(|id| !orders.finished.contains(id));
            state.containers.retain(|id, held| !(held.is_over() && orders.forgotten.contains(id)));
            orders.masters.into_iter().for_each(|start| self.accept(state, start));
        }
    }

    fn grant(&self, state: &State, start: &Start) -> ContainerTokenId {
        let secret = Secret::from(state.registered.secret.clone());
        ContainerTokenId::verify(&start.container_token, &secret).expect("the token is genuine")
    }

    fn accept(self: &Arc<Self>, state: &mut State, start: Start) {
        let grant = self.grant(state, &start);
        let (id, execution_type) = (grant.container_id, grant.execution_type);
        if !state.barred.insert(id) {
            return;
        }
        let size =
            Size { memory_mib: grant.resource.memory, vcores: grant.resource.virtual_cores.into() };
        let claim =
            Claim { size, is_guaranteed: grant.execution_type() == ExecutionType::Guaranteed };
        let running = ContainerState::CRunning.into();
        let status = ContainerStatus {
            container_id: id,
            state: running,
            execution_type,
            ..Default::default()
        };
        let (told, context) = (NodeContainer { grant, status }, start.container_launch_context);
        state.containers.insert(id, Held { told, context, task: None });
        state.applications.insert(id.application());
        self.tell(state, id);
        self.step(state, Event::Arrived(id, claim));
    }

    fn tell(&self, state: &mut State, id: ContainerId) {
        state.changed.insert(id);
        self.news.notify_one();
    }

    fn end(self: &Arc<Self>, state: &mut State, id: ContainerId, exit_status: i32) {
        let Some(held) = state.containers.get_mut(&id).filter(|held| !held.is_over()) else {
            return;
        };
        self.host.trace.note(format_args!("{}: {id} ends with {exit_status}", self.host.name));
        held.task.take().inspect(|task| task.abort());
        (held.told.status.state, held.told.status.exit_status) =
            (ContainerState::CComplete.into(), exit_status);
        self.tell(state, id);
        if lock(&self.world).plant != Some(Plant::LeakedRoom) {
            self.step(state, Event::Ended(id));
        }
    }

    fn step(self: &Arc<Self>, state: &mut State, event: Event<ContainerId>) {
        let mut actions = Vec::new();
        state.queue.step(event, &mut actions);
        for action in actions {
            match action {
                Action::Start(id) => self.start(state, id),
                Action::Yield(id) => {
                    state
                        .containers
                        .get_mut(&id)
                        .and_then(|held| held.task.take())
                        .inspect(|task| task.abort());
                    self.step(state, Event::Yielded(id));
                }
                Action::Refuse(id) => self.end(state, id, exits::MADE_ROOM),
            }
        }
    }

    fn start(self: &Arc<Self>, state: &mut State, id: ContainerId) {
        self.host.trace.note(format_args!("{}: {id} starts", self.host.name));
        let (node, held) = (self.clone(), state.containers.get_mut(&id).expect("it is held"));
        let context = held.context.clone();
        let task = tokio::spawn(async move {
            let (host, world) = (&node.host, &node.world);
            let exit_status = match context.command.first() {
                Some(seat) => job::worker(host, world, id, seat.parse().unwrap()).await,
                None => {
                    let credentials = Credentials::decode(context.tokens()).unwrap();
                    job::master(host, world, id, credentials.token(tokens::MASTER).unwrap()).await
                }
            };
            node.end(&mut lock(&node.state), id, exit_status);
        });
        held.task = Some(task.abort_handle());
        let running = state.containers.values().filter(|held| held.task.is_some());
        let used_mib: i64 = running.map(|held| held.told.grant.resource.memory).sum();
        assert!(used_mib <= SIZE.memory_mib, "{} is given more than it has", self.host.name);
    }
}

impl Service for Node {
    fn call(self: Arc<Self>, call: Call) {
        call.answer(|StartContainers { start_container_request: starts }| {
            let state = &mut *lock(&self.state);
            for start in starts {
                let grant = self.grant(state, &start);
                match grant.rm_identifier.cmp(&state.registered.rm_identifier) {
                    _ if state.containers.contains_key(&grant.container_id) => {}
                    std::cmp::Ordering::Greater => return Err(NODE_NOT_READY.with("not yet")),
                    std::cmp::Ordering::Equal if !state.barred.contains(&grant.container_id) => {
                        self.accept(state, start)
                    }
                    _ => return Err(INVALID_CONTAINER.with("it is stopped, or of an earlier leader")),
                }
            }
            let port = BytesEntry { key: shuffle::SERVICE.into(), value: vec![0, 0, 0, 1] };
            Ok(StartReply { services_meta_data: vec![port], ..Default::default() })
        })
    }
}
