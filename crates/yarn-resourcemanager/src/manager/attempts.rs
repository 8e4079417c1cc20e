//! An attempt: its master is granted, launched and watched, and if it fails there may be another.

use howdah_security::Credentials;
use howdah_yarn_protocol::exceptions::ATTEMPT_NOT_FOUND;
use howdah_yarn_protocol::proto::{
    ApplicationId, ApplicationState, AttemptId, ContainerId, FinalStatus, LogStatus, MasterTokenId,
    Start, StringEntry,
};
use howdah_yarn_protocol::{ANYWHERE, exits};

use super::masters::Master;
use super::{MAX_DIAGNOSTICS_BYTES, Manager, cut};
use crate::Result;
use crate::records::Attempt;
use crate::scheduler::{AskKey, Container, Kind, Millis, Wish};

/// Older ones are forgotten, and with them their blame.
const MAX_REMEMBERED_ATTEMPTS: usize = 32;
/// How long a master may tidy up after its verdict.
const TIDY_TIME: Millis = 60_000;
/// How long a new master waits for another node than the one where the last one failed.
const SHUN_TIME: Millis = 1_000;

impl Manager {
    pub(super) fn begin_attempt(&mut self, id: ApplicationId) {
        let (started_millis, now) = (self.wall(), self.scheduler.now);
        let app = self.edit(id);
        let attempts = &mut app.record.attempts;
        let number = attempts.last().map_or(1, |last| last.number.saturating_add(1));
        attempts.push(Attempt { number, started_millis, ..Attempt::default() });
        attempts.drain(..attempts.len().saturating_sub(MAX_REMEMBERED_ATTEMPTS));
        let news = std::mem::take(&mut app.live.master).into_news();
        let keeps = app.record.submission.keep_containers_across_application_attempts;
        app.live.master = Master::new(now, if keeps { news } else { Vec::new() });
        let attempt = app.attempt_id();
        self.scheduler.begin_attempt(attempt);
        self.ask_for_master(id);
    }

    /// The requests were checked when they were submitted, and stand whatever has changed since.
    pub(super) fn ask_for_master(&mut self, id: ApplicationId) {
        let record = &self.apps[&id].record;
        let requests = record.submission.am_container_resource_request.clone();
        let Some(total) = requests.first().filter(|_| record.verdict.is_none()) else { return };
        let size = self.rounded(&total.capability).unwrap_or(crate::Size::UNLIMITED);
        let label = total.node_label_expression();
        let label =
            self.scheduler.label(label).unwrap_or_else(|| self.scheduler.add_label(label, true));
        let key = AskKey { priority: 0, request_id: -1, kind: Kind::Master };
        for request in &requests {
            let (place, is_relaxed) = (request.resource_name.as_str(), request.relax_locality);
            let size = if place == ANYWHERE { size } else { crate::Size::ZERO };
            self.scheduler.wish(id, Wish { key, place, count: 1, is_relaxed, size, label });
        }
    }

    pub(super) fn master_token(&self, app_attempt_id: AttemptId) -> howdah_security::Token {
        MasterTokenId { app_attempt_id, key_id: 0 }.sign(&self.master_key)
    }

    pub(super) fn note_master(&mut self, container: Container) {
        let (id, wall, now) = (container.id.application(), self.wall(), self.scheduler.now);
        let node = self.nodes[container.node].record.id.clone();
        tracing::info!("the master of {} goes to {node}", container.id.app_attempt_id);
        self.scheduler.cancel_asks(id);
        let app = self.edit(id);
        app.live.master.heard = now;
        let attempt = app.attempt_mut();
        (attempt.master, attempt.node, attempt.launched_millis) =
            (Some(container.id), Some(node), wall);
        self.launch(container);
    }

    pub(super) fn launch(&mut self, container: Container) {
        let (id, attempt) = (container.id.application(), container.id.app_attempt_id);
        let record = &self.apps[&id].record;
        let mut context = record.submission.am_container_spec.clone();
        let given = context.tokens.as_deref().and_then(|bytes| Credentials::decode(bytes).ok());
        let mut credentials = given.unwrap_or_default();
        let token = self.master_token(attempt);
        // A master that submits an application may pass its own token on. The new one must not use it.
        credentials.tokens.retain(|_, other| other.kind != token.kind);
        credentials.tokens.insert(String::new(), token);
        context.tokens = Some(credentials.encode());
        for (key, value) in [
            ("APP_SUBMIT_TIME_ENV", record.submitted_millis.to_string()),
            ("APPLICATION_WEB_PROXY_BASE", format!("/proxy/{id}")),
        ] {
            context.environment.retain(|entry| entry.key != key);
            context.environment.push(StringEntry { key: key.into(), value });
        }
        let start = Start {
            container_launch_context: context,
            container_token: self.container_token(&container),
        };
        self.order(container.node).masters.push(start);
    }

    /// The master's container has ended, or is gone with its node.
    pub(super) fn master_ended(&mut self, id: ContainerId, exit_status: i32, diagnostics: &str) {
        let app = &self.apps[&id.application()];
        if app.record.verdict.is_some() {
            return self.wind_up(id.application());
        }
        let (node, application) =
            (app.attempt().node.clone().unwrap_or_default(), id.application());
        let cause = format!(
            "Its master, {id} on {node}, ended with exit status {exit_status} and gave no verdict. {}\n\
             `yarn logs -applicationId {application}` has what it printed.",
            diagnostics.trim()
        );
        self.fail_attempt(application, cause, !exits::is_blameless(exit_status));
    }

    /// At a client's wish. An attempt that has ended is left as it is.
    pub fn fail_on_request(&mut self, attempt: AttemptId, user: &str) -> Result<()> {
        let app = self.find(attempt.application_id)?;
        if !(1..=app.attempt().number).contains(&attempt.attempt_id) {
            return Err(ATTEMPT_NOT_FOUND.with(format_args!("there is no {attempt}")));
        }
        if app.attempt_id() == attempt && app.record.verdict.is_none() {
            self.fail_attempt(attempt.application_id, format!("{user} made it fail."), true);
        }
        Ok(())
    }

    fn fail_attempt(&mut self, id: ApplicationId, cause: String, is_to_blame: bool) {
        let (wall, cause) = (self.wall(), cut(cause, MAX_DIAGNOSTICS_BYTES / 8));
        let app = self.edit(id);
        tracing::warn!(
            "{} has failed. {}",
            app.attempt_id(),
            cause.lines().next().unwrap_or_default()
        );
        let attempt = app.attempt_mut();
        (attempt.finished_millis, attempt.diagnostics, attempt.is_to_blame) =
            (wall, cause.clone(), is_to_blame);
        let (node, submission) = (attempt.node.clone(), &app.record.submission);
        let memory = submission.attempt_failures_validity_interval;
        let counts =
            |it: &&Attempt| it.is_to_blame && (memory <= 0 || wall - it.finished_millis < memory);
        let failures = app.record.attempts.iter().filter(counts).count();
        let allowed = (submission.max_app_attempts as usize).min(MAX_REMEMBERED_ATTEMPTS);
        if submission.unmanaged_am || failures >= allowed {
            let times = if failures == 1 { "once".into() } else { format!("{failures} times") };
            let diagnostics = format!("{id} failed {times}. {cause}");
            self.decide(id, ApplicationState::Failed, FinalStatus::AppFailed, diagnostics);
            return self.wind_up(id);
        }
        let keeps = submission.keep_containers_across_application_attempts;
        for container in Vec::from_iter(self.scheduler.apps[&id].containers().copied()) {
            self.scheduler.cancel_growth(container.id);
            let is_unstarted = self.apps[&id].live.unstarted.contains_key(&container.id);
            if !keeps || is_unstarted || container.key.kind == Kind::Master {
                self.take_back(container.id, exits::STOPPED_BY_MANAGER, "Its master has failed.");
            }
        }
        self.scheduler.cancel_asks(id);
        if !keeps {
            self.let_forget_all(id);
        }
        self.begin_attempt(id);
        if let Some(node) = node.filter(|_| is_to_blame && self.usable_nodes() > 1) {
            self.scheduler.shun(id, &[node.to_string()], &[]);
        }
    }

    /// Ends all that is left of an application that has its verdict.
    pub(super) fn wind_up(&mut self, id: ApplicationId) {
        for container in Vec::from_iter(self.scheduler.apps[&id].containers().map(|it| it.id)) {
            self.free(container);
        }
        self.scheduler.remove_app(id);
        self.let_forget_all(id);
        let wall = self.wall();
        let app = self.edit(id);
        let nodes = std::mem::take(&mut app.live).nodes;
        (app.record.is_over, app.attempt_mut().finished_millis) = (true, wall);
        app.gathering =
            nodes.iter().filter(|(_, was_used)| **was_used).map(|(ix, _)| *ix).collect();
        for ix in nodes.into_keys() {
            self.nodes[ix].apps.remove(&id);
            self.order(ix).finished.push(id);
            if !self.nodes[ix].is_active() {
                self.note_logs(id, ix, LogStatus::LogTimeOut);
            }
        }
        self.history.push_back(id);
        self.trim_history();
    }

    pub(super) fn watch_applications(&mut self) {
        let (now, wall) = (self.scheduler.now, self.wall());
        let mut ids = Vec::from_iter(self.scheduler.apps.keys().copied());
        ids.sort_unstable();
        for id in ids {
            let app = &self.apps[&id];
            let (silence, expiry) = (now - app.live.master.heard, self.settings.master_expiry);
            let is_launched = app.attempt().master.is_some() || app.record.submission.unmanaged_am;
            if app.record.verdict.is_some() {
                if silence > expiry.min(TIDY_TIME) {
                    self.wind_up(id);
                }
            } else if app.record.deadline_millis.is_some_and(|deadline| deadline <= wall) {
                let seconds = (wall - app.record.submitted_millis) / 1000;
                let _ = self.kill(
                    id,
                    format!("{id} was killed at the end of its lifetime, after {seconds} s."),
                );
            } else if is_launched && silence > expiry {
                self.fail_attempt(
                    id,
                    format!("Its master was silent for {} s.", expiry / 1000),
                    true,
                );
            } else if is_launched {
                self.expire_unstarted(id);
            } else if silence > SHUN_TIME && !self.scheduler.apps[&id].shunned.is_empty() {
                let shunned = Vec::from_iter(self.scheduler.apps[&id].shunned.iter().cloned());
                self.scheduler.shun(id, &[], &shunned);
            }
        }
    }
}
