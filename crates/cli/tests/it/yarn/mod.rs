//! YARN as real processes.

mod daemons;
mod faults;
mod gated;
mod programs;
mod sharing;
