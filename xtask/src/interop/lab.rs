//! Where cases run: the inputs, a folder for each case, and the two sides.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use super::fixtures;
use super::hdfs::{Remote, Servers};
use super::jvm::Jvm;
use crate::process::{self, Printed};
use crate::stock_yarn::StockYarn;
use crate::workspace::{self, Profile};
use crate::{cache, hadoop, output};

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Hadoop,
    Howdah,
}

const JOB_LIMIT_SECS: u32 = 60;

/// Each side is made ready on first use, since some cases need neither. A failure is kept, so
/// that it is not repeated for every case.
pub struct Lab {
    jvm: Option<Result<Jvm>>,
    howdah: Option<Result<PathBuf>>,
    remote: Option<Result<Remote>>,
    /// Before the servers, so that it stops before its HDFS does.
    stock_yarn: Option<Result<StockYarn>>,
    /// Hadoop's and Howdah's.
    servers: [Option<Result<Servers>>; 2],
    /// Whose servers the current case runs on.
    pub host: Side,
    case_folder: PathBuf,
    scratch: TempDir,
}

impl Lab {
    pub fn open(keep: bool) -> Result<Self> {
        let mut scratch = cache::scratch()?;
        if keep {
            scratch.disable_cleanup(true);
            println!("Keeping files in {}", scratch.path().display());
        }
        fixtures::write(&scratch.path().join("in"))?;
        Ok(Self {
            jvm: None,
            howdah: None,
            remote: None,
            stock_yarn: None,
            servers: [None, None],
            host: Side::Hadoop,
            case_folder: PathBuf::new(),
            scratch,
        })
    }

    pub fn begin(&mut self, case: &str) -> Result<()> {
        self.host = Side::Hadoop;
        self.case_folder = self.scratch.path().join(case);
        Ok(fs::create_dir_all(&self.case_folder)?)
    }

    /// A path in the current case's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.case_folder.join(name)
    }

    pub fn fixture(&self, name: &str) -> PathBuf {
        self.scratch.path().join("in").join(name)
    }

    /// The words of a command line, in which `$IN` is the folder of fixtures, `$SCRIPTS` that of
    /// Streaming scripts, `$HERE` the case's own folder, and `$OUT` is `out`.
    pub fn expand(&self, line: &str, out: &Path) -> Vec<String> {
        process::words(line).iter().map(|word| self.expand_text(word, out)).collect()
    }

    /// The same, for text that stays in one piece.
    pub fn expand_text(&self, text: &str, out: &Path) -> String {
        let (fixtures, scripts) = (self.scratch.path().join("in"), workspace::peer_file("scripts"));
        let places = [
            ("$IN", &*fixtures),
            ("$SCRIPTS", &scripts),
            ("$HERE", &self.case_folder),
            ("$OUT", out),
        ];
        let replace = |text: String, (name, path): &(&str, &Path)| {
            text.replace(name, &path.to_string_lossy())
        };
        places.iter().fold(text.into(), replace)
    }

    /// Runs a job, given as Howdah's command line, on either side.
    pub fn job(&mut self, side: Side, line: &str, out: &Path) -> Result<Printed> {
        let job = self.expand(line, out);
        match side {
            Side::Hadoop => {
                // The default buffer of 100 MB takes longer to clear than these maps take to run.
                let settings = ["mapreduce.task.io.sort.mb=8"];
                self.jvm()?.run(&hadoop::main_class_and_arguments(&job, &settings)?)
            }
            Side::Howdah => {
                let howdah = self.howdah()?;
                self.capture(
                    process::time_limited(JOB_LIMIT_SECS).arg(howdah).arg("--local").args(job),
                )
            }
        }
    }

    /// Runs a program in the case's folder.
    pub fn capture(&self, command: &mut Command) -> Result<Printed> {
        process::capture(command.current_dir(&self.case_folder))
    }

    /// Runs `Records.java` with the given arguments.
    pub fn records(&mut self, arguments: &str) -> Result<()> {
        self.java(&format!("Records {arguments}")).map(drop)
    }

    /// Runs a main class with its arguments.
    pub fn java(&mut self, line: &str) -> Result<Printed> {
        let program = self.expand(line, Path::new(""));
        self.jvm()?.run(&program)
    }

    /// The current case's folder on HDFS.
    pub fn hdfs_folder(&self) -> String {
        format!("/{}", output::name(&self.case_folder))
    }

    /// Gives one side's HDFS client a command, and returns its answer.
    pub fn client(&mut self, side: Side, command: &str) -> Result<String> {
        match side {
            Side::Hadoop => {
                Ok(self.java(&format!("RemoteControl {command}"))?.stdout.trim().into())
            }
            Side::Howdah => {
                let words = self.expand(command, Path::new(""));
                self.remote()?.send(&words)?;
                self.remote()?.reply()
            }
        }
    }

    /// Runs `howdah` with HDFS as its default file system.
    pub fn howdah_on_hdfs(&mut self, line: &str) -> Result<Printed> {
        process::capture(&mut self.howdah_command(line)?)
    }

    pub fn howdah_command(&mut self, line: &str) -> Result<Command> {
        let mut command = process::time_limited(JOB_LIMIT_SECS);
        command.arg(self.howdah()?).arg("--config").arg(&self.servers()?.conf);
        command.args(self.expand(line, Path::new(""))).current_dir(&self.case_folder);
        Ok(command)
    }

    pub fn servers(&mut self) -> Result<&mut Servers> {
        let (howdah, host, scratch) = (self.howdah()?, self.host, self.scratch.path());
        ready(self.servers[host as usize].get_or_insert_with(|| match host {
            Side::Hadoop => Servers::stock(&scratch.join("hdfs")),
            Side::Howdah => {
                Servers::howdah(&howdah, &scratch.join("howdah"), 4, super::hdfs::SETTINGS)
            }
        }))
    }

    /// Apache's YARN, over Apache's HDFS.
    pub fn stock_yarn(&mut self) -> Result<&mut StockYarn> {
        let (authority, home) =
            (self.servers()?.authority.clone(), self.scratch.path().join("yarn"));
        let start = || StockYarn::start(&home, &authority, &super::yarn::STOCK_LAYOUT);
        ready(self.stock_yarn.get_or_insert_with(start))
    }

    pub fn remote(&mut self) -> Result<&mut Remote> {
        ready(self.remote.get_or_insert_with(Remote::start))
    }

    /// A SequenceFile, Avro file or compressed file as text, by Apache's readers.
    pub fn decode(&mut self, file: &Path) -> Result<Vec<u8>> {
        self.records(&format!("decode '{}' $HERE/decoded", file.display()))
            .with_context(|| format!("cannot decode {}", output::name(file)))?;
        Ok(fs::read(self.path("decoded"))?)
    }

    pub fn howdah(&mut self) -> Result<PathBuf> {
        ready(self.howdah.get_or_insert_with(|| workspace::howdah(Profile::Dev))).cloned()
    }

    pub fn jvm(&mut self) -> Result<&mut Jvm> {
        ready(self.jvm.get_or_insert_with(|| Jvm::new(&self.scratch.path().join("jvm"))))
    }
}

fn ready<T>(side: &mut Result<T>) -> Result<&mut T> {
    side.as_mut().map_err(|error| anyhow!("{error:#}"))
}
