//! The port of clients.

use std::sync::Arc;

use howdah_rpc::{Call, Request};
use howdah_yarn_protocol::exceptions::FEATURE_NOT_ENABLED;
use howdah_yarn_protocol::proto::*;

use super::Shell;
use crate::manager::Manager;

/// Routes each request to the expression that answers it.
macro_rules! methods {
    ($shell:ident, $call:ident, |$manager:ident, $request:ident, $user:ident| $($name:ident => $body:expr,)*) => {
        match $call.method() {
            $($name::METHOD => $shell.answer($call, |$manager, $request: $name, $user| {
                let _ = (&$manager, &$request, $user);
                Ok($body)
            }),)*
            _ => $call.refuse(),
        }
    };
}

pub(super) fn route(shell: Arc<Shell>, call: Call) {
    let done = |()| Empty {};
    methods! { shell, call, |manager, request, user|
        GetNewApplication => manager.new_application()?,
        SubmitApplication => done(manager.submit(user, request.application_submission_context)?),
        ForceKillApplication => {
            manager.kill_for(user, request.application_id, request.diagnostics())?;
            KillReply { is_kill_completed: true }
        },
        FailApplicationAttempt => done(manager.fail_on_request(request.application_attempt_id, user)?),
        MoveApplicationAcrossQueues => {
            done(manager.move_application(request.application_id, &request.target_queue)?)
        },
        UpdateApplicationPriority => {
            let asked = request.application_priority.priority;
            let priority = manager.set_priority(request.application_id, asked)?;
            PriorityReply { application_priority: Priority { priority } }
        },
        UpdateApplicationTimeouts => {
            let mut application_timeouts = request.application_timeouts;
            for deadline in &mut application_timeouts {
                let millis = manager.set_deadline(request.application_id, &deadline.expire_time)?;
                // Stock clients compare the text, to see whether the queue has cut it short.
                if deadline.expire_time.parse().map(jiff::Timestamp::as_millisecond).ok() != Some(millis) {
                    deadline.expire_time = Manager::iso_time(millis);
                }
            }
            TimeoutsReply { application_timeouts }
        },
        SignalToContainer => done(manager.signal(request)?),
        GetApplicationReport => {
            let application_report = manager.report(manager.find(request.application_id)?, user);
            ApplicationReply { application_report }
        },
        GetApplications => ApplicationsReply { applications: manager.reports(&request, user) },
        GetApplicationAttemptReport => {
            let (app, attempt) = manager.find_attempt(request.application_attempt_id)?;
            AttemptReply { application_attempt_report: manager.attempt_report(app, attempt) }
        },
        GetApplicationAttempts => {
            let app = manager.find(request.application_id)?;
            let reports = app.record.attempts.iter().map(|it| manager.attempt_report(app, it));
            AttemptsReply { application_attempts: reports.collect() }
        },
        GetContainerReport => {
            ContainerReply { container_report: manager.container_report(request.container_id)? }
        },
        GetContainers => {
            ContainersReply { containers: manager.container_reports(request.application_attempt_id)? }
        },
        GetClusterMetrics => MetricsReply { cluster_metrics: manager.node_counts() },
        GetClusterNodes => NodesReply { node_reports: manager.node_reports(&request.node_states) },
        GetQueueInfo => {
            let queue = manager.scheduler.plan.find(&request.queue_name);
            QueueReply { queue_info: queue.map(|ix| manager.queue_report(ix, &request, user)) }
        },
        GetQueueUserAcls => {
            let submit = manager.may_submit(user).then_some(QueueRight::QaclSubmitApplications);
            let rights = submit.into_iter().chain([QueueRight::QaclAdministerQueue]);
            let user_acls = Vec::from_iter(rights.map(i32::from));
            let paths = manager.scheduler.plan.queues.iter().map(|queue| queue.path.clone());
            let of_queue = |queue_name| QueueRights { queue_name, user_acls: user_acls.clone() };
            QueueRightsReply { queue_user_acls: paths.map(of_queue).collect() }
        },
        GetClusterNodeLabels => LabelsReply { node_labels: manager.labels() },
        GetNodeToLabels => LabelsOfNodesReply { node_to_labels: manager.labels_of_nodes() },
        GetLabelsToNodes => {
            NodesOfLabelsReply { labels_to_nodes: manager.nodes_of_labels(&request.node_labels) }
        },
        GetResourceTypeInfo => {
            ResourceTypesReply { resource_type_info: manager.settings.kinds.0.clone() }
        },
        GetResourceProfiles => {
            Err(FEATURE_NOT_ENABLED.with("Howdah has no resource profiles; ask for sizes"))?
        },
    }
}
