//! The configuration keys of aggregated logs.

howdah_conf::keys! {
    /// Whether nodes gather an application's logs in the file system when it ends.
    ENABLED: bool = "yarn.log-aggregation-enable", default "true";
    /// The folder under which they are gathered.
    ROOT: String = "yarn.nodemanager.remote-app-log-dir", default "/tmp/logs";
    /// Part of the name of each user's folder there.
    SUFFIX: String = "yarn.nodemanager.remote-app-log-dir-suffix", default "logs";
    /// How they are compressed: `none` or `gz`.
    COMPRESSION: String = "yarn.nodemanager.log-aggregation.compression-type", default "none";
}
