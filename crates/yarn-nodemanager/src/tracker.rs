//! The node's side of its talk with the ResourceManager: register, report, and await orders.
//!
//! After any failure the node registers again with all that it has, so no news is lost.

use std::sync::Arc;
use std::time::Duration;

use howdah_rpc::Backoff;
use howdah_yarn_client::{Client, Error};
use howdah_yarn_protocol::exceptions::NODE_REFUSED;
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{
    AwaitOrders, LaunchContext, NodeRegistered, Orders, RegisterNode, ReportNode, Start,
};
use tokio::sync::Notify;

use crate::node::{Node, size};
use crate::queue::Event;
use crate::store::{ContainerRecord, Ending, warn_unless_saved};

const ORDERS_WAIT_MS: u32 = 10_000;
const LEAVING_TIME: Duration = Duration::from_secs(2);

pub struct Tracker {
    node: Arc<Node>,
    client: Client,
    session: Option<u64>,
}

impl Tracker {
    pub fn new(node: Arc<Node>, client: Client) -> Self {
        Self { node, client, session: None }
    }

    /// Goes on until the ResourceManager sends the node away, and gives its reason.
    /// `tried` hears of each try to register that is not refused.
    pub async fn run(&mut self, tried: &Notify) -> String {
        let (mut backoff, mut has_warned) = (Backoff::new(Duration::MAX), false);
        loop {
            let registered = self.register().await;
            if let Err(error) = &registered
                && error.is(NODE_REFUSED)
            {
                return error.to_string();
            }
            tried.notify_one();
            let error = match registered {
                Ok(registered) => {
                    (self.session, has_warned) = (Some(registered.session), false);
                    let began = tokio::time::Instant::now();
                    let error = tokio::select! {
                        error = self.report_always(&registered) => error,
                        ended = self.obey_always(registered.session) => match ended {
                            Ok(dismissal) => return dismissal,
                            Err(error) => error,
                        },
                    };
                    if began.elapsed() > Duration::from_secs(1) {
                        backoff = Backoff::new(Duration::MAX);
                    }
                    error
                }
                Err(error) => error,
            };
            if !std::mem::replace(&mut has_warned, true) {
                let cause: &dyn std::fmt::Display = match &error {
                    Error::NoManager(cause) => cause,
                    other => other,
                };
                tracing::warn!(
                    "not registered with the ResourceManager, and trying again: {cause}"
                );
            }
            backoff.pause().await;
        }
    }

    async fn register(&self) -> Result<NodeRegistered, Error> {
        let node = &self.node;
        let request = {
            let mut state = node.state();
            state.changed.clear();
            RegisterNode {
                node_id: node.id.clone(),
                http_address: node.web_address(),
                capability: node.settings.capability.clone(),
                max_queued: node.settings.max_queued,
                health: state.health.clone(),
                containers: state.containers.values().map(|it| it.report()).collect(),
                applications: state.applications.keys().copied().collect(),
            }
        };
        let registered = self.client.call(&request).await?;
        tracing::info!("registered as {} with {}", node.id, request.capability);
        let record = &mut node.state().record;
        (record.secret, record.rm_identifier) =
            (registered.secret.clone(), registered.rm_identifier);
        warn_unless_saved(node.store.save_node(record));
        node.progress.send_replace(());
        Ok(registered)
    }

    async fn report(&self, session: u64, leaving: bool) -> Result<(), Error> {
        let report = {
            let mut state = self.node.state();
            let changed = std::mem::take(&mut state.changed).into_values().collect();
            let (health, logs) = (state.health.clone(), state.log_outcomes.clone());
            ReportNode { session, health, changed, logs, leaving }
        };
        self.client.call(&report).await?;
        self.node.state().log_outcomes.drain(..report.logs.len());
        Ok(())
    }

    async fn report_always(&self, registered: &NodeRegistered) -> Error {
        let heartbeat = Duration::from_millis(registered.heartbeat_millis.max(10).into());
        loop {
            if let Err(error) = self.report(registered.session, false).await {
                return error;
            }
            let _ = tokio::time::timeout(heartbeat, self.node.news.notified()).await;
        }
    }

    /// Says that the node has gone, if the ResourceManager is there to hear it.
    pub async fn leave(self) {
        if let Some(session) = self.session {
            let _ = tokio::time::timeout(LEAVING_TIME, self.report(session, true)).await;
        }
    }

    async fn obey_always(&self, session: u64) -> Result<String, Error> {
        let mut request = AwaitOrders { session, acknowledged: 0, wait_millis: ORDERS_WAIT_MS };
        loop {
            let mut orders = self.client.poll(&request).await?;
            request.acknowledged = request.acknowledged.max(orders.serial);
            if let Some(dismissal) = orders.dismissal.take() {
                return Ok(dismissal);
            }
            obey(&self.node, orders);
        }
    }
}

/// What ends comes first, so that nothing starts only to be stopped.
fn obey(node: &Arc<Node>, orders: Orders) {
    for stop in orders.stops {
        let state = &mut *node.state();
        state.bar(stop.container_id, 0);
        node.stop(state, stop.container_id, Ending::new(stop.exit_status, stop.diagnostics));
    }
    for id in orders.finished {
        node.state().bar_application(id);
        node.finish(id);
    }
    node.forget(&orders.forgotten);
    if let Some(capability) = orders.capability {
        let state = &mut *node.state();
        node.step(state, Event::Resized(size(&capability)));
        state.capability = capability;
    }
    for token in &orders.updates {
        match node.verify(token) {
            Ok(grant) => node.update(&mut node.state(), grant),
            Err(error) => tracing::warn!("ignored an update: {error}"),
        }
    }
    orders.masters.into_iter().for_each(|start| start_master(node, start));
    for signal in &orders.signals {
        let _ =
            node.signal(signal).inspect_err(|error| tracing::warn!("ignored a signal: {error}"));
    }
}

/// An order has no answer, so a refusal is told as the container's end.
fn start_master(node: &Arc<Node>, start: Start) {
    let grant = match node.verify(&start.container_token) {
        Ok(grant) => grant,
        Err(error) => return tracing::warn!("ignored a master: {error}"),
    };
    if let Err(refusal) = node.accept(grant.clone(), start.container_launch_context) {
        tracing::warn!("{refusal}");
        let state = &mut *node.state();
        if !state.barred.contains_key(&grant.container_id) {
            let end = Some(Ending::new(exits::NONE, refusal.message));
            node.add(
                state,
                ContainerRecord { grant, stop: None, end },
                LaunchContext::default(),
                None,
            );
        }
    }
}
