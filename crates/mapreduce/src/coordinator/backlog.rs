//! The tasks that wait, in order and by host.

use std::collections::{BTreeMap, BTreeSet};

/// Whether a task can wait, and its index. A retry cannot, so that a job that must fail does so soon.
type Line = BTreeSet<(bool, usize)>;

#[derive(Default)]
pub(super) struct Backlog {
    all: Line,
    by_host: BTreeMap<usize, Line>,
}

impl Backlog {
    pub fn add(&mut self, index: usize, hosts: &[usize], urgent: bool) {
        self.remove(index, hosts);
        self.all.insert((!urgent, index));
        for &host in hosts {
            self.by_host.entry(host).or_default().insert((!urgent, index));
        }
    }

    pub fn remove(&mut self, index: usize, hosts: &[usize]) {
        for place in [(false, index), (true, index)] {
            self.all.remove(&place);
            for host in hosts {
                self.by_host.entry(*host).or_default().remove(&place);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn contains(&self, index: usize) -> bool {
        self.all.contains(&(false, index)) || self.all.contains(&(true, index))
    }

    pub fn first(&self) -> Option<usize> {
        Some(self.all.first()?.1)
    }

    pub fn first_on(&self, host: usize) -> Option<usize> {
        Some(self.by_host.get(&host)?.first()?.1)
    }

    pub fn by_host(&self) -> BTreeMap<usize, usize> {
        let lines = self.by_host.iter().filter(|(_, line)| !line.is_empty());
        lines.map(|(host, line)| (*host, line.len())).collect()
    }
}
