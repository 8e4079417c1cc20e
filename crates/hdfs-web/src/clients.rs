//! The clients through which requests act, kept for the users who called last.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};

use howdah_conf::{ConfError, Configuration};
use howdah_hdfs_client::Client;
use howdah_hdfs_protocol::NameService;
use howdah_rpc::Class;
use howdah_rpc::net::Network;

use crate::Result;

const MAX_CLIENTS: usize = 64;
/// Stands for the NameNodes that the daemon knows of now.
const CURRENT: &str = "howdah-current";

/// Gives the id and address of each NameNode. They change when the group does.
pub type NameNodes = Arc<dyn Fn() -> Vec<(String, String)> + Send + Sync>;

pub(crate) struct Clients {
    pub conf: Configuration,
    network: Arc<dyn Network>,
    pub authority: String,
    namenodes: NameNodes,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    namenodes: Vec<(String, String)>,
    /// Each with its umask, the latest first.
    clients: VecDeque<(Client, u32)>,
}

impl Clients {
    pub fn new(
        conf: Configuration,
        network: Arc<dyn Network>,
        namenodes: NameNodes,
    ) -> std::result::Result<Self, ConfError> {
        let authority = NameService::own_authority(&conf)?;
        // A bad setting stops the start, and not the first request.
        Client::with_network(&conf, &authority, network.clone(), "", 0)?;
        Ok(Self { conf, network, authority, namenodes, recent: Mutex::default() })
    }

    /// Acts as the daemon's own user, who is the superuser.
    pub fn own(&self) -> Result<Client> {
        self.get(&howdah_security::process_user(), 0)
    }

    /// The umask is the caller's: that of the daemon's configuration plays no part.
    pub fn get(&self, user: &str, umask: u32) -> Result<Client> {
        let mut namenodes = (self.namenodes)();
        namenodes.sort();
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if recent.namenodes != namenodes {
            *recent = Recent { namenodes, clients: VecDeque::new() };
        }
        let Recent { namenodes, clients: recent } = &mut *recent;
        let at = recent.iter().position(|(client, mask)| client.user() == user && *mask == umask);
        let client = match at.and_then(|at| recent.remove(at)) {
            Some((client, _)) => client,
            None => {
                let mut conf = self.conf.clone();
                conf.set(howdah_fs::keys::UMASK.name(), format!("{umask:03o}"));
                let mut ids = Vec::new();
                for (id, (_, address)) in namenodes.iter().enumerate() {
                    conf.set(&format!("dfs.namenode.rpc-address.{CURRENT}.{id}"), address);
                    ids.push(id.to_string());
                }
                conf.set(&format!("dfs.ha.namenodes.{CURRENT}"), ids.join(","));
                Client::with_network(&conf, CURRENT, self.network.clone(), user, seed())
                    .map_err(|error| Class::IO.with(error))?
            }
        };
        recent.push_front((client.clone(), umask));
        recent.truncate(MAX_CLIENTS);
        Ok(client)
    }
}

fn seed() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
