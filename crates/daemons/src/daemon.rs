//! One daemon, seen from outside: where its files are, and how to start and stop it.
//!
//! A start runs this program again, with `--daemon detached` and a pipe for its output. The new
//! process closes the pipe when it is up, after the word [`READY`], or ends with its error there.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, PipeReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use howdah_conf::Configuration;

use crate::pid_file::{self, PidFile};
use crate::{Error, Result, Role, keys, own_executable, variable};

pub(crate) const READY: &str = "ready\n";

/// A daemon, which may or may not be running.
pub struct Daemon {
    /// What it does.
    pub role: Role,
    /// Its settings, with `options` applied.
    pub conf: Configuration,
    /// Its generic options, as they were typed.
    pub options: Vec<String>,
}

impl Daemon {
    /// Starts it in the background, and waits until it is up.
    pub fn start(&self) -> Result {
        self.launch()?.wait()
    }

    /// Stops it, if it runs.
    pub fn stop(&self) -> Result {
        self.check_chosen()?;
        pid_file::stop_all(&[self.pid_file()?], self.role.stop_time()).map(drop)
    }

    /// A line about it, and Hadoop's exit code: 0 if it runs, 1 if it died, and 3 if it is stopped.
    pub fn status(&self) -> Result<(String, u8)> {
        self.check_chosen()?;
        let (file, role) = (self.pid_file()?, self.role.name());
        Ok(match file.holder()? {
            Some(pid) => (format!("{role} is running as process {}.", pid.as_raw_nonzero()), 0),
            // The log could not take its last words.
            None if file.was_abandoned() && is_full(&self.log_folder()?) => {
                let folder = self.log_folder()?;
                let remedy = "free some space, and start it again";
                (
                    format!(
                        "{role} has died, and the disk of {} is full; {remedy}",
                        folder.display()
                    ),
                    1,
                )
            }
            None if file.was_abandoned() => {
                (format!("{role} has died; see {}", self.log_file("log")?.display()), 1)
            }
            None => (format!("{role} is stopped."), 3),
        })
    }

    /// A cluster of `up` has several daemons of a role, so a command must name one.
    fn check_chosen(&self) -> Result {
        let (PidFile(file), role) = (self.pid_file()?, self.role.name());
        if self.conf.get(&keys::HOME)?.is_empty() || file.exists() {
            return Ok(());
        }
        let ident = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            Some(name.strip_prefix("hadoop-")?.strip_suffix(&format!("-{role}.pid"))?.to_owned())
        };
        let entries = fs::read_dir(file.with_file_name("")).into_iter().flatten().flatten();
        let idents = Vec::from_iter(BTreeSet::from_iter(entries.filter_map(ident)));
        let Some(first) = idents.first() else { return Ok(()) };
        let (all, key) = (idents.join(", "), ident_key(self.role));
        Err(Error::new(format!("say which {role} of {all}, as in -D {key}={first}")))
    }

    /// Prepares a NameNode's folder, and gives that. One that holds anything is refused.
    pub fn format(&self) -> Result<PathBuf> {
        howdah_hdfs_namenode::format(&self.conf)?;
        Ok(howdah_hdfs_namenode::name_dir(&self.conf)?)
    }

    pub(crate) fn launch(&self) -> Result<Starting> {
        let (program, (output, pipe)) = (own_executable()?, io::pipe()?);
        let mut command = Command::new(&program);
        match self.conf.get(&keys::CONF_DIR)?.as_str() {
            "" => command.arg("--local"),
            folder => command.args(["--config", folder]),
        };
        let tool = self.role.tool().name();
        command.args([tool, "--daemon", "detached", self.role.name()]).args(&self.options);
        // A daemon acts as the superuser, whoever its starter acts as.
        command.env_remove("HADOOP_USER_NAME");
        command.stdin(Stdio::null()).stdout(pipe.try_clone()?).stderr(pipe);
        let child = command.spawn().map_err(Error::io("run", &program))?;
        Ok(Starting { role: self.role, child, output })
    }

    pub(crate) fn pid_file(&self) -> Result<PidFile> {
        let chosen = self.conf.get(&keys::HOME)?.is_empty().then(|| variable("HADOOP_PID_DIR"));
        let folder = self.folder(chosen.flatten(), "pids")?;
        Ok(PidFile(folder.join(format!("{}.pid", self.stem()?))))
    }

    pub(crate) fn is_running(&self) -> Result<bool> {
        Ok(self.pid_file()?.holder()?.is_some())
    }

    pub(crate) fn log_folder(&self) -> Result<PathBuf> {
        self.folder(variable("HADOOP_LOG_DIR"), "logs")
    }

    pub(crate) fn log_file(&self, extension: &str) -> Result<PathBuf> {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(self.log_folder()?.join(format!("{}-{host}.{extension}", self.stem()?)))
    }

    fn folder(&self, chosen: Option<String>, name: &str) -> Result<PathBuf> {
        let home = match self.conf.get(&keys::HOME)? {
            home if home.is_empty() => howdah_conf::data_home(),
            home => Some(home.into()),
        };
        let folder = chosen.map(PathBuf::from).or(home.map(|home| home.join(name)));
        Ok(folder
            .ok_or_else(|| self.conf.reject(&keys::HOME, "a folder, as this user has no home"))?)
    }

    fn stem(&self) -> Result<String> {
        let ident = self.conf.get_raw(&ident_key(self.role))?;
        let ident = ident.or(Some(self.conf.get(&keys::IDENT)?)).filter(|ident| !ident.is_empty());
        let ident = ident.or_else(|| variable("HADOOP_IDENT_STRING"));
        let ident = ident.unwrap_or_else(howdah_security::process_user);
        Ok(format!("hadoop-{ident}-{}", self.role.name()))
    }
}

/// The key that names the files of one role's daemon.
pub(crate) fn ident_key(role: Role) -> String {
    format!("{}.{}", keys::IDENT.name(), role.name())
}

fn is_full(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| disk.f_bavail == 0)
}

pub(crate) struct Starting {
    role: Role,
    child: Child,
    output: PipeReader,
}

impl Starting {
    pub fn wait(mut self) -> Result {
        let (mut said, mut piece) = (Vec::new(), [0; 1024]);
        // A program that hadoop-env.sh left running may keep the pipe open.
        while !said.ends_with(READY.as_bytes()) {
            let length = self.output.read(&mut piece)?;
            said.extend(&piece[..length]);
            if length == 0 {
                let (said, status) = (String::from_utf8_lossy(&said), self.child.wait()?);
                let cause = match said.trim().trim_start_matches("error: ") {
                    "" => format!("it ended with {status}"),
                    cause => cause.into(),
                };
                return Err(Error::new(format!("the {} did not start: {cause}", self.role.name())));
            }
        }
        Ok(())
    }
}
