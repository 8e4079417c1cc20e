//! The settings that give a cluster more masters. Those that it has keep their ids and ports.

use howdah_conf::Configuration;
use howdah_fs::keys::DEFAULT_FS;
use howdah_hdfs_namenode::keys as namenode;
use howdah_hdfs_protocol::NameService;
use howdah_hdfs_protocol::keys::{HTTP_ADDRESS, NAME_SERVICES, RPC_ADDRESS};
use howdah_yarn_protocol::keys::{HA_ENABLED, HA_IDS};
use howdah_yarn_protocol::managers;
use howdah_yarn_resourcemanager::keys as manager;

use super::LocalCluster;
use super::groups::addresses;
use super::members::id;
use super::ports::Chooser;
use super::site::{BY_HAND, MANAGER_PORTS, Missing, OFTEN, QUICKLY};
use crate::daemon::ident_key;
use crate::{Result, Role};

const SERVICE: &str = "howdah";
const PROVIDER: &str = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
const A_MINUTE: &str = "With these pauses, about a minute.";

impl LocalCluster {
    /// Gives the whole configuration, with at least so many masters of each role.
    pub(super) fn configure_groups(
        &self,
        count: usize,
        ports: &mut Chooser,
    ) -> Result<Configuration> {
        let conf = self.load()?;
        let site = &mut Missing::new(&conf, ports);
        let service = conf.get(&NAME_SERVICES)?.pop().unwrap_or(SERVICE.into());
        if let Some(ids) = more_ids(&conf, Role::NameNode, count)? {
            self.name_service(site, &service, &ids)?;
            self.append("hdfs-site.xml", site)?;
        }
        // A run that was cut short may have left this undone.
        let uri = format!("hdfs://{service}");
        if count > 1 && conf.get(&DEFAULT_FS)?.trim().starts_with("hdfs://localhost:") {
            site.replace(DEFAULT_FS.name(), &uri, "The NameNodes that hdfs-site.xml names.");
            site.add_named(&[
                ("ipc.client.connect.timeout", "2000", QUICKLY),
                (
                    "ipc.client.rpc-timeout.ms",
                    "15000",
                    "Java's clients then give up on a paused master.",
                ),
            ])?;
            self.append("core-site.xml", site)?;
        }
        if let Some(ids) = more_ids(&conf, Role::ResourceManager, count)? {
            self.managers(site, &ids)?;
            self.append("yarn-site.xml", site)?;
        }
        self.load()
    }

    fn name_service(&self, site: &mut Missing, service: &str, ids: &[String]) -> Result {
        site.replace(NAME_SERVICES.name(), service, "The name of the NameNodes' group.");
        site.replace(&format!("dfs.ha.namenodes.{service}"), &ids.join(","), "Its members.");
        let old = NameService::own(site.conf)?.members;
        for (place, id) in ids.iter().enumerate() {
            let had = old.get(place).map(|it| [it.rpc_address.clone(), it.http_address.clone()]);
            let [rpc, http] = had.map_or([None, None], |had| had.map(Some));
            site.address(&format!("{}.{service}.{id}", RPC_ADDRESS.name()), rpc, 8020)?;
            site.address(&format!("{}.{service}.{id}", HTTP_ADDRESS.name()), http, 9870)?;
        }
        self.by_id(site, Role::NameNode, namenode::NAME_DIR.name(), namenode::MEMBER_ID.name());
        site.add_named(&[
            (
                &format!("dfs.client.failover.proxy.provider.{service}"),
                PROVIDER,
                "For Java's clients.",
            ),
            ("dfs.client.failover.sleep.base.millis", "1", OFTEN),
            ("dfs.client.failover.sleep.max.millis", "50", OFTEN),
            ("dfs.client.failover.max.attempts", "1320", A_MINUTE),
            ("dfs.client.retry.max.attempts", "1320", A_MINUTE),
            (
                "dfs.ha.fencing.methods",
                "shell(/bin/true)",
                "Only so that Hadoop's own `haadmin -failover` runs.",
            ),
        ])
    }

    fn managers(&self, site: &mut Missing, ids: &[String]) -> Result {
        site.replace(HA_ENABLED.name(), "true", "There are several ResourceManagers.");
        site.replace(HA_IDS.name(), &ids.join(","), "Their ids.");
        for (port, _) in MANAGER_PORTS {
            let mut old = managers(site.conf, port)?.into_iter().map(|(_, address)| address);
            for id in ids {
                site.address(&format!("{}.{id}", port.key().name()), old.next(), port as u16)?;
            }
        }
        self.by_id(site, Role::ResourceManager, manager::DIR.name(), manager::MEMBER_ID.name());
        site.add_named(&[
            ("yarn.client.failover-sleep-base-ms", "1", OFTEN),
            ("yarn.client.failover-sleep-max-ms", "100", OFTEN),
            ("yarn.client.failover-max-attempts", "1320", "With these pauses, about two minutes."),
        ])
    }

    /// A master that is started by hand then needs only its id.
    fn by_id(&self, site: &mut Missing, role: Role, dir_key: &str, id_key: &str) {
        let id = format!("${{{id_key}}}");
        site.replace(dir_key, &self.path(&id), BY_HAND);
        site.replace(&ident_key(role), &id, BY_HAND);
    }
}

/// The ids that a role has, and new ones up to `count`. `None` if it has enough.
fn more_ids(conf: &Configuration, role: Role, count: usize) -> Result<Option<Vec<String>>> {
    let old = Vec::from_iter(addresses(conf, role)?.into_iter().map(|(id, _)| id));
    let new = (0..).map(|index| id(role, index)).filter(|id| !old.contains(id));
    Ok((old.len() < count).then(|| old.iter().cloned().chain(new).take(count).collect()))
}

impl Missing<'_> {
    fn address(&mut self, name: &str, had: Option<String>, usual: u16) -> Result {
        let chosen = || self.ports.choose(usual).map(|port| format!("localhost:{port}"));
        let address = had.map_or_else(chosen, Ok)?;
        self.add_named(&[(name, &address, "A port of one master.")])
    }
}
