//! The local or the log folders, and which of them are fit for new files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{folders, keys, lock};

#[derive(Clone, Copy)]
pub struct Limits {
    pub min_free_mib: u64,
    pub max_used_percent: f64,
    pub min_healthy: f64,
}

pub struct Disks {
    /// As Hadoop's health reports name them.
    name: &'static str,
    /// What is on an unfit disk is still read, and deleted.
    pub all: Vec<PathBuf>,
    fit: Mutex<Vec<PathBuf>>,
    turn: AtomicUsize,
}

impl Disks {
    pub fn new(name: &'static str, all: Vec<PathBuf>) -> Self {
        Self { name, fit: all.clone().into(), all, turn: 0.into() }
    }

    /// The fit folders, starting at another one each time.
    pub fn fit(&self) -> io::Result<Vec<PathBuf>> {
        let mut fit = lock(&self.fit).clone();
        let Some(first) = self.turn.fetch_add(1, Relaxed).checked_rem(fit.len()) else {
            let reason =
                format!("none of the node's {} is usable; see its health report", self.name);
            return Err(io::Error::new(io::ErrorKind::StorageFull, reason));
        };
        fit.rotate_left(first);
        Ok(fit)
    }

    /// Tries each folder, and says why the node is unhealthy, if it is.
    pub fn check(&self, limits: Limits) -> Option<String> {
        let (mut fit, mut faults) = (Vec::new(), Vec::new());
        for folder in &self.all {
            match try_out(folder, limits) {
                Ok(()) => fit.push(folder.clone()),
                Err(fault) => faults.push(format!("{}: {fault}", folder.display())),
            }
        }
        let (name, count) = (self.name, self.all.len());
        let report = format!("{}/{count} {name} are unusable: {}", faults.len(), faults.join("; "));
        let is_healthy = !fit.is_empty() && fit.len() as f64 >= limits.min_healthy * count as f64;
        if std::mem::replace(&mut *lock(&self.fit), fit.clone()) != fit {
            match faults.len() {
                0 => tracing::info!("all {name} are usable again"),
                _ => tracing::warn!("{report}"),
            }
        }
        (!is_healthy).then_some(report)
    }
}

fn try_out(folder: &Path, limits: Limits) -> io::Result<()> {
    folders::make(folder)?;
    tempfile::tempfile_in(folder)?.write_all(b"?")?;
    let space = howdah_sys::disk_space(folder)?;
    let free_mib = space.available_bytes >> 20;
    let used_percent = 100.0 - 100.0 * space.available_bytes as f64 / space.capacity_bytes as f64;
    let fault = if free_mib < limits.min_free_mib {
        format!("only {free_mib} MiB is free; free more, or lower {}", keys::MIN_FREE_MIB.name())
    } else if used_percent > limits.max_used_percent {
        format!(
            "it is {used_percent:.1}% full; free more, or raise {}",
            keys::MAX_USED_PERCENT.name()
        )
    } else {
        return Ok(());
    };
    Err(io::Error::other(fault))
}
