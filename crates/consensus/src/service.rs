//! Answering the other members.
//!
//! openraft trusts its input, and panics at what no leader would send, so that is refused here.

use std::fmt::Display;
use std::sync::Arc;

use howdah_rpc::{Call, Class, Exception, Request};
use openraft::raft::{AppendEntriesRequest, AppendError, TransferLeaderRequest, VoteRequest};
use openraft::rt::WatchReceiver;

use crate::Error;
use crate::file::{self, checksum};
use crate::image::Writer;
use crate::images::RECEIVED;
use crate::proposals::MAX_BATCH_BYTES;
use crate::running::Running;
use crate::types::{Meta, Snapshot};
use crate::wire::{
    self, Append, AppendReply, Canvass, CanvassReply, Claim, Envelope, Hello, Invite, Piece,
    PieceReply, Position, Succession,
};

/// No term or index gets so far, and sums of smaller ones cannot overflow.
const MAX_COUNT: u64 = 1 << 62;

pub(crate) struct Service {
    running: Arc<Running>,
    /// The image that is arriving. It stays locked while that is installed.
    arriving: tokio::sync::Mutex<Option<Arriving>>,
}

struct Arriving {
    /// The term, transfer and number of the next piece.
    next: (u64, u64, u64),
    meta: Meta,
    writer: Writer,
}

impl howdah_rpc::Service for Service {
    fn call(self: Arc<Self>, call: Call) {
        match call.method() {
            Hello::METHOD => call.answer(|Hello {}| {
                let Running { peers, machine, .. } = &*self.running;
                Ok(peers.identity.hello(&peers.settings, machine.is_cold()))
            }),
            Invite::METHOD => call.answer_later(|request| self.invite(request)),
            Claim::METHOD => call.answer_later(|Claim { name }| async move {
                self.running.hand_over(Some(&name)).await
            }),
            Succession::METHOD => call.answer_later(|request| self.succession(request)),
            Append::METHOD => call.answer_later(|request| self.append(request)),
            Canvass::METHOD => call.answer_later(|request| self.canvass(request)),
            Piece::METHOD => call.answer_later(|request| self.piece(request)),
            _ => call.refuse(),
        }
    }
}

fn failed(cause: impl Display) -> Exception {
    Class::IO.with(cause)
}

fn malformed() -> Exception {
    Class::ILLEGAL_ARGUMENT.with("no member would send this call")
}

/// Whether a member with this vote could have such an entry.
fn could_have(vote: wire::Vote, entry: Position) -> bool {
    entry.term <= vote.term && entry.index < MAX_COUNT
}

/// Whether one log could hold both.
fn agree(one: Position, other: Position) -> bool {
    (one.index > other.index || one.term <= other.term)
        && (other.index > one.index || other.term <= one.term)
}

impl Service {
    pub fn new(running: Arc<Running>) -> Self {
        Self { running, arriving: None.into() }
    }

    /// Gives the sender's vote, if the call is for this very member, from another of its group.
    /// It need not know the sender, which may have joined since this member last heard.
    fn admit(&self, Envelope { group, to, vote }: Envelope) -> Result<wire::Vote, Exception> {
        let identity = &self.running.peers.identity;
        let me = &identity.me;
        let refusal = if to != me.id {
            "has a folder other than the one that the caller's group knows"
        } else if identity.charter().is_none() {
            "has not joined the group yet"
        } else if group != identity.group() {
            "is in another group"
        } else if vote.member == me.id {
            "has a copy of the caller's folder"
        } else {
            return if (1..MAX_COUNT).contains(&vote.term) { Ok(vote) } else { Err(malformed()) };
        };
        Err(failed(format_args!("{} {refusal}", me.name)))
    }

    async fn invite(self: Arc<Self>, Invite { to, charter }: Invite) -> Result<(), Exception> {
        let identity = &self.running.peers.identity;
        if to != identity.me.id || charter.founders.is_empty() {
            return Err(malformed());
        }
        identity.join(&self.running.log, charter.clone()).await.map_err(failed)?;
        (identity.charter() == Some(&charter)).ok_or_else(|| failed("it is in another group"))
    }

    async fn succession(self: Arc<Self>, succession: Succession) -> Result<(), Exception> {
        let (vote, last) = (self.admit(succession.envelope)?, succession.last.map(Into::into));
        let request = TransferLeaderRequest::new(vote.into(), succession.successor, last);
        self.running.raft.handle_transfer_leader(request).await.map_err(failed)?.map_err(failed)
    }

    async fn append(self: Arc<Self>, append: Append) -> Result<AppendReply, Exception> {
        let (vote, mut last) = (self.admit(append.envelope)?, append.previous);
        if !vote.won || !last.iter().chain(&append.committed).all(|entry| could_have(vote, *entry))
        {
            return Err(malformed());
        }
        let mut positions = last.into_iter().chain(append.entries.iter().map(|it| it.position));
        self.check_history(vote, positions.clone().chain(append.committed))?;
        if append.committed.is_some_and(|known| !positions.all(|entry| agree(known, entry))) {
            return Err(malformed());
        }
        let entries = append.entries.into_iter().map(|entry| {
            let (this, before) = (entry.position, last.replace(entry.position));
            let follows = before.map_or(this.index == 0, |it| {
                it.index.checked_add(1) == Some(this.index) && this.term >= it.term
            });
            let fits = follows && could_have(vote, this) && entry.body.len() <= MAX_BATCH_BYTES;
            entry.read().filter(|_| fits)
        });
        let request = AppendEntriesRequest {
            vote: vote.into(),
            prev_log_id: append.previous.map(Into::into),
            entries: entries.collect::<Option<_>>().ok_or_else(malformed)?,
            leader_commit: append.committed.map(Into::into),
        };
        let mut reply = AppendReply::default();
        match self.running.raft.append_entries(request).await.map_err(failed)? {
            Ok(_) => {}
            Err(AppendError::HigherVote(vote)) => reply.higher_vote = Some(vote.into()),
            Err(AppendError::Conflict { hint, .. }) => {
                reply.conflict = true;
                reply.hints =
                    hint.into_iter().flat_map(|hint| hint.log_ids).map(Into::into).collect();
            }
        }
        Ok(reply)
    }

    /// Ends this member if the leader lacks what it knows to be committed. Raft cannot mend that, and the
    /// two would hold different states for good.
    fn check_history(
        &self,
        vote: wire::Vote,
        mut entries: impl Iterator<Item = Position>,
    ) -> Result<(), Exception> {
        let committed = {
            let metrics = self.running.raft.metrics();
            let now = metrics.borrow_watched();
            [now.local_committed, now.cluster_committed]
                .map(|known| known.filter(|_| vote.term >= now.current_term).map(Position::from))
        };
        if entries.all(|entry| committed.iter().flatten().all(|known| agree(*known, entry))) {
            return Ok(());
        }
        Err(failed(self.running.health.fail(Error::Settings(format!(
            "{} holds changes that the active member lacks, so some member was started on an old \
             copy of its folder. Keep this folder, and see the manual on failures",
            self.running.images.store.path().display()
        )))))
    }

    async fn canvass(self: Arc<Self>, canvass: Canvass) -> Result<CanvassReply, Exception> {
        let vote = self.admit(canvass.envelope)?;
        if vote.won || canvass.last.is_some_and(|last| !could_have(vote, last)) {
            return Err(malformed());
        }
        let mut request = VoteRequest::new(vote.into(), canvass.last.map(Into::into));
        request.leadership_transfer_from = canvass.named_by.map(Into::into);
        let reply = if canvass.trial {
            self.running.raft.pre_vote(request).await
        } else {
            self.running.raft.vote(request).await
        };
        let reply = reply.map_err(failed)?;
        let last = reply.last_log_id.map(Into::into);
        Ok(CanvassReply { vote: reply.vote.into(), granted: reply.vote_granted, last })
    }

    async fn piece(self: Arc<Self>, piece: Piece) -> Result<PieceReply, Exception> {
        let (vote, last) = (self.admit(piece.envelope)?, piece.meta.last);
        let sound = vote.won && could_have(vote, last) && checksum(&piece.bytes) == piece.checksum;
        let meta = piece.meta.read().filter(|_| sound).ok_or_else(malformed)?;
        self.check_history(vote, [last].into_iter())?;
        // Loading a large image outlasts the call. The leader then tries again until it is told,
        // at a first piece, that the image is no longer needed.
        let mut arriving =
            self.arriving.try_lock().map_err(|_| failed("it is busy with an image"))?;
        let (term, applied) = {
            let metrics = self.running.raft.metrics();
            let now = metrics.borrow_watched();
            (now.current_term, now.last_applied)
        };
        // openraft looks for the file only if the sender is current and the image is news.
        if vote.term >= term && meta.last_log_id > applied {
            let this = (vote.term, piece.transfer, piece.number);
            let writer = arriving
                .take_if(|image| piece.number == 0 || image.next == this && image.meta == meta);
            if writer.is_none() && piece.number != 0 {
                return Err(failed("a piece of an image came out of turn"));
            }
            let writer = writer.filter(|_| piece.number != 0).map(|image| image.writer);
            if let Some(writer) = self.write(writer, meta.clone(), piece.bytes).await? {
                *arriving = Some(Arriving { next: (this.0, this.1, this.2 + 1), meta, writer });
                return Ok(PieceReply { vote: None });
            }
        }
        let installed = self
            .running
            .raft
            .install_full_snapshot(vote.into(), Snapshot { meta, snapshot: () })
            .await;
        if arriving.is_none() {
            let discarded = self.running.images.store.finish(|store| {
                file::discard(&**store, RECEIVED);
                Ok(())
            });
            discarded.await.map_err(failed)?;
        }
        Ok(PieceReply { vote: Some(installed.map_err(failed)?.vote.into()) })
    }

    /// Writes one piece. Gives the writer back, unless the file is now whole and synced.
    async fn write(
        &self,
        writer: Option<Writer>,
        meta: Meta,
        bytes: bytes::Bytes,
    ) -> Result<Option<Writer>, Exception> {
        let written = self.running.images.store.finish(move |store| {
            let write = || {
                let mut writer =
                    writer.map_or_else(|| Writer::create(store, RECEIVED, &meta), Ok)?;
                writer.fill(|image| image.write_all(&bytes))?;
                if bytes.is_empty() { writer.finish().map(|_| None) } else { Ok(Some(writer)) }
            };
            write().inspect_err(|_| file::discard(&**store, RECEIVED))
        });
        written.await.map_err(|error| {
            tracing::warn!(
                "the leader's image was not saved, and will be sent again: {}",
                error.summary()
            );
            failed(error.summary())
        })
    }
}
