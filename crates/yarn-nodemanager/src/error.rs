//! Why a NodeManager does not start, or stops.

use std::io;
use std::path::PathBuf;

/// A fault that ends a NodeManager.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Conf(#[from] howdah_conf::ConfError),
    #[error(transparent)]
    Client(#[from] howdah_yarn_client::Error),
    #[error(
        "cannot listen on {address}: {cause}; stop what has that port, or set {key} to another"
    )]
    Listen { address: String, key: &'static str, cause: io::Error },
    #[error("cannot use {folder}: {cause}; put that right, or set {key} to another folder")]
    Folder { folder: PathBuf, key: &'static str, cause: io::Error },
    #[error("{key} is {text:?}; expected a whole number, which may have a unit after it")]
    Amount { key: String, text: String },
    #[error("the ResourceManager does not want this node: {0}")]
    Dismissed(String),
}
