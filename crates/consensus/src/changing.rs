//! Changing who is in the group, and who leads it. Only the leader does.
//!
//! A newcomer first gets the log without a vote. Once it has caught up, the old voters and the new
//! decide together for one entry, and after that the new ones alone. So at every moment a majority
//! holds all that was committed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use howdah_ha::proto;
use howdah_rpc::{Class, Exception};
use openraft::rt::WatchReceiver;
use openraft::{ChangeMembers, Instant as _, LogIdOptionExt};
use tokio::time::{Instant, sleep, timeout};

use crate::leading::{HEARTBEAT, SILENCE};
use crate::running::Running;
use crate::wire::{Hello, Invite, Named};

const POLL: Duration = Duration::from_millis(10);
/// A stop has little time to find an heir.
const GREETING_TIME: Duration = Duration::from_millis(200);
pub(crate) const COLD: &str = "is still starting, and could not serve yet; try again later";
const TENDING_INTERVAL: Duration = Duration::from_millis(500);
/// A newcomer that is silent for so long, or takes longer than the next to catch up, is dropped.
const NEWCOMER_SILENCE: Duration = Duration::from_secs(10);
const CATCH_UP_TIME: Duration = Duration::from_secs(3600);

type Result<T = ()> = std::result::Result<T, Exception>;

impl Running {
    /// Each with whether it votes.
    pub fn members(&self) -> Vec<(Named, bool)> {
        let stored = self.raft.server_metrics().borrow_watched().membership_config.clone();
        let votes = |id| stored.voter_ids().any(|voter| voter == id);
        stored.nodes().map(|(id, member)| (member.clone(), votes(*id))).collect()
    }

    /// For the leader: how many entries a member lacks, if it has answered lately.
    pub fn lag(&self, id: u64) -> Option<u64> {
        let metrics = self.raft.metrics();
        let now = metrics.borrow_watched();
        let heard = || Some((*now.heartbeat.as_ref()?.get(&id)?)?.into_inner().elapsed());
        let has = now.replication.as_ref()?.get(&id)?.next_index();
        (id == now.id || heard()? < SILENCE)
            .then(|| now.last_log_index.map_or(0, |last| last + 1).saturating_sub(has))
    }

    /// With this member first.
    pub fn describe_members(&self) -> Vec<proto::Member> {
        let mut members = self.members();
        let me = self.peers.identity.me.id;
        members.sort_by_key(|(member, _)| (member.id != me, member.name.clone()));
        let describe = |(member, votes): (Named, bool)| proto::Member {
            address: self.peers.address(&member),
            is_joining: Some(!votes),
            behind_entries: self.lag(member.id),
            name: member.name,
        };
        members.into_iter().map(describe).collect()
    }

    pub fn check_leads(&self) -> Result {
        self.leads().ok_or_else(|| self.standby())
    }

    /// Returns once the member of this name leads; or with none, any other.
    pub async fn hand_over(&self, name: Option<&str>) -> Result {
        self.check_leads()?;
        let (me, mut heirs) = (self.peers.identity.me.id, self.members());
        heirs.retain(|(member, votes)| {
            *votes && name.map_or(member.id != me, |it| it == member.name)
        });
        if heirs.is_empty() {
            return Err(Class::IO.with(match name {
                Some(name) => format!("{name} is not a voting member of the group"),
                None => "the group has no other member".into(),
            }));
        }
        let fitness = async |(member, _): &(Named, bool)| {
            let lag = self.lag(member.id)?;
            let reply = timeout(GREETING_TIME, self.peers.call(member, &Hello {})).await;
            let is_cold = reply.ok().and_then(|reply| Some(reply.ok()?.is_cold));
            Some((is_cold.is_none_or(|is_cold| is_cold), is_cold, lag, member.id))
        };
        let fitness = join_all(Vec::from_iter(heirs.iter().map(fitness))).await;
        let Some((_, is_cold, _, heir)) = fitness.into_iter().flatten().min() else {
            let name = name.unwrap_or("every other member");
            return Err(Class::IO.with(format_args!("{name} is out of reach; start it first")));
        };
        if heir == me {
            return Ok(());
        }
        if let Some(name) = name.filter(|_| is_cold == Some(true) && !self.machine.is_cold()) {
            return Err(Class::IO.with(format_args!("{name} {COLD}")));
        }
        // Nothing is served during the handover, so it begins only with an heir that is ready.
        timeout(SILENCE, self.catch_up(heir)).await.unwrap_or_else(|_| {
            Err(Class::IO.with("the member is still catching up; try again later"))
        })?;
        self.raft.trigger().transfer_leader(heir).await.map_err(|_| self.standby())?;
        let mut server = self.raft.server_metrics();
        let taken = server.wait_until(|now| now.current_leader == Some(heir));
        match timeout(SILENCE, taken).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(Class::IO.with("the member did not take over in time; its log may say why")),
        }
    }

    /// Makes the group's members just these.
    pub async fn change_members(&self, asked: Vec<proto::Member>) -> Result {
        let refusal = |cause: String| Class::IO.with(format_args!("{cause}. Nothing was changed"));
        howdah_ha::check_size(asked.len())
            .map_err(|accepted| refusal(format!("a group has {accepted}")))?;
        let _alone = self.changing.lock().await;
        self.confirm_leadership().await.map_err(|_| self.standby())?;
        let (known, mut wanted, mut absent) = (self.members(), Vec::<Named>::new(), Vec::new());
        for proto::Member { name, address, .. } in asked {
            let id = match self.peers.greet(&address).await {
                Ok(reply) if known.iter().any(|(member, _)| member.id == reply.member.id) => {
                    reply.member.id
                }
                Ok(reply) if reply.member.name != name => {
                    let found = reply.member.name;
                    return Err(refusal(format!("{address} is {found}, not {name}")));
                }
                Ok(reply) => reply.member.id,
                // One that is down may stay, but none can join so.
                Err(error) => {
                    absent.push(name.clone());
                    let stays = known.iter().find(|(member, votes)| *votes && member.name == name);
                    stays.ok_or_else(|| refusal(format!("start {name} first: {error}")))?.0.id
                }
            };
            if let Some(twin) = wanted.iter().find(|other| other.id == id || other.name == name) {
                return Err(refusal(format!(
                    "{} and {name} have one name, one address, or copies of one folder",
                    twin.name
                )));
            }
            wanted.push(Named { name, id, address });
        }
        if absent.len() * 2 >= wanted.len() {
            return Err(refusal(format!("without {} there is no majority", absent.join(" and "))));
        }
        self.change_to(wanted).await
    }

    /// For the holder of `changing`.
    async fn change_to(&self, wanted: Vec<Named>) -> Result {
        let known = self.members();
        if known.len() == wanted.len()
            && wanted.iter().all(|it| known.contains(&(it.clone(), true)))
        {
            return Ok(());
        }
        let votes = |id| known.iter().any(|(member, votes)| member.id == id && *votes);
        let newcomers = Vec::from_iter(wanted.iter().filter(|member| !votes(member.id)));
        let blame = |member: &Named, cause: &dyn std::fmt::Display| {
            Class::IO.with(format_args!("{} cannot join: {cause}", member.name))
        };
        for member in &newcomers {
            let charter = self.peers.identity.charter().cloned().unwrap_or_default();
            let invited = self.peers.call(member, &Invite { to: member.id, charter }).await;
            invited.map_err(|error| blame(member, &format_args!("{error}; empty its folder")))?;
        }
        let nodes = BTreeMap::from_iter(wanted.iter().map(|member| (member.id, member.clone())));
        self.commit(ChangeMembers::SetNodes(nodes), true).await?;
        for member in newcomers {
            let caught_up = tokio::select! {
                biased;
                caught_up = self.catch_up(member.id) => caught_up,
                () = self.falls_silent(member) => Err(blame(member, &"it has stopped answering")),
                () = sleep(CATCH_UP_TIME) => Err(blame(member, &"it does not catch up; see its log")),
            };
            caught_up?;
        }
        // Reads must have begun to ask the others before those can do without this member.
        while wanted.len() > 1 && self.machine.status().leads_alone.load(SeqCst) {
            sleep(POLL).await;
        }
        let ids = wanted.iter().map(|member| member.id).collect();
        self.commit(ChangeMembers::ReplaceAllVoters(ids), false).await?;
        let names = Vec::from_iter(wanted.iter().map(|member| member.name.as_str()));
        tracing::info!("the members are now {}", names.join(", "));
        Ok(())
    }

    async fn commit(&self, change: ChangeMembers<u64, Named>, keeps_leavers: bool) -> Result {
        let deposed = async {
            while self.leads() {
                sleep(HEARTBEAT).await;
            }
        };
        tokio::select! {
            biased;
            Ok(_) = self.raft.change_membership(change, keeps_leavers) => Ok(()),
            () = timeout(SILENCE * 4, deposed).map(drop) => Err(self.standby()),
        }
    }

    /// Returns once a member has all that the log held a moment ago.
    async fn catch_up(&self, id: u64) -> Result {
        let progress = || {
            let metrics = self.raft.metrics();
            let now = metrics.borrow_watched();
            let has = now.replication.as_ref().and_then(|all| *all.get(&id)?);
            (has.index(), now.last_log_index)
        };
        loop {
            let (began, goal) = (Instant::now(), progress().1);
            while progress().0 < goal {
                self.check_leads()?;
                sleep(POLL).await;
            }
            if began.elapsed() < SILENCE {
                return Ok(());
            }
        }
    }

    async fn falls_silent(&self, member: &Named) {
        let mut heard = Instant::now();
        while heard.elapsed() < NEWCOMER_SILENCE {
            sleep(TENDING_INTERVAL).await;
            match self.peers.call(member, &Hello {}).await {
                Ok(reply) if reply.member.id == member.id => heard = Instant::now(),
                Ok(_) => return,
                Err(_) => {}
            }
        }
    }

    /// Finishes a change that was cut short, and replaces members that have come back with other
    /// folders. It never returns.
    pub async fn tend(&self) {
        let (mut server, mut logged) = (self.raft.server_metrics(), None);
        loop {
            let is_needed = server.wait_until(|now| now.membership_config.nodes().count() > 1);
            let _ = is_needed.await;
            sleep(TENDING_INTERVAL).await;
            let _alone = self.changing.lock().await;
            if !self.leads() {
                continue;
            }
            let failure = self.tend_once().await.err().filter(|error| !error.is(Class::STANDBY));
            if let Some(failure) = failure.as_ref().filter(|_| failure != logged) {
                tracing::warn!("{failure}");
            }
            logged = failure;
        }
    }

    async fn tend_once(&self) -> Result {
        let stored = self.raft.server_metrics().borrow_watched().membership_config.clone();
        if let [_, new] = &stored.membership().get_joint_config()[..] {
            return self.commit(ChangeMembers::ReplaceAllVoters(new.clone()), false).await;
        }
        let learners = BTreeSet::from_iter(stored.membership().non_write_voter_ids());
        if !learners.is_empty() {
            return self.commit(ChangeMembers::RemoveNodes(learners), false).await;
        }
        let mut wanted = Vec::from_iter(stored.nodes().map(|(_, member)| member.clone()));
        for member in &mut wanted {
            // This also gives a member that has a new address its link.
            let address = self.peers.address(member);
            if self.lag(member.id).is_none()
                && let Ok(reply) = self.peers.call(member, &Hello {}).await
                && reply.member.name == member.name
                && stored.nodes().all(|(id, _)| *id != reply.member.id)
                && reply.charter().is_none_or(|it| Some(&it) == self.peers.identity.charter())
            {
                tracing::info!(
                    "{} has another folder, and will be brought up to date",
                    member.name
                );
                *member = Named { address, ..reply.member };
            }
        }
        self.change_to(wanted).await
    }
}
