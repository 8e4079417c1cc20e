//! The client itself: who it is, and what its readers and writers share.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use howdah_conf::{ConfError, Configuration};
use howdah_hdfs_protocol::NameService;
use howdah_hdfs_protocol::proto::{GetServerDefaults, ServerDefaults};
use howdah_rpc::net::{Network, Tcp};
use howdah_rpc::{Failover, Identity, Request};
use howdah_security::Admission;
use tokio::sync::OnceCell;

use crate::datanodes::DataNodes;
use crate::namenodes::NameNodes;
use crate::settings::Settings;
use crate::{Result, error, lock};

/// The way to one HDFS, for one user. Clones share their connections.
///
/// Paths are absolute and have no scheme, as in `/user/ada/notes.txt`.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub namenodes: NameNodes,
    pub datanodes: DataNodes,
    /// What DataNodes call it in their logs.
    pub name: String,
    identity: Arc<Identity>,
    random: Mutex<fastrand::Rng>,
    defaults: OnceCell<ServerDefaults>,
}

impl Client {
    /// A client for `authority`, which is `host:port` or a name service of `conf`. It acts as
    /// `HADOOP_USER_NAME`, else as this process's user, and connects when it is first used.
    pub fn new(conf: &Configuration, authority: &str) -> std::result::Result<Self, ConfError> {
        Self::as_user(conf, authority, &howdah_security::current_user())
    }

    /// Like [`new`](Self::new), under another name.
    pub fn as_user(
        conf: &Configuration,
        authority: &str,
        user: &str,
    ) -> std::result::Result<Self, ConfError> {
        // The keys of a `RandomState` come from the operating system.
        let seed = RandomState::new().hash_one(std::process::id());
        Self::with_network(conf, authority, Arc::new(Tcp(Admission::new(conf)?)), user, seed)
    }

    /// A client on any network. No two clients of one cluster may have the same `seed`.
    pub fn with_network(
        conf: &Configuration,
        authority: &str,
        network: Arc<dyn Network>,
        user: &str,
        seed: u64,
    ) -> std::result::Result<Self, ConfError> {
        conf.check_protection()?;
        let (settings, mut random) = (Settings::new(conf)?, fastrand::Rng::with_seed(seed));
        let identity = Identity::new(user, random.u128(..));
        let members = NameService::named(conf, authority)?.members.into_iter();
        let members = members.map(|member| {
            howdah_rpc::Client::new(conf, network.clone(), &member.rpc_address, identity.clone())
        });
        let members = members.collect::<std::result::Result<_, _>>()?;
        Ok(Self(Arc::new(Shared {
            namenodes: NameNodes(Failover::new(members, settings.retry_time)),
            datanodes: DataNodes::new(network, &settings),
            name: format!("Howdah_{:016x}", random.u64(..)),
            settings,
            identity,
            random: Mutex::new(random),
            defaults: OnceCell::new(),
        })))
    }

    /// The name that it acts under.
    pub fn user(&self) -> &str {
        self.0.identity.user()
    }

    /// Sends any request of `ClientProtocol` to the active NameNode. The request takes effect
    /// once, however often it has to be sent.
    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.0.namenodes.call(request).await
    }

    /// The cluster's own settings. They are asked for once.
    pub async fn server_defaults(&self) -> Result<&ServerDefaults> {
        let ask = async || Ok(self.call(&GetServerDefaults {}).await?.server_defaults);
        self.0.defaults.get_or_try_init(ask).await
    }

    pub(crate) async fn require_plain_transfer(&self) -> Result<()> {
        match self.server_defaults().await?.encrypt_data_transfer() {
            true => Err(error::unsupported(
                "the cluster demands encrypted data transfer (dfs.encrypt.data.transfer)",
            )),
            false => Ok(()),
        }
    }

    pub(crate) fn random(&self) -> u64 {
        lock(&self.0.random).u64(..)
    }

    /// A name under which to hold one lease. With a lease for each open file, that of a writer
    /// which failed or was dropped runs out even though the client lives on.
    pub(crate) fn new_holder(&self) -> String {
        format!("{}_{:x}", self.0.name, self.random())
    }
}
