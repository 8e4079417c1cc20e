//! Bad input for a real cluster, by RPC, by HTTP and in its files. Nothing may panic.

mod calls;
mod files;
mod messages;
mod web;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::local_cluster::LocalCluster;
use crate::workspace::{self, Profile};
use crate::{cache, output, process};

#[derive(clap::Args)]
pub struct Options {
    /// How long to go on
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// That of the first cluster. Each has the next
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The executable, once this runs in namespaces of its own
    #[arg(long, hide = true)]
    within: Option<PathBuf>,
}

/// For each kind of input: how often it was given, and how often it was taken.
#[derive(Default)]
struct Tally(BTreeMap<String, [u64; 2]>);

impl Tally {
    fn count(&mut self, kind: &str, is_taken: bool) {
        let counts = self.0.entry(kind.into()).or_default();
        *counts = [counts[0] + 1, counts[1] + u64::from(is_taken)];
    }

    fn print(&self, inputs: &str) {
        let [given, taken] = [0, 1].map(|at| self.0.values().map(|it| it[at]).sum::<u64>());
        println!("{given} {inputs} of {} kinds, of which {taken} were taken", self.0.len());
        for (kind, _) in self.0.iter().filter(|(_, counts)| counts[1] == 0) {
            println!("  never: {kind}");
        }
    }
}

/// A new cluster with some files and a finished job.
struct Trial<'a> {
    cluster: LocalCluster,
    howdah: &'a Path,
    home: &'a Path,
    seed: u64,
    findings: Vec<String>,
}

type Feed = fn(&mut Trial<'_>, &mut Tally) -> Result<()>;

/// The clusters take turns at these.
const INPUTS: [(&str, Feed); 3] =
    [("calls", calls::run), ("web requests", web::run), ("files", files::run)];

/// Returns whether nothing was found.
pub fn run(options: &Options) -> Result<bool> {
    // The daemons are told of random hosts, so they get a network with nothing else on it. This
    // profile checks for overflow.
    let Some(howdah) = &options.within else {
        return process::rerun_within_namespaces(&[workspace::howdah(Profile::Dev)?]);
    };
    process::capture(Command::new("ip").args(["link", "set", "lo", "up"]))?;
    let (began, mut findings) = (Instant::now(), BTreeMap::new());
    let mut tallies = INPUTS.map(|_| Tally::default());
    for seed in (options.seed..).take_while(|_| began.elapsed().as_secs() < options.seconds) {
        let (home, turn) = (cache::scratch()?, (seed % INPUTS.len() as u64) as usize);
        let mut trial = Trial::begin(howdah, home.path(), seed)?;
        if let Err(error) = INPUTS[turn].1(&mut trial, &mut tallies[turn]) {
            trial.findings.push(format!("{error:#}"));
        }
        trial.end()?.into_iter().for_each(|finding| _ = findings.entry(finding).or_insert(seed));
    }
    tallies.iter().zip(INPUTS).for_each(|(tally, (inputs, _))| tally.print(inputs));
    findings.iter().for_each(|(finding, seed)| println!("\nSeed {seed}: {finding}"));
    Ok(findings.is_empty())
}

fn words() -> String {
    "a b a\n".repeat(500)
}

impl<'a> Trial<'a> {
    fn begin(howdah: &'a Path, home: &'a Path, seed: u64) -> Result<Self> {
        let lists = files::write_lists(home)?;
        let lists = Vec::from_iter(lists.iter().map(|(key, file)| (*key, file.as_str())));
        let cluster = LocalCluster::up(howdah, &home.join("cluster"), 1, &lists)?;
        let trial = Self { cluster, howdah, home, seed, findings: Vec::new() };
        fs::write(home.join("words"), words())?;
        for line in [
            "fs -mkdir -p /a/b",
            "fs -put words /a",
            "fs -put words /",
            "fs -touchz /a/empty",
            "example wordcount /words /counts",
        ] {
            process::capture(&mut trial.command(60, line))?;
        }
        Ok(trial)
    }

    fn command(&self, limit_secs: u32, line: &str) -> Command {
        let mut command = process::time_limited(limit_secs);
        command.current_dir(self.home).arg(self.howdah).arg("--config").arg(self.cluster.conf());
        command.args(line.split(' '));
        command
    }

    /// A port of a daemon, as in `nn1.rpc`, or the address that a key has.
    fn address(&self, place: &str) -> Result<String> {
        let (id, port) = place.split_once('.').context("a place has a dot")?;
        match self.cluster.daemons()?.into_iter().find(|daemon| daemon["id"] == id) {
            Some(daemon) => Ok(daemon[port].as_str().context("the port is not open")?.into()),
            None => self.cluster.setting(place),
        }
    }

    /// The masters must start again on what they have stored. Gives all that went wrong.
    fn end(mut self) -> Result<Vec<String>> {
        self.cluster.run(&["down"])?;
        for line in ["hdfs --daemon start namenode", "yarn --daemon start resourcemanager"] {
            let failure = process::capture(&mut self.command(60, line)).err();
            self.findings.extend(failure.map(|_| format!("`{line}` fails afterwards")));
        }
        for log in output::list(&self.home.join("cluster/logs"))? {
            self.note_panics(&fs::read(log).unwrap_or_default());
        }
        Ok(self.findings)
    }

    fn note_panics(&mut self, printed: &[u8]) {
        let text = String::from_utf8_lossy(printed);
        let panics = text.split("panicked at ").skip(1);
        self.findings.extend(panics.map(|rest| Vec::from_iter(rest.lines().take(2)).join(" ")));
    }
}
