//! Sending a request for bytes to a DataNode: one that has them, if any does.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_protocol::proto::get_datanode_report::Which;
use howdah_hdfs_protocol::proto::{AdminState, DatanodeId, DatanodeInfo, GetDatanodeReport};
use howdah_http::{BINARY, Request, Response, StatusCode, encode, encode_path};
use howdah_rpc::Class;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{NAME_SERVICE, PREFIX, Parameters, Result, Web};

const LIST_LIFETIME: Duration = Duration::from_secs(1);
/// A node that is silent for this much longer than others is chosen last.
const STALE_MS: u64 = 10_000;

/// The latest list, and when it was made.
pub(crate) type LiveNodes = Mutex<Option<(Instant, Arc<[DatanodeInfo]>)>>;

impl Web {
    pub(crate) async fn redirect(
        &self,
        request: &Request,
        op: &str,
        path: &str,
    ) -> Result<Response> {
        let excluded = request.value("excludedatanodes").unwrap_or_default();
        let is_allowed = |node: &&DatanodeInfo| {
            !excluded.split(',').any(|name| is_called(&node.id, name.trim()))
        };
        let holders = self.holders(request, op, path).await?;
        let node = match holders.iter().find(is_allowed) {
            Some(holder) => holder.id.clone(),
            None => {
                let (nodes, peer) = (self.live_nodes().await?, request.peer.ip().to_string());
                let latest_ms = nodes.iter().map(DatanodeInfo::last_update).max().unwrap_or(0);
                let best = nodes.iter().filter(is_allowed).min_by_key(|node| {
                    let is_stale = latest_ms - node.last_update() > STALE_MS;
                    let is_leaving = node.admin_state() != AdminState::Normal;
                    (is_stale, is_leaving, node.id.ip_addr != peer, fastrand::u32(..))
                });
                let none =
                    "Failed to find datanode; `howdah hdfs dfsadmin -report` shows which live";
                best.ok_or_else(|| Class::IO.with(none))?.id.clone()
            }
        };
        let mut url = format!("http://{}{PREFIX}{}?op={op}", web_address(&node), encode_path(path));
        url += &format!("&{NAME_SERVICE}={}", encode(&self.clients.authority));
        for (name, value) in &request.parameters {
            if !["op", NAME_SERVICE, "noredirect", "excludedatanodes"].contains(&name.as_str()) {
                url += &format!("&{}={}", encode(name), encode(value));
            }
        }
        Ok(match request.flag("noredirect", false)? {
            true => Response::json(StatusCode::OK, &serde_json::json!({"Location": url})),
            false => Response::new(StatusCode::TEMPORARY_REDIRECT, BINARY, "").at(url),
        })
    }

    /// The nodes with the block at which the operation starts, the best first.
    async fn holders(&self, request: &Request, op: &str, path: &str) -> Result<Vec<DatanodeInfo>> {
        let client = self.client(request)?;
        if op == "CREATE" {
            return Ok(Vec::new());
        }
        let offset = request.optional("offset")?.unwrap_or(0);
        let file = match client.block_locations(path, offset, 1).await {
            // Appending needs no right to read, and has its own words for a folder.
            Err(_) if op == "APPEND" && client.status(path).await?.is_some() => {
                return Ok(Vec::new());
            }
            file => file?,
        };
        // Only DataNodes know the length of a file that is being written.
        let length = file.file_length;
        if op == "OPEN" && length > 0 && offset >= length && !file.under_construction {
            let message =
                format!("Offset={offset} out of the range [0, {length}); OPEN, path={path}");
            return Err(Class::IO.with(message).into());
        }
        let first = file.blocks.into_iter().next().filter(|_| op == "OPEN");
        Ok(first.or(file.last_block).map(|block| block.locs).unwrap_or_default())
    }

    async fn live_nodes(&self) -> Result<Arc<[DatanodeInfo]>> {
        let mut known = self.live_nodes.lock().await;
        match &*known {
            Some((made, nodes)) if made.elapsed() < LIST_LIFETIME && !nodes.is_empty() => {
                Ok(nodes.clone())
            }
            _ => {
                let report = GetDatanodeReport { r#type: Which::Live.into() };
                let nodes = self.clients.own()?.call(&report).await?.di.into();
                Ok(known.insert((Instant::now(), nodes)).1.clone())
            }
        }
    }
}

/// A node on loopback cannot be reached by its machine's name.
fn web_address(node: &DatanodeId) -> String {
    match node.ip_addr.parse::<IpAddr>() {
        Ok(ip) if ip.is_loopback() => SocketAddr::new(ip, node.info_port as u16).to_string(),
        _ => format!("{}:{}", node.host_name, node.info_port),
    }
}

/// `name` is a host, perhaps with the port for blocks or for the web.
fn is_called(node: &DatanodeId, name: &str) -> bool {
    let (host, port) =
        name.rsplit_once(':').map_or((name, None), |(host, port)| (host, Some(port)));
    (host == node.host_name || host == node.ip_addr)
        && port.is_none_or(|port| [Ok(node.xfer_port), Ok(node.info_port)].contains(&port.parse()))
}
