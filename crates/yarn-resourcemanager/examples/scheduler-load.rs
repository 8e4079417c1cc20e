//! Drives the scheduler alone, on one thread, and prints its allocations a second.
//!
//! `cargo run --release -p howdah-yarn-resourcemanager --example scheduler-load [NODES APPLICATIONS]`
//!
//! The load:
//!
//! - 10,000 nodes of 64 GiB and 16 cores, 40 to a rack. Memory and cores are both counted.
//! - Ten queues under the root, each with 10% and no ceiling, in fair order, with preemption on.
//! - 1,000 applications with no master's container. Application `i` is in queue `i % 10`, and wants
//!   containers of one core and `1 + i / 10 % 4` GiB, on any node, always more than it has.
//! - First the cluster fills. Then the oldest container ends, the scheduler grants what fits, and
//!   so on, until there have been 100 allocations for each node. All of it is timed.

use std::collections::VecDeque;
use std::error::Error;
use std::time::{Duration, Instant};

use howdah_conf::Configuration;
use howdah_yarn_protocol::proto::{ApplicationId, AttemptId, NodeId};
use howdah_yarn_resourcemanager::Size;
use howdah_yarn_resourcemanager::queues::Plan;
use howdah_yarn_resourcemanager::scheduler::{AskKey, Decision, Scheduler, Wish};

const QUEUES: i32 = 10;
const TICK: Duration = Duration::from_millis(100);

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |at, default| std::env::args().nth(at).map_or(Ok(default), |it| it.parse());
    let (nodes, applications): (i32, i32) = (argument(1, 10_000)?, argument(2, 1_000)?);
    let (mut conf, names) =
        (Configuration::new(), Vec::from_iter((0..QUEUES).map(|n| format!("q{n}"))));
    conf.set("yarn.scheduler.capacity.root.queues", names.join(","));
    for name in &names {
        conf.set(&format!("yarn.scheduler.capacity.root.{name}.capacity"), 100 / QUEUES);
    }
    let plan = Plan::read(&conf)?;
    let queues = Vec::from_iter(names.iter().filter_map(|name| plan.find(name)));
    let mut scheduler = Scheduler::new(plan, 0, Some(15_000), 0);
    for n in 0..nodes {
        let node = scheduler.add_node(&NodeId { host: format!("host{n}"), port: 8041 });
        scheduler.open_node(node, &format!("/rack{}", n / 40), Size::new(64 << 10, 16), 0);
    }
    for n in 0..applications {
        let application_id = ApplicationId { id: n + 1, cluster_timestamp: 1 };
        let queue = queues[(n % QUEUES) as usize];
        scheduler.add_app(AttemptId { application_id, attempt_id: 1 }, queue, "user", 0);
        let (key, size) = (AskKey::default(), Size::new(i64::from(1 + n / QUEUES % 4) << 10, 1));
        let wish = Wish { key, place: "*", count: u32::MAX, is_relaxed: true, size, label: 0 };
        scheduler.wish(application_id, wish);
    }

    let (began, mut ticked) = (Instant::now(), Instant::now());
    let (mut running, mut allocations) = (VecDeque::new(), 0_i64);
    while allocations < 100 * i64::from(nodes) {
        scheduler.schedule();
        for decision in scheduler.decisions() {
            if let Decision::Granted(container) = decision {
                running.push_back(container.id);
                allocations += 1;
            }
        }
        scheduler.release(running.pop_front().ok_or("nothing was granted")?);
        if ticked.elapsed() >= TICK {
            ticked = Instant::now();
            for preempted in scheduler.tick(TICK.as_millis() as u64, 0) {
                scheduler.release(preempted);
            }
        }
    }
    let rate = allocations as f64 / began.elapsed().as_secs_f64();
    println!("{nodes} nodes, {applications} applications; allocations a second: {rate:.0}");
    Ok(())
}
