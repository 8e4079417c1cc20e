//! Howdah and its peers on the same work, in turns, with their outputs compared.
//!
//! A contender's time is its best round. Output that differs from Hadoop's, or from Howdah's
//! where Hadoop did not run, is reported and its time is not counted.

mod contenders;
mod data;
mod hdfs;
mod measure;
mod report;
mod rows;
mod yarn;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use contenders::{Contender, Installed};
use measure::{Outcome, Run};
use rows::{ROWS, Row};

#[derive(clap::Args)]
pub struct Options {
    /// Rows to run, by name or its start: `wordcount` picks four [default: all]
    #[arg(value_delimiter = ',', long_help = row_help())]
    names: Vec<String>,
    /// Peers to time: `all`, `none`, or some of chdb,duckdb,polars,spark,gnu-sort,hadoop
    #[arg(long, default_value = "all", value_parser = parse_peers)]
    peers: Peers,
    /// Time the peers alone, to tune them
    #[arg(long)]
    without_howdah: bool,
    /// Multiply the size of the data; targets are judged only at 1
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Rounds for contenders that take under 10 s; slower ones run once
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Stop a run after this many seconds [default: 600 for Howdah and Hadoop, 60 for others]
    #[arg(long, value_name = "SECONDS")]
    limit: Option<u32>,
}

#[derive(Clone)]
struct Peers(Vec<Contender>);

fn parse_peers(list: &str) -> Result<Peers, String> {
    Ok(Peers(match list {
        "all" => Contender::value_variants().to_vec(),
        "none" => Vec::new(),
        _ => {
            list.split(',').map(|name| Contender::from_str(name, true)).collect::<Result<_, _>>()?
        }
    }))
}

fn row_names() -> impl Iterator<Item = &'static str> {
    ROWS.iter().map(|row| row.name).chain(hdfs::NAMES).chain(yarn::NAMES)
}

fn row_help() -> String {
    let names: Vec<_> = row_names().collect();
    format!("Rows to run, by name or its start [default: all]: {}", names.join(", "))
}

const REPEAT_BELOW_SECS: f64 = 10.0;

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A row, with the outcome of each contender that ran it.
struct Scores {
    row: &'static Row,
    outcomes: Vec<(Contender, Outcome)>,
}

impl Scores {
    fn outcome(&self, contender: Contender) -> Option<Outcome> {
        self.outcomes.iter().find(|(who, _)| *who == contender).map(|(_, outcome)| *outcome)
    }

    fn run(&self, contender: Contender) -> Option<Run> {
        match self.outcome(contender)? {
            Outcome::Finished(run) => Some(run),
            _ => None,
        }
    }
}

/// Prints the tables, and returns whether Howdah finished every row with the right output.
pub fn run(options: &Options) -> Result<bool> {
    ensure!(options.scale > 0.0 && options.scale.is_finite(), "--scale must be above 0");
    for name in &options.names {
        let known = row_names().any(|row| row.starts_with(name));
        ensure!(known, "no row is called {name}. {}", row_help());
    }
    let is_picked = |row: &str| {
        options.names.is_empty() || options.names.iter().any(|name| row.starts_with(name))
    };
    if hdfs::NAMES.into_iter().any(is_picked) {
        hdfs::run(is_picked, options)?;
    }
    if yarn::NAMES.into_iter().any(is_picked) {
        yarn::run(is_picked, options)?;
    }
    let picked = |row: &&Row| is_picked(row.name);
    if !ROWS.iter().any(|row| picked(&row)) {
        return Ok(true);
    }
    let howdah = (!options.without_howdah).then_some(Contender::Howdah);
    let contenders = howdah.into_iter().chain(options.peers.0.iter().copied());
    let installed = contenders.map(Contender::install).collect::<Result<Vec<_>>>()?;
    let versions = installed.iter().map(Installed::version).collect::<Result<Vec<_>>>()?;

    let scores = ROWS.iter().filter(picked).map(|row| race(row, &installed, options));
    let scores = scores.collect::<Result<Vec<_>>>()?;
    report::print(&scores, &versions, options);
    Ok(options.without_howdah || scores.iter().all(|row| row.run(Contender::Howdah).is_some()))
}

fn race(row: &'static Row, installed: &[Installed], options: &Options) -> Result<Scores> {
    let inputs = row.data.paths(options.scale)?;
    let measure = |who: &Installed| -> Result<Outcome> {
        // Every target needs these two times; any other peer matters only if it is fast.
        let needed = matches!(who.contender, Contender::Howdah | Contender::Hadoop);
        let limit_secs = options.limit.unwrap_or(if needed { 600 } else { 60 });
        let outcome = measure::run(who, row, &inputs, limit_secs)?;
        eprintln!("{}: {}: {}", row.name, who.contender.title(), report::cell(Some(outcome)));
        Ok(outcome)
    };
    let entrants: Vec<_> = installed.iter().filter(|who| who.runs(row)).collect();
    let mut scores = Scores { row, outcomes: Vec::new() };
    for who in &entrants {
        scores.outcomes.push((who.contender, measure(who)?));
    }
    for _ in 1..options.rounds {
        for (who, (_, outcome)) in entrants.iter().zip(&mut scores.outcomes) {
            if let Outcome::Finished(best) = *outcome
                && best.secs < REPEAT_BELOW_SECS
            {
                *outcome = match measure(who)? {
                    Outcome::Finished(run) if run.digest != best.digest => Outcome::Differs,
                    Outcome::Finished(run) => Outcome::Finished(Run {
                        secs: run.secs.min(best.secs),
                        peak_mib: run.peak_mib.max(best.peak_mib),
                        ..run
                    }),
                    unfinished => unfinished,
                };
            }
        }
    }

    let mut by_authority = [Contender::Hadoop].into_iter().chain(Contender::ALL);
    if let Some(expected) = by_authority.find_map(|who| scores.run(who)).map(|run| run.digest) {
        for (who, outcome) in &mut scores.outcomes {
            if let Outcome::Finished(Run { digest, .. }) = *outcome
                && digest != expected
            {
                eprintln!("{}: {} wrote {digest:?}, not {expected:?}", row.name, who.title());
                *outcome = Outcome::Differs;
            }
        }
    }
    Ok(scores)
}
