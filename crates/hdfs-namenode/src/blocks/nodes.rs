//! The DataNodes, and their disks.
//!
//! Each registration gives a node's disks new indexes. Its old ones serve until its full report
//! has ended, and are then retired: what still lies on them is gone. So no report is ever
//! compared with an earlier one, and no node needs a list of its blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use howdah_hdfs_protocol::exceptions::{DISALLOWED_NODE, UNREGISTERED_NODE};
use howdah_hdfs_protocol::proto::{
    AdminState, Copy, DatanodeId, DatanodeInfo, Recovery, Register, StorageReport,
};
use howdah_rpc::Class;
use howdah_topology::Hosts;

use super::Time;
use super::locations::STORAGE_BITS;
use crate::Result;
use crate::namespace::BlockId;

pub(crate) type NodeIndex = usize;
pub(super) type StorageIndex = u32;

const MAX_NODES: usize = 100_000;
const MAX_DISKS: usize = 256;

pub(super) struct Storage {
    pub node: NodeIndex,
    pub uuid: String,
    pub retired: bool,
    /// Good and odd ones.
    pub replicas: u64,
}

#[derive(Default)]
pub(crate) struct Node {
    pub id: DatanodeId,
    pub rack: String,
    pub reports: Vec<StorageReport>,
    pub xceivers: u32,
    pub heard: Time,
    pub reported: Time,
    pub admin: AdminState,
    software_version: String,
    /// None while it is dead.
    session: Option<u64>,
    /// Whether its full report is still coming.
    pub(super) reporting: bool,
    /// The term in which this member led when it registered. It obeys no earlier one since.
    pub(super) term: Option<u64>,
    /// How many of its heartbeats have been answered in this session.
    pub(super) serial: u64,
    pub(super) storages: Vec<StorageIndex>,
    pub(super) earlier_storages: Vec<StorageIndex>,
    /// What it is to delete, up to which stamp, until it says that it has.
    pub(super) deletions: BTreeMap<BlockId, u64>,
    pub(super) unsent_deletions: Vec<BlockId>,
    pub(super) unsent_copies: Vec<Copy>,
    pub(super) unsent_recoveries: Vec<Recovery>,
    pub(super) copies_under_way: usize,
    /// Whether, for all that the sweep has seen, some block still needs it.
    pub(super) needed: bool,
}

impl Node {
    pub fn is_live(&self) -> bool {
        self.session.is_some()
    }

    pub fn is_in_service(&self) -> bool {
        self.admin == AdminState::Normal
    }

    pub fn total(&self, figure: fn(&StorageReport) -> u64) -> u64 {
        self.reports
            .iter()
            .filter(|report| !report.failed())
            .map(figure)
            .fold(0, u64::saturating_add)
    }

    /// Whether a list names it: by its id, its host or its address, with or without its port.
    pub fn is_among(&self, names: &BTreeSet<String>) -> bool {
        let DatanodeId { ip_addr, host_name, datanode_uuid, xfer_port, .. } = &self.id;
        let has_host =
            |host: &String| names.contains(host) || names.contains(&format!("{host}:{xfer_port}"));
        !names.is_empty()
            && (names.contains(datanode_uuid) || has_host(ip_addr) || has_host(host_name))
    }

    /// What a client needs to reach it.
    pub fn brief(&self) -> DatanodeInfo {
        DatanodeInfo {
            id: self.id.clone(),
            location: Some(self.rack.clone()),
            admin_state: Some(self.admin.into()),
            ..DatanodeInfo::default()
        }
    }
}

pub(crate) struct Nodes {
    pub hosts: Hosts,
    /// Past this silence a node is avoided; past the next, it is dead.
    pub stale_after: Duration,
    pub dead_after: Duration,
    nodes: Vec<Node>,
    by_uuid: BTreeMap<String, NodeIndex>,
    /// The live ones.
    pub(super) by_address: BTreeMap<String, Vec<NodeIndex>>,
    pub(super) by_rack: BTreeMap<String, Vec<NodeIndex>>,
    pub(super) storages: Vec<Storage>,
    free_storages: Vec<StorageIndex>,
    /// The retired disks that replicas still name.
    pub(super) retired: Vec<StorageIndex>,
    /// The nodes that have commands waiting.
    pub wanted: BTreeSet<NodeIndex>,
    random: fastrand::Rng,
}

impl Nodes {
    pub fn new(stale_after: Duration, dead_after: Duration, seed: u64) -> Self {
        let (hosts, nodes, by_uuid, by_address, by_rack, free_storages, retired, wanted) =
            Default::default();
        let storages = vec![Storage { node: 0, uuid: String::new(), retired: true, replicas: 0 }];
        let random = fastrand::Rng::with_seed(seed);
        Self {
            hosts,
            stale_after,
            dead_after,
            nodes,
            by_uuid,
            by_address,
            by_rack,
            storages,
            free_storages,
            retired,
            wanted,
            random,
        }
    }

    pub fn all(&self) -> &[Node] {
        &self.nodes
    }

    pub fn live(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_live())
    }

    pub fn named(&self, uuid: &str) -> Option<NodeIndex> {
        self.by_uuid.get(uuid).copied()
    }

    pub fn is_stale(&self, node: NodeIndex, now: Time) -> bool {
        now - self[node].heard > self.stale_after
    }

    /// The node of a disk, unless that disk is retired.
    pub(super) fn holder(&self, storage: StorageIndex) -> Option<NodeIndex> {
        let storage = &self.storages[storage as usize];
        (!storage.retired).then_some(storage.node)
    }

    pub fn in_session(&self, session: u64) -> Result<NodeIndex> {
        let node = session as u32 as usize;
        match self.nodes.get(node) {
            Some(known) if known.session == Some(session) => Ok(node),
            _ => Err(UNREGISTERED_NODE
                .with("this NameNode does not know the DataNode; it must register")),
        }
    }

    pub(super) fn register(&mut self, now: Time, request: Register, rack: String) -> Result<u64> {
        let mut node = Node { id: request.id, ..Node::default() };
        if !self.hosts.included.is_empty() && !node.is_among(&self.hosts.included) {
            return Err(DISALLOWED_NODE.with(format_args!(
                "the DataNode {} is not in the file that dfs.hosts names; add it, and run `hdfs dfsadmin -refreshNodes`",
                node.id.transfer_address()
            )));
        }
        let spare_storages = (1 << STORAGE_BITS) - self.storages.len() + self.free_storages.len();
        if request.storages.len() > MAX_DISKS.min(spare_storages) || self.nodes.len() >= MAX_NODES {
            return Err(Class::IO.with(format_args!("a NameNode takes {MAX_NODES} DataNodes of up to {MAX_DISKS} disks, and two million disks in all")));
        }
        let index = *self.by_uuid.entry(node.id.datanode_uuid.clone()).or_insert(self.nodes.len());
        self.nodes.resize_with(self.nodes.len().max(index + 1), Node::default);
        // A node that comes back with empty disks has a new id, and its old self cannot still be there.
        let neighbours = self.by_address.get(&node.id.ip_addr).cloned().unwrap_or_default();
        for other in neighbours.into_iter().filter(|&other| other != index) {
            if self[other].id.xfer_port == node.id.xfer_port {
                self.bury(other);
            }
        }
        self.unlist(index);
        let old = std::mem::take(&mut self.nodes[index]);
        node.earlier_storages = [old.earlier_storages, old.storages].concat();
        for report in request.storages.iter().filter(|report| !report.failed()) {
            let storage = Storage {
                node: index,
                uuid: report.storage_uuid.clone(),
                retired: false,
                replicas: 0,
            };
            let place = self.free_storages.pop().unwrap_or(self.storages.len() as StorageIndex);
            match self.storages.get_mut(place as usize) {
                Some(free) => *free = storage,
                None => self.storages.push(storage),
            }
            node.storages.push(place);
        }
        let session = u64::from(self.random.u32(..)) << 32 | index as u64;
        self.by_address.entry(node.id.ip_addr.clone()).or_default().push(index);
        self.by_rack.entry(rack.clone()).or_default().push(index);
        self.nodes[index] = Node {
            rack,
            reports: request.storages,
            heard: now,
            admin: old.admin,
            software_version: request.software_version,
            session: Some(session),
            reporting: true,
            deletions: old.deletions,
            copies_under_way: old.copies_under_way,
            needed: true,
            ..node
        };
        Ok(session)
    }

    fn unlist(&mut self, index: NodeIndex) {
        let node = &self.nodes[index];
        for (lists, key) in
            [(&mut self.by_address, &node.id.ip_addr), (&mut self.by_rack, &node.rack)]
        {
            lists.get_mut(key).into_iter().for_each(|list| list.retain(|&other| other != index));
            if lists.get(key).is_some_and(Vec::is_empty) {
                lists.remove(key);
            }
        }
    }

    /// Takes a node for dead. If it comes back, it registers again.
    pub(super) fn bury(&mut self, index: NodeIndex) {
        self.unlist(index);
        let node = &mut self.nodes[index];
        (
            node.session,
            node.deletions,
            node.unsent_deletions,
            node.unsent_copies,
            node.unsent_recoveries,
        ) = Default::default();
        let storages =
            [std::mem::take(&mut node.storages), std::mem::take(&mut node.earlier_storages)]
                .concat();
        storages.into_iter().for_each(|storage| self.retire(storage));
    }

    pub(super) fn retire(&mut self, index: StorageIndex) {
        self.storages[index as usize].retired = true;
        self.retired.push(index);
    }

    /// Frees the indexes of the retired disks that no replica names.
    pub(super) fn free_retired(&mut self) {
        self.free_storages.extend(
            self.retired.extract_if(.., |index| self.storages[*index as usize].replicas == 0),
        );
    }

    pub(super) fn count(&mut self, storage: StorageIndex, change: i64) {
        let replicas = &mut self.storages[storage as usize].replicas;
        *replicas =
            replicas.checked_add_signed(change).expect("a disk knows its number of replicas");
    }

    pub fn pending_deletions(&self) -> u64 {
        self.nodes.iter().map(|node| node.deletions.len() as u64).sum()
    }

    /// All that a report tells of a node. `clock` turns a time into milliseconds since 1970.
    pub fn describe(&self, node: &Node, clock: impl Fn(Time) -> u64) -> DatanodeInfo {
        let total = |figure| Some(if node.is_live() { node.total(figure) } else { 0 });
        let replicas =
            node.storages.iter().map(|&storage| self.storages[storage as usize].replicas);
        DatanodeInfo {
            capacity: total(StorageReport::capacity),
            dfs_used: total(StorageReport::dfs_used),
            remaining: total(StorageReport::remaining),
            block_pool_used: total(StorageReport::block_pool_used),
            non_dfs_used: total(StorageReport::non_dfs_used),
            last_update: Some(clock(node.heard)),
            last_block_report_time: Some(if node.reporting { 0 } else { clock(node.reported) }),
            xceiver_count: Some(node.xceivers),
            num_blocks: Some(replicas.sum::<u64>() as u32),
            software_version: Some(node.software_version.clone()),
            ..node.brief()
        }
    }
}

impl Index<NodeIndex> for Nodes {
    type Output = Node;

    fn index(&self, index: NodeIndex) -> &Node {
        &self.nodes[index]
    }
}

impl IndexMut<NodeIndex> for Nodes {
    fn index_mut(&mut self, index: NodeIndex) -> &mut Node {
        &mut self.nodes[index]
    }
}
