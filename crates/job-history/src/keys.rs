//! The configuration keys of the history server.

use std::num::NonZeroUsize;
use std::time::Duration;

howdah_conf::keys! {
    /// The host that the history server listens on, in place of the one in its address.
    BIND_HOST: String = "mapreduce.jobhistory.bind-host", default "";
    /// Where a Java job's master leaves its history. If empty, `history/done_intermediate` in the staging folder.
    INTERMEDIATE_DIR: String = "mapreduce.jobhistory.intermediate-done-dir", default "";
    /// Where the history server keeps it, by date. If empty, `history/done` in the staging folder.
    DONE_DIR: String = "mapreduce.jobhistory.done-dir", default "";
    /// How often history moves from the first of those folders to the second.
    MOVE_INTERVAL: Duration = "mapreduce.jobhistory.move.interval-ms", default "180000";
    /// Whether old history is deleted.
    CLEANER_ENABLED: bool = "mapreduce.jobhistory.cleaner.enable", default "true";
    /// How often the history server looks for old history.
    CLEANER_INTERVAL: Duration = "mapreduce.jobhistory.cleaner.interval-ms", default "86400000";
    /// How long history is kept.
    MAX_AGE: Duration = "mapreduce.jobhistory.max-age-ms", default "604800000";
    /// How many jobs the history server holds in memory.
    CACHED_JOBS: NonZeroUsize = "mapreduce.jobhistory.loadedjobs.cache.size", default "5";
    /// The memory that one job's tasks may take there, at about 1.5 KB each. Of a larger job, only the status and the counters are served.
    MAX_JOB: howdah_conf::Bytes = "howdah.jobhistory.max-job-size", default "64m";
}
