//! Replicas on disks, in Apache's layout.
//!
//! ```text
//! in_use.lock
//! current/VERSION
//! current/POOL/current/finalized/subdirA/subdirB/blk_ID, blk_ID_STAMP.meta
//! current/POOL/current/rbw/      being written, or awaiting recovery
//! current/POOL/tmp/              copies on their way here
//! ```
//!
//! Three rules make a power cut harmless. Files enter `finalized` only after they are synced,
//! and are never written there. The CRC of a chunk with synced bytes is overwritten only after
//! the data that the new one covers is synced. And at the start, whatever is in `rbw` is cut
//! to the longest prefix that its CRCs vouch for.
//!
//! Everything here may block, and so runs on [`Workers`](crate::workers), except what reads
//! only memory.

mod feed;
mod files;
mod folder;
mod lifecycle;
mod load;
mod map;
mod store;
mod volume;
mod writer;

pub use feed::Feed;
pub use files::{PIECE_BYTES, Reader, is_damage};
pub use folder::read_text;
pub use map::SHARDS;
pub use store::Store;
pub use volume::{Name, Volume};
pub use writer::{Packet, Writer};
