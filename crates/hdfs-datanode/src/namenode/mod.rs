//! Keeping each NameNode informed, as `datanode.proto` lays down.

mod commands;
mod recovery;
mod report;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use howdah_hdfs_protocol::exceptions::UNREGISTERED_NODE;
use howdah_hdfs_protocol::proto::{Handshake, Heartbeat, Identity, Register};
use howdah_rpc::{Class, Client, ClientError, Request};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::storage::Feed;
use crate::{Error, Node, VERSION, lock};
use commands::Executor;

/// Talks to every member. It ends when all of them belong to another cluster.
pub async fn run(node: &Arc<Node>, namenodes: Vec<Client>) -> Error {
    let executor = Arc::new(Executor::default());
    let foreign: Arc<[AtomicBool]> = namenodes.iter().map(|_| AtomicBool::new(false)).collect();
    let mut links = JoinSet::new();
    for (member, client) in namenodes.into_iter().enumerate() {
        let link =
            Arc::new(Link { node: node.clone(), client, member, executor: executor.clone() });
        links.spawn(link.keep_up(foreign.clone()));
    }
    links.join_next().await.expect("there is a NameNode").expect("a link does not panic")
}

/// The way to one member.
struct Link {
    node: Arc<Node>,
    client: Client,
    member: usize,
    executor: Arc<Executor>,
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
    fn feed(&self) -> &Feed {
        &self.node.store.feeds[self.member]
    }

    async fn keep_up(self: Arc<Self>, foreign: Arc<[AtomicBool]>) -> Error {
        let (address, mut backoff) = (self.client.address(), Backoff::new());
        loop {
            let cause = match self.register().await {
                Ok(session) => {
                    foreign[self.member].store(false, SeqCst);
                    tracing::info!("registered with the NameNode at {address}");
                    let began = Instant::now();
                    let Err(cause) = tokio::select! {
                        ended = self.report(session) => ended,
                        ended = self.beat(session) => ended,
                    };
                    self.feed().close();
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
                    foreign[self.member].store(true, SeqCst);
                    if foreign.iter().all(|member| member.load(SeqCst)) {
                        return error;
                    }
                    backoff.pause(address, error.to_string()).await;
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
        Ok(answer?.session)
    }

    /// Tries a call until it succeeds, or the session is over.
    async fn insist<R: Request>(&self, request: impl Fn() -> R) -> Result<R::Response, Break> {
        let mut backoff = None;
        loop {
            let cause = match self.client.call(&request()).await {
                Ok(response) => return Ok(response),
                Err(ClientError::Remote(exception)) if exception.is(UNREGISTERED_NODE) => {
                    return Err(Break::Failed(exception.into()));
                }
                Err(error) => error.to_string(),
            };
            backoff.get_or_insert_with(Backoff::new).pause(self.client.address(), cause).await;
        }
    }

    async fn beat(self: &Arc<Self>, session: u64) -> Result<!, Break> {
        let (node, wait_millis) =
            (&self.node, self.node.settings.heartbeat_interval.as_millis() as u32);
        let heartbeat = || Heartbeat {
            session,
            storages: node.storage_reports(),
            xceiver_count: node.xceiver_count(),
            wait_millis,
        };
        loop {
            let commands = self.insist(heartbeat).await?;
            node.store.metrics.heartbeats.add(1);
            self.obey(session, commands);
        }
    }
}
