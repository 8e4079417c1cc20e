//! Java's MapReduce writes on Howdah's YARN what it writes in its local runner.

use std::fs;

use anyhow::{Result, ensure};

use super::{application_id, cluster, has_all, java};
use crate::hadoop::Hadoop;
use crate::interop::Case;
use crate::interop::cluster::Cluster;
use crate::interop::compare::{same_counters, same_parts};
use crate::interop::lab::{Lab, Side};
use crate::process::Printed;

/// The side is whose `jar` command submits the job.
type Check = fn(&mut Lab, &Cluster, Side) -> Result<()>;

pub fn cases() -> Vec<Case> {
    let checks: [(&str, Check); 3] = [("wordcount", wordcount), ("pi", pi), ("terasort", terasort)];
    let mut cases = Vec::new();
    for (side, launcher) in [(Side::Hadoop, "hadoop-jar"), (Side::Howdah, "howdah-jar")] {
        cases.extend(checks.map(|(name, check)| {
            let case = Case::new(format!("{launcher}-{name}"), move |lab| {
                let cluster = cluster(lab)?;
                check(lab, &cluster, side)
            });
            Case { is_slow: case.name != "howdah-jar-wordcount", ..case }
        }));
    }
    cases.push(Case::new("hadoop-jar-failing-task", failing_task).slow());
    cases
}

fn example(cluster: &Cluster, side: Side, arguments: &str) -> Result<Printed> {
    let jar = Hadoop::fetch()?.jar("hadoop-mapreduce-examples")?;
    let line = format!("jar '{}' {arguments}", jar.display());
    let printed = match side {
        Side::Hadoop => java::run(cluster, &format!("hadoop {line}"))?,
        Side::Howdah => cluster.howdah(&line)?,
    };
    // Neither the local runner nor Howdah's own examples have this counter.
    has_all(&printed.stderr, &["Total vcore-milliseconds taken by all map tasks"]).map(|()| printed)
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
    let cluster = cluster(lab)?;
    fs::write(lab.path("pairs"), "1 one\n")?;
    cluster.put("pairs", "/in")?;
    let jar = Hadoop::fetch()?.jar("hadoop-mapreduce-examples")?;
    let job = "secondarysort -D mapreduce.map.maxattempts=2 /in /out";
    let mut command = java::command(&cluster, &format!("hadoop jar '{}' {job}", jar.display()))?;
    let output = command.output()?;
    ensure!(!output.status.success(), "the job succeeded");
    let said = String::from_utf8_lossy_owned(output.stderr);
    has_all(&said, &["NumberFormatException", "Failed map tasks=2", "failed with state FAILED"])
}
