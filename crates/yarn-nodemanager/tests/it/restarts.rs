//! The node's start, its stop, and restarts of it and of its ResourceManager.

use std::os::unix::fs::MetadataExt;

use howdah_security::Secret;
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::ContainerSubState::{CssRunning, CssScheduled};
use howdah_yarn_protocol::proto::*;

use crate::files::{resource, with};
use crate::rig::{APPLICATION, AWAIT_GO, Rig, command, id, is_alive, until_so};

const LINGER: &str = r"echo \$\$ >>$RIG/process; exec sleep 600";

#[test]
fn containers_exits_the_queue_and_the_cache_survive_a_crash() {
    let mut rig = Rig::new(&[]);
    std::fs::write(rig.path("source"), "").unwrap();
    let cached = vec![resource(&rig, "x", "source", LocalResourceType::File)];
    rig.run(1, with(cached.clone(), "exit 4"));
    std::fs::remove_file(rig.path("source")).unwrap();
    rig.start(
        rig.grant(2, 256),
        command(&format!(r"echo \$PPID >$RIG/keeper; {AWAIT_GO}; echo why >&2; exit 5")),
    );
    rig.start(rig.grant(3, 512), command(LINGER));
    rig.start(rig.opportunistic(4, 1024), with(cached, "cat x"));
    let (node, keeper, process) =
        (rig.grant(0, 0).nm_host_addr, rig.read("keeper"), rig.read("process"));

    assert_eq!(rig.path("state/node").metadata().unwrap().mode() & 0o777, 0o600);

    rig.crash();
    rig.go();
    until_so(|| !is_alive(&keeper));
    rig.boot().unwrap();
    assert_eq!(rig.manager.heard().registration.node_id.to_string(), node);
    assert_eq!(rig.manager.heard().registration.applications, [APPLICATION]);
    assert_eq!([1, 2].map(|serial| rig.end_of(serial).exit_status), [4, 5]);
    assert!(rig.end_of(2).diagnostics.contains("why"));
    rig.reaches(3, CssRunning);
    rig.reaches(4, CssScheduled);
    assert!(is_alive(&process));

    rig.call(StopContainers { container_id: vec![id(3)] });
    assert_eq!([3, 4].map(|serial| rig.end_of(serial).exit_status), [exits::STOPPED_BY_MASTER, 0]);
    assert!(!is_alive(&process) && rig.read("process") == process);
}

#[test]
fn a_stop_kills_containers_and_saves_their_logs() {
    let mut rig = Rig::new(&[]);
    rig.start(rig.grant(1, 256), command(LINGER));
    let process = rig.read("process");
    rig.shut_down().unwrap();
    assert!(rig.manager.heard().has_left && !is_alive(&process));
    assert_eq!(rig.end_of(1).exit_status, exits::ABORTED);
    assert_eq!(rig.manager.heard().logs[0].status(), LogStatus::LogSucceeded);
    assert!(rig.on_disks("usercache/ada/appcache").is_empty());
}

#[test]
fn a_supervised_stop_leaves_them_until_they_are_killed() {
    let mut rig = Rig::new(&[("yarn.nodemanager.recovery.supervised", "true")]);
    rig.start(rig.grant(1, 256), command(LINGER));
    let process = rig.read("process");
    assert!(howdah_yarn_nodemanager::kill_containers(&rig.path("state")).is_err());
    rig.shut_down().unwrap();
    assert!(!rig.manager.heard().has_left && is_alive(&process));
    assert_eq!(howdah_yarn_nodemanager::kill_containers(&rig.path("state")).unwrap(), 1);
    assert_eq!(howdah_yarn_nodemanager::kill_containers(&rig.path("state")).unwrap(), 0);
    assert!(!is_alive(&process));
    rig.boot().unwrap();
    assert_eq!(rig.end_of(1).exit_status, exits::ABORTED);
}

#[test]
fn after_a_power_cut_nothing_unsynced_is_trusted() {
    let mut rig = Rig::new(&[]);
    std::fs::write(rig.path("source"), "").unwrap();
    rig.start(
        rig.grant(1, 256),
        with(vec![resource(&rig, "x", "source", LocalResourceType::File)], LINGER),
    );
    rig.start(rig.grant(2, 256), command(LINGER));
    until_so(|| rig.read("process").lines().count() == 2);
    rig.crash();
    howdah_yarn_nodemanager::kill_containers(&rig.path("state")).unwrap();
    for file in [
        "node".into(),
        format!("containers/{}/state", id(1)),
        format!("containers/{}/launch", id(2)),
    ] {
        std::fs::write(rig.path("state").join(file), [0; 9]).unwrap();
    }
    rig.boot().unwrap();
    assert!(rig.end_of(1).diagnostics.contains("machine restarted"));
    assert_eq!(rig.manager.heard().containers.len(), 1);
    assert!(rig.on_disks("usercache/ada/filecache").is_empty());
}

#[test]
fn a_new_resource_manager_is_told_everything_and_its_key_replaces_the_old() {
    let rig = Rig::new(&[]);
    rig.start(rig.grant(1, 256), command(AWAIT_GO));
    rig.reaches(1, CssRunning);
    let (old_token, request) = (rig.token(), GetContainerStatuses { container_id: vec![id(1)] });
    rig.manager.restart(Secret::random());
    until_so(|| rig.call_with(Some(rig.token()), request.clone()).is_ok());
    assert_eq!(rig.manager.heard().registration.containers.len(), 1);
    assert!(rig.call_with(Some(old_token), request).is_err());
    rig.go();
    assert_eq!([rig.end_of(1), rig.run(2, command("true"))].map(|it| it.exit_status), [0, 0]);
}

#[test]
fn a_node_that_is_sent_away_stops_and_says_why() {
    let mut rig = Rig::new(&[]);
    rig.start(rig.grant(1, 256), command(LINGER));
    let process = rig.read("process");
    rig.manager.order(Orders { dismissal: Some("decommissioned".into()), ..Default::default() });
    until_so(|| rig.manager.heard().has_left);
    assert!(rig.shut_down().unwrap_err().contains("decommissioned") && !is_alive(&process));
    rig.manager.heard().refuses = true;
    assert!(rig.boot().unwrap_err().contains("excluded"));
}

#[test]
fn folders_in_use_or_of_a_later_format_stop_the_start() {
    let (mut first, mut second) = (Rig::new(&[]), Rig::idle(&[]));
    second.conf.set("yarn.nodemanager.local-dirs", first.path("disk1").display());
    assert!(second.boot().unwrap_err().contains("another NodeManager"));
    let mut third = Rig::idle(&[]);
    third.conf.set("yarn.nodemanager.log-dirs", first.path("logs").display());
    assert!(third.boot().unwrap_err().contains("another NodeManager"));
    first.shut_down().unwrap();
    std::fs::write(first.path("state/VERSION"), "howdah-nodemanager 2\n").unwrap();
    assert!(first.boot().unwrap_err().contains("howdah-nodemanager 2"));
}

#[test]
fn a_record_that_cannot_be_read_stops_the_start_and_loses_nothing() {
    let mut rig = Rig::new(&[]);
    rig.start(rig.grant(1, 256), command(&format!("echo >$RIG/up; {AWAIT_GO}")));
    rig.read("up");
    rig.crash();
    let (record, aside) = (rig.path("state/applications/application_7_0001"), rig.path("aside"));
    std::fs::rename(&record, &aside).and_then(|()| std::fs::create_dir(&record)).unwrap();
    assert!(rig.boot().unwrap_err().contains("application_7_0001"));
    std::fs::remove_dir(&record).and_then(|()| std::fs::rename(&aside, &record)).unwrap();
    rig.boot().unwrap();
    assert!(!rig.on_disks("usercache/ada/appcache/application_7_0001").is_empty());
    rig.go();
    assert_eq!(rig.end_of(1).exit_status, 0);
}

#[test]
fn the_size_comes_from_the_machine_and_named_resources_from_keys() {
    let rig = Rig::new(&[
        ("yarn.nodemanager.resource.memory-mb", "-1"),
        ("yarn.nodemanager.resource.cpu-vcores", "-1"),
        ("yarn.nodemanager.resource-type.disks", "3"),
    ]);
    let (memory_mib, cores) = (
        (howdah_sys::memory_limit_bytes() >> 20) * 4 / 5,
        std::thread::available_parallelism().unwrap(),
    );
    let capability = rig.manager.heard().registration.capability.to_string();
    assert_eq!(capability, format!("<memory:{memory_mib}, vCores:{cores}, disks: 3>"));
}

#[test]
fn settings_that_cannot_be_honoured_stop_the_start() {
    for (key, value) in [
        ("yarn.nodemanager.container-executor.class", "LinuxContainerExecutor"),
        ("yarn.nodemanager.aux-services", "mapreduce_shuffle,spark_shuffle"),
        ("yarn.nodemanager.resource-type.disks", "many"),
        ("yarn.nodemanager.local-dirs", "hdfs://localhost/x"),
    ] {
        assert!(Rig::idle(&[(key, value)]).boot().unwrap_err().contains(key), "{key}");
    }
}
