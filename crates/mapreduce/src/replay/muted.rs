//! File systems on which a program that is being replayed changes nothing.
//!
//! Its client has made those changes already. To make them again, such as to delete an old
//! output, would destroy what has been written since.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use howdah_fs::{
    Access, AclChange, AclEntry, BlockLocation, Capacity, ContentSummary, CreateOptions,
    FileChecksum, FileReader, FileStatus, FileSystem, FileWriter, Lease, Listing, Mode, Path,
    QuotaUsage, Rename, Result,
};

use super::is_replaying;

/// It acts as usual once the program has come to its job.
pub(crate) fn muted(fs: Arc<dyn FileSystem>) -> Arc<dyn FileSystem> {
    if is_replaying() { Arc::new(Muted(fs)) } else { fs }
}

struct Muted(Arc<dyn FileSystem>);

/// A method with `= value` is a change, and gives that value while it is muted.
macro_rules! pass_on {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty $(= $muted:expr)?;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> Result<$result> {
            $(if is_replaying() {
                return Ok($muted);
            })?
            self.0.$name($($argument),*)
        }
    )*};
}

impl FileSystem for Muted {
    pass_on! {
        qualify(path: &Path) -> Path;
        home() -> Path;
        status(path: &Path) -> Option<FileStatus>;
        list_paged(folder: &Path) -> Listing<'_>;
        allows(path: &Path, access: Access) -> bool;
        content_summary(path: &Path) -> ContentSummary;
        quota_usage(path: &Path) -> QuotaUsage;
        capacity(path: &Path) -> Capacity;
        checksum(path: &Path) -> Option<FileChecksum>;
        block_locations(path: &Path) -> Vec<BlockLocation>;
        open(path: &Path) -> Box<dyn FileReader>;
        open_unverified(path: &Path) -> Box<dyn FileReader>;
        acl(path: &Path) -> Vec<AclEntry>;
        xattrs(path: &Path) -> Vec<(String, Vec<u8>)>;
        xattr(path: &Path, name: &str) -> Vec<u8>;
        trash_interval() -> Duration;
        trash_root(path: &Path) -> Path;

        create_with(path: &Path, options: &CreateOptions) -> Box<dyn FileWriter> = Box::new(Nowhere);
        append(path: &Path, new_block: bool) -> Box<dyn FileWriter> = Box::new(Nowhere);
        truncate(path: &Path, length_bytes: u64) -> bool = true;
        take_from_writer(path: &Path) -> () = ();
        concat(target: &Path, sources: &[Path]) -> () = ();
        mkdir(path: &Path) -> () = ();
        mkdirs(path: &Path) -> () = ();
        rename_with(from: &Path, to: &Path, how: Rename) -> () = ();
        delete(path: &Path, recursive: bool) -> bool = true;
        lease(folder: &Path) -> Option<Lease> = Some(Box::new(()));
        sync(path: &Path) -> () = ();
        sync_many(paths: &[Path]) -> () = ();
        set_mode(path: &Path, mode: Mode) -> () = ();
        set_owner(path: &Path, owner: Option<&str>, group: Option<&str>) -> () = ();
        set_times(path: &Path, modified_ms: Option<i64>, accessed_ms: Option<i64>) -> () = ();
        set_replication(path: &Path, replication: u16) -> () = ();
        change_acl(path: &Path, change: AclChange<'_>) -> () = ();
        set_xattr(path: &Path, name: &str, value: &[u8]) -> () = ();
        remove_xattr(path: &Path, name: &str) -> () = ();
    }
}

struct Nowhere;

impl Write for Nowhere {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Nowhere {
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }

    fn hflush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn hsync(&mut self) -> io::Result<()> {
        Ok(())
    }
}
