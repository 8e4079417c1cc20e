//! `howdah status`.

use std::fmt;

use howdah_conf::Configuration;
use howdah_ha::proto::ServiceState;
use howdah_hdfs_protocol::NameService;
use howdah_yarn_protocol::keys::HISTORY_ADDRESS;
use howdah_yarn_protocol::{Port, manager_addresses};
use serde_json::{Value, json};

use super::members::{Member, YARN_HOST};
use super::ports::{self, NodePorts};
use super::readiness::ask;
use super::{HOST, LocalCluster};
use crate::{Error, Result, Role};

const COLUMNS: [&str; 6] = ["role", "id", "pid", "state", "rpc", "http"];

/// The daemons of a cluster. It prints as a table.
pub struct Status(Vec<Value>);

impl LocalCluster {
    /// Looks at every daemon, running or not.
    pub fn status(&self) -> Result<Status> {
        if !self.dir.join("lock").try_exists().map_err(Error::io("read", &self.dir))? {
            let dir = self.dir.display();
            return Err(Error::new(format!("there is no cluster in {dir}; `howdah up` makes one")));
        }
        let (conf, ports) = (&self.load()?, ports::read(&self.dir)?);
        let mut daemons = self.hdfs_status(conf, &ports.datanodes)?;
        // A cluster from before YARN gets it with its next `up`.
        if conf.get_if_set(Port::Client.key())?.is_some() {
            daemons.extend(self.yarn_status(conf, &ports.nodemanagers)?);
        }
        Ok(Status(daemons))
    }

    /// `addresses` has those of each master for calls and for the web.
    fn masters_status(
        &self,
        conf: &Configuration,
        role: Role,
        addresses: impl Iterator<Item = (String, String)>,
    ) -> Result<Vec<Value>> {
        let mut daemons = Vec::new();
        for (member, (rpc, http)) in self.masters(conf, role)?.iter().zip(addresses) {
            let mut daemon = describe(member, &rpc, Some(&http))?;
            if !daemon["pid"].is_null() {
                let state = ask(conf, async |clients| {
                    Result::Ok(clients.masters(conf, role)?.state(&member.id).await)
                })??;
                daemon["state"] = json!(match state {
                    Ok(ServiceState::Active) => "active",
                    Ok(_) => "standby",
                    Err(_) => "unresponsive",
                });
            }
            daemons.push(daemon);
        }
        Ok(daemons)
    }

    fn hdfs_status(&self, conf: &Configuration, nodes: &[NodePorts]) -> Result<Vec<Value>> {
        let members = NameService::own(conf)?.members.into_iter();
        let addresses = members.map(|member| (member.rpc_address, member.http_address));
        let mut daemons = self.masters_status(conf, Role::NameNode, addresses)?;
        for (index, &ports) in nodes.iter().enumerate() {
            let [transfer, rpc, http] = ports.map(|port| format!("{HOST}:{port}"));
            let mut datanode = describe(&self.datanode(conf, index, ports), &rpc, Some(&http))?;
            datanode["transfer"] = transfer.into();
            daemons.push(datanode);
        }
        Ok(daemons)
    }

    fn yarn_status(&self, conf: &Configuration, nodes: &[NodePorts]) -> Result<Vec<Value>> {
        let (rpc, http) =
            (manager_addresses(conf, Port::Client)?, manager_addresses(conf, Port::Web)?);
        let mut daemons =
            self.masters_status(conf, Role::ResourceManager, rpc.into_iter().zip(http))?;
        for (index, ports) in nodes.iter().enumerate() {
            let [shuffle, rpc, http] = ports.map(|port| format!("{YARN_HOST}:{port}"));
            let mut node = describe(&self.nodemanager(conf, index, nodes)?, &rpc, Some(&http))?;
            node["shuffle"] = shuffle.into();
            daemons.push(node);
        }
        daemons.push(describe(&self.historyserver(conf), &conf.get(&HISTORY_ADDRESS)?, None)?);
        Ok(daemons)
    }
}

fn describe(Member { id, daemon }: &Member, rpc: &str, http: Option<&str>) -> Result<Value> {
    let pid = daemon.pid_file()?.holder()?.map(|pid| pid.as_raw_nonzero().get());
    let (role, state) = (daemon.role.name(), if pid.is_some() { "running" } else { "stopped" });
    Ok(json!({"role": role, "id": id, "pid": pid, "state": state, "rpc": rpc, "http": http}))
}

impl Status {
    /// As `status --json` prints it.
    pub fn to_json(&self) -> String {
        format!("{:#}", json!({"daemons": self.0}))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |value: &Value| match value {
            Value::Null => "-".into(),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        let rows = self.0.iter().map(|daemon| COLUMNS.map(|column| cell(&daemon[column])));
        let lines = [COLUMNS.map(str::to_uppercase)].into_iter().chain(rows).map(
            |[role, id, pid, state, rpc, http]| {
                format!("{role:<16} {id:<5} {pid:<8} {state:<12} {rpc:<16} {http}")
            },
        );
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
