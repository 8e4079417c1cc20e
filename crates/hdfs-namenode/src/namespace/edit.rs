//! The entries of the log: a client's request, with all that the leader knew or decided.
//!
//! This is a stored format. A tag keeps its meaning for ever, and so does what an edit does.

use bytemuck::Zeroable;
use howdah_hdfs_protocol::proto::{self, Identity};
use prost::{Message, Oneof};

use super::acl::AclChange;
use super::attributes::Attributes;
use super::{Actor, Inode, Namespace, ROOT};
use crate::Result;

#[derive(Clone, Message)]
pub(crate) struct Edit {
    #[prost(uint64, tag = 1)]
    pub time_millis: u64,
    #[prost(string, tag = 2)]
    pub user: String,
    #[prost(string, repeated, tag = 3)]
    pub groups: Vec<String>,
    #[prost(bool, tag = 4)]
    pub superuser: bool,
    /// Where a writer is.
    #[prost(string, tag = 5)]
    pub machine: String,
    /// Of a call that must take effect at most once: the client's id, and the call's.
    #[prost(bytes, tag = 6)]
    pub retry_key: Vec<u8>,
    /// A holder whose leases are past their soft limit.
    #[prost(string, optional, tag = 7)]
    pub silent_holder: Option<String>,
    /// The DataNodes for a new block.
    #[prost(string, repeated, tag = 8)]
    pub pipeline: Vec<String>,
    /// `None` if a later release wrote it.
    #[prost(
        oneof = "Op",
        tags = "16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48"
    )]
    pub op: Option<Op>,
}

#[derive(Clone, Oneof)]
pub(crate) enum Op {
    #[prost(message, tag = 16)]
    Mkdirs(proto::Mkdirs),
    #[prost(message, tag = 17)]
    Create(proto::Create),
    #[prost(message, tag = 18)]
    Append(proto::Append),
    #[prost(message, tag = 19)]
    AddBlock(proto::AddBlock),
    #[prost(message, tag = 20)]
    AbandonBlock(proto::AbandonBlock),
    #[prost(message, tag = 21)]
    UpdateBlockForPipeline(proto::UpdateBlockForPipeline),
    #[prost(message, tag = 22)]
    UpdatePipeline(proto::UpdatePipeline),
    #[prost(message, tag = 23)]
    Fsync(proto::Fsync),
    #[prost(message, tag = 24)]
    Complete(proto::Complete),
    #[prost(message, tag = 25)]
    Truncate(proto::Truncate),
    #[prost(message, tag = 26)]
    Concat(proto::Concat),
    #[prost(message, tag = 27)]
    Rename(proto::Rename),
    #[prost(message, tag = 28)]
    Rename2(proto::Rename2),
    #[prost(message, tag = 29)]
    Delete(proto::Delete),
    #[prost(message, tag = 30)]
    SetPermission(proto::SetPermission),
    #[prost(message, tag = 31)]
    SetOwner(proto::SetOwner),
    #[prost(message, tag = 32)]
    SetTimes(proto::SetTimes),
    #[prost(message, tag = 33)]
    SetReplication(proto::SetReplication),
    #[prost(message, tag = 34)]
    SetQuota(proto::SetQuota),
    #[prost(message, tag = 35)]
    SetAcl(proto::SetAcl),
    #[prost(message, tag = 36)]
    ModifyAclEntries(proto::ModifyAclEntries),
    #[prost(message, tag = 37)]
    RemoveAclEntries(proto::RemoveAclEntries),
    #[prost(message, tag = 38)]
    RemoveDefaultAcl(proto::RemoveDefaultAcl),
    #[prost(message, tag = 39)]
    RemoveAcl(proto::RemoveAcl),
    #[prost(message, tag = 40)]
    SetXattr(proto::SetXattr),
    #[prost(message, tag = 41)]
    RemoveXattr(proto::RemoveXattr),
    #[prost(message, tag = 42)]
    RecoverLease(proto::RecoverLease),
    #[prost(message, tag = 43)]
    CommitRecovery(proto::CommitRecovery),
    #[prost(message, tag = 44)]
    Decommission(proto::Decommission),
    #[prost(message, tag = 45)]
    BeginTerm(BeginTerm),
    #[prost(message, tag = 46)]
    ReleaseLease(ReleaseLease),
    #[prost(message, tag = 47)]
    Touch(Touch),
    /// Frees a slice of the deleted trees.
    #[prost(message, tag = 48)]
    Reap(()),
}

/// A leader's first edit. Only the first of all uses the identity and the root's owner.
#[derive(Clone, Message)]
pub(crate) struct BeginTerm {
    #[prost(message, required, tag = 1)]
    pub limits: Limits,
    #[prost(message, required, tag = 2)]
    pub identity: Identity,
    #[prost(string, tag = 3)]
    pub supergroup: String,
}

/// The settings that edits depend on. They are the leader's, so that members cannot differ.
#[derive(Clone, Message)]
pub(crate) struct Limits {
    #[prost(bool, tag = 1)]
    pub permissions: bool,
    #[prost(uint64, tag = 2)]
    pub max_name_bytes: u64,
    #[prost(uint64, tag = 3)]
    pub max_directory_items: u64,
    #[prost(uint64, tag = 4)]
    pub min_block_bytes: u64,
    #[prost(uint64, tag = 5)]
    pub max_blocks_per_file: u64,
    #[prost(uint64, tag = 6)]
    pub min_replication: u64,
    #[prost(uint64, tag = 7)]
    pub max_replication: u64,
    #[prost(uint64, tag = 8)]
    pub max_xattrs: u64,
    #[prost(uint64, tag = 9)]
    pub max_xattr_bytes: u64,
    #[prost(string, repeated, tag = 10)]
    pub protected_directories: Vec<String>,
}

#[derive(Clone, Message)]
pub(crate) struct ReleaseLease {
    #[prost(uint64, tag = 1)]
    pub file_id: u64,
    #[prost(string, tag = 2)]
    pub holder: String,
}

/// A file has been read.
#[derive(Clone, Message)]
pub(crate) struct Touch {
    #[prost(uint64, tag = 1)]
    pub file_id: u64,
}

impl Edit {
    pub fn actor(&self) -> Actor<'_> {
        Actor { name: &self.user, groups: &self.groups, superuser: self.superuser }
    }
}

impl Namespace {
    /// Gives the id of a file that is open, a new generation stamp, or else 1 for yes and 0 for no.
    pub fn apply(&mut self, edit: &Edit, op: &Op) -> Result<u64> {
        let key = edit.retry_key[..].try_into().ok();
        if let Some(earlier) = key.and_then(|key| self.retries.get(&key)) {
            return Ok(earlier);
        }
        let outcome = self.perform(edit, op)?;
        if let Some(key) = key {
            self.retries.insert(key, outcome, edit.time_millis);
        }
        Ok(outcome)
    }

    fn perform(&mut self, edit: &Edit, op: &Op) -> Result<u64> {
        let actor = edit.actor();
        match op {
            Op::Create(request) => {
                return self.create(edit, request).map(|file| self.inode_id(file));
            }
            Op::Append(request) => {
                return self.append(edit, request).map(|file| self.inode_id(file));
            }
            Op::AddBlock(request) => {
                return self.add_block(edit, request).map(|file| self.inode_id(file));
            }
            Op::UpdateBlockForPipeline(request) => {
                return self.update_block(request).map(u64::from);
            }
            Op::Mkdirs(request) => return self.mkdirs(edit, request).map(u64::from),
            Op::Complete(request) => return self.complete(edit, request).map(u64::from),
            Op::Truncate(request) => return self.truncate(edit, request).map(u64::from),
            Op::Rename(request) => return self.rename(edit, request).map(u64::from),
            Op::Delete(request) => return self.delete(edit, request).map(u64::from),
            Op::SetReplication(request) => {
                return self.set_replication(actor, request).map(u64::from);
            }
            Op::RecoverLease(request) => return self.recover_lease(edit, request).map(u64::from),
            Op::ReleaseLease(request) => return self.release_lease(edit, request).map(u64::from),
            Op::AbandonBlock(request) => self.abandon_block(edit, request)?,
            Op::UpdatePipeline(request) => self.update_pipeline(request)?,
            Op::Fsync(request) => self.fsync(edit, request)?,
            Op::Concat(request) => self.concat(edit, request)?,
            Op::Rename2(request) => self.rename2(edit, request)?,
            Op::SetPermission(request) => self.set_permission(actor, request)?,
            Op::SetOwner(request) => self.set_owner(actor, request)?,
            Op::SetTimes(request) => self.set_times(actor, request)?,
            Op::SetQuota(request) => self.set_quota(actor, request)?,
            Op::SetAcl(request) => {
                self.change_acl(actor, &request.src, AclChange::Set, &request.acl_spec)?
            }
            Op::ModifyAclEntries(request) => {
                self.change_acl(actor, &request.src, AclChange::Modify, &request.acl_spec)?
            }
            Op::RemoveAclEntries(request) => {
                self.change_acl(actor, &request.src, AclChange::RemoveEntries, &request.acl_spec)?
            }
            Op::RemoveDefaultAcl(request) => {
                self.change_acl(actor, &request.src, AclChange::RemoveDefault, &[])?
            }
            Op::RemoveAcl(request) => {
                self.change_acl(actor, &request.src, AclChange::RemoveAll, &[])?
            }
            Op::SetXattr(request) => self.set_xattr(actor, request)?,
            Op::RemoveXattr(request) => self.remove_xattr(actor, request)?,
            Op::CommitRecovery(request) => self.commit_recovery(edit, request)?,
            Op::Decommission(request) if request.undo => _ = self.retiring.remove(&request.node),
            Op::Decommission(request) => _ = self.retiring.insert(request.node.clone()),
            Op::BeginTerm(begin) => self.begin_term(edit, begin),
            Op::Touch(touch) => self
                .by_id(touch.file_id)
                .into_iter()
                .for_each(|file| self.inodes[file].accessed_millis = edit.time_millis),
            Op::Reap(()) => self.reap(0),
        }
        Ok(1)
    }

    pub fn has_applied(&self, edit: &Edit) -> bool {
        edit.retry_key[..].try_into().is_ok_and(|key| self.retries.get(&key).is_some())
    }

    pub fn is_formatted(&self) -> bool {
        self.inodes.len() > ROOT
    }

    fn begin_term(&mut self, edit: &Edit, begin: &BeginTerm) {
        if !self.is_formatted() {
            self.identity = begin.identity.clone();
            self.inodes.push(Inode::zeroed());
            let (owner, group) = (edit.user.clone(), begin.supergroup.clone());
            let root = self.new_inode(
                Inode::DIRECTORY,
                Attributes { owner, group, mode: 0o755, ..Attributes::default() },
                0,
            );
            assert_eq!(root, ROOT, "the root is the first inode");
            self.directory_mut(ROOT).quotas[0] = i64::MAX;
        }
        self.limits = begin.limits.clone();
        self.retries.pin(edit.time_millis);
        self.stamps.begin_term(edit.time_millis);
    }
}
