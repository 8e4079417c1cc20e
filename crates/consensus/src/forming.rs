//! How a member comes to be in a group, and how members know each other afterwards.
//!
//! A group is known by its charter. It forms when every configured member has told its id and
//! none has a group. Later members are invited by the leader. A member joins once, durably, before
//! it votes. So two groups can never both have its vote, and a folder that was emptied, having a
//! new id, counts for nothing until the group has brought it up to date.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openraft::errors::{InitializeError, RaftError};

use crate::leading::SILENCE;
use crate::log::Log;
use crate::member::Member;
use crate::peers::Peers;
use crate::types::Raft;
use crate::wire::{Charter, HelloReply, Named};
use crate::{Error, Settings};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Who a member is.
pub(crate) struct Identity {
    pub me: Named,
    is_volunteer: bool,
    charter: OnceLock<Charter>,
    joining: tokio::sync::Mutex<()>,
}

impl Identity {
    pub fn new(settings: &Settings, member: &Member) -> Arc<Self> {
        let me = Named { name: settings.name.clone(), id: member.id, address: String::new() };
        let charter = match member.founders.clone() {
            founders if founders.is_empty() => OnceLock::new(),
            founders => Charter { founders, era: member.era }.into(),
        };
        Arc::new(Self { me, is_volunteer: member.is_volunteer, charter, joining: ().into() })
    }

    /// There is none until it has joined a group.
    pub fn charter(&self) -> Option<&Charter> {
        self.charter.get()
    }

    pub fn group(&self) -> u64 {
        self.charter().map_or(0, Charter::group)
    }

    pub fn hello(&self, settings: &Settings, is_cold: bool) -> HelloReply {
        let configured = settings.names().into_iter().map(Into::into).collect();
        let Charter { founders, era } = self.charter().cloned().unwrap_or_default();
        HelloReply {
            member: self.me.clone(),
            founders,
            era,
            is_volunteer: self.is_volunteer,
            configured,
            is_cold,
        }
    }

    /// Joins a group, unless it is in one.
    pub async fn join(&self, log: &Log, charter: Charter) -> Result<(), Error> {
        let _alone = self.joining.lock().await;
        if self.charter().is_none() {
            log.join(charter.clone()).await?;
            tracing::info!("joined the group of {}", names(&charter.founders).join(", "));
            self.charter.get_or_init(|| charter);
        }
        Ok(())
    }
}

fn names(members: &[Named]) -> Vec<&str> {
    members.iter().map(|member| member.name.as_str()).collect()
}

/// Returns once the member is in a group, which may be never.
pub(crate) async fn form(peers: &Peers, log: &Log, raft: &Raft) -> Result<(), Error> {
    let (identity, began, mut pause) = (&peers.identity, tokio::time::Instant::now(), FIRST_PAUSE);
    let charter = loop {
        if let Some(charter) = identity.charter() {
            break charter;
        }
        match find_founders(peers).await {
            Ok(founders) => identity.join(log, Charter { founders, era: 0 }).await?,
            Err(obstacle) => {
                // Members that start together are not worth a warning.
                peers.note_obstacle(
                    format!("is in no group: {obstacle}"),
                    began.elapsed() > SILENCE,
                );
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 5 / 4);
            }
        }
    };
    if charter.era != 0 || charter.founders.iter().all(|founder| founder.id != identity.me.id) {
        return Ok(());
    }
    // Every founder writes the same first entry, unless it has one already.
    let members = charter.founders.iter().map(|founder| (founder.id, founder.clone()));
    match raft.initialize(members.collect::<BTreeMap<_, _>>()).await {
        Ok(()) | Err(RaftError::APIError(InitializeError::NotAllowed(_))) => Ok(()),
        Err(error) => Err(Error::Bug(error.to_string())),
    }
}

/// Asks each other member once. Gives the founders, or what stands in the way.
async fn find_founders(peers: &Peers) -> Result<Vec<Named>, String> {
    let me = &peers.identity.me;
    let (mut found, mut absent, mut foreign) = (vec![me.clone()], None, None);
    let mut is_formatted = !peers.identity.is_volunteer;
    for (name, address, reply) in peers.greet_configured().await {
        match reply {
            Err(error) => absent = Some(format!("it waits for {name}: {error}")),
            Ok(reply) if reply.founders.contains(me) && reply.era == 0 => {
                if names(&reply.founders) == peers.settings.names() {
                    return Ok(reply.founders);
                }
                foreign = Some(format!("{name} has other members; give all the same configuration"))
            }
            Ok(reply) if !reply.founders.is_empty() => {
                foreign = Some(format!(
                    "it will not vote or count until the leader of {name}'s group has taken it in. \
                     That needs a majority; and if {} is a new name, `{} -refreshMembers`",
                    me.name, peers.settings.admin_command
                ));
            }
            Ok(reply) if reply.member.name != *name => {
                absent = Some(format!(
                    "{address} is {}, not {name}; check the addresses",
                    reply.member.name
                ));
            }
            // Or this one would join a group that the other never will.
            Ok(reply) if reply.configured != peers.settings.names() => {
                absent = Some(format!("{name} has other members; give all the same configuration"))
            }
            Ok(reply) if found.iter().any(|member| member.id == reply.member.id) => {
                absent = Some(format!(
                    "{name} has a copy of another member's folder; stop it, and empty that folder"
                ));
            }
            Ok(reply) => {
                is_formatted |= !reply.is_volunteer;
                found.push(reply.member);
            }
        }
    }
    let unformatted = (!is_formatted).then(|| {
        "every member's folder was empty. Check that the disks are mounted; \
         or, for a new cluster, stop one member and format it"
            .into()
    });
    found.sort();
    foreign.or(absent).or(unformatted).map_or(Ok(found), Err)
}
