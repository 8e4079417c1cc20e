//! The DataNode, which stores the blocks of HDFS.
//!
//! `replica` is the life cycle of a replica, with no I/O, and `storage` carries it out on the
//! disks. `transfer` moves blocks to and from clients and other DataNodes, and `service` answers
//! their calls. `namenode` reports to each NameNode and obeys the leader. `scanner` looks for
//! damage. Whatever may block on a disk runs on `workers`, off the runtime's threads.
//! Files and threads come from a [`Host`], which a simulator can stand in for.

mod crc;
mod error;
pub mod host;
pub mod keys;
mod metrics;
mod namenode;
mod node;
mod replica;
mod scanner;
mod service;
mod settings;
mod storage;
mod transfer;
mod workers;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use howdah_conf::{Configuration, Key};
use howdah_hdfs_protocol::NameService;
use howdah_hdfs_protocol::proto::{BeginRecovery, DatanodeId, GetDatanodeInfo};
use howdah_rpc::net::{Listener, Network};
use howdah_rpc::{Client, Identity, Request, Server};

pub use error::Error;
use host::{Host, RealHost};
use node::Node;
use settings::Settings;
use storage::Store;
use workers::Workers;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A write that is in a sync hears of a restart only afterwards. A stop may take 5 s in all.
const FAREWELL_TIME: Duration = Duration::from_secs(3);
/// Lets the answer to `shutdownDatanode` get out.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(100);

/// One DataNode, with its folders locked and its ports bound.
pub struct DataNode {
    node: Arc<Node>,
    transfer_address: SocketAddr,
    rpc_address: SocketAddr,
    unstarted: Mutex<Option<Unstarted>>,
}

struct Unstarted {
    transfer: Listener,
    rpc: Listener,
    server: Server,
}

impl DataNode {
    /// Locks and scans the disks, and binds the ports. `info_port` is where its web server is.
    pub async fn start(
        conf: &Configuration,
        network: Arc<dyn Network>,
        info_port: u16,
    ) -> Result<Self, Error> {
        Self::start_on(conf, Arc::new(RealHost), network, info_port).await
    }

    /// The same, on any host.
    pub async fn start_on(
        conf: &Configuration,
        host: Arc<dyn Host>,
        network: Arc<dyn Network>,
        info_port: u16,
    ) -> Result<Self, Error> {
        conf.check_protection()?;
        let settings = Settings::new(conf)?;
        let identity = Identity::new(&howdah_security::process_user(), random(&*host));
        let peers =
            Client::new(conf, network.clone(), "", identity)?.with_timeout(settings.read_timeout);
        let (namenodes, workers) =
            (NameService::own(conf)?.addresses(), Workers::new(host.clone()));
        let opening = workers.spawn("open", async move || {
            Store::open(host, &settings).map(|store| (store, settings))
        });
        let (store, settings) =
            opening.await.map_err(|cause| Error::Disks { failures: cause.to_string() })??;
        let transfer = listen(conf, &*network, &keys::TRANSFER_ADDRESS).await?;
        let rpc = listen(conf, &*network, &keys::RPC_ADDRESS).await?;
        let (transfer_address, rpc_address) = (transfer.address(), rpc.address());
        let ip = transfer_address.ip();
        let id = DatanodeId {
            ip_addr: if ip.is_unspecified() { String::new() } else { ip.to_string() },
            host_name: host_name(conf, transfer_address)?,
            datanode_uuid: store.datanode_uuid.clone(),
            xfer_port: transfer_address.port().into(),
            info_port: info_port.into(),
            ipc_port: rpc_address.port().into(),
        };
        let node = Arc::new(Node::new(id, settings, store, workers, network, peers, namenodes));
        let server = Server::new(conf)?
            .with(GetDatanodeInfo::PROTOCOL, node.clone())
            .with(BeginRecovery::PROTOCOL, node.clone());
        let unstarted = Mutex::new(Some(Unstarted { transfer, rpc, server }));
        Ok(Self { node, transfer_address, rpc_address, unstarted })
    }

    /// Where it sends and takes blocks.
    pub fn transfer_address(&self) -> SocketAddr {
        self.transfer_address
    }

    /// Where it takes calls.
    pub fn rpc_address(&self) -> SocketAddr {
        self.rpc_address
    }

    /// The id and address of each NameNode that it reports to.
    pub fn namenodes(&self) -> Vec<(String, String)> {
        lock(&self.node.namenodes).clone()
    }

    /// Why a NameNode refused its last try to register, if one did. It goes on trying.
    pub fn refusal(&self) -> Option<String> {
        lock(&self.node.refusal).clone()
    }

    /// Its figures, under the names that Hadoop's `/jmx` has for them.
    pub fn beans(&self) -> Vec<serde_json::Value> {
        metrics::beans(&self.node)
    }

    /// Tells its writers that it is stopping and will be back, so that they can wait for it.
    pub async fn announce_restart(&self) {
        self.node.restart.close();
        let farewells = async {
            while Arc::strong_count(&self.node.writes) > 1 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = tokio::time::timeout(FAREWELL_TIME, farewells).await;
    }

    /// Serves until `shutdownDatanode` or a fatal fault, and then frees its ports and folders.
    /// Dropping the future stops it too, without waiting for its threads.
    ///
    /// # Panics
    ///
    /// If it is called twice.
    pub async fn run(&self) -> Result<(), Error> {
        let Unstarted { transfer, rpc, server } =
            lock(&self.unstarted).take().expect("a DataNode runs once");
        let node = &self.node;
        let stopper = Stopper(&node.workers);
        tracing::info!(
            "DataNode {} serves blocks at {}",
            node.id.datanode_uuid,
            self.transfer_address
        );
        let disks = async {
            loop {
                node.store.disk_failed.notified().await;
                if let Err(error) = node.store.check_disks() {
                    return error;
                }
            }
        };
        let shutdown = async {
            node.shutdown.notified().await;
            tokio::time::sleep(SHUTDOWN_GRACE).await;
            if node.restart.is_closed() {
                self.announce_restart().await;
            }
        };
        let serve = async {
            tokio::join!(transfer::serve(node, transfer), server.serve(rpc), scanner::start(node))
        };
        let result = tokio::select! {
            biased;
            error = namenode::run(node) => Err(error),
            error = disks => Err(error),
            () = shutdown => Ok(()),
            _ = serve => Ok(()),
        };
        drop(stopper);
        // A thread that hangs on a disk might yet write there, so then the locks stay.
        if tokio::time::timeout(node.settings.read_timeout, node.workers.stopped()).await.is_ok() {
            node.store.volumes.iter().for_each(storage::Volume::unlock);
        }
        result
    }
}

struct Stopper<'a>(&'a Workers);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

async fn listen(
    conf: &Configuration,
    network: &dyn Network,
    key: &Key<String>,
) -> Result<Listener, Error> {
    let address = conf.get(key)?.trim().to_owned();
    let listener = network.listen(&address).await;
    listener.map_err(|cause| Error::Listen { address, key: key.name(), cause })
}

fn host_name(conf: &Configuration, bound: SocketAddr) -> Result<String, Error> {
    Ok(match conf.get(&keys::HOST_NAME)?.trim() {
        "" if bound.ip() == std::net::Ipv4Addr::LOCALHOST => "localhost".into(),
        "" if bound.ip().is_loopback() => bound.ip().to_string(),
        "" => std::fs::read_to_string("/proc/sys/kernel/hostname")
            .map_err(|_| {
                conf.reject(&keys::HOST_NAME, "a name, as the machine does not tell its own")
            })?
            .trim()
            .into(),
        name => name.into(),
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

fn random(host: &dyn Host) -> u128 {
    u128::from(host.random()) << 64 | u128::from(host.random())
}

fn random_uuid(host: &dyn Host) -> String {
    let hex = format!("{:032x}", random(host));
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
