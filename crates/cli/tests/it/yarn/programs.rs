//! Whole programs on the cluster: replay, refusals, interruptions and damage.

use std::io::Write;
use std::time::SystemTime;

use howdah::{
    Cluster, Error, Job, Path, Result, SequenceFileInput, SequenceFileOutput, TextInput, TextOutput,
};

use super::gated::{GatedJob, processes, small_cluster};
use crate::local_cluster::{DIR, flip};
use crate::shell::{assert_says, wait_until};

/// The command that runs one of this file's ignored tests as a job's program.
fn program(name: &str) -> String {
    let tests = std::env::current_exe().unwrap();
    format!("{} --ignored --exact --nocapture yarn::programs::{name}", tests.display())
}

fn as_program(run: impl FnOnce(&Cluster) -> Result) {
    let cluster = howdah::cluster(howdah::load_configuration(&[]).unwrap().0).unwrap();
    run(&cluster).unwrap();
}

#[test]
#[ignore = "a program that another test runs"]
fn doubling() {
    as_program(|cluster| {
        let limit: u64 = cluster.once(|| Ok(std::fs::read_to_string("limit")?.parse()?))?;
        let (fs, first) = cluster.resolve(&Path::new("first"))?;
        fs.delete_folder(&first)?;
        let mut log = fs.append(&first.parent().unwrap().join("log"), false)?;
        log.write_all(b"began\n").and_then(|()| log.close())?;
        Job::<u64, u64>::new("parse", cluster)
            .map(TextInput::new("numbers"), |at, line, out| out.emit(at, line.parse()?))
            .write(&first, SequenceFileOutput::new())?;
        let (mut input, mut sum, mut _kept) = (first, 0, None);
        while sum < limit {
            let next = cluster.temp_output()?;
            Job::<u64, u64>::new("double", cluster)
                .map(SequenceFileInput::<u64, u64>::new(input), |at, n, out| out.emit(at, 2 * n))
                .reducers(2)
                .write(next.path(), SequenceFileOutput::new())?;
            (input, sum, _kept) = (next.path(), 0, Some(next));
            cluster.read(SequenceFileInput::<u64, u64>::new(&input), |_, n| {
                sum += n;
                Ok(())
            })?;
        }
        let last = Job::<u64, u64>::new("show", cluster)
            .map(SequenceFileInput::<u64, u64>::new(input), move |_, n, out| out.emit(n, sum));
        last.write("last", TextOutput::new()).map(drop)
    });
}

#[test]
fn a_program_takes_the_same_path_in_containers_and_changes_nothing_there() {
    let cluster = small_cluster(&[]);
    cluster.file("numbers", "1\n2\n").file("limit", "20");
    cluster.run(&format!("howdah fs -put numbers; howdah fs -touchz log; {}", program("doubling")));
    assert_eq!(cluster.run("howdah fs -cat log 'last/*'").0, "began\n8\t24\n16\t24\n");
    let left =
        cluster.run("howdah fs -ls -C . '/tmp/hadoop-yarn/staging/*/.staging/howdah/{jobs,temp}'");
    assert_eq!(left.0, "first\nlast\nlog\nnumbers\n");
}

#[test]
#[ignore = "a program that another test runs"]
fn fickle() {
    as_program(|cluster| {
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos();
        Job::<u64, u64>::new("fickle", cluster)
            .map(TextInput::new("numbers"), |_, _, _| Err(Error::new("it ran")))
            .write(format!("out-{now}"), TextOutput::new())
            .map(drop)
    });
}

#[test]
fn what_cannot_run_in_a_container_is_explained() {
    let cluster = small_cluster(&[("mapreduce.am.max-attempts", "1")]);
    cluster.file("numbers", "1\n").run("howdah fs -put numbers");
    cluster.refuses(&program("fickle"), &["the program came to the job", "Cluster::once"]);
    // An executable for a machine of no known kind.
    cluster.file("foreign", [&b"\x7fELF"[..], &[0; 99]].concat());
    let count = |option| format!("howdah example wordcount -D {option} numbers counts");
    cluster
        .refuses(&count("howdah.mapreduce.executable=foreign"), &["cannot load this executable"]);
    cluster.refuses(
        &count("mapreduce.map.memory.mb=9999"),
        &["mapreduce.map.memory.mb", "at most 2048"],
    );
    cluster.refuses(&count("mapreduce.job.queuename=none"), &["none"]);
    cluster.refuses(&count("x=$(seq -s + 15000)"), &["command line is too long"]);
    assert_eq!(cluster.run("howdah fs -ls -C").0, "numbers\n");
}

#[test]
fn an_unsafe_combiner_is_dropped_on_the_cluster_too() {
    let cluster = small_cluster(&[]);
    cluster.file("in", String::from_iter((1..=9).map(|n| format!("k\t{}\n", n * n))));
    cluster.file("mean.sh", "awk '{ sum += $2 } END { if (NR) print $1 \"\\t\" sum / NR }'");
    let (mean, said) = cluster.run(
        "howdah fs -put in; howdah streaming -files mean.sh -input in -output mean -numReduceTasks 2 \
         -mapper cat -combiner 'sh mean.sh' -reducer 'sh mean.sh'; howdah fs -cat 'mean/*'",
    );
    assert_says(&said, &["the job runs without it"]);
    assert_eq!(mean, "k\t31.6667\n");
}

#[test]
fn an_output_has_one_job_and_an_interrupted_job_leaves_nothing() {
    let cluster = small_cluster(&[]);
    let mut job = GatedJob::start(&cluster, 2, &["hold-map"], "");
    job.wait_for("map-0", 1);
    cluster.refuses("howdah example wordcount in counts", &["is writing", "wait for it"]);
    job.interrupt();
    wait_until(|| job.has_ended() && processes(&cluster).is_empty());
    assert_eq!(cluster.run("howdah fs -ls -C").0, "in\n");
}

#[test]
fn damaged_map_output_is_made_again() {
    let cluster = small_cluster(&[]);
    // The one worker fetches ahead only for the first reducer.
    let limits = "-D mapreduce.job.running.map.limit=1 -D mapreduce.job.running.reduce.limit=1";
    let job = GatedJob::start(&cluster, 2, &["hold-reduce-0"], limits);
    job.wait_for("reduce-0", 1);
    for file in cluster.run(&format!("find {DIR} -name file.out")).0.lines() {
        let file = cluster.path(file);
        flip(&file, file.metadata().unwrap().len() * 3 / 4);
    }
    job.open("hold-reduce-0");
    assert!(job.finish().iter().filter(|start| start.task.starts_with("map")).count() > 2);
}

#[test]
fn masters_leave_a_node_for_large_workers() {
    let cluster = small_cluster(&[]);
    cluster.file("in", "a b\n").run(
        "howdah fs -put in; for n in 1 2 3; do timeout 50 howdah example wordcount \
         -D mapreduce.job.ubertask.enable=false -D mapreduce.map.cpu.vcores=2 in o$n & done; wait",
    );
    assert_eq!(cluster.run("howdah fs -cat 'o*/part*'").0, "a\t1\nb\t1\n".repeat(3));
}

#[test]
fn tasks_never_see_two_versions_of_a_side_file() {
    let cluster = small_cluster(&[]);
    cluster.file("v", "old").run("howdah fs -put v /v");
    let mut job = GatedJob::start_with(&cluster, 1, &["hold-map"], "", "-files hdfs:///v");
    let first = job.wait_for("map-0", 1);
    cluster.file("v", "newer").run("howdah fs -put -f v /v");
    super::gated::kill(&cluster, |process| process.container == first.container);
    wait_until(|| job.has_ended());
    assert_says(&cluster.run("cat client.log").0, &["/v has changed since the job began"]);
}

#[test]
fn a_script_is_found_under_the_name_that_it_was_shipped_by() {
    let cluster = small_cluster(&[]);
    cluster.file("lib/up:per.sh", "tr a-z A-Z").file("in", "a\n");
    let job = "howdah streaming -file lib/up:per.sh -mapper lib/up:per.sh -input in -output o";
    assert_eq!(cluster.run(&format!("howdah fs -put in; {job}; howdah fs -cat 'o/*'")).0, "A\t\n");
}

#[test]
fn a_worker_that_cannot_fit_beside_its_master_is_refused() {
    let cluster = small_cluster(&[("yarn.scheduler.capacity.root.maximum-capacity", "34")]);
    cluster.file("in", "a\n").run("howdah fs -put in");
    let size = "-D mapreduce.job.ubertask.enable=false -D mapreduce.map.memory.mb=2048";
    let line = format!("howdah example wordcount {size} in out");
    cluster.fails(&line, &["can never be granted", "ask for less"]);
}

#[test]
fn the_shuffle_is_counted_as_it_is_compressed() {
    let cluster = small_cluster(&[]);
    cluster.file("in", "to be or not to be\n".repeat(5000)).run("howdah fs -put in");
    let job = "howdah streaming -input in -output out -mapper cat -numReduceTasks 2";
    let said = cluster.run(job).1;
    let counter = |name: &str| -> usize {
        said.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap().parse().unwrap()
    };
    assert_eq!(counter("Reduce shuffle bytes="), counter("Map output materialized bytes="));
    assert!(counter("Reduce shuffle bytes=") < counter("Map output bytes=") / 4);
}

#[test]
fn a_master_admits_nobody_without_the_jobs_secret() {
    let cluster = small_cluster(&[]);
    let job = GatedJob::start(&cluster, 1, &["hold-map"], "");
    job.wait_for("map-0", 1);
    let call = "id=$(howdah yarn application -list | grep -o 'application_[0-9_]*')
        port=$(howdah yarn application -status $id | sed -n 's/.*RPC Port : //p')
        howdah fs -ls hdfs://localhost:$port/";
    cluster.refuses(call, &["token"]);
    job.open("hold-map");
    job.finish();
}
