//! From the authority of an `hdfs:` URI to the addresses of its NameNodes.

use howdah_conf::{ConfError, Configuration};

use crate::keys;

const DEFAULT_RPC_PORT: u16 = 8020;

/// One NameNode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its name in `dfs.ha.namenodes.*`. A lone NameNode is `nn1`.
    pub id: String,
    /// Where it takes calls, as `host:port`.
    pub rpc_address: String,
    /// Where it serves the web, as `host:port`.
    pub http_address: String,
}

/// The NameNodes of one namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameService {
    /// At least one.
    pub members: Vec<Member>,
}

impl NameService {
    /// `authority` is a name service of the configuration, or else a host with an optional port.
    pub fn named(conf: &Configuration, authority: &str) -> Result<Self, ConfError> {
        // Java's `FileContext` adds the usual port to the name of a service too.
        let services = conf.get(&keys::NAME_SERVICES)?;
        let bare =
            authority.strip_suffix(":8020").filter(|bare| services.iter().any(|name| name == bare));
        let authority = bare.unwrap_or(authority);
        let member = |id: &str, suffix: &str, host: Option<&str>| {
            let setting = |key: &str| conf.get_raw(&format!("{key}{suffix}"));
            let Some(rpc_address) = host.map(String::from).or(setting(keys::RPC_ADDRESS.name())?)
            else {
                let accepted =
                    format!("a service with an address in {}{suffix}", keys::RPC_ADDRESS.name());
                return Err(conf.reject(&keys::NAME_SERVICES, &accepted));
            };
            let (host, port) = match rpc_address.trim().rsplit_once(':') {
                Some((host, port)) if !port.ends_with(']') => (host, port.to_owned()),
                _ => (rpc_address.trim(), DEFAULT_RPC_PORT.to_string()),
            };
            let http = setting(keys::HTTP_ADDRESS.name())?
                .map_or_else(|| conf.get(&keys::HTTP_ADDRESS), Ok)?;
            let http_address = http.trim().replacen("0.0.0.0:", &format!("{host}:"), 1);
            Ok(Member { id: id.into(), rpc_address: format!("{host}:{port}"), http_address })
        };
        let ids = conf.get_raw(&format!("dfs.ha.namenodes.{authority}"))?.unwrap_or_default();
        let ids = ids.split(',').map(str::trim).filter(|id| !id.is_empty());
        let mut members: Vec<_> = ids
            .map(|id| member(id, &format!(".{authority}.{id}"), None))
            .collect::<Result<_, _>>()?;
        if members.is_empty() {
            members.push(match services.iter().any(|name| name == authority) {
                true => member("nn1", &format!(".{authority}"), None)?,
                false => member("nn1", "", Some(authority))?,
            });
        }
        Ok(Self { members })
    }

    /// The id and RPC address of each member.
    pub fn addresses(&self) -> Vec<(String, String)> {
        self.members.iter().map(|member| (member.id.clone(), member.rpc_address.clone())).collect()
    }

    /// What stands for the configuration's [own](Self::own) service in a URI.
    pub fn own_authority(conf: &Configuration) -> Result<String, ConfError> {
        let lone = Self::own(conf)?.members.swap_remove(0).rpc_address;
        Ok(conf.get(&keys::NAME_SERVICES)?.pop().unwrap_or(lone))
    }

    /// The one that this configuration's daemons belong to. With no settings, it is on this machine.
    pub fn own(conf: &Configuration) -> Result<Self, ConfError> {
        let (services, address) = (conf.get(&keys::NAME_SERVICES)?, conf.get(&keys::RPC_ADDRESS)?);
        let default_fs =
            conf.get_raw("fs.defaultFS")?.or(conf.get_raw("fs.default.name")?).unwrap_or_default();
        let default =
            default_fs.trim().strip_prefix("hdfs://").and_then(|rest| rest.split('/').next());
        match &services[..] {
            [only] => Self::named(conf, only),
            [] if !address.trim().is_empty() => Self::named(conf, address.trim()),
            [] => Self::named(conf, default.filter(|host| !host.is_empty()).unwrap_or("localhost")),
            _ => Err(conf.reject(
                &keys::NAME_SERVICES,
                "one name service for a daemon, as there is no federation",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_services() {
        let mut conf = Configuration::new();
        let addresses = |service: Result<NameService, _>| -> Vec<_> {
            let members = service.unwrap().members.into_iter();
            members
                .map(|member| {
                    format!("{} {} {}", member.id, member.rpc_address, member.http_address)
                })
                .collect()
        };
        assert_eq!(addresses(NameService::own(&conf)), ["nn1 localhost:8020 localhost:9870"]);
        conf.set("fs.defaultFS", "hdfs://a:9000/");
        assert_eq!(addresses(NameService::own(&conf)), ["nn1 a:9000 a:9870"]);
        conf.set("dfs.nameservices", "ns");
        conf.set("dfs.ha.namenodes.ns", "x, y");
        conf.set("dfs.namenode.rpc-address.ns.x", "b:1");
        assert!(NameService::own(&conf).unwrap_err().to_string().contains("rpc-address.ns.y"));
        conf.set("dfs.namenode.rpc-address.ns.y", "c");
        conf.set("dfs.namenode.http-address.ns.y", "c:2");
        assert_eq!(
            addresses(NameService::named(&conf, "ns:8020")),
            ["x b:1 b:9870", "y c:8020 c:2"]
        );
    }
}
