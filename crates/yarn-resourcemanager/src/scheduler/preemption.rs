//! Which containers are wanted back.
//!
//! Each plan is made afresh, as a trial on copies of the accounts. It first brings every queue
//! under its ceiling. Then it serves those who wait, in the scheduler's own order, and marks a
//! container only as part of a set that makes room for one of them on one node. So nothing is
//! killed in vain, and a mark that is no longer needed is withdrawn.
//!
//! Nobody takes from one who could then take it back. Masters are never taken.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use howdah_yarn_protocol::proto::{ApplicationId, ContainerId};

use super::accounts::Line;
use super::{AskKey, Container, Kind, LabelIx, NodeIx, Partition, Scheduler};
use crate::Size;
use crate::queues::{QueueIx, ROOT};

/// These bound the work of one plan. The next goes on where this one's containers came back.
const MAX_CLAIMS: usize = 256;
const MAX_OVER_CEILING: usize = 4096;
const MAX_FAILURES_IN_QUEUE: usize = 8;
const MAX_CANDIDATES: usize = 256;
const SLACK: f64 = 1e-9;

/// An application's first ask in one line.
#[derive(Clone)]
struct Claim {
    app: ApplicationId,
    leaf: QueueIx,
    key: AskKey,
    line: Line,
    left: u32,
}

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
        let Some(grace) = self.grace.filter(|_| self.is_stirred) else { return };
        self.is_stirred = false;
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
    fn candidates(&self, under: QueueIx) -> impl Iterator<Item = &'a Container> {
        let scheduler = self.scheduler;
        let is_under = move |leaf: QueueIx| scheduler.plan.is_under(leaf, under);
        let mut leaves = Vec::from_iter(self.holders.iter().filter(|(leaf, _)| is_under(**leaf)));
        leaves.sort_by_cached_key(|(leaf, _)| Reverse(self.load(**leaf, Size::ZERO).to_bits()));
        let apps = leaves.into_iter().flat_map(|(_, apps)| {
            let mut apps = Vec::from_iter(apps.iter().map(|id| Reverse(self.rank(*id))));
            apps.sort_unstable();
            apps.into_iter().map(|rank| &scheduler.apps[&rank.0.2])
        });
        let newest = apps.flat_map(|app| {
            let of_kind =
                |kind| app.containers.values().rev().filter(move |it| it.key.kind == kind);
            of_kind(Kind::Opportunistic).chain(of_kind(Kind::Guaranteed))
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
            while self.victims.len() < MAX_OVER_CEILING
                && let excess = self.charged[queue].less(ceiling)
                && excess != Size::ZERO
                && let Some(victim) =
                    { self.candidates(queue).find(|it| excess.less(it.size) != excess) }
            {
                self.take(victim, 1);
            }
        }
    }

    fn serve_claims(&mut self) {
        let (scheduler, mut claims) = (self.scheduler, BTreeMap::<QueueIx, Vec<Claim>>::new());
        for (leaf, account) in self.partition.accounts.iter().enumerate() {
            for (line, ranks) in account.lines.iter().filter(|it| it.0.kind != Kind::Opportunistic)
            {
                for rank in ranks.iter().take(MAX_CLAIMS) {
                    let app = &scheduler.apps[&rank.app];
                    let keys = &app.lines[&(self.label, line.clone())];
                    let counts = keys.iter().take(MAX_CLAIMS).map(|key| app.asks[key].count);
                    let (left, key) = (
                        counts.fold(0, u32::saturating_add),
                        *keys.first().expect("it wants more"),
                    );
                    let claim = Claim { app: rank.app, leaf, key, line: line.clone(), left };
                    claims.entry(leaf).or_default().push(claim);
                }
            }
        }
        let (mut failures, mut served) = (vec![0; self.used.len()], 0);
        while served < MAX_CLAIMS
            && let Some(leaf) = claims.keys().copied().min_by_key(|leaf| self.loads_down_to(*leaf))
        {
            let list = claims.get_mut(&leaf).expect("it was just found");
            let first = (0..list.len()).min_by_key(|at| (self.rank(list[*at].app), list[*at].key));
            let first = first.expect("no list is empty");
            let claim = &mut list[first];
            let more = self.served.get(&(leaf, claim.line.clone())).copied().unwrap_or(0);
            if scheduler.quota(self.label, leaf, &claim.line, more).is_some() {
                let line = claim.line.clone();
                list.retain(|other| other.line != line);
            } else if self.serve(claim) {
                self.served.insert((leaf, claim.line.clone()), more + 1);
                (claim.left, served) = (claim.left - 1, served + 1);
                list.retain(|claim| claim.left > 0);
            } else {
                list.swap_remove(first);
                failures[leaf] += 1;
            }
            if list.is_empty() || failures[leaf] == MAX_FAILURES_IN_QUEUE {
                claims.remove(&leaf);
            }
        }
    }

    /// Orders queues as a search from the root meets them.
    fn loads_down_to(&self, leaf: QueueIx) -> Vec<(u64, QueueIx)> {
        let load = |queue| (self.load(queue, Size::ZERO).to_bits(), queue);
        let mut loads = Vec::from_iter(self.scheduler.plan.upward(leaf).map(load));
        loads.reverse();
        loads
    }

    /// Makes room for one container, or changes nothing.
    fn serve(&mut self, claim: &Claim) -> bool {
        let (scheduler, size) = (self.scheduler, claim.line.size);
        let app = &scheduler.apps[&claim.app];
        let will_do = |ix: &NodeIx| {
            let node = &scheduler.nodes[*ix];
            size.fits_in(node.capacity.less(node.masters)) && app.accepts(claim.key, node)
        };
        let reserved = self.partition.reservations.iter().filter(|it| it.app == claim.app);
        let roomy = reserved.map(|it| it.node).chain(self.free.keys().copied());
        let roomy = roomy.chain(self.partition.room.fitting(size).take(MAX_CLAIMS));
        if let Some(node) = { roomy.filter(|ix| size.fits_in(self.free(*ix))).find(will_do) } {
            return self.serve_on(claim, node);
        }
        let mut nodes = Vec::new();
        for victim in self.candidates(ROOT).take(self.victims.len() + 16 * MAX_CANDIDATES) {
            let frees_room = victim.key.kind == Kind::Guaranteed && self.may_take(claim, victim);
            if frees_room && !nodes.contains(&victim.node) && will_do(&victim.node) {
                nodes.push(victim.node);
                if size.fits_in(self.free(victim.node) + victim.size)
                    || nodes.len() == MAX_CANDIDATES
                {
                    // One container is better to take than several.
                    nodes.rotate_right(1);
                    break;
                }
            }
        }
        nodes.into_iter().any(|node| self.serve_on(claim, node))
    }

    fn serve_on(&mut self, claim: &Claim, node: NodeIx) -> bool {
        let (scheduler, size, mut taken) = (self.scheduler, claim.line.size, Vec::new());
        loop {
            let lack = size.less(self.free(node));
            let victim = if lack != Size::ZERO {
                let there = scheduler.nodes[node]
                    .containers
                    .iter()
                    .filter_map(|id| scheduler.container(*id));
                let helps =
                    |it: &&Container| it.key.kind == Kind::Guaranteed && lack.less(it.size) != lack;
                let fair_game = there
                    .filter(helps)
                    .filter(|it| !self.is_spared(it) && self.may_take(claim, it));
                fair_game.max_by_key(|it| {
                    let load = self.load(self.leaf_of(it), Size::ZERO).to_bits();
                    (
                        scheduler.marked.contains_key(&it.id),
                        load,
                        self.rank(it.id.application()),
                        it.id,
                    )
                })
            } else if let Some(queue) = self.full_queue(claim.leaf, size) {
                self.candidates(queue).take(16 * MAX_CANDIDATES).find(|it| self.may_take(claim, it))
            } else {
                self.charge(claim.app, claim.key.kind, node, size);
                self.targets.extend((!taken.is_empty()).then_some((node, claim.app)));
                return true;
            };
            let Some(victim) = victim else {
                taken.into_iter().for_each(|victim| self.take(victim, -1));
                return false;
            };
            self.take(victim, 1);
            taken.push(victim);
        }
    }

    fn may_take(&self, claim: &Claim, victim: &Container) -> bool {
        let (plan, leaf, owner) =
            (&self.scheduler.plan, self.leaf_of(victim), victim.id.application());
        let (gain, loss) = (claim.line.size, victim.size * -1);
        if victim.is_borrowed {
            return true;
        }
        if leaf != claim.leaf {
            // Their shares are compared where their branches part.
            let branch =
                |of, other| plan.upward(of).take_while(|it| !plan.is_under(other, *it)).last();
            let (Some(poor), Some(rich)) = (branch(claim.leaf, leaf), branch(leaf, claim.leaf))
            else {
                return false;
            };
            let (before, rich_after) = (self.load(poor, Size::ZERO), self.load(rich, loss));
            let is_owed =
                before < 1.0 - SLACK && self.partition.accounts[poor].share.guarantee > 0.0;
            let has_spare = |queue| self.load(queue, Size::ZERO) > 1.0 + SLACK;
            let stays_owed = self.load(poor, gain) <= 1.0 + SLACK && before < rich_after;
            let is_rich =
                has_spare(rich) && has_spare(leaf) && (rich_after >= 1.0 - SLACK || stays_owed);
            return is_owed && (is_rich || victim.key.kind == Kind::Opportunistic);
        }
        let queue = &plan.queues[leaf];
        if owner == claim.app || queue.is_protected_within {
            return false;
        }
        let priority = |id| self.scheduler.apps[&id].rank.priority.0;
        if priority(owner) != priority(claim.app) || !queue.is_fair {
            return priority(owner) < priority(claim.app);
        }
        let (has, left) = (self.tasks(claim.app), self.tasks(owner) + loss);
        let share = |size: Size| size.share_of(self.scheduler.total);
        // Each may keep one task, and each is owed one, however large.
        match victim.key.kind {
            Kind::Opportunistic => has == Size::ZERO || share(has) < share(self.tasks(owner)),
            _ => {
                left != Size::ZERO
                    && (has == Size::ZERO
                        || share(has + gain) <= share(left) + SLACK && share(has) < share(left))
            }
        }
    }
}
