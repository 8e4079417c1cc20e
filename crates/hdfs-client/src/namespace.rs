//! What users ask of the NameNode alone.

use std::time::Duration;

use howdah_hdfs_protocol::proto::*;
use howdah_rpc::Backoff;

use crate::{Client, Error, Result};

/// Java's largest number: "to the end" as a length, and "as it is" as a quota.
pub(crate) const LONG_MAX: u64 = i64::MAX as u64;

/// Longer than Apache's DataNodes take to hear of a recovery. All the rounds last two minutes.
const FIRST_RECOVERY_TIME: Duration = Duration::from_secs(4);
const RECOVERY_ROUNDS: u32 = 5;

/// # Looking
impl Client {
    /// Describes a path, or gives `None` if nothing is there. The length of a file that is being
    /// written may lag; [`Reader::length`](crate::Reader::length) does not.
    pub async fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        Ok(self.call(&GetFileInfo { src: path.into() }).await?.fs)
    }

    /// Lists a folder. Each entry's `path` is its name. A file lists as itself, with no name.
    pub async fn list(&self, path: &str) -> Result<Vec<FileStatus>> {
        let mut entries = Vec::<FileStatus>::new();
        loop {
            let page = self.list_page(path, entries.last().map_or(&[], |last| &last.path)).await?;
            let done = page.remaining_entries == 0 || page.partial_listing.is_empty();
            entries.extend(page.partial_listing);
            if done {
                return Ok(entries);
            }
        }
    }

    /// Lists as many entries after the name `start_after` as the NameNode gives at once.
    pub async fn list_page(&self, path: &str, start_after: &[u8]) -> Result<Listing> {
        let request =
            GetListing { src: path.into(), start_after: start_after.into(), need_location: false };
        self.call(&request).await?.dir_list.ok_or_else(|| Error::missing(path))
    }

    /// The blocks that hold a range of a file, and where their replicas are.
    pub async fn block_locations(
        &self,
        path: &str,
        offset: u64,
        length: u64,
    ) -> Result<LocatedBlocks> {
        let offset = offset.min(LONG_MAX);
        let request =
            GetBlockLocations { src: path.into(), offset, length: length.min(LONG_MAX - offset) };
        self.call(&request).await?.locations.ok_or_else(|| Error::missing(path))
    }

    /// Counts the files, folders and bytes below a path.
    pub async fn content_summary(&self, path: &str) -> Result<ContentSummary> {
        Ok(self.call(&GetContentSummary { path: path.into() }).await?.summary)
    }

    /// A folder's quotas, and how much of them is used.
    pub async fn quota_usage(&self, path: &str) -> Result<QuotaUsage> {
        Ok(self.call(&GetQuotaUsage { path: path.into() }).await?.usage)
    }

    /// The capacity of the whole file system, and its use.
    pub async fn space(&self) -> Result<FsStats> {
        self.call(&GetFsStats {}).await
    }

    /// Fails unless the user may do all of `mode`: 4 is read, 2 write, 1 execute.
    pub async fn check_access(&self, path: &str, mode: u32) -> Result<()> {
        self.call(&CheckAccess { path: path.into(), mode }).await.map(drop)
    }

    /// Whether nobody is writing a file.
    pub async fn is_closed(&self, path: &str) -> Result<bool> {
        Ok(self.call(&IsFileClosed { src: path.into() }).await?.result)
    }
}

/// # Changing
impl Client {
    /// Creates a folder and those above it. It is no error if it exists.
    pub async fn mkdirs(&self, path: &str) -> Result<()> {
        self.mkdir(path, None, true).await
    }

    /// Creates a folder with `mode`, or else 777, less the umask. It is no error if it exists.
    pub async fn mkdir(&self, path: &str, mode: Option<u32>, create_parent: bool) -> Result<()> {
        let (masked, unmasked) = self.modes(mode.unwrap_or(0o777));
        match self.call(&Mkdirs { src: path.into(), masked, create_parent, unmasked }).await?.result
        {
            true => Ok(()),
            false => Err(Error::other(format!("the NameNode did not create {path}"))),
        }
    }

    /// A mode with the umask applied, and without, which counts under a default ACL.
    pub(crate) fn modes(&self, mode: u32) -> (Permission, Option<Permission>) {
        (Permission { perm: mode & !self.0.settings.umask }, Some(Permission { perm: mode }))
    }

    /// Renames in one step. With `overwrite`, a file or an empty folder at `to` is replaced.
    pub async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let request = Rename2 {
            src: from.into(),
            dst: to.into(),
            overwrite_dest: overwrite,
            move_to_trash: None,
        };
        self.call(&request).await.map(drop)
    }

    /// Deletes for good, not into the trash. Gives whether there was anything to delete.
    pub async fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        Ok(self.call(&Delete { src: path.into(), recursive }).await?.result)
    }

    /// Moves the blocks of `sources`, which are in the same folder, to the end of `target`.
    pub async fn concat(&self, target: &str, sources: &[&str]) -> Result<()> {
        let srcs = sources.iter().map(|&source| source.into()).collect();
        self.call(&Concat { trg: target.into(), srcs }).await.map(drop)
    }

    /// Shortens a file. With `false`, its last block is still being cut: see [`is_closed`](Self::is_closed).
    pub async fn truncate(&self, path: &str, length: u64) -> Result<bool> {
        let request =
            Truncate { src: path.into(), new_length: length, client_name: self.new_holder() };
        Ok(self.call(&request).await?.result)
    }

    /// Takes a file from its writer, living or dead, and starts to close it. Gives whether it is closed.
    pub async fn recover_lease(&self, path: &str) -> Result<bool> {
        Ok(self
            .call(&RecoverLease { src: path.into(), client_name: self.new_holder() })
            .await?
            .result)
    }

    /// Does [`recover_lease`](Self::recover_lease), and waits until the file is closed.
    pub async fn close_by_force(&self, path: &str) -> Result<()> {
        for round in 0..RECOVERY_ROUNDS {
            if self.recover_lease(path).await? {
                return Ok(());
            }
            // Asking again begins the recovery anew, so each round is given longer.
            let mut backoff = Backoff::new(FIRST_RECOVERY_TIME * (1 << round));
            while backoff.pause().await {
                if self.is_closed(path).await? {
                    return Ok(());
                }
            }
        }
        Err(Error::other("its last block cannot be recovered; start the DataNodes that hold it"))
    }

    /// Sets how many replicas a file has. Gives `false` if it is not a file.
    pub async fn set_replication(&self, path: &str, replication: u32) -> Result<bool> {
        Ok(self.call(&SetReplication { src: path.into(), replication }).await?.result)
    }

    /// Sets the mode, such as `0o1777`.
    pub async fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        self.call(&SetPermission { src: path.into(), permission: Permission { perm: mode } })
            .await
            .map(drop)
    }

    /// Sets the owner, the group, or both.
    pub async fn set_owner(
        &self,
        path: &str,
        owner: Option<&str>,
        group: Option<&str>,
    ) -> Result<()> {
        let request = SetOwner {
            src: path.into(),
            username: owner.map(Into::into),
            groupname: group.map(Into::into),
        };
        self.call(&request).await.map(drop)
    }

    /// Sets either time, in milliseconds since 1970.
    pub async fn set_times(
        &self,
        path: &str,
        modified_ms: Option<u64>,
        accessed_ms: Option<u64>,
    ) -> Result<()> {
        let [mtime, atime] = [modified_ms, accessed_ms].map(|time| time.unwrap_or(u64::MAX));
        self.call(&SetTimes { src: path.into(), mtime, atime }).await.map(drop)
    }

    /// Sets either quota of a folder. `u64::MAX` lifts one.
    pub async fn set_quota(
        &self,
        path: &str,
        names: Option<u64>,
        space_bytes: Option<u64>,
    ) -> Result<()> {
        let [namespace_quota, storagespace_quota] =
            [names, space_bytes].map(|quota| quota.unwrap_or(LONG_MAX));
        self.call(&SetQuota {
            path: path.into(),
            namespace_quota,
            storagespace_quota,
            storage_type: None,
        })
        .await
        .map(drop)
    }
}

/// # ACLs and extended attributes
impl Client {
    /// The ACL, without the entries that the mode holds.
    pub async fn acl(&self, path: &str) -> Result<AclStatus> {
        Ok(self.call(&GetAclStatus { src: path.into() }).await?.result)
    }

    /// Replaces the ACL.
    pub async fn set_acl(&self, path: &str, entries: Vec<AclEntry>) -> Result<()> {
        self.call(&SetAcl { src: path.into(), acl_spec: entries }).await.map(drop)
    }

    /// Adds entries to the ACL, or changes them.
    pub async fn modify_acl(&self, path: &str, entries: Vec<AclEntry>) -> Result<()> {
        self.call(&ModifyAclEntries { src: path.into(), acl_spec: entries }).await.map(drop)
    }

    /// Removes entries from the ACL.
    pub async fn remove_acl_entries(&self, path: &str, entries: Vec<AclEntry>) -> Result<()> {
        self.call(&RemoveAclEntries { src: path.into(), acl_spec: entries }).await.map(drop)
    }

    /// Removes the entries that a folder hands down.
    pub async fn remove_default_acl(&self, path: &str) -> Result<()> {
        self.call(&RemoveDefaultAcl { src: path.into() }).await.map(drop)
    }

    /// Removes all of the ACL but the mode.
    pub async fn remove_acl(&self, path: &str) -> Result<()> {
        self.call(&RemoveAcl { src: path.into() }).await.map(drop)
    }

    /// The named attributes, such as `user.origin`; or with no names, all that the user may see.
    pub async fn xattrs(&self, path: &str, names: &[&str]) -> Result<Vec<(String, Vec<u8>)>> {
        let xattrs = names.iter().map(|name| xattr(name, None)).collect::<Result<_>>()?;
        let found = self.call(&GetXattrs { src: path.into(), xattrs }).await?.xattrs.into_iter();
        Ok(found
            .map(|one| {
                (
                    format!("{}.{}", one.namespace().as_str_name().to_lowercase(), one.name),
                    one.value.unwrap_or_default(),
                )
            })
            .collect())
    }

    /// Sets an attribute. The [`xattr_flags`](crate::xattr_flags) say whether it may be new, old or either.
    pub async fn set_xattr(&self, path: &str, name: &str, value: &[u8], flags: u32) -> Result<()> {
        self.call(&SetXattr {
            src: path.into(),
            xattr: Some(xattr(name, Some(value).filter(|value| !value.is_empty()))?),
            flag: Some(flags),
        })
        .await
        .map(drop)
    }

    /// Removes an attribute.
    pub async fn remove_xattr(&self, path: &str, name: &str) -> Result<()> {
        self.call(&RemoveXattr { src: path.into(), xattr: Some(xattr(name, None)?) })
            .await
            .map(drop)
    }
}

fn xattr(full_name: &str, value: Option<&[u8]>) -> Result<Xattr> {
    let (prefix, name) = full_name.split_once('.').unwrap_or_default();
    // Scripts and tests look for these words.
    let problem = match xattr::Namespace::from_str_name(&prefix.to_uppercase()) {
        None => {
            "An XAttr name must be prefixed with user/trusted/security/system/raw, followed by a '.'"
        }
        Some(_) if name.is_empty() => "XAttr name cannot be empty.",
        Some(namespace) => {
            return Ok(Xattr {
                namespace: namespace.into(),
                name: name.into(),
                value: value.map(Into::into),
            });
        }
    };
    Err(howdah_rpc::Class::BAD_ARGUMENT.with(problem).into())
}
