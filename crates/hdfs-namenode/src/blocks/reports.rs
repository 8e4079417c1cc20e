//! What DataNodes say, and what the namespace does, turned into where replicas are.

use std::time::Duration;

use howdah_hdfs_protocol::exceptions::UNREGISTERED_NODE;
use howdah_hdfs_protocol::proto::{self, Commands, Heartbeat, Register, ReplicaState, Report};
use howdah_rpc::Class;

use super::{BlockManager, Expected, NodeIndex, OddReplica, StorageIndex, Time};
use crate::Result;
use crate::namespace::{Block, BlockId, Change, Known, Namespace};

/// How long a pipeline's last replicas may take to be reported.
const PIPELINE_GRACE: Duration = Duration::from_secs(30);
const DELETIONS_PER_HEARTBEAT: usize = 5000;

impl OddReplica {
    pub(super) fn new(storage: StorageIndex, block: Block, state: ReplicaState) -> Self {
        Self { storage, stamp: block.stamp.into(), length_bytes: block.length_bytes, state }
    }

    fn is_good(&self, block: Block) -> bool {
        !block.open
            && (self.state, self.stamp, self.length_bytes)
                == (ReplicaState::Finalized, block.stamp.into(), block.length_bytes)
    }
}

/// Whether a replica of this block was written under a later namespace than this one.
fn is_future(namespace: &Namespace, id: BlockId) -> impl Fn(&OddReplica) -> bool + Copy {
    move |replica| {
        namespace.stamps.is_foreign(replica.stamp)
            || matches!(namespace.blocks.know(id), Known::Future)
    }
}

impl BlockManager {
    /// `term` is this member's, if it leads.
    pub fn register(
        &mut self,
        now: Time,
        term: Option<u64>,
        request: Register,
        rack: String,
    ) -> Result<u64> {
        let racks = self.nodes.by_rack.len();
        let session = self.nodes.register(now, request, rack)?;
        let node = self.nodes.in_session(session)?;
        self.nodes[node].term = term;
        self.give_up_copies(node);
        // With a second rack, blocks that are all on one come to need a copy.
        self.sweep_again |= racks == 1 && self.nodes.by_rack.len() > 1;
        Ok(session)
    }

    /// `term` is this member's, if it leads.
    pub fn heartbeat(
        &mut self,
        now: Time,
        term: Option<u64>,
        request: Heartbeat,
    ) -> Result<NodeIndex> {
        let index = self.nodes.in_session(request.session)?;
        let works = |uuid: &str| {
            request.storages.iter().any(|report| report.storage_uuid == uuid && !report.failed())
        };
        let storages = std::mem::take(&mut self.nodes[index].storages).into_iter();
        let (kept, lost): (Vec<_>, Vec<_>) =
            storages.partition(|&storage| works(&self.nodes.storages[storage as usize].uuid));
        for storage in lost {
            tracing::warn!(
                "the DataNode {} has lost a disk",
                self.nodes[index].id.transfer_address()
            );
            self.nodes.retire(storage);
        }
        let node = &mut self.nodes[index];
        (node.heard, node.storages, node.reports, node.xceivers) =
            (now, kept, request.storages, request.xceiver_count);
        // An earlier leader may have had it delete replicas, so it must report afresh.
        if term.is_some() && node.term != term {
            return Err(
                UNREGISTERED_NODE.with("this NameNode has begun to lead, and needs a full report")
            );
        }
        if request.heard_serial.is_some_and(|heard| heard != node.serial) {
            node.unsent_deletions = node.deletions.keys().copied().collect();
            self.give_up_copies(index);
        }
        Ok(index)
    }

    /// Drops the orders of an earlier term. What made them safe may have changed since, and the
    /// reports that are to come will show which are still needed.
    pub fn begin_term(&mut self, term: u64) {
        for index in 0..self.nodes.all().len() {
            let node = &mut self.nodes[index];
            if node.is_live() && node.term != Some(term) {
                (node.deletions, node.unsent_deletions, node.unsent_recoveries) =
                    Default::default();
                self.give_up_copies(index);
                self.nodes.wanted.insert(index);
            }
        }
    }

    /// For a node that may never have had the orders, or whose word of their failure may be lost.
    fn give_up_copies(&mut self, source: NodeIndex) {
        self.nodes[source].unsent_copies.clear();
        if self.nodes[source].copies_under_way > 0 {
            for id in self.expected.keys().copied().collect::<Vec<_>>() {
                self.stop_expecting(id, |expected| expected.source == Some(source));
            }
        }
    }

    /// The answer to a node's heartbeat.
    pub fn commands(&mut self, index: NodeIndex, term: Option<u64>, may_delete: bool) -> Commands {
        self.nodes.wanted.remove(&index);
        let node = &mut self.nodes[index];
        node.serial += 1;
        let serial = Some(node.serial);
        if term.is_none() {
            // The leader has given these orders, and they have been carried out.
            if node.unsent_deletions.len() > 2 * node.deletions.len() {
                node.unsent_deletions = node.deletions.keys().copied().collect();
            }
            return Commands { serial, ..Commands::default() };
        }
        let count = if may_delete && node.term == term {
            node.unsent_deletions.len().min(DELETIONS_PER_HEARTBEAT)
        } else {
            0
        };
        let ids = node.unsent_deletions.drain(node.unsent_deletions.len() - count..);
        let block = |id: BlockId| {
            Some(proto::Block {
                id: id.0,
                generation_stamp: *node.deletions.get(&id)?,
                length_bytes: 0,
            })
        };
        let deletions = ids.filter_map(block).collect();
        let (copies, recoveries) =
            (std::mem::take(&mut node.unsent_copies), std::mem::take(&mut node.unsent_recoveries));
        Commands { term, deletions, copies, recoveries, members: Vec::new(), serial }
    }

    pub fn report(&mut self, namespace: &Namespace, now: Time, report: &Report) -> Result<()> {
        let node = self.nodes.in_session(report.session)?;
        for replicas in &report.storages {
            let proto::Replicas { storage_uuid, ids, generation_stamps, lengths_bytes, states } =
                replicas;
            if [generation_stamps.len(), lengths_bytes.len(), states.len()] != [ids.len(); 3] {
                return Err(Class::BAD_ARGUMENT.with("the lists of a report differ in length"));
            }
            let mut own = self.nodes[node].storages.iter().copied();
            // A disk that has just failed has nothing more to tell.
            let Some(storage) =
                own.find(|&storage| self.nodes.storages[storage as usize].uuid == *storage_uuid)
            else {
                continue;
            };
            for (at, &id) in ids.iter().enumerate() {
                let state = states[at].try_into().unwrap_or(ReplicaState::Corrupt);
                let replica = OddReplica {
                    storage,
                    stamp: generation_stamps[at],
                    length_bytes: lengths_bytes[at],
                    state,
                };
                self.take_replica(namespace, node, BlockId(id), replica);
            }
        }
        for &id in &report.failed_copies {
            self.stop_expecting(BlockId(id), |expected| expected.source == Some(node));
        }
        if report.ends_full_report {
            let node = &mut self.nodes[node];
            (node.reporting, node.reported) = (false, now);
            // What it did not list, it has deleted.
            node.unsent_deletions.sort_unstable();
            node.deletions.retain(|id, _| node.unsent_deletions.binary_search(id).is_ok());
            std::mem::take(&mut node.earlier_storages)
                .into_iter()
                .for_each(|storage| self.nodes.retire(storage));
        }
        Ok(())
    }

    fn take_replica(
        &mut self,
        namespace: &Namespace,
        node: NodeIndex,
        id: BlockId,
        replica: OddReplica,
    ) {
        let block = namespace.blocks.get(id);
        self.forget(id, block.is_some(), |storage| storage.node == node);
        if let Some(stamp) = self.nodes[node].deletions.remove(&id)
            && replica.state != ReplicaState::Deleted
            && replica.stamp <= stamp
            && (block.is_none() || self.holders(id).next().is_some())
        {
            // The order may be on its way. Counting the replica now could get another deleted too.
            let node = &mut self.nodes[node];
            node.deletions.insert(id, stamp);
            node.unsent_deletions.extend(node.reporting.then_some(id));
            return;
        }
        if replica.state != ReplicaState::BeingWritten {
            self.stop_expecting(id, |expected| {
                expected.target == node && replica.state != ReplicaState::Deleted
            });
        }
        match block {
            _ if replica.state == ReplicaState::Deleted => {}
            Some(block) if replica.is_good(block) => {
                self.add_good(id, replica.storage);
                if self.future.is_empty() {
                    return self.weigh(namespace, block);
                }
            }
            _ => self.add_odd(id, replica),
        }
        self.judge(namespace, id);
    }

    /// A client could not read this node's replica.
    pub fn mark_corrupt(
        &mut self,
        namespace: &Namespace,
        named: &proto::ExtendedBlock,
        uuid: &str,
    ) {
        let block = namespace
            .blocks
            .get(BlockId(named.block_id))
            .filter(|block| u64::from(block.stamp) == named.generation_stamp);
        let (Some(block), Some(node)) = (block, self.nodes.named(uuid)) else { return };
        let Some(storage) = self
            .locations
            .of(block.id.row())
            .find(|&storage| self.nodes.holder(storage) == Some(node))
        else {
            return;
        };
        tracing::warn!(
            "a client found {named} damaged on {}",
            self.nodes[node].id.transfer_address()
        );
        self.take_replica(
            namespace,
            node,
            block.id,
            OddReplica::new(storage, block, ReplicaState::Corrupt),
        );
    }

    pub fn follow(&mut self, namespace: &Namespace, now: Time, change: &Change) {
        match *change {
            Change::Opened(id) | Change::Dropped(id) => {
                let block = namespace.blocks.get(id);
                for storage in self.locations.of(id.row()).collect::<Vec<_>>() {
                    self.remove_good(id, storage);
                    let (stamp, length_bytes) =
                        block.map_or((0, 0), |block| (block.stamp.into(), block.length_bytes));
                    self.add_odd(
                        id,
                        OddReplica { storage, stamp, length_bytes, state: ReplicaState::Finalized },
                    );
                }
                self.stop_expecting(id, |_| true);
                self.needs.iter_mut().for_each(|rows| rows.set(id.row(), false));
                self.judge(namespace, id);
            }
            Change::Closed(id, ref pipeline) => {
                self.promote(namespace, id);
                let writers = pipeline.iter().filter_map(|uuid| self.nodes.named(uuid));
                let late = writers.filter(|&node| {
                    self.nodes[node].is_live() && self.holders(id).all(|holder| holder != node)
                });
                let late: Vec<_> = late
                    .map(|target| Expected { source: None, target, deadline: now + PIPELINE_GRACE })
                    .collect();
                if !late.is_empty() {
                    self.expected.insert(id, late);
                }
                self.judge(namespace, id);
            }
            Change::Retargeted(id) => self.judge(namespace, id),
            Change::Recover(_) => {}
        }
    }

    /// Counts the odd replicas that have come to be good.
    fn promote(&mut self, namespace: &Namespace, id: BlockId) {
        let Some(block) = namespace.blocks.get(id) else { return };
        for replica in self.take_odd(id, |replica| replica.is_good(block)) {
            self.add_good(id, replica.storage);
        }
    }

    pub(super) fn judge(&mut self, namespace: &Namespace, id: BlockId) {
        self.future.remove(&id);
        let is_future = is_future(namespace, id);
        if self.odd.get(&id).is_some_and(|replicas| replicas.iter().any(is_future)) {
            self.future.insert(id);
        }
        match namespace.blocks.know(id) {
            Known::Living(block) => self.weigh(namespace, block),
            Known::Deleted => self.delete_odd(id, |replica| !is_future(replica), true),
            Known::Future => {}
        }
    }

    /// On the operator's word, deletes the replicas that the namespace knows nothing of.
    pub fn give_up_future(&mut self, namespace: &Namespace) {
        for id in std::mem::take(&mut self.future) {
            self.delete_odd(id, is_future(namespace, id), false);
        }
    }

    /// After the namespace has been replaced by an image, forgets all. Every node registers again.
    pub fn start_over(&mut self) {
        let mut nodes =
            super::Nodes::new(self.nodes.stale_after, self.nodes.dead_after, self.random.u64(..));
        nodes.hosts = std::mem::take(&mut self.nodes.hosts);
        *self = Self::new(nodes, self.random.u64(..));
    }

    /// The nodes with a good replica.
    pub(super) fn holders(&self, id: BlockId) -> impl Iterator<Item = NodeIndex> + Clone {
        self.locations.of(id.row()).filter_map(|storage| self.nodes.holder(storage))
    }

    pub(super) fn odd_of(&self, id: BlockId) -> impl Iterator<Item = (NodeIndex, &OddReplica)> {
        self.odd
            .get(&id)
            .into_iter()
            .flatten()
            .filter_map(|replica| Some((self.nodes.holder(replica.storage)?, replica)))
    }

    fn add_good(&mut self, id: BlockId, storage: StorageIndex) {
        self.locations.add(id.row(), storage);
        self.nodes.count(storage, 1);
    }

    pub(super) fn remove_good(&mut self, id: BlockId, storage: StorageIndex) {
        self.locations.remove(id.row(), storage);
        self.nodes.count(storage, -1);
    }

    fn add_odd(&mut self, id: BlockId, replica: OddReplica) {
        self.odd.entry(id).or_default().push(replica);
        self.nodes.count(replica.storage, 1);
    }

    fn take_odd(
        &mut self,
        id: BlockId,
        mut chosen: impl FnMut(&OddReplica) -> bool,
    ) -> Vec<OddReplica> {
        let Some(replicas) = self.odd.get_mut(&id) else { return Vec::new() };
        let taken: Vec<_> = replicas.extract_if(.., |replica| chosen(replica)).collect();
        if replicas.is_empty() {
            self.odd.remove(&id);
            self.future.remove(&id);
        }
        taken.iter().for_each(|replica| self.nodes.count(replica.storage, -1));
        taken
    }

    /// Drops what is known of a block's replicas on the chosen disks. `living` says whether the row is still the block's.
    pub(super) fn forget(
        &mut self,
        id: BlockId,
        living: bool,
        chosen: impl Fn(&super::nodes::Storage) -> bool,
    ) {
        let is_chosen =
            |nodes: &super::Nodes, storage: StorageIndex| chosen(&nodes.storages[storage as usize]);
        while let Some(storage) = living
            .then(|| self.locations.of(id.row()).find(|&storage| is_chosen(&self.nodes, storage)))
            .flatten()
        {
            self.remove_good(id, storage);
        }
        let odd = self.odd.get(&id).into_iter().flatten().map(|replica| replica.storage);
        for storage in odd.filter(|&storage| is_chosen(&self.nodes, storage)).collect::<Vec<_>>() {
            self.take_odd(id, |replica| replica.storage == storage);
        }
    }

    /// `any_stamp` is for a block that is gone, whose replica may still be changing.
    pub(super) fn delete_odd(
        &mut self,
        id: BlockId,
        chosen: impl FnMut(&OddReplica) -> bool,
        any_stamp: bool,
    ) {
        for replica in self.take_odd(id, chosen) {
            self.order_deletion(
                id,
                replica.storage,
                if any_stamp { u64::MAX } else { replica.stamp },
            );
        }
    }

    pub(super) fn order_deletion(&mut self, id: BlockId, storage: StorageIndex, stamp: u64) {
        if let Some(node) = self.nodes.holder(storage) {
            self.nodes[node].deletions.insert(id, stamp);
            self.nodes[node].unsent_deletions.push(id);
        }
    }

    pub(super) fn stop_expecting(
        &mut self,
        id: BlockId,
        mut chosen: impl FnMut(&Expected) -> bool,
    ) {
        let Some(all) = self.expected.get_mut(&id) else { return };
        for source in
            all.extract_if(.., |expected| chosen(expected)).filter_map(|expected| expected.source)
        {
            self.nodes[source].copies_under_way -= 1;
            self.copies_under_way -= 1;
        }
        if all.is_empty() {
            self.expected.remove(&id);
        }
    }
}
