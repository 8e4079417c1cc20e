//! One disk: where its files are, how they move, and how much room it has.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use howdah_hdfs_protocol::proto::StorageType;
use howdah_sys::DiskSpace;
use tokio::sync::Notify;

use super::folder::{self, VERSION_FILE};
use super::map::{SHARDS, shard_of};
use crate::host::{Host, HostFile};
use crate::lock;
use crate::replica::{Replica, State};

/// Kept free of new blocks, so that a full disk can still rename and recover the ones it has.
const HEADROOM_BYTES: u64 = 1 << 20;
const MAX_SUSPECTS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Finalized,
    Rbw,
    /// With a number that tells copies of one block apart.
    Tmp(u64),
}

/// All that the paths of a replica's files depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub id: u64,
    pub stamp: u64,
    pub place: Place,
}

impl Name {
    pub fn of(id: u64, replica: &Replica) -> Self {
        let place = if replica.state == State::Finalized { Place::Finalized } else { Place::Rbw };
        Self { id, stamp: replica.stamp, place }
    }
}

/// Lets all who wait for a sync of one folder share the next.
#[derive(Default)]
struct SharedSync {
    begun: AtomicU64,
    ended: Mutex<u64>,
}

impl SharedSync {
    fn run(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let too_early = self.begun.load(SeqCst);
        let mut ended = lock(&self.ended);
        if *ended <= too_early {
            let number = self.begun.fetch_add(1, SeqCst) + 1;
            sync()?;
            *ended = number;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Subdir {
    made: Mutex<bool>,
    sync: SharedSync,
}

pub struct Volume {
    pub host: Arc<dyn Host>,
    pub index: u16,
    pub folder: PathBuf,
    pub kind: StorageType,
    pub uuid: String,
    /// Why it is no longer used.
    pub failure: OnceLock<String>,
    /// What the replicas being written may still need.
    pub promised_bytes: AtomicU64,
    /// Wakes the scanner's watch, after a fault.
    pub alarm: Notify,
    /// The replicas to verify at once.
    pub suspects: Mutex<BTreeSet<u64>>,
    folder_lock: Mutex<Option<Box<dyn HostFile>>>,
    reserved_bytes: u64,
    space: Mutex<DiskSpace>,
    pool: OnceLock<PathBuf>,
    subdirs: Vec<Subdir>,
    rbw_sync: SharedSync,
}

impl Volume {
    pub fn new(
        host: Arc<dyn Host>,
        index: u16,
        (folder, kind): (PathBuf, StorageType),
        uuid: String,
        folder_lock: Option<Box<dyn HostFile>>,
        reserved_bytes: u64,
    ) -> Self {
        Self {
            host,
            index,
            folder,
            kind,
            uuid,
            failure: OnceLock::new(),
            promised_bytes: AtomicU64::new(0),
            alarm: Notify::new(),
            suspects: Mutex::default(),
            folder_lock: Mutex::new(folder_lock),
            reserved_bytes,
            space: Mutex::default(),
            pool: OnceLock::new(),
            subdirs: (0..SHARDS).map(|_| Subdir::default()).collect(),
            rbw_sync: SharedSync::default(),
        }
    }

    pub fn is_sound(&self) -> bool {
        self.failure.get().is_none()
    }

    pub fn unlock(&self) {
        lock(&self.folder_lock).take();
    }

    /// Makes the pool's folders, and clears away unfinished copies.
    pub fn enter_pool(&self, pool_id: &str) -> io::Result<()> {
        self.pool.get_or_init(|| self.folder.join("current").join(pool_id));
        for name in ["current/finalized", "current/rbw", "tmp"] {
            folder::make_folder(&*self.host, &self.in_pool(name))?;
        }
        let tmp = self.in_pool("tmp");
        for name in folder::names(&*self.host, &tmp)? {
            self.host.remove(&tmp.join(name))?;
        }
        self.measure()
    }

    pub fn in_pool(&self, name: &str) -> PathBuf {
        self.pool.get().expect("no block comes before its pool").join(name)
    }

    pub fn subdir(&self, shard: usize) -> PathBuf {
        self.in_pool(&format!("current/finalized/subdir{}/subdir{}", shard >> 5, shard & 31))
    }

    fn folder_of(&self, name: Name) -> PathBuf {
        match name.place {
            Place::Finalized => self.subdir(shard_of(name.id)),
            Place::Rbw => self.in_pool("current/rbw"),
            Place::Tmp(_) => self.in_pool("tmp"),
        }
    }

    /// The data file and the meta file.
    pub fn paths(&self, name: Name) -> [PathBuf; 2] {
        let (folder, id) = (self.folder_of(name), name.id.cast_signed());
        let data = match name.place {
            Place::Tmp(number) => format!("{number}.blk_{id}"),
            _ => format!("blk_{id}"),
        };
        [folder.join(&data), folder.join(format!("{data}_{}.meta", name.stamp))]
    }

    /// Syncs the entries of a replica's folder.
    pub fn sync_entries(&self, name: Name) -> io::Result<()> {
        let shared = match name.place {
            Place::Finalized => &self.subdirs[shard_of(name.id)].sync,
            Place::Rbw => &self.rbw_sync,
            Place::Tmp(_) => return Ok(()),
        };
        shared.run(|| self.host.sync_folder(&self.folder_of(name)))
    }

    /// Moves both files, or as far as the disk allows, neither.
    pub fn rename(&self, from: Name, to: Name, sync: bool) -> io::Result<()> {
        if to.place == Place::Finalized {
            self.make_subdir(shard_of(to.id))?;
        }
        let (old, new) = (self.paths(from), self.paths(to));
        let mut moves = old.iter().zip(&new).filter(|(old, new)| old != new);
        let back = moves.clone();
        let moved = moves.try_for_each(|(old, new)| self.host.rename(old, new)).and_then(|()| {
            // Files that are about to change must not come back as finalized.
            if from.place == Place::Finalized && to.place != from.place {
                self.sync_entries(from)?;
            }
            if sync { self.sync_entries(to) } else { Ok(()) }
        });
        moved.inspect_err(|_| {
            back.for_each(|(old, new)| drop(self.host.rename(new, old)));
            *lock(&self.subdirs[shard_of(to.id)].made) = false;
        })
    }

    fn make_subdir(&self, shard: usize) -> io::Result<()> {
        let mut made = lock(&self.subdirs[shard].made);
        if !*made {
            let path = self.subdir(shard);
            path.parent().map_or(Ok(()), |parent| folder::make_subfolder(&*self.host, parent))?;
            folder::make_subfolder(&*self.host, &path)?;
            *made = true;
        }
        Ok(())
    }

    pub fn remove(&self, name: Name) -> io::Result<()> {
        self.paths(name).iter().try_for_each(|path| match self.host.remove(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        })
    }

    pub fn measure(&self) -> io::Result<()> {
        let space = self.host.space(&self.folder)?;
        *lock(&self.space) = space;
        Ok(())
    }

    /// As last measured, without what is reserved or promised.
    pub fn space(&self) -> DiskSpace {
        let space = *lock(&self.space);
        let spoken_for = self.reserved_bytes.saturating_add(self.promised_bytes.load(SeqCst));
        DiskSpace {
            capacity_bytes: space.capacity_bytes.saturating_sub(self.reserved_bytes),
            used_bytes: space.used_bytes,
            available_bytes: space
                .available_bytes
                .saturating_sub(spoken_for)
                .saturating_sub(HEADROOM_BYTES),
        }
    }

    /// Checks that the folders are there, and if `thorough`, that the disk takes a write.
    pub fn probe(&self, thorough: bool) -> io::Result<()> {
        self.measure()?;
        for path in [
            self.folder.join(VERSION_FILE),
            self.in_pool("current/finalized"),
            self.in_pool("current/rbw"),
        ] {
            self.host.length_bytes(&path)?;
        }
        if thorough {
            let path = self.in_pool("tmp/probe");
            folder::write_synced(&*self.host, &path, b"probe")?;
            // Another probe may have been quicker.
            let _ = self.host.remove(&path);
        }
        Ok(())
    }

    /// Has the disk and the replica checked, and adds the disk's name to the error.
    pub fn fault(&self, id: u64, cause: io::Error) -> io::Error {
        self.suspect(id);
        let advice = match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                "; free space there, or add a disk"
            }
            _ => "",
        };
        io::Error::new(cause.kind(), format!("in {}: {cause}{advice}", self.folder.display()))
    }

    pub fn suspect(&self, id: u64) {
        let mut suspects = lock(&self.suspects);
        if suspects.len() < MAX_SUSPECTS {
            suspects.insert(id);
        }
        self.alarm.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyone_gets_a_sync_that_began_after_their_change() {
        let (shared, changed, synced) =
            (SharedSync::default(), AtomicU64::new(0), AtomicU64::new(0));
        let sync = || {
            let seen = changed.load(SeqCst);
            std::thread::yield_now();
            synced.store(seen, SeqCst);
            Ok(())
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for _ in 0..100 {
                        let mine = changed.fetch_add(1, SeqCst) + 1;
                        shared.run(sync).unwrap();
                        assert!(synced.load(SeqCst) >= mine);
                    }
                });
            }
        });
        assert!(shared.run(|| Err(ErrorKind::Other.into())).is_err());
    }
}
