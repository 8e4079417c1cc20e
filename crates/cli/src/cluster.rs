//! `howdah up`, `status` and `down`.

use std::path::Path;

use howdah::{Error, Result};
use howdah_daemons::LocalCluster;

use crate::{Line, is_help, print};

const USAGE: &str = "usage: howdah up [--dir DIR] [--nodes N] [--masters N]
       howdah status [--dir DIR] [--json]
       howdah down [--dir DIR]

  --dir DIR     the cluster's folder (default: howdah/cluster in $XDG_DATA_HOME or ~/.local/share)
  --nodes N     how many nodes it has, each a DataNode and a NodeManager (default: 3, or as
                many as before); it can only grow
  --masters N   how many NameNodes and ResourceManagers (default: 1, or as many as before);
                3 survive the loss of one, and 5 of two; it can only grow
  --json        print for a program";

/// Gives `None` for any other command.
pub(crate) fn run(line: &Line) -> Option<Result> {
    let (command, args) = line.words.split_first()?;
    let is_ours = ["up", "status", "down"].contains(&command.as_str());
    (is_ours && line.tool.is_none() && !line.on_workers).then(|| run_command(line, command, args))
}

fn run_command(line: &Line, command: &str, args: &[String]) -> Result {
    let (mut dir, mut nodes, mut masters) = (None, None, None);
    let (mut as_json, mut args) = (false, args.iter());
    while let Some(arg) = args.next() {
        let (flag, joined) = arg.split_once('=').map_or((&**arg, None), |(a, b)| (a, Some(b)));
        let mut value = || {
            let value = joined
                .or_else(|| args.next().map(String::as_str))
                .filter(|value| !value.is_empty());
            value.ok_or_else(|| Error::usage(format!("{flag} needs a value")))
        };
        let count = |text: &str| {
            text.parse::<usize>()
                .map_err(|_| Error::usage(format!("{flag} takes a number, not {text}")))
        };
        match (command, flag) {
            (_, "--dir") => dir = Some(Path::new(value()?)),
            ("up", "--nodes") => nodes = Some(count(value()?)?),
            ("up", "--masters") => masters = Some(count(value()?)?),
            ("status", "--json") => as_json = true,
            (_, help) if is_help(help) => return print(USAGE),
            _ => return Err(Error::usage(format!("{command} takes no {arg}\n\n{USAGE}"))),
        }
    }
    // Or `howdah --config A/conf down` would stop another cluster than A.
    if dir.is_none() && line.config.first().is_some_and(|flag| flag != "--local") {
        return Err(Error::usage(format!(
            "{command} knows a cluster by --dir, and not by --config"
        )));
    }
    let cluster = LocalCluster::new(dir).map_err(Error::usage)?;
    howdah_daemons::adopt_environment(&cluster.conf_dir(), None)?;
    let text = match command {
        "up" => cluster.up(nodes, masters),
        "down" => cluster.down(),
        _ if as_json => cluster.status().map(|status| status.to_json()),
        _ => cluster.status().map(|status| status.to_string()),
    };
    print(&text?)
}
