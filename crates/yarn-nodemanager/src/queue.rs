//! Which containers may run now. This is a state machine, with no I/O and no clock.
//!
//! A guaranteed container was promised its room, and waits only while others get out of the way:
//! opportunistic ones, the latest first, and those that the ResourceManager has taken back.
//! Opportunistic ones take what is left, in order of arrival, and a small one may pass a large one
//! that does not fit.
//!
//! Invariant: no opportunistic container stays in room that a guaranteed one needs, and none
//! waits while there is room for it.
//!
//! It is public so that simulated nodes can run it.

#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::ops::{Add, Sub};

/// Memory and cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub memory_mib: i64,
    pub vcores: i64,
}

impl Size {
    fn fits_in(self, room: Self) -> bool {
        self.memory_mib <= room.memory_mib && self.vcores <= room.vcores
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { memory_mib: self.memory_mib + other.memory_mib, vcores: self.vcores + other.vcores }
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { memory_mib: self.memory_mib - other.memory_mib, vcores: self.vcores - other.vcores }
    }
}

/// What a container has been granted.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub size: Size,
    pub is_guaranteed: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Event<Id> {
    Arrived(Id, Claim),
    /// It was accepted before a restart, so a full queue takes it. The flag says that it runs.
    Recovered(Id, Claim, bool),
    /// It was promoted, demoted or resized.
    Updated(Id, Claim),
    /// It is being stopped for good, so its room will soon be free.
    Stopping(Id),
    /// It has left its room, and waits again.
    Yielded(Id),
    Ended(Id),
    Resized(Size),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action<Id> {
    Start(Id),
    /// Stop it, and answer with [`Event::Yielded`].
    Yield(Id),
    /// The queue is full, or the node too small. It is forgotten.
    Refuse(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Waiting,
    Running,
    /// It still holds its room.
    Leaving,
}

struct Entry<Id> {
    id: Id,
    claim: Claim,
    phase: Phase,
}

impl<Id> Entry<Id> {
    fn is_queued(&self) -> bool {
        self.phase == Phase::Waiting && !self.claim.is_guaranteed
    }
}

pub struct Queue<Id> {
    capacity: Size,
    /// The most memory that it has had. What was promised before it shrank still runs.
    promised_mib: i64,
    max_waiting: usize,
    /// By order of arrival.
    entries: BTreeMap<u64, Entry<Id>>,
    arrivals: BTreeMap<Id, u64>,
}

impl<Id: Copy + Ord> Queue<Id> {
    pub fn new(capacity: Size, max_waiting: usize) -> Self {
        Self {
            capacity,
            promised_mib: capacity.memory_mib,
            max_waiting,
            entries: BTreeMap::new(),
            arrivals: BTreeMap::new(),
        }
    }

    /// Events about an unknown container change nothing.
    pub fn step(&mut self, event: Event<Id>, out: &mut Vec<Action<Id>>) {
        match event {
            Event::Arrived(id, claim) | Event::Recovered(id, claim, false) => {
                self.insert(Entry { id, claim, phase: Phase::Waiting })
            }
            Event::Recovered(id, claim, true) => {
                self.insert(Entry { id, claim, phase: Phase::Running })
            }
            Event::Updated(id, claim) => self.change(id, |entry| entry.claim = claim),
            Event::Stopping(id) if self.phase(id) == Some(Phase::Waiting) => self.remove(id),
            Event::Stopping(id) => self.change(id, |entry| entry.phase = Phase::Leaving),
            Event::Yielded(id) => self.change(id, |entry| entry.phase = Phase::Waiting),
            Event::Ended(id) => self.remove(id),
            Event::Resized(capacity) => {
                self.promised_mib = self.promised_mib.max(capacity.memory_mib);
                self.capacity = capacity;
            }
        }
        let spare = self.make_room(out);
        self.start(spare, out);
        let capacity = self.capacity;
        self.refuse(|entry| !entry.claim.size.fits_in(capacity), out);
        if let Event::Arrived(id, _) = event
            && self.waiting() > self.max_waiting
        {
            self.refuse(|entry| entry.id == id, out);
        }
    }

    /// Of the opportunistic containers that wait.
    fn refuse(&mut self, is_chosen: impl Fn(&Entry<Id>) -> bool, out: &mut Vec<Action<Id>>) {
        for (_, entry) in self.entries.extract_if(.., |_, it| it.is_queued() && is_chosen(it)) {
            self.arrivals.remove(&entry.id);
            out.push(Action::Refuse(entry.id));
        }
    }

    /// How many opportunistic containers wait.
    pub fn waiting(&self) -> usize {
        self.entries.values().filter(|entry| entry.is_queued()).count()
    }

    /// The room that containers hold.
    pub fn held(&self) -> Size {
        self.total(|entry| entry.phase != Phase::Waiting)
    }

    fn total(&self, counts: impl Fn(&Entry<Id>) -> bool) -> Size {
        let counted = self.entries.values().filter(|entry| counts(entry));
        counted.fold(Size::default(), |sum, entry| sum + entry.claim.size)
    }

    fn phase(&self, id: Id) -> Option<Phase> {
        Some(self.entries[self.arrivals.get(&id)?].phase)
    }

    fn insert(&mut self, entry: Entry<Id>) {
        let arrival = self.entries.last_key_value().map_or(0, |(last, _)| last + 1);
        assert!(self.arrivals.insert(entry.id, arrival).is_none(), "a container arrives once");
        self.entries.insert(arrival, entry);
    }

    fn change(&mut self, id: Id, change: impl FnOnce(&mut Entry<Id>)) {
        self.arrivals.get(&id).and_then(|arrival| self.entries.get_mut(arrival)).map(change);
    }

    fn remove(&mut self, id: Id) {
        self.arrivals.remove(&id).map(|arrival| self.entries.remove(&arrival));
    }

    /// Gives the room that no container holds, and no guaranteed one waits for.
    fn make_room(&mut self, out: &mut Vec<Action<Id>>) -> Size {
        let mut needed = self.total(|entry| match entry.phase {
            Phase::Waiting => entry.claim.is_guaranteed,
            phase => phase == Phase::Running,
        });
        for entry in self.entries.values_mut().rev() {
            if entry.phase == Phase::Running
                && !entry.claim.is_guaranteed
                && !needed.fits_in(self.capacity)
            {
                (entry.phase, needed) = (Phase::Leaving, needed - entry.claim.size);
                out.push(Action::Yield(entry.id));
            }
        }
        self.capacity - needed - self.total(|entry| entry.phase == Phase::Leaving)
    }

    fn start(&mut self, mut spare: Size, out: &mut Vec<Action<Id>>) {
        let mut free = self.capacity - self.held();
        let is_borrowed = (self.entries.values())
            .any(|entry| entry.phase != Phase::Waiting && !entry.claim.is_guaranteed);
        for entry in self.entries.values_mut().filter(|entry| entry.phase == Phase::Waiting) {
            let Claim { size, is_guaranteed } = entry.claim;
            // The scheduler may count memory alone, so cores hold nobody back.
            let held_mib = self.capacity.memory_mib - free.memory_mib;
            let has_memory = held_mib == 0 || held_mib + size.memory_mib <= self.promised_mib;
            if is_guaranteed && (size.fits_in(free) || has_memory && !is_borrowed) {
                free = free - size;
            } else if !is_guaranteed && size.fits_in(spare) {
                (free, spare) = (free - size, spare - size);
            } else {
                continue;
            }
            entry.phase = Phase::Running;
            out.push(Action::Start(entry.id));
        }
    }
}

#[cfg(test)]
mod tests;
