//! The configuration, read and checked once.

use std::time::Duration;

use howdah_conf::{ConfError, Configuration};
use howdah_hdfs_protocol::checksum::Checksum;
use howdah_hdfs_protocol::keys as shared;

use crate::write::{Replacement, When};
use crate::{ChecksumMode, keys};

/// With a CRC for every byte, a packet of this size is still within the protocol's limit.
const MAX_PACKET_DATA_BYTES: u64 = 2 << 20;
/// Longer times are cut to this, so that they can be added to a clock.
const FOR_EVER: Duration = Duration::from_secs(1 << 28);

pub(crate) struct Settings {
    pub replication: u16,
    pub block_bytes: u64,
    pub umask: u32,
    pub checksum: Checksum,
    pub checksum_mode: ChecksumMode,
    pub packet_bytes: usize,
    pub packets_in_flight: usize,
    pub drop_behind: Option<bool>,
    pub replacement: Replacement,
    pub use_hostname: bool,
    pub socket_timeout: Duration,
    pub retry_time: Duration,
    pub read_retries: u32,
    pub read_retry_step: Duration,
}

impl Settings {
    pub fn new(conf: &Configuration) -> Result<Self, ConfError> {
        let when = match conf.get(&keys::REPLACE_POLICY)?.trim().to_uppercase().as_str() {
            _ if !conf.get(&keys::REPLACE_ENABLE)? => When::Never,
            "NEVER" => When::Never,
            "DEFAULT" => When::Default,
            "ALWAYS" => When::Always,
            _ => return Err(conf.reject(&keys::REPLACE_POLICY, "DEFAULT, ALWAYS or NEVER")),
        };
        let checksum_mode = match conf.get(&keys::CHECKSUM_MODE)?.trim().to_uppercase().as_str() {
            "MD5MD5CRC" => ChecksumMode::Md5Md5Crc,
            "COMPOSITE_CRC" => ChecksumMode::CompositeCrc,
            _ => return Err(conf.reject(&keys::CHECKSUM_MODE, "MD5MD5CRC or COMPOSITE_CRC")),
        };
        let replication = u16::try_from(conf.get(&shared::REPLICATION)?);
        let socket_timeout =
            Some(conf.get(&shared::SOCKET_TIMEOUT)?).filter(|time| !time.is_zero());
        Ok(Self {
            replication: replication
                .map_err(|_| conf.reject(&shared::REPLICATION, "a small number, such as 3"))?,
            block_bytes: conf.get(&shared::BLOCK_SIZE)?.0,
            umask: howdah_fs::Mode::umask(conf)?.0.into(),
            checksum: Checksum::configured(conf)?,
            checksum_mode,
            packet_bytes: conf.get(&keys::PACKET_SIZE)?.0.min(MAX_PACKET_DATA_BYTES) as usize,
            packets_in_flight: conf.get(&keys::PACKETS_IN_FLIGHT)?.get(),
            drop_behind: conf.get_if_set(&keys::DROP_BEHIND_WRITES)?,
            replacement: Replacement {
                when,
                best_effort: conf.get(&keys::REPLACE_BEST_EFFORT)?,
                min_replication: conf.get(&keys::REPLACE_MIN_REPLICATION)?,
            },
            use_hostname: conf.get(&keys::USE_HOSTNAME)?,
            socket_timeout: socket_timeout.unwrap_or(FOR_EVER).min(FOR_EVER),
            retry_time: conf.get(&keys::RETRY_TIME)?.min(FOR_EVER),
            read_retries: conf.get(&keys::READ_RETRIES)?,
            read_retry_step: conf.get(&keys::READ_RETRY_STEP)?.min(FOR_EVER),
        })
    }

    /// Each node of a pipeline gives the next a little less time, so that the right one is blamed.
    pub fn pipeline_timeout(&self, nodes: usize) -> Duration {
        self.socket_timeout + Duration::from_secs(5 * nodes as u64)
    }
}
