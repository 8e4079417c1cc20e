//! A real cluster, which is the default one of a [`Shell`].

use std::fs::File;
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use howdah::Configuration;
use howdah::hdfs::Hdfs;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::shell::{Shell, wait_until};

/// The cluster's folder, from the shell's.
pub const DIR: &str = ".data/howdah/cluster";

pub struct Cluster(Shell);

impl std::ops::Deref for Cluster {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.0
    }
}

impl Cluster {
    /// With three nodes.
    #[track_caller]
    pub fn up() -> Self {
        Self::with(&[])
    }

    #[track_caller]
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let cluster = Self::unstarted(settings);
        cluster.start("howdah up");
        cluster
    }

    pub fn unstarted(settings: &[(&str, &str)]) -> Self {
        // A developer's own cluster may want Hadoop's ports back.
        let yarn = [8030, 8031, 8032, 8033, 8088, 8041, 8042, 13562, 10020];
        for port in [8020, 9870, 9866, 9867, 9864].into_iter().chain(yarn) {
            claim(port);
        }
        let shell = Shell::new();
        if !settings.is_empty() {
            shell.file(&format!("{DIR}/conf/hdfs-site.xml"), site(settings));
        }
        Self(shell)
    }

    /// Runs a script that has `howdah up` in it, and gives its output.
    #[track_caller]
    pub fn start(&self, script: &str) -> String {
        let said = self.run(script).0;
        // No other test may take a master's while it is down.
        let ports = format!("grep -ho 'localhost:[0-9]*' {DIR}/conf/*-site.xml | cut -d: -f2");
        for port in self.run(&ports).0.lines() {
            claim(port.parse().unwrap());
        }
        said
    }

    /// As `status --json` lists them.
    #[track_caller]
    pub fn daemons(&self) -> Vec<Value> {
        let status: Value = serde_json::from_str(&self.run("howdah status --json").0).unwrap();
        status["daemons"].as_array().unwrap().clone()
    }

    /// `id` is `nn1`, `dn1`, `rm1`, `nm2` and so on.
    #[track_caller]
    pub fn daemon(&self, id: &str) -> Value {
        self.daemons().into_iter().find(|daemon| daemon["id"] == id).unwrap()
    }

    /// `listener` is `rpc`, `http` or a DataNode's `transfer`.
    #[track_caller]
    pub fn address(&self, id: &str, listener: &str) -> String {
        self.daemon(id)[listener].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn pid(&self, id: &str) -> Pid {
        Pid::from_raw(self.daemon(id)["pid"].as_i64().expect("it runs") as i32).unwrap()
    }

    /// As `kill -9` does.
    #[track_caller]
    pub fn kill(&self, id: &str) {
        kill_process(self.pid(id), Signal::KILL).unwrap();
        wait_until(|| self.daemon(id)["pid"].is_null());
    }

    pub fn log(&self, id: &str) -> String {
        self.run(&format!("cat {DIR}/logs/hadoop-{id}-*.log")).0
    }

    /// A client in this process.
    pub fn hdfs(&self) -> Hdfs {
        let conf = Configuration::from_dir(&self.path(DIR).join("conf")).unwrap();
        let uri = conf.get_raw("fs.defaultFS").unwrap().unwrap().to_string();
        Hdfs::new(&conf, uri.trim_start_matches("hdfs://")).unwrap()
    }

    /// Puts a new file in the home folder, and keeps a local copy of the same name.
    #[track_caller]
    pub fn put(&self, name: &str, length: usize) {
        self.file(name, noise(length)).run(&format!("howdah fs -put {name} {name}"));
    }

    #[track_caller]
    pub fn assert_intact(&self, name: &str) {
        self.run(&format!("howdah fs -cat {name} | cmp - {name}"));
    }

    /// Until every block has three good replicas in service, and none of them is on `lost`.
    #[track_caller]
    pub fn wait_for_three_replicas(&self, lost: Option<&str>) {
        let lost = lost.map(|id| format!("[{},", self.address(id, "transfer")));
        wait_until(|| {
            let report = self.run("howdah hdfs fsck / -files -blocks -locations || true").0;
            let blocks: Vec<_> = report.lines().filter(|line| line.contains(" len=")).collect();
            !blocks.is_empty()
                && blocks.iter().all(|line| line.contains(" Live_repl=3 "))
                && lost.as_ref().is_none_or(|lost| !report.contains(lost))
        });
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.command("howdah down").output();
        if std::thread::panicking()
            && let Ok(logs) = self.command(&format!("tail -n 30 {DIR}/logs/hadoop-*")).output()
        {
            eprintln!("{}", String::from_utf8_lossy(&logs.stdout));
        }
    }
}

/// `up` passes over a port whose UDP twin is taken. This holds it until the tests end.
fn claim(port: u16) -> bool {
    static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    UdpSocket::bind(("127.0.0.1", port)).map(|twin| CLAIMS.lock().unwrap().push(twin)).is_ok()
}

/// An address that is free, and that no other test will get.
pub fn spare_address() -> String {
    let is_free = |&port: &u16| claim(port) && TcpListener::bind(("127.0.0.1", port)).is_ok();
    let port = std::iter::repeat_with(|| fastrand::u16(10_000..20_000)).find(is_free);
    format!("127.0.0.1:{}", port.unwrap())
}

/// The same bytes for the same length.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// Flips the bits of one byte, as a bad disk does.
pub fn flip(file: &Path, offset: u64) {
    let (file, mut byte) = (File::options().read(true).write(true).open(file).unwrap(), [0]);
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[!byte[0]], offset).unwrap();
}

/// Says so even when the harness hides a test's output.
pub fn not_run(reason: &str) {
    let line = format!("NOT RUN: {} {reason}\n", std::thread::current().name().unwrap());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A configuration file.
pub fn site(settings: &[(&str, &str)]) -> String {
    let property = |(name, value): &(&str, &str)| {
        format!("<property><name>{name}</name><value>{value}</value></property>\n")
    };
    format!(
        "<configuration>\n{}</configuration>\n",
        settings.iter().map(property).collect::<String>()
    )
}
