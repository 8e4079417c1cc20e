//! Calls to the active NameNode, and what a user is told when there is none.

use std::io::ErrorKind;

use howdah_hdfs_protocol::exceptions::SAFE_MODE;
use howdah_rpc::{ClientError, Exception, Failover, Request};

use crate::{Error, Result};

pub(crate) struct NameNodes(pub Failover);

impl NameNodes {
    /// A client with the same identity and settings, for a DataNode.
    pub fn to(&self, address: &str) -> howdah_rpc::Client {
        self.0.members()[0].to(address)
    }

    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.0.call(request, is_starting).await.map_err(|error| self.give_up(error))
    }

    fn give_up(&self, error: ClientError) -> Error {
        match error {
            ClientError::Remote(exception) => exception.into(),
            ClientError::Lost { .. } => Error::new(
                ErrorKind::ConnectionAborted,
                format!("{error}; it may or may not have taken effect"),
            ),
            ClientError::Connect { cause, .. } => {
                let addresses: Vec<_> =
                    self.0.members().iter().map(howdah_rpc::Client::address).collect();
                Error::new(
                    ErrorKind::NotConnected,
                    format!(
                        "no NameNode answers at {}: {cause}; start what is down with `howdah up`, \
                         or give --local to use local files",
                        addresses.join(", ")
                    ),
                )
            }
        }
    }
}

/// Only its words, Howdah's or Apache's, tell the safe mode of a start from an operator's.
fn is_starting(error: &Exception) -> bool {
    let ends_alone = ["ends by itself", "turned off automatically"];
    error.is(SAFE_MODE) && ends_alone.iter().any(|words| error.message.contains(words))
}
