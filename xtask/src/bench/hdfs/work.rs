//! The work that each cluster is given.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::cluster::{Cluster, Make};
use super::{Figure, Target, figure};
use crate::process;

const ALL_DAEMONS: usize = usize::MAX;

pub(super) struct Bench {
    pub howdah: PathBuf,
    pub load: PathBuf,
    pub scale: f64,
}

fn sync(cluster: &Cluster) -> Result<()> {
    process::run(Command::new("sync").arg("--file-system").arg(cluster.home.path()))
}

impl Bench {
    pub fn scaled(&self, count: f64) -> u64 {
        (count * self.scale) as u64
    }

    fn generator(&self, cluster: &Cluster, work: &str) -> Command {
        let mut command = Command::new(&self.load);
        command.current_dir(&cluster.home).args(["conf", &cluster.authority]).args(work.split(' '));
        command
    }

    /// The seconds that the load generator's work took.
    pub fn load(&self, cluster: &Cluster, work: &str) -> Result<f64> {
        Ok(process::capture(&mut self.generator(cluster, work))?.stdout.trim().parse()?)
    }

    /// The same, and the CPU seconds that the first `daemons` spent.
    fn measure(&self, cluster: &Cluster, daemons: usize, work: &str) -> Result<(f64, f64)> {
        let before = cluster.cpu_secs(daemons)?;
        Ok((self.load(cluster, work)?, cluster.cpu_secs(daemons)? - before))
    }

    fn ready(&self, make: &Make, datanodes: usize) -> Result<Cluster> {
        let cluster = Cluster::start(make, datanodes)?;
        let has_all = || self.load(&cluster, &format!("await {datanodes}")).is_ok();
        cluster.wait_until("the cluster takes writes", has_all).map(|()| cluster)
    }

    pub fn calls(&self, make: &Make) -> Result<Vec<Figure>> {
        let (cluster, mut figures) = (self.ready(make, 0)?, Vec::new());
        let files = self.scaled(128_000.0).next_multiple_of(256);
        for warms_the_jvm in [true, false] {
            for work in ["create", "stat", "open", "list", "rename", "delete"] {
                let count = if work == "list" { files / 4 } else { files };
                let (secs, cpu_secs) = self.measure(&cluster, 1, &format!("{work} {count}"))?;
                for (what, secs, times) in [("time", secs, 3.0), ("server CPU", cpu_secs, 5.0)] {
                    let (title, micros) = (format!("{work}: {what} per call"), secs * 1e6);
                    let each = || figure(title, micros / count as f64, "µs", Target::Times(times));
                    figures.extend((!warms_the_jvm).then(each));
                }
            }
        }
        if let Make::Howdah(_) = make {
            let micros = self.load(&cluster, &format!("echo {files}"))? * 1e6 / files as f64;
            figures.push(figure("A bare echo over loopback", micros, "µs", Target::None));
        }
        Ok(figures)
    }

    pub fn bytes(&self, make: &Make) -> Result<Vec<Figure>> {
        let (bytes, mut figures) = (self.scaled(4e9), Vec::new());
        let mut bounds = [0.0; 2];
        if let Make::Howdah(_) = make {
            let place = Cluster::format(make)?;
            let direct = self.load(&place, &format!("direct {bytes}"))?;
            let cached = self.load(&place, &format!("disk {bytes}"))?;
            bounds = [direct.min(cached), self.load(&place, "loopback 0")?];
        }
        for replicas in [1, 3] {
            let cluster = self.ready(make, 3)?;
            sync(&cluster)?;
            for (work, bound) in [("write", bounds[0] * replicas as f64), ("read", bounds[1])] {
                let line = format!("{work} {bytes} {replicas}");
                let (secs, cpu_secs) = self.measure(&cluster, ALL_DAEMONS, &line)?;
                let title = format!("{work} 4 GB, replication {replicas}");
                figures.push(figure(&title, secs, "s", Target::TimesOrBound(2.0, bound)));
                figures.push(figure(title + ": server CPU", cpu_secs, "s", Target::Times(2.0)));
            }
        }
        Ok(figures)
    }

    pub fn shell(&self, make: &Make) -> Result<Vec<Figure>> {
        process::run(&mut Command::new("sync"))?;
        let start = Instant::now();
        let cluster = self.ready(make, 3)?;
        let (secs, bytes) = (start.elapsed().as_secs_f64(), cluster.resident_bytes(ALL_DAEMONS)?);
        let mut figures = vec![
            figure("From nothing to a cluster that takes writes", secs, "s", Target::Times(10.0)),
            figure("Its memory then", bytes / f64::from(1 << 20), "MiB", Target::Times(10.0)),
        ];
        let (numbers, contents) =
            (0..self.scaled(1e4), |number| format!("{number:015}\n").repeat(256));
        fs::create_dir(cluster.path("small"))?;
        for number in numbers.clone() {
            fs::write(cluster.path(&format!("small/{number}")), contents(number))?;
        }
        sync(&cluster)?;
        let time = |arguments: &str, syncs: bool| -> Result<f64> {
            let (mut command, start) = (cluster.command("dfs")?, Instant::now());
            process::capture(command.args(arguments.split(' ')))?;
            syncs.then(|| sync(&cluster)).transpose().map(|_| start.elapsed().as_secs_f64())
        };
        // Hadoop's shell copies one file at a time unless it is told otherwise.
        let threads = if matches!(make, Make::Apache(_)) { " -t 32" } else { "" };
        let put = time(&format!("-put{threads} small /small"), true)?;
        figures.push(figure("`-put` of 10,000 files of 4 KB", put, "s", Target::Times(5.0)));
        let get = time(&format!("-get{threads} /small back"), true)?;
        figures.push(figure("`-get` of them", get, "s", Target::Times(5.0)));
        for number in numbers {
            let back = fs::read_to_string(cluster.path(&format!("back/{number}")))?;
            ensure!(back == contents(number), "file {number} came back changed");
        }
        let lists = (0..3).map(|_| time("-ls /", false)).collect::<Result<Vec<_>>>()?;
        let millis = lists.into_iter().fold(f64::INFINITY, f64::min) * 1e3;
        figures.push(figure("`fs -ls`, whole process", millis, "ms", Target::Times(50.0)));
        Ok(figures)
    }

    /// One-block files, whose three replicas stand-in DataNodes report.
    pub fn files(&self, make: &Make, files: f64) -> Result<Vec<Figure>> {
        let (name, target) = (format!("{} million files", files / 1e6), files <= 1e7);
        let (mut cluster, files) = (Cluster::format(make)?, self.scaled(files));
        let (mut bytes, mut own) = (0f64, Vec::new());
        if let Make::Howdah(_) = make {
            cluster.start_namenode()?;
            cluster.wait_until("it serves", || self.load(&cluster, "check 0").is_ok())?;
            let secs = self.load(&cluster, &format!("fill {files}"))?;
            own.push(figure(format!("{name}: making them by RPC"), secs, "s", Target::None));
            bytes = cluster.namenode_bytes()?;
            let secs = self.restart(&mut cluster, make, files)?;
            own.push(figure(
                format!("{name}: restart, killed at full load"),
                secs,
                "s",
                Target::None,
            ));
            // Apache's has no log to replay either.
            self.load(&cluster, "save 0")?;
        } else {
            process::capture(cluster.command("ManyFiles")?.args(["fill", &files.to_string()]))?;
        }
        let secs = self.restart(&mut cluster, make, files)?;
        let each = cluster.namenode_bytes()?.max(bytes) / files as f64;
        let restart = if target { Target::Times(10.0) } else { Target::None };
        let both = [
            figure(format!("{name}: memory for each"), each, "bytes", Target::AtMost(96.0)),
            figure(format!("{name}: restart from an image"), secs, "s", restart),
        ];
        Ok(both.into_iter().chain(own).collect())
    }

    /// The seconds from killing the NameNode until it serves those files again.
    fn restart(&self, cluster: &mut Cluster, make: &Make, files: u64) -> Result<f64> {
        let mut report = match make {
            Make::Howdah(_) => self.generator(cluster, "report"),
            Make::Apache(_) => cluster.command("ManyFiles")?,
        };
        report.args(matches!(make, Make::Apache(_)).then_some("report")).arg(files.to_string());
        let (start, failed) = (Instant::now(), AtomicBool::new(false));
        cluster.start_namenode()?;
        // Apache's stand-ins prepare their reports while the NameNode loads.
        if let Make::Howdah(_) = make {
            cluster.wait_until("it listens", || TcpStream::connect(&cluster.authority).is_ok())?;
        }
        let time = std::thread::scope(|scope| {
            let reporting = scope.spawn(|| {
                process::capture(&mut report).inspect_err(|_| failed.store(true, Relaxed))
            });
            let serves = || failed.load(Relaxed) || self.load(cluster, "check 0").is_ok();
            let time = cluster.wait_until("it serves", serves).map(|()| start.elapsed());
            reporting.join().expect("it does not panic").and(time)
        })?;
        self.load(cluster, &format!("check {files}")).map(|_| time.as_secs_f64())
    }
}
