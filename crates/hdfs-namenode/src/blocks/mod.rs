//! The block manager: where replicas are, and what must be copied or deleted.
//!
//! None of this is replicated. Every member builds it from DataNodes' reports, and only the
//! leader acts on it. It is a plain state machine: reports, changes and the time go in, and
//! commands wait for each node's next heartbeat.
//!
//! A replica is *good* if it is finalized with its closed block's stamp and length. Those take
//! a few bits each. Every other is *odd*: being written, stale, damaged, or of a block that this
//! member has not heard of. Whenever a block or a replica changes, its odd ones are judged again.
//!
//! Invariant: no replica of a living block is deleted unless a good one remains.

mod bits;
mod demand;
mod locate;
mod locations;
mod nodes;
mod placement;
mod repair;
mod reports;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use howdah_hdfs_protocol::proto::ReplicaState;

use bits::Bits;
use demand::Demand;
pub(crate) use locate::Reader;
use locations::Locations;
use nodes::StorageIndex;
pub(crate) use nodes::{Node, NodeIndex, Nodes};
pub(crate) use placement::Wish;
pub(crate) use repair::Need;

use crate::namespace::BlockId;

/// Since the NameNode started, less the time that it was not running.
pub(crate) type Time = Duration;

#[derive(Clone, Copy, Debug)]
struct OddReplica {
    storage: StorageIndex,
    stamp: u64,
    length_bytes: u64,
    state: ReplicaState,
}

/// A replica that is on its way.
#[derive(Clone, Copy)]
struct Expected {
    /// With none, a client wrote it.
    source: Option<NodeIndex>,
    target: NodeIndex,
    deadline: Time,
}

pub(crate) struct BlockManager {
    pub nodes: Nodes,
    /// Whether it keeps track of blocks' needs. It does not while the first reports pour in.
    watching: bool,
    locations: Locations,
    demand: Demand,
    odd: BTreeMap<BlockId, Vec<OddReplica>>,
    /// Those of the odd ones whose ids or stamps have not been given out.
    future: BTreeSet<BlockId>,
    expected: BTreeMap<BlockId, Vec<Expected>>,
    copies_under_way: u64,
    /// The rows of the blocks with each [`Need`].
    needs: [Bits; Need::ALL.len()],
    /// The next row of a pass over all blocks, if one is under way.
    sweep: Option<u32>,
    sweep_again: bool,
    random: fastrand::Rng,
}

impl BlockManager {
    pub fn new(nodes: Nodes, seed: u64) -> Self {
        let (locations, odd, future, expected, needs) = Default::default();
        let random = fastrand::Rng::with_seed(seed);
        Self {
            nodes,
            watching: false,
            locations,
            demand: Demand::default(),
            odd,
            future,
            expected,
            copies_under_way: 0,
            needs,
            sweep: None,
            sweep_again: false,
            random,
        }
    }

    /// How many blocks have a good replica.
    pub fn reported_blocks(&self) -> u64 {
        self.locations.blocks()
    }

    pub fn future_blocks(&self) -> u64 {
        self.future.len() as u64
    }
}
