//! The node's hold on a keeper, whether it has started that or found it after a restart.
//!
//! The keeper is the only reader of a named pipe. So the kernel tells a writer the moment that it
//! ends, and no process id need be trusted.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, RwLock};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::io::Interest;
use tokio::net::unix::pipe;

use crate::{keeper, lock};

const PIPE: &str = "orders";
/// The variable by which a container's processes are found if their keeper is killed.
const MARK: &str = "HOWDAH_CONTAINER_STATE";

static SPAWNING: RwLock<()> = RwLock::new(());

/// A process that is being started has its parent's files open, and a file that is open for writing
/// cannot be run. Once this returns, no such process has a file that was closed before.
pub fn await_spawns() {
    drop(SPAWNING.write());
}

pub enum Outcome {
    Exited(i32),
    /// The node asked for its end.
    Stopped,
    /// The keeper itself was killed.
    Lost,
    NeverRan,
}

pub struct Process {
    folder: PathBuf,
    /// `None` if the keeper had ended when it was found.
    pipe: Option<pipe::Sender>,
    child: Mutex<Option<Child>>,
}

impl Process {
    /// The command that runs `script` under a keeper, whose files are in `folder`.
    pub fn command(
        folder: &Path,
        script: &Path,
        grace: Duration,
        cgroup: Option<&Path>,
    ) -> Command {
        // This path works even after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("howdah").arg(keeper::WORD).args([folder, script]);
        command.arg(grace.as_millis().to_string()).args(cgroup).env_clear().env(MARK, folder);
        command
    }

    pub fn start(folder: &Path, mut command: Command) -> io::Result<Self> {
        let path = folder.join(PIPE);
        let _ = (fs::remove_file(&path), fs::remove_file(folder.join(keeper::NOTES)));
        howdah_sys::make_pipe(&path)?;
        // As a writer too, the keeper never reads an end of file while the node is away.
        command.stdin(File::options().read(true).write(true).open(&path)?);
        let pipe = Some(open(&path)?);
        let _spawning = SPAWNING.read();
        Ok(Self { folder: folder.into(), pipe, child: Some(command.spawn()?).into() })
    }

    /// The keeper that an earlier run of the node started, alive or not.
    pub fn find(folder: &Path) -> Option<Self> {
        let found =
            Self { folder: folder.into(), pipe: open(&folder.join(PIPE)).ok(), child: None.into() };
        (found.pipe.is_some() || found.keeper_id().is_some()).then_some(found)
    }

    fn note(&self, line: usize) -> Option<String> {
        let notes = fs::read_to_string(self.folder.join(keeper::NOTES)).ok()?;
        Some(notes.split_inclusive('\n').nth(line)?.strip_suffix('\n')?.into())
    }

    /// The root of the container's tree of processes.
    pub fn keeper_id(&self) -> Option<i32> {
        self.note(0)?.parse().ok()
    }

    fn order(&self, byte: u8) {
        // It fails only if the keeper has ended.
        let _ = self.pipe.as_ref().map(|pipe| rustix::io::write(pipe, &[byte]));
    }

    pub fn stop(&self) {
        self.order(keeper::STOP);
    }

    /// Signals the container's first process, and its group.
    pub fn signal(&self, signal: Signal) {
        self.order(signal.as_raw() as u8);
    }

    pub async fn ended(&self) {
        if let Some(pipe) = &self.pipe {
            let _ = pipe.ready(Interest::ERROR).await;
        }
    }

    /// For one that has [`ended`](Self::ended). It blocks, and leaves no process of the container.
    pub fn outcome(&self) -> Outcome {
        let _ = lock(&self.child).take().map(|mut child| child.wait());
        match self.note(1).map(|note| note.parse()) {
            Some(Ok(code)) => Outcome::Exited(code),
            Some(Err(_)) => Outcome::Stopped,
            None if self.keeper_id().is_none() => Outcome::NeverRan,
            None => {
                self.kill_orphans();
                Outcome::Lost
            }
        }
    }

    fn kill_orphans(&self) {
        let mark = [MARK.as_bytes(), b"=", self.folder.as_os_str().as_bytes()].concat();
        for _ in 0..100 {
            let processes = howdah_sys::Processes::now();
            let marked = Vec::from_iter(processes.all().filter(|it| it.has_variable(&mark)));
            if marked.is_empty() {
                break;
            }
            for process in marked.iter().flat_map(|it| processes.below(it.id)).chain(marked.clone())
            {
                let _ = Pid::from_raw(process.id)
                    .map(|id| rustix::process::kill_process(id, Signal::KILL));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Fails if the pipe has no reader.
fn open(path: &Path) -> io::Result<pipe::Sender> {
    pipe::OpenOptions::new().open_sender(path)
}
