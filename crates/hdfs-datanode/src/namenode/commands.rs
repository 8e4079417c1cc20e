//! Carrying out what the leader asks, a few things of each kind at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use howdah_hdfs_protocol::proto::{Block, Commands, Copy, Recovery};
use tokio::sync::{RwLock, Semaphore};

use super::{Link, recovery};
use crate::replica::Replica;
use crate::transfer::copy::replicate;

const MAX_WAITING: usize = 4096;
const DELETIONS_PER_JOB: usize = 256;

/// Runs some jobs at once, and lets a bounded number wait.
struct Lane {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Lane {
    fn new(width: usize) -> Self {
        Self {
            admitted: Arc::new(Semaphore::new(MAX_WAITING)),
            running: Arc::new(Semaphore::new(width)),
        }
    }

    /// Says whether there was room.
    fn start(&self, job: impl Future<Output = ()> + Send + 'static) -> bool {
        let (Ok(place), running) =
            (self.admitted.clone().try_acquire_owned(), self.running.clone())
        else {
            return false;
        };
        tokio::spawn(async move {
            let _held = (place, running.acquire().await);
            job.await;
        });
        true
    }
}

/// Shared by the links to all members.
pub struct Executor {
    highest_term: AtomicU64,
    /// Shared by the deletions that have passed the check of their term.
    deleting: RwLock<()>,
    deletions: Lane,
    copies: Lane,
    recoveries: Lane,
}

impl Default for Executor {
    fn default() -> Self {
        Self {
            highest_term: AtomicU64::new(0),
            deleting: RwLock::new(()),
            deletions: Lane::new(4),
            copies: Lane::new(8),
            recoveries: Lane::new(32),
        }
    }
}

impl Executor {
    /// Returns once no order of an earlier term can delete anything more.
    pub async fn enter(&self, term: u64) {
        self.highest_term.fetch_max(term, SeqCst);
        drop(self.deleting.write().await);
    }
}

impl Link {
    pub(super) fn obey(self: &Arc<Self>, session: u64, commands: Commands) {
        let (executor, Some(term)) = (&self.executor, commands.term) else {
            return self.tell_of(commands.members, false);
        };
        if executor.highest_term.fetch_max(term, SeqCst) > term {
            return tracing::debug!(
                "ignored the NameNode at {}, whose term {term} is over",
                self.client.address()
            );
        }
        // A NameNode that numbers no answers names no members either.
        self.tell_of(commands.members, commands.serial.is_some());
        for blocks in commands.deletions.chunks(DELETIONS_PER_JOB) {
            if !executor.deletions.start(self.clone().delete(term, blocks.into())) {
                blocks.iter().for_each(|block| self.report_as_it_is(block));
            }
        }
        for copy in commands.copies {
            let id = copy.block.id;
            if !executor.copies.start(self.clone().copy(copy)) {
                self.report_failed_copy(id);
            }
        }
        for recovery in commands.recoveries {
            // The NameNode asks again for one that comes to nothing.
            executor.recoveries.start(self.clone().recover(session, recovery));
        }
    }

    async fn delete(self: Arc<Self>, term: u64, blocks: Vec<Block>) {
        let link = self.clone();
        let work = async move || {
            for block in &blocks {
                // A new leader may have come while this waited.
                let _deleting = link.executor.deleting.read().await;
                if link.executor.highest_term.load(SeqCst) == term {
                    let Err(error) = link.node.store.delete(block.id, block.generation_stamp).await
                    else {
                        continue;
                    };
                    tracing::debug!("did not delete blk_{}: {error}", block.id.cast_signed());
                }
                link.report_as_it_is(block);
            }
        };
        let _ = self.node.workers.spawn("delete", work).await;
    }

    /// A replica that is not here counts as deleted from the first sound disk.
    fn report_as_it_is(&self, block: &Block) {
        let store = &self.node.store;
        let absent = || {
            Some(Replica {
                stamp: block.generation_stamp,
                volume: store.sound_volumes().next()?.index,
                ..Default::default()
            })
        };
        if let Some(replica) = store.get(block.id).or_else(absent) {
            store.announce(block.id, &replica);
        }
    }

    async fn copy(self: Arc<Self>, copy: Copy) {
        let (node, block) = (self.node.clone(), copy.block);
        let copied =
            self.node.workers.spawn("copy", async move || replicate(&node, &copy).await).await;
        if let Err(error) = copied.flatten() {
            tracing::warn!(
                "a copy of blk_{}_{} has failed: {error}",
                block.id.cast_signed(),
                block.generation_stamp
            );
            // The NameNode may have the wrong idea of this replica.
            self.report_as_it_is(&block);
            self.report_failed_copy(block.id);
        }
    }

    fn report_failed_copy(&self, id: u64) {
        self.feed.add(|changes| _ = changes.failed_copies.insert(id));
    }

    async fn recover(self: Arc<Self>, session: u64, recovery: Recovery) {
        let (id, recovery_id) = (recovery.block.id.cast_signed(), recovery.recovery_id);
        let committed = async {
            let commit = recovery::lead(&self.node, session, &recovery).await?;
            self.client
                .call(&commit)
                .await
                .map(|_| commit.block.length_bytes)
                .map_err(|error| error.to_string())
        };
        match committed.await {
            Ok(length_bytes) => {
                tracing::info!("recovered blk_{id}_{recovery_id} with {length_bytes} bytes")
            }
            Err(cause) => tracing::warn!(
                "recovery {recovery_id} of blk_{id} has failed, and awaits another try: {cause}"
            ),
        }
    }
}
