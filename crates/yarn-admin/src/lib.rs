//! The commands of YARN's users and operators: `yarn application`, `logs`, `top` and their kin,
//! and `mapred job`.
//!
//! They speak only Hadoop's protocols, so they work on Apache's servers too. Scripts parse what
//! Hadoop's commands print, so layouts and exit codes are theirs. Each command has a module, and
//! prints only through a [`Screen`], which keeps the control characters of others off a terminal.

mod application;
mod container;
mod job;
mod logs;
mod node;
mod options;
mod queue;
mod rmadmin;
mod screen;
mod session;
mod text;
mod top;
mod web;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use howdah_conf::Configuration;
use howdah_fs::FileSystems;

pub use screen::Screen;

use crate::options::Misuse;
use crate::session::Session;

/// One line for each command of `yarn`.
pub const USAGE: &str = "  application, app    list, inspect, kill and move applications
  applicationattempt  list and inspect the attempts of an application's master
  container           list, inspect and signal containers
  node                list and inspect nodes
  queue               list and inspect queues
  cluster             list node labels
  logs                print the logs of containers
  top                 watch the cluster's use
  rmadmin             reload queues and nodes, set labels and sizes, and look after the masters";

/// Java's -1.
const FAILED: u8 = 255;
/// What Java exits with when nothing catches an exception.
const THROWN: u8 = 1;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
/// Gives the exit code.
type Command = fn(&mut Session, &[&str]) -> Result<u8>;

/// Runs a command of [`USAGE`], or `job`, on this process's own streams. Generic options must
/// already have gone from `args` into `conf`.
pub fn run(
    command: &str,
    conf: &Configuration,
    file_systems: &FileSystems,
    args: &[String],
) -> ExitCode {
    let (mut out, mut err) = (io::stdout(), io::stderr());
    let screen = Screen { is_terminal: out.is_terminal(), out: &mut out, err: &mut err };
    run_on(screen, command, conf, file_systems, args).into()
}

/// The same on any streams. It blocks, and gives the exit code.
pub fn run_on(
    mut screen: Screen,
    command: &str,
    conf: &Configuration,
    file_systems: &FileSystems,
    args: &[String],
) -> u8 {
    let rmadmin_usage = [rmadmin::USAGE, howdah_ha::USAGE].join("\n");
    let (run, usage, on_error): (Command, &str, _) = match command {
        "application" | "app" => (application::run, application::USAGE, THROWN),
        "applicationattempt" => (container::attempts, container::ATTEMPT_USAGE, THROWN),
        "container" => (container::run, container::USAGE, THROWN),
        "node" => (node::run, node::USAGE, THROWN),
        "cluster" => (node::cluster, node::CLUSTER_USAGE, THROWN),
        "queue" => (queue::run, queue::USAGE, THROWN),
        "logs" => (logs::run, logs::USAGE, FAILED),
        "top" => (top::run, top::USAGE, THROWN),
        "rmadmin" => (rmadmin::run, &rmadmin_usage, FAILED),
        "job" => (job::run, job::USAGE, THROWN),
        _ => return screen.complain(format_args!("{command}: Unknown command\n{USAGE}")),
    };
    let args = Vec::from_iter(args.iter().map(String::as_str));
    let result = match args.first() {
        Some(&("-h" | "-help" | "--help")) => screen.say(usage).map(|()| 0),
        _ => Session::new(conf, file_systems, screen.reborrow())
            .and_then(|mut session| run(&mut session, &args)),
    };
    match result.and_then(|code| Ok(screen.out.flush().map(|()| code)?)) {
        Ok(code) => code,
        Err(error) if error.is::<Misuse>() => {
            screen.complain(format!("{command}: {error}\n{usage}"))
        }
        Err(error) if is_broken_pipe(&*error) => FAILED,
        Err(error) => {
            screen.complain(format_args!("{command}: {error}"));
            on_error
        }
    }
}

fn is_broken_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    kind.or(error.downcast_ref().map(howdah_fs::FsError::kind)) == Some(io::ErrorKind::BrokenPipe)
}
