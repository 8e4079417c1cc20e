//! `haadmin`: the state and the members of a group of NameNodes.

use std::sync::Arc;

use howdah_conf::Configuration;
use howdah_fs::Path;
use howdah_ha::Masters;
use howdah_hdfs_protocol::NameService;
use howdah_rpc::net::Tcp;
use howdah_rpc::{Client, Identity};
use howdah_security::Admission;

use crate::{Result, authority, complain, is_help, say};

pub(crate) async fn run(conf: &Configuration, args: &[&str]) -> Result<u8> {
    let usage = format!("Usage: hdfs haadmin [-ns NAMESERVICE] COMMAND\n{}", howdah_ha::USAGE);
    let (service, args) = match args {
        [help, ..] if is_help(help) => return say(usage).map(|()| 0),
        ["-ns", service, args @ ..] => (Some(*service), args),
        args => (None, args),
    };
    match masters(conf, service)?.run(args).await {
        Some(lines) => lines?.iter().try_for_each(say).map(|()| 0),
        None => Ok(complain(usage)),
    }
}

/// With no `service`, the NameNodes of the default file system.
pub(crate) fn masters(conf: &Configuration, service: Option<&str>) -> Result<Masters> {
    let service = service.map_or_else(|| authority(conf, &Path::new("/")), |it| Ok(it.into()))?;
    Ok(Masters::new(&plain_client(conf, "")?, NameService::named(conf, &service)?.addresses()))
}

/// One that tries each call once.
pub(crate) fn plain_client(conf: &Configuration, address: &str) -> Result<Client> {
    let identity = Identity::new(&howdah_security::current_user(), fastrand::u128(..));
    Ok(Client::new(conf, Arc::new(Tcp(Admission::new(conf)?)), address, identity)?)
}
