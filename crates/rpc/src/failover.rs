//! Finding the active member of a group, and trying a call until it answers.
//!
//! Every try has the same call id, so a server's retry cache lets it take effect once.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::{Backoff, Class, Client, ClientError, Exception, Request};

/// The way to whichever of some servers is active.
pub struct Failover {
    members: Vec<Client>,
    patience: Duration,
    active: AtomicUsize,
    /// Whether one has answered. Only then is a refused connection taken for a restart.
    known_up: AtomicBool,
}

impl Failover {
    /// The members, of which there is at least one, share an identity.
    pub fn new(members: Vec<Client>, patience: Duration) -> Self {
        let (active, known_up) = Default::default();
        Self { members, patience, active, known_up }
    }

    /// For a caller that knows that a server was there.
    pub fn known_up(self) -> Self {
        Self { known_up: true.into(), ..self }
    }

    /// In the order that they were given.
    pub fn members(&self) -> &[Client] {
        &self.members
    }

    /// How long a call waits for a member to take it.
    pub fn patience(&self) -> Duration {
        self.patience
    }

    /// Makes a call, and waits out a restart or a failover. `is_starting` knows a server that will
    /// soon be ready, which is waited for only by work that its restart interrupted.
    pub async fn call<R: Request>(
        &self,
        request: &R,
        is_starting: fn(&Exception) -> bool,
    ) -> Result<R::Response, ClientError> {
        let (mut backoff, count) = (Backoff::new(self.patience), self.members.len());
        let (mut at, mut tries, mut sent) = (self.active.load(Relaxed), 0, false);
        let (mut attempt, was_up) = (self.members[at].begin(), self.known_up.load(Relaxed));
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
                Err(ClientError::Remote(error)) if was_up && is_starting(error) => stay = true,
                _ => {
                    self.active.store(at, Relaxed);
                    self.known_up.store(true, Relaxed);
                    return result;
                }
            }
            tries += 1;
            // Every member is asked before each pause.
            if stay || tries % count == 0 {
                let down = !sent && !self.known_up.load(Relaxed);
                if down || !backoff.pause().await {
                    self.known_up.store(false, Relaxed);
                    return result;
                }
            }
            at = (at + usize::from(!stay)) % count;
            attempt = attempt.again();
        }
    }
}
