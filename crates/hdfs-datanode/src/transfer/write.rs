//! Setting up this node's part of a write pipeline.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use howdah_hdfs_protocol::checksum::Checksum;
use howdah_hdfs_protocol::proto::{CachingStrategy, OpReply, Stage, Status, WriteBlock};
use howdah_hdfs_protocol::transfer::Op;
use howdah_rpc::net::say_farewell;
use prost::Message;

use super::caching::Caching;
use super::pipeline::{Ending, Pipeline};
use super::{Connection, failure, refuse};
use crate::replica::{self, Purpose, State};
use crate::storage::Writer;
use crate::{Node, invalid};

/// A node waits this much longer for each one after it, so that the nearest to a silent one tells.
const TIMEOUT_STEP: Duration = Duration::from_secs(5);
const MAX_TARGETS: usize = 512;

pub(super) async fn serve(
    node: &Node,
    client: &mut Connection,
    peer: SocketAddr,
    op: WriteBlock,
) -> io::Result<()> {
    let (block, _counted) = (&op.header.base_header.block, node.writes.clone());
    let failed =
        |error: io::Error| failure(Status::Error, format!("cannot write {block}: {error}"));
    let bad_link = |error| OpReply {
        first_bad_link: op.targets.first().map(|next| next.id.transfer_address()),
        ..failed(error)
    };
    let (stage, checksum, ending) = match check(node, &op) {
        Ok(checked) => checked,
        Err(error) => return refuse(client, peer, failed(error)).await,
    };
    let here = client.stream.as_tcp().and_then(|socket| socket.local_addr().ok());
    let caching = Caching::choose(&op, &node.id, here.map(|here| here.ip()), peer.ip());
    // The next node is asked first, so that all make their files at once.
    let mut mirror = match ask_mirror(node, &op, caching.onward).await {
        Ok(mirror) => mirror,
        Err(error) => return refuse(client, peer, bad_link(error)).await,
    };
    let mut writer = match open(node, &op, stage, checksum).await {
        Ok(writer) => writer,
        Err(error) => return refuse(client, peer, failed(error)).await,
    };
    if let Some(writer) = &mut writer {
        writer.drops_behind = caching.drops_behind;
    }
    let wanted = writer.as_ref().map(Writer::wanted).unwrap_or_default();
    // Its last words are said after the writer is gone, for the client may be back at once.
    let work = async {
        if let Some(mirror) = &mut mirror {
            let refusal = match mirror.message::<OpReply>().await {
                Ok(reply) if reply.status == i32::from(Status::Success) => None,
                Ok(reply) if !reply.first_bad_link().is_empty() => Some(reply),
                Ok(reply) => Some(bad_link(io::Error::other(format!(
                    "the next DataNode says: {}",
                    reply.message()
                )))),
                Err(error) => Some(bad_link(error)),
            };
            if let Some(reply) = refusal {
                return Ok(Err((
                    reply.encode_length_delimited_to_vec(),
                    reply.message().to_owned(),
                )));
            }
        }
        let ready = OpReply { first_bad_link: Some(String::new()), ..Default::default() };
        client.send(&ready.encode_length_delimited_to_vec()).await?;
        io::Result::Ok(match writer {
            Some(writer) => {
                Pipeline::new(node, writer, mirror.take(), op.targets.len(), checksum, ending)
                    .run(client)
                    .await
            }
            None => Ok(()),
        })
    };
    let outcome = tokio::select! {
        biased;
        () = wanted.notified() => Err((Vec::new(), "a recovery or deletion took the replica over".into())),
        outcome = work => outcome?,
    };
    drop(mirror);
    if let Err((last_words, cause)) = outcome {
        tracing::warn!("the write of {block} from {peer} has failed: {cause}");
        say_farewell(&mut client.stream, &last_words).await;
    }
    Ok(())
}

fn check(node: &Node, op: &WriteBlock) -> io::Result<(Stage, Checksum, Ending)> {
    let block = &op.header.base_header.block;
    node.store.check_pool(block).map_err(|_| invalid("this DataNode is not in that block pool"))?;
    let stage = Stage::try_from(op.stage)
        .map_err(|_| invalid(format!("there is no stage {}", op.stage)))?;
    let copy = |state| Ending::Adopt {
        state,
        acked_bytes: op.min_bytes_rcvd.min(block.num_bytes()),
        length_bytes: block.num_bytes(),
    };
    let (ending, max_targets) = match stage {
        Stage::DataStreaming | Stage::PipelineClose => {
            return Err(invalid(format!("no pipeline starts in {}", stage.as_str_name())));
        }
        Stage::TransferRbw => (copy(State::BeingWritten), 0),
        Stage::TransferFinalized => (copy(State::Finalized), 0),
        _ => (Ending::Finalize, MAX_TARGETS),
    };
    if op.targets.len() > max_targets {
        return Err(invalid(format!(
            "{} takes at most {max_targets} further nodes",
            stage.as_str_name()
        )));
    }
    Ok((stage, Checksum::new(op.requested_checksum)?, ending))
}

async fn ask_mirror(
    node: &Node,
    op: &WriteBlock,
    caching_strategy: Option<CachingStrategy>,
) -> io::Result<Option<Connection>> {
    fn rest<T: Clone>(list: &[T]) -> Vec<T> {
        list.get(1..).unwrap_or_default().into()
    }
    let Some(next) = op.targets.first() else { return Ok(None) };
    let timeout = node.settings.read_timeout;
    let timeout = timeout + TIMEOUT_STEP.min(timeout) * op.targets.len() as u32;
    let mut mirror = Connection::open(&*node.network, &next.id.transfer_address(), timeout).await?;
    let onward = WriteBlock {
        targets: rest(&op.targets),
        storage_type: op.target_storage_types.first().copied(),
        target_storage_types: rest(&op.target_storage_types),
        storage_id: op.target_storage_ids.first().cloned(),
        target_storage_ids: rest(&op.target_storage_ids),
        caching_strategy,
        ..op.clone()
    };
    mirror.send(&Op::Write(Box::new(onward)).encode()).await?;
    Ok(Some(mirror))
}

/// There is no writer in the stage that only closes.
async fn open<'a>(
    node: &'a Node,
    op: &WriteBlock,
    stage: Stage,
    checksum: Checksum,
) -> io::Result<Option<Writer<'a>>> {
    let (store, block) = (&node.store, &op.header.base_header.block);
    let (id, stamp) = (block.block_id, block.generation_stamp);
    let reopen = |purpose, max_bytes| {
        store.reopen(id, purpose, stamp..=op.latest_generation_stamp, op.min_bytes_rcvd..=max_bytes)
    };
    let resume =
        async |purpose, max_bytes| Writer::resume(store, id, reopen(purpose, max_bytes).await?);
    let copy = |state| {
        replica::adopt(store.get(id), stamp, state)?;
        Writer::copy(store, id, stamp, checksum, block.num_bytes())
    };
    match stage {
        Stage::PipelineSetupCreate => {
            let expected_bytes = Some(block.num_bytes())
                .filter(|bytes| *bytes > 0)
                .unwrap_or(node.settings.block_bytes);
            Writer::create(
                store,
                id,
                stamp.max(op.latest_generation_stamp),
                checksum,
                expected_bytes,
            )
            .await
        }
        Stage::PipelineSetupAppend => resume(Purpose::Append, op.min_bytes_rcvd).await,
        Stage::PipelineSetupAppendRecovery => resume(Purpose::Resume, op.min_bytes_rcvd).await,
        Stage::PipelineSetupStreamingRecovery => resume(Purpose::Resume, op.max_bytes_rcvd).await,
        Stage::PipelineCloseRecovery => {
            return reopen(Purpose::Close, op.min_bytes_rcvd).await.map(|_| None);
        }
        Stage::TransferRbw => copy(State::BeingWritten),
        Stage::TransferFinalized => copy(State::Finalized),
        Stage::DataStreaming | Stage::PipelineClose => Err(io::ErrorKind::InvalidInput.into()),
    }
    .map(Some)
}
