//! YARN as real processes.

mod daemons;
mod faults;
mod gated;
mod sharing;
