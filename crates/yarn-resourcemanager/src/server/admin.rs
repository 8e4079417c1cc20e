//! The port of `rmadmin`.

use std::sync::Arc;

use howdah_conf::Configuration;
use howdah_rpc::{Call, Request};
use howdah_yarn_protocol::exceptions::YARN;
use howdah_yarn_protocol::proto::*;

use super::{Error, Shell, read_hosts, read_plan};
use crate::Result;
use crate::settings::with_files;

pub(super) fn route(shell: Arc<Shell>, call: Call) {
    let done = |()| Empty {};
    match call.method() {
        RefreshQueues::METHOD => call.answer_later(|_: RefreshQueues| async move {
            let refusal = |error: Error| {
                tracing::warn!("{error}");
                YARN.with(format_args!("{error}. The queues are as they were."))
            };
            let plan = reread(&shell, read_plan).await.map_err(refusal)?;
            shell
                .act(|it| it.scheduler.replan(plan))
                .0
                .map(done)
                .map_err(Error::Queues)
                .map_err(refusal)
        }),
        RefreshNodes::METHOD => call.answer_later(|request: RefreshNodes| async move {
            let hosts = reread(&shell, read_hosts).await.map_err(|error| YARN.with(error))?;
            let refreshed = shell.durably(|manager| {
                manager.refresh_nodes(hosts, request);
                Ok(Empty {})
            });
            refreshed.await
        }),
        CheckForDecommissioningNodes::METHOD => {
            shell.answer(call, |manager, _: CheckForDecommissioningNodes, _| {
                let leaving =
                    manager.node_reports(&[NodeState::NsDecommissioning.into()]).into_iter();
                Ok(DecommissioningReply {
                    decommissioning_nodes: leaving.map(|it| it.node_id).collect(),
                })
            })
        }
        UpdateNodeResource::METHOD => {
            shell.answer(call, |manager, request: UpdateNodeResource, _| {
                manager.resize_nodes(request.node_resource_map).map(done)
            })
        }
        AddToClusterNodeLabels::METHOD => {
            shell.answer(call, |manager, request: AddToClusterNodeLabels, _| {
                manager.add_labels(request.node_labels).map(done)
            })
        }
        RemoveFromClusterNodeLabels::METHOD => {
            shell.answer(call, |manager, request: RemoveFromClusterNodeLabels, _| {
                manager.remove_labels(&request.node_labels).map(done)
            })
        }
        ReplaceLabelsOnNodes::METHOD => shell
            .answer(call, |manager, request: ReplaceLabelsOnNodes, _| {
                manager.replace_labels(request).map(done)
            }),
        GetGroupsForUser::METHOD => call.answer(|request: GetGroupsForUser| {
            Ok(GroupsReply { groups: shell.daemon.groups.of(&request.user).to_vec() })
        }),
        _ => call.refuse(),
    }
}

/// Reads files by the configuration as `yarn-site.xml` now has it.
async fn reread<T: Send + 'static>(
    shell: &Arc<Shell>,
    read: fn(&Configuration) -> Result<T, Error>,
) -> Result<T, Error> {
    let shell = shell.clone();
    let reading = tokio::task::spawn_blocking(move || {
        read(&with_files(&shell.daemon.conf, &["yarn-site.xml"])?)
    });
    reading.await.unwrap_or_else(|error| Err(Error::Hosts(error.into())))
}
