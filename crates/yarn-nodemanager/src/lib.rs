//! YARN's NodeManager: it runs containers on one machine.
//!
//! A container arrives from its master through `calls`, or from the ResourceManager through
//! `tracker`. `node` holds what is known, and asks `queue`, which does no I/O, who may run. Each
//! container is then one task, in `container`: it gets its files from `cache`, has `launch` lay out
//! its folder and `script`, and waits for its `keeper`.
//!
//! The keeper is a process between the node and the container. It outlives the node, so that with
//! what `store` has written a restart loses nothing. `monitor` watches memory and `disks`,
//! `shuffle` and `web` serve what containers have written, and `cleanup` ends an application.

mod arrival;
mod cache;
mod calls;
mod cgroup;
mod cleanup;
mod container;
mod disks;
mod error;
mod fetch;
mod folders;
mod keeper;
pub mod keys;
mod launch;
mod metrics;
mod monitor;
mod node;
mod ports;
mod process;
pub mod queue;
mod recovery;
mod script;
mod serve;
mod settings;
mod shuffle;
mod store;
mod tracker;
mod web;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

pub use error::Error;
pub use keeper::keep_container_if_asked;
pub use recovery::kill_containers;
pub use serve::serve;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` where it may block.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn since_1970_ms(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

fn now_ms() -> i64 {
    since_1970_ms(SystemTime::now())
}
