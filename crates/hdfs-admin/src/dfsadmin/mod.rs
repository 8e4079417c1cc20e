//! `dfsadmin`: reports on a cluster, and orders to its NameNodes and DataNodes.

mod help;
mod quota;
mod report;

use std::time::Duration;

use howdah_conf::Configuration;
use howdah_fs::Path;
use howdah_hdfs_client::Client;
use howdah_hdfs_protocol::NameService;
use howdah_hdfs_protocol::proto::*;
use howdah_rpc::Request;

use crate::haadmin::{masters, plain_client};
use crate::{Result, authority, complain, fail, is_help, say};

const SAFE_MODE_POLL: Duration = Duration::from_millis(250);

pub(crate) async fn run(conf: &Configuration, args: &[&str]) -> u8 {
    let Some((&command, args)) = args.split_first() else { return complain(help::usage("")) };
    let name = if is_help(command) { "help" } else { command.trim_start_matches('-') };
    if help::find(name).is_none() {
        return complain(format!("{name}: Unknown command, or not supported\n{}", help::usage("")));
    }
    dispatch(conf, name, args).await.unwrap_or_else(|error| fail(name, &*error))
}

async fn dispatch(conf: &Configuration, name: &str, args: &[&str]) -> Result<u8> {
    let client = || -> Result<_> { Ok(Client::new(conf, &authority(conf, &Path::new("/"))?)?) };
    let misused = || Ok(complain(help::usage(name)));
    match (name, args) {
        ("help", []) => help::COMMANDS.iter().try_for_each(|one| say(help::explain(one)))?,
        ("help", [command]) => match help::find(command.trim_start_matches('-')) {
            Some(command) => say(help::explain(command))?,
            None => return Err(format!("{command}: Unknown command, or not supported").into()),
        },
        ("report", _) if args.iter().all(|arg| report::is_filter(arg)) => {
            report::cluster(&client()?, args).await?
        }
        ("printTopology", []) => report::topology(&client()?).await?,
        ("listOpenFiles", _) => {
            let (blocking, rest): (Vec<&str>, Vec<&str>) =
                args.iter().partition(|&&arg| arg == "-blockingDecommission");
            let path = match rest[..] {
                [] => "/",
                ["-path", path] => path,
                _ => return misused(),
            };
            report::open_files(&client()?, path, !blocking.is_empty()).await?
        }
        ("safemode", [word]) => {
            let action = match word.to_lowercase().as_str() {
                "enter" => SafeModeAction::SafemodeEnter,
                "leave" => SafeModeAction::SafemodeLeave,
                "get" | "wait" => SafeModeAction::SafemodeGet,
                "forceexit" => SafeModeAction::SafemodeForceExit,
                _ => return misused(),
            };
            let request = SetSafeMode { action: action.into(), checked: Some(false) };
            return on_each_namenode(conf, name, "in", async |client| {
                loop {
                    match client.call(&request).await?.result {
                        true if word.eq_ignore_ascii_case("wait") => {
                            tokio::time::sleep(SAFE_MODE_POLL).await
                        }
                        true => return Ok("Safe mode is ON"),
                        false => return Ok("Safe mode is OFF"),
                    }
                }
            })
            .await;
        }
        ("saveNamespace", []) => {
            return on_each_namenode(conf, name, "for", async |client| {
                Ok(match client.call(&SaveNamespace {}).await?.saved() {
                    true => "Save namespace successful",
                    false => "No extra checkpoint has been made",
                })
            })
            .await;
        }
        ("fetchImage", [folder]) => {
            let image = masters(conf, None)?.fetch_image(folder.as_ref()).await?;
            say(format_args!("Saved the namespace in {}", image.display()))?
        }
        ("refreshNodes", []) => {
            return on_each_namenode(conf, name, "for", async |client| {
                client.call(&RefreshNodes {}).await?;
                Ok("Refresh nodes successful")
            })
            .await;
        }
        ("decommission" | "recommission", &[node]) => {
            let undo = name == "recommission";
            client()?.call(&Decommission { node: node.into(), undo }).await?;
            say(match undo {
                true => format!("Recommissioned {node}"),
                false => {
                    format!("Decommissioning {node}; stop it once -report says Decommissioned")
                }
            })?
        }
        ("setQuota" | "setSpaceQuota", [_, _, ..]) | ("clrQuota" | "clrSpaceQuota", [_, ..]) => {
            return quota::run(conf, name, args).await;
        }
        ("getDatanodeInfo", [node]) => {
            let reply = ask_datanode(conf, node, &GetDatanodeInfo {}).await;
            let info = reply.map_err(|error| format!("Datanode unreachable. {error}"))?.local_info;
            say(format_args!(
                "Uptime: {}, Software version: {}, Config version: {}",
                info.uptime, info.software_version, info.config_version
            ))?
        }
        ("getVolumeReport", [node]) => {
            report::volumes(&ask_datanode(conf, node, &GetVolumeReport {}).await?.volume_info)?
        }
        ("triggerBlockReport", ["-incremental", node] | [node, "-incremental"] | [node]) => {
            let incremental = args.len() == 2;
            if let Err(error) = ask_datanode(conf, node, &TriggerBlockReport { incremental }).await
            {
                complain(format_args!("triggerBlockReport error: {error}"));
                return Ok(1);
            }
            let kind = if incremental { "an incremental" } else { "a full" };
            say(format_args!("Triggering {kind} block report on {node}."))?
        }
        ("shutdownDatanode", [node] | [node, "upgrade"]) => {
            ask_datanode(conf, node, &ShutdownDatanode { for_upgrade: args.len() == 2 }).await?;
            say(format_args!("Submitted a shutdown request to datanode {node}"))?
        }
        _ => return misused(),
    }
    Ok(0)
}

/// Prints what `work` says of each member, with its address if there are several.
async fn on_each_namenode(
    conf: &Configuration,
    name: &str,
    preposition: &str,
    work: impl AsyncFn(&Client) -> Result<&'static str>,
) -> Result<u8> {
    let (members, mut code) =
        (NameService::named(conf, &authority(conf, &Path::new("/"))?)?.members, 0);
    for address in members.iter().map(|member| &member.rpc_address) {
        let place =
            if members.len() > 1 { format!(" {preposition} {address}") } else { String::new() };
        match work(&Client::new(conf, address)?).await {
            Ok(outcome) => say(format_args!("{outcome}{place}"))?,
            Err(error) => code = complain(format_args!("{name}{place}: {error}")),
        }
    }
    Ok(code)
}

async fn ask_datanode<R: Request>(
    conf: &Configuration,
    address: &str,
    request: &R,
) -> Result<R::Response> {
    Ok(plain_client(conf, address)?.call(request).await?)
}
