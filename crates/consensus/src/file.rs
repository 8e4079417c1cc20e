//! What all our files share: a header, errors that name them, and the way they come to be.
//!
//! The header is 8 bytes of magic, the format version, and a CRC32C of both, which tells a later
//! version from a flipped bit. Numbers are little-endian. A file is written under a temporary
//! name and gets its own only once it is synced, so no power cut tears its start.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use crc_fast::crc32_iscsi as checksum;

use crate::{Disk, DiskFile, Error};

pub(crate) const VERSION: u32 = 1;
pub(crate) const HEADER_BYTES: usize = 16;
/// The end of a temporary name.
pub(crate) const UNFINISHED: &str = ".new";
/// No file that is read whole is ever so long.
const MAX_WHOLE_BYTES: u64 = 64 << 20;

pub(crate) type Magic = [u8; 8];

pub(crate) fn header(magic: &Magic) -> Vec<u8> {
    let mut header = [&magic[..], &VERSION.to_le_bytes()].concat();
    header.extend(checksum(&header).to_le_bytes());
    header
}

pub(crate) struct File {
    file: Box<dyn DiskFile>,
    path: PathBuf,
}

impl File {
    pub fn create(disk: &dyn Disk, name: &str) -> Result<Self, Error> {
        let path = disk.path().join(name);
        let file = disk.create(name).map_err(|cause| Error::disk("create", &path, cause))?;
        Ok(Self { file, path })
    }

    pub fn open(disk: &dyn Disk, name: &str) -> Result<Self, Error> {
        let path = disk.path().join(name);
        let file = disk.open(name).map_err(|cause| Error::disk("open", &path, cause))?;
        Ok(Self { file, path })
    }

    /// Opens a file, and checks its header.
    pub fn open_checked(disk: &dyn Disk, name: &str, magic: &Magic) -> Result<Self, Error> {
        let (file, mut header) = (Self::open(disk, name)?, [0; HEADER_BYTES]);
        file.read(0, &mut header)?;
        if !header.starts_with(magic) || header[12..] != checksum(&header[..12]).to_le_bytes() {
            return Err(file.damaged("its header is wrong"));
        }
        match u32::from_le_bytes([header[8], header[9], header[10], header[11]]) {
            version if version > VERSION => Err(Error::LaterVersion { path: file.path, version }),
            _ => Ok(file),
        }
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.file.read_at(offset, bytes).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged("it ends too soon"),
            _ => self.failed("read", cause),
        })
    }

    pub fn length_bytes(&self) -> Result<u64, Error> {
        self.file.length_bytes().map_err(|cause| self.failed("read", cause))
    }

    pub fn read_whole(&self) -> Result<Vec<u8>, Error> {
        let length_bytes = self.length_bytes()?;
        if length_bytes > MAX_WHOLE_BYTES {
            return Err(self.damaged("it is too long"));
        }
        let mut bytes = vec![0; length_bytes as usize];
        self.read(0, &mut bytes)?;
        Ok(bytes)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.file.write_at(offset, bytes).map_err(|cause| self.failed("write", cause))
    }

    pub fn truncate(&self, length_bytes: u64) -> Result<(), Error> {
        self.file.truncate(length_bytes).map_err(|cause| self.failed("shorten", cause))
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync().map_err(|cause| self.failed("sync", cause))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn damaged(&self, damage: impl Display) -> Error {
        Error::Damaged { path: self.path.clone(), damage: damage.to_string() }
    }

    fn failed(&self, action: &'static str, cause: io::Error) -> Error {
        Error::disk(action, &self.path, cause)
    }
}

/// Writes a small file, durably, and whole or not at all.
pub(crate) fn put(disk: &dyn Disk, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let temporary = [name, UNFINISHED].concat();
    let file = File::create(disk, &temporary)?;
    file.write(0, bytes)?;
    file.sync()?;
    publish(disk, &temporary, name)
}

/// Gives a synced file its name, durably.
pub(crate) fn publish(disk: &dyn Disk, temporary: &str, name: &str) -> Result<(), Error> {
    let renamed = disk.rename(temporary, name);
    renamed.map_err(|cause| Error::disk("create", disk.path().join(name), cause))?;
    sync_names(disk)
}

pub(crate) fn sync_names(disk: &dyn Disk) -> Result<(), Error> {
    disk.sync().map_err(|cause| Error::disk("sync", disk.path(), cause))
}

/// The names in the folder, in order.
pub(crate) fn list(disk: &dyn Disk) -> Result<Vec<String>, Error> {
    let mut names = disk.list().map_err(|cause| Error::disk("list", disk.path(), cause))?;
    names.sort();
    Ok(names)
}

/// Removes a file whose presence does no harm.
pub(crate) fn discard(disk: &dyn Disk, name: &str) {
    if let Err(cause) = disk.remove(name)
        && cause.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!("cannot remove {}: {cause}", disk.path().join(name).display());
    }
}

/// A kind of file that is named for an index.
pub(crate) struct Series(pub &'static str);

impl Series {
    pub fn name(&self, index: u64) -> String {
        format!("{}-{index:020}", self.0)
    }

    /// The indexes of those in the folder, in order.
    pub fn indexes(&self, disk: &dyn Disk) -> Result<Vec<u64>, Error> {
        let index = |name: &String| {
            let index: u64 = name.rsplit('-').next()?.parse().ok()?;
            (self.name(index) == *name && index < u64::MAX).then_some(index)
        };
        Ok(list(disk)?.iter().filter_map(index).collect())
    }
}
