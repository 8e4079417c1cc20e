//! `howdah status`.

use std::fmt;

use howdah_conf::Configuration;
use howdah_hdfs_protocol::proto::{GetHaServiceState, HaState};
use howdah_yarn_protocol::keys::HISTORY_ADDRESS;
use howdah_yarn_protocol::proto::GetClusterMetrics;
use howdah_yarn_protocol::{Port, manager_addresses};
use serde_json::{Value, json};

use super::members::{Member, YARN_HOST};
use super::ports::{self, NodePorts};
use super::readiness::ask;
use super::{HOST, LocalCluster};
use crate::{Error, Result};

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

    fn hdfs_status(&self, conf: &Configuration, nodes: &[NodePorts]) -> Result<Vec<Value>> {
        let own = howdah_hdfs_namenode::own_member(conf)?;
        let mut namenode =
            describe(&self.namenode(conf), &own.rpc_address, Some(&own.http_address))?;
        if !namenode["pid"].is_null() {
            let answer = ask(conf, async |clients| clients.hdfs.call(&GetHaServiceState {}).await)?;
            namenode["state"] = json!(match answer.map(|answer| answer.state()) {
                Ok(HaState::Active) => "active",
                Ok(_) => "standby",
                Err(_) => "unresponsive",
            });
        }
        let mut daemons = vec![namenode];
        for (index, &ports) in nodes.iter().enumerate() {
            let [transfer, rpc, http] = ports.map(|port| format!("{HOST}:{port}"));
            let mut datanode = describe(&self.datanode(conf, index, ports), &rpc, Some(&http))?;
            datanode["transfer"] = transfer.into();
            daemons.push(datanode);
        }
        Ok(daemons)
    }

    fn yarn_status(&self, conf: &Configuration, nodes: &[NodePorts]) -> Result<Vec<Value>> {
        let address = |port| manager_addresses(conf, port).map(|all| all.join(","));
        let (rpc, http) = (address(Port::Client)?, address(Port::Web)?);
        let mut manager = describe(&self.resourcemanager(conf), &rpc, Some(&http))?;
        if !manager["pid"].is_null() {
            let answer = ask(conf, async |clients| clients.yarn.call(&GetClusterMetrics {}).await)?;
            manager["state"] = json!(if answer.is_ok() { "active" } else { "unresponsive" });
        }
        let mut daemons = vec![manager];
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
