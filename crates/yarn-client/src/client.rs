//! Finding the active ResourceManager, and trying a call until it answers.
//!
//! Every call of YARN's may be repeated: it is idempotent, or carries its own number.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_rpc::net::{Network, Tcp};
use howdah_rpc::{Backoff, Class, ClientError, Identity, Request};
use howdah_security::{Admission, Token};
use howdah_yarn_protocol::exceptions::NODE_NOT_READY;
use howdah_yarn_protocol::{Port, manager_addresses};

use crate::{Error, Result, keys};

/// The way to one port of the ResourceManager.
pub struct Client {
    members: Vec<howdah_rpc::Client>,
    user: String,
    patience: Duration,
    active: AtomicUsize,
    /// Whether one has answered. Only then is a refused connection taken for a restart.
    known_up: AtomicBool,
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
        Ok(Self::of(members, user, conf.get(&keys::PATIENCE)?))
    }

    fn of(members: Vec<howdah_rpc::Client>, user: &str, patience: Duration) -> Self {
        let (active, known_up) = Default::default();
        Self { members, user: user.into(), patience, active, known_up }
    }

    /// For a caller that the cluster itself has started, and so knows that the server was there.
    pub(crate) fn with_token(&self, token: &Token) -> Self {
        let proving =
            |member: &howdah_rpc::Client| self.to(member.address()).with_token(token.clone());
        let members = self.members.iter().map(proving).collect();
        Self { known_up: true.into(), ..Self::of(members, &self.user, self.patience) }
    }

    /// The same for a NodeManager.
    pub(crate) fn of_node(&self, address: &str, token: Token, patience: Duration) -> Self {
        let members = vec![self.to(address).with_token(token)];
        Self { known_up: true.into(), ..Self::of(members, &self.user, patience) }
    }

    /// The name that it acts under.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// A plain client with the same name and settings, for another server.
    pub fn to(&self, address: &str) -> howdah_rpc::Client {
        self.members[0].to(address)
    }

    /// Makes a call, and waits out a restart or a failover.
    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response> {
        let (mut backoff, count) = (Backoff::new(self.patience), self.members.len());
        let (mut at, mut tries) = (self.active.load(Relaxed), 0);
        loop {
            let result = self.members[at].call(request).await;
            if !matches!(result, Err(ClientError::Connect { .. })) {
                self.known_up.store(true, Relaxed);
            }
            let is_passing = |error: &howdah_rpc::Exception| {
                [Class::STANDBY, Class::RETRIABLE, NODE_NOT_READY].iter().any(|it| error.is(*it))
            };
            let error = match result {
                Err(ClientError::Remote(error)) if !is_passing(&error) => return Err(error.into()),
                Err(error) => error,
                Ok(response) => {
                    self.active.store(at, Relaxed);
                    return Ok(response);
                }
            };
            (at, tries) = ((at + 1) % count, tries + 1);
            // Every member is asked before each pause.
            if tries % count == 0 && !(self.known_up.load(Relaxed) && backoff.pause().await) {
                return Err(Error::NoManager(error));
            }
        }
    }
}
