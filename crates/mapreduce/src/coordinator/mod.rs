//! Which attempts start, stop and commit.
//!
//! A plain state machine: events and the time go in, and actions come out. It knows
//! nothing of threads or files, so the same one can drive any launcher.
//!
//! An attempt runs on a *seat*: a thread of this process, or a container. Seats come and go.
//! A map task may be several splits. If it fails, each split goes on as a task of its own.
//!
//! Invariant: no reduce starts unless each split is in exactly one committed map whose output is
//! thought to be there. A map whose output is lost commits again.

mod backlog;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::task::{AttemptId, TaskId, TaskKind};
use backlog::Backlog;

/// An attempt straggles when finished tasks were typically this many times faster.
const STRAGGLER_FACTOR: f64 = 3.0;

/// The rules for one kind of task.
#[derive(Clone, Copy)]
pub(crate) struct Phase {
    /// How many splits, or partitions, there are.
    pub width: usize,
    /// The most that run at once.
    pub slots: usize,
    pub max_attempts: usize,
    pub speculative: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MapTask {
    pub splits: Range<usize>,
    /// The numbers of the hosts that have its input.
    pub hosts: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct Policy {
    /// As they are at first.
    pub map_tasks: Vec<MapTask>,
    /// Maps, then reduces.
    pub phases: [Phase; 2],
    pub min_runtime: Duration,
    pub timeout: Option<Duration>,
    /// Whether a straggler's twin must run on another node.
    pub twins_apart: bool,
    /// The number of each task's first attempt.
    pub first_number: usize,
}

/// A place for one attempt at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seat {
    pub id: usize,
    pub node: usize,
    pub host: Option<usize>,
    /// The partition that it has been fetching.
    pub partition: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    /// Time has passed.
    Tick,
    Seated(Seat),
    /// It takes no further attempt.
    Unseated(usize),
    Progress {
        attempt: AttemptId,
        work_bytes: u64,
        alive: bool,
    },
    Succeeded {
        attempt: AttemptId,
        work_bytes: u64,
    },
    Failed {
        attempt: AttemptId,
        may_retry: bool,
    },
    /// It has ended through no fault of its own.
    Lost(AttemptId),
    /// Of a committed map.
    OutputLost(AttemptId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Launch {
        attempt: AttemptId,
        seat: usize,
        near_input: bool,
    },
    /// Another attempt of its task has won.
    Kill(AttemptId),
    /// Stop it, and report it as failed.
    TimeOut(AttemptId),
    Commit(AttemptId),
    /// This attempt's failure is the job's.
    FailJob(AttemptId),
    FinishJob,
}

/// What more seats would be used for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    pub tasks: usize,
    /// How many waiting maps have their input on each host.
    pub by_host: BTreeMap<usize, usize>,
    /// Whether a straggler waits for a twin.
    pub twin: bool,
    /// Whether reduces are yet to start, and so seats that fetch for them are worth keeping.
    pub reduces_wait: bool,
}

#[derive(Clone, Default)]
struct TaskState {
    /// 0 for a split that is part of an earlier task.
    width: usize,
    hosts: Vec<usize>,
    launched: usize,
    failures: usize,
    duplicated: bool,
}

struct Running {
    seat: Seat,
    started: Duration,
    last_alive: Duration,
    work_bytes: u64,
}

impl Running {
    fn rate(&self, now: Duration) -> f64 {
        self.work_bytes as f64 / (now - self.started).as_secs_f64().max(1e-6)
    }
}

/// The tasks of one kind.
#[derive(Default)]
struct Stage {
    /// By index.
    tasks: Vec<TaskState>,
    backlog: Backlog,
    committed: BTreeMap<usize, AttemptId>,
    uncommitted_width: usize,
    /// Of its committed attempts.
    rates: Vec<f64>,
}

impl Stage {
    fn enqueue(&mut self, index: usize, urgent: bool) {
        self.backlog.add(index, &self.tasks[index].hosts, urgent);
    }

    fn break_up(&mut self, splits: Range<usize>) {
        let single = TaskState { width: 1, ..self.tasks[splits.start].clone() };
        for index in splits {
            self.tasks[index] = single.clone();
            self.enqueue(index, true);
        }
    }

    fn commit(&mut self, attempt: AttemptId) {
        self.uncommitted_width -= attempt.width;
        self.committed.insert(attempt.task.index, attempt);
    }
}

pub(crate) struct Coordinator {
    policy: Policy,
    stages: [Stage; 2],
    /// Each, and whether it is idle.
    seats: BTreeMap<usize, (Seat, bool)>,
    running: BTreeMap<AttemptId, Running>,
    wants_twin: bool,
    ended: bool,
}

impl Coordinator {
    pub fn new(mut policy: Policy) -> Self {
        let reduce = |index| MapTask { splits: index..index + 1, hosts: Vec::new() };
        let reduces = (0..policy.phases[1].width).map(reduce).collect();
        let stages = [std::mem::take(&mut policy.map_tasks), reduces].map(|tasks: Vec<_>| {
            let width = tasks.last().map_or(0, |task| task.splits.end);
            let mut stage = Stage { uncommitted_width: width, ..Stage::default() };
            stage.tasks.resize_with(width, Default::default);
            for MapTask { splits, hosts } in tasks {
                let (width, launched) = (splits.len(), policy.first_number);
                stage.tasks[splits.start] =
                    TaskState { width, hosts, launched, ..Default::default() };
                stage.enqueue(splits.start, false);
            }
            stage
        });
        let (seats, running) = Default::default();
        Self { policy, stages, seats, running, wants_twin: false, ended: false }
    }

    /// Before any step: an earlier master has committed this attempt. No two overlap.
    pub fn restore(&mut self, attempt: AttemptId) {
        let (stage, index) = (&mut self.stages[attempt.task.kind as usize], attempt.task.index);
        if stage.tasks[index].width != attempt.width {
            let first = (0..=index).rfind(|&at| stage.tasks[at].width > 0).unwrap_or(0);
            stage.break_up(first..first + stage.tasks[first].width);
        }
        stage.backlog.remove(index, &stage.tasks[index].hosts);
        stage.commit(attempt);
    }

    pub fn running(&self) -> impl Iterator<Item = AttemptId> {
        self.running.keys().copied()
    }

    /// In the order of the input.
    pub fn committed_maps(&self) -> Vec<AttemptId> {
        self.stages[0].committed.values().copied().collect()
    }

    pub fn committed_width(&self, kind: TaskKind) -> usize {
        let stage = &self.stages[kind as usize];
        stage.tasks.len() - stage.uncommitted_width
    }

    pub fn demand(&self) -> Demand {
        let backlog = &self.stages[self.kind() as usize].backlog;
        Demand {
            tasks: backlog.len().min(self.room()),
            by_host: backlog.by_host(),
            twin: self.wants_twin,
            reduces_wait: self.stages[1].backlog.len() > 0,
        }
    }

    pub fn step(&mut self, now: Duration, event: Event, out: &mut Vec<Action>) {
        if self.ended {
            return;
        }
        // Events of attempts that are no longer running come late, and mean nothing.
        match event {
            Event::Tick => {}
            Event::Seated(seat) => {
                let is_idle = self.running.values().all(|running| running.seat.id != seat.id);
                self.seats.insert(seat.id, (seat, is_idle));
            }
            Event::Unseated(seat) => drop(self.seats.remove(&seat)),
            Event::Progress { attempt, work_bytes, alive } => {
                return self.progress(now, attempt, work_bytes, alive, out);
            }
            Event::Succeeded { attempt, work_bytes } => self.succeed(now, attempt, work_bytes, out),
            Event::Failed { attempt, may_retry } => self.fail(attempt, may_retry, out),
            Event::Lost(attempt) => self.lose(attempt),
            Event::OutputLost(attempt) => self.lose_output(attempt),
        }
        self.schedule(now, out);
    }

    /// The kind of task that may start.
    fn kind(&self) -> TaskKind {
        if self.stages[0].uncommitted_width > 0 { TaskKind::Map } else { TaskKind::Reduce }
    }

    fn room(&self) -> usize {
        self.policy.phases[self.kind() as usize].slots.saturating_sub(self.running.len())
    }

    fn end(&mut self, attempt: AttemptId) -> Option<Running> {
        let running = self.running.remove(&attempt)?;
        self.seats.entry(running.seat.id).and_modify(|(_, idle)| *idle = true);
        Some(running)
    }

    fn twin_of(&self, attempt: AttemptId) -> Option<AttemptId> {
        let first = AttemptId { number: 0, width: 0, ..attempt };
        self.running.range(first..).map(|(id, _)| *id).next().filter(|id| id.task == attempt.task)
    }

    fn progress(
        &mut self,
        now: Duration,
        attempt: AttemptId,
        work_bytes: u64,
        alive: bool,
        out: &mut Vec<Action>,
    ) {
        let Some(running) = self.running.get_mut(&attempt) else { return };
        if alive || work_bytes > running.work_bytes {
            running.last_alive = now;
        }
        running.work_bytes = work_bytes;
        if self.policy.timeout.is_some_and(|timeout| now - running.last_alive >= timeout) {
            out.push(Action::TimeOut(attempt));
        }
    }

    fn succeed(
        &mut self,
        now: Duration,
        attempt: AttemptId,
        work_bytes: u64,
        out: &mut Vec<Action>,
    ) {
        let Some(running) = self.end(attempt) else { return };
        if let Some(twin) = self.twin_of(attempt) {
            self.end(twin);
            out.push(Action::Kill(twin));
        }
        let stage = &mut self.stages[attempt.task.kind as usize];
        stage.rates.push(Running { work_bytes, ..running }.rate(now));
        stage.commit(attempt);
        out.push(Action::Commit(attempt));
    }

    fn fail(&mut self, attempt: AttemptId, may_retry: bool, out: &mut Vec<Action>) {
        if self.end(attempt).is_none() {
            return;
        }
        let (has_twin, kind) = (self.twin_of(attempt).is_some(), attempt.task.kind as usize);
        let failures = &mut self.stages[kind].tasks[attempt.task.index].failures;
        *failures += 1;
        if may_retry && has_twin {
            // Its twin may yet succeed.
        } else if may_retry && *failures < self.policy.phases[kind].max_attempts {
            self.stages[kind].break_up(attempt.splits());
        } else {
            self.ended = true;
            out.push(Action::FailJob(attempt));
        }
    }

    fn lose(&mut self, attempt: AttemptId) {
        if self.end(attempt).is_some() {
            let has_twin = self.twin_of(attempt).is_some();
            let stage = &mut self.stages[attempt.task.kind as usize];
            stage.tasks[attempt.task.index].duplicated = false;
            if !has_twin {
                stage.enqueue(attempt.task.index, true);
            }
        }
    }

    fn lose_output(&mut self, attempt: AttemptId) {
        let (maps, index) = (&mut self.stages[0], attempt.task.index);
        if maps.committed.get(&index) == Some(&attempt) {
            maps.committed.remove(&index);
            maps.uncommitted_width += attempt.width;
            maps.tasks[index].duplicated = false;
            maps.enqueue(index, true);
        }
    }

    fn schedule(&mut self, now: Duration, out: &mut Vec<Action>) {
        if self.ended {
            return;
        }
        let last = &self.stages[usize::from(self.policy.phases[1].width > 0)];
        if last.uncommitted_width == 0 {
            self.ended = true;
            return out.push(Action::FinishJob);
        }
        let kind = self.kind();
        // Every seat has its first choice before any takes what is left.
        for choosy in [true, false] {
            for seat in self.idle_seats() {
                let backlog = &self.stages[kind as usize].backlog;
                let index = match kind {
                    _ if !choosy => backlog.first(),
                    TaskKind::Map => seat.host.and_then(|host| backlog.first_on(host)),
                    TaskKind::Reduce => seat.partition.filter(|&index| backlog.contains(index)),
                };
                if let Some(index) = index.filter(|_| self.room() > 0) {
                    self.launch(now, index, seat, out);
                }
            }
        }
        self.wants_twin = false;
        while let Some((index, node)) = self.straggler(now) {
            let apart = |seat: &Seat| !self.policy.twins_apart || seat.node != node;
            let Some(seat) = self.idle_seats().into_iter().find(apart) else {
                return self.wants_twin = true;
            };
            self.stages[kind as usize].tasks[index].duplicated = true;
            self.launch(now, index, seat, out);
        }
    }

    fn idle_seats(&self) -> Vec<Seat> {
        self.seats.values().filter(|(_, idle)| *idle).map(|(seat, _)| *seat).collect()
    }

    fn launch(&mut self, now: Duration, index: usize, seat: Seat, out: &mut Vec<Action>) {
        let kind = self.kind();
        let stage = &mut self.stages[kind as usize];
        let task = &mut stage.tasks[index];
        stage.backlog.remove(index, &task.hosts);
        let attempt =
            AttemptId { task: TaskId { kind, index }, number: task.launched, width: task.width };
        task.launched += 1;
        let near_input = seat.host.is_some_and(|host| task.hosts.contains(&host));
        self.seats.insert(seat.id, (seat, false));
        self.running
            .insert(attempt, Running { seat, started: now, last_alive: now, work_bytes: 0 });
        out.push(Action::Launch { attempt, seat: seat.id, near_input });
    }

    /// The slowest attempt's task and node, if it straggles and nothing waits.
    /// Rates are compared, not times, so size alone never counts.
    fn straggler(&mut self, now: Duration) -> Option<(usize, usize)> {
        let (kind, room) = (self.kind(), self.room());
        let stage = &mut self.stages[kind as usize];
        let speculative = self.policy.phases[kind as usize].speculative;
        if !speculative || room == 0 || stage.backlog.len() > 0 || stage.rates.is_empty() {
            return None;
        }
        let eligible = self.running.iter().filter(|(attempt, running)| {
            attempt.task.kind == kind
                && !stage.tasks[attempt.task.index].duplicated
                && now - running.started >= self.policy.min_runtime
        });
        let (attempt, slowest) = eligible.min_by(|a, b| a.1.rate(now).total_cmp(&b.1.rate(now)))?;
        let middle = (stage.rates.len() - 1) / 2;
        let typical = *stage.rates.select_nth_unstable_by(middle, f64::total_cmp).1;
        (slowest.rate(now) * STRAGGLER_FACTOR < typical)
            .then_some((attempt.task.index, slowest.seat.node))
    }
}
