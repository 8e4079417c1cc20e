//! An HDFS client of either make, as a process that answers each line with a line.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::hadoop::{Hadoop, QUICK_START};
use crate::process;

pub struct Probe {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Probe {
    /// `load` is the load generator.
    pub fn of_howdah(load: &Path, conf: &Path, service: &str) -> Result<Self> {
        Self::start(Command::new(load).arg(conf).args([service, "probe", "0"]))
    }

    pub fn of_hadoop(conf: &Path) -> Result<Self> {
        let hadoop = Hadoop::fetch()?;
        let options = hadoop.java_options(&[conf, &hadoop.compile_helpers()?], conf);
        Self::start(Command::new("java").args(QUICK_START).args(options).arg("Probe"))
    }

    fn start(command: &mut Command) -> Result<Self> {
        let spawned =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.with_context(|| process::no_start(command))?;
        Ok(Self { replies: BufReader::new(child.stdout.take().expect("it is piped")), child })
    }

    pub fn ask(&mut self, command: &str) -> Result<String> {
        writeln!(self.child.stdin.as_mut().expect("it is piped"), "{command}")?;
        let mut reply = String::new();
        ensure!(self.replies.read_line(&mut reply)? > 0, "a client ended at `{command}`");
        Ok(reply.trim_end().into())
    }

    /// Fails unless it is done.
    pub fn order(&mut self, command: &str) -> Result<()> {
        let reply = self.ask(command)?;
        ensure!(reply == "yes", "`{command}` gave: {reply}");
        Ok(())
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
