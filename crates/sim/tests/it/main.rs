//! Daemons under the simulator.

mod consensus;
mod hdfs;
