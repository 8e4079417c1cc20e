//! Clients that write, take over, cut and read files, and hold the cluster to its word.
//!
//! A file's byte at each offset is fixed, so that any reader can tell a wrong one.

use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use howdah_hdfs_client::{Client, CreateOptions, Error, Writer};
use howdah_sim::{Host, Outcome};
use tokio::time::sleep;

use super::cluster::{self, BLOCK_BYTES};
use super::{Plant, World};

/// Past so many, a file is deleted for each that is made.
const USUAL_FILES: usize = 12;

/// What has been promised of one file.
#[derive(Clone, Copy, Default)]
pub struct Promise {
    /// So much has been synced, and acknowledged.
    pub length_bytes: u64,
    /// A client may be cutting or deleting it. Others then leave it alone.
    is_shrinking: bool,
    /// How many clients have it in hand.
    users: u32,
}

fn bytes(file: u64, range: std::ops::Range<u64>) -> Vec<u8> {
    range.map(|at| ((at ^ file << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}

pub fn path(file: u64) -> String {
    format!("/file{file}")
}

struct User {
    client: Client,
    world: Rc<World>,
    host: Host,
    random: Rng,
}

pub async fn use_files(host: Host, world: Rc<World>) -> Outcome {
    let (client, random) = (cluster::client(&host), Rng::with_seed(host.seed));
    let mut user = User { client, world: world.clone(), host, random };
    loop {
        sleep(Duration::from_millis(user.random.u64(..400))).await;
        let _working = world.work().await;
        let files = world.files.borrow().clone();
        let usable = Vec::from_iter(files.iter().filter(|(_, promise)| !promise.is_shrinking));
        let (deed, old) = (user.random.u8(..10), user.random.choice(usable));
        let (file, result) = match old {
            Some((&file, promise)) if deed > 2 || files.len() > USUAL_FILES => {
                user.change(file, |promise| promise.users += 1);
                let result = match deed {
                    ..=2 if promise.users == 0 => user.delete(file).await,
                    3 if promise.users == 0 => user.truncate(file).await,
                    4..=6 => user.append(file).await,
                    7 => user
                        .client
                        .set_replication(&path(file), user.random.u32(2..=4))
                        .await
                        .map(drop),
                    _ => read(&user.client, &world, file).await,
                };
                user.change(file, |promise| promise.users -= 1);
                (file, result)
            }
            _ => {
                let file = world.moment();
                (file, user.create(file).await)
            }
        };
        // With enough down, any of these may fail. None may lie.
        if let Err(error) = result {
            user.host.trace.note(format_args!("{}: {} fails: {error}", user.host.name, path(file)));
        }
    }
}

/// Reads a whole file, and checks it against what was promised when the read began.
pub async fn read(client: &Client, world: &World, file: u64) -> Result<(), Error> {
    let promised_bytes = world.files.borrow()[&file].length_bytes;
    let mut reader = match world.plant {
        Some(Plant::UncheckedReads) => client.open_unverified(&path(file)).await,
        _ => client.open(&path(file)).await,
    };
    let lost = |error: &Error| error.kind() == std::io::ErrorKind::NotFound;
    assert!(!reader.as_ref().is_err_and(lost), "file{file} is lost");
    let (reader, mut at) = (reader.as_mut().map_err(|error| error.clone())?, 0);
    loop {
        let piece = reader.next().await?;
        let end = at + piece.len() as u64;
        assert!(piece == bytes(file, at..end), "file{file} has a damaged byte after {at}");
        if piece.is_empty() {
            assert!(at >= promised_bytes, "file{file} is lost after byte {at} of {promised_bytes}");
            return Ok(());
        }
        at = end;
    }
}

impl User {
    fn change(&self, file: u64, change: impl FnOnce(&mut Promise)) {
        self.world.files.borrow_mut().get_mut(&file).map(change);
    }

    fn note(&self, file: u64, deed: std::fmt::Arguments) {
        self.host.trace.note(format_args!("{}: {} {deed}", self.host.name, path(file)));
    }

    async fn create(&mut self, file: u64) -> Result<(), Error> {
        let writer = self.client.create(&path(file), &CreateOptions::default()).await?;
        self.world.files.borrow_mut().insert(file, Promise { users: 1, ..Promise::default() });
        let written = self.write(file, writer).await;
        self.change(file, |promise| promise.users -= 1);
        written
    }

    async fn append(&mut self, file: u64) -> Result<(), Error> {
        if self.random.bool() {
            self.note(file, format_args!("is taken by force"));
            self.client.close_by_force(&path(file)).await?;
        }
        let promised_bytes = self.world.files.borrow()[&file].length_bytes;
        let writer = match self.random.u8(..4) {
            0 => self.client.append_in_new_block(&path(file)).await?,
            _ => self.client.append(&path(file)).await?,
        };
        let at = writer.length();
        assert!(at >= promised_bytes, "file{file} is lost after byte {at} of {promised_bytes}");
        self.write(file, writer).await
    }

    async fn write(&mut self, file: u64, mut writer: Writer) -> Result<(), Error> {
        let (world, start) = (self.world.clone(), writer.length());
        self.note(file, format_args!("is open at {start}"));
        for _ in 0..self.random.u8(1..6) {
            let at = writer.length();
            let end = at + self.random.u64(1..BLOCK_BYTES * 3 / 2);
            // What another has synced by now cannot be in the way of a writer that still has the file.
            let is_overtaken = world.files.borrow()[&file].length_bytes > at;
            writer.write(&bytes(file, at..end)).await?;
            match self.random.u8(..4) {
                0 => continue,
                1 => writer.hflush().await?,
                sync => {
                    match world.plant {
                        Some(Plant::EarlyAcknowledgement) => writer.hflush().await?,
                        _ => writer.hsync().await?,
                    }
                    assert!(!is_overtaken, "file{file} has two writers at byte {at}");
                    self.synced(file, end);
                    if sync == 2 && self.random.u8(..4) == 0 {
                        // As a writer that dies does.
                        return Ok(());
                    }
                }
            }
            sleep(Duration::from_millis(self.random.u64(..500))).await;
        }
        let end = writer.length();
        writer.close().await?;
        self.synced(file, end);
        Ok(())
    }

    fn synced(&self, file: u64, end: u64) {
        self.note(file, format_args!("is synced to {end}"));
        self.change(file, |promise| promise.length_bytes = promise.length_bytes.max(end));
        self.world.syncs.update(|syncs| syncs + 1);
    }

    async fn truncate(&mut self, file: u64) -> Result<(), Error> {
        self.change(file, |promise| promise.is_shrinking = true);
        let length_bytes = self.random.u64(..=self.world.files.borrow()[&file].length_bytes);
        self.note(file, format_args!("is cut to {length_bytes}"));
        let cut = self.client.truncate(&path(file), length_bytes).await;
        self.change(file, |promise| {
            promise.is_shrinking = false;
            promise.length_bytes = if cut.is_ok() { length_bytes } else { promise.length_bytes };
        });
        cut.map(drop)
    }

    async fn delete(&mut self, file: u64) -> Result<(), Error> {
        self.change(file, |promise| promise.is_shrinking = true);
        let deleted = self.client.delete(&path(file), false).await;
        self.change(file, |promise| promise.is_shrinking = false);
        assert!(deleted?, "file{file} is lost");
        self.world.files.borrow_mut().remove(&file);
        Ok(())
    }
}
