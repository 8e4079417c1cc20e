//! Hosts that are network namespaces, each with a small disk of its own and two daemons.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::local_cluster::client_settings;
use crate::{process, site};

pub const SERVICE: &str = "faults";
pub const MASTERS: usize = 3;
pub const HOSTS: usize = MASTERS + 5;
/// The clients are on the bridge, which counts as one more host.
pub const CLIENTS: usize = HOSTS;
/// No interface has it, so what is sent to it is lost without a word.
const NOWHERE: &str = "02:00:00:00:00:ff";

pub struct Daemon {
    pub host: usize,
    /// The command that runs it.
    pub words: [&'static str; 2],
    child: Option<Child>,
}

pub struct Hosts {
    howdah: PathBuf,
    home: PathBuf,
    pub daemons: Vec<Daemon>,
    /// Each is from one host to another.
    cuts: Vec<(usize, usize)>,
}

fn address(host: usize) -> String {
    format!("10.77.0.{}", host + 1)
}

fn run(line: &str) -> Result<()> {
    let words = process::words(line);
    process::capture(Command::new(&words[0]).args(&words[1..])).map(drop)
}

/// Runs `ip` on a host, with `ETH` for its interface.
fn ip(host: usize, line: &str) -> Result<()> {
    match host {
        CLIENTS => run(&format!("ip {}", line.replace("ETH", "bridge"))),
        _ => run(&format!("ip -n h{host} {}", line.replace("ETH", "eth0"))),
    }
}

impl Hosts {
    /// The caller must have a network and mounts of its own.
    pub fn start(howdah: &Path, home: &Path) -> Result<Self> {
        run("mount -t tmpfs run /run")?;
        ip(CLIENTS, "link add name ETH type bridge")?;
        let mut hosts = Self {
            howdah: howdah.into(),
            home: home.into(),
            daemons: Vec::new(),
            cuts: Vec::new(),
        };
        for host in 0..HOSTS {
            run(&format!("ip netns add h{host}"))?;
            ip(CLIENTS, &format!("link add to{host} type veth peer name eth0 netns h{host}"))?;
            ip(CLIENTS, &format!("link set to{host} master ETH up"))?;
            fs::create_dir(hosts.disk(host))?;
            run(&format!("mount -t tmpfs -o size=1g disk '{}'", hosts.disk(host).display()))?;
            let roles = match host < MASTERS {
                true => [["hdfs", "namenode"], ["yarn", "resourcemanager"]],
                false => [["hdfs", "datanode"], ["yarn", "nodemanager"]],
            };
            hosts.daemons.extend(roles.map(|words| Daemon { host, words, child: None }));
        }
        for host in 0..=HOSTS {
            ip(host, &format!("address add {}/24 dev ETH", address(host)))?;
            ip(host, "link set dev ETH up")?;
            ip(host, "link set dev lo up")?;
        }
        hosts.configure()?;
        process::capture(hosts.command(&hosts.daemons[0]).arg("-format"))?;
        hosts.heal().map(|()| hosts)
    }

    pub fn conf(&self) -> PathBuf {
        self.home.join("conf")
    }

    fn disk(&self, host: usize) -> PathBuf {
        self.home.join(format!("h{host}"))
    }

    fn configure(&self) -> Result<()> {
        let proxies = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
        let mut settings = client_settings(&self.howdah, &self.home.join("up"))?;
        settings.extend(
            [
                ("dfs.blocksize", "1048576"),
                (&format!("dfs.client.failover.proxy.provider.{SERVICE}"), proxies),
                (&format!("dfs.ha.namenodes.{SERVICE}"), "nn0,nn1,nn2"),
                ("dfs.nameservices", SERVICE),
                ("fs.defaultFS", &format!("hdfs://{SERVICE}")),
                ("fs.permissions.umask-mode", "000"),
                ("howdah.security.trust-network", "true"),
                ("mapreduce.framework.name", "yarn"),
                ("yarn.nodemanager.resource.memory-mb", "4096"),
                ("yarn.resourcemanager.ha.enabled", "true"),
                ("yarn.resourcemanager.ha.rm-ids", "rm0,rm1,rm2"),
            ]
            .map(|(name, value)| (name.into(), value.into())),
        );
        for host in 0..MASTERS {
            let (key, ip) = (format!("dfs.namenode.rpc-address.{SERVICE}.nn{host}"), address(host));
            settings.push((key, format!("{ip}:8020")));
            settings.push((format!("yarn.resourcemanager.hostname.rm{host}"), ip));
        }
        let settings = Vec::from_iter(settings.iter().map(|(name, value)| (name.as_str(), value)));
        site::write(&self.conf(), &settings)
    }

    fn command(&self, Daemon { host, words, .. }: &Daemon) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &format!("h{host}")]).arg(&self.howdah);
        command.arg("--config").arg(self.conf()).args(words);
        let names = ["dfs.datanode.hostname", "yarn.nodemanager.hostname"];
        command.args(names.map(|key| format!("-D{key}={}", address(*host))));
        let logs = self.home.join(format!("logs/h{host}"));
        command.env("XDG_DATA_HOME", self.disk(*host)).env("HADOOP_PID_DIR", &logs);
        command.env("HADOOP_LOG_DIR", logs);
        command
    }

    pub fn signal(&self, daemon: usize, signal: &str) -> Result<()> {
        let child = self.daemons[daemon].child.as_ref().context("it has not been started")?;
        run(&format!("kill -{signal} {}", child.id()))
    }

    pub fn cut(&mut self, from: usize, to: usize) -> Result<()> {
        if from == to || self.cuts.contains(&(from, to)) {
            return Ok(());
        }
        self.cuts.push((from, to));
        ip(
            from,
            &format!("neighbour replace {} lladdr {NOWHERE} nud permanent dev ETH", address(to)),
        )
    }

    pub fn fill_disk(&self, host: usize) -> Result<()> {
        let mut ballast =
            File::options().create(true).append(true).open(self.disk(host).join("ballast"))?;
        match std::io::copy(&mut std::io::repeat(0), &mut ballast) {
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull => Ok(()),
            other => Ok(other.map(drop)?),
        }
    }

    /// Ends every fault, and starts the daemons that have ended.
    pub fn heal(&mut self) -> Result<()> {
        for (from, to) in std::mem::take(&mut self.cuts) {
            ip(from, &format!("neighbour delete {} dev ETH", address(to)))?;
        }
        (0..HOSTS).for_each(|host| drop(fs::remove_file(self.disk(host).join("ballast"))));
        for place in 0..self.daemons.len() {
            if self.pid(place).is_some() {
                self.signal(place, "CONT")?;
                continue;
            }
            let daemon @ Daemon { host, words: [_, role], .. } = &self.daemons[place];
            let path = self.home.join(format!("h{host}-{role}.log"));
            let log = File::options().create(true).append(true).open(path)?;
            let mut command = self.command(daemon);
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
            self.daemons[place].child = Some(command.spawn()?);
        }
        Ok(())
    }

    /// There is none once it has ended.
    pub fn pid(&mut self, daemon: usize) -> Option<u32> {
        let child = self.daemons[daemon].child.as_mut()?;
        child.try_wait().ok()?.is_none().then(|| child.id())
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        self.daemons.drain(..).filter_map(|daemon| daemon.child).for_each(process::end);
        (0..HOSTS)
            .for_each(|host| drop(run(&format!("umount -l '{}'", self.disk(host).display()))));
    }
}
