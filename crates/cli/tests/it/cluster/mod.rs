//! HDFS as real processes.

mod alone;
mod crowds;
mod healing;
mod masters;
mod operation;
mod safety;
mod up;
mod workers;
