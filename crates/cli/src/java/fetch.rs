//! `howdah fetch-jars`. Maven does the work, so its mirrors, proxies and checks apply.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use howdah::{Error, Result};

use super::jars::{self, COMMON};
use crate::{HADOOP_VERSION, is_help, print};

const USAGE: &str = "usage: howdah fetch-jars

Has Maven fetch the jars that Java jobs run with, into howdah/ under $XDG_DATA_HOME or
~/.local/share. `howdah jar` and NodeManagers find them there.";

const PROJECT: &str = include_str!("pom.xml");
const GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies";

pub(crate) fn fetch(args: &[String]) -> Result {
    match args {
        [] => {}
        [help] if is_help(help) => return print(USAGE),
        _ => return Err(Error::usage(USAGE)),
    }
    let home = jars::fetched_home()
        .ok_or_else(|| Error::usage("this user has no home; set XDG_DATA_HOME"))?;
    fill(&home).map_err(|error| error.context(format_args!("cannot fill {}", home.display())))?;
    print(&format!("The jars of Hadoop {HADOOP_VERSION} are in {}.", home.join(COMMON).display()))
}

/// The jars appear all at once, or not at all.
fn fill(home: &Path) -> Result {
    let (target, draft, project) = (home.join(COMMON), home.join("draft"), home.join("pom.xml"));
    fs::create_dir_all(target.parent().unwrap_or(home))?;
    let turn = File::open(home)?;
    turn.lock()?;
    if jars::has_hadoop(&[target.join("*")]) {
        return Ok(());
    }
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    fs::write(&project, PROJECT)?;
    let _ = writeln!(io::stderr(), "fetching about 90 MB with Maven");
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "--strict-checksums", GOAL, "-DincludeScope=runtime"]);
    maven.args(["-DoutputDirectory=draft", &format!("-Dhadoop.version={HADOOP_VERSION}")]);
    match maven.current_dir(home).stdin(Stdio::null()).stdout(io::stderr()).status() {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::usage(
            "there is no mvn on PATH; install Maven (on Debian, `apt install maven`), or set \
             HADOOP_HOME to an installation of Apache Hadoop 3",
        )),
        Ok(status) if !status.success() => Err(Error::new("Maven failed; see the lines above")),
        ran => Ok(ran.and_then(|_| fs::rename(&draft, &target))?),
    }
}
