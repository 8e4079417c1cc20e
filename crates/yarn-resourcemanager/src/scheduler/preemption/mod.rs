//! Which containers are wanted back.
//!
//! Each plan is made afresh, as a trial on copies of the accounts. It first brings every queue
//! under its ceiling. Then it serves those who wait, in the scheduler's own order, and marks a
//! container only as part of a set that makes room for one of them on one node. So nothing is
//! killed in vain, and a mark that is no longer needed is withdrawn. Masters are left to `stalemate`.

mod claims;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use howdah_yarn_protocol::proto::{ApplicationId, ContainerId};

use super::accounts::Line;
use super::{Container, Kind, LabelIx, NodeIx, Partition, Scheduler};
use crate::Size;
use crate::queues::QueueIx;

/// These bound the work of one plan. The next goes on where this one's containers came back.
const MAX_OVER_CEILING: usize = 16_384;
const MAX_CANDIDATES: usize = 256;

/// The cluster as it would be.
struct Trial<'a> {
    scheduler: &'a Scheduler,
    label: LabelIx,
    partition: &'a Partition,
    /// By queue: without opportunistic containers, and with.
    used: Vec<Size>,
    charged: Vec<Size>,
    /// Only those that have changed.
    tasks: HashMap<ApplicationId, Size>,
    free: BTreeMap<NodeIx, Size>,
    served: BTreeMap<(QueueIx, Line), i64>,
    /// By queue, those that have containers.
    holders: BTreeMap<QueueIx, Vec<ApplicationId>>,
    victims: BTreeSet<ContainerId>,
    /// The nodes on which room is made, and for whom.
    targets: BTreeSet<(NodeIx, ApplicationId)>,
}

impl Scheduler {
    pub(super) fn plan_preemption(&mut self) {
        let Some(grace) = self.grace.filter(|_| self.changes != self.changes_planned) else {
            return;
        };
        // A plan reads every application, so with very many it is made less often. But nothing is
        // killed by an old one.
        let is_recent = self.now < self.planned + self.apps.len() as u64;
        if is_recent && self.marked.values().all(|due| *due > self.now) {
            return;
        }
        (self.changes_planned, self.planned) = (self.changes, self.now);
        let (mut victims, mut targets) = (BTreeSet::new(), BTreeSet::new());
        for label in 0..self.partitions.len() {
            let mut trial = Trial::new(self, label);
            trial.lower_to_ceilings();
            trial.serve_claims();
            victims.append(&mut trial.victims);
            targets.append(&mut trial.targets);
        }
        self.marked.retain(|id, _| victims.contains(id));
        victims.into_iter().for_each(|id| _ = self.marked.entry(id).or_insert(self.now + grace));
        // The room that is made must not go to the reservation of one who has no claim to it.
        self.unreserve(|it| {
            !targets.contains(&(it.node, it.app))
                && targets.iter().any(|(node, _)| *node == it.node)
        });
    }
}

impl<'a> Trial<'a> {
    fn new(scheduler: &'a Scheduler, label: LabelIx) -> Self {
        let partition = &scheduler.partitions[label];
        let (tasks, free, served, victims, targets) = Default::default();
        let mut holders = BTreeMap::<_, Vec<_>>::new();
        for (id, app) in scheduler.apps.iter().filter(|(_, app)| !app.containers.is_empty()) {
            holders.entry(app.queue).or_default().push(*id);
        }
        let used = partition.accounts.iter().map(|it| it.used).collect();
        let charged = partition.accounts.iter().map(|it| it.used + it.opportunistic).collect();
        Self {
            scheduler,
            label,
            partition,
            used,
            charged,
            tasks,
            free,
            served,
            holders,
            victims,
            targets,
        }
    }

    fn tasks(&self, id: ApplicationId) -> Size {
        self.tasks.get(&id).copied().unwrap_or_else(|| self.scheduler.apps[&id].tasks)
    }

    fn free(&self, node: NodeIx) -> Size {
        self.free.get(&node).copied().unwrap_or_else(|| self.scheduler.nodes[node].free())
    }

    fn load(&self, queue: QueueIx, change: Size) -> f64 {
        self.partition.load(queue, self.used[queue] + change)
    }

    fn leaf_of(&self, container: &Container) -> QueueIx {
        self.scheduler.apps[&container.id.application()].queue
    }

    /// The lowest is served first, and the highest gives way first.
    fn rank(&self, id: ApplicationId) -> (Reverse<i32>, u64, ApplicationId) {
        let app = &self.scheduler.apps[&id];
        let is_fair = self.scheduler.plan.queues[app.queue].is_fair;
        let share = if is_fair { self.tasks(id).share_of(self.scheduler.total) } else { 0.0 };
        (app.rank.priority, share.to_bits(), id)
    }

    fn charge(&mut self, id: ApplicationId, kind: Kind, node: NodeIx, size: Size) {
        let guaranteed = size * (kind != Kind::Opportunistic).into();
        for queue in self.scheduler.plan.upward(self.scheduler.apps[&id].queue) {
            self.used[queue] += guaranteed;
            self.charged[queue] += size;
        }
        self.tasks.insert(id, self.tasks(id) + size * (kind == Kind::Guaranteed).into());
        self.free.insert(node, self.free(node) - guaranteed);
    }

    /// With -1, gives it back.
    fn take(&mut self, victim: &Container, sign: i64) {
        let _ =
            if sign > 0 { self.victims.insert(victim.id) } else { self.victims.remove(&victim.id) };
        self.charge(victim.id.application(), victim.key.kind, victim.node, victim.size * -sign);
    }

    fn is_spared(&self, container: &Container) -> bool {
        container.key.kind == Kind::Master
            || self.scheduler.nodes[container.node].label != self.label
            || self.victims.contains(&container.id)
            || self.scheduler.plan.queues[self.leaf_of(container)].is_protected
                && !container.is_borrowed
    }

    /// Containers under a queue, in the order in which they give way: those that are marked
    /// already, then the newest of the richest application in the richest queue.
    fn candidates(
        &self,
        under: QueueIx,
        claimant: Option<QueueIx>,
    ) -> impl Iterator<Item = &'a Container> {
        let scheduler = self.scheduler;
        let is_under = move |leaf: QueueIx| scheduler.plan.is_under(leaf, under);
        let may_give = |leaf: QueueIx| {
            claimant.is_none_or(|own| own == leaf)
                || !self.partition.is_exclusive
                || self.charged[leaf] != self.used[leaf]
                || self.load(leaf, Size::ZERO) > 1.0
        };
        let leaves = self.holders.iter().filter(|(leaf, _)| is_under(**leaf) && may_give(**leaf));
        let mut leaves = Vec::from_iter(leaves);
        leaves.sort_by_cached_key(|(leaf, _)| Reverse(self.load(**leaf, Size::ZERO).to_bits()));
        let apps = leaves.into_iter().flat_map(|(_, apps)| {
            let mut apps = Vec::from_iter(apps.iter().map(|id| Reverse(self.rank(*id))));
            apps.sort_unstable();
            apps.into_iter().map(|rank| &scheduler.apps[&rank.0.2])
        });
        let newest = apps.flat_map(|app| {
            let newest = app.containers().rev();
            let spare =
                newest.clone().take(MAX_CANDIDATES).filter(|it| it.key.kind == Kind::Opportunistic);
            spare.chain(newest)
        });
        let marked = scheduler.marked.keys().filter(|id| !self.victims.contains(id));
        let marked = marked.filter_map(|id| scheduler.container(*id));
        let marked = marked.filter(move |container| is_under(self.leaf_of(container)));
        marked.chain(newest).filter(|container| !self.is_spared(container))
    }

    /// The lowest queue that `size` more would leave past its ceiling.
    fn full_queue(&self, leaf: QueueIx, size: Size) -> Option<QueueIx> {
        let is_full = |&queue: &QueueIx| {
            self.partition
                .ceiling(queue)
                .is_some_and(|it| !size.fits_in(it.less(self.charged[queue])))
        };
        self.scheduler.plan.upward(leaf).find(is_full)
    }

    fn lower_to_ceilings(&mut self) {
        // With no usable node the ceilings are nothing, and what runs is in nobody's way.
        for queue in (0..self.used.len()).rev().filter(|_| self.partition.usable_nodes > 0) {
            let Some(ceiling) = self.partition.ceiling(queue) else { continue };
            let helps = |trial: &Self, container: &Container| {
                let excess = trial.charged[queue].less(ceiling);
                excess.less(container.size) != excess && !trial.victims.contains(&container.id)
            };
            while self.victims.len() < MAX_OVER_CEILING && !self.charged[queue].fits_in(ceiling) {
                // Who is richest is worked out again for each of the first, and then less often.
                let helpful = self.candidates(queue, None).filter(|it| helps(self, it));
                let batch = Vec::from_iter(helpful.take(1 + self.victims.len() / 32));
                if batch.is_empty() {
                    break;
                }
                for victim in batch {
                    if helps(self, victim) {
                        self.take(victim, 1);
                    }
                }
            }
        }
    }
}
