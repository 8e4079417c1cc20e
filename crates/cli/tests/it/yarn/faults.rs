//! Jobs during which something dies. Each must give the same bytes as a local run.

use super::gated::{GatedJob, Process, kill, processes, small_cluster};
use crate::local_cluster::Cluster;
use crate::shell::{assert_says, wait_until};

fn master_node(cluster: &Cluster) -> String {
    processes(cluster).into_iter().find(Process::is_master).unwrap().node
}

/// The id of the NodeManager with this port.
fn nodemanager(cluster: &Cluster, port: &str) -> String {
    let daemons = cluster.daemons();
    let node = daemons.iter().find(|daemon| daemon["rpc"] == format!("localhost:{port}")).unwrap();
    node["id"].as_str().unwrap().into()
}

#[test]
fn a_lost_container_costs_one_task() {
    let cluster = small_cluster(&[]);
    let job = GatedJob::start(&cluster, 3, &["hold-map"], "");
    let lost = job.wait_for("map-1", 1);
    kill(&cluster, |process| process.container == lost.container);
    assert_ne!(job.wait_for("map-1", 2).container, lost.container);
    job.open("hold-map");
    assert_eq!(job.finish().len(), 3 + 2 + 1);
}

#[test]
fn a_lost_node_has_its_map_output_made_again() {
    let cluster = small_cluster(&[("yarn.nm.liveness-monitor.expiry-interval-ms", "5000")]);
    let options = "-D mapreduce.job.reduce.slowstart.completedmaps=1";
    let job = GatedJob::start(&cluster, 12, &["hold-map", "hold-map-11"], options);
    wait_until(|| job.starts().len() >= 5);
    job.open("hold-map");
    wait_until(|| job.starts().len() >= 12);
    // A container that has begun a second map has finished its first.
    let (starts, spared) = (job.starts(), master_node(&cluster));
    let done = starts.iter().enumerate().find(|(at, start)| {
        start.node != spared && starts[at + 1..].iter().any(|it| it.container == start.container)
    });
    let (_, done) = done.unwrap();
    cluster.kill(&nodemanager(&cluster, &done.node));
    kill(&cluster, |process| process.node == done.node);
    job.open("hold-map-11");
    assert_ne!(job.wait_for(&done.task, 2).node, done.node);
    job.finish();
}

#[test]
fn a_second_master_redoes_no_committed_work() {
    let cluster = small_cluster(&[]);
    let options = "-D mapreduce.job.running.reduce.limit=1";
    let job = GatedJob::start(&cluster, 3, &["hold-reduce-1"], options);
    job.wait_for("reduce-1", 1);
    kill(&cluster, Process::is_master);
    assert_says(&job.wait_for("reduce-1", 2).container, &["_02_"]);
    job.open("hold-reduce-1");
    assert_eq!(job.finish().iter().filter(|start| start.task == "reduce-0").count(), 1);
}

#[test]
fn a_restart_of_the_resourcemanager_disturbs_no_task() {
    let cluster = small_cluster(&[]);
    let job = GatedJob::start(&cluster, 8, &["hold-map"], "");
    wait_until(|| job.starts().len() >= 5);
    cluster.kill("rm1");
    cluster.start("howdah up");
    job.open("hold-map");
    assert_eq!(job.finish().len(), 8 + 2);
}

#[test]
fn a_restart_of_every_nodemanager_kills_no_container() {
    let cluster = small_cluster(&[]);
    let job = GatedJob::start(&cluster, 8, &["hold-map"], "");
    wait_until(|| job.starts().len() >= 5);
    ["nm1", "nm2", "nm3"].into_iter().for_each(|id| cluster.kill(id));
    cluster.start("howdah up");
    job.open("hold-map");
    assert_eq!(job.finish().len(), 8 + 2);
}

#[test]
fn down_ends_every_container_even_of_a_nodemanager_that_has_crashed() {
    let cluster = small_cluster(&[]);
    let job = GatedJob::start(&cluster, 5, &["hold-map"], "");
    wait_until(|| job.starts().len() >= 5);
    cluster.kill("nm2");
    cluster.run("howdah down");
    assert_eq!(processes(&cluster), []);
    // Nor is there a keeper, which names the node's folder but is in no container.
    let own = cluster.path("").display().to_string();
    assert_eq!(cluster.run(&format!("grep -ls '{own}[.]data' /proc/[0-9]*/cmdline || true")).0, "");
}

#[test]
fn a_slow_node_is_overtaken() {
    let cluster = small_cluster(&[]);
    let options = "-D mapreduce.map.speculative=true -D mapreduce.reduce.speculative=true \
                   -D howdah.mapreduce.opportunistic=true";
    let job = GatedJob::start(&cluster, 8, &["hold-map"], options);
    let slow = job.wait_for("map-0", 1);
    cluster.file(&format!("gates/hold-{}", slow.node), "");
    job.open("hold-map");
    assert!(job.finish().iter().any(|start| start.task == slow.task && start.node != slow.node));
}

#[test]
fn a_job_outlasts_down_and_up() {
    let cluster = small_cluster(&[]);
    let job = GatedJob::start(&cluster, 3, &["hold-reduce"], "");
    job.wait_for("reduce-0", 1);
    cluster.start("howdah down; howdah up");
    job.open("hold-reduce");
    job.finish();
}
