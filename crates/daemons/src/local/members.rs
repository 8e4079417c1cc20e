//! The daemons of a local cluster, and the settings that tell each from the others.
//!
//! Folders and sizes are given at each start, so a cluster that is moved or copied uses its own.

use howdah_conf::Configuration;
use howdah_hdfs_datanode::keys as datanode;
use howdah_hdfs_namenode::keys as namenode;
use howdah_yarn_nodemanager::keys as nodemanager;
use howdah_yarn_resourcemanager::keys as manager;

use super::groups::addresses;
use super::ports::NodePorts;
use super::share::Share;
use super::{HOST, LocalCluster};
use crate::{Daemon, Result, Role, keys};

/// A daemon, with its name in the cluster.
pub(super) struct Member {
    pub id: String,
    pub daemon: Daemon,
}

/// As in `dn1`, which has index 0.
pub(super) fn id(role: Role, index: usize) -> String {
    let initials = match role {
        Role::NameNode => "nn",
        Role::DataNode => "dn",
        Role::ResourceManager => "rm",
        Role::NodeManager => "nm",
        Role::HistoryServer => "hs",
    };
    format!("{initials}{}", index + 1)
}

/// YARN knows a node by this name and its port. Java turns `127.0.0.1` into it.
pub(super) const YARN_HOST: &str = "localhost";

impl LocalCluster {
    fn member(
        &self,
        conf: &Configuration,
        (role, id): (Role, String),
        settings: &[(&str, String)],
    ) -> Member {
        let mut daemon = Daemon { role, conf: conf.clone(), options: Vec::new() };
        let common = [(keys::IDENT.name(), id.clone()), (keys::HOME.name(), self.path(""))];
        for (name, value) in settings.iter().chain(&common) {
            daemon.conf.set_option(name, value);
            daemon.options.push(format!("-D{name}={value}"));
        }
        Member { id, daemon }
    }

    pub(super) fn folder(&self, role: Role, index: usize) -> String {
        self.path(&id(role, index))
    }

    /// The NameNodes or the ResourceManagers of the configuration.
    pub(super) fn masters(&self, conf: &Configuration, role: Role) -> Result<Vec<Member>> {
        let (id_key, dir_key) = match role {
            Role::NameNode => (namenode::MEMBER_ID.name(), namenode::NAME_DIR.name()),
            _ => (manager::MEMBER_ID.name(), manager::DIR.name()),
        };
        let master = |(id, _): (String, String)| {
            self.member(conf, (role, id.clone()), &[(dir_key, self.path(&id)), (id_key, id)])
        };
        Ok(addresses(conf, role)?.into_iter().map(master).collect())
    }

    pub(super) fn datanode(&self, conf: &Configuration, index: usize, ports: NodePorts) -> Member {
        let [transfer, rpc, http] = ports.map(|port| format!("{HOST}:{port}"));
        let settings = [
            (datanode::DATA_DIRS.name(), self.folder(Role::DataNode, index)),
            (datanode::TRANSFER_ADDRESS.name(), transfer),
            (datanode::RPC_ADDRESS.name(), rpc),
            (datanode::HTTP_ADDRESS.name(), http),
        ];
        self.member(conf, (Role::DataNode, id(Role::DataNode, index)), &settings)
    }

    pub(super) fn historyserver(&self, conf: &Configuration) -> Member {
        self.member(conf, (Role::HistoryServer, id(Role::HistoryServer, 0)), &[])
    }

    /// One of `all`, which share the machine unless the configuration gives their size.
    pub(super) fn nodemanager(
        &self,
        conf: &Configuration,
        index: usize,
        all: &[NodePorts],
    ) -> Result<Member> {
        let ([shuffle, rpc, http], folder) = (all[index], self.folder(Role::NodeManager, index));
        let mut settings = vec![
            (nodemanager::HOST.name(), YARN_HOST.into()),
            (nodemanager::ADDRESS.name(), format!("{YARN_HOST}:{rpc}")),
            (nodemanager::WEB_ADDRESS.name(), format!("{YARN_HOST}:{http}")),
            (nodemanager::SHUFFLE_PORT.name(), shuffle.to_string()),
            (nodemanager::LOCAL_DIRS.name(), format!("{folder}/local")),
            (nodemanager::LOG_DIRS.name(), format!("{folder}/logs")),
            (nodemanager::RECOVERY_DIR.name(), self.recovery_dir(index)),
        ];
        let Share { memory_mib, vcores } = Share::of_this_machine(all.len());
        for (name, share) in
            [(nodemanager::MEMORY_MIB.name(), memory_mib), (nodemanager::VCORES.name(), vcores)]
        {
            if conf.get_raw(name)?.is_none() {
                settings.push((name, share.to_string()));
            }
        }
        Ok(self.member(conf, (Role::NodeManager, id(Role::NodeManager, index)), &settings))
    }

    pub(super) fn recovery_dir(&self, index: usize) -> String {
        format!("{}/recovery", self.folder(Role::NodeManager, index))
    }
}
