//! HDFS behind the blocking `FileSystem` trait.

mod convert;
mod lease;
mod process;
mod runtime;
mod streams;

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_fs::{
    Access, AclChange, AclEntry, BlockLocation, Capacity, ContentSummary, CreateOptions,
    FileChecksum, FileReader, FileStatus, FileSystem, FileWriter, FsError, Lease, Listing, Mode,
    Path, QuotaUsage, Rename, Result,
};
use howdah_hdfs_protocol::proto::{GetEzForPath, Rename2};
use howdah_hdfs_protocol::xattr_flags;

use runtime::Runtime;
use streams::Blocking;

use crate::{Client, Error, keys};

/// The file system of `hdfs:` paths. Any thread may use it, even one inside a Tokio runtime.
pub struct Hdfs {
    client: Client,
    runtime: Runtime,
    home: Path,
    claims: Arc<lease::Claims>,
}

impl Hdfs {
    /// The HDFS at `authority`, which is `host:port` or a name service of `conf`.
    pub fn new(conf: &Configuration, authority: &str) -> Result<Self> {
        if authority.is_empty() {
            let reason = "it names no NameNode, and nor does fs.defaultFS; write hdfs://HOST:PORT/PATH, or run `howdah up`";
            return Err(FsError::BadPath { path: "an hdfs: path".into(), reason: reason.into() });
        }
        let (client, root) =
            (Client::new(conf, authority)?, Path::new(&format!("hdfs://{authority}/")));
        let home =
            Path::new(&format!("{}/{}", conf.get(&keys::HOME_PREFIX)?.trim(), client.user()))
                .resolved_from(&root);
        let runtime = Runtime::shared().map_err(FsError::io("start threads for", &root))?;
        Ok(Self { client, runtime, home, claims: Arc::default() })
    }

    fn run<T>(
        &self,
        action: &'static str,
        path: &Path,
        work: impl AsyncFnOnce(&Client, &str) -> crate::Result<T>,
    ) -> Result<T> {
        self.runtime
            .block_on(work(&self.client, text(path)?))
            .map_err(|error| error.on(action, path))
    }

    /// Like `run`, but not in a folder that this process claimed and has lost.
    fn change<T>(
        &self,
        action: &'static str,
        path: &Path,
        work: impl AsyncFnOnce(&Client, &str) -> crate::Result<T>,
    ) -> Result<T> {
        self.run(action, path, async |client, path| {
            self.claims.confirm(client, path).await?;
            work(client, path).await
        })
    }

    fn stream<S>(&self, path: &Path, stream: S) -> Box<Blocking<S>> {
        Box::new(Blocking { stream, runtime: self.runtime, path: path.clone() })
    }
}

fn text(path: &Path) -> Result<&str> {
    path.as_std().to_str().ok_or_else(|| FsError::BadPath {
        path: path.to_uri(),
        reason: "names in HDFS must be UTF-8".into(),
    })
}

impl FileSystem for Hdfs {
    fn qualify(&self, path: &Path) -> Result<Path> {
        Ok(path.resolved_from(&self.home))
    }

    fn home(&self) -> Result<Path> {
        Ok(self.home.clone())
    }

    fn status(&self, path: &Path) -> Result<Option<FileStatus>> {
        match self.run("look at", path, Client::status) {
            Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(None),
            found => Ok(found?.map(|status| convert::status(path.clone(), status))),
        }
    }

    /// In the NameNode's order, in which bytes are signed.
    fn list_paged(&self, folder: &Path) -> Result<Listing<'_>> {
        let folder = folder.clone();
        let mut page =
            self.run("list", &folder, async |client, path| client.list_page(path, b"").await)?;
        if page.partial_listing.first().is_some_and(|entry| entry.path.is_empty()) {
            return Err(FsError::io("list", &folder)(ErrorKind::NotADirectory.into()));
        }
        let (mut entries, mut last) =
            (std::mem::take(&mut page.partial_listing).into_iter(), Vec::new());
        Ok(Box::new(std::iter::from_fn(move || {
            if entries.len() == 0 && std::mem::take(&mut page.remaining_entries) > 0 {
                match self
                    .run("list", &folder, async |client, path| client.list_page(path, &last).await)
                {
                    Ok(next) => {
                        (entries, page.remaining_entries) =
                            (next.partial_listing.into_iter(), next.remaining_entries)
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            let mut entry = entries.next()?;
            last = std::mem::take(&mut entry.path);
            Some(convert::child(&folder, &last).map(|path| convert::status(path, entry)))
        })))
    }

    fn list(&self, folder: &Path) -> Result<Vec<FileStatus>> {
        let mut entries = self.list_paged(folder)?.collect::<Result<Vec<_>>>()?;
        entries.sort_by(|a, b| a.path.as_std().as_os_str().cmp(b.path.as_std().as_os_str()));
        Ok(entries)
    }

    fn allows(&self, path: &Path, access: Access) -> Result<bool> {
        match self.run("check access to", path, async |client, path| {
            client.check_access(path, access.0.into()).await
        }) {
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) =>
            {
                Ok(false)
            }
            checked => checked.map(|()| true),
        }
    }

    fn content_summary(&self, path: &Path) -> Result<ContentSummary> {
        self.run("measure", path, Client::content_summary).map(convert::summary)
    }

    fn quota_usage(&self, path: &Path) -> Result<QuotaUsage> {
        self.run("measure", path, Client::quota_usage).map(convert::usage)
    }

    fn capacity(&self, path: &Path) -> Result<Capacity> {
        let space =
            self.run("measure the space of", path, async |client, _| client.space().await)?;
        Ok(Capacity {
            total_bytes: space.capacity,
            used_bytes: space.used,
            remaining_bytes: space.remaining,
        })
    }

    fn checksum(&self, path: &Path) -> Result<Option<FileChecksum>> {
        self.run("sum", path, async |client, path| client.checksum(path, None).await)
    }

    fn block_locations(&self, path: &Path) -> Result<Vec<BlockLocation>> {
        let found = self.run("locate the blocks of", path, async |client, path| {
            client.block_locations(path, 0, u64::MAX).await
        })?;
        Ok(found.blocks.into_iter().map(convert::location).collect())
    }

    fn open(&self, path: &Path) -> Result<Box<dyn FileReader>> {
        Ok(self.stream(path, self.run("open", path, Client::open)?))
    }

    fn open_unverified(&self, path: &Path) -> Result<Box<dyn FileReader>> {
        Ok(self.stream(path, self.run("open", path, Client::open_unverified)?))
    }

    fn create_with(&self, path: &Path, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        let writer =
            self.change("create", path, async |client, path| client.create(path, options).await)?;
        Ok(self.stream(path, writer))
    }

    fn append(&self, path: &Path, new_block: bool) -> Result<Box<dyn FileWriter>> {
        let writer = self.run("append to", path, async |client, path| match new_block {
            true => client.append_in_new_block(path).await,
            false => client.append(path).await,
        })?;
        Ok(self.stream(path, writer))
    }

    fn truncate(&self, path: &Path, length_bytes: u64) -> Result<bool> {
        self.run("truncate", path, async |client, path| client.truncate(path, length_bytes).await)
    }

    fn take_from_writer(&self, path: &Path) -> Result<()> {
        self.run("recover", path, async |client, path| client.close_by_force(path).await)
    }

    fn concat(&self, target: &Path, sources: &[Path]) -> Result<()> {
        let sources = sources.iter().map(text).collect::<Result<Vec<_>>>()?;
        self.run("concatenate files into", target, async |client, path| {
            client.concat(path, &sources).await
        })
    }

    fn mkdir(&self, path: &Path) -> Result<()> {
        self.change("create the folder", path, async |client, path| {
            client.mkdir(path, None, false).await
        })
    }

    fn mkdirs(&self, path: &Path) -> Result<()> {
        self.change("create the folder", path, Client::mkdirs)
    }

    fn rename_with(&self, from: &Path, to: &Path, how: Rename) -> Result<()> {
        let (dst, overwrite_dest, move_to_trash) =
            (text(to)?.into(), how == Rename::Overwrite, Some(how == Rename::ToTrash));
        self.change("rename", from, async |client, path| {
            client
                .call(&Rename2 { src: path.into(), dst, overwrite_dest, move_to_trash })
                .await
                .map(drop)
        })
    }

    fn delete(&self, path: &Path, recursive: bool) -> Result<bool> {
        self.change("delete", path, async |client, path| client.delete(path, recursive).await)
    }

    /// If the holder died on another machine less than a minute ago, this waits out that minute.
    fn lease(&self, folder: &Path) -> Result<Option<Lease>> {
        let claim = self
            .claims
            .take(&self.client, self.runtime, text(folder)?)
            .map_err(|error| error.on("claim", folder))?;
        Ok(claim.map(|claim| Box::new(claim) as Lease))
    }

    fn sync(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn set_mode(&self, path: &Path, mode: Mode) -> Result<()> {
        self.run("set the mode of", path, async |client, path| {
            client.set_mode(path, mode.0.into()).await
        })
    }

    fn set_owner(&self, path: &Path, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        self.run("set the owner of", path, async |client, path| {
            client.set_owner(path, owner, group).await
        })
    }

    fn set_times(
        &self,
        path: &Path,
        modified_ms: Option<i64>,
        accessed_ms: Option<i64>,
    ) -> Result<()> {
        let [modified_ms, accessed_ms] =
            [modified_ms, accessed_ms].map(|time| time.map(i64::cast_unsigned));
        self.run("set the times of", path, async |client, path| {
            client.set_times(path, modified_ms, accessed_ms).await
        })
    }

    fn set_replication(&self, path: &Path, replication: u16) -> Result<()> {
        self.run("set the replication of", path, async |client, path| {
            match client.set_replication(path, replication.into()).await? {
                true => Ok(()),
                false => Err(Error::new(ErrorKind::InvalidInput, "it is not a file with replicas")),
            }
        })
    }

    fn acl(&self, path: &Path) -> Result<Vec<AclEntry>> {
        Ok(self
            .run("read the ACL of", path, Client::acl)?
            .entries
            .into_iter()
            .map(convert::acl_entry)
            .collect())
    }

    fn change_acl(&self, path: &Path, change: AclChange<'_>) -> Result<()> {
        self.run("change the ACL of", path, async |client, path| match change {
            AclChange::Set(entries) => client.set_acl(path, convert::acl_spec(entries)).await,
            AclChange::Modify(entries) => client.modify_acl(path, convert::acl_spec(entries)).await,
            AclChange::Remove(entries) => {
                client.remove_acl_entries(path, convert::acl_spec(entries)).await
            }
            AclChange::RemoveDefault => client.remove_default_acl(path).await,
            AclChange::RemoveAll => client.remove_acl(path).await,
        })
    }

    fn xattrs(&self, path: &Path) -> Result<Vec<(String, Vec<u8>)>> {
        self.run("read the extended attributes of", path, async |client, path| {
            client.xattrs(path, &[]).await
        })
    }

    fn xattr(&self, path: &Path, name: &str) -> Result<Vec<u8>> {
        self.run("read the extended attributes of", path, async |client, path| {
            let found = client.xattrs(path, &[name]).await?.pop();
            found
                .map(|(_, value)| value)
                .ok_or_else(|| Error::other(format!("it has no attribute {name}")))
        })
    }

    fn set_xattr(&self, path: &Path, name: &str, value: &[u8]) -> Result<()> {
        let flags = xattr_flags::CREATE | xattr_flags::REPLACE;
        self.run("set an extended attribute of", path, async |client, path| {
            client.set_xattr(path, name, value, flags).await
        })
    }

    fn remove_xattr(&self, path: &Path, name: &str) -> Result<()> {
        self.run("remove an extended attribute of", path, async |client, path| {
            client.remove_xattr(path, name).await
        })
    }

    fn trash_interval(&self) -> Result<Duration> {
        let minutes = self.run("find the trash of", &self.home, async |client, _| {
            Ok(client.server_defaults().await?.trash_interval())
        })?;
        Ok(Duration::from_secs(minutes.saturating_mul(60)))
    }

    fn trash_root(&self, path: &Path) -> Result<Path> {
        // Nothing can be renamed out of a zone. Only a cluster with a key provider has any.
        let zone = self.run(
            "find the trash of",
            &path.parent().unwrap_or(path.clone()),
            async |client, parent| match client.server_defaults().await?.key_provider_uri() {
                "" => Ok(None),
                _ => Ok(client.call(&GetEzForPath { src: parent.into() }).await?.zone),
            },
        )?;
        Ok(match zone {
            Some(zone) => path.with_path(zone.path.into()).join(".Trash").join(self.client.user()),
            None => self.home.join(".Trash"),
        })
    }
}
