//! Calling the other members.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use howdah_conf::Configuration;
use howdah_rpc::net::Network;
use howdah_rpc::{Class, Client, ClientError, Request};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};

use crate::file::checksum;
use crate::forming::Identity;
use crate::image::{IMAGES, Reader};
use crate::images::Images;
use crate::types::{Meta, Snapshot, Types, Vote};
use crate::wire::{self, Append, Canvass, Envelope, Hello, HelloReply, Named, Piece, Succession};
use crate::{Error, Settings, lock};

const CALL_TIME: Duration = Duration::from_secs(3);

pub(crate) type Greeting = Result<HelloReply, ClientError>;

/// The way to one other member.
struct Link {
    member: Named,
    /// For the address that the group has for it, and the one that is configured. Either may be
    /// the older, so they take turns after a failure.
    clients: Vec<Client>,
    turn: AtomicUsize,
    /// How the last call failed, if it did. Only changes are logged.
    failure: Mutex<Option<String>>,
    transfers: AtomicU64,
}

impl Link {
    fn client(&self) -> Option<&Client> {
        self.clients.get(self.turn.load(Relaxed) % self.clients.len().max(1))
    }
}

#[derive(Clone)]
pub(crate) struct Peers {
    pub identity: Arc<Identity>,
    pub settings: Arc<Settings>,
    pattern: Arc<Client>,
    links: Arc<Mutex<BTreeMap<u64, Arc<Link>>>>,
    /// What kept this member from having a leader, when it last looked.
    obstacle: Arc<Mutex<(String, bool)>>,
    images: Arc<Images>,
}

impl Peers {
    pub fn new(
        conf: &Configuration,
        settings: Settings,
        network: Arc<dyn Network>,
        identity: Arc<Identity>,
        images: Arc<Images>,
    ) -> Result<Self, Error> {
        let caller = howdah_rpc::Identity::new("howdah", u128::from(settings.seed) << 64 | 1);
        let pattern = Client::new(conf, network, "", caller);
        let pattern = pattern.map_err(|error| Error::Settings(error.to_string()))?;
        let (pattern, links, obstacle) =
            (pattern.with_timeout(CALL_TIME).into(), Arc::default(), Arc::default());
        Ok(Self { identity, settings: settings.into(), pattern, links, obstacle, images })
    }

    /// A client of its own, for whoever is at an address.
    pub fn at(&self, address: &str) -> Client {
        self.pattern.to(address)
    }

    fn link(&self, member: &Named) -> Arc<Link> {
        let mut links = lock(&self.links);
        if let Some(link) = links.get(&member.id).filter(|link| link.member == *member) {
            return link.clone();
        }
        let configured = self.settings.members.iter().filter(|(name, _)| *name == member.name);
        let mut addresses = Vec::from_iter(configured.map(|(_, address)| address));
        addresses.extend(Some(&member.address).filter(|address| !address.is_empty()));
        addresses.dedup();
        let clients = addresses.into_iter().rev().map(|address| self.at(address)).collect();
        let (turn, failure, transfers) = Default::default();
        let link = Arc::new(Link { member: member.clone(), clients, turn, failure, transfers });
        links.insert(member.id, link.clone());
        link
    }

    /// Where a member seems to be. It is empty if nothing says.
    pub fn address(&self, member: &Named) -> String {
        self.link(member).client().map_or("", Client::address).into()
    }

    /// Calls a member, or whoever now has its address.
    pub async fn call<R: Request>(
        &self,
        member: &Named,
        request: &R,
    ) -> Result<R::Response, ClientError> {
        let link = self.link(member);
        let turn = link.turn.load(Relaxed);
        let reply = match link.client() {
            Some(client) => client.call(request).await,
            None => Err(Class::IO.with("the configuration has no address for it").into()),
        };
        if reply.is_err() {
            link.turn.store(turn.wrapping_add(1), Relaxed);
        }
        reply
    }

    /// Asks the others of the configuration, all at once. Gives their names and addresses too.
    pub async fn greet_configured(&self) -> Vec<(&String, &String, Greeting)> {
        let others = self.settings.members.iter().filter(|(name, _)| *name != self.settings.name);
        let others = Vec::from_iter(others);
        let greetings = Vec::from_iter(others.iter().map(|(_, address)| self.greet(address)));
        let greetings = join_all(greetings).await;
        others
            .into_iter()
            .zip(greetings)
            .map(|((name, address), reply)| (name, address, reply))
            .collect()
    }

    pub async fn greet(&self, address: &str) -> Greeting {
        self.at(address).call(&Hello {}).await
    }

    /// `obstacle` goes on from this member's name. With `warns`, it is logged once.
    pub fn note_obstacle(&self, obstacle: String, warns: bool) {
        let (noted, is_logged) = &mut *lock(&self.obstacle);
        *is_logged &= *noted == obstacle;
        if warns && !std::mem::replace(is_logged, true) {
            tracing::warn!("{} {obstacle}", self.identity.me.name);
        }
        *noted = obstacle;
    }

    pub fn obstacle(&self) -> String {
        lock(&self.obstacle).0.clone()
    }
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, _: u64, member: &Named) -> Peer {
        Peer { peers: self.clone(), link: self.link(member) }
    }
}

pub(crate) struct Peer {
    peers: Peers,
    link: Arc<Link>,
}

fn unreachable(cause: impl Display) -> Unreachable<Types> {
    Unreachable::new(&io::Error::other(cause.to_string()))
}

impl Peer {
    fn envelope(&self, vote: Vote) -> Envelope {
        Envelope { group: self.peers.identity.group(), to: self.link.member.id, vote: vote.into() }
    }

    async fn call<R: Request>(&self, request: &R) -> Result<R::Response, Unreachable<Types>> {
        // The group may have learnt a new address since this was made.
        let link = lock(&self.peers.links).get(&self.link.member.id).unwrap_or(&self.link).clone();
        let (name, reply) = (&link.member.name, self.peers.call(&link.member, request).await);
        let failure = reply.as_ref().err().map(ToString::to_string);
        if std::mem::replace(&mut *lock(&link.failure), failure.clone()) != failure {
            match failure {
                Some(failure) => tracing::warn!("cannot work with {name}: {failure}"),
                None => tracing::info!("working with {name} again"),
            }
        }
        reply.map_err(unreachable)
    }

    async fn canvass(
        &self,
        request: VoteRequest<Types>,
        trial: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let (envelope, last) = (self.envelope(request.vote), request.last_log_id.map(Into::into));
        let named_by = request.leadership_transfer_from.map(Into::into);
        let reply = self.call(&Canvass { envelope, last, trial, named_by }).await?;
        Ok(VoteResponse::new(Vote::from(reply.vote), reply.last.map(Into::into), reply.granted))
    }

    /// Sends an image chunk by chunk, and gives the member's vote.
    async fn send_image(&self, vote: Vote, meta: &Meta) -> Result<Vote, Unreachable<Types>> {
        let (images, meta) = (&self.peers.images, wire::Meta::of(meta));
        let (index, transfer) = (meta.last.index, self.link.transfers.fetch_add(1, Relaxed));
        let unreadable = |error: Error| {
            let name = &self.link.member.name;
            tracing::warn!("a new image will be taken for {name}: {}", error.summary());
            images.renew();
            unreachable(error)
        };
        let opened =
            images.store.finish(move |store| Reader::open(&**store, &IMAGES.name(index), index));
        let mut reader = opened.await.map_err(unreadable)?.0;
        let mut piece = Piece { envelope: self.envelope(vote), meta, transfer, ..Piece::default() };
        loop {
            let read =
                images.store.finish(|_| Ok((Bytes::copy_from_slice(reader.next_chunk()?), reader)));
            (piece.bytes, reader) = read.await.map_err(unreadable)?;
            piece.checksum = checksum(&piece.bytes);
            match self.call(&piece).await?.vote {
                Some(vote) => return Ok(vote.into()),
                None if piece.bytes.is_empty() => {
                    return Err(unreachable("the image was not taken"));
                }
                None => piece.number += 1,
            }
        }
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = ();

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let append = Append {
            envelope: self.envelope(request.vote),
            previous: request.prev_log_id.map(Into::into),
            entries: request.entries.iter().map(wire::Entry::of).collect(),
            committed: request.leader_commit.map(Into::into),
        };
        let reply = self.call(&append).await?;
        Ok(match (reply.higher_vote.map(Vote::from), reply.conflict, request.prev_log_id) {
            (None, false, _) => Ok(request.last_log_id()),
            (Some(vote), ..) if vote > request.vote => Err(AppendError::HigherVote(vote)),
            (None, true, Some(log_id)) => {
                let hint = ConflictHint::new(reply.hints.into_iter().map(Into::into).collect());
                Err(AppendError::Conflict { log_id, hint: Some(hint) })
            }
            _ => return Err(unreachable("the reply does not fit the call").into()),
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(request, true).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let (envelope, successor) = (self.envelope(*request.from_leader()), *request.to_node_id());
        let last = request.last_log_id().copied().map(Into::into);
        Ok(Ok(self.call(&Succession { envelope, successor, last }).await?))
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        image: Snapshot,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            biased;
            closed = cancelled => Err(closed.into()),
            vote = self.send_image(vote, &image.meta) => Ok(SnapshotResponse::new(vote?)),
        }
    }
}
