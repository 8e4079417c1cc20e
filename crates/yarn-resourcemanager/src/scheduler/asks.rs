//! What applications ask for, and the nearest node that answers an ask.
//!
//! An ask is a total, with counts for the hosts and racks that it prefers. It never waits for a
//! better place: it takes a named host if one has room, else a named rack, else any node.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use howdah_yarn_protocol::ANYWHERE;
use howdah_yarn_protocol::proto::ApplicationId;

use super::{App, Container, Kind, LabelIx, Node, NodeIx, Scheduler};
use crate::Size;

/// How many places are tried before an ask settles for the next best kind.
const PROBES: usize = 32;

/// Tells an application's asks apart. The lowest is served first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct AskKey {
    pub priority: i32,
    pub request_id: i64,
    pub kind: Kind,
}

/// How many containers are wanted in one place. It replaces the last count for that place.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Wish<'a> {
    pub key: AskKey,
    /// A host, a node's `host:port`, a rack, or `*` for the total.
    pub place: &'a str,
    pub count: u32,
    /// Whether a node will do for being in this place, though no narrower wish names it.
    pub is_relaxed: bool,
    /// These two count only with `*`.
    pub size: Size,
    pub label: LabelIx,
}

#[derive(Default)]
pub(super) struct Ask {
    pub size: Size,
    pub label: LabelIx,
    pub count: u32,
    pub is_relaxed: bool,
    hosts: BTreeMap<Arc<str>, u32>,
    racks: BTreeMap<Arc<str>, (u32, bool)>,
    /// The search for a host goes on after this one, so that each has its turn.
    last_host: Arc<str>,
}

impl Ask {
    fn entries(&self) -> usize {
        usize::from(self.count > 0) + self.hosts.len() + self.racks.len()
    }

    fn names(&self, node: &Node) -> bool {
        node.names.iter().any(|name| self.hosts.contains_key(name))
    }
}

impl App {
    /// Whether a node will do for one of its asks, room aside.
    pub(super) fn accepts(&self, key: AskKey, node: &Node) -> bool {
        let ask = &self.asks[&key];
        let in_rack = || ask.racks.get(&node.rack).is_some_and(|(_, is_relaxed)| *is_relaxed);
        node.is_usable
            && !node.is_among(&self.shunned)
            && (ask.is_relaxed || ask.names(node) || in_rack())
    }

    /// The size, label and count of each ask that wants more.
    pub fn pending(&self) -> impl Iterator<Item = (Size, LabelIx, u32)> {
        self.asks.values().filter(|ask| ask.count > 0).map(|ask| (ask.size, ask.label, ask.count))
    }
}

impl Scheduler {
    /// Notes what an application wants.
    pub fn wish(&mut self, id: ApplicationId, wish: Wish) {
        let Wish { key, place, count, is_relaxed, size, label } = wish;
        self.change_ask(id, key, |ask| match (place, count) {
            // A master that changes a size may send the end of the old ask after the new one.
            (ANYWHERE, 0) if size != ask.size && size != Size::ZERO => {}
            (ANYWHERE, _) => {
                (ask.size, ask.label, ask.count, ask.is_relaxed) = (size, label, count, is_relaxed)
            }
            (_, 0) => _ = (ask.hosts.remove(place), ask.racks.remove(place)),
            _ if place.starts_with('/') => _ = ask.racks.insert(place.into(), (count, is_relaxed)),
            _ => _ = ask.hosts.insert(place.into(), count),
        });
    }

    /// Drops all that an application wants, and does not want.
    pub(crate) fn cancel_asks(&mut self, id: ApplicationId) {
        for key in Vec::from_iter(self.apps[&id].asks.keys().copied()) {
            self.change_ask(id, key, |ask| *ask = Ask::default());
        }
        self.app_mut(id).shunned.clear();
    }

    /// Adds and removes hosts, nodes and racks on which an application wants nothing.
    pub(crate) fn shun(&mut self, id: ApplicationId, added: &[String], removed: &[String]) {
        let shunned = &mut self.app_mut(id).shunned;
        let before = shunned.len();
        shunned.extend(added.iter().cloned());
        let has_grown = shunned.len() > before;
        removed.iter().for_each(|name| _ = shunned.remove(name));
        self.changes += u64::from(has_grown || !removed.is_empty());
        if has_grown {
            self.unreserve(|reservation| reservation.app == id);
        }
    }

    /// Undoes the count of a grant that was taken back before its master had heard of it.
    pub(crate) fn ask_again(&mut self, container: &Container) {
        let node = &self.nodes[container.node];
        let (host, label) =
            (node.names[0].clone(), if container.is_borrowed { 0 } else { node.label });
        self.change_ask(container.id.application(), container.key, |ask| {
            if ask.count == 0 {
                (ask.size, ask.label, ask.is_relaxed) =
                    (container.size, label, container.is_relaxed);
            }
            ask.count = ask.count.saturating_add(1);
            if !ask.is_relaxed {
                *ask.hosts.entry(host).or_default() += 1;
            }
        });
    }

    /// Takes one container on this node off an ask.
    pub(super) fn count_down(&mut self, id: ApplicationId, key: AskKey, node: NodeIx) {
        let (names, rack) = (self.nodes[node].names.clone(), self.nodes[node].rack.clone());
        self.change_ask(id, key, |ask| {
            ask.count -= 1;
            for name in names {
                let Some(count) = ask.hosts.get_mut(&name) else { continue };
                *count -= 1;
                if *count == 0 {
                    ask.hosts.remove(&name);
                }
                ask.last_host = name;
            }
            if let Some((count, _)) = ask.racks.get_mut(&rack) {
                *count -= 1;
                if *count == 0 {
                    ask.racks.remove(&rack);
                }
            }
        });
    }

    fn change_ask(&mut self, id: ApplicationId, key: AskKey, change: impl FnOnce(&mut Ask)) {
        self.changes += 1;
        let app = self.app_mut(id);
        let ask = app.asks.entry(key).or_default();
        let line = |ask: &Ask| (ask.count > 0).then_some((ask.label, ask.size));
        let (old, old_entries) = (line(ask), ask.entries());
        change(ask);
        let (new, entries) = (line(ask), ask.entries());
        app.entries = app.entries + entries - old_entries;
        if entries == 0 {
            app.asks.remove(&key);
        }
        if old != new {
            self.unreserve(|reservation| (reservation.app, reservation.key) == (id, key));
            old.into_iter().for_each(|line| self.stand(id, key, line, false));
            new.into_iter().for_each(|line| self.stand(id, key, line, true));
        }
    }

    /// A node with this label that can take a container for the ask now.
    pub(super) fn place(&self, app: &App, key: AskKey, label: LabelIx) -> Option<NodeIx> {
        let (ask, partition) = (&app.asks[&key], &self.partitions[label]);
        let accepts = |ix: &NodeIx| app.accepts(key, &self.nodes[*ix]);
        let probes = if ask.is_relaxed { PROBES } else { usize::MAX };
        let later = ask.hosts.range::<str, _>((Excluded(&*ask.last_host), Unbounded));
        let hosts = later.chain(ask.hosts.range::<str, _>((Unbounded, Included(&*ask.last_host))));
        let mut hosts = hosts.take(probes).filter_map(|(host, _)| self.named.get(host));
        if key.kind == Kind::Opportunistic {
            let will_do = |ix: &NodeIx| {
                let node = &self.nodes[*ix];
                node.label == label && ask.size.fits_in(node.capacity) && accepts(ix)
            };
            let (queued, _, any) = *partition.shortest.iter().find(|(.., ix)| will_do(ix))?;
            let as_short = |ix: &NodeIx| self.nodes[*ix].shortness.is_some_and(|it| it.0 == queued);
            return hosts.flatten().copied().filter(as_short).find(will_do).or(Some(any));
        }
        let has_room = |ix: &NodeIx| {
            let node = &self.nodes[*ix];
            node.label == label && node.offered.is_some_and(|free| ask.size.fits_in(free))
        };
        let emptiest = |nodes: &Vec<NodeIx>| {
            let nodes = nodes.iter().rev().copied().filter(has_room).filter(accepts);
            nodes.max_by_key(|ix| self.nodes[*ix].offered)
        };
        // On a busy cluster few nodes have room, and it is quicker to start from those.
        let named_with_room = || {
            let nodes = partition.room.fitting(ask.size).take(PROBES.min(ask.hosts.len() * PROBES));
            nodes.filter(|ix| ask.names(&self.nodes[*ix])).find(accepts)
        };
        let in_rack = || {
            let racks = ask.racks.iter().filter(|(_, (_, is_relaxed))| *is_relaxed).take(probes);
            let mut rooms = racks.filter_map(|(rack, _)| partition.racks.get(rack));
            rooms.find_map(|room| room.fitting(ask.size).find(accepts))
        };
        // With a master on every node, none would have room for a large task, and no job would end.
        let beside_a_master = || {
            let fullest = partition.room.fitting(ask.size).rev().take(PROBES);
            fullest.filter(|ix| self.nodes[*ix].masters.memory_mib() > 0).find(accepts)
        };
        let anywhere = || {
            let packed = (key.kind == Kind::Master).then(beside_a_master).flatten();
            packed.or_else(|| partition.room.fitting(ask.size).find(accepts))
        };
        let anywhere = || ask.is_relaxed.then(anywhere)?;
        hosts.find_map(emptiest).or_else(named_with_room).or_else(in_rack).or_else(anywhere)
    }
}
