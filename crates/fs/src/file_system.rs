//! What every file system can be asked.

use std::time::Duration;

use crate::{
    Access, AclChange, AclEntry, BlockLocation, Capacity, ContentSummary, CreateOptions, ErrorKind,
    FileChecksum, FileReader, FileStatus, FileWriter, FsError, Mode, Path, QuotaUsage, Result,
};

/// A claim on a folder, which ends when it is dropped or its process dies.
pub type Lease = Box<dyn Send + Sync>;

/// A folder's entries, sorted by the bytes of their names, and fetched as they are taken.
pub type Listing<'a> = Box<dyn Iterator<Item = Result<FileStatus>> + Send + 'a>;

/// What a rename does about its target. It never moves the source *into* a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rename {
    /// The target must not exist.
    NoReplace,
    /// A file replaces a file, and a folder an empty folder.
    Overwrite,
    /// As `NoReplace`, and the caller must have the right to delete the source.
    ToTrash,
}

/// A tree of files. Calls block, and many threads may make them at once.
///
/// Paths are absolute, as [`FileSystems::resolve`](crate::FileSystems::resolve) returns them.
/// A call that a file system lacks fails with [`ErrorKind::Unsupported`].
#[allow(unused_variables)]
pub trait FileSystem: Send + Sync {
    // Names

    /// Makes a path absolute, and gives it this file system's scheme and authority.
    /// A relative path starts at the current folder locally, and at the home folder elsewhere.
    fn qualify(&self, path: &Path) -> Result<Path>;

    /// The user's home folder, which need not exist.
    fn home(&self) -> Result<Path>;

    // Looking

    /// Describes a path, or gives `None` if nothing is there.
    fn status(&self, path: &Path) -> Result<Option<FileStatus>>;

    /// Lists a folder a page at a time. Each entry's path is `folder` and one more name.
    fn list_paged(&self, folder: &Path) -> Result<Listing<'_>>;

    /// Lists a whole folder, sorted by name.
    fn list(&self, folder: &Path) -> Result<Vec<FileStatus>> {
        self.list_paged(folder)?.collect()
    }

    /// Whether the user has that access to a path.
    fn allows(&self, path: &Path, access: Access) -> Result<bool> {
        Err(FsError::unsupported("check access to", path))
    }

    /// Adds up everything at and below a path.
    fn content_summary(&self, path: &Path) -> Result<ContentSummary> {
        ContentSummary::by_walking(self, path)
    }

    /// A folder's quotas and their use. Where quotas are set, this is quicker than a summary.
    fn quota_usage(&self, path: &Path) -> Result<QuotaUsage> {
        Ok(self.content_summary(path)?.usage)
    }

    /// The size of the store that holds `path`.
    fn capacity(&self, path: &Path) -> Result<Capacity> {
        Err(FsError::unsupported("measure the space of", path))
    }

    /// A file's checksum, or `None` if this file system keeps none.
    fn checksum(&self, path: &Path) -> Result<Option<FileChecksum>> {
        Ok(None)
    }

    /// Where each block of a file is kept.
    fn block_locations(&self, path: &Path) -> Result<Vec<BlockLocation>> {
        Err(FsError::unsupported("locate the blocks of", path))
    }

    // Reading and writing

    /// Opens a file.
    fn open(&self, path: &Path) -> Result<Box<dyn FileReader>>;

    /// Opens a file without checking its checksums, to save what is left of a damaged one.
    fn open_unverified(&self, path: &Path) -> Result<Box<dyn FileReader>> {
        self.open(path)
    }

    /// Creates a file.
    fn create_with(&self, path: &Path, options: &CreateOptions) -> Result<Box<dyn FileWriter>>;

    /// Creates a file that must not exist, in a folder that must.
    fn create(&self, path: &Path) -> Result<Box<dyn FileWriter>> {
        self.create_with(path, &CreateOptions::default())
    }

    /// Opens a file to add to its end. With `new_block`, its last block is left as it is.
    fn append(&self, path: &Path, new_block: bool) -> Result<Box<dyn FileWriter>> {
        Err(FsError::unsupported("append to", path))
    }

    /// Shortens a file. `false` means that its last block is still being cut, and that
    /// the file cannot be written until its status shows the new length.
    fn truncate(&self, path: &Path, length_bytes: u64) -> Result<bool> {
        Err(FsError::unsupported("truncate", path))
    }

    /// Closes a file whose writer may have died, so that all it has flushed can be read.
    /// Where files have no writer of record, there is nothing to do.
    fn take_from_writer(&self, path: &Path) -> Result<()> {
        Ok(())
    }

    /// Moves the blocks of `sources` to the end of `target`, and deletes them, in one step.
    fn concat(&self, target: &Path, sources: &[Path]) -> Result<()> {
        Err(FsError::unsupported("concatenate files into", target))
    }

    // Changing the tree

    /// Creates a folder, unless it exists, in a folder that must exist.
    fn mkdir(&self, path: &Path) -> Result<()>;

    /// Creates a folder and those above it, durably.
    fn mkdirs(&self, path: &Path) -> Result<()> {
        match (self.status(path)?, path.parent()) {
            (None, Some(parent)) => {
                self.mkdirs(&parent)?;
                self.mkdir(path)?;
                self.sync(&parent)
            }
            (Some(status), _) if !status.is_directory() => {
                Err(FsError::io("create a folder at", path)(ErrorKind::NotADirectory.into()))
            }
            _ => Ok(()),
        }
    }

    /// Renames in one step. The target's folder must exist.
    fn rename_with(&self, from: &Path, to: &Path, how: Rename) -> Result<()>;

    /// Renames in one step. The target must not exist.
    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.rename_with(from, to, Rename::NoReplace)
    }

    /// Deletes a file or folder for good, and gives `false` if nothing was deleted.
    /// Unless `recursive`, a folder must be empty. A link is deleted, never followed.
    fn delete(&self, path: &Path, recursive: bool) -> Result<bool>;

    /// Deletes a folder and all below it. A missing folder is no error.
    fn delete_folder(&self, path: &Path) -> Result<()> {
        self.delete(path, true).map(drop)
    }

    /// Claims a folder, or gives `None` if a living process holds it.
    fn lease(&self, folder: &Path) -> Result<Option<Lease>>;

    // Durability

    /// Makes a file's contents, or a folder's entries, survive a power cut.
    /// Where every change is durable once it returns, as on HDFS, this costs nothing.
    fn sync(&self, path: &Path) -> Result<()>;

    /// Does what [`sync`](Self::sync) does for each path, at less cost.
    fn sync_many(&self, paths: &[Path]) -> Result<()> {
        paths.iter().try_for_each(|path| self.sync(path))
    }

    // Attributes

    /// Sets the mode. The umask plays no part.
    fn set_mode(&self, path: &Path, mode: Mode) -> Result<()> {
        Err(FsError::unsupported("set the mode of", path))
    }

    /// Sets the owner, the group or both.
    fn set_owner(&self, path: &Path, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        Err(FsError::unsupported("set the owner of", path))
    }

    /// Sets either time or both, in milliseconds since 1970.
    fn set_times(
        &self,
        path: &Path,
        modified_ms: Option<i64>,
        accessed_ms: Option<i64>,
    ) -> Result<()> {
        Err(FsError::unsupported("set the times of", path))
    }

    /// Sets how many replicas a file's blocks should have. They are made or trimmed later.
    fn set_replication(&self, path: &Path, replication: u16) -> Result<()> {
        Err(FsError::unsupported("set the replication of", path))
    }

    /// The ACL entries that the mode does not hold. [`AclEntry::with_mode`] adds the others.
    fn acl(&self, path: &Path) -> Result<Vec<AclEntry>> {
        Err(FsError::unsupported("read the ACL of", path))
    }

    /// Changes an ACL.
    fn change_acl(&self, path: &Path, change: AclChange<'_>) -> Result<()> {
        Err(FsError::unsupported("change the ACL of", path))
    }

    /// The extended attributes that the user may see. Names are whole, as in `user.colour`.
    fn xattrs(&self, path: &Path) -> Result<Vec<(String, Vec<u8>)>> {
        Err(FsError::unsupported("read the extended attributes of", path))
    }

    /// The value of an extended attribute, which must exist.
    fn xattr(&self, path: &Path, name: &str) -> Result<Vec<u8>> {
        Err(FsError::unsupported("read the extended attributes of", path))
    }

    /// Creates or replaces an extended attribute.
    fn set_xattr(&self, path: &Path, name: &str, value: &[u8]) -> Result<()> {
        Err(FsError::unsupported("set an extended attribute of", path))
    }

    /// Removes an extended attribute, which must exist.
    fn remove_xattr(&self, path: &Path, name: &str) -> Result<()> {
        Err(FsError::unsupported("remove an extended attribute of", path))
    }

    // The trash

    /// How long the server keeps trash. Zero leaves that to the client's `fs.trash.interval`.
    fn trash_interval(&self) -> Result<Duration> {
        Ok(Duration::ZERO)
    }

    /// The trash folder that takes `path`. An encryption zone has its own.
    fn trash_root(&self, path: &Path) -> Result<Path> {
        Ok(self.home()?.join(".Trash"))
    }
}
