//! Changes to containers that have been granted.
//!
//! A change that needs no more room is made at once. One that does waits on its node, ahead of
//! new containers, and for a while holds the room that comes free there.

use howdah_yarn_protocol::proto::{ContainerId, UpdateType};

use super::accounts::Line;
use super::reservations::PATIENCE;
use super::{Container, Decision, Kind, Millis, NodeIx, Scheduler};
use crate::Size;

pub(super) struct Growth {
    change: UpdateType,
    node: NodeIx,
    size: Size,
    held: Size,
    held_until: Millis,
}

impl Scheduler {
    /// `size` is what the container is to have. The caller has checked that the change is one.
    pub(crate) fn update(&mut self, id: ContainerId, change: UpdateType, size: Size) {
        let container = *self.container(id).expect("the container lives");
        let needs_room = match change {
            UpdateType::IncreaseResource | UpdateType::PromoteExecutionType => true,
            UpdateType::DecreaseResource | UpdateType::DemoteExecutionType => false,
        };
        if !needs_room {
            return self.change(id, change, size);
        }
        let (node, more) = (&self.nodes[container.node], needed(&container, change, size));
        let is_worth_holding =
            more.fits_in(node.capacity.less(node.masters)) && self.may_grow(&container, size);
        let held = more * is_worth_holding.into();
        let growth =
            Growth { change, node: container.node, size, held, held_until: self.now + PATIENCE };
        self.growths.insert(id, growth);
        self.changes += 1;
        self.nodes[container.node].held += held;
        self.index(container.node);
        self.eased.insert(container.node);
    }

    pub(crate) fn is_growing(&self, id: ContainerId) -> bool {
        self.growths.contains_key(&id)
    }

    fn change(&mut self, id: ContainerId, change: UpdateType, size: Size) {
        let container = self.amend(id, |container| {
            (container.size, container.version) = (size, container.version.saturating_add(1));
            match change {
                UpdateType::PromoteExecutionType => container.key.kind = Kind::Guaranteed,
                UpdateType::DemoteExecutionType => container.key.kind = Kind::Opportunistic,
                _ => {}
            }
        });
        self.decisions.push(Decision::Updated(container, change));
    }

    fn may_grow(&self, container: &Container, size: Size) -> bool {
        let (app, label) =
            (&self.apps[&container.id.application()], self.nodes[container.node].label);
        let line = Line {
            kind: Kind::Guaranteed,
            size: size.less(container.size),
            user: app.user.clone(),
        };
        line.size == Size::ZERO
            || self.full_queue(label, app.queue, line.size, true).is_none()
                && self.quota(label, app.queue, &line, 0).is_none()
    }

    pub(super) fn grow_containers(&mut self) {
        for ix in std::mem::take(&mut self.eased) {
            let growing = self.nodes[ix].containers.iter().filter(|id| self.is_growing(**id));
            for id in Vec::from_iter(growing.copied()) {
                let Growth { change, size, .. } = self.growths[&id];
                let container = self.container(id).expect("a container that grows lives");
                let has_room = needed(container, change, size).fits_in(self.nodes[ix].free());
                if has_room && self.may_grow(container, size) {
                    self.cancel_growth(id);
                    self.change(id, change, size);
                }
            }
        }
    }

    pub(crate) fn cancel_growth(&mut self, id: ContainerId) {
        if let Some(growth) = self.growths.remove(&id) {
            self.nodes[growth.node].held -= growth.held;
            self.index(growth.node);
        }
    }

    /// A queue's limits may have eased with no change on the node.
    pub(super) fn review_growths(&mut self) {
        for growth in self.growths.values_mut() {
            self.eased.insert(growth.node);
            if growth.held_until <= self.now {
                self.nodes[growth.node].held -= std::mem::take(&mut growth.held);
            }
        }
        self.eased.clone().into_iter().for_each(|node| self.index(node));
    }
}

/// How much more of its node's room a container takes.
fn needed(container: &Container, change: UpdateType, size: Size) -> Size {
    match (change, container.key.kind) {
        (UpdateType::PromoteExecutionType, _) => size,
        (_, Kind::Opportunistic) => Size::ZERO,
        _ => size.less(container.size),
    }
}
