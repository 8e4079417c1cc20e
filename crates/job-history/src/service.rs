//! The methods of `HSClientProtocol`.

use std::fmt::Display;
use std::sync::Arc;

use howdah_rpc::{Call, Class, Exception, Request, Service};
use howdah_yarn_protocol::proto::*;
use tokio::sync::{Mutex, oneshot};

use crate::job::Job;
use crate::keys;
use crate::store::Store;

type Result<T> = std::result::Result<T, Exception>;

pub(crate) struct History {
    store: Arc<Store>,
    /// One job is loaded at a time, which bounds both memory and threads.
    turn: Mutex<()>,
}

impl Service for History {
    fn call(self: Arc<Self>, call: Call) {
        match call.method() {
            GetJobReport::METHOD => call.answer_later(async move |request: GetJobReport| {
                let job = self.find(request.job_id).await?;
                Ok(JobReply { job_report: job.map(|job| job.report.clone()) })
            }),
            GetCounters::METHOD => call.answer_later(async move |request: GetCounters| {
                let job = self.job(request.job_id).await?;
                Ok(CountersReply { counters: Some((&job.counters).into()) })
            }),
            GetTaskAttemptCompletionEvents::METHOD => {
                call.answer_later(async move |request: GetTaskAttemptCompletionEvents| {
                    let [from, count] = [request.from_event_id, request.max_events]
                        .map(|number| number.try_into().unwrap_or(0));
                    // A job that is too large has none. A refusal would fail a waiting client.
                    let completion_events =
                        self.job(request.job_id).await?.completions(from, count);
                    Ok(CompletionsReply { completion_events })
                })
            }
            GetTaskReport::METHOD => call.answer_later(async move |GetTaskReport { task_id }| {
                let task = self.with_tasks(task_id.job_id).await?.task(task_id);
                Ok(TaskReply { task_report: task.ok_or_else(|| unknown("Task", task_id))? })
            }),
            GetTaskReports::METHOD => call.answer_later(async move |request: GetTaskReports| {
                let job = self.with_tasks(request.job_id).await?;
                Ok(TasksReply { task_reports: job.tasks(request.task_type) })
            }),
            GetTaskAttemptReport::METHOD => {
                call.answer_later(async move |request: GetTaskAttemptReport| {
                    let task_attempt_report = self.attempt(request.task_attempt_id).await?;
                    Ok(TaskAttemptReply { task_attempt_report })
                })
            }
            GetDiagnostics::METHOD => call.answer_later(async move |request: GetDiagnostics| {
                let text = Some(self.attempt(request.task_attempt_id).await?.diagnostic_info);
                Ok(DiagnosticsReply {
                    diagnostics: Vec::from_iter(text.filter(|it| !it.is_empty())),
                })
            }),
            KillJob::METHOD | KillTaskAttempt::METHOD | FailTaskAttempt::METHOD => {
                call.replier.fail(Class::IO.with("Invalid operation on completed job"))
            }
            _ => call.refuse(),
        }
    }
}

impl History {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, turn: Mutex::default() }
    }

    async fn find(&self, id: JobId) -> Result<Option<Arc<Job>>> {
        let id = JobId::from(id.app_id);
        if let Some(job) = self.store.cached(id) {
            return Ok(Some(job));
        }
        let _turn = self.turn.lock().await;
        if let Some(job) = self.store.cached(id) {
            return Ok(Some(job));
        }
        // Not Tokio's pool, which waits at exit for a call to a file system that may be down.
        let (store, (sender, loaded)) = (self.store.clone(), oneshot::channel());
        let failed = |cause: &dyn Display| {
            Class::IO.with(format_args!("the history of {id} is not available: {cause}"))
        };
        let loader = std::thread::Builder::new().spawn(move || drop(sender.send(store.load(id))));
        loader.map_err(|error| failed(&error))?;
        loaded.await.map_err(|_| failed(&"its reader failed"))?.map_err(|error| failed(&error))
    }

    async fn job(&self, id: JobId) -> Result<Arc<Job>> {
        self.find(id).await?.ok_or_else(|| unknown("Job", id))
    }

    async fn with_tasks(&self, id: JobId) -> Result<Arc<Job>> {
        let job = self.job(id).await?;
        if job.is_too_large {
            let key = keys::MAX_JOB.name();
            let words =
                format!("{id} has too many tasks to load; raise {key} on the history server");
            return Err(Class::IO.with(words));
        }
        Ok(job)
    }

    async fn attempt(&self, id: TaskAttemptId) -> Result<TaskAttemptReport> {
        let job = self.with_tasks(id.task_id.job_id).await?;
        job.attempt(id).ok_or_else(|| unknown("TaskAttempt", id))
    }
}

fn unknown(kind: &str, id: impl Display) -> Exception {
    Class::IO.with(format_args!("Unknown {kind} {id}"))
}
