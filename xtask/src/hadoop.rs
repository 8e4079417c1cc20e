//! Apache Hadoop's clients, local runner and daemons, from its Maven jars. They hold no native library.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::workspace::peer_file;
use crate::{cache, output};

pub const JAVA_RELEASE: u32 = 25;

/// For programs so short that a quick start matters more than peak speed.
pub const QUICK_START: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

pub struct Hadoop {
    jars: PathBuf,
}

impl Hadoop {
    pub fn fetch() -> Result<Self> {
        Ok(Self { jars: cache::jars("hadoop", |_| Ok(()))? })
    }

    pub fn version(&self) -> Result<String> {
        let version = |artifact: &str| -> Result<String> {
            let names = output::list(&self.jars)?.into_iter().map(|jar| output::name(&jar));
            Ok(names
                .filter_map(|name| Some(name.strip_prefix(artifact)?.replace(".jar", "")))
                .collect())
        };
        Ok(format!(
            "Hadoop {} (examples and Streaming {}; no native library)",
            version("hadoop-common-")?,
            version("hadoop-streaming-")?
        ))
    }

    /// An entry for a class path.
    pub fn all_jars(&self) -> PathBuf {
        self.jars.join("*")
    }

    /// The jar whose name starts with `artifact`.
    pub fn jar(&self, artifact: &str) -> Result<PathBuf> {
        let mut jars = output::list(&self.jars)?.into_iter();
        let jar = jars.find(|jar| output::name(jar).starts_with(artifact));
        jar.with_context(|| format!("{} has no {artifact}", self.jars.display()))
    }

    /// Makes `home` look like an unpacked distribution, with all the jars in one part.
    pub fn lay_out(&self, home: &Path) -> Result<()> {
        fs::create_dir_all(home.join("share/hadoop"))?;
        Ok(std::os::unix::fs::symlink(&self.jars, home.join("share/hadoop/common"))?)
    }

    /// Compiles `peers/java` and returns the folder of classes.
    pub fn compile_helpers(&self) -> Result<PathBuf> {
        cache::classes("hadoop-helpers", "java", JAVA_RELEASE, &[&self.all_jars()])
    }

    /// Options for `java` that put Hadoop, after `classes`, on the class path and keep its
    /// temporary files in `scratch`.
    pub fn java_options(&self, classes: &[&Path], scratch: &Path) -> Vec<String> {
        let (conf, jars) = (peer_file("hadoop"), self.all_jars());
        let class_path = classes.iter().copied().chain([&*conf, &*jars]);
        let class_path: Vec<_> = class_path.map(|path| path.display().to_string()).collect();
        vec![
            // Or each JVM warns of what Hadoop's own jars do.
            "--enable-native-access=ALL-UNNAMED".into(),
            "--sun-misc-unsafe-memory-access=allow".into(),
            "-cp".into(),
            class_path.join(":"),
            format!("-Dhadoop.tmp.dir={}", scratch.display()),
            format!("-Djava.io.tmpdir={}", scratch.display()),
        ]
    }
}

/// The home of the `java` on the path. Containers start Java from `JAVA_HOME`.
pub fn java_home() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let java = env::split_paths(&path).find_map(|folder| folder.join("java").canonicalize().ok());
    let home = java.as_deref().and_then(|java| java.ancestors().nth(2));
    Ok(home.context("there is no java on the path; is it installed?")?.into())
}

/// Turns a `howdah` command line into Hadoop's main class and its arguments.
///
/// `settings` (`key=value`) go first, so that the job's own override them.
pub fn main_class_and_arguments(job: &[String], settings: &[&str]) -> Result<Vec<String>> {
    let (class, arguments) = match job {
        [command, arguments @ ..] if command == "streaming" => {
            ("streaming.HadoopStreaming", arguments)
        }
        [command, name, arguments @ ..] if command == "example" => {
            let class = match name.as_str() {
                "grep" => "examples.Grep",
                "join" => "examples.Join",
                "pi" => "examples.QuasiMonteCarlo",
                "secondarysort" => "examples.SecondarySort",
                "sort" => "examples.Sort",
                "teragen" => "examples.terasort.TeraGen",
                "terasort" => "examples.terasort.TeraSort",
                "teravalidate" => "examples.terasort.TeraValidate",
                "wordcount" => "examples.WordCount",
                "wordmean" => "examples.WordMean",
                _ => bail!("no Hadoop class is listed for the example {name}"),
            };
            (class, arguments)
        }
        _ => bail!("{job:?} is not a job"),
    };
    let mut line = vec![format!("org.apache.hadoop.{class}")];
    line.extend(settings.iter().map(|setting| format!("-D{setting}")));
    line.extend_from_slice(arguments);
    Ok(line)
}
