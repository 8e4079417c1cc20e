//! A run: records sorted by partition and key, in blocks, in memory or spilled.

use std::ops::Range;
use std::sync::Arc;

use howdah_sys::Pages;

use super::packed::Packed;
use super::records::INDEX_BYTES;
use super::sort::GATHER_SLACK_BYTES;
use super::store::{Reservation, Spill, SpillWriter};
use super::{Budget, Sorter};
use crate::{Error, Result};

/// Where a block starts. One more marks the end of the run.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub offset: usize,
    pub records_before: usize,
    pub key_start: usize,
    /// Of a spilled or packed block.
    pub checksum: u32,
}

pub(super) enum Body {
    Memory { bytes: Pages, _reserved: Reservation },
    Spilled(Spill),
    Packed(Packed),
}

pub(crate) struct Run {
    pub(super) body: Body,
    pub(super) index: Index,
}

#[derive(Default)]
pub(super) struct Index {
    pub marks: Vec<Mark>,
    /// The first key of each block, back to back.
    pub keys: Vec<u8>,
    /// The number of blocks up to the end of each partition.
    pub partition_ends: Vec<u32>,
}

impl Run {
    pub fn is_spilled(&self) -> bool {
        matches!(self.body, Body::Spilled(_))
    }

    /// The part that belongs to one reducer, unless it is empty.
    pub fn segment(self: &Arc<Self>, partition: usize) -> Option<Segment> {
        let ends = &self.index.partition_ends;
        let blocks = partition.checked_sub(1).map_or(0, |before| ends[before] as usize)
            ..ends[partition] as usize;
        (!blocks.is_empty()).then(|| Segment { run: self.clone(), blocks })
    }
}

/// One partition of one run.
#[derive(Clone)]
pub(crate) struct Segment {
    run: Arc<Run>,
    pub(super) blocks: Range<usize>,
}

impl Segment {
    pub fn total_bytes(&self) -> usize {
        self.bytes(self.blocks.clone())
    }

    /// As its map wrote it.
    pub fn stored_bytes(&self) -> usize {
        match &self.run.body {
            Body::Packed(packed) => packed.stored_bytes,
            _ => self.total_bytes(),
        }
    }

    pub(super) fn first_key(&self, block: usize) -> &[u8] {
        let Index { marks, keys, .. } = &self.run.index;
        &keys[marks[block].key_start..marks[block + 1].key_start]
    }

    pub(super) fn bytes(&self, blocks: Range<usize>) -> usize {
        self.run.index.marks[blocks.end].offset - self.run.index.marks[blocks.start].offset
    }

    pub(super) fn records(&self, blocks: Range<usize>) -> usize {
        self.run.index.marks[blocks.end].records_before
            - self.run.index.marks[blocks.start].records_before
    }

    pub(super) fn weight(&self, blocks: Range<usize>) -> usize {
        self.bytes(blocks.clone()) + self.records(blocks) * INDEX_BYTES
    }

    /// What a piece reads from this segment beyond what it needs.
    pub(super) fn block_weight(&self) -> usize {
        self.weight(self.blocks.clone()) / self.blocks.len()
    }

    /// The records of `blocks`. Spilled ones are read into `buffer`, and checked.
    pub(super) fn read<'a>(
        &'a self,
        blocks: Range<usize>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let marks = &self.run.index.marks[blocks.start..=blocks.end];
        let (start, len) = (marks[0].offset, self.bytes(blocks.clone()));
        let spill = match &self.run.body {
            Body::Memory { bytes, .. } => return Ok(&bytes[start..start + len]),
            Body::Packed(packed) => return packed.read(blocks, marks, buffer),
            Body::Spilled(spill) => spill,
        };
        buffer.resize(len.max(buffer.len()), 0);
        spill.read(&mut buffer[..len], start)?;
        for pair in marks.windows(2) {
            if crc32fast::hash(&buffer[pair[0].offset - start..pair[1].offset - start])
                != pair[0].checksum
            {
                let folder = spill.folder();
                return Err(Error::input(format!(
                    "spilled map output in {folder} came back damaged; check that disk"
                )));
            }
        }
        Ok(&buffer[..len])
    }
}

pub(super) enum Target {
    Memory(Pages, Reservation),
    Spill(SpillWriter),
}

/// Builds a run from sorted records.
pub(crate) struct RunWriter {
    target: Target,
    index: Index,
    next: Mark,
    block_weight: usize,
    budget: Budget,
}

impl RunWriter {
    pub(super) fn new(target: Target, block_weight: usize, budget: Budget) -> Self {
        Self { target, index: Index::default(), next: Mark::default(), block_weight, budget }
    }

    /// Adds the records at `places` in the sorter's order to the current partition.
    pub fn append(&mut self, sorter: &Sorter, bytes: &[u8], mut places: Range<usize>) -> Result {
        while !places.is_empty() {
            let (first, key) = (places.start, sorter.key(bytes, places.start));
            let weight = self.budget.block_weight_for_key(self.block_weight, key.len());
            let space = match &mut self.target {
                Target::Memory(pages, _) => &mut pages[self.next.offset..],
                Target::Spill(spill) => {
                    spill.space(weight + sorter.longest_record_bytes + GATHER_SLACK_BYTES)?
                }
            };
            let len = sorter.gather(bytes, &mut places, weight, space);
            self.index.keys.extend_from_slice(key);
            if let Target::Spill(spill) = &mut self.target {
                self.next.checksum = crc32fast::hash(spill.fill(len));
            }
            self.index.marks.push(self.next);
            self.next.offset += len;
            self.next.records_before += places.start - first;
            self.next.key_start = self.index.keys.len();
        }
        Ok(())
    }

    pub fn end_partition(&mut self) {
        self.index.partition_ends.push(self.index.marks.len() as u32);
    }

    pub fn finish(mut self) -> Result<Arc<Run>> {
        self.index.marks.push(self.next);
        self.index.marks.shrink_to_fit();
        self.index.keys.shrink_to_fit();
        let body = match self.target {
            Target::Memory(bytes, reserved) => Body::Memory { bytes, _reserved: reserved },
            Target::Spill(spill) => Body::Spilled(spill.finish()?),
        };
        Ok(Arc::new(Run { body, index: self.index }))
    }
}
