//! The log and the vote, as openraft uses them.
//!
//! All work on their files goes through one queue, in order, and off the tasks' threads. The
//! first failure ends the member, and nothing touches those files again. The newest entries are
//! also in memory, so applying and replicating seldom read the disk.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, Mutex};

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use tokio::sync::oneshot;

use crate::disk::Store;
use crate::error::Health;
use crate::member::Member;
use crate::segments::Segments;
use crate::types::{Entry, LogId, Types, Vote, size_bytes};
use crate::wire::Charter;
use crate::{Error, file, lock};

const RECENT_BYTES: usize = 1 << 20;
/// A call to another member takes entries until it has this much.
const SENT_BYTES: usize = 1 << 20;

pub(crate) struct Files {
    pub member: Member,
    pub segments: Segments,
}

type Work = Box<dyn FnOnce(&mut Files) -> Result<(), Error> + Send>;

#[derive(Clone)]
pub(crate) struct Log(Arc<Shared>);

struct Shared {
    store: Store,
    health: Health,
    state: Mutex<State>,
    /// `None` after a failure.
    files: Mutex<Option<Files>>,
}

#[derive(Default)]
struct State {
    vote: Option<Vote>,
    purged: Option<LogId>,
    last: Option<LogId>,
    /// How many entries are known to be committed. It reaches the disk with the next record.
    committed: u64,
    /// The end of the log.
    recent: VecDeque<Entry>,
    recent_bytes: usize,
    queue: VecDeque<Work>,
    /// Whether a job is emptying the queue.
    working: bool,
}

impl State {
    fn keep_recent(&mut self, keep: impl Fn(u64) -> bool) {
        self.recent.retain(|entry| keep(entry.log_id.index));
        self.recent_bytes = self.recent.iter().map(size_bytes).sum();
    }
}

impl Log {
    pub fn new(files: Files, committed: u64, health: Health) -> Self {
        let (vote, chain) = (files.member.vote.map(Into::into), &files.segments.chain);
        let state = State {
            vote,
            purged: chain.previous(),
            last: chain.last(),
            committed,
            ..State::default()
        };
        let store = chain.store.clone();
        Self(Arc::new(Shared { store, health, state: state.into(), files: Some(files).into() }))
    }

    /// Records, durably, that this member belongs to this group.
    pub async fn join(&self, Charter { founders, era }: Charter) -> Result<(), Error> {
        self.change_member(move |member| (member.founders, member.era) = (founders, era)).await
    }

    /// Waits until the entries so far are on disk.
    pub async fn flush(&self) -> Result<(), Error> {
        self.finish(|_| Ok(())).await
    }

    /// Marks a clean stop.
    pub async fn seal(&self) -> Result<(), Error> {
        let committed = lock(&self.0.state).committed;
        self.finish(move |files| files.segments.seal(committed)).await?;
        let stored = committed.min(lock(&self.0.state).last.next_index());
        self.change_member(move |member| member.committed = member.committed.max(stored)).await
    }

    async fn change_member(
        &self,
        change: impl FnOnce(&mut Member) + Send + 'static,
    ) -> Result<(), Error> {
        self.finish(|files| {
            change(&mut files.member);
            files.member.save(&*files.segments.chain.store)
        })
        .await
    }

    async fn finish<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Files) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, result) = oneshot::channel();
        self.start(Box::new(|files| work(files).map(|value| drop(sender.send(value)))))?;
        match result.await {
            Ok(value) => Ok(value),
            Err(_) => Err(self.0.health.ended().await),
        }
    }

    fn start(&self, work: Work) -> Result<(), Error> {
        let mut state = lock(&self.0.state);
        if !state.working {
            let shared = self.0.clone();
            self.0.store.start(move || shared.empty_queue())?;
            state.working = true;
        }
        state.queue.push_back(work);
        Ok(())
    }

    /// The entries of a range that the log holds, until they pass `max_bytes`.
    async fn read(&self, range: Range<u64>, max_bytes: usize) -> io::Result<Vec<Entry>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let mut take = move |entries: &mut Vec<Entry>, entry| {
            bytes += size_bytes(&entry);
            entries.push(entry);
            bytes < max_bytes
        };
        let range = {
            let state = lock(&self.0.state);
            let range =
                range.start.max(state.purged.next_index())..range.end.min(state.last.next_index());
            let first_recent = state.last.next_index() - state.recent.len() as u64;
            if range.is_empty() {
                return Ok(entries);
            } else if range.start >= first_recent {
                let places =
                    (range.start - first_recent) as usize..(range.end - first_recent) as usize;
                state.recent.range(places).all(|entry| take(&mut entries, entry.clone()));
                return Ok(entries);
            }
            range
        };
        let read = self.finish(move |files| {
            files.segments.chain.read(range, |entry| Ok(take(&mut entries, entry)))?;
            Ok(entries)
        });
        Ok(read.await?)
    }
}

impl Shared {
    fn empty_queue(&self) {
        loop {
            let mut state = lock(&self.state);
            let Some(work) = state.queue.pop_front() else {
                state.working = false;
                return;
            };
            drop(state);
            let mut files = lock(&self.files);
            let Some(open) = &mut *files else { continue };
            let done = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(open)));
            if let Err(error) =
                done.unwrap_or_else(|_| Err(Error::Bug("writing the log panicked".into())))
            {
                *files = None;
                self.health.fail(error);
            }
        }
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index.saturating_add(1),
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, SENT_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(lock(&self.0.state).vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let state = lock(&self.0.state);
        Ok(LogState { last_purged_log_id: state.purged, last_log_id: state.last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, &vote: &Vote) -> io::Result<()> {
        self.change_member(move |member| member.vote = Some(vote.into())).await?;
        lock(&self.0.state).vote = Some(vote);
        Ok(())
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        lock(&self.0.state).committed = committed.next_index();
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        let (written, committed) = (entries.clone(), lock(&self.0.state).committed);
        // Queued first, so that a read that misses memory finds the entries on disk.
        self.start(Box::new(move |files| {
            files.segments.append(&written, committed)?;
            flushed.io_completed(Ok(()));
            Ok(())
        }))?;
        let mut state = lock(&self.0.state);
        while state.recent_bytes > RECENT_BYTES
            && let Some(oldest) = state.recent.pop_front()
        {
            state.recent_bytes -= size_bytes(&oldest);
        }
        for entry in entries {
            state.last = Some(entry.log_id);
            state.recent_bytes += size_bytes(&entry);
            state.recent.push_back(entry);
        }
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        {
            let mut state = lock(&self.0.state);
            state.keep_recent(|index| index < last.next_index());
            state.last = last;
        }
        Ok(self.finish(move |files| files.segments.truncate(last)).await?)
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        {
            let mut state = lock(&self.0.state);
            state.keep_recent(|index| index > upto.index);
            state.purged = Some(upto);
            if state.last.next_index() <= upto.index {
                state.last = Some(upto);
            }
        }
        let names = self.finish(move |files| files.segments.purge(upto)).await?;
        // Removing large files is slow, so it stays out of the queue.
        let store = self.0.store.clone();
        Ok(self
            .0
            .store
            .start(move || names.iter().for_each(|name| file::discard(&*store, name)))?)
    }
}
