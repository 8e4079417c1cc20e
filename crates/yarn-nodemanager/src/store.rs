//! The recovery folder: what a restart needs. `docs/formats.md` describes it.
//!
//! A file is replaced by renaming, so a killed node leaves none in part. Only `VERSION` is synced:
//! whatever takes the page cache also takes the containers that the rest describes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use howdah_yarn_protocol::proto::{
    ApplicationId, ContainerId, ContainerTokenId, LaunchContext, LogAggregation,
};
use prost::Message;

use crate::folders;

const VERSION: &str = "howdah-nodemanager 1\n";

#[derive(Clone, PartialEq, Message)]
pub struct NodeRecord {
    /// The key that signs container tokens. Empty until the node has registered.
    #[prost(bytes, tag = 1)]
    pub secret: Vec<u8>,
    #[prost(int64, tag = 2)]
    pub rm_identifier: i64,
    /// For calls, the web and the shuffle.
    #[prost(uint32, repeated, tag = 3)]
    pub ports: Vec<u32>,
    #[prost(string, tag = 4)]
    pub boot_id: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct ApplicationRecord {
    #[prost(string, tag = 1)]
    pub user: String,
    #[prost(bytes, optional, tag = 2)]
    pub shuffle_secret: Option<Vec<u8>>,
    #[prost(message, optional, tag = 3)]
    pub log_patterns: Option<LogAggregation>,
    #[prost(bool, tag = 4)]
    pub is_finishing: bool,
}

#[derive(Clone, Message)]
pub struct Ending {
    #[prost(sint32, tag = 1)]
    pub exit_status: i32,
    #[prost(string, tag = 2)]
    pub diagnostics: String,
}

impl Ending {
    pub fn new(exit_status: i32, diagnostics: impl Into<String>) -> Self {
        Self { exit_status, diagnostics: diagnostics.into() }
    }
}

#[derive(Clone, Message)]
pub struct ContainerRecord {
    #[prost(message, required, tag = 1)]
    pub grant: ContainerTokenId,
    /// Why it is being stopped.
    #[prost(message, optional, tag = 2)]
    pub stop: Option<Ending>,
    #[prost(message, optional, tag = 3)]
    pub end: Option<Ending>,
}

/// A container as it arrived.
#[derive(Clone, Message)]
pub struct Launch {
    #[prost(message, required, tag = 1)]
    pub grant: ContainerTokenId,
    #[prost(message, required, tag = 2)]
    pub context: LaunchContext,
}

pub struct Store {
    root: PathBuf,
    _claim: File,
}

impl Store {
    pub fn open(root: &Path) -> io::Result<Self> {
        let (claim, version) = (folders::claim(root)?, root.join("VERSION"));
        let found = match fs::read_to_string(&version) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            found => found?,
        };
        if found.is_empty() {
            folders::write(&version, VERSION.as_bytes())?;
            File::open(&version)?.sync_all()?;
        } else if found != VERSION {
            let [found, known] = [&found, VERSION].map(str::trim);
            let reason = format!("its format is {found:?}, and this release reads {known:?}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
        }
        folders::make(&root.join("applications"))?;
        Ok(Self { root: root.into(), _claim: claim })
    }

    pub fn node(&self) -> io::Result<NodeRecord> {
        Ok(load(&self.root.join("node"))?.unwrap_or_default())
    }

    pub fn save_node(&self, record: &NodeRecord) -> io::Result<()> {
        save(&self.root.join("node"), record)
    }

    fn application_file(&self, id: ApplicationId) -> PathBuf {
        self.root.join(format!("applications/{id}"))
    }

    pub fn applications(&self) -> io::Result<Vec<(ApplicationId, ApplicationRecord)>> {
        let mut applications = Vec::new();
        for (id, path) in folders::list_ids(&self.root.join("applications"))? {
            match load::<ApplicationRecord>(&path)?.filter(|it| folders::is_plain(&it.user)) {
                Some(record) => applications.push((id, record)),
                None => self.remove_application(id),
            }
        }
        Ok(applications)
    }

    pub fn save_application(
        &self,
        id: ApplicationId,
        record: &ApplicationRecord,
    ) -> io::Result<()> {
        save(&self.application_file(id), record)
    }

    pub fn remove_application(&self, id: ApplicationId) {
        let _ = fs::remove_file(self.application_file(id));
    }

    /// The container's keeper writes there too.
    pub fn container_folder(&self, id: ContainerId) -> PathBuf {
        self.root.join(format!("containers/{id}"))
    }

    pub fn containers(&self) -> io::Result<Vec<(ContainerRecord, LaunchContext)>> {
        let mut containers = Vec::new();
        for (id, folder) in folders::list_ids::<ContainerId>(&self.root.join("containers"))? {
            let launch = load::<Launch>(&folder.join("launch"))?;
            let Some(Launch { grant, context }) = launch.filter(|it| it.grant.container_id == id)
            else {
                self.remove_container(id);
                continue;
            };
            let state = load::<ContainerRecord>(&folder.join("state"))?;
            let state = state.filter(|it| it.grant.container_id == id);
            let record = state.unwrap_or(ContainerRecord { grant, stop: None, end: None });
            containers.push((record, context));
        }
        Ok(containers)
    }

    /// The launch goes first: were it left alone, a restart would run the container again.
    pub fn remove_container(&self, id: ContainerId) {
        let folder = self.container_folder(id);
        let _ = fs::remove_file(folder.join("launch"));
        folders::remove(&folder);
    }

    pub fn save_launch(&self, launch: &Launch) -> io::Result<()> {
        let folder = self.container_folder(launch.grant.container_id);
        folders::make(&folder)?;
        save(&folder.join("launch"), launch)
    }

    pub fn save_container(&self, record: &ContainerRecord) -> io::Result<()> {
        save(&self.container_folder(record.grant.container_id).join("state"), record)
    }
}

fn save(path: &Path, record: &impl Message) -> io::Result<()> {
    let new = path.with_added_extension("new");
    folders::write(&new, &record.encode_length_delimited_to_vec())?;
    fs::rename(&new, path).map_err(folders::at(path))
}

/// A power cut may have left it in part, which counts as absent.
fn load<T: Message + Default>(path: &Path) -> io::Result<Option<T>> {
    let Some(bytes) = folders::found(path, fs::read(path))? else { return Ok(None) };
    let record = T::decode_length_delimited(&bytes[..]);
    Ok(record.inspect_err(|error| tracing::warn!("ignored {}: {error}", path.display())).ok())
}

/// For a change that must take effect even if it cannot be stored.
pub fn warn_unless_saved(saved: io::Result<()>) {
    if let Err(error) = saved {
        tracing::warn!("a restart will not know the node's latest state: cannot write {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_in_format_1_is_read() {
        let root = tempfile::tempdir().unwrap();
        // A grant with only its container's id.
        let grant = b"\x0a\x0e\x0a\x0c\x12\x08\x0a\x04\x08\x01\x10\x07\x10\x01\x18\x02";
        let container = "containers/container_7_0001_01_000002";
        for (name, bytes) in [
            ("VERSION", &b"howdah-nodemanager 1\n"[..]),
            ("node", b"\x0b\x0a\x01k\x10\x05\x1a\x01\x50\x22\x01b"),
            ("applications/application_7_0001", b"\x08\x0a\x01u\x12\x01s\x20\x01"),
            (&format!("{container}/launch"), &[b"\x15", &grant[..], b"\x12\x03\x2a\x01c"].concat()),
            (&format!("{container}/state"), &[b"\x14", &grant[..], b"\x1a\x02\x08\x06"].concat()),
        ] {
            let path = root.path().join(name);
            folders::make(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
        }
        let store = Store::open(root.path()).unwrap();
        let NodeRecord { secret, rm_identifier, ports, boot_id } = store.node().unwrap();
        assert_eq!((&*secret, rm_identifier, &*ports, &*boot_id), (&b"k"[..], 5, &[80][..], "b"));
        let (_, application) = store.applications().unwrap().remove(0);
        assert!(application.user == "u" && application.is_finishing);
        assert_eq!(application.shuffle_secret.unwrap(), b"s");
        let (record, context) = store.containers().unwrap().remove(0);
        assert_eq!((record.end.unwrap().exit_status, &*context.command[0]), (3, "c"));
    }
}
