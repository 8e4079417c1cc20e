//! Protocol buffers, for the calls between members and for the small parts of files.

use std::collections::BTreeMap;

use bytes::Bytes;
use howdah_rpc::Request;
use openraft::StoredMembership;
use prost::Message;

use crate::types::{self, Batch, LogId, Payload};

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Position {
    #[prost(uint64, tag = "1")]
    pub term: u64,
    #[prost(uint64, tag = "2")]
    pub index: u64,
}

impl From<LogId> for Position {
    fn from(id: LogId) -> Self {
        Self { term: types::term(&id), index: id.index }
    }
}

impl From<Position> for LogId {
    fn from(position: Position) -> Self {
        Self::new_term_index(position.term, position.index)
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Vote {
    #[prost(uint64, tag = "1")]
    pub term: u64,
    #[prost(fixed64, tag = "2")]
    pub member: u64,
    /// Whether a majority has granted it.
    #[prost(bool, tag = "3")]
    pub won: bool,
}

impl From<types::Vote> for Vote {
    fn from(vote: types::Vote) -> Self {
        Self { term: vote.leader_id.term, member: vote.leader_id.voted_for, won: vote.committed }
    }
}

impl From<Vote> for types::Vote {
    fn from(vote: Vote) -> Self {
        Self { committed: vote.won, ..Self::new(vote.term, vote.member) }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
pub(crate) struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(fixed64, tag = "2")]
    pub id: u64,
    /// Empty for a founder, which is where the configuration says.
    #[prost(string, tag = "3")]
    pub address: String,
}

/// What tells a group from all others, however its members change.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Charter {
    /// In order of name. A member that has none is in no group.
    #[prost(message, repeated, tag = "1")]
    pub founders: Vec<Named>,
    /// The first term of a group that was made of another's remains, and otherwise 0.
    #[prost(uint64, tag = "2")]
    pub era: u64,
}

impl Charter {
    pub fn group(&self) -> u64 {
        self.founders.iter().fold(self.era, |group, founder| group ^ founder.id)
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Membership {
    #[prost(message, repeated, tag = "1")]
    members: Vec<Named>,
    /// One set; or two, while the members change.
    #[prost(message, repeated, tag = "2")]
    voters: Vec<Voters>,
}

#[derive(Clone, PartialEq, Message)]
struct Voters {
    #[prost(fixed64, repeated, tag = "1")]
    ids: Vec<u64>,
}

impl Membership {
    fn of(membership: &types::Membership) -> Self {
        let members = membership.nodes().map(|(_, member)| member.clone());
        let voters = membership.get_joint_config().iter();
        let voters = voters.map(|ids| Voters { ids: ids.iter().copied().collect() });
        Self { members: members.collect(), voters: voters.collect() }
    }

    fn read(self) -> Option<types::Membership> {
        if self.voters.is_empty() || self.voters.iter().any(|voters| voters.ids.is_empty()) {
            return None;
        }
        let members: BTreeMap<_, _> = self.members.into_iter().map(|m| (m.id, m)).collect();
        let voters = self.voters.into_iter().map(|voters| voters.ids.into_iter().collect());
        types::Membership::new(voters.collect(), members).ok()
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Meta {
    #[prost(message, required, tag = "1")]
    pub last: Position,
    #[prost(message, required, tag = "2")]
    membership: Membership,
    #[prost(message, required, tag = "3")]
    membership_entry: Position,
}

impl Meta {
    pub fn of(meta: &types::Meta) -> Self {
        Self {
            last: meta.last_log_id.map(Into::into).unwrap_or_default(),
            membership: Membership::of(meta.last_membership.membership()),
            membership_entry: meta.last_membership.log_id().map(Into::into).unwrap_or_default(),
        }
    }

    pub fn read(self) -> Option<types::Meta> {
        let (last, entry) = (self.last, self.membership_entry);
        let last_membership = StoredMembership::new(Some(entry.into()), self.membership.read()?);
        (entry.term <= last.term && entry.index <= last.index)
            .then(|| types::Meta { last_log_id: Some(last.into()), last_membership })
    }
}

#[derive(Clone, Message)]
pub(crate) struct Entry {
    #[prost(message, required, tag = "1")]
    pub position: Position,
    #[prost(uint32, tag = "2")]
    pub kind: u32,
    #[prost(bytes = "bytes", tag = "3")]
    pub body: Bytes,
}

impl Entry {
    const BLANK: u32 = 1;
    const COMMANDS: u32 = 2;
    const MEMBERSHIP: u32 = 3;

    pub fn of(entry: &types::Entry) -> Self {
        let (kind, body) = match &entry.payload {
            Payload::Blank => (Self::BLANK, Bytes::new()),
            Payload::Normal(batch) => (Self::COMMANDS, batch.0.clone()),
            Payload::Membership(new) => {
                (Self::MEMBERSHIP, Membership::of(new).encode_to_vec().into())
            }
        };
        Self { position: entry.log_id.into(), kind, body }
    }

    pub fn read(self) -> Option<types::Entry> {
        let payload = match self.kind {
            Self::BLANK => Payload::Blank,
            Self::COMMANDS => Payload::Normal(Batch::checked(self.body)?),
            Self::MEMBERSHIP => Payload::Membership(Membership::decode(self.body).ok()?.read()?),
            _ => return None,
        };
        Some(types::Entry { log_id: self.position.into(), payload })
    }
}

/// Asks a member who it is.
#[derive(Message)]
pub(crate) struct Hello {}

#[derive(Message)]
pub(crate) struct HelloReply {
    #[prost(message, required, tag = "1")]
    pub member: Named,
    #[prost(message, repeated, tag = "2")]
    pub founders: Vec<Named>,
    #[prost(uint64, tag = "3")]
    pub era: u64,
    /// Nobody has formatted its folder, so it is no reason to found a group.
    #[prost(bool, tag = "4")]
    pub is_volunteer: bool,
    /// The names of the members in its configuration, in order.
    #[prost(string, repeated, tag = "5")]
    pub configured: Vec<String>,
    /// See [`crate::StateMachine::is_cold`].
    #[prost(bool, tag = "6")]
    pub is_cold: bool,
}

impl HelloReply {
    pub fn charter(&self) -> Option<Charter> {
        (!self.founders.is_empty())
            .then(|| Charter { founders: self.founders.clone(), era: self.era })
    }
}

/// A leader has a member that is in no group join its own.
#[derive(Message)]
pub(crate) struct Invite {
    #[prost(fixed64, tag = "1")]
    pub to: u64,
    #[prost(message, required, tag = "2")]
    pub charter: Charter,
}

/// Asks the leader to hand over to the caller.
#[derive(Message)]
pub(crate) struct Claim {
    #[prost(string, tag = "1")]
    pub name: String,
}

/// A leader tells each member which of them is to follow it.
#[derive(Message)]
pub(crate) struct Succession {
    #[prost(message, required, tag = "1")]
    pub envelope: Envelope,
    #[prost(fixed64, tag = "2")]
    pub successor: u64,
    #[prost(message, optional, tag = "3")]
    pub last: Option<Position>,
}

/// Heads every other call.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Envelope {
    #[prost(fixed64, tag = "1")]
    pub group: u64,
    #[prost(fixed64, tag = "2")]
    pub to: u64,
    /// The sender's, for itself.
    #[prost(message, required, tag = "3")]
    pub vote: Vote,
}

#[derive(Message)]
pub(crate) struct Append {
    #[prost(message, required, tag = "1")]
    pub envelope: Envelope,
    #[prost(message, optional, tag = "2")]
    pub previous: Option<Position>,
    #[prost(message, repeated, tag = "3")]
    pub entries: Vec<Entry>,
    #[prost(message, optional, tag = "4")]
    pub committed: Option<Position>,
}

/// With neither a higher vote nor a conflict, the entries are on disk.
#[derive(Message)]
pub(crate) struct AppendReply {
    #[prost(message, optional, tag = "1")]
    pub higher_vote: Option<Vote>,
    /// The member does not have the previous entry.
    #[prost(bool, tag = "2")]
    pub conflict: bool,
    /// Some that it has.
    #[prost(message, repeated, tag = "3")]
    pub hints: Vec<Position>,
}

#[derive(Message)]
pub(crate) struct Canvass {
    #[prost(message, required, tag = "1")]
    pub envelope: Envelope,
    #[prost(message, optional, tag = "2")]
    pub last: Option<Position>,
    /// It asks only whether it would get the vote.
    #[prost(bool, tag = "3")]
    pub trial: bool,
    /// That of the leader which has named it as its successor.
    #[prost(message, optional, tag = "4")]
    pub named_by: Option<Vote>,
}

#[derive(Message)]
pub(crate) struct CanvassReply {
    #[prost(message, required, tag = "1")]
    pub vote: Vote,
    #[prost(bool, tag = "2")]
    pub granted: bool,
    #[prost(message, optional, tag = "3")]
    pub last: Option<Position>,
}

/// A piece of an image. An empty one ends it.
#[derive(Message)]
pub(crate) struct Piece {
    #[prost(message, required, tag = "1")]
    pub envelope: Envelope,
    #[prost(message, required, tag = "2")]
    pub meta: Meta,
    /// Tells one sending of an image from the leader's others.
    #[prost(uint64, tag = "3")]
    pub transfer: u64,
    #[prost(uint64, tag = "4")]
    pub number: u64,
    #[prost(bytes = "bytes", tag = "5")]
    pub bytes: Bytes,
    #[prost(fixed32, tag = "6")]
    pub checksum: u32,
}

#[derive(Message)]
pub(crate) struct PieceReply {
    /// The member's, once it wants no more pieces.
    #[prost(message, optional, tag = "1")]
    pub vote: Option<Vote>,
}

macro_rules! methods {
    ($($method:literal: $request:ty => $response:ty;)*) => {$(
        impl Request for $request {
            const PROTOCOL: &'static str = crate::PROTOCOL;
            const METHOD: &'static str = $method;
            type Response = $response;
        }
    )*};
}

methods! {
    "hello": Hello => HelloReply;
    "invite": Invite => ();
    "claim": Claim => ();
    "succession": Succession => ();
    "append": Append => AppendReply;
    "canvass": Canvass => CanvassReply;
    "piece": Piece => PieceReply;
}
