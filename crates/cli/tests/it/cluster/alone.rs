//! Daemons that are started one by one, and `hadoop-env.sh`.

use std::net::TcpListener;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::local_cluster::{Cluster, DIR, site, spare_address};
use crate::shell::{Shell, assert_says, wait_until};

/// A formatted NameNode and a DataNode, which `up` has not made. Their pid files are where
/// `howdah down` looks, so that a test that fails leaves none running.
fn by_hand() -> Cluster {
    let cluster = Cluster::unstarted(&[
        ("dfs.replication", "1"),
        ("dfs.namenode.http-address", "0.0.0.0:0"),
        ("dfs.datanode.address", "localhost:0"),
        ("dfs.datanode.ipc.address", "localhost:0"),
        ("dfs.datanode.http.address", "localhost:0"),
    ]);
    let (conf, root) = (format!("{DIR}/conf"), cluster.path("").display().to_string());
    let uri = format!("hdfs://{}", spare_address());
    cluster.file(&format!("{conf}/core-site.xml"), site(&[("fs.defaultFS", &uri)])).file(
        &format!("{conf}/hadoop-env.sh"),
        format!(
            "HADOOP_PID_DIR={root}{DIR}/pids\nHADOOP_LOG_DIR={root}logs\nHADOOP_IDENT_STRING=me\n"
        ),
    );
    cluster.refuses("howdah hdfs --daemon start namenode", &["no namespace", "namenode -format"]);
    assert_says(&cluster.run("howdah hdfs --daemon status namenode || true").0, &["is stopped"]);
    assert_says(&cluster.run("howdah hdfs namenode -format mine").0, &[".data/howdah/dfs/name"]);
    cluster
}

#[test]
fn start_status_and_stop() {
    let cluster = by_hand();
    let status = |role: &str| {
        let output = cluster.command(&format!("howdah hdfs --daemon status {role}")).output();
        output.unwrap().status.code().unwrap()
    };
    assert_eq!(status("datanode"), 3);
    // Either may come first.
    cluster.run("howdah links home; for role in datanode namenode; do home/bin/hdfs --daemon start $role; done");
    assert_eq!(["namenode", "datanode"].map(status), [0, 0]);
    cluster.refuses("howdah hdfs --daemon start namenode", &["is running as process", "Stop it"]);
    wait_until(|| cluster.run("howdah hdfs dfsadmin -report").0.contains("Live datanodes (1)"));
    cluster.run("echo hello | howdah fs -put - /file");

    cluster.run(&format!("kill -9 $(cat {DIR}/pids/hadoop-me-datanode.pid)"));
    wait_until(|| status("datanode") == 1);
    cluster.run("howdah hdfs --daemon start datanode");
    assert_eq!(cluster.run("howdah fs -cat /file").0, "hello\n");

    for role in ["datanode", "namenode", "namenode"] {
        cluster.run(&format!("howdah hdfs --daemon stop {role}"));
        assert_eq!(status(role), 3);
        let log = cluster.run(&format!("cat logs/hadoop-me-{role}-*.log")).0;
        assert_says(&log, &[&format!("the {role} has stopped")]);
    }
}

#[test]
fn a_stale_pid_file_stops_no_stranger() {
    let cluster = by_hand();
    let mut stranger = cluster.command("exec cat").stdin(Stdio::piped()).spawn().unwrap();
    cluster.file(&format!("{DIR}/pids/hadoop-me-namenode.pid"), stranger.id().to_string());
    cluster.run("howdah hdfs --daemon stop namenode");
    assert!(stranger.wait().unwrap().success());
}

#[test]
fn in_the_foreground_it_logs_to_standard_error_until_a_signal() {
    let cluster = by_hand();
    let mut namenode = cluster.command("exec howdah hdfs namenode 2> said").spawn().unwrap();
    wait_until(|| cluster.command("howdah fs -mkdir /up").output().unwrap().status.success());
    kill_process(Pid::from_child(&namenode), Signal::TERM).unwrap();
    assert!(namenode.wait().unwrap().success());
    assert_says(&cluster.run("cat said").0, &["the web at 127.0.0.1:", "stopping on SIGTERM"]);
}

#[test]
fn a_taken_port_names_its_key() {
    let (cluster, squatter) = (by_hand(), TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = squatter.local_addr().unwrap().to_string();
    for (role, key) in [
        ("namenode", "dfs.namenode.rpc-address"),
        ("namenode", "dfs.namenode.http-address"),
        ("datanode", "dfs.datanode.address"),
        ("datanode", "dfs.datanode.ipc.address"),
        ("datanode", "dfs.datanode.http.address"),
    ] {
        let start = format!("howdah hdfs --daemon start {role} -D {key}={taken}");
        cluster.refuses(&start, &[&taken, "stop what has that port", key]);
    }
}

#[test]
fn any_command_takes_its_environment_from_hadoop_env_sh() {
    let shell = Shell::new();
    shell.file("my conf/core-site.xml", site(&[("shown", "${env.GREETING}")]));
    let script =
        "echo noise; cat; echo once >> reads; GREETING=\"$(basename \"$HADOOP_CONF_DIR\")\"";
    shell.file("my conf/hadoop-env.sh", script);
    shell.run("howdah links home");
    let get = "home/bin/hdfs --config 'my conf' getconf -confKey shown; cat reads";
    assert_eq!(shell.run(get).0, "my conf\nonce\n");
    assert_eq!(
        shell.run("echo input | howdah --config 'my conf' fs -put - copy; cat copy").0,
        "input\n"
    );
    shell.file("my conf/hadoop-env.sh", "cd /; set -- a b; GREETING=kept; false");
    assert_eq!(shell.run("howdah --config 'my conf' hdfs getconf -confKey shown").0, "kept\n");
    for (script, cause) in [
        ("exit 0", "take out its exit"),
        ("A=1\r\n", "Windows line ends"),
        ("\u{feff}A=1\n", "byte-order mark"),
        ("A=1\nB=\"2\n", "has a syntax error"),
    ] {
        shell.file("my conf/hadoop-env.sh", script);
        shell.refuses("howdah --config 'my conf' fs -ls", &["hadoop-env.sh", cause]);
    }
}

#[test]
fn a_broken_configuration_spares_the_commands_that_need_none() {
    let cluster = Cluster::unstarted(&[]);
    cluster.start("howdah up --nodes 1");
    cluster.file(&format!("{DIR}/conf/core-site.xml"), "<broken");
    cluster.refuses("howdah fs -ls", &["core-site.xml"]);
    let said = cluster.run("howdah --version; howdah --help; howdah links home; howdah down").0;
    assert_says(&said, &["usage: howdah", "HADOOP_HOME=", "The cluster is down"]);
}

#[test]
fn getconf_knows_the_daemons_defaults() {
    let said = Shell::new().run("howdah hdfs getconf -confKey dfs.datanode.address").0;
    assert_eq!(said, "0.0.0.0:9866\n");
}
