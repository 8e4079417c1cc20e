//! The commands that run a job: `example`, `streaming` and `jar`.
//!
//! On YARN, Howdah's own jobs run this same command line again in each container.

use std::io::Write;
use std::path::Path;

use howdah::{Configuration, Error, GENERIC_OPTIONS, Result};
use howdah_examples::Example;

use crate::java::Java;
use crate::{is_help, links, print};

const JAR_USAGE: &str = "usage: howdah jar FILE [CLASS] ARGS…

Runs a Java job, as `hadoop jar` does. That needs Java, and Hadoop's jars: those of HADOOP_HOME
or HADOOP_CLASSPATH, or else those that `howdah fetch-jars` has fetched.

Howdah's own code stands in for Hadoop's Streaming and examples jars when FILE does not exist,
was made by `howdah links`, or has no Java or jars to run with. `howdah streaming` and
`howdah example` always run Howdah's own.";

pub(crate) fn example(mut conf: Configuration, args: &[String]) -> Result {
    let args = howdah::apply_generic_options(&mut conf, args)?;
    let describe =
        |example: &Example| format!("{} {}\n      {}", example.name, example.usage, example.about);
    let notes = format!("With no OUT, the result is printed.\n\n{GENERIC_OPTIONS}");
    match args.split_first().filter(|(name, _)| !is_help(name)) {
        Some((name, [only])) if is_help(only) => {
            print(&format!("usage: howdah example {}\n\n{notes}", describe(Example::named(name)?)))
        }
        Some((name, args)) => Example::named(name)?.run(&howdah::cluster(conf)?, args),
        None => {
            let all: Vec<_> = howdah_examples::ALL.iter().map(describe).collect();
            print(&format!(
                "usage: howdah example NAME [GENERIC OPTIONS] ARGS…\n\n  {}\n\n{notes}",
                all.join("\n  ")
            ))
        }
    }
}

pub(crate) fn streaming(mut conf: Configuration, args: &[String]) -> Result {
    if args.first().is_some_and(|first| is_help(first) || first == "-info") {
        return print(&format!("{}\n\n{GENERIC_OPTIONS}", howdah_streaming::USAGE));
    }
    let args = howdah::apply_generic_options(&mut conf, args)?;
    howdah_streaming::run(&howdah::cluster(conf)?, &args).map(drop)
}

pub(crate) fn jar(conf: Configuration, args: &[String]) -> Result {
    let (file, rest) = args.split_first().ok_or_else(|| Error::usage(JAR_USAGE))?;
    if is_help(file) {
        return print(JAR_USAGE);
    }
    let name = file.rsplit('/').next().unwrap_or(file);
    let stand_in: Option<fn(Configuration, &[String]) -> Result> = match name.strip_prefix("hadoop")
    {
        Some(rest) if rest.contains("streaming") => Some(streaming),
        Some(rest) if rest.contains("examples") => Some(example),
        _ => None,
    };
    let Some(stand_in) = stand_in else {
        if !Path::new(file).is_file() {
            return Err(Error::usage(format!(
                "there is no jar {file}; name a file on this machine"
            )));
        }
        return Err(Java::find(&conf)?.run_jar(args));
    };
    // A container of Howdah's own job must not decide anew, whatever its node has installed.
    if links::is_real_jar(file.as_ref()) && !howdah::replay::is_replaying() {
        match Java::find(&conf) {
            Ok(java) => return Err(java.run_jar(args)),
            Err(lack) => {
                let _ = writeln!(std::io::stderr(), "note: Howdah stands in for {name}, as {lack}");
            }
        }
    }
    // A pattern may have matched several jars, and the main class may follow them.
    let is_skipped =
        |arg: &&String| arg.ends_with(".jar") || arg.starts_with("org.apache.hadoop.streaming.");
    stand_in(conf, &rest[rest.iter().take_while(is_skipped).count()..])
}
