//! The parts of a NameNode's process, and of a DataNode's.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use howdah_conf::{Configuration, Key};
use howdah_hdfs_datanode::DataNode;
use howdah_hdfs_namenode::{NameNode, Surroundings};
use howdah_hdfs_protocol::NameService;
use howdah_rpc::net::{Listener, Network};

use crate::trash::Emptier;
use crate::{Error, Result};

const POLL_TIME: Duration = Duration::from_millis(1);
/// How long a DataNode's start waits to hear whether its NameNode takes it.
const REGISTER_TIME: Duration = Duration::from_secs(3);

pub(super) async fn namenode(
    conf: &Configuration,
    network: Arc<dyn Network>,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result {
    let start = async {
        let node = NameNode::start(conf, Surroundings::real(conf, network.clone())?).await?;
        let address = howdah_hdfs_namenode::own_member(conf)?.http_address;
        let web = listen(&*network, &address, &howdah_hdfs_protocol::keys::HTTP_ADDRESS).await?;
        Result::Ok((Arc::new(node), web))
    };
    let mut stop = std::pin::pin!(stop);
    let (node, web) = tokio::select! {
        started = start => started?,
        () = &mut stop => return Ok(()),
    };
    tracing::info!("taking calls at {}, and the web at {}", node.rpc_address(), web.address());
    let (role, shown, leader) = (howdah_hdfs_web::Role::NameNode, node.clone(), node.clone());
    let beans = Arc::new(move || shown.beans());
    let member = node.clone();
    let members = Arc::new(move || member.members());
    tokio::spawn(howdah_hdfs_web::serve(conf.clone(), network, web, role, beans, members)?);
    tokio::spawn(Emptier::new(conf)?.run(move || leader.is_active()));
    // To lead, it must write to its log. So the starter hears of a disk that is still full.
    let leading = async {
        while node.is_alone() && !node.is_active() {
            tokio::time::sleep(POLL_TIME).await;
        }
    };
    tokio::select! {
        error = node.run() => Err(error.into()),
        never = announce(leading, ready) => never,
        () = async { stop.await; node.stop().await } => Ok(()),
    }
}

pub(super) async fn datanode(
    conf: &Configuration,
    network: Arc<dyn Network>,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result {
    let started = OnceLock::<Arc<DataNode>>::new();
    let serve = async {
        let key = &howdah_hdfs_datanode::keys::HTTP_ADDRESS;
        let web = listen(&*network, conf.get(key)?.trim(), key).await?;
        let node = Arc::new(DataNode::start(conf, network.clone(), web.address().port()).await?);
        started.get_or_init(|| node.clone());
        let (role, shown) = (howdah_hdfs_web::Role::DataNode, node.clone());
        let beans = Arc::new(move || shown.beans());
        let reporter = node.clone();
        let known = Arc::new(move || reporter.namenodes());
        tokio::spawn(howdah_hdfs_web::serve(
            conf.clone(),
            network.clone(),
            web,
            role,
            beans,
            known,
        )?);
        let namenodes = NameService::own(conf)?;
        let joining = async {
            let registration = registration(&node, &*network, &namenodes);
            if let Ok(Some(refusal)) = tokio::time::timeout(REGISTER_TIME, registration).await {
                return Err(Error::new(format!("the NameNode refuses it: {refusal}")));
            }
            announce(async {}, ready).await
        };
        tokio::select! {
            ended = node.run() => Ok(ended?),
            refused = joining => refused,
        }
    };
    let stop = async {
        stop.await;
        if let Some(node) = started.get() {
            node.announce_restart().await;
        }
    };
    tokio::select! {
        ended = serve => ended,
        () = stop => Ok(()),
    }
}

/// It never ends.
async fn announce<T>(after: impl Future, ready: impl FnOnce()) -> T {
    after.await;
    ready();
    std::future::pending().await
}

/// Waits until a NameNode has taken the DataNode, unless none is there: one may come later.
/// Gives the reason if it is refused.
async fn registration(
    node: &DataNode,
    network: &dyn Network,
    namenodes: &NameService,
) -> Option<String> {
    for member in &namenodes.members {
        // A connection that is closed at once has no owner, and would be logged as refused.
        if let Ok(_open) = network.connect(&member.rpc_address).await {
            while !node.beans().iter().any(has_reported) {
                if let Some(refusal) = node.refusal() {
                    return Some(refusal);
                }
                tokio::time::sleep(POLL_TIME).await;
            }
            break;
        }
    }
    None
}

fn has_reported(bean: &serde_json::Value) -> bool {
    bean["BlockReportsNumOps"].as_u64() > Some(0)
}

async fn listen(network: &dyn Network, address: &str, key: &Key<String>) -> Result<Listener> {
    network.listen(address).await.map_err(|cause| {
        Error::new(format!(
            "cannot listen on {address}: {cause}; stop what has that port, or set {} to another address",
            key.name()
        ))
    })
}
