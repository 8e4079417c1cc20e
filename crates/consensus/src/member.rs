//! The `member` file: who this is, which group it belongs to, and its vote.
//!
//! After the header come a CRC32C and the protocol buffer that it covers. The file is replaced
//! whole. An id is made only by formatting, so a member that has lost its files, and with them
//! its promises, can never pass for the one that made those.

use prost::Message;

use crate::file::{self, File, HEADER_BYTES, Magic, UNFINISHED, checksum};
use crate::{Disk, Error, wire};

pub(crate) const NAME: &str = "member";
const MAGIC: &Magic = b"HWDHMEMB";

#[derive(Clone, prost::Message)]
pub(crate) struct Member {
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    /// The members that formed its group. There are none until it has joined one.
    #[prost(message, repeated, tag = "2")]
    pub founders: Vec<wire::Named>,
    #[prost(message, optional, tag = "3")]
    pub vote: Option<wire::Vote>,
    /// How many entries were committed at its last clean stop. The log must never hold fewer.
    #[prost(uint64, tag = "4")]
    pub committed: u64,
    /// It found its folder empty. It may join a group, but none is founded on its word alone.
    #[prost(bool, tag = "5")]
    pub is_volunteer: bool,
    /// With the founders, its group's [`wire::Charter`].
    #[prost(uint64, tag = "6")]
    pub era: u64,
}

impl Member {
    /// One for a folder that holds nothing. It is not yet saved.
    pub fn new(disk: &dyn Disk) -> Result<Self, Error> {
        let interrupted_format = [NAME, UNFINISHED].concat();
        match file::list(disk)?.into_iter().find(|name| *name != interrupted_format) {
            Some(name) => Err(Error::NotEmpty { path: disk.path().into(), name }),
            None => Ok(Self { id: disk.random(), ..Self::default() }),
        }
    }

    pub fn load(disk: &dyn Disk) -> Result<Self, Error> {
        if !is_formatted(disk)? {
            return Err(Error::NotFormatted { path: disk.path().into() });
        }
        let file = File::open_checked(disk, NAME, MAGIC)?;
        let bytes = file.read_whole()?;
        let body = bytes.get(HEADER_BYTES..).and_then(<[u8]>::split_first_chunk);
        let body = body.filter(|(sum, body)| **sum == checksum(body).to_le_bytes());
        let member = body.and_then(|(_, body)| Self::decode(body).ok());
        member.ok_or_else(|| file.damaged("its checksum is wrong"))
    }

    pub fn save(&self, disk: &dyn Disk) -> Result<(), Error> {
        let body = self.encode_to_vec();
        let bytes = [&file::header(MAGIC)[..], &checksum(&body).to_le_bytes(), &body].concat();
        file::put(disk, NAME, &bytes)
    }
}

/// Makes a new member in a folder, which must hold nothing.
pub fn format(disk: &dyn Disk) -> Result<(), Error> {
    match Member::load(disk) {
        // It was started too early, and has been waiting for a group.
        Ok(member) if member.is_volunteer && member.founders.is_empty() => {
            Member { is_volunteer: false, ..member }.save(disk)
        }
        _ => Member::new(disk)?.save(disk),
    }
}

/// Makes a member that joins the group of the others, unless the folder has one already.
pub fn volunteer(disk: &dyn Disk) -> Result<(), Error> {
    match is_formatted(disk)? {
        true => Ok(()),
        false => Member { is_volunteer: true, ..Member::new(disk)? }.save(disk),
    }
}

/// Whether a folder holds a member.
pub fn is_formatted(disk: &dyn Disk) -> Result<bool, Error> {
    Ok(file::list(disk)?.iter().any(|name| name == NAME))
}
