//! A replicated state machine: Raft, with its log and images in one folder.
//!
//! A daemon implements [`StateMachine`], and starts a [`Group`] on a [`Disk`] that [`format()`]
//! has prepared. A command goes this way:
//!
//! 1. `proposals` adds it to the batch that is gathering.
//! 2. `leading` makes one Raft entry of the batch, as soon as the one before is applied.
//! 3. `log` has `segments` write and sync the entry, while `peers` sends it to the `service` of
//!    each other member.
//! 4. Once a majority has it on disk, `applier` hands its commands to the machine.
//!
//! When enough has been applied, `images` saves the machine's state, and old segments go.
//! `recovery` rebuilds the state at a start, and `forming` makes a group of new members.
//! `watching` replaces a leader that has died, and `changing` adds and removes members, as
//! `operating` is asked to. `salvage` makes a new group of a backup, or of a last survivor.
//!
//! | File | Holds | Module |
//! |---|---|---|
//! | `member` | the member's id, its group and its vote | `member` |
//! | `log-N` | entries, from index N on | `record`, `segment` |
//! | `image-N` | the state after entry N | `image` |
//! | `lock` | the id of the process that has the folder | `folder` |
//!
//! Time is Tokio's, and all randomness is seeded, so a simulator can repeat a run exactly.

mod applier;
mod changing;
mod disk;
mod error;
mod file;
mod folder;
mod forming;
mod group;
mod image;
mod images;
mod leading;
mod log;
mod member;
mod operating;
mod peers;
mod proposals;
mod record;
mod recovery;
mod running;
mod runtime;
mod salvage;
mod segment;
mod segments;
mod service;
mod types;
mod watching;
mod wire;

use std::io::{self, Read, Write};

pub use disk::{Disk, DiskFile};
pub use error::{Error, NotLeader};
pub use folder::Folder;
pub use group::{Group, Settings};
pub use member::{format, is_formatted, volunteer};
pub use proposals::{MAX_COMMAND_BYTES, MAX_QUEUED_BYTES, MAX_QUEUED_COMMANDS};
pub use salvage::Salvage;

/// The name under which members call each other.
pub const PROTOCOL: &str = "howdah.Consensus";

/// Writes the image of a state that was frozen earlier.
pub type Frozen = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

/// The state that a [`Group`] replicates. No two of these methods are ever called at once,
/// except that `refuse` may be called during `restore`.
pub trait StateMachine: Send + Sync + 'static {
    /// What the proposer left with a command, to be answered. Only the proposing member has it.
    type Waiter: Send + 'static;

    /// Applies committed commands in order. An error, such as for a command that this build
    /// cannot read, stops the member.
    fn apply<'a>(
        &self,
        commands: impl Iterator<Item = (&'a [u8], Option<Self::Waiter>)>,
    ) -> io::Result<()>;

    /// The command was not, or may not have been, committed: this member is not the leader, or
    /// the command was past a limit. If it is applied after all, that is before the next call of
    /// `lead` with a term.
    fn refuse(&self, waiter: Self::Waiter);

    /// Cheaply freezes the state between two applies. The closure is run on another thread.
    fn freeze(&self) -> Frozen;

    /// Replaces the state with an image's. After a failure it may be called again, with another.
    fn restore(&self, image: &mut dyn Read) -> io::Result<()>;

    /// Called with a term once this member leads and has applied all of earlier terms, and with
    /// `None` when it stops leading, before anything of another leader is applied. A leader that
    /// loses touch with the majority and regains it leads again in the same term.
    fn lead(&self, term: Option<u64>);

    /// Whether it lacks something besides the log to serve with. A handover then passes it by.
    fn is_cold(&self) -> bool {
        false
    }
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
