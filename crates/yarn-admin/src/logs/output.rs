//! What is made of each log that is found.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use howdah_yarn_protocol::proto::ContainerId;

use crate::screen::Tamed;
use crate::{Result, Screen};

const COLUMNS: [usize; 4] = [30; 4];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Show {
    Contents,
    Files,
    Containers,
    Nodes,
}

/// One log of a container.
pub(super) struct Found<'a> {
    pub container: ContainerId,
    pub node: &'a str,
    pub name: &'a str,
    pub length: &'a str,
    pub modified: &'a str,
    /// `LOCAL` or `AGGREGATED`.
    pub kind: &'a str,
}

pub(super) struct Output {
    pub show: Show,
    /// How many bytes from the start of each log, or from its end if negative.
    pub size: Option<i64>,
    pub folder: Option<PathBuf>,
    /// Those of which something has been shown.
    pub containers: BTreeSet<ContainerId>,
    pub nodes: BTreeSet<String>,
}

impl Output {
    /// Lists the log, or gives the place for its contents.
    pub fn begin<'a>(
        &mut self,
        screen: &'a mut Screen,
        log: &Found,
    ) -> Result<Option<Box<dyn Write + 'a>>> {
        let is_first = self.containers.insert(log.container);
        let title = format!("Container: {} on {}", log.container, log.node);
        match (self.show, &self.folder) {
            (Show::Nodes, _) if self.nodes.insert(log.node.into()) => screen.say(log.node)?,
            (Show::Containers, _) if is_first => screen.say(title)?,
            (Show::Nodes | Show::Containers, _) => {}
            (Show::Files, _) => {
                if is_first {
                    let rule = "=".repeat(title.len());
                    screen.say(format_args!("{title}\n{rule}"))?;
                    let names =
                        ["LogFile", "LogLength", "LastModificationTime", "LogAggregationType"];
                    screen.heading(COLUMNS, names)?;
                    screen.say(rule.repeat(2))?;
                }
                screen.row(COLUMNS, [&log.name, &log.length, &log.modified, &log.kind])?;
            }
            (Show::Contents, Some(folder)) => {
                // A node chooses its own name, which must not lead out of the folder.
                let folder = folder.join(log.node.replace([':', '/'], "_"));
                let path = folder.join(log.container.to_string());
                let open = || -> io::Result<File> {
                    fs::create_dir_all(&folder)?;
                    if is_first {
                        File::create(&path)
                    } else {
                        File::options().create(true).append(true).open(&path)
                    }
                };
                let file =
                    open().map_err(|error| format!("cannot write {}: {error}", path.display()))?;
                return Ok(Some(Box::new(file)));
            }
            (Show::Contents, None) if screen.is_terminal => {
                return Ok(Some(Box::new(Tamed::new(&mut screen.out))));
            }
            (Show::Contents, None) => return Ok(Some(Box::new(&mut screen.out))),
        }
        Ok(None)
    }
}
