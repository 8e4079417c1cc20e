//! Fetching files, the disks, and what is left when an application ends.

use std::io::Write;
use std::time::UNIX_EPOCH;

use howdah_yarn_client::logs::Store;
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::LocalResourceType::{Archive, File, Pattern};
use howdah_yarn_protocol::proto::*;

use crate::rig::{APPLICATION, Rig, command, id, until_so};

pub fn resource(rig: &Rig, link: &str, name: &str, kind: LocalResourceType) -> LocalResourceEntry {
    let path = rig.path(name);
    let modified = path.metadata().map_or(UNIX_EPOCH, |it| it.modified().unwrap());
    let value = LocalResource {
        resource: Url::from(&howdah_fs::Path::local(path)),
        timestamp: modified.duration_since(UNIX_EPOCH).unwrap().as_millis() as i64,
        r#type: kind.into(),
        visibility: Visibility::Private.into(),
        pattern: Some("(?:classes/|lib/).*".into()),
        size: 0,
    };
    LocalResourceEntry { key: link.into(), value }
}

pub fn with(local_resources: Vec<LocalResourceEntry>, words: &str) -> LaunchContext {
    LaunchContext { local_resources, ..command(words) }
}

fn zip(rig: &Rig, name: &str, entries: &[&str]) {
    let mut zip = zip::ZipWriter::new(std::fs::File::create(rig.path(name)).unwrap());
    for entry in entries {
        zip.start_file(*entry, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(entry.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
}

fn figure(rig: &Rig, name: &str) -> serde_json::Value {
    rig.json("/jmx?qry=*:name=NodeManagerMetrics,*")["beans"][0][name].clone()
}

#[test]
fn every_kind_of_resource_is_fetched_once_for_all() {
    let rig = Rig::new(&[]);
    std::fs::create_dir_all(rig.path("folder/deep")).unwrap();
    std::fs::write(rig.path("folder/deep/a"), "a").unwrap();
    std::fs::write(rig.path("tool"), "#!/bin/sh\nprintf tool").unwrap();
    zip(&rig, "job.jar", &["lib/b", "other/lib/c"]);
    let mut tar = tar::Builder::new(std::fs::File::create(rig.path("all.tar")).unwrap());
    tar.append_dir_all("in", rig.path("folder")).unwrap();
    tar.finish().unwrap();
    let resources = [
        ("bin/run", "tool", File),
        ("plain", "tool", Archive),
        ("folder", "folder", File),
        ("each/*", "folder", File),
        ("job.jar", "job.jar", Pattern),
        ("whole", "job.jar", Archive),
        ("tar", "all.tar", Archive),
    ];
    let resources = resources.map(|(link, name, kind)| resource(&rig, link, name, kind));
    let words = "set -e; bin/run; ./plain; cat folder/deep/a deep/a tar/in/deep/a whole/other/lib/c job.jar/lib/b; echo; ls job.jar/";
    for serial in 1..=4 {
        rig.start(
            rig.grant(serial, 256),
            with(resources.to_vec(), &format!("({words}) >$RIG/out{serial}")),
        );
    }
    for serial in 1..=4 {
        let status = rig.end_of(serial);
        assert_eq!(status.exit_status, 0, "{}", status.diagnostics);
        assert_eq!(rig.read(&format!("out{serial}")), "tooltoolaaaother/lib/clib/b\njob.jar\nlib");
    }
    assert_eq!(figure(&rig, "LocalizedCacheMissFiles"), 6);
}

#[test]
fn a_resource_that_is_wrong_fails_its_container_by_name() {
    let rig = Rig::new(&[]);
    std::fs::write(rig.path("bad.zip"), "not a zip").unwrap();
    zip(&rig, "outward.jar", &["lib/../../../x"]);
    let mut stale = resource(&rig, "x", "bad.zip", File);
    stale.value.timestamp -= 1;
    for (serial, (resource, words)) in (1..).zip([
        (stale, "bad.zip: it changed"),
        (resource(&rig, "x", "missing", File), "missing: it does not exist"),
        (resource(&rig, "x", "bad.zip", Archive), "bad.zip: "),
        (resource(&rig, "x", "outward.jar", Pattern), "leads out"),
        (resource(&rig, "x", "outward.jar", Archive), "outward.jar: "),
    ]) {
        let status = rig.run(serial, with(vec![resource], "true"));
        assert!(status.exit_status != 0 && status.diagnostics.contains(words), "{status:?}");
    }
    assert!(
        rig.on_disks("nmPrivate/transit").is_empty()
            && rig.on_disks("usercache/ada/filecache").is_empty()
    );
}

#[test]
fn the_cache_keeps_to_its_size_but_not_at_a_containers_cost() {
    let rig = Rig::new(&[("yarn.nodemanager.localizer.cache.target-size-mb", "1")]);
    let [held, old, new] = ["held", "old", "new"].map(|name| {
        std::fs::write(rig.path(name), vec![0; 400 << 10]).unwrap();
        vec![resource(&rig, "x", name, File)]
    });
    rig.start(rig.grant(1, 256), with(held, "echo >$RIG/up; sleep 600"));
    rig.read("up");
    rig.run(2, with(old, "true"));
    rig.run(3, with(new, "true"));
    let has =
        |name| rig.on_disks("usercache/ada/filecache").iter().any(|it| it.join(name).exists());
    until_so(|| !has("old"));
    assert!(has("held") && has("new"));
}

#[test]
fn an_application_leaves_only_its_aggregated_logs() {
    let rig = Rig::new(&[]);
    std::fs::write(rig.path("own"), "").unwrap();
    let mut own = resource(&rig, "own", "own", File);
    own.value.visibility = Visibility::Application.into();
    let words = "mkdir -p ../output/x; chmod 0 ../output; echo one ><LOG_DIR>/stdout; echo ><LOG_DIR>/gc.log";
    let patterns =
        LogAggregation { exclude_pattern: Some("^gc|prelaunch".into()), ..Default::default() };
    let grant = ContainerTokenId { log_aggregation_context: Some(patterns), ..rig.grant(1, 256) };
    rig.start(grant, with(vec![own], words));
    rig.end_of(1);
    rig.start(rig.grant(2, 256), command("echo two ><LOG_DIR>/stderr; echo >$RIG/up; sleep 600"));
    rig.read("up");
    assert_eq!(rig.finish(), LogStatus::LogSucceeded);
    assert_eq!(rig.end_of(2).exit_status, exits::APPLICATION_ENDED);

    let (store, mut text) = (Store::new(&rig.conf, &rig.file_systems()).unwrap(), String::new());
    for file in store.files(Some("ada"), APPLICATION).unwrap() {
        let add = |log: &howdah_yarn_client::logs::Log, bytes: &mut dyn std::io::Read| {
            text += &format!("{} {}: ", log.container, log.name);
            bytes.read_to_string(&mut text).map(drop)
        };
        store.read(&file, add).unwrap();
    }
    assert_eq!(
        text,
        "container_7_0001_01_000001 stdout: one\ncontainer_7_0001_01_000002 stderr: two\n"
    );
    assert!(rig.on_disks("usercache/ada/appcache").is_empty());
    for folder in ["logs", "state/containers", "state/applications"] {
        assert_eq!(rig.path(folder).read_dir().unwrap().count(), 0, "{folder}");
    }
    assert_eq!(
        rig.call(rig.starting(&rig.grant(3, 256), command("true"))).failed_requests.len(),
        1
    );
}

#[test]
fn logs_that_cannot_be_aggregated_stay_on_the_node() {
    let rig = Rig::new(&[]);
    std::fs::write(rig.path("aggregated"), "a file is in the way").unwrap();
    rig.run(1, command("echo kept ><LOG_DIR>/stdout"));
    assert_eq!(rig.finish(), LogStatus::LogFailed);
    let application = rig.json("/ws/v1/node/apps/application_7_0001");
    let container = application["app"]["containerids"][0].as_str().unwrap();
    assert!(
        rig.get(&format!("/ws/v1/node/containers/{container}/logs/stdout")).contains("\nkept\n")
    );
}

#[test]
fn logs_that_cannot_be_listed_stay_on_the_node() {
    let rig = Rig::new(&[("yarn.log-aggregation-enable", "true")]);
    rig.run(1, command("true"));
    let circle = rig.path(format!("logs/application_7_0001/{}", id(2)));
    std::os::unix::fs::symlink(&circle, &circle).unwrap();
    assert_eq!(rig.finish(), LogStatus::LogFailed);
    assert!(rig.path(format!("logs/application_7_0001/{}", id(1))).exists());
}

#[test]
fn logs_go_when_their_time_is_up() {
    for (enabled, key, status, folder) in [
        (
            "true",
            "yarn.log-aggregation.retain-seconds",
            LogStatus::LogSucceeded,
            "aggregated/ada/bucket-logs-tfile/0001",
        ),
        ("false", "yarn.nodemanager.log.retain-seconds", LogStatus::LogDisabled, "logs"),
    ] {
        let rig = Rig::new(&[("yarn.log-aggregation-enable", enabled), (key, "2")]);
        rig.run(1, command("true"));
        assert_eq!(rig.finish(), status);
        until_so(|| rig.path(folder).read_dir().unwrap().count() == 0);
    }
}

#[test]
fn a_broken_disk_is_avoided_and_too_many_make_the_node_unhealthy() {
    let mut rig = Rig::idle(&[("yarn.nodemanager.disk-health-checker.interval-ms", "10")]);
    std::fs::write(rig.path("disk0"), "not a folder").unwrap();
    rig.boot().unwrap();
    for serial in 1..=2 {
        assert_eq!(rig.run(serial, command("[[ $LOCAL_DIRS != *disk0* ]]")).exit_status, 0);
    }
    assert_eq!(rig.manager.heard().health.fault, "");
    // The node makes a missing folder again, so this may take several tries.
    until_so(|| {
        let _ = std::fs::remove_dir_all(rig.path("disk1"));
        std::fs::write(rig.path("disk1"), "nor this").is_ok()
    });
    until_so(|| rig.manager.heard().health.fault.starts_with("2/2 local-dirs are unusable"));
    assert_eq!(rig.run(3, command("true")).exit_status, exits::DISKS_FAILED);
    std::fs::remove_file(rig.path("disk0")).unwrap();
    until_so(|| rig.manager.heard().health.fault.is_empty());
}

#[test]
fn a_full_disk_is_reported_with_its_remedy() {
    let key = "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb";
    assert!(Rig::new(&[(key, "4000000000")]).manager.heard().health.fault.contains(key));
}
