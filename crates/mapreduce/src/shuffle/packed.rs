//! A run as it travels between containers.
//!
//! Each partition is its blocks, and then their index. A block is compressed and checksummed on
//! its own, so a reducer keeps what it fetches as it came, and unpacks a few blocks at a time.
//!
//! ```text
//! block… | for each block: stored bytes, raw bytes, records, CRC, key bytes, first key | index bytes, CRC
//! ```
//!
//! The numbers are little-endian `u32`s. A block that would not shrink is stored raw.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use howdah_sys::Pages;
use howdah_yarn_protocol::shuffle::Extent;
use lz4_flex::block::{
    CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size,
};

use super::run::{Body, Index, Mark};
use super::sort::GATHER_SLACK_BYTES;
use super::store::{Reservation, Spill};
use super::{Budget, Records, Run, Segment, Sorter};
use crate::Result;

const TRAILER_BYTES: usize = 8;

/// Map output that cannot be had, and so must be made again.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("the map output at {address} is lost: {cause}")]
pub(crate) struct LostOutput {
    /// Of the shuffle service on its node.
    pub address: String,
    pub cause: String,
}

/// Writes `records` in the order that `sorter` found, and says where each partition is.
pub(crate) fn pack(
    (sorter, records): (&Sorter, &Records),
    budget: &Budget,
    compress: bool,
    out: &mut impl Write,
) -> io::Result<Vec<Extent>> {
    let usual_weight = budget.spilled_block_weight(records.weight(), 0);
    let (mut raw, mut squeezed, mut table) = (Vec::new(), Vec::new(), CompressTable::small());
    let mut extents = Vec::<Extent>::new();
    for mut places in sorter.partitions() {
        let offset = extents.last().map_or(0, |last| last.offset + last.stored_bytes);
        let (mut extent, mut index) = (Extent { offset, ..Extent::default() }, Vec::new());
        while !places.is_empty() {
            let (first, key) = (places.start, sorter.key(&records.bytes, places.start));
            let weight = budget.block_weight_for_key(usual_weight, key.len());
            raw.resize(raw.len().max(weight + sorter.longest_record_bytes + GATHER_SLACK_BYTES), 0);
            let raw_bytes = sorter.gather(&records.bytes, &mut places, weight, &mut raw);
            let mut stored = &raw[..raw_bytes];
            if compress {
                squeezed.resize(squeezed.len().max(get_maximum_output_size(raw_bytes)), 0);
                let len = compress_into_with_table(stored, &mut squeezed, &mut table)
                    .map_err(io::Error::other)?;
                stored = if len < raw_bytes { &squeezed[..len] } else { stored };
            }
            out.write_all(stored)?;
            let crc = crc32fast::hash(stored) as usize;
            put(&mut index, [stored.len(), raw_bytes, places.start - first, crc, key.len()])?;
            index.extend_from_slice(key);
            extent.raw_bytes += raw_bytes as u64;
            extent.stored_bytes += stored.len() as u64;
        }
        if !index.is_empty() {
            let trailer = [index.len(), crc32fast::hash(&index) as usize];
            put(&mut index, trailer)?;
            out.write_all(&index)?;
            extent.stored_bytes += index.len() as u64;
        }
        extents.push(extent);
    }
    Ok(extents)
}

fn put<const N: usize>(out: &mut Vec<u8>, numbers: [usize; N]) -> io::Result<()> {
    for number in numbers {
        out.extend(u32::try_from(number).map_err(io::Error::other)?.to_le_bytes());
    }
    Ok(())
}

fn take<const N: usize>(input: &mut &[u8]) -> Option<[usize; N]> {
    let numbers = input.split_off(..4 * N)?.as_chunks().0;
    Some(std::array::from_fn(|at| u32::from_le_bytes(numbers[at]) as usize))
}

/// Where a reducer has one packed partition.
pub(crate) enum Shelf {
    Memory {
        bytes: Pages,
        _reserved: Reservation,
    },
    Spilled(Spill),
    /// The map's own file, on this node, from an offset.
    InPlace(File, u64),
}

pub(super) struct Packed {
    shelf: Shelf,
    /// Where each block starts on the shelf, and where the last ends.
    starts: Vec<usize>,
    /// With its index.
    pub stored_bytes: usize,
    address: Arc<str>,
}

impl Packed {
    fn lost(&self, cause: impl ToString) -> crate::Error {
        LostOutput { address: self.address.to_string(), cause: cause.to_string() }.into()
    }

    /// `space` is as long as the range.
    fn stored<'a>(&'a self, range: Range<usize>, space: &'a mut [u8]) -> Result<&'a [u8]> {
        match &self.shelf {
            Shelf::Memory { bytes, .. } => return Ok(&bytes[range]),
            Shelf::Spilled(spill) => spill.read(space, range.start)?,
            Shelf::InPlace(file, offset) => file
                .read_exact_at(space, offset + range.start as u64)
                .map_err(|cause| self.lost(cause))?,
        }
        Ok(space)
    }

    /// The records of `blocks`, whose marks these are.
    pub fn read<'a>(
        &self,
        blocks: Range<usize>,
        marks: &[Mark],
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let starts = &self.starts[blocks.start..=blocks.end];
        let (range, first) = (starts[0]..starts[blocks.len()], marks[0].offset);
        let raw_bytes = marks[blocks.len()].offset - first;
        buffer.resize(buffer.len().max(raw_bytes + range.len()), 0);
        let (raw, space) = buffer[..raw_bytes + range.len()].split_at_mut(raw_bytes);
        let stored = self.stored(range.clone(), space)?;
        for (marks, starts) in marks.windows(2).zip(starts.windows(2)) {
            let stored = &stored[starts[0] - range.start..starts[1] - range.start];
            let raw = &mut raw[marks[0].offset - first..marks[1].offset - first];
            if crc32fast::hash(stored) != marks[0].checksum {
                return Err(self.lost("a block does not match its checksum"));
            } else if stored.len() == raw.len() {
                raw.copy_from_slice(stored);
            } else if decompress_into(stored, raw).ok() != Some(raw.len()) {
                return Err(self.lost("a block cannot be decompressed"));
            }
        }
        Ok(raw)
    }

    /// Of a partition with this many bytes.
    fn read_index(&mut self, len: usize) -> Result<Option<Index>> {
        let Some(end) = len.checked_sub(TRAILER_BYTES) else { return Ok(None) };
        let trailer = take(&mut self.stored(end..len, &mut [0; TRAILER_BYTES])?);
        let Some([index_bytes, crc]) = trailer.filter(|[bytes, _]| *bytes <= end) else {
            return Ok(None);
        };
        let mut space = vec![0; index_bytes];
        let mut input = self.stored(end - index_bytes..end, &mut space)?;
        if crc32fast::hash(input) as usize != crc {
            return Ok(None);
        }
        let (mut index, mut next, mut starts) = (Index::default(), Mark::default(), vec![0]);
        while let Some([stored_bytes, raw_bytes, records, crc, key_bytes]) = take(&mut input)
            && let Some(key) = input.split_off(..key_bytes)
        {
            index.marks.push(Mark { checksum: crc as u32, ..next });
            index.keys.extend_from_slice(key);
            starts.push(starts[starts.len() - 1] + stored_bytes);
            next.offset += raw_bytes;
            next.records_before += records;
            next.key_start += key_bytes;
        }
        index.partition_ends.push(index.marks.len() as u32);
        index.marks.push(next);
        self.starts = starts;
        Ok((self.starts.last() == Some(&(end - index_bytes))).then_some(index))
    }
}

impl Shelf {
    /// The segment in its first `len` bytes, which came from the node with that shuffle service.
    pub fn segment(self, len: usize, address: &Arc<str>) -> Result<Option<Segment>> {
        let mut packed =
            Packed { shelf: self, starts: Vec::new(), stored_bytes: len, address: address.clone() };
        let index = packed.read_index(len)?.ok_or_else(|| packed.lost("an index is damaged"))?;
        Ok(Arc::new(Run { body: Body::Packed(packed), index }).segment(0))
    }
}

#[cfg(test)]
mod tests {
    use howdah_conf::Configuration;
    use howdah_fs::Scratch;

    use super::super::Store;
    use super::*;

    #[test]
    fn a_partition_comes_back_whole_or_is_known_to_be_lost() {
        let (mut random, mut records) = (fastrand::Rng::with_seed(1), Records::default());
        for number in 0..3000 {
            let noise = if number < 1500 { 0 } else { 255 };
            let value: Vec<_> = (0..random.usize(..99)).map(|_| random.u8(..=noise)).collect();
            records.push_encoded(format!("{number:05}").as_bytes(), &value).unwrap();
        }
        let mut sorter = Sorter::default();
        sorter.sort(&records.bytes, records.count, Some((&[1; 3000], 2)));
        // The small budget leaves no room in memory.
        for (budget_bytes, compress) in [(1 << 30, true), (1 << 30, false), (64 << 10, true)] {
            let scratch = Scratch::new(&Configuration::new()).unwrap();
            let (store, mut bytes) =
                (Store::new(Budget::new(budget_bytes, 1, 0), scratch), Vec::new());
            let extents = pack((&sorter, &records), &store.budget, compress, &mut bytes).unwrap();
            assert_eq!((extents[0].stored_bytes, extents[1].stored_bytes), (0, bytes.len() as u64));
            assert!(budget_bytes < 1 << 30 || compress == (bytes.len() < records.bytes.len()));
            let unpack = |bytes: &[u8]| -> Result<Vec<u8>> {
                let shelf = store.shelve(&mut &bytes[..], bytes.len())?.unwrap();
                let segment = shelf.segment(bytes.len(), &"a:1".into())?.unwrap();
                Ok(segment.read(segment.blocks.clone(), &mut Vec::new())?.into())
            };
            assert!(unpack(&bytes).unwrap() == records.bytes);
            for round in 0..100 {
                let (mut damaged, reach) = (bytes.clone(), [9, 300, bytes.len()][round % 3]);
                damaged[bytes.len() - 1 - random.usize(..reach)] ^= random.u8(1..);
                assert!(unpack(&damaged).unwrap_err().source().unwrap().is::<LostOutput>());
            }
        }
    }
}
