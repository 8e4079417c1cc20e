//! What may be asked for. A request that could never be granted is refused at once.

use howdah_yarn_protocol::ANYWHERE;
use howdah_yarn_protocol::exceptions::{INVALID_LABEL_REQUEST, INVALID_RESOURCE_REQUEST};
use howdah_yarn_protocol::proto::{ExecutionType, Resource, ResourceRequest, Submission};

use super::{MAX_NAME_BYTES, Manager};
use crate::queues::QueueIx;
use crate::scheduler::{AskKey, Container, Kind, LabelIx, Node, Partition, Wish};
use crate::size::MOST;
use crate::{Result, Size};

const MAX_MASTER_PLACES: usize = 1000;
/// What is reported as the largest container while nothing limits it.
const ANY_MEMORY_MIB: i64 = 1 << 24;
const ANY_CORES: i64 = 1 << 16;
/// The cores of every node while cores are not counted.
pub(super) const UNCOUNTED_CORES: i64 = 1 << 30;

impl Manager {
    /// Whether the nodes that are known stand for the cluster. Those that are away count too.
    fn knows_nodes(&self) -> bool {
        self.scheduler.partitions.iter().any(|partition| !partition.capacities.is_empty())
    }

    /// The most of each resource that a container of a queue may have.
    pub(super) fn largest(&self, queue: QueueIx) -> Size {
        let queue = &self.scheduler.plan.queues[queue];
        let of_label = |partition: &Partition| {
            let node = partition.capacities.keys().fold(Size::ZERO, |a, b| a.each(*b, i64::max));
            node.each(whole(partition).part(queue.highest_ceiling(&partition.label)), i64::min)
        };
        let usable = self.scheduler.partitions.iter().filter(|it| queue.may_use(&it.label));
        let there = usable.map(of_label).fold(self.settings.smallest, |a, b| a.each(b, i64::max));
        let there = if self.knows_nodes() { there } else { Size::UNLIMITED };
        let any = Size::UNLIMITED.with(0, ANY_MEMORY_MIB).with(1, ANY_CORES);
        let limits = [self.settings.largest, queue.largest, any];
        let largest = limits.into_iter().fold(there, |a, b| a.each(b, i64::min));
        // So that a request for just this much is not rounded up past it.
        let step = self.settings.smallest.memory_mib();
        largest.with(0, (largest.memory_mib() / step).max(1) * step)
    }

    /// What is granted for a request of this size.
    pub(super) fn rounded(&self, resource: &Resource) -> Result<Size> {
        let refusal = |cause: String| {
            INVALID_RESOURCE_REQUEST.with(format_args!("cannot grant {resource}: {cause}"))
        };
        if let Some(name) = self.settings.kinds.stranger(resource) {
            return Err(refusal(format!("{name} is not among the cluster's yarn.resource-types")));
        }
        let size = self.settings.kinds.size_of(resource).map_err(refusal)?;
        let (size, step) =
            (size.each(self.settings.smallest, i64::max), self.settings.smallest.memory_mib());
        Ok(size.with(0, ((size.memory_mib() + step - 1) / step * step).min(MOST)))
    }

    /// Fails unless a container of this size could ever run, beside its application's `master`.
    pub(super) fn check_size(
        &self,
        queue: QueueIx,
        label: LabelIx,
        size: Size,
        master: Option<&Container>,
    ) -> Result<()> {
        let master = master.map(|it| (it.size, &self.scheduler.nodes[it.node]));
        let master = master.filter(|(_, node)| node.label == label);
        let beside = master.map_or(Size::ZERO, |(size, _)| size);
        let (queue, partitions) = (&self.scheduler.plan.queues[queue], &self.scheduler.partitions);
        let show = |size: Size| self.show(size);
        let refuse = |cause: String| {
            Err(INVALID_RESOURCE_REQUEST
                .with(format_args!("a container of {} can never be granted: {cause}", show(size))))
        };
        let limits = self.settings.largest.each(queue.largest, i64::min);
        if let Some(kind) = (0..self.settings.kinds.0.len()).find(|&it| size.0[it] > limits.0[it]) {
            let (name, most) = (&self.settings.kinds.0[kind].name, limits.0[kind]);
            return refuse(format!(
                "the maximum allocation of {name} in {} is {most}; ask for less",
                queue.path
            ));
        }
        // Nodes may yet be given a label that none has.
        if partitions[label].capacities.is_empty() {
            return Ok(());
        }
        let is_open =
            |(ix, it): &(usize, &Partition)| *ix == label || label == 0 && !it.is_exclusive;
        let open = Vec::from_iter(partitions.iter().enumerate().filter(is_open));
        let nodes = || open.iter().flat_map(|(_, partition)| partition.capacities.keys());
        if !nodes().any(|capacity| size.fits_in(*capacity)) {
            let largest = show(nodes().copied().max().unwrap_or_default());
            return refuse(format!(
                "no node is that large, and the largest has {largest}; ask for less"
            ));
        }
        let ceiling = |it: &Partition| whole(it).part(queue.highest_ceiling(&it.label));
        let needed = |ix: usize| if ix == label { size + beside } else { size };
        if !open.iter().any(|(ix, partition)| needed(*ix).fits_in(ceiling(partition))) {
            let master =
                (beside != Size::ZERO).then(|| format!(", and the master has {}", show(beside)));
            let (most, master) = (show(ceiling(&partitions[label])), master.unwrap_or_default());
            return refuse(format!(
                "{} never has more than {most}{master}; ask for less",
                queue.path
            ));
        }
        let capacities = open.iter().flat_map(|(_, partition)| &partition.capacities);
        let large: i64 = capacities.filter(|(it, _)| size.fits_in(**it)).map(|it| it.1).sum();
        let crowds =
            |node: &Node| size.fits_in(node.capacity) && !(size + beside).fits_in(node.capacity);
        if large == 1 && master.is_some_and(|(_, node)| crowds(node)) {
            let master = show(beside);
            return refuse(format!(
                "only the master's node is that large, and the master has {master} of it; ask for less"
            ));
        }
        Ok(())
    }

    /// A request's label, else its application's, else its queue's.
    pub(super) fn label_for(&self, queue: QueueIx, named: [Option<&String>; 2]) -> Result<LabelIx> {
        let queue = &self.scheduler.plan.queues[queue];
        let label = named.into_iter().flatten().next().unwrap_or(&queue.default_label).trim();
        let refusal = |cause: String| {
            INVALID_LABEL_REQUEST.with(format_args!("cannot use the label {label:?}: {cause}"))
        };
        if !queue.may_use(label) {
            return Err(refusal(format!(
                "it is not among the accessible-node-labels of {}",
                queue.path
            )));
        }
        let known =
            self.scheduler.label(label).filter(|ix| *ix == 0 || self.labels.contains_key(label));
        known.ok_or_else(|| {
            refusal("the cluster has no such label; give one, from `yarn cluster -lnl`".into())
        })
    }

    /// The scheduler's form of a request.
    pub(super) fn wish_of<'a>(
        &self,
        queue: QueueIx,
        submission: &Submission,
        request: &'a ResourceRequest,
        kind: Kind,
    ) -> Result<Wish<'a>> {
        let (place, count) = (request.resource_name.as_str(), request.num_containers);
        let count = u32::try_from(count).ok().filter(|_| place.len() <= MAX_NAME_BYTES);
        let count = count.ok_or_else(|| {
            INVALID_RESOURCE_REQUEST
                .with("a request needs a count of 0 or more, and a host, a rack or *")
        })?;
        let (priority, request_id) = (request.priority.priority, request.allocation_request_id);
        let (key, is_relaxed) = (AskKey { priority, request_id, kind }, request.relax_locality);
        let mut wish = Wish { key, place, count, is_relaxed, size: Size::ZERO, label: 0 };
        if place == ANYWHERE && count > 0 {
            let named = [&request.node_label_expression, &submission.node_label_expression];
            wish.label = self.label_for(queue, named.map(Option::as_ref))?;
            wish.size = self.rounded(&request.capability)?;
        } else if place == ANYWHERE && request.capability.memory > 0 {
            wish.size = self.rounded(&request.capability).unwrap_or_default();
        }
        Ok(wish)
    }

    pub(super) fn kind_of(&self, request: &ResourceRequest) -> Kind {
        let is_opportunistic =
            request.execution_type_request.execution_type() == ExecutionType::Opportunistic;
        if is_opportunistic && self.settings.grants_opportunistic {
            Kind::Opportunistic
        } else {
            Kind::Guaranteed
        }
    }

    /// Checks the master's requests, and leaves them complete in their list, with `*` first.
    pub(super) fn fill_in_master(&self, queue: QueueIx, submission: &mut Submission) -> Result<()> {
        let mut requests = std::mem::take(&mut submission.am_container_resource_request);
        let resource = submission.resource.take();
        if submission.unmanaged_am {
            return Ok(());
        }
        if let Some(capability) = resource.filter(|_| requests.is_empty()) {
            let (resource_name, relax_locality) = (ANYWHERE.into(), true);
            requests.push(ResourceRequest {
                resource_name,
                capability,
                relax_locality,
                ..Default::default()
            });
        }
        requests.sort_by_key(|request| request.resource_name != ANYWHERE);
        let totals = requests.iter().filter(|request| request.resource_name == ANYWHERE).count();
        if totals != 1 || requests.len() > MAX_MASTER_PLACES {
            return Err(INVALID_RESOURCE_REQUEST.with(format_args!(
                "give the master's size, in one request for *, and at most {MAX_MASTER_PLACES} places"
            )));
        }
        for request in &mut requests {
            (request.num_containers, request.priority.priority) = (1, 0);
            request.allocation_request_id = -1;
            self.wish_of(queue, submission, request, Kind::Master)?;
        }
        let Wish { size, label, .. } =
            self.wish_of(queue, submission, &requests[0], Kind::Master)?;
        self.check_size(queue, label, size, None)?;
        requests[0].capability = self.settings.kinds.resource(size);
        requests[0].node_label_expression = Some(self.scheduler.partitions[label].label.clone());
        submission.am_container_resource_request = requests;
        Ok(())
    }

    /// An amount as it is reported. Cores that are not counted are left out of capacities.
    pub fn show(&self, size: Size) -> Resource {
        let is_uncounted = !self.settings.counts_cores && size.vcores() > UNCOUNTED_CORES >> 10;
        self.settings.kinds.resource(if is_uncounted { size.with(1, ANY_CORES) } else { size })
    }
}

/// All the nodes of a label, those that are away included.
fn whole(partition: &Partition) -> Size {
    partition.capacities.iter().fold(Size::ZERO, |sum, (size, count)| sum + *size * *count)
}
