//! The configuration keys of the NameNode.

use std::time::Duration;

use howdah_conf::Bytes;

howdah_conf::keys! {
    /// The one folder for the log and images. Without it, `howdah/dfs/name` under `$XDG_DATA_HOME` or `~/.local/share`.
    NAME_DIR: Vec<String> = "dfs.namenode.name.dir", default "", formerly "dfs.name.dir";
    /// Which member of its name service this NameNode is. Without it, the one whose host is this machine.
    MEMBER_ID: String = "dfs.ha.namenode.id", default "";
    /// The host to take calls on, in place of the one that clients name.
    RPC_BIND_HOST: String = "dfs.namenode.rpc-bind-host", default "";
    /// How much the log grows before an image is written; or an eighth of the last image, if that is more. More makes a start slower, and less costs more writing.
    IMAGE_AFTER: Bytes = "howdah.namenode.image.after", default "128m";
    /// The memory that the namespace may take. At it, new files are refused. `HADOOP_HEAPSIZE_MAX` sets it. With 0, 60% of the machine's.
    MEMORY: Bytes = "howdah.namenode.memory", default "0";
    /// Whether each call that names a path is logged.
    AUDIT: bool = "howdah.namenode.audit", default "true";
    /// Whether modes and ACLs are enforced.
    PERMISSIONS: bool = "dfs.permissions.enabled", default "true", formerly "dfs.permissions";
    /// The group whose members are superusers, as is the user who started the NameNode.
    SUPERGROUP: String = "dfs.permissions.superusergroup", default "supergroup", formerly "dfs.permissions.supergroup";
    /// Directories that cannot be deleted or renamed while they hold anything.
    PROTECTED: Vec<String> = "fs.protected.directories", default "";
    /// The longest name of a file, in bytes, up to 8,192. With 0, that.
    MAX_NAME: usize = "dfs.namenode.fs-limits.max-component-length", default "255";
    /// The most entries in one directory.
    MAX_ITEMS: usize = "dfs.namenode.fs-limits.max-directory-items", default "1048576";
    /// The smallest block size.
    MIN_BLOCK: Bytes = "dfs.namenode.fs-limits.min-block-size", default "1m";
    /// The most blocks in one file.
    MAX_BLOCKS: usize = "dfs.namenode.fs-limits.max-blocks-per-file", default "10000";
    /// The most extended attributes on one file.
    MAX_XATTRS: usize = "dfs.namenode.fs-limits.max-xattrs-per-inode", default "32";
    /// The largest extended attribute, name and value together.
    MAX_XATTR: Bytes = "dfs.namenode.fs-limits.max-xattr-size", default "16384";
    /// How many replicas a block must have before its file is closed.
    MIN_REPLICATION: usize = "dfs.namenode.replication.min", default "1", formerly "dfs.replication.min";
    /// The highest replication, up to 512.
    MAX_REPLICATION: usize = "dfs.replication.max", default "512";
    /// The most entries in one page of a listing.
    LIST_LIMIT: std::num::NonZeroUsize = "dfs.ls.limit", default "1000";
    /// A read updates a file's access time once that is this old. With 0, never.
    ACCESS_TIME_PRECISION: Duration = "dfs.namenode.accesstime.precision", default "3600000", formerly "dfs.access.time.precision";
    /// How long a writer may be silent before another may take its file.
    LEASE_SOFT_LIMIT: Duration = "howdah.namenode.lease.soft-limit", default "60s";
    /// How many seconds a writer may be silent before its files are closed.
    LEASE_HARD_LIMIT_SECS: usize = "dfs.namenode.lease-hard-limit-sec", default "1200";
    /// A DataNode is dead after a silence of twice this, and 30 seconds more.
    RECHECK_INTERVAL: Duration = "dfs.namenode.heartbeat.recheck-interval", default "300000", formerly "heartbeat.recheck.interval";
    /// In place of that, the silence after which a DataNode is dead. With 0, it is not used.
    DEAD_AFTER: Duration = "howdah.namenode.datanode.dead-after", default "0";
    /// After this silence, a DataNode is read from last, and written to only if no other can be.
    STALE_AFTER: Duration = "dfs.namenode.stale.datanode.interval", default "30000";
    /// The share of blocks that must be reported before a start leaves safe mode.
    SAFE_MODE_THRESHOLD: f64 = "dfs.namenode.safemode.threshold-pct", default "0.999", formerly "dfs.safemode.threshold.pct";
    /// How many DataNodes must be there before a start leaves safe mode.
    SAFE_MODE_NODES: usize = "dfs.namenode.safemode.min.datanodes", default "0";
    /// How long safe mode then waits for the last blocks, if any are missing. Nothing is copied for as long after a start.
    SAFE_MODE_EXTENSION: Duration = "dfs.namenode.safemode.extension", default "30000", formerly "dfs.safemode.extension";
    /// A file of the hosts that may be DataNodes. Without it, all may.
    HOSTS: String = "dfs.hosts", default "";
    /// A file of the hosts to decommission.
    HOSTS_EXCLUDE: String = "dfs.hosts.exclude", default "";
}
