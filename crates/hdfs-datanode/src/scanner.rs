//! Looking for damage. Each disk has two threads.
//!
//! The watch checks the disk every second, and at once after a fault, along with the replica
//! that had it. It also goes round the replicas to see that their files exist. The scan reads
//! every replica once in a period, slowly, and notes how far it is, to go on after a restart.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::replica::{Replica, State};
use crate::storage::{Name, SHARDS, Store, Volume, is_damage, read_text};
use crate::{Node, lock};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// Faults come in bursts, and each check costs a sync.
const ALARM_PAUSE: Duration = Duration::from_millis(50);
const CURSOR_FILE: &str = "howdah-scanner.cursor";
/// What opening a replica counts for, against the rate.
const SEEK_BYTES: u64 = 16 << 10;

pub async fn start(node: &Arc<Node>) {
    while node.store.identity().is_none() {
        node.joined.notified().await;
    }
    for index in node.store.sound_volumes().map(|volume| usize::from(volume.index)) {
        let (watcher, scanner) = (node.clone(), node.clone());
        drop(
            node.workers
                .spawn("watch", async move || watch(&watcher, &watcher.store.volumes[index]).await),
        );
        if let Some(period) = node.settings.scan_period {
            drop(node.workers.spawn("scan", async move || {
                scan(&scanner, &scanner.store.volumes[index], period).await
            }));
        }
    }
}

/// Whether the disk is still in use.
fn check_disk(store: &Store, volume: &Volume, thorough: bool) -> bool {
    if let Err(cause) = volume.probe(thorough)
        && is_damage(&cause)
    {
        store.fail_volume(volume, &cause);
    }
    volume.is_sound()
}

fn finalized(store: &Store, volume: &Volume, shard: usize) -> Vec<u64> {
    let here = |(_, replica): &(u64, Replica)| {
        replica.volume == volume.index && replica.state == State::Finalized && !replica.corrupt
    };
    store.shard(shard).into_iter().filter(here).map(|(id, _)| id).collect()
}

async fn watch(node: &Node, volume: &Volume) {
    let (store, started, mut shards_seen) = (&node.store, Instant::now(), 0);
    loop {
        let alarmed = timeout(WATCH_INTERVAL, volume.alarm.notified()).await.is_ok();
        if !check_disk(store, volume, alarmed) {
            return;
        }
        let suspects = std::mem::take(&mut *lock(&volume.suspects));
        for id in suspects {
            verify(store, id, None).await;
        }
        let due = (started.elapsed().div_duration_f64(node.settings.directory_scan_interval)
            * SHARDS as f64) as usize;
        for shard in shards_seen.max(due.saturating_sub(SHARDS))..due {
            for id in finalized(store, volume, shard % SHARDS) {
                if store.get(id).is_some_and(|replica| !files_look_right(store, id, &replica)) {
                    verify(store, id, None).await;
                }
            }
        }
        shards_seen = due;
        if alarmed {
            sleep(ALARM_PAUSE).await;
        }
    }
}

fn files_look_right(store: &Store, id: u64, replica: &Replica) -> bool {
    let [data, meta] = store.volume(replica).paths(Name::of(id, replica));
    store.host.length_bytes(&meta).is_ok()
        && store.host.length_bytes(&data).is_ok_and(|bytes| bytes >= replica.length_bytes)
}

/// Reads a whole replica, and reports it if it is damaged.
async fn verify(store: &Store, id: u64, bytes_per_second: Option<u64>) {
    let pause = async |bytes: u64| match bytes_per_second {
        Some(rate) => sleep(Duration::from_secs_f64(bytes as f64 / rate as f64)).await,
        None => tokio::task::yield_now().await,
    };
    let (replica, opened) = {
        let _gate = store.gate(id);
        let Some(replica) = store.get(id).filter(|replica| !replica.corrupt) else { return };
        (replica, store.open_files(id, replica, false))
    };
    let read = async {
        let (reader, mut buffer) = (opened?, Vec::new());
        for piece in reader.files.pieces(0..replica.length_bytes) {
            buffer.clear();
            reader.verified(&piece, &mut buffer)?;
            pause(piece.end - piece.start).await;
        }
        io::Result::Ok(())
    };
    // On a lost disk, it is not the replicas that are to blame.
    if let Err(cause) = read.await
        && is_damage(&cause)
        && check_disk(store, store.volume(&replica), true)
    {
        store.condemn(id, &replica, &cause);
    }
    store.metrics.blocks_verified.add(1);
    pause(SEEK_BYTES).await;
}

/// How far a scan is. The file has a version, 1, and these numbers.
#[derive(Debug, PartialEq, Eq)]
struct Cursor {
    began_secs: u64,
    shard: usize,
    next_id: u64,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let numbers: Option<Vec<u64>> =
            text.split_whitespace().map(|word| word.parse().ok()).collect();
        let [1, began_secs, shard, next_id] = numbers?[..] else { return None };
        Some(Self { began_secs, shard: shard as usize, next_id })
    }

    /// A cursor that is lost only makes the scan start over.
    fn save(&self, volume: &Volume) {
        let (draft, Self { began_secs, shard, next_id }) = (volume.in_pool("tmp/cursor"), self);
        let (host, text) = (&volume.host, format!("1 {began_secs} {shard} {next_id}\n"));
        let written = host.create(&draft).and_then(|file| file.write_all_at(text.as_bytes(), 0));
        if let Err(error) = written.and_then(|()| host.rename(&draft, &volume.in_pool(CURSOR_FILE)))
        {
            tracing::debug!(
                "cannot note the scan's progress in {}: {error}",
                volume.folder.display()
            );
        }
    }
}

async fn scan(node: &Node, volume: &Volume, period: Duration) {
    let now_secs = || volume.host.now_secs();
    let fresh = || Cursor { began_secs: now_secs(), shard: 0, next_id: 0 };
    let saved = read_text(&*volume.host, &volume.in_pool(CURSOR_FILE))
        .ok()
        .and_then(|text| Cursor::parse(&text));
    let (mut cursor, mut saved_at) = (saved.unwrap_or_else(fresh), Instant::now());
    while volume.is_sound() {
        while cursor.shard < SHARDS {
            let first_id = cursor.next_id;
            for id in finalized(&node.store, volume, cursor.shard)
                .into_iter()
                .filter(|id| *id >= first_id)
            {
                verify(&node.store, id, Some(node.settings.scan_bytes_per_second)).await;
                cursor.next_id = id.saturating_add(1);
                if saved_at.elapsed() >= 10 * WATCH_INTERVAL {
                    cursor.save(volume);
                    saved_at = Instant::now();
                }
            }
            (cursor.shard, cursor.next_id) = (cursor.shard + 1, 0);
        }
        cursor.save(volume);
        sleep(
            period
                .saturating_sub(Duration::from_secs(now_secs().saturating_sub(cursor.began_secs))),
        )
        .await;
        cursor = fresh();
    }
}
