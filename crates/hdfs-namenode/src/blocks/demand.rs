//! How often blocks have just been asked for.
//!
//! A block's few readers all go to the replica that is cached. A crowd is spread over the rest.
//! Blocks share counters, which at worst spreads readers early.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Time;

const COUNTERS: usize = 4096;
const WINDOW_SECS: u64 = 5;
/// So many readers in a row are sent to the same replica.
const READERS_EACH: u32 = 4;

/// Each counter has its window's number above, and its count below.
pub(super) struct Demand(Box<[AtomicU64]>);

impl Default for Demand {
    fn default() -> Self {
        Self(std::iter::repeat_with(AtomicU64::default).take(COUNTERS).collect())
    }
}

impl Demand {
    /// Counts a reader, and says how many replicas it should pass over.
    pub fn turn(&self, row: u32, now: Time) -> usize {
        let counter = &self.0[row as usize % COUNTERS];
        counter.fetch_max((now.as_secs() / WINDOW_SECS) << 32, Relaxed);
        (counter.fetch_add(1, Relaxed) as u32 / READERS_EACH) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_crowd_is_spread() {
        let demand = Demand::default();
        let turns = |row, secs| [(); 9].map(|()| demand.turn(row, Time::from_secs(secs)));
        for (row, secs) in [(1, 0), (2, 0), (1, 5)] {
            assert_eq!(turns(row, secs), [0, 0, 0, 0, 1, 1, 1, 1, 2]);
        }
    }
}
