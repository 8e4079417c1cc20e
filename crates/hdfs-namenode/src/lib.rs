//! The NameNode: the tree of files, and where their blocks are.
//!
//! A change goes this way. `server::writes` adds to the request what only the leader knows (the
//! time, the caller's groups, the DataNodes for a block) and proposes it as an edit. Once the log
//! has it on disk, every member applies it to its `namespace`, and the leader replies. A read is
//! answered from the namespace as it stands, once this member is sure that it still leads.
//!
//! `tables`, `namespace`, `blocks` and `namesystem` have no socket, file or clock. `server` is
//! the shell around them, and takes those from its [`Surroundings`].

mod blocks;
pub mod keys;
mod namespace;
mod namesystem;
mod safe_mode;
mod server;
mod settings;
mod tables;
#[cfg(test)]
mod transcripts;

pub use server::{
    AUDIT_TARGET, Error, NameNode, Surroundings, format, is_formatted, own_member, salvage,
};
pub use settings::name_dir;

type Result<T> = std::result::Result<T, howdah_rpc::Exception>;
