//! What YARN says on the wire, for clients and servers alike.
//!
//! [`proto`] has the messages; each request there knows its method, and each id prints and parses
//! as Hadoop spells it. [`tokens`] signs and checks what a master may do, and [`shuffle`] is how
//! map output leaves a node.

mod addresses;
pub mod exceptions;
pub mod exits;
mod ids;
mod job_ids;
pub mod keys;
mod resources;
pub mod shuffle;
pub mod tokens;

pub use addresses::{Port, manager_addresses, managers};
pub use ids::BadId;

/// The messages, generated from the files in `proto/`.
#[allow(missing_docs, clippy::enum_variant_names)]
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/yarn.rs"));
}

/// The place in a request that stands for any node.
pub const ANYWHERE: &str = "*";
/// The rack of a node that no topology names.
pub const DEFAULT_RACK: &str = "/default-rack";
/// The name under which a running Java job's master serves the history server's calls.
pub const JOB_MASTER_PROTOCOL: &str = "org.apache.hadoop.mapreduce.v2.api.MRClientProtocolPB";
