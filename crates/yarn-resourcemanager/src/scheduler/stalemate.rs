//! Masters that wait for room which only their own end could make.
//!
//! An application is stalled while its master runs, it has no task, and it lacks room for one.
//! If stalled masters are all that stands in the way, waiting cannot help. The newest then give
//! way to the oldest. They have no task to lose, and they start again without blame.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use howdah_yarn_protocol::proto::ContainerId;

use super::{Container, Kind, Millis, NodeIx, Obstacle, Scheduler};
use crate::Size;

/// For a node that is restarting, or a master that asks in steps.
const PATIENCE: Millis = 5_000;
const INTERVAL: Millis = 1_000;
/// How many of the oldest are looked at.
const MAX_CLAIMANTS: usize = 32;

impl Scheduler {
    /// Gives masters that must end, for the caller to release.
    pub(super) fn break_stalemate(&mut self) -> Vec<ContainerId> {
        if self.grace.is_none() || self.now < self.stalls_checked + INTERVAL {
            return Vec::new();
        }
        self.stalls_checked = self.now;
        let mut stalled = self.stalled_masters();
        stalled.sort_unstable_by_key(|master| self.apps[&master.id.application()].rank);
        let since = |master: &Container| *self.stalls.get(&master.id).unwrap_or(&self.now);
        self.stalls = stalled.iter().map(|master| (master.id, since(master))).collect();
        stalled.retain(|master| self.now >= self.stalls[&master.id] + PATIENCE);
        let victims = |at| self.in_the_way(&stalled, at).filter(|it| !it.is_empty());
        (0..stalled.len().min(MAX_CLAIMANTS)).find_map(victims).unwrap_or_default()
    }

    fn stalled_masters(&self) -> Vec<Container> {
        let idle = self.apps.iter().filter(|(_, app)| app.tasks == Size::ZERO);
        let stalled = idle.filter(|(id, app)| {
            !app.containers.is_empty()
                && matches!(self.obstacle(**id), Some((Obstacle::Room | Obstacle::Ceiling(_), ..)))
        });
        let all = stalled.flat_map(|(_, app)| app.containers());
        all.filter(|it| it.key.kind == Kind::Master).copied().collect()
    }

    /// The later of the stalled masters that must end before the one `at` can have a task.
    /// `None` if even that would not do.
    fn in_the_way(&self, stalled: &[Container], at: usize) -> Option<Vec<ContainerId>> {
        let id = stalled[at].id.application();
        let (app, (_, size, label)) = (&self.apps[&id], self.obstacle(id)?);
        let key = app.lines.values().filter_map(|keys| keys.first()).min()?;
        let queue_of = |master: &Container| self.apps[&master.id.application()].queue;
        let may_end = |master: &Container| !self.plan.queues[queue_of(master)].is_protected;
        // Takes the newest of `held` until `size` fits beside the rest.
        let clear = |room: Size, held: &[usize]| {
            let mut used = held.iter().fold(size, |sum, it| sum + stalled[*it].size);
            let mut later = held.iter().rev().filter(|it| **it > at && may_end(&stalled[**it]));
            let mut victims = Vec::new();
            while !used.fits_in(room) {
                used -= stalled[*victims.push_mut(*later.next()?)].size;
            }
            Some(victims)
        };
        let near = (0..stalled.len()).filter(|it| self.nodes[stalled[*it].node].label == label);
        let mut by_node = BTreeMap::<NodeIx, Vec<usize>>::new();
        near.clone().for_each(|it| by_node.entry(stalled[it].node).or_default().push(it));
        let nodes = self.nodes.iter().enumerate();
        let nodes = nodes.filter(|(_, node)| node.label == label && app.accepts(*key, node));
        let mut victims = nodes
            .filter_map(|(ix, node)| clear(node.capacity, by_node.get(&ix).map_or(&[], |it| it)))
            .min_by_key(|victims| (victims.len(), Reverse(victims.last().copied())))?;
        for queue in self.plan.upward(app.queue) {
            let Some(ceiling) = self.partitions[label].ceiling(queue) else { continue };
            let under =
                near.clone().filter(|it| self.plan.is_under(queue_of(&stalled[*it]), queue));
            let held = Vec::from_iter(under.filter(|it| !victims.contains(it)));
            victims.extend(clear(ceiling, &held)?);
        }
        Some(victims.into_iter().map(|it| stalled[it].id).collect())
    }
}
