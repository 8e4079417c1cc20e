//! The port of NodeManagers.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use howdah_rpc::{Call, Class, Request};
use howdah_yarn_protocol::DEFAULT_RACK;
use howdah_yarn_protocol::proto::{
    AwaitOrders, Empty, NodeRegistered, Orders, RegisterNode, ReportNode,
};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::{POISONED, Shell};
use crate::Result;

const MAX_WAIT: Duration = Duration::from_secs(60);

pub(super) fn route(shell: Arc<Shell>, call: Call) {
    let address = call.replier.caller().address.ip();
    match call.method() {
        ReportNode::METHOD => shell.answer_soon(call, |manager, report: ReportNode| {
            manager.report_node(report).map(|()| Empty {})
        }),
        AwaitOrders::METHOD => {
            call.answer_later(|request: AwaitOrders| await_orders(shell, request))
        }
        RegisterNode::METHOD => {
            call.answer_later(|request: RegisterNode| register(shell, request, address))
        }
        _ => call.refuse(),
    }
}

async fn register(
    shell: Arc<Shell>,
    request: RegisterNode,
    address: IpAddr,
) -> Result<NodeRegistered> {
    let mut rack = DEFAULT_RACK.into();
    if howdah_topology::has_racks(&shell.daemon.conf) {
        let (shell, id) = (shell.clone(), request.node_id.clone());
        let find = move || {
            howdah_topology::rack_of(
                &shell.daemon.conf,
                &address.to_string(),
                &id.host,
                id.port as u32,
            )
        };
        let found =
            tokio::task::spawn_blocking(find).await.unwrap_or_else(|error| Err(error.into()));
        // The node tries again, by when the operator may have seen this.
        rack = found
            .inspect_err(|error| tracing::warn!("{error}"))
            .map_err(|it| Class::RETRIABLE.with(it))?;
    }
    shell.durably(|manager| manager.register_node(request, address, rack)).await
}

async fn await_orders(shell: Arc<Shell>, request: AwaitOrders) -> Result<Orders> {
    let AwaitOrders { session, acknowledged, wait_millis } = request;
    let deadline = Instant::now() + Duration::from_millis(wait_millis.into()).min(MAX_WAIT);
    // A later call of the same node takes this one's place, which ends it too.
    let (waker, woken) = oneshot::channel::<()>();
    let is_idle = {
        let mut manager = shell.manager();
        let is_idle = manager.orders(session, acknowledged)?.is_none();
        shell.parked.lock().expect(POISONED).extend(is_idle.then_some((session, waker)));
        is_idle
    };
    if is_idle {
        let _ = timeout_at(deadline, woken).await;
    }
    let none = Orders { serial: acknowledged, ..Orders::default() };
    shell.durably(|manager| Ok(manager.orders(session, acknowledged)?.unwrap_or(none))).await
}
