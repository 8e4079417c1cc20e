//! A NameNode and DataNodes of either make, each a process, with equal durability.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::hadoop::Hadoop;
use crate::{cache, process, site};

#[derive(Clone)]
pub enum Make {
    Howdah(PathBuf),
    /// With the class of its NameNode's lock.
    Apache(&'static str),
}

pub struct Cluster {
    pub(super) make: Make,
    pub authority: String,
    /// The NameNode first.
    pub(super) daemons: Vec<Child>,
    pub home: TempDir,
}

impl Cluster {
    /// One with no daemon running.
    pub fn format(make: &Make) -> Result<Self> {
        let authority = site::free_address()?;
        let cluster =
            Self { make: make.clone(), authority, daemons: Vec::new(), home: cache::scratch()? };
        cluster.configure(&[])?;
        process::capture(cluster.command("namenode")?.arg("-format")).map(|_| cluster)
    }

    /// Formats and starts it. It may not serve yet.
    pub fn start(make: &Make, datanodes: usize) -> Result<Self> {
        let mut cluster = Self::format(make)?;
        cluster.start_namenode()?;
        for number in 0..datanodes {
            let folder = format!(
                "-Ddfs.datanode.data.dir={}",
                cluster.path(&format!("data{number}")).display()
            );
            let mut command = cluster.command("datanode")?;
            command.arg(folder).env("HADOOP_IDENT_STRING", format!("dn{number}"));
            let datanode = cluster.spawn(command)?;
            cluster.daemons.push(datanode);
        }
        Ok(cluster)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(super) fn configure(&self, more: &[(String, String)]) -> Result<()> {
        let mut settings = vec![
            ("fs.defaultFS", format!("hdfs://{}", self.authority)),
            ("dfs.namenode.name.dir", self.path("name").display().to_string()),
            ("dfs.datanode.synconclose", "true".into()),
            ("dfs.namenode.handler.count", "32".into()),
            ("dfs.namenode.redundancy.considerLoad", "false".into()),
            ("dfs.namenode.safemode.extension", "0".into()),
            ("dfs.image.parallel.load", "true".into()),
            ("dfs.datanode.hostname", "127.0.0.1".into()),
        ];
        let ports = [
            "dfs.namenode.http-address",
            "dfs.datanode.address",
            "dfs.datanode.ipc.address",
            "dfs.datanode.http.address",
        ];
        settings.extend(ports.map(|key| (key, "127.0.0.1:0".into())));
        if let Make::Apache(lock) = self.make {
            settings.push((
                "dfs.namenode.lock.model.provider.class",
                format!("org.apache.hadoop.hdfs.server.namenode.fgl.{lock}"),
            ));
        }
        // The jars leave out the web pages, but a daemon does not start without their folders.
        for name in ["hdfs", "datanode", "journal", "static"] {
            fs::create_dir_all(self.path("conf/webapps").join(name))?;
        }
        settings.extend(more.iter().map(|(name, value)| (name.as_str(), value.clone())));
        site::write(&self.path("conf"), &settings)
    }

    /// `hdfs namenode`, `hdfs datanode` or `hdfs dfs`, of this make; or for Apache's, a class of ours.
    pub fn command(&self, name: &str) -> Result<Command> {
        let conf = self.path("conf");
        let mut command = Command::new(if let Make::Howdah(howdah) = &self.make {
            howdah
        } else {
            Path::new("java")
        });
        command
            .current_dir(&self.home)
            .env("HADOOP_LOG_DIR", self.path("logs"))
            .env("HADOOP_PID_DIR", self.path("pids"));
        match self.make {
            Make::Howdah(_) => command.arg("--config").arg(conf).args(["hdfs", name]),
            Make::Apache(_) => {
                let hadoop = Hadoop::fetch()?;
                command.args(
                    hadoop.java_options(&[&conf, &hadoop.compile_helpers()?], self.home.path()),
                );
                // On two cores this collector gives the most throughput.
                command.arg("-XX:+UseParallelGC").args(match name {
                    "namenode" => {
                        vec!["-Xmx10g", "org.apache.hadoop.hdfs.server.namenode.NameNode"]
                    }
                    "datanode" => vec!["org.apache.hadoop.hdfs.server.datanode.DataNode"],
                    "dfs" => vec!["org.apache.hadoop.fs.FsShell"],
                    class => vec!["-Xmx10g", class],
                })
            }
        };
        Ok(command)
    }

    pub(super) fn spawn(&self, mut command: Command) -> Result<Child> {
        let log = File::options().create(true).append(true).open(self.path("daemons.log"))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.spawn().with_context(|| process::no_start(&command))
    }

    /// Kills the NameNode first, if it runs.
    pub fn start_namenode(&mut self) -> Result<()> {
        if !self.daemons.is_empty() {
            process::end(self.daemons.remove(0));
        }
        let namenode = self.spawn(self.command("namenode")?)?;
        self.daemons.insert(0, namenode);
        Ok(())
    }

    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
        let start = Instant::now();
        while !holds() {
            let log =
                || process::tail(&fs::read_to_string(self.path("daemons.log")).unwrap_or_default());
            ensure!(
                start.elapsed() < Duration::from_secs(300),
                "waited in vain until {what}:\n{}",
                log()
            );
            std::thread::sleep((start.elapsed() / 50).max(Duration::from_millis(1)));
        }
        Ok(())
    }

    /// The sum of a figure over the first `daemons`, which it knows by their process ids.
    fn total(&self, daemons: usize, figure: impl Fn(u32) -> Result<f64>) -> Result<f64> {
        self.daemons.iter().take(daemons).map(|daemon| figure(daemon.id())).sum()
    }

    pub fn cpu_secs(&self, daemons: usize) -> Result<f64> {
        const TICKS_PER_SEC: f64 = 100.0;
        self.total(daemons, |pid| {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
            let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
            fields.skip(11).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / TICKS_PER_SEC)).sum()
        })
    }

    /// Howdah's whole process; of Apache's, only the objects that are alive.
    pub fn namenode_bytes(&self) -> Result<f64> {
        let Make::Apache(_) = self.make else { return self.resident_bytes(1) };
        let pid = self.daemons[0].id().to_string();
        let classes = process::capture(Command::new("jcmd").args([&pid, "GC.class_histogram"]))?;
        Ok(classes.stdout.split_whitespace().last().unwrap_or_default().parse()?)
    }

    pub fn resident_bytes(&self, daemons: usize) -> Result<f64> {
        self.total(daemons, |pid| Ok(process::resident_bytes(pid)? as f64))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.daemons.drain(..).for_each(process::end);
    }
}
