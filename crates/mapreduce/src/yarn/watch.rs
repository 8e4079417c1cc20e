//! The client, while its job runs: progress, and then the result.

use std::time::{Duration, Instant};

use howdah_yarn_client::Client;
use howdah_yarn_protocol::proto::{
    ApplicationId, ApplicationReport, ApplicationState, ForceKillApplication, GetApplicationReport,
};

use super::container::Briefing;
use super::manifest::{self, Outcome};
use super::wire::{self, Reply, Request};
use crate::error::Failure;
use crate::job::{Interrupts, Reporter};
use crate::{Cluster, Counters, Error, ErrorKind, Result, keys};

/// A job that ends sooner shows no progress, and so its master is not asked.
const QUIET_TIME: Duration = Duration::from_millis(300);
const USUAL_WAIT: Duration = Duration::from_secs(2);
const MASTER_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn has_ended(report: &ApplicationReport) -> bool {
    use ApplicationState::{Failed, Finished, Killed};
    matches!(report.yarn_application_state(), Finished | Failed | Killed)
}

pub(super) struct Watcher<'a> {
    client: &'a Client,
    application_id: ApplicationId,
    briefing: &'a Briefing,
    reporter: &'a mut Reporter,
    /// The master's number, and the way to it unless a firewall is in between.
    master: Option<(i32, Option<howdah_rpc::Client>)>,
    warnings_shown: usize,
    began: Instant,
}

impl<'a> Watcher<'a> {
    pub fn new(
        client: &'a Client,
        application_id: ApplicationId,
        briefing: &'a Briefing,
        reporter: &'a mut Reporter,
    ) -> Self {
        Self {
            client,
            application_id,
            briefing,
            reporter,
            master: None,
            warnings_shown: 0,
            began: Instant::now(),
        }
    }

    /// Gives the application's last report. An interruption kills it.
    pub async fn wait(&mut self) -> Result<ApplicationReport> {
        let (began, application_id) = (self.began, self.application_id);
        loop {
            if Interrupts::check().is_err() {
                let diagnostics = Some("its client was interrupted".into());
                self.call(&ForceKillApplication { application_id, diagnostics }).await?;
            }
            let report = self.call(&GetApplicationReport { application_id }).await?;
            if has_ended(&report.application_report) {
                return Ok(report.application_report);
            }
            if began.elapsed() > QUIET_TIME {
                self.show(&report.application_report).await;
            }
            let pause =
                (began.elapsed() / 32).clamp(Duration::from_millis(2), Duration::from_millis(250));
            tokio::time::sleep(pause).await;
        }
    }

    /// A long wait is told of, and an interruption ends it.
    async fn call<R: howdah_rpc::Request>(&mut self, request: &R) -> Result<R::Response> {
        let (client, id) = (self.client, self.application_id);
        let mut call = std::pin::pin!(client.call(request));
        loop {
            if let Ok(reply) = tokio::time::timeout(USUAL_WAIT, &mut call).await {
                return Ok(reply?);
            }
            Interrupts::check().map_err(|error| {
                error.context(format_args!(
                    "the ResourceManager does not answer, so the job may go on until `howdah yarn application -kill {id}`"
                ))
            })?;
            let done = crate::lock(&self.reporter.board).done;
            self.reporter.progress(done, "waiting for the ResourceManager");
        }
    }

    fn follow(&mut self, report: &ApplicationReport) -> i32 {
        let number = report.current_application_attempt_id.map_or(1, |id| id.attempt_id);
        if self.master.take_if(|(known, _)| *known != number).is_some() {
            self.reporter.warn("the job's master was lost, and another takes over".into());
            self.warnings_shown = 0;
        }
        number
    }

    async fn show(&mut self, report: &ApplicationReport) {
        let number = self.follow(report);
        if report.yarn_application_state() != ApplicationState::Running || report.rpc_port <= 0 {
            return self.show_wait(report);
        }
        let (_, master) = self.master.get_or_insert_with(|| {
            let master = self.client.to(&format!("{}:{}", report.host, report.rpc_port));
            (number, Some(master.with_token(self.briefing.token()).with_timeout(MASTER_TIMEOUT)))
        });
        let Some(client) = master else {
            // The scheduler is told the mean of the two.
            let sum = 2.0 * f64::from(report.progress);
            return self.reporter.progress([sum.min(1.0), (sum - 1.0).max(0.0)], "");
        };
        match wire::call(client, &Request::Watch { warnings_shown: self.warnings_shown }).await {
            Ok(Reply::Board(board)) => {
                // With no task under way, the scheduler may know what the job waits for.
                let is_stalled = board.done == [0.0; 2] && self.began.elapsed() > USUAL_WAIT;
                let status = if is_stalled && board.status.is_empty() {
                    reason(report)
                } else {
                    board.status
                };
                self.reporter.progress(board.done, &status);
                self.warnings_shown += board.warnings.len();
                board.warnings.into_iter().for_each(|warning| self.reporter.warn(warning));
            }
            _ => *master = None,
        }
    }

    fn show_wait(&mut self, report: &ApplicationReport) {
        if self.began.elapsed() > USUAL_WAIT {
            let (done, status) = (
                crate::lock(&self.reporter.board).done,
                format!("not started: {}", reason(report)),
            );
            self.reporter.progress(done, status.trim_end_matches([':', ' ']));
        }
    }

    /// What the job has come to, once its application has ended.
    pub fn conclude(
        mut self,
        cluster: &Cluster,
        report: &ApplicationReport,
        name: &str,
    ) -> Result<Counters> {
        let file = manifest::outcome_file(&self.briefing.job_folder, self.follow(report));
        let (id, said) = (self.application_id, report.diagnostics.trim());
        let logs = format!("`howdah yarn logs -applicationId {id}` shows its logs");
        match manifest::read::<Outcome>(cluster, &file) {
            Ok(Outcome { result, warnings }) => {
                warnings
                    .into_iter()
                    .skip(self.warnings_shown)
                    .for_each(|it| self.reporter.warn(it));
                result.map_err(Failure::raise).map_err(|error| match error.kind() {
                    ErrorKind::Task => Error::new(format!("{error}\n{logs}")),
                    _ => error,
                })
            }
            Err(_) if report.yarn_application_state() == ApplicationState::Killed => {
                Interrupts::check()?;
                Err(Error::new(format!("job {name:?} was killed: {said}"))
                    .with_kind(ErrorKind::Killed))
            }
            Err(_) if report.yarn_application_state() == ApplicationState::Failed => {
                let logs = if said.contains("yarn logs") { "" } else { &logs };
                Err(Error::new(
                    format!("job {name:?} failed: {}\n{logs}", explain(said)).trim_end(),
                ))
            }
            Err(error) => {
                Err(error.context(format_args!("{id} has ended ({said}), and its outcome is lost")))
            }
        }
    }
}

/// Why an application waits. Apache's starts with the time, and goes on with pages of details.
fn reason(report: &ApplicationReport) -> String {
    let said = report.diagnostics.trim();
    let said =
        said.strip_prefix('[').and_then(|said| said.split_once("] ")).map_or(said, |it| it.1);
    said.split("  ").next().unwrap_or_default().replace(char::is_control, " ")
}

/// A node's account of a container's end, with the fix if the executable could not be loaded.
pub(super) fn explain(diagnostics: &str) -> String {
    const SIGNS: [&str; 5] = [
        "GLIBC_",
        "error while loading shared libraries",
        "Exec format error",
        "cannot execute",
        "required file not found",
    ];
    let said = diagnostics.trim().replace(|c: char| c.is_control() && c != '\n', " ");
    if !SIGNS.iter().any(|sign| said.contains(sign)) {
        return said;
    }
    format!(
        "{said}\nThe node cannot load this executable. Build one that needs no library there, with \
         `RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target x86_64-unknown-linux-gnu` \
         (or the nodes' own target), and name it in -D {}=FILE",
        keys::EXECUTABLE.name()
    )
}
