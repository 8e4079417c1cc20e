//! A worker's map output on its way out, and other workers' on its way in.
//!
//! Each run is written once, as a map output of its own for the node's shuffle service, so a map
//! never merges. A reducer reads the runs of its own node in place, and fetches the rest.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use howdah_conf::Configuration;
use howdah_fs::{FsError, Path};
use howdah_security::Secret;
use howdah_yarn_protocol::proto::ApplicationId;
use howdah_yarn_protocol::shuffle;

use super::fetch::{Fetch, MAX_MAPS};
use super::wire::MapOutput;
use crate::shuffle::{Budget, LostOutput, Records, Segment, Shelf, Sorter, Store, pack};
use crate::task::{Attempt, AttemptId};
use crate::{Error, Result, keys, lock};

/// How many nodes a reducer fetches from at once.
const PARALLEL_FETCHES: usize = 5;
/// Each run that is read in place holds a descriptor, of which a container may have just 1,024.
const MAX_IN_PLACE: usize = 400;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A map, and the number of one of its runs.
type RunId = (AttemptId, usize);
/// What there is so far of one partition. An empty run has no segment.
type Gathered = Mutex<BTreeMap<RunId, Option<Segment>>>;

pub(crate) struct Exchange {
    application: ApplicationId,
    secret: Secret,
    /// The application's, on each of the node's disks.
    folders: Vec<PathBuf>,
    compress: bool,
    patience: Duration,
    /// Of this node's shuffle service.
    address: OnceLock<String>,
    known: Mutex<BTreeMap<AttemptId, MapOutput>>,
    /// The partition that is fetched ahead, or whose reduce was cut short. It is locked during a fetch.
    kept: Mutex<BTreeMap<usize, Gathered>>,
    /// Set once a reduce has begun, after which nothing is fetched ahead.
    reducing: OnceLock<()>,
}

impl Exchange {
    pub(super) fn new(
        conf: &Configuration,
        application: ApplicationId,
        secret: Secret,
    ) -> Result<Self> {
        let (address, known, kept, reducing) = Default::default();
        Ok(Self {
            application,
            secret,
            folders: conf.get(&howdah_fs::keys::LOCAL_DIRS)?.into_iter().map(Into::into).collect(),
            compress: conf.get(&keys::COMPRESS_MAP_OUTPUT)?,
            patience: conf.get(&keys::FETCH_PATIENCE)?,
            address,
            known,
            kept,
            reducing,
        })
    }

    pub(super) fn set_address(&self, address: String) {
        let _ = self.address.set(address);
    }

    pub(super) fn learn(&self, outputs: &[MapOutput]) {
        lock(&self.known).extend(outputs.iter().map(|output| (output.attempt, output.clone())));
    }

    /// Apache's service caches by this name alone, across jobs.
    fn name(&self, (attempt, run): RunId) -> String {
        format!("attempt_{}_{attempt}_{run}", self.application.suffix())
    }

    /// Runs take the disks in turn.
    fn files(&self, run: RunId) -> Option<[PathBuf; 2]> {
        let disk = (run.0.task.index + run.1).checked_rem(self.folders.len())?;
        Some(shuffle::files(&self.folders[disk], &self.name(run)))
    }

    /// Writes a map's next run, and gives its size.
    pub fn export(
        &self,
        map: &Attempt,
        sorted: (&Sorter, &Records),
        budget: &Budget,
    ) -> Result<usize> {
        let files = self.files((map.id, map.exported_runs.fetch_add(1, Relaxed)));
        let [data, index] =
            files.ok_or_else(|| Error::new("the node has no folder for map output"))?;
        let write = || {
            data.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = BufWriter::with_capacity(1 << 20, File::create(&data)?);
            let extents = pack(sorted, budget, self.compress, &mut file)?;
            file.flush()?;
            fs::write(index, shuffle::encode_index(&extents))?;
            io::Result::Ok(extents.iter().map(|extent| extent.stored_bytes as usize).sum())
        };
        Ok(write().map_err(FsError::io("write map output to", &Path::local(&data)))?)
    }

    pub(super) fn discard(&self, map: &Attempt) {
        for [data, _] in
            (0..map.exported_runs.load(Relaxed)).filter_map(|run| self.files((map.id, run)))
        {
            // What stays goes with the application.
            let _ = data.parent().map(fs::remove_dir_all);
        }
    }

    /// What cannot be had now is left for the reduce.
    pub(super) fn prefetch(&self, partition: usize, outputs: &[MapOutput], store: &Store) {
        let mut kept = lock(&self.kept);
        if self.reducing.get().is_none() {
            let gathered = kept.entry(partition).or_default();
            let round = Round {
                exchange: self,
                partition,
                gathered,
                store,
                patience: Duration::ZERO,
                alive: &|| Ok(()),
            };
            let _ = round.gather(outputs);
        }
    }

    /// A reduce's part of the output of `maps`, in that order.
    pub fn segments(
        &self,
        reduce: &Attempt,
        maps: &[AttemptId],
        store: &Store,
    ) -> Result<Vec<Segment>> {
        let _ = self.reducing.set(());
        let find = |map| {
            lock(&self.known)
                .get(map)
                .cloned()
                .ok_or_else(|| Error::new(format!("nothing is known of {map}")))
        };
        let outputs = maps.iter().map(find).collect::<Result<Vec<_>>>()?;
        let (partition, mut kept) = (reduce.id.task.index, lock(&self.kept));
        kept.retain(|&other, _| other == partition);
        let (gathered, alive) = (&*kept.entry(partition).or_default(), &|| reduce.heartbeat());
        Round { exchange: self, partition, gathered, store, patience: self.patience, alive }
            .gather(&outputs)?;
        let mut gathered = std::mem::take(&mut *lock(gathered));
        Ok(outputs.iter().flat_map(runs).filter_map(|run| gathered.remove(&run)?).collect())
    }
}

fn runs(output: &MapOutput) -> impl Iterator<Item = RunId> {
    (0..output.runs).map(|run| (output.attempt, run))
}

/// One go at getting what is missing of a partition.
struct Round<'a> {
    exchange: &'a Exchange,
    partition: usize,
    gathered: &'a Gathered,
    store: &'a Store,
    patience: Duration,
    alive: &'a (dyn Fn() -> Result + Sync),
}

impl Round<'_> {
    fn gather(&self, outputs: &[MapOutput]) -> Result {
        let mut by_node = BTreeMap::<&str, Vec<RunId>>::new();
        for output in outputs {
            let missing = runs(output).filter(|run| !lock(self.gathered).contains_key(run));
            by_node.entry(&output.address).or_default().extend(missing);
        }
        let mut nodes = Vec::from_iter(by_node.into_iter().filter(|(_, runs)| !runs.is_empty()));
        // So that reducers do not all start with the same node.
        let first = self.partition.checked_rem(nodes.len()).unwrap_or(0);
        nodes.rotate_left(first);
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some((address, runs)) = nodes.get(next.fetch_add(1, Relaxed)) {
                self.gather_from(&Arc::from(*address), runs)?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..PARALLEL_FETCHES.min(nodes.len())).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("fetching does not panic"))
        })
    }

    fn gather_from(&self, address: &Arc<str>, mut runs: &[RunId]) -> Result {
        let lost = |cause: io::Error| LostOutput {
            address: address.to_string(),
            cause: cause.to_string(),
        };
        while let [run, rest @ ..] = runs
            && self.exchange.address.get().is_some_and(|own| **own == **address)
            && lock(self.gathered).len() < MAX_IN_PLACE
            && let Some((shelf, len)) = self.in_place(*run)
        {
            self.keep(*run, shelf, len, address)?;
            runs = rest;
        }
        let mut failing_since = None;
        while !runs.is_empty() {
            (self.alive)()?;
            let before = runs.len();
            let Err(cause) = self.fetch(address, &mut runs)? else { continue };
            failing_since = failing_since.filter(|_| runs.len() == before).or(Some(Instant::now()));
            // A node that is restarting is worth the wait. One that has answered will not change its mind.
            let is_late =
                failing_since.is_some_and(|since: Instant| since.elapsed() >= self.patience);
            if is_late || cause.kind() == io::ErrorKind::InvalidData {
                return Err(lost(cause).into());
            }
            std::thread::sleep(RETRY_PAUSE);
        }
        Ok(())
    }

    /// Failing that, the service may know better.
    fn in_place(&self, run: RunId) -> Option<(Shelf, usize)> {
        let [data, index] = self.exchange.files(run)?;
        let extent = *shuffle::decode_index(&fs::read(index).ok()?).ok()?.get(self.partition)?;
        Some((Shelf::InPlace(File::open(data).ok()?, extent.offset), extent.stored_bytes as usize))
    }

    /// Makes one request, and advances `runs` past what has come. The inner error is the node's.
    fn fetch(&self, address: &Arc<str>, runs: &mut &[RunId]) -> Result<io::Result<()>> {
        let (exchange, asked) = (self.exchange, &runs[..runs.len().min(MAX_MAPS)]);
        let names: Vec<_> = asked.iter().map(|run| exchange.name(*run)).collect();
        let job = super::manifest::job_id(exchange.application);
        let mut fetch = match Fetch::open(
            address,
            &exchange.secret,
            &job,
            self.partition,
            &names,
            self.alive,
        ) {
            Ok(fetch) => fetch,
            Err(cause) => return Ok(Err(cause)),
        };
        for (run, name) in asked.iter().zip(&names) {
            let came = match fetch.next(name, self.partition) {
                Ok(len) => self.store.shelve(&mut fetch, len)?.map(|shelf| (shelf, len)),
                Err(cause) => Err(cause),
            };
            match came {
                Ok((shelf, len)) => self.keep(*run, shelf, len, address)?,
                Err(cause) => return Ok(Err(cause)),
            }
            *runs = &runs[1..];
        }
        Ok(Ok(()))
    }

    fn keep(&self, run: RunId, shelf: Shelf, len: usize, address: &Arc<str>) -> Result {
        let segment = if len == 0 { None } else { shelf.segment(len, address)? };
        lock(self.gathered).insert(run, segment);
        Ok(())
    }
}
