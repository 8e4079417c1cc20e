//! Where Hadoop's jars are: in an installation, on `HADOOP_CLASSPATH`, or as `fetch` left them.

use std::path::{Path, PathBuf};

use howdah::{Error, Result};
use howdah_daemons::variable;

use crate::HADOOP_VERSION;

/// The variable that names each part's home, and its folders there.
const PARTS: [(&str, &[&str]); 4] = [
    ("HADOOP_COMMON_HOME", &["common/lib", "common"]),
    ("HADOOP_HDFS_HOME", &["hdfs/lib", "hdfs"]),
    ("HADOOP_MAPRED_HOME", &["mapreduce/lib", "mapreduce"]),
    ("HADOOP_YARN_HOME", &["yarn/lib", "yarn"]),
];

/// Where a home keeps the jars that every part needs. A fetched home has all of its jars there.
pub(super) const COMMON: &str = "share/hadoop/common";

/// It need not exist.
pub(super) fn fetched_home() -> Option<PathBuf> {
    Some(howdah::conf::data_home()?.join(format!("hadoop-{HADOOP_VERSION}")))
}

/// The home that `howdah links` makes is not one.
fn installed_home() -> Option<PathBuf> {
    let names = ["HADOOP_COMMON_HOME", "HADOOP_HOME", "HADOOP_MAPRED_HOME"];
    let mut homes = names.into_iter().filter_map(|name| std::path::absolute(variable(name)?).ok());
    homes.find(|home| has_hadoop(&[home.join(COMMON).join("*")]))
}

/// With nothing installed it names the fetched home, so that jars may be fetched at any time.
pub(super) fn homes_for_a_node() -> [(&'static str, Option<PathBuf>); 4] {
    let home = installed_home().or_else(fetched_home);
    PARTS.map(|(name, _)| (name, home.clone()))
}

/// `HADOOP_CLASSPATH`, if that is where Hadoop's jars are. A setting cannot hold a comma in one.
pub(super) fn listed_for_a_node() -> Option<String> {
    let entries = Some(listed()).filter(|it| installed_home().is_none() && has_hadoop(it))?;
    Some(join(entries)).filter(|text| !text.contains(','))
}

fn listed() -> Vec<PathBuf> {
    let text = variable("HADOOP_CLASSPATH").unwrap_or_default();
    text.split(':').filter_map(|entry| std::path::absolute(entry).ok()).collect()
}

/// An entry is a folder of classes, a jar, or `FOLDER/*`.
pub(super) struct ClassPath {
    conf_dir: Option<PathBuf>,
    hadoop: Vec<PathBuf>,
    /// What `HADOOP_CLASSPATH` adds, for the client alone.
    extra: Vec<PathBuf>,
}

impl ClassPath {
    pub fn find(conf_dir: Option<PathBuf>) -> Result<Self> {
        let mut extra = listed();
        let hadoop = match installed_home() {
            Some(home) => folders_of(&home),
            None if has_hadoop(&extra) => std::mem::take(&mut extra),
            None => Vec::from_iter(fetched_home().map(|home| home.join(COMMON).join("*"))),
        };
        if !has_hadoop(&hadoop) {
            return Err(Error::usage(
                "Hadoop's jars are not installed; run `howdah fetch-jars`, or set HADOOP_HOME to \
                 an installation of Apache Hadoop 3",
            ));
        }
        Ok(Self { conf_dir, hadoop, extra })
    }

    fn entries(&self) -> impl Iterator<Item = &PathBuf> {
        let is_first = variable("HADOOP_USER_CLASSPATH_FIRST").is_some();
        let (before, after) = self.extra.split_at(if is_first { self.extra.len() } else { 0 });
        self.conf_dir.iter().chain(before).chain(&self.hadoop).chain(after)
    }

    pub fn whole(&self) -> String {
        join(self.entries())
    }

    pub fn expanded(&self) -> String {
        join(self.entries().flat_map(|entry| expand(entry)))
    }

    pub fn for_containers(&self) -> String {
        join(&self.hadoop)
    }
}

fn folders_of(home: &Path) -> Vec<PathBuf> {
    let of_part = |(name, folders): (&str, &'static [&str])| {
        let own = variable(name).and_then(|own| std::path::absolute(own).ok());
        let share = own.unwrap_or_else(|| home.into()).join("share/hadoop");
        folders.iter().map(move |folder| share.join(folder))
    };
    PARTS.into_iter().flat_map(of_part).filter(|it| it.is_dir()).map(|it| it.join("*")).collect()
}

/// As Java reads an entry.
fn expand(entry: &Path) -> Vec<PathBuf> {
    let Some(folder) = entry.parent().filter(|_| entry.ends_with("*")) else {
        return vec![entry.into()];
    };
    let files = folder.read_dir().into_iter().flatten().flatten().map(|file| file.path());
    let mut jars: Vec<_> = files.filter(|file| file.extension() == Some("jar".as_ref())).collect();
    jars.sort();
    jars
}

/// Whether one of the jars has `RunJar`, going by its name.
pub(super) fn has_hadoop(entries: &[PathBuf]) -> bool {
    entries.iter().flat_map(|entry| expand(entry)).any(|jar| {
        let name = jar.file_name().unwrap_or_default().to_string_lossy();
        ["hadoop-common", "hadoop-client-api"].iter().any(|it| name.starts_with(it))
            && jar.is_file()
    })
}

fn join(entries: impl IntoIterator<Item: AsRef<Path>>) -> String {
    Vec::from_iter(entries.into_iter().map(|it| it.as_ref().display().to_string())).join(":")
}
