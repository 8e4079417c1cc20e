//! The NameNode's core: the namespace and the block manager, and what a leader does with time.
//!
//! It has no socket, file or clock. Its shell applies the committed edits, passes on what
//! DataNodes say, and calls [`Namesystem::tick`], which gives the edits to propose.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_protocol::exceptions::{NOT_REPLICATED_YET, SAFE_MODE};
use howdah_hdfs_protocol::proto::{
    AddBlock, Append, Complete, DatanodeInfo, GetAdditionalDatanode, LocatedBlock,
};
use howdah_rpc::Class;

use crate::Result;
use crate::blocks::{BlockManager, NodeIndex, Nodes, Time, Wish};
use crate::namespace::{Actor, Block, BlockId, Change, Edit, Namespace, Op, ReleaseLease, Row};
use crate::safe_mode::SafeMode;
use crate::settings::Settings;

const FIRST_RECOVERY_TIME: Duration = Duration::from_secs(5);
const MAX_RECOVERY_TIME: Duration = Duration::from_secs(120);
const LEASE_CHECK: Duration = Duration::from_secs(1);
/// Deleted trees are freed no faster than DataNodes delete their replicas.
const MAX_PENDING_DELETIONS: u64 = 500_000;

pub(crate) struct Namesystem {
    pub settings: Arc<Settings>,
    pub namespace: Namespace,
    pub blocks: BlockManager,
    pub safe_mode: SafeMode,
    /// While it leads.
    pub term: Option<u64>,
    pub now: Time,
    /// When each writer was last heard of.
    renewed: BTreeMap<String, Time>,
    /// Whether any is past its soft limit.
    has_silent_writers: bool,
    leases_checked: Time,
    /// For each file's id: when to try again, and how long that try gets.
    recoveries: BTreeMap<u64, (Time, Duration)>,
    /// Until then, a replica that seems lost may be on a DataNode that is starting too.
    repair_from: Time,
}

impl Namesystem {
    pub fn new(settings: Arc<Settings>, seed: u64) -> Self {
        let nodes = Nodes::new(settings.stale_after, settings.dead_after, seed);
        Self {
            namespace: Namespace::default(),
            blocks: BlockManager::new(nodes, !seed),
            safe_mode: SafeMode::Starting(None),
            term: None,
            now: Time::ZERO,
            renewed: BTreeMap::new(),
            has_silent_writers: false,
            leases_checked: Time::ZERO,
            recoveries: BTreeMap::new(),
            repair_from: Time::ZERO,
            settings,
        }
    }

    pub fn apply(&mut self, edit: &Edit, op: &Op) -> Result<u64> {
        let outcome = self.namespace.apply(edit, op);
        let mut changes = std::mem::take(&mut self.namespace.changes);
        for change in changes.drain(..) {
            match change {
                Change::Recover(file) if self.term.is_some() => self.start_recovery(file),
                _ => self.blocks.follow(&self.namespace, self.now, &change),
            }
        }
        self.namespace.changes = changes;
        if let (Op::Create(_) | Op::Append(_), Ok(id), Some(_)) = (op, &outcome, self.term)
            && let Some(open) =
                self.namespace.by_id(*id).and_then(|file| self.namespace.open_files.get(&file))
        {
            match self.renewed.get_mut(&open.holder) {
                Some(time) => *time = self.now,
                None => _ = self.renewed.insert(open.holder.clone(), self.now),
            }
        }
        outcome
    }

    pub fn restore(&mut self, namespace: Namespace) {
        self.namespace = namespace;
        self.blocks.start_over();
        self.safe_mode = SafeMode::Starting(None);
    }

    /// Every writer gets its whole time again from a new leader.
    pub fn lead(&mut self, term: Option<u64>) {
        (self.term, self.has_silent_writers) = (term, false);
        self.renewed.clear();
        self.recoveries.clear();
        term.into_iter().for_each(|term| self.blocks.begin_term(term));
        if term.is_some() && self.safe_mode != SafeMode::Off && self.namespace.blocks.len() > 0 {
            self.repair_from = self.now + self.settings.safe_mode_extension;
        }
        self.review_safe_mode();
    }

    pub fn review_safe_mode(&mut self) {
        self.set_safe_mode(self.safe_mode.next(
            &self.settings,
            &self.namespace,
            &self.blocks,
            self.now,
            self.term.is_some(),
        ));
    }

    pub fn set_safe_mode(&mut self, mode: SafeMode) {
        if std::mem::replace(&mut self.safe_mode, mode) != mode && mode == SafeMode::Off {
            tracing::info!("safe mode is off, with {} blocks", self.namespace.blocks.len());
        }
        if !matches!(mode, SafeMode::Starting(_)) {
            self.blocks.watch();
        }
    }

    pub fn safe_mode_text(&self) -> String {
        self.safe_mode.explain(&self.settings, &self.namespace, &self.blocks)
    }

    pub fn check_writable(&self, action: &str, path: &str) -> Result<()> {
        match self.safe_mode {
            SafeMode::Off => Ok(()),
            _ => Err(SAFE_MODE.with(format_args!(
                "Cannot {action} {path}. Name node is in safe mode.\n{}",
                self.safe_mode_text()
            ))),
        }
    }

    pub fn check_memory(&self) -> Result<()> {
        let budget = self.settings.memory_bytes;
        if self.namespace.memory_bytes() >= budget || self.namespace.is_full() {
            return Err(Class::IO.with(format_args!(
                "the NameNode has no room for more files in its {} MiB; delete some, or start it with a larger HADOOP_HEAPSIZE_MAX",
                budget >> 20
            )));
        }
        Ok(())
    }

    pub fn renew_lease(&mut self, holder: &str) {
        self.renewed.get_mut(holder).into_iter().for_each(|time| *time = self.now);
    }

    /// The holder of the file at `path`, if another may take it over.
    pub fn silent_holder(&self, path: &str) -> Option<String> {
        let file = self
            .has_silent_writers
            .then(|| self.namespace.look_up_file(Actor::NAMENODE, path).ok())??;
        let holder = &self.namespace.open_files.get(&file)?.holder;
        (self.now - *self.renewed.get(holder)? > self.settings.lease_soft_limit)
            .then(|| holder.clone())
    }

    /// Whether an edit would do better after reports that are about to come.
    pub fn awaits_reports(&self, op: &Op) -> bool {
        let path = match op {
            Op::Append(request) => &request.src,
            Op::Truncate(request) => &request.src,
            Op::Complete(Complete { last: Some(named), .. }) => {
                let block = self.namespace.blocks.get(BlockId(named.block_id));
                let is_its_own =
                    |block: &Block| block.open && u64::from(block.stamp) == named.generation_stamp;
                let least = self.namespace.limits.min_replication as usize;
                return block
                    .filter(is_its_own)
                    .is_some_and(|block| self.blocks.finished_replicas(block, named) < least);
            }
            _ => return false,
        };
        let last = self
            .namespace
            .look_up_file(Actor::NAMENODE, path)
            .ok()
            .and_then(|file| self.namespace.last_block(file));
        last.is_some_and(|block| self.blocks.unreported_writers(block).next().is_some())
    }

    /// An append cannot go on in a block that no DataNode has.
    pub fn check_appendable(&self, request: &Append) -> Result<()> {
        let file = self.namespace.look_up_file(Actor::NAMENODE, &request.src).ok();
        let block = file.and_then(|file| self.namespace.block_to_append_to(file, request));
        if block.is_some_and(|block| !block.open && !self.blocks.has_good_replica(block)) {
            return Err(NOT_REPLICATED_YET.with(format_args!(
                "append: the last block of {} has no replica on a live DataNode",
                request.src
            )));
        }
        Ok(())
    }

    fn known<'a>(&self, nodes: impl IntoIterator<Item = &'a DatanodeInfo>) -> Vec<NodeIndex> {
        nodes
            .into_iter()
            .filter_map(|node| self.blocks.nodes.named(&node.id.datanode_uuid))
            .collect()
    }

    /// The ids of the DataNodes for a new block.
    pub fn choose_pipeline(
        &mut self,
        actor: Actor<'_>,
        request: &AddBlock,
        writer: &str,
    ) -> Result<Vec<String>> {
        let file =
            self.namespace.leased(actor, &request.src, request.file_id(), &request.client_name)?;
        let (attributes, excluded) =
            (self.namespace.attributes(file), self.known(&request.exclude_nodes));
        let favoured = request.favored_nodes.iter().take(16).filter_map(|name| {
            let names = [name.clone()].into();
            self.blocks.nodes.all().iter().position(|node| node.is_among(&names))
        });
        let favoured: Vec<_> = favoured.collect();
        // Both flags ask that the writer's machine be no more likely than another.
        let near = request.flags.is_empty().then_some(writer);
        let wish = Wish {
            count: attributes.replication as usize,
            bytes: attributes.block_bytes,
            near,
            favoured: &favoured,
            excluded: &excluded,
            ..Wish::default()
        };
        let (nodes, least) =
            (self.blocks.place(self.now, wish), self.namespace.limits.min_replication);
        if (nodes.len() as u64) < least {
            return Err(Class::IO.with(format_args!(
                "File {} could only be written to {} of the {least} minReplication nodes. There are {} datanode(s) running and {} node(s) are \
                 excluded in this operation. A DataNode needs room for a whole block, {} bytes; see `hdfs dfsadmin -report`.",
                request.src,
                nodes.len(),
                self.blocks.nodes.live().count(),
                excluded.len(),
                wish.bytes,
            )));
        }
        Ok(nodes.into_iter().map(|node| self.blocks.nodes[node].id.datanode_uuid.clone()).collect())
    }

    pub fn extend_pipeline(
        &mut self,
        actor: Actor<'_>,
        request: GetAdditionalDatanode,
    ) -> Result<LocatedBlock> {
        self.check_writable("add a datanode to", &request.src)?;
        let file =
            self.namespace.leased(actor, &request.src, request.file_id(), &request.client_name)?;
        let (mut nodes, excluded) = (self.known(&request.existings), self.known(&request.excludes));
        let (count, bytes) =
            (request.num_additional_nodes as usize, self.namespace.attributes(file).block_bytes);
        let more = self.blocks.place(
            self.now,
            Wish { count, bytes, chosen: &nodes, excluded: &excluded, ..Wish::default() },
        );
        nodes.extend(more);
        Ok(self.blocks.located(request.blk, u64::MAX, &nodes))
    }

    fn start_recovery(&mut self, file: Row) {
        let (again, time) = self
            .recoveries
            .entry(self.namespace.inode_id(file))
            .or_insert((self.now, FIRST_RECOVERY_TIME));
        if self.blocks.recover(self.now, &self.namespace, file) {
            (*again, *time) = (self.now + *time, MAX_RECOVERY_TIME.min(*time * 2));
        }
    }

    /// Whether deleted trees wait to be freed, and may be.
    pub fn may_reap(&self) -> bool {
        self.namespace.has_doomed()
            && self.term.is_some()
            && self.blocks.nodes.pending_deletions() < MAX_PENDING_DELETIONS
    }

    pub fn repair(&mut self) {
        if let (Some(term), SafeMode::Off) = (self.term, self.safe_mode) {
            if self.now >= self.repair_from {
                self.blocks.repair(&self.namespace, self.now, term);
            }
            self.blocks.hand_out_deletions();
        }
    }

    pub fn tick(&mut self, elapsed: Duration) -> Vec<Op> {
        self.now += elapsed;
        self.review_safe_mode();
        self.blocks.tick(&self.namespace, self.now);
        self.repair();
        if self.term.is_none()
            || self.safe_mode != SafeMode::Off
            || self.now < self.leases_checked + LEASE_CHECK
        {
            return Vec::new();
        }
        self.leases_checked = self.now;
        self.check_leases()
    }

    fn check_leases(&mut self) -> Vec<Op> {
        let (old, old_recoveries, mut releases) =
            (std::mem::take(&mut self.renewed), std::mem::take(&mut self.recoveries), Vec::new());
        self.has_silent_writers = false;
        for (&file, open) in &self.namespace.open_files {
            let file_id = self.namespace.inode_id(file);
            let is_due = if open.recovering {
                let (again, time) = old_recoveries
                    .get(&file_id)
                    .copied()
                    .unwrap_or((self.now, FIRST_RECOVERY_TIME));
                self.recoveries.insert(file_id, (again, time));
                again <= self.now && self.blocks.can_recover(self.now, &self.namespace, file)
            } else {
                let renewed = old.get(&open.holder).copied().unwrap_or(self.now);
                if !self.renewed.contains_key(&open.holder) {
                    self.renewed.insert(open.holder.clone(), renewed);
                }
                self.has_silent_writers |= self.now - renewed > self.settings.lease_soft_limit;
                self.now - renewed > self.settings.lease_hard_limit
            };
            releases.extend(
                is_due.then(|| {
                    Op::ReleaseLease(ReleaseLease { file_id, holder: open.holder.clone() })
                }),
            );
        }
        releases
    }
}
