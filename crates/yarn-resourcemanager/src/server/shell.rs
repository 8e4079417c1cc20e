//! The core during one spell of leading, and what holds its answers back until they are sure.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use foldhash::HashMap;
use howdah_rpc::{Call, Request};
use prost::Message;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::{Daemon, Error};
use crate::Result;
use crate::manager::Manager;

/// Grants do not wait for it. It paces expiry, the timetable and preemption.
const TICK: Duration = Duration::from_millis(100);
/// A longer gap between ticks means that this process was not running. Nodes and masters could
/// not be heard then, so the time does not count against them.
const MAX_TICK: Duration = Duration::from_secs(1);
/// How much is proposed at once, which is well within what the group takes.
const BATCH_BYTES: usize = 8 << 20;
const BATCH_CHANGES: usize = 4096;

/// A broken invariant may have left the state half changed. The log and the nodes have it whole.
pub(super) const POISONED: &str = "the ResourceManager's state is sound";

pub(crate) struct Shell {
    pub(super) daemon: Arc<Daemon>,
    spell: u64,
    manager: Mutex<Manager>,
    /// By session, the nodes that wait for orders.
    pub(super) parked: Mutex<HashMap<u64, oneshot::Sender<()>>>,
    changed: Notify,
    /// How many of the core's changes are on disk.
    durable: AtomicU64,
    /// Told when that rises, and when the spell ends.
    written: Notify,
}

impl Shell {
    pub(super) fn new(daemon: Arc<Daemon>, spell: u64, manager: Manager) -> Arc<Self> {
        let (parked, changed, durable, written) = Default::default();
        Arc::new(Self { daemon, spell, manager: manager.into(), parked, changed, durable, written })
    }

    fn is_current(&self) -> bool {
        *self.daemon.store.spell.borrow() == Some(self.spell)
    }

    /// Keeps time and writes changes, until a write fails.
    pub(super) async fn run(&self) -> Result<!, Error> {
        let keep_writing = async {
            loop {
                self.changed.notified().await;
                self.write().await?;
            }
        };
        tokio::select! {
            biased;
            failed = keep_writing => failed,
            never = self.keep_time() => never,
        }
    }

    /// Sends on all who wait, once the spell has ended.
    pub(super) fn retire(&self) {
        let mut parked = Vec::from_iter(self.parked.lock().expect(POISONED).drain());
        parked.sort_by_key(|(session, _)| *session);
        self.written.notify_waiters();
    }

    pub fn manager(&self) -> MutexGuard<'_, Manager> {
        self.manager.lock().expect(POISONED)
    }

    /// Acts on the core, grants what has become possible, and wakes those who have work by it.
    /// Also gives how many changes must be durable for the result to stand.
    pub(super) fn act<T>(&self, action: impl FnOnce(&mut Manager) -> T) -> (T, u64) {
        let mut manager = self.manager();
        let changes = manager.changes;
        manager.scheduler.wall = (self.daemon.clock)();
        let result = action(&mut manager);
        manager.settle();
        if manager.changes != changes {
            self.changed.notify_one();
        }
        if !manager.woken.is_empty() {
            let mut parked = self.parked.lock().expect(POISONED);
            manager.woken.drain(..).for_each(|session| drop(parked.remove(&session)));
        }
        (result, manager.changes)
    }

    /// The same, with a result that waits until no crash or failover can take it back.
    pub fn durably<T, F>(self: &Arc<Self>, action: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        F: FnOnce(&mut Manager) -> Result<T>,
    {
        self.once_durable(self.act(action))
    }

    fn once_durable<T>(
        self: &Arc<Self>,
        (result, changes): (Result<T>, u64),
    ) -> impl Future<Output = Result<T>> + use<T> {
        let shell = self.clone();
        async move {
            loop {
                let written = shell.written.notified();
                if shell.durable.load(SeqCst) >= changes || !shell.is_current() {
                    break;
                }
                written.await;
            }
            let group = &shell.daemon.group;
            let is_sure = group.confirm_leadership().await.is_ok() && shell.is_current();
            if is_sure { result } else { Err(group.standby()) }
        }
    }

    /// Answers a call that its caller repeats after a restart, and so does not wait for the disk.
    pub(super) fn answer_soon<R: Request>(
        self: &Arc<Self>,
        call: Call,
        method: impl FnOnce(&mut Manager, R) -> Result<R::Response>,
    ) where
        R::Response: 'static,
    {
        call.answer_later(|request| self.once_durable((self.act(|it| method(it, request)).0, 0)));
    }

    /// Answers a call from the core. The method is given the caller's name.
    pub(super) fn answer<R: Request>(
        self: &Arc<Self>,
        call: Call,
        method: impl FnOnce(&mut Manager, R, &str) -> Result<R::Response>,
    ) where
        R::Response: 'static,
    {
        let user = call.replier.caller().user.clone();
        call.answer_later(|request| self.once_durable(self.act(|it| method(it, request, &user))));
    }

    /// Writes every record that has changed.
    pub(super) async fn write(&self) -> Result<(), Error> {
        let group = &self.daemon.group;
        loop {
            let (mut applied, mut bytes) = (Vec::new(), 0);
            let covered = {
                let mut manager = self.manager();
                // While this is held no later spell can begin, into which these changes would go.
                let spell = self.daemon.store.spell.borrow();
                loop {
                    if *spell != Some(self.spell) {
                        return Ok(());
                    }
                    let Some(change) = manager.next_change() else { break Some(manager.changes) };
                    let (waiter, done) = oneshot::channel();
                    group.propose(|out| change.encode(out).expect("a vector has room"), waiter);
                    applied.push(done);
                    bytes += change.encoded_len();
                    if bytes >= BATCH_BYTES || applied.len() == BATCH_CHANGES {
                        break None;
                    }
                }
            };
            for done in applied {
                // If it has been deposed, this future is dropped. Otherwise it has failed, and says why.
                if done.await.is_err() {
                    let failure = tokio::time::timeout(MAX_TICK, group.failed()).await;
                    return Err(failure.unwrap_or(howdah_consensus::Error::Stopped).into());
                }
            }
            if let Some(changes) = covered {
                self.durable.store(changes, SeqCst);
                self.written.notify_waiters();
                return Ok(());
            }
        }
    }

    async fn keep_time(&self) -> ! {
        let mut ticked = Instant::now();
        loop {
            tokio::time::sleep(TICK).await;
            let elapsed = std::mem::replace(&mut ticked, Instant::now()).elapsed().min(MAX_TICK);
            self.act(|manager| manager.tick(elapsed.as_millis() as u64, (self.daemon.clock)()));
        }
    }
}
