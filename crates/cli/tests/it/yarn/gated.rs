//! A Streaming word count whose tasks say where they run, and wait while certain files exist.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::local_cluster::{Cluster, DIR};
use crate::shell::wait_until;

/// A task is held by `hold-KIND`, `hold-KIND-NUMBER` or `hold-NODE_PORT`, and slowed by `slow`.
const STEP: &str = r#"#!/bin/sh
gates=$1 kind=$2 task=$2-$mapreduce_task_partition
if [ -n "$CONTAINER_ID" ]; then
    echo "$task $CONTAINER_ID $NM_PORT" >> $gates/started
    while [ -e $gates/hold-$kind ] || [ -e $gates/hold-$task ] || [ -e $gates/hold-$NM_PORT ]; do
        sleep 0.05
    done
    [ ! -e $gates/slow ] || sleep 0.3
fi
case $kind in
map) awk '{ for (i = 1; i <= NF; i++) print $i "\t" 1 }' ;;
reduce) awk '$1 != word { if (sum) print word "\t" sum; word = $1; sum = 0 } { sum += $2 }
             END { if (sum) print word "\t" sum }' ;;
esac
"#;

/// One start of a task.
#[derive(Clone, Debug)]
pub struct Start {
    /// As in `map-0`.
    pub task: String,
    pub container: String,
    /// The port of its NodeManager.
    pub node: String,
}

/// A process in one of the cluster's containers.
#[derive(Debug, PartialEq)]
pub struct Process {
    pub pid: Pid,
    pub container: String,
    pub node: String,
}

impl Process {
    pub fn is_master(&self) -> bool {
        self.container.ends_with("_000001")
    }
}

pub fn processes(cluster: &Cluster) -> Vec<Process> {
    let own = cluster.path(DIR).display().to_string();
    let describe = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let variables = String::from_utf8_lossy_owned(fs::read(entry.path().join("environ")).ok()?);
        let get =
            |name| variables.split('\0').find_map(|it| it.strip_prefix(name)).map(String::from);
        get("LOCAL_DIRS=").filter(|folders| folders.starts_with(&own))?;
        Some(Process { pid, container: get("CONTAINER_ID=")?, node: get("NM_PORT=")? })
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

/// As `kill -9` does, to the processes that are chosen now.
pub fn kill(cluster: &Cluster, is_chosen: impl Fn(&Process) -> bool) {
    let chosen: Vec<_> = processes(cluster).into_iter().filter(is_chosen).collect();
    // A script's `sleep` may have ended.
    for process in chosen {
        let _ = kill_process(process.pid, Signal::KILL);
    }
}

/// Three nodes with room for two containers each, on any machine.
pub fn small_cluster(settings: &[(&str, &str)]) -> Cluster {
    let size = [
        ("yarn.nodemanager.resource.memory-mb", "2048"),
        ("yarn.nodemanager.resource.cpu-vcores", "2"),
    ];
    Cluster::with(&[&size, settings].concat())
}

pub struct GatedJob<'a> {
    cluster: &'a Cluster,
    client: Child,
}

impl<'a> GatedJob<'a> {
    /// It has two reducers. Speculation and opportunistic containers may start a task twice, so
    /// they are off unless `options` ask for them.
    pub fn start(cluster: &'a Cluster, maps: usize, gates: &[&str], options: &str) -> Self {
        Self::start_with(cluster, maps, gates, options, "")
    }

    /// The local run is not given `cluster_options`.
    pub fn start_with(
        cluster: &'a Cluster,
        maps: usize,
        gates: &[&str],
        options: &str,
        cluster_options: &str,
    ) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..maps {
            let words: String = (0..200).map(|_| format!("w{}\n", random.u8(..))).collect();
            cluster.file(&format!("in/{number:03}"), words);
        }
        for gate in gates.iter().chain(&["started"]) {
            cluster.file(&format!("gates/{gate}"), "");
        }
        let job = |config| {
            format!(
                "howdah {config} streaming -D mapreduce.job.reduces=2 -D mapreduce.job.ubertask.enable=false \
                 -D mapreduce.map.speculative=false -D mapreduce.reduce.speculative=false \
                 -D howdah.mapreduce.opportunistic=false {options} \
                 -files step.sh -mapper \"sh step.sh $PWD/gates map\" \
                 -reducer \"sh step.sh $PWD/gates reduce\" -input in -output counts"
            )
        };
        cluster.file("step.sh", STEP).run(&format!("{}; howdah fs -put in in", job("--local")));
        let client = cluster
            .command(&format!("exec {} {cluster_options} 2> client.log", job("")))
            .spawn()
            .unwrap();
        Self { cluster, client }
    }

    pub fn starts(&self) -> Vec<Start> {
        let parse = |line: &str| {
            let [task, container, node] =
                Vec::from_iter(line.split(' ').map(String::from)).try_into().ok()?;
            Some(Start { task, container, node })
        };
        fs::read_to_string(self.cluster.path("gates/started"))
            .unwrap()
            .lines()
            .filter_map(parse)
            .collect()
    }

    pub fn starts_of(&self, task: &str) -> Vec<Start> {
        self.starts().into_iter().filter(|start| start.task == task).collect()
    }

    /// Waits for a task's first start, its second, and so on.
    #[track_caller]
    pub fn wait_for(&self, task: &str, times: usize) -> Start {
        wait_until(|| self.starts_of(task).len() >= times);
        self.starts_of(task).remove(times - 1)
    }

    pub fn open(&self, gate: &str) {
        fs::remove_file(self.cluster.path(&format!("gates/{gate}"))).unwrap();
    }

    /// As Ctrl-C does, though a background job ignores that signal itself.
    pub fn interrupt(&self) {
        kill_process(Pid::from_child(&self.client), Signal::TERM).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.client.try_wait().unwrap().is_some()
    }

    /// The job must succeed, with the files that a local run has made. Gives all its starts.
    #[track_caller]
    pub fn finish(mut self) -> Vec<Start> {
        wait_until(|| self.has_ended());
        assert!(self.client.wait().unwrap().success());
        self.cluster.run("howdah fs -get counts from-yarn; diff -r counts from-yarn >&2");
        self.starts()
    }
}

impl Drop for GatedJob<'_> {
    fn drop(&mut self) {
        let _ = self.client.kill().and_then(|()| self.client.wait());
        if std::thread::panicking() {
            let show = format!("tail -n 40 client.log gates/started {DIR}/nm*/logs/*/*/stderr >&2");
            let said = self.cluster.command(&show).output().map(|output| output.stderr);
            eprintln!("{}", String::from_utf8_lossy(&said.unwrap_or_default()));
        }
    }
}
