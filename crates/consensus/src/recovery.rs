//! A start: load the newest good image, check the log, and replay what is committed. It blocks.
//!
//! No file changes until all of that has worked, so a start that is refused leaves the evidence.

use openraft::LogIdOptionExt;

use crate::Error;
use crate::applier::Applier;
use crate::disk::Store;
use crate::file::{self, UNFINISHED};
use crate::image::{IMAGES, Reader};
use crate::log::Files;
use crate::member::{self, Member};
use crate::segment::{SEGMENTS, Segment};
use crate::segments::{Chain, Segments};
use crate::types::{self, Payload, is_alone};

pub(crate) fn recover(
    member: Member,
    applier: &mut Applier,
    image_after_bytes: u64,
) -> Result<Files, Error> {
    let store = applier.images.store.clone();
    let damaged_image = load_image(&store, applier)?;
    let imaged = applier.meta.last_log_id;
    let chain = scan(&store, member.id, imaged.next_index())?;
    let (first, end) = (chain.previous().next_index(), chain.last().next_index());
    if let Some((index, damage)) = damaged_image {
        if first > imaged.next_index() || end <= index {
            return Err(damage);
        }
        tracing::warn!(
            "{}; it is made good from older files, and nothing is lost",
            damage.summary()
        );
    }
    if chain.segments.is_empty() && !member.founders.is_empty() {
        return Err(missing(&store, "it has no log".into()));
    }
    if first > imaged.next_index() {
        return Err(missing(
            &store,
            format!("its log begins at entry {first}, and no image leads up to that"),
        ));
    }
    // In a group, an image may come from the leader and be ahead of the log.
    let has_been_alone = is_alone(applier.meta.last_membership.membership(), member.id);
    let (has, had) = match has_been_alone {
        true => (end, member.committed.max(imaged.next_index())),
        false => (end.max(imaged.next_index()), member.committed),
    };
    if has < had {
        let last = chain.segments.last().map(Segment::name).unwrap_or_default();
        let damage = format!("the log ends before entry {has}, but had reached entry {}", had - 1);
        return Err(Error::Damaged { path: store.path().join(last), damage });
    }
    // A vote is stored before any entry of its term. Without it the member could vote twice.
    let last_term = chain.last().as_ref().map(types::term);
    if member.vote.is_some_and(|vote| Some(vote.term) < last_term) {
        let damage = "it is older than the log".into();
        return Err(Error::Damaged { path: store.path().join(member::NAME), damage });
    }

    let known = chain.segments.iter().map(|segment| segment.committed).max().unwrap_or(0);
    chain
        .read(imaged.next_index()..known, |entry| applier.apply_one(entry, false).map(|()| true))?;
    let doubtful = applier.meta.last_log_id.next_index()..end;
    let mut members = applier.meta.last_membership.membership().clone();
    chain.read(doubtful.clone(), |entry| {
        if let Payload::Membership(later) = entry.payload {
            members = later;
        }
        Ok(true)
    })?;
    // A member that is a majority by itself commits whatever its log holds.
    if is_alone(&members, member.id) {
        chain.read(doubtful, |entry| applier.apply_one(entry, false).map(|()| true))?;
    }

    // After a crash of only the process, names may be visible that are not yet durable.
    file::sync_names(&*store)?;
    let mut segments = Segments::open(chain, image_after_bytes)?;
    if let Some(imaged) = imaged.filter(|imaged| imaged.index >= end) {
        segments.purge(imaged)?;
    }
    let first = segments.chain.previous().next_index();
    let old = SEGMENTS.indexes(&*store)?.into_iter().filter(|index| *index < first);
    let unfinished = file::list(&*store)?.into_iter().filter(|name| is_unfinished(name));
    for name in old.map(|index| SEGMENTS.name(index)).chain(unfinished) {
        file::discard(&*store, &name);
    }
    Ok(Files { member, segments })
}

fn is_unfinished(name: &str) -> bool {
    name.ends_with(UNFINISHED) && [SEGMENTS.0, IMAGES.0].iter().any(|kind| name.starts_with(kind))
}

/// Restores the newest image that is whole, if any. If the very newest is not, tells of that.
fn load_image(store: &Store, applier: &mut Applier) -> Result<Option<(u64, Error)>, Error> {
    let (machine, mut damaged) = (&applier.machine, None);
    let blank = machine.freeze();
    for index in IMAGES.indexes(&**store)?.into_iter().rev() {
        let loaded =
            Reader::open(&**store, &IMAGES.name(index), index).and_then(|(reader, meta)| {
                Ok((meta, reader.load(|image| machine.restore(index, image))?))
            });
        match loaded {
            Ok((meta, image_bytes)) => {
                applier.images.loaded(meta.clone(), image_bytes);
                applier.meta = meta;
                return Ok(damaged);
            }
            Err(error) if is_damage(&error) => damaged = damaged.or(Some((index, error))),
            Err(error) => return Err(error),
        }
    }
    if damaged.is_some() {
        // The machine may hold part of an image.
        let mut image = Vec::new();
        let reset = blank(&mut image).and_then(|()| machine.restore(0, &mut &image[..]));
        reset.map_err(|cause| Error::Machine {
            action: "empty the state".into(),
            cause: cause.into(),
        })?;
    }
    Ok(damaged)
}

/// Checks the log from its end back. Damage, or a gap, ends the chain if it lies before `needed`.
fn scan(store: &Store, member: u64, needed: u64) -> Result<Chain, Error> {
    let mut segments: Vec<Segment> = Vec::new();
    for index in SEGMENTS.indexes(&**store)?.into_iter().rev() {
        let later = segments.last();
        let needless = later.is_some_and(|later| later.first_index() <= needed);
        let error = match (Segment::scan(&**store, member, index), later) {
            (Ok(segment), Some(later)) if later.previous != segment.last => {
                if needless && !segment.torn {
                    // A power cut came while old segments were being removed.
                    break;
                }
                let (next, later) = (segment.last.next_index(), later.name());
                let damage = format!(
                    "its good records end before entry {next}, and {later} does not go on from there"
                );
                Error::Damaged { path: store.path().join(segment.name()), damage }
            }
            (Ok(segment), _) => {
                segments.push(segment);
                continue;
            }
            (Err(error), _) => error,
        };
        if !(needless && is_damage(&error)) {
            return Err(error);
        }
        tracing::warn!("{}; the image includes all of it, so nothing is lost", error.summary());
        break;
    }
    segments.reverse();
    Ok(Chain { store: store.clone(), member, segments })
}

fn is_damage(error: &Error) -> bool {
    matches!(error, Error::Damaged { .. } | Error::Disk { action: "read", .. })
}

fn missing(store: &Store, damage: String) -> Error {
    Error::Damaged { path: store.path().into(), damage }
}
