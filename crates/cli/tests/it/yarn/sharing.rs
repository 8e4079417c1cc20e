//! Jobs that must make room for others.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::gated::{GatedJob, processes, small_cluster};
use crate::local_cluster::{Cluster, DIR, site};
use crate::shell::wait_until;

const MAPS: usize = 200;

fn count_workers(cluster: &Cluster) -> usize {
    let workers = processes(cluster).into_iter().filter(|process| !process.is_master());
    BTreeSet::from_iter(workers.map(|process| process.container)).len()
}

/// A file for tzdata, of a zone that is always so far ahead of UTC.
fn zone(offset_secs: i32) -> Vec<u8> {
    let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes);
    [b"TZif", &[0; 16][..], counts.as_flattened(), &offset_secs.to_be_bytes(), b"\0\0ZZZ\0"]
        .concat()
}

#[test]
fn a_running_job_shrinks_at_a_timetable_change_and_loses_no_work() {
    let cluster = small_cluster(&[]);
    let zones = format!("TZDIR={}\n", cluster.path("zones").display());
    cluster.file("zones/Office", zone(0)).file(&format!("{DIR}/conf/yarn-env.sh"), zones);
    cluster.start("howdah yarn --daemon stop resourcemanager; howdah up");
    let job = GatedJob::start(&cluster, MAPS, &["hold-map", "slow"], "");
    wait_until(|| count_workers(&cluster) == 5);

    // A timetable counts minutes, so the office is where noon is two seconds away.
    let now_secs = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() % 86_400;
    let queues = site(&[
        ("yarn.scheduler.capacity.root.queues", "default,desk"),
        ("yarn.scheduler.capacity.root.default.capacity", "10"),
        ("yarn.scheduler.capacity.root.desk.capacity", "90"),
        ("howdah.timetable.zone", "Office"),
        ("howdah.timetable.periods", "afternoon"),
        ("howdah.timetable.afternoon.when", "12:00-17:00"),
        ("howdah.timetable.afternoon.root.default.maximum-capacity", "50"),
    ]);
    cluster.file("zones/Office", zone(12 * 3600 - 2 - now_secs as i32));
    cluster.file(&format!("{DIR}/conf/capacity-scheduler.xml"), queues);
    cluster.run("howdah yarn rmadmin -refreshQueues");
    job.open("hold-map");
    wait_until(|| count_workers(&cluster) <= 2);
    assert!(job.starts().len() < MAPS, "it shrank only at its end");
    job.open("slow");
    assert_eq!(job.finish().len(), MAPS + 2);
}

#[test]
fn a_small_job_does_not_wait_behind_a_big_one() {
    let cluster = small_cluster(&[]);
    cluster.file("poem", "to be or not to be\n").run("howdah fs -put poem");
    let big = GatedJob::start(&cluster, MAPS, &["slow"], "");
    wait_until(|| count_workers(&cluster) == 5);
    cluster.run("howdah example wordcount poem small");
    assert!(big.starts().len() < MAPS, "it waited for the last map");
    assert_eq!(cluster.run("howdah fs -cat 'small/part-*'").0, "be\t2\nnot\t1\nor\t1\nto\t2\n");
    big.open("slow");
    assert_eq!(big.finish().len(), MAPS + 2);
}

#[test]
fn an_opportunistic_container_yields_to_another_job() {
    let cluster = small_cluster(&[]);
    // With no reducer to fetch for, idle workers leave, and a straggler's twin needs a new one.
    let options = "-D mapreduce.map.speculative=true -D mapreduce.job.reduces=0 \
                   -D howdah.mapreduce.opportunistic=true";
    let job = GatedJob::start(&cluster, 8, &["hold-map-0"], options);
    let twin = job.wait_for("map-0", 2);
    let is_running = || processes(&cluster).iter().any(|it| it.container == twin.container);
    assert!(is_running());
    let mut other = cluster.command(
        "exec howdah streaming -D mapreduce.job.ubertask.enable=false -D howdah.mapreduce.opportunistic=false \
         -input in -output other -numReduceTasks 0 \
         -mapper \"sh -c 'while [ -e $PWD/gates/hold-map-0 ]; do sleep 0.1; done; cat'\" 2> other.log",
    );
    let mut other = other.spawn().unwrap();
    let has_yielded = format!("{} has made room", twin.container);
    wait_until(|| ["nm1", "nm2", "nm3"].iter().any(|id| cluster.log(id).contains(&has_yielded)));
    job.open("hold-map-0");
    job.finish();
    assert!(other.wait().unwrap().success());
}

#[test]
fn a_job_that_waits_says_why() {
    let cluster = small_cluster(&[("yarn.scheduler.capacity.max-parallel-apps", "1")]);
    let job = GatedJob::start(&cluster, 1, &["hold-map"], "");
    job.wait_for("map-0", 1);
    let mut other = cluster.command("exec howdah example wordcount in other 2> other.log");
    let mut other = other.spawn().unwrap();
    wait_until(|| cluster.run("cat other.log || true").0.contains("runs its max-parallel-apps"));
    job.open("hold-map");
    job.finish();
    assert!(other.wait().unwrap().success());
}
