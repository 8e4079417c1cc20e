//! How a program comes to the same job in another process.
//!
//! A job's closures cannot be sent, so each container runs the whole program again. The client
//! records the result of each *step*: a job, or a call of [`Cluster::once`]. In a container those
//! steps give their recorded results, and the file systems are `muted`. The program thus takes the
//! same path to the job that the container is for, and there it stays, as master or worker.

mod muted;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use howdah_conf::Configuration;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Failure;
use crate::yarn::{Container, Manifest};
use crate::{Cluster, Error, Result, lock};
pub(crate) use muted::muted;

const MAX_HISTORY_BYTES: usize = 64 << 20;
/// How long a thread that has run past the recorded steps waits for another to reach the job.
const STRAY_TIME: Duration = Duration::from_secs(5);
const ADVICE: &str = "each container runs the program again, so put whatever may differ there, \
    such as the time or a local file's contents, in `Cluster::once`";

/// A step's label, and how many earlier steps had the same.
pub(crate) type StepId = (String, usize);
/// Each step's encoded result.
pub(crate) type History = BTreeMap<StepId, Vec<u8>>;

struct Journal {
    counts: BTreeMap<String, usize>,
    history: History,
    history_bytes: usize,
}

static JOURNAL: Mutex<Journal> =
    Mutex::new(Journal { counts: BTreeMap::new(), history: BTreeMap::new(), history_bytes: 0 });
static ARRIVED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Steps within a step do not happen in a container, and so must not be counted.
    static NESTED: Cell<bool> = const { Cell::new(false) };
}

/// Whether this process is a job's container, on its way to that job.
pub fn is_replaying() -> bool {
    Container::own().is_some() && !ARRIVED.load(SeqCst)
}

/// If it is, the settings that the client started from.
pub fn settings() -> Option<Configuration> {
    Container::own().filter(|_| is_replaying()).map(Container::first_conf)
}

/// What a program should end with. In a container it should not have ended at all.
pub fn outcome<T>(result: Result<T>) -> Result<T> {
    match result {
        _ if !is_replaying() => result,
        Ok(_) => {
            Err(Error::usage(format!("the program ended before it came to its job; {ADVICE}")))
        }
        Err(error) => Err(Error::usage(format!(
            "the program failed on the way to its job: {error}; {ADVICE}"
        ))),
    }
}

/// What a step is to do.
pub(crate) enum Turn<T> {
    Run(Step),
    Replayed(Result<T>),
    /// It is the job that this container is for.
    Arrived(&'static Container, &'static Manifest),
}

/// A step that runs. With no id, it is not recorded.
pub(crate) struct Step(Option<StepId>);

pub(crate) fn turn<T: DeserializeOwned>(cluster: &Cluster, label: String) -> Result<Turn<T>> {
    if crate::launcher::is_in_task() || NESTED.get() {
        return Ok(Turn::Run(Step(None)));
    }
    let mut journal = lock(&JOURNAL);
    let count = journal.counts.entry(label.clone()).or_default();
    let id = (label, std::mem::replace(count, *count + 1));
    drop(journal);
    let Some(container) = Container::own() else { return Ok(Turn::Run(Step(Some(id)))) };

    static MANIFEST: OnceLock<Manifest> = OnceLock::new();
    let manifest =
        MANIFEST.get_or_init(|| container.manifest(cluster).unwrap_or_else(|error| exit(&error)));
    if let Some(bytes) = manifest.history.get(&id) {
        let result: std::result::Result<T, Failure> = postcard::from_bytes(bytes)?;
        return Ok(Turn::Replayed(result.map_err(Failure::raise)));
    }
    if id == manifest.step {
        ARRIVED.store(true, SeqCst);
        return Ok(Turn::Arrived(container, manifest));
    }
    // In the client, this may have been under way on another thread.
    std::thread::sleep(STRAY_TIME);
    while ARRIVED.load(SeqCst) {
        std::thread::park();
    }
    exit(&Error::usage(format!(
        "the program came to {}, and not to {}; {ADVICE}",
        id.0, manifest.step.0
    )))
}

/// Ends a container's process. The program must not go on, as it would if it were given the error.
pub(crate) fn exit(error: &Error) -> ! {
    eprintln!("error: {error}");
    std::process::exit(1)
}

pub(crate) fn once<T: Serialize + DeserializeOwned>(
    cluster: &Cluster,
    label: String,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    match turn(cluster, label)? {
        Turn::Run(step) => {
            let outer = NESTED.replace(true);
            let _restore = std::mem::DropGuard::new((), |()| NESTED.set(outer));
            step.record(compute())
        }
        Turn::Replayed(result) => result,
        Turn::Arrived(..) => unreachable!("only a job has a job's label"),
    }
}

impl Step {
    pub fn record<T: Serialize>(self, result: Result<T>) -> Result<T> {
        if let Some(id) = self.0 {
            let bytes = postcard::to_vec(&result.as_ref().map_err(Failure::of))?;
            let mut journal = lock(&JOURNAL);
            journal.history_bytes += id.0.len() + bytes.len();
            if journal.history_bytes <= MAX_HISTORY_BYTES {
                journal.history.insert(id, bytes);
            }
        }
        result
    }

    /// This step, and what containers need to come to it.
    pub fn path(&self) -> Result<(StepId, History)> {
        let id = self.0.clone().ok_or_else(|| {
            Error::usage("a job on YARN cannot be started within a task or `Cluster::once`")
        })?;
        let journal = lock(&JOURNAL);
        if journal.history_bytes > MAX_HISTORY_BYTES {
            let limit = howdah_conf::size::describe_bytes(MAX_HISTORY_BYTES as u64);
            return Err(Error::usage(format!(
                "the results of this program's earlier steps pass {limit}; give large data to jobs as side files"
            )));
        }
        Ok((id, journal.history.clone()))
    }
}
