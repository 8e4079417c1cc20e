//! What can go wrong, and the first thing that did.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use openraft::rt::{WatchReceiver, WatchSender};

use crate::file::VERSION;
use crate::runtime::Sender;

/// Why a member cannot start, or has stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{path} is in use by process {process}; stop that process, or choose another folder")]
    InUse { path: PathBuf, process: String },
    #[error(
        "cannot format {path}: it holds {name}; choose an empty folder, \
         or empty this one yourself if its data is not needed"
    )]
    NotEmpty { path: PathBuf, name: String },
    #[error(
        "{path} is not formatted; check that it is the right folder, and format it if it is new"
    )]
    NotFormatted { path: PathBuf },
    #[error("cannot {action} {path}: {cause}; {}", advice(cause))]
    Disk { action: &'static str, path: PathBuf, cause: Arc<io::Error> },
    #[error(
        "{path} is damaged: {damage}. No file was changed. Keep a copy of the folder, and check \
         the disk. Start a member of a group on an empty folder; restore a lone one from a backup"
    )]
    Damaged { path: PathBuf, damage: String },
    #[error(
        "{path} has format version {version}, and this release of Howdah reads up to {VERSION}; \
         run the release that wrote it, or a later one"
    )]
    LaterVersion { path: PathBuf, version: u32 },
    /// The settings are wrong, or do not fit the folder.
    #[error("{0}")]
    Settings(String),
    /// The state machine gave an error.
    #[error("cannot {action}: {cause}")]
    Machine { action: String, cause: Arc<io::Error> },
    #[error("stopped by a fault in Howdah: {0}; start again, and please report this with the log")]
    Bug(String),
    #[error("the member has been stopped")]
    Stopped,
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some space on that disk and start again: nothing that was acknowledged is lost"
        }
        io::ErrorKind::PermissionDenied => "give this user access to it, or choose another folder",
        _ => "check the disk, and start again",
    }
}

impl Error {
    pub(crate) fn disk(action: &'static str, path: impl Into<PathBuf>, cause: io::Error) -> Self {
        Self::Disk { action, path: path.into(), cause: cause.into() }
    }

    /// The message without its advice, which is for a member that cannot go on.
    pub(crate) fn summary(&self) -> String {
        match self {
            Self::Damaged { path, damage } => format!("{} is damaged: {damage}", path.display()),
            Self::Disk { action, path, cause } => {
                format!("cannot {action} {}: {cause}", path.display())
            }
            other => other.to_string(),
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

/// This member does not lead, or cannot reach a majority to make sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this member is not the leader")]
pub struct NotLeader;

/// Holds the reason for which the member ends. Later failures are only its consequences.
#[derive(Clone, Default)]
pub(crate) struct Health(Sender<Option<Error>>);

impl Health {
    /// Ends the member, and gives the error back.
    pub fn fail(&self, error: Error) -> Error {
        self.0.send_if_modified(|first| first.is_none() && first.replace(error.clone()).is_none());
        error
    }

    pub async fn ended(&self) -> Error {
        let first = self.0.subscribe().wait_until(Option::is_some).await;
        first.ok().flatten().unwrap_or(Error::Stopped)
    }
}
