//! A replica's two files. One has just the data. The meta file has the number 1 in two bytes,
//! the kind of CRC in one, the chunk size in four, and then a CRC for each chunk.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::PathBuf;

use howdah_hdfs_protocol::checksum::Checksum;
use howdah_hdfs_protocol::proto::ChecksumSpec;

use crate::crc::Joiner;
use crate::host::{Host, HostFile};
use crate::invalid;
use crate::replica::{Replica, State};

const HEADER_BYTES: u64 = 7;
const SECTOR_BYTES: u64 = 512;
/// How much is read at a time: few calls, and still within a core's cache.
pub const PIECE_BYTES: u64 = 256 << 10;

/// Whether an error tells of harm to files or a disk, and not of a shortage or a lost peer.
pub fn is_damage(error: &io::Error) -> bool {
    use ErrorKind::*;
    // Linux's EIO, ENXIO, ENODEV, EBADMSG and EUCLEAN have no kind.
    matches!(error.raw_os_error(), Some(5 | 6 | 19 | 74 | 117))
        || matches!(
            error.kind(),
            InvalidData
                | UnexpectedEof
                | NotFound
                | NotADirectory
                | PermissionDenied
                | ReadOnlyFilesystem
                | StaleNetworkFileHandle
        )
}

pub struct Files {
    pub data: Box<dyn HostFile>,
    pub meta: Box<dyn HostFile>,
    pub checksum: Checksum,
}

impl Files {
    pub fn create(
        host: &dyn Host,
        [data, meta]: &[PathBuf; 2],
        checksum: Checksum,
    ) -> io::Result<Self> {
        let files = Self { data: host.create(data)?, meta: host.create(meta)?, checksum };
        let [a, b, c, d] = checksum.spec().bytes_per_checksum.to_be_bytes();
        files.meta.write_all_at(&[0, 1, checksum.kind() as u8, a, b, c, d], 0)?;
        Ok(files)
    }

    pub fn open(host: &dyn Host, [data, meta]: &[PathBuf; 2], write: bool) -> io::Result<Self> {
        let open = |path| host.open(path, write);
        let (data, meta, mut header) = (open(data)?, open(meta)?, [0; HEADER_BYTES as usize]);
        meta.read_exact_at(&mut header, 0)?;
        if header == [0; HEADER_BYTES as usize] {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the meta file is blank"));
        }
        let [0, 1, kind, chunk @ ..] = header else {
            return Err(invalid("the meta file's header is damaged"));
        };
        let spec =
            ChecksumSpec { r#type: kind.into(), bytes_per_checksum: u32::from_be_bytes(chunk) };
        Ok(Self { data, meta, checksum: Checksum::new(spec)? })
    }

    pub fn chunk_start(&self, offset: u64) -> u64 {
        offset - offset % self.checksum.chunk_bytes() as u64
    }

    /// Where the meta file has the CRC of the chunk with this byte.
    pub fn slot(&self, offset: u64) -> u64 {
        HEADER_BYTES + self.checksum.sums_bytes(self.chunk_start(offset))
    }

    /// Whether so much data ends in a partial chunk with a CRC.
    pub fn ends_in_partial_crc(&self, length_bytes: u64) -> bool {
        self.checksum.sums_bytes(length_bytes - self.chunk_start(length_bytes)) > 0
    }

    /// Cuts a range into pieces of whole chunks.
    pub fn pieces(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let step = PIECE_BYTES.next_multiple_of(self.checksum.chunk_bytes() as u64);
        range.clone().step_by(step as usize).map(move |start| start..range.end.min(start + step))
    }

    /// Makes the files end at `length_bytes`, and syncs them. A power cut on the way leaves a
    /// last CRC, old or new, with all its data.
    pub fn cut(&self, length_bytes: u64, last_crc: u32) -> io::Result<()> {
        if self.ends_in_partial_crc(length_bytes) {
            self.data.sync_data()?;
            self.meta.write_all_at(&last_crc.to_be_bytes(), self.slot(length_bytes))?;
        }
        self.meta.set_len(HEADER_BYTES + self.checksum.sums_bytes(length_bytes))?;
        self.meta.sync_data()?;
        self.data.set_len(length_bytes)?;
        self.data.sync_data()
    }

    /// The longest prefix that the CRCs vouch for, and the CRC of its partial last chunk.
    pub fn sound_prefix(&self) -> io::Result<(u64, u32)> {
        let (checksum, chunk_bytes) = (self.checksum, self.checksum.chunk_bytes());
        let chunks = self
            .meta
            .length_bytes()?
            .saturating_sub(HEADER_BYTES)
            .checked_div(checksum.sums_bytes(1));
        let covered_bytes =
            chunks.map_or(u64::MAX, |chunks| chunks.saturating_mul(chunk_bytes as u64));
        let length_bytes = self.data.length_bytes()?.min(covered_bytes);
        let (mut data, mut sums) = (Vec::new(), Vec::new());
        for piece in self.pieces(0..length_bytes) {
            data.resize((piece.end - piece.start) as usize, 0);
            sums.resize(checksum.sums_bytes(data.len() as u64) as usize, 0);
            self.data.read_exact_at(&mut data, piece.start)?;
            self.meta.read_exact_at(&mut sums, self.slot(piece.start))?;
            if let Err(at) = checksum.verify(&data, &sums) {
                let (start, chunk) =
                    (piece.start + at as u64, &data[at..data.len().min(at + chunk_bytes)]);
                let stored = u32::from_be_bytes(sums.as_chunks().0[at / chunk_bytes]);
                let sound = &chunk[..self.vouched_bytes(chunk, stored, self.slot(start))];
                return Ok((start + sound.len() as u64, checksum.crc(sound)));
            }
        }
        Ok((length_bytes, checksum.crc(&data[data.len() - data.len() % chunk_bytes..])))
    }

    /// How much of a chunk a CRC covers that was written when the chunk was shorter.
    fn vouched_bytes(&self, chunk: &[u8], stored: u32, slot: u64) -> usize {
        let joiner = Joiner::new(self.checksum, 1);
        let longest = |mask: u32| {
            let crcs = chunk.iter().scan(0, |crc, byte| {
                *crc = joiner.join(*crc, self.checksum.crc(&[*byte]));
                Some(*crc)
            });
            (1..)
                .zip(crcs)
                .filter(|(_, crc)| (crc ^ stored) & mask == 0)
                .last()
                .map(|(bytes, _)| bytes)
        };
        // A CRC whose first byte ends a sector may be half old and half new.
        let may_be_torn = (slot + 1).is_multiple_of(SECTOR_BYTES);
        longest(u32::MAX).or_else(|| longest(u32::MAX >> 8).filter(|_| may_be_torn)).unwrap_or(0)
    }
}

/// A replica as it was at one moment, however it is renamed or grows afterwards.
pub struct Reader {
    pub files: Files,
    pub replica: Replica,
}

impl Reader {
    pub fn new(files: Files, mut replica: Replica) -> io::Result<Self> {
        if replica.state == State::Finalized && files.ends_in_partial_crc(replica.length_bytes) {
            let mut crc = [0; 4];
            files.meta.read_exact_at(&mut crc, files.slot(replica.length_bytes))?;
            replica.last_crc = u32::from_be_bytes(crc);
        }
        Ok(Self { files, replica })
    }

    /// Appends the CRCs of a range that starts a chunk, and ends one or the replica.
    pub fn sums(&self, range: &Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        let (files, at) = (&self.files, out.len());
        let whole_bytes = files.checksum.sums_bytes(files.chunk_start(range.end) - range.start);
        out.resize(at + whole_bytes as usize, 0);
        files.meta.read_exact_at(&mut out[at..], files.slot(range.start))?;
        if files.ends_in_partial_crc(range.end) {
            out.extend_from_slice(&self.replica.last_crc.to_be_bytes());
        }
        Ok(())
    }

    /// Appends the data of a range.
    pub fn data(&self, range: &Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        let at = out.len();
        out.resize(at + (range.end - range.start) as usize, 0);
        self.files.data.read_exact_at(&mut out[at..], range.start)
    }

    /// Appends the CRCs and then the data, if they agree.
    pub fn verified(&self, range: &Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        let sums_at = out.len();
        self.sums(range, out)?;
        let data_at = out.len();
        self.data(range, out)?;
        let verdict = self.files.checksum.verify(&out[data_at..], &out[sums_at..data_at]);
        verdict.map_err(|at| {
            invalid(format!(
                "the chunk at byte {} does not match its checksum",
                range.start + at as u64
            ))
        })
    }

    /// The partial last chunk of a prefix. It is verified, so a new CRC over it hides no damage.
    pub fn tail(&self, length_bytes: u64) -> io::Result<Vec<u8>> {
        let (start, mut bytes) = (self.files.chunk_start(length_bytes), Vec::new());
        if start < length_bytes {
            let end =
                self.replica.length_bytes.min(start + self.files.checksum.chunk_bytes() as u64);
            self.verified(&(start..end), &mut bytes)?;
            bytes.drain(..self.files.checksum.sums_bytes(1) as usize);
            bytes.truncate((length_bytes - start) as usize);
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use howdah_conf::Configuration;

    use super::*;
    use crate::host::RealHost;

    #[test]
    fn a_power_cut_in_an_append_or_truncation_keeps_the_old_bytes() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let checksum = Checksum::configured(&Configuration::new()).unwrap();
        let data: Vec<_> = (0..300_000).map(|_| random.u8(..)).collect();
        let paths = ["data", "meta"].map(|name| folder.path().join(name));
        let sums = |length: usize| {
            let mut sums = vec![0; checksum.sums_bytes(length as u64) as usize];
            checksum.compute(&data[..length], &mut sums);
            sums
        };
        let survivor = |data: &[u8], sums: &[u8]| {
            let files = Files::create(&RealHost, &paths, checksum).unwrap();
            files.data.write_all_at(data, 0).unwrap();
            files.meta.write_all_at(sums, HEADER_BYTES).unwrap();
            let (length, crc) =
                Files::open(&RealHost, &paths, false).unwrap().sound_prefix().unwrap();
            assert_eq!(crc, checksum.crc(&data[length as usize / 512 * 512..length as usize]));
            length as usize
        };
        for length in [0, 1, 511, 512, 700, 262_144, 262_145, 290_000] {
            assert_eq!(survivor(&data[..length], &sums(length)), length);
            assert_eq!(survivor(&data, &sums(length)), length, "the data is ahead");
            assert_eq!(
                survivor(&data, &[sums(length), vec![0; 41]].concat()),
                length,
                "the CRCs end in zeros"
            );
        }
        assert_eq!(survivor(&data[..1100], &sums(5000)), 1024, "the CRCs are ahead");
        let (old, new) = (sums(126 * 512 + 9), sums(126 * 512 + 99));
        assert_eq!(
            survivor(&data, &[&new[..505], &old[505..]].concat()),
            126 * 512 + 9,
            "the CRC is torn"
        );
    }
}
