//! Running, starting and stopping one daemon.

use std::process::ExitCode;

use howdah::{Configuration, Error, Result};
use howdah_daemons::{Daemon, Role};

use crate::{is_help, java, print, usage};

pub(crate) fn run(
    role: Role,
    mut conf: Configuration,
    action: Option<&str>,
    args: &[String],
) -> Result<ExitCode> {
    let rest = howdah::apply_generic_options(&mut conf, args)?;
    let mut daemon = Daemon { role, conf, options: args.to_vec() };
    let usage = usage::of(Some(role.tool()));
    let rest: Vec<_> = rest.iter().map(String::as_str).collect();
    // The flags answer Hadoop's question about erasing a folder, which Howdah never does.
    // Old scripts add a name for the cluster, which Hadoop ignores too.
    let is_moot =
        |word: &&str| ["-force", "-nonInteractive"].contains(word) || !word.starts_with('-');
    match (action, &rest[..]) {
        (_, [help]) if is_help(help) => return print(&usage).map(|()| ExitCode::SUCCESS),
        (None, ["-format", flags @ ..]) if role == Role::NameNode && flags.iter().all(is_moot) => {
            let folder = daemon.format()?;
            print(&format!(
                "Storage directory {} has been successfully formatted.",
                folder.display()
            ))?;
            Ok(())
        }
        // Scripts run this on each further NameNode, and Howdah's need no preparing.
        (None, ["-bootstrapStandby", flags @ ..])
            if role == Role::NameNode && flags.iter().all(is_moot) =>
        {
            print("A NameNode with an empty folder fetches the namespace by itself; start it.")?;
            Ok(())
        }
        (None, ["-restore", file]) if role == Role::NameNode => {
            return print(&daemon.restore(file.as_ref())?).map(|()| ExitCode::SUCCESS);
        }
        (None, ["-forceNewGroup"]) if role.is_master() => {
            return print(&daemon.force_new_group()?).map(|()| ExitCode::SUCCESS);
        }
        (None, ["-lastEntry"]) if role.is_master() => {
            return print(&daemon.last_entry()?).map(|()| ExitCode::SUCCESS);
        }
        (None | Some("detached"), []) => {
            if role == Role::NodeManager {
                java::prepare_node(&mut daemon.conf)?;
            }
            let file_systems = howdah::cluster(daemon.conf.clone())?.file_systems().clone();
            match action {
                None => daemon.serve(file_systems),
                _ => daemon.serve_detached(file_systems),
            }
        }
        (Some("start"), []) => daemon.start(),
        (Some("stop"), []) => daemon.stop(),
        (Some("status"), []) => {
            let (text, code) = daemon.status()?;
            return print(&text).map(|()| code.into());
        }
        (Some(other), []) => {
            return Err(Error::usage(format!("--daemon takes start, stop or status, not {other}")));
        }
        _ => {
            let (role, rest) = (role.name(), rest.join(" "));
            return Err(Error::usage(format!("{role} does not take {rest}\n\n{usage}")));
        }
    }
    .map(|()| ExitCode::SUCCESS)
    .map_err(Error::new)
}
