//! What the node knows, and each change to it.
//!
//! One lock guards it all. A change is written to the store under that lock, so in order, and is
//! left in [`State::changed`] for the next report.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use howdah_conf::Configuration;
use howdah_fs::FileSystems;
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{
    ApplicationId, ContainerId, ContainerState, ContainerStatus, ContainerSubState,
    ContainerTokenId, ExecutionType, LaunchContext, LogOutcome, NodeContainer, NodeHealth, NodeId,
    Resource,
};
use tokio::sync::{Notify, Semaphore, watch};

use crate::cache::Cache;
use crate::cgroup::Cgroups;
use crate::container::Life;
use crate::disks::Disks;
use crate::process::Process;
use crate::queue::{Action, Claim, Event, Queue, Size};
use crate::settings::Settings;
use crate::store::{
    ApplicationRecord, ContainerRecord, Ending, NodeRecord, Store, warn_unless_saved,
};
use crate::{lock, metrics};

/// What the node wants of a container's task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    /// If it runs, it must yield.
    Wait,
    Run,
    /// This is final.
    Stop,
}

pub struct Container {
    pub record: ContainerRecord,
    wish: watch::Sender<Wish>,
    /// From just before its process starts until that has ended.
    has_turn: bool,
    pub process: Option<Arc<Process>>,
}

impl Container {
    pub fn status(&self) -> ContainerStatus {
        let ContainerRecord { grant, stop, end } = &self.record;
        let (state, sub_state) = match (end, stop, &self.process) {
            (Some(_), ..) => (ContainerState::CComplete, ContainerSubState::CssDone),
            (_, Some(_), _) => (ContainerState::CRunning, ContainerSubState::CssCompleting),
            (.., Some(_)) => (ContainerState::CRunning, ContainerSubState::CssRunning),
            _ => (ContainerState::CRunning, ContainerSubState::CssScheduled),
        };
        let Ending { exit_status, diagnostics } =
            end.clone().unwrap_or(Ending::new(exits::NONE, ""));
        ContainerStatus {
            container_id: grant.container_id,
            state: state.into(),
            diagnostics,
            exit_status,
            capability: Some(grant.resource.clone()),
            execution_type: grant.execution_type,
            container_sub_state: Some(sub_state.into()),
        }
    }

    pub fn report(&self) -> NodeContainer {
        NodeContainer { grant: self.record.grant.clone(), status: self.status() }
    }
}

pub fn size(resource: &Resource) -> Size {
    // Bounded, so that no sum overflows.
    Size {
        memory_mib: resource.memory.clamp(0, 1 << 40),
        vcores: resource.virtual_cores.max(0).into(),
    }
}

pub fn claim(grant: &ContainerTokenId) -> Claim {
    let is_guaranteed = grant.execution_type() == ExecutionType::Guaranteed;
    Claim { size: size(&grant.resource), is_guaranteed }
}

pub struct State {
    pub record: NodeRecord,
    pub capability: Resource,
    pub health: NodeHealth,
    pub queue: Queue<ContainerId>,
    pub applications: BTreeMap<ApplicationId, ApplicationRecord>,
    /// Those that have ended stay until the ResourceManager says that they may be forgotten.
    pub containers: BTreeMap<ContainerId, Container>,
    /// Containers and applications that must not start, until a time when their tokens have expired.
    pub barred: BTreeMap<ContainerId, i64>,
    pub barred_applications: BTreeMap<ApplicationId, i64>,
    /// Updates that came before their containers.
    pub early_updates: BTreeMap<ContainerId, ContainerTokenId>,
    pub changed: BTreeMap<ContainerId, NodeContainer>,
    pub log_outcomes: Vec<LogOutcome>,
    pub is_leaving: bool,
}

pub struct Node {
    pub id: NodeId,
    pub web_port: u16,
    pub shuffle_port: Option<u16>,
    pub started_ms: i64,
    pub conf: Configuration,
    pub settings: Settings,
    pub file_systems: FileSystems,
    pub store: Store,
    pub local_disks: Arc<Disks>,
    pub log_disks: Disks,
    pub cache: Arc<Cache>,
    pub cgroups: Option<Cgroups>,
    pub counters: metrics::Counters,
    pub uploads: Semaphore,
    pub state: Mutex<State>,
    /// There is something to report.
    pub news: Notify,
    /// A container or an application has ended, or the node has registered.
    pub progress: watch::Sender<()>,
    /// Its sender is dropped when the node's tasks must end.
    pub open: watch::Receiver<()>,
}

impl Node {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn web_address(&self) -> String {
        format!("{}:{}", self.id.host, self.web_port)
    }

    /// What the shuffle tells masters: its port.
    pub fn shuffle_data(&self) -> Option<[u8; 4]> {
        self.shuffle_port.map(|port| u32::from(port).to_be_bytes())
    }

    /// Runs a task that ends with the node.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut open = self.open.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = open.changed() => {}
                () = task => {}
            }
        });
    }

    /// Waits for something that `progress` announces.
    pub async fn until(&self, is_so: impl Fn(&State) -> bool) {
        let mut progress = self.progress.subscribe();
        while !is_so(&self.state()) {
            let _ = progress.changed().await;
        }
    }

    /// Takes on a container, which has `found` as its process if it ran before a restart.
    /// It does not start before the queue has heard of it.
    pub fn add(
        self: &Arc<Self>,
        state: &mut State,
        record: ContainerRecord,
        context: LaunchContext,
        found: Option<Arc<Process>>,
    ) {
        let (id, user) = (record.grant.container_id, record.grant.app_submitter.clone());
        let wish = watch::Sender::new(match (&record.stop, &found) {
            (Some(_), _) => Wish::Stop,
            (None, Some(_)) => Wish::Run,
            (None, None) => Wish::Wait,
        });
        if record.end.is_none() {
            self.spawn(
                Life::new(self.clone(), (id, user), context, wish.subscribe()).live(found.clone()),
            );
        }
        state
            .containers
            .insert(id, Container { record, wish, has_turn: found.is_some(), process: found });
        self.announce(state, id);
    }

    fn announce(&self, state: &mut State, id: ContainerId) {
        state.changed.extend(state.containers.get(&id).map(|container| (id, container.report())));
        self.news.notify_one();
    }

    /// Tells the queue, and does what it says.
    pub fn step(&self, state: &mut State, event: Event<ContainerId>) {
        let mut actions = Vec::new();
        state.queue.step(event, &mut actions);
        let mut left_at_once = Vec::new();
        for action in actions {
            let (id, wish) = match action {
                Action::Start(id) => (id, Wish::Run),
                Action::Yield(id) => (id, Wish::Wait),
                Action::Refuse(id) => {
                    let reason =
                        "The node has no room for the opportunistic container, even in its queue.";
                    self.stop(state, id, Ending::new(exits::MADE_ROOM, reason));
                    continue;
                }
            };
            let Some(container) = state.containers.get(&id) else { continue };
            if container.record.stop.is_none() {
                container.wish.send_replace(wish);
                left_at_once.extend((wish == Wish::Wait && !container.has_turn).then_some(id));
            }
        }
        for id in left_at_once {
            self.step(state, Event::Yielded(id));
        }
    }

    /// Lets a container's task start its process, if the queue has not changed its mind.
    pub fn take_turn(&self, id: ContainerId) -> Option<ContainerTokenId> {
        let mut state = self.state();
        let container =
            state.containers.get_mut(&id).filter(|it| *it.wish.borrow() == Wish::Run)?;
        container.has_turn = true;
        Some(container.record.grant.clone())
    }

    pub fn note_start(&self, id: ContainerId, process: Arc<Process>) {
        tracing::info!("{id} has started");
        self.counters.launched.add(1);
        let state = &mut *self.state();
        state.containers.entry(id).and_modify(|container| container.process = Some(process));
        self.announce(state, id);
    }

    /// For a container whose process was stopped. Says whether it is to run again.
    pub fn queue_again(&self, id: ContainerId) -> bool {
        let state = &mut *self.state();
        let Some(container) = state.containers.get_mut(&id).filter(|it| it.record.stop.is_none())
        else {
            return false;
        };
        tracing::info!("{id} has made room, and waits again");
        self.counters.yielded.add(1);
        (container.has_turn, container.process) = (false, None);
        container.wish.send_replace(Wish::Wait);
        self.announce(state, id);
        self.step(state, Event::Yielded(id));
        true
    }

    /// Begins to stop a container. The first reason stands.
    pub fn stop(&self, state: &mut State, id: ContainerId, reason: Ending) {
        let Some(Container { record, wish, .. }) = state.containers.get_mut(&id) else { return };
        if record.stop.is_none() && record.end.is_none() {
            record.stop = Some(reason);
            warn_unless_saved(self.store.save_container(record));
            wish.send_replace(Wish::Stop);
            self.step(state, Event::Stopping(id));
        }
    }

    /// With no `ending` of its own, it has ended as it was stopped.
    pub fn end(&self, state: &mut State, id: ContainerId, ending: Option<Ending>) {
        let Some(Container { record, process, .. }) = state.containers.get_mut(&id) else { return };
        let counter = match &ending {
            Some(Ending { exit_status: 0, .. }) => &self.counters.completed,
            Some(_) => &self.counters.failed,
            None => &self.counters.killed,
        };
        counter.add(1);
        let ending = ending.or(record.stop.clone()).unwrap_or(Ending::new(exits::ABORTED, ""));
        let summary = ending.diagnostics.lines().next().unwrap_or_default();
        tracing::info!("{id} has ended with the status {}. {summary}", ending.exit_status);
        (record.end, *process) = (Some(ending), None);
        warn_unless_saved(self.store.save_container(record));
        self.announce(state, id);
        self.step(state, Event::Ended(id));
        self.progress.send_replace(());
    }

    /// Promotes, demotes or resizes a container. An update that is not the latest changes nothing.
    pub fn update(&self, state: &mut State, grant: ContainerTokenId) {
        let (id, claim) = (grant.container_id, claim(&grant));
        match state.containers.get_mut(&id) {
            Some(Container { record, .. }) => {
                if record.grant.version < grant.version && record.end.is_none() {
                    record.grant = grant;
                    warn_unless_saved(self.store.save_container(record));
                    self.cgroups.as_ref().inspect(|cgroups| cgroups.weigh(id, claim));
                    self.announce(state, id);
                    self.step(state, Event::Updated(id, claim));
                }
            }
            None if state.early_updates.get(&id).is_some_and(|it| it.version >= grant.version) => {}
            None => drop(state.early_updates.insert(id, grant)),
        }
    }
}
