//! An image file: the header, and then chunks.
//!
//! A chunk is its length, a CRC32C of its bytes xor its number, and the bytes. The first holds
//! the last entry and the members, as a protocol buffer. Those after it hold what the state
//! machine wrote. An empty one ends the file. No byte is handed out before it is checked.

use std::io::{self, Read, Write};

use prost::Message;

use crate::disk::Store;
use crate::file::{self, File, HEADER_BYTES, Magic, Series, checksum};
use crate::types::Meta;
use crate::{Disk, Error, wire};

pub(crate) const IMAGES: Series = Series("image");
const MAGIC: &Magic = b"HWDH-IMG";
/// Small enough to stay in the processor's cache between its check and its use.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_HEAD_BYTES: usize = 8;
/// Unsynced gigabytes would hold up the syncs of the log.
const CHUNKS_PER_SYNC: u32 = 64;

pub(crate) struct Writer {
    store: Store,
    file: File,
    offset: u64,
    number: u32,
    /// The next chunk, with room for its head.
    chunk: Vec<u8>,
    /// Kept here, since the state machine may drop or disguise it.
    failure: Option<Error>,
}

impl Writer {
    pub fn create(store: &Store, name: &str, meta: &Meta) -> Result<Self, Error> {
        let file = File::create(&**store, name)?;
        file.write(0, &file::header(MAGIC))?;
        let chunk = [&[0; CHUNK_HEAD_BYTES][..], &wire::Meta::of(meta).encode_to_vec()].concat();
        let offset = HEADER_BYTES as u64;
        let mut writer =
            Self { store: store.clone(), file, offset, number: 0, chunk, failure: None };
        writer.end_chunk()?;
        Ok(writer)
    }

    /// Adds what `fill` writes.
    pub fn fill(
        &mut self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let filled = fill(self);
        self.failure.clone().map_or(Ok(()), Err)?;
        filled
            .map_err(|cause| Error::Machine { action: "make an image".into(), cause: cause.into() })
    }

    /// Ends the file, syncs it, and gives its length.
    pub fn finish(mut self) -> Result<u64, Error> {
        if self.chunk.len() > CHUNK_HEAD_BYTES {
            self.end_chunk()?;
        }
        self.end_chunk()?;
        self.file.sync().map(|()| self.offset)
    }

    fn end_chunk(&mut self) -> Result<(), Error> {
        if self.store.is_closing() {
            return Err(Error::Stopped);
        }
        let (head, bytes) = self.chunk.split_at_mut(CHUNK_HEAD_BYTES);
        head[..4].copy_from_slice(&(bytes.len() as u32).to_le_bytes());
        head[4..].copy_from_slice(&(checksum(bytes) ^ self.number).to_le_bytes());
        self.file.write(self.offset, &self.chunk)?;
        self.offset += self.chunk.len() as u64;
        self.chunk.truncate(CHUNK_HEAD_BYTES);
        self.number += 1;
        if self.number.is_multiple_of(CHUNKS_PER_SYNC) { self.file.sync() } else { Ok(()) }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const FULL_BYTES: usize = CHUNK_HEAD_BYTES + CHUNK_BYTES;
        if self.failure.is_none() && self.chunk.len() == FULL_BYTES {
            self.failure = self.end_chunk().err();
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone().into());
        }
        let length = bytes.len().min(FULL_BYTES - self.chunk.len());
        self.chunk.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Reader {
    file: File,
    offset: u64,
    number: u32,
    chunk: Vec<u8>,
    used_bytes: usize,
    ended: bool,
    /// Kept here, since the state machine may drop or disguise it.
    failure: Option<Error>,
}

impl Reader {
    /// Opens an image, which must be of the state after entry `index`.
    pub fn open(disk: &dyn Disk, name: &str, index: u64) -> Result<(Self, Meta), Error> {
        match Self::open_any(disk, name)? {
            (reader, meta) if meta.last_log_id.is_some_and(|last| last.index == index) => {
                Ok((reader, meta))
            }
            (reader, _) => {
                Err(reader.file.damaged(format!("it is not the image of entry {index}")))
            }
        }
    }

    pub fn open_any(disk: &dyn Disk, name: &str) -> Result<(Self, Meta), Error> {
        let (file, offset) = (File::open_checked(disk, name, MAGIC)?, HEADER_BYTES as u64);
        let mut reader = Self {
            file,
            offset,
            number: 0,
            chunk: Vec::new(),
            used_bytes: 0,
            ended: false,
            failure: None,
        };
        let meta = wire::Meta::decode(reader.next_chunk()?).ok();
        let meta = meta.and_then(wire::Meta::read);
        let meta = meta.ok_or_else(|| reader.file.damaged("its first chunk is wrong"))?;
        Ok((reader, meta))
    }

    /// Empty at the end.
    pub fn next_chunk(&mut self) -> Result<&[u8], Error> {
        if self.ended {
            return Ok(&[]);
        }
        let wrong = || self.file.damaged(format!("the chunk at byte {} is wrong", self.offset));
        let mut head = [0; CHUNK_HEAD_BYTES];
        self.file.read(self.offset, &mut head)?;
        let head = u64::from_le_bytes(head);
        let (length, sum) = (head as u32 as usize, (head >> 32) as u32);
        if length > CHUNK_BYTES {
            return Err(wrong());
        }
        self.chunk.resize(length, 0);
        self.used_bytes = length;
        self.file.read(self.offset + CHUNK_HEAD_BYTES as u64, &mut self.chunk)?;
        if checksum(&self.chunk) ^ self.number != sum {
            return Err(wrong());
        }
        self.offset += (CHUNK_HEAD_BYTES + length) as u64;
        self.number += 1;
        self.ended = length == 0;
        Ok(&self.chunk)
    }

    /// Lets `restore` read the state, and checks whatever it leaves unread. Gives the length.
    pub fn load(
        mut self,
        restore: impl FnOnce(&mut dyn Read) -> io::Result<()>,
    ) -> Result<u64, Error> {
        let restored = restore(&mut self);
        self.failure.take().map_or(Ok(()), Err)?;
        let action = format!("load {}", self.file.path().display());
        restored.map_err(|cause| Error::Machine { action, cause: cause.into() })?;
        while !self.next_chunk()?.is_empty() {}
        Ok(self.offset)
    }
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_none() && self.used_bytes == self.chunk.len() {
            self.failure = self.next_chunk().err();
            self.used_bytes = 0;
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone().into());
        }
        let length = (&self.chunk[self.used_bytes..]).read(out)?;
        self.used_bytes += length;
        Ok(length)
    }
}
