//! The node's figures, under Hadoop's names where it has them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::node::{Node, size};

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Counters {
    pub launched: Counter,
    pub completed: Counter,
    pub failed: Counter,
    pub killed: Counter,
    pub yielded: Counter,
    pub shuffle_bytes: Counter,
    pub shuffle_outputs: Counter,
    pub shuffle_failures: Counter,
}

pub fn beans(node: &Node) -> Vec<Value> {
    let (state, counters) = (node.state(), &node.counters);
    let (held, capacity) = (state.queue.held(), size(&state.capability));
    let running = state.containers.values().filter(|it| it.process.is_some()).count();
    let node_bean = json!({
        "name": "Hadoop:service=NodeManager,name=NodeManagerMetrics",
        "tag.Hostname": node.id.host,
        "ContainersLaunched": counters.launched.get(),
        "ContainersCompleted": counters.completed.get(),
        "ContainersFailed": counters.failed.get(),
        "ContainersKilled": counters.killed.get(),
        "ContainersYielded": counters.yielded.get(),
        "ContainersRunning": running,
        "OpportunisticContainersQueued": state.queue.waiting(),
        "ApplicationsRunning": state.applications.len(),
        "AllocatedGB": held.memory_mib >> 10,
        "AllocatedMB": held.memory_mib,
        "AllocatedVCores": held.vcores,
        "AvailableGB": (capacity - held).memory_mib >> 10,
        "AvailableVCores": (capacity - held).vcores,
        "ContainerUsedMemMB": state.health.containers_utilization.pmem,
        "Healthy": u8::from(state.health.fault.is_empty()),
        "CacheBytes": node.cache.shared_bytes.load(Relaxed),
        "LocalizedCacheHitFiles": node.cache.hits.load(Relaxed),
        "LocalizedCacheMissFiles": node.cache.fetches.load(Relaxed),
    });
    let shuffle_bean = json!({
        "name": "Hadoop:service=NodeManager,name=ShuffleMetrics",
        "ShuffleOutputBytes": counters.shuffle_bytes.get(),
        "ShuffleOutputsOK": counters.shuffle_outputs.get(),
        "ShuffleOutputsFailed": counters.shuffle_failures.get(),
    });
    vec![node_bean, shuffle_bean]
}
