//! A pid file that cannot name a stranger.
//!
//! A daemon holds a POSIX lock on the file while it lives, and the kernel tells who holds that.
//! The number in the file is only for scripts. The file is emptied and never removed, or two
//! daemons could each lock a file of that name.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, OFlags, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, Pid, Signal, fcntl_getlk, kill_process};

use crate::{Error, Result, make_private_folder, variable};

/// A process that is stuck on a disk outlives even SIGKILL.
const KILL_TIME: Duration = Duration::from_secs(30);

pub(crate) struct PidFile(pub PathBuf);

/// The holder must not open the file again, as closing any descriptor of it drops the lock.
pub(crate) struct Held(File);

impl Held {
    pub fn mark_clean_end(&self) {
        let _ = self.0.set_len(0);
    }
}

impl PidFile {
    /// `HADOOP_PID_DIR` is often `/tmp`, where anyone can plant a link.
    fn open(&self, options: &mut fs::OpenOptions) -> std::io::Result<File> {
        options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32).open(&self.0)
    }

    /// Gives `None` if another process has it.
    pub fn take(&self) -> Result<Option<Held>> {
        let failed = Error::io("lock", &self.0);
        self.0.parent().map_or(Ok(()), make_private_folder).map_err(&failed)?;
        let mut file =
            self.open(File::options().write(true).create(true).mode(0o600)).map_err(&failed)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => return Ok(None),
            locked => locked.map_err(|errno| failed(errno.into()))?,
        }
        // The lock is what counts, so a full disk may refuse the number.
        let _ = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
        Ok(Some(Held(file)))
    }

    pub fn holder(&self) -> Result<Option<Pid>> {
        let failed = Error::io("read", &self.0);
        let file = match self.open(File::options().read(true)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(&failed)?,
        };
        // Only a writer's lock is in the way of this one, and a mere reader cannot take that.
        let lock = fcntl_getlk(&file, &Flock::from(FlockType::ReadLock));
        let Some(lock) = lock.map_err(|errno| failed(errno.into()))? else { return Ok(None) };
        lock.pid.map(Some).ok_or_else(|| {
            let path = self.0.display();
            Error::new(format!("{path} is held from another container or host; run this there"))
        })
    }

    /// Whether a daemon that is not running ended without being told to.
    pub fn was_abandoned(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.len() > 0)
    }

    fn signal(&self, signal: Signal) -> Result<bool> {
        let Some(pid) = self.holder()? else { return Ok(false) };
        match kill_process(pid, signal) {
            Ok(()) | Err(Errno::SRCH) => Ok(true),
            Err(errno) => Err(Error::io("stop the daemon of", &self.0)(errno.into())),
        }
    }

    /// Ends the daemon as a crash would.
    pub fn kill(&self) -> Result {
        self.signal(Signal::KILL)?;
        self.is_free_by(Instant::now() + KILL_TIME)?.ok_or_else(|| {
            Error::new(format!("the daemon of {} does not end; check its disks", self.0.display()))
        })
    }

    fn is_free_by(&self, deadline: Instant) -> Result<bool> {
        while self.holder()?.is_some() {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(true)
    }
}

/// Stops these daemons together, by force after `HADOOP_STOP_TIMEOUT` seconds or else `usual`.
/// Gives how many ran.
pub(crate) fn stop_all(files: &[PidFile], usual: Duration) -> Result<usize> {
    let seconds = variable("HADOOP_STOP_TIMEOUT").and_then(|text| text.parse::<u32>().ok());
    let patience = seconds.map_or(usual, |seconds| Duration::from_secs(seconds.into()));
    let (deadline, mut running) = (Instant::now() + patience, 0);
    for file in files {
        running += usize::from(file.signal(Signal::TERM)?);
        file.signal(Signal::CONT)?;
    }
    for file in files {
        let path = file.0.display();
        if !file.is_free_by(deadline)? {
            let _ = writeln!(std::io::stderr(), "killing the daemon of {path} after {patience:?}");
            file.kill()?;
        }
        if file.was_abandoned() {
            file.take()?.inspect(Held::mark_clean_end);
        }
    }
    Ok(running)
}
