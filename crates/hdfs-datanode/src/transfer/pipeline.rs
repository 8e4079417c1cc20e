//! Packets down a write pipeline, and acks back up.
//!
//! A batch is verified, passed on, and then stored, so that the disks of all nodes work at once.
//! A packet is acked when this node has stored it and the next has acked it. A failure ends the
//! pipeline with an ack whose last status marks the node to blame.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use howdah_hdfs_protocol::checksum::Checksum;
use howdah_hdfs_protocol::proto::{PipelineAck, Status};
use howdah_hdfs_protocol::transfer::{OUT_OF_BAND_SEQNO, PacketHead, parse_message, receive};
use howdah_rpc::net::within;
use prost::Message;
use tokio::time::{Instant, sleep_until};

use super::Connection;
use super::inbox::{Batch, Inbox};
use crate::replica::State;
use crate::storage::Writer;
use crate::{Node, invalid};

/// Their acks fit in a socket's buffer, so the mirror never waits for us while we wait for it.
const MAX_UNACKED: usize = 512;
/// How long to listen to a mirror that takes no more. It may have said who is to blame.
const LAST_ACK_TIME: Duration = Duration::from_millis(500);

/// What the last packet does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Finalize,
    /// It ends a copy from another DataNode.
    Adopt {
        state: State,
        acked_bytes: u64,
        length_bytes: u64,
    },
}

/// The statuses for the last ack, and the cause.
struct Failure(Vec<Status>, io::Error);

fn here(cause: io::Error) -> Failure {
    Failure(vec![Status::Error], cause)
}

fn at_mirror(cause: io::Error) -> Failure {
    Failure(
        vec![Status::Success, Status::Error],
        io::Error::other(format!("the next DataNode failed: {cause}")),
    )
}

pub(super) struct Pipeline<'a> {
    node: &'a Node,
    /// Until the last packet.
    writer: Option<Writer<'a>>,
    mirror: Option<Connection>,
    nodes_after: usize,
    checksum: Checksum,
    ending: Ending,
    unacked: VecDeque<PacketHead>,
    /// Encoded, and not yet sent.
    acks: Vec<u8>,
    acked_bytes: u64,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        node: &'a Node,
        writer: Writer<'a>,
        mirror: Option<Connection>,
        nodes_after: usize,
        checksum: Checksum,
        ending: Ending,
    ) -> Self {
        let (unacked, acks) = Default::default();
        Self {
            node,
            writer: Some(writer),
            mirror,
            nodes_after,
            checksum,
            ending,
            unacked,
            acks,
            acked_bytes: 0,
        }
    }

    /// Fails with the last acks to send, and the cause.
    pub async fn run(mut self, client: &mut Connection) -> Result<(), (Vec<u8>, String)> {
        self.relay(client).await.map_err(|Failure(statuses, cause)| {
            self.publish();
            self.push_ack(
                self.unacked.front().map_or(OUT_OF_BAND_SEQNO, |head| head.seqno),
                statuses,
            );
            (self.acks, cause.to_string())
        })
    }

    async fn relay(&mut self, client: &mut Connection) -> Result<(), Failure> {
        let (mut inbox, mut since) =
            (Inbox::new(&client.unread, &self.node.buffer_budget), Instant::now());
        let mut restart = std::pin::pin!(self.node.restart.acquire());
        while self.writer.is_some() || !self.unacked.is_empty() {
            let awaited = self
                .mirror
                .as_ref()
                .filter(|_| !self.unacked.is_empty())
                .map(|mirror| mirror.timeout);
            tokio::select! {
                biased;
                _ = &mut restart => {
                    return Err(Failure(vec![Status::OobRestart], io::Error::other("this DataNode is stopping")));
                }
                ack = next_ack(&mut self.mirror) => {
                    self.take_ack(&ack.map_err(at_mirror)?)?;
                    since = Instant::now();
                    // The acks of one read go on in one write.
                    if self.mirror.as_ref().is_some_and(|mirror| matches!(parse_message::<PipelineAck>(&mirror.unread), Ok(Some(_)))) {
                        continue;
                    }
                }
                filled = inbox.fill(&mut client.stream), if self.writer.is_some() && self.unacked.len() < MAX_UNACKED => {
                    filled.map_err(here)?;
                    self.take_batch(&inbox.take()).await?;
                    if awaited.is_none() {
                        since = Instant::now();
                    }
                }
                () = async { sleep_until(since + awaited.unwrap_or(client.timeout)).await } => {
                    let silence = |who| io::Error::new(io::ErrorKind::TimedOut, format!("{who} fell silent"));
                    return Err(if awaited.is_some() { at_mirror(silence("it")) } else { here(silence("the writer")) });
                }
            }
            self.flush(client).await?;
        }
        self.flush(client).await
    }

    async fn take_batch(&mut self, batch: &Batch<'_>) -> Result<(), Failure> {
        self.unacked.extend(&batch.heads);
        for packet in batch.packets.iter().filter(|packet| !packet.sums.is_empty()) {
            self.checksum.verify(packet.data, packet.sums).map_err(|at| {
                let cause = format!(
                    "the chunk at byte {} was damaged on its way here",
                    packet.offset + at as u64
                );
                Failure(vec![Status::ErrorChecksum], invalid(cause))
            })?;
        }
        let passed_on = match &mut self.mirror {
            Some(mirror) => mirror.send(batch.bytes).await,
            None => Ok(()),
        };
        self.store(batch).await.map_err(here)?;
        if let Err(cause) = passed_on {
            while let Ok(ack) = within(LAST_ACK_TIME, next_ack(&mut self.mirror)).await {
                self.take_ack(&ack)?;
            }
            return Err(at_mirror(cause));
        }
        while self.mirror.is_none() && !self.unacked.is_empty() {
            self.ack_oldest();
        }
        Ok(())
    }

    async fn store(&mut self, batch: &Batch<'_>) -> io::Result<()> {
        let (sync, last) =
            (batch.heads.iter().any(|head| head.sync), batch.heads.iter().any(|head| head.last));
        let Some(writer) = &mut self.writer else { return Ok(()) };
        writer.write(&batch.packets, self.checksum)?;
        if sync && !last {
            writer.sync()?;
        }
        let Some(writer) = self.writer.take_if(|_| last) else { return Ok(()) };
        match self.ending {
            Ending::Finalize => writer.finalize(sync || self.node.settings.sync_on_close),
            Ending::Adopt { length_bytes, .. } if writer.length_bytes() != length_bytes => {
                Err(invalid(format!(
                    "the copy has {} bytes, not {length_bytes}",
                    writer.length_bytes()
                )))
            }
            Ending::Adopt { state, acked_bytes, .. } => writer.adopt(state, acked_bytes).await,
        }
    }

    fn take_ack(&mut self, ack: &PipelineAck) -> Result<(), Failure> {
        if ack.statuses().any(|status| status != Status::Success) {
            let statuses = std::iter::once(Status::Success)
                .chain(ack.statuses().take(self.nodes_after))
                .collect();
            return Err(Failure(
                statuses,
                io::Error::other("a later DataNode of the pipeline failed"),
            ));
        }
        if self.unacked.front().is_none_or(|head| head.seqno != ack.seqno)
            || ack.statuses().count() != self.nodes_after
        {
            return Err(at_mirror(invalid(format!(
                "its ack for packet {} is out of order, or incomplete",
                ack.seqno
            ))));
        }
        self.ack_oldest();
        Ok(())
    }

    fn ack_oldest(&mut self) {
        let Some(head) = self.unacked.pop_front() else { return };
        self.acked_bytes = self.acked_bytes.max(head.range().end);
        if self.ending == Ending::Finalize || head.last {
            self.push_ack(head.seqno, vec![Status::Success; 1 + self.nodes_after]);
        }
    }

    fn push_ack(&mut self, seqno: i64, statuses: Vec<Status>) {
        let ack = PipelineAck {
            seqno,
            reply: statuses.into_iter().map(Into::into).collect(),
            ..Default::default()
        };
        ack.encode_length_delimited(&mut self.acks).expect("a vector has room");
    }

    /// Before an ack leaves: once the client has it, any reader must see those bytes.
    fn publish(&self) {
        if let Some(writer) = &self.writer {
            writer.acked(self.acked_bytes);
        }
    }

    async fn flush(&mut self, client: &mut Connection) -> Result<(), Failure> {
        if !self.acks.is_empty() {
            self.publish();
            let sent = client.send(&self.acks).await;
            self.acks.clear();
            sent.map_err(here)?;
        }
        Ok(())
    }
}

/// With no mirror, it never comes.
async fn next_ack(mirror: &mut Option<Connection>) -> io::Result<PipelineAck> {
    match mirror {
        Some(mirror) => receive(&mut mirror.stream, &mut mirror.unread, parse_message).await,
        None => std::future::pending().await,
    }
}
