//! The configuration keys of jobs.

use std::num::NonZeroUsize;
use std::time::Duration;

use howdah_conf::Bytes;

howdah_conf::keys! {
    /// Where tasks run: `local` is threads in this process, and `yarn` is containers on the cluster.
    FRAMEWORK: String = "mapreduce.framework.name", default "local";
    /// The name that progress and errors give the job. Without it, the job's own.
    JOB_NAME: String = "mapreduce.job.name", default "", formerly "mapred.job.name";
    /// How many reducers, and so output files, the job has. With 0, the mappers write the output. At most 100,000.
    REDUCES: usize = "mapreduce.job.reduces", default "1", formerly "mapred.reduce.tasks";
    /// A wish for at least this many splits of each input.
    MAPS: NonZeroUsize = "mapreduce.job.maps", default "1", formerly "mapred.map.tasks";
    /// How many threads run tasks. With 0, one for each core.
    THREADS: usize = "howdah.mapreduce.threads", default "0";
    /// How many map tasks run at once. With 0, one for each thread.
    MAP_SLOTS: usize = "mapreduce.local.map.tasks.maximum", default "0";
    /// How many reduce tasks run at once. With 0, one for each thread.
    REDUCE_SLOTS: usize = "mapreduce.local.reduce.tasks.maximum", default "0";
    /// The memory for sorting, combining and holding map output, at least 64k. The rest is spilled. With 0, half of the machine's memory, or on YARN 60% of the container's.
    MEMORY: Bytes = "howdah.mapreduce.memory", default "0";
    /// The longest record that a job may read or emit, at most 1g. A longer one fails the job.
    MAX_RECORD: Bytes = "howdah.mapreduce.record.maxsize", default "128m",
        formerly "mapreduce.input.linerecordreader.line.maxlength", formerly "mapred.linerecordreader.maxlength";
    /// How often a map task is tried before the job fails.
    MAP_MAX_ATTEMPTS: NonZeroUsize = "mapreduce.map.maxattempts", default "4", formerly "mapred.map.max.attempts";
    /// How often a reduce task is tried before the job fails.
    REDUCE_MAX_ATTEMPTS: NonZeroUsize = "mapreduce.reduce.maxattempts", default "4", formerly "mapred.reduce.max.attempts";
    /// An attempt fails when it has read, written and reported nothing for this long. With 0, never.
    TASK_TIMEOUT: Duration = "mapreduce.task.timeout", default "600000", formerly "mapred.task.timeout";
    /// Whether a straggling map task is duplicated.
    MAP_SPECULATIVE: bool = "mapreduce.map.speculative", default "true", formerly "mapred.map.tasks.speculative.execution";
    /// Whether a straggling reduce task is duplicated.
    REDUCE_SPECULATIVE: bool = "mapreduce.reduce.speculative", default "false", formerly "mapred.reduce.tasks.speculative.execution";
    /// How long an attempt runs before it may be duplicated.
    SPECULATIVE_MIN_RUNTIME: Duration = "howdah.mapreduce.speculative.min-runtime", default "5s";
    /// Declares that tasks act on the world outside their output. This turns off speculation and the combiner guard.
    SIDE_EFFECTS: bool = "howdah.mapreduce.side-effects", default "false";
    /// Whether the combiner is tried on a sample before it is trusted.
    COMBINER_GUARD: bool = "howdah.mapreduce.combiner.guard", default "true";
    /// Whether progress, counters and warnings go to standard error.
    REPORT: bool = "howdah.mapreduce.report", default "true";
    /// Whether reports have the time, level and class of Hadoop's log lines. On when the executable has one of Hadoop's names.
    HADOOP_LOG_LINES: bool = "howdah.log.hadoop-lines", default "false";
    /// How many counters of its own a task may have.
    MAX_COUNTERS: usize = "mapreduce.job.counters.max", default "120", formerly "mapreduce.job.counters.limit";
    /// Side files, each `path` or `path#name`, as `-files` gives them.
    CACHE_FILES: Vec<String> = "mapreduce.job.cache.files", default "", formerly "mapred.cache.files";
    /// Archives to unpack as side files (zip, jar, tar, tar.gz, tgz), as `-archives` gives them.
    CACHE_ARCHIVES: Vec<String> = "mapreduce.job.cache.archives", default "", formerly "mapred.cache.archives";

    /// The queue that takes the job.
    QUEUE: String = "mapreduce.job.queuename", default "default", formerly "mapred.job.queue.name";
    /// The job's priority in its queue: a number, or `VERY_LOW` to `VERY_HIGH`. Without it, the queue's.
    PRIORITY: String = "mapreduce.job.priority", default "", formerly "mapred.job.priority";
    /// Tags for the job's application.
    TAGS: Vec<String> = "mapreduce.job.tags", default "";
    /// The label of the nodes that the job runs on.
    NODE_LABEL: String = "mapreduce.job.node-label-expression", default "";
    /// The executable that is shipped to the cluster. Without it, the one that runs. It must be a build of the same program.
    EXECUTABLE: String = "howdah.mapreduce.executable", default "";
    /// The memory of a worker's container, in MiB. Workers run maps and reduces, so the larger of this and the next counts.
    MAP_MEMORY_MIB: NonZeroUsize = "mapreduce.map.memory.mb", default "1024", formerly "mapred.job.map.memory.mb";
    /// The same for reduces.
    REDUCE_MEMORY_MIB: NonZeroUsize = "mapreduce.reduce.memory.mb", default "1024", formerly "mapred.job.reduce.memory.mb";
    /// The cores of a worker's container. The larger of this and the next counts.
    MAP_VCORES: NonZeroUsize = "mapreduce.map.cpu.vcores", default "1";
    /// The same for reduces, each of which has a thread for each core.
    REDUCE_VCORES: NonZeroUsize = "mapreduce.reduce.cpu.vcores", default "1";
    /// The memory of the master's container, in MiB. A master that runs its job itself is at least as large as a worker.
    MASTER_MEMORY_MIB: NonZeroUsize = "yarn.app.mapreduce.am.resource.mb", default "512";
    /// How many masters a job may have, one after another.
    MASTER_MAX_ATTEMPTS: NonZeroUsize = "mapreduce.am.max-attempts", default "2";
    /// How many map tasks run at once on the cluster. With 0, no limit.
    RUNNING_MAPS: usize = "mapreduce.job.running.map.limit", default "0";
    /// How many reduce tasks run at once on the cluster. With 0, no limit.
    RUNNING_REDUCES: usize = "mapreduce.job.running.reduce.limit", default "0";
    /// Whether a job within the next three limits runs inside its master.
    UBER: bool = "mapreduce.job.ubertask.enable", default "true";
    /// The most splits of such a job.
    UBER_MAX_MAPS: usize = "mapreduce.job.ubertask.maxmaps", default "9";
    /// The most reducers of such a job.
    UBER_MAX_REDUCES: usize = "mapreduce.job.ubertask.maxreduces", default "1";
    /// The most input of such a job.
    UBER_MAX_BYTES: Bytes = "mapreduce.job.ubertask.maxbytes", default "16m";
    /// Whether a job that must wait for containers also asks for opportunistic ones.
    OPPORTUNISTIC: bool = "howdah.mapreduce.opportunistic", default "true";
    /// Whether map output is compressed on a cluster. The codec is always LZ4.
    COMPRESS_MAP_OUTPUT: bool = "mapreduce.map.output.compress", default "true", formerly "mapred.compress.map.output";
    /// How long a reducer tries a node before the map output there is made again.
    FETCH_PATIENCE: Duration = "mapreduce.reduce.shuffle.fetch.retry.timeout-ms", default "30000";

    /// The smallest split that a file is cut into.
    SPLIT_MIN: Bytes = "mapreduce.input.fileinputformat.split.minsize", default "0", formerly "mapred.min.split.size";
    /// The largest split that a file is cut into. With 0, the file's block size.
    SPLIT_MAX: Bytes = "mapreduce.input.fileinputformat.split.maxsize", default "0", formerly "mapred.max.split.size";
    /// Whether folders inside an input folder are read.
    RECURSIVE: bool = "mapreduce.input.fileinputformat.input.dir.recursive", default "false", formerly "mapred.input.dir.recursive";
    /// Whether folders inside an input folder are skipped, rather than refused, when they are not read.
    IGNORE_SUBFOLDERS: bool = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", default "false";
    /// What ends a line. Without it, any of LF, CR and CRLF.
    RECORD_DELIMITER: String = "textinputformat.record.delimiter", default "";
    /// What parts the key from the value in key-value lines.
    KEY_VALUE_SEPARATOR: String = "mapreduce.input.keyvaluelinerecordreader.key.value.separator", default "\t",
        formerly "key.value.separator.in.input.line";
    /// The lines in each split of Streaming's `NLineInputFormat`.
    LINES_PER_MAP: NonZeroUsize = "mapreduce.input.lineinputformat.linespermap", default "1",
        formerly "mapred.line.input.format.linespermap";
    /// The length of each record of Streaming's `FixedLengthInputFormat`.
    FIXED_RECORD_LENGTH: usize = "fixedlengthinputformat.record.length", default "0";

    /// What parts the key from the value in text output.
    OUTPUT_SEPARATOR: String = "mapreduce.output.textoutputformat.separator", default "\t", formerly "mapred.textoutputformat.separator";
    /// Whether the output is compressed.
    COMPRESS: bool = "mapreduce.output.fileoutputformat.compress", default "false", formerly "mapred.output.compress";
    /// The codec for compressed output: Hadoop's class name, or `deflate`, `gzip`, `bzip2`, `zstd`, `snappy` or `lz4`.
    COMPRESS_CODEC: String = "mapreduce.output.fileoutputformat.compress.codec", default "org.apache.hadoop.io.compress.DefaultCodec",
        formerly "mapred.output.compression.codec";
    /// How a compressed SequenceFile is laid out: `NONE`, `RECORD` or `BLOCK`.
    COMPRESS_TYPE: String = "mapreduce.output.fileoutputformat.compress.type", default "RECORD", formerly "mapred.output.compression.type";
    /// The codec for compressed Avro output: `null`, `deflate`, `snappy`, `bzip2` or `zstandard`. If it is not set, a general codec of Snappy or bzip2 is followed.
    AVRO_CODEC: String = "avro.output.codec", default "deflate";
    /// What the names of output files start with.
    OUTPUT_BASENAME: String = "mapreduce.output.basename", default "part";
    /// Whether a task with no records leaves no output file.
    LAZY_OUTPUT: bool = "howdah.mapreduce.output.lazy", default "false";
    /// Whether a finished output holds an empty `_SUCCESS` file.
    MARK_SUCCESS: bool = "mapreduce.fileoutputcommitter.marksuccessfuljobs", default "true";
}
