//! The shell around the coordinator: it performs the actions, and brings back events.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Committer, Interrupts, Ledger, Reporter, Running};
use crate::coordinator::{Action, Coordinator, Event, Policy};
use crate::counters::Counter;
use crate::launcher::{Launcher, News, TaskReport};
use crate::task::{AttemptId, Load, TaskKind};
use crate::{Counters, Error, ErrorKind, Result, excerpt, keys};

const POLL: Duration = Duration::from_millis(50);

pub(crate) struct Driver<'a> {
    job: &'a Running,
    policy: Policy,
    coordinator: Coordinator,
    launcher: &'a mut dyn Launcher,
    committer: &'a Committer,
    reporter: &'a mut Reporter,
    ledger: Option<Ledger>,
    start: Instant,
    counters: Counters,
    /// By split: whether its files and counters are in. A map that runs again adds neither.
    mapped: Vec<bool>,
    loads: Vec<(usize, Load)>,
    finished: bool,
}

impl<'a> Driver<'a> {
    pub fn new(
        job: &'a Running,
        policy: Policy,
        launcher: &'a mut dyn Launcher,
        committer: &'a Committer,
        reporter: &'a mut Reporter,
    ) -> Self {
        Self {
            job,
            coordinator: Coordinator::new(policy.clone()),
            policy,
            launcher,
            committer,
            reporter,
            ledger: None,
            start: Instant::now(),
            counters: Counters::default(),
            mapped: vec![false; job.splits.len()],
            loads: Vec::new(),
            finished: false,
        }
    }

    /// Goes on from what earlier masters have committed, and notes each further commit.
    pub fn resume(mut self, mut ledger: Ledger) -> Result<Self> {
        let mut standing = BTreeMap::new();
        for (attempt, report) in ledger.take_earlier() {
            self.count(attempt, [Counter::LaunchedMaps, Counter::LaunchedReduces]);
            self.take_results(attempt, &report)?;
            // A map that ran again stands in place of the task that its splits were in.
            let before = standing.range(..=attempt.task).next_back();
            let replaced = before.map(|(_, (old, _))| *old).filter(|old: &AttemptId| {
                old.task.kind == attempt.task.kind && old.splits().contains(&attempt.task.index)
            });
            replaced.and_then(|old| standing.remove(&old.task));
            standing.insert(attempt.task, (attempt, report));
        }
        for (attempt, report) in standing.into_values() {
            if !self.has_map_output(attempt) || self.launcher.offer(attempt, &report) {
                self.coordinator.restore(attempt);
            }
        }
        Ok(Self { ledger: Some(ledger), ..self })
    }

    pub fn drive(mut self) -> Result<Counters> {
        Interrupts::check()?;
        self.step(Event::Tick, None)?;
        let mut polled = Instant::now();
        while !self.finished {
            let news = self.launcher.wait(&self.coordinator, POLL)?;
            Interrupts::check()?;
            match news {
                Some(News::Ended(attempt, Ok(report))) => self.step(
                    Event::Succeeded { attempt, work_bytes: report.work_bytes },
                    Some(*report),
                )?,
                Some(News::Ended(attempt, Err(error))) => self.fail(attempt, error)?,
                Some(News::Lost(attempt)) => {
                    self.stop(attempt, [Counter::KilledMaps, Counter::KilledReduces]);
                    self.step(Event::Lost(attempt), None)?;
                }
                Some(News::Changed(event)) => self.step(event, None)?,
                Some(News::Warning(warning)) => self.reporter.warn(warning),
                None => {}
            }
            if polled.elapsed() >= POLL {
                polled = Instant::now();
                self.poll()?;
            }
        }
        self.ledger.take().into_iter().for_each(Ledger::close);
        self.committer.commit_job()?;
        self.report_hot_keys();
        Ok(self.counters)
    }

    fn poll(&mut self) -> Result {
        let committed = |kind| self.coordinator.committed_width(kind) as f64;
        let mut done = [TaskKind::Map, TaskKind::Reduce].map(committed);
        let (mut fractions, mut status) = (BTreeMap::new(), String::new());
        for attempt in self.coordinator.running().collect::<Vec<_>>() {
            let progress = self.launcher.progress(attempt);
            // An attempt that has read everything has not finished, and its twin is not extra work.
            fractions
                .entry(attempt.task)
                .or_insert(progress.fraction.min(0.99) * attempt.width as f64);
            if !progress.status.is_empty() {
                status = progress.status;
            }
            self.step(
                Event::Progress { attempt, work_bytes: progress.work_bytes, alive: progress.alive },
                None,
            )?;
        }
        fractions.into_iter().for_each(|(task, fraction)| done[task.kind as usize] += fraction);
        self.reporter.progress(
            [0, 1].map(|kind| done[kind] / self.policy.phases[kind].width.max(1) as f64),
            &status,
        );
        self.step(Event::Tick, None)
    }

    fn fail(&mut self, attempt: AttemptId, error: Error) -> Result {
        if error.kind() == ErrorKind::UnsafeCombiner {
            return Err(error);
        }
        self.stop(attempt, [Counter::FailedMaps, Counter::FailedReduces]);
        let mut actions = Vec::new();
        self.coordinator.step(
            self.start.elapsed(),
            Event::Failed { attempt, may_retry: error.kind() == ErrorKind::Task },
            &mut actions,
        );
        let tries = attempt.number - self.policy.first_number + 1;
        if actions.contains(&Action::FailJob(attempt)) {
            let tries =
                if tries == 1 { String::new() } else { format!(", after {tries} attempts") };
            return Err(error.context(format_args!("{}{tries}", attempt.task)));
        }
        let cause = error.to_string();
        self.reporter.warn(format!(
            "attempt {tries} of {} failed: {}",
            attempt.task,
            cause.lines().next().unwrap_or_default()
        ));
        self.perform(actions, None)
    }

    fn step(&mut self, event: Event, report: Option<TaskReport>) -> Result {
        let mut actions = Vec::new();
        self.coordinator.step(self.start.elapsed(), event, &mut actions);
        self.perform(actions, report)
    }

    fn perform(&mut self, actions: Vec<Action>, mut report: Option<TaskReport>) -> Result {
        for action in actions {
            match action {
                Action::Launch { attempt, seat, near_input } => {
                    self.count(attempt, [Counter::LaunchedMaps, Counter::LaunchedReduces]);
                    self.counters.add(Counter::DataLocalMaps, near_input.into());
                    let maps = match attempt.task.kind {
                        TaskKind::Map => Vec::new(),
                        TaskKind::Reduce => self.coordinator.committed_maps(),
                    };
                    self.launcher.launch(attempt, seat, maps)?;
                }
                Action::Kill(attempt) => {
                    self.stop(attempt, [Counter::KilledMaps, Counter::KilledReduces])
                }
                Action::TimeOut(attempt) => {
                    let (waited, key) =
                        (self.policy.timeout.unwrap_or_default(), keys::TASK_TIMEOUT.name());
                    let place = match attempt.task.kind {
                        TaskKind::Map => {
                            format!(", which starts at {},", self.job.splits[attempt.task.index].1)
                        }
                        TaskKind::Reduce => String::new(),
                    };
                    self.fail(attempt, Error::new(format!("the task{place} showed no progress for {waited:?}; if that is normal, raise {key}")))?;
                }
                Action::Commit(attempt) => {
                    self.commit(attempt, report.take().expect("only success leads to a commit"))?
                }
                Action::FailJob(_) => unreachable!("only a failure fails the job"),
                Action::FinishJob => self.finished = true,
            }
        }
        Ok(())
    }

    fn commit(&mut self, attempt: AttemptId, report: TaskReport) -> Result {
        if let Some(ledger) = &mut self.ledger {
            let moves_files =
                self.committer.fs.status(&self.job.attempt_folder(attempt))?.is_some();
            ledger.note(attempt, &report, moves_files)?;
        }
        if self.has_map_output(attempt) {
            self.launcher.offer(attempt, &report);
        }
        self.take_results(attempt, &report)
    }

    fn has_map_output(&self, attempt: AttemptId) -> bool {
        attempt.task.kind == TaskKind::Map && self.job.reduces > 0
    }

    fn take_results(&mut self, attempt: AttemptId, report: &TaskReport) -> Result {
        let folder = self.job.attempt_folder(attempt);
        match attempt.task.kind {
            TaskKind::Map if self.mapped[attempt.task.index] => {
                self.committer.abort_attempt(&folder);
                return Ok(());
            }
            TaskKind::Map => self.mapped[attempt.splits()].fill(true),
            TaskKind::Reduce => self.loads.push((attempt.task.index, report.load.clone())),
        }
        self.counters.add_all(&report.counters);
        self.committer.commit_attempt(&folder)
    }

    fn stop(&mut self, attempt: AttemptId, counters: [Counter; 2]) {
        self.count(attempt, counters);
        self.launcher.kill(attempt);
        self.committer.abort_attempt(&self.job.attempt_folder(attempt));
    }

    fn count(&mut self, attempt: AttemptId, by_kind: [Counter; 2]) {
        self.counters.add(by_kind[attempt.task.kind as usize], 1);
    }

    fn report_hot_keys(&mut self) {
        const MIN_RECORDS: usize = 1000;
        let total: usize = self.loads.iter().map(|(_, load)| load.records).sum();
        let Some((reducer, load)) =
            self.loads.iter().max_by_key(|(_, load)| load.records).filter(|_| self.loads.len() > 1)
        else {
            return;
        };
        let others = (total - load.records) / (self.loads.len() - 1);
        if load.records >= MIN_RECORDS && load.records > 2 * others {
            let is_hot = |(records, _): &&(usize, _)| records * 10 > load.hot_keys[0].0;
            let shown = load.hot_keys.iter().filter(is_hot).map(|(records, key)| {
                format!("{} ({records} records)", excerpt(&(self.job.spec.show_key)(key)))
            });
            self.reporter.warn(format!(
                "the reducers are lopsided: reducer {reducer} got {} records, and the others {others} each on average. \
                 Its largest keys: {}. A combiner, a finer key or another partitioner would spread the work",
                load.records,
                shown.collect::<Vec<_>>().join(", "),
            ));
        }
    }
}
