//! Which node of a pipeline keeps the block in its page cache.
//!
//! One does: the node to which the NameNode would send the writer, were it to read. The others
//! free their pages once those are on disk, so they use the same few again and evict nothing.

use std::net::IpAddr;

use howdah_hdfs_protocol::proto::{CachingStrategy, DatanodeId, WriteBlock};

pub(super) const DROP_BEHIND: Option<CachingStrategy> =
    Some(CachingStrategy { drop_behind: Some(true) });

pub(super) struct Caching {
    pub drops_behind: bool,
    /// What the next node is told.
    pub onward: Option<CachingStrategy>,
}

impl Caching {
    /// For the node `id`, whose address is `here` on its connection from `peer`.
    pub fn choose(op: &WriteBlock, id: &DatanodeId, here: Option<IpAddr>, peer: IpAddr) -> Self {
        if let Some(drops_behind) = op.caching_strategy.and_then(|wish| wish.drop_behind) {
            return Self { drops_behind, onward: op.caching_strategy };
        }
        let (block, peer) = (op.header.base_header.block.block_id, peer.to_canonical());
        let own = (here.map(|here| here.to_canonical()) == Some(peer), id.affinity(block));
        let drops_behind = (op.targets.iter())
            .any(|next| (next.id.ip_addr.parse() == Ok(peer), next.id.affinity(block)) > own);
        Self { drops_behind, onward: if drops_behind { None } else { DROP_BEHIND } }
    }
}

#[cfg(test)]
mod tests {
    use howdah_hdfs_protocol::proto::DatanodeInfo;

    use super::*;

    /// The places in the pipeline of the nodes that keep the block.
    fn keepers(block: u64, writer: &str, nodes: &[DatanodeId], wish: Option<bool>) -> Vec<usize> {
        let (mut op, mut peer) = (WriteBlock::default(), writer.parse().unwrap());
        op.header.base_header.block.block_id = block;
        op.caching_strategy = Some(CachingStrategy { drop_behind: wish });
        let keeps = |&at: &usize| {
            let later = nodes[at + 1..].iter().cloned();
            op.targets = later.map(|id| DatanodeInfo { id, ..Default::default() }).collect();
            let here = nodes[at].ip_addr.parse().unwrap();
            let caching = Caching::choose(&op, &nodes[at], Some(here), peer);
            (op.caching_strategy, peer) = (caching.onward, here);
            !caching.drops_behind
        };
        (0..nodes.len()).filter(keeps).collect()
    }

    fn nodes(addresses: [&str; 3]) -> Vec<DatanodeId> {
        let node = |(at, address): (usize, &str)| DatanodeId {
            ip_addr: address.into(),
            datanode_uuid: format!("node-{at}"),
            ..Default::default()
        };
        addresses.into_iter().enumerate().map(node).collect()
    }

    #[test]
    fn one_node_keeps_each_block_unless_the_client_says_otherwise() {
        let (apart, together) = (nodes(["10.0.0.1", "10.0.0.2", "10.0.0.3"]), nodes(["::1"; 3]));
        let mut kept = [0; 3];
        for block in 0..300 {
            let favourite = (0..3).max_by_key(|&at| apart[at].affinity(block)).unwrap();
            assert_eq!(keepers(block, "10.0.0.9", &apart, None), [favourite]);
            assert_eq!(keepers(block, "::1", &together, None), [favourite]);
            assert_eq!(keepers(block, "10.0.0.1", &apart, None), [0]);
            kept[favourite] += 1;
        }
        assert!(kept.iter().all(|blocks| (70..130).contains(blocks)), "{kept:?}");
        assert_eq!(keepers(1, "::1", &together, Some(false)), [0, 1, 2]);
        assert!(keepers(1, "::1", &together, Some(true)).is_empty());
    }
}
