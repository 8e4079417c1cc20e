//! Howdah's client while servers stop and replicas rot.

use std::fs;

use anyhow::{Result, ensure};

use super::{File, connect, fails_with, flip_byte, stock_shell, wait_until};
use crate::interop::Case;
use crate::interop::lab::{Lab, Side::Howdah};
use crate::process;

pub fn cases() -> Vec<Case> {
    let healed = |name: &str, check: fn(&mut Lab) -> Result<()>| {
        Case::new(name, move |lab| check(lab).and(lab.servers()?.control("start-datanodes")))
    };
    // Lost blocks would keep a NameNode that a later case restarts in safe mode.
    let cleared = |name: &str, check: fn(&mut Lab) -> Result<()>| {
        Case::new(name, move |lab| {
            let remove = format!("-rm -r -skipTrash {}", lab.hdfs_folder());
            check(lab).and(stock_shell(lab, &remove).map(drop))
        })
    };
    vec![
        cleared("damaged-replicas", damaged_replicas),
        cleared("damaged-only-replica", damaged_only_replica),
        Case::new("last-ack-lost", last_ack_lost),
        healed("first-datanode-stops-mid-write", |lab| stopped_mid_write(lab, 0)),
        healed("last-datanode-stops-mid-write", |lab| stopped_mid_write(lab, 2)),
        healed("datanodes-are-down", datanodes_are_down),
        Case::new("namenode-restarts-mid-write", namenode_restarts),
    ]
}

/// No replica is whole, but every chunk is sound on one of them.
fn damaged_replicas(lab: &mut Lab) -> Result<()> {
    connect(lab, "")?;
    let mut file = File::new(lab, "file");
    file.run(lab, Howdah, "create 300000 close")?;
    let (block, _) = file.last_block(lab)?;
    wait_until("all replicas are known", || Ok(file.last_block(lab)?.1.len() == 3))?;
    let replicas = lab.servers()?.replicas(&block)?;
    for (replica, offset) in replicas.iter().zip([70_000, 70_600, 299_999]) {
        flip_byte(replica, offset)?;
    }
    file.check(lab, Howdah)?;
    ensure!(file.last_block(lab)?.1.len() < 3, "no damage was reported");
    Ok(())
}

fn damaged_only_replica(lab: &mut Lab) -> Result<()> {
    connect(lab, "dfs.replication=1")?;
    let mut file = File::new(lab, "file");
    file.run(lab, Howdah, "create 5000 close")?;
    let (block, _) = file.last_block(lab)?;
    flip_byte(&lab.servers()?.replicas(&block)?[0], 4999)?;
    fails_with(file.check(lab, Howdah), "checksum error at byte 4608")?;
    ensure!(file.last_block(lab)?.1.is_empty(), "the damage was not reported");
    // A replica that is too short must not pass for the end of the file.
    connect(lab, "dfs.replication=1 dfs.client.retry.window.base=1")?;
    let mut file = File::new(lab, "short");
    file.run(lab, Howdah, "create 200000 close")?;
    let (block, _) = file.last_block(lab)?;
    fs::write(&lab.servers()?.replicas(&block)?[0], &file.bytes[..131_072])?;
    fails_with(file.check(lab, Howdah), "no replica of")
}

/// Once in a block that went in one piece, and once in a block that was flushed.
fn last_ack_lost(lab: &mut Lab) -> Result<()> {
    connect(lab, "")?;
    for (name, steps) in [("whole", "create 700"), ("flushed", "create 700 hflush 700")] {
        let mut file = File::new(lab, name);
        file.run(lab, Howdah, steps)?;
        lab.servers()?.control("lose-last-ack")?;
        file.run(lab, Howdah, "close check")?;
        wait_until("it has three replicas", || Ok(file.last_block(lab)?.1.len() == 3))?;
    }
    Ok(())
}

fn stopped_mid_write(lab: &mut Lab, place: usize) -> Result<()> {
    connect(lab, "dfs.client-write-packet-size=1024")?;
    let mut file = File::new(lab, "file");
    file.run(lab, Howdah, "create 100001 hflush")?;
    let victim = file.last_block(lab)?.1.swap_remove(place);
    file.grow(lab, 4_000_000)?;
    let write = lab.expand("write $HERE/piece", "".as_ref());
    lab.remote()?.send(&write)?;
    let stopped = lab.servers()?.control(&format!("stop-datanode {victim}"));
    lab.remote()?.reply().and(stopped)?;
    file.run(lab, Howdah, "1 hsync check")?;
    let (_, nodes) = file.last_block(lab)?;
    ensure!(nodes.len() == 3 && !nodes.contains(&victim), "{victim} was not replaced: {nodes:?}");
    file.run(lab, Howdah, "1 close check")
}

/// The NameNode does not know it yet, and goes on naming them.
fn datanodes_are_down(lab: &mut Lab) -> Result<()> {
    connect(lab, "")?;
    let mut old = File::new(lab, "old");
    old.run(lab, Howdah, "create 700 close")?;
    wait_until("all replicas are known", || Ok(old.last_block(lab)?.1.len() == 3))?;
    let (_, nodes) = old.last_block(lab)?;
    lab.servers()?.control(&format!("stop-datanode {}", nodes[0]))?;
    old.run(lab, Howdah, "append 700 close check")?;
    lab.servers()?.control(&format!("stop-datanode {}", nodes[1]))?;
    for number in 0..4 {
        old.check(lab, Howdah)?;
        File::new(lab, &number.to_string()).run(lab, Howdah, "create 5000 close check")?;
    }
    fails_with(old.run(lab, Howdah, "append 1 close"), "best-effort to true")
}

fn namenode_restarts(lab: &mut Lab) -> Result<()> {
    connect(lab, "dfs.blocksize=16384")?;
    let mut file = File::new(lab, "file");
    file.run(lab, Howdah, "create 700 hflush")?;
    lab.servers()?.control("stop-namenode")?;
    file.run(lab, Howdah, "40000")?;
    lab.remote()?.send(&process::words("close"))?;
    let started = lab.servers()?.control("start-namenode");
    lab.remote()?.reply().and(started)?;
    lab.servers()?.control("start-datanodes")?;
    // Hadoop's client loses one call to the connection that it still has.
    let _ = file.last_block(lab);
    file.run(lab, Howdah, "check")
}
