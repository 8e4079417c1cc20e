//! A `HADOOP_HOME` whose commands are this executable.

use std::path::Path;
use std::{fs, io};

use howdah::{Error, Result};

use crate::HADOOP_VERSION;

pub(crate) const NAMES: [&str; 4] = ["hadoop", "hdfs", "mapred", "yarn"];

/// A zip archive with no entries.
const EMPTY_JAR: [u8; 22] = *b"PK\x05\x06\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

/// Whether there is such a file, other than one that [`lay_out`] has made.
pub(crate) fn is_real_jar(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.len() > EMPTY_JAR.len() as u64)
}

/// Replaces nothing but links to an earlier Howdah. Gives what to tell the user.
pub(crate) fn lay_out(home: &Path) -> Result<String> {
    let failed = |error: io::Error| {
        Error::from(error).context(format_args!("cannot lay out {}", home.display()))
    };
    let (home, executable) =
        (std::path::absolute(home).map_err(failed)?, std::env::current_exe().map_err(failed)?);
    let links = NAMES.map(|name| home.join("bin").join(name));
    let is_ours = |link: &Path| {
        link.read_link().is_ok_and(|target| target.file_name() == executable.file_name())
    };
    if let Some(other) = links.iter().find(|link| link.symlink_metadata().is_ok() && !is_ours(link))
    {
        return Err(Error::usage(format!(
            "{} exists and is not a link to Howdah; name another folder",
            other.display()
        )));
    }
    // Scripts look for these jars before they name them, though nothing reads them.
    let jars =
        [("tools/lib", "streaming"), ("mapreduce", "mapreduce-examples")].map(|(folder, name)| {
            home.join(format!("share/hadoop/{folder}/hadoop-{name}-{HADOOP_VERSION}.jar"))
        });
    let make = || {
        for folder in links
            .iter()
            .chain(&jars)
            .filter_map(|file| file.parent())
            .chain([&*home.join("etc/hadoop")])
        {
            fs::create_dir_all(folder)?;
        }
        links.iter().filter(|link| is_ours(link)).try_for_each(fs::remove_file)?;
        links.iter().try_for_each(|link| std::os::unix::fs::symlink(&executable, link))?;
        jars.iter().filter(|jar| !jar.exists()).try_for_each(|jar| fs::write(jar, EMPTY_JAR))
    };
    make().map_err(failed)?;
    let quoted = home.to_string_lossy().replace('\'', r"'\''");
    Ok(format!("export HADOOP_HOME='{quoted}'\nexport PATH=\"$HADOOP_HOME/bin:$PATH\""))
}
