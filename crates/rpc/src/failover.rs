//! Finding the active member of a group, and trying a call until it answers.
//!
//! Every try has the same call id, so a server's retry cache lets it take effect once. A member
//! that is slow to answer may be paused or cut off, so the others are asked meanwhile.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::{Backoff, Class, Client, ClientError, Exception, Request};

/// How long one member may be silent before the next is asked too.
const SILENCE: Duration = Duration::from_millis(1200);
/// An election is soon over.
const LONGEST_PAUSE_IN_A_GROUP: Duration = Duration::from_millis(100);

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

    /// The one that answered last.
    pub fn active(&self) -> &Client {
        &self.members[self.active.load(Relaxed)]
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
        let (count, was_up) = (self.members.len(), self.known_up.load(Relaxed));
        let mut backoff = match count {
            1 => Backoff::new(self.patience),
            _ => Backoff::new(self.patience).at_most(LONGEST_PAUSE_IN_A_GROUP),
        };
        let (mut at, mut tries, mut sent) = (self.active.load(Relaxed), 0, false);
        let mut attempt = self.members[at].begin();
        // The members that have a try and have been silent over it. Nearly always there are none.
        let (mut silent, mut late) = (Vec::new(), FuturesUnordered::new());
        // A standby's word says more than a refused connection.
        let mut failure = None;
        loop {
            let mut heard = None;
            if !silent.contains(&at) {
                let mut asking =
                    Box::pin(async move { (at, self.members[at].attempt(attempt, request).await) });
                heard = match count {
                    1 => Some(asking.as_mut().await),
                    _ => tokio::time::timeout(SILENCE, &mut asking).await.ok(),
                };
                if heard.is_none() {
                    silent.push(at);
                    late.push(asking);
                }
            }
            tries += 1;
            // Every member is asked before each pause.
            let (mut stay, mut pauses) = (false, tries % count == 0);
            while heard.is_some() || pauses {
                if let Some((member, result)) = heard.take() {
                    silent.retain(|other| *other != member);
                    match &result {
                        Err(ClientError::Connect { .. }) => {}
                        Err(ClientError::Lost { .. }) => sent = true,
                        Err(ClientError::Remote(error)) if error.is(Class::STANDBY) => sent = true,
                        Err(ClientError::Remote(error))
                            if error.is(Class::RETRIABLE) || was_up && is_starting(error) =>
                        {
                            (at, sent, stay, pauses) = (member, true, true, true);
                        }
                        _ => {
                            self.active.store(member, Relaxed);
                            self.known_up.store(true, Relaxed);
                            return result;
                        }
                    }
                    let is_telling = matches!(result, Err(ClientError::Remote(_)));
                    if is_telling || count == 1 || !matches!(failure, Some(ClientError::Remote(_)))
                    {
                        failure = result.err();
                    }
                    continue;
                }
                let down = !sent && silent.is_empty() && !self.known_up.load(Relaxed);
                pauses = false;
                tokio::select! {
                    biased;
                    Some(answer) = late.next() => heard = Some(answer),
                    goes_on = async { !down && backoff.pause().await } => {
                        // A member that is merely slow gets the whole time of its call.
                        if !goes_on && let Some(answer) = late.next().await {
                            heard = Some(answer);
                            pauses = true;
                        } else if !goes_on && let Some(failure) = failure {
                            self.known_up.store(false, Relaxed);
                            return Err(failure);
                        }
                    }
                }
            }
            at = (at + usize::from(!stay)) % count;
            attempt = attempt.again();
        }
    }
}
