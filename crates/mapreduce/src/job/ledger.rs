//! What a job's masters have committed, so that the next need not do it again.
//!
//! Each master appends to a file of its own. An attempt is noted before its files are moved, and
//! a later master finishes any move that was cut short.

use std::io::{Read, Write};

use howdah_fs::{FileWriter, FsError, Path};

use super::Committer;
use crate::Result;
use crate::launcher::TaskReport;
use crate::task::AttemptId;

pub(crate) struct Ledger {
    earlier: Vec<(AttemptId, TaskReport)>,
    path: Path,
    file: Box<dyn FileWriter>,
}

impl Ledger {
    /// For the master with this number, from 1.
    pub fn open(committer: &Committer, master: usize) -> Result<Self> {
        let (fs, mut earlier) = (&committer.fs, Vec::new());
        let path = |master| committer.staging.join(format!("ledger-{master}"));
        for path in (1..master).map(path) {
            let mut bytes = Vec::new();
            if fs.status(&path)?.is_some() {
                // If its DataNodes have restarted, an open file cannot be read.
                fs.take_from_writer(&path)?;
                fs.open(&path)?.read_to_end(&mut bytes).map_err(FsError::io("read", &path))?;
            }
            // The last entry may be cut short. Nothing was done on the strength of it.
            let mut rest = &bytes[..];
            while let Ok((entry, after)) = postcard::take_from_bytes(rest) {
                earlier.push(entry);
                rest = after;
            }
        }
        Ok(Self { earlier, file: fs.create(&path(master))?, path: path(master) })
    }

    pub fn take_earlier(&mut self) -> Vec<(AttemptId, TaskReport)> {
        std::mem::take(&mut self.earlier)
    }

    /// Each entry is stored already. This only spares the DataNodes a broken pipeline.
    pub fn close(self) {
        let _ = self.file.close();
    }

    /// An entry is synced if it `moves_files`. Losing any other costs only its work.
    pub fn note(&mut self, attempt: AttemptId, report: &TaskReport, moves_files: bool) -> Result {
        let (bytes, file) = (postcard::to_vec(&(attempt, report))?, &mut self.file);
        let written = file.write_all(&bytes);
        let flushed = written.and_then(|()| if moves_files { file.hsync() } else { file.hflush() });
        Ok(flushed.map_err(FsError::io("write", &self.path))?)
    }
}
