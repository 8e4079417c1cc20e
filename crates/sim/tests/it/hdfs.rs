//! A whole HDFS, with its real client, under every fault.

mod cluster;
mod data;
mod names;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use cluster::{DATANODES, NAMENODES};
use howdah_history::Call;
use howdah_sim::{Sim, catches, explore, repeats};
use tokio::time::sleep;

const CLIENTS: [&str; 6] = ["a", "b", "c", "x", "y", "z"];
/// More than a NameNode keeps the results of calls.
const MAX_SKEW: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(500);

/// A fault that the checks must catch.
#[derive(Clone, Copy, PartialEq)]
enum Plant {
    SkippedSyncOfLog,
    SkippedSyncOfBlocks,
    /// A writer is told that bytes are safe once DataNodes have them in memory.
    EarlyAcknowledgement,
    NoRetryCache,
    UncheckedReads,
    /// No DataNode can copy a block to another.
    NoRepair,
}

/// What the clients have been told.
#[derive(Default)]
struct World {
    plant: Option<Plant>,
    history: RefCell<Vec<Call>>,
    files: RefCell<BTreeMap<u64, data::Promise>>,
    syncs: Cell<u64>,
    moments: Cell<u64>,
    is_resting: Cell<bool>,
    /// Each client that is at work holds a clone.
    working: Rc<()>,
}

impl World {
    /// Later than every moment before it.
    fn moment(&self) -> u64 {
        self.moments.replace(self.moments.get() + 1)
    }

    async fn work(&self) -> Rc<()> {
        while self.is_resting.get() {
            sleep(POLL).await;
        }
        self.working.clone()
    }
}

fn storm(sim: &mut Sim, steps: usize) {
    let servers = [NAMENODES, DATANODES].concat();
    for _ in 0..steps {
        sim.meddle(&servers, &CLIENTS, MAX_SKEW);
        let time = Duration::from_millis(sim.random.u64(..1500));
        sim.run(time);
    }
    sim.calm(&servers, &CLIENTS);
}

/// With the faults over: work goes on, nothing is lost, and every block gets all its replicas.
fn audit(sim: &mut Sim, world: &Rc<World>) {
    let (calls, syncs) = (world.history.borrow().len(), world.syncs.get());
    sim.run_until("the clients go on", |_| {
        world.history.borrow().len() > calls + 10 && world.syncs.get() > syncs + 3
    });
    world.is_resting.set(true);
    sim.run_until("the clients rest", |_| Rc::strong_count(&world.working) == 1);
    howdah_history::check(&world.history.borrow()).unwrap();
    let audited = world.clone();
    let blocks = sim.call("auditor", |host| async move {
        let (client, files) = (cluster::client(&host), audited.files.borrow().clone());
        let mut blocks = Vec::new();
        for &file in files.keys() {
            let path = data::path(file);
            let closed = client.close_by_force(&path).await;
            closed.unwrap_or_else(|error| panic!("{path} is lost, or stays open: {error}"));
            let read = data::read(&client, &audited, file).await;
            read.unwrap_or_else(|error| panic!("{path} is lost: {error}"));
            let wanted = client.status(&path).await.unwrap().unwrap().block_replication() as usize;
            for round in 0.. {
                let found = client.block_locations(&path, 0, 1 << 40).await.unwrap().blocks;
                let short = found.iter().find(|block| block.corrupt || block.locs.len() != wanted);
                let Some(short) = short else {
                    blocks.extend(found.into_iter().map(|block| (block.b, wanted)));
                    break;
                };
                let (block, has) = (&short.b, short.locs.len());
                assert!(
                    round < 150,
                    "{path} is not fully replicated: {block} has {has} of {wanted}"
                );
                sleep(POLL).await;
            }
        }
        blocks
    });
    // The disks themselves must agree with the NameNode.
    for (block, wanted) in blocks {
        let name = format!("/blk_{}_{}.meta", block.block_id, block.generation_stamp);
        sim.run_until(&format!("{block} is fully replicated on disks"), |sim| {
            let has = |node: &&&str| sim.disk(node).names().iter().any(|it| it.ends_with(&name));
            DATANODES.iter().filter(has).count() >= wanted
        });
    }
    let troubles = ["fault in Howdah", "is an old copy", "No file was changed"];
    assert_eq!(troubles.map(|words| sim.trace.count(words)), [0; 3]);
}

/// The worst that replicas are meant to survive: one NameNode and one DataNode lose what they had.
fn destroy(sim: &mut Sim, plant: Option<Plant>) {
    let (namenode, datanode) =
        (sim.random.choice(NAMENODES).unwrap(), sim.random.choice(DATANODES).unwrap());
    sim.replace_disk(namenode);
    if sim.random.bool() && plant != Some(Plant::UncheckedReads) {
        return sim.replace_disk(datanode);
    }
    for (name, bytes) in sim.disk(datanode).files() {
        // Past the header of a meta file, whose damage only fails a read.
        if name.contains("/finalized/") && bytes.len() > 7 && sim.random.u8(..3) == 0 {
            sim.disk(datanode).flip(&name, sim.random.usize(7..bytes.len()));
        }
    }
}

fn story(sim: &mut Sim, plant: Option<Plant>) {
    let (world, founders) =
        (Rc::new(World { plant, ..World::default() }), sim.random.choice([1, 3, 3, 5]));
    let has_formed = cluster::start(sim, founders.unwrap());
    match plant {
        Some(Plant::SkippedSyncOfLog) => {
            NAMENODES.iter().for_each(|name| sim.disk(name).skip_syncs())
        }
        Some(Plant::SkippedSyncOfBlocks) => {
            // By then they have made their folders.
            sim.run(Duration::from_secs(3));
            DATANODES.iter().for_each(|name| sim.disk(name).skip_syncs());
        }
        Some(Plant::NoRetryCache) => sim.disguise_retries(),
        Some(Plant::NoRepair) => DATANODES.iter().for_each(|name| sim.disk(name).refuse("/tmp/")),
        _ => {}
    }
    for (place, name) in CLIENTS.iter().enumerate() {
        let world = world.clone();
        match place {
            ..3 => sim.host(name, move |host| names::contend(host, world.clone())),
            _ => sim.host(name, move |host| data::use_files(host, world.clone())),
        }
    }
    storm(sim, 30);
    audit(sim, &world);

    has_formed.set(true);
    let members = sim.random.choice([3, 5]).unwrap();
    sim.call("operator", move |host| async move {
        cluster::change(&host, &NAMENODES[..members]).await.unwrap()
    });
    destroy(sim, plant);
    world.is_resting.set(false);
    sim.host("operator", cluster::operator);
    storm(sim, 40);
    sim.kill("operator");
    // It may just have stopped a DataNode.
    sim.calm(&DATANODES, &CLIENTS);
    audit(sim, &world);
}

#[test]
fn hdfs_keeps_its_promises_under_faults() {
    explore(12, |sim| story(sim, None));
}

#[test]
fn one_seed_gives_one_trace() {
    assert!(repeats(1, |sim| story(sim, None)));
}

fn planted(plant: Plant, words: &[&str]) {
    catches(words, 30, |sim| story(sim, Some(plant)));
}

#[test]
fn a_planted_skipped_sync_of_the_log_is_caught() {
    planted(
        Plant::SkippedSyncOfLog,
        &["is lost", "not linearizable", "in vain until the clients go on"],
    );
}

#[test]
fn a_planted_skipped_sync_of_blocks_is_caught() {
    planted(Plant::SkippedSyncOfBlocks, &["is lost", "in vain until the clients go on"]);
}

#[test]
fn a_planted_early_acknowledgement_is_caught() {
    planted(Plant::EarlyAcknowledgement, &["is lost after byte"]);
}

#[test]
fn a_planted_lack_of_a_retry_cache_is_caught() {
    planted(Plant::NoRetryCache, &["not linearizable"]);
}

#[test]
fn a_planted_unchecked_read_is_caught() {
    planted(Plant::UncheckedReads, &["has a damaged byte"]);
}

#[test]
fn a_planted_lack_of_repair_is_caught() {
    planted(Plant::NoRepair, &["not fully replicated"]);
}
