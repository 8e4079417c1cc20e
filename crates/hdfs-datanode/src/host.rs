//! All that a DataNode asks of its machine but the network, so that a simulator can stand in.

use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSlice};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;
use std::pin::Pin;
use std::time::SystemTime;

pub use howdah_sys::DiskSpace;

const STACK_BYTES: usize = 512 << 10;

/// Makes a future that may block on files between its awaits.
pub type Work = Box<dyn FnOnce() -> Pin<Box<dyn Future<Output = ()>>> + Send>;
/// Is given a name in a folder, and a way to learn the length of that file.
pub type Visitor<'a> = &'a mut dyn FnMut(&str, &dyn Fn() -> io::Result<u64>);

/// A machine's files, threads, clock and chance. The methods block.
pub trait Host: Send + Sync {
    /// Makes a file to write, or empties it.
    fn create(&self, path: &Path) -> io::Result<Box<dyn HostFile>>;
    /// Opens a file to read, and perhaps to write.
    fn open(&self, path: &Path, write: bool) -> io::Result<Box<dyn HostFile>>;
    /// Makes a file if need be, and locks it while it is open. `WouldBlock` if another has it.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn HostFile>>;
    /// The length of a file. It succeeds for a folder too.
    fn length_bytes(&self, path: &Path) -> io::Result<u64>;
    /// Goes through a folder, in any order.
    fn list(&self, folder: &Path, visit: Visitor) -> io::Result<()>;
    /// Moves a file in one step, over any other.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes one folder, for its owner alone.
    fn make_folder(&self, path: &Path) -> io::Result<()>;
    /// Makes the names in a folder survive a power cut.
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
    /// The room on a folder's disk.
    fn space(&self, folder: &Path) -> io::Result<DiskSpace>;
    /// Starts work where it holds up no task.
    fn spawn(&self, name: &str, work: Work) -> io::Result<()>;
    /// Whether work may be shared among threads other than those of [`spawn`](Self::spawn).
    fn has_threads(&self) -> bool;
    /// Seconds since 1970.
    fn now_secs(&self) -> u64;
    /// A number that no other host will give.
    fn random(&self) -> u64;
}

/// An open file of a [`Host`].
pub trait HostFile: Send + Sync {
    /// Its length.
    fn length_bytes(&self) -> io::Result<u64>;
    /// Fills all of `bytes`, or fails with `UnexpectedEof`.
    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes some or all of the slices, and gives how many bytes that is.
    fn write_some_at(&self, slices: &[IoSlice], offset: u64) -> io::Result<usize>;
    /// Changes its length.
    fn set_len(&self, length_bytes: u64) -> io::Result<()>;
    /// Makes its bytes and its length survive a power cut.
    fn sync_data(&self) -> io::Result<()>;
    /// The real file, if it is one, for calls such as `sendfile`.
    fn as_real(&self) -> Option<&File> {
        None
    }
}

impl dyn HostFile {
    pub(crate) fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_slices_at(&mut [IoSlice::new(bytes)], offset)
    }

    pub(crate) fn write_slices_at(
        &self,
        mut slices: &mut [IoSlice],
        mut offset: u64,
    ) -> io::Result<()> {
        IoSlice::advance_slices(&mut slices, 0);
        while !slices.is_empty() {
            match self.write_some_at(slices, offset) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => {
                    IoSlice::advance_slices(&mut slices, written);
                    offset += written as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// This machine.
pub struct RealHost;

impl Host for RealHost {
    fn create(&self, path: &Path) -> io::Result<Box<dyn HostFile>> {
        Ok(Box::new(File::create(path)?))
    }

    fn open(&self, path: &Path, write: bool) -> io::Result<Box<dyn HostFile>> {
        Ok(Box::new(File::options().read(true).write(write).open(path)?))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn HostFile>> {
        let file = File::options().append(true).create(true).open(path)?;
        file.try_lock()?;
        Ok(Box::new(file))
    }

    fn length_bytes(&self, path: &Path) -> io::Result<u64> {
        Ok(path.metadata()?.len())
    }

    fn list(&self, folder: &Path, visit: Visitor) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            visit(&entry.file_name().to_string_lossy(), &|| Ok(entry.metadata()?.len()));
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).create(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn space(&self, folder: &Path) -> io::Result<DiskSpace> {
        howdah_sys::disk_space(folder)
    }

    fn spawn(&self, name: &str, work: Work) -> io::Result<()> {
        let runtime = tokio::runtime::Handle::current();
        let thread = std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES);
        thread.spawn(move || runtime.block_on(work())).map(drop)
    }

    fn has_threads(&self) -> bool {
        true
    }

    fn now_secs(&self) -> u64 {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
    }

    fn random(&self) -> u64 {
        // Its keys come from the operating system.
        RandomState::new().hash_one(0)
    }
}

impl HostFile for File {
    fn length_bytes(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        FileExt::read_exact_at(self, bytes, offset)
    }

    fn write_some_at(&self, slices: &[IoSlice], offset: u64) -> io::Result<usize> {
        Ok(rustix::io::pwritev(self, slices, offset)?)
    }

    fn set_len(&self, length_bytes: u64) -> io::Result<()> {
        File::set_len(self, length_bytes)
    }

    fn sync_data(&self) -> io::Result<()> {
        File::sync_data(self)
    }

    fn as_real(&self) -> Option<&File> {
        Some(self)
    }
}
