//! The scheduler's port. A caller's token says which attempt it is.

use std::sync::Arc;

use howdah_rpc::{Call, Class, Request};
use howdah_yarn_protocol::proto::{
    Allocate, FinishApplicationMaster, FinishReply, MasterTokenId, RegisterApplicationMaster,
};
use prost::Message;

use super::Shell;

pub(super) fn route(shell: Arc<Shell>, call: Call) {
    let claim = call.replier.caller().token.as_deref().map(MasterTokenId::decode);
    let Some(Ok(MasterTokenId { app_attempt_id: attempt, .. })) = claim else {
        return call.replier.fail(Class::INVALID_TOKEN.with("this port needs a master's token"));
    };
    match call.method() {
        Allocate::METHOD => shell
            .answer_soon::<Allocate>(call, |manager, request| manager.allocate(attempt, request)),
        RegisterApplicationMaster::METHOD => shell
            .answer_soon::<RegisterApplicationMaster>(call, |manager, request| {
                manager.register_master(attempt, request)
            }),
        FinishApplicationMaster::METHOD => {
            shell.answer::<FinishApplicationMaster>(call, |manager, request, _| {
                manager
                    .finish_master(attempt, request)
                    .map(|()| FinishReply { is_unregistered: true })
            })
        }
        _ => call.refuse(),
    }
}
