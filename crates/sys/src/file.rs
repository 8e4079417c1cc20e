//! Calls on files and pipes that the standard library lacks.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

/// Renames, failing with `AlreadyExists` rather than replacing the target.
pub fn rename_no_replace(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS and some FUSE file systems lack the flag, so the check is not atomic there.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match to.symlink_metadata() {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => std::fs::rename(from, to),
        },
        result => Ok(result?),
    }
}

/// Asks that a file's reads and writes bypass the page cache, or use it again.
/// A file system that cannot do so goes on using the cache.
pub fn set_direct(file: &File, direct: bool) {
    #[cfg(target_os = "linux")]
    if let Ok(mut flags) = rustix::fs::fcntl_getfl(file) {
        flags.set(rustix::fs::OFlags::DIRECT, direct);
        let _ = rustix::fs::fcntl_setfl(file, flags);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, direct);
}

/// Asks for a larger pipe, so that its two ends wake each other less often.
pub fn grow_pipe(pipe: impl AsFd, capacity_bytes: usize) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, capacity_bytes);
    #[cfg(not(target_os = "linux"))]
    let _ = (pipe, capacity_bytes);
}

/// Sends part of a file to a socket, and says how much that was: 0 at the file's end.
/// On Linux the bytes do not pass through this process.
pub fn send_file(socket: impl AsFd, file: &File, offset: u64, bytes: usize) -> io::Result<usize> {
    #[cfg(target_os = "linux")]
    let sent = rustix::fs::sendfile(socket, file, Some(&mut { offset }), bytes);
    #[cfg(not(target_os = "linux"))]
    let sent = {
        let mut buffer = vec![0; bytes.min(1 << 16)];
        let read = rustix::io::pread(file, &mut buffer[..], offset)?;
        rustix::io::write(socket, &buffer[..read])
    };
    Ok(sent?)
}

/// Writes to a socket, which may hold the bytes back to share a segment with the next write.
pub fn send_more(socket: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    #[cfg(target_os = "linux")]
    let flags = rustix::net::SendFlags::MORE | rustix::net::SendFlags::NOSIGNAL;
    #[cfg(not(target_os = "linux"))]
    let flags = rustix::net::SendFlags::empty();
    Ok(rustix::net::send(socket, bytes, flags)?)
}

/// Starts writing a file to disk from `offset` on, so that a later sync has less to wait for.
/// That sync reports any failure.
pub fn start_writeback(file: &File, offset: u64) {
    #[cfg(target_os = "linux")]
    // SAFETY: the borrow keeps the descriptor open, and no pointer is passed.
    unsafe {
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
        libc::sync_file_range(descriptor, offset.cast_signed(), 0, libc::SYNC_FILE_RANGE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, offset);
}

/// Frees the cached pages of a file's first bytes, save those that are not on disk yet.
pub fn drop_cached_pages(file: &File, bytes: std::num::NonZeroU64) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, 0, Some(bytes), rustix::fs::Advice::DontNeed);
    #[cfg(not(target_os = "linux"))]
    let _ = (file, bytes);
}

/// Asks the kernel to read further ahead in a file.
pub fn expect_long_read(file: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::Sequential);
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

/// The size of a file system, and what is left of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiskSpace {
    /// Its size.
    pub capacity_bytes: u64,
    /// What its files take.
    pub used_bytes: u64,
    /// What a user other than root may still write.
    pub available_bytes: u64,
}

/// Measures the file system that holds `path`.
pub fn disk_space(path: &Path) -> io::Result<DiskSpace> {
    let stat = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(stat.f_frsize);
    Ok(DiskSpace {
        capacity_bytes: bytes(stat.f_blocks),
        used_bytes: bytes(stat.f_blocks.saturating_sub(stat.f_bfree)),
        available_bytes: bytes(stat.f_bavail),
    })
}

/// Syncs the whole file system that holds `path`, or gives `None` where that proves nothing:
/// FUSE and network file systems may not pass the request on.
pub fn sync_disk(path: &std::path::Path) -> Option<io::Result<()>> {
    #[cfg(target_os = "linux")]
    {
        const EXT4_XFS_BTRFS_OVERLAY: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0x794c_7630];
        let file = File::open(path).ok()?;
        if EXT4_XFS_BTRFS_OVERLAY.contains(&(rustix::fs::fstatfs(&file).ok()?.f_type as u32)) {
            return Some(rustix::fs::syncfs(&file).map_err(Into::into));
        }
    }
    let _ = path;
    None
}
