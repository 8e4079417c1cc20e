//! The servers that the HDFS suites run against.
//!
//! Cases know only a configuration folder, an authority, and the faults below. Replicas are
//! damaged on disk, in Apache's layout, which Howdah's DataNode shares.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::interop::jvm::Jvm;
use crate::local_cluster::LocalCluster;
use crate::{output, process};

pub struct Servers {
    pub conf: PathBuf,
    pub authority: String,
    data: PathBuf,
    runner: Runner,
}

enum Runner {
    /// A JVM of their own, so that their logs stay out of what the clients print.
    Stock(Box<Jvm>),
    Howdah(LocalCluster),
}

fn authority(conf: &Path) -> Result<String> {
    let site = fs::read_to_string(conf.join("core-site.xml"))?;
    let authority = site.split("hdfs://").nth(1).and_then(|rest| rest.split('<').next());
    Ok(authority.context("the cluster wrote no fs.defaultFS")?.into())
}

impl Servers {
    /// Apache's NameNode and four DataNodes, from `StockHdfs.java`.
    pub fn stock(home: &Path) -> Result<Self> {
        let mut jvm = Jvm::new(home)?;
        // The jars leave out the web pages, but a daemon does not start without their folders.
        for name in ["hdfs", "datanode", "static"] {
            fs::create_dir_all(home.join("webapps").join(name))?;
        }
        jvm.run(&["StockHdfs".into(), "start".into(), home.display().to_string()])?;
        let conf = home.join("conf");
        Ok(Self {
            authority: authority(&conf)?,
            conf,
            data: home.join("data"),
            runner: Runner::Stock(Box::new(jvm)),
        })
    }

    /// Howdah's, in a new folder, with these settings. They stop when this is dropped.
    pub fn howdah(
        howdah: &Path,
        dir: &Path,
        nodes: usize,
        settings: &[(&str, &str)],
    ) -> Result<Self> {
        let cluster = LocalCluster::up(howdah, dir, nodes, settings)?;
        let conf = cluster.conf();
        Ok(Self {
            authority: authority(&conf)?,
            conf,
            data: dir.into(),
            runner: Runner::Howdah(cluster),
        })
    }

    /// `stop-datanode ADDRESS`, `start-datanodes`, `stop-namenode` or `start-namenode`; or one of
    /// the commands of `StockHdfs.java` that only Apache's servers have.
    pub fn control(&mut self, command: &str) -> Result<()> {
        let words = process::words(command);
        match (&mut self.runner, words[0].as_str()) {
            (Runner::Stock(jvm), _) => {
                jvm.run(&[&["StockHdfs".into()], &words[..]].concat()).map(drop)
            }
            (Runner::Howdah(cluster), "start-datanodes" | "start-namenode") => {
                cluster.run(&["up"]).map(drop)
            }
            (Runner::Howdah(cluster), "stop-namenode") => cluster.kill("namenode"),
            (Runner::Howdah(cluster), "stop-datanode") => {
                let port: u64 = words[1].rsplit(':').next().unwrap_or_default().parse()?;
                let ports: serde_json::Value =
                    serde_json::from_slice(&fs::read(self.data.join("ports.json"))?)?;
                let index = ports["datanodes"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .position(|ports| ports[0] == port);
                cluster.kill(&format!("\"dn{}\"", index.context("no DataNode has that port")? + 1))
            }
            (Runner::Howdah(_), other) => bail!("only Apache's servers have {other}"),
        }
    }

    /// The data files of a block's replicas, given its name.
    pub fn replicas(&self, block: &str) -> Result<Vec<PathBuf>> {
        let (mut folders, mut found) = (vec![self.data.clone()], Vec::new());
        while let Some(folder) = folders.pop() {
            for path in output::list(&folder)? {
                if path.is_dir() {
                    folders.push(path);
                } else if output::name(&path) == block {
                    found.push(path);
                }
            }
        }
        Ok(found)
    }
}
