//! One timed job on a cluster: a whole client process, from submit to exit.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::cluster::{Cluster, NODES};
use crate::bench::contenders::{Contender, HADOOP_SETTINGS};
use crate::bench::measure::Digest;
use crate::bench::{Options, REPEAT_BELOW_SECS};
use crate::hadoop::{self, Hadoop};
use crate::workspace::peer_file;
use crate::{cache, output, process};

const LIMIT_SECS: u32 = 3600;

/// Hadoop's tuning on YARN, beyond that in one process.
const YARN_SETTINGS: &[&str] = &[
    "mapreduce.client.completion.pollinterval=10",
    "mapreduce.client.progressmonitor.pollinterval=10",
    "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=100",
    "yarn.app.mapreduce.am.resource.mb=2048",
    "mapreduce.job.ubertask.enable=true",
    "mapreduce.map.memory.mb=2048",
    "mapreduce.reduce.memory.mb=2048",
    "mapreduce.map.java.opts=-XX:+UseParallelGC",
    "mapreduce.reduce.java.opts=-XX:+UseParallelGC",
    // The nodes share their cores, so a second attempt or an early reducer only takes from the rest.
    "mapreduce.map.speculative=false",
    "mapreduce.reduce.speculative=false",
    "mapreduce.job.reduce.slowstart.completedmaps=1",
];

pub struct Job<'a> {
    /// The example, and the job in `peers/bench`.
    pub name: &'a str,
    /// For Howdah and Hadoop alike.
    pub settings: &'a [&'a str],
    pub hadoop_settings: &'a [&'a str],
}

impl Cluster {
    /// Makes `input` the input of the jobs to come.
    pub fn put(&self, input: &Path) -> Result<()> {
        process::capture(self.howdah("fs -put").arg(input).arg("/in")).map(drop)
    }

    /// The best round's seconds, and what every round wrote.
    pub fn time(&self, who: Contender, job: &Job, options: &Options) -> Result<(f64, Digest)> {
        let (mut best_secs, digest) = self.round(who, job, options)?;
        for _ in 1..options.rounds {
            if best_secs < REPEAT_BELOW_SECS {
                let (secs, again) = self.round(who, job, options)?;
                ensure!(again == digest, "{}'s output changed between rounds", who.title());
                best_secs = best_secs.min(secs);
            }
        }
        Ok((best_secs, digest))
    }

    fn round(&self, who: Contender, job: &Job, options: &Options) -> Result<(f64, Digest)> {
        let mut command = process::time_limited(options.limit.unwrap_or(LIMIT_SECS));
        command.current_dir(&self.home).env("HADOOP_CONF_DIR", &self.conf);
        self.add_program(&mut command, who, job)?;
        process::run(Command::new("sync").arg("--file-system").arg(self.home.path()))?;
        let start = Instant::now();
        process::capture(&mut command)?;
        let secs = start.elapsed().as_secs_f64();
        eprintln!("{}: {}: {secs:.3} s", job.name, who.title());

        let mut cat = self.howdah("fs -cat /out/part-*").stdout(Stdio::piped()).spawn()?;
        let mut digest = Digest::default();
        digest.add(cat.stdout.take().expect("it is piped"))?;
        ensure!(cat.wait()?.success(), "cannot read {}'s output", who.title());
        process::capture(&mut self.howdah("fs -rm -r -skipTrash /out"))?;
        Ok((secs, digest))
    }

    fn add_program(&self, command: &mut Command, who: Contender, job: &Job) -> Result<()> {
        let line = |settings: &[&str]| {
            let settings = settings.iter().map(|setting| format!("-D {setting} "));
            format!("example {} {} /in /out", job.name, settings.collect::<String>())
        };
        match who {
            Contender::Hadoop => {
                let hadoop = Hadoop::fetch()?;
                let settings = [HADOOP_SETTINGS, YARN_SETTINGS, job.hadoop_settings].concat();
                command.arg("java").args(hadoop.java_options(&[&self.conf], self.home.path()));
                let job = process::words(&line(job.settings));
                command.args(hadoop::main_class_and_arguments(&job, &settings)?)
            }
            Contender::Spark => {
                let bin = cache::python_tools("spark")?;
                let python =
                    output::list(&bin.join("../lib"))?.pop().context("there is no Python")?;
                // With `local:`, its jars are not shipped with each job.
                let jars = python.canonicalize()?.join("site-packages/pyspark/jars/*");
                command.env_remove("SPARK_HOME").env("SPARK_LOCAL_IP", "127.0.0.1");
                command
                    .env("PYSPARK_PYTHON", bin.join("python"))
                    .env("PYTHONDONTWRITEBYTECODE", "1");
                command.arg(bin.join("spark-submit")).args(process::words(&format!(
                    "--master yarn --num-executors {NODES} --executor-memory 2500m
                     --conf 'spark.yarn.jars=local:{}'
                     --conf spark.executor.extraJavaOptions=-XX:+UseParallelGC",
                    jars.display()
                )));
                command.arg(peer_file("bench/with_pyspark.py")).args(["/out", job.name, "/in"])
            }
            _ => {
                let howdah = self.howdah(&line(job.settings));
                command.arg(howdah.get_program()).args(howdah.get_args())
            }
        };
        Ok(())
    }
}
