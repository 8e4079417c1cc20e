//! Carrying out on disk what [`replica`] decides.

use std::io;
use std::ops::RangeInclusive;

use super::folder::exists;
use super::store::{Claim, Store};
use super::volume::Name;
use crate::replica::{self, Purpose, Refusal, Replica, State};

impl Store {
    /// Gives the replica to a new pipeline, which keeps the claim for as long as it writes.
    pub async fn reopen(
        &self,
        id: u64,
        purpose: Purpose,
        stamps: RangeInclusive<u64>,
        lengths: RangeInclusive<u64>,
    ) -> io::Result<(Claim<'_>, Replica)> {
        let decide =
            |old| Ok((old, replica::reopen(old, purpose, stamps.clone(), lengths.clone())?));
        let (claim, (old, new)) = self.claim(id, decide).await?;
        Ok((claim, self.change(id, old, new)?))
    }

    pub async fn begin_recovery(
        &self,
        id: u64,
        stamp: u64,
        recovery_id: u64,
    ) -> io::Result<Replica> {
        let (_claim, new) =
            self.claim(id, |old| replica::begin_recovery(old, stamp, recovery_id)).await?;
        Ok(self.update(id, |replica| replica.recovery_id = new.recovery_id)?)
    }

    pub async fn finish_recovery(
        &self,
        id: u64,
        recovery_id: u64,
        length_bytes: u64,
    ) -> io::Result<Replica> {
        let decide = |old| Ok((old, replica::finish_recovery(old, recovery_id, length_bytes)?));
        let (_claim, (old, new)) = self.claim(id, decide).await?;
        self.change(id, old, new)
    }

    /// Makes the files fit the new state, stamp and length, for good.
    fn change(&self, id: u64, old: Option<Replica>, mut new: Replica) -> io::Result<Replica> {
        let (_gate, volume, mut old) =
            (self.gate(id), self.volume(&new), old.ok_or(Refusal::Missing)?);
        let mut steps = || {
            let reader = self.open_files(id, old, true)?;
            new.last_crc = reader.files.checksum.crc(&reader.tail(new.length_bytes)?);
            if old.state == State::Finalized && new.length_bytes < old.length_bytes {
                let unfinished = Replica { state: State::AwaitingRecovery, ..reader.replica };
                volume.rename(Name::of(id, &old), Name::of(id, &unfinished), true)?;
                old = unfinished;
                self.put(id, old)?;
            }
            if old.state != State::Finalized {
                reader.files.cut(new.length_bytes, new.last_crc)?;
            }
            volume.rename(Name::of(id, &old), Name::of(id, &new), true)
        };
        steps().map_err(|cause| volume.fault(id, cause))?;
        self.put(id, new)?;
        self.announce(id, &new);
        Ok(new)
    }

    /// Deletes the replica, unless it has a later stamp.
    pub async fn delete(&self, id: u64, stamp: u64) -> io::Result<()> {
        let (_claim, old) = self.claim(id, |old| replica::delete(old, stamp)).await?;
        self.metrics.blocks_removed.add(1);
        self.discard(id, &old)
    }

    /// For the holder of the claim.
    pub(super) fn discard(&self, id: u64, old: &Replica) -> io::Result<()> {
        let gate = self.gate(id);
        self.forget(id, old);
        drop(gate);
        self.volume(old)
            .remove(Name::of(id, old))
            .map_err(|cause| self.volume(old).fault(id, cause))
    }

    /// Reports a replica as damaged, or as deleted if its data is gone. Nothing happens if it
    /// has been cut or restamped since it was `seen`, for then the damage may be an illusion.
    pub fn condemn(&self, id: u64, seen: &Replica, cause: &io::Error) {
        let (gate, volume) = (self.gate(id), self.volume(seen));
        let same = |now: &Replica| {
            (now.stamp, now.volume) == (seen.stamp, seen.volume)
                && now.length_bytes >= seen.length_bytes
        };
        let Some(now) = self.get(id).filter(same) else { return };
        let [data, _] = volume.paths(Name::of(id, &now));
        let vanished =
            now.state == State::Finalized && exists(&*self.host, &data).is_ok_and(|exists| !exists);
        if vanished {
            self.forget(id, &now);
        } else if !now.corrupt && self.update(id, |replica| replica.corrupt = true).is_ok() {
            self.announce(id, &now);
        } else {
            return;
        }
        drop(gate);
        self.metrics.verification_failures.add(1);
        tracing::warn!(
            "{} {}: {cause}",
            data.display(),
            if vanished { "has vanished" } else { "is damaged" }
        );
    }
}
