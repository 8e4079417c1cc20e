//! Making room for those who wait. Nobody takes from one who could then take it back.

use std::collections::BTreeMap;

use howdah_yarn_protocol::proto::ApplicationId;

use super::{MAX_CANDIDATES, Trial};
use crate::Size;
use crate::queues::{QueueIx, ROOT};
use crate::scheduler::{AskKey, Container, Kind, Line, NodeIx};

const MAX_CLAIMS: usize = 256;
const MAX_FAILURES_IN_QUEUE: usize = 8;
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

impl Trial<'_> {
    pub(super) fn serve_claims(&mut self) {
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
        for victim in
            self.candidates(ROOT, Some(claim.leaf)).take(self.victims.len() + 16 * MAX_CANDIDATES)
        {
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
                self.candidates(queue, Some(claim.leaf))
                    .take(16 * MAX_CANDIDATES)
                    .find(|it| self.may_take(claim, it))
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
