//! The options that every command and every job's own program takes.

use std::path::PathBuf;

use howdah_conf::Configuration;
use howdah_mapreduce::{Error, Result, keys, replay};

/// Help for [`apply_generic_options`].
pub const GENERIC_OPTIONS: &str = "Generic options:
  -D KEY=VALUE      set a configuration key, as in -D mapreduce.job.reduces=4
  -conf FILE        read one more configuration file
  -fs URI           set the default file system
  -jt local         run in this process, though the settings name a cluster
  -files A,B        give every task these side files; PATH#NAME renames one
  -archives A,B     the same for zip, jar and tar archives, which are unpacked";

/// Reads the configuration that a leading `--config DIR` or `--local` asks for, else that in
/// `HADOOP_CONF_DIR`, else that of the cluster that `howdah up` has made, else none. It sets
/// `howdah.conf.dir` to the folder, and gives the other arguments too.
pub fn load_configuration(args: &[String]) -> Result<(Configuration, &[String])> {
    let (folder, rest) = match args {
        [flag, rest @ ..] if flag == "--local" => (None, rest),
        [flag, folder, rest @ ..] if flag == "--config" => (Some(folder.into()), rest),
        [flag] if flag == "--config" => return Err(Error::usage("--config needs a folder")),
        [flag, rest @ ..] if let Some(folder) = flag.strip_prefix("--config=") => {
            (Some(folder.into()), rest)
        }
        _ => (default_folder(), args),
    };
    if let Some(conf) = replay::settings() {
        return Ok((conf, rest));
    }
    let Some(folder) = folder else { return Ok((Configuration::new(), rest)) };
    let mut conf = Configuration::from_dir(&folder)?;
    conf.set("howdah.conf.dir", std::path::absolute(folder)?.display());
    Ok((conf, rest))
}

fn default_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("HADOOP_CONF_DIR").filter(|folder| !folder.is_empty());
    let of_cluster = || Some(howdah_conf::data_home()?.join("cluster/conf"));
    chosen.map(PathBuf::from).or_else(|| of_cluster().filter(|folder| folder.is_dir()))
}

/// Applies Hadoop's generic options to `conf`, and gives the other arguments.
///
/// Hadoop wants them first. Here they may stand anywhere before a `--`.
pub fn apply_generic_options(conf: &mut Configuration, args: &[String]) -> Result<Vec<String>> {
    let (mut args, mut rest) = (args.iter(), Vec::new());
    while let Some(arg) = args.next() {
        let mut value = || args.next().ok_or_else(|| Error::usage(format!("{arg} needs a value")));
        let mut define = |setting: &str| {
            let (name, value) = setting.split_once('=').ok_or_else(|| {
                Error::usage(format!("-D {setting} lacks a value; write -D KEY=VALUE"))
            })?;
            conf.set_option(name.trim(), value);
            Result::Ok(())
        };
        match arg.as_str() {
            "--" => rest.extend(args.by_ref().cloned()),
            "-D" | "-jobconf" => define(value()?)?,
            joined if joined.starts_with("-D") && joined.contains('=') => define(&joined[2..])?,
            // A job's container has those settings already, and not the file.
            "-conf" if replay::is_replaying() => drop(value()?),
            "-conf" => conf.add_resource(value()?.as_ref())?,
            "-fs" => conf.set_option(howdah_fs::keys::DEFAULT_FS.name(), value()?),
            "-files" | "-archives" => {
                let key = if arg == "-files" { &keys::CACHE_FILES } else { &keys::CACHE_ARCHIVES };
                let all = [conf.get(key)?, vec![value()?.clone()]].concat();
                conf.set_option(key.name(), &all.join(","));
            }
            "-jt" => match value()?.as_str() {
                "local" => conf.set_option(keys::FRAMEWORK.name(), "local"),
                address => conf.set_option("yarn.resourcemanager.address", address),
            },
            "-libjars" | "-tokenCacheFile" => {
                return Err(Error::usage(format!(
                    "{arg} is for Java jobs, and this one runs no Java; leave it out"
                )));
            }
            _ => rest.push(arg.clone()),
        }
    }
    Ok(rest)
}
