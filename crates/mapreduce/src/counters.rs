//! Counters, under Hadoop's names.

use std::collections::BTreeMap;
use std::fmt;

macro_rules! built_in {
    ($($variant:ident: $group:expr, $name:literal;)*) => {
        /// The counters that the runtime keeps, in the order in which they are printed.
        #[derive(Clone, Copy)]
        pub(crate) enum Counter { $($variant),* }
        const BUILT_IN: &[(&str, &str)] = &[$(($group, $name)),*];
    };
}

const JOB: &str = "Job Counters";
const FRAMEWORK: &str = "Map-Reduce Framework";

built_in! {
    LaunchedMaps: JOB, "Launched map tasks";
    LaunchedReduces: JOB, "Launched reduce tasks";
    FailedMaps: JOB, "Failed map tasks";
    FailedReduces: JOB, "Failed reduce tasks";
    KilledMaps: JOB, "Killed map tasks";
    KilledReduces: JOB, "Killed reduce tasks";
    DataLocalMaps: JOB, "Data-local map tasks";
    MapInputRecords: FRAMEWORK, "Map input records";
    MapOutputRecords: FRAMEWORK, "Map output records";
    MapOutputBytes: FRAMEWORK, "Map output bytes";
    MaterializedBytes: FRAMEWORK, "Map output materialized bytes";
    CombineInputRecords: FRAMEWORK, "Combine input records";
    CombineOutputRecords: FRAMEWORK, "Combine output records";
    ReduceInputGroups: FRAMEWORK, "Reduce input groups";
    ShuffleBytes: FRAMEWORK, "Reduce shuffle bytes";
    ReduceInputRecords: FRAMEWORK, "Reduce input records";
    ReduceOutputRecords: FRAMEWORK, "Reduce output records";
    SpilledRecords: FRAMEWORK, "Spilled Records";
    BytesRead: "File Input Format Counters", "Bytes Read";
    BytesWritten: "File Output Format Counters", "Bytes Written";
}

/// What a job counted. Only the attempts that were committed take part.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Counters {
    built_in: [i64; BUILT_IN.len()],
    user: BTreeMap<String, BTreeMap<String, i64>>,
}

impl Counters {
    /// The first counter called `name`, such as `"Map input records"`, or 0.
    pub fn get(&self, name: &str) -> i64 {
        self.iter().find(|counter| counter.1 == name).map_or(0, |counter| counter.2)
    }

    /// The counter `name` of `group`, or 0.
    pub fn get_in(&self, group: &str, name: &str) -> i64 {
        self.iter()
            .find(|counter| (counter.0, counter.1) == (group, name))
            .map_or(0, |counter| counter.2)
    }

    /// Every group, name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        let built_in =
            BUILT_IN.iter().zip(self.built_in).map(|(&(group, name), value)| (group, name, value));
        built_in.filter(|&(group, _, value)| group != JOB || value != 0).chain(self.user())
    }

    pub(crate) fn user(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.user.iter().flat_map(|(group, names)| {
            names.iter().map(move |(name, &value)| (&**group, &**name, value))
        })
    }

    pub(crate) fn add(&mut self, counter: Counter, amount: usize) {
        self.built_in[counter as usize] += amount as i64;
    }

    pub(crate) fn user_mut(&mut self, group: &str, name: &str) -> Option<&mut i64> {
        self.user.get_mut(group)?.get_mut(name)
    }

    /// Sums wrap, as Java's do: checksums rely on it.
    pub(crate) fn add_user(&mut self, group: &str, name: &str, amount: i64) {
        let value = self.user.entry(group.into()).or_default().entry(name.into()).or_default();
        *value = value.wrapping_add(amount);
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        self.built_in.iter_mut().zip(other.built_in).for_each(|(value, amount)| *value += amount);
        other.user().for_each(|(group, name, amount)| self.add_user(group, name, amount));
    }
}

/// Hadoop's layout, which tools parse.
impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Counters: {}", self.iter().count())?;
        let mut last_group = None;
        for (group, name, value) in self.iter() {
            if last_group.replace(group) != Some(group) {
                write!(f, "\n\t{}", group.replace(char::is_control, " "))?;
            }
            write!(f, "\n\t\t{}={value}", name.replace(char::is_control, " "))?;
        }
        Ok(())
    }
}
