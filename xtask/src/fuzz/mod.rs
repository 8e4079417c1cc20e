//! Random calls of every method that a cluster serves without a token. No daemon may panic.

mod caller;
mod messages;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use protox::prost_reflect::{DescriptorPool, MethodDescriptor};

use crate::local_cluster::LocalCluster;
use crate::workspace::{self, Profile};
use crate::{cache, output, process};
use caller::Caller;
use messages::Messages;

const CALLS_PER_CLUSTER: usize = 4000;
const HDFS: &str = "org.apache.hadoop.hdfs.protocol.";
/// Each service; its daemon, or the key of its address; and what surrounds its name on the wire.
const SERVICES: [(&str, &str, [&str; 2]); 10] = [
    ("hdfs.ClientProtocol", "nn1", [HDFS, ""]),
    ("hdfs.AdminProtocol", "nn1", ["howdah.", ""]),
    ("hdfs.DatanodeProtocol", "nn1", ["howdah.", ""]),
    ("hdfs.ClientDatanodeProtocol", "dn1", [HDFS, ""]),
    ("hdfs.InterDatanodeProtocol", "dn1", ["howdah.", ""]),
    ("ha.GroupProtocol", "nn1", ["howdah.", ""]),
    ("yarn.ApplicationClientProtocol", "rm1", ["org.apache.hadoop.yarn.api.", "PB"]),
    (
        "yarn.ResourceManagerAdministrationProtocol",
        "yarn.resourcemanager.admin.address",
        ["org.apache.hadoop.yarn.server.api.", "PB"],
    ),
    ("yarn.ResourceTracker", "yarn.resourcemanager.resource-tracker.address", ["howdah.", ""]),
    ("yarn.HSClientProtocol", "hs1", ["org.apache.hadoop.mapreduce.v2.api.", "PB"]),
];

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

/// For each method: how often it was called, and how often that succeeded.
type Tally = BTreeMap<String, [u64; 2]>;

/// Returns whether nothing was found.
pub fn run(options: &Options) -> Result<bool> {
    // The daemons are told of random hosts, so they get a network with nothing else on it. This
    // profile checks for overflow.
    let Some(howdah) = &options.within else {
        return process::rerun_within_namespaces(&[workspace::howdah(Profile::Dev)?]);
    };
    process::capture(Command::new("ip").args(["link", "set", "lo", "up"]))?;
    let (methods, began) = (methods()?, Instant::now());
    let (mut tally, mut findings) = (Tally::new(), BTreeMap::new());
    for seed in (options.seed..).take_while(|_| began.elapsed().as_secs() < options.seconds) {
        for finding in trial(howdah, &methods, seed, &mut tally)? {
            findings.entry(finding).or_insert(seed);
        }
    }
    let [calls, taken] = [0, 1].map(|at| tally.values().map(|counts| counts[at]).sum::<u64>());
    let never =
        Vec::from_iter(tally.iter().filter(|(_, counts)| counts[1] == 0).map(|it| it.0.as_str()));
    println!("{calls} calls of {} methods, of which {taken} succeeded", tally.len());
    println!("These never did: {}", never.join(", "));
    findings.iter().for_each(|(finding, seed)| println!("\nSeed {seed}: {finding}"));
    Ok(findings.is_empty())
}

/// Each with the place of its service.
fn methods() -> Result<Vec<(usize, MethodDescriptor)>> {
    let mut methods = Vec::new();
    for name in ["hdfs-protocol", "yarn-protocol", "ha"] {
        let folder = workspace::root().join("crates").join(name).join("proto");
        let files = protox::compile(output::list(&folder)?, [&folder])?;
        for service in DescriptorPool::from_file_descriptor_set(files)?.services() {
            let place = SERVICES.iter().position(|(name, ..)| *name == service.full_name());
            methods.extend(service.methods().filter_map(|method| Some((place?, method))));
        }
    }
    Ok(methods)
}

/// Calls a new cluster, which must then start again on what it has stored. Gives what went wrong.
fn trial(
    howdah: &Path,
    methods: &[(usize, MethodDescriptor)],
    seed: u64,
    tally: &mut Tally,
) -> Result<Vec<String>> {
    let home = cache::scratch()?;
    let cluster = LocalCluster::up(howdah, &home.path().join("cluster"), 1, &[])?;
    fs::write(home.path().join("words"), "a b a\n".repeat(500))?;
    for line in [
        "fs -mkdir -p /a/b",
        "fs -put words /a",
        "fs -put words /",
        "fs -touchz /a/empty",
        "example wordcount /words /counts",
    ] {
        let mut command = Command::new(howdah);
        command.current_dir(&home).arg("--config").arg(cluster.conf());
        process::capture(command.args(line.split(' ')))?;
    }
    let (daemons, mut callers) = (cluster.daemons()?, Vec::new());
    for (name, place, [before, after]) in SERVICES {
        let address = match daemons.iter().find(|daemon| daemon["id"] == place) {
            Some(daemon) => daemon["rpc"].as_str().unwrap_or_default().into(),
            None => cluster.setting(place)?,
        };
        let name = name.rsplit('.').next().unwrap_or_default();
        callers.push(Caller::new(address, format!("{before}{name}{after}")));
    }
    // Each cluster is spared some methods, or those that destroy would leave the rest little to find.
    let (mut messages, mut methods) = (Messages::new(seed), methods.to_vec());
    methods.retain(|_| messages.random.u8(..3) != 0);
    for _ in 0..CALLS_PER_CLUSTER {
        let (service, method) = messages.random.choice(&methods).context("there is no method")?;
        let (request, counts) =
            (messages.any(&method.input(), 0), tally.entry(method.name().into()).or_default());
        counts[0] += 1;
        if let Ok(Some(reply)) = callers[*service].call(method, &request) {
            counts[1] += 1;
            messages.remember(&request);
            messages.remember(&reply);
        }
    }
    cluster.run(&["down"])?;
    let mut findings = Vec::new();
    let restart = ["hdfs", "yarn"].into_iter().zip(["namenode", "resourcemanager"]);
    for (command, role) in restart {
        let mut start = Command::new(howdah);
        start.arg("--config").arg(cluster.conf()).args([command, "--daemon", "start", role]);
        findings.extend(
            process::capture(&mut start).err().map(|_| format!("the {role} does not start again")),
        );
    }
    for log in output::list(&home.path().join("cluster/logs"))? {
        let text = String::from_utf8_lossy_owned(fs::read(log).unwrap_or_default());
        let panics = text.split("stopping on a bug: ").skip(1);
        findings.extend(panics.map(|rest| Vec::from_iter(rest.lines().take(2)).join(" ")));
    }
    Ok(findings)
}
