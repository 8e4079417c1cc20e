//! Hosts, their clocks, and what a test can do to them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use howdah_rpc::net::Network;
use tokio::runtime::Runtime;

use crate::network::{Card, Wires};
use crate::{Clock, SimDisk, Trace, lock};

const TICK: Duration = Duration::from_millis(5);
/// How long a test waits for what must happen.
const PATIENCE: Duration = Duration::from_secs(300);
const SHOWN_LINES: usize = 60;

/// Runs a scenario for the seeds from 0 up to `seeds`. In the environment, `HOWDAH_SEED` asks for
/// just that one; `HOWDAH_SEEDS` for another number of them; and `HOWDAH_SIM_SECONDS` for as many
/// as fit in that time. Those two begin at `HOWDAH_FIRST_SEED`.
pub fn explore(seeds: u64, mut scenario: impl FnMut(&mut Sim)) {
    let number = |name| Some(std::env::var(name).ok()?.parse::<u64>().expect("it is a number"));
    if let Some(seed) = number("HOWDAH_SEED") {
        return scenario(&mut Sim::new(seed));
    }
    let (first, time) = (number("HOWDAH_FIRST_SEED").unwrap_or(0), number("HOWDAH_SIM_SECONDS"));
    let (began, mut seed, mut simulated) = (Instant::now(), first, Duration::ZERO);
    let end = first + number("HOWDAH_SEEDS").unwrap_or(seeds);
    while time.map_or(seed < end, |secs| began.elapsed().as_secs() < secs) {
        let mut sim = Sim::new(seed);
        scenario(&mut sim);
        (seed, simulated) = (seed + 1, simulated + sim.trace.now());
    }
    let hours = simulated.as_secs_f64() / 3600.0;
    println!("seeds {first} to {} passed, in {hours:.1} simulated hours", seed - 1);
}

/// Shows that a planted fault does not go unnoticed: within `seeds` runs, the scenario must fail
/// with one of these `words` in its message.
pub fn catches(words: &[&str], seeds: u64, scenario: impl Fn(&mut Sim)) {
    let caught = (0..seeds).find(|&seed| {
        let mut sim = Sim::new(seed);
        let panic = catch_unwind(AssertUnwindSafe(|| scenario(&mut sim))).err();
        // A task's panic ends the run with other words, and the trace has its own.
        let message = panic.map(|_| sim.trace.first_panic());
        message.is_some_and(|message| words.iter().any(|words| message.contains(words)))
    });
    println!("caught by seed {}", caught.expect("the planted fault is never caught"));
}

/// Shows that a scenario runs the same way twice from one seed. Tells whether every packet
/// had the same bytes too, which is not so where SASL draws its nonces.
pub fn repeats(seed: u64, scenario: impl Fn(&mut Sim)) -> bool {
    let [first, second] = [(); 2].map(|()| {
        let mut sim = Sim::new(seed);
        scenario(&mut sim);
        (sim.trace.lines(), sim.trace.digest())
    });
    first.0.iter().zip(&second.0).for_each(|(first, second)| assert_eq!(first, second));
    assert_eq!(first.0.len(), second.0.len());
    first.1 == second.1
}

/// What a program gets of its host.
#[derive(Clone)]
pub struct Host {
    /// Others reach its ports as `name:port`.
    pub name: String,
    /// Its network. A loopback or wildcard address means the host's own.
    pub network: Arc<dyn Network>,
    /// Its disk, which outlasts the program.
    pub disk: Arc<SimDisk>,
    /// Its time of day, which may be wrong.
    pub clock: Clock,
    /// Another at each start.
    pub seed: u64,
    /// The run's trace, which also has the time since the run began.
    pub trace: Trace,
}

/// How a program ends. An error goes into the trace.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

type Main = Pin<Box<dyn Future<Output = Outcome>>>;

struct Machine {
    ip: IpAddr,
    disk: Arc<SimDisk>,
    clock: Clock,
    /// How much its timers count in a tick.
    pace: Duration,
    /// While it is paused: since when, if its timers go on counting meanwhile.
    paused: Option<Option<Duration>>,
    program: Box<dyn FnMut(Host) -> Option<Main>>,
    process: Option<(Main, Runtime)>,
}

/// One run. If the test panics, it prints the end of the trace and how to repeat the run.
pub struct Sim {
    /// For the test's own choices.
    pub random: Rng,
    /// What has happened.
    pub trace: Trace,
    seed: u64,
    wires: Arc<Mutex<Wires>>,
    machines: BTreeMap<String, Machine>,
}

impl Sim {
    /// A world with no hosts.
    pub fn new(seed: u64) -> Self {
        let (mut random, trace) = (Rng::with_seed(seed), Trace::default());
        trace.listen();
        let wires = Arc::new(Wires::new(random.u64(..), trace.clone()).into());
        Self { random, trace, seed, wires, machines: BTreeMap::new() }
    }

    /// Starts a program on a host, which is made if it is new. When the program returns, its
    /// process ends, with all the tasks that it spawned.
    pub fn host<F: Future<Output = Outcome> + 'static>(
        &mut self,
        name: &str,
        program: impl Fn(Host) -> F + 'static,
    ) {
        let program = Rc::new(program);
        self.install(name, move |host| {
            let program = program.clone();
            Some(Box::pin(async move { program(host).await }))
        });
    }

    /// Runs a program once on a host, and the world until that has its result.
    pub fn call<F: Future + 'static>(
        &mut self,
        name: &str,
        program: impl FnOnce(Host) -> F + 'static,
    ) -> F::Output {
        let result = Rc::new(Cell::new(None));
        let mut once = Some((program, result.clone()));
        self.install(name, move |host| {
            let (program, result) = once.take()?;
            Some(Box::pin(async move {
                result.set(Some(program(host).await));
                Ok(())
            }))
        });
        self.run_until(&format!("{name} is done"), |sim| !sim.is_running(name));
        result.take().expect("the host lost power during the call")
    }

    fn install(&mut self, name: &str, program: impl FnMut(Host) -> Option<Main> + 'static) {
        if !self.machines.contains_key(name) {
            let ip = Ipv4Addr::from_bits(0x0a00_0001 + self.machines.len() as u32).into();
            lock(&self.wires).hosts.insert(name.into(), ip);
            let disk = SimDisk::new(self.random.u64(..), self.trace.clone()).into();
            self.machines.insert(
                name.into(),
                Machine {
                    ip,
                    disk,
                    clock: Clock::new(self.trace.clone()),
                    pace: TICK,
                    paused: None,
                    program: Box::new(|_| None),
                    process: None,
                },
            );
        }
        self.end_process(name);
        self.machine(name).program = Box::new(program);
        self.start(name);
    }

    /// Starts a host's program again, unless it is running.
    pub fn start(&mut self, name: &str) {
        if self.is_running(name) {
            return;
        }
        self.trace.note(format_args!("start {name}"));
        let (ip, disk, trace) = (self.machine(name).ip, self.disk(name), self.trace.clone());
        lock(&self.wires).unpowered.remove(&ip);
        let network = Arc::new(Card { wires: self.wires.clone(), ip });
        let clock = self.machine(name).clock.clone();
        let host =
            Host { name: name.into(), network, disk, clock, seed: self.random.u64(..), trace };
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let machine = self.machine(name);
        machine.process =
            (machine.program)(host).zip(Some(runtime.expect("a runtime without I/O builds")));
    }

    /// Whether a host's program is running.
    pub fn is_running(&self, name: &str) -> bool {
        self.machines[name].process.is_some()
    }

    /// Ends a host's process at once. Its peers are told, and what it wrote stays in the cache.
    pub fn kill(&mut self, name: &str) {
        self.trace.note(format_args!("kill {name}"));
        self.end_process(name);
    }

    /// Cuts a host's power. It falls silent until it is started, and loses unsynced writes.
    pub fn crash(&mut self, name: &str) {
        self.trace.note(format_args!("cut the power of {name}"));
        self.end_process(name);
        self.disk(name).cut_power();
        lock(&self.wires).cut_power(self.machines[name].ip);
    }

    /// Stops a host's process until [`Sim::resume`]. Its kernel still takes packets. With
    /// `is_frozen` its timers stand still too, as those of a suspended virtual machine do.
    pub fn pause(&mut self, name: &str, is_frozen: bool) {
        self.trace.note(format_args!("{} {name}", if is_frozen { "freeze" } else { "pause" }));
        let since = (!is_frozen).then(|| self.trace.now());
        self.machine(name).paused.get_or_insert(since);
    }

    /// Lets a paused process go on.
    pub fn resume(&mut self, name: &str) {
        let Some(since) = self.machine(name).paused.take() else { return };
        self.trace.note(format_args!("resume {name}"));
        if let (Some(since), Some((_, runtime))) = (since, &self.machines[name].process) {
            let leap = tokio::time::advance(self.trace.now() - since);
            self.trace.as_host(name, || runtime.block_on(leap));
        }
    }

    /// Sets a host's time of day wrong by so much, and its timers to run at such a speed.
    pub fn skew_clock(&mut self, name: &str, millis: i64, percent: u32) {
        let machine = self.machine(name);
        machine.clock.set_skew(millis);
        machine.pace = Duration::from_millis(((TICK * percent).as_millis() as u64 + 50) / 100);
        if (millis, percent) != (0, 100) {
            self.trace.note(format_args!("skew the clock of {name}: {millis} ms, {percent}%"));
        }
    }

    /// From now on, some calls arrive twice; or no longer.
    pub fn duplicate_calls(&mut self, duplicates: bool) {
        self.trace.note(format_args!("duplicate calls: {duplicates}"));
        lock(&self.wires).duplicates = duplicates;
    }

    /// Plants a fault: from now on, no server can tell a retried call from a new one.
    pub fn disguise_retries(&mut self) {
        lock(&self.wires).disguises_retries = true;
    }

    fn end_process(&mut self, name: &str) {
        self.machine(name).paused = None;
        if let Some((main, runtime)) = self.machine(name).process.take() {
            self.trace.as_host(name, || {
                let inside = runtime.enter();
                drop((main, inside));
                drop(runtime);
            });
        }
    }

    /// A host's disk.
    pub fn disk(&self, name: &str) -> Arc<SimDisk> {
        self.machines[name].disk.clone()
    }

    /// Cuts a host's power, and gives it an empty disk.
    pub fn replace_disk(&mut self, name: &str) {
        self.crash(name);
        self.machine(name).disk = SimDisk::new(self.random.u64(..), self.trace.clone()).into();
    }

    /// Holds back all that `from` sends to `to`, until [`Sim::heal`].
    pub fn cut(&mut self, from: &str, to: &str) {
        self.trace.note(format_args!("cut from {from} to {to}"));
        lock(&self.wires).cuts.insert((self.machines[from].ip, self.machines[to].ip));
    }

    /// Cuts a host off from some others, both ways.
    pub fn partition(&mut self, name: &str, others: &[&str]) {
        self.trace.note(format_args!("partition {name} from {}", others.join(" ")));
        for other in others.iter().filter(|other| **other != name) {
            let (own, other) = (self.machines[name].ip, self.machines[*other].ip);
            lock(&self.wires).cuts.extend([(own, other), (other, own)]);
        }
    }

    /// Ends all cuts and partitions.
    pub fn heal(&mut self) {
        self.trace.note("heal the network");
        lock(&self.wires).cuts.clear();
    }

    /// Breaks the connections that a host has now.
    pub fn reset_connections(&mut self, name: &str) {
        self.trace.note(format_args!("reset the connections of {name}"));
        lock(&self.wires).reset(self.machines[name].ip);
    }

    /// From now on a packet takes up to this long. At first that is 10 ms.
    pub fn delay_packets(&mut self, max_delay: Duration) {
        self.trace.note(format_args!("delay packets by up to {max_delay:?}"));
        lock(&self.wires).max_delay = max_delay;
    }

    /// Lets time pass.
    pub fn run(&mut self, time: Duration) {
        (0..time.as_nanos().div_ceil(TICK.as_nanos())).for_each(|_| self.tick());
    }

    /// Lets time pass until something is so. It panics if that takes five simulated minutes.
    pub fn run_until(&mut self, what: &str, mut is_so: impl FnMut(&Self) -> bool) {
        let deadline = self.trace.now() + PATIENCE;
        while !is_so(self) {
            assert!(self.trace.now() < deadline, "waited in vain until {what}");
            self.tick();
        }
    }

    fn tick(&mut self) {
        let mut ended = Vec::new();
        for (name, machine) in &mut self.machines {
            let Some((main, runtime)) = &mut machine.process else { continue };
            if machine.paused.is_some() {
                continue;
            }
            let slice = async { tokio::time::timeout(machine.pace, main).await.ok() };
            let outcome = self.trace.as_host(name, || runtime.block_on(slice));
            if machine.disk.is_dead() || outcome.is_some() {
                ended.push((name.clone(), outcome.filter(|_| !machine.disk.is_dead())));
            }
        }
        for (name, outcome) in ended {
            match outcome {
                None => self.crash(&name),
                Some(Ok(())) => self.trace.note(format_args!("{name} has ended")),
                Some(Err(error)) => self.trace.note(format_args!("{name} has failed: {error}")),
            }
            self.end_process(&name);
        }
        self.trace.advance(TICK);
        lock(&self.wires).deliver();
    }

    fn machine(&mut self, name: &str) -> &mut Machine {
        self.machines.get_mut(name).unwrap_or_else(|| panic!("there is no host {name}"))
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (lines, seed, test) = (self.trace.lines(), self.seed, std::thread::current());
            let replaying = std::env::var_os("HOWDAH_SEED").is_some();
            let first = if replaying { 0 } else { lines.len().saturating_sub(SHOWN_LINES) };
            eprintln!("{}", lines[first..].join("\n"));
            eprintln!("Seed {seed} failed. To repeat it, and see the whole trace:");
            eprintln!(
                "    HOWDAH_SEED={seed} cargo test --workspace -- --exact {}",
                test.name().unwrap_or("")
            );
        }
        self.machines
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|name| self.end_process(name));
    }
}
