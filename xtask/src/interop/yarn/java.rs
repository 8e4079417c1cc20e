//! Hadoop's own programs, as clients of a case's cluster.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::hadoop::{self, Hadoop, QUICK_START};
use crate::interop::cluster::Cluster;
use crate::interop::lab::{Lab, Side};
use crate::process::{self, Printed};

/// The case's cluster, with Hadoop's jars installed on its nodes, as its own clients expect.
pub fn cluster(lab: &mut Lab) -> Result<Cluster> {
    if let Side::Howdah = lab.host {
        let (home, conf) = (lab.path("hadoop"), lab.path("cluster/conf"));
        Hadoop::fetch()?.lay_out(&home)?;
        fs::create_dir_all(&conf)?;
        fs::write(conf.join("hadoop-env.sh"), format!("HADOOP_HOME='{}'\n", home.display()))?;
    }
    super::cluster(lab)
}

/// What Hadoop's scripts would run for a command line, such as `yarn node -list`.
pub fn command(cluster: &Cluster, line: &str) -> Result<Command> {
    let words = process::words(line);
    let (class, arguments) = match words[1].as_str() {
        "jar" => ("util.RunJar", &words[2..]),
        "job" => ("mapred.JobClient", &words[2..]),
        "haadmin" => ("hdfs.tools.DFSHAAdmin", &words[2..]),
        "rmadmin" => ("yarn.client.cli.RMAdminCLI", &words[2..]),
        "node" => ("yarn.client.cli.NodeCLI", &words[2..]),
        "queue" => ("yarn.client.cli.QueueCLI", &words[2..]),
        "logs" => ("yarn.client.cli.LogsCLI", &words[2..]),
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
