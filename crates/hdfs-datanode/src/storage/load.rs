//! Finding the replicas on a disk, and tidying what a crash has left.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::files::Files;
use super::map::{SHARDS, shard_of};
use super::volume::{Name, Place, Volume};
use crate::Host;
use crate::replica::{Replica, State};

/// A cold disk reads inodes faster when it is asked for several at once.
const THREADS: usize = 4;

/// The files of one block in one folder.
#[derive(Clone, Copy, Default)]
struct Found {
    length_bytes: Option<u64>,
    stamp: Option<u64>,
}

/// Hands over each replica.
pub fn load(volume: &Volume, add: impl Fn(u64, Replica) + Sync) -> io::Result<()> {
    let mut unfinished = Vec::new();
    for (id, found) in list(volume, &volume.in_pool("current/rbw"))? {
        unfinished.extend(salvage(volume, id, found)?.map(|replica| (id, replica)));
    }
    let share = |first| {
        (first..SHARDS).step_by(THREADS).try_for_each(|shard| load_subdir(volume, shard, &add))
    };
    in_parallel(&*volume.host, 0..THREADS, share).into_iter().collect::<io::Result<()>>()?;
    unfinished.into_iter().for_each(|(id, replica)| add(id, replica));
    Ok(())
}

pub fn in_parallel<T: Send, R: Send>(
    host: &dyn Host,
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if !host.has_threads() {
        return items.map(work).collect();
    }
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

fn load_subdir(volume: &Volume, shard: usize, add: &impl Fn(u64, Replica)) -> io::Result<()> {
    let folder = volume.subdir(shard);
    for (id, found) in list(volume, &folder)? {
        match (found.length_bytes, found.stamp) {
            (Some(length_bytes), Some(stamp)) if shard_of(id) == shard => {
                add(
                    id,
                    Replica { stamp, length_bytes, volume: volume.index, ..Default::default() },
                );
            }
            // A deletion was cut short.
            (None, Some(stamp)) if shard_of(id) == shard => {
                volume.remove(Name { id, stamp, place: Place::Finalized })?
            }
            _ => tracing::warn!(
                "blk_{} in {} has no meta file, or belongs in another folder; it is left alone",
                id.cast_signed(),
                folder.display()
            ),
        }
    }
    Ok(())
}

fn list(volume: &Volume, folder: &Path) -> io::Result<BTreeMap<u64, Found>> {
    let mut blocks = BTreeMap::<u64, Found>::new();
    let listed = volume.host.list(folder, &mut |name, length_bytes| {
        let Some((id, stamp)) = parse_name(name) else { return };
        let found = blocks.entry(id).or_default();
        match stamp {
            // One bad inode costs one replica, which its length shows to be damaged.
            None => found.length_bytes = Some(length_bytes().unwrap_or(0)),
            stamp => found.stamp = found.stamp.max(stamp),
        }
    });
    match listed {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(blocks),
    }
}

/// The block's id, and for a meta file, the stamp.
fn parse_name(name: &str) -> Option<(u64, Option<u64>)> {
    let name = name.strip_prefix("blk_")?;
    let (id, stamp) = match name.strip_suffix(".meta").and_then(|rest| rest.split_once('_')) {
        Some((id, stamp)) => (id, Some(stamp.parse().ok()?)),
        None => (name, None),
    };
    Some((id.parse::<i64>().ok()?.cast_unsigned(), stamp))
}

/// Makes a replica that awaits recovery out of what `rbw` has of a block.
fn salvage(volume: &Volume, id: u64, mut found: Found) -> io::Result<Option<Replica>> {
    let paths = |stamp, place| volume.paths(Name { id, stamp, place });
    // The two files move one after the other, so the other may be among the finalized.
    if found.length_bytes.is_none() || found.stamp.is_none() {
        let other = list(volume, &volume.subdir(shard_of(id)))?.remove(&id).unwrap_or_default();
        let stray = match (found.stamp, other.length_bytes, other.stamp) {
            (Some(stamp), Some(_), None) => Some((stamp, 0)),
            (None, _, Some(stamp)) if other.length_bytes.is_none() => Some((stamp, 1)),
            _ => None,
        };
        let Some((stamp, file)) = stray else {
            return volume
                .remove(Name { id, stamp: found.stamp.unwrap_or(0), place: Place::Rbw })
                .map(|()| None);
        };
        volume
            .host
            .rename(&paths(stamp, Place::Finalized)[file], &paths(stamp, Place::Rbw)[file])?;
        found.stamp = Some(stamp);
    }
    let (stamp, state) = (found.stamp.unwrap_or(0), State::AwaitingRecovery);
    let replica = Replica { stamp, state, volume: volume.index, ..Default::default() };
    let cut = Files::open(&*volume.host, &paths(stamp, Place::Rbw), true).and_then(|files| {
        let (length_bytes, last_crc) = files.sound_prefix()?;
        files.cut(length_bytes, last_crc)?;
        Ok(Replica { length_bytes, last_crc, ..replica })
    });
    match cut {
        // Not even the header had reached the disk.
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(Some(replica)),
        Err(error) if super::is_damage(&error) => {
            tracing::warn!(
                "nothing of the unfinished blk_{} in {} can be read: {error}",
                id.cast_signed(),
                volume.folder.display()
            );
            Ok(Some(Replica { corrupt: true, ..replica }))
        }
        cut => cut.map(Some),
    }
}
