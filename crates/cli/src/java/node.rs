//! Java's containers find Java and Hadoop by variables of their NodeManager, which Hadoop's
//! scripts would have set.

use std::os::unix::process::CommandExt;
use std::process::Command;

use howdah::{Configuration, Error, Result};
use howdah_daemons::NODE_JARS_VARIABLE;

use super::{jars, program};

const ADMIN_ENVIRONMENT: &str = "yarn.nodemanager.admin-env";

/// It may start this command anew, so call it before anything has been done.
pub(crate) fn prepare_node(conf: &mut Configuration) -> Result {
    complete_environment()?;
    if let Some(listed) = jars::listed_for_a_node() {
        let others = conf.get_raw(ADMIN_ENVIRONMENT)?.unwrap_or_default();
        conf.set(ADMIN_ENVIRONMENT, format!("{NODE_JARS_VARIABLE}={listed},{others}"));
    }
    Ok(())
}

fn complete_environment() -> Result {
    let java = program().ok().and_then(|java| java.canonicalize().ok());
    let java = java.filter(|java| java.ends_with("bin/java"));
    let java_home = java.and_then(|java| Some(java.ancestors().nth(2)?.to_path_buf()));
    let wanted = jars::homes_for_a_node().into_iter().chain([("JAVA_HOME", java_home)]);
    let missing: Vec<_> = wanted
        .filter_map(|(name, value)| Some((name, value?)))
        .filter(|(name, _)| std::env::var_os(name).is_none_or(|old| old.is_empty()))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let mut args = std::env::args_os();
    let mut command = Command::new(std::env::current_exe()?);
    let error = command.arg0(args.next().unwrap_or_default()).args(args).envs(missing).exec();
    Err(Error::from(error).context("cannot run this program again"))
}
