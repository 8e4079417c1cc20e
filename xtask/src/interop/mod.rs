//! Howdah against the real thing. Every case runs, and each failure is listed by name.

mod clients;
mod cluster;
mod compare;
mod examples;
mod fixtures;
mod formats;
mod hdfs;
mod install;
mod job;
mod jvm;
mod lab;
mod protocol;
mod streaming;
mod upstream;
mod yarn;

use anyhow::{Result, ensure};

use lab::{Lab, Side};

#[derive(clap::Args)]
pub struct Options {
    /// The suite to run [default: all]
    suite: Option<Suite>,
    /// Run only the cases whose names contain this
    filter: Option<String>,
    /// Print the names of the cases instead of running them
    #[arg(long)]
    list: bool,
    /// Keep the inputs and both sides' outputs, and say where
    #[arg(long)]
    keep: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Suite {
    /// The example jobs write what Hadoop's write
    Examples,
    /// Streaming jobs write what they write on Hadoop
    Streaming,
    /// Each side reads the other's SequenceFile, Avro and compressed files
    Formats,
    /// Our protocol definitions agree with those in Hadoop's jars
    Protocol,
    /// Howdah's client, jobs and shell work on Apache's HDFS
    StockHdfs,
    /// Hadoop's client and Howdah's work on Howdah's HDFS, and get what they get from Apache's
    HowdahHdfs,
    /// Howdah's jobs and commands work on Apache's YARN
    StockYarn,
    /// Hadoop's jobs and commands, the distributed shell, Spark and mrjob work on Howdah's YARN
    HowdahYarn,
    /// Hadoop's own contract tests and shell cases pass on Howdah
    Upstream,
    /// Hadoop 2.10, Spark, fsspec, pyarrow and the hdfs-native crate read and write on Howdah
    Clients,
    /// The last commit installs with Cargo and serves as a library, and the wheel installs
    Install,
    /// All but upstream, clients, install, and the slower cases on YARN
    Quick,
    /// Every case
    All,
}

const QUICK: [Suite; 8] = [
    Suite::Examples,
    Suite::Streaming,
    Suite::Formats,
    Suite::Protocol,
    Suite::StockHdfs,
    Suite::HowdahHdfs,
    Suite::StockYarn,
    Suite::HowdahYarn,
];

impl Suite {
    fn cases(self) -> Vec<Case> {
        let named = |suite: &str, cases: Vec<Case>| {
            let rename = |case: Case| Case { name: format!("{suite}/{}", case.name), ..case };
            cases.into_iter().map(rename).collect()
        };
        let joined =
            |suites: &[Self]| -> Vec<_> { suites.iter().flat_map(|it| it.cases()).collect() };
        match self {
            Self::Examples => named("examples", examples::cases()),
            Self::Streaming => named("streaming", streaming::cases()),
            Self::Formats => named("formats", formats::cases()),
            Self::Protocol => named("protocol", protocol::cases()),
            Self::StockHdfs => named("stock-hdfs", hdfs::cases()),
            Self::HowdahHdfs => named("howdah-hdfs", hdfs::cases_on_howdah()),
            Self::StockYarn => named("stock-yarn", yarn::cases()),
            Self::HowdahYarn => named("howdah-yarn", yarn::cases_on_howdah()),
            Self::Upstream => named("upstream", upstream::cases()),
            Self::Clients => named("clients", clients::cases()),
            Self::Install => named("install", install::cases()),
            Self::Quick => joined(&QUICK).into_iter().filter(|case| !case.is_slow).collect(),
            Self::All => {
                joined(&[&QUICK[..], &[Self::Upstream, Self::Clients, Self::Install]].concat())
            }
        }
    }
}

type Check = Box<dyn Fn(&mut Lab) -> Result<()>>;

struct Case {
    name: String,
    /// What a pass does not show, printed beside the result.
    notes: Vec<&'static str>,
    /// Whether `quick` leaves it out.
    is_slow: bool,
    check: Check,
}

impl Case {
    fn new(name: impl Into<String>, check: impl Fn(&mut Lab) -> Result<()> + 'static) -> Self {
        Self { name: name.into(), notes: Vec::new(), is_slow: false, check: Box::new(check) }
    }

    /// The same case, on Howdah's servers.
    fn on_howdah(self) -> Self {
        let check = move |lab: &mut Lab| {
            lab.host = Side::Howdah;
            (self.check)(lab)
        };
        Self { check: Box::new(check), ..self }
    }

    fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }
}

/// Returns whether every case passed.
pub fn run(options: &Options) -> Result<bool> {
    let mut cases = options.suite.unwrap_or(Suite::All).cases();
    cases.retain(|case| case.name.contains(options.filter.as_deref().unwrap_or_default()));
    ensure!(!cases.is_empty(), "no case matches the filter; --list shows their names");
    if options.list {
        cases.iter().for_each(|case| println!("{}", case.name));
        return Ok(true);
    }

    let mut lab = Lab::open(options.keep)?;
    let mut failures = Vec::new();
    for case in &cases {
        let result = lab.begin(&case.name).and_then(|()| (case.check)(&mut lab));
        let verdict = if result.is_ok() { "ok    " } else { "FAILED" };
        let notes: String = case.notes.iter().map(|note| format!(" ({note})")).collect();
        println!("{verdict} {}{notes}", case.name);
        failures.extend(result.err().map(|error| (&case.name, error)));
    }
    for (name, error) in &failures {
        println!("\n{name}: {error:#}");
    }
    println!("\n{} passed, {} failed", cases.len() - failures.len(), failures.len());
    Ok(failures.is_empty())
}
