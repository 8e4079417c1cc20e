//! The results of recent calls that must take effect at most once.
//!
//! Results gather in batches. The last two batches are kept, for up to ten minutes. When a term
//! begins, the batches are pinned for their whole time, so that a call which was cut off by a
//! failover is still known when its client comes back, however busy the others have been since.

use std::io;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::tables::{Reader, Writer};

/// What a hash table of 2¹⁸ places holds.
const BATCH_LEN: usize = 229_000;
const MAX_BATCHES: usize = 8;
const KEPT_MILLIS: u64 = 600_000;

/// A client's id, and the number of its call.
pub(super) type Key = [u8; 20];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Saved(Key, u64);

#[derive(Clone, Default)]
struct Batch {
    results: Arc<foldhash::HashMap<Key, [u8; 8]>>,
    first_millis: u64,
    last_millis: u64,
    pinned: bool,
}

#[derive(Clone, Default)]
pub(super) struct Retries(Vec<Batch>);

impl Retries {
    pub fn get(&self, key: &Key) -> Option<u64> {
        self.0
            .iter()
            .find_map(|batch| batch.results.get(key))
            .map(|result| u64::from_le_bytes(*result))
    }

    pub fn insert(&mut self, key: Key, result: u64, time_millis: u64) {
        let takes_more = |batch: &Batch| {
            batch.results.len() < BATCH_LEN && time_millis < batch.first_millis + KEPT_MILLIS
        };
        if !self.0.last().is_some_and(takes_more) {
            let last = self.0.pop();
            self.0.retain(|batch| batch.pinned);
            self.0.extend(last);
            self.0.retain(|batch| time_millis < batch.last_millis + KEPT_MILLIS);
            self.0.drain(..self.0.len().saturating_sub(MAX_BATCHES - 1));
            self.0.push(Batch { first_millis: time_millis, ..Batch::default() });
        }
        if let Some(batch) = self.0.last_mut() {
            Arc::make_mut(&mut batch.results).insert(key, result.to_le_bytes());
            batch.last_millis = time_millis;
        }
    }

    /// Their time starts again, as the new leader's clock may differ from the last one's.
    pub fn pin(&mut self, time_millis: u64) {
        self.0.iter_mut().for_each(|batch| (batch.pinned, batch.last_millis) = (true, time_millis));
    }

    pub fn save(self, out: &mut Writer<'_>) -> io::Result<()> {
        out.len(self.0.len())?;
        for batch in self.0 {
            let mut saved: Vec<_> = batch
                .results
                .iter()
                .map(|(key, result)| Saved(*key, u64::from_le_bytes(*result)))
                .collect();
            // One state gives one image.
            saved.sort_unstable_by_key(|saved| saved.0);
            out.rows(&saved)?;
            out.value([batch.first_millis, batch.last_millis, batch.pinned.into()])?;
        }
        Ok(())
    }

    pub fn load(input: &mut Reader<'_>) -> io::Result<Self> {
        let batch = |input: &mut Reader<'_>| {
            let results = input
                .rows()?
                .into_iter()
                .map(|Saved(key, result)| (key, result.to_le_bytes()))
                .collect();
            let [first_millis, last_millis, pinned]: [u64; 3] = input.value()?;
            Ok(Batch { results: Arc::new(results), first_millis, last_millis, pinned: pinned != 0 })
        };
        input.list(batch).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pinned_result_outlasts_any_load_but_not_its_time() {
        let key = |number: u32| bytemuck::cast([number; 5]);
        let mut retries = Retries::default();
        retries.insert(key(0), 7, 1);
        retries.pin(1);
        (1..=3 * BATCH_LEN as u32).for_each(|number| retries.insert(key(number), 1, 2));
        assert_eq!(
            [0, BATCH_LEN as u32, 2 * BATCH_LEN as u32].map(|number| retries.get(&key(number))),
            [Some(7), None, Some(1)]
        );
        retries.insert(key(1), 1, 2 + KEPT_MILLIS);
        assert_eq!(retries.get(&key(0)), None);
        retries.pin(9 * KEPT_MILLIS);
        retries.insert(key(2), 1, 9 * KEPT_MILLIS);
        assert_eq!(retries.get(&key(1)), Some(1), "a new leader's clock may be far ahead");
    }
}
