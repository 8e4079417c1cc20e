//! A try that the network held back can arrive after its client has tried again, had its answer
//! and moved on. It must not take effect then, even if the later try failed.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::{RetryKey, lock};

/// Between this many and twice as many retried calls are remembered.
const GENERATION_LEN: usize = 50_000;

/// The latest try of each call that has been retried, in two generations.
#[derive(Default)]
pub(crate) struct Retried(Mutex<[BTreeMap<RetryKey, i32>; 2]>);

impl Retried {
    /// Notes a try, and says whether a later one came before it.
    pub fn has_overtaken(&self, key: RetryKey, retries: i32) -> bool {
        let [new, old] = &mut *lock(&self.0);
        if new.get(&key).or(old.get(&key)).is_some_and(|latest| *latest > retries) {
            return true;
        }
        if retries > 0 && new.insert(key, retries).is_none() && new.len() == GENERATION_LEN {
            *old = std::mem::take(new);
        }
        false
    }
}

#[test]
fn only_an_earlier_try_is_overtaken() {
    let (retried, key) = (Retried::default(), |call_id| RetryKey { client_id: [7; 16], call_id });
    let tries = [0, 2, 1, 0, 2, 3].map(|retries| retried.has_overtaken(key(0), retries));
    assert_eq!(tries, [false, false, true, true, false, false]);
    (1..=2 * GENERATION_LEN as i32).for_each(|id| assert!(!retried.has_overtaken(key(id), 1)));
    assert!(!retried.has_overtaken(key(0), 0), "memory is bounded");
}
