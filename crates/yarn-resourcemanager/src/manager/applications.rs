//! An application, from its submission to its verdict, and what a client may change in between.

use std::collections::{BTreeMap, BTreeSet};

use howdah_rpc::{Class, Exception};
use howdah_security::Credentials;
use howdah_yarn_protocol::exceptions::{APPLICATION_NOT_FOUND, YARN};
use howdah_yarn_protocol::proto::{
    ApplicationId, ApplicationState, AttemptId, ContainerId, FinalStatus, LaunchContext,
    NewApplicationReply, Priority, Submission,
};
use prost::Message;

use super::masters::Master;
use super::{MAX_DIAGNOSTICS_BYTES, MAX_NAME_BYTES, Manager, cut};
use crate::Result;
use crate::queues::{QueueIx, ROOT};
use crate::records::{Application, Attempt, Key, Verdict};
use crate::scheduler::{Millis, NodeIx};

const MAX_SUBMISSION_BYTES: usize = 1 << 20;
const MAX_ALL_SUBMISSIONS_BYTES: usize = 256 << 20;
/// Of what is kept in the history, and copied into tokens.
const MAX_PATTERNS_BYTES: usize = 4096;
const MAX_TAGS: usize = 10;
const MAX_TAG_BYTES: usize = 100;
const MAX_TYPE_BYTES: usize = 20;

pub(crate) struct App {
    pub record: Application,
    pub(super) live: Live,
    /// Once it is over, the nodes that have yet to gather its logs.
    pub(super) gathering: BTreeSet<NodeIx>,
}

/// What a restart forgets.
#[derive(Default)]
pub(super) struct Live {
    pub master: Master,
    /// The nodes on which it has been granted a container, and whether one has reached there.
    pub nodes: BTreeMap<NodeIx, bool>,
    /// Containers that no node has told of yet, and when each was granted.
    pub unstarted: BTreeMap<ContainerId, Millis>,
    /// Containers from before the restart that have ended. Any other such that turns up is adopted.
    pub buried: BTreeSet<ContainerId>,
    /// Ended containers that their nodes must remember, as the master may not have heard of them.
    pub unheard: BTreeMap<ContainerId, NodeIx>,
}

impl App {
    pub fn new(record: Application) -> Self {
        Self { record, live: Live::default(), gathering: BTreeSet::new() }
    }

    pub fn id(&self) -> ApplicationId {
        self.record.submission.application_id
    }

    pub fn attempt(&self) -> &Attempt {
        self.record.attempts.last().expect("an application has an attempt")
    }

    pub(super) fn attempt_mut(&mut self) -> &mut Attempt {
        self.record.attempts.last_mut().expect("an application has an attempt")
    }

    pub fn attempt_id(&self) -> AttemptId {
        AttemptId { application_id: self.id(), attempt_id: self.attempt().number }
    }

    /// The size of what it keeps only until its verdict.
    pub(super) fn launch_bytes(&self) -> usize {
        let submission = &self.record.submission;
        let places = submission.am_container_resource_request.iter().skip(1);
        submission.am_container_spec.encoded_len() + places.map(Message::encoded_len).sum::<usize>()
    }

    pub fn priority(&self) -> i32 {
        self.record.submission.priority.map_or(0, |it| it.priority)
    }

    pub fn state(&self) -> ApplicationState {
        match (&self.record.verdict, &self.attempt().registration) {
            (Some(verdict), _) => verdict.state(),
            (None, Some(_)) => ApplicationState::Running,
            (None, None) => ApplicationState::Accepted,
        }
    }
}

impl Manager {
    pub(super) fn app(&mut self, id: ApplicationId) -> &mut App {
        self.apps.get_mut(&id).expect("the application is known")
    }

    /// The same, for a change that must be durable.
    pub(super) fn edit(&mut self, id: ApplicationId) -> &mut App {
        self.mark(Key::Application(id));
        self.app(id)
    }

    pub fn find(&self, id: ApplicationId) -> Result<&App> {
        // Stock tools look for these very words.
        let unknown = || format!("Application with id '{id}' doesn't exist in RM");
        self.apps.get(&id).ok_or_else(|| APPLICATION_NOT_FOUND.with(unknown()))
    }

    /// One that has no verdict yet.
    fn undecided(&self, id: ApplicationId) -> Result<&App> {
        let app = Some(self.find(id)?).filter(|app| app.record.verdict.is_none());
        app.ok_or_else(|| YARN.with(format_args!("{id} has already ended")))
    }

    pub fn new_application(&mut self) -> Result<NewApplicationReply> {
        let spent =
            || YARN.with("the ids of applications have run out; restart the ResourceManager");
        self.last_application = self.last_application.checked_add(1).ok_or_else(spent)?;
        let (id, cluster_timestamp) = (self.last_application, self.cluster.started_millis);
        let maximum_capability = self.settings.kinds.resource(self.largest(ROOT));
        Ok(NewApplicationReply {
            application_id: ApplicationId { id, cluster_timestamp },
            maximum_capability,
        })
    }

    /// Unless the network is trusted, only the owner gets this far, whatever name it gives.
    pub fn may_submit(&self, user: &str) -> bool {
        !self.settings.trusts_network || user == self.settings.owner
    }

    pub fn submit(&mut self, user: &str, mut submission: Submission) -> Result<()> {
        let (id, owner) = (submission.application_id, &self.settings.owner);
        if !self.may_submit(user) {
            return Err(Class::ACCESS_CONTROL.with(format_args!(
                "{user} may not submit applications: containers run as the cluster's owner, \
                 {owner}, so submit as that user"
            )));
        }
        if self.apps.contains_key(&id) {
            return Ok(());
        }
        let refusal = |cause: String| YARN.with(format_args!("cannot submit {id}: {cause}"));
        self.tidy(&mut submission).map_err(refusal)?;
        let name = Some(submission.queue.trim()).filter(|it| !it.is_empty()).unwrap_or("default");
        let ix = self.open_queue(name).map_err(refusal)?;
        self.fill_in_master(ix, &mut submission)?;
        let queue = &self.scheduler.plan.queues[ix];
        let priority = submission.priority.map_or(queue.default_priority, |it| it.priority);
        let priority = priority.min(self.settings.max_priority);
        (submission.queue, submission.priority) = (queue.path.clone(), Some(Priority { priority }));
        let asked =
            submission.application_timeouts.drain(..).map(|it| it.timeout).find(|it| *it > 0);
        let lifetimes = [asked.or(queue.default_lifetime_seconds), queue.max_lifetime_seconds];
        let deadline = |seconds: i64| self.wall().saturating_add(seconds.saturating_mul(1000));
        let record = Application {
            deadline_millis: lifetimes.into_iter().flatten().min().map(deadline),
            submitted_millis: self.wall(),
            user: user.into(),
            submission,
            ..Application::default()
        };
        tracing::info!("{user} has submitted {id} to {}", queue.path);
        self.counts.entry(queue.path.clone()).or_default().submitted += 1;
        self.scheduler.add_app(AttemptId { application_id: id, attempt_id: 1 }, ix, user, priority);
        let app = App::new(record);
        self.submitted_bytes += app.launch_bytes();
        self.apps.insert(id, app);
        self.begin_attempt(id);
        Ok(())
    }

    /// Checks a submission against the limits, and cuts what may be cut.
    fn tidy(&self, submission: &mut Submission) -> Result<(), String> {
        let ApplicationId { id, cluster_timestamp } = submission.application_id;
        let is_tag = |tag: &String| {
            tag.len() <= MAX_TAG_BYTES && tag.chars().all(|c| matches!(c, ' '..='~'))
        };
        let tags = &submission.application_tags;
        let patterns = submission.log_aggregation_context.as_ref().map_or(0, Message::encoded_len);
        if id <= 0 || cluster_timestamp <= 0 {
            return Err("that is not an id; get one with getNewApplication".into());
        } else if submission.encoded_len() > MAX_SUBMISSION_BYTES {
            return Err("its description is over 1 MiB; put what is large in a file".into());
        } else if self.submitted_bytes + submission.encoded_len() > MAX_ALL_SUBMISSIONS_BYTES {
            return Err(
                "the descriptions of all applications take 256 MiB; wait for some to end".into()
            );
        } else if patterns + submission.node_label_expression().len() > MAX_PATTERNS_BYTES {
            return Err("its label and its patterns for logs are over 4 KiB; shorten them".into());
        } else if tags.len() > MAX_TAGS || !tags.iter().all(is_tag) {
            return Err(format!(
                "give at most {MAX_TAGS} tags, of {MAX_TAG_BYTES} ASCII characters"
            ));
        } else if let Some(tokens) = &submission.am_container_spec.tokens {
            Credentials::decode(tokens)
                .map_err(|cause| format!("its tokens cannot be read: {cause}"))?;
        }
        submission.application_tags.iter_mut().for_each(|tag| tag.make_ascii_lowercase());
        let kind = &mut submission.application_type;
        kind.truncate(kind.floor_char_boundary(MAX_TYPE_BYTES));
        submission.application_name = cut(submission.application_name.clone(), MAX_NAME_BYTES);
        let asked = usize::try_from(submission.max_app_attempts).ok().filter(|it| *it > 0);
        let attempts = asked.unwrap_or(self.settings.attempts).min(self.settings.max_attempts);
        submission.max_app_attempts = attempts.try_into().unwrap_or(i32::MAX);
        Ok(())
    }

    /// A queue that takes one more application.
    fn open_queue(&self, name: &str) -> Result<QueueIx, String> {
        let plan = &self.scheduler.plan;
        let leaf = plan.leaf(name)?;
        if plan.queues[leaf].is_stopped {
            return Err(format!("the queue {} is stopped; choose another", plan.queues[leaf].path));
        }
        let apps = &self.scheduler.apps;
        let is_full = |&ix: &QueueIx| {
            let most = plan.queues[ix].max_applications;
            apps.len() >= most
                && apps.values().filter(|it| plan.is_under(it.queue, ix)).count() >= most
        };
        plan.upward(leaf).find(is_full).map_or(Ok(leaf), |ix| {
            let (path, most) = (&plan.queues[ix].path, plan.queues[ix].max_applications);
            Err(format!("{path} has its maximum-applications, {most}; wait for one to end"))
        })
    }

    pub fn kill_for(&mut self, user: &str, id: ApplicationId, reason: &str) -> Result<()> {
        self.kill(id, format!("{id} was killed by {user}. {reason}").trim_end().into())
    }

    /// Killing an application that has ended changes nothing.
    pub(super) fn kill(&mut self, id: ApplicationId, diagnostics: String) -> Result<()> {
        if self.find(id)?.record.verdict.is_none() {
            self.decide(id, ApplicationState::Killed, FinalStatus::AppKilled, diagnostics);
            self.wind_up(id);
        }
        Ok(())
    }

    pub(super) fn decide(
        &mut self,
        id: ApplicationId,
        state: ApplicationState,
        status: FinalStatus,
        diagnostics: String,
    ) {
        tracing::info!(
            "{id} is {}, {}",
            state.as_str_name(),
            status.as_str_name().trim_prefix("APP_")
        );
        let (diagnostics, millis) = (cut(diagnostics, MAX_DIAGNOSTICS_BYTES), self.wall());
        self.submitted_bytes -= self.apps[&id].launch_bytes();
        let record = &mut self.edit(id).record;
        record.verdict =
            Some(Verdict { state: state.into(), status: status.into(), diagnostics, millis });
        record.submission.am_container_spec = LaunchContext::default();
        record.submission.am_container_resource_request.truncate(1);
        let queue = record.submission.queue.clone();
        self.counts.entry(queue).or_default().note(state);
        for container in std::mem::take(&mut self.app(id).live.master.granted) {
            self.free(container);
        }
        self.scheduler.cancel_asks(id);
    }

    pub fn move_application(&mut self, id: ApplicationId, target: &str) -> Result<()> {
        let app = self.undecided(id)?;
        let refusal = |cause| -> Exception { YARN.with(format_args!("cannot move {id}: {cause}")) };
        let held = &self.scheduler.apps[&id];
        if self.scheduler.plan.find(target) == Some(held.queue) {
            return Ok(());
        }
        let (ix, priority) = (self.open_queue(target).map_err(refusal)?, app.priority());
        let queue = &self.scheduler.plan.queues[ix];
        let had = held.containers().filter(|it| !it.is_borrowed);
        let labels =
            had.map(|it| self.scheduler.nodes[it.node].label).chain(held.pending().map(|it| it.1));
        let mut labels = labels.map(|ix| &self.scheduler.partitions[ix].label);
        if let Some(label) = labels.find(|label| !queue.may_use(label)) {
            return Err(refusal(format!(
                "it uses the label {label}, which {} may not",
                queue.path
            )));
        }
        drop(labels);
        let master = app.attempt().master.and_then(|master| self.scheduler.container(master));
        for (size, label, _) in held.pending() {
            self.check_size(ix, label, size, master).map_err(|cause| refusal(cause.to_string()))?;
        }
        self.edit(id).record.submission.queue = self.scheduler.plan.queues[ix].path.clone();
        self.scheduler.move_app(id, ix, priority);
        Ok(())
    }

    /// Gives the priority that it now has.
    pub fn set_priority(&mut self, id: ApplicationId, priority: i32) -> Result<i32> {
        if self.undecided(id).is_ok() {
            let priority = priority.min(self.settings.max_priority);
            self.edit(id).record.submission.priority = Some(Priority { priority });
            self.scheduler.move_app(id, self.scheduler.apps[&id].queue, priority);
        }
        Ok(self.find(id)?.priority())
    }

    /// Gives the deadline that it now has.
    pub fn set_deadline(&mut self, id: ApplicationId, time: &str) -> Result<i64> {
        let submitted = self.undecided(id)?.record.submitted_millis;
        let asked = time.parse().map(jiff::Timestamp::as_millisecond).ok();
        let asked = asked.filter(|it| *it > self.wall()).ok_or_else(|| {
            YARN.with(format_args!(
                "{time:?} is not a time to come, such as 2040-01-31T18:00:00.000+0000"
            ))
        })?;
        let longest =
            self.scheduler.plan.queues[self.scheduler.apps[&id].queue].max_lifetime_seconds;
        let deadline = longest.map_or(asked, |seconds| asked.min(submitted + seconds * 1000));
        self.edit(id).record.deadline_millis = Some(deadline);
        Ok(deadline)
    }

    pub(super) fn trim_history(&mut self) {
        while self.history.len() > self.settings.history
            && let Some(id) = self.history.pop_front()
        {
            self.apps.remove(&id);
            self.mark(Key::Application(id));
        }
    }
}
