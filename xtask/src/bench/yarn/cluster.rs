//! HDFS and YARN of either make, on the same three nodes.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::bench::hdfs;
use crate::local_cluster::LocalCluster;
use crate::stock_yarn::{Layout, StockYarn};
use crate::{cache, process};

pub const NODES: usize = 3;

/// For both makes. Each ignores what means nothing to it.
const SETTINGS: [(&str, &str); 5] = [
    ("yarn.nodemanager.resource.memory-mb", "4096"),
    ("yarn.nodemanager.resource.cpu-vcores", "4"),
    ("yarn.nodemanager.vmem-check-enabled", "false"),
    ("yarn.scheduler.minimum-allocation-mb", "1024"),
    ("yarn.log-aggregation-enable", "false"),
];

/// The fields stop in their order.
#[expect(dead_code, reason = "they are held until the cluster is dropped")]
enum Daemons {
    Howdah(LocalCluster),
    Apache(StockYarn, hdfs::Cluster),
}

pub struct Cluster {
    howdah: PathBuf,
    pub conf: PathBuf,
    _daemons: Daemons,
    pub home: TempDir,
}

impl Cluster {
    pub fn of_howdah(howdah: &Path, replicas: &str) -> Result<Self> {
        let home = cache::scratch()?;
        let settings = [&SETTINGS[..], &[("dfs.replication", replicas)]].concat();
        let up = LocalCluster::up(howdah, &home.path().join("cluster"), NODES, &settings)?;
        Ok(Self { howdah: howdah.into(), conf: up.conf(), _daemons: Daemons::Howdah(up), home })
    }

    /// `howdah` is the shell that moves its data.
    pub fn of_apache(howdah: &Path) -> Result<Self> {
        let (home, hdfs) = (cache::scratch()?, hdfs::Cluster::start(&hdfs::APACHE, NODES)?);
        let java_options = &["-XX:+UseParallelGC", "-Xmx1g"];
        let layout =
            Layout { nodes: NODES, history_server: true, java_options, settings: &SETTINGS };
        let yarn = StockYarn::start(&home.path().join("yarn"), &hdfs.authority, &layout)?;
        let conf = yarn.conf.clone();
        let cluster =
            Self { howdah: howdah.into(), conf, _daemons: Daemons::Apache(yarn, hdfs), home };
        process::wait_until("every DataNode has registered", || {
            let report = process::capture(&mut cluster.howdah("hdfs dfsadmin -report"))?;
            Ok(report.stdout.contains(&format!("Live datanodes ({NODES})")))
        })?;
        Ok(cluster)
    }

    pub fn howdah(&self, line: &str) -> Command {
        let mut command = Command::new(&self.howdah);
        command.arg("--config").arg(&self.conf).args(process::words(line));
        command
    }
}
