//! The configuration keys of the NodeManager.

use std::num::NonZeroUsize;
use std::time::Duration;

howdah_conf::keys! {
    /// The node's name. Without it, `localhost` if the node listens on loopback, and else the machine's name.
    HOST: String = "yarn.nodemanager.hostname", default "";
    /// Where the node's three ports listen, if that is not the host in their addresses.
    BIND_HOST: String = "yarn.nodemanager.bind-host", default "";
    /// Where the node takes the calls of masters. Without it, or with port 0, a free port, which it keeps across restarts.
    ADDRESS: String = "yarn.nodemanager.address", default "";
    /// Where it serves the web. The usual port is 8042.
    WEB_ADDRESS: String = "yarn.nodemanager.webapp.address", default "";
    /// The folders for containers' files, one on each disk. Without it, `howdah/yarn/local` under `XDG_DATA_HOME` or `~/.local/share`.
    LOCAL_DIRS: Vec<String> = "yarn.nodemanager.local-dirs", default "";
    /// The folders for containers' logs. Without it, `howdah/yarn/logs` there.
    LOG_DIRS: Vec<String> = "yarn.nodemanager.log-dirs", default "";
    /// The folder for what a restart needs. Without it, `howdah/yarn/recovery` there.
    RECOVERY_DIR: String = "yarn.nodemanager.recovery.dir", default "";
    /// Whether a node that is told to stop leaves its containers running, to take them up when it starts again.
    SUPERVISED: bool = "yarn.nodemanager.recovery.supervised", default "false";
    /// The memory for containers, in MiB. With -1, four fifths of the machine's. A named resource is given as `yarn.nodemanager.resource-type.NAME`.
    MEMORY_MIB: i64 = "yarn.nodemanager.resource.memory-mb", default "-1";
    /// The cores for containers. With -1, the machine's.
    VCORES: i64 = "yarn.nodemanager.resource.cpu-vcores", default "-1";
    /// How many opportunistic containers may wait on the node.
    MAX_QUEUED: u32 = "yarn.nodemanager.opportunistic-containers-max-queue-length", default "10";
    /// Whether a container is stopped when its resident memory passes its size.
    CHECK_MEMORY: bool = "yarn.nodemanager.pmem-check-enabled", default "true";
    /// How often containers' memory is measured.
    MONITOR_INTERVAL: Duration = "yarn.nodemanager.container-monitor.interval-ms", default "1000";
    /// A cgroup (version 2) under which each container gets its own. Without it, the parent of the node's own cgroup, if systemd has delegated that.
    CGROUP: String = "howdah.nodemanager.cgroup", default "";
    /// How containers are run. Any other value asks for isolation that Howdah does not give, and stops the start.
    EXECUTOR: String = "yarn.nodemanager.container-executor.class", default "org.apache.hadoop.yarn.server.nodemanager.DefaultContainerExecutor";
    /// The time from SIGTERM to SIGKILL when a container is stopped.
    GRACE: Duration = "yarn.nodemanager.sleep-delay-before-sigkill.ms", default "250";
    /// The variables that containers inherit from the node.
    WHITELIST: Vec<String> = "yarn.nodemanager.env-whitelist", default "JAVA_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_CONF_DIR,CLASSPATH_PREPEND_DISTCACHE,HADOOP_YARN_HOME,HADOOP_HOME,HADOOP_MAPRED_HOME,PATH,LANG,TZ";
    /// Variables that every container gets, each as `NAME=value`.
    ADMIN_ENVIRONMENT: Vec<String> = "yarn.nodemanager.admin-env", default "";
    /// What containers get as `HOME`.
    HOME: String = "yarn.nodemanager.user-home-dir", default "/home/";
    /// How much of the end of a failed container's standard error is in its diagnostics.
    STDERR_TAIL_BYTES: u32 = "yarn.nodemanager.container.stderr.tail.bytes", default "4096";
    /// The size, in MiB, above which cached files that no container uses are deleted, the longest unused first.
    CACHE_MIB: u32 = "yarn.nodemanager.localizer.cache.target-size-mb", default "10240";
    /// How many files the node fetches at once.
    FETCHERS: NonZeroUsize = "yarn.nodemanager.localizer.fetch.thread-count", default "8";
    /// How often the local and log folders are tried.
    DISK_INTERVAL: Duration = "yarn.nodemanager.disk-health-checker.interval-ms", default "10000";
    /// A disk with fewer MiB free gets no new containers.
    MIN_FREE_MIB: u32 = "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb", default "256";
    /// Nor does one that is fuller than this.
    MAX_USED_PERCENT: f64 = "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", default "100";
    /// The node is unhealthy if less than this part of its local folders, or of its log folders, is usable.
    MIN_HEALTHY_DISKS: f64 = "yarn.nodemanager.disk-health-checker.min-healthy-disks", default "0.25";
    /// How long the node keeps logs that were not aggregated, in seconds. With -1, for ever.
    LOCAL_RETENTION_SECS: i64 = "yarn.nodemanager.log.retain-seconds", default "604800";
    /// How long aggregated logs are kept, in seconds. With -1, for ever.
    RETENTION_SECS: i64 = "yarn.log-aggregation.retain-seconds", default "-1";
    /// The node's services: `mapreduce_shuffle`, or none.
    SERVICES: Vec<String> = "yarn.nodemanager.aux-services", default "mapreduce_shuffle";
    /// Where the node serves map output. With 0, a free port, which it keeps across restarts.
    SHUFFLE_PORT: u32 = "mapreduce.shuffle.port", default "13562";
    /// Whether the shuffle keeps a connection open even if the reducer does not ask.
    KEEP_ALIVE: bool = "mapreduce.shuffle.connection-keep-alive.enable", default "false";
    /// How long it keeps an idle one, in seconds.
    KEEP_ALIVE_SECS: u32 = "mapreduce.shuffle.connection-keep-alive.timeout", default "5";
}
