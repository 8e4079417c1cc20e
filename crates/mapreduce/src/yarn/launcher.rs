//! The shell around the fleet: the scheduler, the nodes and the master's own port.
//!
//! Tasks on the runtime turn all that happens into [`Input`]s, and the driver's thread takes them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use howdah_conf::Configuration;
use howdah_rpc::net::Listener;
use howdah_rpc::{Call, Class, Replier, Server, Service};
use howdah_yarn_client::{Master, Node};
use howdah_yarn_protocol::exceptions::{INVALID_LABEL_REQUEST, INVALID_RESOURCE_REQUEST};
use howdah_yarn_protocol::proto::{AllocateReply, Container, ContainerId, NodeId, ResourceRequest};
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::container::{Briefing, Employer, Role};
use super::fleet::{Deed, Fleet, Layout, Started};
use super::manifest::Manifest;
use super::wire::{Envelope, Message, PROTOCOL, Reply, Request};
use crate::coordinator::Coordinator;
use crate::job::{Board, Plan};
use crate::launcher::{Launcher, News, TaskReport};
use crate::task::{AttemptId, Progress};
use crate::{Error, Result, keys, lock, replay};

/// The scheduler is asked again soon after anything has happened, and then less and less often.
const PAUSES: std::ops::Range<Duration> = Duration::from_millis(2)..Duration::from_millis(250);
/// A worker's wait is answered this often, so that each side knows that the other lives.
const AWAIT_TIME: Duration = Duration::from_secs(2);

enum Input {
    Allocated(Box<AllocateReply>, BTreeMap<NodeId, Node>),
    /// The scheduler will never grant what is asked for.
    Refused(Error),
    Started(usize, Started),
    Heard(usize, Message, Replier),
}

enum Wish {
    Ask(ResourceRequest),
    Release(ContainerId),
    Shun(String),
}

pub(super) struct Shell<'a> {
    runtime: &'a Runtime,
    sender: Sender<Input>,
    inputs: Receiver<Input>,
    /// In batches: an ask that came without its hosts would be granted on any node.
    wishes: UnboundedSender<Vec<Wish>>,
    heartbeats: JoinHandle<Master>,
}

impl<'a> Shell<'a> {
    pub fn start(
        runtime: &'a Runtime,
        conf: &Configuration,
        master: Master,
        listener: Listener,
        briefing: &Briefing,
        board: Arc<Mutex<Board>>,
    ) -> Result<Self> {
        let ((sender, inputs), (wishes, wished)) = (channel(), unbounded_channel());
        let port = Arc::new(Port { inputs: sender.clone(), board: board.clone() });
        let server = Server::new(conf)?.requiring_tokens(briefing.secret()).with(PROTOCOL, port);
        runtime.spawn(server.serve(listener));
        let heartbeats = runtime.spawn(beat(master, wished, sender.clone(), board));
        Ok(Self { runtime, sender, inputs, wishes, heartbeats })
    }

    pub async fn stop(self) -> Result<Master> {
        drop(self.wishes);
        Ok(self.heartbeats.await?)
    }
}

async fn beat(
    mut master: Master,
    mut wishes: UnboundedReceiver<Vec<Wish>>,
    inputs: Sender<Input>,
    board: Arc<Mutex<Board>>,
) -> Master {
    let (mut pause, mut shunned) = (PAUSES.end, BTreeSet::new());
    loop {
        let mut batch = Vec::new();
        pause = match tokio::time::timeout(pause, wishes.recv_many(&mut batch, usize::MAX)).await {
            Ok(0) => return master,
            Ok(_) => PAUSES.start,
            Err(_) => PAUSES.end.min(pause * 3 / 2),
        };
        for wish in batch.into_iter().flatten() {
            match wish {
                Wish::Ask(ask) => master.ask(ask),
                Wish::Release(container) => master.release(container),
                Wish::Shun(host) => drop(shunned.insert(host)),
            }
        }
        let progress = lock(&board).done.iter().sum::<f64>() / 2.0;
        let reply = match master.allocate(progress as f32, shunned.clone()).await {
            Ok(reply) => reply,
            Err(error) if error.is(INVALID_RESOURCE_REQUEST) || error.is(INVALID_LABEL_REQUEST) => {
                let _ = inputs.send(Input::Refused(Error::usage(error)));
                return master;
            }
            // Another master may have taken over, so this one must touch nothing more.
            Err(error) => replay::exit(&error.into()),
        };
        let node = |it: &Container| Some((it.node_id.clone(), master.node(&it.node_id).ok()?));
        let nodes = reply.allocated_containers.iter().filter_map(node).collect();
        let is_news = reply.preempt.is_some()
            || !reply.allocated_containers.is_empty()
            || !reply.completed_container_statuses.is_empty()
            || !reply.updated_nodes.is_empty();
        if is_news {
            let _ = inputs.send(Input::Allocated(Box::new(reply), nodes));
        }
    }
}

struct Port {
    inputs: Sender<Input>,
    board: Arc<Mutex<Board>>,
}

impl Service for Port {
    fn call(self: Arc<Self>, call: Call) {
        let open =
            |envelope: Envelope| envelope.open().map_err(|cause| Class::RPC_SERVER.with(cause));
        match call.request().and_then(open) {
            Ok(Request::Worker(seat, message)) => {
                drop(self.inputs.send(Input::Heard(seat, message, call.replier)))
            }
            Ok(Request::Watch { warnings_shown }) => {
                let mut board = lock(&self.board).clone();
                board.warnings.drain(..warnings_shown.min(board.warnings.len()));
                call.replier.reply(Ok(Envelope::of(&Reply::Board(board))));
            }
            Err(exception) => call.replier.fail(exception),
        }
    }
}

/// Runs attempts in workers.
pub(super) struct ContainerLauncher<'a> {
    shell: &'a Shell<'a>,
    briefing: &'a Briefing,
    manifest: &'a Manifest,
    /// Of the master's port.
    address: String,
    shuffles: bool,
    fleet: Fleet,
    nodes: BTreeMap<NodeId, Node>,
    /// By seat, the workers that wait for orders, and since when.
    waiting: BTreeMap<usize, (Replier, Instant)>,
    began: Instant,
}

impl<'a> ContainerLauncher<'a> {
    pub fn new(
        shell: &'a Shell<'a>,
        briefing: &'a Briefing,
        manifest: &'a Manifest,
        plan: &Plan,
        address: String,
    ) -> Result<Self> {
        let fleet = Fleet::new(Layout {
            size: manifest.worker.into(),
            hosts: manifest.hosts.clone(),
            nodes: manifest.nodes,
            reduces: plan.reduces,
            takes_spare: plan.spec.cluster.conf().get(&keys::OPPORTUNISTIC)? && !plan.side_effects,
        });
        let (shuffles, (nodes, waiting)) = (plan.reduces > 0, Default::default());
        Ok(Self {
            shell,
            briefing,
            manifest,
            address,
            shuffles,
            fleet,
            nodes,
            waiting,
            began: Instant::now(),
        })
    }

    fn take(&mut self, input: Input) -> Result {
        let now = self.began.elapsed();
        match input {
            Input::Allocated(reply, nodes) => {
                self.nodes.extend(nodes);
                self.fleet.allocated(now, *reply)
            }
            Input::Refused(error) => Err(error),
            Input::Started(seat, started) => self.fleet.started(now, seat, started),
            Input::Heard(seat, message, replier) => {
                if matches!(message, Message::Hello) {
                    // Orders must not go to the process that had this container before.
                    self.waiting.remove(&seat);
                }
                let waits = matches!(message, Message::Await);
                self.fleet.heard(now, seat, message);
                match waits {
                    true => drop(self.waiting.insert(seat, (replier, Instant::now()))),
                    false => replier.reply(Ok(Envelope::of(&Reply::Orders(Vec::new())))),
                }
                Ok(())
            }
        }
    }

    fn act(&mut self) -> Result {
        let mut wishes = Vec::new();
        for deed in self.fleet.take_deeds() {
            let wish = match deed {
                Deed::Ask(ask) => Wish::Ask(ask),
                Deed::Release(container) => Wish::Release(container),
                Deed::Shun(host) => Wish::Shun(host),
                Deed::Start(seat, container) => {
                    self.start(seat, *container)?;
                    continue;
                }
            };
            wishes.push(wish);
        }
        if !wishes.is_empty() {
            let _ = self.shell.wishes.send(wishes);
        }
        let is_due = |seat: &usize, (_, since): &mut (_, Instant)| {
            self.fleet.has_orders(*seat) || since.elapsed() > AWAIT_TIME
        };
        for (seat, (replier, _)) in Vec::from_iter(self.waiting.extract_if(.., is_due)) {
            let orders = self.fleet.take_orders(seat).map(|it| Envelope::of(&Reply::Orders(it)));
            replier
                .reply(orders.ok_or_else(|| Class::IO.with("the master has let this worker go")));
        }
        Ok(())
    }

    fn start(&mut self, seat: usize, container: Container) -> Result {
        let role = Role::Worker(Employer { address: self.address.clone(), seat });
        let context = self.briefing.launch_context(&self.manifest.program, &role, self.shuffles)?;
        let node = self.nodes.get(&container.node_id).cloned();
        let node = node.ok_or_else(|| {
            Error::new(format!("no token came for the node {}", container.node_id))
        })?;
        let inputs = self.shell.sender.clone();
        self.shell.runtime.spawn(async move {
            let _ = inputs.send(Input::Started(seat, node.start(&container, context).await));
        });
        Ok(())
    }
}

impl Launcher for ContainerLauncher<'_> {
    fn launch(&mut self, attempt: AttemptId, seat: usize, maps: Vec<AttemptId>) -> Result {
        self.fleet.launch(attempt, seat, maps);
        Ok(())
    }

    fn kill(&mut self, attempt: AttemptId) {
        self.fleet.kill(attempt);
    }

    fn offer(&mut self, map: AttemptId, report: &TaskReport) -> bool {
        self.fleet.offer(map, report)
    }

    fn progress(&mut self, attempt: AttemptId) -> Progress {
        self.fleet.progress(attempt)
    }

    fn wait(&mut self, coordinator: &Coordinator, timeout: Duration) -> Result<Option<News>> {
        if let Some(news) = self.fleet.take_news() {
            return Ok(Some(news));
        }
        // Only now has the coordinator heard all that the fleet knows.
        let first = self.shell.inputs.try_recv().ok();
        if first.is_none() {
            self.fleet.tick(self.began.elapsed());
        }
        self.fleet.adjust(self.began.elapsed(), &coordinator.demand());
        self.act()?;
        let patience = if self.fleet.has_news() { Duration::ZERO } else { timeout };
        let first = first.or_else(|| self.shell.inputs.recv_timeout(patience).ok());
        for input in first.into_iter().chain(Vec::from_iter(self.shell.inputs.try_iter())) {
            self.take(input)?;
        }
        Ok(self.fleet.take_news())
    }
}
