//! Runs whole daemons under faults, from one seed.
//!
//! Each host has a Tokio runtime of its own, with a paused clock, so a crash ends every task
//! that it spawned. All hosts share one thread. In a tick, each runs for the same few simulated
//! milliseconds, and then the network delivers what is due.
//!
//! ```
//! use std::time::Duration;
//!
//! howdah_sim::explore(3, |sim| {
//!     sim.host("nn1", |host| async move {
//!         let _listener = host.network.listen("nn1:8020").await?;
//!         std::future::pending().await
//!     });
//!     sim.run(Duration::from_secs(1));
//!     sim.kill("nn1");
//!     let connected = sim.call("client", |host| async move { host.network.connect("nn1:8020").await });
//!     assert!(connected.is_err());
//! });
//! ```
//!
//! One seed gives one run only if the daemon uses no thread, clock, file or socket of its own, no
//! unseeded randomness, no order of a hash table, no `select!` that is not `biased`, and no
//! `tokio::sync::watch` with several waiters, since Tokio wakes those in a random order.

mod clock;
mod disk;
mod files;
mod network;
mod simulation;
mod storm;
mod trace;

pub use clock::Clock;
pub use disk::{Fault, SimDisk};
pub use simulation::{Host, Outcome, Sim, catches, explore, repeats};
pub use trace::Trace;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
