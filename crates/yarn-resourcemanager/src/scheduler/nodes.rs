//! Nodes, and the indexes that find one with room.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use howdah_yarn_protocol::proto::{ContainerId, NodeId};

use super::accounts::tally;
use super::{Container, Kind, LabelIx, NodeIx, Scheduler};
use crate::Size;

#[derive(Default)]
pub(crate) struct Node {
    /// Its host, and its `host:port`.
    pub(super) names: [Arc<str>; 2],
    pub rack: Arc<str>,
    pub label: LabelIx,
    /// Zero once it has left for good.
    pub capacity: Size,
    /// Whether it takes new containers.
    pub is_usable: bool,
    pub max_queued: u32,
    pub used: Size,
    pub opportunistic: Size,
    pub queued: u32,
    pub(super) masters: Size,
    /// Set aside for a reservation, and for containers that wait to grow.
    pub(super) held: Size,
    /// From the oldest.
    pub containers: VecDeque<ContainerId>,
    /// Its entries in the indexes.
    pub(super) offered: Option<Size>,
    pub(super) shortness: Option<(u32, u32)>,
}

impl Node {
    pub fn free(&self) -> Size {
        self.capacity.less(self.used)
    }

    pub(super) fn is_among(&self, names: &BTreeSet<String>) -> bool {
        !names.is_empty() && self.names.iter().chain([&self.rack]).any(|it| names.contains(&**it))
    }
}

/// Nodes by their free room: in groups that differ only in memory, and then by that.
/// There are about as many groups as a node has cores, however many nodes there are.
#[derive(Default)]
pub(super) struct Room(BTreeMap<Size, BTreeSet<(i64, Reverse<NodeIx>)>>);

impl Room {
    /// The nodes with room for this size, from the emptiest.
    pub fn fitting(&self, size: Size) -> impl DoubleEndedIterator<Item = NodeIx> {
        let (rest, least) = (size.with(0, 0), (size.memory_mib(), Reverse(NodeIx::MAX)));
        let groups = self.0.range(rest..).rev().filter(move |(free, _)| rest.fits_in(**free));
        groups.flat_map(move |(_, nodes)| nodes.range(least..).rev().map(|(_, node)| node.0))
    }

    fn replace(&mut self, node: NodeIx, old: Option<Size>, new: Option<Size>) {
        if let Some(free) = old {
            let nodes = self.0.get_mut(&free.with(0, 0)).expect("the node was indexed");
            nodes.remove(&(free.memory_mib(), Reverse(node)));
            if nodes.is_empty() {
                self.0.remove(&free.with(0, 0));
            }
        }
        if let Some(free) = new {
            self.0.entry(free.with(0, 0)).or_default().insert((free.memory_mib(), Reverse(node)));
        }
    }
}

impl Scheduler {
    /// Adds a node, which takes nothing until it is [opened](Self::open_node).
    pub fn add_node(&mut self, id: &NodeId) -> NodeIx {
        let (ix, names) = (self.nodes.len(), [id.host.as_str().into(), id.to_string().into()]);
        names.iter().for_each(|name| self.named.entry(Arc::clone(name)).or_default().push(ix));
        self.nodes.push(Node { names, ..Node::default() });
        ix
    }

    /// Lets a node take containers. Up to `max_queued` opportunistic ones may wait there.
    pub fn open_node(&mut self, ix: NodeIx, rack: &str, capacity: Size, max_queued: u32) {
        self.change_node(ix, |node| {
            (node.rack, node.capacity) = (rack.into(), capacity);
            (node.max_queued, node.is_usable) = (max_queued, true);
        });
    }

    /// For a change to its size, rack, label or state.
    pub(crate) fn change_node(&mut self, ix: NodeIx, change: impl FnOnce(&mut Node)) {
        self.unreserve(|reservation| reservation.node == ix);
        let container = |id: &ContainerId| *self.container(*id).expect("its containers live");
        let containers = Vec::from_iter(self.nodes[ix].containers.iter().map(container));
        containers.iter().for_each(|container| self.charge(container, -1));
        self.count_node(ix, -1);
        let was_usable = std::mem::take(&mut self.nodes[ix].is_usable);
        self.index(ix);
        self.nodes[ix].is_usable = was_usable;
        change(&mut self.nodes[ix]);
        self.count_node(ix, 1);
        self.index(ix);
        containers.iter().for_each(|container| self.charge(container, 1));
    }

    fn count_node(&mut self, ix: NodeIx, sign: i64) {
        let node = &self.nodes[ix];
        let partition = &mut self.partitions[node.label];
        if node.capacity != Size::ZERO {
            tally(&mut partition.capacities, node.capacity, sign);
        }
        if node.is_usable {
            partition.total += node.capacity * sign;
            partition.usable_nodes = partition.usable_nodes.strict_add_signed(sign as isize);
            self.total += node.capacity * sign;
        }
    }

    pub(super) fn charge_node(&mut self, container: &Container, sign: i64) {
        let (node, size) = (&mut self.nodes[container.node], container.size * sign);
        match container.key.kind {
            Kind::Master => (node.used, node.masters) = (node.used + size, node.masters + size),
            Kind::Guaranteed => node.used += size,
            Kind::Opportunistic => {
                node.opportunistic += size;
                node.queued =
                    node.queued.strict_add_signed(sign as i32 * i32::from(container.is_waiting));
            }
        }
        if sign < 0 && !self.growths.is_empty() {
            self.eased.insert(container.node);
        }
        self.index(container.node);
    }

    /// Brings a node's entries up to date.
    pub(super) fn index(&mut self, ix: NodeIx) {
        self.changes += 1;
        let node = &mut self.nodes[ix];
        let partition = &mut self.partitions[node.label];
        let free = node.free().less(node.held);
        let offered =
            (node.is_usable && free.memory_mib() > 0 && free.vcores() > 0).then_some(free);
        let old = std::mem::replace(&mut node.offered, offered);
        if old != offered {
            partition.room.replace(ix, old, offered);
            partition.racks.entry(node.rack.clone()).or_default().replace(ix, old, offered);
        }
        // In coarse steps, so that most grants leave the entry as it is.
        let load = || ((node.used + node.opportunistic).share_of(node.capacity) * 8.0) as u32;
        let shortness =
            (node.is_usable && node.queued < node.max_queued).then(|| (node.queued, load()));
        let old = std::mem::replace(&mut node.shortness, shortness);
        if old != shortness {
            if let Some((queued, load)) = old {
                partition.shortest.remove(&(queued, load, ix));
            }
            partition.shortest.extend(shortness.map(|(queued, load)| (queued, load, ix)));
        }
    }
}
