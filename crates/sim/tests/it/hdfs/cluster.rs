//! Real NameNodes and DataNodes, and their operator.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_consensus::Disk;
use howdah_ha::Masters;
use howdah_hdfs_client::Client;
use howdah_hdfs_datanode::DataNode;
use howdah_hdfs_namenode::{NameNode, Surroundings};
use howdah_hdfs_protocol::proto::ShutdownDatanode;
use howdah_rpc::Identity;
use howdah_sim::{Host, Outcome, Sim};
use tokio::time::{sleep, timeout};

pub const NAMENODES: [&str; 5] = ["nn1", "nn2", "nn3", "nn4", "nn5"];
pub const DATANODES: [&str; 5] = ["dn1", "dn2", "dn3", "dn4", "dn5"];
pub const BLOCK_BYTES: u64 = 4096;

pub fn conf(members: &[&str]) -> Configuration {
    let mut conf = Configuration::new();
    for name in members {
        conf.set(&format!("dfs.namenode.rpc-address.ns.{name}"), format!("{name}:8020"));
    }
    for (key, value) in [
        ("dfs.nameservices", "ns"),
        ("dfs.ha.namenodes.ns", &members.join(",")),
        ("dfs.blocksize", &BLOCK_BYTES.to_string()),
        ("dfs.client-write-packet-size", "1024"),
        ("dfs.client.socket-timeout", "4000"),
        ("dfs.client.block.write.replace-datanode-on-failure.best-effort", "true"),
        ("dfs.client.retry.window.base", "300"),
        ("dfs.datanode.data.dir", "/data"),
        ("dfs.heartbeat.interval", "1"),
        ("dfs.namenode.fs-limits.min-block-size", "512"),
        ("dfs.namenode.lease-hard-limit-sec", "40"),
        ("dfs.namenode.safemode.extension", "2000"),
        ("dfs.namenode.stale.datanode.interval", "4000"),
        ("fs.permissions.umask-mode", "000"),
        ("howdah.hdfs.client.retry-time", "1h"),
        ("howdah.namenode.datanode.dead-after", "8s"),
        ("howdah.namenode.image.after", "16k"),
        ("howdah.namenode.lease.soft-limit", "25s"),
        ("ipc.client.connect.timeout", "1s"),
        ("ipc.client.rpc-timeout.ms", "3s"),
    ] {
        conf.set(key, value);
    }
    conf
}

/// It knows every NameNode that there may ever be.
pub fn client(host: &Host) -> Client {
    Client::with_network(&conf(&NAMENODES), "ns", host.network.clone(), "u", host.seed).unwrap()
}

pub fn masters(host: &Host, members: &[&str]) -> Masters {
    let identity = Identity::new("u", host.disk.random().into());
    let pattern = howdah_rpc::Client::new(&conf(members), host.network.clone(), "", identity);
    let members = members.iter().map(|name| (name.to_string(), format!("{name}:8020")));
    Masters::new(&pattern.unwrap(), members.collect())
}

/// The first `founders` NameNodes make the group. The rest wait to be added, and the DataNodes
/// must learn of those. Once the flag that it gives is set, an empty disk is one that was lost.
pub fn start(sim: &mut Sim, founders: usize) -> Rc<Cell<bool>> {
    let has_formed = Rc::new(Cell::new(false));
    for (place, name) in NAMENODES.iter().enumerate() {
        let has_formed = has_formed.clone();
        sim.host(name, move |host| {
            namenode(host, (place < founders && !has_formed.get()).then_some(founders))
        });
    }
    for name in DATANODES {
        let has_formed = has_formed.clone();
        sim.host(name, move |host| datanode(host, if has_formed.get() { 5 } else { founders }));
    }
    has_formed
}

async fn namenode(host: Host, founders: Option<usize>) -> Outcome {
    let mut conf = conf(&NAMENODES[..founders.unwrap_or(5)]);
    conf.set("dfs.ha.namenode.id", &host.name);
    match founders {
        Some(_) if !howdah_consensus::is_formatted(&*host.disk)? => {
            howdah_consensus::format(&*host.disk)?
        }
        _ => howdah_consensus::volunteer(&*host.disk)?,
    }
    let Host { disk, network, clock, seed, .. } = host;
    let clock = Box::new(move || clock.millis());
    let surroundings = Surroundings { disk, network, clock, seed, user: "u".into() };
    Err(NameNode::start(&conf, surroundings).await?.run().await.into())
}

async fn datanode(host: Host, known: usize) -> Outcome {
    let mut conf = conf(&NAMENODES[..known]);
    conf.set("dfs.datanode.hostname", &host.name);
    let (files, threads) = host.for_datanode();
    let serve =
        async { DataNode::start_on(&conf, files, host.network.clone(), 0).await?.run().await };
    tokio::select! {
        biased;
        ended = serve => Ok(ended?),
        never = threads => never,
    }
}

/// Hands the lead around, changes the members and stops DataNodes, whatever else is going on.
pub async fn operator(host: Host) -> Outcome {
    let mut random = fastrand::Rng::with_seed(host.seed);
    loop {
        sleep(Duration::from_millis(random.u64(1000..9000))).await;
        if random.u8(..3) == 0 {
            let node = format!("{}:9867", random.choice(DATANODES).unwrap());
            let identity = Identity::new("u", random.u128(..));
            let node =
                howdah_rpc::Client::new(&conf(&NAMENODES), host.network.clone(), &node, identity)?;
            let outcome = node.call(&ShutdownDatanode { for_upgrade: true }).await;
            host.trace.note(format_args!("operator: stop {}: {outcome:?}", node.address()));
        }
        let mut names = NAMENODES;
        random.shuffle(&mut names);
        let (all, command) = (masters(&host, &names), ["-transitionToActive", names[0]]);
        let outcome = match random.choice([0, 0, 0, 1, 3, 3, 4, 5]).unwrap() {
            0 => {
                timeout(Duration::from_secs(20), async {
                    all.run(&command).await.unwrap().map(drop)
                })
                .await
            }
            count => timeout(Duration::from_secs(20), change(&host, &names[..count])).await,
        };
        host.trace.note(format_args!("operator: {outcome:?}"));
    }
}

/// The leader need not be among the members that are to be.
pub async fn change(host: &Host, members: &[&str]) -> howdah_ha::Result {
    host.trace.note(format_args!("operator: change to {members:?}"));
    let members = members.iter().map(|name| (name.to_string(), format!("{name}:8020")));
    masters(host, &NAMENODES).change(members.collect()).await.map(drop)
}
