//! Whose a data folder is: its lock, and its `VERSION` file.

use std::io::{self, ErrorKind};
use std::path::Path;

use howdah_hdfs_protocol::proto::Identity;

use crate::Error;
use crate::host::{Host, HostFile};

const FORMAT_VERSION: u32 = 1;
/// No file of ours that is read whole comes near it.
const MAX_TEXT_BYTES: u64 = 64 << 10;
pub const VERSION_FILE: &str = "current/VERSION";

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub storage_uuid: String,
    pub datanode_uuid: String,
    pub identity: Identity,
}

/// Whether an id can stand in a file's name, and in a line of `VERSION`.
pub fn is_plain(id: &str) -> bool {
    (1..=200).contains(&id.len())
        && !id.starts_with('.')
        && !id.contains(|c: char| c == '/' || c.is_control())
}

impl Version {
    /// Fails with what is wrong, and what to do.
    fn parse(text: &str) -> Result<Self, String> {
        let value =
            |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        let damaged = || format!("its {VERSION_FILE} is damaged; restore that file");
        match value("howdahFormatVersion").map(str::parse::<u32>) {
            Some(Ok(FORMAT_VERSION)) => {}
            Some(Ok(version)) if version > FORMAT_VERSION => {
                return Err(format!(
                    "it has format {version}, and this release reads format {FORMAT_VERSION}; run the later Howdah that wrote it"
                ));
            }
            None if value("layoutVersion").is_some() => {
                return Err(
                    "Apache Hadoop wrote it; copy its files out through an Apache cluster".into()
                );
            }
            _ => return Err(damaged()),
        }
        let id = |key| value(key).filter(|id| is_plain(id)).map(String::from).ok_or_else(damaged);
        let identity = Identity { cluster_id: id("clusterID")?, pool_id: id("blockpoolID")? };
        Ok(Self { storage_uuid: id("storageID")?, datanode_uuid: id("datanodeUuid")?, identity })
    }

    pub fn write(&self, host: &dyn Host, folder: &Path) -> io::Result<()> {
        let Self { storage_uuid, datanode_uuid, identity: Identity { cluster_id, pool_id } } = self;
        let text = format!(
            "howdahFormatVersion={FORMAT_VERSION}\nstorageType=DATA_NODE\nstorageID={storage_uuid}\n\
             datanodeUuid={datanode_uuid}\nclusterID={cluster_id}\nblockpoolID={pool_id}\n"
        );
        let (current, draft) = (folder.join("current"), folder.join("VERSION.tmp"));
        make_folder(host, &current)?;
        write_synced(host, &draft, text.as_bytes())?;
        host.rename(&draft, &folder.join(VERSION_FILE))?;
        host.sync_folder(&current)
    }
}

pub enum Unusable {
    /// The DataNode must not start.
    Refused(Error),
    /// The disk has failed, which may be tolerated.
    Failed(io::Error),
}

impl From<io::Error> for Unusable {
    fn from(cause: io::Error) -> Self {
        Self::Failed(cause)
    }
}

/// Locks a folder, making it if need be. A new one has no version.
pub fn take(
    host: &dyn Host,
    folder: &Path,
) -> Result<(Box<dyn HostFile>, Option<Version>), Unusable> {
    // Even a lock file must not appear in a folder that is not ours.
    inspect(host, folder)?;
    make_folder(host, folder)?;
    match host.lock(&folder.join("in_use.lock")) {
        Ok(lock) => Ok((lock, inspect(host, folder)?)),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            Err(Unusable::Refused(Error::InUse { folder: folder.into() }))
        }
        Err(cause) => Err(cause.into()),
    }
}

fn inspect(host: &dyn Host, folder: &Path) -> Result<Option<Version>, Unusable> {
    let refuse = |reason| Unusable::Refused(Error::Foreign { folder: folder.into(), reason });
    match read_text(host, &folder.join(VERSION_FILE)) {
        Ok(text) => Version::parse(&text).map(Some).map_err(refuse),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        Err(_) if names(host, &folder.join("current")).is_ok_and(|names| !names.is_empty()) => {
            Err(refuse(format!("it holds data but no {VERSION_FILE}; restore that file")))
        }
        Err(_) => Ok(None),
    }
}

/// Makes a folder and those above it, for their owner alone, so that they outlast a power cut.
pub fn make_folder(host: &dyn Host, path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| host.length_bytes(path).is_err()) else {
        return Ok(());
    };
    make_folder(host, parent)?;
    make_subfolder(host, path)
}

/// Syncs the parent even if the folder is there: whoever made it may not have got that far.
pub fn make_subfolder(host: &dyn Host, path: &Path) -> io::Result<()> {
    match host.make_folder(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => path.parent().map_or(Ok(()), |parent| host.sync_folder(parent)),
    }
}

pub fn names(host: &dyn Host, folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    host.list(folder, &mut |name, _| names.push(name.into())).map(|()| names)
}

pub fn exists(host: &dyn Host, path: &Path) -> io::Result<bool> {
    match host.length_bytes(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        found => found.map(|_| true),
    }
}

pub fn read_text(host: &dyn Host, path: &Path) -> io::Result<String> {
    let file = host.open(path, false)?;
    let mut bytes = vec![0; file.length_bytes()?.min(MAX_TEXT_BYTES) as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| String::from_utf8_lossy_owned(bytes))
}

pub fn write_synced(host: &dyn Host, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = host.create(path)?;
    file.write_all_at(bytes, 0)?;
    file.sync_data()
}
