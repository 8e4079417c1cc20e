//! Unpacking zip, jar and tar archives. No entry can land outside the target.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;

use crate::ReadSeek;
use crate::codec::Codec;

/// A kind of archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Archive {
    /// A zip or a jar.
    Zip,
    /// A tar, which may be compressed.
    Tar(Option<Codec>),
}

impl Archive {
    /// The kind that a file's extension names, in any letter case.
    pub fn from_file_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        match name.rsplit_once('.')? {
            (_, "zip" | "jar") => Some(Self::Zip),
            (_, "tar") => Some(Self::Tar(None)),
            (_, "tgz") => Some(Self::Tar(Some(Codec::Gzip))),
            (stem, _) if stem.ends_with(".tar") => {
                Some(Self::Tar(Some(Codec::from_file_name(&name)?)))
            }
            _ => None,
        }
    }

    /// Unpacks all of `file` into the folder `target`, which is made if it is missing.
    pub fn unpack(self, file: impl ReadSeek, target: &Path) -> io::Result<()> {
        fs::create_dir_all(target)?;
        let file = BufReader::with_capacity(64 << 10, file);
        match self {
            Self::Zip => Ok(zip::ZipArchive::new(file)?.extract(target)?),
            Self::Tar(None) => tar::Archive::new(file).unpack(target),
            Self::Tar(Some(codec)) => tar::Archive::new(codec.reader(file)?).unpack(target),
        }
    }
}

/// Unpacks those entries of a zip whose names are `wanted`, as plain files that must be new.
pub fn unzip_some(
    file: impl ReadSeek,
    target: &Path,
    wanted: impl Fn(&str) -> bool,
) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(BufReader::new(file))?;
    for at in 0..zip.len() {
        let mut entry = zip.by_index(at)?;
        if entry.is_dir() || !wanted(&entry.name()?) {
            continue;
        }
        let outside = || io::Error::new(io::ErrorKind::InvalidData, "an entry leads out of it");
        let path = target.join(entry.enclosed_name().ok_or_else(outside)?);
        fs::create_dir_all(path.parent().unwrap_or(target))?;
        io::copy(&mut entry, &mut File::create_new(path)?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_the_kind() {
        assert_eq!(Archive::from_file_name("a.JAR"), Some(Archive::Zip));
        assert_eq!(Archive::from_file_name("a.tar.zst"), Some(Archive::Tar(Some(Codec::Zstd))));
        for plain in ["tar", "a.gz", "a.tar.txt"] {
            assert_eq!(Archive::from_file_name(plain), None);
        }
    }
}
