//! Howdah's HDFS and Apache's under the same load generator, taking turns.

mod cluster;
mod failover;
mod group;
mod work;

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Options, report};
use crate::workspace::{self, Profile};
pub use cluster::Cluster;
use cluster::Make;
use work::Bench;

pub const NAMES: [&str; 8] = [
    "hdfs-calls",
    "hdfs-bytes",
    "hdfs-shell",
    "hdfs-restart",
    "hdfs-huge",
    "ha-calls",
    "ha-failover",
    "ha-elections",
];
const LOCKS: [&str; 2] = ["GlobalFSNamesystemLock", "FineGrainedFSNamesystemLock"];
pub const APACHE: Make = Make::Apache(LOCKS[0]);
/// Throughput is good enough at this share of what the machine allows.
const SHARE_OF_BOUND: f64 = 0.85;

#[derive(Clone, Copy)]
enum Target {
    None,
    /// So many times better than Apache's.
    Times(f64),
    /// The same, or near these seconds, which the disk or loopback alone took.
    TimesOrBound(f64, f64),
    AtMost(f64),
}

/// One figure of one cluster. Less is better.
struct Figure {
    title: String,
    value: f64,
    unit: &'static str,
    target: Target,
}

fn figure(title: impl Into<String>, value: f64, unit: &'static str, target: Target) -> Figure {
    let title = title.into();
    eprintln!("{title}: {} {unit}", significant(value));
    Figure { title, value, unit, target }
}

/// Prints the rows whose names `is_picked` takes.
pub fn run(is_picked: impl Fn(&str) -> bool, options: &Options) -> Result<()> {
    let howdah = workspace::howdah(Profile::Release)?;
    let load = workspace::example("howdah-hdfs-client", "load", Profile::Release)?;
    let (bench, runs) =
        (Bench { howdah: howdah.clone(), load, scale: options.scale }, options.rounds as usize);
    type Work = fn(&Bench, &Make) -> Result<Vec<Figure>>;
    // The lock matters only where the NameNode is busy with many callers.
    let works: [(Work, &[&'static str], usize); 8] = [
        (Bench::calls, &LOCKS, runs),
        (Bench::bytes, &LOCKS[..1], runs),
        (Bench::shell, &LOCKS[..1], runs),
        (|bench, make| bench.files(make, 1e7), &LOCKS, 1),
        (|bench, make| bench.files(make, 1e8), &[], 1),
        (Bench::group_calls, &LOCKS, runs),
        (Bench::failover, &LOCKS[..1], 1),
        (Bench::elections, &[], 1),
    ];
    let mut rows = Vec::new();
    for (_, (work, locks, runs)) in NAMES.iter().zip(works).filter(|(name, _)| is_picked(name)) {
        let with_apache = |_: &Make| !options.peers.0.is_empty();
        let apaches = locks.iter().map(|lock| Make::Apache(lock)).filter(with_apache);
        let makes: Vec<_> = [Make::Howdah(howdah.clone())].into_iter().chain(apaches).collect();
        let mut figures = BTreeMap::<_, Vec<Figure>>::new();
        for (side, make) in (0..runs).flat_map(|_| makes.iter().enumerate()) {
            for (at, figure) in work(&bench, make)?.into_iter().enumerate() {
                figures.entry((at, side)).or_default().push(figure);
            }
        }
        figures.values_mut().for_each(|runs| runs.sort_by(|a, b| a.value.total_cmp(&b.value)));
        let median = |key| figures.get(&key).map(|runs| &runs[runs.len() / 2]);
        for (at, ours) in (0..).map_while(|at| Some((at, median((at, 0))?))) {
            let theirs = (1..).map_while(|side| Some(median((at, side))?.value));
            rows.push(row(ours, theirs.reduce(f64::min)));
        }
    }
    report::table(&["Work", "Howdah", "Apache", "Ratio", "Target", "Result"], rows.into_iter());
    Ok(())
}

fn row(Figure { title, value, unit, target }: &Figure, apache: Option<f64>) -> Vec<String> {
    let (shown, ratio) = (
        |value| format!("{} {unit}", significant(value)).trim_end().to_owned(),
        apache.map(|it| it / value),
    );
    let (target, met) = match *target {
        Target::None => (None, None),
        Target::Times(times) => (Some(format!("{times}×")), ratio.map(|ratio| ratio >= times)),
        Target::TimesOrBound(times, secs) => (
            Some(format!("{times}×, or {} (bare: {})", shown(secs / SHARE_OF_BOUND), shown(secs))),
            Some(ratio >= Some(times) || *value <= secs / SHARE_OF_BOUND),
        ),
        Target::AtMost(most) => (Some(format!("{most} {unit}")), Some(*value <= most)),
    };
    let ratio = Some(report::times(ratio));
    let result = met.map(|met| if met { "met" } else { "**missed**" }.into());
    let cells =
        [Some(title.clone()), Some(shown(*value)), apache.map(shown), ratio, target, result];
    cells.map(|cell| cell.unwrap_or_else(|| "–".into())).into()
}

fn significant(value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    format!("{value:.*}", 2i32.saturating_sub(value.log10().floor() as i32).clamp(0, 4) as usize)
}
