//! A job: how it is described, planned, driven and committed.

mod builder;
mod commit;
mod driver;
mod interrupts;
mod ledger;
mod plan;
mod print;
mod reporter;
mod running;
mod sample;
mod side_files;
mod start;

use std::sync::Arc;

pub use builder::{Job, Reduced};
pub(crate) use commit::{Committer, staging_folder};
pub(crate) use driver::Driver;
pub(crate) use interrupts::Interrupts;
pub(crate) use ledger::Ledger;
pub(crate) use plan::{Plan, Splits, input_bytes};
pub(crate) use reporter::{Board, Reporter};
pub(crate) use running::{JobInfo, Running};
pub(crate) use sample::sample_ranges;
pub(crate) use side_files::{SideFile, SideFiles};

use crate::datum::Show;
use crate::mapper::MapStep;
use crate::partition::{Partitioner, Sample};
use crate::reducer::{Grouping, ReduceStep};
use crate::task::NewTable;
use crate::{Cluster, Counters, Error, ErrorKind};

/// What a job that succeeded has to tell.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The runtime's counters and the job's own.
    pub counters: Counters,
    /// Failed attempts, an unsafe combiner and hot keys.
    pub warnings: Vec<String>,
}

/// Says which job an error has ended.
pub(crate) fn failed(name: &str, error: Error) -> Error {
    match error.kind() {
        ErrorKind::UnsafeCombiner => error,
        _ => error.context(format_args!("job {name:?} failed and wrote no output")),
    }
}

/// A job's description, without its types.
pub(crate) struct Spec {
    pub name: String,
    pub cluster: Cluster,
    pub inputs: Vec<Input>,
    pub combiner: Option<Combiner>,
    pub partitioning: Partitioning,
    pub grouping: Arc<dyn Grouping>,
    pub has_own_grouping: bool,
    pub reducer: ReducerSpec,
    pub side_files: Vec<side_files::Entry>,
    pub show_key: Show,
    pub show_value: Show,
}

pub(crate) struct Input {
    pub step: Box<dyn MapStep>,
    /// A mapper with state can tell where its split begins and ends.
    pub has_state: bool,
}

pub(crate) struct Combiner {
    /// For a merge, this serves only the guard.
    pub step: ReduceStep,
    pub table: Option<NewTable>,
}

pub(crate) struct ReducerSpec {
    pub step: ReduceStep,
    /// A reducer with state must see its whole partition.
    pub has_state: bool,
}

pub(crate) enum Partitioning {
    Hash(Arc<Partitioner>),
    ByKey(Arc<Partitioner>),
    ByRecord(Arc<Partitioner>),
    TotalOrder(Sample),
}
