//! The search for the next container to grant.

use howdah_yarn_protocol::proto::{ApplicationId, ContainerId};

use super::accounts::{Line, Rank};
use super::{AskKey, Container, Decision, Kind, LabelIx, NodeIx, Scheduler};
use crate::queues::{QueueIx, ROOT};

/// One pass over those who wait.
#[derive(Clone, Copy)]
struct Round {
    /// The label that they ask for, and that of the nodes on offer. These differ in a loan.
    asked: LabelIx,
    offered: LabelIx,
    is_opportunistic: bool,
}

/// An application's ask. The lowest has its turn first.
pub(super) type Turn = (Rank, AskKey);

impl Scheduler {
    pub(super) fn grant_all(&mut self) {
        self.grow_containers();
        for label in 0..self.partitions.len() {
            self.honour_reservations(label);
            self.play(Round { asked: label, offered: label, is_opportunistic: false });
        }
        for label in 0..self.partitions.len() {
            let partition = &self.partitions[label];
            if !partition.is_exclusive && partition.wanted.is_empty() {
                self.play(Round { asked: 0, offered: label, is_opportunistic: false });
            }
            self.play(Round { asked: label, offered: label, is_opportunistic: true });
        }
        self.changes_searched = self.changes;
    }

    fn play(&mut self, round: Round) {
        let mut passed = Vec::new();
        while self.may_fit(round)
            && let Some(((rank, key), node)) = self.search(round, ROOT, &mut passed)
        {
            let is_loan = round.asked != round.offered;
            // Before anyone is overtaken, they may set this node's room aside.
            if is_loan || round.is_opportunistic || !self.reserve(&passed, node) {
                self.grant(rank.app, key, node, is_loan);
            }
            passed.clear();
        }
    }

    /// Spares a search on a cluster that is full.
    fn may_fit(&self, round: Round) -> bool {
        let (asked, offered) = (&self.partitions[round.asked], &self.partitions[round.offered]);
        if round.is_opportunistic {
            return asked.accounts[ROOT].waiting[1] > 0 && !offered.shortest.is_empty();
        }
        asked.wanted.keys().any(|size| offered.room.fitting(*size).next().is_some())
    }

    /// The first ask under a queue that can be granted. Those before it are added to `passed`.
    fn search(
        &self,
        round: Round,
        queue: QueueIx,
        passed: &mut Vec<Turn>,
    ) -> Option<(Turn, NodeIx)> {
        let (asked, offered) = (&self.partitions[round.asked], &self.partitions[round.offered]);
        let children = &self.plan.queues[queue].children;
        if children.is_empty() {
            return self.search_leaf(round, queue, passed);
        }
        let waits = |child: &&QueueIx| {
            asked.accounts[**child].waiting[usize::from(round.is_opportunistic)] > 0
        };
        let load = |&child: &QueueIx| {
            let account = &offered.accounts[child];
            let load = match round.is_opportunistic {
                true => offered.load(child, account.used + account.opportunistic),
                false => offered.load(child, account.used),
            };
            (load.to_bits(), child)
        };
        let mut children = Vec::from_iter(children.iter().filter(waits).map(load));
        children.sort_unstable();
        children.into_iter().find_map(|(_, child)| self.search(round, child, passed))
    }

    fn search_leaf(
        &self,
        round: Round,
        leaf: QueueIx,
        passed: &mut Vec<Turn>,
    ) -> Option<(Turn, NodeIx)> {
        let (is_loan, room) = (round.asked != round.offered, &self.partitions[round.offered].room);
        let (mut best, mut stuck) = (None::<(Turn, NodeIx)>, Vec::new());
        let turns = |line: &Line, rank: Rank| {
            let keys = &self.apps[&rank.app].lines[&(round.asked, line.clone())];
            keys.iter().map(move |key| (rank, *key))
        };
        // The line with the best rank first: if that is served, the others need no look.
        let mut lines = Vec::from_iter(&self.partitions[round.asked].accounts[leaf].lines);
        lines.sort_unstable_by_key(|(line, ranks)| (ranks.first(), *line));
        for (line, ranks) in lines {
            if best.is_some_and(|((rank, _), _)| Some(&rank) < ranks.first()) {
                break;
            }
            let is_barred = match is_loan {
                true => line.kind == Kind::Master,
                false => self.quota(round.asked, leaf, line, 0).is_some(),
            };
            if is_barred || (line.kind == Kind::Opportunistic) != round.is_opportunistic {
                continue;
            }
            let is_full = self.full_queue(round.offered, leaf, line.size, true).is_some();
            let has_room = round.is_opportunistic || room.fitting(line.size).next().is_some();
            let bound = best.map(|(turn, _)| turn);
            let in_order = ranks.iter().take_while(|rank| bound.is_none_or(|it| **rank <= it.0));
            let in_order = in_order.flat_map(|rank| turns(line, *rank));
            for (at, turn) in
                in_order.take_while(|turn| bound.is_none_or(|it| *turn < it)).enumerate()
            {
                let place = || self.place(&self.apps[&turn.0.app], turn.1, round.offered);
                if let Some(node) = (has_room && !is_full).then(place).flatten() {
                    best = Some((turn, node));
                    break;
                }
                stuck.extend((at == 0).then_some((turn, is_full)));
                if is_full || !has_room {
                    break;
                }
            }
        }
        stuck.sort_unstable();
        // A ceiling is filled only by those under it, so nobody else overtakes one that it stops.
        let is_overtaken =
            |(turn, is_full): &(Turn, bool)| best.map_or(!is_full, |it| *turn < it.0);
        passed.extend(stuck.into_iter().filter(is_overtaken).map(|(turn, _)| turn));
        best
    }

    pub(super) fn grant(
        &mut self,
        id: ApplicationId,
        key: AskKey,
        node: NodeIx,
        is_borrowed: bool,
    ) {
        self.unreserve(|reservation| (reservation.app, reservation.key) == (id, key));
        let (epoch, created_millis) = (self.epoch << ContainerId::SERIAL_BITS, self.wall);
        let app = self.app_mut(id);
        app.last_serial += 1;
        let container = Container {
            id: ContainerId { app_attempt_id: app.attempt, id: epoch | app.last_serial },
            node,
            size: app.asks[&key].size,
            key,
            version: 0,
            created_millis,
            is_waiting: true,
            is_borrowed,
            is_relaxed: app.asks[&key].is_relaxed,
        };
        let has_room = container.size.fits_in(self.nodes[node].free());
        assert!(has_room || key.kind == Kind::Opportunistic, "a node is not overcommitted");
        let (label, leaf) = (self.nodes[node].label, self.apps[&id].queue);
        assert!(self.full_queue(label, leaf, container.size, false).is_none(), "a ceiling holds");
        self.count_down(id, key, node);
        self.adopt(container);
        self.decisions.push(Decision::Granted(container));
    }
}
