//! The calls of DataNodes, which every member takes.

use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_protocol::exceptions::DISALLOWED_NODE;
use howdah_hdfs_protocol::proto::{
    CommitRecovery, Empty, Handshake, Heartbeat, Identity, Register, Report, Session,
};
use howdah_rpc::{Call, Class, Service};

use super::Shell;
use crate::Result;
use crate::namespace::Op;
use crate::safe_mode::SafeMode;

const MAX_HEARTBEAT_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Datanodes(pub Arc<Shell>);

impl Service for Datanodes {
    fn call(self: Arc<Self>, call: Call) {
        let shell = self.0.clone();
        match call.method() {
            "handshake" => call.answer(|_: Handshake| shell.identity()),
            "register" => {
                let address = call.replier.caller().address.ip().to_canonical().to_string();
                call.answer_later(|request| shell.register(request, address));
            }
            "heartbeat" => {
                shell.heartbeat(call);
                shell.send_deletions();
            }
            "report" => {
                call.answer(|request| shell.report(&request));
                shell.retry_held();
            }
            "commitRecovery" => match call.request::<CommitRecovery>() {
                Ok(request) => shell.write(call, Op::CommitRecovery(request), None),
                Err(exception) => call.replier.fail(exception),
            },
            _ => call.refuse(),
        }
    }
}

impl Shell {
    fn identity(&self) -> Result<Identity> {
        let namespace = &self.machine.read().system.namespace;
        namespace.is_formatted().then(|| namespace.identity.clone()).ok_or_else(|| {
            Class::RETRIABLE.with("the NameNodes have not yet chosen their first leader")
        })
    }

    async fn register(self: Arc<Self>, mut request: Register, address: String) -> Result<Session> {
        let own = self.identity()?;
        if request.identity != own {
            return Err(DISALLOWED_NODE.with(format_args!(
                "the DataNode belongs to cluster {}, and this NameNode to {}; check fs.defaultFS",
                request.identity.cluster_id, own.cluster_id
            )));
        }
        if request.id.ip_addr.is_empty() {
            request.id.ip_addr = address;
        }
        let (shell, id) = (self.clone(), request.id.clone());
        let find_rack =
            move || howdah_topology::rack_of(&shell.conf, &id.ip_addr, &id.host_name, id.xfer_port);
        let rack = match howdah_topology::has_racks(&self.conf) {
            true => tokio::task::spawn_blocking(find_rack)
                .await
                .unwrap_or_else(|error| Err(error.into())),
            false => find_rack(),
        };
        let rack = rack.map_err(|error| Class::IO.with(error))?;
        tracing::info!("the DataNode {} registers, on rack {rack}", request.id.transfer_address());
        let state = &mut *self.machine.write();
        let system = &mut state.system;
        let session = system.blocks.register(system.now, system.term, request, rack)?;
        state.heartbeats.remove(&system.blocks.nodes.in_session(session)?);
        Ok(Session { session, term: system.term })
    }

    /// Sends deletions once a majority has confirmed this leader. A DataNode that has restarted no
    /// longer knows which terms are over.
    pub(super) fn send_deletions(self: &Arc<Self>) {
        let (answers, shell) =
            (std::mem::take(&mut self.machine.write().unconfirmed), self.clone());
        if answers.is_empty() {
            return;
        }
        tokio::spawn(async move {
            let is_confirmed = shell.group.confirm_leadership().await.is_ok();
            let term = shell.machine.read().system.term;
            for (replier, commands) in answers {
                let stands = is_confirmed && commands.term == term;
                replier.reply(stands.then_some(commands).ok_or_else(|| shell.group.standby()));
            }
        });
    }

    /// Logs that the namespace is an old copy, if it is. To a deposed leader it merely seems so.
    pub(super) fn warn_if_outdated(self: &Arc<Self>) {
        let shell = self.clone();
        tokio::spawn(async move {
            let is_confirmed = shell.group.confirm_leadership().await.is_ok();
            let system = &shell.machine.read().system;
            if is_confirmed && system.safe_mode == SafeMode::Outdated {
                tracing::error!("{}", system.safe_mode_text());
            }
        });
    }

    fn heartbeat(&self, call: Call) {
        let state = &mut *self.machine.write();
        let system = &mut state.system;
        let heard = call.request().and_then(|request: Heartbeat| {
            let wait = Duration::from_millis(request.wait_millis.into()).min(MAX_HEARTBEAT_WAIT);
            Ok((system.blocks.heartbeat(system.now, system.term, request)?, system.now + wait))
        });
        match heard {
            Ok((node, deadline)) => {
                state.heartbeats.insert(node, (call.replier, deadline));
                state.answer_heartbeats(false);
            }
            Err(exception) => call.replier.fail(exception),
        }
    }

    fn report(&self, report: &Report) -> Result<Empty> {
        let state = &mut *self.machine.write();
        let system = &mut state.system;
        let copies = system.blocks.copies_under_way();
        system.blocks.report(&system.namespace, system.now, report)?;
        system.review_safe_mode();
        // A node that has finished a copy gets the next at once. One that failed waits for the tick.
        if system.blocks.copies_under_way() < copies && report.failed_copies.is_empty() {
            system.repair();
            state.answer_heartbeats(false);
        }
        Ok(Empty {})
    }
}
