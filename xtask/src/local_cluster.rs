//! What `howdah up` makes. It stops when it is dropped.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{process, site};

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

    pub fn conf(&self) -> PathBuf {
        self.dir.join("conf")
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(process::capture(
            Command::new(&self.howdah).args(arguments).arg("--dir").arg(&self.dir),
        )?
        .stdout)
    }

    /// Kills the daemon that `status --json` describes with these words, and waits until it is gone.
    pub fn kill(&self, words: &str) -> Result<()> {
        let pid = || -> Result<Option<String>> {
            let status = Command::new(&self.howdah)
                .args(["status", "--json", "--dir"])
                .arg(&self.dir)
                .output()?;
            let status: serde_json::Value = serde_json::from_slice(&status.stdout)?;
            let daemon = status["daemons"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|daemon| daemon.to_string().contains(words));
            Ok(daemon.and_then(|daemon| daemon["pid"].as_u64()).map(|pid| pid.to_string()))
        };
        process::capture(
            Command::new("kill")
                .arg("-9")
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
