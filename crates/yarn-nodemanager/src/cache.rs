//! The files that containers have asked for, fetched once and kept.
//!
//! An entry is a folder, named by a hash of its source, time and manner of unpacking. It gets that
//! name only when it is whole, so the folders themselves are the cache's record across a restart.
//! An application's entries go when it does. The others go when no container holds them and the
//! cache is over its size.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use howdah_conf::{ConfError, Configuration};
use howdah_fs::FileSystems;
use howdah_security::Secret;
use howdah_yarn_protocol::proto::{ApplicationId, LocalResource, Visibility};
use prost::Message;
use tokio::sync::Semaphore;

use crate::disks::Disks;
use crate::folders::{self, APPLICATION_CACHE, FILE_CACHE, TRANSIT, USER_CACHE};
use crate::{blocking, fetch, keys, lock};

/// What an entry costs beyond its bytes, so that their number is bounded too.
const OVERHEAD_BYTES: u64 = 16 << 10;
const HASH_DIGITS: usize = 40;

enum Place {
    Nowhere,
    /// The local folder that has it.
    On(PathBuf),
    /// Its application has ended.
    Never,
}

struct Entry {
    /// Within a local folder.
    folder: PathBuf,
    /// Whether it outlives its application.
    is_shared: bool,
    /// Locked while it is fetched.
    place: tokio::sync::Mutex<Place>,
    bytes: AtomicU64,
    last_use: AtomicU64,
}

/// Keeps a resource in the cache for as long as it lives.
#[derive(Clone)]
pub struct Hold {
    entry: Arc<Entry>,
    resource: LocalResource,
}

pub struct Cache {
    conf: Configuration,
    file_systems: FileSystems,
    disks: Arc<Disks>,
    entries: Mutex<BTreeMap<PathBuf, Arc<Entry>>>,
    turns: Semaphore,
    clock: AtomicU64,
    target_bytes: u64,
    pub shared_bytes: AtomicU64,
    pub hits: AtomicU64,
    pub fetches: AtomicU64,
}

impl Cache {
    pub fn new(
        conf: &Configuration,
        file_systems: FileSystems,
        disks: Arc<Disks>,
    ) -> Result<Self, ConfError> {
        let (entries, clock, shared_bytes, hits, fetches) = Default::default();
        Ok(Self {
            turns: Semaphore::new(conf.get(&keys::FETCHERS)?.get().min(256)),
            target_bytes: u64::from(conf.get(&keys::CACHE_MIB)?) << 20,
            conf: conf.clone(),
            file_systems,
            disks,
            entries,
            clock,
            shared_bytes,
            hits,
            fetches,
        })
    }

    /// Takes up what an earlier run left. Entries are never synced, so they are deleted unless `is_sound`.
    pub fn recover(&self, is_sound: bool) {
        for disk in &self.disks.all {
            folders::remove(&disk.join(TRANSIT));
            let mut owners = vec![(disk.clone(), true)];
            for user in folders::list(&disk.join(USER_CACHE)) {
                owners.extend(
                    folders::list(&user.join(APPLICATION_CACHE)).into_iter().map(|it| (it, false)),
                );
                owners.push((user, true));
            }
            for (owner, is_shared) in owners {
                let is_entry =
                    |path: &PathBuf| path.file_name().is_some_and(|it| it.len() == HASH_DIGITS);
                for path in folders::list(&owner.join(FILE_CACHE)).into_iter().filter(is_entry) {
                    let entry =
                        self.entry(path.strip_prefix(disk).unwrap_or(&path).into(), is_shared);
                    match entry.place.try_lock().as_deref_mut() {
                        Ok(place @ Place::Nowhere) if is_sound => {
                            *place = Place::On(disk.clone());
                            self.charge(&entry, OVERHEAD_BYTES + measure(&path));
                        }
                        _ => folders::remove(&path),
                    }
                }
            }
        }
    }

    fn entry(&self, folder: PathBuf, is_shared: bool) -> Arc<Entry> {
        let mut entries = lock(&self.entries);
        let entry = entries.entry(folder.clone()).or_insert_with(|| {
            let (place, (bytes, last_use)) = (Place::Nowhere.into(), Default::default());
            let entry = Entry { folder, is_shared, place, bytes, last_use };
            self.charge(&entry, OVERHEAD_BYTES);
            Arc::new(entry)
        });
        entry.last_use.store(self.clock.fetch_add(1, Relaxed), Relaxed);
        entry.clone()
    }

    fn charge(&self, entry: &Entry, bytes: u64) {
        if entry.is_shared {
            self.shared_bytes.fetch_add(bytes, Relaxed);
            self.shared_bytes.fetch_sub(entry.bytes.swap(bytes, Relaxed), Relaxed);
        }
    }

    pub fn hold(&self, user: &str, application: ApplicationId, resource: LocalResource) -> Hold {
        let owner = match resource.visibility() {
            Visibility::Public => PathBuf::new(),
            Visibility::Private => folders::of_user(user),
            Visibility::Application => folders::of_application(user, application),
        };
        let hash = howdah_fs::hex(&Secret::from(Vec::new()).sign(&resource.encode_to_vec()));
        let is_shared = resource.visibility() != Visibility::Application;
        Hold { entry: self.entry(owner.join(FILE_CACHE).join(hash), is_shared), resource }
    }

    /// Gives the resource's place on this machine. Do not drop the future: others may wait on it.
    /// Once `unwanted` is ready, no fetch begins.
    pub async fn get(
        self: Arc<Self>,
        hold: Hold,
        unwanted: impl Future<Output = ()>,
    ) -> io::Result<PathBuf> {
        let source = howdah_fs::Path::from(&hold.resource.resource);
        let inner = hold.entry.folder.join(source.name());
        let mut place = hold.entry.place.lock().await;
        match &*place {
            Place::On(disk) if disk.join(&inner).exists() => {
                self.hits.fetch_add(1, Relaxed);
                return Ok(disk.join(inner));
            }
            Place::Never => return Err(io::Error::other("its application has ended")),
            _ => {}
        }
        let _turn = tokio::select! {
            biased;
            () = unwanted => return Err(io::Error::other("its container has ended")),
            turn = self.turns.acquire() => turn,
        };
        let (cache, held, from) = (self.clone(), hold.clone(), source.clone());
        let disk = blocking(move || cache.fetch(&held, &from)).await.map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot fetch {}: {cause}", source.to_uri()))
        })?;
        *place = Place::On(disk.clone());
        Ok(disk.join(inner))
    }

    fn fetch(&self, hold: &Hold, source: &howdah_fs::Path) -> io::Result<PathBuf> {
        if source.name().is_empty() {
            return Err(io::Error::other("its path does not end in a name"));
        }
        let (fs, source) = self.file_systems.resolve(&self.conf, source)?;
        let disk = self.disks.fit()?.swap_remove(0);
        let (transit, folder) = (self.transit(&disk), disk.join(&hold.entry.folder));
        let fetched = folders::make(&transit).and_then(|()| {
            fetch::fetch(&*fs, &source, &hold.resource, &transit.join(source.name()))?;
            crate::process::await_spawns();
            folders::remove(&folder);
            folders::make(folder.parent().unwrap_or(&disk))?;
            fs::rename(&transit, &folder)
        });
        fetched.inspect_err(|_| folders::remove(&transit))?;
        self.fetches.fetch_add(1, Relaxed);
        self.charge(&hold.entry, OVERHEAD_BYTES + measure(&folder));
        self.trim();
        Ok(disk)
    }

    fn transit(&self, disk: &Path) -> PathBuf {
        disk.join(TRANSIT).join(self.clock.fetch_add(1, Relaxed).to_string())
    }

    /// Deletes what no container holds, the longest unused first, until the cache is within its size.
    pub fn trim(&self) {
        let is_over = || self.shared_bytes.load(Relaxed) > self.target_bytes;
        if !is_over() {
            return;
        }
        let (mut entries, mut doomed) = (lock(&self.entries), Vec::new());
        let idle = entries.values().filter(|it| it.is_shared && Arc::strong_count(it) == 1);
        let mut idle = Vec::from_iter(idle.cloned());
        idle.sort_by_key(|entry| entry.last_use.load(Relaxed));
        for entry in idle.into_iter().take_while(|_| is_over()) {
            entries.remove(&entry.folder);
            self.charge(&entry, 0);
            // Moved aside under the lock, as the next asker will fetch to the same name.
            if let Ok(Place::On(disk)) = entry.place.try_lock().as_deref() {
                let (folder, aside) = (disk.join(&entry.folder), self.transit(disk));
                // A full disk has no room even for that.
                if folders::make(&aside).and_then(|()| fs::rename(&folder, &aside)).is_err() {
                    folders::remove(&folder);
                }
                doomed.push(aside);
            }
        }
        drop(entries);
        doomed.iter().for_each(|folder| folders::remove(folder));
    }

    /// Once this returns, nothing more is written in the application's folders.
    pub async fn forget(&self, user: &str, application: ApplicationId) {
        let owner = folders::of_application(user, application);
        let own =
            Vec::from_iter(lock(&self.entries).extract_if(.., |it, _| it.starts_with(&owner)));
        for (_, entry) in own {
            *entry.place.lock().await = Place::Never;
        }
    }
}

fn measure(folder: &Path) -> u64 {
    let mut bytes = 0;
    let _ = folders::walk(folder, |_, metadata| {
        bytes += metadata.len();
        Ok(())
    });
    bytes
}
