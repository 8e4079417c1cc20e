//! Frames: a 32-bit length, and then messages that each have their own length in front.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Semaphore;

use crate::net::within;

pub(crate) const MAGIC: &[u8] = b"hrpc";
pub(crate) const VERSION: u8 = 9;
/// The last byte of the preamble, from a client that opens with SASL.
pub(crate) const WITH_SASL: u8 = -33i8 as u8;
pub(crate) const CONTEXT_CALL: i32 = -3;
pub(crate) const PING_CALL: i32 = -4;
pub(crate) const SASL_CALL: i32 = -33;

const READ_BYTES: usize = 8 << 10;
/// Each further piece of a larger frame waits for a share of [`LARGE_FRAMES`], and must then
/// arrive in time. So a slow peer holds only what it has sent, and not for long.
pub(crate) const SMALL_BYTES: usize = 64 << 10;
const PIECE_BYTES: usize = 256 << 10;
const PIECE_TIME: Duration = Duration::from_secs(10);

/// The memory for large frames that are on their way in, however many peers there are.
static LARGE_FRAMES: Semaphore = Semaphore::const_new(128 << 20);
/// One frame may go beyond that, or all could wait for each other.
static OVERDRAFT: Semaphore = Semaphore::const_new(1);

/// Appends a frame, whose messages `fill` adds with [`put`].
pub(crate) fn write(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    fill(out);
    let len = u32::try_from(out.len() - start - 4).unwrap_or(u32::MAX);
    out[start..start + 4].copy_from_slice(&len.to_be_bytes());
}

pub(crate) fn put(out: &mut Vec<u8>, message: &impl Message) {
    message.encode_length_delimited(out).expect("a vector has room");
}

pub(crate) fn take<M: Message + Default>(frame: &mut Bytes) -> io::Result<M> {
    M::decode_length_delimited(frame).map_err(invalid)
}

pub(crate) fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

pub(crate) struct Reader<R> {
    stream: R,
    buffer: BytesMut,
    pub max_bytes: u64,
    /// The setting that `max_bytes` comes from.
    max_key: &'static str,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R, max_bytes: u64, max_key: &'static str) -> Self {
        Self { stream, buffer: BytesMut::new(), max_bytes, max_key }
    }

    pub async fn next(&mut self) -> io::Result<Bytes> {
        self.fill(4).await?;
        let len = self.buffer.get_u32() as usize;
        if len as u64 > self.max_bytes {
            let (max, key) = (self.max_bytes, self.max_key);
            return Err(invalid(format!("a frame has {len} bytes, and {key} allows {max}")));
        }
        if len <= SMALL_BYTES {
            self.fill(len).await?;
            return Ok(self.buffer.split_to(len).freeze());
        }
        within(PIECE_TIME, self.fill(SMALL_BYTES)).await?;
        let (mut shares, mut overdraft) = (Vec::new(), None);
        for end in (SMALL_BYTES..len).step_by(PIECE_BYTES).map(|start| len.min(start + PIECE_BYTES))
        {
            tokio::select! {
                biased;
                () = async {}, if overdraft.is_some() => {}
                share = LARGE_FRAMES.acquire_many(PIECE_BYTES as u32) => shares.push(share),
                turn = OVERDRAFT.acquire() => overdraft = Some(turn),
            }
            within(PIECE_TIME, self.fill(end)).await?;
        }
        let frame = self.buffer.split_to(len).freeze();
        // The large buffer goes with the frame.
        self.buffer = self.buffer[..].into();
        Ok(frame)
    }

    async fn fill(&mut self, len: usize) -> io::Result<()> {
        while self.buffer.len() < len {
            self.buffer.reserve((len - self.buffer.len()).max(READ_BYTES));
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                return Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "the connection was closed",
                ));
            }
        }
        Ok(())
    }

    pub fn into_inner(self) -> R {
        self.stream
    }
}
