//! How calls fail.

use howdah_rpc::{Class, ClientError, Exception};

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call has no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting is wrong.
    #[error(transparent)]
    Conf(#[from] howdah_conf::ConfError),
    /// No ResourceManager answers.
    #[error(
        "no active ResourceManager answers: {0}; start the cluster with `howdah up`, \
         or give --local to run here on local files"
    )]
    NoManager(ClientError),
    /// A NodeManager does not answer.
    #[error("the NodeManager does not answer: {0}")]
    NoNode(ClientError),
    /// The server refused.
    #[error(transparent)]
    Remote(#[from] Exception),
}

impl Error {
    /// Whether the server refused with exactly this class.
    pub fn is(&self, class: Class) -> bool {
        matches!(self, Self::Remote(exception) if exception.is(class))
    }
}
