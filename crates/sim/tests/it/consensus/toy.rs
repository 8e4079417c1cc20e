//! A state machine that is a list of numbers, the daemon around it, and the checks on both.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_consensus::{Disk, Error, Frozen, Group, Settings, StateMachine};
use howdah_rpc::Server;
use howdah_rpc::net::Network;
use howdah_sim::{Host, Outcome, Sim};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

/// This build cannot read it.
pub const UNKNOWN_COMMAND: u64 = u64::MAX;

pub struct Ledger {
    state: Mutex<State>,
    /// Fills out each image.
    ballast_bytes: usize,
}

#[derive(Default)]
struct State {
    numbers: Vec<u64>,
    term: Option<u64>,
}

impl StateMachine for Ledger {
    /// Told whether the command was applied.
    type Waiter = oneshot::Sender<bool>;

    fn apply<'a>(
        &self,
        commands: impl Iterator<Item = (&'a [u8], Option<Self::Waiter>)>,
    ) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        for (command, waiter) in commands {
            match u64::from_le_bytes(*command.first_chunk().unwrap()) {
                UNKNOWN_COMMAND => return Err(io::Error::other("an unknown command")),
                number => state.numbers.push(number),
            }
            assert_eq!(
                waiter.is_some(),
                state.term.is_some(),
                "a leader applies just its own commands"
            );
            waiter.map(|waiter| waiter.send(true));
        }
        Ok(())
    }

    fn refuse(&self, waiter: Self::Waiter) {
        let _ = waiter.send(false);
    }

    fn freeze(&self) -> Frozen {
        let (numbers, ballast_bytes) = (self.numbers(), self.ballast_bytes);
        Box::new(move |image| {
            image.write_all(&numbers.len().to_le_bytes())?;
            numbers.iter().try_for_each(|number| image.write_all(&number.to_le_bytes()))?;
            image.write_all(&vec![7; ballast_bytes])
        })
    }

    fn restore(&self, image: &mut dyn Read) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        assert_eq!(state.term, None);
        let mut next = || {
            let mut bytes = [0; 8];
            image.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
        };
        state.numbers.clear();
        for _ in 0..next()? {
            state.numbers.push(next()?);
        }
        let mut ballast = Vec::new();
        image.read_to_end(&mut ballast)?;
        assert!(ballast == vec![7; self.ballast_bytes]);
        Ok(())
    }

    fn lead(&self, term: Option<u64>) {
        let before = std::mem::replace(&mut self.state.lock().unwrap().term, term);
        assert_ne!(before.is_some(), term.is_some());
    }
}

impl Ledger {
    pub fn new(ballast_bytes: usize) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), ballast_bytes })
    }

    pub async fn join(
        self: &Arc<Self>,
        settings: Settings,
        disk: Arc<dyn Disk>,
        network: Arc<dyn Network>,
    ) -> Result<Group<Self>, Error> {
        Group::start(&Configuration::new(), settings, disk, network, self.clone()).await
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.state.lock().unwrap().numbers.clone()
    }

    fn count(&self) -> usize {
        self.state.lock().unwrap().numbers.len()
    }

    fn term(&self) -> Option<u64> {
        self.state.lock().unwrap().term
    }

    pub async fn leading(&self) {
        let leads = async {
            while self.term().is_none() {
                sleep(Duration::from_millis(1)).await;
            }
        };
        timeout(Duration::from_secs(60), leads).await.unwrap();
    }
}

pub fn settings(name: &str, members: &[&str], image_after_bytes: u64, seed: u64) -> Settings {
    let members = members.iter().map(|name| (name.to_string(), format!("{name}:8020"))).collect();
    Settings { name: name.into(), members, image_after_bytes, seed, admin_command: "toy" }
}

pub fn propose(
    group: &Group<Ledger>,
    number: u64,
    padding_bytes: usize,
) -> oneshot::Receiver<bool> {
    let (waiter, answer) = oneshot::channel();
    let command = |out: &mut Vec<u8>| {
        out.extend(number.to_le_bytes());
        out.resize(out.len() + padding_bytes, 1);
    };
    group.propose(command, waiter);
    answer
}

/// Members that each have clients of their own, and an observer who sees them all.
#[derive(Default)]
pub struct Cluster {
    ledgers: RefCell<BTreeMap<String, Arc<Ledger>>>,
    /// The longest list that any member has had. Every other must be the start of it.
    history: RefCell<Vec<u64>>,
    places: RefCell<BTreeMap<u64, usize>>,
    leaders: RefCell<BTreeMap<u64, String>>,
    running: RefCell<BTreeSet<String>>,
    proposed: Cell<u64>,
    /// How much of the history must never be lost.
    acknowledged: Cell<usize>,
    confirmed_reads: Cell<usize>,
    paused: Cell<bool>,
    stopping: Cell<bool>,
}

impl Cluster {
    pub fn start(sim: &mut Sim, members: &'static [&str]) -> Rc<Self> {
        Self::with(sim, members, 8000, 0)
    }

    pub fn with(
        sim: &mut Sim,
        members: &'static [&str],
        image_after_bytes: u64,
        ballast_bytes: usize,
    ) -> Rc<Self> {
        let cluster = Rc::new(Self::default());
        for name in members {
            let cluster = cluster.clone();
            sim.host(name, move |host| {
                let settings = settings(&host.name, members, image_after_bytes, host.seed);
                cluster.clone().daemon(host, settings, Ledger::new(ballast_bytes))
            });
        }
        cluster
    }

    async fn daemon(
        self: Rc<Self>,
        host: Host,
        settings: Settings,
        ledger: Arc<Ledger>,
    ) -> Outcome {
        if !howdah_consensus::is_formatted(&*host.disk)? {
            howdah_consensus::format(&*host.disk)?;
        }
        let group = ledger.join(settings, host.disk.clone(), host.network.clone()).await?;
        let server = group.mount(Server::new(&Configuration::new())?, |_| Ok(()));
        tokio::spawn(server.serve(host.network.listen("0.0.0.0:8020").await?));
        self.ledgers.borrow_mut().insert(host.name.clone(), ledger.clone());
        self.running.borrow_mut().insert(host.name.clone());
        let member =
            Member { cluster: &self, name: &host.name, group, ledger, checked: Cell::new(0) };
        tokio::select! {
            biased;
            error = member.group.failed() => return Err(error.into()),
            () = member.write(host.seed) => {}
            () = member.write(!host.seed) => {}
            () = member.read(40) => {}
            () = member.read(55) => {}
        }
        member.group.stop().await;
        Ok(())
    }

    pub fn acknowledged(&self) -> usize {
        self.acknowledged.get()
    }

    pub fn leader(&self) -> Option<String> {
        let ledgers = self.ledgers.borrow();
        self.running.borrow().iter().find(|name| ledgers[*name].term().is_some()).cloned()
    }

    /// Waits until more is written and read, and these members hold all that was acknowledged.
    pub fn progresses(&self, sim: &mut Sim, members: &[&str]) {
        self.paused.set(false);
        let (writes, reads) = (self.acknowledged() + 30, self.confirmed_reads.get() + 3);
        sim.run_until("there is progress", |_| {
            self.acknowledged() >= writes && self.confirmed_reads.get() >= reads
        });
        let acknowledged = self.acknowledged();
        for member in members {
            sim.run_until(&format!("{member} has caught up"), |_| {
                self.running.borrow().contains(*member)
                    && self.ledgers.borrow()[*member].count() >= acknowledged
            });
            assert_eq!(
                self.ledgers.borrow()[*member].numbers()[..acknowledged],
                self.history.borrow()[..acknowledged]
            );
        }
    }

    /// Lets the group come to rest.
    pub fn pause(&self, sim: &mut Sim) {
        self.paused.set(true);
        sim.run(Duration::from_secs(1));
    }

    /// Stops every member cleanly.
    pub fn stop(&self, sim: &mut Sim) {
        self.stopping.set(true);
        let members: Vec<_> = self.ledgers.borrow().keys().cloned().collect();
        sim.run_until("all have stopped", |sim| {
            members.iter().all(|member| !sim.is_running(member))
        });
        self.stopping.set(false);
    }
}

/// One life of one member.
struct Member<'a> {
    cluster: &'a Cluster,
    name: &'a str,
    group: Group<Ledger>,
    ledger: Arc<Ledger>,
    /// How much of its list has been compared with the history.
    checked: Cell<usize>,
}

impl Member<'_> {
    /// Members agree, no number is applied twice, and a term has one leader.
    fn check(&self) {
        let (state, mut history) =
            (self.ledger.state.lock().unwrap(), self.cluster.history.borrow_mut());
        assert!(state.numbers.len() >= self.checked.get(), "{} has gone back", self.name);
        for (place, &number) in
            state.numbers.iter().enumerate().skip(self.checked.replace(state.numbers.len()))
        {
            if place == history.len() {
                history.push(number);
                assert_eq!(
                    self.cluster.places.borrow_mut().insert(number, place),
                    None,
                    "applied twice"
                );
            }
            assert_eq!(number, history[place], "{} differs at {place}", self.name);
        }
        if let Some(term) = state.term {
            assert_eq!(
                self.cluster.leaders.borrow_mut().entry(term).or_insert(self.name.into()),
                self.name
            );
        }
    }

    async fn write(&self, seed: u64) {
        let (cluster, mut random) = (self.cluster, fastrand::Rng::with_seed(seed));
        while !cluster.stopping.get() {
            let count = if cluster.paused.get() { 0 } else { random.u64(1..4) };
            let first = cluster.proposed.replace(cluster.proposed.get() + count);
            let numbers = first..first + count;
            let answers: Vec<_> =
                numbers.clone().map(|it| propose(&self.group, it, random.usize(..100))).collect();
            let mut last_place = None;
            for (number, answer) in numbers.zip(answers) {
                let answer = timeout(Duration::from_secs(10), answer).await;
                if answer.expect("an answer comes soon").expect("no waiter is dropped") {
                    self.check();
                    let place = cluster.places.borrow()[&number];
                    assert!(
                        last_place.replace(place) < Some(place),
                        "commands apply in the order proposed"
                    );
                    cluster.acknowledged.set(cluster.acknowledged.get().max(place + 1));
                }
            }
            sleep(Duration::from_millis(random.u64(1..40))).await;
        }
    }

    async fn read(&self, pause_ms: u64) {
        loop {
            let acknowledged = self.cluster.acknowledged();
            if self.group.confirm_leadership().await.is_ok() {
                assert!(self.ledger.count() >= acknowledged, "{} gave a stale read", self.name);
                self.cluster.confirmed_reads.update(|reads| reads + 1);
            }
            self.check();
            sleep(Duration::from_millis(pause_ms)).await;
        }
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.cluster.running.borrow_mut().remove(self.name);
    }
}
