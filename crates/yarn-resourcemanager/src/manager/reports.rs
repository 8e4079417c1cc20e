//! What clients are told of applications, attempts and containers.

use howdah_yarn_protocol::exceptions::ATTEMPT_NOT_FOUND;
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{
    ApplicationReport, ApplicationState, AttemptId, AttemptReport, AttemptState, ContainerId,
    ContainerReport, ContainerState, GetApplications, LogStatus, Priority, Scope, TimeoutEntry,
    TimeoutReport, TimeoutType, Usage,
};

use super::containers::execution_type;
use super::{App, Manager};
use crate::records::Attempt;
use crate::scheduler::Container;
use crate::{Result, Size};

const NOT_AVAILABLE: &str = "N/A";

/// A label, in the words that stock tools expect to print.
fn shown(label: Option<&str>) -> Option<String> {
    Some(
        match label {
            None => "<Not set>",
            Some("") => "<DEFAULT_PARTITION>",
            Some(label) => label,
        }
        .into(),
    )
}

impl Manager {
    /// In the one form of ISO 8601 that stock clients read.
    pub fn iso_time(millis: i64) -> String {
        let time = jiff::Timestamp::from_millisecond(millis).unwrap_or(jiff::Timestamp::MAX);
        time.strftime("%Y-%m-%dT%H:%M:%S%.3f+0000").to_string()
    }

    /// Only its own user is given the token of an unmanaged master.
    pub fn report(&self, app: &App, user: &str) -> ApplicationReport {
        let (record, submission, attempt) = (&app.record, &app.record.submission, app.attempt());
        let (verdict, master) = (record.verdict.as_ref(), self.attempt_report(app, attempt));
        let gives_token = submission.unmanaged_am && verdict.is_none() && user == record.user;
        let lifetime = TimeoutReport {
            application_timeout_type: TimeoutType::AppTimeoutLifetime.into(),
            expire_time: record.deadline_millis.map_or("UNLIMITED".into(), Self::iso_time),
            remaining_time: (record.deadline_millis).map_or(-1, |deadline| {
                if verdict.is_some() { 0 } else { (deadline - self.wall()).max(0) / 1000 }
            }),
        };
        let logs = match record.is_over {
            false => Some(LogStatus::LogNotStart.into()),
            true if app.gathering.is_empty() => record.logs,
            true => Some(LogStatus::LogRunning.into()),
        };
        let master_request = submission.am_container_resource_request.first();
        ApplicationReport {
            application_id: app.id(),
            user: record.user.clone(),
            queue: submission.queue.clone(),
            name: submission.application_name.clone(),
            host: master.host,
            rpc_port: master.rpc_port,
            yarn_application_state: app.state().into(),
            tracking_url: master.tracking_url,
            original_tracking_url: master.original_tracking_url,
            diagnostics: verdict.map_or(master.diagnostics, |it| it.diagnostics.clone()),
            start_time: record.submitted_millis,
            submit_time: record.submitted_millis,
            launch_time: record.attempts.first().map_or(0, |first| first.launched_millis),
            finish_time: verdict.map_or(0, |it| it.millis),
            final_application_status: verdict.map_or(0, |it| it.status),
            app_resource_usage: self.usage(app),
            current_application_attempt_id: Some(app.attempt_id()),
            progress: if verdict.is_some() { 1.0 } else { app.live.master.progress },
            application_type: submission.application_type.clone(),
            am_rm_token: gives_token.then(|| self.master_token(app.attempt_id()).into()),
            application_tags: submission.application_tags.clone(),
            log_aggregation_status: logs,
            unmanaged_application: submission.unmanaged_am,
            priority: Priority { priority: app.priority() },
            app_node_label_expression: shown(submission.node_label_expression.as_deref()),
            am_node_label_expression: master_request
                .and_then(|it| shown(it.node_label_expression.as_deref())),
            app_timeouts: vec![TimeoutEntry {
                application_timeout_type: lifetime.application_timeout_type,
                application_timeout: lifetime,
            }],
        }
    }

    fn usage(&self, app: &App) -> Usage {
        let (mut spent, mut used, held) =
            (app.record.spent, Size::ZERO, self.scheduler.apps.get(&app.id()));
        for container in held.iter().flat_map(|held| held.containers()) {
            spent.add(container, self.wall());
            used += container.size;
        }
        let (reservations, reserved) = self.scheduler.reserved_by(app.id());
        let of_cluster = used.share_of(self.scheduler.total);
        let guarantee =
            held.map_or(0.0, |it| self.scheduler.partitions[0].accounts[it.queue].share.guarantee);
        Usage {
            num_used_containers: held.map_or(0, |held| held.containers().len() as i32),
            num_reserved_containers: reservations,
            used_resources: self.show(used),
            reserved_resources: self.show(reserved),
            needed_resources: self.show(used + reserved),
            memory_seconds: spent.mib_millis / 1000,
            vcore_seconds: spent.core_millis / 1000,
            queue_usage_percentage: if guarantee > 0.0 {
                (100.0 * of_cluster / guarantee) as f32
            } else {
                0.0
            },
            cluster_usage_percentage: 100.0 * of_cluster as f32,
            preempted_memory_seconds: app.record.preempted.mib_millis / 1000,
            preempted_vcore_seconds: app.record.preempted.core_millis / 1000,
        }
    }

    /// The newest, if there is a limit.
    pub fn reports(&self, filter: &GetApplications, user: &str) -> Vec<ApplicationReport> {
        fn allows<T>(wanted: &[T], is_match: impl Fn(&T) -> bool) -> bool {
            wanted.is_empty() || wanted.iter().any(is_match)
        }
        let within = |time: i64, begin: Option<i64>, end: Option<i64>| {
            (begin.unwrap_or(0)..=end.unwrap_or(i64::MAX)).contains(&time)
        };
        let passes = |app: &&App| {
            let (record, submission) = (&app.record, &app.record.submission);
            let finished = record.verdict.as_ref().map_or(0, |verdict| verdict.millis);
            allows(&filter.application_types, |it| {
                it.eq_ignore_ascii_case(&submission.application_type)
            }) && allows(&filter.application_states, |it| *it == i32::from(app.state()))
                && allows(&filter.users, |it| *it == record.user)
                && allows(&filter.queues, |it| {
                    format!(".{}.", submission.queue).contains(&format!(".{it}."))
                })
                && allows(&filter.application_tags, |it| {
                    submission.application_tags.contains(&it.to_lowercase())
                })
                && allows(filter.name.as_slice(), |it| *it == submission.application_name)
                && within(record.submitted_millis, filter.start_begin, filter.start_end)
                && within(finished, filter.finish_begin, filter.finish_end)
                && (filter.scope() != Scope::Own || record.user == user)
        };
        let limit = filter.limit.map_or(usize::MAX, |limit| limit.max(0) as usize);
        self.apps
            .values()
            .rev()
            .filter(passes)
            .take(limit)
            .map(|app| self.report(app, user))
            .collect()
    }

    pub fn attempt_report(&self, app: &App, attempt: &Attempt) -> AttemptReport {
        use AttemptState::*;
        let state = match app.state() {
            _ if attempt.number != app.attempt().number => AppAttemptFailed,
            ApplicationState::Failed => AppAttemptFailed,
            ApplicationState::Killed => AppAttemptKilled,
            ApplicationState::Finished if app.record.is_over => AppAttemptFinished,
            ApplicationState::Finished => AppAttemptFinishing,
            ApplicationState::Running => AppAttemptRunning,
            _ if attempt.master.is_some() || app.record.submission.unmanaged_am => {
                AppAttemptLaunched
            }
            _ => AppAttemptScheduled,
        };
        let said = attempt.registration.as_ref();
        let url = match said.map_or("", |it| it.tracking_url.trim()) {
            "" => NOT_AVAILABLE.into(),
            url if url.contains("://") || url == NOT_AVAILABLE => url.into(),
            url => format!("http://{url}"),
        };
        AttemptReport {
            application_attempt_id: AttemptId {
                application_id: app.id(),
                attempt_id: attempt.number,
            },
            host: said.map_or(NOT_AVAILABLE.into(), |it| it.host.clone()),
            rpc_port: said.map_or(-1, |it| it.rpc_port),
            tracking_url: url.clone(),
            original_tracking_url: url,
            diagnostics: match &app.record.verdict {
                _ if state == AppAttemptFailed => attempt.diagnostics.clone(),
                Some(verdict) => verdict.diagnostics.clone(),
                None => self.waiting(app),
            },
            yarn_application_attempt_state: state.into(),
            am_container_id: attempt.master,
            start_time: attempt.started_millis,
            finish_time: attempt.finished_millis,
        }
    }

    pub fn find_attempt(&self, id: AttemptId) -> Result<(&App, &Attempt)> {
        let app = self.find(id.application_id)?;
        let attempt = app.record.attempts.iter().find(|attempt| attempt.number == id.attempt_id);
        Ok((app, attempt.ok_or_else(|| ATTEMPT_NOT_FOUND.with(format_args!("there is no {id}")))?))
    }

    pub fn container_report(&self, id: ContainerId) -> Result<ContainerReport> {
        let Container { node, size, key, created_millis, .. } = *self.live_container(id)?;
        let (node, user) = (&self.nodes[node].record, &self.apps[&id.application()].record.user);
        Ok(ContainerReport {
            container_id: id,
            resource: self.show(size),
            node_id: node.id.clone(),
            priority: Priority { priority: key.priority },
            creation_time: created_millis,
            log_url: format!("http://{}/node/containerlogs/{id}/{user}", node.http_address),
            container_exit_status: exits::NONE,
            container_state: ContainerState::CRunning.into(),
            node_http_address: format!("http://{}", node.http_address),
            execution_type: execution_type(key.kind),
            ..ContainerReport::default()
        })
    }

    /// The current attempt also has those that it has inherited.
    pub fn container_reports(&self, attempt: AttemptId) -> Result<Vec<ContainerReport>> {
        let is_current = self.find_attempt(attempt)?.0.attempt_id() == attempt;
        let all = self
            .scheduler
            .apps
            .get(&attempt.application_id)
            .into_iter()
            .flat_map(|it| it.containers().map(|container| &container.id));
        all.filter(|id| is_current || id.app_attempt_id == attempt)
            .map(|id| self.container_report(*id))
            .collect()
    }
}
