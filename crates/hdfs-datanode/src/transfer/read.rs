//! Sending a replica to a reader, who verifies it.

use std::fs::File;
use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset};
use std::ops::Range;
use std::time::Duration;

use howdah_hdfs_protocol::checksum::Checksum;
use howdah_hdfs_protocol::proto::{
    ChecksumSpec, ChecksumType, OpReply, ReadBlock, ReadChecksumInfo, ReadStatus, Status,
};
use howdah_hdfs_protocol::transfer::PacketHead;
use howdah_rpc::net::within;
use prost::Message;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use super::Connection;
use crate::Node;
use crate::replica::State;
use crate::storage::{PIECE_BYTES, Reader, is_damage};

/// Less is copied, so that the whole answer is one write.
const MIN_SENDFILE_BYTES: u64 = 16 << 10;
/// A reader may have learnt the length from a node that is a moment ahead of this one.
const CATCH_UP_TIME: Duration = Duration::from_secs(3);
const CATCH_UP_STEP: Duration = Duration::from_millis(2);

pub struct Reading {
    id: u64,
    reader: Reader,
    /// Widened to whole chunks.
    range: Range<u64>,
    /// What the client gets, which is none if it asked for none.
    checksum: Checksum,
}

pub async fn prepare(node: &Node, op: &ReadBlock) -> io::Result<Reading> {
    let (block, began) = (&op.header.base_header.block, Instant::now());
    loop {
        let reader = super::open(node, block)?;
        let (replica, mut checksum) = (reader.replica, reader.files.checksum);
        let wanted_bytes =
            if op.len.cast_signed() < 0 { replica.visible_bytes().unwrap_or(0) } else { op.len };
        let end = op.offset.saturating_add(wanted_bytes);
        if end <= replica.length_bytes {
            let end = end.next_multiple_of(checksum.chunk_bytes() as u64).min(replica.length_bytes);
            if !op.send_checksums() {
                checksum = Checksum::new(ChecksumSpec {
                    r#type: ChecksumType::ChecksumNull.into(),
                    ..checksum.spec()
                })?;
            }
            return Ok(Reading {
                id: block.block_id,
                range: reader.files.chunk_start(op.offset)..end,
                reader,
                checksum,
            });
        }
        if replica.state != State::BeingWritten || began.elapsed() > CATCH_UP_TIME {
            let (offset, length_bytes) = (op.offset, replica.length_bytes);
            return Err(io::Error::other(format!(
                "bytes {offset} to {end} are not within the replica's {length_bytes}"
            )));
        }
        sleep(CATCH_UP_STEP).await;
    }
}

impl Reading {
    /// On success the connection is ready for another request.
    pub(super) async fn serve(self, node: &Node, client: &mut Connection) -> io::Result<()> {
        let volume = node.store.volume(&self.reader.replica);
        let sent = self.send(node, client).await;
        match &sent {
            Ok(()) => node.store.metrics.blocks_read.add(1),
            // A reader that finds damage says so and hangs up.
            Err(cause) if matches!(cause.kind(), BrokenPipe | ConnectionReset) => {}
            Err(cause) => {
                if is_damage(cause) {
                    volume.suspect(self.id);
                    let (id, folder) = (self.id.cast_signed(), volume.folder.display());
                    tracing::warn!("cannot read blk_{id} in {folder}: {cause}");
                }
                return sent;
            }
        }
        let answer = client.message::<ReadStatus>().await;
        if answer.as_ref().is_ok_and(|answer| answer.status() == Status::ErrorChecksum) {
            volume.suspect(self.id);
        }
        sent.and(answer.map(drop))
    }

    async fn send(&self, node: &Node, client: &mut Connection) -> io::Result<()> {
        let (reader, timeout) = (&self.reader, node.settings.write_timeout);
        let info =
            ReadChecksumInfo { checksum: self.checksum.spec(), chunk_offset: self.range.start };
        let mut out = OpReply { read_op_checksum_info: Some(info), ..Default::default() }
            .encode_length_delimited_to_vec();
        let file = reader.files.data.as_real();
        if let Some(file) = file.filter(|_| self.range.end - self.range.start > 4 * PIECE_BYTES) {
            howdah_sys::expect_long_read(file);
        }
        let mut seqno = 0;
        for piece in reader.files.pieces(self.range.clone()) {
            let (head, bytes) = (head(self.checksum, seqno, &piece), piece.end - piece.start);
            head.encode(&mut out);
            if head.sums_bytes > 0 {
                reader.sums(&piece, &mut out)?;
            }
            if let Some((socket, file)) = client.stream.as_tcp().zip(file)
                && bytes >= MIN_SENDFILE_BYTES
            {
                within(timeout, send_file(socket, &out, file, piece)).await?;
                out.clear();
            } else {
                reader.data(&piece, &mut out)?;
                if piece.end < self.range.end {
                    within(timeout, client.stream.write_all(&out)).await?;
                    out.clear();
                }
            }
            node.store.metrics.bytes_read.add(bytes);
            seqno += 1;
        }
        head(self.checksum, seqno, &(self.range.end..self.range.end)).encode(&mut out);
        within(timeout, client.stream.write_all(&out)).await
    }
}

/// The head of the packet that carries a piece. An empty piece ends the block.
pub fn head(checksum: Checksum, seqno: i64, piece: &Range<u64>) -> PacketHead {
    let bytes = piece.end - piece.start;
    let sums_bytes = checksum.sums_bytes(bytes) as usize;
    PacketHead {
        offset: piece.start,
        seqno,
        last: bytes == 0,
        sync: false,
        sums_bytes,
        data_bytes: bytes as usize,
    }
}

async fn send_file(
    socket: &TcpStream,
    mut before: &[u8],
    file: &File,
    mut piece: Range<u64>,
) -> io::Result<()> {
    while !before.is_empty() {
        before = &before[socket
            .async_io(Interest::WRITABLE, || howdah_sys::send_more(socket, before))
            .await?..];
    }
    while !piece.is_empty() {
        let send =
            || howdah_sys::send_file(socket, file, piece.start, (piece.end - piece.start) as usize);
        match socket.async_io(Interest::WRITABLE, send).await? {
            0 => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "its file is too short")),
            sent => piece.start += sent as u64,
        }
    }
    Ok(())
}
