//! Jobs and Hadoop's clients carry on while Howdah's masters are killed.

use std::process::Command;
use std::{fs, thread};

use anyhow::{Result, ensure};

use super::mapreduce::jar_line;
use super::{has_all, java};
use crate::interop::Case;
use crate::interop::cluster::{BLOCK_BYTES, Cluster};
use crate::interop::lab::{Lab, Side};
use crate::process;

const ROLES: [&str; 2] = ["namenode", "resourcemanager"];

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("failover-one-of-three", |lab| terasort(lab, 3, Side::Howdah)),
        Case::new("failover-two-of-five", |lab| terasort(lab, 5, Side::Howdah)).slow(),
        Case::new("failover-java-one-of-three", |lab| terasort(lab, 3, Side::Hadoop)).slow(),
        Case::new("failover-java-two-of-five", |lab| terasort(lab, 5, Side::Hadoop)).slow(),
        Case::new("failover-rolling-restart", rolling_restart),
        Case::new("failover-admin-commands", admin_commands).slow(),
    ]
}

fn group(lab: &mut Lab, masters: usize) -> Result<Cluster> {
    let cluster = java::cluster(lab)?;
    cluster.daemons()?.grow(masters).map(|()| cluster)
}

/// As many masters as the group can spare are killed, each while it is active, during this side's
/// TeraSort and while Hadoop's client writes a file.
fn terasort(lab: &mut Lab, masters: usize, side: Side) -> Result<()> {
    let cluster = group(lab, masters)?;
    let rows = if let Side::Howdah = side { 3_000_000 } else { 300_000 };
    cluster.howdah(&format!("example teragen {rows} /rows"))?;
    lab.job(Side::Howdah, &format!("example teragen {rows} $OUT"), &lab.path("rows"))?;
    lab.job(Side::Howdah, "example terasort $HERE/rows $OUT", &lab.path("sorted"))?;

    let piece = cluster.random_file("piece", BLOCK_BYTES / 3)?;
    let (conf, mut pieces) = (cluster.conf().display(), 0);
    lab.client(Side::Hadoop, &format!("connect '{conf}' howdah dfs.blocksize={BLOCK_BYTES}"))?;
    lab.client(Side::Hadoop, "create /written")?;

    let line = "terasort -D mapreduce.job.reduces=3 /rows /sorted";
    let mut job: Command = match side {
        Side::Howdah => cluster.howdah_command(&format!("example {line}")),
        Side::Hadoop => java::command(&cluster, &format!("hadoop {}", jar_line(line)?))?,
    };
    thread::scope(|scope| {
        let job = scope.spawn(|| process::capture(&mut job));
        let killer = scope.spawn(|| {
            let runs = || Ok(cluster.howdah("yarn application -list")?.stdout.contains("RUNNING"));
            process::wait_until("the job runs", runs)?;
            for role in (0..masters / 2).flat_map(|_| ROLES) {
                let daemons = cluster.daemons()?;
                daemons.kill(&format!("\"{}\"", daemons.active(role)?))?;
            }
            ensure!(runs()?, "the job ended before the last master was killed");
            Ok(())
        });
        // Every third piece needs a new block, and so the NameNode.
        let mut last_pieces = 0..4;
        while !killer.is_finished() || last_pieces.next().is_some() {
            lab.client(Side::Hadoop, "write $HERE/piece")?;
            lab.client(Side::Hadoop, "hflush")?;
            pieces += 1;
            thread::sleep(std::time::Duration::from_millis(20));
        }
        job.join().expect("it does not panic")?;
        killer.join().expect("it does not panic")
    })?;
    lab.client(Side::Hadoop, "close")?;
    cluster.holds("/written", &piece.repeat(pieces))?;
    cluster.shell("-getmerge /sorted/part-* merged")?;
    lab.job(Side::Howdah, "fs -getmerge $HERE/sorted/part-* $OUT", &lab.path("expected"))?;
    cluster.local_holds("merged", &fs::read(lab.path("expected"))?)
}

/// Each daemon of HDFS is stopped and started in turn, under writers of both makes that may not
/// go on with fewer replicas.
fn rolling_restart(lab: &mut Lab) -> Result<()> {
    let cluster = group(lab, 3)?;
    let (daemons, piece) = (cluster.daemons()?, cluster.random_file("piece", 1000)?);
    let (conf, ids) = (cluster.conf().display(), ["nn1", "nn2", "nn3", "dn1", "dn2", "dn3"]);
    let strict = "dfs.client.block.write.replace-datanode-on-failure.best-effort=false";
    for (side, replicas) in [(Side::Hadoop, 3), (Side::Howdah, 3), (Side::Howdah, 1)] {
        lab.client(side, &format!("connect '{conf}' howdah {strict} dfs.replication={replicas}"))?;
        lab.client(side, "create /written")?;
        for id in ids {
            lab.client(side, "write $HERE/piece")?;
            lab.client(side, "hflush")?;
            daemons.end("TERM", &format!("\"{id}\""))?;
            daemons.run(&["up"])?;
        }
        lab.client(side, "close")?;
        cluster.holds("/written", &piece.repeat(ids.len()))?;
    }
    Ok(())
}

fn admin_commands(lab: &mut Lab) -> Result<()> {
    let cluster = group(lab, 3)?;
    let says = |line: &str, words: &[&str]| has_all(&java::run(&cluster, line)?.stdout, words);
    says("hdfs haadmin -getAllServiceState", &["active", "standby"])?;
    // One of the two is the member that nn1 hands over to by itself.
    for id in ["nn2", "nn3"] {
        cluster.howdah("hdfs haadmin -transitionToActive nn1")?;
        says(&format!("hdfs haadmin -failover nn1 {id}"), &["successful"])?;
        says(&format!("hdfs haadmin -getServiceState {id}"), &["active"])?;
    }
    says("hdfs haadmin -checkHealth nn2", &[])?;
    cluster.howdah("yarn rmadmin -transitionToActive rm2")?;
    says("yarn rmadmin -getServiceState rm2", &["active"])?;
    says("yarn rmadmin -getServiceState rm1", &["standby"])?;
    says("yarn rmadmin -refreshQueues", &[])?;
    says("yarn node -list", &["Total Nodes:3"])
}
