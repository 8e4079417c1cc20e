//! Starting, stopping, limiting and queueing containers.

use howdah_security::{Credentials, Secret};
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::ContainerSubState::{CssRunning, CssScheduled};
use howdah_yarn_protocol::proto::*;

use crate::rig::{AWAIT_GO, Rig, command, id, is_alive, until_so};

/// It leaves its session, loses its parent, drops its environment and ignores SIGTERM.
const STRAY: &str = r"(setsid env -i bash -c 'trap : TERM; echo \$\$ >$RIG/stray; while :; do sleep 1; done' &); until [ -s $RIG/stray ]; do sleep 0.01; done";

#[test]
fn a_master_runs_in_hadoops_surroundings() {
    let rig = Rig::new(&[("howdah.conf.dir", "/etc/howdah")]);
    let credentials = Credentials { secrets: [("s".into(), vec![1])].into(), ..Default::default() };
    let mut context = command(
        r"env >$RIG/env; cp \$HADOOP_TOKEN_FILE_LOCATION $RIG; [ \$\$ = $JVM_PID -a -d tmp ]",
    );
    context.tokens = Some(credentials.encode());
    for (key, value) in [("CLASSPATH", "{{PWD}}<CPS>$LIB"), ("LIB", "<LOG_DIR>/x"), ("USER", "eve")]
    {
        context.environment.push(StringEntry { key: key.into(), value: value.into() });
    }
    let masters = rig.starting(&rig.grant(1, 256), context).start_container_request;
    rig.manager
        .order(Orders { masters: [masters.clone(), masters].concat(), ..Default::default() });
    assert_eq!(rig.end_of(1).exit_status, 0);

    let all = rig.read("env");
    let value =
        |name: &str| all.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let logs = rig.path("logs/application_7_0001/container_7_0001_01_000001");
    let work = value("PWD").unwrap();
    assert!(
        work.ends_with("/usercache/ada/appcache/application_7_0001/container_7_0001_01_000001")
    );
    assert_eq!(value("CLASSPATH").unwrap(), format!("{work}:{}/x", logs.display()));
    assert_eq!(value("LOCAL_DIRS").unwrap().matches("/appcache/application_7_0001").count(), 2);
    assert_eq!(
        ["USER", "NM_HOST", "HADOOP_CONF_DIR"].map(value),
        ["ada", "localhost", "/etc/howdah"].map(Some)
    );
    assert_eq!(value("CARGO_MANIFEST_DIR"), None);
    assert_eq!(std::fs::read(rig.path("container_tokens")).unwrap(), credentials.encode());
    until_so(|| !std::path::Path::new(work).exists());
}

#[test]
fn a_log_folder_may_have_any_name() {
    let rig = Rig::new(&[("yarn.nodemanager.log-dirs", "${rig}/my `false` logs;")]);
    assert_eq!(rig.run(1, command("echo hello 1><LOG_DIR>/stdout")).exit_status, 0);
    let log = format!("my `false` logs;/application_7_0001/{}/stdout", id(1));
    assert!(rig.read(&log).starts_with("hello") && !rig.path("my").exists());
}

#[test]
fn a_failure_comes_with_the_end_of_its_errors() {
    let rig = Rig::new(&[]);
    let status = rig
        .run(1, command("(echo first; seq 5000; echo last) ><LOG_DIR>/stderr; nonesuch; exit 3"));
    assert_eq!(status.exit_status, 3);
    for words in ["Exit code: 3", "nonesuch: command not found", "bytes of stderr :", "5000\nlast"]
    {
        assert!(status.diagnostics.contains(words), "{}", status.diagnostics);
    }
    assert!(!status.diagnostics.contains("first"));
    assert_eq!(rig.run(2, command(r"mkfifo <LOG_DIR>/stderr; kill -9 \$\$")).exit_status, 137);
}

#[test]
fn no_process_outlives_its_container() {
    let rig = Rig::new(&[]);
    assert_eq!(rig.run(1, command(STRAY)).exit_status, 0);
    assert!(!is_alive(&rig.read("stray")));
}

#[test]
fn a_stop_asks_and_then_kills() {
    let rig = Rig::new(&[("yarn.nodemanager.sleep-delay-before-sigkill.ms", "1500")]);
    let words = format!("trap 'echo >$RIG/asked' TERM; {STRAY}; while :; do sleep 1; done");
    rig.start(rig.grant(1, 256), command(&words));
    let stray = rig.read("stray");
    let reply = rig.call(StopContainers { container_id: vec![id(1), id(2)] });
    assert_eq!((reply.succeeded_requests, reply.failed_requests.len()), (vec![id(1)], 1));
    assert_eq!(rig.end_of(1).exit_status, exits::STOPPED_BY_MASTER);
    assert!(rig.path("asked").exists() && !is_alive(&stray));
}

#[test]
fn signals_reach_the_container() {
    let rig = Rig::new(&[]);
    rig.start(rig.grant(1, 256), command("trap 'exit 7' TERM; echo >$RIG/up; sleep 600 & wait"));
    rig.reaches(1, CssRunning);
    rig.read("up");
    rig.call(SignalToLocalContainer {
        container_id: id(1),
        command: Signal::GracefulShutdown.into(),
    });
    assert_eq!(rig.end_of(1).exit_status, 7);
}

#[test]
fn a_killed_keeper_takes_its_container_along() {
    let rig = Rig::new(&[]);
    let status =
        rig.run(1, command(r"setsid sleep 600 & echo \$! >$RIG/stray; kill -9 \$PPID; wait"));
    assert_eq!(status.exit_status, 137);
    assert!(!is_alive(&rig.read("stray")));
}

#[test]
fn memory_is_limited_for_the_whole_tree_and_follows_a_resize() {
    let rig = Rig::new(&[("yarn.nodemanager.container-monitor.interval-ms", "20")]);
    // `tail` keeps a line for as long as it goes on.
    let hog = "(setsid bash -c '(head -c 80M /dev/zero; echo >$RIG/full; sleep 600) | tail' &); sleep 600";
    rig.start(rig.grant(1, 256), command(hog));
    rig.read("full");
    until_so(|| {
        rig.json("/jmx?qry=*:name=NodeManagerMetrics,*")["beans"][0]["ContainerUsedMemMB"].as_i64()
            > Some(70)
    });
    let statuses = rig.call(GetContainerStatuses { container_id: vec![id(1)] });
    assert_eq!(statuses.status[0].container_sub_state(), CssRunning);

    let smaller = ContainerTokenId { version: 1, ..rig.grant(1, 64) };
    rig.call(UpdateContainer {
        update_container_token: vec![rig.sign(&smaller), rig.sign(&rig.grant(1, 256))],
    });
    let status = rig.end_of(1);
    assert_eq!(status.exit_status, exits::RESIDENT_MEMORY);
    for words in ["MB of 64 MB physical memory used", " tail: "] {
        assert!(status.diagnostics.contains(words), "{}", status.diagnostics);
    }
}

#[test]
fn an_opportunistic_container_yields_and_runs_again() {
    let rig = Rig::new(&[("yarn.nodemanager.opportunistic-containers-max-queue-length", "1")]);
    let words = format!(r"[ -e used ] && exit 9; touch used; echo \$\$ >>$RIG/runs; {AWAIT_GO}");
    rig.start(rig.opportunistic(1, 1024), command(&words));
    let first = rig.read("runs");
    rig.start(rig.grant(2, 512), command(&format!("[ ! -e /proc/{first} ] && {AWAIT_GO}")));
    rig.reaches(2, CssRunning);
    rig.reaches(1, CssScheduled);
    rig.start(rig.opportunistic(3, 1024), command("true"));
    assert_eq!(rig.end_of(3).exit_status, exits::MADE_ROOM);
    rig.go();
    assert_eq!([1, 2].map(|serial| rig.end_of(serial).exit_status), [0, 0]);
    assert_eq!(rig.read("runs").lines().count(), 2);
}

#[test]
fn promotion_and_a_larger_node_start_those_that_wait() {
    let rig = Rig::new(&[]);
    (1..=2).for_each(|serial| drop(rig.start(rig.opportunistic(serial, 1024), command(AWAIT_GO))));
    rig.reaches(1, CssRunning);
    let updates = vec![rig.sign(&ContainerTokenId { version: 1, ..rig.grant(2, 1024) })];
    rig.manager.order(Orders { updates, ..Default::default() });
    assert_eq!(rig.reaches(2, CssRunning).execution_type(), ExecutionType::Guaranteed);
    rig.reaches(1, CssScheduled);
    rig.manager.order(Orders { capability: Some(Resource::new(2048, 2)), ..Default::default() });
    rig.reaches(1, CssRunning);
}

#[test]
fn only_a_fresh_grant_to_the_caller_starts_a_container() {
    let rig = Rig::new(&[]);
    let good = rig.grant(1, 256);
    let request = rig.starting(&good, command("true"));
    assert!(rig.call_with(None, request.clone()).unwrap_err().to_string().contains("token"));
    let mut forged = request.clone();
    forged.start_container_request[0].container_token = good.sign(&Secret::random()).into();
    let elsewhere = ContainerTokenId { nm_host_addr: "localhost:1".into(), ..good.clone() };
    for request in [forged, rig.starting(&elsewhere, command("true"))] {
        assert!(rig.call_with(Some(rig.token()), request).is_err());
    }

    let refusal = |grant, context| {
        rig.call(rig.starting(&grant, context)).failed_requests.remove(0).exception.message
    };
    let container_id = "container_7_0002_01_000001".parse().unwrap();
    for (grant, words) in [
        (ContainerTokenId { expiry_timestamp: 1, ..good.clone() }, "expired"),
        (
            ContainerTokenId { rm_identifier: 0, ..good.clone() },
            "before the ResourceManager restarted",
        ),
        (ContainerTokenId { app_submitter: "../x".into(), ..good.clone() }, "user's name"),
        (ContainerTokenId { container_id, ..good.clone() }, "does not belong"),
    ] {
        assert!(refusal(grant, command("true")).contains(words), "{words}");
    }
    let service_data = vec![BytesEntry { key: "spark_shuffle".into(), value: vec![] }];
    assert!(
        refusal(good.clone(), LaunchContext { service_data, ..command("true") })
            .contains("spark_shuffle")
    );
    let local_resources =
        vec![LocalResourceEntry { key: "a/../../b".into(), ..Default::default() }];
    let retry_policy = Some(RetryPolicy::RetryOnAllErrors.into());
    let container_retry_context = Some(RetryContext { retry_policy });
    let retried = LaunchContext { container_retry_context, ..command("true") };
    assert!(refusal(good.clone(), retried).contains("retry policy"));
    let outward = LaunchContext { local_resources, ..command("true") };
    assert!(refusal(good.clone(), outward.clone()).contains("working folder"));

    // Nor does one that has been forgotten, or was stopped before it came.
    rig.run(1, command("true"));
    let stops = vec![Stop { container_id: id(2), ..Default::default() }];
    let masters = rig.starting(&rig.grant(3, 256), outward).start_container_request;
    rig.manager.order(Orders { forgotten: vec![id(1)], stops, masters, ..Default::default() });
    assert!(rig.end_of(3).diagnostics.contains("working folder"));
    for serial in [1, 2] {
        assert!(refusal(rig.grant(serial, 256), command("true")).contains("ask for another"));
    }
}

#[test]
fn a_cgroup_gets_the_keeper_and_a_weight() {
    // A plain folder stands in for the kernel's.
    let mut rig = Rig::idle(&[("howdah.nodemanager.cgroup", "${rig}/cgroup")]);
    assert!(rig.boot().unwrap_err().contains("howdah.nodemanager.cgroup"));
    std::fs::create_dir(rig.path("cgroup")).unwrap();
    std::fs::write(rig.path("cgroup/cgroup.procs"), "").unwrap();
    rig.boot().unwrap();
    rig.run(1, command(r"echo \$PPID >$RIG/keeper"));
    let set = |name| std::fs::read_to_string(rig.path(format!("cgroup/{}/{name}", id(1)))).unwrap();
    assert_eq!((set("cgroup.procs"), set("cpu.weight")), (rig.read("keeper"), "100".into()));
}
