//! The configuration keys of every daemon's process.

use howdah_conf::Bytes;

howdah_conf::keys! {
    /// The folder that the configuration was read from. Howdah sets it.
    CONF_DIR: String = "howdah.conf.dir", default "";
    /// The folder for `logs` and `pids`. It outranks `HADOOP_PID_DIR`, but not `HADOOP_LOG_DIR`. Without it, `howdah` under `XDG_DATA_HOME` or `~/.local/share`.
    HOME: String = "howdah.daemon.home", default "";
    /// Stands in the names of a daemon's log and pid file, to tell it from others on its machine. The same key followed by a role, such as `.resourcemanager`, outranks it. Without either, `HADOOP_IDENT_STRING`, else the user's name.
    IDENT: String = "howdah.daemon.ident", default "";
    /// How many threads serve a daemon's calls. With 0, one for every two cores, up to 8.
    THREADS: usize = "howdah.daemon.threads", default "0";
    /// Every so many minutes, the active NameNode makes a checkpoint of each user's trash, and deletes those that have expired. With 0, or more than `fs.trash.interval`, that.
    TRASH_CHECKPOINT: f64 = "fs.trash.checkpoint.interval", default "0";
    /// The size at which a log is set aside, and a new one begun.
    LOG_SIZE: Bytes = "howdah.log.max-size", default "64m";
    /// How many of those are kept for each log, up to 1,000.
    LOG_BACKUPS: usize = "howdah.log.max-backups", default "10";
}
