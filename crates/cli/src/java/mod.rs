//! Java jobs: finding Java and Hadoop's `jars`, for a client or a `node`, and doing with them
//! what Hadoop's scripts do.

mod fetch;
mod jars;
mod node;

use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use howdah::{Configuration, Error, Result};
use howdah_daemons::{JARS_VARIABLE, variable};

use crate::{conf_dir, is_help, print};
pub(crate) use fetch::fetch;
use jars::ClassPath;
pub(crate) use node::prepare_node;

/// Without a file of its own, log4j would print neither progress nor counters.
const LOG_SETTINGS: &str = include_str!("log4j.properties");

/// Hadoop's code needs these on Java 17 and later, and older ones pass over them.
const OPTIONS: [&str; 5] = [
    "-XX:+IgnoreUnrecognizedVMOptions",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
    "-Djava.net.preferIPv4Stack=true",
];

/// All that a Java client of Hadoop runs with.
pub(crate) struct Java {
    program: PathBuf,
    class_path: ClassPath,
    has_log_settings: bool,
}

impl Java {
    pub fn find(conf: &Configuration) -> Result<Self> {
        let folder = conf_dir(conf)?;
        Ok(Self {
            program: program()?,
            has_log_settings: folder
                .as_ref()
                .is_some_and(|it| it.join("log4j.properties").exists()),
            class_path: ClassPath::find(folder)?,
        })
    }

    /// Becomes Hadoop's `RunJar`, so that signals and the exit code are the job's own.
    pub fn run_jar(self, args: &[String]) -> Error {
        let mut java = Command::new(&self.program);
        java.args(OPTIONS).args(heap_options());
        let _open = match (!self.has_log_settings).then(log_settings).transpose() {
            Ok(pipe) => pipe.inspect(|pipe| {
                java.arg(format!("-Dlog4j.configuration=file:/dev/fd/{}", pipe.as_raw_fd()));
            }),
            Err(error) => return error.into(),
        };
        for options in ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS"].into_iter().filter_map(variable) {
            java.args(options.split_whitespace());
        }
        java.env("CLASSPATH", self.class_path.whole())
            .env(JARS_VARIABLE, self.class_path.for_containers());
        let error = java.arg("org.apache.hadoop.util.RunJar").args(args).exec();
        Error::from(error).context(format_args!("cannot run {}", self.program.display()))
    }
}

/// A pipe that holds them, and stays open in the next program. It leaves no file behind.
fn log_settings() -> std::io::Result<std::io::PipeReader> {
    let (reader, mut writer) = std::io::pipe()?;
    writer.write_all(LOG_SETTINGS.as_bytes())?;
    rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::empty())?;
    Ok(reader)
}

/// A bare number counts MiB.
fn heap_options() -> impl Iterator<Item = String> {
    let most = variable("HADOOP_HEAPSIZE_MAX").or_else(|| variable("HADOOP_HEAPSIZE"));
    [("-Xmx", most), ("-Xms", variable("HADOOP_HEAPSIZE_MIN"))].into_iter().filter_map(
        |(flag, size)| {
            let size = size?;
            Some(format!("{flag}{size}{}", if size.parse::<u64>().is_ok() { "m" } else { "" }))
        },
    )
}

fn program() -> Result<PathBuf> {
    if let Some(home) = variable("JAVA_HOME") {
        return Some(PathBuf::from(&home).join("bin/java"))
            .filter(|java| java.is_file())
            .ok_or_else(|| {
                Error::usage(format!(
                    "JAVA_HOME is {home}, which has no bin/java; correct it, or unset it"
                ))
            });
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|it| it.join("java")).find(|java| java.is_file());
    found.ok_or_else(|| {
        Error::usage(
            "there is no java on PATH; install Java 17 or later (on Debian, \
             `apt install default-jre-headless`), or set JAVA_HOME",
        )
    })
}

/// `howdah classpath`.
pub(crate) fn print_class_path(conf: &Configuration, args: &[String]) -> Result {
    const USAGE: &str =
        "usage: howdah classpath [--glob]\n\n  --glob    list each jar, and not FOLDER/*";
    let class_path = || ClassPath::find(conf_dir(conf)?);
    match args {
        [] => print(&class_path()?.whole()),
        [flag] if flag == "--glob" => print(&class_path()?.expanded()),
        [help] if is_help(help) => print(USAGE),
        _ => Err(Error::usage(USAGE)),
    }
}
