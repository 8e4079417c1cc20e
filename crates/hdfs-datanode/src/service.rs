//! The calls that a DataNode takes, from clients and from the one that leads a block's recovery.

use std::io;
use std::sync::Arc;

use howdah_hdfs_protocol::exceptions::{RECOVERY_IN_PROGRESS, REPLICA_NOT_FOUND};
use howdah_hdfs_protocol::proto::*;
use howdah_rpc::{Call, Class, Exception, Request, Service};

use crate::replica::{self, Refusal};
use crate::storage::{Feed, Store};
use crate::{Node, VERSION};

impl Service for Node {
    fn call(self: Arc<Self>, call: Call) {
        match call.method() {
            GetReplicaVisibleLength::METHOD => call.answer(|GetReplicaVisibleLength { block }| {
                let found = self.store.check_pool(&block).and_then(|()| {
                    replica::current(self.store.get(block.block_id), block.generation_stamp)
                });
                let replica = found.map_err(|refusal| exception(&block, &refusal.into()))?;
                // At -1, a client asks the next DataNode.
                Ok(LengthReply { length: replica.visible_bytes().unwrap_or(u64::MAX) })
            }),
            GetDatanodeInfo::METHOD => call.answer(|GetDatanodeInfo {}| {
                let uptime = self.started.elapsed().as_secs();
                let local_info = LocalInfo {
                    software_version: VERSION.into(),
                    config_version: VERSION.into(),
                    uptime,
                };
                Ok(LocalInfoReply { local_info })
            }),
            GetVolumeReport::METHOD => call
                .answer(|GetVolumeReport {}| Ok(VolumesReply { volume_info: self.volume_infos() })),
            TriggerBlockReport::METHOD => call.answer(|TriggerBlockReport { incremental }| {
                // Changes never wait, so there are none to hurry.
                if !incremental {
                    self.store.feeds.each(Feed::close);
                }
                Ok(Empty {})
            }),
            ShutdownDatanode::METHOD => call.answer(|ShutdownDatanode { for_upgrade }| {
                tracing::info!("stopping, as a client asks");
                if for_upgrade {
                    self.restart.close();
                }
                self.shutdown.notify_one();
                Ok(Empty {})
            }),
            BeginRecovery::METHOD => call.answer_later(|BeginRecovery { block, recovery_id }| {
                let (id, stamp) = (block.block_id, block.generation_stamp);
                self.on_disk(block, async move |store| {
                    match store.begin_recovery(id, stamp, recovery_id).await {
                        Ok(replica) => Ok(RecoveringReplica {
                            block: Some(Block {
                                id,
                                generation_stamp: replica.stamp,
                                length_bytes: replica.length_bytes,
                            }),
                            state: Some(replica.reported_state().into()),
                        }),
                        Err(error) if refusal(&error) == Some(&Refusal::Missing) => {
                            Ok(RecoveringReplica::default())
                        }
                        Err(error) => Err(error),
                    }
                })
            }),
            FinishRecovery::METHOD => {
                call.answer_later(|FinishRecovery { block, recovery_id, length_bytes }| {
                    let id = block.block_id;
                    self.on_disk(block, async move |store| {
                        let storage_uuid = store
                            .volume(&store.finish_recovery(id, recovery_id, length_bytes).await?)
                            .uuid
                            .clone();
                        Ok(RecoveredReplica {
                            datanode_uuid: store.datanode_uuid.clone(),
                            storage_uuid,
                        })
                    })
                })
            }
            _ => call.refuse(),
        }
    }
}

impl Node {
    async fn on_disk<T: Send + 'static>(
        self: Arc<Self>,
        block: ExtendedBlock,
        work: impl AsyncFnOnce(&Store) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Exception> {
        self.store.check_pool(&block).map_err(|refusal| exception(&block, &refusal.into()))?;
        let (_turn, node) = (self.recovery_calls.acquire().await, self.clone());
        let result = self.workers.spawn("recovery", async move || work(&node.store).await).await;
        result.flatten().map_err(|error| exception(&block, &error))
    }
}

fn refusal(error: &io::Error) -> Option<&Refusal> {
    error.get_ref()?.downcast_ref()
}

fn exception(block: &ExtendedBlock, error: &io::Error) -> Exception {
    let class = match refusal(error) {
        Some(Refusal::Missing) => REPLICA_NOT_FOUND,
        Some(Refusal::Recovering(_)) => RECOVERY_IN_PROGRESS,
        _ => Class::IO,
    };
    class.with(format_args!("{block}: {error}"))
}
