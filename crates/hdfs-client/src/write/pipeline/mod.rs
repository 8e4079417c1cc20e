//! The write pipeline, as a state machine: [`Pipeline::step`] says what to do next, and the other
//! methods say how it went.
//!
//! A packet stays queued until every node has acknowledged it. When a node fails:
//!
//! - A new block of which nothing is acknowledged is abandoned, and its packets go to another.
//! - Otherwise the node is dropped and perhaps replaced, the block gets a new generation stamp,
//!   and the queue is sent again (`recovery`).
//! - If the write cannot go on without the node, it waits a while, as the node may be restarting.
//!
//! DataNodes can recover a block that is open on all of them, or whole on all of them, but not a
//! mixture. So a block's last packet waits for the acks of the rest, unless the entire block is in
//! the queue. Then it all goes at once, and stays queued until the last ack, to be written anew.

mod recovery;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use howdah_hdfs_protocol::checksum::Checksum;
use howdah_hdfs_protocol::proto::*;
use howdah_hdfs_protocol::transfer::HEARTBEAT_SEQNO;

pub(crate) use recovery::{Replacement, When};

use recovery::Loss;

use super::Packet;
use crate::Error;
use crate::datanodes::header;

/// What the NameNode said when the file was opened.
pub(super) struct OpenFile {
    pub path: String,
    pub holder: String,
    pub id: Option<u64>,
    pub replication: usize,
    pub block_bytes: u64,
    pub checksum: Checksum,
    pub drop_behind: Option<bool>,
    pub appending: bool,
    /// The last block that is finished.
    pub previous: Option<ExtendedBlock>,
}

/// What to do next, and the method that takes the outcome.
pub(super) enum Step {
    /// Nothing, until there is a packet.
    Wait,
    /// [`Pipeline::allocated`].
    Allocate(AddBlock),
    /// [`Pipeline::abandoned`].
    Abandon(AbandonBlock),
    /// [`Pipeline::spare_found`].
    FindSpare(GetAdditionalDatanode),
    /// [`Pipeline::copied`].
    Copy(DatanodeId, TransferBlock),
    /// [`Pipeline::stamped`].
    Stamp(UpdateBlockForPipeline),
    /// [`Pipeline::connected`], [`Pipeline::refused`] or [`Pipeline::failed`].
    Connect(DatanodeId, Box<WriteBlock>),
    /// [`Pipeline::published`].
    Publish(UpdatePipeline),
    /// Send each [`Pipeline::next_packet`]; [`Pipeline::acked`] or [`Pipeline::failed`].
    Stream,
    /// [`Pipeline::paused`].
    Pause(Duration),
    /// Give up.
    Fail(Error),
}

enum State {
    Allocate,
    Abandon,
    /// A block to append to, not yet touched.
    Resume,
    FindSpare,
    /// Holds the block with its spare node, and that node's place.
    Copy(Box<LocatedBlock>, usize),
    Stamp,
    Connect,
    Publish,
    Stream,
    Pause,
    Failed(Error),
}

pub(super) struct Pipeline {
    pub file: OpenFile,
    replacement: Replacement,
    state: State,
    /// Its length is what has been acknowledged.
    block: LocatedBlock,
    /// How the next connection opens the block, and the stamp that it gives it.
    stage: Stage,
    new_stamp: u64,
    /// The most bytes that any node can have.
    sent_bytes: u64,
    queue: VecDeque<Packet>,
    /// How many packets of the queue this connection has carried, and how many of those it has acknowledged.
    sent: usize,
    acked: usize,
    /// Whether the block can still be written anew from the queue.
    fresh: bool,
    /// Whether the entire block was in the queue when the connection was made.
    whole: bool,
    flushed: bool,
    /// Whether the NameNode has yet to be told to make the block durable.
    unpersisted: bool,
    excluded: Vec<recovery::Exclusion>,
    trouble: recovery::Trouble,
    restart: Option<recovery::Restart>,
    now: Duration,
}

impl Pipeline {
    pub fn new(file: OpenFile, replacement: Replacement, resumed: Option<LocatedBlock>) -> Self {
        Self {
            file,
            replacement,
            state: if resumed.is_some() { State::Resume } else { State::Allocate },
            stage: Stage::PipelineSetupAppend,
            new_stamp: 0,
            sent_bytes: resumed.as_ref().map_or(0, |block| block.b.num_bytes()),
            block: resumed.unwrap_or_default(),
            queue: VecDeque::new(),
            sent: 0,
            acked: 0,
            fresh: false,
            whole: false,
            flushed: false,
            unpersisted: false,
            excluded: Vec::new(),
            trouble: Default::default(),
            restart: None,
            now: Duration::ZERO,
        }
    }

    pub fn push(&mut self, packet: Packet) {
        self.queue.push_back(packet);
    }

    pub fn is_drained(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn is_streaming(&self) -> bool {
        matches!(self.state, State::Stream)
    }

    pub fn awaits_ack(&self) -> bool {
        self.acked < self.sent
    }

    /// Whether the block's last packet is out. Nothing may follow it.
    pub fn is_closing(&self) -> bool {
        self.sent.checked_sub(1).is_some_and(|at| self.queue[at].head.last)
    }

    pub fn nodes(&self) -> usize {
        self.block.locs.len()
    }

    /// `now` counts from any fixed moment.
    pub fn step(&mut self, now: Duration) -> Step {
        self.now = now;
        self.excluded.retain(|exclusion| now < exclusion.until);
        let (file, block) = (&self.file, &self.block);
        let excluded = || self.excluded.iter().map(|it| it.node.clone()).collect();
        match &self.state {
            State::Allocate | State::Resume if self.queue.is_empty() => Step::Wait,
            State::Allocate => Step::Allocate(AddBlock {
                src: file.path.clone(),
                client_name: file.holder.clone(),
                previous: file.previous.clone(),
                exclude_nodes: excluded(),
                file_id: file.id,
                ..Default::default()
            }),
            State::Abandon => Step::Abandon(AbandonBlock {
                b: block.b.clone(),
                src: file.path.clone(),
                holder: file.holder.clone(),
                file_id: file.id,
            }),
            State::Resume => {
                self.rebuild();
                self.step(now)
            }
            State::FindSpare => Step::FindSpare(GetAdditionalDatanode {
                src: file.path.clone(),
                blk: block.b.clone(),
                existings: block.locs.clone(),
                excludes: excluded(),
                num_additional_nodes: 1,
                client_name: file.holder.clone(),
                existing_storage_uuids: block.storage_ids.clone(),
                file_id: file.id,
            }),
            State::Copy(wider, at) => {
                let op = TransferBlock {
                    header: header(wider, &file.holder),
                    targets: vec![wider.locs[*at].clone()],
                    target_storage_types: Vec::from_iter(wider.storage_types.get(*at).copied()),
                    target_storage_ids: Vec::from_iter(wider.storage_ids.get(*at).cloned()),
                };
                Step::Copy(block.locs[self.trouble.failed_copies % block.locs.len()].id.clone(), op)
            }
            State::Stamp => Step::Stamp(UpdateBlockForPipeline {
                block: block.b.clone(),
                client_name: file.holder.clone(),
            }),
            State::Connect => Step::Connect(block.locs[0].id.clone(), Box::new(self.write_op())),
            State::Publish => Step::Publish(UpdatePipeline {
                client_name: file.holder.clone(),
                old_block: block.b.clone(),
                new_block: ExtendedBlock { generation_stamp: self.new_stamp, ..block.b.clone() },
                new_nodes: block.locs.iter().map(|node| node.id.clone()).collect(),
                storage_ids: block.storage_ids.clone(),
            }),
            State::Stream => Step::Stream,
            State::Pause => Step::Pause(recovery::RESTART_PAUSE),
            State::Failed(error) => Step::Fail(error.clone()),
        }
    }

    fn write_op(&self) -> WriteBlock {
        let (block, mut header) = (&self.block, header(&self.block, &self.file.holder));
        // Here the length is how much room to reserve.
        header.base_header.block.num_bytes = Some(self.file.block_bytes);
        WriteBlock {
            header,
            targets: block.locs[1..].to_vec(),
            source: None,
            stage: self.stage.into(),
            pipeline_size: block.locs.len() as u32,
            caching_strategy: Some(CachingStrategy { drop_behind: self.file.drop_behind }),
            min_bytes_rcvd: block.b.num_bytes(),
            max_bytes_rcvd: self.sent_bytes,
            latest_generation_stamp: self.new_stamp,
            requested_checksum: self.file.checksum.spec(),
            storage_type: block.storage_types.first().copied(),
            target_storage_types: block.storage_types.iter().skip(1).copied().collect(),
            storage_id: block.storage_ids.first().cloned(),
            target_storage_ids: block.storage_ids.iter().skip(1).cloned().collect(),
        }
    }

    pub fn allocated(&mut self, outcome: crate::Result<LocatedBlock>) {
        match outcome {
            Ok(block) if block.locs.is_empty() => {
                self.give_up("the NameNode gave a block no DataNodes")
            }
            Ok(block) => {
                self.block = block;
                self.block.b.num_bytes = Some(0);
                (self.stage, self.new_stamp, self.sent_bytes) = (Stage::PipelineSetupCreate, 0, 0);
                (self.fresh, self.state) = (true, State::Connect);
            }
            Err(error) if error.is(howdah_rpc::Class::IO) && self.pardon() => {}
            Err(error) if self.trouble.last.is_some() && error.is(howdah_rpc::Class::IO) => {
                self.give_up(error)
            }
            Err(error) => self.state = State::Failed(error),
        }
    }

    pub fn abandoned(&mut self) {
        self.state = State::Allocate;
    }

    pub fn connected(&mut self) {
        self.whole = self.fresh && self.queue.iter().any(|packet| packet.head.last);
        (self.unpersisted, self.restart) = (true, None);
        self.excluded.iter_mut().for_each(|exclusion| exclusion.is_old = true);
        self.state = if self.fresh { State::Stream } else { State::Publish };
    }

    pub fn next_packet(&mut self) -> Option<&Packet> {
        let head = self.queue.get(self.sent)?.head;
        if self.is_closing() || (head.last && !self.whole && self.awaits_ack()) {
            return None;
        }
        self.sent += 1;
        self.sent_bytes = self.sent_bytes.max(head.range().end);
        self.queue.get(self.sent - 1)
    }

    /// Hands `release` the packets that are needed no more.
    pub fn acked(&mut self, ack: &PipelineAck, release: impl FnMut(Packet)) {
        // A node reports those after it, so the last complaint is the one at first hand.
        if let Some((at, status)) =
            ack.statuses().enumerate().filter(|(_, status)| *status != Status::Success).last()
        {
            let loss =
                if status == Status::OobRestart { Loss::Announced } else { Loss::Unexplained };
            return self.lose(at, loss, format!("it reported {}", status.as_str_name()));
        }
        if ack.seqno == HEARTBEAT_SEQNO {
            return;
        }
        let expected =
            self.queue.get(self.acked).map(|packet| packet.head).filter(|_| self.awaits_ack());
        let Some(head) = expected
            .filter(|head| head.seqno == ack.seqno && ack.statuses().count() == self.nodes())
        else {
            return self.failed(0, "it sent an ack that fits no packet");
        };
        self.acked += 1;
        if self.whole && !head.last {
            return;
        }
        self.queue.drain(..self.acked).for_each(release);
        (self.sent, self.acked) = (self.sent - self.acked, 0);
        self.block.b.num_bytes = Some(head.range().end);
        (self.fresh, self.trouble) = (false, Default::default());
        if head.last {
            self.file.previous = Some(self.block.b.clone());
            self.state = State::Allocate;
        }
    }

    /// Notes a flush, once the queue is drained. Gives the call that completes it, if one is needed.
    pub fn flush(&mut self, update_length: bool) -> Option<Fsync> {
        self.flushed = true;
        (std::mem::take(&mut self.unpersisted) || update_length).then(|| Fsync {
            src: self.file.path.clone(),
            client: self.file.holder.clone(),
            last_block_length: Some(self.block.b.num_bytes.map_or(-1, u64::cast_signed)),
            file_id: self.file.id,
        })
    }

    /// The call that closes the file, once the queue is drained.
    pub fn complete(&self) -> Complete {
        let file = &self.file;
        Complete {
            src: file.path.clone(),
            client_name: file.holder.clone(),
            last: file.previous.clone(),
            file_id: file.id,
        }
    }
}
