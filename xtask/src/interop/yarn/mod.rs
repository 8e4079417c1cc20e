//! YARN in both directions: Howdah's jobs on Apache's cluster, and other people's on Howdah's.

mod commands;
mod failover;
mod java;
mod mapreduce;
mod own_jobs;
mod python;
mod shell;

use anyhow::{Context, Result, ensure};

use super::Case;
use super::cluster::Cluster;
use super::lab::{Lab, Side};
use crate::hadoop::QUICK_START;
use crate::process::Printed;
use crate::stock_yarn::Layout;

/// It starts quickly, and reserves too little address space to be killed for it.
const JAVA_IN_CONTAINERS: (&str, &str) = (
    "yarn.nodemanager.admin-env",
    "MALLOC_ARENA_MAX=2,JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:CompressedClassSpaceSize=64m",
);

/// The check of virtual memory stays on, as on most clusters.
pub const STOCK_LAYOUT: Layout = Layout {
    nodes: 2,
    history_server: false,
    java_options: &[QUICK_START[0], QUICK_START[1], "-Xmx512m"],
    settings: &[
        ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100"),
        JAVA_IN_CONTAINERS,
        ("yarn.log-aggregation-enable", "true"),
        // A case counts containers by the logs that they leave.
        ("yarn.nodemanager.delete.debug-delay-sec", "3600"),
    ],
};

pub fn cases() -> Vec<Case> {
    [own_jobs::cases(), own_jobs::cases_on_stock(), commands::cases()]
        .into_iter()
        .flatten()
        .collect()
}

pub fn cases_on_howdah() -> Vec<Case> {
    let own = own_jobs::cases();
    let theirs =
        [mapreduce::cases(), shell::cases(), commands::cases(), python::cases(), failover::cases()];
    own.into_iter().chain(theirs.into_iter().flatten()).map(Case::on_howdah).collect()
}

/// The cluster of the case's host. Howdah's starts so fast that each case has its own.
fn cluster(lab: &mut Lab) -> Result<Cluster> {
    match lab.host {
        Side::Hadoop => {
            let conf = lab.stock_yarn()?.conf.clone();
            Cluster::at(lab, &conf)
        }
        Side::Howdah => Cluster::up(lab, &[JAVA_IN_CONTAINERS]),
    }
}

/// The first application that a client names, itself or by its job.
fn application_id(printed: &Printed) -> Result<String> {
    let mut words = printed.stderr.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_'));
    let number = words.find_map(|word| {
        let number = word.strip_prefix("application_").or(word.strip_prefix("job_"))?;
        number.starts_with(|c: char| c.is_ascii_digit()).then_some(number)
    });
    let number = number.with_context(|| format!("no application is named in:\n{}", printed.stderr));
    Ok(format!("application_{}", number?))
}

/// Checks that a text has each of these phrases, however its words are spaced.
fn has_all(text: &str, phrases: &[&str]) -> Result<()> {
    let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        ensure!(spaced.contains(phrase), "expected {phrase:?} in:\n{text}");
    }
    Ok(())
}
