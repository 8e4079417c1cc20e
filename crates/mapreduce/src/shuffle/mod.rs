//! From map output to sorted reduce input, on plain bytes.
//!
//! A map task sorts its [`Records`] into [`Run`]s, which stay in memory while they fit and are
//! spilled when not. A run notes the first key of each of its blocks. From those keys alone a
//! [`Plan`] cuts a partition into ranges small enough for a core's cache. Any thread can then
//! fetch a range's blocks from every run and sort them, so one reducer uses every core.
//! On a cluster, a run is `packed` into a file instead.
//!
//! Invariant: every step is stable, and runs are taken in input order. So the values of a key
//! reach the reducer in the order of the input, however that was split or spilled.

mod budget;
mod merge;
mod packed;
mod plan;
mod records;
mod run;
mod sort;
mod store;

pub(crate) use budget::Budget;
pub(crate) use merge::{Merger, narrow};
pub(crate) use packed::{LostOutput, Shelf, pack};
pub(crate) use plan::Plan;
pub(crate) use records::{Record, Records, leading_bytes, records};
pub(crate) use run::{Run, Segment};
pub(crate) use sort::Sorter;
pub(crate) use store::Store;
