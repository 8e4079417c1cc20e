//! Java's MapReduce writes on Howdah's YARN what it writes in its local runner.

use std::fs;

use anyhow::{Result, ensure};

use super::{application_id, cluster, has_all, java};
use crate::hadoop::{Hadoop, QUICK_START};
use crate::interop::Case;
use crate::interop::cluster::Cluster;
use crate::interop::compare::{counter, same_counters, same_parts};
use crate::interop::lab::{Lab, Side};
use crate::process::{self, Printed};

/// Neither the local runner nor Howdah's own examples have this counter.
const ONLY_ON_YARN: &str = "Total vcore-milliseconds taken by all map tasks";

/// The side is whose `jar` command submits the job.
type Check = fn(&mut Lab, &Cluster, Side) -> Result<()>;

pub fn cases() -> Vec<Case> {
    let checks: [(&str, Check); 3] = [("wordcount", wordcount), ("pi", pi), ("terasort", terasort)];
    let mut cases = Vec::new();
    for (side, launcher) in [(Side::Hadoop, "hadoop-jar"), (Side::Howdah, "howdah-jar")] {
        cases.extend(checks.map(|(name, check)| {
            let case = Case::new(format!("{launcher}-{name}"), move |lab| {
                let cluster = match side {
                    Side::Hadoop => java::cluster(lab)?,
                    // It tells the containers where its own jars are.
                    Side::Howdah => cluster(lab)?,
                };
                check(lab, &cluster, side)
            });
            Case { is_slow: case.name != "howdah-jar-wordcount", ..case }
        }));
    }
    cases.push(Case::new("hadoop-jar-failing-task", failing_task).slow());
    cases.push(Case::new("howdah-jar-heaps", heaps).slow());
    cases.push(Case::new("howdah-jar-with-fetched-jars", fetched_jars).slow());
    cases
}

pub fn jar_line(arguments: &str) -> Result<String> {
    let jar = Hadoop::fetch()?.jar("hadoop-mapreduce-examples")?;
    Ok(format!("jar '{}' {arguments}", jar.display()))
}

fn example(cluster: &Cluster, side: Side, arguments: &str) -> Result<Printed> {
    let line = jar_line(arguments)?;
    let printed = match side {
        Side::Hadoop => java::run(cluster, &format!("hadoop {line}"))?,
        Side::Howdah => {
            let mut howdah = cluster.howdah_command(&line);
            howdah.env("HADOOP_CLASSPATH", Hadoop::fetch()?.all_jars());
            process::capture(howdah.env("HADOOP_CLIENT_OPTS", QUICK_START.join(" ")))?
        }
    };
    has_all(&printed.stderr, &[ONLY_ON_YARN]).map(|()| printed)
}

/// The map's heap comes from its container, and the reduce's container from its heap.
fn heaps(lab: &mut Lab) -> Result<()> {
    let line =
        "pi -D mapreduce.map.memory.mb=640 -D mapreduce.map.java.opts=-XX:+PrintCommandLineFlags
        -D mapreduce.reduce.java.opts=-Xmx512m 1 10";
    let cluster = cluster(lab)?;
    let printed = example(&cluster, Side::Howdah, line)?;
    let total = |unit| {
        counter(&printed.stderr, &format!("Total {unit}-milliseconds taken by all reduce tasks"))
    };
    ensure!(total("megabyte") == 640 * total("vcore"), "the reduce had another size than 640 MiB");
    let logs = format!("yarn logs -applicationId {}", application_id(&printed)?);
    let heap = format!("-XX:MaxHeapSize={} ", 512 << 20);
    process::wait_until("the map's log shows its heap", || {
        Ok(cluster.howdah(&logs).is_ok_and(|logs| logs.stdout.contains(&heap)))
    })
}

/// With only the jars that `howdah fetch-jars` gets, after the cluster has started.
fn fetched_jars(lab: &mut Lab) -> Result<()> {
    let cluster = cluster(lab)?;
    let howdah = |line: &str| {
        process::capture(cluster.howdah_command(line).env("XDG_DATA_HOME", lab.path("data")))
    };
    howdah("fetch-jars")?;
    let printed = howdah(&jar_line("pi 2 1000")?)?;
    has_all(&printed.stderr, &[ONLY_ON_YARN])?;
    has_all(&printed.stdout, &["Estimated value of Pi is 3.144"])
}

fn wordcount(lab: &mut Lab, cluster: &Cluster, side: Side) -> Result<()> {
    let job = "wordcount -D mapreduce.job.reduces=2";
    let local =
        lab.job(Side::Hadoop, &format!("example {job} $IN/prose $OUT"), &lab.path("local"))?;
    cluster.put(&lab.fixture("prose").to_string_lossy(), "/in")?;
    let on_yarn = example(cluster, side, &format!("{job} /in /out"))?;
    cluster.shell("-get /out on-yarn")?;
    same_parts(&lab.path("local"), &lab.path("on-yarn"))?;
    same_counters(&local.stderr, &on_yarn.stderr, &[])?;

    // The master has ended, so the history server answers.
    let job = application_id(&on_yarn)?.replace("application", "job");
    let line = format!("mapred job -status {job}");
    for status in [java::run(cluster, &line)?, cluster.howdah(&line)?] {
        has_all(
            &status.stdout,
            &["Job state: SUCCEEDED", "Number of maps: 3", "Number of reduces: 2"],
        )?;
        same_counters(&local.stderr, &status.stdout, &[])?;
    }
    Ok(())
}

fn pi(lab: &mut Lab, cluster: &Cluster, side: Side) -> Result<()> {
    let local = lab.job(Side::Hadoop, "example pi 3 1000", "".as_ref())?.stdout;
    let estimate = local.lines().last().unwrap_or_default();
    has_all(estimate, &["Estimated value of Pi is 3.1"])?;
    has_all(&example(cluster, side, "pi 3 1000")?.stdout, &[estimate])
}

fn terasort(lab: &mut Lab, cluster: &Cluster, side: Side) -> Result<()> {
    lab.job(Side::Howdah, "example teragen 50000 $OUT", &lab.path("rows"))?;
    lab.job(Side::Howdah, "example terasort $HERE/rows $OUT", &lab.path("sorted"))?;
    lab.job(Side::Howdah, "example teravalidate $HERE/sorted $OUT", &lab.path("report"))?;
    example(cluster, side, "teragen 50000 /rows")?;
    let options = "-D mapreduce.job.reduces=2 -D mapreduce.map.output.compress=true";
    example(cluster, side, &format!("terasort {options} /rows /sorted"))?;
    example(cluster, side, "teravalidate /sorted /report")?;
    for name in ["sorted", "report"] {
        cluster.shell(&format!("-getmerge /{name}/part-* merged-{name}"))?;
        let expected = fs::read(lab.path(name).join("part-r-00000"))?;
        cluster.local_holds(&format!("merged-{name}"), &expected)?;
    }
    Ok(())
}

fn failing_task(lab: &mut Lab) -> Result<()> {
    let cluster = java::cluster(lab)?;
    fs::write(lab.path("pairs"), "1 one\n")?;
    cluster.put("pairs", "/in")?;
    let line = jar_line("secondarysort -D mapreduce.map.maxattempts=2 /in /out")?;
    let output = java::command(&cluster, &format!("hadoop {line}"))?.output()?;
    ensure!(!output.status.success(), "the job succeeded");
    let said = String::from_utf8_lossy_owned(output.stderr);
    has_all(&said, &["NumberFormatException", "Failed map tasks=2", "failed with state FAILED"])
}
