//! Making a new group of one, out of a backup or out of what is left of a group. It blocks.
//!
//! The new group begins in a term that the caller takes from the clock. That is far above any term
//! of the old group, so DataNodes obey the new one, and old members that meet it stop.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use openraft::LogIdOptionExt;

use crate::applier::Applier;
use crate::disk::Store;
use crate::file::{self, File};
use crate::image::{IMAGES, Reader};
use crate::images::{Images, RECEIVED};
use crate::log::Files;
use crate::member::Member;
use crate::proposals::{Machine, Proposals};
use crate::recovery::recover;
use crate::segment::Segment;
use crate::segments::{Chain, Segments};
use crate::types::{self, Entry, LogId, Membership, Meta, Payload};
use crate::wire::{self, Named};
use crate::{Disk, Error, StateMachine};

/// Only one entry is written, so the size of segments is of no account.
const ANY_BYTES: u64 = u64::MAX;

/// The folder of a member that is not running.
pub struct Salvage {
    store: Store,
    name: String,
    machine: Arc<dyn Machine>,
}

impl Salvage {
    /// `machine` is a new one, which proves that the state can be loaded.
    pub fn new<M: StateMachine>(disk: Arc<dyn Disk>, name: String, machine: Arc<M>) -> Self {
        Self { store: Store::new(disk), name, machine: Arc::new(Proposals::new(machine)) }
    }

    /// The folder, for messages.
    pub fn path(&self) -> &Path {
        self.store.path()
    }

    /// Makes an empty folder the only member of a new group, whose state is that of a backup.
    pub fn restore(self, backup: &mut dyn Read, now_secs: u64) -> Result<(), Error> {
        let Self { store, name, machine } = self;
        let member = Member::new(&*store)?;
        let mut copy = || {
            let (file, mut offset, mut piece) =
                (File::create(&*store, RECEIVED)?, 0, vec![0; 1 << 20]);
            let unreadable = |cause: io::Error| Error::Machine {
                action: "read the backup".into(),
                cause: cause.into(),
            };
            while let length @ 1.. = backup.read(&mut piece).map_err(unreadable)? {
                file.write(offset, &piece[..length])?;
                offset += length as u64;
            }
            file.sync()?;
            let (reader, meta) = Reader::open_any(&*store, RECEIVED)?;
            reader.load(|image| machine.restore(0, image)).map(|_| meta.last_log_id)
        };
        let last = copy().map_err(|error| {
            file::discard(&*store, RECEIVED);
            match error {
                Error::Damaged { damage, .. } => Error::Settings(format!(
                    "the backup is damaged, or is not an image: {damage}; give another"
                )),
                error => error,
            }
        })?;
        file::publish(&*store, RECEIVED, &IMAGES.name(last.index().unwrap_or_default()))?;
        let segments = vec![Segment::create(&*store, member.id, last)?];
        let segments = Segments::open(Chain { store, member: member.id, segments }, ANY_BYTES)?;
        let mut files = Files { member, segments };
        let entry = files.found(&name, now_secs);
        // Until the member's file is there, no start takes the folder for one.
        files.segments.append(&[entry], 0)?;
        files.member.save(&*files.segments.chain.store)
    }

    /// Makes a member the only one of a new group, with all that its log holds. What only the lost
    /// members had is lost.
    pub fn force_new_group(self, now_secs: u64) -> Result<(), Error> {
        let mut files = self.open()?;
        let entry = files.found(&self.name, now_secs);
        // It leaves the old group first, which must never be sent this entry.
        files.member.save(&*self.store)?;
        files.segments.append(&[entry], 0)
    }

    /// The term and index of the last entry. Of two survivors, the one with the greater has more.
    pub fn last_entry(self) -> Result<(u64, u64), Error> {
        let last = self.open()?.segments.chain.last();
        Ok(last.map_or((0, 0), |last| (types::term(&last), last.index)))
    }

    fn open(&self) -> Result<Files, Error> {
        let (images, machine) =
            (Images::new(self.store.clone(), ANY_BYTES).0, self.machine.clone());
        let mut applier =
            Applier { machine, images, health: Default::default(), meta: Meta::default() };
        let files = recover(Member::load(&*self.store)?, &mut applier, ANY_BYTES)?;
        let path = self.path().display();
        match files.segments.chain.last() {
            Some(_) => Ok(files),
            None => Err(Error::Settings(format!("{path} has no entry; choose another member"))),
        }
    }
}

impl Files {
    /// Changes the member in memory, and gives the entry that is to end its log.
    fn found(&mut self, name: &str, era: u64) -> Entry {
        let (member, last) = (&mut self.member, self.segments.chain.last());
        let terms = [member.vote.map(|vote| vote.term), last.as_ref().map(types::term)];
        let era = terms.into_iter().flatten().fold(era, |era, term| era.max(term + 1));
        let me = Named { name: name.into(), id: member.id, address: String::new() };
        member.vote = Some(wire::Vote { term: era, member: me.id, won: true });
        (member.founders, member.era) = (vec![me.clone()], era);
        let alone = Membership::new(vec![BTreeSet::from([me.id])], BTreeMap::from([(me.id, me)]));
        let payload = Payload::Membership(alone.expect("the voter is a member"));
        Entry { log_id: LogId::new_term_index(era, last.next_index()), payload }
    }
}
