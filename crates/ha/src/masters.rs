//! The way to the members of one group.

use std::time::Duration;

use howdah_rpc::{Class, Client, ClientError, Failover, Request};

use crate::Result;
use crate::proto::{
    ChangeMembers, GetServiceStatus, ListMembers, Member, ServiceState, TransitionToActive,
};

/// A member that takes longer to tell its state is of no use to clients either.
const STATE_TIME: Duration = Duration::from_secs(3);
/// Long enough for an election.
const PATIENCE: Duration = Duration::from_secs(10);

/// The members that a configuration names.
pub struct Masters {
    pub(crate) names: Vec<String>,
    pub(crate) members: Failover,
    /// For calls that take as long as they take: a new member's catching up, or an image's writing.
    pub(crate) unhurried: Failover,
}

impl Masters {
    /// `members` has the name and address of at least one. `pattern` says who calls.
    pub fn new(pattern: &Client, members: Vec<(String, String)>) -> Self {
        let failover = |wait: fn(Client) -> Client| {
            let clients = members.iter().map(|(_, address)| wait(pattern.to(address)));
            Failover::new(clients.collect(), PATIENCE)
        };
        Self {
            names: members.iter().map(|(name, _)| name.clone()).collect(),
            members: failover(|client| client.with_timeout(PATIENCE)),
            unhurried: failover(Client::waiting_for_replies),
        }
    }

    /// A client of one member, which gives up soon.
    pub(crate) fn member(&self, name: &str) -> Result<Client> {
        let place = self.names.iter().position(|known| known == name).ok_or_else(|| {
            format!("Illegal argument: {name} is not one of {}", self.names.join(", "))
        })?;
        let client = &self.members.members()[place];
        Ok(client.to(client.address()).with_timeout(STATE_TIME))
    }

    /// Asks one member. It works on Apache's too.
    pub async fn state(&self, name: &str) -> Result<ServiceState> {
        Ok(self.member(name)?.call(&GetServiceStatus {}).await?.state())
    }

    /// The member itself asks the leader, which the configuration need not name.
    pub(crate) async fn activate(&self, name: &str) -> Result {
        let member = self.member(name)?.with_timeout(PATIENCE);
        Ok(member.call(&TransitionToActive {}).await.map(drop)?)
    }

    /// The members that the group has now, with the leader first.
    pub async fn list(&self) -> Result<Vec<Member>> {
        Ok(call_leader(&self.members, &ListMembers {}).await?.members)
    }

    /// Makes the group's members those of the configuration.
    pub async fn refresh(&self) -> Result<Vec<Member>> {
        // The leader may be one that is to go.
        let mut heir = None;
        for name in &self.names {
            match self.member(name)?.call(&GetServiceStatus {}).await {
                Ok(status) if status.state() == ServiceState::Active => {
                    heir = None;
                    break;
                }
                Ok(status) if status.ready_to_become_active() => heir = heir.or(Some(name)),
                _ => {}
            }
        }
        if let Some(heir) = heir {
            self.activate(heir).await?;
        }
        let addresses = self.members.members().iter().map(|client| client.address().into());
        self.change(self.names.iter().cloned().zip(addresses).collect()).await
    }

    /// Makes the group's members those with these names and addresses.
    pub async fn change(&self, members: Vec<(String, String)>) -> Result<Vec<Member>> {
        let member = |(name, address)| Member { name, address, ..Member::default() };
        let members = members.into_iter().map(member);
        // This fails in good time if there is no leader.
        self.list().await?;
        Ok(call_leader(&self.unhurried, &ChangeMembers { members: members.collect() })
            .await?
            .members)
    }
}

pub(crate) async fn call_leader<R: Request>(
    members: &Failover,
    request: &R,
) -> Result<R::Response> {
    members.call(request, |_| false).await.map_err(|error| match error {
        ClientError::Remote(error) if error.is(Class::NO_SUCH_PROTOCOL) => {
            "only Howdah's masters do this; for Apache's, use Hadoop's own command".into()
        }
        error => error.into(),
    })
}
