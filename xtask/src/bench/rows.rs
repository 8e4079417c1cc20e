//! The work to time, and its targets.

use super::contenders::Contender::{self, Chdb, Duckdb, GnuSort, Polars, Spark};
use super::data::Data;

pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub data: Data,
    /// The job for Howdah and Hadoop alike. `$IN` stands for every input.
    pub job: &'static str,
    /// Hadoop's tuning for this job, beyond that for all.
    pub hadoop_settings: &'static [&'static str],
    /// The peers other than Hadoop, which runs every row.
    pub peers: &'static [Contender],
    /// The job's name, then any arguments, in the programs under `peers/bench`.
    pub peer_job: &'static str,
    /// Whether lines that share a first field may come in any order.
    pub has_ties: bool,
    /// The memory that Howdah and Hadoop get, where the row limits it.
    pub budget_mib: Option<u32>,
    /// How many times faster than the fastest peer Howdah must be.
    pub peer_target: Option<f64>,
    pub hadoop_target: f64,
}

/// How far peak memory may exceed a row's budget.
pub const MEMORY_TARGET: f64 = 1.25;

pub const WORDCOUNT: Row = Row {
    name: "wordcount-prose",
    title: "Word count, 1 GB of prose",
    data: Data::Prose,
    job: "example wordcount $IN $OUT",
    hadoop_settings: &[],
    peers: &[Chdb, Duckdb, Polars, Spark],
    peer_job: "wordcount",
    has_ties: false,
    budget_mib: None,
    peer_target: Some(2.0),
    hadoop_target: 20.0,
};

pub const TERASORT: Row = Row {
    name: "terasort-1gb",
    title: "TeraSort, 1 GB",
    data: Data::Records,
    job: "example terasort $IN $OUT",
    // The two parts, end to end, are the same bytes as one.
    hadoop_settings: &["mapreduce.job.reduces=2"],
    peers: &[Chdb, Duckdb, Polars, Spark, GnuSort],
    peer_job: "terasort",
    hadoop_target: 10.0,
    ..WORDCOUNT
};

const LEVEL_WITH_PEERS: Row = Row { peer_target: Some(1.0), hadoop_target: 10.0, ..WORDCOUNT };
const SMALL: Row = Row { peers: &[Chdb, Duckdb, Polars], peer_target: None, ..WORDCOUNT };

pub const ROWS: &[Row] = &[
    WORDCOUNT,
    Row {
        name: "wordcount-distinct",
        title: "Word count, 1 GB, 10 million distinct words",
        data: Data::ManyWords,
        ..WORDCOUNT
    },
    TERASORT,
    Row {
        name: "terasort-10gb",
        title: "TeraSort, 10 GB in 1 GiB of memory",
        data: Data::TenfoldRecords,
        // Two maps fit in the heap, and each sorts its split without a second spill.
        hadoop_settings: &[
            "mapreduce.job.reduces=2",
            "mapreduce.task.io.sort.mb=240",
            "mapreduce.input.fileinputformat.split.minsize=200000000",
            "mapreduce.reduce.shuffle.input.buffer.percent=0.25",
        ],
        peers: &[],
        budget_mib: Some(1024),
        peer_target: None,
        hadoop_target: 4.0,
        ..TERASORT
    },
    Row {
        name: "join",
        title: "Join, 1 GB",
        data: Data::JoinSides,
        // The inputs are sorted, so the result is too, with no reducer.
        job: "example join -r 0 -outKey org.apache.hadoop.io.Text
              -inFormat org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat
              -outFormat org.apache.hadoop.mapreduce.lib.output.TextOutputFormat $IN $OUT",
        peer_job: "join",
        ..LEVEL_WITH_PEERS
    },
    Row {
        name: "secondarysort",
        title: "Secondary sort, 1 GB",
        data: Data::Pairs,
        job: "example secondarysort $IN $OUT",
        peer_job: "secondarysort",
        ..LEVEL_WITH_PEERS
    },
    Row {
        name: "grep",
        title: "Grep, 1 GB",
        job: "example grep $IN $OUT inter[a-z]+",
        // Few records match, so a large buffer would only take time to clear.
        hadoop_settings: &["mapreduce.task.io.sort.mb=32"],
        // The peers are also told the text that every match holds, to skip other lines.
        peer_job: "grep inter[a-z]+ inter",
        has_ties: true,
        ..LEVEL_WITH_PEERS
    },
    Row {
        name: "streaming",
        title: "Streaming with `cat`, 1 GB",
        data: Data::Records,
        job: "streaming -input $IN -output $OUT -mapper cat -reducer cat -numReduceTasks 2",
        peers: &[],
        peer_target: None,
        hadoop_target: 5.0,
        ..WORDCOUNT
    },
    Row {
        name: "wordcount-1mb",
        title: "Word count, 1 MB",
        data: Data::ProseMegabyte,
        hadoop_settings: &["mapreduce.task.io.sort.mb=16"],
        ..SMALL
    },
    Row {
        name: "wordcount-files",
        title: "Word count, 10,000 files of 4 kB",
        data: Data::SmallFiles,
        // Hadoop's remedy for small files; without it each file is a task.
        hadoop_settings: &[
            "mapreduce.job.inputformat.class=\
             org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat",
            "mapreduce.input.fileinputformat.split.maxsize=21000000",
            "mapreduce.task.io.sort.mb=128",
        ],
        ..SMALL
    },
];
