//! `HADOOP_HEAPSIZE_MAX` and `HADOOP_HEAPSIZE_MIN`, for a program that has no fixed heap.
//!
//! The first is a budget. The second is memory that the daemon takes from the machine at its
//! start, and lets go of as fast as its own use grows.

use std::time::Duration;

use howdah_conf::{Bytes, Configuration, Value};
use howdah_sys::Pages;

use crate::{Error, Result, Role, variable};

const PIECE_BYTES: usize = 2 << 20;
const SMALLEST_PAGE_BYTES: usize = 4096;

pub(crate) struct Reserve {
    pieces: Vec<Pages>,
    total_bytes: u64,
}

/// Puts the budget into `conf`, unless that has one, and takes the reserve.
pub(crate) fn budget(role: Role, conf: &mut Configuration) -> Result<Reserve> {
    let most = size("HADOOP_HEAPSIZE_MAX")?.or(size("HADOOP_HEAPSIZE")?);
    if let Some((bytes, key)) = most.zip(role.facts().memory)
        && conf.get(key)?.0 == 0
    {
        conf.set(key.name(), bytes);
    }
    let Some(total_bytes) = size("HADOOP_HEAPSIZE_MIN")? else {
        return Ok(Reserve { pieces: Vec::new(), total_bytes: 0 });
    };
    let refuse = |cause: &str| Error::new(format!("HADOOP_HEAPSIZE_MIN {cause}; lower it"));
    if most.is_some_and(|most| total_bytes > most) {
        return Err(refuse("is more than HADOOP_HEAPSIZE_MAX"));
    } else if total_bytes > howdah_sys::memory_limit_bytes() {
        return Err(refuse("is more memory than this machine allows"));
    }
    let piece = |_| {
        let mut pages = Pages::new(PIECE_BYTES)?;
        pages.iter_mut().step_by(SMALLEST_PAGE_BYTES).for_each(|byte| *byte = 1);
        Ok(pages)
    };
    let pieces: std::io::Result<_> = (0..total_bytes / PIECE_BYTES as u64).map(piece).collect();
    Ok(Reserve {
        pieces: pieces.map_err(|cause| refuse(&format!("cannot be had: {cause}")))?,
        total_bytes,
    })
}

impl Reserve {
    pub async fn give_way(mut self) {
        while !self.pieces.is_empty() {
            let excess = resident_bytes().unwrap_or(u64::MAX).saturating_sub(self.total_bytes);
            let spare = (excess / PIECE_BYTES as u64) as usize;
            self.pieces.truncate(self.pieces.len().saturating_sub(spare));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(Bytes::parse(status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?)?.0)
}

fn size(name: &str) -> Result<Option<u64>> {
    let refuse = |text| Error::new(format!("{name} is {text:?}; write a size, such as 512m or 4g"));
    variable(name).map(|text| parse(&text).ok_or_else(|| refuse(text))).transpose()
}

/// A bare number counts MiB.
fn parse(text: &str) -> Option<u64> {
    match text.trim().parse::<u64>() {
        Ok(mib) => mib.checked_mul(1 << 20),
        Err(_) => Some(Bytes::parse(text)?.0),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_in_hadoops_units() {
        let sizes = ["512", "512m", "4G", "64k", "lots", "-1"].map(super::parse);
        assert_eq!(sizes, [Some(1 << 29), Some(1 << 29), Some(1 << 32), Some(1 << 16), None, None]);
    }
}
