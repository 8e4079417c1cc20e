//! One timed run: a whole process, until its output is on disk.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};

use super::contenders::Installed;
use super::rows::Row;
use crate::{cache, output, process};

#[derive(Clone, Copy)]
pub struct Run {
    pub secs: f64,
    /// The peak resident memory of the largest process.
    pub peak_mib: f64,
    pub digest: Digest,
}

/// The length and CRC-32 of the part files, end to end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    length_bytes: usize,
    crc: u32,
}

impl Digest {
    pub fn add(&mut self, bytes: impl Read) -> Result<()> {
        let mut crc = crc32fast::Hasher::new_with_initial(self.crc);
        let mut reader = BufReader::with_capacity(1 << 17, bytes);
        while let chunk @ [_, ..] = reader.fill_buf()? {
            crc.update(chunk);
            let read_bytes = chunk.len();
            self.length_bytes += read_bytes;
            reader.consume(read_bytes);
        }
        self.crc = crc.finalize();
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Finished(Run),
    /// It finished with the wrong output, so its time does not count.
    Differs,
    TimedOut {
        limit_secs: u32,
    },
    Failed,
}

pub fn run(who: &Installed, row: &Row, inputs: &[PathBuf], limit_secs: u32) -> Result<Outcome> {
    let scratch = cache::scratch()?;
    let [out, log, peak] = ["out", "log", "peak"].map(|name| scratch.path().join(name));
    let limited = process::time_limited(limit_secs);
    let mut command = Command::new("time");
    command.args(["--format=%M", "--output"]).arg(&peak);
    command.arg(limited.get_program()).args(limited.get_args());
    command.args(who.command_line(row, inputs, &out, scratch.path())?);
    command.current_dir(&scratch).env("TMPDIR", scratch.path()).env("PYTHONDONTWRITEBYTECODE", "1");
    let log_file = File::create(&log)?;
    command.stdin(Stdio::null()).stdout(log_file.try_clone()?).stderr(log_file);

    // No run pays for the writes or the cache evictions of the one before.
    process::run(Command::new("sync").arg("--file-system").arg(scratch.path()))?;
    for input in inputs {
        digest(&if input.is_dir() { output::parts(input)? } else { vec![input.clone()] })?;
    }

    let start = Instant::now();
    let status = command.status().with_context(|| process::no_start(&command))?;
    if status.code() == Some(process::TIMED_OUT) {
        return Ok(Outcome::TimedOut { limit_secs });
    }
    if !status.success() || !out.is_dir() {
        let log = process::tail(&String::from_utf8_lossy(&fs::read(log)?));
        eprintln!("{} failed ({status}):\n{log}", who.contender.title());
        return Ok(Outcome::Failed);
    }
    sync(&out)?;
    let secs = start.elapsed().as_secs_f64();

    let peak_kib: f64 = fs::read_to_string(peak)?.trim().parse().context("`time` is not GNU's")?;
    let parts = output::parts(&out)?;
    if row.has_ties {
        for part in &parts {
            fs::write(part, output::order_ties(&fs::read(part)?))?;
        }
    }
    Ok(Outcome::Finished(Run { secs, peak_mib: peak_kib / 1024.0, digest: digest(&parts)? }))
}

/// Gives every contender's output the durability that Howdah gives its own.
fn sync(out: &Path) -> Result<()> {
    for path in output::list(out)?.iter().map(PathBuf::as_path).chain([out]) {
        File::open(path)?.sync_all()?;
    }
    Ok(())
}

fn digest(files: &[PathBuf]) -> Result<Digest> {
    let mut digest = Digest::default();
    files.iter().try_for_each(|file| digest.add(File::open(file)?)).map(|()| digest)
}
