//! Healing: what each block needs, and the copies and deletions that give it that.
//!
//! All of it works in slices, so that no pass over many blocks holds up the clients.

use std::time::Duration;

use howdah_hdfs_protocol::proto::{self, AdminState, ReplicaState};

use super::{BlockManager, Expected, NodeIndex, OddReplica, Time, Wish};
use crate::namespace::{Block, BlockId, Namespace, OpenFile, Row};

const SWEEP_SLICE: u32 = 50_000;
/// How many blocks with one need are looked at in one go.
const REPAIR_SLICE: u64 = 500;
const MAX_COPIES_PER_NODE: usize = 16;
const COPY_TIME: Duration = Duration::from_secs(300);
/// A replica counts as a reason to delete another only if its node was heard from this lately.
const LATELY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// One more loss would lose it.
    Endangered,
    MoreReplicas,
    AnotherRack,
    /// It has too many replicas, or bad ones.
    Trimming,
    /// It has no good replica.
    Missing,
    /// It has none, but damaged ones.
    Corrupt,
}

impl Need {
    /// The most urgent first.
    pub const ALL: [Self; 6] = [
        Self::Endangered,
        Self::MoreReplicas,
        Self::AnotherRack,
        Self::Trimming,
        Self::Missing,
        Self::Corrupt,
    ];
}

impl OddReplica {
    /// Whether it can never be good. One that is ahead of its block may be, on a member that lags.
    fn is_bad(&self, block: Block) -> bool {
        let stamp = u64::from(block.stamp);
        self.stamp < stamp || self.stamp == stamp && self.state != ReplicaState::BeingWritten
    }
}

impl BlockManager {
    pub fn count(&self, need: Need) -> u64 {
        self.needs[need as usize].len()
    }

    /// The rows of the blocks with a need, from `row` on.
    pub fn rows_with(&self, need: Need, row: u32) -> impl Iterator<Item = u32> {
        let rows = &self.needs[need as usize];
        std::iter::successors(rows.first_from(row), |&row| rows.first_from(row + 1))
    }

    pub fn copies_under_way(&self) -> u64 {
        self.copies_under_way
    }

    /// Starts to keep track of needs, if it has not yet.
    pub fn watch(&mut self) {
        self.sweep_again |= !std::mem::replace(&mut self.watching, true);
    }

    fn serving(&self, id: BlockId) -> impl Iterator<Item = NodeIndex> + Clone {
        self.holders(id).filter(|&node| self.nodes[node].is_in_service())
    }

    fn on_one_rack(&self, mut nodes: impl Iterator<Item = NodeIndex>) -> bool {
        let first = nodes.next().map(|node| &self.nodes[node].rack);
        self.nodes.by_rack.len() > 1 && nodes.all(|node| Some(&self.nodes[node].rack) == first)
    }

    /// Records what a block needs.
    pub(super) fn weigh(&mut self, namespace: &Namespace, block: Block) {
        if !self.watching || block.open {
            return;
        }
        let (id, wanted) = (block.id, namespace.attributes(block.file).replication as usize);
        let (good, serving) = (self.holders(id).count(), self.serving(id).count());
        // A writer's replicas are there already, and only their reports are not.
        let written = self.unreported_writers(block).count();
        let has_bad = self.odd_of(id).any(|(_, replica)| replica.is_bad(block));
        let lack = match serving + written {
            _ if good + written == 0 => Some(Need::Missing),
            enough if enough < wanted && good + written == 1 => Some(Need::Endangered),
            enough if enough < wanted => Some(Need::MoreReplicas),
            _ => (written == 0 && wanted > 1 && self.on_one_rack(self.serving(id)))
                .then_some(Need::AnotherRack),
        };
        for need in Need::ALL {
            let has = match need {
                Need::Trimming => good > 0 && (has_bad || serving > wanted),
                Need::Corrupt => lack == Some(Need::Missing) && has_bad,
                _ => lack == Some(need),
            };
            self.needs[need as usize].set(id.row(), has);
        }
        if serving < good && serving < wanted {
            self.holders(id)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|node| self.nodes[node].needed = true);
        }
    }

    /// The work that time brings: dead nodes, lost copies, and nodes that leave or join the service.
    pub fn tick(&mut self, namespace: &Namespace, now: Time) {
        for index in 0..self.nodes.all().len() {
            let node = &self.nodes[index];
            let leaves =
                node.is_among(&self.nodes.hosts.excluded) || node.is_among(&namespace.retiring);
            let unwelcome =
                !self.nodes.hosts.included.is_empty() && !node.is_among(&self.nodes.hosts.included);
            if node.is_live() && (unwelcome || now - node.heard > self.nodes.dead_after) {
                tracing::warn!(
                    "the DataNode {} is dead, or no longer in dfs.hosts",
                    node.id.transfer_address()
                );
                self.nodes.bury(index);
            }
            let node = &mut self.nodes[index];
            if leaves == node.is_in_service() {
                node.admin =
                    if leaves { AdminState::DecommissionInprogress } else { AdminState::Normal };
                node.needed = true;
                self.sweep_again = true;
            }
            self.sweep_again |= node.admin == AdminState::DecommissionInprogress && node.is_live();
        }
        let is_lost = |nodes: &super::Nodes, expected: &Expected| {
            expected.deadline <= now
                || expected
                    .source
                    .into_iter()
                    .chain([expected.target])
                    .any(|node| !nodes[node].is_live())
        };
        let lost = self
            .expected
            .iter()
            .flat_map(|(&id, all)| all.iter().map(move |expected| (id, *expected)));
        for (id, lost) in
            lost.filter(|(_, expected)| is_lost(&self.nodes, expected)).collect::<Vec<_>>()
        {
            self.stop_expecting(id, |expected| expected.target == lost.target);
            self.judge(namespace, id);
        }
        self.nodes.free_retired();
        if self.sweep.is_none()
            && (std::mem::take(&mut self.sweep_again) || !self.nodes.retired.is_empty())
        {
            self.begin_sweep(namespace);
        }
    }

    fn begin_sweep(&mut self, namespace: &Namespace) {
        self.sweep = Some(0);
        (0..self.nodes.all().len()).for_each(|node| {
            self.nodes[node].needed = self.nodes[node].reporting || !self.watching
        });
        for id in self.odd.keys().copied().collect::<Vec<_>>() {
            self.forget(id, false, |storage| storage.retired);
            if namespace.blocks.get(id).is_some_and(|block| block.open) {
                let writers: Vec<_> = self.odd_of(id).map(|(node, _)| node).collect();
                writers.into_iter().for_each(|node| self.nodes[node].needed = true);
            }
        }
    }

    /// Goes on with the pass over all blocks, and says whether there is more of it.
    pub fn sweep(&mut self, namespace: &Namespace) -> bool {
        let Some(start) = self.sweep.take() else { return false };
        let end = start.saturating_add(SWEEP_SLICE).min(namespace.blocks.rows());
        for block in (start..end).filter_map(|row| namespace.blocks.at(row)) {
            self.forget(block.id, true, |storage| storage.retired);
            self.weigh(namespace, block);
        }
        self.sweep = (end < namespace.blocks.rows()).then_some(end);
        for index in (0..self.nodes.all().len()).filter(|_| self.sweep.is_none()) {
            let node = &mut self.nodes[index];
            if node.admin == AdminState::DecommissionInprogress && node.is_live() && !node.needed {
                tracing::info!("the DataNode {} is decommissioned", node.id.transfer_address());
                node.admin = AdminState::Decommissioned;
            }
        }
        self.sweep.is_some()
    }

    /// Gives orders, for the most endangered blocks first. Only a leader out of safe mode does.
    pub fn repair(&mut self, namespace: &Namespace, now: Time, term: u64) {
        for need in [Need::Endangered, Need::MoreReplicas, Need::AnotherRack, Need::Trimming] {
            for _ in 0..self.count(need).min(REPAIR_SLICE) {
                let row = self.needs[need as usize].next_in_turn();
                let Some(block) = row.and_then(|row| namespace.blocks.at(row)) else { break };
                let wanted = namespace.attributes(block.file).replication as usize;
                if need == Need::Trimming {
                    self.trim(now, term, block, wanted)
                } else {
                    self.copy(now, block, wanted)
                }
                self.weigh(namespace, block);
            }
        }
    }

    /// Wakes the nodes that have something to delete.
    pub fn hand_out_deletions(&mut self) {
        let busy = (0..self.nodes.all().len())
            .filter(|&node| !self.nodes[node].unsent_deletions.is_empty());
        let busy: Vec<_> = busy.collect();
        self.nodes.wanted.extend(busy);
    }

    /// Chooses up to `count` more nodes for a block.
    fn further_nodes(&mut self, now: Time, block: Block, count: usize) -> Vec<NodeIndex> {
        let id = block.id;
        let coming = self.expected.get(&id).into_iter().flatten().map(|expected| expected.target);
        let chosen: Vec<_> = self.serving(id).chain(coming).collect();
        let taken: Vec<_> = self.holders(id).chain(self.odd_of(id).map(|(node, _)| node)).collect();
        let wish = Wish {
            count,
            chosen: &chosen,
            excluded: &taken,
            bytes: block.length_bytes,
            block: Some(id),
            ..Wish::default()
        };
        self.place(now, wish)
    }

    fn copy(&mut self, now: Time, block: Block, wanted: usize) {
        let (id, coming) = (block.id, self.expected.get(&block.id).map_or(0, Vec::len));
        // With enough replicas, it is here for another rack.
        let count = wanted.saturating_sub(self.serving(id).count()).max(1).saturating_sub(coming);
        let load = |node: NodeIndex| self.nodes[node].copies_under_way;
        let sources = self
            .holders(id)
            .filter(|&node| load(node) < MAX_COPIES_PER_NODE && !self.nodes.is_stale(node, now));
        let Some(source) = sources.min_by_key(|&node| load(node)).filter(|_| count > 0) else {
            return;
        };
        let targets = self.further_nodes(now, block, count);
        let helps = self.serving(id).count() < wanted
            || !self.on_one_rack(self.serving(id).chain(targets.iter().copied()));
        if targets.is_empty() || !helps {
            return;
        }
        let expected = targets.iter().map(|&target| Expected {
            source: Some(source),
            target,
            deadline: now + COPY_TIME,
        });
        self.expected.entry(id).or_default().extend(expected);
        let copy = proto::Copy {
            block: block.message(),
            targets: targets.iter().map(|&node| self.nodes[node].brief()).collect(),
        };
        self.nodes[source].copies_under_way += targets.len();
        self.copies_under_way += targets.len() as u64;
        self.nodes[source].unsent_copies.push(copy);
        self.nodes.wanted.insert(source);
    }

    fn trim(&mut self, now: Time, term: u64, block: Block, wanted: usize) {
        let id = block.id;
        let is_sure = |node: NodeIndex| {
            let node = &self.nodes[node];
            node.term == Some(term) && !node.reporting && now - node.heard <= LATELY
        };
        if self.expected.contains_key(&id)
            || self.holders(id).next().is_none()
            || !self.holders(id).all(is_sure)
        {
            return;
        }
        let serving: Vec<_> = self.serving(id).collect();
        if serving.len() >= wanted {
            self.delete_odd(id, |replica| replica.is_bad(block), false);
        } else if self.further_nodes(now, block, 1).is_empty() {
            // Bad replicas are kept while others can take their place, as one may yet have what the rest lack.
            let mut first = true;
            self.delete_odd(
                id,
                |replica| replica.is_bad(block) && std::mem::take(&mut first),
                false,
            );
        }
        if serving.len() > wanted {
            // From the rack with the most, which keeps the block on as many racks as it can be.
            let neighbours = |node: NodeIndex| {
                serving
                    .iter()
                    .filter(|&&other| self.nodes[other].rack == self.nodes[node].rack)
                    .count()
            };
            let room = |node: NodeIndex| self.nodes[node].total(proto::StorageReport::remaining);
            let surplus = serving
                .iter()
                .copied()
                .max_by_key(|&node| (neighbours(node), std::cmp::Reverse(room(node))));
            let storage =
                self.locations.of(id.row()).find(|&storage| self.nodes.holder(storage) == surplus);
            let storage = storage.expect("a holder has a disk");
            self.remove_good(id, storage);
            self.order_deletion(id, storage, block.stamp.into());
        }
    }

    fn recoverers<'a>(
        &self,
        now: Time,
        namespace: &'a Namespace,
        file: Row,
    ) -> Option<(&'a OpenFile, Block, Vec<NodeIndex>)> {
        let (open, block) = (namespace.open_files.get(&file)?, namespace.last_block(file)?);
        let mut nodes = self.writers(block, open);
        nodes.retain(|&node| !self.nodes.is_stale(node, now));
        (!nodes.is_empty()).then_some((open, block, nodes))
    }

    pub fn can_recover(&self, now: Time, namespace: &Namespace, file: Row) -> bool {
        self.recoverers(now, namespace, file).is_some()
    }

    /// Asks a node to recover the last block of a file. Says whether any was there to ask.
    pub fn recover(&mut self, now: Time, namespace: &Namespace, file: Row) -> bool {
        let Some((open, block, lively)) = self.recoverers(now, namespace, file) else {
            return false;
        };
        let primary = lively[open.last_stamp as usize % lively.len()];
        let is_whole = |uuid: &String| {
            let node = self.nodes.named(uuid).map(|node| &self.nodes[node]);
            node.is_some_and(|node| {
                node.is_live() && !node.reports.iter().any(|disk| disk.failed())
            })
        };
        let recovery = proto::Recovery {
            has_every_writer: Some(!open.pipeline.is_empty() && open.pipeline.iter().all(is_whole)),
            block: block.message(),
            recovery_id: open.last_stamp.into(),
            // One that is silent but not yet dead may have the most, and the primary may wait for it.
            nodes: self
                .writers(block, open)
                .iter()
                .map(|&node| self.nodes[node].id.clone())
                .collect(),
            truncate_to_bytes: open.truncating.then_some(block.length_bytes),
        };
        self.nodes[primary].unsent_recoveries.push(recovery);
        self.nodes.wanted.insert(primary);
        true
    }
}

impl Block {
    fn message(self) -> proto::Block {
        proto::Block {
            id: self.id.0,
            generation_stamp: self.stamp.into(),
            length_bytes: self.length_bytes,
        }
    }
}
