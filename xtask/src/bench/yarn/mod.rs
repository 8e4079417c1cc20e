//! Jobs and containers on Howdah's cluster and on Apache's. One cluster runs at a time.

mod cluster;
mod jobs;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use super::contenders::Contender::{self, Hadoop, Howdah, Spark};
use super::data::Data;
use super::measure::{self, Digest, Outcome};
use super::{Options, report, rows};
use crate::workspace::{self, Profile};
use crate::{cache, hadoop, process};
use cluster::Cluster;
use jobs::Job;

pub const NAMES: [&str; 5] =
    ["yarn-small", "yarn-wordcount", "yarn-terasort", "yarn-containers", "yarn-scheduler"];

/// The large inputs, in multiples of those for one process.
const LARGE: f64 = 4.0;

struct Bench<'a> {
    howdah: PathBuf,
    options: &'a Options,
    rows: Vec<Vec<String>>,
}

/// Prints the rows whose names `is_picked` takes.
pub fn run(is_picked: impl Fn(&str) -> bool, options: &Options) -> Result<()> {
    let mut bench =
        Bench { howdah: workspace::howdah(Profile::Release)?, options, rows: Vec::new() };
    let works: [fn(&mut Bench) -> Result<()>; 5] = [
        |bench| bench.small(),
        |bench| bench.large("Word count", &rows::WORDCOUNT, &[]),
        |bench| bench.large("TeraSort", &rows::TERASORT, &["mapreduce.job.reduces=3"]),
        |bench| bench.containers(),
        |bench| bench.scheduler(),
    ];
    for (_, work) in NAMES.iter().zip(works).filter(|(name, _)| is_picked(name)) {
        work(&mut bench)?;
    }
    report::table(&["Work", "Howdah", "Peer", "Ratio", "Target", "Result"], bench.rows.into_iter());
    Ok(())
}

impl Bench<'_> {
    fn includes(&self, peer: Contender) -> bool {
        self.options.peers.0.contains(&peer)
    }

    /// Adds a row whose target is a ratio: the peer's time divided by Howdah's.
    fn add(&mut self, title: &str, secs: f64, peer: &str, peer_secs: Option<f64>, target: f64) {
        let ratio = peer_secs.map(|peer_secs| peer_secs / secs);
        let peer = peer_secs.map(|secs| format!("{peer} {}", report::seconds(secs)));
        let (target, met) = (format!("{target}×"), ratio.map(|ratio| ratio >= target));
        self.add_cells(title, report::seconds(secs), peer, ratio, target, met);
    }

    fn add_cells(
        &mut self,
        title: &str,
        ours: String,
        peer: Option<String>,
        ratio: Option<f64>,
        target: String,
        met: Option<bool>,
    ) {
        let result = match met {
            _ if self.options.scale != 1.0 => "not judged at this scale",
            Some(true) => "met",
            Some(false) => "**missed**",
            None => "not measured",
        };
        let peer = peer.unwrap_or(report::ABSENT.into());
        self.rows.push(vec![title.into(), ours, peer, report::times(ratio), target, result.into()]);
    }

    /// Times a job on Howdah's cluster.
    fn on_howdah(&self, job: &Job, input: &Path, replicas: &str) -> Result<(f64, Digest)> {
        let cluster = Cluster::of_howdah(&self.howdah, replicas)?;
        cluster.put(input)?;
        cluster.time(Howdah, job, self.options)
    }

    /// Times it on Apache's, by each contender that is asked for. Each must write `expected`.
    fn on_apache<const N: usize>(
        &self,
        job: &Job,
        input: &Path,
        expected: Digest,
        contenders: [Contender; N],
    ) -> Result<[Option<f64>; N]> {
        let mut times = [None; N];
        let is_asked_for = |who| self.includes(if who == Howdah { Hadoop } else { who });
        if contenders.into_iter().any(is_asked_for) {
            let cluster = Cluster::of_apache(&self.howdah)?;
            cluster.put(input)?;
            for (who, time) in
                contenders.into_iter().zip(&mut times).filter(|(who, _)| is_asked_for(*who))
            {
                let (secs, digest) = cluster.time(who, job, self.options)?;
                ensure!(digest == expected, "{} wrote {digest:?}, not {expected:?}", who.title());
                *time = Some(secs);
            }
        }
        Ok(times)
    }

    fn small(&mut self) -> Result<()> {
        let input = &Data::ProseMegabyte.paths(self.options.scale)?[0];
        let hadoop_settings = &["mapreduce.task.io.sort.mb=16"];
        let job = Job { name: "wordcount", settings: &[], hadoop_settings };
        let (secs, digest) = self.on_howdah(&job, input, "3")?;
        let [hadoop] = self.on_apache(&job, input, digest, [Hadoop])?;
        self.add("Word count, 1 MB", secs, "Hadoop", hadoop, 20.0);
        Ok(())
    }

    fn large(&mut self, title: &str, row: &rows::Row, settings: &[&str]) -> Result<()> {
        let inputs = row.data.paths(LARGE * self.options.scale)?;
        // Or TeraSort alone would write one replica.
        let thrice = [settings, &["mapreduce.terasort.output.replication=3"]].concat();
        let job = Job { name: row.peer_job, settings: &thrice, hadoop_settings: &[] };
        let (secs, digest) = self.on_howdah(&job, &inputs[0], "3")?;
        let [hadoop, spark, visiting] =
            self.on_apache(&job, &inputs[0], digest, [Hadoop, Spark, Howdah])?;
        let title = format!("{title}, 4 GB");
        self.add(&title, secs, "Hadoop", hadoop, 10.0);
        self.add(&title, secs, "Spark", spark, 4.0);
        if let Some(secs) = visiting {
            self.add(&format!("{title}, on Apache's cluster"), secs, "Hadoop", hadoop, 4.0);
        }

        let (secs, once) = self.on_howdah(&Job { settings, ..job }, &inputs[0], "1")?;
        let Outcome::Finished(local) = measure::run(&Howdah.install()?, row, &inputs, 600)? else {
            bail!("the job did not finish in one process")
        };
        ensure!([once, local.digest] == [digest; 2], "Howdah's output depends on where it runs");
        self.add(&format!("{title}, replication 1"), secs, "one process", Some(local.secs), 0.5);
        Ok(())
    }

    /// One Java master drives both sides.
    fn containers(&mut self) -> Result<()> {
        let count = (1000.0 * self.options.scale).ceil().to_string();
        let time = |cluster: Cluster| {
            let mut java = helper("ShortContainers", &cluster.conf, cluster.home.path())?;
            last_number(java.arg(&count))
        };
        let secs = time(Cluster::of_howdah(&self.howdah, "3")?)?;
        let apache = self.includes(Hadoop).then(|| time(Cluster::of_apache(&self.howdah)?));
        self.add("1,000 short containers", secs, "Hadoop", apache.transpose()?, 5.0);
        Ok(())
    }

    /// Each scheduler alone, in a process with no network. Each prints its allocations a second.
    fn scheduler(&mut self) -> Result<()> {
        let size = [1e4, 1e3].map(|count| (count * self.options.scale).ceil().to_string());
        let load =
            workspace::example("howdah-yarn-resourcemanager", "scheduler-load", Profile::Release)?;
        let (mut rate, mut apache, scratch) = (0.0_f64, None::<f64>, cache::scratch()?);
        for _ in 0..self.options.rounds {
            let ours = last_number(Command::new(&load).args(&size))?;
            let theirs = || {
                last_number(helper("SchedulerLoad", scratch.path(), scratch.path())?.args(&size))
            };
            let theirs = self.includes(Hadoop).then(theirs).transpose()?;
            eprintln!("scheduler: Howdah {ours}, Hadoop {theirs:?}");
            (rate, apache) = (rate.max(ours), theirs.map(|it| it.max(apache.unwrap_or(it))));
        }
        let ratio = apache.map(|apache| rate / apache);
        self.add_cells(
            "Allocations, with 10,000 nodes and 1,000 applications",
            format!("{rate:.0} a second"),
            apache.map(|rate| format!("Capacity Scheduler {rate:.0} a second")),
            ratio,
            "10×, and 100,000 a second".into(),
            ratio.map(|ratio| ratio >= 10.0 && rate >= 1e5),
        );
        Ok(())
    }
}

/// A class in `peers/java`.
fn helper(class: &str, conf: &Path, scratch: &Path) -> Result<Command> {
    let (hadoop, mut java) = (hadoop::Hadoop::fetch()?, Command::new("java"));
    java.args(hadoop.java_options(&[conf, &hadoop.compile_helpers()?], scratch));
    java.args(["-XX:+UseParallelGC", class]).current_dir(scratch);
    Ok(java)
}

fn last_number(command: &mut Command) -> Result<f64> {
    Ok(process::capture(command)?.stdout.split_whitespace().last().unwrap_or_default().parse()?)
}
