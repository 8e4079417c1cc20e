//! Errors. Every one ends a command, and is only ever read by a person.

use std::path::Path;
use std::{fmt, io};

/// What went wrong, and what to do about it.
#[derive(Debug)]
pub struct Error(String);

#[allow(missing_docs)]
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn io(action: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| {
            let remedy = match cause.kind() {
                io::ErrorKind::StorageFull => "; free some space on its disk",
                io::ErrorKind::PermissionDenied => "; run as the user who owns it",
                _ => "",
            };
            Self(format!("cannot {action} {}: {cause}{remedy}", path.display()))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

macro_rules! from_messages {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self(cause.to_string())
            }
        }
    )*};
}

from_messages!(
    io::Error,
    howdah_conf::ConfError,
    howdah_consensus::Error,
    Box<dyn std::error::Error>,
    howdah_fs::FsError,
    howdah_hdfs_client::Error,
    howdah_hdfs_datanode::Error,
    howdah_hdfs_namenode::Error,
    howdah_job_history::Error,
    howdah_yarn_client::Error,
    howdah_yarn_nodemanager::Error,
    howdah_yarn_resourcemanager::Error,
    tracing::subscriber::SetGlobalDefaultError
);
