//! A host's time of day.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::Trace;

/// When every run begins.
const START_MILLIS: u64 = 1_800_000_000_000;

/// Clones are the same clock.
#[derive(Clone)]
pub struct Clock {
    trace: Trace,
    skew_millis: Arc<AtomicI64>,
}

impl Clock {
    pub(crate) fn new(trace: Trace) -> Self {
        Self { trace, skew_millis: Arc::default() }
    }

    pub(crate) fn set_skew(&self, millis: i64) {
        self.skew_millis.store(millis, Relaxed);
    }

    /// Since 1970.
    pub fn millis(&self) -> u64 {
        let true_millis = START_MILLIS + self.trace.now().as_millis() as u64;
        true_millis.saturating_add_signed(self.skew_millis.load(Relaxed))
    }
}
