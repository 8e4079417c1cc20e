//! YARN's daemons, one by one and under `up`.

use std::net::TcpListener;

use crate::local_cluster::{Cluster, DIR};
use crate::shell::{assert_says, wait_until};

fn one_node() -> Cluster {
    let cluster = Cluster::unstarted(&[]);
    cluster.start("howdah up --nodes 1");
    cluster
}

#[test]
fn each_can_be_stopped_and_started_by_hand() {
    let cluster = one_node();
    cluster.run("howdah links home");
    for (tool, role, id) in [("yarn", "resourcemanager", "rm1"), ("mapred", "historyserver", "hs1")]
    {
        let daemon = |action| format!("home/bin/{tool} --daemon {action} {role}");
        assert_says(&cluster.run(&daemon("status")).0, &[role, "is running"]);
        cluster.run(&daemon("stop"));
        assert_eq!(cluster.daemon(id)["state"], "stopped");

        let address = cluster.address(id, "rpc");
        let squatter = TcpListener::bind(address.replace("localhost", "127.0.0.1")).unwrap();
        cluster.refuses("howdah up", &["cannot listen on", "To have new ports chosen"]);
        assert_says(&cluster.run(&format!("{} || true", daemon("status"))).0, &["is stopped"]);
        drop(squatter);

        cluster.file(&format!("{DIR}/conf/{tool}-env.sh"), format!("READ_BY={tool}\n"));
        cluster.run(&daemon("start"));
        let pid = cluster.pid(id).as_raw_nonzero();
        cluster.run(&format!("grep -qz READ_BY={tool} /proc/{pid}/environ"));
    }
    cluster.start("howdah up");
    let nodes = cluster.run("home/bin/yarn node -list").0;
    assert_says(&nodes, &["Total Nodes:1", &cluster.address("nm1", "rpc"), "RUNNING"]);
    cluster.refuses("howdah yarn --daemon start namenode", &["--daemon is for"]);
}

#[test]
fn a_node_has_its_share_of_the_machine_unless_the_settings_give_its_size() {
    let cluster = Cluster::unstarted(&[("yarn.nodemanager.resource.memory-mb", "3000")]);
    cluster.start("howdah up --nodes 1");
    let status = format!("howdah yarn node -status {}", cluster.address("nm1", "rpc"));
    let cores = (std::thread::available_parallelism().unwrap().get() + 1).max(4);
    let cores = format!("CPU-Capacity : {cores} vcores");
    assert_says(&cluster.run(&status).0, &["Memory-Capacity : 3000MB", &cores]);
}

#[test]
fn containers_are_told_where_java_and_hadoops_jars_are() {
    let cluster = Cluster::unstarted(&[]);
    cluster.file("jdk/bin/java", "").file("lib/hadoop-common-3.5.0.jar", "");
    cluster.file("show.sh", "echo $JAVA_HOME $HADOOP_MAPRED_HOME \"$HOWDAH_NODE_JARS\"");
    cluster.start("unset JAVA_HOME; PATH=$PWD/jdk/bin:$PATH HADOOP_CLASSPATH='lib/*' howdah up");
    // Howdah stands in for it, as the client has no jars to run it with.
    cluster.file("hadoop-streaming.jar", "the bytes of a jar that is not empty");
    let said = cluster.run(
        "echo | howdah fs -put - in
        howdah jar hadoop-streaming.jar -files show.sh -mapper 'sh show.sh' -input in -output shown
        howdah fs -cat 'shown/part-*' | sed \"s|$PWD/||g\"",
    );
    assert_eq!(said.0, "jdk .data/howdah/hadoop-3.5.0 lib/*\t\n");
}

#[test]
fn up_says_why_no_node_takes_work() {
    let key = "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb";
    let cluster = Cluster::unstarted(&[(key, "4000000000")]);
    cluster.refuses("howdah up --nodes 1", &["takes no jobs", "nm1 is unhealthy"]);
}

#[test]
fn a_node_that_was_resized_to_nothing_outlasts_a_restart() {
    let cluster = one_node();
    let node = cluster.address("nm1", "rpc");
    cluster.run(&format!("howdah yarn rmadmin -updateNodeResource {node} 0 0"));
    cluster.kill("rm1");
    cluster.run("howdah yarn --daemon start resourcemanager");
    let status = || cluster.run(&format!("howdah yarn node -status {node}")).0;
    wait_until(|| status().contains("RUNNING"));
    assert_says(&status(), &["Memory-Capacity : 0MB"]);
}
