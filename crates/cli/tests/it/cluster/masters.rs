//! Groups of masters: failover, changes of members, backups, and the loss of a majority.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use howdah::fs::{FileSystem, Path};
use rustix::process::{Signal, kill_process};

use crate::local_cluster::{Cluster, DIR, noise};
use crate::shell::{assert_says, wait_until};

fn group(masters: usize) -> Cluster {
    let cluster = Cluster::unstarted(&[]);
    cluster.start(&format!("howdah up --masters {masters}"));
    cluster
}

/// `role` is `nn` or `rm`.
fn active(cluster: &Cluster, role: &str) -> String {
    let mut found = None;
    wait_until(|| {
        let daemons = cluster.daemons().into_iter().filter(|daemon| daemon["state"] == "active");
        let mut ids = daemons.map(|daemon| daemon["id"].as_str().unwrap().to_owned());
        found = ids.find(|id| id.starts_with(role));
        found.is_some()
    });
    found.unwrap()
}

/// Until each of `count` members votes and has the whole log.
fn wait_for_members(cluster: &Cluster, count: usize) {
    wait_until(|| {
        let table = cluster.run("howdah hdfs haadmin -listMembers || true").0;
        let is_well = |line: &&str| line.contains(" active ") || line.contains(" standby ");
        table.lines().count() == count + 1 && table.lines().filter(is_well).count() == count
    });
}

/// A command on the folder of a NameNode that is stopped.
fn on_folder(id: &str, command: &str) -> String {
    format!("howdah hdfs namenode {command} -D dfs.ha.namenode.id={id}")
}

fn start(cluster: &Cluster, id: &str) {
    cluster.run(&format!("howdah hdfs --daemon start namenode -D dfs.ha.namenode.id={id}"));
}

/// Runs `faults` beside a client, none of whose calls may fail. Each rename would, if it were
/// applied twice. `faults` gets a function that waits until the client has got further.
fn under_load(cluster: &Cluster, faults: impl FnOnce(&dyn Fn())) {
    let (hdfs, done, is_over) = (cluster.hdfs(), AtomicUsize::new(0), AtomicBool::new(false));
    let (journal, name) = (Path::new("/journal"), |number| Path::new(&format!("/done-{number}")));
    thread::scope(|scope| {
        let client = scope.spawn(|| {
            let mut journal = hdfs.create(&journal).unwrap();
            while !is_over.load(SeqCst) {
                let (number, draft) = (done.load(SeqCst), Path::new("/draft"));
                let mut file = hdfs.create(&draft).unwrap();
                file.write_all(&noise(number + 1)).and_then(|()| file.close()).unwrap();
                hdfs.rename(&draft, &name(number)).unwrap();
                journal.write_all(b"x").and_then(|()| journal.hflush()).unwrap();
                done.fetch_add(1, SeqCst);
                thread::sleep(std::time::Duration::from_millis(20));
            }
            journal.close().unwrap();
        });
        let advance = || {
            let before = done.load(SeqCst);
            wait_until(|| done.load(SeqCst) > before + 2 || client.is_finished());
        };
        let faults = std::panic::AssertUnwindSafe(|| {
            advance();
            faults(&advance);
            advance();
        });
        let outcome = std::panic::catch_unwind(faults);
        is_over.store(true, SeqCst);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
    let hdfs = cluster.hdfs();
    let read = |path: &Path| {
        let mut bytes = Vec::new();
        hdfs.open(path).unwrap().read_to_end(&mut bytes).map(|_| bytes).unwrap()
    };
    assert_eq!(read(&journal).len(), done.load(SeqCst));
    (0..done.into_inner()).for_each(|number| assert!(read(&name(number)) == noise(number + 1)));
}

#[test]
fn a_group_of_two_is_refused_with_the_fix() {
    let cluster = Cluster::unstarted(&[
        ("dfs.nameservices", "pair"),
        ("dfs.ha.namenodes.pair", "nn1,nn2"),
        ("dfs.namenode.rpc-address.pair.nn1", "localhost:1"),
        ("dfs.namenode.rpc-address.pair.nn2", "localhost:2"),
    ]);
    cluster.refuses("howdah up --masters 2", &["--masters takes"]);
    cluster.refuses(&on_folder("nn1", "-format"), &["dfs.ha.namenodes", "add a third"]);
}

#[test]
fn no_call_fails_through_kills_a_pause_and_a_rolling_restart() {
    let cluster = group(3);
    under_load(&cluster, |advance| {
        for _ in 0..2 {
            cluster.kill(&active(&cluster, "nn"));
            advance();
            cluster.start("howdah up");
        }
        let paused = cluster.pid(&active(&cluster, "nn"));
        kill_process(paused, Signal::STOP).unwrap();
        advance();
        kill_process(paused, Signal::CONT).unwrap();
        for id in ["nn1", "nn2", "nn3"] {
            wait_for_members(&cluster, 3);
            kill_process(cluster.pid(id), Signal::TERM).unwrap();
            wait_until(|| cluster.daemon(id)["pid"].is_null());
            cluster.start("howdah up");
        }
    });
}

/// `HOWDAH_PREVIOUS` names the executable to upgrade from. Without it, this only restarts.
#[test]
fn no_call_or_job_fails_through_a_rolling_upgrade() {
    let cluster = Cluster::unstarted(&[("yarn.nodemanager.recovery.supervised", "true")]);
    let previous = "\"${HOWDAH_PREVIOUS:-howdah}\"";
    cluster.start(&format!("{previous} up --masters 3"));
    cluster.run(&format!("echo a b a | {previous} fs -put - words"));
    let is_over = cluster.path("over").display().to_string();
    let mapper = format!("until [ -e {is_over} ]; do sleep 0.1; done; cat");
    cluster.file("mapper.sh", mapper);
    let job = format!("{previous} streaming -files mapper.sh -mapper 'sh mapper.sh' -input words");
    let mut job = cluster.command(&format!("{job} -output held")).spawn().unwrap();
    wait_until(|| cluster.run("howdah yarn application -list").0.contains("RUNNING"));
    under_load(&cluster, |advance| {
        for daemon in cluster.daemons() {
            let id = daemon["id"].as_str().unwrap();
            kill_process(cluster.pid(id), Signal::TERM).unwrap();
            wait_until(|| cluster.daemon(id)["pid"].is_null());
            cluster.start("howdah up");
            wait_for_members(&cluster, 3);
            advance();
            // Clients of both builds meet each mix of servers.
            for client in [previous, "howdah"] {
                cluster.run(&format!("{client} fs -cat words; {client} yarn application -list"));
            }
        }
    });
    cluster.run(&format!("touch {is_over}"));
    assert!(job.wait().unwrap().success());
    assert_eq!(cluster.run("howdah fs -cat 'held/part*'").0, "a b a\t\n");
}

#[test]
fn the_lead_is_shown_and_handed_over() {
    let cluster = group(3);
    cluster.put("file", 1000);
    cluster.refuses("howdah hdfs --daemon stop datanode", &["dn1, dn2, dn3", "ident.datanode=dn1"]);
    cluster.refuses("howdah hdfs namenode -lastEntry", &["-D dfs.ha.namenode.id=nn1"]);
    for (admin, role) in [("howdah hdfs haadmin", "nn"), ("howdah yarn rmadmin", "rm")] {
        let state = |id: &str| cluster.run(&format!("{admin} -getServiceState {role}{id}")).0;
        cluster.run(&format!("{admin} -transitionToActive {role}2"));
        assert_eq!(["1", "2"].map(state), ["standby\n", "active\n"]);
        cluster.run(&format!("{admin} -failover {role}2 {role}3"));
        assert_eq!(state("3"), "active\n");
        cluster.run(&format!("{admin} -transitionToStandby {role}3"));
        assert_ne!(active(&cluster, role), format!("{role}3"));
        let states = cluster.run(&format!("{admin} -getAllServiceState")).0;
        assert_eq!(["active", "standby"].map(|word| states.matches(word).count()), [1, 2]);
        cluster.refuses(&format!("{admin} -checkHealth {role}4"), &["is not one of"]);
    }
    cluster.assert_intact("file");
}

#[test]
fn a_cluster_grows_from_one_master_and_replaces_a_disk() {
    let cluster = Cluster::up();
    cluster.put("file", 100_000);
    under_load(&cluster, |_| drop(cluster.start("howdah up --masters 3")));
    cluster.run(&format!("howdah fs -rm -skipTrash /journal '/done-*'; ls {DIR}/nn3"));
    cluster.refuses("howdah up --masters 1", &["has 3 masters"]);
    under_load(&cluster, |advance| {
        cluster.kill("nn1");
        advance();
        cluster.start(&format!("rm -r {DIR}/nn1; howdah up"));
        wait_for_members(&cluster, 3);
        // There is a majority now only if the new nn1 counts.
        cluster.kill("nn2");
    });
    cluster.kill("rm1");
    cluster.assert_intact("file");
    cluster.run("echo a b a | howdah fs -put - words; howdah example wordcount words counts");
    assert_eq!(cluster.run("howdah fs -cat 'counts/part*'").0, "a\t2\nb\t1\n");
}

#[test]
fn members_are_removed_though_one_of_them_leads() {
    let cluster = group(5);
    cluster.run("howdah hdfs haadmin -transitionToActive nn5");
    under_load(&cluster, |advance| {
        let shorten = format!("sed -i 's/nn1,nn2,nn3,nn4,nn5/nn1,nn2,nn3/' {DIR}/conf/*.xml");
        let leavers = ["nn4", "nn5"].map(|id| cluster.pid(id));
        let table = cluster.run(&format!("{shorten}; howdah hdfs haadmin -refreshMembers")).0;
        assert_eq!(table.lines().count(), 4, "{table}");
        leavers.into_iter().for_each(|pid| kill_process(pid, Signal::KILL).unwrap());
        advance();
        cluster.kill(&active(&cluster, "nn"));
    });
}

#[test]
fn a_lost_majority_is_explained_and_there_is_a_way_back() {
    let cluster = group(3);
    cluster.run("howdah hdfs haadmin -transitionToActive nn1");
    cluster.put("file", 100_000);
    ["nn2", "nn3"].into_iter().for_each(|id| cluster.kill(id));
    wait_until(|| cluster.log("nn1").contains("has no majority"));
    let write = "howdah fs -D howdah.hdfs.client.retry-time=1s -mkdir /refused";
    cluster.refuses(write, &["nn1 has no majority", "nn2 and nn3"]);

    cluster.kill("nn1");
    assert_says(&cluster.run(&on_folder("nn1", "-lastEntry")).0, &["term"]);
    cluster.run(&on_folder("nn1", "-forceNewGroup"));
    cluster.start(&format!("rm -r {DIR}/nn2 {DIR}/nn3; howdah up"));
    wait_for_members(&cluster, 3);
    cluster.kill("nn1");
    cluster.assert_intact("file");
    cluster.put("new", 1000);
}

#[test]
fn a_backup_is_taken_while_serving_and_restored() {
    let cluster = group(3);
    cluster.put("file", 100_000);
    cluster.run("mkdir backups; howdah hdfs dfsadmin -fetchImage backups; howdah fs -mkdir /later");
    cluster.run("howdah down");
    let restore = on_folder("nn1", "-restore backups/image-*");
    cluster.refuses(&restore, &[&format!("{DIR}/nn1")]);
    cluster.start(&format!("rm -r {DIR}/nn?; {restore}; howdah up"));
    wait_for_members(&cluster, 3);
    cluster.kill("nn1");
    cluster.assert_intact("file");
    cluster.refuses("howdah fs -ls /later", &["No such file"]);
}

#[test]
fn an_old_group_ends_when_it_meets_its_successor() {
    let cluster = group(3);
    cluster.run("howdah hdfs haadmin -transitionToActive nn2");
    cluster.kill("nn1");
    cluster.run(&on_folder("nn1", "-forceNewGroup"));
    start(&cluster, "nn1");
    for id in ["nn2", "nn3"] {
        wait_until(|| cluster.daemon(id)["pid"].is_null());
        assert_says(&cluster.log(id), &["nn1 has been made a new group"]);
    }
}

#[test]
fn a_member_stops_rather_than_follow_a_folder_that_was_put_back() {
    let cluster = group(3);
    cluster.run("howdah hdfs haadmin -transitionToActive nn1");
    cluster.kill("nn2");
    cluster.run(&format!("cp -a {DIR}/nn2 old"));
    start(&cluster, "nn2");
    cluster.kill("nn3");
    cluster.run("for n in $(seq 20); do howdah fs -mkdir /$n; done; howdah down");
    cluster.run(&format!("rm -r {DIR}/nn2; mv old {DIR}/nn2"));
    ["nn2", "nn3"].into_iter().for_each(|id| start(&cluster, id));
    active(&cluster, "nn");
    cluster.run("howdah up || true");
    wait_until(|| cluster.log("nn1").contains("holds changes that the active member lacks"));
}

#[test]
fn the_lead_is_not_handed_to_a_member_that_has_no_reports() {
    let cluster = group(3);
    cluster.run("howdah hdfs haadmin -transitionToActive nn1; howdah hdfs dfsadmin -safemode wait");
    cluster.put("file", 1000);
    wait_until(|| cluster.run("howdah hdfs dfsadmin -safemode get").0.matches("OFF").count() == 3);
    ["dn1", "dn2", "dn3", "nn2"].into_iter().for_each(|id| cluster.kill(id));
    start(&cluster, "nn2");
    cluster.run("howdah fs -mkdir /more");
    wait_for_members(&cluster, 3);
    cluster.refuses("howdah hdfs haadmin -transitionToActive nn2", &["nn2 is still starting"]);
    cluster.run("howdah hdfs haadmin -transitionToStandby nn1");
    assert_eq!(active(&cluster, "nn"), "nn3");
}
