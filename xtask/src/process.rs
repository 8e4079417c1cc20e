//! Running other programs, with errors that say which one failed and why.

use std::env;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Runs a slow step with its progress in view, keeping standard output for our results.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(std::io::stderr()).status().with_context(|| no_start(command))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs this program again, with `--within` and these paths, as the root of a network, mounts and
/// process ids of its own. Nothing that it starts outlives it. Returns whether it succeeded.
pub fn rerun_within_namespaces(paths: &[PathBuf]) -> Result<bool> {
    let mut within = Command::new("unshare");
    within.args(["--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]);
    // The shell reaps the processes whose parents have ended.
    within.args(["sh", "-c", "\"$@\"; exit", "sh"]).arg(env::current_exe()?);
    within.args(env::args_os().skip(1)).arg("--within").args(paths);
    Ok(within.status().with_context(|| no_start(&within))?.success())
}

/// What a program printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a program quietly. If it fails, the error holds the end of what it printed.
pub fn capture(command: &mut Command) -> Result<Printed> {
    let output = command.stdin(Stdio::null()).output().with_context(|| no_start(command))?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
    ensure!(
        output.status.success(),
        "{command:?} failed: {}\n{}",
        output.status,
        tail(&(stdout + &stderr))
    );
    Ok(Printed { stdout, stderr })
}

/// The last lines of a log, without Java's stack frames.
pub fn tail(log: &str) -> String {
    let lines: Vec<_> = log.lines().filter(|line| !line.starts_with("\tat ")).collect();
    lines[lines.len().saturating_sub(12)..].join("\n")
}

/// Splits a command line at white space, except within single quotes.
pub fn words(line: &str) -> Vec<String> {
    let mut quoted = false;
    line.split(|c: char| {
        quoted ^= c == '\'';
        c.is_ascii_whitespace() && !quoted
    })
    .filter(|word| !word.is_empty())
    .map(|word| word.replace('\'', ""))
    .collect()
}

/// A command that is stopped after `limit_secs`, and then exits with [`TIMED_OUT`].
pub fn time_limited(limit_secs: u32) -> Command {
    let mut command = Command::new("timeout");
    // In the foreground, Ctrl-C reaches the program too.
    command.args(["--foreground", "--kill-after=10", &limit_secs.to_string()]);
    command
}

pub const TIMED_OUT: i32 = 124;

pub fn end(mut daemon: Child) {
    let _ = daemon.kill().and_then(|()| daemon.wait());
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

pub fn resident_bytes(pid: u32) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(kib.context("a daemon has ended")?.parse::<u64>()? << 10)
}

pub fn no_start(command: &Command) -> String {
    format!("cannot start {}; is it installed?", command.get_program().display())
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_keep_a_word_together() {
        assert_eq!(super::words(" a  'b c'\n k='d e' ''"), ["a", "b c", "k=d e", ""]);
    }
}
