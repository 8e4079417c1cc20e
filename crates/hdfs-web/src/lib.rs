//! The web ports of HDFS: WebHDFS, `/fsck`, and the figures that every daemon has.
//!
//! WebHDFS is a client of HDFS that lives in the daemons and acts as whoever calls. On a
//! NameNode, `names` answers questions about names, and `redirect` sends requests for bytes to a
//! DataNode, where `data` streams them. So it can do nothing that RPC would not allow.

mod clients;
mod data;
mod error;
mod fsck;
mod json;
pub mod keys;
mod names;
mod parameters;
mod redirect;
mod user;

use std::sync::Arc;

use howdah_conf::{ConfError, Configuration};
use howdah_hdfs_protocol::NameService;
use howdah_http::{Beans, Pages, Request, Response, Server};
use howdah_rpc::net::{Listener, Network};
use tokio::sync::Semaphore;

use clients::Clients;
pub use clients::NameNodes;
use error::{Result, unsupported};
use parameters::Parameters;

const PREFIX: &str = "/webhdfs/v1";
/// The parameter by which a redirect says where it comes from.
const NAME_SERVICE: &str = "namenoderpcaddress";

/// Which daemon's port it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Answers about names, and redirects the rest.
    NameNode,
    /// Reads and writes files.
    DataNode,
}

/// Serves a daemon's web port until the future is dropped. `beans` gives its figures.
pub fn serve(
    conf: Configuration,
    network: Arc<dyn Network>,
    listener: Listener,
    role: Role,
    beans: Beans,
    namenodes: NameNodes,
) -> std::result::Result<impl Future<Output = ()> + Send, ConfError> {
    let members = NameService::own(&conf)?.members;
    let mut addresses = Vec::new();
    match role {
        Role::NameNode => {
            for member in &members {
                addresses.extend([member.http_address.clone(), member.rpc_address.clone()]);
            }
        }
        Role::DataNode => {
            addresses.extend(conf.get_raw("dfs.datanode.http.address")?);
            // Redirects use this name.
            let name = |bean: &serde_json::Value| bean["DatanodeHostname"].as_str().map(Into::into);
            addresses.extend(beans().iter().filter_map(name));
        }
    }
    let web = Web {
        role,
        static_user: conf.get(&keys::STATIC_USER)?.trim().into(),
        home_prefix: conf.get(&howdah_hdfs_client::keys::HOME_PREFIX)?.trim().into(),
        transfers: Arc::new(Semaphore::new(
            conf.get(&keys::MAX_TRANSFERS)?.get().min(Semaphore::MAX_PERMITS),
        )),
        live_nodes: Default::default(),
        clients: Clients::new(conf.clone(), network, namenodes)?,
    };
    Ok(Server::new(&conf, addresses, beans, web)?.serve(listener))
}

struct Web {
    role: Role,
    static_user: String,
    home_prefix: String,
    transfers: Arc<Semaphore>,
    live_nodes: redirect::LiveNodes,
    clients: Clients,
}

impl Pages for Web {
    async fn answer(&self, request: &mut Request) -> Option<Response> {
        let answer = match request.path.strip_prefix(PREFIX) {
            Some(path) if path.is_empty() || path.starts_with('/') => {
                let path = format!("/{}", path.trim_matches('/'));
                self.webhdfs(request, &path).await
            }
            _ if request.path == "/fsck" && self.role == Role::NameNode => self.fsck(request).await,
            _ => return None,
        };
        Some(answer.unwrap_or_else(error::response))
    }
}

impl Web {
    async fn webhdfs(&self, request: &mut Request, path: &str) -> Result<Response> {
        let op = request.required::<String>("op")?.to_ascii_uppercase();
        let moves_data = matches!(
            (request.method.as_str(), op.as_str()),
            ("GET", "OPEN" | "GETFILECHECKSUM") | ("PUT", "CREATE") | ("POST", "APPEND")
        );
        match (self.role, moves_data) {
            (Role::NameNode, false) => self.names(request, &op, path).await,
            (Role::NameNode, true) => self.redirect(request, &op, path).await,
            (Role::DataNode, true) => self.data(request, &op, path).await,
            (Role::DataNode, false) => {
                Err(unsupported(format!("{} op={op} on a DataNode", request.method)))
            }
        }
    }

    fn client(&self, request: &Request) -> Result<howdah_hdfs_client::Client> {
        self.clients.get(self.user(request)?, 0)
    }
}
