//! This user's other clusters. Clients know a cluster only by its ports, so if two took turns on
//! one port, the commands meant for one would reach the other.
//!
//! `up` notes each cluster's folder in one list. Any fault here only costs that care.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use howdah_hdfs_protocol::NameService;
use howdah_hdfs_protocol::keys::{HTTP_ADDRESS, NAME_SERVICES};
use howdah_yarn_protocol::keys::{HA_ENABLED, HISTORY_ADDRESS};
use howdah_yarn_protocol::manager_addresses;

use super::site::MANAGER_PORTS;
use super::{LocalCluster, default_dir, ports};

pub(super) fn list() -> Option<PathBuf> {
    Some(howdah_conf::data_home()?.join("clusters"))
}

impl LocalCluster {
    /// The ports of every cluster that is known, this one included.
    pub(super) fn ports_spoken_for(&self, list: Option<PathBuf>) -> HashSet<u16> {
        let dirs =
            list.and_then(|list| self.enrol(&list)).into_iter().flatten().chain(default_dir());
        dirs.chain([self.dir.clone()]).flat_map(|dir| Self { dir }.ports()).collect()
    }

    /// Adds this cluster to the list, drops those that are gone, and gives the rest.
    fn enrol(&self, list: &Path) -> Option<BTreeSet<PathBuf>> {
        crate::make_private_folder(list.parent()?).ok()?;
        let mut options = File::options();
        let mut file = options.read(true).write(true).create(true).open(list).ok()?;
        let mut old = Vec::new();
        file.lock().and_then(|()| file.read_to_end(&mut old)).ok()?;
        let old = String::from_utf8_lossy_owned(old);
        let dirs = old.lines().map(PathBuf::from).chain([self.dir.clone()]);
        let dirs: BTreeSet<_> = dirs.filter(|dir| dir.join("lock").exists()).collect();
        let new: String = dirs.iter().map(|dir| format!("{}\n", dir.display())).collect();
        if new != old {
            let written = file.rewind().and_then(|()| file.write_all(new.as_bytes()));
            let _ = written.and_then(|()| file.set_len(new.len() as u64));
        }
        Some(dirs)
    }

    fn ports(&self) -> Vec<u16> {
        let nodes = ports::read(&self.dir).unwrap_or_default();
        let addresses = self.addresses().unwrap_or_default();
        let masters = addresses.iter().filter_map(|it| it.rsplit(':').next()?.parse().ok());
        masters.chain(nodes.datanodes.into_iter().chain(nodes.nodemanagers).flatten()).collect()
    }

    /// Those that its configuration sets. A default is not yet its own.
    fn addresses(&self) -> Option<Vec<String>> {
        let conf = self.load().ok()?;
        let mut addresses = Vec::new();
        for member in NameService::own(&conf).into_iter().flat_map(|service| service.members) {
            addresses.push(member.rpc_address);
            addresses.extend(conf.get_if_set(&NAME_SERVICES).ok()?.map(|_| member.http_address));
        }
        if conf.get(&HA_ENABLED).ok()? {
            let all = MANAGER_PORTS.map(|(port, _)| manager_addresses(&conf, port).ok());
            addresses.extend(all.into_iter().flatten().flatten());
        }
        let manager = MANAGER_PORTS.map(|(port, _)| port.key());
        for key in manager.into_iter().chain([&HTTP_ADDRESS, &HISTORY_ADDRESS]) {
            addresses.extend(conf.get_if_set(key).ok()?);
        }
        Some(addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::ports::{Chooser, Ports};
    use super::*;

    #[test]
    fn a_cluster_that_is_down_keeps_its_ports_until_it_is_deleted() {
        let home = tempfile::tempdir().unwrap();
        let make = |name: &str| {
            let cluster = LocalCluster::new(Some(&home.path().join(name))).unwrap();
            std::fs::create_dir_all(cluster.conf_dir()).unwrap();
            cluster.lock().unwrap();
            let mut chooser = Chooser::default();
            chooser.spoken_for = cluster.ports_spoken_for(Some(home.path().join("list")));
            cluster.configure(1, &mut chooser).unwrap();
            let node = [9866, 9867, 9864].map(|port| chooser.choose(port).unwrap());
            ports::write(&cluster.dir, &Ports { datanodes: vec![node], nodemanagers: vec![] })
                .unwrap();
            (cluster.ports(), chooser.spoken_for)
        };
        let ((first, _), (second, avoided)) = (make("a"), make("b"));
        assert_eq!(first.len(), 11);
        assert!(first.iter().all(|port| avoided.contains(port) && !second.contains(port)));
        std::fs::remove_dir_all(home.path().join("a")).unwrap();
        make("c");
        assert_eq!(std::fs::read_to_string(home.path().join("list")).unwrap().lines().count(), 2);
    }
}
