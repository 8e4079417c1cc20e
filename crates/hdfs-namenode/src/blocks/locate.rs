//! Telling a client where a block is.

use std::cmp::Reverse;

use howdah_hdfs_protocol::proto::{
    ExtendedBlock, LocatedBlock, LocatedBlocks, ReplicaState, StorageType,
};

use super::{BlockManager, NodeIndex, Time};
use crate::namespace::{Block, Namespace, OpenFile, Row};

impl BlockManager {
    /// The live nodes that have an open block, or were told to write it.
    pub(super) fn writers(&self, block: Block, open: &OpenFile) -> Vec<NodeIndex> {
        let told = open.pipeline.iter().filter_map(|uuid| self.nodes.named(uuid));
        let mut nodes: Vec<_> = told.filter(|&node| self.nodes[node].is_live()).collect();
        for (node, replica) in self.odd_of(block.id) {
            if replica.stamp >= u64::from(block.stamp)
                && replica.state != ReplicaState::Corrupt
                && !nodes.contains(&node)
            {
                nodes.push(node);
            }
        }
        nodes
    }

    /// How many nodes have finished a block with the stamp and length that its writer gives.
    pub fn finished_replicas(&self, block: Block, named: &ExtendedBlock) -> usize {
        let wanted = (ReplicaState::Finalized, named.generation_stamp, named.num_bytes());
        self.holders(block.id).count()
            + self
                .odd_of(block.id)
                .filter(|(_, replica)| {
                    (replica.state, replica.stamp, replica.length_bytes) == wanted
                })
                .count()
    }

    pub fn unreported_writers(&self, block: Block) -> impl Iterator<Item = NodeIndex> {
        let expected = self.expected.get(&block.id).into_iter().flatten();
        expected.filter(|expected| expected.source.is_none()).map(|expected| expected.target)
    }

    pub fn has_good_replica(&self, block: Block) -> bool {
        self.holders(block.id).next().is_some()
    }

    pub fn located(&self, b: ExtendedBlock, offset: u64, nodes: &[NodeIndex]) -> LocatedBlock {
        // A DataNode chooses its own disks, but Java's clients want one named.
        let disk = |&node: &NodeIndex| {
            self.nodes[node]
                .reports
                .first()
                .map(|report| report.storage_uuid.clone())
                .unwrap_or_default()
        };
        LocatedBlock {
            b,
            offset,
            locs: nodes.iter().map(|&node| self.nodes[node].brief()).collect(),
            is_cached: vec![false; nodes.len()],
            storage_types: vec![StorageType::Disk.into(); nodes.len()],
            storage_ids: nodes.iter().map(disk).collect(),
            ..LocatedBlock::default()
        }
    }

    /// For a `reader` at this address, the best node is first. Otherwise a pipeline keeps its order.
    pub fn locate(
        &self,
        namespace: &Namespace,
        block: Block,
        offset: u64,
        reader: Option<Reader<'_>>,
    ) -> LocatedBlock {
        let mut nodes = match namespace.open_files.get(&block.file).filter(|_| block.open) {
            Some(open) => self.writers(block, open),
            None => self.holders(block.id).collect(),
        };
        // The reports of a block that has just been written may be a moment away.
        nodes.extend(self.unreported_writers(block));
        let only_damaged = nodes.is_empty();
        if only_damaged {
            // The undamaged parts of these can still be read.
            nodes.extend(
                self.odd_of(block.id)
                    .filter(|(_, replica)| replica.stamp == u64::from(block.stamp))
                    .map(|(node, _)| node),
            );
        }
        if let Some(Reader { address, now }) = reader.filter(|_| nodes.len() > 1) {
            let rack = self.nodes.by_address.get(address).map(|nodes| &self.nodes[nodes[0]].rack);
            let len = nodes.len();
            nodes.sort_by_key(|&index| Reverse(self.nodes[index].id.affinity(block.id.0)));
            nodes.rotate_left(self.demand.turn(block.id.row(), now) % len);
            nodes.sort_by_key(|&index| {
                let node = &self.nodes[index];
                (
                    self.nodes.is_stale(index, now),
                    !node.is_in_service(),
                    node.id.ip_addr != address,
                    Some(&node.rack) != rack,
                )
            });
        }
        let b = ExtendedBlock {
            pool_id: namespace.identity.pool_id.clone(),
            block_id: block.id.0,
            generation_stamp: block.stamp.into(),
            num_bytes: Some(block.length_bytes),
        };
        LocatedBlock {
            corrupt: only_damaged && !nodes.is_empty(),
            ..self.located(b, offset, &nodes)
        }
    }

    /// The blocks of a file that overlap a range, and its last.
    pub fn locate_range(
        &self,
        namespace: &Namespace,
        file: Row,
        (start, len): (u64, u64),
        reader: Reader<'_>,
    ) -> LocatedBlocks {
        let total_bytes = namespace.usage(file).length_bytes;
        let mut located = LocatedBlocks {
            file_length: total_bytes,
            under_construction: namespace.open_files.contains_key(&file),
            ..LocatedBlocks::default()
        };
        let mut end = total_bytes;
        for block in namespace.blocks_backwards(file) {
            let offset = end - block.length_bytes;
            let (is_last, overlaps) = (
                located.last_block.is_none(),
                (start < end || start == offset) && offset < start.saturating_add(len.max(1)),
            );
            if is_last || overlaps {
                let one = self.locate(namespace, block, offset, Some(reader));
                if is_last {
                    (located.last_block, located.is_last_block_complete) =
                        (Some(one.clone()), !block.open);
                    located.file_length = if block.open { offset } else { end };
                }
                located.blocks.extend(overlaps.then_some(one));
            }
            end = offset;
        }
        located.blocks.reverse();
        located
    }
}

/// Who asks where a block is.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub address: &'a str,
    pub now: Time,
}
