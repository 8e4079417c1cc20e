//! What clients are told of queues.

use howdah_yarn_protocol::proto::{
    ApplicationId, ApplicationState, GetQueueInfo, QueueReport, QueueState, QueueStatistics,
};

use super::{App, Manager};
use crate::Size;
use crate::queues::QueueIx;
use crate::scheduler::Account;

/// What has happened in a queue since the start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub submitted: i64,
    pub finished: i64,
    pub failed: i64,
    pub killed: i64,
    /// These three count containers.
    pub granted: i64,
    pub released: i64,
    pub preempted: i64,
}

impl Counts {
    pub(super) fn note(&mut self, verdict: ApplicationState) {
        *match verdict {
            ApplicationState::Failed => &mut self.failed,
            ApplicationState::Killed => &mut self.killed,
            _ => &mut self.finished,
        } += 1;
    }
}

impl Manager {
    pub(super) fn queue_counts(&mut self, id: ApplicationId) -> &mut Counts {
        self.counts.entry(self.apps[&id].record.submission.queue.clone()).or_default()
    }

    /// Of a queue and those under it.
    pub fn count(&self, ix: QueueIx, figure: impl Fn(&Counts) -> i64) -> i64 {
        let path = &self.scheduler.plan.queues[ix].path;
        let is_under = |other: &str| {
            other.strip_prefix(path).is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        let near =
            self.counts.range(path.clone()..).take_while(|(other, _)| other.starts_with(path));
        near.filter(|(other, _)| is_under(other)).map(|(_, counts)| figure(counts)).sum()
    }

    /// Those under a queue that are not over, from the oldest.
    fn apps_in(&self, ix: QueueIx) -> Vec<&App> {
        let under =
            self.scheduler.apps.iter().filter(|(_, it)| self.scheduler.plan.is_under(it.queue, ix));
        let mut apps = Vec::from_iter(under.map(|(id, _)| &self.apps[id]));
        apps.sort_unstable_by_key(|app| app.id());
        apps
    }

    /// Over the nodes of every label.
    pub fn statistics(&self, ix: QueueIx) -> QueueStatistics {
        let (partitions, apps) = (&self.scheduler.partitions, self.apps_in(ix));
        let sum = |figure: fn(&Account) -> Size| {
            partitions.iter().fold(Size::ZERO, |sum, it| sum + figure(&it.accounts[ix]))
        };
        let (used, reserved) = (sum(|it| it.used), sum(|it| it.reserved));
        let (mut available, mut pending, mut pending_containers) = (Size::ZERO, Size::ZERO, 0);
        for partition in
            partitions.iter().filter(|it| self.scheduler.plan.queues[ix].may_use(&it.label))
        {
            let free = partition.total.less(partition.accounts[0].used);
            let ceiling = partition.ceiling(ix).unwrap_or(partition.total);
            available += free.each(ceiling.less(partition.accounts[ix].used), i64::min);
        }
        for (size, _, count) in apps.iter().flat_map(|app| self.scheduler.apps[&app.id()].pending())
        {
            pending = pending.each(size * count.into(), i64::saturating_add);
            pending_containers += i64::from(count);
        }
        let in_state = |state| apps.iter().filter(|app| app.state() == state).count() as i64;
        let users = std::collections::BTreeSet::from_iter(apps.iter().map(|app| &app.record.user));
        QueueStatistics {
            num_apps_submitted: self.count(ix, |it| it.submitted),
            num_apps_running: in_state(ApplicationState::Running),
            num_apps_pending: in_state(ApplicationState::Accepted),
            num_apps_completed: self.count(ix, |it| it.finished),
            num_apps_killed: self.count(ix, |it| it.killed),
            num_apps_failed: self.count(ix, |it| it.failed),
            num_active_users: users.len() as i64,
            available_memory_mb: available.memory_mib(),
            allocated_memory_mb: used.memory_mib(),
            pending_memory_mb: pending.memory_mib(),
            reserved_memory_mb: reserved.memory_mib(),
            available_vcores: self.show(available).virtual_cores.into(),
            allocated_vcores: used.vcores(),
            pending_vcores: pending.vcores(),
            reserved_vcores: reserved.vcores(),
            allocated_containers: partitions.iter().map(|it| it.accounts[ix].containers).sum(),
            pending_containers,
            reserved_containers: partitions.iter().map(|it| it.accounts[ix].reservations).sum(),
        }
    }

    pub fn queue_report(&self, ix: QueueIx, wanted: &GetQueueInfo, user: &str) -> QueueReport {
        let (queue, partition) = (&self.scheduler.plan.queues[ix], &self.scheduler.partitions[0]);
        let (share, used) = (partition.accounts[ix].share, partition.accounts[ix].used);
        let below = GetQueueInfo {
            include_child_queues: wanted.recursive,
            include_applications: false,
            ..wanted.clone()
        };
        let children = queue.children.iter().filter(|_| wanted.include_child_queues);
        let apps = self.apps_in(ix);
        let state = match queue.is_stopped {
            false => QueueState::QRunning,
            true if apps.is_empty() => QueueState::QStopped,
            true => QueueState::QDraining,
        };
        let is_protected = queue.is_protected || self.settings.grace.is_none();
        QueueReport {
            queue_name: queue.name().into(),
            queue_path: queue.path.clone(),
            capacity: share.capacity as f32,
            maximum_capacity: share.maximum as f32,
            current_capacity: if share.guarantee > 0.0 {
                partition.load(ix, used) as f32
            } else {
                0.0
            },
            state: state.into(),
            child_queues: children.map(|child| self.queue_report(*child, &below, user)).collect(),
            applications: apps
                .iter()
                .filter(|_| wanted.include_applications)
                .map(|app| self.report(app, user))
                .collect(),
            accessible_node_labels: queue.labels.clone(),
            default_node_label_expression: Some(queue.default_label.clone())
                .filter(|it| !it.is_empty()),
            queue_statistics: self.statistics(ix),
            preemption_disabled: Some(is_protected),
            intra_queue_preemption_disabled: Some(is_protected || queue.is_protected_within),
            weight: share.weight.map_or(-1.0, |weight| weight as f32),
            max_parallel_apps: queue.max_parallel.try_into().unwrap_or(i32::MAX),
            scheduler_type: Some("CapacityScheduler".into()),
        }
    }
}
