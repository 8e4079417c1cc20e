//! A disk in memory that keeps no more than its promises.
//!
//! At a power cut each unsynced sector, length and change of a name is kept or lost by itself.
//! A sync that fails behaves as on Linux: it loses writes, reads still show them, and the next
//! sync succeeds without writing them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use howdah_consensus::{Disk, DiskFile};

use crate::{Trace, lock};

/// Smaller than a real one, so that even short writes tear.
const SECTOR_BYTES: usize = 64;
const EIO: i32 = 5;

/// What can befall an operation that changes the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// That one operation fails, perhaps half done.
    Error,
    /// It and all others fail, and the host loses power at the end of the tick.
    PowerCut,
}

/// One host's disk. Clones are the same disk.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

type Shared = Arc<Mutex<Contents>>;

struct State {
    random: Rng,
    trace: Trace,
    names: BTreeMap<String, Shared>,
    durable_names: BTreeMap<String, Shared>,
    unsynced_names: Vec<Renaming>,
    /// A fault, and how many changes come before it.
    coming: Option<(Fault, u32)>,
    dead: bool,
    full_for: Option<String>,
    /// A planted fault: it says that a file is synced, and it is not.
    skips_syncs: bool,
    /// Another: no file can be made with this in its name.
    refused: Option<&'static str>,
}

/// Creating has no `from`, and removing no `to`.
struct Renaming {
    from: Option<String>,
    to: Option<(String, Shared)>,
}

/// The folder of a name, which is empty for one with no slash.
fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl Renaming {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.from.iter().chain(self.to.iter().map(|(name, _)| name))
    }

    fn apply(&self, names: &mut BTreeMap<String, Shared>) {
        self.from.as_ref().and_then(|name| names.remove(name));
        names.extend(self.to.clone());
    }
}

#[derive(Default)]
struct Contents {
    seen: Vec<u8>,
    durable: Vec<u8>,
    dirty_sectors: BTreeSet<usize>,
}

impl Contents {
    /// Writes back the length and the dirty sectors for which `reaches` says so.
    fn write_back(&mut self, mut reaches: impl FnMut() -> bool) {
        if reaches() {
            self.durable.resize(self.seen.len(), 0);
        }
        let length = self.durable.len().min(self.seen.len());
        for sector in take(&mut self.dirty_sectors).into_iter().filter(|_| reaches()) {
            let range = length.min(sector * SECTOR_BYTES)..length.min((sector + 1) * SECTOR_BYTES);
            self.durable[range.clone()].copy_from_slice(&self.seen[range]);
        }
    }
}

impl State {
    /// Decides the fate of an operation that changes the disk.
    fn change(&mut self, operation: impl std::hash::Hash) -> io::Result<()> {
        self.trace.absorb(operation);
        let fault = self.coming.take_if(|(_, before)| *before == 0).map(|(fault, _)| fault);
        if let Some((_, before)) = &mut self.coming {
            *before -= 1;
        }
        self.dead |= fault == Some(Fault::PowerCut);
        if self.dead || fault.is_some() { Err(io::Error::from_raw_os_error(EIO)) } else { Ok(()) }
    }

    fn find(&self, name: &str) -> io::Result<Shared> {
        self.names.get(name).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    /// Makes the chosen changes of names durable, with the earlier ones that they build on.
    fn keep_names(&mut self, mut is_chosen: impl FnMut(&mut Rng, &Renaming) -> bool) {
        let (mut needed, mut kept, mut left) = (BTreeSet::new(), Vec::new(), Vec::new());
        for renaming in take(&mut self.unsynced_names).into_iter().rev() {
            if is_chosen(&mut self.random, &renaming)
                || renaming.names().any(|it| needed.contains(it))
            {
                needed.extend(renaming.names().cloned());
                kept.push(renaming);
            } else {
                left.push(renaming);
            }
        }
        kept.iter().rev().for_each(|renaming| renaming.apply(&mut self.durable_names));
        self.unsynced_names.extend(left.into_iter().rev());
    }

    fn rename(&mut self, from: Option<&str>, to: Option<(&str, Shared)>) {
        let renaming =
            Renaming { from: from.map(Into::into), to: to.map(|(name, file)| (name.into(), file)) };
        renaming.apply(&mut self.names);
        self.unsynced_names.push(renaming);
    }
}

impl SimDisk {
    pub(crate) fn new(seed: u64, trace: Trace) -> Self {
        let (names, durable_names, unsynced_names, coming, dead, full_for) = Default::default();
        let random = Rng::with_seed(seed);
        Self(Arc::new(
            State {
                random,
                trace,
                names,
                durable_names,
                unsynced_names,
                coming,
                dead,
                full_for,
                skips_syncs: false,
                refused: None,
            }
            .into(),
        ))
    }

    /// Lets so many writes, syncs and changes of names succeed, and gives the next the fault.
    pub fn fault_after(&self, changes: u32, fault: Fault) {
        self.state().coming = Some((fault, changes));
    }

    /// Leaves no space for files whose names start with `prefix`. With `""`, for any.
    pub fn fill(&self, prefix: &str) {
        self.state().full_for = Some(prefix.into());
    }

    /// Plants a fault, which [`mend`](Self::mend) leaves: no file is ever synced.
    pub fn skip_syncs(&self) {
        self.state().skips_syncs = true;
    }

    /// Plants another: there is never room for a file with this in its name.
    pub fn refuse(&self, part: &'static str) {
        self.state().refused = Some(part);
    }

    /// The name of every file.
    pub fn names(&self) -> Vec<String> {
        self.state().names.keys().cloned().collect()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.state().full_for.is_some()
    }

    /// The names in one folder.
    pub(crate) fn names_in(&self, folder: &str) -> Vec<String> {
        let (state, start) = (self.state(), format!("{folder}/"));
        let below =
            state.names.range(start.clone()..).map_while(|(name, _)| name.strip_prefix(&start));
        below.filter(|name| !name.contains('/')).map(Into::into).collect()
    }

    pub(crate) fn sync_folder(&self, folder: &str) -> io::Result<()> {
        let mut state = self.state();
        state.change(("sync", folder))?;
        state.keep_names(|_, renaming| renaming.names().any(|name| folder_of(name) == folder));
        Ok(())
    }

    /// Frees space, and calls off a fault that has not come yet.
    pub fn mend(&self) {
        let mut state = self.state();
        (state.coming, state.full_for) = (None, None);
    }

    /// Every file, as a reader would see it now.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        self.state()
            .names
            .iter()
            .map(|(name, file)| (name.clone(), lock(file).seen.clone()))
            .collect()
    }

    /// Damages one synced byte.
    pub fn flip(&self, name: &str, offset: usize) {
        let file = self.state().find(name).expect("the file exists");
        let mut file = lock(&file);
        file.seen[offset] ^= 0x10;
        file.durable[offset] ^= 0x10;
    }

    pub(crate) fn is_dead(&self) -> bool {
        self.state().dead
    }

    pub(crate) fn cut_power(&self) {
        let state = &mut *self.state();
        state.keep_names(|random, _| random.bool());
        state.unsynced_names.clear();
        // A folder sorts before all that is in it, and takes that with it.
        let mut reachable = BTreeSet::from([String::new()]);
        state.durable_names.retain(|name, _| {
            reachable.contains(folder_of(name)) && reachable.insert(name.clone())
        });
        for file in state.durable_names.values_mut() {
            let mut contents = lock(file);
            let share = state.random.u8(..=4);
            contents.write_back(|| state.random.u8(..4) < share);
            contents.seen = contents.durable.clone();
        }
        state.names = state.durable_names.clone();
        state.dead = false;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl Disk for SimDisk {
    fn path(&self) -> &Path {
        Path::new("/disk")
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.names())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.state();
        state.change(("create", name))?;
        if state.refused.is_some_and(|part| name.contains(part)) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        match state.find(name) {
            Ok(file) => lock(&file).seen.clear(),
            Err(_) => state.rename(None, Some((name, Shared::default()))),
        }
        drop(state);
        self.open(name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(SimFile {
            disk: self.clone(),
            name: name.into(),
            contents: self.state().find(name)?,
        }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        state.change(("rename", from, to))?;
        state.find(from).map(|file| state.rename(Some(from), Some((to, file))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.state();
        state.change(("remove", name))?;
        state.find(name).map(|_| state.rename(Some(name), None))
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_folder("")
    }

    fn run(&self, job: Box<dyn FnOnce() + Send>) {
        let random = &mut self.state().random;
        let slowest_ms = if random.u8(..50) == 0 { 60 } else { 3 };
        let delay = Duration::from_millis(random.u64(..=slowest_ms));
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            job();
        });
    }

    fn random(&self) -> u64 {
        self.state().random.u64(..)
    }
}

struct SimFile {
    disk: SimDisk,
    name: String,
    contents: Shared,
}

impl DiskFile for SimFile {
    fn length_bytes(&self) -> io::Result<u64> {
        Ok(lock(&self.contents).seen.len() as u64)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(
            &mut lock(&self.contents).seen.get(offset as usize..).unwrap_or_default(),
            bytes,
        )
    }

    fn write_at(&self, offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        let (mut state, start) = (self.disk.state(), offset as usize);
        let (was_dead, mut file) = (state.dead, lock(&self.contents));
        let mut result = state.change(("write", &self.name, offset, bytes.len()));
        let full = state.full_for.as_ref().is_some_and(|prefix| self.name.starts_with(prefix));
        if result.is_err() {
            bytes = &bytes[..if was_dead { 0 } else { state.random.usize(..=bytes.len()) }];
        } else if full && start + bytes.len() > file.seen.len() {
            bytes = &bytes[..file.seen.len().saturating_sub(start)];
            result = Err(io::ErrorKind::StorageFull.into());
        }
        if !bytes.is_empty() {
            let (old_length, end) = (file.seen.len(), start + bytes.len());
            file.seen.resize(old_length.max(end), 0);
            file.seen[start..end].copy_from_slice(bytes);
            file.dirty_sectors
                .extend(start.min(old_length) / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES));
        }
        result
    }

    fn truncate(&self, length_bytes: u64) -> io::Result<()> {
        self.disk.state().change(("truncate", &self.name, length_bytes))?;
        lock(&self.contents).seen.resize(length_bytes as usize, 0);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.state();
        let result = state.change(("sync", &self.name));
        if !state.dead && !state.skips_syncs {
            lock(&self.contents).write_back(|| result.is_ok() || state.random.bool());
        }
        result
    }
}
