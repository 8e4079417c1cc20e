//! The configuration keys that clients and servers of YARN share.

howdah_conf::keys! {
    /// The ResourceManager's host, for each of its addresses that is not set.
    HOST: String = "yarn.resourcemanager.hostname", default "0.0.0.0";
    /// Where the ResourceManager takes applications. The usual port is 8032.
    CLIENT_ADDRESS: String = "yarn.resourcemanager.address", default "";
    /// Where it takes the calls of masters. The usual port is 8030.
    SCHEDULER_ADDRESS: String = "yarn.resourcemanager.scheduler.address", default "";
    /// Where it takes the calls of NodeManagers. The usual port is 8031.
    TRACKER_ADDRESS: String = "yarn.resourcemanager.resource-tracker.address", default "";
    /// Where it takes `rmadmin`. The usual port is 8033.
    ADMIN_ADDRESS: String = "yarn.resourcemanager.admin.address", default "";
    /// Where it serves the web. The usual port is 8088.
    WEB_ADDRESS: String = "yarn.resourcemanager.webapp.address", default "";
    /// Whether there are several ResourceManagers, which clients try in turn.
    HA_ENABLED: bool = "yarn.resourcemanager.ha.enabled", default "false";
    /// Their ids. Each has the keys above, followed by `.ID`.
    HA_IDS: Vec<String> = "yarn.resourcemanager.ha.rm-ids", default "";
    /// Where the history server takes the calls of Java jobs' clients.
    HISTORY_ADDRESS: String = "mapreduce.jobhistory.address", default "0.0.0.0:10020";
    /// The folder under which jobs keep their files while they run.
    STAGING_DIR: String = "yarn.app.mapreduce.am.staging-dir", default "/tmp/hadoop-yarn/staging";
}
