//! The mock NameNode, and starting and stopping DataNodes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_hdfs_datanode::{DataNode, Error};
use howdah_hdfs_protocol::exceptions::UNREGISTERED_NODE;
use howdah_hdfs_protocol::proto::*;
use howdah_rpc::net::{Network, Tcp};
use howdah_rpc::{Call, Client, Exception, Request, Server, Service};
use howdah_security::Admission;
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

pub const POOL: &str = "BP-1";
pub const PATIENCE: Duration = Duration::from_secs(30);

/// What the NameNode has heard from one DataNode since it registered.
#[derive(Debug, Default)]
pub struct Heard {
    pub id: DatanodeId,
    pub storages: Vec<StorageReport>,
    pub replicas: BTreeMap<u64, (ReplicaState, u64, u64)>,
    pub reports: usize,
    pub has_reported: bool,
    pub failed_copies: Vec<u64>,
    pub commits: Vec<CommitRecovery>,
    pub commands: Vec<Commands>,
}

#[derive(Debug, Default)]
pub struct Books {
    pub identity: Identity,
    pub sessions: BTreeMap<u64, Heard>,
    last_session: u64,
}

pub struct NameNode(pub watch::Sender<Books>);

impl NameNode {
    fn hear<T>(&self, session: u64, note: impl FnOnce(&mut Heard) -> T) -> Result<T, Exception> {
        let mut result = None;
        self.0.send_modify(|books| result = books.sessions.get_mut(&session).map(note));
        result.ok_or_else(|| UNREGISTERED_NODE.with("register first"))
    }
}

impl Service for NameNode {
    fn call(self: Arc<Self>, call: Call) {
        match call.method() {
            Handshake::METHOD => call.answer(|Handshake {}| Ok(self.0.borrow().identity.clone())),
            Register::METHOD => call.answer(|Register { id, storages, .. }| {
                let mut session = 0;
                self.0.send_modify(|books| {
                    books.last_session += 1;
                    session = books.last_session;
                    books.sessions.retain(|_, heard| heard.id.datanode_uuid != id.datanode_uuid);
                    books.sessions.insert(session, Heard { id, storages, ..Default::default() });
                });
                Ok(Session { session, term: None })
            }),
            Heartbeat::METHOD => call.answer_later(async move |beat: Heartbeat| {
                self.hear(beat.session, |heard| heard.storages = beat.storages)?;
                let due = |books: &Books| {
                    books.sessions.get(&beat.session).is_none_or(|heard| !heard.commands.is_empty())
                };
                let mut books = self.0.subscribe();
                let _ =
                    timeout(Duration::from_millis(beat.wait_millis.into()), books.wait_for(due))
                        .await;
                self.hear(beat.session, |heard| heard.commands.pop().unwrap_or_default())
            }),
            Report::METHOD => call.answer(|report: Report| {
                self.hear(report.session, |heard| {
                    for list in &report.storages {
                        for (at, state) in list.states().enumerate() {
                            heard.replicas.insert(
                                list.ids[at],
                                (state, list.generation_stamps[at], list.lengths_bytes[at]),
                            );
                        }
                    }
                    heard.reports += 1;
                    heard.has_reported |= report.ends_full_report;
                    heard.failed_copies.extend(report.failed_copies);
                    Empty {}
                })
            }),
            CommitRecovery::METHOD => {
                call.answer(|commit: CommitRecovery| {
                    self.hear(commit.session, |heard| heard.commits.push(commit)).map(|()| Empty {})
                });
            }
            _ => call.refuse(),
        }
    }
}

pub struct Running {
    pub node: Arc<DataNode>,
    pub task: JoinHandle<Result<(), Error>>,
    pub id: DatanodeId,
}

pub struct Cluster {
    pub namenode: Arc<NameNode>,
    pub conf: Configuration,
    pub network: Arc<dyn Network>,
    pub nodes: BTreeMap<usize, Running>,
    pub folder: TempDir,
}

pub fn tcp() -> Tcp {
    Tcp(Admission::new(&Configuration::new()).unwrap())
}

pub async fn start_namenode(cluster_id: &str) -> (Arc<NameNode>, String) {
    let identity = Identity { cluster_id: cluster_id.into(), pool_id: POOL.into() };
    let namenode = Arc::new(NameNode(watch::Sender::new(Books { identity, ..Default::default() })));
    let listener = tcp().listen("127.0.0.1:0").await.unwrap();
    let address = listener.address().to_string();
    tokio::spawn(
        Server::new(&Configuration::new())
            .unwrap()
            .with(Handshake::PROTOCOL, namenode.clone())
            .serve(listener),
    );
    (namenode, address)
}

impl Cluster {
    pub async fn new(nodes: usize) -> Self {
        let ((namenode, address), mut conf) = (start_namenode("CID-1").await, Configuration::new());
        conf.set("dfs.namenode.rpc-address", address);
        conf.set("dfs.datanode.address", "127.0.0.1:0");
        conf.set("dfs.datanode.ipc.address", "127.0.0.1:0");
        conf.set("dfs.heartbeat.interval", "100ms");
        conf.set("dfs.datanode.scan.period.hours", -1);
        conf.set("dfs.datanode.directoryscan.interval", 0);
        let mut cluster = Self {
            namenode,
            conf,
            network: Arc::new(tcp()),
            nodes: BTreeMap::new(),
            folder: tempfile::tempdir().unwrap(),
        };
        for node in 0..nodes {
            cluster.start(node).await;
        }
        cluster
    }

    /// Each DataNode has two.
    pub fn disk(&self, node: usize, disk: usize) -> PathBuf {
        self.folder.path().join(format!("{node}-{disk}"))
    }

    /// Where a file of the pool is, on whichever disk has it.
    pub fn file(&self, node: usize, path: &str) -> Option<PathBuf> {
        (0..2)
            .map(|disk| self.disk(node, disk).join("current").join(POOL).join(path))
            .find(|path| path.exists())
    }

    pub fn finalized(&self, node: usize, name: &str) -> PathBuf {
        self.file(node, &format!("current/finalized/subdir0/subdir0/{name}")).unwrap()
    }

    pub async fn open(&self, node: usize) -> Result<DataNode, Error> {
        let mut conf = self.conf.clone();
        conf.set(
            "dfs.datanode.data.dir",
            format!(
                "{},[DISK]file://{}",
                self.disk(node, 0).display(),
                self.disk(node, 1).display()
            ),
        );
        DataNode::start(&conf, self.network.clone(), node as u16).await
    }

    pub async fn start(&mut self, index: usize) {
        let node = Arc::new(self.open(index).await.unwrap());
        let runner = node.clone();
        let task = tokio::spawn(async move { runner.run().await });
        let id = self.until(index, |heard| heard.has_reported.then(|| heard.id.clone())).await;
        self.nodes.insert(index, Running { node, task, id });
    }

    pub async fn stop(&mut self, index: usize) {
        self.rpc(index).call(&ShutdownDatanode::default()).await.unwrap();
        self.ended(index).await.unwrap();
    }

    pub async fn ended(&mut self, index: usize) -> Result<(), Error> {
        let result =
            timeout(PATIENCE, self.nodes.remove(&index).unwrap().task).await.unwrap().unwrap();
        self.namenode.0.send_modify(|books| {
            books.sessions.retain(|_, heard| heard.id.info_port as usize != index)
        });
        result
    }

    pub fn rpc(&self, node: usize) -> Client {
        Client::new(
            &self.conf,
            Arc::new(tcp()),
            &self.nodes[&node].id.rpc_address(),
            howdah_rpc::Identity::new("u", 1),
        )
        .unwrap()
    }

    pub fn infos(&self, nodes: &[usize]) -> Vec<DatanodeInfo> {
        nodes
            .iter()
            .map(|node| DatanodeInfo { id: self.nodes[node].id.clone(), ..Default::default() })
            .collect()
    }

    pub async fn until<T>(&self, node: usize, look: impl Fn(&Heard) -> Option<T>) -> T {
        let (mut books, mut found) = (self.namenode.0.subscribe(), None);
        let seen = books.wait_for(|books| {
            found = books
                .sessions
                .values()
                .find(|heard| heard.id.info_port as usize == node)
                .and_then(&look);
            found.is_some()
        });
        let _ = timeout(PATIENCE, seen).await;
        found.unwrap_or_else(|| {
            panic!("node {node} never got there: {:?}", *self.namenode.0.borrow())
        })
    }

    pub async fn reported(
        &self,
        node: usize,
        id: u64,
        state: ReplicaState,
        stamp: u64,
        length: usize,
    ) {
        self.until(node, |heard| {
            (heard.replicas.get(&id) == Some(&(state, stamp, length as u64))).then_some(())
        })
        .await;
    }

    /// Returns when the DataNode has been given them.
    pub async fn command(&self, node: usize, commands: Commands) {
        self.namenode.0.send_modify(|books| {
            let heard = books
                .sessions
                .values_mut()
                .find(|heard| heard.id.info_port as usize == node)
                .unwrap();
            heard.commands.push(Commands { term: commands.term.or(Some(1)), ..commands });
        });
        self.until(node, |heard| heard.commands.is_empty().then_some(())).await;
    }
}
