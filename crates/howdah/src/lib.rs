//! Write MapReduce jobs in Rust.
//!
//! ```no_run
#![doc = include_str!("../examples/wordcount.rs")]
//! ```
//!
//! Start at [`Job`]. [`Datum`] lists the types of keys and values, [`Task`] has counters and
//! side files, and [`testing`] runs one mapper or reducer in a unit test.
//!
//! [`fs`] reads and writes files, local or on HDFS. [`hdfs`] is the async client under it.

mod options;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

pub use howdah_conf::{self as conf, Configuration};
pub use howdah_formats::words::words;
pub use howdah_formats::{java, vint};
pub use howdah_fs::{self as fs, Path};
pub use howdah_hdfs_client as hdfs;
pub use howdah_mapreduce::*;
pub use options::{GENERIC_OPTIONS, apply_generic_options, load_configuration};

/// The file systems that Howdah has, with the settings in `conf`.
pub fn cluster(conf: Configuration) -> Result<Cluster> {
    conf.check_protection()?;
    let file_systems = fs::FileSystems::default()
        .with("file", fs::LocalFileSystem::new(&conf)?)
        .with_opener("hdfs", |conf, authority| Ok(Arc::new(hdfs::Hdfs::new(conf, authority)?)));
    Ok(Cluster::new(conf, file_systems))
}

/// Runs a job's program, as Hadoop's `ToolRunner` does.
///
/// It reads the configuration, takes `--config`, `--local` and the generic options such as
/// `-D key=value` from the command line, calls `run` with the rest, and prints any error.
pub fn main<T>(run: impl FnOnce(&Cluster, &[String]) -> Result<T>) -> ExitCode {
    exit_code(arguments().and_then(|args| {
        let (mut conf, args) = load_configuration(&args)?;
        let args = apply_generic_options(&mut conf, args)?;
        run(&cluster(conf)?, &args)
    }))
}

/// The command line, without the program's name.
pub fn arguments() -> Result<Vec<String>> {
    let text = |arg: std::ffi::OsString| {
        arg.into_string().map_err(|arg| Error::usage(format!("the argument {arg:?} is not UTF-8")))
    };
    std::env::args_os().skip(1).map(text).collect()
}

/// Prints a failure. The status is 2 for a wrong request, 130 after a signal, and otherwise 1.
pub fn exit_code<T>(result: Result<T>) -> ExitCode {
    let Err(error) = replay::outcome(result) else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "error: {error}");
    ExitCode::from(match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Killed => 130,
        _ => 1,
    })
}
