//! Calls that change the namespace: from a request to an edit, and from its outcome to a reply.

use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_protocol::exceptions::FILE_NOT_FOUND;
use howdah_hdfs_protocol::proto::{
    AppendReply, BlockReply, Empty, ExtendedBlock, Flag, LocatedBlock, StatusReply,
};
use howdah_rpc::{Call, Class, Replier};

use super::machine::Waiter;
use super::{Shell, audit};
use crate::Result;
use crate::blocks::Time;
use crate::namespace::{Edit, Op, Row};
use crate::namesystem::Namesystem;
use crate::safe_mode::SafeMode;

/// How long a change may wait for reports. A stock client that is told "not yet" sleeps 400 ms.
const HOLD_TIME: Duration = Duration::from_secs(2);
const MAX_HELD: usize = 10_000;

/// `None` for a call that changes nothing.
pub(super) fn op_of(call: &Call) -> Option<Result<Op>> {
    Some(match call.method() {
        "mkdirs" => call.request().map(Op::Mkdirs),
        "create" => call.request().map(Op::Create),
        "append" => call.request().map(Op::Append),
        "addBlock" => call.request().map(Op::AddBlock),
        "abandonBlock" => call.request().map(Op::AbandonBlock),
        "updateBlockForPipeline" => call.request().map(Op::UpdateBlockForPipeline),
        "updatePipeline" => call.request().map(Op::UpdatePipeline),
        "fsync" => call.request().map(Op::Fsync),
        "complete" => call.request().map(Op::Complete),
        "truncate" => call.request().map(Op::Truncate),
        "concat" => call.request().map(Op::Concat),
        "rename" => call.request().map(Op::Rename),
        "rename2" => call.request().map(Op::Rename2),
        "delete" => call.request().map(Op::Delete),
        "setPermission" => call.request().map(Op::SetPermission),
        "setOwner" => call.request().map(Op::SetOwner),
        "setTimes" => call.request().map(Op::SetTimes),
        "setReplication" => call.request().map(Op::SetReplication),
        "setQuota" => call.request().map(Op::SetQuota),
        "setAcl" => call.request().map(Op::SetAcl),
        "modifyAclEntries" => call.request().map(Op::ModifyAclEntries),
        "removeAclEntries" => call.request().map(Op::RemoveAclEntries),
        "removeDefaultAcl" => call.request().map(Op::RemoveDefaultAcl),
        "removeAcl" => call.request().map(Op::RemoveAcl),
        "setXAttr" => call.request().map(Op::SetXattr),
        "removeXAttr" => call.request().map(Op::RemoveXattr),
        "recoverLease" => call.request().map(Op::RecoverLease),
        "decommission" => call.request().map(Op::Decommission),
        _ => return None,
    })
}

/// Even a call that is harmless twice in a row may undo what others have done in between. Only a
/// writer's steps need no record, as they name the file and block that they are for.
fn is_at_most_once(op: &Op) -> bool {
    use Op::*;
    !matches!(
        op,
        AddBlock(_)
            | AbandonBlock(_)
            | UpdateBlockForPipeline(_)
            | Fsync(_)
            | Complete(_)
            | CommitRecovery(_)
    )
}

/// What safe mode says cannot be done. People search for Hadoop's words.
fn action<'a>(op: &Op, call: &'a Call) -> &'a str {
    match op {
        Op::Mkdirs(_) => "create directory",
        Op::Create(_) => "create file",
        Op::Append(_) => "append to file",
        Op::Rename2(_) => "rename",
        Op::SetPermission(_) => "set permission for",
        Op::SetOwner(_) => "set owner for",
        Op::SetReplication(_) => "set replication for",
        Op::SetQuota(_) => "set quota on",
        _ => call.method(),
    }
}

impl Shell {
    /// `held_until` is given when the call has been held before.
    pub(super) fn write(self: Arc<Self>, call: Call, op: Op, held_until: Option<Time>) {
        if !self.machine.is_active() {
            return call.replier.fail(self.group.standby());
        }
        if matches!(op, Op::Complete(_) | Op::Append(_) | Op::Truncate(_)) {
            let state = &mut *self.machine.write();
            let deadline = held_until.unwrap_or(state.system.now + HOLD_TIME);
            if state.system.awaits_reports(&op) {
                if state.system.now < deadline && state.held.len() < MAX_HELD {
                    return state.held.push((call, op, deadline));
                } else if matches!(op, Op::Complete(_)) {
                    return call.replier.reply(Ok(Flag { result: false }));
                }
            }
        }
        match self.prepare(&call, &op) {
            Ok(edit) => self
                .propose(Edit { op: Some(op), ..edit }, Waiter::Client(call.replier, call.context)),
            // A member that has been deposed must not refuse on what it thinks it knows.
            Err(exception) => self.when_current(call, |_, call| call.replier.fail(exception)),
        }
    }

    pub(super) fn retry_held(self: &Arc<Self>) {
        let held = std::mem::take(&mut self.machine.write().held);
        held.into_iter()
            .for_each(|(call, op, deadline)| self.clone().write(call, op, Some(deadline)));
    }

    /// Adds what only the leader knows, unless that is a reason to refuse.
    fn prepare(&self, call: &Call, op: &Op) -> Result<Edit> {
        let caller = call.replier.caller();
        let (user, machine) =
            (self.user(&caller.user), || caller.address.ip().to_canonical().to_string());
        let actor = user.actor();
        let mut edit = Edit {
            user: actor.name.into(),
            groups: actor.groups.into(),
            superuser: actor.superuser,
            ..Edit::default()
        };
        if let Some(key) = call.replier.retry_key().filter(|_| is_at_most_once(op)) {
            edit.retry_key = [&key.client_id[..], &key.call_id.to_le_bytes()].concat();
        }
        let state = self.machine.read();
        let (system, path) = (&state.system, audit::describe(op).1);
        // A call that has taken effect gets its answer, whatever has happened since.
        if system.namespace.has_applied(&edit) {
            return Ok(edit);
        }
        system.check_writable(action(op, call), path).map_err(|refusal| {
            match system.safe_mode {
                // A member may come to lead before its DataNodes have reported. Stock clients wait
                // for that only if they are told so. And one that seems outdated may be deposed.
                SafeMode::Starting(_) | SafeMode::Outdated if !self.group.leads_alone() => {
                    Class::RETRIABLE.with(refusal)
                }
                _ => refusal,
            }
        })?;
        if matches!(op, Op::Mkdirs(_) | Op::Create(_) | Op::SetXattr(_)) {
            system.check_memory()?;
        }
        if matches!(op, Op::Create(_) | Op::Append(_) | Op::Truncate(_)) {
            (edit.machine, edit.silent_holder) = (machine(), system.silent_holder(path));
        }
        match op {
            Op::Append(request) => system.check_appendable(request)?,

            Op::AddBlock(request) => {
                drop(state);
                edit.pipeline =
                    self.machine.write().system.choose_pipeline(actor, request, &machine())?;
            }
            Op::Decommission(request) => {
                system.namespace.check_superuser(actor)?;
                let names = [request.node.clone()].into();
                let is_known = match request.undo {
                    true => system.namespace.retiring.contains(&request.node),
                    false => system.blocks.nodes.all().iter().any(|node| node.is_among(&names)),
                };
                if !is_known {
                    return Err(Class::BAD_ARGUMENT.with(format_args!(
                        "no DataNode {} {}; see `hdfs dfsadmin -report`",
                        if request.undo {
                            "was decommissioned by command as"
                        } else {
                            "is known as"
                        },
                        request.node
                    )));
                }
            }
            _ => {}
        }
        Ok(edit)
    }
}

fn last_block(system: &Namesystem, file: Row) -> Option<LocatedBlock> {
    let (namespace, block) = (&system.namespace, system.namespace.last_block(file)?);
    Some(system.blocks.locate(
        namespace,
        block,
        namespace.usage(file).length_bytes - block.length_bytes,
        None,
    ))
}

pub(super) fn reply(
    system: &Namesystem,
    op: Op,
    outcome: Result<u64>,
    replier: Replier,
    context: Option<String>,
) {
    let namespace = &system.namespace;
    if system.settings.audit {
        audit::change(namespace, replier.caller(), context.as_deref(), &op, &outcome);
    }
    let file = |id| {
        namespace.by_id(id).ok_or_else(|| {
            FILE_NOT_FOUND.with("the file has been deleted since this call was first made")
        })
    };
    match op {
        Op::Create(_) => replier.reply(
            outcome.and_then(file).map(|file| StatusReply { fs: Some(namespace.status(file)) }),
        ),
        Op::Append(request) => replier.reply(outcome.and_then(file).map(|file| {
            // A writer that starts a new block names the one before it, unless that is full.
            let is_named = request.flag() & howdah_hdfs_protocol::create_flags::NEW_BLOCK != 0
                || namespace.block_to_append_to(file, &request).is_some();
            AppendReply {
                block: last_block(system, file).filter(|_| is_named),
                stat: Some(namespace.status(file)),
            }
        })),
        Op::AddBlock(_) => replier.reply(
            outcome
                .and_then(file)
                .map(|file| BlockReply { block: last_block(system, file).unwrap_or_default() }),
        ),
        Op::UpdateBlockForPipeline(request) => {
            replier.reply(outcome.map(|generation_stamp| BlockReply {
                block: system.blocks.located(
                    ExtendedBlock { generation_stamp, ..request.block },
                    u64::MAX,
                    &[],
                ),
            }))
        }
        Op::Mkdirs(_)
        | Op::Complete(_)
        | Op::Truncate(_)
        | Op::Rename(_)
        | Op::Delete(_)
        | Op::SetReplication(_)
        | Op::RecoverLease(_) => {
            replier.reply(outcome.map(|flag| Flag { result: flag != 0 }));
        }
        _ => replier.reply(outcome.map(|_| Empty {})),
    }
}
