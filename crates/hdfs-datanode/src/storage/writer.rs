//! Adding bytes to a replica.

use std::io::{self, IoSlice};
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use howdah_hdfs_protocol::checksum::Checksum;
use tokio::sync::Notify;

use super::files::Files;
use super::store::{Claim, Store};
use super::volume::{Name, Place, Volume};
use crate::invalid;
use crate::replica::{self, Replica, State};

/// The disk is set to work after each so much, and so runs beside the network.
const WRITEBACK_BYTES: u64 = 4 << 20;

/// Verified bytes. They may start before the replica's end, as a partial chunk is sent again.
pub struct Packet<'a> {
    pub offset: u64,
    pub data: &'a [u8],
    /// Empty if the client sends none.
    pub sums: &'a [u8],
}

/// Room on a disk that others may not count on.
struct Promise<'a> {
    volume: &'a Volume,
    bytes: u64,
}

impl Promise<'_> {
    fn release(&mut self, bytes: u64) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.volume.promised_bytes.fetch_sub(bytes, SeqCst);
    }
}

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        self.release(u64::MAX);
    }
}

/// After a failed call it must be dropped. The map then has the last good length.
pub struct Writer<'a> {
    store: &'a Store,
    room: Promise<'a>,
    name: Name,
    files: Files,
    length_bytes: u64,
    /// The partial last chunk.
    tail: Vec<u8>,
    /// How much must outlast a power cut.
    synced_bytes: u64,
    data_is_synced: bool,
    entries_are_synced: bool,
    written_back_bytes: u64,
    /// Whether what is on disk leaves the page cache.
    pub drops_behind: bool,
    /// A copy has none, and is not in the map, until it is whole.
    claim: Option<Claim<'a>>,
}

impl<'a> Writer<'a> {
    /// Starts a new block.
    pub async fn create(
        store: &'a Store,
        id: u64,
        stamp: u64,
        checksum: Checksum,
        expected_bytes: u64,
    ) -> io::Result<Self> {
        let (claim, old) = store.claim(id, |old| replica::create(old, stamp).map(|()| old)).await?;
        old.map_or(Ok(()), |old| store.discard(id, &old))?;
        let mut writer =
            Self::fresh(store, Name { id, stamp, place: Place::Rbw }, checksum, expected_bytes)?;
        writer.claim = Some(claim);
        let replica = writer.replica(State::BeingWritten);
        store.put(id, replica)?;
        store.announce(id, &replica);
        Ok(writer)
    }

    /// Starts a copy from another DataNode, which [`adopt`](Self::adopt) ends.
    pub fn copy(
        store: &'a Store,
        id: u64,
        stamp: u64,
        checksum: Checksum,
        expected_bytes: u64,
    ) -> io::Result<Self> {
        let place = Place::Tmp(store.copies.fetch_add(1, SeqCst));
        Self::fresh(store, Name { id, stamp, place }, checksum, expected_bytes)
    }

    /// Goes on with what [`Store::reopen`] gave.
    pub fn resume(
        store: &'a Store,
        id: u64,
        (claim, replica): (Claim<'a>, Replica),
    ) -> io::Result<Self> {
        let (volume, length_bytes) = (store.volume(&replica), replica.length_bytes);
        let opened = store.open_files(id, replica, true);
        let opened = opened.and_then(|reader| Ok((reader.tail(length_bytes)?, reader.files)));
        let (tail, files) = opened.map_err(|cause| volume.fault(id, cause))?;
        let mut writer =
            Self::new(store, Promise { volume, bytes: 0 }, Name::of(id, &replica), files);
        (writer.tail, writer.claim, writer.entries_are_synced) = (tail, Some(claim), true);
        (writer.length_bytes, writer.synced_bytes) = (length_bytes, length_bytes);
        Ok(writer)
    }

    fn fresh(
        store: &'a Store,
        name: Name,
        checksum: Checksum,
        expected_bytes: u64,
    ) -> io::Result<Self> {
        let mut tries = store.volumes.len();
        loop {
            let room =
                Promise { volume: store.choose_volume(expected_bytes)?, bytes: expected_bytes };
            let cause = match Files::create(&*store.host, &room.volume.paths(name), checksum) {
                Ok(files) => return Ok(Self::new(store, room, name, files)),
                Err(cause) => room.volume.fault(name.id, cause),
            };
            let _ = room.volume.remove(name);
            tries -= 1;
            if tries == 0 {
                return Err(cause);
            }
        }
    }

    fn new(store: &'a Store, room: Promise<'a>, name: Name, files: Files) -> Self {
        Self {
            store,
            room,
            name,
            files,
            length_bytes: 0,
            tail: Vec::new(),
            synced_bytes: 0,
            data_is_synced: false,
            entries_are_synced: false,
            written_back_bytes: 0,
            drops_behind: false,
            claim: None,
        }
    }

    /// Told when this writer must give way.
    pub fn wanted(&self) -> Arc<Notify> {
        self.claim.as_ref().map(|claim| claim.wanted.clone()).unwrap_or_default()
    }

    pub fn length_bytes(&self) -> u64 {
        self.length_bytes
    }

    /// Stores what is new in the packets, with one write to each file. Their CRCs are `theirs`.
    pub fn write(&mut self, packets: &[Packet], theirs: Checksum) -> io::Result<()> {
        let (start, mut slices, mut sums) = (self.length_bytes, Vec::new(), Vec::new());
        for packet in packets {
            let Some(known_bytes) = self.length_bytes.checked_sub(packet.offset) else {
                return Err(invalid(format!(
                    "a packet starts at byte {}, past the end at {}",
                    packet.offset, self.length_bytes
                )));
            };
            if let Some(new) = packet.data.get(known_bytes as usize..).filter(|new| !new.is_empty())
            {
                self.extend_sums(packet, new, theirs, &mut sums);
                slices.push(IoSlice::new(new));
                self.length_bytes += new.len() as u64;
            }
        }
        if slices.is_empty() {
            return Ok(());
        }
        self.data_is_synced = false;
        self.files.data.write_slices_at(&mut slices, start).map_err(|cause| self.fault(cause))?;
        if self.synced_bytes > self.files.chunk_start(start) {
            self.sync_data()?;
        }
        self.files
            .meta
            .write_all_at(&sums, self.files.slot(start))
            .map_err(|cause| self.fault(cause))?;
        if self.claim.is_some() {
            let last_crc = self.files.checksum.crc(&self.tail);
            self.store.update(self.name.id, |replica| {
                (replica.length_bytes, replica.last_crc) = (self.length_bytes, last_crc)
            })?;
        }
        self.room.release(self.length_bytes - start);
        self.store.metrics.bytes_written.add(self.length_bytes - start);
        if self.length_bytes - self.written_back_bytes >= WRITEBACK_BYTES {
            if let Some(file) = self.files.data.as_real() {
                howdah_sys::start_writeback(file, self.written_back_bytes);
            }
            self.drop_behind();
            self.written_back_bytes = self.length_bytes;
        }
        Ok(())
    }

    /// A small replica stays cached, and so does the end of a large one, which may yet grow.
    fn drop_behind(&self) {
        if let Some(bytes) = NonZero::new(self.written_back_bytes).filter(|_| self.drops_behind)
            && let Some(file) = self.files.data.as_real()
        {
            howdah_sys::drop_cached_pages(file, bytes);
        }
    }

    /// Brings `sums` and the tail up to the end of `new`, the end of the packet's data.
    fn extend_sums(&mut self, packet: &Packet, new: &[u8], theirs: Checksum, sums: &mut Vec<u8>) {
        let ours = self.files.checksum;
        let (chunk_bytes, crc_bytes) = (ours.chunk_bytes(), ours.sums_bytes(1) as usize);
        let mut rest = new;
        if !self.tail.is_empty() {
            let filling;
            (filling, rest) = new.split_at(new.len().min(chunk_bytes - self.tail.len()));
            self.tail.extend_from_slice(filling);
            sums.truncate(sums.len().saturating_sub(crc_bytes));
            sums.extend_from_slice(&ours.crc(&self.tail).to_be_bytes()[..crc_bytes]);
            if self.tail.len() < chunk_bytes {
                return;
            }
        }
        let (at, needed) = (sums.len(), ours.sums_bytes(rest.len() as u64) as usize);
        if theirs == ours
            && packet.offset.is_multiple_of(chunk_bytes as u64)
            && !packet.sums.is_empty()
        {
            sums.extend_from_slice(&packet.sums[packet.sums.len() - needed..]);
        } else {
            sums.resize(at + needed, 0);
            ours.compute(rest, &mut sums[at..]);
        }
        self.tail.clear();
        self.tail.extend_from_slice(&rest[rest.len() - rest.len() % chunk_bytes..]);
    }

    /// Lets readers see this much, which the whole pipeline has.
    pub fn acked(&self, bytes: u64) {
        if self.claim.is_some() {
            let _ = self.store.update(self.name.id, |replica| {
                replica.acked_bytes = replica.acked_bytes.max(bytes)
            });
        }
    }

    /// Puts everything so far on disk.
    pub fn sync(&mut self) -> io::Result<()> {
        self.sync_files()?;
        if !self.entries_are_synced {
            self.room.volume.sync_entries(self.name).map_err(|cause| self.fault(cause))?;
            self.entries_are_synced = true;
        }
        Ok(())
    }

    fn sync_files(&mut self) -> io::Result<()> {
        if self.synced_bytes < self.length_bytes || !self.entries_are_synced {
            // With both under way, one commit of the file system's journal covers them.
            if let Some(file) = self.files.meta.as_real() {
                howdah_sys::start_writeback(file, 0);
            }
            self.sync_data()?;
            self.files.meta.sync_data().map_err(|cause| self.failed_sync(cause))?;
            self.synced_bytes = self.length_bytes;
            self.store.metrics.syncs.add(1);
        }
        Ok(())
    }

    fn sync_data(&mut self) -> io::Result<()> {
        if !self.data_is_synced {
            self.files.data.sync_data().map_err(|cause| self.failed_sync(cause))?;
            self.data_is_synced = true;
        }
        Ok(())
    }

    pub fn finalize(mut self, sync: bool) -> io::Result<()> {
        // What an hsync or an earlier close has promised must not move unsynced.
        let sync = sync || self.synced_bytes > 0;
        if sync {
            self.sync_files()?;
        }
        self.drop_behind();
        let (_gate, id) = (self.store.gate(self.name.id), self.name.id);
        let finalized = Name { place: Place::Finalized, ..self.name };
        self.room.volume.rename(self.name, finalized, sync).map_err(|cause| self.fault(cause))?;
        self.store.announce(id, &self.store.update(id, |replica| *replica = replica.finalized())?);
        self.store.metrics.blocks_written.add(1);
        Ok(())
    }

    /// Puts a whole copy in the place of whatever replica there was.
    pub async fn adopt(mut self, state: State, acked_bytes: u64) -> io::Result<()> {
        self.sync_files()?;
        self.drop_behind();
        let (store, Name { id, stamp, .. }) = (self.store, self.name);
        let (_claim, old) =
            store.claim(id, |old| replica::adopt(old, stamp, state).map(|()| old)).await?;
        old.map_or(Ok(()), |old| store.discard(id, &old))?;
        let acked_bytes = if state == State::Finalized { 0 } else { acked_bytes };
        let new = Replica { acked_bytes, ..self.replica(state) };
        self.room
            .volume
            .rename(self.name, Name::of(id, &new), true)
            .map_err(|cause| self.fault(cause))?;
        store.put(id, new)?;
        store.announce(id, &new);
        store.metrics.blocks_written.add(1);
        Ok(())
    }

    fn replica(&self, state: State) -> Replica {
        let (stamp, length_bytes, last_crc) =
            (self.name.stamp, self.length_bytes, self.files.checksum.crc(&self.tail));
        Replica {
            stamp,
            length_bytes,
            last_crc,
            state,
            volume: self.room.volume.index,
            ..Default::default()
        }
    }

    fn fault(&self, cause: io::Error) -> io::Error {
        self.room.volume.fault(self.name.id, cause)
    }

    /// The cache may go on showing bytes that the disk never got, so no check could tell.
    fn failed_sync(&self, cause: io::Error) -> io::Error {
        if self.claim.is_some() && super::is_damage(&cause) {
            self.store.condemn(
                self.name.id,
                &Replica { length_bytes: 0, ..self.replica(State::BeingWritten) },
                &cause,
            );
        }
        self.fault(cause)
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if matches!(self.name.place, Place::Tmp(_)) {
            let _ = self.room.volume.remove(self.name);
        }
    }
}
