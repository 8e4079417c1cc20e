//! The MapReduce API and runtime.
//!
//! A tour that follows one job:
//!
//! 1. A [`Job`] gathers inputs, a [`Mapper`], a combiner and a [`Reducer`]. Their types end
//!    there: each becomes a loop over a batch of encoded records, compiled for those types.
//! 2. `job::driver` plans the tasks. The `coordinator`, which does no I/O, decides which
//!    attempts start, stop and commit. A `launcher` runs them.
//! 3. A map task reads splits through an [`InputFormat`]. What it emits to its [`Context`]
//!    is combined, sorted and kept by the `shuffle`.
//! 4. A reduce task merges its partition and writes through an [`OutputFormat`].
//! 5. `job::commit` moves the whole output into place with one rename.
//!
//! On a cluster, `yarn` ships the program. Each container runs it again, and [`replay`] brings
//! it to the same job. There the same driver and the same tasks run, in separate processes.
//!
//! Input and output are reached only through `howdah_fs::FileSystem`.

pub mod avro;
mod cluster;
mod context;
mod coordinator;
mod counters;
pub mod datum;
mod error;
pub mod input;
mod job;
pub mod keys;
mod launcher;
mod mapper;
pub mod output;
mod partition;
mod reducer;
pub mod replay;
mod shuffle;
mod task;
pub mod testing;
mod yarn;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cluster::{Cluster, TempOutput};
pub use context::Context;
pub use counters::Counters;
pub use datum::{Any, AnyRef, Class, Datum, Place, Ref, Text, Writable};
pub use error::{Error, ErrorKind, Result, excerpt};
pub use input::{
    FixedLengthInput, InputFormat, Inputs, Joined, KeyValueTextInput, SequenceFileInput, TextInput,
};
pub use job::{Job, Reduced, Report};
pub use mapper::Mapper;
pub use output::{NamedOutput, OutputFormat, SequenceFileOutput, TextOutput};
pub use partition::{Sample, hash_partition};
pub use reducer::{Reducer, Values};
pub use task::{Task, TaskKind};

/// A panic in users' code fails its own attempt, and must not fail others through a lock.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
