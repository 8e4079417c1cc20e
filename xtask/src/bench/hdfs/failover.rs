//! The work that a group of masters is given.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::cluster::{Cluster, Make};
use super::group::Group;
use super::work::Bench;
use super::{Figure, Target, figure};
use crate::local_cluster::LocalCluster;
use crate::probe::Probe;
use crate::{cache, output, process};

const KILLS: usize = 3;
/// For a member that has just had its reports to come to rest.
const REST: Duration = Duration::from_secs(5);

impl Bench {
    pub fn group_calls(&self, make: &Make) -> Result<Vec<Figure>> {
        let group = Group::grow(Cluster::format(make)?, &self.howdah)?;
        let (files, mut figures) = (self.scaled(128_000.0).next_multiple_of(256), Vec::new());
        for warms_the_jvms in [true, false] {
            for work in ["create", "rename", "delete"] {
                let micros = self.load(&group.cluster, &format!("{work} {files}"))? * 1e6;
                let title = format!("Three masters: {work}, time per call");
                let each = || figure(title, micros / files as f64, "µs", Target::Times(3.0));
                figures.extend((!warms_the_jvms).then(each));
            }
        }
        Ok(figures)
    }

    pub fn failover(&self, make: &Make) -> Result<Vec<Figure>> {
        let (mut cluster, files) = (Cluster::format(make)?, self.scaled(1e7));
        if let Make::Howdah(_) = make {
            cluster.start_namenode()?;
            cluster.wait_until("it serves", || self.load(&cluster, "check 0").is_ok())?;
            self.load(&cluster, &format!("fill {files}"))?;
            self.load(&cluster, "save 0")?;
            cluster.daemons.drain(..).for_each(process::end);
        } else {
            process::capture(cluster.command("ManyFiles")?.args(["fill", &files.to_string()]))?;
        }
        let mut group = Group::grow(cluster, &self.howdah)?;
        (0..group.addresses.len()).try_for_each(|member| self.report(&group, member, files))?;

        let conf = group.cluster.path("clients");
        let own = Probe::of_howdah(&self.load, &conf, &group.cluster.authority)?;
        let (mut probes, mut worst) = ([own, Probe::of_hadoop(&conf)?], [0f64; 2]);
        for round in 0..KILLS {
            probes
                .iter_mut()
                .try_for_each(|probe| probe.order(&format!("mkdir /before-{round} 448")))?;
            thread::sleep(REST);
            let (victim, start) = (group.active().context("no member is active")?, Instant::now());
            group.kill(victim)?;
            thread::scope(|scope| {
                let writes = Vec::from_iter(probes.iter_mut().enumerate().map(|(side, probe)| {
                    let mkdir = format!("mkdir /after-{round}-{side} 448");
                    scope.spawn(move || probe.order(&mkdir).map(|()| start.elapsed().as_secs_f64()))
                }));
                for (worst, write) in worst.iter_mut().zip(writes) {
                    *worst = worst.max(write.join().expect("it does not panic")?);
                }
                anyhow::Ok(())
            })?;
            self.load(&group.cluster, &format!("check {files}"))?;
            if round + 1 < KILLS {
                group.restart(victim)?;
                self.report(&group, victim, files)?;
            }
        }
        let title = |client| format!("Failover with 10 million files, {client} client");
        let row = |(client, secs)| figure(title(client), secs, "s", Target::AtMost(2.0));
        Ok(["Howdah's", "Hadoop's"].into_iter().zip(worst).map(row).collect())
    }

    /// Has stand-in DataNodes report every block to one member.
    fn report(&self, group: &Group, member: usize, files: u64) -> Result<()> {
        let (address, files) = (&group.addresses[member], files.to_string());
        let mut report = Command::new(&self.load);
        match group.cluster.make {
            Make::Howdah(_) => {
                report.current_dir(&group.cluster.home).args(["conf", address, "report", &files])
            }
            Make::Apache(_) => {
                report = group.cluster.command("ManyFiles")?;
                report.args(["report", &files, address])
            }
        };
        process::capture(&mut report).map(drop)
    }

    pub fn elections(&self, _: &Make) -> Result<Vec<Figure>> {
        let home = cache::scratch()?;
        let cluster = LocalCluster::up(&self.howdah, &home.path().join("cluster"), 3, &[])?;
        cluster.grow(3)?;
        let run = |line: &str| {
            let mut howdah = Command::new(&self.howdah);
            process::capture(howdah.arg("--config").arg(cluster.conf()).args(line.split(' ')))
        };
        let terms = || -> Result<usize> {
            let logs = output::list(&home.path().join("cluster/logs"))?.into_iter();
            logs.map(|log| Ok(fs::read_to_string(log)?.matches(" leading term").count())).sum()
        };
        let before = terms()?;
        ensure!(before >= 2, "the logs do not tell when a master becomes active");
        run(&format!("example teragen {} /rows", self.scaled(5e7)))?;
        run("example terasort /rows /sorted")?;
        let title = "Elections during TeraGen and TeraSort of 5 GB";
        Ok(vec![figure(title, (terms()? - before) as f64, "", Target::AtMost(0.0))])
    }
}
