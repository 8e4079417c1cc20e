//! Aggregated logs: what an application's containers wrote, gathered in one file for each node.
//!
//! A [`Store`] knows where those files are. Each is a `tfile`, whose keys are three headers and
//! then containers' ids. A container's value is its logs: for each a name, a length in decimal, and
//! the bytes. Apache's nodes and `yarn logs` use the same places and the same format.
//!
//! Every call blocks.

mod format;
pub mod keys;
mod store;
mod text;
mod tfile;

pub use format::{Log, Writer, read};
pub use store::Store;
pub use text::{format_time, heading, part};
