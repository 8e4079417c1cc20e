//! YARN and its jobs under the simulator.
//!
//! The ResourceManagers are whole, with Raft, and so are the clients. A `node` is a stand-in around
//! the real queue of containers. Its containers run the real coordinator and fleet of a `job`,
//! whose tasks only take time.

mod job;
mod node;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_consensus::Disk;
use howdah_ha::Masters;
use howdah_sim::{Host, Outcome, Sim, catches, explore, repeats};
use howdah_yarn_client::{Client, Port};
use howdah_yarn_protocol::managers;
use howdah_yarn_protocol::proto::*;
use howdah_yarn_resourcemanager::Surroundings;
use tokio::time::{sleep, timeout};

use crate::lock;

const MANAGERS: [&str; 3] = ["rm1", "rm2", "rm3"];
const NODES: [&str; 4] = ["n1", "n2", "n3", "n4"];
const CLIENTS: [&str; 2] = ["a", "b"];
const MAX_SKEW: Duration = Duration::from_secs(3600);

/// A fault that the checks must catch.
#[derive(Clone, Copy, PartialEq)]
enum Plant {
    SkippedSync,
    /// A node tells of twice what it has.
    BoastfulNodes,
    /// A new master does not read what the last one committed.
    ForgottenLedger,
    /// A node keeps the room of containers that have ended.
    LeakedRoom,
}

/// What lies outside YARN: the jobs' files, and the talk between masters and workers.
#[derive(Default)]
struct World {
    plant: Option<Plant>,
    jobs: BTreeMap<ApplicationId, job::Job>,
    is_resting: bool,
    /// How many jobs have been acknowledged, and how many of those have ended.
    counts: [usize; 2],
}

type Shared = Arc<Mutex<World>>;

fn conf() -> Configuration {
    let mut conf = Configuration::new();
    MANAGERS.iter().for_each(|id| conf.set(&format!("yarn.resourcemanager.hostname.{id}"), id));
    for (key, value) in [
        ("ipc.client.connect.timeout", "1s"),
        ("ipc.client.rpc-timeout.ms", "3s"),
        ("yarn.am.liveness-monitor.expiry-interval-ms", "10000"),
        ("yarn.client.nodemanager-connect.max-wait-ms", "3000"),
        ("yarn.nm.liveness-monitor.expiry-interval-ms", "6000"),
        ("yarn.resourcemanager.am.max-attempts", "1000"),
        ("yarn.resourcemanager.ha.enabled", "true"),
        ("yarn.resourcemanager.ha.rm-ids", &MANAGERS.join(",")),
        ("yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", "15000"),
        ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "3000"),
    ] {
        conf.set(key, value);
    }
    conf
}

fn client(host: &Host, port: Port) -> Client {
    // Its id comes from this thread's generator.
    fastrand::seed(host.disk.random());
    Client::on(&conf(), host.network.clone(), port, "u").unwrap()
}

async fn manager(host: Host) -> Outcome {
    let mut conf = conf();
    conf.set("yarn.resourcemanager.ha.id", &host.name);
    let Host { disk, network, clock, seed, .. } = host;
    let (clock, secret) =
        (Box::new(move || clock.millis() as i64), seed.to_le_bytes().to_vec().into());
    let surroundings = Surroundings { disk, network, clock, seed, secret, user: "u".into() };
    let stop = std::future::pending();
    Ok(howdah_yarn_resourcemanager::serve_in(&conf, surroundings, || (), stop).await?)
}

/// Submits one job after another, and follows each to its end.
async fn user(host: Host, world: Shared) -> Outcome {
    let (client, mut has_reached) = (client(&host, Port::Client), false);
    loop {
        sleep(Duration::from_millis(200)).await;
        if lock(&world).is_resting {
            continue;
        }
        let application_id = match client.call(&GetNewApplication {}).await {
            // A client that has never reached a ResourceManager says at once that they are down.
            Err(_) if !has_reached => continue,
            reply => reply.unwrap().application_id,
        };
        has_reached = true;
        lock(&world).counts[0] += 1;
        let is_new = lock(&world).jobs.insert(application_id, job::Job::default()).is_none();
        assert!(is_new, "{application_id} is given twice");
        let resource = Some(Resource::new(1024, 1));
        let submission = Submission { application_id, resource, ..Submission::default() };
        client
            .call(&SubmitApplication { application_submission_context: submission })
            .await
            .unwrap();
        let report = loop {
            let report = client.call(&GetApplicationReport { application_id }).await;
            let report = report.unwrap_or_else(|error| panic!("{application_id} is lost: {error}"));
            match report.application_report {
                report if report.finish_time > 0 => break report,
                _ => sleep(Duration::from_millis(300)).await,
            }
        };
        assert_eq!(report.final_application_status(), FinalStatus::AppSucceeded, "{report:?}");
        let world = &mut *lock(&world);
        world.jobs[&application_id].check_output();
        world.counts[1] += 1;
    }
}

async fn operator(host: Host) -> Outcome {
    let pattern = client(&host, Port::Admin).to("");
    let masters = Masters::new(&pattern, managers(&conf(), Port::Admin)?);
    let mut random = fastrand::Rng::with_seed(host.seed);
    loop {
        sleep(Duration::from_millis(random.u64(1000..15_000))).await;
        let command = ["-transitionToActive", random.choice(MANAGERS).unwrap()];
        let _ = timeout(Duration::from_secs(20), masters.run(&command)).await;
    }
}

fn storm(sim: &mut Sim, world: &Shared) {
    let servers = [&MANAGERS[..], &NODES].concat();
    lock(world).is_resting = false;
    for _ in 0..30 {
        sim.meddle(&servers, &CLIENTS, MAX_SKEW);
        let time = Duration::from_millis(sim.random.u64(..2000));
        sim.run(time);
    }
    sim.calm(&servers, &CLIENTS);
    let ended = lock(world).counts[1];
    sim.run_until("every job ends, and more", |_| lock(world).counts[1] > ended + 2);
    lock(world).is_resting = true;
    sim.run_until("every job ends", |_| matches!(lock(world).counts, [all, ended] if all == ended));
    // Nothing may stay in use, or the cluster would shrink with each fault.
    sim.call("auditor", |host| async move {
        let client = client(&host, Port::Client);
        for round in 0.. {
            let node_states = vec![NodeState::NsRunning.into()];
            let nodes = client.call(&GetClusterNodes { node_states }).await.unwrap().node_reports;
            if nodes.len() == NODES.len() && nodes.iter().all(|node| node.num_containers == 0) {
                break;
            }
            assert!(round < 100, "nodes are missing, or stay in use: {nodes:?}");
            sleep(Duration::from_secs(1)).await;
        }
    });
}

fn story(sim: &mut Sim, plant: Option<Plant>) {
    let world = Arc::new(Mutex::new(World { plant, ..World::default() }));
    for name in MANAGERS {
        sim.host(name, manager);
        if plant == Some(Plant::SkippedSync) {
            sim.disk(name).skip_syncs();
        }
    }
    for name in NODES.into_iter().chain(CLIENTS) {
        let world = world.clone();
        match NODES.contains(&name) {
            true => sim.host(name, move |host| node::run(host, world.clone())),
            false => sim.host(name, move |host| user(host, world.clone())),
        }
    }
    sim.host("operator", operator);
    storm(sim, &world);
    let victim = sim.random.choice(MANAGERS).unwrap();
    sim.replace_disk(victim);
    storm(sim, &world);
}

#[test]
fn yarn_keeps_its_promises_under_faults() {
    explore(12, |sim| story(sim, None));
}

#[test]
fn one_seed_gives_one_trace() {
    repeats(1, |sim| story(sim, None));
}

fn planted(plant: Plant, words: &[&str]) {
    catches(words, 30, |sim| story(sim, Some(plant)));
}

#[test]
fn a_planted_skipped_sync_of_records_is_caught() {
    planted(Plant::SkippedSync, &["is lost", "in vain until every job ends"]);
}

#[test]
fn a_planted_overfull_node_is_caught() {
    planted(Plant::BoastfulNodes, &["is given more than it has"]);
}

#[test]
fn a_planted_second_commit_is_caught() {
    planted(Plant::ForgottenLedger, &["commits twice"]);
}

#[test]
fn a_planted_job_that_never_ends_is_caught() {
    planted(Plant::LeakedRoom, &["in vain until every job ends"]);
}
