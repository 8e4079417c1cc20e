//! How many more containers a job wants, and where.
//!
//! It asks for a guaranteed one for each task that waits, near that task's input. When those are
//! slow to come, or a straggler needs a twin, it also asks for a few opportunistic ones.

use std::collections::BTreeMap;
use std::time::Duration;

use howdah_yarn_protocol::ANYWHERE;
use howdah_yarn_protocol::proto::{ExecutionRequest, ExecutionType, Priority, ResourceRequest};

use super::{Deed, Fleet};

/// The priorities of the two kinds.
pub(super) const GUARANTEED: i32 = 20;
pub(super) const SPARE: i32 = 30;
/// How long a job waits for guaranteed containers before it asks for others.
const PATIENCE: Duration = Duration::from_secs(2);
const REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Asks {
    /// What the scheduler has been told, by priority and place.
    counts: BTreeMap<(i32, String), usize>,
    /// Since when tasks have waited with no grant.
    unmet_since: Duration,
    is_starved: bool,
    /// It asks for nothing until then.
    resting_until: Option<Duration>,
}

impl Asks {
    /// Where no container starts, asking again at once would only go round in circles.
    pub fn rest(&mut self, now: Duration) {
        self.resting_until = Some(now + REST);
    }

    pub fn note_grant(&mut self, now: Duration, is_spare: bool) {
        if !is_spare {
            self.unmet_since = now;
        }
    }
}

impl Fleet {
    /// How many containers of one kind are wanted, besides those that are starting.
    pub(super) fn shortfall(&self, is_spare: bool) -> usize {
        let count = |is_counted: &dyn Fn(&super::Worker) -> bool| {
            self.workers.values().filter(|it| !it.is_leaving && is_counted(it)).count()
        };
        // A twin needs another node, and a grant may be on the straggler's own.
        let twin = self.demand.twin && count(&|it| it.attempt.is_none()) < 2 * self.layout.nodes;
        let tasks = match is_spare {
            false => self.demand.tasks + usize::from(twin && !self.layout.takes_spare),
            true if !self.layout.takes_spare => 0,
            true if self.asks.is_starved => {
                self.demand.tasks.min(self.layout.nodes).max(twin.into())
            }
            true => twin.into(),
        };
        let starting = count(&|it| it.is_spare == is_spare && !it.is_seated);
        if self.asks.resting_until.is_some() { 0 } else { tasks.saturating_sub(starting) }
    }

    pub(super) fn ask(&mut self, now: Duration) {
        self.asks.resting_until.take_if(|until| now >= *until);
        let wanted = self.shortfall(false);
        if wanted == 0 {
            self.asks.unmet_since = now;
        }
        self.asks.is_starved = now - self.asks.unmet_since > PATIENCE;
        let mut counts = BTreeMap::from([
            ((GUARANTEED, ANYWHERE.into()), wanted),
            ((SPARE, ANYWHERE.into()), self.shortfall(true)),
        ]);
        for (&host, tasks) in &self.demand.by_host {
            let (host, rack) = &self.layout.hosts[host];
            for place in [host, rack] {
                let count = counts.entry((GUARANTEED, place.clone())).or_default();
                *count = wanted.min(*count + tasks);
            }
        }
        counts.retain(|_, count| *count > 0);
        let old = std::mem::replace(&mut self.asks.counts, counts.clone());
        old.keys().for_each(|key| _ = counts.entry(key.clone()).or_default());
        for ((priority, resource_name), count) in
            counts.into_iter().filter(|(key, count)| old.get(key) != Some(count))
        {
            let kind = if priority == SPARE {
                ExecutionType::Opportunistic
            } else {
                ExecutionType::Guaranteed
            };
            self.deeds.push(Deed::Ask(ResourceRequest {
                priority: Priority { priority },
                resource_name,
                capability: self.layout.size.clone(),
                num_containers: count.try_into().unwrap_or(i32::MAX),
                execution_type_request: ExecutionRequest {
                    execution_type: kind.into(),
                    enforce_execution_type: priority == SPARE,
                },
                allocation_request_id: 0,
                ..ResourceRequest::default()
            }));
        }
    }
}
