//! The configuration keys of the ResourceManager. Those of queues are in the manual's page on them.

use std::num::NonZeroUsize;
use std::time::Duration;

howdah_conf::keys! {
    /// The folder for the ResourceManager's log and images. Without it, `howdah/yarn/resourcemanager` under `$XDG_DATA_HOME` or `~/.local/share`.
    DIR: String = "howdah.resourcemanager.dir", default "";
    /// Which of `yarn.resourcemanager.ha.rm-ids` this one is. Without it, the one whose host is this machine.
    MEMBER_ID: String = "yarn.resourcemanager.ha.id", default "";
    /// The host to take calls on, in place of the one that clients name.
    BIND_HOST: String = "yarn.resourcemanager.bind-host", default "";
    /// The least memory of a container, in MiB. Every container gets a multiple of it.
    MIN_MEMORY: NonZeroUsize = "yarn.scheduler.minimum-allocation-mb", default "128";
    /// The fewest cores of a container.
    MIN_CORES: NonZeroUsize = "yarn.scheduler.minimum-allocation-vcores", default "1";
    /// The most memory of a container, in MiB. With 0, that of the largest node.
    MAX_MEMORY: u32 = "yarn.scheduler.maximum-allocation-mb", default "0";
    /// The most cores of a container. With 0, those of the largest node.
    MAX_CORES: u32 = "yarn.scheduler.maximum-allocation-vcores", default "0";
    /// Up to six resources to count beside memory and cores. `yarn.resource-types.NAME.units` gives one a unit, and `yarn.resource-types.NAME.maximum-allocation` a limit for each container.
    RESOURCE_TYPES: Vec<String> = "yarn.resource-types", default "";
    /// With Hadoop's `DefaultResourceCalculator`, cores are not counted.
    CALCULATOR: String = "yarn.scheduler.capacity.resource-calculator", default "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
    /// Any scheduler but Hadoop's `CapacityScheduler` stops the start, as its files would not be read.
    SCHEDULER: String = "yarn.resourcemanager.scheduler.class", default "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler";
    /// Whether containers are taken back from those who have more than their share.
    PREEMPTION: bool = "yarn.resourcemanager.scheduler.monitor.enable", default "true";
    /// How long a master has to hand back a container before it is killed.
    PREEMPTION_GRACE: Duration = "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", default "15000";
    /// Whether opportunistic containers are granted. If not, requests for them get guaranteed ones.
    OPPORTUNISTIC: bool = "yarn.resourcemanager.opportunistic-container-allocation.enabled", default "true";
    /// The highest priority of an application. A higher one is lowered to it.
    MAX_PRIORITY: u32 = "yarn.cluster.max-application-priority", default "2147483647";
    /// How often an application's master may fail, if the application does not say.
    ATTEMPTS: NonZeroUsize = "yarn.resourcemanager.am.max-attempts", default "2";
    /// The most that an application may ask for. With 0, the same as `yarn.resourcemanager.am.max-attempts`.
    MAX_ATTEMPTS: usize = "yarn.resourcemanager.am.global.max-attempts", default "0";
    /// How long a master may be silent before it counts as failed.
    MASTER_EXPIRY: Duration = "yarn.am.liveness-monitor.expiry-interval-ms", default "900000";
    /// How long a node may be silent before it counts as lost, with its containers.
    NODE_EXPIRY: Duration = "yarn.nm.liveness-monitor.expiry-interval-ms", default "60000";
    /// How often an idle node reports. Changes are reported at once.
    HEARTBEAT: Duration = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", default "1000";
    /// How long a container may be left unstarted before it is taken back.
    START_EXPIRY: Duration = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", default "600000";
    /// After a restart, the longest that nothing is granted while nodes come back.
    RECOVERY_WAIT: Duration = "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", default "10000";
    /// How many ended applications are remembered.
    HISTORY: NonZeroUsize = "yarn.resourcemanager.max-completed-applications", default "1000";
    /// A file of the hosts that may be NodeManagers. Without it, all may.
    INCLUDE: String = "yarn.resourcemanager.nodes.include-path", default "";
    /// A file of the hosts to decommission.
    EXCLUDE: String = "yarn.resourcemanager.nodes.exclude-path", default "";
    /// How many seconds a graceful decommission waits for a node's work. With -1, for ever.
    DECOMMISSION_SECONDS: i64 = "yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs", default "3600";
}
