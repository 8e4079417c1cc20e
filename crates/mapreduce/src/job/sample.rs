//! Choosing the reducers' ranges for a total order.

use std::sync::{Arc, Mutex};

use super::{Interrupts, JobInfo, Partitioning, Spec};
use crate::context::{Collector, Sink};
use crate::input::{Source, SplitPlanner};
use crate::launcher::catch_panic;
use crate::partition::range_starts;
use crate::shuffle::{Records, records};
use crate::task::{Attempt, Outlet};
use crate::{Result, Task, lock};

/// Runs the mappers on the sample, and gives the keys at which ranges start. Other jobs have none.
pub(crate) fn sample_ranges(
    spec: &Spec,
    info: &Arc<JobInfo>,
    reduces: usize,
) -> Result<Vec<Vec<u8>>> {
    const SAMPLE_BYTES: usize = 32 << 20;
    let Partitioning::TotalOrder(sample) = spec.partitioning else { return Ok(Vec::new()) };
    let keys = Arc::new(Mutex::new(Records::default()));
    for input in spec.inputs.iter().filter(|_| reduces > 1) {
        let splits = input.step.splits(&SplitPlanner::new(
            &spec.cluster,
            sample.finer.then_some(sample.splits.max(1)),
        ))?;
        let count = sample.splits.min(splits.len());
        for at in 0..count {
            // Whole steps are how Hadoop's TeraSort picks, though they may leave out the end.
            let split = &splits[if sample.finer {
                at * splits.len() / count
            } else {
                at * (splits.len() / count)
            }];
            Interrupts::check()?;
            let attempt = Attempt::outside_a_job();
            let mut task = Task::new(info.clone(), attempt.clone(), Outlet::nowhere());
            task.split = Some(split.clone());
            let sink = KeySink { keys: keys.clone(), room_bytes: SAMPLE_BYTES / count };
            let (source, collector) =
                (Source::new(&spec.cluster, attempt)?, Collector::new(task, Some(Box::new(sink))));
            let run = || {
                input
                    .step
                    .run(split, &source, sample.records.div_ceil(count), collector)?
                    .0
                    .finish()
            };
            catch_panic(run)
                .map_err(|error| error.context(format_args!("while sampling {split}")))?;
        }
    }
    Ok(range_starts(&lock(&keys), reduces))
}

struct KeySink {
    keys: Arc<Mutex<Records>>,
    room_bytes: usize,
}

impl Sink for KeySink {
    fn drain(&mut self, batch: &mut Records, _: &mut Task) -> Result {
        let mut keys = lock(&self.keys);
        for record in records(&batch.bytes) {
            if self.room_bytes > 0 {
                self.room_bytes = self.room_bytes.saturating_sub(record.value_start - record.start);
                keys.push_encoded(record.key(&batch.bytes), &[])?;
            }
        }
        batch.clear();
        Ok(())
    }
}
