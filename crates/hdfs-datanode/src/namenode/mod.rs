//! Keeping each NameNode informed, as `datanode.proto` lays down.

mod commands;
mod links;
mod recovery;
mod report;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use howdah_hdfs_protocol::exceptions::UNREGISTERED_NODE;
use howdah_hdfs_protocol::proto::{
    Handshake, Heartbeat, Identity, NameNodeAddress, Register, Session,
};
use howdah_rpc::{Class, Client, ClientError, Request};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::storage::Feed;
use crate::{Error, Node, VERSION, lock};
use commands::Executor;
pub use links::run;

/// The way to one member.
struct Link {
    node: Arc<Node>,
    id: String,
    client: Client,
    feed: Arc<Feed>,
    executor: Arc<Executor>,
    /// Whether the last heartbeat was answered.
    is_registered: AtomicBool,
    /// Set while the member is of another cluster.
    foreign: Mutex<Option<Error>>,
    /// The group, as this member has just told of it, and whether it leads.
    told: Mutex<Option<(Vec<NameNodeAddress>, bool)>>,
    /// Told when one of those two has changed.
    news: Arc<Notify>,
}

/// Why a session has ended, or not begun.
enum Break {
    Foreign(Identity),
    Failed(ClientError),
    FullReportDue,
}

impl From<ClientError> for Break {
    fn from(error: ClientError) -> Self {
        Self::Failed(error)
    }
}

/// Pauses that grow with the length of an outage, and a log line for each new cause.
struct Backoff {
    since: Instant,
    logged: String,
}

impl Backoff {
    const SHORTEST: Duration = Duration::from_millis(2);
    const LONGEST: Duration = Duration::from_secs(1);
    /// Daemons that start together are not worth a warning.
    const QUIET: Duration = Duration::from_secs(1);

    fn new() -> Self {
        Self { since: Instant::now(), logged: String::new() }
    }

    async fn pause(&mut self, address: &str, cause: String) {
        if self.since.elapsed() > Self::QUIET && cause != self.logged {
            tracing::warn!("still trying the NameNode at {address}: {cause}");
            self.logged = cause;
        }
        sleep((self.since.elapsed() / 8).clamp(Self::SHORTEST, Self::LONGEST)).await;
    }
}

impl Link {
    async fn keep_up(self: Arc<Self>) {
        let (address, mut backoff) = (self.client.address(), Backoff::new());
        loop {
            let cause = match self.register().await {
                Ok(session) => {
                    *lock(&self.foreign) = None;
                    tracing::info!("registered with the NameNode at {address}");
                    let began = Instant::now();
                    let Err(cause) = tokio::select! {
                        biased;
                        ended = self.report(session) => ended,
                        ended = self.beat(session) => ended,
                    };
                    self.feed.close();
                    self.is_registered.store(false, SeqCst);
                    if began.elapsed() > Backoff::LONGEST {
                        backoff = Backoff::new();
                    }
                    cause
                }
                Err(cause) => cause,
            };
            match cause {
                Break::FullReportDue => {}
                Break::Failed(error) => backoff.pause(address, error.to_string()).await,
                Break::Foreign(theirs) => {
                    let name = |identity: &Identity| {
                        format!(
                            "cluster {:?} with pool {:?}",
                            identity.cluster_id, identity.pool_id
                        )
                    };
                    let ours = self.node.store.identity().map_or_else(|| "no cluster".into(), name);
                    let error = Error::WrongCluster {
                        address: address.into(),
                        theirs: name(&theirs),
                        ours,
                    };
                    let cause = error.to_string();
                    *lock(&self.foreign) = Some(error);
                    self.news.notify_one();
                    backoff.pause(address, cause).await;
                }
            }
        }
    }

    async fn register(&self) -> Result<u64, Break> {
        let (node, identity) = (&self.node, self.client.call(&Handshake {}).await?);
        if node.store.identity().is_none() {
            let (joiner, identity) = (node.clone(), identity.clone());
            let joined =
                node.workers.spawn("join", async move || joiner.store.join(&identity)).await;
            joined.map_err(|cause| ClientError::Connect {
                address: self.client.address().into(),
                cause,
            })?;
            node.joined.notify_one();
        }
        if node.store.identity() != Some(&identity) {
            return Err(Break::Foreign(identity));
        }
        let register = Register {
            identity,
            id: node.id.clone(),
            storages: node.storage_reports(),
            software_version: VERSION.into(),
        };
        let answer = self.client.call(&register).await;
        *lock(&node.refusal) = match &answer {
            Err(ClientError::Remote(it)) if !it.is(Class::RETRIABLE) => Some(it.message.clone()),
            _ => None,
        };
        let Session { session, term } = answer?;
        if let Some(term) = term {
            self.executor.enter(term).await;
        }
        Ok(session)
    }

    /// Tries a call until it succeeds, or the session is over.
    async fn insist<R: Request>(&self, request: impl Fn() -> R) -> Result<R::Response, Break> {
        let (mut backoff, mut attempt) = (None, self.client.begin());
        loop {
            let answer = self.client.attempt(attempt, &request()).await;
            attempt = attempt.again();
            let cause = match answer {
                Ok(response) => return Ok(response),
                Err(ClientError::Remote(exception)) if exception.is(UNREGISTERED_NODE) => {
                    return Err(Break::Failed(exception.into()));
                }
                Err(error) => error.to_string(),
            };
            self.is_registered.store(false, SeqCst);
            backoff.get_or_insert_with(Backoff::new).pause(self.client.address(), cause).await;
        }
    }

    async fn beat(self: &Arc<Self>, session: u64) -> Result<!, Break> {
        let (node, wait_millis) =
            (&self.node, self.node.settings.heartbeat_interval.as_millis() as u32);
        let mut heard_serial = Some(0);
        loop {
            let heartbeat = || Heartbeat {
                session,
                storages: node.storage_reports(),
                xceiver_count: node.xceiver_count(),
                wait_millis,
                heard_serial,
            };
            let commands = self.insist(heartbeat).await?;
            heard_serial = commands.serial;
            self.is_registered.store(true, SeqCst);
            node.store.metrics.heartbeats.add(1);
            self.obey(session, commands);
        }
    }
}
