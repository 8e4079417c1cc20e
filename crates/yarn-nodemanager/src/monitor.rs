//! Watching containers' memory, and the node's disks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use howdah_conf::size::describe_bytes;
use howdah_sys::{Process, Processes};
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{ContainerId, Utilization};

use crate::blocking;
use crate::node::{Node, size};
use crate::store::Ending;

const MAX_LISTED_PROCESSES: usize = 20;

/// What the last look saw.
#[derive(Default)]
struct Seen {
    processes: BTreeSet<i32>,
    cpu_times: BTreeMap<ContainerId, Duration>,
}

pub async fn watch_memory(node: Arc<Node>) {
    let mut seen = Seen::default();
    loop {
        let (since, node) = (Instant::now(), node.clone());
        tokio::time::sleep(node.settings.monitor_interval).await;
        seen = blocking(move || look(&node, &seen, since)).await;
    }
}

fn look(node: &Node, last: &Seen, since: Instant) -> Seen {
    let running = Vec::from_iter(node.state().containers.iter().filter_map(|(id, container)| {
        let limit_bytes = size(&container.record.grant.resource).memory_mib.cast_unsigned() << 20;
        Some((*id, container.process.clone()?, limit_bytes))
    }));
    let processes = std::cell::LazyCell::new(Processes::now);
    let (mut seen, mut resident_bytes, mut virtual_bytes, mut cpu_time) =
        (Seen::default(), 0, 0, Duration::ZERO);
    for (id, process, limit_bytes) in running {
        let Some(keeper) = process.keeper_id() else { continue };
        let tree = processes.below(keeper);
        let used_bytes: u64 = tree.iter().map(|it| it.resident_bytes).sum();
        // A process that has just forked is counted twice, so the young count only towards double the limit.
        let aged = tree.iter().filter(|it| last.processes.contains(&it.id));
        let aged_bytes: u64 = aged.map(|it| it.resident_bytes).sum();
        if node.settings.checks_memory && (aged_bytes > limit_bytes || used_bytes > 2 * limit_bytes)
        {
            let reason = explain(id, &tree, used_bytes, limit_bytes);
            node.stop(&mut node.state(), id, Ending::new(exits::RESIDENT_MEMORY, reason));
        }
        let total_time: Duration = tree.iter().map(|it| it.cpu_time).sum();
        cpu_time += total_time.saturating_sub(*last.cpu_times.get(&id).unwrap_or(&total_time));
        resident_bytes += used_bytes;
        virtual_bytes += tree.iter().map(|it| it.virtual_bytes).sum::<u64>();
        seen.cpu_times.insert(id, total_time);
        seen.processes.extend(tree.iter().map(|it| it.id));
    }
    let [pmem, vmem] =
        [resident_bytes, virtual_bytes].map(|it| i32::try_from(it >> 20).unwrap_or(i32::MAX));
    let cpu = cpu_time.div_duration_f32(since.elapsed());
    node.state().health.containers_utilization = Utilization { pmem, vmem, cpu };
    seen
}

/// Spark looks for the words "… of … physical memory used".
fn explain(id: ContainerId, tree: &[&Process], used_bytes: u64, limit_bytes: u64) -> String {
    let [used, limit] = [used_bytes, limit_bytes].map(describe_bytes);
    let mut tree = tree.to_vec();
    tree.sort_by_key(|process| std::cmp::Reverse(process.resident_bytes));
    let line =
        |it: &&Process| format!("  {} {}: {}\n", it.id, it.name, describe_bytes(it.resident_bytes));
    format!(
        "Container {id} is running beyond its memory limit: {used} of {limit} physical memory used. \
         It was killed. Ask for a larger container (mapreduce.map.memory.mb, mapreduce.reduce.memory.mb, \
         spark.executor.memoryOverhead), or use less.\nIts largest processes:\n{}",
        String::from_iter(tree.iter().take(MAX_LISTED_PROCESSES).map(line))
    )
}

pub fn check_disks(node: &Node) {
    let faults =
        [&*node.local_disks, &node.log_disks].map(|it| it.check(node.settings.disk_limits));
    let fault = Vec::from_iter(faults.into_iter().flatten()).join(". ");
    if std::mem::replace(&mut node.state().health.fault, fault.clone()) != fault {
        node.news.notify_one();
    }
}

pub async fn watch_disks(node: Arc<Node>) {
    loop {
        tokio::time::sleep(node.settings.disk_interval).await;
        let node = node.clone();
        blocking(move || check_disks(&node)).await;
    }
}
