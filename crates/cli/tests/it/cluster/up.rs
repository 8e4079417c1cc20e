//! `howdah up`, `status` and `down`.

use std::io::Write;
use std::net::TcpListener;

use howdah::fs::FileSystem;
use serde_json::Value;

use crate::local_cluster::{Cluster, DIR};
use crate::shell::assert_says;

fn column(cluster: &Cluster, name: &str) -> Vec<Value> {
    cluster.daemons().iter().map(|daemon| daemon[name].clone()).collect()
}

#[test]
fn the_readme_from_nothing_to_a_restart() {
    let cluster = Cluster::unstarted(&[]);
    cluster.file("poem", "to be or not to be\n");
    cluster.refuses("howdah status", &["there is no cluster", "`howdah up`"]);
    assert_says(
        &cluster.start("howdah up"),
        &["3 DataNodes", "3 NodeManagers", DIR, "Paths now mean HDFS"],
    );
    let rows = cluster.run("howdah status | awk 'NR > 1 { print $1, $2, $4 }'").0;
    let expected = "namenode nn1 active
datanode dn1 running
datanode dn2 running
datanode dn3 running
resourcemanager rm1 active
nodemanager nm1 running
nodemanager nm2 running
nodemanager nm3 running
historyserver hs1 running
";
    assert_eq!(rows, expected);

    for forgetful in ["howdah example wordcount poem counts", "howdah fs -cat poem"] {
        cluster.refuses(forgetful, &["howdah fs -put poem", "--local"]);
    }
    let job = "howdah fs -put poem; howdah example wordcount poem counts; test ! -e counts";
    assert_says(&cluster.run(job).1, &["Submitted application"]);
    let counts = "be\t2\nnot\t1\nor\t1\nto\t2\n";
    assert_eq!(cluster.run("howdah fs -cat 'counts/part-*'").0, counts);

    let addresses = || ["rpc", "http", "transfer", "shuffle"].map(|name| column(&cluster, name));
    let before = addresses();
    assert_says(&cluster.run("howdah down").0, &["is down", "data stays"]);
    assert_eq!(column(&cluster, "state"), ["stopped"; 9]);
    cluster.refuses("howdah fs -ls", &["`howdah up`", "--local"]);
    assert_eq!(cluster.run("howdah --local example wordcount poem").0, counts);

    cluster.start("howdah up");
    assert_eq!(cluster.run("howdah fs -cat 'counts/part-*'").0, counts);
    cluster.run("howdah fs -put poem again");
    assert_eq!(addresses(), before);
    for id in ["nn1", "dn1", "rm1", "nm1", "hs1"] {
        let log = cluster.log(id);
        assert!(!log.contains("openraft") && !log.contains(" ERROR "), "{log}");
    }
}

#[test]
fn run_again_it_starts_only_what_is_not_running() {
    let cluster = Cluster::up();
    let before = column(&cluster, "pid");
    cluster.kill("dn2");
    cluster.kill("nm3");
    let kept = [true, true, false, true, true, true, true, false, true];
    assert_says(&cluster.run("howdah status").0, &["dn2   -        stopped"]);
    cluster.start("howdah up --nodes 4");
    let after = column(&cluster, "pid");
    assert!(after.len() == 11 && after.iter().all(Value::is_u64), "{after:?}");
    assert_eq!(before.iter().map(|pid| after.contains(pid)).collect::<Vec<_>>(), kept);
    cluster.refuses("howdah up --nodes 2", &["has 4 DataNodes", "could lose blocks"]);
}

#[test]
fn two_at_once_make_one_cluster() {
    let cluster = Cluster::unstarted(&[]);
    cluster.start("howdah up & howdah up; wait $!");
    assert_says(&cluster.run("howdah hdfs dfsadmin -report").0, &["Live datanodes (3)"]);
}

#[test]
fn a_named_folder_is_used_only_when_asked_for() {
    let (cluster, other) = (Cluster::unstarted(&[]), Cluster::unstarted(&[]));
    let dir = cluster.path(DIR).display().to_string();
    cluster.file(&format!("{DIR}/conf/hadoop-env.sh"), "export ANYTHING=1\n");
    let said = other.run(&format!("howdah up --dir {dir} --nodes 1")).0;
    assert_says(&said, &["1 DataNode.", &format!("export HADOOP_CONF_DIR={dir}/conf")]);

    // Each of these outranks the one before.
    for (command, scheme) in [
        ("howdah".into(), "file:"),
        (format!("HADOOP_CONF_DIR={dir}/conf howdah"), "hdfs:"),
        (format!("HADOOP_CONF_DIR={dir}/conf howdah --local"), "file:"),
        (format!("HADOOP_CONF_DIR=tmp howdah --config {dir}/conf"), "hdfs:"),
    ] {
        let said = other.run(&format!("{command} hdfs getconf -confKey fs.defaultFS")).0;
        assert!(said.starts_with(scheme), "{command}: {said}");
    }
    other.refuses(&format!("howdah --config {dir}/conf down"), &["--dir"]);
    assert_says(&other.run("howdah down").0, &["no cluster"]);
    assert_says(&other.run(&format!("howdah down --dir {dir}")).0, &["is down"]);
}

#[test]
fn a_datanode_that_is_refused_says_why_at_once() {
    let cluster = Cluster::unstarted(&[("dfs.hosts", "${howdah.conf.dir}/hosts")]);
    cluster.file(&format!("{DIR}/conf/hosts"), "127.0.0.9\n");
    let refusal = ["dn1", "the NameNode refuses it", "dfs.hosts", "-refreshNodes"];
    cluster.refuses("howdah up --nodes 1", &refusal);
    cluster.file(&format!("{DIR}/conf/hosts"), "127.0.0.1\n");
    cluster.start("howdah hdfs dfsadmin -refreshNodes; howdah up");
}

#[test]
fn appends_work_with_no_spare_datanode() {
    let cluster = Cluster::up();
    cluster.run("echo one | howdah fs -put - /notes");
    let mut file = cluster.hdfs().append(&"/notes".into(), false).unwrap();
    file.write_all(b"two\n").and_then(|()| file.hflush()).unwrap();
    cluster.kill("dn1");
    file.write_all(b"three\n").and_then(|()| file.close()).unwrap();
    cluster.run("echo four | howdah fs -appendToFile - /notes");
    assert_eq!(cluster.run("howdah fs -cat /notes").0, "one\ntwo\nthree\nfour\n");
}

#[test]
fn a_datanode_whose_port_is_taken_moves_and_a_namenode_says_so() {
    let cluster = Cluster::unstarted(&[]);
    cluster.start("howdah up --nodes 1");
    cluster.put("kept", 1000);
    let [rpc, http, transfer] = [("nn1", "rpc"), ("nn1", "http"), ("dn1", "transfer")]
        .map(|(id, listener)| cluster.address(id, listener).replace("localhost", "127.0.0.1"));
    cluster.run("howdah down");
    for (address, key) in [(rpc, "fs.defaultFS"), (http, "dfs.namenode.http-address")] {
        let _squatter = TcpListener::bind(&address).unwrap();
        let port = &address[address.find(':').unwrap()..];
        cluster.refuses("howdah up", &["cannot listen on", port, "stop what has that port", key]);
    }
    let _squatter = TcpListener::bind(&transfer).unwrap();
    cluster.start("howdah up");
    assert_ne!(cluster.address("dn1", "transfer"), transfer);
    cluster.assert_intact("kept");
}

#[test]
fn a_datanode_with_a_ruined_folder_starts_empty_and_is_filled_again() {
    let cluster = Cluster::with(&[("dfs.namenode.safemode.extension", "0")]);
    cluster.put("kept", 1000);
    cluster.run(&format!("howdah down; echo junk > {DIR}/dn3/current/VERSION"));
    cluster.refuses("howdah up", &["VERSION is damaged", &format!("{DIR}/dn3 away")]);
    cluster.start(&format!("mv {DIR}/dn3 aside; howdah up"));
    cluster.wait_for_three_replicas(None);
    cluster.assert_intact("kept");
}

#[test]
fn a_bad_setting_names_its_file_and_a_wish_for_protection_stops_the_start() {
    for (key, value, accepted) in [
        ("dfs.blocksize", "huge", "512m"),
        ("dfs.heartbeat.interval", "often", "seconds"),
        ("dfs.encrypt.data.transfer", "true", "false"),
    ] {
        let cluster = Cluster::unstarted(&[(key, value)]);
        cluster.refuses("howdah up --nodes 1", &["hdfs-site.xml", key, accepted]);
    }
}
