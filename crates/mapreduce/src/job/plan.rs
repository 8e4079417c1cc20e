//! From a job's description and settings to its tasks.

use std::sync::{Arc, Mutex};

use howdah_fs::{FileSystem, Path, Scratch};

use super::{JobInfo, Partitioning, Running, Spec};
use crate::coordinator::{MapTask, Phase, Policy};
use crate::input::{Split, SplitPlanner};
use crate::output::Output;
use crate::partition::total_order;
use crate::shuffle::{Budget, Store};
use crate::task::Guard;
use crate::{Error, Result, keys};

const MAX_REDUCES: usize = 100_000;
const MAX_THREADS: usize = 4096;
const MIN_MEMORY_BYTES: u64 = 64 << 10;
/// Opening a split costs about as much as reading this.
const SPLIT_COST_BYTES: u64 = 4096;
/// A smaller task takes further splits even from other hosts.
const MIN_PLACED_BYTES: u128 = 16 << 20;

/// Each split, with the number of its input.
pub(crate) type Splits = Vec<(usize, Split)>;

/// A job whose settings and steps have been checked.
pub(crate) struct Plan {
    pub spec: Arc<Spec>,
    output: Arc<Output>,
    pub combining: bool,
    pub reduces: usize,
    threads: usize,
    /// How many maps, and how many reduces, run at once in this process.
    pub slots: [usize; 2],
    memory_bytes: u64,
    pub side_effects: bool,
}

impl Plan {
    pub fn new(mut spec: Spec, output: Output) -> Result<Self> {
        spec.inputs.iter_mut().try_for_each(|input| input.step.configure(spec.cluster.conf()))?;
        let conf = spec.cluster.conf();
        conf.check_protection()?;
        let reduces = Some(conf.get(&keys::REDUCES)?).filter(|&reduces| reduces <= MAX_REDUCES);
        let reduces = reduces
            .ok_or_else(|| conf.reject(&keys::REDUCES, &format!("at most {MAX_REDUCES}")))?;
        let threads = match conf.get(&keys::THREADS)? {
            0 => std::thread::available_parallelism().map_or(1, Into::into),
            threads @ ..=MAX_THREADS => threads,
            _ => return Err(conf.reject(&keys::THREADS, &format!("at most {MAX_THREADS}")).into()),
        };
        let slots = |key| {
            conf.get(key).map(|slots| if slots == 0 { threads } else { MAX_THREADS.min(slots) })
        };
        let slots = [slots(&keys::MAP_SLOTS)?, slots(&keys::REDUCE_SLOTS)?];
        let memory_bytes = match conf.get(&keys::MEMORY)?.0 {
            0 => howdah_sys::memory_limit_bytes() / 2,
            1..MIN_MEMORY_BYTES => {
                return Err(conf
                    .reject(&keys::MEMORY, "at least 64k; write a unit, as in 512m")
                    .into());
            }
            bytes => bytes,
        };
        let side_effects = conf.get(&keys::SIDE_EFFECTS)?;
        check_steps(&spec, reduces, side_effects)?;
        let (spec, output) = (Arc::new(spec), Arc::new(output));
        Ok(Self {
            spec,
            output,
            combining: true,
            reduces,
            threads,
            slots,
            memory_bytes,
            side_effects,
        })
    }

    /// Whether mappers combine in a table.
    pub fn merges(&self) -> bool {
        self.combining && self.spec.combiner.as_ref().is_some_and(|it| it.table.is_some())
    }

    /// Lists the input. It is cut into about `finer` splits, where no mapper could tell.
    pub fn splits(&self, finer: Option<usize>) -> Result<Splits> {
        let mut splits = Vec::new();
        for (number, input) in self.spec.inputs.iter().enumerate() {
            let finer =
                finer.filter(|_| self.reduces > 0 && !input.has_state && !self.side_effects);
            let own = input.step.splits(&SplitPlanner::new(&self.spec.cluster, finer))?;
            splits.extend(own.into_iter().map(|split| (number, split)));
        }
        Ok(splits)
    }

    /// Joins neighbouring splits into tasks of about equal cost, so that small files cost little.
    /// `hosts` gives those that have a split.
    pub fn map_tasks(
        &self,
        splits: &Splits,
        slots: usize,
        mut hosts: impl FnMut(&Split) -> Result<Vec<usize>>,
    ) -> Result<Vec<MapTask>> {
        let cost = |(_, split): &(usize, Split)| u128::from(split.length_bytes + SPLIT_COST_BYTES);
        let total: u128 = splits.iter().map(cost).sum();
        // More tasks balance better, but each starts its table afresh.
        let (per_slot, max_task_bytes) = if self.merges() { (1, 1 << 30) } else { (4, 256 << 20) };
        let wanted = total
            .div_ceil(max_task_bytes)
            .max(per_slot * slots as u128)
            .next_multiple_of(slots as u128);
        // Without reducers each split has an output file. With side effects, a retry must repeat no more than failed.
        let joins = self.reduces > 0 && !self.side_effects;
        let (mut tasks, mut before, mut began) = (Vec::<MapTask>::new(), 0, (0, 0));
        for (at, split) in splits.iter().enumerate() {
            let (share, hosts) = ((before + cost(split) / 2) * wanted / total, hosts(&split.1)?);
            let mut common = tasks.last().map_or_default(|task| task.hosts.clone());
            let was_placed = !common.is_empty() && before - began.1 >= MIN_PLACED_BYTES;
            common.retain(|host| hosts.contains(host));
            match tasks.last_mut() {
                Some(task) if joins && began.0 == share && !(was_placed && common.is_empty()) => {
                    (task.splits.end, task.hosts) = (at + 1, common)
                }
                _ => {
                    tasks.push(MapTask { splits: at..at + 1, hosts });
                    began = (share, before);
                }
            }
            before += cost(split);
        }
        Ok(tasks)
    }

    /// The rules for running the tasks in this process.
    pub fn policy(&self, map_tasks: Vec<MapTask>) -> Result<Policy> {
        let conf = self.spec.cluster.conf();
        let phase = |width, slots, max_attempts, speculative| -> Result<Phase> {
            let max_attempts = std::num::NonZeroUsize::get(conf.get(max_attempts)?);
            let speculative = conf.get(speculative)? && !self.side_effects;
            Ok(Phase { width, slots, max_attempts, speculative })
        };
        let splits = map_tasks.last().map_or(0, |task| task.splits.end);
        Ok(Policy {
            map_tasks,
            phases: [
                phase(splits, self.slots[0], &keys::MAP_MAX_ATTEMPTS, &keys::MAP_SPECULATIVE)?,
                phase(
                    self.reduces,
                    self.slots[1],
                    &keys::REDUCE_MAX_ATTEMPTS,
                    &keys::REDUCE_SPECULATIVE,
                )?,
            ],
            min_runtime: conf.get(&keys::SPECULATIVE_MIN_RUNTIME)?,
            timeout: Some(conf.get(&keys::TASK_TIMEOUT)?).filter(|timeout| !timeout.is_zero()),
            twins_apart: false,
            first_number: 0,
        })
    }

    /// What this process's tasks share. They write under `staging`.
    pub fn running(
        &self,
        info: Arc<JobInfo>,
        splits: Splits,
        range_starts: &[Vec<u8>],
        (output_fs, staging): (Arc<dyn FileSystem>, Path),
    ) -> Result<Running> {
        let (spec, conf) = (&self.spec, self.spec.cluster.conf());
        let partitioner = match &spec.partitioning {
            Partitioning::Hash(chosen)
            | Partitioning::ByKey(chosen)
            | Partitioning::ByRecord(chosen) => chosen.clone(),
            Partitioning::TotalOrder(_) => {
                Arc::new(total_order(range_starts, spec.grouping.clone()))
            }
        };
        let reduce_slots = self.slots[1].min(self.reduces);
        let threads_per_reduce = (self.threads / reduce_slots.max(1)).max(1);
        let most_threads = self.slots[0].max(reduce_slots * threads_per_reduce);
        let guarded = self.combining && !self.side_effects && conf.get(&keys::COMBINER_GUARD)?;
        let budget = Budget::new(self.memory_bytes, most_threads, input_bytes(&splits));
        Ok(Running {
            spec: spec.clone(),
            info,
            splits,
            reduces: self.reduces,
            threads_per_reduce,
            partitioner,
            combining: self.combining,
            guard: guarded.then(|| Guard::new(spec.show_key, spec.show_value)),
            store: Store::new(budget, Scratch::new(conf)?),
            map_outputs: Mutex::default(),
            exchange: None,
            output: self.output.clone(),
            output_fs,
            staging,
            lazy_output: conf.get(&keys::LAZY_OUTPUT)?,
        })
    }
}

pub(crate) fn input_bytes(splits: &Splits) -> u64 {
    splits.iter().fold(0, |bytes, (_, split)| bytes.saturating_add(split.length_bytes))
}

/// Refuses the steps that, put together, would give a wrong result in silence.
fn check_steps(spec: &Spec, reduces: usize, side_effects: bool) -> Result {
    let fault = match spec.partitioning {
        _ if spec.inputs.is_empty() => "the job has no input; add one with `map` or `mapper`",
        Partitioning::Hash(_) if reduces > 1 && spec.has_own_grouping => {
            "the job groups keys, which the default partitioner would scatter over the reducers; add `partition_by`"
        }
        Partitioning::ByRecord(_) if reduces > 1 && spec.combiner.is_some() => {
            "a combiner changes the values that `partition_by_record` looks at; move what it needs into the key"
        }
        Partitioning::TotalOrder(_) if reduces > 1 && side_effects => {
            "`total_order` would run the mappers again on a sample, and the job has side effects; give the ranges with `partition_by`"
        }
        _ => return Ok(()),
    };
    Err(Error::usage(fault))
}
