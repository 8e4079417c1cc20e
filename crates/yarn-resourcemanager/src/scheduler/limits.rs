//! The limits of queues: whether they let a container be granted, and if not, which does not.

use howdah_yarn_protocol::proto::ApplicationId;

use super::accounts::Line;
use super::{Kind, LabelIx, Scheduler};
use crate::Size;
use crate::queues::{QueueIx, ROOT};

/// Why an ask waits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    Paused,
    NoNodes,
    Masters(QueueIx),
    Parallel(QueueIx),
    User,
    Ceiling(QueueIx),
    /// No node has room.
    Room,
    /// None that the application accepts has.
    Place,
    /// No node lets another opportunistic container wait.
    NodeQueues,
}

impl Scheduler {
    /// The lowest queue that `size` more would take past its ceiling.
    pub(super) fn full_queue(
        &self,
        label: LabelIx,
        leaf: QueueIx,
        size: Size,
        counts_reserved: bool,
    ) -> Option<QueueIx> {
        let partition = &self.partitions[label];
        self.plan.upward(leaf).find(|&queue| {
            partition.ceiling(queue).is_some_and(|ceiling| {
                let account = &partition.accounts[queue];
                let reserved = account.reserved * counts_reserved.into();
                !size.fits_in(ceiling.less(account.used + account.opportunistic + reserved))
            })
        })
    }

    /// A limit on masters or users that stops a line, once `more` have been granted from it.
    pub(super) fn quota(
        &self,
        label: LabelIx,
        leaf: QueueIx,
        line: &Line,
        more: i64,
    ) -> Option<Obstacle> {
        let (partition, queue) = (&self.partitions[label], &self.plan.queues[leaf]);
        let (account, size) = (&partition.accounts[leaf], line.size * (more + 1));
        if line.kind == Kind::Master {
            let is_crowded = |&ix: &QueueIx| {
                let masters: i64 =
                    self.partitions.iter().map(|it| it.accounts[ix].master_count).sum();
                masters + more >= self.plan.queues[ix].max_parallel
            };
            if let Some(crowded) = self.plan.upward(leaf).find(is_crowded) {
                return Some(Obstacle::Parallel(crowded));
            }
            if account.master_count + more > 0
                && let Some(full) = self.full_of_masters(label, leaf, size)
            {
                return Some(Obstacle::Masters(full));
            }
        }
        let is_shared = queue.user_minimum < 1.0 && account.waiting_users > 1;
        if !is_shared && queue.user_factor.is_none() {
            return None;
        }
        let user = account.users.get(&line.user).copied().unwrap_or_default();
        // A limit that let in a master and none of its tasks would hold both for ever.
        if user.tasks + more == 0 {
            return None;
        }
        let is_past_factor =
            self.user_ceiling(label, leaf).is_some_and(|it| !(user.used + size).fits_in(it));
        let whole = (account.used + account.opportunistic + size)
            .share_of(partition.total)
            .max(account.share.guarantee);
        let part = whole * queue.user_minimum.max(1.0 / account.waiting_users.max(1) as f64);
        let is_past_part =
            is_shared && (user.used + line.size * more).share_of(partition.total) > part - 1e-9;
        (is_past_factor || is_past_part).then_some(Obstacle::User)
    }

    /// The lowest queue whose masters would pass their share with `more`. Parents count too, or
    /// queues that may each borrow the whole cluster would fill it with masters together.
    pub(crate) fn full_of_masters(
        &self,
        label: LabelIx,
        leaf: QueueIx,
        more: Size,
    ) -> Option<QueueIx> {
        let partition = &self.partitions[label];
        self.plan.upward(leaf).find(|&queue| {
            let account = &partition.accounts[queue];
            let fraction =
                self.plan.queues[leaf].master_share.max(self.plan.queues[queue].master_share);
            (account.masters + more).share_of(partition.total)
                > account.share.ceiling * fraction + 1e-9
        })
    }

    fn user_ceiling(&self, label: LabelIx, leaf: QueueIx) -> Option<Size> {
        let partition = &self.partitions[label];
        let fraction =
            self.plan.queues[leaf].user_factor? * partition.accounts[leaf].share.guarantee;
        (fraction < 1.0).then(|| partition.total.part(fraction))
    }

    /// How much more an application could be given now.
    pub(crate) fn headroom(&self, id: ApplicationId, label: LabelIx) -> Size {
        let (app, partition) = (&self.apps[&id], &self.partitions[label]);
        let under_ceiling = |queue: QueueIx| {
            let account = &partition.accounts[queue];
            Some(partition.ceiling(queue)?.less(account.used + account.opportunistic))
        };
        let user = partition.accounts[app.queue].users.get(&app.user).copied().unwrap_or_default();
        let limits = self.plan.upward(app.queue).filter_map(under_ceiling);
        let limits = limits.chain(self.user_ceiling(label, app.queue).map(|it| it.less(user.used)));
        let free = partition.total.less(partition.accounts[ROOT].used);
        limits.fold(free, |least, limit| least.each(limit, i64::min))
    }

    /// What holds up an application's first ask, with the size and label that it wants.
    pub(crate) fn obstacle(&self, id: ApplicationId) -> Option<(Obstacle, Size, LabelIx)> {
        let app = self.apps.get(&id)?;
        let ((label, line), _) = app.lines.iter().min_by_key(|(_, keys)| keys.first())?;
        let partition = &self.partitions[*label];
        let limit = (self.quota(*label, app.queue, line, 0))
            .or_else(|| self.full_queue(*label, app.queue, line.size, true).map(Obstacle::Ceiling));
        let obstacle = match limit {
            _ if self.is_paused => Obstacle::Paused,
            _ if partition.usable_nodes == 0 => Obstacle::NoNodes,
            Some(limit) => limit,
            None if line.kind == Kind::Opportunistic => Obstacle::NodeQueues,
            None if partition.room.fitting(line.size).next().is_some() => Obstacle::Place,
            None => Obstacle::Room,
        };
        Some((obstacle, line.size, *label))
    }
}
