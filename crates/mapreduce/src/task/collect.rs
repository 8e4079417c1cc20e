//! Map output: piled up, combined, sorted, and kept as runs.

use std::sync::Arc;

use howdah_sys::reserve_huge;

use super::Task;
use crate::Result;
use crate::context::{Collector, Sink};
use crate::counters::Counter;
use crate::job::{Combiner, Running};
use crate::reducer::{EqualKeys, Group, Grouping, ReduceStep};
use crate::shuffle::{Records, Run, Sorter};

/// A task with more output than this is worth huge pages.
const LARGE_BYTES: usize = 256 << 10;

pub(crate) struct SortSink {
    pub(super) job: Arc<Running>,
    sorter: Sorter,
    partitions: Vec<u32>,
    /// The combiner's input.
    sorted: Vec<u8>,
    groups: Vec<Group>,
    runs: Vec<Arc<Run>>,
    weight_so_far: usize,
}

impl SortSink {
    pub(super) fn new(job: Arc<Running>) -> Self {
        let (sorter, partitions, sorted, groups, runs) = Default::default();
        Self { job, sorter, partitions, sorted, groups, runs, weight_so_far: 0 }
    }

    fn make_run(&mut self, records: &mut Records, task: &mut Task) -> Result {
        let job = self.job.clone();
        self.weight_so_far += records.weight();
        let mut combined;
        let kept = match &job.spec.combiner {
            _ if records.count == 0 => return Ok(()),
            Some(Combiner { step, table: None }) if job.combining => {
                combined = self.combine(step, records, task)?;
                combined.finish()?;
                &combined.records
            }
            _ => &*records,
        };
        self.partitions.clear();
        if job.reduces > 1 {
            (job.partitioner)(&kept.bytes, job.reduces, &mut self.partitions)?;
        }
        self.sorter.sort(
            &kept.bytes,
            kept.count,
            (job.reduces > 1).then_some((&self.partitions, job.reduces)),
        );
        let (bytes, is_spilled) = match &job.exchange {
            Some(exchange) => {
                (exchange.export(&task.attempt, (&self.sorter, kept), &job.store.budget)?, true)
            }
            None => {
                let run = self.runs.push_mut(job.store.keep(&self.sorter, kept)?);
                (kept.bytes.len(), run.is_spilled())
            }
        };
        task.counters.add(Counter::MaterializedBytes, bytes);
        task.counters.add(Counter::SpilledRecords, if is_spilled { kept.count } else { 0 });
        records.clear();
        Ok(())
    }

    /// One call serves every partition, so a Streaming combiner starts once for each run.
    fn combine(
        &mut self,
        step: &ReduceStep,
        records: &Records,
        task: &mut Task,
    ) -> Result<Collector> {
        self.sorter.sort(&records.bytes, records.count, None);
        let len = self.sorter.gather_all(&records.bytes, &mut self.sorted, 0);
        let sorted = &self.sorted[..len];
        self.job.guard_combiner(sorted, task)?;
        EqualKeys.find_groups(sorted, &mut self.groups);
        let combined = run_combiner(step, sorted, &self.groups, task)
            .map_err(|error| error.context("in the combiner"))?;
        task.counters.add(Counter::CombineInputRecords, records.count);
        task.counters.add(Counter::CombineOutputRecords, combined.records.count);
        Ok(combined)
    }
}

/// Its counters count only if the collector is then finished.
pub(super) fn run_combiner(
    step: &ReduceStep,
    sorted: &[u8],
    groups: &[Group],
    task: &Task,
) -> Result<Collector> {
    let mut combining = step(Collector::new(task.for_combiner(), None))?;
    combining.reduce(sorted, groups)?;
    combining.cleanup()
}

impl Sink for SortSink {
    fn drain(&mut self, records: &mut Records, task: &mut Task) -> Result {
        let run_weight = self.job.store.budget.run_weight(self.weight_so_far);
        if records.weight() >= run_weight {
            self.make_run(records, task)?;
        } else if records.bytes.len() > LARGE_BYTES && records.bytes.capacity() < run_weight {
            reserve_huge(&mut records.bytes, 2 * run_weight);
        }
        Ok(())
    }

    fn finish(&mut self, records: &mut Records, task: &mut Task) -> Result {
        self.make_run(records, task)?;
        self.job.publish(&task.attempt, std::mem::take(&mut self.runs))
    }
}
