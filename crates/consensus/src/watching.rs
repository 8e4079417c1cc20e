//! What a member does while it follows: it watches the leader, and the rest if there is none.
//!
//! Raft's timer takes seconds to give up on a leader, because silence proves nothing. A refused
//! connection proves that the process is gone, so then the election is held at once. It starts
//! with a trial, which fails if a majority still hears the leader, so a mistake does no harm.

use std::io::ErrorKind;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use howdah_rpc::ClientError;
use openraft::Instant;
use openraft::raft::TransferLeaderRequest;
use openraft::rt::WatchReceiver;
use tokio::time::{sleep, timeout};

use crate::leading::{HEARTBEAT, SILENCE};
use crate::peers::Peers;
use crate::running::Running;
use crate::types::is_alone;
use crate::wire::{Hello, Named};
use crate::{Disk, Error};

/// A heartbeat is overdue after this long.
const OVERDUE: Duration = Duration::from_millis(HEARTBEAT.as_millis() as u64 * 3 / 2);
/// Members stand one after another, so that they seldom split the vote.
const TURN: Duration = Duration::from_millis(60);
const SURVEY_INTERVAL: Duration = Duration::from_millis(500);

impl Running {
    /// The leader, if this member has heard from it lately, and how long ago.
    pub fn leader(&self) -> Option<(Named, Duration)> {
        let server = self.raft.server_metrics();
        let now = server.borrow_watched();
        let leader = now.membership_config.membership().get_node(&now.current_leader?)?;
        let silence = now.last_leader_contact?.into_inner().elapsed();
        (leader.id != now.id && silence < SILENCE).then(|| (leader.clone(), silence))
    }

    /// Calls an election whenever the leader's process has gone. It never returns.
    pub async fn watch_leader(&self) {
        let (mut server, me) = (self.raft.server_metrics(), self.peers.identity.me.id);
        loop {
            let follows = server.wait_until(|now| !now.state.is_leader());
            let Ok(now) = follows.await else { return std::future::pending().await };
            let (vote, members) = (now.vote, now.membership_config.membership());
            let (leader, place) =
                (vote.leader_id.voted_for, members.voter_ids().position(|voter| voter == me));
            let silence = now.last_leader_contact.map(|heard| heard.into_inner().elapsed());
            if let Some(left) = silence.and_then(|silence| OVERDUE.checked_sub(silence)) {
                sleep(left + Duration::from_millis(1)).await;
                continue;
            }
            // The founders of a group all stand at once, and so split the first vote.
            let is_vacant = match members.get_node(&leader) {
                _ if vote.leader_id.term == 1 && !vote.committed => true,
                Some(leader) if leader.id != me => self.is_gone(leader).await,
                _ => false,
            };
            let Some(place) = place.filter(|_| is_vacant) else {
                sleep(TURN).await;
                continue;
            };
            // This ends the time in which it would refuse its vote to any other.
            let _ =
                self.raft.handle_transfer_leader(TransferLeaderRequest::new(vote, !me, None)).await;
            let count = members.voter_ids().count();
            sleep(TURN * place as u32).await;
            if server.borrow_watched().vote == vote {
                let _ = self.raft.trigger().elect(true).await;
            }
            sleep(TURN * (count - place) as u32).await;
        }
    }

    async fn is_gone(&self, member: &Named) -> bool {
        match timeout(SILENCE, self.peers.call(member, &Hello {})).await {
            Ok(Ok(reply)) => reply.member.id != member.id,
            Ok(Err(ClientError::Connect { cause, .. })) => {
                cause.kind() == ErrorKind::ConnectionRefused
            }
            _ => false,
        }
    }

    /// While there is no leader, keeps a note of why. It returns only to end the member.
    pub async fn survey(&self) -> Error {
        let (mut server, me) = (self.raft.server_metrics(), self.peers.identity.me.id);
        let mut led = tokio::time::Instant::now();
        loop {
            let _ =
                server.wait_until(|now| !is_alone(now.membership_config.membership(), me)).await;
            sleep(SURVEY_INTERVAL).await;
            let era = timeout(SILENCE, check_era(&self.peers, &*self.images.store));
            if self.leads() || self.leader().is_some() {
                led = tokio::time::Instant::now();
                self.peers.note_obstacle(String::new(), false);
                // One that does not follow may have been made a new group while out of reach.
                let strays = |(member, _): &(Named, bool)| self.lag(member.id).is_none();
                if self.leads()
                    && self.members().iter().any(strays)
                    && let Ok(Err(error)) = era.await
                {
                    return error;
                }
                continue;
            }
            match tokio::join!(biased; era, self.why_no_leader()) {
                (Ok(Err(error)), _) => return error,
                (_, why) => self.peers.note_obstacle(why, led.elapsed() > SILENCE * 3),
            }
        }
    }

    async fn why_no_leader(&self) -> String {
        let (me, admin) = (self.peers.identity.me.id, self.peers.settings.admin_command);
        let mut voters = self.members();
        voters.retain(|(_, votes)| *votes);
        let greetings = Vec::from_iter(voters.iter().map(async |(member, _)| {
            let reply = timeout(SILENCE, self.peers.call(member, &Hello {})).await;
            member.id == me || matches!(reply, Ok(Ok(reply)) if reply.member.id == member.id)
        }));
        let answers = join_all(greetings).await;
        let lost = voters.iter().zip(answers).filter(|(_, answers)| !answers);
        let mut lost = Vec::from_iter(lost.map(|((member, _), _)| member.name.as_str()));
        lost.sort();
        match voters.len() {
            _ if voters.iter().all(|(member, _)| member.id != me) => {
                format!("is not a member of its group; to add it, run `{admin} -refreshMembers`")
            }
            count if lost.len() * 2 < count => "cannot find a leader, though a majority answers; \
                 an election is under way, or it has been removed from the group"
                .into(),
            count => format!(
                "has no majority: of {count} members, {} cannot be reached or have lost their \
                 folders. Nothing is served until {} are back; if they are lost for good, see \
                 the manual on failures",
                lost.join(" and "),
                count / 2 + 1
            ),
        }
    }
}

/// Fails if another member has been made a new group, for this one must not live on beside that.
pub(crate) async fn check_era(peers: &Peers, disk: &dyn Disk) -> Result<(), Error> {
    let Some(own) = peers.identity.charter() else { return Ok(()) };
    // One that is silent must not hold up the others' answers.
    let greet =
        async |(name, address): &(String, String)| (name.clone(), peers.greet(address).await);
    let mut greetings = FuturesUnordered::new();
    for member in peers.settings.members.iter().filter(|(name, _)| *name != peers.settings.name) {
        greetings.push(greet(member));
    }
    while let Some((name, reply)) = greetings.next().await {
        if reply.is_ok_and(|reply| reply.era > own.era && reply.member.name == name) {
            return Err(Error::Settings(format!(
                "{name} has been made a new group, from a backup or after the loss of a majority, and \
                 {} is of the old one; move that folder away, and start this member again",
                disk.path().display()
            )));
        }
    }
    Ok(())
}
