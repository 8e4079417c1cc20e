//! `howdah up`: starting whatever is not running, and waiting until the cluster takes work.

use std::fs::File;
use std::path::Path;

use howdah_conf::Configuration;
use howdah_hdfs_datanode::keys::DATA_DIRS;
use howdah_hdfs_protocol::NameService;
use howdah_yarn_protocol::{Port, manager_addresses};

use super::groups::{ROLES, addresses};
use super::members::{Member, id};
use super::ports::{self, Chooser, NodePorts, Ports};
use super::readiness::{Wait, ask};
use super::{LocalCluster, default_dir, neighbours};
use crate::workers::quote;
use crate::{Error, Result, Role, variable};

const DEFAULT_NODES: usize = 3;
pub(super) const MAX_NODES: usize = 100;
const DATANODE_PORTS: NodePorts = [9866, 9867, 9864];
const NODEMANAGER_PORTS: NodePorts = [13562, 8041, 8042];

impl LocalCluster {
    /// Makes the cluster if it is new, and starts it. Gives what to tell the user.
    pub fn up(&self, nodes: Option<usize>, masters: Option<usize>) -> Result<String> {
        howdah_ha::check_size(masters.unwrap_or(1))
            .map_err(|accepted| Error::new(format!("--masters takes {accepted}")))?;
        if nodes.is_some_and(|nodes| !(1..=MAX_NODES).contains(&nodes)) {
            return Err(Error::new(format!("--nodes takes a number from 1 to {MAX_NODES}")));
        }
        std::fs::create_dir_all(self.conf_dir()).map_err(Error::io("create", &self.conf_dir()))?;
        let _lock = self.lock()?;
        let (mut chooser, known) = (Chooser::default(), ports::read(&self.dir)?);
        let nodes = self.count_nodes(nodes, known.datanodes.len())?;
        chooser.spoken_for = self.ports_spoken_for(neighbours::list());
        let had = addresses(&self.configure(nodes, &mut chooser)?, Role::NameNode)?.len();
        if masters.is_some_and(|masters| masters < had) {
            return Err(Error::new(format!(
                "the cluster has {had} masters; leave out --masters, or see the manual on removing one"
            )));
        }
        // It outlasts a run that is cut short.
        let growing = self.dir.join("growing");
        if masters > Some(had) {
            std::fs::write(&growing, "").map_err(Error::io("write", &growing))?;
        }
        let conf = &self.configure_groups(masters.unwrap_or(1), &mut chooser)?;

        // They go first. If another cluster has their ports, new nodes would join that one.
        let mut members = self.masters(conf, Role::NameNode)?;
        self.format_if_new(&members, nodes)?;
        members.extend(self.masters(conf, Role::ResourceManager)?);
        let first_node = members.len();
        self.start_together(&members)?;
        ask(conf, async |clients| {
            for role in ROLES {
                Wait::new(&members).for_group(clients, conf, role).await?;
            }
            Result::Ok(())
        })??;

        let ports = self.place_nodes(conf, known, nodes, &mut chooser)?;
        for index in 0..nodes {
            members.push(self.datanode(conf, index, ports.datanodes[index]));
            members.push(self.nodemanager(conf, index, &ports.nodemanagers)?);
        }
        members.push(self.historyserver(conf));
        // DataNodes learn of new masters by themselves. The others must start again, and a
        // NodeManager leaves its containers running only if it is killed.
        if growing.exists() {
            for Member { daemon, .. } in &members[first_node..] {
                if daemon.role != Role::DataNode && daemon.is_running()? {
                    daemon.pid_file()?.kill()?;
                }
            }
            std::fs::remove_file(&growing).map_err(Error::io("remove", &growing))?;
        }
        self.start_together(&members[first_node..])?;
        let unfit = ask(conf, async |clients| {
            Wait::new(&members).for_writes(clients, conf, &ports.datanodes).await?;
            Wait::new(&members).for_jobs(clients, &ports.nodemanagers).await
        })??;
        self.greeting(conf, nodes, &unfit)
    }

    /// Starts those that are not running. Gives the first failure, once all have been heard from.
    fn start_together(&self, members: &[Member]) -> Result {
        let launch = |Member { daemon, .. }: &Member| match daemon.is_running()? {
            true => Ok(None),
            false => daemon.launch().map(Some),
        };
        let starting: Vec<_> = members.iter().map(launch).collect();
        let started: Vec<_> =
            starting.into_iter().map(|launched| launched?.map_or(Ok(()), |it| it.wait())).collect();
        let mut results = members.iter().zip(started);
        results.try_for_each(|(member, result)| result.map_err(|error| self.explain(member, error)))
    }

    /// Clients learn a node's ports from its master, so one that has been taken can change.
    fn place_nodes(
        &self,
        conf: &Configuration,
        known: Ports,
        nodes: usize,
        chooser: &mut Chooser,
    ) -> Result<Ports> {
        let mut ports = known.clone();
        for (role, all, usual) in [
            (Role::DataNode, &mut ports.datanodes, DATANODE_PORTS),
            (Role::NodeManager, &mut ports.nodemanagers, NODEMANAGER_PORTS),
        ] {
            all.truncate(nodes);
            for index in 0..all.len() {
                let member = match role {
                    Role::DataNode => self.datanode(conf, index, all[index]),
                    _ => self.nodemanager(conf, index, all)?,
                };
                if !member.daemon.is_running()? {
                    let [data, rpc, web] = all[index].map(|port| chooser.keep(port));
                    all[index] = [data?, rpc?, web?];
                }
            }
            while all.len() < nodes {
                let [data, rpc, web] = usual.map(|port| chooser.choose(port));
                all.push([data?, rpc?, web?]);
            }
        }
        if ports != known {
            ports::write(&self.dir, &ports)?;
        }
        Ok(ports)
    }

    fn count_nodes(&self, asked: Option<usize>, known: usize) -> Result<usize> {
        let last =
            (known..MAX_NODES).rfind(|&index| self.dir.join(id(Role::DataNode, index)).exists());
        match (asked, last.map_or(known, |index| index + 1)) {
            (None, 0) => Ok(DEFAULT_NODES),
            (Some(asked), present) if asked < present => Err(Error::new(format!(
                "the cluster has {present} DataNodes, and fewer could lose blocks; leave out --nodes, or give a new --dir"
            ))),
            (asked, present) => Ok(asked.unwrap_or(present)),
        }
    }

    /// The first is enough, as the others fill their folders from it.
    fn format_if_new(&self, namenodes: &[Member], nodes: usize) -> Result {
        for Member { daemon, .. } in namenodes {
            if daemon.is_running()? || howdah_hdfs_namenode::is_formatted(&daemon.conf)? {
                return Ok(());
            }
        }
        let holds_data = |id: &String| self.dir.join(id).join("current").exists();
        match (0..nodes).map(|index| id(Role::DataNode, index)).find(holds_data) {
            None => {
                // Those that `up` has made must outlast a power cut. Others may be closed to us.
                for folder in self.dir.ancestors().skip(1) {
                    let _ = File::open(folder).and_then(|folder| folder.sync_all());
                }
                namenodes[0].daemon.format().map(drop)
            }
            Some(id) => Err(Error::new(format!(
                "{} holds no namespace, but {} holds the data of one; put the NameNode's folder back, \
                 restore a backup with `hdfs namenode -restore`, or give a new --dir to start afresh",
                self.path(&namenodes[0].id),
                self.path(&id)
            ))),
        }
    }

    /// A daemon knows its keys, but not which of them `up` chooses.
    fn explain(&self, Member { id, daemon }: &Member, error: Error) -> Error {
        let (text, data_key) = (error.to_string(), DATA_DIRS.name());
        let new_ports = |keys: &str| {
            let conf_dir = self.path("conf");
            format!("{text}\nTo have new ports chosen, delete {keys} from the files in {conf_dir}.")
        };
        Error::new(match (daemon.role, text.contains("cannot listen on")) {
            (Role::NameNode | Role::ResourceManager, true)
                if addresses(&daemon.conf, daemon.role).is_ok_and(|all| all.len() > 1) =>
            {
                format!(
                    "{id}: {text}\nFree that port, or change {id}'s address in {}.",
                    self.path("conf")
                )
            }
            (Role::NameNode, true) => new_ports("fs.defaultFS and dfs.namenode.http-address"),
            (Role::ResourceManager, true) => new_ports("the yarn.resourcemanager addresses"),
            (Role::HistoryServer, true) => new_ports("mapreduce.jobhistory.address"),
            (Role::DataNode, _) if text.contains(data_key) => format!(
                "{id}: {text}\n`howdah up` sets {data_key} itself. To have {id} start empty, move {} away.",
                self.path(id)
            ),
            (Role::HistoryServer, _) => text,
            _ => format!("{id}: {text}"),
        })
    }

    fn greeting(&self, conf: &Configuration, nodes: usize, unfit: &[String]) -> Result<String> {
        let (masters, conf_dir) = (addresses(conf, Role::NameNode)?.len(), self.conf_dir());
        let plural = if nodes == 1 { "" } else { "s" };
        let mut text = format!(
            "HDFS is up at hdfs://{}, with {nodes} DataNode{plural}. Its data is in {}.\n\
             YARN is up at {}, with {nodes} NodeManager{plural}.\n",
            NameService::own_authority(conf)?,
            self.dir.display(),
            manager_addresses(conf, Port::Client)?.join(",")
        );
        if masters > 1 {
            let spare = (masters - 1) / 2;
            text += &format!("Each has {masters} masters, and survives the loss of {spare}.\n");
        }
        text.extend(unfit.iter().map(|line| format!("{line}\n")));
        let replication = conf.get(&howdah_hdfs_protocol::keys::REPLICATION)?;
        if replication < nodes.min(3) {
            text += &format!("New files get {replication} of 3 replicas; see dfs.replication.\n");
        }
        let in_use = variable("HADOOP_CONF_DIR").map(Into::into);
        let in_use = in_use.or_else(|| Some(default_dir()?.join("conf")));
        let real = |path: &Path| path.canonicalize().ok();
        Ok(match in_use.is_some_and(|folder| real(&folder) == real(&conf_dir)) {
            true => {
                text + "Paths now mean HDFS: copy files in with `howdah fs -put`, or give --local for local ones."
            }
            false => format!(
                "{text}Paths mean HDFS with --config {0}, or after:\n  export HADOOP_CONF_DIR={0}",
                quote(&self.path("conf"))
            ),
        })
    }
}
