//! Hadoop's `yarn` commands and Howdah's, about one application of the distributed shell.

use anyhow::{Context, Result};

use super::shell::Shell;
use super::{has_all, java};
use crate::interop::Case;
use crate::interop::cluster::Cluster;
use crate::interop::compare::fails_with;
use crate::interop::lab::{Lab, Side};
use crate::process;

pub fn cases() -> Vec<Case> {
    vec![Case::new("commands", questions), Case::new("kill", kill).slow()]
}

/// Checks that each side's command prints these phrases.
fn both_say(cluster: &Cluster, line: &str, phrases: &[&str]) -> Result<()> {
    let line = format!("yarn {line}");
    has_all(&java::run(cluster, &line)?.stdout, phrases)
        .with_context(|| format!("Hadoop's {line}"))?;
    has_all(&cluster.howdah(&line)?.stdout, phrases).with_context(|| format!("Howdah's {line}"))
}

fn questions(lab: &mut Lab) -> Result<()> {
    let cluster = java::cluster(lab)?;
    let shell = Shell::start(&cluster, "")?;
    let (application, container) = (shell.application(), shell.containers[0].clone());
    let attempt = application.replace("application", "appattempt") + "_000001";
    let listed = format!("{application} waiting YARN");
    both_say(&cluster, "application -list", &[&listed, "RUNNING UNDEFINED"])?;
    both_say(
        &cluster,
        &format!("applicationattempt -list {application}"),
        &[&format!("{attempt} RUNNING")],
    )?;
    both_say(&cluster, &format!("container -list {attempt}"), &["containers :4", &container])?;

    let status = cluster.howdah(&format!("yarn container -status {container}"))?.stdout;
    let node = status.lines().find_map(|line| line.trim().strip_prefix("Host : "));
    let node = node.with_context(|| format!("no host is named in:\n{status}"))?;
    both_say(&cluster, "node -list", &[&format!("{node} RUNNING")])?;
    both_say(
        &cluster,
        &format!("node -status {node}"),
        &["Node-State : RUNNING", "Rack : /default-rack"],
    )?;
    both_say(&cluster, "queue -status default", &["Queue Name : default", "State : RUNNING"])?;
    let printed = [format!("out of {container}"), format!("err of {container}")];
    let printed = printed.each_ref().map(String::as_str);
    let logs = format!("logs -applicationId {application}");
    both_say(&cluster, &format!("{logs} -containerId {container}"), &printed)?;

    shell.finish()?;
    let ended =
        ["State : FINISHED", "Final-State : SUCCEEDED", "Log Aggregation Status : SUCCEEDED"];
    let status = format!("application -status {application}");
    process::wait_until("the logs are aggregated", || {
        Ok(has_all(&cluster.howdah(&format!("yarn {status}"))?.stdout, &ended).is_ok())
    })?;
    both_say(&cluster, &status, &ended)?;
    both_say(&cluster, &logs, &[printed[0], printed[1], "LogAggregationType: AGGREGATED"])
}

/// The other side's command kills it.
fn kill(lab: &mut Lab) -> Result<()> {
    let cluster = java::cluster(lab)?;
    let shell = Shell::start(&cluster, "")?;
    let application = shell.application();
    let line = format!("yarn application -kill {application}");
    match lab.host {
        Side::Hadoop => cluster.howdah(&line)?,
        Side::Howdah => java::run(&cluster, &line)?,
    };
    shell.expect_failure()?;
    both_say(&cluster, &format!("application -status {application}"), &["Final-State : KILLED"])?;
    let unknown = "yarn application -status application_1_0001";
    fails_with(java::run(&cluster, unknown), "doesn't exist")?;
    fails_with(cluster.howdah(unknown), "application_1_0001")
}
