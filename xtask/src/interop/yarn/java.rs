//! Hadoop's own programs, as clients of a case's cluster.

use std::process::Command;

use anyhow::Result;

use crate::hadoop::{self, Hadoop, QUICK_START};
use crate::interop::cluster::Cluster;
use crate::process::{self, Printed};

/// What Hadoop's scripts would run for a command line, such as `yarn node -list`.
pub fn command(cluster: &Cluster, line: &str) -> Result<Command> {
    let words = process::words(line);
    let (class, arguments) = match words[1].as_str() {
        "jar" => ("util.RunJar", &words[2..]),
        "job" => ("mapred.JobClient", &words[2..]),
        "node" => ("yarn.client.cli.NodeCLI", &words[2..]),
        "queue" => ("yarn.client.cli.QueueCLI", &words[2..]),
        "logs" => ("yarn.client.cli.LogsCLI", &words[2..]),
        "rmadmin" => ("yarn.client.cli.RMAdminCLI", &words[2..]),
        _ => ("yarn.client.cli.ApplicationCLI", &words[1..]),
    };
    let mut java = cluster.command(hadoop::java_home()?.join("bin/java"));
    java.args(QUICK_START)
        .args(Hadoop::fetch()?.java_options(&[cluster.conf()], &cluster.local("")));
    java.arg(format!("org.apache.hadoop.{class}")).args(arguments);
    Ok(java)
}

pub fn run(cluster: &Cluster, line: &str) -> Result<Printed> {
    process::capture(&mut command(cluster, line)?)
}
