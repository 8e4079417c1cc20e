//! The replicas that one NameNode has yet to hear about.
//!
//! It names them, and the report takes their state as it is by then. So changes cannot
//! overtake each other, and many to one replica cost one line.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;

use crate::lock;

/// A NameNode that is further behind gets a full report.
const MAX_CHANGES: usize = 1 << 18;

#[derive(Default)]
pub struct Changes {
    /// By block id and volume, the stamp to give if the replica is gone.
    pub replicas: BTreeMap<(u64, u16), u64>,
    pub failed_copies: BTreeSet<u64>,
}

#[derive(Default)]
pub struct Feed {
    /// `None` while a full report is due.
    changes: Mutex<Option<Changes>>,
    grown: Notify,
}

/// One feed for each NameNode, for as long as its link holds it.
#[derive(Default)]
pub struct Feeds(Mutex<Vec<Weak<Feed>>>);

impl Feeds {
    pub fn add(&self) -> Arc<Feed> {
        let (feed, mut all) = (Arc::default(), lock(&self.0));
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&feed));
        feed
    }

    pub fn each(&self, act: impl Fn(&Feed)) {
        lock(&self.0).iter().filter_map(Weak::upgrade).for_each(|feed| act(&feed));
    }
}

impl Feed {
    /// Starts afresh, just before a full report.
    pub fn open(&self) {
        *lock(&self.changes) = Some(Changes::default());
    }

    /// Makes a full report due.
    pub fn close(&self) {
        *lock(&self.changes) = None;
        self.grown.notify_one();
    }

    pub fn add(&self, add: impl FnOnce(&mut Changes)) {
        let mut changes = lock(&self.changes);
        changes.as_mut().map(add);
        changes
            .take_if(|changes| changes.replicas.len() + changes.failed_copies.len() > MAX_CHANGES);
        drop(changes);
        self.grown.notify_one();
    }

    /// Waits for changes. `None` if a full report is due.
    pub async fn take(&self) -> Option<Changes> {
        loop {
            let changes = std::mem::take(lock(&self.changes).as_mut()?);
            if !changes.replicas.is_empty() || !changes.failed_copies.is_empty() {
                return Some(changes);
            }
            self.grown.notified().await;
        }
    }
}
