//! A replica's life cycle, with no I/O.
//!
//! ```text
//!   create ──► being written ──close──► finalized ──append──► being written
//!                │      ▲                  ▲
//!        restart │      │ pipeline         │ block recovery
//!                ▼      │ recovery         │ (from any state)
//!         awaiting recovery ───────────────┘
//! ```
//!
//! Each function takes the replica that there is, and says what it may become. The store asks
//! twice: before it stops the replica's writer, so that a stale request disturbs nobody, and after.
//!
//! Invariants: a generation stamp never falls. Only block recovery shortens a replica, and
//! once one has begun, no pipeline gets the replica until a recovery has finished. A restart
//! forgets that, but the NameNode then refuses the old writer's pipeline before it sends a byte.

use std::ops::RangeInclusive;

use howdah_hdfs_protocol::proto::ReplicaState;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Finalized,
    BeingWritten,
    AwaitingRecovery,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replica {
    pub stamp: u64,
    pub length_bytes: u64,
    /// The CRC of a partial last chunk. It changes with the length, which the one in the file
    /// cannot do. For a finalized replica, only the file has it.
    pub last_crc: u32,
    /// While it is being written: how much the rest of the pipeline has too.
    pub acked_bytes: u64,
    /// The block recovery that has begun, or 0.
    pub recovery_id: u64,
    pub volume: u16,
    pub state: State,
    pub corrupt: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this DataNode has no replica of it")]
    Missing,
    #[error("this DataNode has a replica already, with generation stamp {0}")]
    Exists(u64),
    #[error("the replica's generation stamp, {0}, does not fit the request")]
    Stamp(u64),
    #[error("the replica's length, {0} bytes, does not fit the request")]
    Length(u64),
    #[error("the replica is being written")]
    BeingWritten,
    #[error("the replica awaits recovery")]
    AwaitingRecovery,
    #[error("the replica is damaged")]
    Corrupt,
    #[error("recovery {0} has taken the replica over")]
    Recovering(u64),
    #[error("that recovery has not begun on this DataNode")]
    NotRecovering,
}

impl Replica {
    /// How much a reader is told that there is. After a crash, only recovery can tell.
    pub fn visible_bytes(&self) -> Option<u64> {
        match self.state {
            State::Finalized => Some(self.length_bytes),
            State::BeingWritten => Some(self.acked_bytes),
            State::AwaitingRecovery => None,
        }
    }

    pub fn reported_state(&self) -> ReplicaState {
        match self.state {
            _ if self.corrupt => ReplicaState::Corrupt,
            State::Finalized => ReplicaState::Finalized,
            State::BeingWritten => ReplicaState::BeingWritten,
            State::AwaitingRecovery => ReplicaState::AwaitingRecovery,
        }
    }

    pub fn finalized(self) -> Self {
        Self { state: State::Finalized, acked_bytes: 0, recovery_id: 0, ..self }
    }

    fn not_recovering(self) -> Result<Self, Refusal> {
        if self.recovery_id == 0 { Ok(self) } else { Err(Refusal::Recovering(self.recovery_id)) }
    }
}

/// The replica, for one who knows the block by `stamp`. A later stamp means an append or a recovery.
pub fn current(old: Option<Replica>, stamp: u64) -> Result<Replica, Refusal> {
    let old = old.ok_or(Refusal::Missing)?;
    if old.stamp < stamp { Err(Refusal::Stamp(old.stamp)) } else { Ok(old) }
}

/// Whether a new block may be written. It replaces only what a failed set-up has left.
pub fn create(old: Option<Replica>, stamp: u64) -> Result<(), Refusal> {
    match old.map(Replica::not_recovering).transpose()? {
        Some(old) if old.stamp >= stamp || old.length_bytes > 0 => Err(Refusal::Exists(old.stamp)),
        _ => Ok(()),
    }
}

/// Whether a copy from another DataNode, which will be in `state`, may take the replica's place.
pub fn adopt(old: Option<Replica>, stamp: u64, state: State) -> Result<(), Refusal> {
    let Some(old) = old else { return Ok(()) };
    let no_better =
        old.corrupt || old.state == State::AwaitingRecovery && state == State::Finalized;
    if old.recovery_id > stamp {
        Err(Refusal::Recovering(old.recovery_id))
    } else if old.stamp < stamp || old.stamp == stamp && no_better {
        Ok(())
    } else {
        Err(Refusal::Exists(old.stamp))
    }
}

/// Why a pipeline is set up for a block that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Append,
    /// To go on after a failure, in an append's set-up or among the packets.
    Resume,
    /// To finalize after a failure at the last packet.
    Close,
}

/// Gives the replica to a new pipeline, and the last of `stamps`. The client knows it by the
/// first, and has had acks for the first of `lengths`. Bytes past those stay: they are sent again.
pub fn reopen(
    old: Option<Replica>,
    purpose: Purpose,
    stamps: RangeInclusive<u64>,
    lengths: RangeInclusive<u64>,
) -> Result<Replica, Refusal> {
    let old = old.ok_or(Refusal::Missing)?.not_recovering()?;
    let append = purpose == Purpose::Append;
    if !stamps.contains(&old.stamp) || append && old.stamp != *stamps.start() {
        return Err(Refusal::Stamp(old.stamp));
    }
    let new = Replica { stamp: *stamps.end(), ..old };
    match old.state {
        _ if old.corrupt => Err(Refusal::Corrupt),
        State::AwaitingRecovery if append => Err(Refusal::AwaitingRecovery),
        State::BeingWritten if append => Err(Refusal::BeingWritten),
        _ if !lengths.contains(&old.length_bytes) => Err(Refusal::Length(old.length_bytes)),
        _ if purpose == Purpose::Close => Ok(new.finalized()),
        _ => {
            let acked_bytes = old.visible_bytes().unwrap_or(0).max(*lengths.start());
            Ok(Replica { state: State::BeingWritten, acked_bytes, ..new })
        }
    }
}

/// Shuts out writers and earlier recoveries. `Missing` means that there is no replica that counts.
pub fn begin_recovery(
    old: Option<Replica>,
    stamp: u64,
    recovery_id: u64,
) -> Result<Replica, Refusal> {
    let old = current(old, stamp).map_err(|_| Refusal::Missing)?;
    match old.stamp.max(old.recovery_id) {
        later if later > recovery_id => Err(Refusal::Recovering(later)),
        // This recovery has finished here, and is being tried again.
        _ if old.stamp == recovery_id => Ok(old),
        _ => Ok(Replica { recovery_id, ..old }),
    }
}

/// Cuts the replica to the length that the recovery has settled on, and finalizes it.
pub fn finish_recovery(
    old: Option<Replica>,
    recovery_id: u64,
    length_bytes: u64,
) -> Result<Replica, Refusal> {
    let old = old.ok_or(Refusal::Missing)?;
    let new = Replica { stamp: recovery_id, length_bytes, ..old }.finalized();
    match old.recovery_id {
        _ if new == old => Ok(old),
        later if later > recovery_id => Err(Refusal::Recovering(later)),
        begun if begun == 0 || begun < recovery_id => Err(Refusal::NotRecovering),
        _ if length_bytes > old.length_bytes => Err(Refusal::Length(old.length_bytes)),
        _ => Ok(new),
    }
}

/// The replica to delete. One with a later stamp is not the one that the NameNode meant.
pub fn delete(old: Option<Replica>, stamp: u64) -> Result<Replica, Refusal> {
    let old = old.ok_or(Refusal::Missing)?;
    if old.stamp > stamp { Err(Refusal::Stamp(old.stamp)) } else { Ok(old) }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    fn at(state: State, stamp: u64, length_bytes: u64) -> Option<Replica> {
        Some(Replica { state, stamp, length_bytes, ..Default::default() })
    }

    #[test]
    fn nothing_new_replaces_good_bytes() {
        assert_eq!(create(None, 5), Ok(()));
        assert_eq!(create(at(BeingWritten, 5, 0), 6), Ok(()));
        assert_eq!(create(at(BeingWritten, 5, 0), 5), Err(Refusal::Exists(5)));
        assert_eq!(create(at(BeingWritten, 5, 1), 6), Err(Refusal::Exists(5)));
        assert_eq!(adopt(at(Finalized, 5, 9), 5, Finalized), Err(Refusal::Exists(5)));
        assert_eq!(adopt(at(AwaitingRecovery, 6, 9), 5, Finalized), Err(Refusal::Exists(6)));
        assert_eq!(adopt(at(AwaitingRecovery, 5, 9), 5, Finalized), Ok(()));
        assert_eq!(adopt(at(Finalized, 4, 9), 5, BeingWritten), Ok(()));
        assert_eq!(delete(at(Finalized, 6, 9), 5), Err(Refusal::Stamp(6)));
    }

    #[test]
    fn an_append_needs_the_very_replica() {
        let append = |old| reopen(old, Purpose::Append, 5..=7, 9..=9);
        let new = append(at(Finalized, 5, 9)).unwrap();
        assert_eq!((new.state, new.stamp, new.visible_bytes()), (BeingWritten, 7, Some(9)));
        assert_eq!(append(at(Finalized, 6, 9)), Err(Refusal::Stamp(6)));
        assert_eq!(append(at(Finalized, 5, 8)), Err(Refusal::Length(8)));
        assert_eq!(append(at(BeingWritten, 5, 9)), Err(Refusal::BeingWritten));
        assert_eq!(append(at(AwaitingRecovery, 5, 9)), Err(Refusal::AwaitingRecovery));
        assert_eq!(append(None), Err(Refusal::Missing));
    }

    #[test]
    fn pipeline_recovery_needs_every_acked_byte() {
        let resume = |old| reopen(old, Purpose::Resume, 5..=7, 10..=20);
        let new = resume(at(BeingWritten, 6, 15)).unwrap();
        assert_eq!((new.stamp, new.length_bytes, new.visible_bytes()), (7, 15, Some(10)));
        assert_eq!(resume(at(BeingWritten, 5, 9)), Err(Refusal::Length(9)));
        assert_eq!(resume(at(BeingWritten, 5, 21)), Err(Refusal::Length(21)));
        assert_eq!(resume(at(BeingWritten, 4, 15)), Err(Refusal::Stamp(4)));
        assert_eq!(resume(at(BeingWritten, 8, 15)), Err(Refusal::Stamp(8)));
        assert_eq!(resume(at(AwaitingRecovery, 6, 15)), Ok(new));
        assert_eq!(resume(at(AwaitingRecovery, 5, 9)), Err(Refusal::Length(9)));
        for state in [BeingWritten, Finalized] {
            assert_eq!(
                reopen(at(state, 5, 9), Purpose::Close, 5..=7, 9..=9).ok(),
                at(Finalized, 7, 9)
            );
        }
    }

    #[test]
    fn the_latest_block_recovery_wins() {
        assert_eq!(begin_recovery(at(BeingWritten, 4, 9), 5, 7), Err(Refusal::Missing));
        assert_eq!(finish_recovery(at(BeingWritten, 5, 9), 7, 9), Err(Refusal::NotRecovering));
        let first = begin_recovery(at(BeingWritten, 5, 9), 5, 7).ok();
        assert_eq!(reopen(first, Purpose::Resume, 5..=9, 0..=9), Err(Refusal::Recovering(7)));
        let second = begin_recovery(first, 5, 8).ok();
        assert_eq!(begin_recovery(second, 5, 7), Err(Refusal::Recovering(8)));
        assert_eq!(finish_recovery(second, 7, 9), Err(Refusal::Recovering(8)));
        assert_eq!(finish_recovery(second, 8, 10), Err(Refusal::Length(9)));
        let done = finish_recovery(second, 8, 6).ok();
        assert_eq!(done, at(Finalized, 8, 6));
        let again = begin_recovery(done, 5, 8).ok();
        assert_eq!(finish_recovery(again, 8, 6).ok(), done);
        assert_eq!(finish_recovery(again, 8, 5), Err(Refusal::NotRecovering));
    }

    #[test]
    fn no_order_of_requests_lowers_a_stamp_or_loses_bytes_outside_recovery() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut old = at(BeingWritten, 1, 3).unwrap();
            for _ in 0..30 {
                let (a, b, length) = (random.u64(..8), random.u64(..8), random.u64(..5));
                let purpose = [Purpose::Append, Purpose::Resume, Purpose::Close][random.usize(..3)];
                let step = random.u8(..3);
                let Ok(new) = (match step {
                    0 => reopen(Some(old), purpose, a..=b, length..=4),
                    1 => begin_recovery(Some(old), a, b),
                    _ => finish_recovery(Some(old), b, length),
                }) else {
                    continue;
                };
                assert!(new.stamp >= old.stamp && new.acked_bytes <= new.length_bytes);
                assert!(new.length_bytes == old.length_bytes || step == 2 && old.recovery_id == b);
                assert!(step != 0 || old.recovery_id == 0);
                old = new;
            }
        }
    }
}
