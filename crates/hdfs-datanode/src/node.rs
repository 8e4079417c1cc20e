//! What the parts of a DataNode share.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use howdah_hdfs_protocol::proto::{DatanodeId, DatanodeStorage, StorageReport, VolumeInfo};
use howdah_rpc::Client;
use howdah_rpc::net::Network;
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;

use crate::settings::Settings;
use crate::storage::{Store, Volume};
use crate::workers::Workers;

const MAX_RECOVERY_CALLS: usize = 64;

pub struct Node {
    pub id: DatanodeId,
    pub settings: Settings,
    pub store: Store,
    pub workers: Workers,
    pub network: Arc<dyn Network>,
    /// The pattern for clients of other DataNodes.
    pub peers: Client,
    /// The id and address of each NameNode that it reports to.
    pub namenodes: Mutex<Vec<(String, String)>>,
    pub started: Instant,
    pub shutdown: Notify,
    /// It has no permits, and is closed when the node is about to restart.
    pub restart: Semaphore,
    /// Each write holds a clone.
    pub writes: Arc<()>,
    /// A permit for each connection for blocks.
    pub transfers: Arc<Semaphore>,
    /// A permit for each byte.
    pub buffer_budget: Semaphore,
    pub recovery_calls: Semaphore,
    /// Told once the disks belong to a cluster.
    pub joined: Notify,
    /// Why a NameNode would not take it, until one does.
    pub refusal: Mutex<Option<String>>,
}

impl Node {
    pub fn new(
        id: DatanodeId,
        settings: Settings,
        store: Store,
        workers: Workers,
        network: Arc<dyn Network>,
        peers: Client,
        namenodes: Vec<(String, String)>,
    ) -> Self {
        Self {
            id,
            transfers: Arc::new(Semaphore::new(settings.max_transfers)),
            buffer_budget: Semaphore::new(settings.buffer_bytes),
            settings,
            store,
            workers,
            network,
            peers,
            namenodes: namenodes.into(),
            started: Instant::now(),
            shutdown: Notify::new(),
            restart: Semaphore::new(0),
            writes: Arc::default(),
            recovery_calls: Semaphore::new(MAX_RECOVERY_CALLS),
            joined: Notify::new(),
            refusal: Mutex::default(),
        }
    }

    pub fn xceiver_count(&self) -> u32 {
        (self.settings.max_transfers - self.transfers.available_permits()) as u32
    }

    pub fn storage_reports(&self) -> Vec<StorageReport> {
        let report = |volume: &Volume| {
            let storage = DatanodeStorage {
                storage_uuid: volume.uuid.clone(),
                storage_type: Some(volume.kind.into()),
            };
            let named = StorageReport {
                storage_uuid: volume.uuid.clone(),
                storage: Some(storage),
                ..Default::default()
            };
            if !volume.is_sound() {
                return StorageReport { failed: Some(true), ..named };
            }
            let (space, used_bytes) = (volume.space(), self.store.usage(volume).bytes);
            StorageReport {
                capacity: Some(space.capacity_bytes),
                dfs_used: Some(used_bytes),
                block_pool_used: Some(used_bytes),
                remaining: Some(space.available_bytes),
                non_dfs_used: Some(
                    space
                        .used_bytes
                        .saturating_sub(used_bytes)
                        .saturating_sub(self.settings.reserved_bytes),
                ),
                ..named
            }
        };
        self.store.volumes.iter().map(report).collect()
    }

    pub fn volume_infos(&self) -> Vec<VolumeInfo> {
        let info = |volume: &Volume| VolumeInfo {
            path: volume.folder.display().to_string(),
            storage_type: volume.kind.into(),
            used_space: self.store.usage(volume).bytes,
            free_space: volume.space().available_bytes,
            reserved_space: self.settings.reserved_bytes,
            reserved_space_for_replicas: volume.promised_bytes.load(SeqCst),
            num_blocks: self.store.usage(volume).replicas,
        };
        self.store.sound_volumes().map(info).collect()
    }
}
