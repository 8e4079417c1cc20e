//! What HDFS says on the wire, for clients and servers alike.
//!
//! [`proto`] has the messages; each request there knows its method. [`transfer`] frames the
//! requests and packets that carry blocks, and [`checksum`] covers their bytes.

pub mod checksum;
pub mod exceptions;
pub mod keys;
mod name_service;
pub mod transfer;

pub use name_service::{Member, NameService};

/// The messages, generated from the files in `proto/`.
#[allow(missing_docs, clippy::enum_variant_names)]
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/hdfs.rs"));
}

/// The bits of [`proto::Create::create_flag`] and [`proto::Append::flag`].
#[allow(missing_docs)]
pub mod create_flags {
    pub const CREATE: u32 = 1;
    pub const OVERWRITE: u32 = 2;
    pub const APPEND: u32 = 4;
    pub const NEW_BLOCK: u32 = 32;
}

/// The bits of [`proto::FileStatus::flags`].
#[allow(missing_docs)]
pub mod status_flags {
    pub const HAS_ACL: u32 = 1;
    pub const ENCRYPTED: u32 = 2;
    pub const ERASURE_CODED: u32 = 4;
}

/// The bits of [`proto::SetXattr::flag`].
#[allow(missing_docs)]
pub mod xattr_flags {
    pub const CREATE: u32 = 1;
    pub const REPLACE: u32 = 2;
}

impl proto::DatanodeId {
    /// Its port for blocks, as `ip:port`. Pipelines name a bad node so.
    pub fn transfer_address(&self) -> String {
        format!("{}:{}", self.ip_addr, self.xfer_port)
    }

    /// Its port for RPC, as `ip:port`.
    pub fn rpc_address(&self) -> String {
        format!("{}:{}", self.ip_addr, self.ipc_port)
    }

    /// Of a block's equally near nodes, the one with the most caches it and is read first.
    pub fn affinity(&self, block_id: u64) -> u64 {
        let node = u64::from(crc_fast::crc32_iscsi(self.datanode_uuid.as_bytes()));
        fastrand::Rng::with_seed(node << 32 ^ block_id).u64(..)
    }
}

/// As Hadoop prints it: `POOL:blk_ID_STAMP`.
impl std::fmt::Display for proto::ExtendedBlock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:blk_{}_{}", self.pool_id, self.block_id.cast_signed(), self.generation_stamp)
    }
}
