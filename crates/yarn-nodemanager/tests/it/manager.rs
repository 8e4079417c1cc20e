//! A ResourceManager that only listens, and gives the orders that a test writes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use howdah_rpc::{Call, Replier, Request, Service};
use howdah_security::Secret;
use howdah_yarn_protocol::exceptions::{NODE_NOT_REGISTERED, NODE_REFUSED};
use howdah_yarn_protocol::proto::*;

pub struct Heard {
    pub secret: Secret,
    pub rm_identifier: i64,
    pub refuses: bool,
    pub session: u64,
    pub registration: RegisterNode,
    pub containers: BTreeMap<ContainerId, NodeContainer>,
    pub health: NodeHealth,
    pub logs: Vec<LogOutcome>,
    pub has_left: bool,
    orders: Vec<Orders>,
    waiting: Option<(u64, Replier)>,
}

pub struct Manager(Mutex<Heard>);

impl Manager {
    pub fn new() -> Arc<Self> {
        let (registration, containers, health, logs, orders) = Default::default();
        Arc::new(Self(Mutex::new(Heard {
            secret: Secret::random(),
            rm_identifier: 1,
            refuses: false,
            session: 0,
            has_left: false,
            waiting: None,
            registration,
            containers,
            health,
            logs,
            orders,
        })))
    }

    pub fn heard(&self) -> MutexGuard<'_, Heard> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn order(&self, orders: Orders) {
        let mut heard = self.heard();
        let serial = heard.orders.len() as u64 + 1;
        heard.orders.push(Orders { serial, ..orders });
        heard.deliver();
    }

    /// Forgets the node, as after a restart.
    pub fn restart(&self, secret: Secret) {
        let mut heard = self.heard();
        (heard.secret, heard.waiting) = (secret, None);
        heard.rm_identifier += 1;
        heard.session += 1;
    }
}

impl Heard {
    fn deliver(&mut self) {
        let count = self.orders.len() as u64;
        if let Some((had, replier)) = self.waiting.take_if(|(had, _)| *had < count) {
            replier.reply(Ok(self.orders[had as usize].clone()));
        }
    }

    fn note(&mut self, containers: Vec<NodeContainer>) {
        self.containers.extend(containers.into_iter().map(|it| (it.grant.container_id, it)));
    }
}

impl Service for Manager {
    fn call(self: Arc<Self>, call: Call) {
        let (mut heard, unknown) = (self.heard(), NODE_NOT_REGISTERED.with("register"));
        match call.method() {
            RegisterNode::METHOD if heard.refuses => {
                call.replier.fail(NODE_REFUSED.with("excluded"))
            }
            RegisterNode::METHOD => call.answer(|request: RegisterNode| {
                heard.session += 1;
                heard.orders.clear();
                heard.containers.clear();
                heard.note(request.containers.clone());
                (heard.health, heard.registration) = (request.health.clone(), request);
                Ok(NodeRegistered {
                    session: heard.session,
                    secret: heard.secret.as_bytes().into(),
                    rm_identifier: heard.rm_identifier,
                    // So long that no test could pass by waiting for it.
                    heartbeat_millis: 600_000,
                })
            }),
            ReportNode::METHOD => call.answer(|report: ReportNode| {
                if report.session != heard.session {
                    return Err(unknown);
                }
                heard.note(report.changed);
                heard.logs.extend(report.logs);
                (heard.health, heard.has_left) = (report.health, report.leaving);
                Ok(Empty {})
            }),
            _ => match call.request::<AwaitOrders>().unwrap() {
                request if request.session != heard.session => call.replier.fail(unknown),
                request => {
                    heard.waiting = Some((request.acknowledged, call.replier));
                    heard.deliver();
                }
            },
        }
    }
}
