//! Random stories. After each command the accounts balance, and no limit has been passed.
//! At the end the faults stop, and everything that was asked for must be granted.

use fastrand::Rng;
use howdah_yarn_protocol::proto::{ContainerType, NodeContainer};

use super::World;
use super::world::has_ended;
use crate::Size;

const SETTINGS: &str = "set root.queues p,c; set root.p.capacity 60; set root.c.capacity 40; \
    set root.p.maximum-capacity 80; set root.p.queues a,b; set root.p.a.capacity 70; \
    set root.p.b.capacity 30; set root.p.b.maximum-capacity 75; set root.p.b.ordering-policy fifo; \
    set root.c.user-limit-factor 2; set root.c.minimum-user-limit-percent 50; \
    set howdah.timetable.zone UTC; set howdah.timetable.periods busy; \
    set howdah.timetable.busy.when 08:02-08:04; set howdah.timetable.busy.root.maximum-capacity 70; \
    refresh; node n0 8192 cores=32 queued=2";
const MAX_APPLICATIONS: usize = 6;

fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

/// The names of the containers that run on nodes which are in touch.
fn running(world: &World, with_masters: bool) -> Vec<String> {
    let awake =
        world.nodes.values().filter(|node| !node.is_silent).flat_map(|node| &node.containers);
    let is_wanted =
        |it: &NodeContainer| with_masters || it.grant.container_type() == ContainerType::Task;
    awake
        .filter(|(_, it)| !has_ended(it) && is_wanted(it))
        .map(|(id, _)| world.names[id].clone())
        .collect()
}

fn command(world: &World, random: &mut Rng) -> Option<String> {
    let masters = world.masters.iter().filter(|(_, it)| it.attempt.is_some());
    let app = random.choice(Vec::from_iter(masters.map(|(name, _)| name)));
    // Masters end seldom, or no queue would ever fill.
    let containers = running(world, random.u8(..8) == 0);
    let (container, node) = (random.choice(containers), format!("n{}", random.u8(1..5)));
    let known = world.nodes.contains_key(&node).then_some(&node);
    let (size, queue) = (pick(random, &[256, 512, 1024, 3072]), pick(random, &["a", "b", "c"]));
    Some(match random.u8(..100) {
        0..8 if world.manager.scheduler.apps.len() < MAX_APPLICATIONS => {
            let extra = pick(random, &["", " keeps=1", " priority=1", " user=other"]);
            format!("submit j{} 128 queue={queue}{extra}", world.masters.len())
        }
        0..28 => {
            let extra = pick(random, &["", "", " near=n1,/r1", " only=n0"]);
            format!("ask {} {} {size} priority={size}{extra}", app?, random.u8(..12))
        }
        28..32 => format!("ask {} {} 512 priority=1 opportunistic=1", app?, random.u8(..4)),
        32..55 => format!("exit {}", container?),
        55..60 => format!("release {}", container?),
        60..66 => format!(
            "{} {} {size}",
            pick(random, &["increase", "decrease", "promote", "demote"]),
            container?
        ),
        66..80 => format!("advance {}", pick(random, &["100ms", "100ms", "2s", "20s"])),
        80..84 if known.is_none() => {
            format!(
                "node {node} {} queued=1 rack=/r{}",
                pick(random, &[2048, 4096]),
                random.u8(..2)
            )
        }
        80..84 => format!("wake {node}"),
        84..86 => format!("{} {}", pick(random, &["silence", "reboot", "fault"]), known?),
        86 => format!("fault {} its disk is full", known?),
        87..89 => format!("{} {}", pick(random, &["finish", "kill"]), app?),
        89..91 => format!("move {} {queue}", app?),
        91..93 => format!("priority {} {}", app?, random.u8(..2)),
        93 => format!("label {} spare lends=1", known?),
        94 => format!("shun {} {node}", app?),
        95 => format!("silence {}", app?),
        96 => format!("wake {}", app?),
        97 => "refresh".into(),
        _ => "restart".into(),
    })
}

/// By queue: what it has, and its ceiling.
fn charges(world: &World) -> Vec<(Size, Option<Size>)> {
    let partition = &world.manager.scheduler.partitions[0];
    let charges = partition.accounts.iter().map(|it| it.used + it.opportunistic).enumerate();
    charges.map(|(queue, charged)| (charged, partition.ceiling(queue))).collect()
}

fn play(seed: u64, is_replay: bool) {
    let (mut world, random) = (World::new(), &mut Rng::with_seed(seed));
    SETTINGS.split("; ").for_each(|line| world.play(line));
    let step = |world: &mut World, line: &str| {
        let (before, was_paused) = (charges(world), world.manager.scheduler.is_paused);
        world.play(line);
        let told = std::mem::take(&mut world.told);
        if is_replay {
            println!("{line}\n    {}", told.join("\n    "));
        }
        // These may bring a queue more, or lower its ceiling, with no grant.
        let is_excused =
            ["move", "wake", "restart", "advance"].iter().any(|it| line.starts_with(it));
        for ((had, _), (has, ceiling)) in before.into_iter().zip(charges(world)) {
            let most = ceiling.map(|ceiling| ceiling.each(had, i64::max));
            assert!(
                is_excused || was_paused || most.is_none_or(|most| has.fits_in(most)),
                "past a ceiling"
            );
        }
        assert!(world.manager.scheduler.nodes.iter().all(|node| node.used.fits_in(node.capacity)));
    };
    for _ in 0..400 {
        if let Some(line) = command(&world, random) {
            step(&mut world, &line);
        }
    }
    for name in Vec::from_iter(world.nodes.keys().chain(world.masters.keys()).cloned()) {
        step(&mut world, &format!("wake {name}"));
    }
    for _ in 0..500 {
        for (name, master) in
            Vec::from_iter(world.masters.iter().map(|(name, it)| (name.clone(), it.id)))
        {
            let Some(app) = world.manager.scheduler.apps.get(&master) else { continue };
            let Some(held) = world.masters.get(&name).filter(|it| it.attempt.is_some()) else {
                continue;
            };
            let is_decided = world.manager.apps[&master].record.verdict.is_some();
            let wants = held.asks.iter().any(|it| it.resource_name == "*" && it.num_containers > 0);
            let tasks = app.containers().filter(|it| it.key.kind != crate::scheduler::Kind::Master);
            let task = { tasks }.find_map(|it| world.names.get(&it.id));
            if let Some(task) = task.filter(|_| !is_decided) {
                let line = format!("exit {task}");
                step(&mut world, &line);
            } else if !wants || is_decided {
                step(&mut world, &format!("kill {name}"));
            }
        }
        step(&mut world, "advance 2s");
        if world.manager.scheduler.apps.is_empty() {
            assert_eq!(running(&world, true), [""; 0], "containers are left");
            return assert!(
                world.nodes.values().all(|it| it.containers.is_empty()),
                "ends are not forgotten"
            );
        }
    }
    for name in Vec::from_iter(world.masters.keys().cloned()) {
        step(&mut world, &format!("show {name}"));
    }
    panic!("something was never granted");
}

#[test]
fn limits_hold_and_everything_is_granted_in_the_end() {
    let number = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let seeds = number("SEED").map_or(0..number("SEEDS").unwrap_or(30), |seed| seed..seed + 1);
    for seed in seeds {
        let outcome = std::panic::catch_unwind(|| play(seed, number("SEED").is_some()));
        assert!(
            outcome.is_ok(),
            "to replay: SEED={seed} cargo test -p howdah-yarn-resourcemanager limits_hold"
        );
    }
}
