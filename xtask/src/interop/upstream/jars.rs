//! Hadoop's tests, fetched into the cache, with the classes of ours that drive them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::hadoop::{Hadoop, JAVA_RELEASE};
use crate::{cache, process};

const SOURCES_JAR: &str = "hadoop-hdfs-3.5.0-test-sources.jar";

/// Taken out of the jar, because its site files must stay off the class path.
const DATA: [&str; 9] = [
    "contract/hdfs.xml",
    "testHDFSConf.xml",
    "testAclCLIWithPosixAclInheritance.xml",
    "testXAttrConf.xml",
    "data15bytes",
    "data30bytes",
    "data60bytes",
    "data120bytes",
    "data1k",
];

/// A `java` command that runs in `here`, as a client of the cluster that `conf` describes.
pub fn java(conf: &Path, here: &Path, limit_secs: u32) -> Result<Command> {
    let (hadoop, fetched) = (Hadoop::fetch()?, fetch()?);
    let jars = fetched.join("*");
    let runtime = hadoop.all_jars();
    let classes =
        cache::classes("upstream-drivers", "upstream/java", JAVA_RELEASE, &[&jars, &runtime])?;
    // Some cases write beside the data, so each run has a copy.
    let data = here.join("data");
    fs::create_dir(&data)?;
    process::run(
        Command::new("jar").current_dir(&data).arg("xf").arg(fetched.join("sources")).args(DATA),
    )?;

    let mut java = process::time_limited(limit_secs);
    java.args(["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx768m"]);
    // One test mocks the JDK's HTTP connection.
    java.arg("--add-opens=java.base/sun.net.www.protocol.http=ALL-UNNAMED");
    java.args(hadoop.java_options(&[&classes, conf, &data, &jars], here));
    java.arg(format!("-Dtest.cache.data={}", data.display())).current_dir(here);
    Ok(java)
}

fn fetch() -> Result<PathBuf> {
    cache::jars("upstream", |jars| Ok(fs::rename(jars.join(SOURCES_JAR), jars.join("sources"))?))
}
