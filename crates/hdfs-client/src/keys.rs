//! The configuration keys that only the client of HDFS reads.

use std::num::NonZeroUsize;
use std::time::Duration;

use howdah_conf::Bytes;

howdah_conf::keys! {
    /// How long a call waits for a NameNode that is restarting, failing over or not ready.
    RETRY_TIME: Duration = "howdah.hdfs.client.retry-time", default "60s";
    /// The folder that holds each user's home folder, where relative paths start.
    HOME_PREFIX: String = "dfs.user.home.dir.prefix", default "/user";
    /// Whether to reach DataNodes by their host names instead of their IP addresses.
    USE_HOSTNAME: bool = "dfs.client.use.datanode.hostname", default "false";
    /// The most data in a packet that is written, up to 2m.
    PACKET_SIZE: Bytes = "dfs.client-write-packet-size", default "512k", formerly "dfs.write.packet.size";
    /// How many packets a writer may hold that are not yet acknowledged.
    PACKETS_IN_FLIGHT: NonZeroUsize = "dfs.client.write.max-packets-in-flight", default "16";
    /// Whether DataNodes drop what is written from their page caches. If it is not set, they decide.
    DROP_BEHIND_WRITES: bool = "dfs.client.cache.drop.behind.writes", default "false";
    /// Whether a writer ever replaces a DataNode that drops out of its pipeline.
    REPLACE_ENABLE: bool = "dfs.client.block.write.replace-datanode-on-failure.enable", default "true";
    /// When it does: `NEVER`, `ALWAYS` or `DEFAULT`. That is with a replication of 3 or more, if half the nodes are gone or the file was flushed or appended to.
    REPLACE_POLICY: String = "dfs.client.block.write.replace-datanode-on-failure.policy", default "DEFAULT";
    /// Whether a writer goes on with the nodes it has when a replacement fails.
    REPLACE_BEST_EFFORT: bool = "dfs.client.block.write.replace-datanode-on-failure.best-effort", default "false";
    /// With this many nodes left, a writer goes on when there is no spare one. With 0, it fails.
    REPLACE_MIN_REPLICATION: usize = "dfs.client.block.write.replace-datanode-on-failure.min-replication", default "0";
    /// How often a reader asks again where a block is, after every replica has failed.
    READ_RETRIES: u32 = "dfs.client.max.block.acquire.failures", default "3";
    /// About how much longer it waits before each of those tries. The first is at once.
    READ_RETRY_STEP: Duration = "dfs.client.retry.window.base", default "3000";
    /// The kind of file checksum: `MD5MD5CRC`, or `COMPOSITE_CRC`, which does not depend on the block size.
    CHECKSUM_MODE: String = "dfs.checksum.combine.mode", default "MD5MD5CRC";
}
