//! Apache's ResourceManager, NodeManagers and history server, each a process.
//!
//! They listen on loopback, but for the shuffle: Apache's binds every interface, and has no setting
//! against it. It serves only callers who hold a running job's secret. A network namespace would
//! need privileges, and every client inside it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::hadoop::{self, Hadoop};
use crate::{output, process, site};

pub struct Layout<'a> {
    pub nodes: usize,
    /// Only Java's MapReduce needs one.
    pub history_server: bool,
    /// For each daemon.
    pub java_options: &'a [&'a str],
    /// These override ours.
    pub settings: &'a [(&'a str, &'a str)],
}

pub struct StockYarn {
    /// For the daemons and their clients.
    pub conf: PathBuf,
    home: PathBuf,
    /// By name, the ResourceManager first.
    daemons: Vec<(String, Child)>,
}

const FIXED: &[(&str, &str)] = &[
    ("yarn.resourcemanager.hostname", "127.0.0.1"),
    ("yarn.resourcemanager.connect.retry-interval.ms", "200"),
    ("yarn.scheduler.capacity.root.queues", "default"),
    ("yarn.scheduler.capacity.root.default.capacity", "100"),
    ("yarn.scheduler.capacity.maximum-am-resource-percent", "1"),
    ("yarn.nodemanager.hostname", "127.0.0.1"),
    ("yarn.nodemanager.address", "127.0.0.1:0"),
    ("yarn.nodemanager.localizer.address", "127.0.0.1:0"),
    ("yarn.nodemanager.webapp.address", "127.0.0.1:0"),
    ("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", "100"),
    ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
    (
        "yarn.nodemanager.aux-services.mapreduce_shuffle.class",
        "org.apache.hadoop.mapred.ShuffleHandler",
    ),
    ("mapreduce.shuffle.port", "0"),
    ("mapreduce.framework.name", "yarn"),
];

const WEB_ADDRESS: &str = "yarn.resourcemanager.webapp.address";
const HISTORY_ADDRESS: &str = "mapreduce.jobhistory.address";
const ADDRESSES: [&str; 8] = [
    WEB_ADDRESS,
    HISTORY_ADDRESS,
    "yarn.resourcemanager.address",
    "yarn.resourcemanager.scheduler.address",
    "yarn.resourcemanager.resource-tracker.address",
    "yarn.resourcemanager.admin.address",
    "mapreduce.jobhistory.webapp.address",
    "mapreduce.jobhistory.admin.address",
];

impl StockYarn {
    /// Starts them in the new folder `home`, over the HDFS at `authority`, and waits for every node.
    pub fn start(home: &Path, authority: &str, layout: &Layout) -> Result<Self> {
        let (hadoop, conf) = (Hadoop::fetch()?, home.join("conf"));
        let addresses = ADDRESSES.iter().map(|_| site::free_address());
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        let (default_fs, class_path) = (
            format!("hdfs://{authority}"),
            format!("{},{}", conf.display(), hadoop.all_jars().display()),
        );
        let mut settings = [FIXED, &[("fs.defaultFS", &default_fs)]].concat();
        settings.push(("yarn.application.classpath", &class_path));
        settings.push(("mapreduce.application.classpath", &class_path));
        settings.extend(ADDRESSES.into_iter().zip(addresses.iter().map(String::as_str)));
        site::write(&conf, &[&settings, layout.settings].concat())?;

        let mut yarn = Self { conf, home: home.into(), daemons: Vec::new() };
        let mut spawn = |name: &str, class: &str| yarn.spawn(&hadoop, layout, name, class);
        spawn("resourcemanager", "yarn.server.resourcemanager.ResourceManager")?;
        if layout.history_server {
            spawn("historyserver", "mapreduce.v2.hs.JobHistoryServer")?;
        }
        for number in 1..=layout.nodes {
            spawn(&format!("node{number}"), "yarn.server.nodemanager.NodeManager")?;
        }
        let [web, history, ..] = &addresses[..] else { unreachable!("there are eight") };
        process::wait_until("Apache's YARN takes work", || {
            yarn.check_alive()?;
            let has_history = !layout.history_server || TcpStream::connect(history).is_ok();
            Ok(has_history && active_nodes(web).is_ok_and(|nodes| nodes == layout.nodes as u64))
        })
        .with_context(|| yarn.log_ends())?;
        Ok(yarn)
    }

    fn spawn(&mut self, hadoop: &Hadoop, layout: &Layout, name: &str, class: &str) -> Result<()> {
        let folder = self.home.join(name);
        fs::create_dir(&folder)?;
        let log = File::create(folder.join("daemon.log"))?;
        let mut java = Command::new("java");
        java.args(layout.java_options).args(hadoop.java_options(&[&self.conf], &folder));
        // A node keeps its containers' logs under this.
        java.arg(format!("-Dyarn.log.dir={}", folder.display()));
        java.arg(format!("org.apache.hadoop.{class}")).current_dir(folder);
        java.env("JAVA_HOME", hadoop::java_home()?).env("HADOOP_CONF_DIR", &self.conf);
        java.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        self.daemons.push((name.into(), java.spawn().with_context(|| process::no_start(&java))?));
        Ok(())
    }

    fn check_alive(&mut self) -> Result<()> {
        for (name, daemon) in &mut self.daemons {
            ensure!(daemon.try_wait()?.is_none(), "Apache's {name} has ended");
        }
        Ok(())
    }

    fn log_ends(&self) -> String {
        let end = |(name, _): &(String, _)| {
            let log = fs::read_to_string(self.home.join(name).join("daemon.log"));
            format!("The log of {name} ends:\n{}\n", process::tail(&log.unwrap_or_default()))
        };
        self.daemons.iter().map(end).collect()
    }

    /// How many containers an application has started, its master's included.
    pub fn containers_of(&self, application: &str) -> usize {
        let logs =
            |(name, _): &(String, _)| self.home.join(name).join("userlogs").join(application);
        self.daemons.iter().flat_map(|daemon| output::list(&logs(daemon))).flatten().count()
    }
}

fn active_nodes(web_address: &str) -> Result<u64> {
    let (mut stream, mut reply) = (TcpStream::connect(web_address)?, String::new());
    stream.write_all(b"GET /ws/v1/cluster/metrics HTTP/1.0\r\nAccept: application/json\r\n\r\n")?;
    stream.read_to_string(&mut reply)?;
    let (_, body) = reply.split_once("\r\n\r\n").context("the reply has no body")?;
    let metrics: serde_json::Value = serde_json::from_str(body)?;
    metrics["clusterMetrics"]["activeNodes"].as_u64().context("the reply counts no nodes")
}

impl Drop for StockYarn {
    fn drop(&mut self) {
        // Only a node that is asked to stop ends its containers. It then tells the ResourceManager.
        let (nodes, others): (Vec<_>, _) =
            self.daemons.drain(..).partition(|(name, _)| name.starts_with("node"));
        let pids = nodes.iter().map(|(_, node)| node.id().to_string());
        let _ = Command::new("kill").args(pids).output();
        for (_, mut node) in nodes {
            let _ = node.wait();
        }
        others.into_iter().for_each(|(_, daemon)| process::end(daemon));
    }
}
