//! The cluster's configuration files, which belong to the user once they are written.

use howdah_conf::{Configuration, Key, Value};
use howdah_fs::keys::{DEFAULT_FS, TRASH_INTERVAL};
use howdah_hdfs_client::keys::REPLACE_BEST_EFFORT;
use howdah_hdfs_namenode::keys as namenode;
use howdah_hdfs_protocol::keys::{HTTP_ADDRESS, REPLICATION};
use howdah_yarn_protocol::Port;
use howdah_yarn_protocol::keys::HISTORY_ADDRESS;

use super::members::id;
use super::ports::Chooser;
use super::{LocalCluster, read_if_there, replace};
use crate::daemon::ident_key;
use crate::{Error, JARS_VARIABLE, NODE_JARS_VARIABLE, Result, Role, keys};

const END: &str = "</configuration>";
const EMPTY: &str = "<?xml version=\"1.0\"?>
<!-- Change what you like. `howdah up` only adds the settings that are missing, and those of more masters. -->
<configuration>
</configuration>
";

pub(super) const BY_HAND: &str = "For a daemon that is started by hand. `howdah up` gives its own.";
pub(super) const QUICKLY: &str = "On one machine, a silent daemon is not behind a slow network.";
pub(super) const OFTEN: &str = "On one machine, asking often costs little.";

pub(super) const MANAGER_PORTS: [(Port, &str); 5] = [
    (Port::Client, "The ResourceManager's port for applications."),
    (Port::Scheduler, "Its port for masters."),
    (Port::Tracker, "Its port for NodeManagers."),
    (Port::Admin, "Its port for rmadmin."),
    (Port::Web, "Its port for the web."),
];

/// Hadoop's default, less the configuration folder.
const INSTALLED_JARS: &str = "\
    $HADOOP_COMMON_HOME/share/hadoop/common/*,$HADOOP_COMMON_HOME/share/hadoop/common/lib/*,\
    $HADOOP_HDFS_HOME/share/hadoop/hdfs/*,$HADOOP_HDFS_HOME/share/hadoop/hdfs/lib/*,\
    $HADOOP_YARN_HOME/share/hadoop/yarn/*,$HADOOP_YARN_HOME/share/hadoop/yarn/lib/*";

impl LocalCluster {
    /// Adds the settings that are missing, and gives the whole.
    pub(super) fn configure(&self, nodes: usize, ports: &mut Chooser) -> Result<Configuration> {
        let conf = self.load()?;
        let site = &mut Missing::new(&conf, ports);
        site.add_port(&DEFAULT_FS, "hdfs://", 8020, "The NameNode's port for calls.")?;
        site.add(&TRASH_INTERVAL, "1440", "The trash keeps files for a day.")?;
        self.append("core-site.xml", site)?;
        self.hdfs_site(site, nodes)?;
        self.append("hdfs-site.xml", site)?;
        self.yarn_site(site)?;
        self.append("yarn-site.xml", site)?;
        mapred_site(site)?;
        self.append("mapred-site.xml", site)?;
        self.load()
    }

    fn hdfs_site(&self, site: &mut Missing, nodes: usize) -> Result {
        site.add_port(&HTTP_ADDRESS, "", 9870, "The NameNode's port for the web.")?;
        let replicas = nodes.min(3).to_string();
        site.add(&REPLICATION, &replicas, "At most one replica fits on a DataNode.")?;
        site.add(
            &REPLACE_BEST_EFFORT,
            "true",
            "A writer goes on when there is no spare DataNode.",
        )?;
        site.add(&namenode::STALE_AFTER, "10000", QUICKLY)?;
        site.add(&namenode::DEAD_AFTER, "30s", QUICKLY)?;
        site.add(&namenode::SAFE_MODE_EXTENSION, "5000", QUICKLY)?;
        site.add(&namenode::NAME_DIR, &self.folder(Role::NameNode, 0), BY_HAND)?;
        site.add(&keys::HOME, &self.path(""), BY_HAND)?;
        site.add(&keys::IDENT, &id(Role::NameNode, 0), BY_HAND)
    }

    fn yarn_site(&self, site: &mut Missing) -> Result {
        for (port, why) in MANAGER_PORTS {
            site.add_port(port.key(), "", port as u16, why)?;
        }
        let class_path = format!(
            "$HADOOP_CONF_DIR,${{env.{JARS_VARIABLE}:-}},${NODE_JARS_VARIABLE},{INSTALLED_JARS}"
        );
        site.add_named(&[
            ("yarn.nm.liveness-monitor.expiry-interval-ms", "30000", QUICKLY),
            ("yarn.am.liveness-monitor.expiry-interval-ms", "60000", QUICKLY),
            ("yarn.resourcemanager.connect.max-wait.ms", "120000", QUICKLY),
            ("yarn.resourcemanager.connect.retry-interval.ms", "500", OFTEN),
            ("yarn.client.nodemanager-connect.max-wait-ms", "20000", QUICKLY),
            ("yarn.client.nodemanager-connect.retry-interval-ms", "500", OFTEN),
            (
                "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb",
                "1",
                "There is no other disk to turn to.",
            ),
            ("yarn.log-aggregation-enable", "true", "An application's logs go to HDFS at its end."),
            (
                "yarn.application.classpath",
                &class_path,
                "For Java jobs: the jars that `howdah jar` runs with, then those that the node finds.",
            ),
            (&ident_key(Role::ResourceManager), &id(Role::ResourceManager, 0), BY_HAND),
        ])?;
        let folder = self.folder(Role::ResourceManager, 0);
        site.add(&howdah_yarn_resourcemanager::keys::DIR, &folder, BY_HAND)
    }

    /// Adds to a file what has been found missing since the last one.
    pub(super) fn append(&self, name: &str, site: &mut Missing) -> Result {
        let (path, xml) = (self.conf_dir().join(name), std::mem::take(&mut site.xml));
        if xml.is_empty() {
            return Ok(());
        }
        let mut text = read_if_there(&path)?.unwrap_or(EMPTY.into());
        for name in std::mem::take(&mut site.outdated) {
            // One that is spelt otherwise stays, and the later one outranks it.
            if let Some((before, after)) = text.split_once(&format!("<name>{name}</name>"))
                && let Some((before, _)) = before.rsplit_once("<property>")
                && let Some((_, after)) = after.split_once("</property>")
            {
                text = [before.trim_end_matches(' '), after.trim_prefix("\n")].concat();
            }
        }
        let end = text.rfind(END).ok_or_else(|| {
            Error::new(format!("cannot add settings to {}; end it with {END}", path.display()))
        })?;
        text.insert_str(end, &xml);
        replace(&path, &text)
    }
}

/// It sets no size and no heap, so that Java works out either from the other.
fn mapred_site(site: &mut Missing) -> Result {
    site.add_port(&HISTORY_ADDRESS, "", 10020, "The history server's port.")?;
    site.add_named(&[
        ("mapreduce.framework.name", "yarn", "With local, a job runs in its own process."),
        ("mapreduce.reduce.shuffle.fetch.retry.timeout-ms", "5000", QUICKLY),
        ("mapreduce.client.completion.pollinterval", "100", OFTEN),
        ("mapreduce.client.progressmonitor.pollinterval", "200", OFTEN),
        ("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "100", OFTEN),
        (
            &format!("yarn.app.mapreduce.am.admin.user.env.{JARS_VARIABLE}"),
            &format!("${{env.{JARS_VARIABLE}:-}}"),
            "So that a Java job's master gives its tasks the same yarn.application.classpath.",
        ),
        (&ident_key(Role::HistoryServer), &id(Role::HistoryServer, 0), BY_HAND),
    ])
}

/// Gathers the properties that `conf` lacks.
pub(super) struct Missing<'a> {
    pub conf: &'a Configuration,
    pub ports: &'a mut Chooser,
    xml: String,
    /// The names of those that take the place of others.
    outdated: Vec<String>,
}

impl<'a> Missing<'a> {
    pub fn new(conf: &'a Configuration, ports: &'a mut Chooser) -> Self {
        Self { conf, ports, xml: String::new(), outdated: Vec::new() }
    }

    pub fn replace(&mut self, name: &str, value: &str, why: &str) {
        self.outdated.push(name.into());
        self.push(name, value, why);
    }

    fn add<T: Value>(&mut self, key: &Key<T>, value: &str, why: &str) -> Result {
        if self.conf.get_if_set(key)?.is_none() {
            self.push(key.name(), value, why);
        }
        Ok(())
    }

    fn add_port(&mut self, key: &Key<String>, scheme: &str, usual: u16, why: &str) -> Result {
        if self.conf.get_if_set(key)?.is_none() {
            let port = self.ports.choose(usual)?;
            self.push(key.name(), &format!("{scheme}localhost:{port}"), why);
        }
        Ok(())
    }

    /// For keys that have had no other name. Many are read only by Java.
    pub fn add_named(&mut self, settings: &[(&str, &str, &str)]) -> Result {
        for (name, value, why) in settings {
            if self.conf.get_raw(name)?.is_none() {
                self.push(name, value, why);
            }
        }
        Ok(())
    }

    fn push(&mut self, name: &str, value: &str, why: &str) {
        let value = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        self.xml += &format!(
            "  <property>\n    <name>{name}</name>\n    <value>{value}</value>\n    \
             <description>{why}</description>\n  </property>\n"
        );
    }
}
