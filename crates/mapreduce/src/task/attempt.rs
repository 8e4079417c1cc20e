//! What a running attempt and its launcher share.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::counters::Counter;
use crate::{Counters, Error, ErrorKind, Result, lock};

/// The two halves of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TaskKind {
    /// Reads splits.
    Map,
    /// Reduces a partition.
    Reduce,
}

impl TaskKind {
    pub(crate) fn letter(self) -> char {
        ['m', 'r'][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TaskId {
    pub kind: TaskKind,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct AttemptId {
    pub task: TaskId,
    pub number: usize,
    /// How many splits a map reads. Its task has the index of the first. A reduce has 1.
    pub width: usize,
}

impl AttemptId {
    pub fn splits(&self) -> Range<usize> {
        self.task.index..self.task.index + self.width
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} task {}", ["map", "reduce"][self.kind as usize], self.index)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{:06}_{}", self.task.kind.letter(), self.task.index, self.number)
    }
}

/// How far an attempt has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Bytes taken in, after decompression. Attempts are compared by this rate.
    pub work_bytes: u64,
    /// From 0 to 1.
    pub fraction: f64,
    /// Whether it has shown life since it was last asked.
    pub alive: bool,
    pub status: String,
}

const RUNNING: u8 = 0;
/// The launcher wants a sign of life. Tasks only read the state until it does,
/// so the threads of one reducer do not fight over a cache line.
const ASKED: u8 = 1;
const KILLED: u8 = 2;

pub(crate) struct Attempt {
    pub id: AttemptId,
    /// How many runs of map output it has written for other containers.
    pub exported_runs: AtomicUsize,
    state: AtomicU8,
    work_bytes: AtomicU64,
    done_bytes: AtomicU64,
    total_bytes: AtomicU64,
    status: Mutex<String>,
    counters: Mutex<Counters>,
}

impl Attempt {
    pub fn new(id: AttemptId) -> Arc<Self> {
        let [work_bytes, done_bytes, total_bytes] = Default::default();
        let (status, counters) = Default::default();
        Arc::new(Self {
            id,
            exported_runs: AtomicUsize::new(0),
            state: AtomicU8::new(RUNNING),
            work_bytes,
            done_bytes,
            total_bytes,
            status,
            counters,
        })
    }

    pub fn outside_a_job() -> Arc<Self> {
        Self::new(AttemptId { task: TaskId { kind: TaskKind::Map, index: 0 }, number: 0, width: 1 })
    }

    #[inline(always)]
    pub fn heartbeat(&self) -> Result {
        if self.state.load(Relaxed) == RUNNING { Ok(()) } else { self.answer() }
    }

    #[cold]
    fn answer(&self) -> Result {
        let _ = self.state.compare_exchange(ASKED, RUNNING, Relaxed, Relaxed);
        self.check_wanted()
    }

    pub fn check_wanted(&self) -> Result {
        match self.state.load(Relaxed) {
            KILLED => Err(Error::new("the attempt was killed").with_kind(ErrorKind::Killed)),
            _ => Ok(()),
        }
    }

    pub fn kill(&self) {
        self.state.store(KILLED, Relaxed);
    }

    pub fn set_total(&self, bytes: u64) {
        self.total_bytes.store(bytes, Relaxed);
    }

    /// Notes work, and the part of the total that it covered.
    pub fn advance(&self, work_bytes: u64, done_bytes: u64) {
        self.work_bytes.fetch_add(work_bytes, Relaxed);
        self.done_bytes.fetch_add(done_bytes, Relaxed);
    }

    pub fn set_status(&self, status: &str) {
        *lock(&self.status) = status.chars().filter(|c| !c.is_control()).take(200).collect();
    }

    pub fn progress(&self) -> Progress {
        Progress {
            work_bytes: self.work_bytes.load(Relaxed),
            fraction: (self.done_bytes.load(Relaxed) as f64
                / self.total_bytes.load(Relaxed).max(1) as f64)
                .min(1.0),
            alive: self.state.compare_exchange(RUNNING, ASKED, Relaxed, Relaxed).is_ok(),
            status: lock(&self.status).clone(),
        }
    }

    pub fn count(&self, counter: Counter, amount: usize) {
        lock(&self.counters).add(counter, amount);
    }

    pub fn add_counters(&self, counters: &Counters) {
        lock(&self.counters).add_all(counters);
    }

    pub fn counters(&self) -> Counters {
        lock(&self.counters).clone()
    }
}
