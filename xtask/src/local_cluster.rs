//! What `howdah up` makes. It stops when it is dropped.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{process, site};

const CLIENT_KEYS: [&str; 6] = [
    "dfs.client.failover.sleep.base.millis",
    "dfs.client.failover.sleep.max.millis",
    "dfs.client.failover.max.attempts",
    "dfs.client.retry.max.attempts",
    "ipc.client.connect.timeout",
    "ipc.client.rpc-timeout.ms",
];

pub struct LocalCluster {
    howdah: PathBuf,
    dir: PathBuf,
}

impl LocalCluster {
    /// Makes one in a new folder, with these settings.
    pub fn up(howdah: &Path, dir: &Path, nodes: usize, settings: &[(&str, &str)]) -> Result<Self> {
        let cluster = Self { howdah: howdah.into(), dir: dir.into() };
        site::write(&cluster.conf(), settings)?;
        cluster.run(&["up", "--nodes", &nodes.to_string()]).map(|_| cluster)
    }

    /// Gives it so many NameNodes and ResourceManagers.
    pub fn grow(&self, masters: usize) -> Result<()> {
        self.run(&["up", "--masters", &masters.to_string()]).map(drop)
    }

    pub fn conf(&self) -> PathBuf {
        self.dir.join("conf")
    }

    pub fn setting(&self, key: &str) -> Result<String> {
        let mut getconf = Command::new(&self.howdah);
        getconf.arg("--config").arg(self.conf()).args(["hdfs", "getconf", "-confKey", key]);
        Ok(process::capture(&mut getconf)?.stdout.trim().into())
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(process::capture(
            Command::new(&self.howdah).args(arguments).arg("--dir").arg(&self.dir),
        )?
        .stdout)
    }

    /// As `status --json` lists them.
    pub fn daemons(&self) -> Result<Vec<Value>> {
        let mut status = Command::new(&self.howdah);
        let status = status.args(["status", "--json", "--dir"]).arg(&self.dir).output()?;
        let mut status: Value = serde_json::from_slice(&status.stdout)?;
        Ok(serde_json::from_value(status["daemons"].take())?)
    }

    /// Waits until one `namenode` or `resourcemanager` is active, and gives its id.
    pub fn active(&self, role: &str) -> Result<String> {
        let mut id = None;
        process::wait_until(&format!("a {role} is active"), || {
            let is_active = |daemon: &Value| daemon["role"] == role && daemon["state"] == "active";
            let active = self.daemons()?.into_iter().find(is_active);
            id = active.and_then(|daemon| Some(daemon["id"].as_str()?.to_owned()));
            Ok(id.is_some())
        })?;
        Ok(id.unwrap_or_default())
    }

    /// Kills the daemon that `status --json` describes with these words, and waits until it is gone.
    pub fn kill(&self, words: &str) -> Result<()> {
        self.end("KILL", words)
    }

    /// The same, with any signal.
    pub fn end(&self, signal: &str, words: &str) -> Result<()> {
        let pid = || -> Result<Option<String>> {
            let daemon = self.daemons()?.into_iter().find(|it| it.to_string().contains(words));
            Ok(daemon.and_then(|daemon| daemon["pid"].as_u64()).map(|pid| pid.to_string()))
        };
        process::capture(
            Command::new("kill")
                .args(["-s", signal])
                .arg(pid()?.with_context(|| format!("no daemon is {words}"))?),
        )?;
        process::wait_until("the daemon is gone", || Ok(pid()?.is_none()))
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        if let Err(error) = self.run(&["down"]) {
            eprintln!("{error:#}");
        }
    }
}

/// What `howdah up` writes for the clients of three masters.
pub fn client_settings(howdah: &Path, dir: &Path) -> Result<Vec<(String, String)>> {
    let cluster = LocalCluster::up(howdah, dir, 1, &[])?;
    cluster.grow(3)?;
    CLIENT_KEYS.iter().map(|key| Ok((key.to_string(), cluster.setting(key)?))).collect()
}
