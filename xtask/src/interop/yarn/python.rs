//! Spark and mrjob, which count the words that Howdah's word count does.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use super::{cluster, has_all};
use crate::hadoop::QUICK_START;
use crate::interop::Case;
use crate::interop::cluster::Cluster;
use crate::interop::compare::same_bytes;
use crate::interop::lab::{Lab, Side};
use crate::workspace::peer_file;
use crate::{cache, process};

pub fn cases() -> Vec<Case> {
    let spark_in =
        |mode| Case::new(format!("spark-{mode}-mode"), move |lab| spark(lab, mode)).slow();
    vec![spark_in("client"), spark_in("cluster"), Case::new("mrjob", mrjob)]
}

/// Puts the input at `/in`, and returns its word count.
fn put_prose(lab: &mut Lab, cluster: &Cluster) -> Result<String> {
    cluster.put(&lab.fixture("prose").to_string_lossy(), "/in")?;
    lab.job(Side::Howdah, "example wordcount $IN/prose $OUT", &lab.path("local"))?;
    Ok(fs::read_to_string(lab.path("local/part-r-00000"))?)
}

/// Waits until so many applications of this type have succeeded.
fn succeeded(cluster: &Cluster, kind: &str, count: usize) -> Result<()> {
    let line = format!("yarn application -list -appStates FINISHED -appTypes {kind}");
    process::wait_until(&format!("{count} applications of {kind} have succeeded"), || {
        Ok(cluster.howdah(&line)?.stdout.matches("SUCCEEDED").count() == count)
    })
}

fn spark(lab: &mut Lab, mode: &str) -> Result<()> {
    let (cluster, bin) = (cluster(lab)?, cache::python_tools("spark")?);
    let expected = put_prose(lab, &cluster)?;
    let (python, quickly) = (bin.join("python"), QUICK_START.join(" "));
    let settings = [
        ("pyspark.python", &*python.to_string_lossy()),
        ("driver.extraJavaOptions", &quickly),
        ("executor.extraJavaOptions", &quickly),
        ("yarn.am.extraJavaOptions", &quickly),
        ("driver.memory", "512m"),
        ("executor.memory", "512m"),
        ("executor.instances", "2"),
        ("ui.enabled", "false"),
        ("yarn.maxAppAttempts", "1"),
        ("yarn.appMasterEnv.SPARK_LOCAL_IP", "127.0.0.1"),
        ("executorEnv.SPARK_LOCAL_IP", "127.0.0.1"),
    ];
    let mut submit = cluster.command(bin.join("spark-submit"));
    // So that it runs the Spark of its own package.
    submit.env_remove("SPARK_HOME").env("PYSPARK_DRIVER_PYTHON", &python);
    submit.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_DIRS", lab.path("spark"));
    submit.args(["--master", "yarn", "--deploy-mode", mode]);
    submit.args(settings.map(|(key, value)| format!("--conf=spark.{key}={value}")));
    process::capture(submit.arg(peer_file("yarn/spark_words.py")).args(["/in", "/out"]))?;
    cluster.prints("-cat /out/part-*", &expected)?;
    succeeded(&cluster, "SPARK", 1)
}

/// mrjob finds `hadoop` and the Streaming jar by itself, and reads the counters from the log.
fn mrjob(lab: &mut Lab) -> Result<()> {
    let (cluster, python) = (cluster(lab)?, cache::python_tools("mrjob")?.join("python"));
    let mut words_by_count = BTreeMap::<_, u32>::new();
    let counts = put_prose(lab, &cluster)?;
    for line in counts.lines() {
        *words_by_count.entry(line.rsplit('\t').next().unwrap_or_default()).or_default() += 1;
    }
    cluster.howdah("links home")?;
    let mut job = cluster.command(&python);
    job.env("HADOOP_HOME", lab.path("home")).env("TMPDIR", lab.path(""));
    job.arg(peer_file("yarn/mrjob_spectrum.py")).args(["--no-conf", "--runner=hadoop"]);
    let printed = process::capture(job.arg("--python-bin").arg(&python).arg("hdfs:///in"))?;

    let mut found: Vec<_> = printed.stdout.split_inclusive('\n').collect();
    found.sort_unstable();
    let line = |(count, words)| format!("{count}\t{words}\n");
    let expected: String = words_by_count.into_iter().map(line).collect();
    same_bytes("mrjob's output", expected.as_bytes(), found.concat().as_bytes())?;
    let distinct = format!("distinct={}", counts.lines().count());
    has_all(&printed.stderr, &["Running step 2 of 2", &distinct])?;
    succeeded(&cluster, "MAPREDUCE", 2)
}
