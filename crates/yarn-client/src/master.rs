//! An application master's calls.
//!
//! The scheduler forgets a master's wishes when it restarts, so they are kept here and sent again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_rpc::{Backoff, Class, Exception};
use howdah_security::Token;
use howdah_yarn_protocol::Port;
use howdah_yarn_protocol::exceptions::{INVALID_MASTER_REQUEST, MASTER_NOT_REGISTERED};
use howdah_yarn_protocol::proto::{
    Allocate, AllocateReply, Blacklist, Container, ContainerId, FinishApplicationMaster,
    LaunchContext, NodeId, NodeToken, RegisterApplicationMaster, RegisterReply, ResourceRequest,
    Start, StartContainers,
};

use crate::{Client, Error, Result, keys};

/// A priority, a request's id and a place.
type AskKey = (i32, i64, String);

/// A registered master.
pub struct Master {
    scheduler: Client,
    registration: RegisterApplicationMaster,
    response_id: i32,
    asks: BTreeMap<AskKey, ResourceRequest>,
    unsent_asks: BTreeSet<AskKey>,
    /// Until the scheduler has said that each is complete; and whether it has been sent.
    releases: BTreeMap<ContainerId, bool>,
    shunned: BTreeSet<String>,
    nodes: BTreeMap<NodeId, Node>,
    node_patience: Duration,
}

impl Master {
    /// Registers, with the token that the master's container was given.
    pub async fn register(
        conf: &Configuration,
        token: &Token,
        registration: RegisterApplicationMaster,
    ) -> Result<(Self, RegisterReply)> {
        Self::register_through(&Client::new(conf, Port::Scheduler)?, conf, token, registration)
            .await
    }

    /// The same, through any client of the scheduler's port.
    pub async fn register_through(
        client: &Client,
        conf: &Configuration,
        token: &Token,
        registration: RegisterApplicationMaster,
    ) -> Result<(Self, RegisterReply)> {
        let scheduler = client.with_token(token);
        let reply = scheduler.call(&registration).await?;
        let (asks, unsent_asks, releases, shunned, nodes) = Default::default();
        let node_patience = conf.get(&keys::NODE_PATIENCE)?;
        let mut master = Self {
            scheduler,
            registration,
            response_id: 0,
            asks,
            unsent_asks,
            releases,
            shunned,
            nodes,
            node_patience,
        };
        master.keep_tokens(&reply.nm_tokens_from_previous_attempts);
        Ok((master, reply))
    }

    /// Says how many containers are still wanted at one priority and place.
    pub fn ask(&mut self, ask: ResourceRequest) {
        let key = (ask.priority.priority, ask.allocation_request_id, ask.resource_name.clone());
        if self.asks.get(&key).map_or(ask.num_containers > 0, |old| *old != ask) {
            self.unsent_asks.insert(key.clone());
            self.asks.insert(key, ask);
        }
    }

    /// Hands a container back, which stops it if it runs.
    pub fn release(&mut self, container: ContainerId) {
        self.releases.entry(container).or_default();
    }

    fn shun(&mut self, hosts: BTreeSet<String>) -> Blacklist {
        let old = std::mem::replace(&mut self.shunned, hosts);
        Blacklist {
            blacklist_additions: self.shunned.iter().cloned().collect(),
            blacklist_removals: old.difference(&self.shunned).cloned().collect(),
        }
    }

    /// Sends what has changed, and gives the news. It is also the master's heartbeat.
    /// No more containers are wanted on the `shunned` hosts.
    pub async fn allocate(
        &mut self,
        progress: f32,
        shunned: BTreeSet<String>,
    ) -> Result<AllocateReply> {
        let blacklist_request = self.shun(shunned);
        loop {
            let unsent = self.releases.iter().filter(|(_, sent)| !**sent);
            let request = Allocate {
                ask: self.unsent_asks.iter().map(|key| self.asks[key].clone()).collect(),
                release: unsent.map(|(id, _)| *id).collect(),
                blacklist_request: blacklist_request.clone(),
                response_id: self.response_id,
                progress,
                ..Allocate::default()
            };
            match self.scheduler.call(&request).await {
                Err(error) if error.is(MASTER_NOT_REGISTERED) => self.register_again().await?,
                reply => return reply.inspect(|reply| self.note(reply)),
            }
        }
    }

    fn note(&mut self, reply: &AllocateReply) {
        self.response_id = reply.response_id;
        // The scheduler counts down as it grants, so these counts are stale, and must be sent anew.
        let granted = |key: &AskKey| {
            reply.allocated_containers.iter().any(|container| container.priority.priority == key.0)
        };
        self.unsent_asks = self.asks.keys().filter(|key| granted(key)).cloned().collect();
        self.releases.values_mut().for_each(|sent| *sent = true);
        for status in &reply.completed_container_statuses {
            self.releases.remove(&status.container_id);
        }
        self.keep_tokens(&reply.nm_tokens);
        if let Some(token) = reply.am_rm_token.clone() {
            self.scheduler = self.scheduler.with_token(&token.into());
        }
    }

    async fn register_again(&mut self) -> Result<()> {
        match self.scheduler.call(&self.registration).await {
            Ok(reply) => self.keep_tokens(&reply.nm_tokens_from_previous_attempts),
            // The answer to an earlier try was lost.
            Err(error) if error.is(INVALID_MASTER_REQUEST) => {}
            Err(error) => return Err(error),
        }
        (self.response_id, self.unsent_asks) = (0, self.asks.keys().cloned().collect());
        self.releases.values_mut().for_each(|sent| *sent = false);
        Ok(())
    }

    fn keep_tokens(&mut self, tokens: &[NodeToken]) {
        for NodeToken { node_id, token } in tokens.iter().cloned() {
            let client =
                self.scheduler.of_node(&node_id.to_string(), token.into(), self.node_patience);
            self.nodes.insert(node_id, Node(Arc::new(client)));
        }
    }

    /// The way to a node on which a container has been granted.
    pub fn node(&self, id: &NodeId) -> Result<Node> {
        let missing = || Class::INVALID_TOKEN.with(format_args!("no token came for the node {id}"));
        Ok(self.nodes.get(id).cloned().ok_or_else(missing)?)
    }

    /// Ends the application, and waits until the ResourceManager has stored that.
    pub async fn finish(mut self, verdict: &FinishApplicationMaster) -> Result<()> {
        let mut backoff = Backoff::new(Duration::from_secs(600));
        loop {
            match self.scheduler.call(verdict).await {
                Ok(reply) if !reply.is_unregistered && backoff.pause().await => {}
                Err(error) if error.is(MASTER_NOT_REGISTERED) => self.register_again().await?,
                reply => return reply.map(drop),
            }
        }
    }
}

/// A NodeManager, as one master may call it.
#[derive(Clone)]
pub struct Node(Arc<Client>);

impl Node {
    /// Starts a container. Gives what each of the node's services has to say, by name.
    pub async fn start(
        &self,
        container: &Container,
        container_launch_context: LaunchContext,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let container_token = container.container_token.clone();
        let start_container_request = vec![Start { container_launch_context, container_token }];
        let reply = match self.0.call(&StartContainers { start_container_request }).await {
            Err(Error::NoManager(cause)) => return Err(Error::NoNode(cause)),
            reply => reply?,
        };
        if let Some(refusal) = reply.failed_requests.into_iter().next() {
            let (class, message) = (refusal.exception.class_name.into(), refusal.exception.message);
            return Err(Exception { class, message }.into());
        }
        Ok(reply.services_meta_data.into_iter().map(|entry| (entry.key, entry.value)).collect())
    }
}
