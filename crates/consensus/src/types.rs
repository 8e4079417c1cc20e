//! The types that openraft is given to work with.

use std::fmt;

use bytes::Bytes;
use openraft::impls::leader_id_std;
use openraft::type_config::alias;

use crate::applier::Applier;
use crate::runtime::Seeded;

openraft::declare_raft_types!(
    /// A term has one leader.
    pub(crate) Types:
        D = Batch,
        R = (),
        NodeId = u64,
        Node = crate::wire::Named,
        LeaderId = leader_id_std::LeaderId<u64, u64>,
        AsyncRuntime = Seeded,
);

pub(crate) type Raft = openraft::Raft<Types, Applier>;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type Payload = alias::PayloadOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = openraft::Vote<leader_id_std::LeaderId<u64, u64>>;
pub(crate) type Membership = alias::MembershipOf<Types>;
/// The last entry that a state includes, and the members at that point.
pub(crate) type Meta = alias::SnapshotMetaOf<Types>;
/// openraft's handle on an image. `Meta` names the file, so there is nothing more to hold.
pub(crate) type Snapshot = alias::SnapshotOf<Types, ()>;

/// Whether this member is the only one, and so has nobody to ask or to tell.
pub(crate) fn is_alone(membership: &Membership, member: u64) -> bool {
    membership.nodes().map(|(id, _)| *id).eq([member])
}

pub(crate) fn term(id: &LogId) -> u64 {
    id.leader_id.term
}

/// The commands of one entry, each after its length in 4 bytes.
#[derive(Clone)]
pub(crate) struct Batch(pub Bytes);

impl Batch {
    pub fn checked(bytes: Bytes) -> Option<Self> {
        let batch = Self(bytes);
        let framed_bytes: usize = batch.commands().map(|command| 4 + command.len()).sum();
        (framed_bytes == batch.0.len()).then_some(batch)
    }

    pub fn commands(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk()?;
            let (command, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            rest = after;
            Some(command)
        })
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// About what an entry takes in the log.
pub(crate) fn size_bytes(entry: &Entry) -> usize {
    crate::record::HEAD_BYTES
        + match &entry.payload {
            Payload::Normal(batch) => batch.0.len(),
            _ => 0,
        }
}
