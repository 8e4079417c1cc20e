//! The port for blocks. Each connection has a worker thread, for one write or for many reads.

mod caching;
pub mod copy;
mod digest;
mod inbox;
mod pipeline;
mod read;
mod write;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use howdah_hdfs_protocol::proto::{ExtendedBlock, OpReply, Status};
use howdah_hdfs_protocol::transfer::{Op, Parsed, parse_message, receive};
use howdah_rpc::net::{Listener, Network, Stream, say_farewell, within};
use prost::Message;
use tokio::io::AsyncWriteExt;

use crate::replica::{self, Refusal};
use crate::storage::Reader;
use crate::{Node, keys};

/// A stream, with what has been read of it and not yet used.
struct Connection {
    stream: Box<dyn Stream>,
    unread: BytesMut,
    timeout: Duration,
}

impl Connection {
    async fn open(network: &dyn Network, address: &str, timeout: Duration) -> io::Result<Self> {
        Ok(Self {
            stream: within(timeout, network.connect(address)).await?,
            unread: BytesMut::new(),
            timeout,
        })
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        within(self.timeout, self.stream.write_all(bytes)).await
    }

    async fn receive<T>(&mut self, parse: impl Fn(&[u8]) -> Parsed<T>) -> io::Result<T> {
        within(self.timeout, receive(&mut self.stream, &mut self.unread, parse)).await
    }

    async fn message<M: Message + Default>(&mut self) -> io::Result<M> {
        self.receive(parse_message).await
    }
}

fn failure(status: Status, message: String) -> OpReply {
    OpReply { status: status.into(), message: Some(message), ..Default::default() }
}

fn farewell(reason: &str) -> Vec<u8> {
    failure(Status::Error, reason.into()).encode_length_delimited_to_vec()
}

/// Opens a block for a client.
fn open(node: &Node, block: &ExtendedBlock) -> io::Result<Reader> {
    node.store.check_pool(block)?;
    node.store.read(block.block_id, |found| {
        let replica = replica::current(found, block.generation_stamp)?;
        replica.visible_bytes().map(|_| replica).ok_or(Refusal::AwaitingRecovery)
    })
}

pub async fn serve(node: &Arc<Node>, listener: Listener) {
    listener.serve(farewell, |stream, peer| admit(node.clone(), stream, peer)).await;
}

/// A connection gets a thread only once it has asked for something, so idle ones cost little.
async fn admit(node: Arc<Node>, stream: Box<dyn Stream>, peer: SocketAddr) {
    let timeout = node.settings.read_timeout;
    let mut client = Connection { stream, unread: BytesMut::new(), timeout };
    let Some(op) = next_op(&mut client, peer, timeout).await else { return };
    let Ok(permit) = node.transfers.clone().try_acquire_owned() else {
        let (limit, key) = (node.settings.max_transfers, keys::MAX_TRANSFERS.name());
        let reason =
            format!("this DataNode has {limit} transfers already; try again later, or raise {key}");
        tracing::warn!("refused {peer}: {reason}");
        return say_farewell(&mut client.stream, &farewell(&reason)).await;
    };
    let shared = node.clone();
    drop(shared.workers.spawn("xceiver", async move || {
        if let Err(error) = converse(&node, &mut client, peer, op).await {
            tracing::debug!("the connection from {peer} has ended: {error}");
        }
        drop(permit);
    }));
}

/// There is none if the client has gone, is silent, or has been refused.
async fn next_op(client: &mut Connection, peer: SocketAddr, patience: Duration) -> Option<Op> {
    let error = match within(patience, client.receive(Op::parse)).await {
        Ok(op) => return Some(op),
        Err(error) => error,
    };
    let status = match error.kind() {
        io::ErrorKind::Unsupported => Status::ErrorUnsupported,
        io::ErrorKind::InvalidData => Status::ErrorInvalid,
        _ => return None,
    };
    refuse(client, peer, failure(status, error.to_string())).await.ok().and(None)
}

/// Fails if the connection does. Any other failure is told to the client.
async fn converse(
    node: &Node,
    client: &mut Connection,
    peer: SocketAddr,
    mut op: Op,
) -> io::Result<()> {
    loop {
        let (block, answered) = match op {
            Op::Write(op) => return write::serve(node, client, peer, *op).await,
            Op::Read(read) => match read::prepare(node, &read).await {
                Ok(reading) => {
                    reading.serve(node, client).await?;
                    let next = next_op(client, peer, node.settings.keepalive).await;
                    let Some(next) = next else { return Ok(()) };
                    op = next;
                    continue;
                }
                Err(error) => (read.header.base_header.block, Err(error)),
            },
            Op::Checksum(op) => (op.header.block.clone(), digest::answer(node, &op)),
            Op::Transfer(op) => (
                op.header.base_header.block.clone(),
                copy::to_pipeline(node, &op).await.map(|()| OpReply::default()),
            ),
        };
        return match answered {
            Ok(reply) => client.send(&reply.encode_length_delimited_to_vec()).await,
            Err(error) => {
                refuse(client, peer, failure(Status::Error, format!("{block}: {error}"))).await
            }
        };
    }
}

async fn refuse(client: &mut Connection, peer: SocketAddr, reply: OpReply) -> io::Result<()> {
    tracing::info!("a request from {peer} failed: {}", reply.message());
    say_farewell(&mut client.stream, &reply.encode_length_delimited_to_vec()).await;
    Ok(())
}
