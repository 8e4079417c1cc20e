//! A host as a DataNode sees it: folders on the simulated disk, and tasks in place of threads.

use std::io::{self, ErrorKind, IoSlice};
use std::path::Path;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use howdah_consensus::{Disk, DiskFile};
use howdah_hdfs_datanode::host::{self, DiskSpace, HostFile, Visitor, Work};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::Host;

const CAPACITY_BYTES: u64 = 1 << 40;

struct Files {
    host: Host,
    work: UnboundedSender<Work>,
}

impl Host {
    /// For a DataNode. The future does its work, and never ends.
    pub fn for_datanode(&self) -> (Arc<dyn host::Host>, impl Future<Output = !> + use<>) {
        let (work, mut coming) = unbounded_channel::<Work>();
        let threads = async move {
            let mut running = FuturesUnordered::new();
            loop {
                tokio::select! {
                    biased;
                    Some(work) = coming.recv() => running.push(work()),
                    Some(()) = running.next() => {}
                    else => std::future::pending().await,
                }
            }
        };
        (Arc::new(Files { host: self.clone(), work }), threads)
    }
}

/// The root is the empty name.
fn name(path: &Path) -> &str {
    path.to_str().expect("a simulated path is text").trim_end_matches('/')
}

impl Files {
    fn check_parent(&self, path: &Path) -> io::Result<()> {
        host::Host::length_bytes(self, path.parent().ok_or(ErrorKind::AlreadyExists)?).map(drop)
    }
}

impl host::Host for Files {
    fn create(&self, path: &Path) -> io::Result<Box<dyn HostFile>> {
        self.check_parent(path)?;
        Ok(Box::new(File(self.host.disk.create(name(path))?)))
    }

    fn open(&self, path: &Path, _: bool) -> io::Result<Box<dyn HostFile>> {
        Ok(Box::new(File(self.host.disk.open(name(path))?)))
    }

    /// A host has one process, so nobody else can have it.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn HostFile>> {
        self.create(path)
    }

    fn length_bytes(&self, path: &Path) -> io::Result<u64> {
        match name(path) {
            "" => Ok(0),
            name => self.host.disk.open(name)?.length_bytes(),
        }
    }

    fn list(&self, folder: &Path, visit: Visitor) -> io::Result<()> {
        self.length_bytes(folder)?;
        for name in self.host.disk.names_in(name(folder)) {
            visit(&name, &|| self.length_bytes(&folder.join(&name)));
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.check_parent(to)?;
        self.host.disk.rename(name(from), name(to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.host.disk.remove(name(path))
    }

    /// A folder is an empty file of its name.
    fn make_folder(&self, path: &Path) -> io::Result<()> {
        match self.length_bytes(path) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => self.create(path).map(drop),
        }
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        self.host.disk.sync_folder(name(path))
    }

    fn space(&self, _: &Path) -> io::Result<DiskSpace> {
        // Half the time, another program takes the last of it just after it has been measured.
        let is_full = self.host.disk.is_full() && self.random().is_multiple_of(2);
        let available_bytes = if is_full { 0 } else { CAPACITY_BYTES };
        let used_bytes = CAPACITY_BYTES - available_bytes;
        Ok(DiskSpace { capacity_bytes: CAPACITY_BYTES, used_bytes, available_bytes })
    }

    fn spawn(&self, _: &str, work: Work) -> io::Result<()> {
        self.work.send(work).map_err(|_| io::Error::other("the process is ending"))
    }

    fn has_threads(&self) -> bool {
        false
    }

    fn now_secs(&self) -> u64 {
        self.host.clock.millis() / 1000
    }

    fn random(&self) -> u64 {
        self.host.disk.random()
    }
}

struct File(Box<dyn DiskFile>);

impl HostFile for File {
    fn length_bytes(&self) -> io::Result<u64> {
        self.0.length_bytes()
    }

    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_at(offset, bytes)
    }

    fn write_some_at(&self, slices: &[IoSlice], offset: u64) -> io::Result<usize> {
        let first = slices.first().map_or(&[][..], |slice| slice);
        self.0.write_at(offset, first).map(|()| first.len())
    }

    fn set_len(&self, length_bytes: u64) -> io::Result<()> {
        self.0.truncate(length_bytes)
    }

    fn sync_data(&self) -> io::Result<()> {
        self.0.sync()
    }
}
