//! What each queue has and wants, on each label's nodes.
//!
//! Every figure here is a sum over containers, asks and reservations. So an application changes
//! its queue, or all queues change under it, by being taken out of the sums and put back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use howdah_yarn_protocol::proto::ApplicationId;

use super::nodes::Room;
use super::reservations::Reservation;
use super::{AskKey, Container, Kind, LabelIx, NodeIx, Scheduler};
use crate::Size;
use crate::queues::{Plan, QueueIx, Share};

/// The nodes that have one label, and what the queues have of them.
#[derive(Default)]
pub(crate) struct Partition {
    pub label: String,
    pub is_exclusive: bool,
    /// Of the usable nodes.
    pub total: Size,
    pub usable_nodes: usize,
    /// How many nodes have each capacity, those that are away for now included.
    pub capacities: BTreeMap<Size, i64>,
    pub(super) room: Room,
    pub(super) racks: HashMap<Arc<str>, Room>,
    /// Nodes that take opportunistic containers, by how many wait there, then by their load.
    pub(super) shortest: BTreeSet<(u32, u32, NodeIx)>,
    /// How many applications wait for guaranteed containers of each size.
    pub(super) wanted: BTreeMap<Size, i64>,
    pub(super) reservations: Vec<Reservation>,
    /// By queue.
    pub accounts: Vec<Account>,
}

/// A parent's figures include its children's.
#[derive(Default)]
pub(crate) struct Account {
    pub share: Share,
    /// By masters and guaranteed containers.
    pub used: Size,
    pub opportunistic: Size,
    pub containers: i64,
    pub masters: Size,
    pub master_count: i64,
    pub reserved: Size,
    pub reservations: i64,
    /// How many places are taken in lines for guaranteed containers, and for opportunistic ones.
    pub(super) waiting: [i64; 2],
    /// These two are only in a queue with no children.
    pub(super) lines: BTreeMap<Line, BTreeSet<Rank>>,
    pub users: BTreeMap<Arc<str>, UserAccount>,
    pub(super) waiting_users: i64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct UserAccount {
    pub used: Size,
    pub(super) tasks: i64,
    pub(super) waiting: i64,
}

/// Those who stand in one line meet the same limits, so one check does for them all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Line {
    pub kind: Kind,
    pub size: Size,
    pub user: Arc<str>,
}

/// The lowest is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub priority: Reverse<i32>,
    /// The bits of a share of the cluster, which order as it does. In first-come order, 0.
    share: u64,
    pub app: ApplicationId,
}

impl Rank {
    pub fn new(app: ApplicationId, priority: i32) -> Self {
        Self { priority: Reverse(priority), share: 0, app }
    }
}

/// Adds to a count, and forgets it at zero.
pub(super) fn tally(counts: &mut BTreeMap<Size, i64>, size: Size, change: i64) {
    let count = counts.entry(size).or_default();
    *count += change;
    if *count == 0 {
        counts.remove(&size);
    }
}

impl Account {
    fn change_user(&mut self, name: &Arc<str>, change: impl FnOnce(&mut UserAccount)) {
        let user = self.users.entry(name.clone()).or_default();
        self.waiting_users -= i64::from(user.waiting > 0);
        change(user);
        self.waiting_users += i64::from(user.waiting > 0);
        if *user == UserAccount::default() {
            self.users.remove(name);
        }
    }
}

impl Partition {
    /// How many times its guarantee a queue would have with `used`.
    pub fn load(&self, queue: QueueIx, used: Size) -> f64 {
        used.share_of(self.total) / self.accounts[queue].share.guarantee.max(1e-9)
    }

    /// `None` if it may have all there is. Opportunistic containers are then limited by nodes alone.
    pub fn ceiling(&self, queue: QueueIx) -> Option<Size> {
        let fraction = self.accounts[queue].share.ceiling;
        (fraction < 1.0).then(|| self.total.part(fraction))
    }
}

impl Scheduler {
    /// Adds a label, or changes whether its nodes are lent out.
    pub(crate) fn add_label(&mut self, label: &str, is_exclusive: bool) -> LabelIx {
        let ix = self.label(label).unwrap_or_else(|| {
            self.partitions.push(Partition { label: label.into(), ..Partition::default() });
            self.partitions.len() - 1
        });
        self.partitions[ix].is_exclusive = is_exclusive;
        self.take_shares();
        ix
    }

    pub(crate) fn label(&self, label: &str) -> Option<LabelIx> {
        self.partitions.iter().position(|partition| partition.label == label)
    }

    pub(super) fn take_shares(&mut self) {
        self.changes += 1;
        for partition in &mut self.partitions {
            partition.accounts.resize_with(self.plan.queues.len(), Account::default);
            for (account, queue) in partition.accounts.iter_mut().zip(&self.plan.queues) {
                account.share = queue.share(self.period, &partition.label);
            }
        }
    }

    /// Takes new queues, unless an application would be left without its own.
    pub(crate) fn replan(&mut self, plan: Plan) -> Result<(), String> {
        let mut queues = BTreeMap::new();
        for (id, app) in BTreeMap::from_iter(&self.apps) {
            let path = &self.plan.queues[app.queue].path;
            let queue = plan.leaf(path).map_err(|_| {
                format!("{id} is in {path}; keep that queue, with no children, until it is empty")
            })?;
            queues.insert(*id, queue);
        }
        queues.keys().for_each(|id| self.count_app(*id, -1));
        (self.period, self.plan) = (plan.timetable.period_at(self.wall), plan);
        self.take_shares();
        for (id, queue) in queues {
            self.app_mut(id).queue = queue;
            self.count_app(id, 1);
        }
        Ok(())
    }

    pub(crate) fn move_app(&mut self, id: ApplicationId, queue: QueueIx, priority: i32) {
        self.count_app(id, -1);
        let app = self.app_mut(id);
        (app.queue, app.rank) = (queue, Rank::new(id, priority));
        self.count_app(id, 1);
    }

    fn count_app(&mut self, id: ApplicationId, sign: i64) {
        self.changes += 1;
        self.unreserve(|reservation| reservation.app == id);
        for (label, line) in Vec::from_iter(self.apps[&id].lines.keys().cloned()) {
            self.count_place(id, label, &line, sign);
        }
        // The lines are set aside, or a change of rank would put it back in them.
        let lines = (sign < 0).then(|| std::mem::take(&mut self.app_mut(id).lines));
        for container in Vec::from_iter(self.apps[&id].containers().copied()) {
            self.charge(&container, sign);
        }
        if let Some(lines) = lines {
            self.app_mut(id).lines = lines;
        }
    }

    /// Adds a container to every sum, or with -1 takes it out.
    pub(super) fn charge(&mut self, container: &Container, sign: i64) {
        let (id, kind, size) =
            (container.id.application(), container.key.kind, container.size * sign);
        self.charge_node(container, sign);
        let app = self.apps.get_mut(&id).expect("a container has an application");
        let accounts = &mut self.partitions[self.nodes[container.node].label].accounts;
        for queue in self.plan.upward(app.queue) {
            let account = &mut accounts[queue];
            account.containers += sign;
            match kind {
                Kind::Opportunistic => account.opportunistic += size,
                _ => account.used += size,
            }
            if kind == Kind::Master {
                account.masters += size;
                account.master_count += sign;
            }
        }
        accounts[app.queue].change_user(&app.user, |user| {
            user.used += size;
            user.tasks += if kind == Kind::Master { 0 } else { sign };
        });
        if kind == Kind::Guaranteed {
            app.tasks += size;
            self.rerank(id);
        }
    }

    pub(super) fn rerank(&mut self, id: ApplicationId) {
        let app = self.apps.get_mut(&id).expect("the application has been added");
        let is_fair = self.plan.queues[app.queue].is_fair;
        let share = if is_fair { app.tasks.share_of(self.total).to_bits() } else { 0 };
        let (old, new) = (app.rank, Rank { share, ..app.rank });
        app.rank = new;
        for (label, line) in app.lines.keys().filter(|_| old != new) {
            let lines = &mut self.partitions[*label].accounts[app.queue].lines;
            let ranks = lines.get_mut(line).expect("it stands in its lines");
            ranks.remove(&old);
            ranks.insert(new);
        }
    }

    /// Has an application wait for an ask, or stop waiting.
    pub(super) fn stand(
        &mut self,
        id: ApplicationId,
        key: AskKey,
        (label, size): (LabelIx, Size),
        waits: bool,
    ) {
        let app = self.app_mut(id);
        let at = (label, Line { kind: key.kind, size, user: app.user.clone() });
        let keys = app.lines.entry(at.clone()).or_default();
        let stood = !keys.is_empty();
        let _ = if waits { keys.insert(key) } else { keys.remove(&key) };
        let stands = !keys.is_empty();
        if !stands {
            app.lines.remove(&at);
        }
        if stands != stood {
            self.count_place(id, at.0, &at.1, if stands { 1 } else { -1 });
        }
    }

    fn count_place(&mut self, id: ApplicationId, label: LabelIx, line: &Line, sign: i64) {
        let (app, partition) = (&self.apps[&id], &mut self.partitions[label]);
        let is_opportunistic = line.kind == Kind::Opportunistic;
        for queue in self.plan.upward(app.queue) {
            partition.accounts[queue].waiting[usize::from(is_opportunistic)] += sign;
        }
        if !is_opportunistic {
            tally(&mut partition.wanted, line.size, sign);
        }
        let account = &mut partition.accounts[app.queue];
        account.change_user(&line.user, |user| user.waiting += sign);
        let ranks = account.lines.entry(line.clone()).or_default();
        let _ = if sign > 0 { ranks.insert(app.rank) } else { ranks.remove(&app.rank) };
        if ranks.is_empty() {
            account.lines.remove(line);
        }
    }
}
