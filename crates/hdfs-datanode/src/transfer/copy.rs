//! Sending a replica to another DataNode, verifying it on the way.
//!
//! It is a write in one of the two transfer stages, of which only the last packet is acked.

use std::io;

use howdah_hdfs_protocol::proto::*;
use howdah_hdfs_protocol::transfer::Op;

use super::Connection;
use super::read::head;
use crate::replica::{self, Refusal, State};
use crate::storage::Reader;
use crate::{Node, invalid};

/// For a client that adds a node to its pipeline.
pub(super) async fn to_pipeline(node: &Node, op: &TransferBlock) -> io::Result<()> {
    let block = &op.header.base_header.block;
    let reader = super::open(node, block)?;
    for target in &op.targets {
        send(node, &op.header.client_name, block.block_id, &reader, &target.id).await?;
    }
    Ok(())
}

/// For the NameNode. Each target gets its own copy, so that one which fails holds up no other.
pub async fn replicate(node: &Node, Copy { block, targets }: &Copy) -> io::Result<()> {
    let reader = node.store.read(block.id, |found| {
        match replica::current(found, block.generation_stamp)? {
            replica if replica.corrupt => Err(Refusal::Corrupt),
            replica if replica.stamp != block.generation_stamp => {
                Err(Refusal::Stamp(replica.stamp))
            }
            replica if replica.state == State::BeingWritten => Err(Refusal::BeingWritten),
            replica if replica.state == State::AwaitingRecovery => Err(Refusal::AwaitingRecovery),
            replica if replica.length_bytes != block.length_bytes => {
                Err(Refusal::Length(replica.length_bytes))
            }
            replica => Ok(replica),
        }
    })?;
    let mut result = Ok(());
    for target in targets {
        let sent = send(node, "", block.id, &reader, &target.id).await;
        node.store.metrics.blocks_replicated.add(sent.is_ok().into());
        result = result.and(sent);
    }
    result
}

async fn send(
    node: &Node,
    client_name: &str,
    id: u64,
    reader: &Reader,
    target: &DatanodeId,
) -> io::Result<()> {
    let (replica, checksum, address) =
        (&reader.replica, reader.files.checksum, target.transfer_address());
    let pool_id = node.store.identity().ok_or(Refusal::Missing)?.pool_id.clone();
    let block = ExtendedBlock {
        pool_id,
        block_id: id,
        generation_stamp: replica.stamp,
        num_bytes: Some(replica.length_bytes),
    };
    let stage = if replica.state == State::Finalized {
        Stage::TransferFinalized
    } else {
        Stage::TransferRbw
    };
    let op = WriteBlock {
        header: ClientHeader {
            base_header: BaseHeader { block, token: None },
            client_name: client_name.into(),
        },
        stage: stage.into(),
        pipeline_size: 1,
        caching_strategy: super::caching::DROP_BEHIND,
        min_bytes_rcvd: replica.visible_bytes().unwrap_or(0),
        max_bytes_rcvd: replica.length_bytes,
        requested_checksum: checksum.spec(),
        ..Default::default()
    };
    let sending = async {
        let mut target =
            Connection::open(&*node.network, &address, node.settings.read_timeout).await?;
        target.send(&Op::Write(Box::new(op)).encode()).await?;
        let reply: OpReply = target.message().await?;
        if reply.status != i32::from(Status::Success) {
            return Err(io::Error::other(reply.message()));
        }
        let (length_bytes, mut out) = (replica.length_bytes, Vec::new());
        let pieces =
            reader.files.pieces(0..length_bytes).chain(std::iter::once(length_bytes..length_bytes));
        for (seqno, piece) in (0..).zip(pieces) {
            out.clear();
            head(checksum, seqno, &piece).encode(&mut out);
            if !piece.is_empty() {
                reader
                    .verified(&piece, &mut out)
                    .map_err(|cause| node.store.volume(replica).fault(id, cause))?;
            }
            target.send(&out).await?;
        }
        let stored = target.message::<PipelineAck>().await?.statuses().eq([Status::Success]);
        stored.ok_or_else(|| invalid("it did not store the replica; its log says why"))
    };
    sending.await.map_err(|cause| io::Error::other(format!("cannot copy it to {address}: {cause}")))
}
