//! Why an application waits, in words.

use super::{App, Manager};
use crate::scheduler::Obstacle;

impl Manager {
    /// What an application that has not ended waits for, if anything.
    pub(super) fn waiting(&self, app: &App) -> String {
        let (attempt, scheduler) = (app.attempt(), &self.scheduler);
        if let Some(refusal) = &app.live.master.refusal {
            return format!("Its master's last request was refused: {refusal}.");
        }
        let Some((obstacle, size, label)) = scheduler.obstacle(app.id()) else {
            return match (&attempt.registration, &attempt.node) {
                (Some(_), _) => String::new(),
                (None, Some(node)) => format!("Waiting for its master to start on {node}."),
                (None, None) => "Waiting for its master to register.".into(),
            };
        };
        let (partition, path) =
            (&scheduler.partitions[label], |ix: usize| &scheduler.plan.queues[ix].path);
        let node = match label {
            0 if self.usable_nodes() == partition.usable_nodes => "node".into(),
            0 => "node without a label".into(),
            _ => format!("node with the label {}", partition.label),
        };
        let cause = match obstacle {
            Obstacle::Paused => {
                "the ResourceManager has restarted, and its nodes are coming back".into()
            }
            Obstacle::NoNodes => format!("no {node} is running; see `yarn node -list -all`"),
            Obstacle::Masters(ix) => {
                let masters = self.show(partition.accounts[ix].masters);
                format!(
                    "the masters in {} have {masters}, and one more would pass its maximum-am-resource-percent",
                    path(ix)
                )
            }
            Obstacle::Parallel(ix) => format!("{} runs its max-parallel-apps", path(ix)),
            Obstacle::User => format!("{} is at the queue's limit for one user", app.record.user),
            Obstacle::Ceiling(ix) => {
                let during = scheduler.plan.timetable.name(scheduler.period);
                let during = during.map_or_default(|name| format!(" in the period {name}"));
                format!(
                    "{} may have {}{during}, and would pass that",
                    path(ix),
                    self.show(partition.ceiling(ix).unwrap_or_default())
                )
            }
            Obstacle::Room if partition.capacities.keys().all(|it| !size.fits_in(*it)) => {
                format!("no {node} is that large")
            }
            Obstacle::Room => format!("no {node} has room"),
            Obstacle::Place => {
                "the nodes with room are on its blacklist, or are not those it asked for".into()
            }
            Obstacle::NodeQueues => format!("no {node} lets another opportunistic container wait"),
        };
        let is_for_master = attempt.master.is_none() && !app.record.submission.unmanaged_am;
        let what = if is_for_master { "its master's container" } else { "a container" };
        format!("Waiting for {what}, of {}: {cause}.", self.show(size))
    }
}
