//! The `howdah` executable. Linked as `hadoop`, `hdfs`, `mapred` or `yarn`, it acts as that command.

mod admin;
mod cluster;
mod daemon;
mod fs;
mod java;
mod jobs;
mod line;
mod links;
mod usage;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use howdah::{Configuration, Error, Result};
use howdah_daemons::Tool::{self, Hdfs, Mapred, Yarn};

use line::Line;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The release whose behaviour Howdah follows.
const HADOOP_VERSION: &str = "3.5.0";

fn main() -> ExitCode {
    if let Some(code) = howdah_daemons::keep_container_if_asked() {
        return code;
    }
    let ran = howdah::arguments().and_then(|args| run(&args));
    ran.unwrap_or_else(|error| howdah::exit_code::<()>(Err(error)))
}

fn run(args: &[String]) -> Result<ExitCode> {
    let program = std::env::args_os().next().unwrap_or_default();
    let program = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let as_hadoop = links::NAMES.contains(&&*program);
    let line = Line::parse(args, Tool::named(&program))?;
    if let Some(ran) = cluster::run(&line) {
        return ran.map(|()| ExitCode::SUCCESS);
    }
    let mut conf = match line.words.first() {
        Some(command) if needs_no_settings(command) && !line.on_workers => Configuration::new(),
        _ => howdah::load_configuration(line.config)?.0,
    };
    let folder = conf_dir(&conf)?;
    if let Some(folder) = &folder {
        howdah_daemons::adopt_environment(folder, line.tool)?;
    }
    if line.on_workers {
        howdah_daemons::run_on_workers(folder.as_deref(), &line.for_a_worker())?;
        return Ok(ExitCode::SUCCESS);
    }
    if as_hadoop {
        conf.set(howdah::keys::HADOOP_LOG_LINES.name(), true);
    }
    dispatch(&line, conf, as_hadoop)
}

fn dispatch(line: &Line, conf: Configuration, as_hadoop: bool) -> Result<ExitCode> {
    let Some((command, args)) = line.words.split_first() else {
        return Err(Error::usage(format!("a command is missing\n\n{}", usage::of(line.tool))));
    };
    match (line.tool, command.as_str()) {
        _ if let Some(role) = line.role() => return daemon::run(role, conf, line.daemon, args),
        (None, "fs") | (Some(Hdfs), "dfs") => return fs::run(conf, args),
        (None, "dfs") if as_hadoop => return fs::run(conf, args),
        (Some(Hdfs), "dfsadmin" | "haadmin" | "fsck" | "getconf") => {
            return admin::hdfs(conf, command, args);
        }
        (Some(Yarn), _) if admin::is_of_yarn(command) => return admin::yarn(conf, command, args),
        (Some(Mapred), "job") => return admin::yarn(conf, command, args),
        (None, "job") if as_hadoop => return admin::yarn(conf, command, args),
        (None, "example") => jobs::example(conf, args),
        (None | Some(Mapred), "streaming") => jobs::streaming(conf, args),
        (None | Some(Yarn), "jar") => jobs::jar(conf, args),
        (None, "fetch-jars") => java::fetch(args),
        (_, "classpath") => java::print_class_path(&conf, args),
        (None, "links") => match args {
            [folder] if !folder.starts_with('-') => print(&links::lay_out(folder.as_ref())?),
            [help] if is_help(help) => print(&usage::of(None)),
            _ => Err(Error::usage("usage: howdah links DIR")),
        },
        (_, "version") if as_hadoop => print(&format!(
            "Hadoop {HADOOP_VERSION}\nThis is Howdah {VERSION}, which follows that release."
        )),
        (_, "version" | "--version" | "-V") => print(&format!("howdah {VERSION}")),
        (tool, help) if help == "help" || is_help(help) => print(&usage::of(tool)),
        (tool, _) => {
            let tool = tool.map(|tool| format!("{} ", tool.name())).unwrap_or_default();
            Err(Error::usage(format!(
                "this version of Howdah has no command {tool}{command}; see `howdah {tool}--help`"
            )))
        }
    }
    .map(|()| ExitCode::SUCCESS)
}

/// The folder that `conf` was read from.
fn conf_dir(conf: &Configuration) -> Result<Option<PathBuf>> {
    let folder = conf.get(&howdah_daemons::keys::CONF_DIR)?;
    Ok((!folder.is_empty()).then(|| folder.into()))
}

/// These work even when the configuration is broken.
fn needs_no_settings(command: &str) -> bool {
    is_help(command)
        || ["help", "fetch-jars", "links", "version", "--version", "-V"].contains(&command)
}

fn is_help(arg: &str) -> bool {
    ["-h", "-help", "--help"].contains(&arg)
}

fn print(text: &str) -> Result {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}
