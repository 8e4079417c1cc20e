//! A reduce task: one partition, merged by several threads.
//!
//! Each thread takes the next range of keys and merges it. A reducer with state then gets the
//! ranges in turn. One without runs on every thread at once, and only the writing takes turns.

use std::sync::{Arc, Mutex};

use super::outlet::OutputSink;
use super::turns::Turns;
use super::{Attempt, Outlet, OutputFiles, Task};
use crate::context::Collector;
use crate::counters::Counter;
use crate::job::Running;
use crate::launcher::catch_panic;
use crate::reducer::{Group, Reducing};
use crate::shuffle::{Merger, Plan, Record, Segment, narrow};
use crate::{ErrorKind, Result, lock};

const HOT_KEYS: usize = 3;

/// What a reducer was given, to tell whether a job is lopsided.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Load {
    pub records: usize,
    /// The largest groups: their sizes and encoded keys, from the largest down.
    pub hot_keys: Vec<(usize, Vec<u8>)>,
}

impl Load {
    fn add(&mut self, sorted: &[u8], groups: &[Group]) {
        let mut least = self.hot_keys.get(HOT_KEYS - 1).map_or(0, |hot| hot.0);
        for group in groups {
            self.records += group.count;
            if group.count > least {
                let at = self.hot_keys.partition_point(|hot| hot.0 >= group.count);
                self.hot_keys
                    .insert(at, (group.count, Record::at(sorted, group.start).key(sorted).into()));
                self.hot_keys.truncate(HOT_KEYS);
                least = self.hot_keys.get(HOT_KEYS - 1).map_or(0, |hot| hot.0);
            }
        }
    }
}

pub(crate) fn run_reduce(
    job: &Arc<Running>,
    attempt: &Arc<Attempt>,
    segments: Vec<Segment>,
) -> Result<Load> {
    let total_bytes: usize = segments.iter().map(Segment::total_bytes).sum();
    attempt.set_total(total_bytes as u64);
    attempt.advance(1, 0);
    attempt.count(Counter::ShuffleBytes, segments.iter().map(Segment::stored_bytes).sum());
    let (segments, spilled_records) = narrow(segments, &job.store, || attempt.heartbeat())?;
    attempt.count(Counter::SpilledRecords, spilled_records);

    let same_group = |a: &[u8], b: &[u8]| job.spec.grouping.same_group(a, b);
    let plan = Plan::new(&segments, Some(&same_group), &job.store.budget);
    let threads = job.threads_per_reduce.min(plan.estimated_len());
    let mut work = Work {
        job,
        attempt,
        segments: &segments,
        files: job.output_files(attempt, job.threads_per_reduce)?,
        ranges: Mutex::new(plan.enumerate()),
        turns: Arc::new(Turns::new()),
        single: None,
        load: Mutex::default(),
    };
    if job.spec.reducer.has_state {
        work.single = Some(Mutex::new(work.start_reducer()?));
    }
    let results = std::thread::scope(|scope| {
        let run = || catch_panic(|| work.run()).inspect_err(|_| work.turns.abort());
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(run)).collect();
        let own = run();
        helpers
            .into_iter()
            .map(|helper| helper.join().expect("panics are caught"))
            .chain([own])
            .collect::<Vec<_>>()
    });
    // The threads that stopped only because another failed have nothing to tell.
    if let Some(error) = results
        .into_iter()
        .filter_map(Result::err)
        .min_by_key(|error| error.kind() == ErrorKind::Killed)
    {
        return Err(error);
    }
    if let Some(reducer) = work.single.take() {
        work.finish_reducer(reducer.into_inner().expect("no thread failed"))?;
    }
    work.files.close()?;
    let load = std::mem::take(&mut *lock(&work.load));
    attempt.count(Counter::ReduceInputRecords, load.records);
    Ok(load)
}

struct Work<'a> {
    job: &'a Arc<Running>,
    attempt: &'a Arc<Attempt>,
    segments: &'a [Segment],
    files: Arc<OutputFiles>,
    ranges: Mutex<std::iter::Enumerate<Plan<'a>>>,
    turns: Arc<Turns>,
    /// The one reducer, if it has state.
    single: Option<Mutex<Box<dyn Reducing>>>,
    load: Mutex<Load>,
}

impl Work<'_> {
    fn run(&self) -> Result {
        let mut own = if self.single.is_some() { None } else { Some(self.start_reducer()?) };
        let (mut merger, mut groups) = (Merger::default(), Vec::new());
        let next_range = || lock(&self.ranges).next();
        while let Some((ticket, range)) = next_range() {
            merger.merge(
                self.segments,
                &range,
                &self.job.store,
                || self.attempt.heartbeat(),
                |sorted| {
                    self.job.spec.grouping.find_groups(sorted, &mut groups);
                    lock(&self.load).add(sorted, &groups);
                    self.attempt.count(Counter::ReduceInputGroups, groups.len());
                    self.attempt.advance(sorted.len() as u64, sorted.len() as u64);
                    if let Some(reducer) = &mut own {
                        reducer.collector().task.outlet.write_in_turn(self.turns.clone(), ticket);
                        reducer.reduce(sorted, &groups)?;
                        reducer.collector().end_batch()?;
                        reducer.collector().task.outlet.flush()?;
                    } else if let Some(reducer) = &self.single {
                        self.turns.wait(ticket)?;
                        lock(reducer).reduce(sorted, &groups)?;
                    }
                    self.turns.pass(ticket)
                },
            )?;
        }
        own.map_or(Ok(()), |reducer| self.finish_reducer(reducer))
    }

    fn start_reducer(&self) -> Result<Box<dyn Reducing>> {
        let task =
            Task::new(self.job.info.clone(), self.attempt.clone(), Outlet::new(self.files.clone()));
        (self.job.spec.reducer.step)(Collector::new(
            task,
            Some(Box::new(OutputSink(self.job.output.clone()))),
        ))
    }

    fn finish_reducer(&self, reducer: Box<dyn Reducing>) -> Result {
        let mut collector = reducer.cleanup()?;
        collector.finish()?;
        self.attempt.count(Counter::ReduceOutputRecords, collector.emitted_records);
        Ok(())
    }
}
