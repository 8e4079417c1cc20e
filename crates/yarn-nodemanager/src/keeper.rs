//! The process between the node and one container.
//!
//! It adopts every orphan below it, so no process leaves the container, even by `setsid`. It ends
//! only when all of them have, and writes down how the first one did. It needs no node for that.
//!
//! Its standard input is a named pipe. Each byte there is a signal to pass on, or [`STOP`].

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::{cgroup, folders};

/// The first argument. A folder, a script, the grace in milliseconds and perhaps a cgroup follow.
pub const WORD: &str = "keep_container";
/// In that folder: a line with the keeper's id, and later one with an exit code or [`STOPPED`].
pub const NOTES: &str = "keeper";
pub const STOPPED: &str = "stopped";
pub const STOP: u8 = 0;
/// How soon it kills again, in case a process forked meanwhile.
const KILL_INTERVAL: Duration = Duration::from_millis(50);
/// What outlasts so many belongs to another user, or is stuck in the kernel.
const MAX_KILLS: u32 = 400;

/// Serves as a container's keeper if a NodeManager has started this process as one.
///
/// A program that calls [`serve`](crate::serve) must call this first of all, and exit with what it gives.
pub fn keep_container_if_asked() -> Option<ExitCode> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let [word, folder, script, grace_ms, cgroup @ ..] = &arguments[..] else { return None };
    let grace = Duration::from_millis(grace_ms.to_str().filter(|_| word == WORD)?.parse().ok()?);
    Some(match keep(folder.as_ref(), script, grace, cgroup.first()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cannot run the container: {error}");
            ExitCode::FAILURE
        }
    })
}

fn keep(
    folder: &Path,
    script: &OsString,
    grace: Duration,
    cgroup: Option<&OsString>,
) -> io::Result<()> {
    rustix::process::setsid()?;
    howdah_sys::adopt_orphans()?;
    let (is_told_to_end, (mut alarm, bell)) = (Arc::<AtomicBool>::default(), UnixStream::pair()?);
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGCHLD] {
        if signal != SIGCHLD {
            signal_hook::flag::register(signal, is_told_to_end.clone())?;
        }
        signal_hook::low_level::pipe::register(signal, bell.try_clone()?)?;
    }
    let mut notes = folders::create(&folder.join(NOTES))?;
    notes.write_all(format!("{}\n", std::process::id()).as_bytes())?;
    if let Some(Err(error)) = cgroup.map(|folder| cgroup::enter(folder.as_ref())) {
        eprintln!("the container runs outside its cgroup: {error}");
    }
    let mut bash = Command::new("/bin/bash");
    let first = Pid::from_child(&bash.arg(script).stdin(Stdio::null()).process_group(0).spawn()?);

    let (mut exit_code, mut is_stopped, mut kill_at) = (None, false, None);
    let mut kills = 0;
    while reap(first, &mut exit_code)? {
        let (is_ending, now) =
            (exit_code.is_some() || is_stopped || is_told_to_end.load(SeqCst), Instant::now());
        match kill_at {
            None if is_ending => kill_at = Some(signal_all(Signal::TERM) + grace),
            Some(_) if kills == MAX_KILLS => {
                eprintln!("some of the container's processes cannot be killed, and are left");
                break;
            }
            Some(time) if time <= now => {
                (kill_at, kills) = (Some(signal_all(Signal::KILL) + KILL_INTERVAL), kills + 1)
            }
            _ => {}
        }
        let timeout = kill_at.and_then(|time| time.saturating_duration_since(now).try_into().ok());
        match next_order(&mut alarm, timeout)? {
            Some(STOP) => is_stopped |= kill_at.is_none(),
            Some(number) if exit_code.is_none() => {
                if let Some(signal) = Signal::from_named_raw(number.into()) {
                    let _ = rustix::process::kill_process_group(first, signal);
                }
            }
            _ => {}
        }
    }
    let end = exit_code.filter(|_| !is_stopped).map_or(STOPPED.into(), |code| code.to_string());
    notes.write_all(format!("{end}\n").as_bytes())
}

/// Buries the dead, and says whether any process is left.
fn reap(first: Pid, exit_code: &mut Option<i32>) -> io::Result<bool> {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((id, status))) if id == first && exit_code.is_none() => {
                *exit_code =
                    status.exit_status().or(status.terminating_signal().map(|it| 128 + it));
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return Ok(true),
            Err(Errno::CHILD) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Gives the time when it had done so.
fn signal_all(signal: Signal) -> Instant {
    for process in howdah_sys::Processes::now().below(std::process::id().cast_signed()) {
        let _ = Pid::from_raw(process.id).map(|id| rustix::process::kill_process(id, signal));
    }
    Instant::now()
}

/// Waits for a byte from the node, a signal, or the end of the time.
fn next_order(alarm: &mut UnixStream, timeout: Option<Timespec>) -> io::Result<Option<u8>> {
    let (orders, mut order) = (io::stdin(), [0]);
    let mut sources = [PollFd::new(&orders, PollFlags::IN), PollFd::new(alarm, PollFlags::IN)];
    match rustix::event::poll(&mut sources, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let [has_order, has_rung] = sources.map(|source| !source.revents().is_empty());
    if has_rung {
        // So that an exit is known before an order that came after it.
        return alarm.read(&mut [0; 64]).map(|_| None);
    }
    if has_order {
        rustix::io::read(&orders, &mut order)?;
    }
    Ok(has_order.then_some(order[0]))
}
