//! The ResourceManager: it shares the nodes of a cluster among applications.
//!
//! A master's request for a container goes this way:
//!
//! 1. `server` takes the call, and locks the core.
//! 2. `manager` checks it against the life of the application and of the nodes.
//! 3. [`scheduler`] grants what fits, within the shares that [`queues`] has read.
//! 4. `manager` signs the grants, and the same reply carries them.
//!
//! Neither `manager` nor [`scheduler`] has a socket, a file or a clock. What must outlive the
//! process is a few `records`, which `server` writes to a Raft log. Containers are not among them:
//! after a restart or a failover the nodes tell what they have, and the masters ask again.

pub mod keys;
mod manager;
pub mod queues;
mod records;
pub mod scheduler;
mod server;
mod settings;
mod size;
#[cfg(test)]
mod stories;
mod web;

pub use server::{Error, Surroundings, salvage, serve, serve_in};
pub use size::Size;

type Result<T, E = howdah_rpc::Exception> = std::result::Result<T, E>;
