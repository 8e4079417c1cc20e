//! Calls to the active ResourceManager.
//!
//! Every call of YARN's may be repeated: it is idempotent, or carries its own number.

use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_rpc::net::{Network, Tcp};
use howdah_rpc::{Class, ClientError, Exception, Failover, Identity, Request};
use howdah_security::{Admission, Token};
use howdah_yarn_protocol::exceptions::NODE_NOT_READY;
use howdah_yarn_protocol::{Port, manager_addresses};

use crate::{Error, Result, keys};

/// The way to one port of the ResourceManager.
pub struct Client {
    servers: Failover,
    user: String,
}

impl Client {
    /// Acts as the current user, and connects only when it is first called.
    pub fn new(conf: &Configuration, port: Port) -> Result<Self> {
        let network = Arc::new(Tcp(Admission::new(conf)?));
        Self::on(conf, network, port, &howdah_security::current_user())
    }

    /// The same, on any network and under any name.
    pub fn on(
        conf: &Configuration,
        network: Arc<dyn Network>,
        port: Port,
        user: &str,
    ) -> Result<Self> {
        let identity = Identity::new(user, fastrand::u128(..));
        let member = |address: &String| {
            howdah_rpc::Client::new(conf, network.clone(), address, identity.clone())
        };
        let members = manager_addresses(conf, port)?
            .iter()
            .map(member)
            .collect::<std::result::Result<_, _>>()?;
        Ok(Self { servers: Failover::new(members, conf.get(&keys::PATIENCE)?), user: user.into() })
    }

    fn of(&self, members: Vec<howdah_rpc::Client>, patience: Duration) -> Self {
        Self { servers: Failover::new(members, patience).known_up(), user: self.user.clone() }
    }

    /// For a caller that the cluster itself has started, and so knows that the server was there.
    pub(crate) fn with_token(&self, token: &Token) -> Self {
        let proving =
            |member: &howdah_rpc::Client| self.to(member.address()).with_token(token.clone());
        self.of(self.servers.members().iter().map(proving).collect(), self.servers.patience())
    }

    /// The same for a NodeManager.
    pub(crate) fn of_node(&self, address: &str, token: Token, patience: Duration) -> Self {
        self.of(vec![self.to(address).with_token(token)], patience)
    }

    /// The name that it acts under.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// A plain client with the same name and settings, for another server.
    pub fn to(&self, address: &str) -> howdah_rpc::Client {
        self.servers.members()[0].to(address)
    }

    /// Makes one try, at the server that answered last, of a call that may rightly wait long.
    pub async fn poll<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.servers.active().call(request).await.map_err(|error| match error {
            ClientError::Remote(error) => error.into(),
            error => Error::NoManager(error),
        })
    }

    /// Makes a call, and waits out a restart or a failover.
    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response> {
        let is_passing = |error: &Exception| {
            [Class::STANDBY, Class::RETRIABLE, NODE_NOT_READY].iter().any(|it| error.is(*it))
        };
        self.servers.call(request, |error| error.is(NODE_NOT_READY)).await.map_err(|error| {
            match error {
                ClientError::Remote(error) if !is_passing(&error) => error.into(),
                error => Error::NoManager(error),
            }
        })
    }
}
