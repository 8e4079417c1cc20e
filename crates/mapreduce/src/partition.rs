//! Which reducer gets a record.

use bumpalo::Bump;

use crate::datum::decode;
use crate::reducer::Grouping;
use crate::shuffle::{Records, leading_bytes, records};
use crate::{Datum, Error, Ref, Result};

/// Hadoop's default: the reducer for a key with this `hashCode`.
#[inline]
pub fn hash_partition(hash_code: i32, reducers: usize) -> usize {
    ((hash_code & i32::MAX) as u32 % reducers as u32) as usize
}

/// Appends the partition of each record, given the number of partitions.
pub(crate) type Partitioner = Box<dyn Fn(&[u8], usize, &mut Vec<u32>) -> Result + Send + Sync>;

pub(crate) fn partitioner(
    choose: impl Fn(&[u8], &[u8], &Bump, usize) -> usize + Send + Sync + 'static,
) -> Partitioner {
    Box::new(move |bytes, partitions, ids| {
        let mut arena = Bump::new();
        for record in records(bytes) {
            arena.reset();
            let id = choose(record.key(bytes), record.value(bytes), &arena, partitions);
            if id >= partitions {
                return Err(Error::usage(format!(
                    "the partitioner chose reducer {id}; it must choose one below {partitions}"
                )));
            }
            ids.push(id as u32);
        }
        Ok(())
    })
}

pub(crate) fn by_key<K: Datum>(
    choose: impl Fn(Ref<'_, K>, usize) -> usize + Send + Sync + 'static,
) -> Partitioner {
    partitioner(move |key, _, arena, partitions| choose(decode::<K>(key, arena), partitions))
}

/// The part of the input from which a total order's ranges are chosen.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// How many input records are mapped, in all.
    pub records: usize,
    /// From the start of how many splits, evenly spaced.
    pub splits: usize,
    /// Whether files are cut finer for this, so that input that is already sorted is sampled well.
    pub finer: bool,
}

impl Default for Sample {
    fn default() -> Self {
        Self { records: 100_000, splits: 200, finer: true }
    }
}

/// The first key of each range but the first, where each holds an equal part of `sample`.
pub(crate) fn range_starts(sample: &Records, partitions: usize) -> Vec<Vec<u8>> {
    let mut keys: Vec<&[u8]> =
        records(&sample.bytes).map(|record| record.key(&sample.bytes)).collect();
    keys.sort_unstable();
    // Single precision, so that the ranges are those that Hadoop's TeraSort picks.
    let step = keys.len() as f32 / partitions as f32;
    let pick = |at: usize| keys.get((step * at as f32).round() as usize).or(keys.last());
    (1..partitions).filter_map(pick).map(|key| key.to_vec()).collect()
}

/// Gives each reducer a range of keys.
pub(crate) fn total_order(
    starts: &[Vec<u8>],
    grouping: std::sync::Arc<dyn Grouping>,
) -> Partitioner {
    let head = |key: &[u8]| leading_bytes(key, 0, key.len().min(8)).swap_bytes();
    let starts: Vec<(u128, Vec<u8>)> = starts.iter().map(|key| (head(key), key.clone())).collect();
    partitioner(move |key, _, _, _| {
        let key_head = key
            .first_chunk()
            .map_or_else(|| head(key), |first| u128::from(u64::from_be_bytes(*first)) << 64);
        let below = starts.partition_point(|(head, start)| (*head, &start[..]) <= (key_head, key));
        // A group stays whole, even if a range would start inside it.
        below
            + starts[below..]
                .iter()
                .take_while(|(_, start)| grouping.same_group(key, start))
                .count()
    })
}
