//! The end of things: forgotten containers, finished applications, and old logs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fancy_regex::Regex;
use howdah_yarn_client::logs;
use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{ApplicationId, ContainerId, LogOutcome, LogStatus};

use crate::node::{Container, Node, State};
use crate::store::{ApplicationRecord, Ending, warn_unless_saved};
use crate::{blocking, folders, launch, now_ms, since_1970_ms};

/// Well past the ten minutes for which a container's token is usually good.
const BAR_MS: i64 = 30 * 60 * 1000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(600);

impl State {
    /// Keeps a container from starting, at least until `expiry_ms`.
    pub fn bar(&mut self, id: ContainerId, expiry_ms: i64) {
        let until_ms = self.barred.entry(id).or_default();
        *until_ms = expiry_ms.max(now_ms() + BAR_MS).max(*until_ms);
    }

    pub fn bar_application(&mut self, id: ApplicationId) {
        self.barred_applications.insert(id, now_ms() + BAR_MS);
    }

    fn containers_of(&self, id: ApplicationId) -> impl Iterator<Item = (&ContainerId, &Container)> {
        self.containers.iter().filter(move |(container, _)| container.application() == id)
    }
}

impl Node {
    /// Drops those of the containers that have ended.
    pub fn forget(self: &Arc<Self>, ids: &[ContainerId]) {
        let (mut state, mut doomed) = (self.state(), Vec::new());
        for &id in ids {
            let ended = state.containers.get(&id).filter(|it| it.record.end.is_some());
            if let Some(expiry_ms) = ended.map(|it| it.record.grant.expiry_timestamp) {
                state.containers.remove(&id);
                state.bar(id, expiry_ms);
                doomed.push(id);
            }
        }
        if !doomed.is_empty() {
            let node = self.clone();
            let remove = move |id| node.store.remove_container(id);
            tokio::task::spawn_blocking(move || doomed.into_iter().for_each(remove));
        }
    }

    /// Begins to clear an application from this node.
    pub fn finish(self: &Arc<Self>, id: ApplicationId) {
        let state = &mut *self.state();
        let record = match state.applications.get_mut(&id) {
            Some(record) if record.is_finishing => return,
            Some(record) => {
                record.is_finishing = true;
                warn_unless_saved(self.store.save_application(id, record));
                Some(record.clone())
            }
            None => None,
        };
        for container in Vec::from_iter(state.containers_of(id).map(|(id, _)| *id)) {
            let reason = "Container killed because its application has ended.";
            self.stop(state, container, Ending::new(exits::APPLICATION_ENDED, reason));
        }
        self.spawn(self.clone().clear_away(id, record));
    }

    async fn clear_away(self: Arc<Self>, id: ApplicationId, record: Option<ApplicationRecord>) {
        self.until(|state| state.containers_of(id).all(|(_, it)| it.record.end.is_some())).await;
        let status = match record {
            Some(record) => Some(
                tokio::join!(self.gather_logs(id, &record), self.delete_files(id, &record.user)).0,
            ),
            None => None,
        };
        let node = self.clone();
        let containers = Vec::from_iter(self.state().containers_of(id).map(|(id, _)| *id));
        blocking(move || {
            containers.into_iter().for_each(|it| node.store.remove_container(it));
            node.store.remove_application(id);
        })
        .await;
        let mut state = self.state();
        state.applications.remove(&id);
        state.containers.retain(|container, _| container.application() != id);
        state.barred.retain(|container, _| container.application() != id);
        state
            .log_outcomes
            .extend(status.map(|status| LogOutcome { application_id: id, status: status.into() }));
        self.news.notify_one();
        self.progress.send_replace(());
    }

    async fn delete_files(&self, id: ApplicationId, user: &str) {
        self.cache.forget(user, id).await;
        let (disks, inner) = (self.local_disks.clone(), folders::of_application(user, id));
        blocking(move || disks.all.iter().for_each(|disk| folders::remove(&disk.join(&inner))))
            .await;
    }

    async fn gather_logs(
        self: &Arc<Self>,
        id: ApplicationId,
        record: &ApplicationRecord,
    ) -> LogStatus {
        let (_turn, node, record) = (self.uploads.acquire().await, self.clone(), record.clone());
        blocking(move || {
            let status = match node.settings.aggregates_logs.then(|| node.upload(id, &record)) {
                None => LogStatus::LogDisabled,
                Some(Ok(())) => LogStatus::LogSucceeded,
                Some(Err(error)) => {
                    tracing::warn!("the logs of {id} stay on this node: {error}");
                    LogStatus::LogFailed
                }
            };
            for folder in node.log_disks.all.iter().map(|disk| disk.join(id.to_string())) {
                match status {
                    LogStatus::LogSucceeded => folders::remove(&folder),
                    // Their retention counts from now.
                    _ => drop(File::open(folder).and_then(|it| it.set_modified(SystemTime::now()))),
                }
            }
            status
        })
        .await
    }

    /// The containers of an application that have a folder of logs.
    pub fn logged_containers(&self, id: ApplicationId) -> io::Result<BTreeSet<ContainerId>> {
        let mut containers = BTreeSet::new();
        for disk in &self.log_disks.all {
            let found = folders::list_ids::<ContainerId>(&disk.join(id.to_string()))?;
            containers.extend(found.into_iter().map(|(id, _)| id));
        }
        Ok(containers)
    }

    fn upload(&self, id: ApplicationId, record: &ApplicationRecord) -> io::Result<()> {
        let containers = self.logged_containers(id)?;
        if containers.is_empty() {
            return Ok(());
        }
        let patterns = record.log_patterns.clone().unwrap_or_default();
        let [included, excluded] =
            [patterns.include_pattern, patterns.exclude_pattern].map(|text| {
                text.filter(|text| !text.is_empty())
                    .map(|text| Regex::new(&text))
                    .transpose()
                    .map_err(io::Error::other)
            });
        let (included, excluded) = (included?, excluded?);
        let finds = |pattern: &Option<Regex>, name: &str| pattern.as_ref()?.is_match(name).ok();
        let store = logs::Store::new(&self.conf, &self.file_systems)?;
        Ok(store.write(&record.user, id, &self.id, |writer| {
            containers.into_iter().try_for_each(|container| {
                let mut files = launch::log_files(self, container)?;
                files.retain(|name, _| {
                    finds(&included, name) != Some(false) && finds(&excluded, name) != Some(true)
                });
                let opened = files.into_iter().map(|(name, (path, metadata))| {
                    Ok((name, metadata.len(), File::open(&path).map_err(folders::at(&path))?))
                });
                writer.add(&container.to_string(), opened)
            })
        })?)
    }

    /// Drops what has been kept long enough, now and then, for ever.
    pub async fn sweep_always(self: Arc<Self>) {
        let retentions = [self.settings.local_retention, self.settings.retention];
        let interval = retentions.into_iter().flatten().fold(SWEEP_INTERVAL, Duration::min);
        loop {
            // Not at the start, when the file system may be starting too.
            tokio::time::sleep(interval.max(Duration::from_secs(1))).await;
            let node = self.clone();
            blocking(move || node.sweep()).await;
        }
    }

    fn sweep(&self) {
        let (mut state, now_ms) = (self.state(), now_ms());
        state.barred.retain(|_, until_ms| *until_ms > now_ms);
        state.barred_applications.retain(|_, until_ms| *until_ms > now_ms);
        state.early_updates.retain(|_, grant| grant.expiry_timestamp > now_ms);
        drop(state);

        let limit = |retention: Option<Duration>| SystemTime::now().checked_sub(retention?);
        if let Some(limit) = limit(self.settings.local_retention) {
            let logs = self.log_disks.all.iter().flat_map(|disk| folders::list_ids(disk));
            for (id, folder) in logs.flatten() {
                let is_old =
                    folder.metadata().and_then(|it| it.modified()).is_ok_and(|it| it < limit);
                if is_old && !self.state().applications.contains_key(&id) {
                    folders::remove(&folder);
                }
            }
        }
        if let Some(limit) =
            limit(self.settings.retention).filter(|_| self.settings.aggregates_logs)
        {
            // Only those of users who have run here: the folder may serve other clusters too.
            let users = self
                .local_disks
                .all
                .iter()
                .flat_map(|disk| folders::list_ids(&disk.join(folders::USER_CACHE)));
            for user in BTreeSet::<String>::from_iter(users.flatten().map(|(user, _)| user)) {
                let store = logs::Store::new(&self.conf, &self.file_systems);
                if let Err(error) =
                    store.and_then(|it| it.delete_older(&user, since_1970_ms(limit)))
                {
                    tracing::warn!("cannot delete old logs: {error}");
                }
            }
        }
    }
}
