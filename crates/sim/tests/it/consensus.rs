//! A toy state machine in a group, under faults.

mod calls;
mod folder;
mod toy;

use std::time::Duration;

use howdah_consensus::{MAX_COMMAND_BYTES, MAX_QUEUED_COMMANDS, Salvage};
use howdah_sim::{Fault, Sim, explore, repeats};
use toy::{Cluster, Ledger};

const ONE: &[&str] = &["m1"];
const THREE: &[&str] = &["m1", "m2", "m3"];
const SECOND: Duration = Duration::from_secs(1);

/// Does one thing, bad or good, and lets some time pass.
fn meddle(sim: &mut Sim, members: &[&str], max_pause_ms: u64) {
    let mut any = || members[sim.random.usize(..members.len())];
    let (member, other, changes) = (any(), any(), sim.random.u32(..40));
    match sim.random.u8(if members.len() == 1 { 0..10 } else { 0..17 }) {
        0 => sim.crash(member),
        1 => sim.kill(member),
        2 | 3 => sim.disk(member).fault_after(changes, Fault::PowerCut),
        4 => sim.disk(member).fault_after(changes, Fault::Error),
        5 => sim.disk(member).fill(["", "image"][changes as usize % 2]),
        6..10 => {
            for member in members {
                if sim.random.u8(..4) != 0 {
                    sim.disk(member).mend();
                }
                sim.start(member);
            }
        }
        10 | 11 => sim.partition(member, members),
        12 => sim.cut(member, other),
        13 => sim.reset_connections(member),
        14 => sim.delay_packets(Duration::from_millis([1, 10, 300][changes as usize % 3])),
        _ => sim.heal(),
    }
    let pause = Duration::from_millis(sim.random.u64(..max_pause_ms));
    sim.run(pause);
}

fn storm(sim: &mut Sim, members: &'static [&str], steps: usize, max_pause_ms: u64) {
    let cluster = Cluster::start(sim, members);
    (0..steps).for_each(|_| meddle(sim, members, max_pause_ms));
    sim.heal();
    sim.delay_packets(Duration::from_millis(10));
    members.iter().for_each(|member| sim.disk(member).mend());
    // A member that has met a fault takes a moment to end.
    sim.run(SECOND);
    members.iter().for_each(|member| sim.start(member));
    cluster.progresses(sim, members);
    assert_eq!(sim.trace.count("is damaged") + sim.trace.count("fault in Howdah"), 0);
}

#[test]
fn three_members_keep_their_promises_under_faults() {
    explore(20, |sim| storm(sim, THREE, 40, 2000));
}

#[test]
fn a_lone_member_keeps_its_promises_under_power_cuts() {
    explore(30, |sim| storm(sim, ONE, 150, 150));
}

#[test]
fn one_seed_gives_one_trace() {
    assert!((0..3).all(|seed| repeats(seed, |sim| storm(sim, THREE, 20, 2000))));
}

#[test]
fn a_lone_member_leads_at_once_wherever_its_start_was_cut_short() {
    let mut changes = 0;
    explore(50, |sim| {
        let cluster = Cluster::start(sim, ONE);
        sim.disk("m1").fault_after(changes, Fault::PowerCut);
        changes += 1;
        sim.run_until("the power is cut", |sim| !sim.is_running("m1"));
        sim.start("m1");
        let started = sim.trace.now();
        sim.run_until("it leads", |_| cluster.leader().is_some());
        assert!(sim.trace.now() - started < SECOND / 4);
    });
}

#[test]
fn a_lagging_member_gets_an_image_of_many_chunks() {
    explore(3, |sim| {
        let cluster = Cluster::with(sim, THREE, 40_000, 700_000);
        cluster.progresses(sim, THREE);
        sim.crash("m3");
        let saved = sim.trace.count("m1: INFO saved");
        sim.run_until("the log has moved on", |sim| sim.trace.count("m1: INFO saved") > saved + 3);
        sim.start("m3");
        sim.run_until("an image is arriving", |sim| {
            sim.disk("m3").files().contains_key("image-received.new")
        });
        sim.reset_connections("m3");
        cluster.progresses(sim, THREE);
        assert!(sim.trace.count("m3: INFO installed the leader's image") > 0);
        sim.crash("m3");
        sim.start("m3");
        cluster.progresses(sim, THREE);
    });
}

#[test]
fn a_leader_whose_image_is_damaged_takes_another_to_send() {
    explore(3, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        sim.crash("m3");
        sim.run(20 * SECOND);
        cluster.pause(sim);
        let disk = sim.disk(&cluster.leader().unwrap());
        let newest = disk.files().into_keys().rfind(|name| name.starts_with("image-0")).unwrap();
        disk.flip(&newest, 200);
        sim.start("m3");
        sim.run_until("it has an image", |sim| sim.trace.count("m3: INFO installed") > 0);
        assert!(sim.trace.count("a new image will be taken for m3") > 0);
        cluster.progresses(sim, THREE);
    });
}

#[test]
fn a_leader_that_is_cut_off_answers_everybody_and_gives_up() {
    explore(3, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        let leader = cluster.leader().unwrap();
        sim.partition(&leader, THREE);
        sim.run(2 * SECOND);
        assert_eq!(sim.trace.count(&format!("{leader}: INFO stopped leading")), 1);
        let others: Vec<_> = THREE.iter().copied().filter(|member| *member != leader).collect();
        cluster.progresses(sim, &others);
        sim.heal();
        cluster.progresses(sim, THREE);
    });
}

#[test]
fn the_group_forms_only_when_every_member_has_told_its_id() {
    explore(3, |sim| {
        let cluster = Cluster::start(sim, THREE);
        sim.kill("m3");
        sim.run(10 * SECOND);
        assert_eq!(sim.trace.count("INFO joined") + sim.trace.count("leading"), 0);
        assert!(sim.trace.count("m1 is in no group: it waits for m3") > 0);
        sim.start("m3");
        cluster.progresses(sim, THREE);
    });
}

#[test]
fn a_member_that_lost_its_disk_counts_only_once_it_has_caught_up() {
    explore(3, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        sim.replace_disk("m3");
        sim.start("m3");
        sim.run_until("it is taken in", |sim| sim.trace.count("the members are now") > 0);
        cluster.progresses(sim, THREE);
        // Only m2 and m3 have what is acknowledged from here on.
        sim.crash("m1");
        cluster.progresses(sim, &["m2", "m3"]);
        sim.crash("m2");
        sim.replace_disk("m3");
        ["m1", "m3"].into_iter().for_each(|member| sim.start(member));
        sim.run(20 * SECOND);
        assert_eq!(cluster.leader(), None, "the empty member has voted for one that is behind");
        assert!(sim.trace.count("m1 has no majority: of 3 members, m2 and m3 cannot be") > 0);
        assert!(sim.trace.count("it will not vote or count") > 0);
        sim.start("m2");
        cluster.progresses(sim, THREE);
    });
}

#[test]
fn two_empty_members_do_not_start_afresh_behind_the_back_of_the_third() {
    explore(3, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        ["m2", "m3"].into_iter().for_each(|member| sim.replace_disk(member));
        ["m2", "m3"].into_iter().for_each(|member| sim.start(member));
        sim.run(10 * SECOND);
        assert_eq!((cluster.leader(), sim.trace.count("INFO joined")), (None, 3));
    });
}

#[test]
fn a_leader_whose_process_dies_is_replaced_at_once() {
    explore(10, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        sim.kill(&cluster.leader().unwrap());
        let killed = sim.trace.now();
        sim.run_until("another leads", |_| cluster.leader().is_some());
        assert!(sim.trace.now() - killed < SECOND, "it waited out the silence");
    });
}

#[test]
fn the_last_survivor_can_go_on_alone_and_the_old_group_then_stops() {
    explore(3, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        cluster.pause(sim);
        THREE.iter().for_each(|member| sim.crash(member));
        let salvage = Salvage::new(sim.disk("m2"), "m2".into(), Ledger::new(0));
        salvage.force_new_group(1_800_000_000).unwrap();
        sim.start("m2");
        cluster.progresses(sim, &["m2"]);
        THREE.iter().for_each(|member| sim.start(member));
        sim.run(5 * SECOND);
        assert_eq!(sim.trace.count("has failed: m2 has been made a new group"), 2);
        cluster.progresses(sim, &["m2"]);
    });
}

#[test]
fn a_member_of_another_group_is_refused() {
    explore(1, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        sim.replace_disk("m3");
        let other = Cluster::start(sim, &["m3"]);
        other.progresses(sim, &["m3"]);
        cluster.progresses(sim, &["m1", "m2"]);
        sim.run_until("it refuses the leader", |sim| {
            sim.trace.count("m3 has a folder other than") > 0
        });
        other.progresses(sim, &["m3"]);
        assert_eq!(other.leader().as_deref(), Some("m3"));
    });
}

#[test]
fn a_full_disk_stops_the_member_and_loses_nothing() {
    explore(3, |sim| {
        let cluster = Cluster::start(sim, ONE);
        cluster.progresses(sim, ONE);
        sim.disk("m1").fill("");
        sim.run_until("it stops", |sim| !sim.is_running("m1"));
        let last = sim.trace.lines().pop().unwrap();
        assert!(
            last.contains("m1 has failed: cannot write /disk/log-")
                && last.contains("free some space")
        );
        sim.disk("m1").mend();
        sim.start("m1");
        cluster.progresses(sim, ONE);
    });
}

#[test]
fn a_failed_sync_is_not_trusted_after_a_restart() {
    explore(30, |sim| {
        let cluster = Cluster::with(sim, ONE, 1 << 20, 0);
        cluster.progresses(sim, ONE);
        // Each batch is one write and one sync.
        sim.disk("m1").fault_after(1, Fault::Error);
        sim.run_until("it stops", |sim| !sim.is_running("m1"));
        assert_eq!(sim.trace.count("m1 has failed: cannot sync"), 1);
        sim.start("m1");
        cluster.progresses(sim, ONE);
        sim.crash("m1");
        sim.start("m1");
        cluster.progresses(sim, ONE);
    });
}

#[test]
fn a_failed_image_only_warns_and_old_files_go_once_one_is_saved() {
    explore(2, |sim| {
        let cluster = Cluster::start(sim, ONE);
        let count = |sim: &Sim, kind| {
            sim.disk("m1").files().keys().filter(|name| name.starts_with(kind)).count()
        };
        sim.disk("m1").fill("image");
        sim.run(15 * SECOND);
        assert_eq!((sim.trace.count("an image was not saved"), count(sim, "image")), (2, 0));
        assert!(sim.is_running("m1") && count(sim, "log") > 50);
        sim.disk("m1").mend();
        sim.run(15 * SECOND);
        cluster.pause(sim);
        assert_eq!(count(sim, "image"), 2);
        assert!(count(sim, "log") <= 12);
    });
}

#[test]
fn any_flipped_byte_is_survived_or_stops_the_start_and_changes_nothing() {
    let (mut survived, mut stopped) = (0, 0);
    explore(150, |sim| {
        let cluster = Cluster::start(sim, ONE);
        let time = Duration::from_millis(sim.random.u64(200..1500));
        sim.run(time);
        cluster.stop(sim);
        let (disk, files) = (sim.disk("m1"), sim.disk("m1").files());
        let (name, bytes) = sim.random.choice(&files).unwrap();
        disk.flip(name, sim.random.usize(..bytes.len()));
        let before = disk.files();
        sim.start("m1");
        sim.run(SECOND / 2);
        if sim.is_running("m1") {
            cluster.progresses(sim, ONE);
            survived += 1;
        } else {
            assert!(!name.starts_with("image") && disk.files() == before);
            assert_eq!(sim.trace.count(&format!("m1 has failed: /disk/{name} is damaged")), 1);
            stopped += 1;
        }
    });
    assert!(survived + stopped < 20 || survived > 0 && stopped > 0);
}

#[test]
fn commands_share_entries_apply_in_order_and_are_refused_past_the_limits() {
    Sim::new(0).call("m1", |host| async move {
        howdah_consensus::format(&*host.disk).unwrap();
        let ledger = Ledger::new(0);
        let settings = toy::settings("m1", ONE, 1 << 30, 0);
        let group = ledger.join(settings, host.disk, host.network).await.unwrap();
        assert!(!toy::propose(&group, 0, 0).await.unwrap(), "it does not lead yet");
        ledger.leading().await;
        let (first_index, too_large) =
            (group.applied_index(), toy::propose(&group, 0, MAX_COMMAND_BYTES));
        let count = MAX_QUEUED_COMMANDS as u64;
        let answers: Vec<_> =
            (0..count + 10).map(|number| toy::propose(&group, number, 0)).collect();
        assert!(!too_large.await.unwrap());
        for (number, answer) in (0..).zip(answers) {
            assert_eq!(answer.await.unwrap(), number < count);
        }
        assert!(ledger.numbers().into_iter().eq(0..count));
        assert!(group.applied_index() - first_index < 20);
    });
}
