//! The task behind a writer: it does the pipeline's I/O, and renews the file's lease.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::time::Duration;

use bytes::{Buf, Bytes};
use howdah_hdfs_protocol::exceptions::{NOT_REPLICATED_YET, SAFE_MODE};
use howdah_hdfs_protocol::proto::RenewLease;
use howdah_hdfs_protocol::transfer::{HEARTBEAT_SEQNO, Op, PacketHead, parse_message, receive};
use howdah_rpc::Request;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep, sleep_until};

use super::pipeline::{Pipeline, Step};
use super::{Command, Packet};
use crate::datanodes::{Connection, accepted};
use crate::{Client, Error, Result};
use howdah_rpc::Backoff;

/// A third of the NameNode's soft limit.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(20);
/// Half of how long a DataNode waits by default, whatever this client's timeout is.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(super) async fn run(
    client: Client,
    pipeline: Pipeline,
    commands: UnboundedReceiver<Command>,
    acks: UnboundedSender<Result<Bytes>>,
) {
    let renewal = RenewLease { client_name: pipeline.file.holder.clone() };
    let renew = async {
        loop {
            sleep(RENEWAL_INTERVAL).await;
            // If the lease is lost, the next call for the file says so.
            let _ = client.call(&renewal).await;
        }
    };
    let mut streamer = Streamer { client: &client, pipeline, commands, acks: &acks, barrier: None };
    tokio::select! {
        biased;
        () = acks.closed() => {}
        ended = streamer.run() => drop(ended.map_err(|error| acks.send(Err(error)))),
        () = renew => {}
    }
}

struct Streamer<'a> {
    client: &'a Client,
    pipeline: Pipeline,
    commands: UnboundedReceiver<Command>,
    acks: &'a UnboundedSender<Result<Bytes>>,
    /// A flush or close that waits for the queue to drain. Later commands wait for it.
    barrier: Option<Command>,
}

impl Streamer<'_> {
    async fn run(&mut self) -> Result<()> {
        let (start, mut connection) = (Instant::now(), None);
        let (datanodes, settings) = (&self.client.0.datanodes, &self.client.0.settings);
        loop {
            let step = self.pipeline.step(start.elapsed());
            if matches!(step, Step::Wait | Step::Stream)
                && self.pipeline.is_drained()
                && self.pass_barrier().await?
            {
                return Ok(());
            }
            match step {
                Step::Wait => {
                    connection = None;
                    let Some(command) = self.commands.recv().await else { return Ok(()) };
                    self.take(command);
                }
                Step::Allocate(request) => {
                    let block = self.call(&request).await.map(|reply| reply.block);
                    self.pipeline.allocated(block);
                }
                Step::Abandon(request) => {
                    self.call(&request).await?;
                    self.pipeline.abandoned();
                }
                Step::FindSpare(request) => {
                    let block = self.call(&request).await.map(|reply| reply.block);
                    self.pipeline.spare_found(block);
                }
                Step::Copy(source, op) => {
                    // Hadoop's allowance for a slow disk: 200 ms for every 64 KiB.
                    let copying =
                        Duration::from_millis(op.header.base_header.block.num_bytes() / 328);
                    let asked = datanodes
                        .ask(&source, &Op::Transfer(op), settings.pipeline_timeout(2) + copying)
                        .await;
                    self.pipeline.copied(asked.and_then(|(_, reply)| accepted(&reply)));
                }
                Step::Stamp(request) => {
                    let block = self.call(&request).await?.block;
                    self.pipeline.stamped(block);
                }
                Step::Connect(first, op) => {
                    let limit = settings.pipeline_timeout(self.pipeline.nodes());
                    let asked = datanodes.ask(&first, &Op::Write(op), limit).await;
                    self.take_ready();
                    match asked.map(|(made, reply)| (made, accepted(&reply), reply)) {
                        Ok((made, Ok(()), _)) => {
                            connection = Some(made);
                            self.pipeline.connected();
                        }
                        Ok((_, Err(refusal), reply)) => self.pipeline.refused(&reply, refusal),
                        Err(error) => self.pipeline.failed(0, error),
                    }
                }
                Step::Publish(request) => {
                    self.call(&request).await?;
                    self.pipeline.published();
                }
                Step::Stream => {
                    self.stream(
                        connection.as_mut().expect("a pipeline streams once it is connected"),
                    )
                    .await;
                    // Closed before a recovery, so that the nodes let go of the block.
                    connection = connection.filter(|_| self.pipeline.is_streaming());
                }
                Step::Pause(time) => {
                    sleep(time).await;
                    self.pipeline.paused();
                }
                Step::Fail(error) => return Err(error),
            }
        }
    }

    /// Streams until the block ends, a node fails, or a barrier is reached.
    async fn stream(&mut self, connection: &mut Connection) {
        let settings = &self.client.0.settings;
        let limit = settings.pipeline_timeout(self.pipeline.nodes());
        let silence = (settings.socket_timeout / 2).min(LONGEST_SILENCE);
        let (mut reading, mut writing) = tokio::io::split(&mut connection.stream);
        let (mut outgoing, mut writable) = (VecDeque::new(), true);
        let (mut last_ack, mut last_write) = (Instant::now(), Instant::now());
        let mut timer = std::pin::pin!(sleep_until(last_write + silence));
        while self.pipeline.is_streaming() {
            self.take_ready();
            if self.barrier.is_some()
                && self.pipeline.is_drained()
                && (outgoing.is_empty() || !writable)
            {
                return;
            }
            if !self.pipeline.awaits_ack() {
                last_ack = Instant::now();
            }
            while let Some(packet) = self.pipeline.next_packet() {
                outgoing.extend(
                    [&packet.front, &packet.data]
                        .into_iter()
                        .filter(|part| !part.is_empty())
                        .cloned(),
                );
            }
            tokio::select! {
                biased;
                ack = receive(&mut reading, &mut connection.buffer, parse_message) => match ack {
                    Ok(ack) => {
                        last_ack = Instant::now();
                        self.pipeline.acked(&ack, |packet| drop(self.acks.send(Ok(packet.data))));
                    }
                    Err(error) => self.pipeline.failed(0, error),
                },
                // After a failed write, the reading side tells more: an ack may name the bad node.
                written = write_some(&mut writing, &mut outgoing), if writable && !outgoing.is_empty() => {
                    (writable, last_write) = (written.is_ok(), Instant::now());
                }
                Some(command) = self.commands.recv(), if self.barrier.is_none() => self.take(command),
                () = &mut timer => {
                    if self.pipeline.awaits_ack() && last_ack.elapsed() >= limit {
                        self.pipeline.failed(0, format!("no ack came within {limit:?}"));
                    } else if outgoing.is_empty() && !self.pipeline.is_closing() && last_write.elapsed() >= silence / 2 {
                        let head = PacketHead { seqno: HEARTBEAT_SEQNO, ..Default::default() };
                        outgoing.push_back(Packet::new(head, self.pipeline.file.checksum, Bytes::new()).front);
                    }
                    timer.as_mut().reset(Instant::now() + silence / 2);
                }
            }
        }
    }

    fn take(&mut self, command: Command) {
        match command {
            Command::Send(packet) => self.pipeline.push(packet),
            barrier => self.barrier = Some(barrier),
        }
    }

    fn take_ready(&mut self) {
        while self.barrier.is_none()
            && let Ok(command) = self.commands.try_recv()
        {
            self.take(command);
        }
    }

    /// Gives whether the file is closed.
    async fn pass_barrier(&mut self) -> Result<bool> {
        match self.barrier.take() {
            Some(Command::Flush { update_length, done }) => {
                if let Some(request) = self.pipeline.flush(update_length) {
                    self.call(&request).await?;
                }
                let _ = done.send(());
                Ok(false)
            }
            Some(Command::Close(done)) => {
                let (request, mut backoff) =
                    (self.pipeline.complete(), Backoff::new(self.client.0.settings.retry_time));
                while !self.call(&request).await?.result {
                    if !backoff.pause().await {
                        return Err(Error::other(
                            "too few DataNodes have reported the file's last blocks to the NameNode",
                        ));
                    }
                }
                let _ = done.send(());
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// An open file is worth waiting for while the NameNode catches up with its DataNodes.
    async fn call<R: Request>(&self, request: &R) -> Result<R::Response> {
        let mut backoff = Backoff::new(self.client.0.settings.retry_time);
        loop {
            let result = self.client.call(request).await;
            let early = result
                .as_ref()
                .is_err_and(|error| error.is(NOT_REPLICATED_YET) || error.is(SAFE_MODE));
            if !early || !backoff.pause().await {
                return result;
            }
        }
    }
}

/// Makes one write of as many parts as the socket takes. Dropping the future loses nothing.
async fn write_some(
    stream: &mut (impl AsyncWrite + Unpin),
    parts: &mut VecDeque<Bytes>,
) -> io::Result<()> {
    let slices: [_; 16] =
        std::array::from_fn(|at| IoSlice::new(parts.get(at).map_or(&[], |part| part)));
    let mut written = stream.write_vectored(&slices[..parts.len().min(16)]).await?;
    if written == 0 {
        return Err(io::ErrorKind::WriteZero.into());
    }
    while let Some(part) = parts.front_mut() {
        if written < part.len() {
            part.advance(written);
            break;
        }
        written -= part.len();
        parts.pop_front();
    }
    Ok(())
}
