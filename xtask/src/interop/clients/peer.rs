//! The clients: how each is fetched, and how its program in `peers/clients` is started.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::interop::cluster::Cluster;
use crate::interop::compare::same_bytes;
use crate::workspace::{self, peer_file};
use crate::{cache, output, process};

#[derive(Clone, Copy)]
pub enum Peer {
    Hadoop2,
    Hadoop2Web,
    Fsspec,
    HdfsNative,
    Spark,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hadoop2 => "hadoop2",
            Self::Hadoop2Web => "hadoop2-webhdfs",
            Self::Fsspec => "fsspec",
            Self::HdfsNative => "hdfs-native",
            Self::Spark => "spark",
        }
    }

    /// Runs steps, one on each line, and returns what they print.
    pub fn run(self, cluster: &Cluster, steps: &str) -> Result<String> {
        // In a file, because Java decodes its arguments by the locale.
        let lines = steps.lines().map(|step| process::words(step).join("\t") + "\n");
        fs::write(cluster.local("steps"), lines.collect::<String>())?;
        Ok(process::capture(self.command(cluster)?.arg("steps"))?.stdout)
    }

    /// Runs steps, and checks what they print.
    pub fn prints(self, cluster: &Cluster, steps: &str, expected: &str) -> Result<()> {
        let printed = self.run(cluster, steps)?;
        same_bytes(&format!("the answer to {steps:?}"), expected.as_bytes(), printed.as_bytes())
    }

    fn command(self, cluster: &Cluster) -> Result<Command> {
        let (mut command, url) = match self {
            Self::Hadoop2 => (hadoop2(cluster, "Steps")?, Some("hdfs:///".into())),
            Self::Hadoop2Web => (hadoop2(cluster, "Steps")?, Some(cluster.web_url()?)),
            Self::Fsspec => (python(cluster, "fsspec")?, Some(cluster.web_url()?)),
            Self::HdfsNative => (cluster.command(build_with_hdfs_native()?), None),
            Self::Spark => (spark(cluster)?, None),
        };
        command.args(url);
        Ok(command)
    }
}

/// A main class, with only Hadoop 2's jars.
pub fn hadoop2(cluster: &Cluster, class: &str) -> Result<Command> {
    let jars = cache::jars("clients/hadoop2", |_| Ok(()))?.join("*");
    let classes = cache::classes("clients-hadoop2-steps", "clients/hadoop2/java", 17, &[&jars])?;
    let log_settings = peer_file("hadoop");
    let mut java = cluster.command(java_17()?);
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-cp"]);
    java.arg(std::env::join_paths([cluster.conf(), &classes, &log_settings, &jars])?).arg(class);
    Ok(java)
}

/// Hadoop 2 finds its user by a call that Java 24 took away.
fn java_17() -> Result<PathBuf> {
    let installed = output::list("/usr/lib/jvm".as_ref()).unwrap_or_default();
    let home = std::env::var_os("JAVA_17_HOME")
        .map(PathBuf::from)
        .or_else(|| installed.into_iter().find(|home| output::name(home).starts_with("java-17-")))
        .context("Hadoop 2 needs Java 17: install openjdk-17-jre-headless, or set JAVA_17_HOME")?;
    Ok(home.join("bin/java"))
}

fn python(cluster: &Cluster, name: &str) -> Result<Command> {
    let mut python = cluster.command(cache::python_tools(name)?.join("python"));
    python.arg(peer_file(&format!("clients/{name}_steps.py")));
    python.env("PYTHONUTF8", "1").env("no_proxy", "*");
    Ok(python)
}

fn spark(cluster: &Cluster) -> Result<Command> {
    let mut spark = python(cluster, "spark")?;
    // So that it runs the Spark of its own package.
    spark.env_remove("SPARK_HOME").env("SPARK_LOCAL_IP", "127.0.0.1");
    spark.env("SPARK_LOCAL_DIRS", cluster.local("spark"));
    spark.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    Ok(spark)
}

/// It is built in the cache, so that its dependencies stay out of our workspace.
fn build_with_hdfs_native() -> Result<PathBuf> {
    let read = |name: &str| fs::read_to_string(peer_file("clients/hdfs-native").join(name));
    let (manifest, source) = (read("manifest.toml")?, read("steps.rs")?);
    let folder = cache::entry("hdfs-native", &format!("{manifest}{source}"), |folder| {
        fs::write(folder.join("Cargo.toml"), &manifest)?;
        fs::write(folder.join("steps.rs"), &source)?;
        let mut cargo = Command::new("nice");
        cargo.arg(workspace::cargo().get_program()).current_dir(folder);
        process::run(cargo.args(["build", "--quiet", "--target-dir", "target"]))
    })?;
    Ok(folder.join("target/debug/steps"))
}
