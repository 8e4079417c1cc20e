//! Howdah's client, jobs and shell beside Hadoop's, on the servers of either.

mod data;
mod faults;
mod jobs;
mod remote;
mod servers;
mod shell;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

pub use remote::Remote;
pub use servers::Servers;

use super::Case;
use super::compare::{fails_with, same_bytes};
use super::lab::{Lab, Side};
use crate::process::wait_until;

pub fn cases() -> Vec<Case> {
    [data::cases(), jobs::cases(), shell::cases(), faults::cases()].into_iter().flatten().collect()
}

/// As `StockHdfs.java` has them.
pub const SETTINGS: &[(&str, &str)] = &[
    ("mapreduce.framework.name", "local"),
    ("dfs.namenode.fs-limits.min-block-size", "0"),
    ("dfs.ls.limit", "7"),
    ("dfs.namenode.safemode.extension", "0"),
    ("fs.trash.interval", "0"),
    ("dfs.client.block.write.replace-datanode-on-failure.best-effort", "false"),
];

/// The same cases on Howdah's servers, less those that reach into Apache's; and both compared.
pub fn cases_on_howdah() -> Vec<Case> {
    let needs_apache =
        ["encryption-zone", "erasure-coding", "last-ack-lost", "job-that-lives", "job-that-died"];
    let shared = cases()
        .into_iter()
        .filter(|case| !needs_apache.iter().any(|name| case.name.starts_with(name)));
    let moved = shared.map(Case::on_howdah);
    let seeds =
        std::env::var("HOWDAH_SEEDS").ok().and_then(|seeds| seeds.parse().ok()).unwrap_or(4);
    moved
        .chain((0..seeds).map(|seed| {
            Case::new(format!("random-operations-{seed}"), move |lab| random_operations(lab, seed))
        }))
        .collect()
}

fn random_operations(lab: &mut Lab, seed: u32) -> Result<()> {
    let [stock, ours] = SIDES.map(|side| {
        lab.host = side;
        lab.servers().map(|servers| servers.authority.clone())
    });
    lab.java(&format!("RandomOps hdfs://{} hdfs://{} {seed} 600", stock?, ours?)).map(drop)
}

const SIDES: [Side; 2] = [Side::Hadoop, Side::Howdah];

/// A file on HDFS, and what it must hold.
struct File {
    path: String,
    bytes: Vec<u8>,
}

impl File {
    fn new(lab: &Lab, name: &str) -> Self {
        Self { path: format!("{}/{name}", lab.hdfs_folder()), bytes: Vec::new() }
    }

    /// Runs steps on one side: `create`, `append` or `append-block`; a number of random bytes to
    /// write; `hflush`, `hsync` or `close`; and `check`, for both sides to read it all.
    fn run(&mut self, lab: &mut Lab, side: Side, steps: &str) -> Result<()> {
        for step in steps.split_whitespace() {
            let done = match step {
                "check" => SIDES.iter().try_for_each(|&reader| self.check(lab, reader)),
                "create" | "append" | "append-block" => {
                    lab.client(side, &format!("{step} {}", self.path)).map(drop)
                }
                _ if let Ok(count) = step.parse() => {
                    self.grow(lab, count)?;
                    lab.client(side, "write $HERE/piece").map(drop)
                }
                _ => lab.client(side, step).map(drop),
            };
            done.with_context(|| format!("{side:?}, at `{step}` of `{steps}`"))?;
        }
        Ok(())
    }

    /// Puts the next bytes to write in `$HERE/piece`.
    fn grow(&mut self, lab: &Lab, count: usize) -> Result<()> {
        let mut piece = vec![0; count];
        fastrand::Rng::with_seed((self.bytes.len() + count) as u64).fill(&mut piece);
        self.bytes.extend(&piece);
        Ok(fs::write(lab.path("piece"), piece)?)
    }

    fn check(&self, lab: &mut Lab, side: Side) -> Result<()> {
        lab.client(side, &format!("read {} $HERE/read 0+{}", self.path, self.bytes.len() + 1))?;
        same_bytes(&format!("what {side:?} read"), &self.bytes, &fs::read(lab.path("read"))?)
    }

    /// The last block's name, and the addresses of its sound replicas.
    fn last_block(&self, lab: &mut Lab) -> Result<(String, Vec<String>)> {
        let answer = lab.client(Side::Hadoop, &format!("last-block {}", self.path))?;
        let mut words = answer.split(' ').map(String::from);
        Ok((words.next().unwrap_or_default(), words.collect()))
    }
}

/// Gives both sides a new client with these `key=value` settings.
fn connect(lab: &mut Lab, settings: &str) -> Result<()> {
    let servers = lab.servers()?;
    let command = format!("connect '{}' {} {settings}", servers.conf.display(), servers.authority);
    SIDES.iter().try_for_each(|&side| lab.client(side, &command).map(drop))
}

/// Runs Hadoop's `fs` with these arguments.
fn stock_shell(lab: &mut Lab, arguments: &str) -> Result<String> {
    let authority = lab.servers()?.authority.clone();
    Ok(lab
        .java(&format!("org.apache.hadoop.fs.FsShell -fs hdfs://{authority} {arguments}"))?
        .stdout)
}

fn flip_byte(file: &Path, offset: usize) -> Result<()> {
    let mut bytes = fs::read(file)?;
    bytes[offset] ^= 1;
    Ok(fs::write(file, bytes)?)
}
