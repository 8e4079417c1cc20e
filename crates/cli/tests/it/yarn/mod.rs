//! YARN as real processes.

mod daemons;
