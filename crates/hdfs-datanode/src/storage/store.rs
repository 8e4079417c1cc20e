//! All the disks, and the map of what is on them.
//!
//! Whoever changes a replica holds its [`Claim`], a writer for as long as its pipeline lasts.
//! Readers need none. They pass the replica's gate, which is shut while its files and the map
//! disagree. The map's own lock is never held over a call to a disk.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use howdah_hdfs_protocol::proto::{ExtendedBlock, Identity};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::feed::Feeds;
use super::files::{Files, Reader};
use super::folder::{self, Unusable, VERSION_FILE, Version};
use super::load::{in_parallel, load};
use super::map::{ReplicaMap, Usage};
use super::volume::{Name, Volume};
use crate::metrics::Metrics;
use crate::replica::{Refusal, Replica, State};
use crate::settings::Settings;
use crate::{Error, Host, lock, random_uuid};

const GATES: u64 = 1024;
const WRITER_STOP_TIME: Duration = Duration::from_secs(60);

struct Table {
    map: ReplicaMap,
    /// For each claimed block, how to ask its holder to stop.
    claims: BTreeMap<u64, Arc<Notify>>,
}

pub struct Store {
    pub datanode_uuid: String,
    pub volumes: Vec<Volume>,
    pub host: Arc<dyn Host>,
    pub feeds: Feeds,
    pub metrics: Metrics,
    /// Told when a disk fails.
    pub disk_failed: Notify,
    /// Counts new replicas, so that the disks take turns.
    turn: AtomicU64,
    /// Numbers the copies that arrive.
    pub(super) copies: AtomicU64,
    failures_tolerated: usize,
    identity: OnceLock<Identity>,
    table: Mutex<Table>,
    released: Notify,
    gates: Vec<Mutex<()>>,
}

/// The right to change one replica.
pub struct Claim<'a> {
    store: &'a Store,
    id: u64,
    /// Told when somebody else wants it.
    pub wanted: Arc<Notify>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.store.table).claims.remove(&self.id);
        self.store.released.notify_waiters();
    }
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        io::Error::other(refusal)
    }
}

impl Store {
    /// Locks the folders, and loads them if they belong to a cluster already.
    pub fn open(host: Arc<dyn Host>, settings: &Settings) -> Result<Self, Error> {
        let (mut volumes, mut versions, mut failures) =
            (Vec::new(), Vec::<Version>::new(), Vec::new());
        for (index, (path, kind)) in (0..).zip(&settings.folders) {
            let (folder_lock, version) = match folder::take(&*host, path) {
                Ok((folder_lock, version)) => (Some(folder_lock), version),
                Err(Unusable::Refused(error)) => return Err(error),
                Err(Unusable::Failed(cause)) => {
                    failures.push((usize::from(index), cause));
                    (None, None)
                }
            };
            if let Some(reason) = version.as_ref().and_then(|version| clash(version, &versions)) {
                return Err(Error::Foreign { folder: path.clone(), reason });
            }
            let uuid = version.as_ref().map_or_else(
                || format!("DS-{}", random_uuid(&*host)),
                |version| version.storage_uuid.clone(),
            );
            volumes.push(Volume::new(
                host.clone(),
                index,
                (path.clone(), *kind),
                uuid,
                folder_lock,
                settings.reserved_bytes,
            ));
            versions.extend(version);
        }
        let store = Self {
            datanode_uuid: versions
                .first()
                .map_or_else(|| random_uuid(&*host), |version| version.datanode_uuid.clone()),
            table: Mutex::new(Table {
                map: ReplicaMap::new(volumes.len()),
                claims: BTreeMap::new(),
            }),
            volumes,
            host,
            feeds: Feeds::default(),
            metrics: Metrics::default(),
            disk_failed: Notify::new(),
            turn: AtomicU64::new(0),
            copies: AtomicU64::new(0),
            failures_tolerated: settings.failures_tolerated,
            identity: OnceLock::new(),
            released: Notify::new(),
            gates: (0..GATES).map(|_| Mutex::default()).collect(),
        };
        failures.iter().for_each(|(index, cause)| store.fail_volume(&store.volumes[*index], cause));
        store.check_disks()?;
        if let Some(version) = versions.first() {
            store.join(&version.identity);
        }
        store.check_disks().map(|()| store)
    }

    /// Joins this cluster and pool, unless it has joined one. Says whether it is in them now.
    pub fn join(&self, identity: &Identity) -> bool {
        let enter = |volume: &Volume| {
            if !folder::exists(&*self.host, &volume.folder.join(VERSION_FILE))? {
                let (storage_uuid, datanode_uuid) =
                    (volume.uuid.clone(), self.datanode_uuid.clone());
                Version { storage_uuid, datanode_uuid, identity: identity.clone() }
                    .write(&*self.host, &volume.folder)?;
            }
            volume.enter_pool(&identity.pool_id)?;
            load(volume, |id, replica| self.add_found(id, replica))
        };
        let first_time = || {
            in_parallel(&*self.host, self.sound_volumes(), |volume| {
                enter(volume).unwrap_or_else(|cause| self.fail_volume(volume, &cause))
            });
            identity.clone()
        };
        folder::is_plain(&identity.cluster_id)
            && folder::is_plain(&identity.pool_id)
            && self.identity.get_or_init(first_time) == identity
    }

    /// A disk that failed and came back may have a block that another has by now. The better stays.
    fn add_found(&self, id: u64, new: Replica) {
        let rank = |replica: &Replica| {
            (
                !replica.corrupt,
                replica.stamp,
                replica.state == State::Finalized,
                replica.length_bytes,
            )
        };
        let mut table = lock(&self.table);
        let Some(old) = table.map.get(id) else { return table.map.put(id, new) };
        let (better, worse) = if rank(&new) > rank(&old) { (new, old) } else { (old, new) };
        table.map.put(id, better);
        drop(table);
        let _ = self.volume(&worse).remove(Name::of(id, &worse));
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.identity.get()
    }

    pub fn check_pool(&self, block: &ExtendedBlock) -> Result<(), Refusal> {
        self.identity()
            .filter(|ours| ours.pool_id == block.pool_id)
            .map(drop)
            .ok_or(Refusal::Missing)
    }

    pub fn volume(&self, replica: &Replica) -> &Volume {
        &self.volumes[usize::from(replica.volume)]
    }

    pub fn sound_volumes(&self) -> impl Iterator<Item = &Volume> + Clone {
        self.volumes.iter().filter(|volume| volume.is_sound())
    }

    /// Forgets a disk's replicas, and leaves its files alone.
    pub fn fail_volume(&self, volume: &Volume, cause: &io::Error) {
        let failure = format!("{}: {cause}", volume.folder.display());
        if volume.failure.set(failure.clone()).is_ok() {
            lock(&self.table).map.remove_volume(volume.index);
            tracing::error!(
                "a disk has failed, and is no longer used ({failure}); repair it, and restart the DataNode"
            );
            self.disk_failed.notify_one();
        }
    }

    pub fn check_disks(&self) -> Result<(), Error> {
        let failures: Vec<_> =
            self.volumes.iter().filter_map(|volume| volume.failure.get().cloned()).collect();
        if failures.len() > self.failures_tolerated {
            Err(Error::Disks { failures: failures.join("; ") })
        } else {
            Ok(())
        }
    }

    pub fn get(&self, id: u64) -> Option<Replica> {
        lock(&self.table).map.get(id)
    }

    pub fn shard(&self, shard: usize) -> Vec<(u64, Replica)> {
        lock(&self.table).map.shard(shard).collect()
    }

    pub fn usage(&self, volume: &Volume) -> Usage {
        lock(&self.table).map.usage(volume.index)
    }

    /// Opens the replica, if `accept` does.
    pub fn read(
        &self,
        id: u64,
        accept: impl FnOnce(Option<Replica>) -> Result<Replica, Refusal>,
    ) -> io::Result<Reader> {
        let _gate = self.gate(id);
        let replica = accept(self.get(id))?;
        self.open_files(id, replica, false).map_err(|cause| self.volume(&replica).fault(id, cause))
    }

    /// For one who is in the gate, or holds the claim.
    pub fn open_files(&self, id: u64, replica: Replica, write: bool) -> io::Result<Reader> {
        Reader::new(
            Files::open(&*self.host, &self.volume(&replica).paths(Name::of(id, &replica)), write)?,
            replica,
        )
    }

    pub fn gate(&self, id: u64) -> MutexGuard<'_, ()> {
        lock(&self.gates[(id % GATES) as usize])
    }

    /// Stops the replica's writer and takes its place, unless `decide` refuses, before or after.
    pub(super) async fn claim<T>(
        &self,
        id: u64,
        decide: impl Fn(Option<Replica>) -> Result<T, Refusal>,
    ) -> io::Result<(Claim<'_>, T)> {
        let deadline = Instant::now() + WRITER_STOP_TIME;
        loop {
            let released = self.released.notified();
            {
                let mut table = lock(&self.table);
                let decision = decide(table.map.get(id))?;
                let Some(holder) = table.claims.get(&id) else {
                    let wanted = table.claims.entry(id).or_default().clone();
                    return Ok((Claim { store: self, id, wanted }, decision));
                };
                holder.notify_one();
            }
            timeout_at(deadline, released).await.map_err(|_| {
                io::Error::other("the replica's writer does not stop; its disk may hang")
            })?;
        }
    }

    pub(super) fn put(&self, id: u64, replica: Replica) -> Result<(), Refusal> {
        let mut table = lock(&self.table);
        self.volume(&replica).is_sound().then(|| table.map.put(id, replica)).ok_or(Refusal::Missing)
    }

    pub(super) fn update(
        &self,
        id: u64,
        change: impl FnOnce(&mut Replica),
    ) -> Result<Replica, Refusal> {
        let mut table = lock(&self.table);
        let mut replica = table.map.get(id).ok_or(Refusal::Missing)?;
        change(&mut replica);
        table.map.put(id, replica);
        Ok(replica)
    }

    pub(super) fn forget(&self, id: u64, replica: &Replica) {
        lock(&self.table).map.remove(id);
        self.announce(id, replica);
    }

    /// Has every NameNode told how the replica stands.
    pub fn announce(&self, id: u64, replica: &Replica) {
        self.feeds.each(|feed| {
            feed.add(|changes| _ = changes.replicas.insert((id, replica.volume), replica.stamp));
        });
    }

    /// The next disk in turn that has room, which is promised to the caller.
    pub(super) fn choose_volume(&self, bytes: u64) -> io::Result<&Volume> {
        let sound = self.sound_volumes();
        let count = sound.clone().count();
        let first = self.turn.fetch_add(1, SeqCst) as usize % count.max(1);
        let roomy = |volume: &&Volume| {
            volume.measure().is_ok() && volume.space().available_bytes >= bytes.max(1)
        };
        let volume = sound.cycle().skip(first).take(count).find(roomy).ok_or_else(|| {
            let advice =
                format!("delete files, add a disk, or lower {}", crate::keys::RESERVED.name());
            io::Error::new(
                io::ErrorKind::StorageFull,
                format!("no disk has room for a block of {bytes} bytes; {advice}"),
            )
        })?;
        volume.promised_bytes.fetch_add(bytes, SeqCst);
        Ok(volume)
    }
}

/// Why a folder cannot be used together with the earlier ones.
fn clash(version: &Version, earlier: &[Version]) -> Option<String> {
    let first = earlier.first()?;
    if version.identity != first.identity {
        let (its, ours) = (&version.identity.cluster_id, &first.identity.cluster_id);
        Some(format!(
            "it belongs to another cluster or pool ({its}) than the folders before it ({ours}); give it back"
        ))
    } else if version.datanode_uuid != first.datanode_uuid {
        Some("it belongs to another DataNode than the folders before it; give it back".into())
    } else {
        let copied = earlier.iter().any(|other| other.storage_uuid == version.storage_uuid);
        copied.then(|| "it is a copy of a folder before it; keep only one of them".into())
    }
}
