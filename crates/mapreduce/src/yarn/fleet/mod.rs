//! A job's containers: which to start, keep and hand back, and what to tell each.
//!
//! A plain state machine. It has news for the driver, [`Deed`]s for the cluster, and orders for
//! workers. `containers` takes what the cluster says, and `messages` what workers say. `asks` says
//! how many more containers are wanted.
//!
//! A worker runs one attempt after another. It is handed back when it is idle and nothing is left
//! for it, or at the end of its attempt once the scheduler wants it, so that no work is lost.

mod asks;
mod containers;
mod messages;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use howdah_yarn_protocol::proto::{Container, ContainerId, NodeId, Resource, ResourceRequest};

use super::wire::{MapOutput, Order};
use crate::coordinator::{Demand, Event, Seat};
use crate::launcher::{News, TaskReport};
use crate::task::{AttemptId, Progress, TaskId, TaskKind};

/// How a worker ends that has lost its master, or cannot stop an attempt that was killed.
pub(super) const GAVE_UP: i32 = 75;
/// An opportunistic worker can be stopped and queued again without a word, so it gets less.
const SILENCE: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(8)];

/// What a node's services said to a start.
pub(super) type Started = howdah_yarn_client::Result<BTreeMap<String, Vec<u8>>>;

pub(super) struct Layout {
    pub size: Resource,
    /// Sorted, each with its rack.
    pub hosts: Vec<(String, String)>,
    pub nodes: usize,
    pub reduces: usize,
    pub takes_spare: bool,
}

#[derive(Debug)]
pub(super) enum Deed {
    Ask(ResourceRequest),
    Start(usize, Box<Container>),
    Release(ContainerId),
    Shun(String),
}

struct Worker {
    container: ContainerId,
    node: NodeId,
    is_spare: bool,
    /// Of its node's shuffle service, once the node has taken the container.
    address: Option<String>,
    /// When it last spoke, if it has.
    heard: Option<Duration>,
    is_seated: bool,
    /// It takes no further attempt.
    is_leaving: bool,
    partition: Option<usize>,
    attempt: Option<AttemptId>,
    orders: Vec<Order>,
    /// How many of the outputs it has been told of.
    told: usize,
}

struct Running {
    seat: usize,
    progress: Progress,
    /// How many outputs there were when it began. It cannot have missed a later one.
    outputs: usize,
}

pub(super) struct Fleet {
    layout: Layout,
    /// By seat.
    workers: BTreeMap<usize, Worker>,
    seats_made: usize,
    running: BTreeMap<AttemptId, Running>,
    /// Every map that has committed, and whether its output is still thought to be there.
    outputs: Vec<(MapOutput, bool)>,
    /// Each node's number, and its shuffle service.
    nodes: BTreeMap<NodeId, (usize, Option<String>)>,
    /// Those that no worker fetches for.
    free_partitions: BTreeSet<usize>,
    demand: Demand,
    asks: asks::Asks,
    stillborn: usize,
    stillborn_by_host: BTreeMap<String, usize>,
    fetch_failures: BTreeMap<TaskId, usize>,
    news: VecDeque<News>,
    deeds: Vec<Deed>,
}

impl Fleet {
    pub fn new(layout: Layout) -> Self {
        let (workers, running, outputs, nodes, demand, asks) = Default::default();
        let (stillborn_by_host, fetch_failures, news, deeds) = Default::default();
        Self {
            free_partitions: (0..layout.reduces).collect(),
            layout,
            workers,
            seats_made: 0,
            running,
            outputs,
            nodes,
            demand,
            asks,
            stillborn: 0,
            stillborn_by_host,
            fetch_failures,
            news,
            deeds,
        }
    }

    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    pub fn take_news(&mut self) -> Option<News> {
        self.news.pop_front()
    }

    pub fn take_deeds(&mut self) -> Vec<Deed> {
        std::mem::take(&mut self.deeds)
    }

    /// It is also true of a worker that should end.
    pub fn has_orders(&self, seat: usize) -> bool {
        self.workers.get(&seat).is_none_or(|worker| {
            !worker.orders.is_empty()
                || worker.partition.is_some() && worker.told < self.outputs.len()
        })
    }

    /// `None` for a worker that should end.
    pub fn take_orders(&mut self, seat: usize) -> Option<Vec<Order>> {
        let worker = self.workers.get_mut(&seat)?;
        if worker.partition.is_some() {
            worker.tell(&self.outputs);
        }
        Some(std::mem::take(&mut worker.orders))
    }

    // From the driver

    pub fn launch(&mut self, attempt: AttemptId, seat: usize, maps: Vec<AttemptId>) {
        // The news of its seat's end may still be on its way.
        let Some(worker) =
            self.workers.get_mut(&seat).filter(|it| it.is_seated && it.attempt.is_none())
        else {
            return self.news.push_back(News::Lost(attempt));
        };
        if attempt.task.kind == TaskKind::Reduce {
            worker.tell(&self.outputs);
        }
        worker.attempt = Some(attempt);
        worker.orders.push(Order::Run { attempt, maps });
        let (progress, outputs) = (Progress::default(), self.outputs.len());
        self.running.insert(attempt, Running { seat, progress, outputs });
    }

    pub fn kill(&mut self, attempt: AttemptId) {
        if let Some(worker) = self.end(attempt).and_then(|it| self.workers.get_mut(&it.seat)) {
            worker.orders.push(Order::Kill(attempt));
        }
    }

    pub fn offer(&mut self, attempt: AttemptId, report: &TaskReport) -> bool {
        let output = |address| (MapOutput { attempt, runs: report.runs, address }, true);
        self.outputs.extend(report.address.clone().map(output));
        report.address.is_some()
    }

    pub fn progress(&mut self, attempt: AttemptId) -> Progress {
        let Some(Running { progress, .. }) = self.running.get_mut(&attempt) else {
            return Progress::default();
        };
        Progress { alive: std::mem::take(&mut progress.alive), ..progress.clone() }
    }

    /// Fits the fleet to a demand that takes all its news into account.
    pub fn adjust(&mut self, now: Duration, demand: &Demand) {
        self.demand = demand.clone();
        let is_needless = |worker: &Worker| {
            let fetches = worker.partition.is_some() && demand.reduces_wait;
            worker.is_leaving || demand.tasks == 0 && !demand.twin && !fetches
        };
        for seat in self.seats(|worker| worker.attempt.is_none() && is_needless(worker)) {
            self.dismiss(seat);
        }
        self.ask(now);
    }

    /// Only when all that has arrived has been heard.
    pub fn tick(&mut self, now: Duration) {
        let is_silent = |it: &Worker| {
            it.heard.is_some_and(|heard| now - heard > SILENCE[usize::from(it.is_spare)])
        };
        self.seats(is_silent).into_iter().for_each(|seat| self.dismiss(seat));
    }

    // Changes

    fn seats(&self, is_chosen: impl Fn(&Worker) -> bool) -> Vec<usize> {
        self.workers.iter().filter(|(_, worker)| is_chosen(worker)).map(|(seat, _)| *seat).collect()
    }

    /// Once both the node and the worker itself have answered.
    fn seat(&mut self, id: usize) {
        let Some(worker) =
            self.workers.get_mut(&id).filter(|it| it.heard.is_some() && !it.is_leaving)
        else {
            return;
        };
        let Some(address) = worker.address.clone() else { return };
        // What an opportunistic worker has fetched is too easily lost.
        let partition = (!worker.is_spare).then(|| self.free_partitions.pop_first()).flatten();
        (worker.is_seated, worker.partition, worker.told) = (true, partition, 0);
        worker.orders = vec![Order::Welcome { address, partition }];
        let host = self.layout.hosts.binary_search_by(|(host, _)| host.cmp(&worker.node.host)).ok();
        let seat = Seat { id, node: self.nodes[&worker.node].0, host, partition };
        self.news.push_back(News::Changed(Event::Seated(seat)));
    }

    fn unseat(&mut self, seat: usize) {
        if let Some(worker) = self.workers.get_mut(&seat).filter(|worker| worker.is_seated) {
            worker.is_seated = false;
            self.free_partitions.extend(worker.partition.take());
            self.news.push_back(News::Changed(Event::Unseated(seat)));
        }
    }

    /// Hands it back once its attempt has ended.
    fn retire(&mut self, seat: usize) {
        self.unseat(seat);
        self.workers.entry(seat).and_modify(|worker| worker.is_leaving = true);
    }

    /// Hands it back now.
    fn dismiss(&mut self, seat: usize) {
        self.unseat(seat);
        self.lose_attempt(seat);
        self.deeds.extend(self.workers.remove(&seat).map(|worker| Deed::Release(worker.container)));
    }

    fn lose_attempt(&mut self, seat: usize) {
        if let Some(attempt) = self.workers.get(&seat).and_then(|worker| worker.attempt) {
            self.end(attempt);
            self.news.push_back(News::Lost(attempt));
        }
    }

    fn end(&mut self, attempt: AttemptId) -> Option<Running> {
        let running = self.running.remove(&attempt)?;
        self.workers.entry(running.seat).and_modify(|worker| worker.attempt = None);
        Some(running)
    }

    /// Of the first `count`, those at one address. Gives whether any was not yet lost.
    fn lose_outputs(&mut self, address: &str, count: usize) -> bool {
        let before = self.news.len();
        for (output, is_there) in self.outputs.iter_mut().take(count) {
            if output.address == address && std::mem::take(is_there) {
                self.news.push_back(News::Changed(Event::OutputLost(output.attempt)));
            }
        }
        self.news.len() > before
    }
}

impl Worker {
    fn tell(&mut self, outputs: &[(MapOutput, bool)]) {
        let untold = &outputs[std::mem::replace(&mut self.told, outputs.len())..];
        if !untold.is_empty() {
            self.orders.push(Order::Outputs(untold.iter().map(|(it, _)| it.clone()).collect()));
        }
    }
}
