//! The `mapreduce_shuffle` service, which sends one partition of each of some map outputs.
//!
//! A request is `GET /mapOutput?job=…&reduce=…&map=a,b`, with [`HEADERS`] and a [`URL_HASH`]. For
//! each map, the reply has a [`Head`] and then the partition's bytes, which the service does not read.

use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use howdah_formats::vint;
use howdah_security::Secret;

/// Its name among a node's services. A launch gives it a token whose password is the job's
/// secret, and gets back its port, in four bytes.
pub const SERVICE: &str = "mapreduce_shuffle";
/// Both sides send these.
pub const HEADERS: [(&str, &str); 2] = [("name", "mapreduce"), ("version", "1.0.0")];
/// The request's header with its [`url_hash`].
pub const URL_HASH: &str = "UrlHash";
/// The reply's header with its [`reply_hash`].
pub const REPLY_HASH: &str = "ReplyHash";
const ENTRY_BYTES: usize = 24;

/// Proves a request for `target`, which is a path and a query, on the server's `port`.
pub fn url_hash(secret: &Secret, port: u16, target: &str) -> String {
    BASE64.encode(secret.sign(format!("{port}{target}").as_bytes()))
}

/// Whether `hash` is the [`url_hash`]. The time that it takes tells nothing.
pub fn is_url_hash(secret: &Secret, port: u16, target: &str, hash: &str) -> bool {
    let message = format!("{port}{target}");
    BASE64.decode(hash).is_ok_and(|hash| secret.has_signed(message.as_bytes(), &hash))
}

/// Proves the reply to a request.
pub fn reply_hash(secret: &Secret, url_hash: &str) -> String {
    BASE64.encode(secret.sign(url_hash.as_bytes()))
}

/// A map's data and its index, under one of its application's local folders.
pub fn files(application_folder: &Path, map: &str) -> [PathBuf; 2] {
    ["file.out", "file.out.index"]
        .map(|name| application_folder.join("output").join(map).join(name))
}

/// Where one partition lies in a map's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Extent {
    pub offset: u64,
    /// Before compression.
    pub raw_bytes: u64,
    pub stored_bytes: u64,
}

/// The index file of a map with these partitions.
pub fn encode_index(extents: &[Extent]) -> Vec<u8> {
    let numbers = extents.iter().flat_map(|it| [it.offset, it.raw_bytes, it.stored_bytes]);
    let mut bytes = Vec::from_iter(numbers.flat_map(u64::to_be_bytes));
    bytes.extend(u64::from(crc32fast::hash(&bytes)).to_be_bytes());
    bytes
}

/// Reads an index file.
pub fn decode_index(bytes: &[u8]) -> io::Result<Vec<Extent>> {
    let is_sound = |(entries, crc): &(&[u8], &[u8; 8])| {
        entries.len().is_multiple_of(ENTRY_BYTES)
            && u64::from(crc32fast::hash(entries)).to_be_bytes() == **crc
    };
    let (entries, _) = (bytes.split_last_chunk().filter(is_sound))
        .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "its index is damaged"))?;
    let extent = |numbers: &[[u8; 8]; 3]| {
        let [offset, raw_bytes, stored_bytes] = numbers.map(u64::from_be_bytes);
        Extent { offset, raw_bytes, stored_bytes }
    };
    Ok(entries.as_chunks().0.as_chunks().0.iter().map(extent).collect())
}

/// What precedes a partition in a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Head {
    pub map: String,
    pub stored_bytes: u64,
    pub raw_bytes: u64,
    pub partition: u64,
}

impl Head {
    /// Appends it.
    pub fn write(&self, out: &mut Vec<u8>) {
        vint::write_bytes(self.map.as_bytes(), out);
        for number in [self.stored_bytes, self.raw_bytes, self.partition] {
            vint::write(number.cast_signed(), out);
        }
    }

    /// Reads one, and advances `input` past it. It fails only if `input` ends too soon.
    pub fn read(input: &mut &[u8]) -> io::Result<Self> {
        Ok(Self {
            map: String::from_utf8_lossy(vint::read_bytes(input)?).into(),
            stored_bytes: vint::read(input)?.cast_unsigned(),
            raw_bytes: vint::read(input)?.cast_unsigned(),
            partition: vint::read(input)?.cast_unsigned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_damage_to_an_index_is_found() {
        let extents = [Extent::default(), Extent { offset: 1, raw_bytes: 2, stored_bytes: 3 }];
        let bytes = encode_index(&extents);
        assert_eq!(decode_index(&bytes).unwrap(), extents);
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert!(decode_index(&damaged).is_err());
        }
        assert!(decode_index(&bytes[..bytes.len() - 1]).is_err() && decode_index(&[]).is_err());
    }
}
