//! What a master says: it registers, asks and hands back, and gives its verdict.

use std::collections::{BTreeMap, BTreeSet};

use howdah_yarn_protocol::exceptions::{
    ATTEMPT_NOT_FOUND, INVALID_MASTER_REQUEST, INVALID_RELEASE, INVALID_RESOURCE_REQUEST,
    MASTER_NOT_REGISTERED,
};
use howdah_yarn_protocol::proto::{
    self, Allocate, AllocateReply, ApplicationId, ApplicationState, AttemptId, ContainerId,
    ContainerStatus, FinishApplicationMaster, RegisterApplicationMaster, RegisterReply,
    ScheduledResource, UpdateType,
};
use howdah_yarn_protocol::{ANYWHERE, exits};

use super::{App, MAX_NAME_BYTES, Manager, cut};
use crate::Result;
use crate::scheduler::{Kind, Millis, NodeIx, Wish};

/// Of one application: its asks with their places, and the names that it shuns.
const MAX_ENTRIES: usize = 1 << 20;

/// The conversation with the current attempt's master.
#[derive(Default)]
pub(super) struct Master {
    pub heard: Millis,
    /// `None` until it has registered with this run of the ResourceManager.
    last_reply: Option<AllocateReply>,
    pub progress: f32,
    /// Why its last call was refused.
    pub refusal: Option<String>,
    /// The nodes for which it has a token.
    pub introduced: BTreeSet<NodeIx>,
    /// The rest is news for its next reply.
    pub granted: BTreeSet<ContainerId>,
    pub inherited: BTreeSet<ContainerId>,
    pub ended: Vec<ContainerStatus>,
    pub updated: Vec<(ContainerId, UpdateType)>,
    pub changed_nodes: BTreeSet<NodeIx>,
}

impl Master {
    pub fn new(heard: Millis, ended: Vec<ContainerStatus>) -> Self {
        Self { heard, ended, ..Self::default() }
    }

    /// The ends of containers that it may not have heard of.
    pub fn into_news(self) -> Vec<ContainerStatus> {
        [self.last_reply.unwrap_or_default().completed_container_statuses, self.ended].concat()
    }
}

impl Manager {
    fn current(&self, attempt: AttemptId) -> Result<&App> {
        let app = self.apps.get(&attempt.application_id);
        let app = app.filter(|app| app.attempt_id() == attempt && !app.record.is_over);
        app.ok_or_else(|| {
            ATTEMPT_NOT_FOUND.with(format_args!("{attempt} has ended; its master must stop"))
        })
    }

    fn last_reply(&self, attempt: AttemptId) -> Result<&AllocateReply> {
        self.current(attempt)?.live.master.last_reply.as_ref().ok_or_else(|| {
            MASTER_NOT_REGISTERED.with(format_args!("the master of {attempt} must register"))
        })
    }

    pub fn register_master(
        &mut self,
        attempt: AttemptId,
        request: RegisterApplicationMaster,
    ) -> Result<RegisterReply> {
        let (id, now) = (attempt.application_id, self.scheduler.now);
        let app = self.current(attempt)?;
        let keeps = app.record.submission.keep_containers_across_application_attempts;
        let last = app.live.master.last_reply.as_ref();
        // Until it has gone on, this may be the same call again, whose answer was lost.
        let has_gone_on = last.is_some_and(|reply| reply.response_id != 0);
        if has_gone_on && !(keeps && app.record.submission.unmanaged_am) {
            // Stock masters look for these very words.
            return Err(INVALID_MASTER_REQUEST
                .with(format_args!("Application Master is already registered : {id}")));
        }
        let containers = self.scheduler.apps[&id].containers();
        let kept =
            Vec::from_iter(containers.filter(|it| keeps && it.key.kind != Kind::Master).copied());
        let app = self.edit(id);
        if app.record.verdict.is_none() {
            let (host, tracking_url) =
                (cut(request.host, MAX_NAME_BYTES), cut(request.tracking_url, MAX_NAME_BYTES));
            app.attempt_mut().registration =
                Some(RegisterApplicationMaster { host, tracking_url, ..request });
        }
        let old = std::mem::take(&mut app.live.master);
        let (granted, changed_nodes) = (old.granted.clone(), old.changed_nodes.clone());
        let last_reply = Some(AllocateReply::default());
        app.live.master =
            Master { last_reply, granted, changed_nodes, ..Master::new(now, old.into_news()) };
        let submission = &app.record.submission;
        let (queue, application_acls) =
            (submission.queue.clone(), submission.am_container_spec.application_acls.clone());
        let cores = self.settings.counts_cores.then_some(ScheduledResource::Cpu);
        Ok(RegisterReply {
            maximum_capability: self
                .settings
                .kinds
                .resource(self.largest(self.scheduler.apps[&id].queue)),
            application_acls,
            queue,
            nm_tokens_from_previous_attempts: self.introduce(attempt, &kept),
            containers_from_previous_attempts: kept.iter().map(|it| self.signed(it)).collect(),
            scheduler_resource_types: [ScheduledResource::Memory]
                .into_iter()
                .chain(cores)
                .map(Into::into)
                .collect(),
            resource_types: self.settings.kinds.0.clone(),
        })
    }

    pub fn allocate(&mut self, attempt: AttemptId, request: Allocate) -> Result<AllocateReply> {
        let (id, now, last) =
            (attempt.application_id, self.scheduler.now, self.last_reply(attempt)?);
        let response_id = request.response_id.wrapping_add(1) & i32::MAX;
        if response_id == last.response_id {
            return Ok(last.clone());
        } else if request.response_id != last.response_id {
            let (given, expected) = (request.response_id, last.response_id);
            return Err(INVALID_MASTER_REQUEST.with(format_args!(
                "Invalid responseId in AllocateRequest from application attempt: {attempt}, \
                 expect responseId to be {expected}, but get {given}"
            )));
        }
        let heard =
            Vec::from_iter(last.completed_container_statuses.iter().map(|it| it.container_id));
        heard.into_iter().for_each(|container| self.let_forget(container));
        let mut update_errors = Vec::new();
        if self.apps[&id].record.verdict.is_none() {
            let wishes = self.check(id, &request);
            let master = &mut self.app(id).live.master;
            master.heard = now;
            master.progress =
                if request.progress.is_nan() { 0.0 } else { request.progress.clamp(0.0, 1.0) };
            master.refusal = wishes.as_ref().err().map(|refusal| refusal.message.clone());
            let wishes = wishes?;
            let names = &request.blacklist_request;
            self.scheduler.shun(id, &names.blacklist_additions, &names.blacklist_removals);
            request.release.iter().for_each(|container| self.release(*container));
            self.take_wishes(id, wishes);
            update_errors
                .extend(request.update_requests.iter().filter_map(|it| self.update(id, it).err()));
            self.note_tracking_url(id, request.tracking_url.as_deref());
            self.settle();
        }
        let reply = AllocateReply { response_id, update_errors, ..self.news(attempt) };
        self.app(id).live.master.last_reply = Some(reply.clone());
        Ok(reply)
    }

    /// A call is taken whole or not at all.
    fn check<'a>(&self, id: ApplicationId, request: &'a Allocate) -> Result<Vec<Wish<'a>>> {
        let (app, held) = (&self.apps[&id], &self.scheduler.apps[&id]);
        let shunned = &request.blacklist_request.blacklist_additions;
        let growth =
            request.ask.iter().filter(|ask| ask.num_containers != 0).count() + shunned.len();
        if !request.scheduling_requests.is_empty() {
            return Err(INVALID_RESOURCE_REQUEST
                .with("Howdah has no placement constraints; ask by host, rack or label"));
        } else if growth > 0 && held.entries + held.shunned.len() + growth > MAX_ENTRIES {
            return Err(INVALID_RESOURCE_REQUEST
                .with(format_args!("an application may name {MAX_ENTRIES} places at once")));
        } else if shunned.iter().any(|name| name == ANYWHERE || name.len() > MAX_NAME_BYTES) {
            return Err(INVALID_RESOURCE_REQUEST.with("a blacklist may hold only hosts and racks"));
        } else if let Some(other) = request.release.iter().find(|it| it.application() != id) {
            return Err(INVALID_RELEASE.with(format_args!("{other} does not belong to {id}")));
        }
        let master = app.attempt().master.and_then(|master| self.scheduler.container(master));
        let mut checked = BTreeSet::new();
        let wish = |ask| {
            let wish = self.wish_of(held.queue, &app.record.submission, ask, self.kind_of(ask))?;
            if wish.place == ANYWHERE && wish.count > 0 && checked.insert((wish.label, wish.size)) {
                self.check_size(held.queue, wish.label, wish.size, master)?;
            }
            Ok(wish)
        };
        request.ask.iter().map(wish).collect()
    }

    /// A master's counts include what has been granted since its last call, as it has not heard.
    fn take_wishes(&mut self, id: ApplicationId, wishes: Vec<Wish>) {
        let mut untold = BTreeMap::new();
        let granted = self.apps[&id].live.master.granted.iter().filter(|_| !wishes.is_empty());
        for container in granted.filter_map(|it| self.scheduler.container(*it)) {
            *untold.entry((container.key, container.size)).or_default() += 1;
        }
        for wish in wishes {
            let untold = untold.get(&(wish.key, wish.size)).copied().unwrap_or(0);
            self.scheduler.wish(id, Wish { count: wish.count.saturating_sub(untold), ..wish });
        }
    }

    fn release(&mut self, id: ContainerId) {
        const WHY: &str = "Container released by application";
        let is_old = self.is_from_before(id);
        match self.scheduler.container(id).map(|container| container.key.kind) {
            Some(Kind::Master) => {}
            Some(_) => self.take_back(id, exits::ABORTED, WHY),
            // Its node has not come back yet, or it never started. It is stopped if it turns up.
            None if is_old && self.apps[&id.application()].live.buried.len() < MAX_ENTRIES => {
                let live = &mut self.app(id.application()).live;
                if live.buried.insert(id) {
                    let (state, diagnostics) =
                        (proto::ContainerState::CComplete.into(), WHY.into());
                    let exit_status = exits::ABORTED;
                    live.master.ended.push(ContainerStatus {
                        container_id: id,
                        state,
                        diagnostics,
                        exit_status,
                        ..Default::default()
                    });
                }
            }
            None => {}
        }
    }

    fn note_tracking_url(&mut self, id: ApplicationId, url: Option<&str>) {
        let Some(url) = url.filter(|url| !url.is_empty()).map(|it| cut(it.into(), MAX_NAME_BYTES))
        else {
            return;
        };
        if self.apps[&id].attempt().registration.as_ref().is_some_and(|it| it.tracking_url != url) {
            self.edit(id).attempt_mut().registration.get_or_insert_default().tracking_url = url;
        }
    }

    /// The verdict stands from now on, though the master may go on tidying up.
    pub fn finish_master(
        &mut self,
        attempt: AttemptId,
        request: FinishApplicationMaster,
    ) -> Result<()> {
        let (id, now) = (attempt.application_id, self.scheduler.now);
        let is_repeat =
            |app: &App| app.attempt_id() == attempt && app.state() == ApplicationState::Finished;
        if self.apps.get(&id).is_some_and(is_repeat) {
            return Ok(());
        }
        // After a restart it need not register again just to say this.
        if self.current(attempt)?.attempt().registration.is_none() {
            self.last_reply(attempt)?;
        }
        self.note_tracking_url(id, Some(&request.tracking_url));
        self.decide(
            id,
            ApplicationState::Finished,
            request.final_application_status(),
            request.diagnostics,
        );
        let app = self.app(id);
        app.live.master.heard = now;
        if app.record.submission.unmanaged_am {
            self.wind_up(id);
        }
        Ok(())
    }
}
