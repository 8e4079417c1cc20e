//! One case's cluster, and Howdah's shell on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::compare::same_bytes;
use super::lab::Lab;
use crate::local_cluster::LocalCluster;
use crate::process::{self, Printed};

/// The smallest that a NameNode takes by default.
pub const BLOCK_BYTES: usize = 1 << 20;

const LIMIT_SECS: u32 = 300;

pub struct Cluster {
    howdah: PathBuf,
    /// The case's folder, where every program runs.
    here: PathBuf,
    conf: PathBuf,
    /// Absent if the cluster outlives the case.
    own: Option<LocalCluster>,
}

impl Cluster {
    /// Three nodes, as `howdah up` makes them but for these settings.
    pub fn up(lab: &mut Lab, settings: &[(&str, &str)]) -> Result<Self> {
        let own = LocalCluster::up(&lab.howdah()?, &lab.path("cluster"), 3, settings)?;
        let mut cluster = Self::at(lab, &own.conf())?;
        cluster.own = Some(own);
        Ok(cluster)
    }

    /// One that runs already.
    pub fn at(lab: &mut Lab, conf: &Path) -> Result<Self> {
        Ok(Self { howdah: lab.howdah()?, here: lab.path(""), conf: conf.into(), own: None })
    }

    pub fn daemons(&self) -> Result<&LocalCluster> {
        self.own.as_ref().context("the cluster is not this case's own")
    }

    pub fn conf(&self) -> &Path {
        &self.conf
    }

    pub fn web_url(&self) -> Result<String> {
        let address = self.howdah("hdfs getconf -confKey dfs.namenode.http-address")?;
        Ok(format!("webhdfs://{}", address.stdout.trim()))
    }

    pub fn local(&self, name: &str) -> PathBuf {
        self.here.join(name)
    }

    /// A program that runs in the case's folder, as a client of this cluster.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = process::time_limited(LIMIT_SECS);
        command.arg(program.as_ref()).current_dir(&self.here).env("HADOOP_CONF_DIR", self.conf());
        command
    }

    pub fn howdah(&self, line: &str) -> Result<Printed> {
        process::capture(&mut self.howdah_command(line))
    }

    pub fn howdah_command(&self, line: &str) -> Command {
        let mut command = self.command(&self.howdah);
        command.arg("--config").arg(self.conf()).args(process::words(line));
        command
    }

    /// What `howdah fs` prints.
    pub fn shell(&self, arguments: &str) -> Result<String> {
        Ok(self.howdah(&format!("fs {arguments}"))?.stdout)
    }

    /// Makes a local file of random bytes, and returns them.
    pub fn random_file(&self, name: &str, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
        fs::write(self.local(name), &bytes)?;
        Ok(bytes)
    }

    /// Has the shell copy a local file or folder in, with small blocks.
    pub fn put(&self, local: &str, path: &str) -> Result<()> {
        self.shell(&format!("-D dfs.blocksize={BLOCK_BYTES} -put '{local}' '{path}'")).map(drop)
    }

    /// Checks that the shell reads these bytes from a file.
    pub fn holds(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.shell(&format!("-get -f '{path}' fetched"))?;
        self.local_holds("fetched", bytes).with_context(|| format!("the shell read {path}"))
    }

    pub fn local_holds(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let found = fs::read(self.local(name)).with_context(|| format!("cannot read {name}"))?;
        same_bytes(name, bytes, &found)
    }

    /// Checks what `howdah fs` prints.
    pub fn prints(&self, arguments: &str, expected: &str) -> Result<()> {
        same_bytes(arguments, expected.as_bytes(), self.shell(arguments)?.as_bytes())
    }
}
