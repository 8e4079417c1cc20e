//! Finding the active NameNode, and trying a call until it answers.
//!
//! Every try has the same call id, so the NameNode's retry cache lets it take effect once.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use howdah_hdfs_protocol::exceptions::SAFE_MODE;
use howdah_rpc::{Attempt, Backoff, Class, ClientError, Exception, Request};

use crate::{Error, Result};

pub(crate) struct NameNodes {
    members: Vec<howdah_rpc::Client>,
    active: AtomicUsize,
    /// Whether one has answered. Only then is a refused connection taken for a restart.
    known_up: AtomicBool,
}

impl NameNodes {
    pub fn new(members: Vec<howdah_rpc::Client>) -> Self {
        Self { members, active: AtomicUsize::new(0), known_up: AtomicBool::new(false) }
    }

    /// A client with the same identity and settings, for a DataNode.
    pub fn to(&self, address: &str) -> howdah_rpc::Client {
        self.members[0].to(address)
    }

    pub async fn call<R: Request>(
        &self,
        mut attempt: Attempt,
        request: &R,
        patience: Duration,
    ) -> Result<R::Response> {
        let (mut backoff, count) = (Backoff::new(patience), self.members.len());
        let (mut at, mut tries, mut sent) = (self.active.load(Relaxed), 0, false);
        let was_up = self.known_up.load(Relaxed);
        loop {
            let result = self.members[at].attempt(attempt, request).await;
            let mut stay = false;
            match &result {
                Err(ClientError::Connect { .. }) => {}
                Err(ClientError::Lost { .. }) => sent = true,
                Err(ClientError::Remote(error)) if error.is(Class::STANDBY) => sent = true,
                Err(ClientError::Remote(error)) if error.is(Class::RETRIABLE) => {
                    (sent, stay) = (true, true)
                }
                // Work that a restart interrupted goes on once the DataNodes have reported.
                Err(ClientError::Remote(error)) if was_up && is_starting(error) => stay = true,
                _ => {
                    self.active.store(at, Relaxed);
                    self.known_up.store(true, Relaxed);
                    return result.map_err(|error| self.give_up(error));
                }
            }
            tries += 1;
            // Every member is asked before each pause.
            if stay || tries % count == 0 {
                let down = !sent && !self.known_up.load(Relaxed);
                if down || !backoff.pause().await {
                    self.known_up.store(false, Relaxed);
                    return result.map_err(|error| self.give_up(error));
                }
            }
            at = (at + usize::from(!stay)) % count;
            attempt = attempt.again();
        }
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
                    self.members.iter().map(howdah_rpc::Client::address).collect();
                Error::new(
                    ErrorKind::NotConnected,
                    format!(
                        "no active NameNode answers at {}: {cause}; start the cluster with `howdah up`, \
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
