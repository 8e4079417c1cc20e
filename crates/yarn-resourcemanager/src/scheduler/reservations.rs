//! Room set aside for a large container, so that a stream of small ones cannot starve it.
//!
//! An ask reserves only when another is about to overtake it, and on the node which that would
//! take. It is then charged to the node and to its queue's ceiling in advance.
//!
//! The containers in its way may themselves be waiting for the room that it holds. So a
//! reservation lapses in the end, and the next one of that application lasts twice as long.

use howdah_yarn_protocol::proto::ApplicationId;

use super::grants::Turn;
use super::{AskKey, LabelIx, Millis, NodeIx, Scheduler};
use crate::Size;

pub(super) const PATIENCE: Millis = 30_000;
/// After a lapse, others have the room for this long.
const PAUSE: Millis = 2_000;
/// For each label, and at most one for every four nodes.
const MAX_RESERVATIONS: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Reservation {
    pub app: ApplicationId,
    pub key: AskKey,
    pub node: NodeIx,
    size: Size,
    until: Millis,
}

impl Scheduler {
    /// Reserves on this node for the first of `passed` that could use it, if any.
    pub(super) fn reserve(&mut self, passed: &[Turn], ix: NodeIx) -> bool {
        let node = &self.nodes[ix];
        let (label, partition) = (node.label, &self.partitions[node.label]);
        let most = (partition.usable_nodes / 4).clamp(1, MAX_RESERVATIONS);
        if passed.is_empty() || partition.reservations.len() >= most || node.held != Size::ZERO {
            return false;
        }
        let reservation = |&(rank, key): &Turn| {
            let app = &self.apps[&rank.app];
            let size = app.asks[&key].size;
            // Masters outlast the wait.
            let fits_under = |queue: usize| {
                let masters = partition.accounts[queue].masters;
                partition.ceiling(queue).is_none_or(|ceiling| size.fits_in(ceiling.less(masters)))
            };
            let could_use = size.fits_in(node.capacity.less(node.masters))
                && self.now >= app.reserves_from
                && partition.reservations.iter().all(|other| other.app != rank.app)
                && app.accepts(key, node)
                && self.plan.upward(app.queue).all(fits_under);
            let until = self.now + (PATIENCE << app.lapses.min(16));
            could_use.then_some(Reservation { app: rank.app, key, node: ix, size, until })
        };
        let Some(reservation) = passed.iter().find_map(reservation) else { return false };
        self.partitions[label].reservations.push(reservation);
        self.hold(label, reservation, 1);
        true
    }

    /// Ends the reservations that `ends` picks.
    pub(super) fn unreserve(&mut self, ends: impl Fn(&Reservation) -> bool) {
        for label in 0..self.partitions.len() {
            while let Some(at) = self.partitions[label].reservations.iter().position(&ends) {
                let reservation = self.partitions[label].reservations.remove(at);
                self.hold(label, reservation, -1);
            }
        }
    }

    fn hold(&mut self, label: LabelIx, reservation: Reservation, sign: i64) {
        for queue in self.plan.upward(self.apps[&reservation.app].queue) {
            let account = &mut self.partitions[label].accounts[queue];
            account.reserved += reservation.size * sign;
            account.reservations += sign;
        }
        self.nodes[reservation.node].held += reservation.size * sign;
        self.index(reservation.node);
    }

    pub(super) fn honour_reservations(&mut self, label: LabelIx) {
        let is_ready = |it: &Reservation, this: &Self| {
            it.size.fits_in(this.nodes[it.node].free())
                && this.full_queue(label, this.apps[&it.app].queue, it.size, false).is_none()
        };
        while let Some(&ready) =
            self.partitions[label].reservations.iter().find(|it| is_ready(it, self))
        {
            let Reservation { app: id, key, node, size, .. } = ready;
            let app = &self.apps[&id];
            let line = super::Line { kind: key.kind, size, user: app.user.clone() };
            if app.accepts(key, &self.nodes[node])
                && self.quota(label, app.queue, &line, 0).is_none()
            {
                self.app_mut(id).lapses = 0;
                self.grant(id, key, node, false);
            } else {
                self.unreserve(|reservation| reservation.node == node);
            }
        }
    }

    pub(super) fn lapse_reservations(&mut self) {
        let now = self.now;
        for reservation in self.partitions.iter().flat_map(|it| &it.reservations) {
            if let Some(app) =
                self.apps.get_mut(&reservation.app).filter(|_| reservation.until <= now)
            {
                (app.lapses, app.reserves_from) = (app.lapses + 1, now + PAUSE);
            }
        }
        self.unreserve(|reservation| reservation.until <= now);
    }

    /// How many reservations an application has, and what they hold.
    pub(crate) fn reserved_by(&self, id: ApplicationId) -> (i32, Size) {
        let own = self.partitions.iter().flat_map(|it| &it.reservations).filter(|it| it.app == id);
        own.fold((0, Size::ZERO), |(count, size), it| (count + 1, size + it.size))
    }
}
