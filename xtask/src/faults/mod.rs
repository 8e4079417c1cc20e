//! Real daemons under real faults, in network namespaces, beside clients of both makes.

mod hosts;
mod load;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::hadoop::Hadoop;
use crate::probe::Probe;
use crate::workspace::{self, Profile};
use crate::{cache, process};
use hosts::{CLIENTS, HOSTS, Hosts, MASTERS, SERVICE};
use load::Load;

#[derive(clap::Args)]
pub struct Options {
    /// How long the faults last
    #[arg(long, default_value_t = 60)]
    minutes: u64,
    /// It picks the faults, but does not decide how they fall
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The executable and the load generator, once this runs in namespaces of its own
    #[arg(long, hide = true, num_args = 2)]
    within: Vec<PathBuf>,
}

/// Their daemons are never killed, so that a leak would show.
const LASTING: [usize; 2] = [MASTERS - 1, HOSTS - 1];

/// Returns whether the cluster kept its promises.
pub fn run(options: &Options) -> Result<bool> {
    if let [howdah, generator] = &options.within[..] {
        let mut home = cache::scratch()?;
        let outcome = trial(options, howdah, generator, home.path());
        home.disable_cleanup(outcome.is_err());
        return outcome
            .map(|()| true)
            .with_context(|| format!("see the logs in {}", home.path().display()));
    }
    // Nothing can be fetched from within.
    Hadoop::fetch()?.compile_helpers()?;
    let howdah = workspace::howdah(Profile::Release)?;
    let generator = workspace::example("howdah-hdfs-client", "load", Profile::Release)?;
    process::rerun_within_namespaces(&[howdah, generator])
}

fn trial(options: &Options, howdah: &Path, generator: &Path, home: &Path) -> Result<()> {
    let (mut hosts, mut random) =
        (Hosts::start(howdah, home)?, fastrand::Rng::with_seed(options.seed));
    let conf = &hosts.conf();
    let run = |line: &str| {
        let mut command = Command::new(howdah);
        command.current_dir(home).arg("--config").arg(conf).args(line.split(' '));
        process::capture(&mut command).map(|printed| printed.stdout)
    };
    let all_nodes = format!("Live datanodes ({})", HOSTS - MASTERS);
    process::wait_until("it is up", || Ok(run("hdfs dfsadmin -report")?.contains(&all_nodes)))?;
    fs::write(home.join("words"), load::words())?;
    run("fs -put words /words")?;
    run("fs -mkdir /files")?;
    let probe = |number: usize| match number % 2 {
        0 => Probe::of_howdah(generator, conf, SERVICE),
        _ => Probe::of_hadoop(conf),
    };

    let (load, mut samples) = (&Load::new(), Vec::new());
    let reads = thread::scope(|scope| {
        let mut clients = vec![scope.spawn(|| load.run_jobs(howdah, conf).map(|()| Vec::new()))];
        for number in 0..6 {
            let random = random.fork();
            clients.push(scope.spawn(move || match number {
                0..4 => load.contend(&mut probe(number)?, random).map(|()| Vec::new()),
                _ => load.store(&mut probe(number)?, random),
            }));
        }
        let (began, mut outcome) = (Instant::now(), Ok(()));
        while outcome.is_ok()
            && began.elapsed().as_secs() < options.minutes * 60
            && !clients.iter().any(|client| client.is_finished())
        {
            outcome = round(&mut hosts, load, &mut random)
                .and_then(|()| sample(&mut hosts).map(|sample| samples.push(sample)));
        }
        load.is_over.store(true, SeqCst);
        let reads = clients.into_iter().map(|client| client.join().expect("it does not panic"));
        outcome.and(reads.collect::<Result<Vec<_>>>())
    })?;

    let mut reader = probe(0)?;
    reads.concat().iter().try_for_each(|read| reader.order(read))?;
    load.check_histories()?;
    process::wait_until("every block has all its replicas", || {
        let report = run("hdfs fsck /files").unwrap_or_default();
        Ok(report.split_whitespace().collect::<String>().contains("Under-replicatedblocks:0"))
    })?;
    for (what, count) in &*load.counts.lock().expect("no client panics") {
        println!("{what}: {count}");
    }
    check_level(&samples)
}

/// One fault or two for some seconds, and then a rest.
fn round(hosts: &mut Hosts, load: &Load, random: &mut fastrand::Rng) -> Result<()> {
    for _ in 0..random.u8(1..=2) {
        let host =
            if random.bool() { random.usize(..MASTERS) } else { random.usize(MASTERS..HOSTS) };
        let daemon = host * 2 + usize::from(random.u8(..3) == 0);
        let fault = match random.u8(if LASTING.contains(&host) { 3..7 } else { 0..7 }) {
            0 | 1 => hosts.signal(daemon, "KILL").map(|()| "kills"),
            2 => hosts.fill_disk(host).map(|()| "full disks"),
            3 | 4 => hosts.signal(daemon, "STOP").map(|()| "pauses"),
            5 => (0..=CLIENTS)
                .try_for_each(|other| hosts.cut(host, other).and(hosts.cut(other, host)))
                .map(|()| "hosts cut off"),
            _ => (0..=CLIENTS)
                .filter(|_| random.bool())
                .try_for_each(|other| hosts.cut(host, other))
                .map(|()| "partitions one way"),
        }?;
        load.count(&format!("Faults: {fault}"));
    }
    sleep(Duration::from_millis(random.u64(500..8000)));
    hosts.heal()?;
    sleep(Duration::from_secs(4));
    Ok(())
}

/// A daemon's role, its resident MiB, and its open files.
type Usage = (&'static str, [u64; 2]);

fn sample(hosts: &mut Hosts) -> Result<Vec<Usage>> {
    let lasting = LASTING.into_iter().flat_map(|host| [host * 2, host * 2 + 1]);
    let usage = |daemon: usize| {
        let role = hosts.daemons[daemon].words[1];
        let pid = hosts.pid(daemon).with_context(|| format!("a {role} has ended by itself"))?;
        let files = fs::read_dir(format!("/proc/{pid}/fd"))?.count() as u64;
        Ok((role, [process::resident_bytes(pid)? >> 20, files]))
    };
    lasting.map(usage).collect()
}

/// Compares the medians of the run's last two thirds. The first fills caches.
fn check_level(samples: &[Vec<Usage>]) -> Result<()> {
    let thirds = Vec::from_iter(samples.rchunks(samples.len().div_ceil(3).max(1)).take(2));
    let [last, middle] = thirds[..] else { return Ok(()) };
    let mut is_level = true;
    for (daemon, (role, _)) in last[0].iter().enumerate() {
        for (measure, unit) in ["MiB", "open files"].into_iter().enumerate() {
            let [before, after] = [middle, last].map(|third| {
                let mut values =
                    Vec::from_iter(third.iter().map(|sample| sample[daemon].1[measure]));
                values.sort();
                values[values.len() / 2]
            });
            println!("A {role} that was never killed: {before}, and then {after} {unit}");
            is_level &= after <= before * 5 / 4 + 16;
        }
    }
    ensure!(is_level, "a daemon's memory or open files keep growing");
    Ok(())
}
