//! Commands on their way from the proposer to the machine: group commit.
//!
//! A command is encoded straight into a batch, and its waiter goes into a list beside that, so it
//! costs no allocation, task or channel. One batch at a time is in Raft while the next gathers.
//!
//! Lock order: `turn`, the machine's own locks, `queue`. The machine is never called under `queue`.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::mem::take;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::types::{self, Batch, LogId};
use crate::{Frozen, StateMachine, lock};

/// A larger command is refused.
pub const MAX_COMMAND_BYTES: usize = 8 << 20;
/// A command is refused while this much waits for the log.
pub const MAX_QUEUED_BYTES: usize = 64 << 20;
/// A command is refused while this many wait for the log.
pub const MAX_QUEUED_COMMANDS: usize = 1 << 18;
/// A batch of this size takes no more commands.
const FULL_BATCH_BYTES: usize = 256 << 10;
pub(crate) const MAX_BATCH_BYTES: usize = FULL_BATCH_BYTES + 4 + MAX_COMMAND_BYTES;

/// What can be known of a member without a lock.
#[derive(Default)]
pub(crate) struct Status {
    /// The term that the machine has been told it leads, or 0.
    pub term: AtomicU64,
    pub leads_alone: AtomicBool,
    pub applied_index: AtomicU64,
    /// Told when a command enters an empty queue.
    pub gathered: Notify,
    /// Tells its waiters just before the member begins to lead.
    pub beginning: Arc<Notify>,
}

/// [`Proposals`] without its type, so that Raft is compiled once, and not into each daemon.
pub(crate) trait Machine: Send + Sync {
    fn status(&self) -> &Status;
    fn is_cold(&self) -> bool;
    /// Takes the next batch. The one before must have been applied.
    fn next_batch(&self) -> Option<Batch>;
    fn apply(&self, id: LogId, batch: Option<Batch>, proposed_here: bool) -> io::Result<()>;
    fn freeze(&self) -> Frozen;
    fn restore(&self, index: u64, image: &mut dyn Read) -> io::Result<()>;
    /// Begins to take commands, unless an entry of another term was the last to be applied.
    fn step_up(&self, term: u64, alone: bool) -> bool;
    /// Refuses every command that has not been applied.
    fn step_down(&self);
    /// Steps down, and applies nothing more.
    fn halt(&self);
}

pub(crate) struct Proposals<M: StateMachine> {
    machine: Arc<M>,
    status: Status,
    /// Held while the machine is called.
    turn: Mutex<Turn<M::Waiter>>,
    queue: Mutex<Queue<M::Waiter>>,
    refusals: Notify,
}

struct Turn<W> {
    /// The waiters of the batch that is in Raft.
    waiters: Vec<W>,
    applied_term: u64,
    halted: bool,
}

struct Queue<W> {
    batches: VecDeque<Gathering<W>>,
    bytes: usize,
    commands: usize,
    /// The bytes and commands of the last batch, as a guess at the next one's.
    usual: (usize, usize),
    /// `None` once the group has been stopped.
    refused: Option<Vec<W>>,
}

struct Gathering<W> {
    bytes: Vec<u8>,
    /// Past this lies only what a refused or panicking encoder left.
    whole_bytes: usize,
    waiters: Vec<W>,
}

impl<W> Queue<W> {
    /// Adds a command, or gives its waiter back.
    fn push(&mut self, command: impl FnOnce(&mut Vec<u8>), waiter: W) -> Result<(), W> {
        if self.bytes >= MAX_QUEUED_BYTES || self.commands >= MAX_QUEUED_COMMANDS {
            return Err(waiter);
        }
        if self.batches.back().is_none_or(|batch| batch.whole_bytes >= FULL_BATCH_BYTES) {
            let (bytes, waiters) =
                (Vec::with_capacity(self.usual.0), Vec::with_capacity(self.usual.1));
            self.batches.push_back(Gathering { bytes, whole_bytes: 0, waiters });
        }
        let batch = self.batches.back_mut().expect("there is one now");
        let start = batch.whole_bytes;
        batch.bytes.resize(start + 4, 0);
        command(&mut batch.bytes);
        let length = batch.bytes.len() - start - 4;
        if length > MAX_COMMAND_BYTES {
            tracing::warn!("refused a command of {length} bytes: the limit is {MAX_COMMAND_BYTES}");
            batch.bytes.truncate(start);
            batch.bytes.shrink_to_fit();
            return Err(waiter);
        }
        batch.bytes[start..start + 4].copy_from_slice(&(length as u32).to_le_bytes());
        batch.whole_bytes = batch.bytes.len();
        batch.waiters.push(waiter);
        self.bytes += 4 + length;
        self.commands += 1;
        Ok(())
    }

    fn pop(&mut self) -> Option<(Vec<u8>, Vec<W>)> {
        let Gathering { mut bytes, whole_bytes, waiters } =
            self.batches.pop_front_if(|batch| !batch.waiters.is_empty())?;
        bytes.truncate(whole_bytes);
        self.bytes -= whole_bytes;
        self.commands -= waiters.len();
        self.usual = (whole_bytes.min(FULL_BATCH_BYTES), waiters.len());
        Some((bytes, waiters))
    }
}

impl<M: StateMachine> Proposals<M> {
    pub fn new(machine: Arc<M>) -> Self {
        let turn = Turn { waiters: Vec::new(), applied_term: 0, halted: false }.into();
        let queue = Queue {
            batches: VecDeque::new(),
            bytes: 0,
            commands: 0,
            usual: (0, 0),
            refused: Some(Vec::new()),
        };
        Self {
            machine,
            status: Status::default(),
            turn,
            queue: queue.into(),
            refusals: Notify::new(),
        }
    }

    pub fn propose(&self, command: impl FnOnce(&mut Vec<u8>), waiter: M::Waiter) {
        let mut queue = lock(&self.queue);
        let leads = self.status.term.load(SeqCst) != 0;
        match if leads { queue.push(command, waiter) } else { Err(waiter) } {
            Ok(()) if queue.commands == 1 => {
                drop(queue);
                self.status.gathered.notify_one();
            }
            Ok(()) => {}
            Err(waiter) => match &mut queue.refused {
                Some(refused) => {
                    refused.push(waiter);
                    self.refusals.notify_one();
                }
                // The waiter is dropped after the lock.
                None => drop(queue),
            },
        }
    }

    /// Hands back what `propose` turned away, since that may not call the machine itself.
    pub async fn refuse_until_closed(self: Arc<Self>) {
        loop {
            self.refusals.notified().await;
            {
                let _turn = lock(&self.turn);
                let Some(refused) = lock(&self.queue).refused.as_mut().map(take) else { return };
                refused.into_iter().for_each(|waiter| self.machine.refuse(waiter));
            }
            // The machine may answer each refusal with a new proposal.
            tokio::task::yield_now().await;
        }
    }

    pub fn close(&self) {
        let _turn = lock(&self.turn);
        let refused = lock(&self.queue).refused.take();
        refused.into_iter().flatten().for_each(|waiter| self.machine.refuse(waiter));
        self.refusals.notify_one();
    }

    fn resign(&self, turn: &mut Turn<M::Waiter>) {
        self.status.leads_alone.store(false, SeqCst);
        let term = self.status.term.swap(0, SeqCst);
        if term != 0 {
            tracing::info!("stopped leading term {term}");
            self.machine.lead(None);
            let mut waiters = take(&mut turn.waiters);
            while let Some((_, more)) = lock(&self.queue).pop() {
                waiters.extend(more);
            }
            waiters.into_iter().for_each(|waiter| self.machine.refuse(waiter));
        }
    }
}

impl<M: StateMachine> Machine for Proposals<M> {
    fn status(&self) -> &Status {
        &self.status
    }

    fn is_cold(&self) -> bool {
        self.machine.is_cold()
    }

    fn next_batch(&self) -> Option<Batch> {
        let mut turn = lock(&self.turn);
        assert!(turn.waiters.is_empty(), "one batch at a time is in Raft");
        let (bytes, waiters) = lock(&self.queue).pop()?;
        turn.waiters = waiters;
        Some(Batch(bytes.into()))
    }

    fn apply(&self, id: LogId, batch: Option<Batch>, proposed_here: bool) -> io::Result<()> {
        let mut turn = lock(&self.turn);
        if turn.halted {
            return Err(crate::Error::Stopped.into());
        }
        if turn.applied_term != types::term(&id) {
            turn.applied_term = types::term(&id);
            self.resign(&mut turn);
        }
        if let Some(batch) = batch {
            let mut waiters =
                if proposed_here { take(&mut turn.waiters) } else { Vec::new() }.into_iter();
            let applied =
                self.machine.apply(batch.commands().map(|command| (command, waiters.next())));
            waiters.for_each(|unreached| self.machine.refuse(unreached));
            applied?;
        }
        self.status.applied_index.store(id.index, SeqCst);
        Ok(())
    }

    fn freeze(&self) -> Frozen {
        let _turn = lock(&self.turn);
        self.machine.freeze()
    }

    fn restore(&self, index: u64, image: &mut dyn Read) -> io::Result<()> {
        {
            let mut turn = lock(&self.turn);
            turn.applied_term = 0;
            self.resign(&mut turn);
        }
        self.machine.restore(image)?;
        self.status.applied_index.store(index, SeqCst);
        Ok(())
    }

    fn step_up(&self, term: u64, alone: bool) -> bool {
        let turn = lock(&self.turn);
        let current = turn.applied_term == term && !turn.halted;
        if current {
            tracing::info!("leading term {term}");
            self.status.beginning.notify_waiters();
            self.status.term.store(term, SeqCst);
            self.status.leads_alone.store(alone, SeqCst);
            self.machine.lead(Some(term));
        }
        current
    }

    fn step_down(&self) {
        self.resign(&mut lock(&self.turn));
    }

    fn halt(&self) {
        let mut turn = lock(&self.turn);
        turn.halted = true;
        self.resign(&mut turn);
    }
}
