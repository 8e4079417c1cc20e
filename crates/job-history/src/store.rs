//! The jobs in memory, and the upkeep of those on disk. Calls here block, but for `cached`.

use std::collections::VecDeque;
use std::io::BufReader;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use howdah_conf::{ConfError, Configuration};
use howdah_fs::{FileSystems, FsError};
use howdah_yarn_protocol::proto::JobId;

use crate::folders::{Folders, beside};
use crate::job::Job;
use crate::keys;

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const FIRST_RETRY: Duration = Duration::from_millis(250);

pub(crate) struct Store {
    folders: Folders,
    /// The one used last is first.
    cache: Mutex<VecDeque<Arc<Job>>>,
    /// Held to load a job or to move one, so that no load sees half a move.
    files: Mutex<()>,
    /// A master makes the usual intermediate folder itself, so a new cluster can stay empty.
    makes_folders_at_once: bool,
    cached_jobs: usize,
    max_job_bytes: usize,
    move_interval: Duration,
    cleaner_interval: Duration,
    /// `None` keeps history for ever.
    max_age: Option<Duration>,
}

impl Store {
    pub fn new(conf: &Configuration, file_systems: FileSystems) -> Result<Self, ConfError> {
        Ok(Self {
            folders: Folders::new(conf, file_systems)?,
            cache: Mutex::default(),
            files: Mutex::default(),
            makes_folders_at_once: !conf.get(&keys::INTERMEDIATE_DIR)?.trim().is_empty(),
            cached_jobs: conf.get(&keys::CACHED_JOBS)?.get(),
            max_job_bytes: conf.get(&keys::MAX_JOB)?.0.try_into().unwrap_or(usize::MAX),
            move_interval: conf.get(&keys::MOVE_INTERVAL)?.max(SHORTEST_PAUSE),
            cleaner_interval: conf.get(&keys::CLEANER_INTERVAL)?,
            max_age: conf.get(&keys::CLEANER_ENABLED)?.then_some(conf.get(&keys::MAX_AGE)?),
        })
    }

    pub fn cached(&self, id: JobId) -> Option<Arc<Job>> {
        let mut cache = lock(&self.cache);
        let at = cache.iter().position(|job| job.report.job_id == id)?;
        let job = cache.remove(at)?;
        cache.push_front(job.clone());
        Some(job)
    }

    /// `None` if the job has left no history.
    pub fn load(&self, id: JobId) -> howdah_fs::Result<Option<Arc<Job>>> {
        let _files = lock(&self.files);
        let Some(path) = self.folders.find(id)? else { return Ok(None) };
        let input = BufReader::new(self.folders.open(&path)?);
        let mut job =
            Job::read(id, input, self.max_job_bytes).map_err(FsError::io("read", &path))?;
        job.report.history_file = path.to_uri();
        job.report.job_file = beside(&path, id, "_conf.xml").to_uri();
        let (job, mut cache) = (Arc::new(job), lock(&self.cache));
        cache.push_front(job.clone());
        cache.truncate(self.cached_jobs);
        Ok(Some(job))
    }

    fn forget(&self, id: JobId) {
        lock(&self.cache).retain(|job| job.report.job_id != id);
    }

    /// Makes the folders, and moves and expires history, until the other end of `stopped` is dropped.
    pub fn keep_house(&self, stopped: &Receiver<()>) {
        let (mut retry, mut cleaned) = (FIRST_RETRY, None);
        loop {
            let pause = match self.tidy(&mut cleaned) {
                Ok(()) => self.move_interval,
                Err(error) => {
                    tracing::warn!("the history server will try again: {error}");
                    retry = retry.saturating_mul(2).min(self.move_interval);
                    retry
                }
            };
            if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }

    fn tidy(&self, cleaned: &mut Option<Instant>) -> howdah_fs::Result<()> {
        if self.makes_folders_at_once {
            self.folders.make()?;
        }
        if let Some(max_age) = self.max_age
            && cleaned.is_none_or(|at| at.elapsed() >= self.cleaner_interval)
        {
            self.folders.expire(ago_ms(max_age), |id| self.forget(id))?;
            *cleaned = Some(Instant::now());
        }
        if !self.folders.share_a_file_system()? {
            return Ok(());
        }
        // A job's client may still be using the paths in its report.
        let settled_ms = ago_ms(self.move_interval);
        self.folders.each_new(&mut |id, file| {
            if file.modified_ms > settled_ms {
                return Ok(());
            }
            let _files = lock(&self.files);
            self.forget(id);
            self.folders.shelve(id, &file)
        })
    }
}

fn ago_ms(age: Duration) -> i64 {
    let age_ms = age.as_millis().try_into().unwrap_or(i64::MAX);
    jiff::Timestamp::now().as_millisecond().saturating_sub(age_ms)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
