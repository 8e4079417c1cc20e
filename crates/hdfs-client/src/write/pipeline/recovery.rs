//! Rebuilding a pipeline: drop the bad node, perhaps copy the block to a spare one, get a new
//! generation stamp, connect, and tell the NameNode. An append starts in the same way.

use std::fmt::Display;
use std::time::Duration;

use howdah_hdfs_protocol::proto::{DatanodeInfo, LocatedBlock, OpReply, Stage};

use super::{Pipeline, State};
use crate::{Error, Result, keys};

/// Failures with no acknowledged packet between them.
const MAX_FAILURES: usize = 10;
const MAX_FAILED_COPIES: usize = 3;
pub(super) const RESTART_PAUSE: Duration = Duration::from_secs(1);
const RESTART_TIME: Duration = Duration::from_secs(30);
/// How long a node that failed is avoided.
const EXCLUSION_TIME: Duration = Duration::from_secs(600);

/// Hadoop's `replace-datanode-on-failure` settings.
#[derive(Clone, Copy)]
pub(crate) struct Replacement {
    pub when: When,
    pub best_effort: bool,
    pub min_replication: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum When {
    Never,
    Default,
    Always,
}

/// What has gone wrong since a packet was last acknowledged.
#[derive(Default)]
pub(super) struct Trouble {
    pub last: Option<String>,
    pub failed_copies: usize,
    failures: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    /// The node has said that it will be back.
    Announced,
    Unexplained,
    /// The node is there, and will not take the block.
    Refusal,
}

/// The hope that a node which has failed is only restarting.
pub(super) enum Restart {
    /// It has been dropped from this block, and is waited for only if there is no spare one.
    Dropped(Box<LocatedBlock>),
    /// Until a time that the first pause sets.
    Awaited(Option<Duration>),
}

pub(super) struct Exclusion {
    pub node: DatanodeInfo,
    pub until: Duration,
    /// A pipeline has been made since, so the node may be back.
    pub is_old: bool,
}

impl Pipeline {
    /// The first node has answered that it, or a later one, cannot take the block.
    pub fn refused(&mut self, reply: &OpReply, cause: impl Display) {
        let is_named = |node: &DatanodeInfo| node.id.transfer_address() == reply.first_bad_link();
        match self.block.locs.iter().position(is_named) {
            Some(at) => self.failed(at, cause),
            None => self.lose(0, Loss::Refusal, cause),
        }
    }

    /// The node at place `at` could not be connected, or failed while streaming.
    pub fn failed(&mut self, at: usize, cause: impl Display) {
        self.lose(at, Loss::Unexplained, cause);
    }

    pub(super) fn lose(&mut self, at: usize, loss: Loss, cause: impl Display) {
        let at = at.min(self.nodes() - 1);
        self.trouble.last = Some(format!(
            "the DataNode {} failed: {cause}",
            self.block.locs[at].id.transfer_address()
        ));
        self.stage = match (&self.state, self.stage) {
            (State::Stream, _) if self.is_closing() => Stage::PipelineCloseRecovery,
            (State::Stream, _) => Stage::PipelineSetupStreamingRecovery,
            (_, Stage::PipelineSetupAppend) => Stage::PipelineSetupAppendRecovery,
            (_, stage) => stage,
        };
        (self.sent, self.acked) = (0, 0);
        let was_awaited = match self.restart {
            Some(Restart::Awaited(until)) if Some(self.now) < until => {
                return self.state = State::Pause;
            }
            Some(Restart::Awaited(_)) => true,
            _ => false,
        };
        self.trouble.failures += usize::from(loss != Loss::Announced);
        if self.trouble.failures > MAX_FAILURES {
            return self.give_up(format!("{MAX_FAILURES} tries to rebuild the pipeline failed"));
        }
        // A new block is better moved.
        let may_return =
            !was_awaited && (loss == Loss::Announced || loss == Loss::Unexplained && !self.fresh);
        if may_return && self.nodes() == 1 {
            return self.await_restart();
        }
        self.restart = may_return.then(|| Restart::Dropped(self.block.clone().into()));
        let node = self.block.locs.remove(at);
        self.exclude(node);
        let block = &mut self.block;
        if at < block.storage_types.len() {
            block.storage_types.remove(at);
        }
        if at < block.storage_ids.len() {
            block.storage_ids.remove(at);
        }
        if self.fresh {
            self.state = State::Abandon;
        } else {
            self.rebuild();
        }
    }

    fn await_restart(&mut self) {
        (self.restart, self.state) = (Some(Restart::Awaited(None)), State::Pause);
    }

    fn exclude(&mut self, node: DatanodeInfo) {
        self.excluded.push(Exclusion { node, until: self.now + EXCLUSION_TIME, is_old: false });
    }

    /// For want of others, gives nodes that failed earlier another chance. Tells if there are any.
    pub(super) fn pardon(&mut self) -> bool {
        self.excluded.extract_if(.., |exclusion| exclusion.is_old).count() > 0
    }

    pub fn paused(&mut self) {
        if let Some(Restart::Awaited(until)) = &mut self.restart {
            until.get_or_insert(self.now + RESTART_TIME);
        }
        self.state = if self.fresh { State::Abandon } else { State::Stamp };
    }

    pub(super) fn rebuild(&mut self) {
        let (nodes, replication) = (self.nodes(), self.file.replication);
        let wanted = match self.replacement.when {
            When::Never => false,
            When::Default => {
                replication >= 3
                    && (nodes <= replication / 2 || self.file.appending || self.flushed)
            }
            When::Always => true,
        };
        if nodes == 0 {
            return self.give_up(format!("no DataNode is left that has {}", self.block.b));
        }
        self.trouble.failed_copies = 0;
        self.state = if wanted && nodes < replication { State::FindSpare } else { State::Stamp };
    }

    pub fn spare_found(&mut self, outcome: Result<LocatedBlock>) {
        let wider = match outcome {
            Ok(wider) => wider,
            Err(error) => return self.do_without_spare(error),
        };
        let known = |id: &str| self.block.locs.iter().any(|node| node.id.datanode_uuid == id);
        match wider.locs.iter().position(|node| !known(&node.id.datanode_uuid)) {
            Some(at) if wider.locs.len() == self.nodes() + 1 => {
                self.state =
                    State::Copy(Box::new(LocatedBlock { b: self.block.b.clone(), ..wider }), at);
            }
            _ if self.pardon() => {}
            _ if (1..=self.nodes()).contains(&self.replacement.min_replication) => {
                self.state = State::Stamp
            }
            _ => self.do_without_spare("the cluster has no spare one"),
        }
    }

    pub fn copied(&mut self, outcome: std::io::Result<()>) {
        let State::Copy(wider, at) = std::mem::replace(&mut self.state, State::Stamp) else {
            unreachable!("only a copy that was asked for is reported")
        };
        let Err(error) = outcome else { return self.block = *wider };
        self.exclude(wider.locs[at].clone());
        self.trouble.failed_copies += 1;
        match self.trouble.failed_copies {
            MAX_FAILED_COPIES => self.do_without_spare(format!("the copy to it failed: {error}")),
            _ => self.state = State::FindSpare,
        }
    }

    fn do_without_spare(&mut self, cause: impl Display) {
        if self.replacement.best_effort {
            return self.state = State::Stamp;
        }
        if let Some(Restart::Dropped(before)) = self.restart.take() {
            self.excluded.retain(|exclusion| !before.locs.contains(&exclusion.node));
            self.block = *before;
            return self.await_restart();
        }
        let (nodes, replication, key) =
            (self.nodes(), self.file.replication, keys::REPLACE_BEST_EFFORT.name());
        self.give_up(format!(
            "the block is on {nodes} of {replication} DataNodes and needs another, but {cause}; \
             to go on with fewer, set {key} to true"
        ));
    }

    pub fn stamped(&mut self, block: LocatedBlock) {
        (self.new_stamp, self.block.block_token) = (block.b.generation_stamp, block.block_token);
        self.state = State::Connect;
    }

    pub fn published(&mut self) {
        self.block.b.generation_stamp = self.new_stamp;
        self.state = State::Stream;
        // Apache's DataNodes finish such a block without syncing it. Opening it once more lets
        // the last packet, which is still queued, ask for that.
        if self.stage == Stage::PipelineCloseRecovery {
            (self.stage, self.state) = (Stage::PipelineSetupAppend, State::Stamp);
        }
    }

    pub(super) fn give_up(&mut self, reason: impl Display) {
        self.state = State::Failed(Error::other(match &self.trouble.last {
            Some(last) => format!("{last}; then {reason}"),
            None => reason.to_string(),
        }));
    }
}
