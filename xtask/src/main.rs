//! The project's chores: interoperability suites, benchmarks, faults and packaging.
//!
//! Howdah is only ever run here as a user runs it, as a process. Only the fuzzer links a part of
//! it, to make calls. The programs that the peers run are under `xtask/peers`.

mod bench;
mod cache;
mod faults;
mod fuzz;
mod hadoop;
mod interop;
mod local_cluster;
mod output;
mod package;
mod probe;
mod process;
mod site;
mod stock_yarn;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about, after_help = AFTER_HELP)]
enum Task {
    /// Check Howdah against Apache Hadoop, and check that it installs
    Interop(interop::Options),
    /// Time Howdah and its peers on the same work
    Bench(bench::Options),
    /// Put real daemons through kills, pauses, partitions and full disks, under load
    Faults(faults::Options),
    /// Give a real cluster random calls, mangled web requests and mangled files
    Fuzz(fuzz::Options),
    /// Build a wheel that holds the executable, in dist/
    Package,
}

const AFTER_HELP: &str = "\
Peers and data are kept in $XDG_CACHE_HOME/howdah (default ~/.cache/howdah).
Set HOWDAH_BIN to test a ready executable instead of building one.";

fn main() -> anyhow::Result<std::process::ExitCode> {
    let passed = match Task::parse() {
        Task::Interop(options) => interop::run(&options)?,
        Task::Bench(options) => bench::run(&options)?,
        Task::Faults(options) => faults::run(&options)?,
        Task::Fuzz(options) => fuzz::run(&options)?,
        Task::Package => {
            println!("{}", package::build_wheel()?.display());
            true
        }
    };
    Ok(u8::from(!passed).into())
}
