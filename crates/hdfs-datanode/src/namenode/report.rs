//! Telling a NameNode of every replica, and then of each change.

use std::collections::BTreeMap;

use howdah_hdfs_protocol::proto::{ReplicaState, Replicas, Report};

use super::{Break, Link};
use crate::replica::Replica;
use crate::storage::{SHARDS, Store};

/// A NameNode takes this many in a few milliseconds.
const REPORT_REPLICAS: usize = 16_384;

#[derive(Default)]
struct Draft {
    /// By whether they exist, and their volume. Deletions come first, for a replica may have
    /// left one disk for another.
    lists: BTreeMap<(bool, u16), Replicas>,
    replicas: usize,
}

impl Draft {
    fn add(&mut self, id: u64, replica: &Replica, state: ReplicaState) {
        let list = self.lists.entry((state != ReplicaState::Deleted, replica.volume)).or_default();
        list.ids.push(id);
        list.generation_stamps.push(replica.stamp);
        list.lengths_bytes.push(replica.length_bytes);
        list.states.push(state.into());
        self.replicas += 1;
    }

    fn take(&mut self, store: &Store, session: u64) -> Report {
        let lists = std::mem::take(self).lists.into_iter();
        let storages = lists.map(|((_, volume), list)| Replicas {
            storage_uuid: store.volumes[usize::from(volume)].uuid.clone(),
            ..list
        });
        Report { session, storages: storages.collect(), ..Default::default() }
    }
}

impl Link {
    pub(super) async fn report(&self, session: u64) -> Result<!, Break> {
        let (store, mut draft) = (&self.node.store, Draft::default());
        self.feed.open();
        for (id, replica) in (0..SHARDS).flat_map(|shard| store.shard(shard)) {
            draft.add(id, &replica, replica.reported_state());
            self.send_if_full(&mut draft, session).await?;
        }
        self.send(Report { ends_full_report: true, ..draft.take(store, session) }).await?;
        store.metrics.full_reports.add(1);
        loop {
            let changes = self.feed.take().await.ok_or(Break::FullReportDue)?;
            for ((id, volume), stamp) in changes.replicas {
                let found = store.get(id);
                if found.is_none_or(|replica| replica.volume != volume) {
                    draft.add(
                        id,
                        &Replica { stamp, volume, ..Default::default() },
                        ReplicaState::Deleted,
                    );
                }
                if let Some(replica) = found {
                    draft.add(id, &replica, replica.reported_state());
                }
                self.send_if_full(&mut draft, session).await?;
            }
            let failed_copies = changes.failed_copies.into_iter().collect();
            self.send(Report { failed_copies, ..draft.take(store, session) }).await?;
            store.metrics.change_reports.add(1);
        }
    }

    async fn send_if_full(&self, draft: &mut Draft, session: u64) -> Result<(), Break> {
        if draft.replicas < REPORT_REPLICAS {
            return Ok(());
        }
        self.send(draft.take(&self.node.store, session)).await
    }

    async fn send(&self, report: Report) -> Result<(), Break> {
        self.insist(|| report.clone()).await.map(drop)
    }
}
