//! The fleet and the coordinator together, on a cluster that the test plays.

use howdah_yarn_protocol::proto::{
    AllocateReply, ContainerStatus, Contract, NodeReport, NodeState, PreemptedContainer,
    Preemption, Priority,
};
use howdah_yarn_protocol::{ANYWHERE, exits, shuffle};

use super::containers::MAX_STILLBORN;
use super::*;
use crate::Result;
use crate::coordinator::{Action, Coordinator, MapTask, Phase, Policy};
use crate::shuffle::LostOutput;
use crate::yarn::wire::Message;

struct World {
    fleet: Fleet,
    coordinator: Coordinator,
    now: Duration,
    /// By priority.
    asked: BTreeMap<i32, i32>,
    /// Those that have not been handed back, by seat.
    containers: BTreeMap<usize, Container>,
    grants: i64,
    commits: Vec<AttemptId>,
    losses: usize,
    finished: bool,
}

fn node(number: usize) -> NodeId {
    NodeId { host: format!("h{number}"), port: 1 }
}

impl World {
    fn new(maps: usize, reduces: usize) -> Self {
        let phase = |width| Phase { width, slots: usize::MAX, max_attempts: 99, speculative: true };
        let coordinator = Coordinator::new(Policy {
            map_tasks: (0..maps)
                .map(|at| MapTask { splits: 2 * at..2 * at + 2, hosts: vec![at % 3] })
                .collect(),
            phases: [phase(2 * maps), phase(reduces)],
            min_runtime: Duration::from_secs(5),
            timeout: None,
            twins_apart: true,
            first_number: 0,
        });
        let hosts = (0..3).map(|number| (node(number).host, "/rack".into())).collect();
        let layout =
            Layout { size: Resource::new(1024, 1), hosts, nodes: 3, reduces, takes_spare: true };
        let (now, asked, containers, grants, commits, losses, finished) = Default::default();
        let fleet = Fleet::new(layout);
        let mut world =
            Self { fleet, coordinator, now, asked, containers, grants, commits, losses, finished };
        world.settle();
        world
    }

    /// Does what the driver and the shell would.
    fn settle(&mut self) {
        self.step(Event::Tick, None);
        loop {
            while let Some(news) = self.fleet.take_news() {
                match news {
                    News::Ended(attempt, Ok(report)) => {
                        self.step(Event::Succeeded { attempt, work_bytes: 9 }, Some(&report))
                    }
                    News::Ended(attempt, Err(_)) => {
                        self.step(Event::Failed { attempt, may_retry: true }, None)
                    }
                    News::Lost(attempt) => {
                        self.losses += 1;
                        self.step(Event::Lost(attempt), None);
                    }
                    News::Changed(event) => self.step(event, None),
                    News::Warning(_) => {}
                }
            }
            self.fleet.adjust(self.now, &self.coordinator.demand());
            for deed in self.fleet.take_deeds() {
                match deed {
                    Deed::Ask(ask) if ask.resource_name == ANYWHERE => {
                        _ = self.asked.insert(ask.priority.priority, ask.num_containers)
                    }
                    Deed::Start(seat, container) => _ = self.containers.insert(seat, *container),
                    Deed::Release(id) => self.containers.retain(|_, container| container.id != id),
                    Deed::Ask(_) | Deed::Shun(_) => {}
                }
            }
            if !self.fleet.has_news() {
                break;
            }
        }
        assert!(self.containers.keys().eq(self.fleet.workers.keys()), "no container is forgotten");
        assert!(self.finished || self.coordinator.running().eq(self.fleet.running.keys().copied()));
    }

    fn step(&mut self, event: Event, report: Option<&TaskReport>) {
        let mut actions = Vec::new();
        self.coordinator.step(self.now, event, &mut actions);
        for action in actions {
            match action {
                Action::Launch { attempt, seat, .. } => {
                    let maps = self.coordinator.committed_maps();
                    self.fleet.launch(attempt, seat, maps);
                }
                Action::Kill(attempt) => self.fleet.kill(attempt),
                Action::Commit(attempt) => {
                    self.commits.push(attempt);
                    assert!(
                        attempt.task.kind == TaskKind::Reduce
                            || self.fleet.offer(attempt, report.unwrap())
                    );
                }
                Action::FinishJob => self.finished = true,
                other => panic!("{other:?}"),
            }
        }
    }

    fn allocated(&mut self, reply: AllocateReply) -> Result {
        self.fleet.allocated(self.now, reply).inspect(|()| self.settle())
    }

    /// Gives the seat, unless the container is handed straight back.
    fn grant(&mut self, priority: i32, on: usize) -> Option<usize> {
        self.grants += 1;
        let id = ContainerId { id: self.grants, ..Default::default() };
        let container = Container {
            id,
            node_id: node(on),
            priority: Priority { priority },
            ..Default::default()
        };
        self.allocated(AllocateReply {
            allocated_containers: vec![container],
            ..Default::default()
        })
        .unwrap();
        self.containers.iter().find(|(_, container)| container.id == id).map(|(seat, _)| *seat)
    }

    fn hire(&mut self, priority: i32, on: usize) -> Option<usize> {
        let seat = self.grant(priority, on)?;
        self.fleet
            .started(Duration::ZERO, seat, Ok([(shuffle::SERVICE.into(), vec![0, 0, 0, 2])].into()))
            .unwrap();
        self.hear(seat, Message::Hello);
        Some(seat)
    }

    fn hear(&mut self, seat: usize, message: Message) {
        self.fleet.heard(self.now, seat, message);
        self.settle();
    }

    fn succeed(&mut self, seat: usize) {
        if let Some(attempt) = self.fleet.workers[&seat].attempt {
            self.hear(seat, Message::Succeeded(attempt, Box::default()));
        }
    }

    fn preempt(&mut self, seat: usize) {
        let container = vec![PreemptedContainer { id: self.containers[&seat].id }];
        let contract = Some(Contract { container, resource: Vec::new() });
        let preempt = Some(Preemption { contract, strict_contract: None });
        self.allocated(AllocateReply { preempt, ..Default::default() }).unwrap();
    }

    fn exit(&mut self, seat: usize, exit_status: i32, diagnostics: &str) -> Result {
        let (container_id, diagnostics) =
            (self.containers.remove(&seat).unwrap().id, diagnostics.into());
        let status =
            ContainerStatus { container_id, exit_status, diagnostics, ..Default::default() };
        self.allocated(AllocateReply {
            completed_container_statuses: vec![status],
            ..Default::default()
        })
    }
}

#[test]
fn a_container_is_used_again_and_handed_back_between_tasks() {
    let mut world = World::new(3, 1);
    assert_eq!(world.asked[&asks::GUARANTEED], 3);
    let seat = world.hire(asks::GUARANTEED, 1).unwrap();
    world.succeed(seat);
    world.preempt(seat);
    assert_eq!((world.containers.len(), world.asked[&asks::GUARANTEED]), (1, 1));
    world.succeed(seat);
    let indexes: Vec<_> = world.commits.iter().map(|attempt| attempt.task.index).collect();
    assert_eq!((world.containers.len(), world.losses, indexes), (0, 0, vec![2, 0]));
    assert!(!world.asked.contains_key(&asks::SPARE));
    world.now += Duration::from_secs(3);
    world.settle();
    assert_eq!(world.asked[&asks::SPARE], 1);
}

#[test]
fn workers_that_cannot_start_are_explained() {
    let mut world = World::new(3, 1);
    let mut die = || {
        let seat = world.grant(asks::GUARANTEED, 0).unwrap();
        world.exit(seat, 1, "./howdah-job: version `GLIBC_2.99' not found").err()
    };
    let error = (0..MAX_STILLBORN).find_map(|_| die()).unwrap();
    assert!(error.to_string().contains("+crt-static"), "{error}");

    let mut world = World::new(3, 1);
    let seat = world.grant(asks::GUARANTEED, 0).unwrap();
    let error = world.fleet.started(Duration::ZERO, seat, Ok(BTreeMap::new())).unwrap_err();
    assert!(error.to_string().contains("add mapreduce_shuffle to yarn.nodemanager.aux-services"));
}

#[test]
fn a_job_ends_whatever_befalls_its_containers() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let reduces = random.usize(..4);
        let mut world = World::new(random.usize(1..9), reduces);
        for round in 0.. {
            assert!(round < 2000, "seed {seed} does not end");
            world.now += Duration::from_millis(random.u64(..2000));
            world.settle();
            let priority = [asks::GUARANTEED, asks::SPARE][random.usize(..2)];
            if world.asked.get(&priority) > Some(&0) && random.bool() {
                world.hire(priority, random.usize(..3));
            }
            if world.finished {
                break;
            }
            let Some(&seat) = random.choice(world.containers.keys()) else { continue };
            let (node_id, attempt) =
                (world.containers[&seat].node_id.clone(), world.fleet.workers[&seat].attempt);
            match random.usize(..if round < 100 { 14 } else { 8 }) {
                8 => world.preempt(seat),
                9 => world
                    .exit(seat, [exits::PREEMPTED, GAVE_UP, 137][random.usize(..3)], "")
                    .unwrap(),
                10 => world.hear(seat, Message::Hello),
                11 => {
                    let report = NodeReport {
                        node_id,
                        node_state: NodeState::NsLost.into(),
                        ..Default::default()
                    };
                    world
                        .allocated(AllocateReply {
                            updated_nodes: vec![report],
                            ..Default::default()
                        })
                        .unwrap();
                }
                12 if let Some(attempt) = attempt.filter(|it| it.task.kind == TaskKind::Reduce) => {
                    let lost = LostOutput {
                        address: format!("h{}:2", random.usize(..3)),
                        cause: String::new(),
                    };
                    world.hear(seat, Message::FetchFailed(attempt, lost));
                }
                13 => world.fleet.tick(world.now),
                _ => world.succeed(seat),
            }
        }
        let of_reduces =
            world.commits.iter().filter(|attempt| attempt.task.kind == TaskKind::Reduce);
        let mut partitions: Vec<_> = of_reduces.map(|attempt| attempt.task.index).collect();
        partitions.sort();
        assert_eq!(partitions, Vec::from_iter(0..reduces), "seed {seed}");
    }
}
