//! Howdah's jobs write on a cluster what they write in one process.

use std::fs;

use anyhow::{Result, ensure};

use super::{STOCK_LAYOUT, application_id, cluster, has_all};
use crate::interop::Case;
use crate::interop::cluster::Cluster;
use crate::interop::compare::{fails_with, same_counters, same_parts};
use crate::interop::lab::{Lab, Side};
use crate::process::Printed;
use crate::stock_yarn::{Layout, StockYarn};

/// Many maps, each in a container apart from the master's.
const SPREAD: &str = "-D mapreduce.job.ubertask.enable=false
    -D mapreduce.input.fileinputformat.split.maxsize=300000";

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("wordcount-in-its-master", |lab| wordcount(lab, "", |count| count == 1)),
        Case::new("wordcount", |lab| {
            wordcount(lab, &format!("{SPREAD} -D mapreduce.job.reduces=3"), |count| count > 1)
        }),
        Case::new("terasort", terasort),
        Case::new("grep", |lab| {
            let (cluster, line) =
                (cluster(lab)?, format!("example grep {SPREAD} $FROM $OUT in[a-z]+"));
            same_as_local(lab, &cluster, "$IN/large.tsv", &line).map(drop)
        })
        .slow(),
        Case::new("streaming", streaming),
        Case::new("lost-master", lost_master).slow(),
        Case::new("failing-task", failing_task).slow(),
    ]
}

pub fn cases_on_stock() -> Vec<Case> {
    vec![Case::new("no-shuffle-service", no_shuffle_service).slow()]
}

/// Runs a job on the cluster, from `input` to `out` in the case's folder there.
fn submit(lab: &Lab, cluster: &Cluster, input: &str, line: &str) -> Result<Printed> {
    let (folder, input) =
        (format!("/yarn{}", lab.hdfs_folder()), lab.expand_text(input, "".as_ref()));
    cluster.shell(&format!("-mkdir -p {folder}"))?;
    cluster.put(&input, &format!("{folder}/in"))?;
    let line = line.replace("$FROM", &format!("{folder}/in"));
    let printed = cluster.howdah(&lab.expand_text(&line, format!("{folder}/out").as_ref()))?;
    cluster.prints(&format!("-stat %n {folder}/*"), "in\nout\n")?;
    cluster.shell(&format!("-get {folder}/out on-yarn")).map(|_| printed)
}

/// Returns the job's application.
fn same_as_local(lab: &mut Lab, cluster: &Cluster, input: &str, line: &str) -> Result<String> {
    let local = lab.job(Side::Howdah, &line.replace("$FROM", input), &lab.path("local"))?;
    let on_yarn = submit(lab, cluster, input, line)?;
    same_parts(&lab.path("local"), &lab.path("on-yarn"))?;
    same_counters(&local.stderr, &on_yarn.stderr, &[])?;
    application_id(&on_yarn)
}

fn wordcount(lab: &mut Lab, options: &str, are_enough: fn(usize) -> bool) -> Result<()> {
    let (cluster, line) = (cluster(lab)?, format!("example wordcount {options} $FROM $OUT"));
    let application = same_as_local(lab, &cluster, "$IN/large.tsv", &line)?;
    if let Side::Hadoop = lab.host {
        let containers = lab.stock_yarn()?.containers_of(&application);
        ensure!(are_enough(containers), "the job used {containers} containers");
    }
    Ok(())
}

/// Where the parts divide depends on the sample, so they are compared end to end.
fn terasort(lab: &mut Lab) -> Result<()> {
    let (cluster, folder) = (cluster(lab)?, format!("/yarn{}", lab.hdfs_folder()));
    let generate = "teragen -D mapreduce.job.maps=3 50000";
    lab.job(Side::Howdah, &format!("example {generate} $OUT"), &lab.path("rows"))?;
    lab.job(Side::Howdah, "example terasort $HERE/rows $OUT", &lab.path("sorted"))?;
    lab.job(Side::Howdah, "example teravalidate $HERE/sorted $OUT", &lab.path("report"))?;
    let spread = |line: String| {
        let line = line.replacen(' ', " -D mapreduce.job.ubertask.enable=false ", 1);
        application_id(&cluster.howdah(&format!("example {line}"))?)
    };
    spread(format!("{generate} {folder}/rows"))?;
    spread(format!("terasort -D mapreduce.job.reduces=3 {folder}/rows {folder}/sorted"))?;
    spread(format!("teravalidate {folder}/sorted {folder}/report"))?;
    cluster.prints(&format!("-stat %n {folder}/sorted/part-*2"), "part-r-00002\n")?;
    for name in ["sorted", "report"] {
        cluster.shell(&format!("-getmerge {folder}/{name}/part-* merged-{name}"))?;
        let expected = fs::read(lab.path(name).join("part-r-00000"))?;
        cluster.local_holds(&format!("merged-{name}"), &expected)?;
    }
    Ok(())
}

fn streaming(lab: &mut Lab) -> Result<()> {
    fs::write(lab.path("common.txt"), "the a in\n")?;
    let line = format!(
        "streaming {SPREAD} -files $SCRIPTS/rare_words.py,$SCRIPTS/total.py,$HERE/common.txt
         -mapper rare_words.py -reducer total.py -numReduceTasks 2 -input $FROM -output $OUT"
    );
    let cluster = cluster(lab)?;
    same_as_local(lab, &cluster, "$IN/large.tsv", &line).map(drop)
}

/// A reducer of the first master kills it, while that has its ledger open.
fn lost_master(lab: &mut Lab) -> Result<()> {
    let script = r#"case $CONTAINER_ID in *_01_??????)
        master=CONTAINER_ID=${CONTAINER_ID%_*}_000001
        kill -9 $(grep -lsxz $master /proc/[0-9]*/environ | cut -d/ -f3); sleep 600
    esac; cat"#;
    fs::write(lab.path("kill.sh"), script)?;
    let line = format!(
        "streaming {SPREAD} -files $HERE/kill.sh -mapper cat -reducer 'sh kill.sh' -input $FROM -output $OUT"
    );
    let cluster = cluster(lab)?;
    let application = same_as_local(lab, &cluster, "$IN/large.tsv", &line)?;
    let attempts = cluster.howdah(&format!("yarn applicationattempt -list {application}"))?;
    has_all(&attempts.stdout, &["attempts :2"])
}

fn failing_task(lab: &mut Lab) -> Result<()> {
    fs::write(lab.path("fail.sh"), "echo 'no such shop: Atlantis' >&2; exit 3")?;
    let line = format!(
        "streaming {SPREAD} -files $HERE/fail.sh -mapper 'sh fail.sh' -input $FROM -output $OUT"
    );
    let cluster = cluster(lab)?;
    fails_with(submit(lab, &cluster, "$IN/left.tsv", &line), "no such shop: Atlantis")?;
    cluster.prints(&format!("-stat %n /yarn{}/*", lab.hdfs_folder()), "in\n")?;
    has_all(&cluster.howdah("yarn application -list -appStates ALL")?.stdout, &["FAILED"])
}

fn no_shuffle_service(lab: &mut Lab) -> Result<()> {
    let settings = [STOCK_LAYOUT.settings, &[("yarn.nodemanager.aux-services", "")]].concat();
    let layout = Layout { nodes: 1, settings: &settings, ..STOCK_LAYOUT };
    let yarn = StockYarn::start(&lab.path("yarn"), &lab.servers()?.authority, &layout)?;
    let cluster = Cluster::at(lab, &yarn.conf)?;
    let line = format!("example wordcount {SPREAD} $FROM $OUT");
    fails_with(submit(lab, &cluster, "$IN/large.tsv", &line), "yarn.nodemanager.aux-services")
}
