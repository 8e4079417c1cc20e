//! A name service that survives the loss of a machine, of either make.
//!
//! Howdah's is three NameNodes. Apache's is two, each with its failover controller, and three
//! JournalNodes and a ZooKeeper.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::cluster::{Cluster, Make};
use crate::local_cluster::client_settings;
use crate::{process, site};

const SERVICE: &str = "bench";
/// As quick as Apache's failover can be made: no fencing, and no pause worth the name.
const TUNING: [(&str, &str); 10] = [
    ("dfs.ha.automatic-failover.enabled", "true"),
    ("dfs.ha.fencing.methods", "shell(/bin/true)"),
    ("dfs.ha.tail-edits.in-progress", "true"),
    ("dfs.ha.tail-edits.period", "100ms"),
    ("dfs.ha.zkfc.nn.http.timeout.ms", "0"),
    ("ha.failover-controller.graceful-fence.connection.retries", "0"),
    ("ha.health-monitor.check-interval.ms", "50"),
    ("ha.health-monitor.connect-retry-interval.ms", "50"),
    ("ha.health-monitor.sleep-after-disconnect.ms", "50"),
    ("ipc.client.connect.retry.interval", "50"),
];

pub struct Group {
    /// Its last daemons are the NameNodes.
    pub cluster: Cluster,
    /// Of each NameNode.
    pub addresses: Vec<String>,
    howdah: PathBuf,
}

impl Group {
    /// Makes one of a cluster whose NameNode is stopped. Clients find their settings in `clients`.
    pub fn grow(mut cluster: Cluster, howdah: &Path) -> Result<Self> {
        let is_apache = matches!(cluster.make, Make::Apache(_));
        let addresses = (0..if is_apache { 2 } else { 3 }).map(|_| site::free_address());
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        let ids = Vec::from_iter((0..addresses.len()).map(id));
        let proxies = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
        let mut settings = vec![
            ("fs.defaultFS".into(), format!("hdfs://{SERVICE}")),
            ("dfs.nameservices".into(), SERVICE.into()),
            (format!("dfs.ha.namenodes.{SERVICE}"), ids.join(",")),
            (format!("dfs.client.failover.proxy.provider.{SERVICE}"), proxies.into()),
        ];
        for (id, address) in ids.iter().zip(&addresses) {
            let key = |name: &str| format!("dfs.{name}.{SERVICE}.{id}");
            settings.push((key("namenode.rpc-address"), address.clone()));
            settings.push((key("namenode.http-address"), site::free_address()?));
            settings.push((key("ha.zkfc.port"), port(&site::free_address()?).into()));
        }
        let clients = [&settings[..], &client_settings(howdah, &cluster.path("up"))?].concat();
        let clients = Vec::from_iter(clients.iter().map(|(name, value)| (name.as_str(), value)));
        site::write(&cluster.path("clients"), &clients)?;

        cluster.authority = SERVICE.into();
        fs::rename(cluster.path("name"), cluster.path(&ids[0]))?;
        let mut group = Self { cluster, addresses, howdah: howdah.into() };
        match is_apache {
            true => group.prepare_apache(settings)?,
            false => group.cluster.configure(&settings)?,
        }
        for member in 0..ids.len() {
            let namenode = group.cluster.spawn(group.command("namenode", member)?)?;
            group.cluster.daemons.push(namenode);
        }
        group.cluster.wait_until("the group is whole", || {
            let is_whole = is_apache || group.admin("-refreshMembers").is_ok();
            is_whole && group.active().is_some()
        })?;
        Ok(group)
    }

    fn prepare_apache(&mut self, mut settings: Vec<(String, String)>) -> Result<()> {
        let journals = (0..3).map(|_| site::free_address()).collect::<Result<Vec<_>>>()?;
        let (keeper, cluster) = (site::free_address()?, &self.cluster);
        let edits = format!("qjournal://{}/{SERVICE}", journals.join(";"));
        settings.push(("dfs.namenode.shared.edits.dir".into(), edits));
        settings.push(("ha.zookeeper.quorum".into(), keeper.clone()));
        settings.push(("dfs.journalnode.http-address".into(), "127.0.0.1:0".into()));
        settings.extend(TUNING.map(|(name, value)| (name.into(), value.into())));
        cluster.configure(&settings)?;

        let (folder, port) = (cluster.path("zookeeper"), port(&keeper));
        let text = format!(
            "tickTime=2000\ndataDir={}\nclientPort={port}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n",
            folder.display()
        );
        fs::write(cluster.path("zoo.cfg"), text)?;
        let mut helpers = vec![cluster.command("org.apache.zookeeper.server.ZooKeeperServerMain")?];
        helpers[0].arg("zoo.cfg");
        for (number, address) in journals.iter().enumerate() {
            let mut journal =
                cluster.command("org.apache.hadoop.hdfs.qjournal.server.JournalNode")?;
            let folder = cluster.path(&format!("journal{number}"));
            journal.arg(format!("-Ddfs.journalnode.rpc-address={address}"));
            journal.arg(format!("-Ddfs.journalnode.edits.dir={}", folder.display()));
            helpers.push(journal);
        }
        self.start(helpers)?;
        let listens = |address: &String| std::net::TcpStream::connect(address).is_ok();
        let are_up = || journals.iter().chain([&keeper]).all(listens);
        self.cluster.wait_until("the JournalNodes and ZooKeeper listen", are_up)?;

        const CONTROLLER: &str = "org.apache.hadoop.hdfs.tools.DFSZKFailoverController";
        process::capture(self.command("namenode", 0)?.args(["-initializeSharedEdits", "-force"]))?;
        process::capture(
            Command::new("cp").args(["-a", &id(0), &id(1)]).current_dir(&self.cluster.home),
        )?;
        process::capture(self.command(CONTROLLER, 0)?.args(["-formatZK", "-force"]))?;
        self.start(vec![self.command(CONTROLLER, 0)?, self.command(CONTROLLER, 1)?])
    }

    fn start(&mut self, commands: Vec<Command>) -> Result<()> {
        for command in commands {
            let daemon = self.cluster.spawn(command)?;
            self.cluster.daemons.push(daemon);
        }
        Ok(())
    }

    fn command(&self, name: &str, member: usize) -> Result<Command> {
        let (mut command, id) = (self.cluster.command(name)?, id(member));
        command.arg(format!("-Ddfs.namenode.name.dir={}", self.cluster.path(&id).display()));
        command.arg(format!("-Ddfs.ha.namenode.id={id}")).env("HADOOP_IDENT_STRING", id);
        Ok(command)
    }

    fn admin(&self, line: &str) -> Result<String> {
        let mut howdah = Command::new(&self.howdah);
        howdah.arg("--config").arg(self.cluster.path("clients")).args(["hdfs", "haadmin"]);
        Ok(process::capture(howdah.args(line.split(' ')))?.stdout)
    }

    /// There is none until every member answers.
    pub fn active(&self) -> Option<usize> {
        let table = self.admin("-getAllServiceState").ok()?;
        let states =
            Vec::from_iter(table.lines().filter_map(|line| line.split_whitespace().last()));
        let standbys = states.iter().filter(|state| **state == "standby").count();
        states.iter().position(|state| *state == "active").filter(|_| standbys + 1 == states.len())
    }

    fn place(&self, member: usize) -> usize {
        self.cluster.daemons.len() - self.addresses.len() + member
    }

    /// As `kill -9` does. It does not wait.
    pub fn kill(&mut self, member: usize) -> Result<()> {
        let place = self.place(member);
        Ok(self.cluster.daemons[place].kill()?)
    }

    pub fn restart(&mut self, member: usize) -> Result<()> {
        let place = self.place(member);
        process::end(self.cluster.daemons.remove(place));
        let namenode = self.cluster.spawn(self.command("namenode", member)?)?;
        self.cluster.daemons.insert(place, namenode);
        self.cluster.wait_until("the group is whole", || self.active().is_some())
    }
}

fn id(member: usize) -> String {
    format!("nn{}", member + 1)
}

fn port(address: &str) -> &str {
    address.rsplit(':').next().unwrap_or_default()
}
