//! Calls that look at files. Each is answered at once, on its connection's task.

use std::sync::Arc;

use howdah_hdfs_protocol::proto::*;
use howdah_rpc::{Call, Class, Request};
use prost::Message;

use super::machine::Waiter;
use super::{Shell, audit};
use crate::Result;
use crate::blocks::Reader;
use crate::namespace::{Actor, Namespace, Op, Row, Touch};
use crate::namesystem::Namesystem;
use crate::safe_mode::SafeMode;

/// A [`ListingReply`] whose entries were encoded one by one, and so never all built at once.
#[derive(Message)]
struct EncodedListing {
    #[prost(bytes = "vec", optional, tag = "1")]
    dir_list: Option<Vec<u8>>,
}

/// What precedes each of a [`Listing`]'s entries: field 1, with a length.
const ENTRY_KEY: u8 = 1 << 3 | 2;
const USUAL_ENTRY_BYTES: usize = 100;

/// One call's view of the core.
struct View<'a> {
    shell: &'a Shell,
    system: &'a Namesystem,
    namespace: &'a Namespace,
    actor: Actor<'a>,
    caller: &'a howdah_rpc::Caller,
}

impl Shell {
    /// `command` is the call's name in the audit log.
    fn look<R: Request, M: Message>(
        &self,
        call: Call,
        command: &str,
        path: fn(&R) -> &str,
        look: impl FnOnce(&View<'_>, &R) -> Result<M>,
    ) {
        let result = call.request().and_then(|request: R| {
            let (caller, state) = (call.replier.caller(), self.machine.read());
            let (user, system) = (self.user(&caller.user), &state.system);
            let result = look(
                &View {
                    shell: self,
                    system,
                    namespace: &system.namespace,
                    actor: user.actor(),
                    caller,
                },
                &request,
            );
            drop(state);
            if self.settings.audit {
                audit::Entry {
                    caller,
                    context: call.context.as_deref(),
                    command,
                    src: Some(path(&request)),
                }
                .log(&result, None, None);
            }
            result
        });
        call.replier.reply(result);
    }

    pub(super) fn read(self: Arc<Self>, call: Call) {
        match call.method() {
            "getFileInfo" => self.look(
                call,
                "getfileinfo",
                |r: &GetFileInfo| &r.src,
                |view, r| view.status(&r.src, false),
            ),
            "getFileLinkInfo" => self.look(
                call,
                "getfileinfo",
                |r: &GetFileLinkInfo| &r.src,
                |view, r| view.status(&r.src, false),
            ),
            "getLocatedFileInfo" => self.look(
                call,
                "open",
                |r: &GetLocatedFileInfo| r.src(),
                |view, r| view.status(r.src(), true),
            ),
            "getListing" => {
                self.look(call, "listStatus", |r: &GetListing| &r.src, |view, r| view.listing(r))
            }
            "getBlockLocations" => {
                self.look(call, "open", |r: &GetBlockLocations| &r.src, |view, r| view.locations(r))
            }
            "getContentSummary" => self.look(
                call,
                "contentSummary",
                |r: &GetContentSummary| &r.path,
                |view, r| {
                    Ok(SummaryReply { summary: view.namespace.summary(view.actor, &r.path)? })
                },
            ),
            "getQuotaUsage" => self.look(
                call,
                "quotaUsage",
                |r: &GetQuotaUsage| &r.path,
                |view, r| {
                    let ContentSummary {
                        file_count,
                        directory_count,
                        quota,
                        space_consumed,
                        space_quota,
                        ..
                    } = view.namespace.summary(view.actor, &r.path)?;
                    Ok(QuotaReply {
                        usage: QuotaUsage {
                            file_and_directory_count: file_count + directory_count,
                            quota,
                            space_consumed,
                            space_quota,
                        },
                    })
                },
            ),
            "getPreferredBlockSize" => self.look(
                call,
                "getPreferredBlockSize",
                |r: &GetPreferredBlockSize| &r.filename,
                |view, r| {
                    Ok(BlockSizeReply {
                        bsize: view
                            .namespace
                            .attributes(view.namespace.look_up_file(view.actor, &r.filename)?)
                            .block_bytes,
                    })
                },
            ),
            "isFileClosed" => self.look(
                call,
                "isFileClosed",
                |r: &IsFileClosed| &r.src,
                |view, r| {
                    Ok(Flag {
                        result: !view
                            .namespace
                            .open_files
                            .contains_key(&view.namespace.look_up_file(view.actor, &r.src)?),
                    })
                },
            ),
            "checkAccess" => self.look(
                call,
                "checkAccess",
                |r: &CheckAccess| &r.path,
                |view, r| {
                    view.namespace.check_access(view.actor, &r.path, r.mode).map(|()| Empty {})
                },
            ),
            "getAclStatus" => self.look(
                call,
                "getAclStatus",
                |r: &GetAclStatus| &r.src,
                |view, r| Ok(AclReply { result: view.namespace.acl_status(view.actor, &r.src)? }),
            ),
            "getXAttrs" => self.look(
                call,
                "getXAttrs",
                |r: &GetXattrs| &r.src,
                |view, r| {
                    Ok(XattrsReply {
                        xattrs: view.namespace.xattrs(view.actor, &r.src, &r.xattrs)?,
                    })
                },
            ),
            "listXAttrs" => self.look(
                call,
                "listXAttrs",
                |r: &ListXattrs| &r.src,
                |view, r| {
                    Ok(XattrsReply { xattrs: view.namespace.xattrs(view.actor, &r.src, &[])? })
                },
            ),
            // Nothing here is encrypted or erasure-coded, and without Kerberos there are no tokens.
            "getEZForPath" => self.look(
                call,
                "getEZForPath",
                |r: &GetEzForPath| &r.src,
                |view, r| {
                    view.namespace.look_up(view.actor, &r.src).map(|_| ZoneReply { zone: None })
                },
            ),
            "listEncryptionZones" => {
                call.answer(|_: ListEncryptionZones| Ok(ZonesReply { has_more: false }))
            }
            "getErasureCodingPolicy" => self.look(
                call,
                "getErasureCodingPolicy",
                |r: &GetErasureCodingPolicy| &r.src,
                |view, r| {
                    view.namespace
                        .look_up(view.actor, &r.src)?
                        .existing()
                        .map(|_| ErasureCodingReply { ec_policy: None })
                },
            ),
            "getEnclosingRoot" => call.answer(|_: GetEnclosingRoot| {
                Ok(RootReply { enclosing_root_path: Some("/".into()) })
            }),
            "getDelegationToken" => {
                call.answer(|_: GetDelegationToken| Ok(TokenReply { token: None }))
            }
            "getServerDefaults" => call.answer(|_: GetServerDefaults| {
                Ok(ServerDefaultsReply { server_defaults: self.settings.defaults.clone() })
            }),
            "msync" => call.answer(|_: Msync| Ok(Empty {})),
            "renewLease" => call.answer(|request: RenewLease| {
                self.machine.write().system.renew_lease(&request.client_name);
                Ok(Empty {})
            }),
            "reportBadBlocks" => call.answer(|request: ReportBadBlocks| {
                let system = &mut self.machine.write().system;
                for block in &request.blocks {
                    block.locs.iter().for_each(|node| {
                        system.blocks.mark_corrupt(
                            &system.namespace,
                            &block.b,
                            &node.id.datanode_uuid,
                        )
                    });
                }
                Ok(Empty {})
            }),
            "getAdditionalDatanode" => {
                let user = self.user(&call.replier.caller().user);
                let block = call.request().and_then(|request| {
                    self.machine.write().system.extend_pipeline(user.actor(), request)
                });
                call.replier.reply(block.map(|block| BlockReply { block }));
            }
            _ => self.administer(call),
        }
    }
}

impl View<'_> {
    fn locate(&self, file: Row, range: (u64, u64)) -> LocatedBlocks {
        let (address, now) = (self.caller.address, self.system.now);
        let reader = Reader { address: &address.ip().to_canonical().to_string(), now };
        self.system.blocks.locate_range(self.namespace, file, range, reader)
    }

    /// The same, for one who is about to read.
    fn open(&self, file: Row, range: (u64, u64)) -> Result<LocatedBlocks> {
        self.namespace.check_readable(self.actor, file)?;
        let located = self.locate(file, range);
        if matches!(self.system.safe_mode, SafeMode::Starting(_))
            && located.blocks.iter().any(|block| block.locs.is_empty())
        {
            let path = self.namespace.path(file);
            return Err(Class::RETRIABLE.with(format_args!(
                "no DataNode has yet reported a block of {path}. {}",
                self.system.safe_mode_text()
            )));
        }
        let precision_millis = self.shell.settings.access_time_precision.as_millis() as u64;
        let is_old = || {
            (self.shell.clock)()
                > self.namespace.accessed_millis(file).saturating_add(precision_millis)
        };
        if precision_millis > 0 && self.system.safe_mode == SafeMode::Off && is_old() {
            self.shell.propose_own(
                Op::Touch(Touch { file_id: self.namespace.inode_id(file) }),
                Waiter::Nobody,
            );
        }
        Ok(located)
    }

    fn status(&self, path: &str, located: bool) -> Result<StatusReply> {
        let Some(row) = self.namespace.find(self.actor, path)? else {
            return Ok(StatusReply { fs: None });
        };
        let locations = (located && !self.namespace.is_directory(row))
            .then(|| self.open(row, (0, u64::MAX)))
            .transpose()?;
        Ok(StatusReply { fs: Some(FileStatus { locations, ..self.namespace.status(row) }) })
    }

    fn locations(&self, request: &GetBlockLocations) -> Result<LocationsReply> {
        if request.offset.cast_signed() < 0 || request.length.cast_signed() < 0 {
            return Err(Class::ILLEGAL_ARGUMENT.with(format_args!(
                "Negative offset or length is not supported. File: {}",
                request.src
            )));
        }
        // As in Hadoop, a missing file is reported before a denial.
        let look_up = |actor| self.namespace.look_up_file(actor, &request.src);
        let file =
            look_up(self.actor).or_else(|denial| look_up(Actor::NAMENODE).and(Err(denial)))?;
        Ok(LocationsReply { locations: Some(self.open(file, (request.offset, request.length))?) })
    }

    fn listing(&self, request: &GetListing) -> Result<EncodedListing> {
        let Some(row) = self.namespace.look_up(self.actor, &request.src)?.found() else {
            return Ok(EncodedListing { dir_list: None });
        };
        let locate = |row| {
            (request.need_location && !self.namespace.is_directory(row))
                .then(|| self.locate(row, (0, u64::MAX)))
        };
        if !self.namespace.is_directory(row) {
            let status = FileStatus { locations: locate(row), ..self.namespace.status(row) };
            let listing = Listing { partial_listing: vec![status], remaining_entries: 0 };
            return Ok(EncodedListing { dir_list: Some(listing.encode_to_vec()) });
        }
        let (children, mut left) = self.namespace.list(self.actor, row, &request.start_after)?;
        let (limit, mut entry, mut replicas) =
            (self.shell.settings.list_limit, FileStatus::default(), 0);
        let mut page = Vec::with_capacity(left.min(limit) * USUAL_ENTRY_BYTES);
        for child in children.take(limit) {
            entry = self.namespace.entry(child, entry);
            entry.locations = locate(child);
            page.push(ENTRY_KEY);
            entry.encode_length_delimited(&mut page).expect("a vector has room");
            left -= 1;
            let blocks = entry.locations.iter().flat_map(|all| &all.blocks);
            replicas += blocks.map(|block| block.locs.len().max(1)).sum::<usize>();
            if replicas >= limit {
                break;
            }
        }
        let end = Listing { partial_listing: Vec::new(), remaining_entries: left as u32 };
        end.encode(&mut page).expect("a vector has room");
        Ok(EncodedListing { dir_list: Some(page) })
    }
}
