//! Counters, with their names kept once for a whole job.

use std::collections::HashSet;
use std::sync::Arc;

use howdah_yarn_protocol::proto::{
    Counter, CounterEntry, CounterGroup, CounterGroupEntry, Counters,
};

use crate::events::Field;

/// The name and the display name of a group, then those of a counter.
type Label = Arc<[String; 4]>;

/// The labels that a job has used.
#[derive(Default)]
pub(crate) struct Labels(HashSet<Label>);

/// The counters of a job, a task or an attempt, in the order of the file.
#[derive(Default)]
pub(crate) struct Counts(Box<[(Label, i64)]>);

impl Labels {
    /// Reads a `JhCounters`, and takes the memory that it needs out of `room_bytes`. It is empty
    /// if that runs out.
    pub fn read(&mut self, counters: Field, room_bytes: &mut usize) -> Counts {
        let mut counts = Vec::new();
        for group in counters.list("groups") {
            for count in group.list("counts") {
                let names = [group, count].map(|it| [it.text("name"), it.text("displayName")]);
                let names: [String; 4] = std::array::from_fn(|at| names[at / 2][at % 2].into());
                let mut bytes = size_of::<(Label, i64)>();
                let label = self.0.get(&names).cloned().unwrap_or_else(|| {
                    bytes += size_of_val(&names) + names.iter().map(String::len).sum::<usize>();
                    let label = Arc::new(names);
                    self.0.insert(label.clone());
                    label
                });
                *room_bytes = room_bytes.saturating_sub(bytes);
                if *room_bytes == 0 {
                    return Counts::default();
                }
                counts.push((label, count.number("value")));
            }
        }
        Counts(counts.into())
    }
}

impl From<&Counts> for Counters {
    fn from(counts: &Counts) -> Self {
        let counter = |(label, value): &(Label, i64)| {
            let [.., name, display_name] = (**label).clone();
            CounterEntry { key: name.clone(), value: Counter { name, display_name, value: *value } }
        };
        let group = |counts: &[(Label, i64)]| {
            let [name, display_name, ..] = (*counts[0].0).clone();
            let counters = counts.iter().map(counter).collect();
            let key = name.clone();
            CounterGroupEntry { key, value: CounterGroup { name, display_name, counters } }
        };
        Self { counter_groups: counts.0.chunk_by(|a, b| a.0[0] == b.0[0]).map(group).collect() }
    }
}
