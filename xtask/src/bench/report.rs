//! The benchmark's results, as Markdown for `docs/performance.md`.

use std::fs;

use super::contenders::Contender;
use super::measure::{Outcome, Run};
use super::rows::MEMORY_TARGET;
use super::{Options, REPEAT_BELOW_SECS, Scores};

pub const ABSENT: &str = "–";

pub fn print(scores: &[Scores], versions: &[String], options: &Options) {
    let full_size = options.scale == 1.0;
    if !full_size {
        println!("The data is {} times the size that each row states.\n", options.scale);
    }
    let heads = ["Work", "Howdah", "Fastest peer", "Ratio", "Hadoop", "Ratio", "Target", "Result"];
    table(&heads, scores.iter().map(|scores| summary(scores, full_size)));

    let mut contenders = Contender::ALL.to_vec();
    contenders.retain(|&who| scores.iter().any(|scores| scores.outcome(who).is_some()));
    let heads: Vec<_> =
        ["Time, peak memory"].into_iter().chain(contenders.iter().map(|who| who.title())).collect();
    table(
        &heads,
        scores.iter().map(|scores| {
            let cells = contenders.iter().map(|&who| cell(scores.outcome(who)));
            [scores.row.title.to_owned()].into_iter().chain(cells).collect()
        }),
    );

    println!("Best of {} rounds; one round above {REPEAT_BELOW_SECS} s.", options.rounds);
    println!("Hardware: {}.", hardware());
    println!("Versions: {}.", versions.join("; "));
}

pub fn table(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    println!("| {} |\n|{}", heads.join(" | "), "---|".repeat(heads.len()));
    rows.for_each(|cells| println!("| {} |", cells.join(" | ")));
    println!();
}

fn summary(scores: &Scores, full_size: bool) -> Vec<String> {
    let row = scores.row;
    let howdah = scores.run(Contender::Howdah);
    let peers = Contender::ALL.into_iter().filter(|&who| who != Contender::Howdah);
    let fastest = peers
        .filter_map(|who| Some((who, scores.run(who)?)))
        .min_by(|(_, a), (_, b)| a.secs.total_cmp(&b.secs));
    let ratio = |other: Option<Run>| Some(other?.secs / howdah?.secs);
    let peer_ratio = ratio(fastest.map(|(_, run)| run));
    let hadoop_ratio = ratio(scores.run(Contender::Hadoop));

    // Each target, and whether it was met if that was measured.
    let mut targets = Vec::new();
    if let Some(target) = row.peer_target {
        // Beating Hadoop alone says nothing about the engines that did not run.
        let raced = row.peers.iter().any(|&peer| scores.run(peer).is_some());
        let met = peer_ratio.filter(|_| raced).map(|ratio| ratio >= target);
        targets.push((format!("{target}× peer"), met));
    }
    if let Some(budget_mib) = row.budget_mib {
        let limit_mib = f64::from(budget_mib) * MEMORY_TARGET;
        targets
            .push((format!("peak ≤ {limit_mib} MiB"), howdah.map(|run| run.peak_mib <= limit_mib)));
    }
    let target = row.hadoop_target;
    targets.push((format!("{target}× Hadoop"), hadoop_ratio.map(|ratio| ratio >= target)));

    let listed = |keep: &dyn Fn(Option<bool>) -> bool| {
        let kept = targets.iter().filter(|(_, met)| keep(*met));
        kept.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("; ")
    };
    let (missed, unknown) = (listed(&|met| met == Some(false)), listed(&|met| met.is_none()));
    let result = if !full_size {
        "not judged at this scale".into()
    } else if !missed.is_empty() {
        format!("**missed**: {missed}")
    } else if !unknown.is_empty() {
        format!("not measured: {unknown}")
    } else {
        "met".into()
    };

    let brief = |who| match scores.run(who) {
        Some(run) if row.budget_mib.is_none() => seconds(run.secs),
        _ => cell(scores.outcome(who)),
    };
    vec![
        row.title.into(),
        brief(Contender::Howdah),
        fastest
            .map_or(ABSENT.into(), |(who, run)| format!("{} {}", who.title(), seconds(run.secs))),
        times(peer_ratio),
        brief(Contender::Hadoop),
        times(hadoop_ratio),
        listed(&|_| true),
        result,
    ]
}

pub fn cell(outcome: Option<Outcome>) -> String {
    match outcome {
        Some(Outcome::Finished(run)) => format!("{}, {:.0} MiB", seconds(run.secs), run.peak_mib),
        Some(Outcome::Differs) => "output differs".into(),
        Some(Outcome::TimedOut { limit_secs }) => format!("over {limit_secs} s"),
        Some(Outcome::Failed) => "failed".into(),
        None => ABSENT.into(),
    }
}

/// Rounded down, so that a near miss never reads as the target.
pub fn times(ratio: Option<f64>) -> String {
    ratio.map_or(ABSENT.into(), |ratio| format!("{:.1}×", (ratio * 10.0).floor() / 10.0))
}

pub fn seconds(secs: f64) -> String {
    let decimals = match secs {
        ..1.0 => 3,
        ..10.0 => 2,
        _ => 1,
    };
    format!("{secs:.decimals$} s")
}

fn hardware() -> String {
    let field = |file: &str, name: &str| {
        let text = fs::read_to_string(file).ok()?;
        let line = text.lines().find(|line| line.starts_with(name))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    };
    let processor = field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
    let memory = field("/proc/meminfo", "MemTotal")
        .and_then(|total| total.trim_end_matches(" kB").parse::<f64>().ok())
        .map_or("unknown".into(), |kib| format!("{:.0} GiB of", kib / f64::from(1 << 20)));
    format!("{} cores of {processor}, {memory} memory", super::cores())
}
