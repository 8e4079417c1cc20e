//! A job's master, around the real coordinator and fleet, and its workers.
//!
//! They talk through memory. Map output lasts as long as the process of the node that made it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use howdah_security::Token;
use howdah_sim::Host;
use howdah_yarn_client::{Master, Port};
use howdah_yarn_protocol::DEFAULT_RACK;
use howdah_yarn_protocol::proto::{
    self, ContainerId, FinalStatus, FinishApplicationMaster, LaunchContext, Resource,
};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::{NODES, Plant, Shared, client, conf};
use crate::coordinator::{Action, Coordinator, Event, MapTask, Phase, Policy};
use crate::launcher::{News, TaskReport};
use crate::shuffle::LostOutput;
use crate::task::{AttemptId, TaskId, TaskKind};
use crate::yarn::fleet::{Deed, Fleet, GAVE_UP, Layout};
use crate::yarn::wire::{Message, Order};
use crate::{Result, lock};

const WIDTHS: [usize; 2] = [9, 3];
const POLL: Duration = Duration::from_millis(50);
const MASTERS_SILENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Job {
    /// The latest master, which has fenced the others out of the ledger.
    owner: i32,
    /// Each commit, with where its output is.
    ledger: Vec<(AttemptId, Option<String>)>,
    /// Of each map that has run, the node and the seed of its process.
    outputs: BTreeMap<AttemptId, (String, u64)>,
    /// The latest process of each node that has had a worker.
    processes: BTreeMap<String, u64>,
    desks: BTreeMap<proto::AttemptId, Desk>,
}

/// Between one master and its workers.
#[derive(Default)]
struct Desk {
    messages: VecDeque<(usize, Message)>,
    /// `None` for a worker that should end.
    orders: BTreeMap<usize, Option<Vec<Order>>>,
    rounds: u64,
}

impl Job {
    pub fn check_output(&self) {
        let reduces =
            self.ledger.iter().filter(|(attempt, _)| attempt.task.kind == TaskKind::Reduce);
        let mut partitions = Vec::from_iter(reduces.map(|(attempt, _)| attempt.task.index));
        partitions.sort_unstable();
        assert_eq!(
            partitions,
            Vec::from_iter(0..WIDTHS[1]),
            "a job has succeeded without its output"
        );
    }
}

fn with_job<T>(world: &Shared, id: ContainerId, act: impl FnOnce(&mut Job) -> T) -> T {
    act(lock(world).jobs.get_mut(&id.application()).expect("it was submitted"))
}

fn with_desk<T>(world: &Shared, id: ContainerId, act: impl FnOnce(&mut Desk) -> T) -> T {
    with_job(world, id, |job| act(job.desks.entry(id.app_attempt_id).or_default()))
}

/// Gives its exit status.
pub async fn worker(host: &Host, world: &Shared, id: ContainerId, seat: usize) -> i32 {
    let say = |message| with_desk(world, id, |desk| desk.messages.push_back((seat, message)));
    let mut random = fastrand::Rng::with_seed(host.seed ^ seat as u64);
    let (mut running, mut heard) = (None, (0, Instant::now()));
    with_job(world, id, |job| job.processes.insert(host.name.clone(), host.seed));
    say(Message::Hello);
    while heard.1.elapsed() < MASTERS_SILENCE {
        sleep(POLL).await;
        let (orders, rounds) =
            with_desk(world, id, |desk| (desk.orders.remove(&seat), desk.rounds));
        let Some(orders) = orders.unwrap_or(Some(Vec::new())) else { break };
        if rounds != heard.0 {
            heard = (rounds, Instant::now());
            say(Message::Await);
        }
        for order in orders {
            match order {
                Order::Run { attempt, maps } => {
                    let millis = if random.u8(..20) == 0 { 6000 } else { random.u64(100..900) };
                    running = Some((attempt, maps, Instant::now() + Duration::from_millis(millis)));
                }
                Order::Kill(killed) => _ = running.take_if(|(attempt, ..)| *attempt == killed),
                Order::Welcome { .. } | Order::Outputs(_) => {}
            }
        }
        let Some((attempt, maps, _)) = running.take_if(|(.., end)| *end <= Instant::now()) else {
            continue;
        };
        let is_reduce = attempt.task.kind == TaskKind::Reduce;
        let splits = maps.iter().map(|map| map.task.index);
        assert!(!is_reduce || splits.eq(0..WIDTHS[0]), "a reduce lacks a map, or has one twice");
        let lost = with_job(world, id, |job| {
            job.outputs.insert(attempt, (host.name.clone(), host.seed));
            let mut places = maps.iter().map(|map| &job.outputs[map]);
            places
                .find(|(node, seed)| job.processes[node] != *seed)
                .map(|(node, _)| format!("{node}:1"))
        });
        say(match lost {
            Some(address) => {
                Message::FetchFailed(attempt, LostOutput { address, cause: "gone".into() })
            }
            None => Message::Succeeded(
                attempt,
                TaskReport { work_bytes: 1000, ..Default::default() }.into(),
            ),
        });
    }
    GAVE_UP
}

/// Gives its exit status.
pub async fn master(host: &Host, world: &Shared, id: ContainerId, token: &Token) -> i32 {
    let ran = async {
        let scheduler = client(host, Port::Scheduler);
        let (mut master, _) =
            Master::register_through(&scheduler, &conf(), token, Default::default()).await?;
        Driver::new(world, id)?.drive(&mut master).await?;
        let final_application_status = FinalStatus::AppSucceeded.into();
        let verdict = FinishApplicationMaster { final_application_status, ..Default::default() };
        Result::Ok(master.finish(&verdict).await?)
    };
    let ran = ran.await.inspect_err(|error| host.trace.note(format_args!("{id} fails: {error}")));
    ran.is_err().into()
}

struct Driver<'a> {
    world: &'a Shared,
    id: ContainerId,
    coordinator: Coordinator,
    fleet: Fleet,
    /// The commits that stand.
    standing: BTreeMap<TaskId, AttemptId>,
    began: Instant,
    is_done: bool,
}

impl<'a> Driver<'a> {
    fn new(world: &'a Shared, id: ContainerId) -> Result<Self> {
        let number = id.app_attempt_id.attempt_id;
        let map = |at: usize| MapTask { splits: at..at + 1, hosts: vec![at % NODES.len()] };
        let coordinator = Coordinator::new(Policy {
            map_tasks: (0..WIDTHS[0]).map(map).collect(),
            phases: WIDTHS.map(|width| Phase {
                width,
                slots: usize::MAX,
                max_attempts: 100,
                speculative: true,
            }),
            min_runtime: Duration::from_secs(2),
            timeout: None,
            twins_apart: true,
            first_number: number as usize * 1000,
        });
        let fleet = Fleet::new(Layout {
            size: Resource::new(1024, 1),
            hosts: NODES.map(|node| (node.into(), DEFAULT_RACK.into())).into(),
            nodes: NODES.len(),
            reduces: WIDTHS[1],
            takes_spare: true,
        });
        let (standing, began) = (BTreeMap::new(), Instant::now());
        let mut driver = Self { world, id, coordinator, fleet, standing, began, is_done: false };
        let forgets = lock(world).plant == Some(Plant::ForgottenLedger);
        let ledger = with_job(world, id, |job| {
            job.owner = job.owner.max(number);
            job.ledger.clone()
        });
        let latest = ledger.into_iter().filter(|_| !forgets).map(|entry| (entry.0.task, entry));
        for (attempt, address) in BTreeMap::from_iter(latest).into_values() {
            driver.note_commit(attempt, address);
            driver.coordinator.restore(attempt);
        }
        driver.step(Event::Tick, None).map(|()| driver)
    }

    fn note_commit(&mut self, attempt: AttemptId, address: Option<String>) {
        let earlier = self.standing.insert(attempt.task, attempt);
        assert_eq!(earlier, None, "{} commits twice", attempt.task);
        if attempt.task.kind == TaskKind::Map {
            self.fleet.offer(attempt, &TaskReport { address, ..Default::default() });
        }
    }

    async fn drive(mut self, master: &mut Master) -> Result {
        let (mut starts, mut shunned, mut seats) =
            (JoinSet::new(), BTreeSet::new(), BTreeSet::new());
        while !self.is_done {
            let reply = master.allocate(0.0, shunned.clone()).await?;
            let now = self.began.elapsed();
            self.fleet.allocated(now, reply)?;
            while let Some(Ok((seat, started))) = starts.try_join_next() {
                self.fleet.started(now, seat, started)?;
            }
            for (seat, message) in
                with_desk(self.world, self.id, |desk| std::mem::take(&mut desk.messages))
            {
                self.fleet.heard(now, seat, message);
            }
            self.fleet.tick(now);
            self.take_news()?;
            self.fleet.adjust(now, &self.coordinator.demand());
            for deed in self.fleet.take_deeds() {
                match deed {
                    Deed::Ask(ask) => master.ask(ask),
                    Deed::Release(container) => master.release(container),
                    Deed::Shun(host) => _ = shunned.insert(host),
                    Deed::Start(seat, container) => {
                        let node = master.node(&container.node_id)?;
                        let context =
                            LaunchContext { command: vec![seat.to_string()], ..Default::default() };
                        starts.spawn(async move { (seat, node.start(&container, context).await) });
                        seats.insert(seat);
                    }
                }
            }
            with_desk(self.world, self.id, |desk| {
                desk.rounds += 1;
                seats.retain(|&seat| {
                    let waiting = desk.orders.remove(&seat).flatten().unwrap_or_default();
                    let orders = self.fleet.take_orders(seat).map(|new| [waiting, new].concat());
                    desk.orders.entry(seat).or_insert(orders).is_some()
                });
            });
            sleep(POLL).await;
        }
        Ok(())
    }

    fn take_news(&mut self) -> Result {
        while let Some(news) = self.fleet.take_news() {
            match news {
                News::Ended(attempt, Ok(report)) => self.step(
                    Event::Succeeded { attempt, work_bytes: report.work_bytes },
                    report.address,
                )?,
                News::Ended(attempt, Err(_)) => {
                    self.step(Event::Failed { attempt, may_retry: true }, None)?
                }
                News::Lost(attempt) => self.step(Event::Lost(attempt), None)?,
                News::Changed(event) => {
                    if let Event::OutputLost(lost) = event {
                        self.standing.retain(|_, attempt| *attempt != lost);
                    }
                    self.step(event, None)?
                }
                News::Warning(_) => {}
            }
        }
        self.step(Event::Tick, None)
    }

    fn step(&mut self, event: Event, address: Option<String>) -> Result {
        let mut actions = Vec::new();
        self.coordinator.step(self.began.elapsed(), event, &mut actions);
        for action in actions {
            match action {
                Action::Launch { attempt, seat, .. } => {
                    let is_reduce = attempt.task.kind == TaskKind::Reduce;
                    let maps = is_reduce.then(|| self.coordinator.committed_maps());
                    self.fleet.launch(attempt, seat, maps.unwrap_or_default());
                }
                Action::Kill(attempt) => self.fleet.kill(attempt),
                Action::Commit(attempt) => self.commit(attempt, address.clone())?,
                Action::FinishJob => self.is_done = true,
                Action::TimeOut(_) | Action::FailJob(_) => {
                    panic!("no task fails by itself: {action:?}")
                }
            }
        }
        Ok(())
    }

    fn commit(&mut self, attempt: AttemptId, address: Option<String>) -> Result {
        with_job(self.world, self.id, |job| {
            if job.owner != self.id.app_attempt_id.attempt_id {
                return Err(crate::Error::new("a later master has taken over"));
            }
            let is_new = job.ledger.iter().all(|(earlier, _)| earlier.task != attempt.task);
            assert!(is_new || attempt.task.kind == TaskKind::Map, "{} commits twice", attempt.task);
            job.ledger.push((attempt, address.clone()));
            Ok(())
        })?;
        self.note_commit(attempt, address);
        Ok(())
    }
}
