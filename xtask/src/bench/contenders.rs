//! Who is timed, and the command line that each runs for a row.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::rows::Row;
use crate::hadoop::{self, Hadoop};
use crate::workspace::{self, Profile, peer_file};
use crate::{cache, process};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Contender {
    #[value(skip)]
    Howdah,
    Chdb,
    Duckdb,
    Polars,
    Spark,
    GnuSort,
    Hadoop,
}

impl Contender {
    pub const ALL: [Self; 7] = [
        Self::Howdah,
        Self::Chdb,
        Self::Duckdb,
        Self::Polars,
        Self::Spark,
        Self::GnuSort,
        Self::Hadoop,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Howdah => "Howdah",
            Self::Chdb => "chDB",
            Self::Duckdb => "DuckDB",
            Self::Polars => "Polars",
            Self::Spark => "Spark",
            Self::GnuSort => "GNU sort",
            Self::Hadoop => "Hadoop",
        }
    }

    /// Builds or fetches the contender.
    pub fn install(self) -> Result<Installed> {
        let python =
            |package| anyhow::Ok(Program::Python { bin: cache::python_tools("bench")?, package });
        let program = match self {
            Self::Howdah => Program::Howdah(workspace::howdah(Profile::Release)?),
            Self::Chdb => python("chdb")?,
            Self::Duckdb => python("duckdb")?,
            Self::Polars => python("polars")?,
            Self::Spark => python("pyspark")?,
            Self::GnuSort => Program::Sort,
            Self::Hadoop => Program::Hadoop(Hadoop::fetch()?),
        };
        Ok(Installed { contender: self, program })
    }
}

pub struct Installed {
    pub contender: Contender,
    program: Program,
}

enum Program {
    Howdah(PathBuf),
    Python { bin: PathBuf, package: &'static str },
    Sort,
    Hadoop(Hadoop),
}

/// The heap of a JVM where the row sets no budget: enough to shuffle 1 GB in memory.
const HEAP_MIB: u32 = 8192;

/// Tuning for every Hadoop job: a split is sorted in one spill, and runs merge in one pass.
pub const HADOOP_SETTINGS: &[&str] = &[
    "io.file.buffer.size=131072",
    "mapreduce.input.fileinputformat.split.minsize=125000000",
    "mapreduce.task.io.sort.mb=800",
    "mapreduce.map.sort.spill.percent=0.99",
    "mapreduce.task.io.sort.factor=100",
    "mapreduce.fileoutputcommitter.algorithm.version=2",
];

impl Installed {
    pub fn runs(&self, row: &Row) -> bool {
        matches!(self.contender, Contender::Howdah | Contender::Hadoop)
            || row.peers.contains(&self.contender)
    }

    pub fn version(&self) -> Result<String> {
        Ok(match &self.program {
            Program::Howdah(path) => first_line(Command::new(path).arg("--version"))?,
            Program::Python { bin, package } => {
                let script =
                    format!("import importlib.metadata as m; print(m.version('{package}'))");
                let version = first_line(Command::new(bin.join("python")).args(["-c", &script]))?;
                format!("{} {version}", self.contender.title())
            }
            Program::Sort => first_line(Command::new("sort").arg("--version"))?,
            Program::Hadoop(hadoop) => {
                let java = first_line(Command::new("java").arg("--version"))?;
                format!("{} on {java}", hadoop.version()?)
            }
        })
    }

    /// The command line that does `row` into the folder `out`, with temporary files in `scratch`.
    pub fn command_line(
        &self,
        row: &Row,
        inputs: &[PathBuf],
        out: &Path,
        scratch: &Path,
    ) -> Result<Vec<String>> {
        let text = |path: &Path| path.display().to_string();
        let inputs: Vec<_> = inputs.iter().map(|path| text(path)).collect();
        let cores = super::cores();
        let mut job = Vec::new();
        for word in process::words(row.job) {
            match word.as_str() {
                "$IN" => job.extend_from_slice(&inputs),
                "$OUT" => job.push(text(out)),
                _ => job.push(word),
            }
        }
        Ok(match &self.program {
            Program::Howdah(path) => {
                if let Some(mib) = row.budget_mib {
                    let after_name = if job[0] == "example" { 2 } else { 1 };
                    let budget = ["-D".into(), format!("howdah.mapreduce.memory={mib}m")];
                    job.splice(after_name..after_name, budget);
                }
                [vec![text(path), "--local".into()], job].concat()
            }
            Program::Python { bin, package } => {
                let python = text(&bin.join("python"));
                let mut line = if self.contender == Contender::Spark {
                    // Under spark-submit the JVM is our child, so its memory is measured.
                    vec![
                        "env".into(),
                        "SPARK_LOCAL_IP=127.0.0.1".into(),
                        format!("SPARK_LOCAL_DIRS={}", text(scratch)),
                        format!("PYSPARK_PYTHON={python}"),
                        format!("PYSPARK_DRIVER_PYTHON={python}"),
                        text(&bin.join("spark-submit")),
                        format!("--driver-memory={HEAP_MIB}m"),
                        "--driver-java-options=-XX:+UseParallelGC".into(),
                    ]
                } else {
                    vec![python]
                };
                line.extend([text(&peer_file(&format!("bench/with_{package}.py"))), text(out)]);
                [line, process::words(row.peer_job), inputs].concat()
            }
            Program::Sort => {
                std::fs::create_dir(out)?;
                let sort =
                    format!("env LC_ALL=C sort --buffer-size=4G --parallel={cores} --output");
                [process::words(&sort), vec![text(&out.join("part"))], inputs].concat()
            }
            Program::Hadoop(hadoop) => {
                let heap_mib = row.budget_mib.unwrap_or(HEAP_MIB);
                let java = format!("java -XX:+UseParallelGC -Xms{heap_mib}m -Xmx{heap_mib}m");
                let slots = ["map", "reduce"]
                    .map(|phase| format!("mapreduce.local.{phase}.tasks.maximum={cores}"));
                let settings = [&[&*slots[0], &*slots[1]], HADOOP_SETTINGS, row.hadoop_settings];
                let job = hadoop::main_class_and_arguments(&job, &settings.concat())?;
                [process::words(&java), hadoop.java_options(&[], scratch), job].concat()
            }
        })
    }
}

fn first_line(command: &mut Command) -> Result<String> {
    Ok(process::capture(command)?.stdout.lines().next().unwrap_or_default().to_owned())
}
