//! Calls about the cluster as a whole.

use std::sync::Arc;

use howdah_hdfs_protocol::proto::get_datanode_report::Which;
use howdah_hdfs_protocol::proto::*;
use howdah_rpc::{Call, Class, Request};

use super::{Shell, audit};
use crate::Result;
use crate::blocks::{Need, Node};
use crate::namespace::{Actor, Row};
use crate::namesystem::Namesystem;
use crate::safe_mode::SafeMode;

const PAGE_LEN: usize = 1000;

/// Whether a standby answers too, as the call is about the member that it is made to.
pub(super) fn is_for_any_member(call: &Call) -> bool {
    match call.method() {
        "getHAServiceState" | "saveNamespace" | "refreshNodes" => true,
        "setSafeMode" => call.request().is_ok_and(|request: SetSafeMode| !request.checked()),
        _ => false,
    }
}

impl Namesystem {
    pub(super) fn stats(&self) -> FsStats {
        let serving = || self.blocks.nodes.live().filter(|node| node.is_in_service());
        let total = |figure| serving().map(|node| node.total(figure)).fold(0, u64::saturating_add);
        let is_single = |&row: &u32| {
            self.namespace
                .blocks
                .at(row)
                .is_some_and(|block| self.namespace.attributes(block.file).replication == 1)
        };
        FsStats {
            capacity: total(StorageReport::capacity),
            used: total(StorageReport::dfs_used),
            remaining: total(StorageReport::remaining),
            under_replicated: [Need::Endangered, Need::MoreReplicas, Need::AnotherRack]
                .map(|need| self.blocks.count(need))
                .iter()
                .sum(),
            corrupt_blocks: self.blocks.count(Need::Corrupt),
            missing_blocks: self.blocks.count(Need::Missing),
            missing_repl_one_blocks: Some(
                self.blocks.rows_with(Need::Missing, 0).filter(is_single).count() as u64,
            ),
            blocks_in_future: Some(self.blocks.future_blocks()),
            pending_deletion_blocks: Some(self.blocks.nodes.pending_deletions()),
        }
    }

    fn nodes(&self, which: Which) -> impl Iterator<Item = &Node> {
        self.blocks.nodes.all().iter().filter(move |node| match which {
            Which::All => true,
            Which::Live => node.is_live(),
            Which::Dead => !node.is_live(),
            Which::Decommissioning => node.admin == AdminState::DecommissionInprogress,
            Which::EnteringMaintenance | Which::InMaintenance => false,
        })
    }

    /// Tells whether a file is at or below `path`.
    fn is_under(&self, path: &str) -> Result<impl Fn(Row) -> bool> {
        let top = self.namespace.find(Actor::NAMENODE, path)?;
        Ok(move |file| self.namespace.lineage(file).any(|row| Some(row) == top))
    }

    fn corrupt_files(&self, request: &ListCorruptFileBlocks) -> Result<CorruptFiles> {
        if matches!(self.safe_mode, SafeMode::Starting(_)) {
            return Err(Class::IO.with(format_args!(
                "it is not yet known which blocks are lost. {}",
                self.safe_mode_text()
            )));
        }
        let (is_under, start) =
            (self.is_under(&request.path)?, request.cookie().parse().unwrap_or(0));
        let lost = self
            .blocks
            .rows_with(Need::Missing, start)
            .filter_map(|row| self.namespace.blocks.at(row));
        let page: Vec<_> = lost.filter(|block| is_under(block.file)).take(PAGE_LEN).collect();
        let cookie = page.last().map_or(start, |block| block.id.row() + 1).to_string();
        Ok(CorruptFiles {
            files: page.iter().map(|block| self.namespace.path(block.file)).collect(),
            cookie,
        })
    }

    fn open_files(&self, request: ListOpenFiles) -> Result<OpenFilesReply> {
        if request.types().all(|kind| kind == OpenFilesType::BlockingDecommission)
            && !request.types.is_empty()
        {
            return Err(Class::UNSUPPORTED.with(
                "Howdah lists all open files, and not just those that block a decommission",
            ));
        }
        let (namespace, is_under) =
            (&self.namespace, self.is_under(request.path.as_deref().unwrap_or("/"))?);
        let files = namespace
            .open_files
            .iter()
            .map(|(&file, open)| (namespace.inode_id(file).cast_signed(), file, open));
        let mut files: Vec<_> =
            files.filter(|&(id, file, _)| id > request.id && is_under(file)).collect();
        files.sort_unstable_by_key(|&(id, ..)| id);
        let entries = files.iter().take(PAGE_LEN).map(|&(id, file, open)| OpenFile {
            id,
            path: namespace.path(file),
            client_name: open.holder.clone(),
            client_machine: open.machine.clone(),
        });
        Ok(OpenFilesReply {
            entries: entries.collect(),
            has_more: files.len() > PAGE_LEN,
            types: request.types,
        })
    }

    fn change_safe_mode(&mut self, action: SafeModeAction) -> Result<bool> {
        match action {
            SafeModeAction::SafemodeGet => {}
            SafeModeAction::SafemodeEnter if self.safe_mode == SafeMode::Outdated => {}
            SafeModeAction::SafemodeEnter => self.set_safe_mode(SafeMode::Manual),
            SafeModeAction::SafemodeLeave if self.safe_mode == SafeMode::Outdated => {
                return Err(Class::IO.with(self.safe_mode_text()));
            }
            SafeModeAction::SafemodeLeave => self.set_safe_mode(SafeMode::Off),
            SafeModeAction::SafemodeForceExit => {
                if self.safe_mode == SafeMode::Outdated {
                    self.blocks.give_up_future(&self.namespace);
                }
                self.set_safe_mode(SafeMode::Off);
            }
        }
        Ok(self.safe_mode != SafeMode::Off)
    }
}

impl Shell {
    pub(super) fn describe(&self, system: &Namesystem, node: &Node) -> DatanodeInfo {
        system.blocks.nodes.describe(node, |time| {
            (self.clock)().saturating_sub((system.now - time).as_millis() as u64)
        })
    }

    pub(super) fn check_superuser(&self, call: &Call) -> Result<()> {
        let caller = call.replier.caller();
        let allowed =
            self.machine.read().system.namespace.check_superuser(self.user(&caller.user).actor());
        if self.settings.audit {
            audit::Entry {
                caller,
                context: call.context.as_deref(),
                command: call.method(),
                src: None,
            }
            .log(&allowed, None, None);
        }
        allowed
    }

    fn for_superuser<R: Request>(&self, call: Call, method: impl FnOnce(R) -> Result<R::Response>) {
        let allowed = self.check_superuser(&call);
        call.answer(|request| allowed.and_then(|()| method(request)));
    }

    pub(super) fn administer(self: Arc<Self>, call: Call) {
        let state = || self.machine.read();
        match call.method() {
            "getFsStats" => call.answer(|_: GetFsStats| Ok(state().system.stats())),
            "getFsReplicatedBlockStats" => call.answer(|_: GetFsReplicatedBlockStats| {
                let system = &state().system;
                let stats = system.stats();
                Ok(ReplicatedBlockStats {
                    low_redundancy: stats.under_replicated,
                    corrupt_blocks: stats.corrupt_blocks,
                    missing_blocks: stats.missing_blocks,
                    missing_repl_one_blocks: stats.missing_repl_one_blocks(),
                    blocks_in_future: stats.blocks_in_future(),
                    pending_deletion_blocks: stats.pending_deletion_blocks(),
                    highest_prio_low_redundancy_blocks: Some(system.blocks.count(Need::Endangered)),
                    badly_distributed_blocks: Some(system.blocks.count(Need::AnotherRack)),
                })
            }),
            // There are no block groups, and no DataNode is judged slow.
            "getFsECBlockGroupStats" => call.answer(|_: GetFsEcBlockGroupStats| {
                Ok(BlockGroupStats {
                    highest_prio_low_redundancy_blocks: Some(0),
                    badly_distributed_blocks: Some(0),
                    ..Default::default()
                })
            }),
            "getSlowDatanodeReport" => {
                call.answer(|_: GetSlowDatanodeReport| Ok(SlowDatanodesReply::default()))
            }
            "getDatanodeReport" => self.for_superuser(call, |request: GetDatanodeReport| {
                let system = &state().system;
                Ok(DatanodesReply {
                    di: system
                        .nodes(request.r#type())
                        .map(|node| self.describe(system, node))
                        .collect(),
                })
            }),
            "getDatanodeStorageReport" => {
                self.for_superuser(call, |request: GetDatanodeStorageReport| {
                    let system = &state().system;
                    let storages = |node: &Node| DatanodeStorages {
                        datanode_info: self.describe(system, node),
                        storage_reports: node.reports.clone(),
                    };
                    Ok(StoragesReply {
                        datanode_storage_reports: system
                            .nodes(request.r#type())
                            .map(storages)
                            .collect(),
                    })
                })
            }
            "listCorruptFileBlocks" => {
                self.for_superuser(call, |request: ListCorruptFileBlocks| {
                    Ok(CorruptReply { corrupt: state().system.corrupt_files(&request)? })
                })
            }
            "listOpenFiles" => self
                .for_superuser(call, |request: ListOpenFiles| state().system.open_files(request)),
            "getHAServiceState" => call.answer(|_: GetHaServiceState| {
                Ok(HaStateReply {
                    state: if self.machine.is_active() {
                        HaState::Active
                    } else {
                        HaState::Standby
                    }
                    .into(),
                })
            }),
            "setSafeMode" => {
                let result = call.request().and_then(|request: SetSafeMode| {
                    if request.action() != SafeModeAction::SafemodeGet {
                        self.check_superuser(&call)?;
                    }
                    self.machine.write().system.change_safe_mode(request.action())
                });
                call.replier.reply(result.map(|result| Flag { result }));
            }
            "refreshNodes" => {
                let (allowed, shell) = (self.check_superuser(&call), self.clone());
                call.answer_later(|_: RefreshNodes| async move {
                    allowed?;
                    let conf = shell.conf.clone();
                    let hosts = tokio::task::spawn_blocking(move || super::read_hosts(&conf)).await;
                    let hosts = hosts.unwrap_or_else(|error| Err(error.into()));
                    let system = &mut shell.machine.write().system;
                    system.blocks.nodes.hosts = hosts.map_err(|error| Class::IO.with(error))?;
                    system.blocks.tick(&system.namespace, system.now);
                    Ok(Empty {})
                });
            }
            "saveNamespace" => {
                let (allowed, group) = (self.check_superuser(&call), self.group.clone());
                call.answer_later(|_: SaveNamespace| async move {
                    allowed?;
                    group
                        .save_image()
                        .await
                        .map(|()| SavedReply { saved: Some(true) })
                        .map_err(|error| Class::IO.with(error))
                });
            }
            _ => call.refuse(),
        }
    }
}
