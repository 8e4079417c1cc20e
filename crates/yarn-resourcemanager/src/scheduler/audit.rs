//! For tests: works out every sum and index again, the slow way.

use std::collections::{BTreeMap, BTreeSet};

use super::{Container, Kind, Scheduler};
use crate::Size;

fn sum<'a>(containers: impl IntoIterator<Item = &'a &'a Container>, kinds: &[Kind]) -> Size {
    let of_kind = containers.into_iter().filter(|it| kinds.contains(&it.key.kind));
    of_kind.fold(Size::ZERO, |sum, container| sum + container.size)
}

impl Scheduler {
    pub(crate) fn audit(&self) {
        const FIRM: &[Kind] = &[Kind::Master, Kind::Guaranteed];
        let all = Vec::from_iter(self.apps.values().flat_map(|app| app.containers()));
        for (ix, node) in self.nodes.iter().enumerate() {
            let here = Vec::from_iter(all.iter().copied().filter(|it| it.node == ix));
            let mut listed = node.containers.clone();
            listed.retain(|id| here.iter().any(|it| it.id == *id));
            assert_eq!([listed.len(), node.containers.len()], [here.len(); 2]);
            assert_eq!(
                (node.used, node.opportunistic),
                (sum(&here, FIRM), sum(&here, &[Kind::Opportunistic]))
            );
            let queued =
                here.iter().filter(|it| it.key.kind == Kind::Opportunistic && it.is_waiting);
            assert_eq!(node.queued as usize, queued.count());
            let is_held = self.partitions[node.label].reservations.iter().any(|it| it.node == ix);
            assert!(node.held == Size::ZERO || is_held || !self.growths.is_empty());
            let is_found =
                self.partitions[node.label].room.fitting(Size::new(1, 1)).any(|it| it == ix);
            assert_eq!(
                is_found,
                node.is_usable && Size::new(1, 1).fits_in(node.free().less(node.held))
            );
        }
        for (label, partition) in self.partitions.iter().enumerate() {
            let usable = self.nodes.iter().filter(|node| node.label == label && node.is_usable);
            assert_eq!(partition.total, usable.fold(Size::ZERO, |sum, node| sum + node.capacity));
            for (queue, account) in partition.accounts.iter().enumerate() {
                let is_under = |it: &&Container| {
                    let leaf = self.apps[&it.id.application()].queue;
                    self.nodes[it.node].label == label && self.plan.is_under(leaf, queue)
                };
                let own = Vec::from_iter(all.iter().copied().filter(is_under));
                assert_eq!(
                    (account.used, account.masters),
                    (sum(&own, FIRM), sum(&own, &[Kind::Master]))
                );
                assert_eq!(account.opportunistic, sum(&own, &[Kind::Opportunistic]));
                assert_eq!(account.containers, own.len() as i64);
                assert_eq!(account.reserved == Size::ZERO, account.reservations == 0);
                let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
                for app in self.apps.values().filter(|app| app.queue == queue) {
                    for (key, ask) in
                        app.asks.iter().filter(|it| it.1.count > 0 && it.1.label == label)
                    {
                        let line =
                            super::Line { kind: key.kind, size: ask.size, user: app.user.clone() };
                        lines.entry(line).or_default().insert(app.rank);
                    }
                }
                assert_eq!(account.lines, lines);
            }
        }
        assert!(self.marked.keys().all(|id| self.container(*id).unwrap().key.kind != Kind::Master));
    }
}
