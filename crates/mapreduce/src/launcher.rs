//! Starting and stopping attempts.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::coordinator::{Coordinator, Event, Policy, Seat};
use crate::job::Running;
use crate::task::{Attempt, AttemptId, Load, Progress, TaskKind, run_map, run_reduce};
use crate::{Counters, Error, Result};

/// How long killed attempts get to stop their child processes and close their files.
pub(crate) const KILL_GRACE: Duration = Duration::from_secs(1);
/// What users' code would have on a main thread.
const STACK_BYTES: usize = 8 << 20;

/// What a successful attempt has to tell.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TaskReport {
    pub counters: Counters,
    pub work_bytes: u64,
    pub load: Load,
    /// On a cluster: how many runs a map wrote, and the shuffle service that has them.
    pub runs: usize,
    pub address: Option<String>,
}

/// How an attempt ended.
pub(crate) type Ending = Result<Box<TaskReport>>;

pub(crate) enum News {
    Ended(AttemptId, Ending),
    /// It has ended through no fault of its own.
    Lost(AttemptId),
    /// Of a seat, or of a map's output.
    Changed(Event),
    Warning(String),
}

/// Runs attempts somewhere.
pub(crate) trait Launcher {
    /// Starts an attempt. A reducer reads the output of `maps`, in that order.
    fn launch(&mut self, attempt: AttemptId, seat: usize, maps: Vec<AttemptId>) -> Result;
    /// Stops an attempt and discards its map output. It reports nothing more.
    fn kill(&mut self, attempt: AttemptId);
    /// Lets reducers have a committed map's output. Gives whether that may still exist.
    fn offer(&mut self, map: AttemptId, report: &TaskReport) -> bool;
    fn progress(&mut self, attempt: AttemptId) -> Progress;
    /// Waits for news. Meanwhile it may get or give up seats, as the coordinator's demand is.
    fn wait(&mut self, coordinator: &Coordinator, timeout: Duration) -> Result<Option<News>>;
}

/// Runs an attempt on a new thread, which calls `ended` last.
pub(crate) fn spawn(
    job: Arc<Running>,
    attempt: Arc<Attempt>,
    maps: Vec<AttemptId>,
    ended: impl FnOnce(Ending) + Send + 'static,
) -> Result {
    let thread = std::thread::Builder::new().name(attempt.id.to_string()).stack_size(STACK_BYTES);
    let run = move || {
        let result = catch_panic(|| match attempt.id.task.kind {
            TaskKind::Map => run_map(&job, &attempt).map(|()| Load::default()),
            TaskKind::Reduce => run_reduce(&job, &attempt, job.segments(&attempt, &maps)?),
        });
        drop(job);
        let report = |load| TaskReport {
            counters: attempt.counters(),
            work_bytes: attempt.progress().work_bytes,
            load,
            runs: attempt.exported_runs.load(Relaxed),
            address: None,
        };
        ended(result.map(report).map(Box::new));
    };
    thread.spawn(run).map(drop).map_err(|error| Error::from(error).context("cannot start a thread"))
}

/// Runs each attempt on a thread of this process. Dropping it kills those that still run.
///
/// A thread cannot be stopped from outside. A killed attempt ends at its next record;
/// one that is stuck in users' code is left behind, and can no longer touch the output.
pub(crate) struct ThreadLauncher {
    job: Arc<Running>,
    unannounced_seats: std::ops::Range<usize>,
    wanted: BTreeMap<AttemptId, Arc<Attempt>>,
    threads: usize,
    sender: Sender<(AttemptId, Ending)>,
    ended: Receiver<(AttemptId, Ending)>,
}

impl ThreadLauncher {
    pub fn new(job: Arc<Running>, policy: &Policy) -> Self {
        let ((sender, ended), [maps, reduces]) = (channel(), policy.phases);
        let unannounced_seats = 0..maps.slots.max(reduces.slots);
        Self { job, unannounced_seats, wanted: BTreeMap::new(), threads: 0, sender, ended }
    }
}

impl Launcher for ThreadLauncher {
    fn launch(&mut self, id: AttemptId, _seat: usize, maps: Vec<AttemptId>) -> Result {
        let (attempt, sender) = (Attempt::new(id), self.sender.clone());
        self.wanted.insert(id, attempt.clone());
        spawn(self.job.clone(), attempt, maps, move |ending| drop(sender.send((id, ending))))?;
        self.threads += 1;
        Ok(())
    }

    fn kill(&mut self, id: AttemptId) {
        if let Some(attempt) = self.wanted.remove(&id) {
            attempt.kill();
        }
        self.job.discard(id);
    }

    fn offer(&mut self, map: AttemptId, _: &TaskReport) -> bool {
        crate::lock(&self.job.map_outputs).contains_key(&map)
    }

    fn progress(&mut self, id: AttemptId) -> Progress {
        self.wanted.get(&id).map(|attempt| attempt.progress()).unwrap_or_default()
    }

    fn wait(&mut self, _: &Coordinator, timeout: Duration) -> Result<Option<News>> {
        if let Some(id) = self.unannounced_seats.next() {
            return Ok(Some(News::Changed(Event::Seated(Seat { id, ..Seat::default() }))));
        }
        let Ok((id, ending)) = self.ended.recv_timeout(timeout) else { return Ok(None) };
        self.threads -= 1;
        Ok(self.wanted.remove(&id).map(|_| News::Ended(id, ending)))
    }
}

impl Drop for ThreadLauncher {
    fn drop(&mut self) {
        self.wanted.values().for_each(|attempt| attempt.kill());
        let start = Instant::now();
        let left = || KILL_GRACE.saturating_sub(start.elapsed());
        while self.threads > 0 && self.ended.recv_timeout(left()).is_ok() {
            self.threads -= 1;
        }
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static CAUGHT: Cell<String> = const { Cell::new(String::new()) };
}

/// Whether this thread runs a task's code.
pub(crate) fn is_in_task() -> bool {
    CATCHING.get()
}

/// Turns a panic into an error that says where it was, and prints nothing.
pub(crate) fn catch_panic<T>(run: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if let Some(place) = panic.location() {
                CAUGHT.set(format!(" at {place}"));
            }
            if !CATCHING.get()
                || std::env::var_os("RUST_BACKTRACE").is_some_and(|wanted| wanted != "0")
            {
                usual(panic);
            }
        }));
    });
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(run));
    CATCHING.set(outer);
    result.unwrap_or_else(|payload| {
        let message = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        Err(Error::new(format!(
            "panicked{}: {}",
            CAUGHT.take(),
            message.unwrap_or("with no message")
        )))
    })
}
