//! Where runs are kept: in memory up to the budget, and in nameless scratch files beyond it.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use howdah_fs::{FsError, Path, Scratch};
use howdah_sys::{NamelessFile, Pages};

use super::run::{Run, RunWriter, Target};
use super::sort::GATHER_SLACK_BYTES;
use super::{Budget, Records, Shelf, Sorter};
use crate::{Result, lock};

const WRITE_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 4096;
/// Each run in memory is a mapping, and Linux allows a process 65,530 of them.
const MAX_MEMORY_RUNS: usize = 30_000;

/// Files that nobody is writing to, at their ends. Runs share them, to save descriptors.
pub(super) type IdleFiles = Arc<Mutex<Vec<Spill>>>;

pub(crate) struct Store {
    pub budget: Budget,
    pub scratch: Scratch,
    used_bytes: Arc<AtomicUsize>,
    spilled_weight: AtomicUsize,
    idle: IdleFiles,
}

impl Store {
    pub fn new(budget: Budget, scratch: Scratch) -> Self {
        howdah_sys::release_large_frees();
        Self {
            budget,
            scratch,
            used_bytes: Arc::default(),
            spilled_weight: AtomicUsize::new(0),
            idle: Arc::default(),
        }
    }

    /// Keeps `records` in the order that `sorter` found.
    pub fn keep(&self, sorter: &Sorter, records: &Records) -> Result<Arc<Run>> {
        let len = records.bytes.len() + GATHER_SLACK_BYTES;
        let mut writer = match self.reserve(len.next_multiple_of(PAGE_BYTES)) {
            Some(reserved) => RunWriter::new(
                Target::Memory(Pages::new(len)?, reserved),
                self.budget.block_weight(records.weight()),
                self.budget,
            ),
            None => {
                self.spilled_weight.fetch_add(records.weight(), Relaxed);
                self.spill(records.weight(), &self.idle)?
            }
        };
        for places in sorter.partitions() {
            writer.append(sorter, &records.bytes, places)?;
            writer.end_partition();
        }
        writer.finish()
    }

    /// Keeps the next `len` bytes of `source`. The inner error is the source's.
    pub fn shelve(&self, source: &mut impl Read, len: usize) -> Result<io::Result<Shelf>> {
        if let Some(_reserved) = self.reserve(len.saturating_add(PAGE_BYTES)) {
            let mut bytes = Pages::new(len)?;
            return Ok(source.read_exact(&mut bytes).map(|()| Shelf::Memory { bytes, _reserved }));
        }
        let mut writer = self.spill_writer(&self.idle)?;
        for piece in (0..len).step_by(WRITE_BYTES).map(|start| WRITE_BYTES.min(len - start)) {
            if let Err(error) = source.read_exact(&mut writer.space(piece)?[..piece]) {
                return Ok(Err(error));
            }
            writer.fill(piece);
        }
        Ok(Ok(Shelf::Spilled(writer.finish()?)))
    }

    /// Starts a run in one of `files`.
    pub(super) fn spill(&self, weight: usize, files: &IdleFiles) -> Result<RunWriter> {
        let block_weight =
            self.budget.spilled_block_weight(weight, self.spilled_weight.load(Relaxed));
        Ok(RunWriter::new(Target::Spill(self.spill_writer(files)?), block_weight, self.budget))
    }

    /// Writes at the end of one of `files`, or in a new file that then joins them.
    fn spill_writer(&self, files: &IdleFiles) -> Result<SpillWriter> {
        let idle = lock(files).pop();
        let spill = match idle {
            Some(spill) => spill,
            None => Spill { file: Arc::new(self.scratch.file()?), start: 0 },
        };
        Ok(SpillWriter {
            spill,
            written_bytes: 0,
            buffer: Vec::new(),
            filled: 0,
            return_to: files.clone(),
        })
    }

    fn reserve(&self, bytes: usize) -> Option<Reservation> {
        let fits =
            |used: usize| used.checked_add(bytes).filter(|&used| used <= self.budget.store_bytes);
        let runs = Arc::strong_count(&self.used_bytes);
        (runs < MAX_MEMORY_RUNS && self.used_bytes.try_update(Relaxed, Relaxed, fits).is_ok())
            .then(|| Reservation { bytes, used_bytes: self.used_bytes.clone() })
    }
}

/// A share of the store's memory.
pub(crate) struct Reservation {
    bytes: usize,
    used_bytes: Arc<AtomicUsize>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.used_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// A place in a scratch file.
pub(crate) struct Spill {
    file: Arc<(NamelessFile, Path)>,
    start: usize,
}

impl Spill {
    pub fn folder(&self) -> &Path {
        &self.file.1
    }

    pub fn read(&self, buffer: &mut [u8], offset: usize) -> Result {
        let read = self.file.0.read_at(buffer, self.start + offset);
        Ok(read.map_err(FsError::io("read spilled map output in", self.folder()))?)
    }
}

pub(super) struct SpillWriter {
    spill: Spill,
    written_bytes: usize,
    buffer: Vec<u8>,
    filled: usize,
    return_to: IdleFiles,
}

impl SpillWriter {
    /// At least `len` bytes to write into.
    pub fn space(&mut self, len: usize) -> Result<&mut [u8]> {
        if self.filled >= WRITE_BYTES {
            self.flush()?;
        }
        self.buffer.resize(self.buffer.len().max(self.filled + len), 0);
        Ok(&mut self.buffer[self.filled..])
    }

    /// Keeps the first `len` bytes of the last [`space`](Self::space).
    pub fn fill(&mut self, len: usize) -> &[u8] {
        self.filled += len;
        &self.buffer[self.filled - len..self.filled]
    }

    fn flush(&mut self) -> Result {
        let offset = self.spill.start + self.written_bytes;
        let written = self.spill.file.0.write_at(&self.buffer[..self.filled], offset);
        written.map_err(FsError::io(
            "spill map output (mapreduce.cluster.local.dir) to",
            self.spill.folder(),
        ))?;
        self.written_bytes += std::mem::take(&mut self.filled);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Spill> {
        self.flush()?;
        let end = self.spill.start + self.written_bytes;
        lock(&self.return_to).push(Spill { file: self.spill.file.clone(), start: end });
        Ok(self.spill)
    }
}
