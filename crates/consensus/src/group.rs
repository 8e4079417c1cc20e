//! The handle that a daemon holds.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use howdah_conf::Configuration;
use howdah_ha::proto::{GetServiceStatus, ListMembers};
use howdah_rpc::net::Network;
use howdah_rpc::{Call, Exception, Request, Server};

use crate::operating::Operating;
use crate::proposals::{Machine, Proposals};
use crate::running::Running;
use crate::service::Service;
use crate::{Disk, Error, NotLeader, StateMachine};

/// What a member needs to know.
#[derive(Clone, Debug)]
pub struct Settings {
    /// This member's name, such as `nn1`.
    pub name: String,
    /// The name and RPC address of every member, this one included. They found the group. After
    /// that the group knows its own members, and this only says where those may be.
    pub members: Vec<(String, String)>,
    /// An image is taken each time the log has grown by this much.
    pub image_after_bytes: u64,
    /// For the times of elections. Members should have different ones.
    pub seed: u64,
    /// What operators type to look after the group, such as `hdfs haadmin`.
    pub admin_command: &'static str,
}

impl Settings {
    /// Those of all members, in order.
    pub(crate) fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.members.iter().map(|(name, _)| name.as_str()).collect();
        names.sort();
        names
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let names = self.names();
        if names.contains(&self.name.as_str()) && names.is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let (me, names) = (&self.name, names.join(", "));
        Err(Error::Settings(format!(
            "the members are [{names}]; list each of them once, and {me} among them"
        )))
    }
}

/// One member of a replicated group. It runs until [`Group::stop`], or until it fails.
pub struct Group<M: StateMachine> {
    proposals: Arc<Proposals<M>>,
    running: Arc<Running>,
}

impl<M: StateMachine> Clone for Group<M> {
    fn clone(&self) -> Self {
        Self { proposals: self.proposals.clone(), running: self.running.clone() }
    }
}

impl<M: StateMachine> Group<M> {
    /// Restores the image into a machine that is empty, and replays the log as far as it is known
    /// to be committed: for a lone member, all of it. It does not wait for the other members.
    ///
    /// From then on the machine is called from other tasks, perhaps before this has returned.
    pub async fn start(
        conf: &Configuration,
        settings: Settings,
        disk: Arc<dyn Disk>,
        network: Arc<dyn Network>,
        machine: Arc<M>,
    ) -> Result<Self, Error> {
        let proposals = Arc::new(Proposals::new(machine));
        let running = Running::start(conf, settings, disk, network, proposals.clone()).await?;
        tokio::spawn(proposals.clone().refuse_until_closed());
        Ok(Self { proposals, running })
    }

    /// Adds to a port what the other members and operators call. `guard` refuses a caller who is
    /// no administrator.
    pub fn mount(
        &self,
        server: Server,
        guard: impl Fn(&Call) -> Result<(), Exception> + Send + Sync + 'static,
    ) -> Server {
        let operating =
            Arc::new(Operating { running: self.running.clone(), guard: Box::new(guard) });
        self.fence(server)
            .with(crate::PROTOCOL, Arc::new(Service::new(self.running.clone())))
            .with(GetServiceStatus::PROTOCOL, operating.clone())
            .with(ListMembers::PROTOCOL, operating)
    }

    /// Keeps a port from taking calls that were sent to it before this member began to lead.
    pub fn fence(&self, server: Server) -> Server {
        // Hadoop's haadmin keeps a connection through a handover, and does not try again.
        server.hanging_up_on(self.proposals.status().beginning.clone(), GetServiceStatus::PROTOCOL)
    }

    /// What to tell a client that this member cannot serve. It says why.
    pub fn standby(&self) -> Exception {
        self.running.standby()
    }

    /// The name of the leader, if that is another member and has been heard from lately.
    pub fn leader(&self) -> Option<String> {
        self.running.leader().map(|(leader, _)| leader.name)
    }

    /// The name and address of each other member, as far as this one knows.
    pub fn others(&self) -> Vec<(String, String)> {
        let (members, peers) = (self.running.members().into_iter(), &self.running.peers);
        let others = members.filter(|(member, _)| member.id != peers.identity.me.id);
        others.map(|(member, _)| (member.name.clone(), peers.address(&member))).collect()
    }

    /// Proposes the command that `command` appends to the vector, and does nothing else with.
    /// Commands apply in the order proposed. The waiter comes back once, through `apply` or
    /// `refuse`; after [`Group::stop`] it is dropped.
    ///
    /// This never blocks or calls the machine, so the machine may call it, and under its locks.
    pub fn propose(&self, command: impl FnOnce(&mut Vec<u8>), waiter: M::Waiter) {
        self.proposals.propose(command, waiter);
    }

    /// Whether the group has no other member, or will have none once it has formed.
    pub fn is_alone(&self) -> bool {
        let (members, peers) = (self.running.members(), &self.running.peers);
        match &members[..] {
            [] => peers.settings.members.len() == 1,
            members => members.iter().all(|(member, _)| member.id == peers.identity.me.id),
        }
    }

    /// Whether this member is the only voter, and leading, so that a read needs no check.
    pub fn leads_alone(&self) -> bool {
        self.proposals.status().leads_alone.load(SeqCst)
    }

    /// Succeeds once the machine holds every command that was acknowledged, by any member, before
    /// this call. It trusts no clock. Concurrent callers share one round of messages.
    pub async fn confirm_leadership(&self) -> Result<(), NotLeader> {
        if self.leads_alone() { Ok(()) } else { self.running.confirm_leadership().await }
    }

    /// Takes an image now, and returns when it is durable.
    pub async fn save_image(&self) -> Result<(), Error> {
        self.running.images.request().await
    }

    /// The index of the last entry that the machine has taken. An entry holds many commands.
    pub fn applied_index(&self) -> u64 {
        self.proposals.status().applied_index.load(SeqCst)
    }

    /// Resolves if the member has stopped for good, other than by [`Group::stop`].
    pub async fn failed(&self) -> Error {
        match self.running.health.ended().await {
            Error::Stopped => std::future::pending().await,
            error => error,
        }
    }

    /// Hands the lead over if it can, and refuses the commands that are not yet applied. It returns
    /// when the disk is left alone. The port must be served until then.
    pub async fn stop(&self) {
        self.running.stop().await;
        self.proposals.close();
    }
}
