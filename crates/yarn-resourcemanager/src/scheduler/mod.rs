//! Who gets which container, and where.
//!
//! The caller tells of nodes, asks and ended containers, and then calls [`Scheduler::schedule`].
//! That grants all that fits, one container at a time: down the tree by the queue that has least
//! of its guarantee, then to the application that ranks first, then to the nearest node with room.
//!
//! No step of a grant reads all nodes or all applications. Nodes are indexed by their free room
//! (`nodes`), and applications stand in lines by the size that they want (`accounts`), so a size
//! that fits nowhere is passed over once for all who want it (`grants`).
//!
//! Invariant: no grant takes a node past its capacity, or a queue past its ceiling. Either may
//! shrink under running containers, and `preemption` then brings a queue back under.

mod accounts;
mod asks;
#[cfg(test)]
mod audit;
mod grants;
mod limits;
mod nodes;
mod preemption;
mod reservations;
mod stalemate;
mod updates;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use howdah_yarn_protocol::proto::{ApplicationId, AttemptId, ContainerId, UpdateType};

use crate::Size;
use crate::queues::{Plan, QueueIx};
pub(crate) use accounts::{Account, Partition};
use accounts::{Line, Rank};
use asks::Ask;
pub use asks::{AskKey, Wish};
pub(crate) use limits::Obstacle;
pub(crate) use nodes::Node;

/// Time that has passed while the scheduler ran.
pub type Millis = u64;
/// The place of a node in the order in which they were added.
pub type NodeIx = usize;
/// Stands for the nodes that have one label. With 0, those that have none.
pub type LabelIx = usize;

/// What a container is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// An application's master, which is preempted only in a stalemate.
    Master,
    /// It has room of its own on its node.
    #[default]
    Guaranteed,
    /// It waits on its node for room that others leave idle.
    Opportunistic,
}

/// A container that has been granted and has not ended.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Container {
    pub id: ContainerId,
    pub node: NodeIx,
    pub size: Size,
    /// That of the ask which it answers. Its kind changes with a promotion or a demotion.
    pub key: AskKey,
    pub version: i32,
    pub created_millis: i64,
    /// Its node has not said that it runs.
    pub is_waiting: bool,
    /// It was asked for with no label, and is on a node that has one.
    pub is_borrowed: bool,
    /// Whether its ask would have taken any node.
    pub is_relaxed: bool,
}

/// What the scheduler has decided.
#[derive(Clone, Copy, Debug)]
pub enum Decision {
    /// A new container.
    Granted(Container),
    /// A container as it is after a change.
    Updated(Container, UpdateType),
}

pub(crate) struct App {
    attempt: AttemptId,
    last_serial: i64,
    pub queue: QueueIx,
    user: Arc<str>,
    rank: Rank,
    /// What its guaranteed containers have, less its master.
    tasks: Size,
    /// By [`serial`]. Short keys and boxed values let a search of the tree touch little memory.
    containers: BTreeMap<(i32, i64), Box<Container>>,
    asks: BTreeMap<AskKey, Ask>,
    /// The asks that want more, by the line in which it stands for them.
    lines: BTreeMap<(LabelIx, Line), BTreeSet<AskKey>>,
    /// How many asks and places it holds.
    pub entries: usize,
    /// Hosts, nodes and racks on which it wants nothing.
    pub shunned: BTreeSet<String>,
    /// How many of its reservations in a row came to nothing.
    lapses: u32,
    reserves_from: Millis,
}

/// What tells an application's containers apart.
fn serial(id: ContainerId) -> (i32, i64) {
    (id.app_attempt_id.attempt_id, id.id)
}

impl App {
    /// From the oldest.
    pub fn containers(
        &self,
    ) -> impl DoubleEndedIterator<Item = &Container> + ExactSizeIterator + Clone {
        self.containers.values().map(|container| &**container)
    }
}

/// The nodes, queues and applications of a cluster.
pub struct Scheduler {
    pub(crate) plan: Plan,
    pub(crate) period: usize,
    pub(crate) partitions: Vec<Partition>,
    pub(crate) nodes: Vec<Node>,
    /// By host, and by `host:port`.
    named: HashMap<Arc<str>, Vec<NodeIx>>,
    /// Nothing that is decided depends on its order.
    pub(crate) apps: HashMap<ApplicationId, App>,
    /// Of the usable nodes.
    pub(crate) total: Size,
    /// `total` as it was when applications were last ranked.
    ranked_total: Size,
    growths: BTreeMap<ContainerId, updates::Growth>,
    /// Nodes on which a growth may have become possible.
    eased: BTreeSet<NodeIx>,
    /// Containers that are wanted back, and when each is killed.
    pub(crate) marked: BTreeMap<ContainerId, Millis>,
    grace: Option<Millis>,
    /// Masters that are stalled, and since when.
    stalls: BTreeMap<ContainerId, Millis>,
    stalls_checked: Millis,
    /// A count of changes, and its values at the last plan of preemption and the last search.
    changes: u64,
    changes_planned: u64,
    changes_searched: u64,
    planned: Millis,
    /// Nothing is granted or preempted while this is set.
    pub(crate) is_paused: bool,
    epoch: i64,
    pub(crate) now: Millis,
    /// Milliseconds since 1970.
    pub(crate) wall: i64,
    decisions: Vec<Decision>,
}

impl Scheduler {
    /// `epoch` goes into containers' ids. Without a `grace`, nothing is preempted.
    pub fn new(plan: Plan, epoch: i64, grace: Option<Millis>, wall_millis: i64) -> Self {
        let (named, apps, growths, eased, marked) = Default::default();
        let mut scheduler = Self {
            period: plan.timetable.period_at(wall_millis),
            plan,
            partitions: Vec::new(),
            nodes: Vec::new(),
            named,
            apps,
            total: Size::ZERO,
            ranked_total: Size::ZERO,
            growths,
            eased,
            marked,
            grace,
            stalls: BTreeMap::new(),
            stalls_checked: 0,
            changes: 0,
            changes_planned: 0,
            changes_searched: 0,
            planned: 0,
            is_paused: false,
            epoch,
            now: 0,
            wall: wall_millis,
            decisions: Vec::new(),
        };
        scheduler.add_label("", true);
        scheduler
    }

    /// Adds an application, to a queue that has no children.
    pub fn add_app(&mut self, attempt: AttemptId, queue: QueueIx, user: &str, priority: i32) {
        let (containers, asks, lines, shunned) = Default::default();
        let app = App {
            attempt,
            last_serial: 0,
            queue,
            user: user.into(),
            rank: Rank::new(attempt.application_id, priority),
            tasks: Size::ZERO,
            containers,
            asks,
            lines,
            entries: 0,
            shunned,
            lapses: 0,
            reserves_from: 0,
        };
        assert!(self.apps.insert(attempt.application_id, app).is_none(), "an id is added once");
    }

    /// Containers granted from now on belong to this attempt.
    pub(crate) fn begin_attempt(&mut self, attempt: AttemptId) {
        let app = self.app_mut(attempt.application_id);
        (app.attempt, app.last_serial) = (attempt, 0);
    }

    /// Forgets an application whose containers have all been released.
    pub fn remove_app(&mut self, id: ApplicationId) {
        self.cancel_asks(id);
        assert!(self.apps.remove(&id).is_some_and(|app| app.containers.is_empty()));
    }

    fn app_mut(&mut self, id: ApplicationId) -> &mut App {
        self.apps.get_mut(&id).expect("the application has been added")
    }

    pub(crate) fn container(&self, id: ContainerId) -> Option<&Container> {
        self.apps.get(&id.application())?.containers.get(&serial(id)).map(|it| &**it)
    }

    /// Counts a container, whether it has just been granted or was found running.
    pub(crate) fn adopt(&mut self, container: Container) {
        self.app_mut(container.id.application())
            .containers
            .insert(serial(container.id), container.into());
        self.nodes[container.node].containers.push_back(container.id);
        self.charge(&container, 1);
    }

    /// Frees a container's room, and gives it if it was there.
    pub fn release(&mut self, id: ContainerId) -> Option<Container> {
        let container = *self.apps.get_mut(&id.application())?.containers.remove(&serial(id))?;
        let on_node = &mut self.nodes[container.node].containers;
        on_node.remove(on_node.iter().position(|it| *it == id).expect("its node has it"));
        self.marked.remove(&id);
        self.cancel_growth(id);
        self.charge(&container, -1);
        Some(container)
    }

    /// Changes a container in place.
    pub(crate) fn amend(
        &mut self,
        id: ContainerId,
        change: impl FnOnce(&mut Container),
    ) -> Container {
        let old = *self.container(id).expect("the container lives");
        let mut new = old;
        change(&mut new);
        self.app_mut(id.application()).containers.insert(serial(id), new.into());
        if (new.key.kind, new.size) != (old.key.kind, old.size)
            || old.key.kind == Kind::Opportunistic
        {
            self.charge(&old, -1);
            self.charge(&new, 1);
        }
        new
    }

    /// Lets time pass. Gives the containers whose grace is over, for the caller to release.
    pub fn tick(&mut self, elapsed: Millis, wall_millis: i64) -> Vec<ContainerId> {
        (self.now, self.wall) = (self.now + elapsed, wall_millis);
        let period = self.plan.timetable.period_at(wall_millis);
        if std::mem::replace(&mut self.period, period) != period {
            let name = self.plan.timetable.name(period).unwrap_or("none");
            tracing::info!("the timetable's period is now: {name}");
            self.take_shares();
        }
        if std::mem::replace(&mut self.ranked_total, self.total) != self.total {
            Vec::from_iter(self.apps.keys().copied()).into_iter().for_each(|id| self.rerank(id));
        }
        self.lapse_reservations();
        self.review_growths();
        if self.is_paused {
            return Vec::new();
        }
        // What can be had for nothing is not taken from anyone.
        self.grant_all();
        self.plan_preemption();
        let mut due = self.break_stalemate();
        due.extend(self.marked.iter().filter(|(_, due)| **due <= self.now).map(|(id, _)| *id));
        due
    }

    /// Grants all that fits.
    pub fn schedule(&mut self) {
        if !self.is_paused && self.changes != self.changes_searched {
            self.grant_all();
        }
    }

    /// What has been decided since the last call.
    pub fn decisions(&mut self) -> Vec<Decision> {
        std::mem::take(&mut self.decisions)
    }
}
