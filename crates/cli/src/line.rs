//! The options before a command. As in Hadoop's scripts, they may stand in any order.

use howdah::{Error, Result};
use howdah_daemons::{Role, Tool};

#[derive(Default)]
pub(crate) struct Line<'a> {
    /// `--config DIR`, `--local` or nothing.
    pub config: &'a [String],
    pub on_workers: bool,
    /// The word after `--daemon`.
    pub daemon: Option<&'a str>,
    /// Whose command it is, if not `howdah`'s own.
    pub tool: Option<Tool>,
    /// The command and its arguments.
    pub words: &'a [String],
}

impl<'a> Line<'a> {
    pub fn parse(args: &'a [String], tool: Option<Tool>) -> Result<Self> {
        let mut line = Self { tool, words: args, ..Self::default() };
        while let [word, rest @ ..] = line.words {
            let has_value = word == "--config" || word == "--daemon";
            let (option, rest_of_line) = (line.words.split_at_checked(1 + usize::from(has_value)))
                .ok_or_else(|| Error::usage(format!("{word} needs a value")))?;
            match word.as_str() {
                "--config" | "--local" => line.config = option,
                joined if joined.starts_with("--config=") => line.config = option,
                "--workers" => line.on_workers = true,
                "--daemon" => line.daemon = Some(&rest[0]),
                name if let (None, Some(tool)) = (line.tool, Tool::named(name)) => {
                    line.tool = Some(tool);
                }
                _ => break,
            }
            line.words = rest_of_line;
        }
        if line.daemon.is_some() && line.role().is_none() {
            return Err(Error::usage(
                "--daemon is for `hdfs namenode`, `hdfs datanode`, `yarn resourcemanager`, \
                 `yarn nodemanager` and `mapred historyserver`",
            ));
        }
        Ok(line)
    }

    /// The daemon that the command names.
    pub fn role(&self) -> Option<Role> {
        Role::named(self.tool?, self.words.first()?)
    }

    /// The same command, without `--workers` and `--config`.
    pub fn for_a_worker(&self) -> Vec<String> {
        let daemon = self.daemon.into_iter().flat_map(|action| ["--daemon", action]);
        let options = self.tool.map(Tool::name).into_iter().chain(daemon);
        options.map(String::from).chain(self.words.iter().cloned()).collect()
    }
}
