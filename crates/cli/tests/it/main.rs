//! The executable, driven as a user would from a shell.

mod cluster;
mod examples;
mod faults;
mod fs;
mod java;
mod local_cluster;
mod mangled;
mod project;
mod shell;
mod stored;
mod streaming;
mod web;
mod yarn;
