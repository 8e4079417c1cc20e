//! The tree of queues, as `capacity-scheduler.xml` describes it.
//!
//! A [`Plan`] never changes. Reloading makes a new one, so a bad file leaves the old one whole.

mod read;
mod timetable;

use std::collections::BTreeMap;

use crate::Size;
pub(crate) use timetable::Timetable;

/// The place of a queue in its plan.
pub type QueueIx = usize;
pub(crate) const ROOT: QueueIx = 0;

/// Every queue, with its shares at every time.
#[derive(Clone, Debug)]
pub struct Plan {
    /// A parent comes before its children.
    pub(crate) queues: Vec<Queue>,
    pub(crate) timetable: Timetable,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Queue {
    /// Such as `root.reports.daily`.
    pub path: String,
    pub parent: Option<QueueIx>,
    pub children: Vec<QueueIx>,
    /// By period of the timetable, and then by label.
    pub shares: Vec<BTreeMap<String, Share>>,
    pub is_stopped: bool,
    pub is_fair: bool,
    /// Its containers are never preempted.
    pub is_protected: bool,
    /// They are not preempted for its own applications.
    pub is_protected_within: bool,
    /// The least fraction of the queue that each waiting user may have.
    pub user_minimum: f64,
    /// The most that one user may have, in guarantees of the queue.
    pub user_factor: Option<f64>,
    /// The fraction of the ceiling that masters may have.
    pub master_share: f64,
    pub max_applications: usize,
    pub max_parallel: i64,
    pub largest: Size,
    /// `*` stands for all.
    pub labels: Vec<String>,
    pub default_label: String,
    pub default_priority: i32,
    pub max_lifetime_seconds: Option<i64>,
    pub default_lifetime_seconds: Option<i64>,
}

/// A queue's part of the nodes that have one label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share {
    /// These two are fractions of the parent's.
    pub capacity: f64,
    pub maximum: f64,
    /// These two are fractions of all those nodes.
    pub guarantee: f64,
    pub ceiling: f64,
    pub weight: Option<f64>,
}

impl Default for Share {
    fn default() -> Self {
        Self { capacity: 0.0, maximum: 1.0, guarantee: 0.0, ceiling: 1.0, weight: None }
    }
}

impl Queue {
    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    pub fn share(&self, period: usize, label: &str) -> Share {
        self.shares[period].get(label).copied().unwrap_or_default()
    }

    /// Its ceiling at the best of times.
    pub fn highest_ceiling(&self, label: &str) -> f64 {
        (0..self.shares.len()).map(|period| self.share(period, label).ceiling).fold(0.0, f64::max)
    }

    pub fn may_use(&self, label: &str) -> bool {
        label.is_empty() || self.labels.iter().any(|own| own == "*" || own == label)
    }
}

impl Plan {
    /// The queue with this path, or the only one with this name.
    pub fn find(&self, name: &str) -> Option<QueueIx> {
        let mut named = (0..self.queues.len()).filter(|&ix| self.queues[ix].name() == name);
        let only = named.next().filter(|_| named.next().is_none());
        self.queues.iter().position(|queue| queue.path == name).or(only)
    }

    /// The same, for a queue that may hold applications.
    pub(crate) fn leaf(&self, name: &str) -> Result<QueueIx, String> {
        self.find(name).filter(|&ix| self.queues[ix].children.is_empty()).ok_or_else(|| {
            let leaves = self.queues.iter().filter(|queue| queue.children.is_empty());
            let paths = Vec::from_iter(leaves.take(20).map(|queue| queue.path.as_str()));
            format!("no queue named {name:?} takes applications; choose from {}", paths.join(", "))
        })
    }

    /// A queue, and those above it.
    pub(crate) fn upward(&self, queue: QueueIx) -> impl Iterator<Item = QueueIx> {
        std::iter::successors(Some(queue), |&ix| self.queues[ix].parent)
    }

    pub(crate) fn is_under(&self, queue: QueueIx, above: QueueIx) -> bool {
        self.upward(queue).any(|ix| ix == above)
    }
}
