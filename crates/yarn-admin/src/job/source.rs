//! Who can tell about a job.
//!
//! A Java job's master answers while it runs, and the history server afterwards. Of any other job,
//! only its application's report is known.

use std::time::Duration;

use howdah_rpc::{ClientError, Request};
use howdah_yarn_protocol::JOB_MASTER_PROTOCOL;
use howdah_yarn_protocol::keys::HISTORY_ADDRESS;
use howdah_yarn_protocol::proto::*;

use crate::Result;
use crate::session::Session;

pub(super) const MAPREDUCE: &str = "MAPREDUCE";
const CALL_TIME: Duration = Duration::from_secs(60);

pub(super) struct Job {
    pub id: JobId,
    /// `None` once the ResourceManager has forgotten it.
    pub application: Option<ApplicationReport>,
    pub source: Source,
}

pub(super) enum Source {
    Master(howdah_rpc::Client),
    History(howdah_rpc::Client),
    /// Why there is no one to ask.
    Nobody(&'static str),
}

impl Job {
    /// `None` if nobody has heard of it.
    pub fn find(session: &Session, id: JobId) -> Result<Option<Self>> {
        let application = session.application(id.app_id)?;
        let client = |address: &str| session.client.to(address).with_timeout(CALL_TIME);
        let history =
            || session.conf.get(&HISTORY_ADDRESS).map(|it| Source::History(client(it.trim())));
        let source = match application.as_ref().map(|it| (it, it.yarn_application_state())) {
            Some((it, _)) if it.application_type != MAPREDUCE => {
                let (id, kind) = (id.app_id, &it.application_type);
                return Err(format!(
                    "{id} is of the type {kind}, not a job; use `yarn application`"
                )
                .into());
            }
            Some((it, _)) if it.application_tags.iter().any(|tag| tag == "howdah") => {
                Source::Nobody("a job of Howdah's reports them only to the command that started it")
            }
            None | Some((_, ApplicationState::Finished)) => history()?,
            Some((_, ApplicationState::Failed | ApplicationState::Killed)) => {
                Source::Nobody("its master failed or was killed")
            }
            Some((it, ApplicationState::Running)) if it.rpc_port > 0 => {
                let master = client(&format!("{}:{}", it.host, it.rpc_port));
                Source::Master(master.speaking(JOB_MASTER_PROTOCOL))
            }
            Some(_) => Source::Nobody("its master has not started"),
        };
        let job = Self { id, application, source };
        let is_known = job.application.is_some()
            || job.call(session, GetJobReport { job_id: id })?.job_report.is_some();
        Ok(is_known.then_some(job))
    }

    pub fn call<R: Request>(&self, session: &Session, request: R) -> Result<R::Response> {
        let id = self.id;
        let (client, who, next_step) = match &self.source {
            Source::Master(client) => (client, "its master", "try again"),
            Source::History(client) => {
                (client, "the history server", "start `mapred historyserver`")
            }
            Source::Nobody(reason) => return Err(self.unavailable(reason).into()),
        };
        match session.runtime.block_on(client.call(&request)) {
            Ok(response) => Ok(response),
            Err(ClientError::Remote(error)) => Err(error.into()),
            // It may have just finished, and then the history server knows.
            Err(_)
                if matches!(self.source, Source::Master(_))
                    && let Some(now @ Self { source: Source::History(_), .. }) =
                        Self::find(session, id)? =>
            {
                now.call(session, request)
            }
            Err(error) => Err(format!("cannot ask {who} about {id}: {error}; {next_step}").into()),
        }
    }

    pub fn unavailable(&self, reason: &str) -> String {
        let (id, application) = (self.id, self.id.app_id);
        format!(
            "the counters and tasks of {id} are not available: {reason}; \
             see `yarn logs -applicationId {application}`"
        )
    }
}

/// A job's state, as far as its application tells it.
pub(super) fn state_of(report: &ApplicationReport) -> &'static str {
    use ApplicationState::*;
    match (report.yarn_application_state(), report.final_application_status()) {
        (New | NewSaving | Submitted | Accepted, _) => "PREP",
        (Running, _) => "RUNNING",
        (Finished, FinalStatus::AppSucceeded) => "SUCCEEDED",
        (Killed, _) | (Finished, FinalStatus::AppKilled) => "KILLED",
        (Finished | Failed, _) => "FAILED",
    }
}

pub(super) fn state_name(state: JobState) -> &'static str {
    match state {
        JobState::JNew | JobState::JInited => "PREP",
        JobState::JRunning => "RUNNING",
        JobState::JSucceeded => "SUCCEEDED",
        JobState::JFailed | JobState::JError => "FAILED",
        JobState::JKilled => "KILLED",
    }
}
