//! The commands that look after a cluster.

use std::process::ExitCode;

use howdah::{Configuration, Result};

use crate::fs::take_generic_options;

pub(crate) fn hdfs(mut conf: Configuration, command: &str, args: &[String]) -> Result<ExitCode> {
    let args = take_generic_options(&mut conf, args)?;
    Ok(match command {
        "getconf" => howdah_hdfs_admin::getconf(&conf, howdah_daemons::DECLARED_KEYS, args),
        _ => howdah_hdfs_admin::run(command, &conf, args),
    })
}

pub(crate) fn is_of_yarn(command: &str) -> bool {
    "application app applicationattempt container node queue cluster logs top rmadmin"
        .split(' ')
        .any(|name| name == command)
}

/// Also `mapred job`.
pub(crate) fn yarn(mut conf: Configuration, command: &str, args: &[String]) -> Result<ExitCode> {
    let args = take_generic_options(&mut conf, args)?;
    let cluster = howdah::cluster(conf)?;
    Ok(howdah_yarn_admin::run(command, cluster.conf(), cluster.file_systems(), args))
}
