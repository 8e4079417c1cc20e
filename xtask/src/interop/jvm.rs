//! A long-lived JVM that runs Hadoop's programs: the other end of `JobServer.java`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Once;

use anyhow::{Context, Result, ensure};

use crate::hadoop::{Hadoop, QUICK_START};
use crate::process::{self, Printed};

pub struct Jvm {
    command: Command,
    home: PathBuf,
    server: Option<(Child, BufReader<ChildStdout>)>,
}

impl Jvm {
    /// `home` becomes its working folder, where the local runner links a job's side files. It is
    /// on the class path too.
    pub fn new(home: &Path) -> Result<Self> {
        let hadoop = Hadoop::fetch()?;
        static NAMED: Once = Once::new();
        let version = hadoop.version()?;
        NAMED.call_once(|| println!("Against {version}"));
        fs::create_dir(home)?;
        let mut command = Command::new("java");
        command.args(QUICK_START).args(["-Xmx768m", "-Dfile.encoding=UTF-8"]);
        command
            .args(hadoop.java_options(&[&hadoop.compile_helpers()?, home], home))
            .arg("JobServer");
        command.current_dir(home).stdin(Stdio::piped()).stdout(Stdio::piped());
        Ok(Self { command, home: home.to_owned(), server: None })
    }

    /// Runs a main class with its arguments.
    pub fn run(&mut self, program: &[String]) -> Result<Printed> {
        let (status, printed) = self.attempt(program)?;
        ensure!(status == 0, "Java failed to run {program:?}:\n{}", process::tail(&printed.stderr));
        Ok(printed)
    }

    /// Like [`run`](Self::run), but gives the exit status, whatever it is.
    pub fn attempt(&mut self, program: &[String]) -> Result<(u8, Printed)> {
        let (mut child, mut replies) = match self.server.take() {
            Some(server) => server,
            None => {
                let spawned = self.command.spawn();
                let mut child = spawned.with_context(|| process::no_start(&self.command))?;
                let replies = BufReader::new(child.stdout.take().expect("it is piped"));
                (child, replies)
            }
        };
        let logs = ["stdout", "stderr"].map(|name| self.home.join(name).display().to_string());
        let request = [&logs, program].concat().join("\0");
        writeln!(child.stdin.as_ref().expect("it is piped"), "{request}")?;
        let mut reply = String::new();
        let status = if replies.read_line(&mut reply)? == 0 {
            child.wait()?.code().unwrap_or(-1)
        } else {
            self.server = Some((child, replies));
            reply.trim().parse()?
        };
        let read = |log| anyhow::Ok(String::from_utf8_lossy_owned(fs::read(log)?));
        let (stdout, stderr) = (read(&logs[0])?, read(&logs[1])?);
        Ok((status as u8, Printed { stdout, stderr }))
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        if let Some((mut child, _)) = self.server.take() {
            // Waiting closes its input, which ends it.
            let _ = child.wait();
        }
    }
}
