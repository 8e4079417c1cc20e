//! The daemon from start to stop.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_fs::FileSystems;
use howdah_rpc::Request;
use howdah_rpc::net::{Listener, Network};
use howdah_yarn_client::Client;
use howdah_yarn_protocol::proto::{NodeHealth, NodeId, StartContainers};
use howdah_yarn_protocol::{Port, exits, tokens};
use tokio::sync::{Notify, Semaphore, watch};

use crate::cache::Cache;
use crate::cgroup::Cgroups;
use crate::disks::Disks;
use crate::node::{Node, State, size};
use crate::ports::{self, Ports};
use crate::queue::Queue;
use crate::settings::Settings;
use crate::store::{Ending, NodeRecord, Store};
use crate::tracker::Tracker;
use crate::{Error, blocking, folders, keys, metrics, monitor, now_ms, recovery, shuffle, web};

const MAX_UPLOADS: usize = 8;
/// How long the start waits for a ResourceManager that is there but slow.
const REGISTER_TIME: Duration = Duration::from_secs(3);
/// How long the stop waits for containers to die, and then for their logs. The next start does the rest.
const LEAVING_TIME: Duration = Duration::from_secs(5);

/// Runs a NodeManager until `stop`. It calls `ready` once it has registered, or found no one to
/// register with. The program must begin with [`keep_container_if_asked`](crate::keep_container_if_asked).
pub async fn serve(
    conf: &Configuration,
    network: Arc<dyn Network>,
    file_systems: FileSystems,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let settings = Settings::new(conf)?;
    let client =
        Client::on(conf, network.clone(), Port::Tracker, &howdah_security::process_user())?;
    let state_folder = settings.recovery_dir.clone();
    let unusable = || unusable(&state_folder, keys::RECOVERY_DIR.name());
    let store = Store::open(&state_folder).map_err(unusable())?;
    let _claims = claim_folders(&settings)?;
    let old = store.node().map_err(unusable())?;
    let ports = Ports::bind(conf, &*network, &settings, &old).await?;
    let record =
        NodeRecord { ports: ports.numbers(), boot_id: howdah_sys::boot_id(), ..old.clone() };

    let (_open, open) = watch::channel(());
    let local_disks = Arc::new(Disks::new("local-dirs", settings.local_dirs.clone()));
    let node = Arc::new(Node {
        id: NodeId { host: ports.host, port: ports.calls.address().port().into() },
        web_port: ports.web.address().port(),
        shuffle_port: ports.shuffle.as_ref().map(|listener| listener.address().port()),
        started_ms: now_ms(),
        cache: Arc::new(Cache::new(conf, file_systems.clone(), local_disks.clone())?),
        cgroups: Cgroups::new(conf)?,
        log_disks: Disks::new("log-dirs", settings.log_dirs.clone()),
        state: first_state(&settings, record.clone()).into(),
        counters: Default::default(),
        uploads: Semaphore::new(MAX_UPLOADS),
        news: Notify::new(),
        progress: watch::Sender::new(()),
        conf: conf.clone(),
        settings,
        file_systems,
        store,
        local_disks,
        open,
    });
    let (recovering, is_same_boot) = (node.clone(), old.boot_id == record.boot_id);
    blocking(move || {
        monitor::check_disks(&recovering);
        recovery::recover(&recovering, is_same_boot)
    })
    .await
    .map_err(unusable())?;
    node.store.save_node(&record).map_err(unusable())?;

    let shown = node.clone();
    let beans = Arc::new(move || metrics::beans(&shown));
    let pages =
        howdah_http::Server::new(conf, vec![node.web_address()], beans, web::Web(node.clone()))?;
    node.spawn(pages.serve(ports.web));
    if let Some(listener) = ports.shuffle {
        node.spawn(shuffle::serve(node.clone(), listener));
    }
    node.spawn(monitor::watch_memory(node.clone()));
    node.spawn(monitor::watch_disks(node.clone()));
    node.spawn(node.clone().sweep_always());
    tracing::info!("taking calls at {}, and the web at {}", node.id, node.web_address());

    let (mut tracker, tried) = (Tracker::new(node.clone(), client), Notify::new());
    let announce = async {
        let _ = tokio::time::timeout(REGISTER_TIME, tried.notified()).await;
        ready();
        std::future::pending::<()>().await
    };
    let result = tokio::select! {
        () = stop => Ok(()),
        reason = tracker.run(&tried) => Err(Error::Dismissed(reason)),
        error = take_calls(&node, &*network, ports.calls) => return Err(error),
        () = announce => Ok(()),
    };
    if result.is_err() || !node.settings.is_supervised {
        wind_up(&node).await;
        tracker.leave().await;
    }
    result
}

fn unusable(folder: &Path, key: &'static str) -> impl FnOnce(io::Error) -> Error + use<> {
    let folder = folder.into();
    move |cause| Error::Folder { folder, key, cause }
}

/// A folder that is broken is a matter of health. One that another node has is a mistake.
fn claim_folders(settings: &Settings) -> Result<Vec<std::fs::File>, Error> {
    let claim = |folder: &Path, inner, key| match folders::claim(&folder.join(inner)) {
        Err(cause) if cause.kind() != io::ErrorKind::ResourceBusy => None,
        claimed => Some(claimed.map_err(unusable(folder, key))),
    };
    let local =
        settings.local_dirs.iter().map(|it| claim(it, "nmPrivate", keys::LOCAL_DIRS.name()));
    let logs = settings.log_dirs.iter().map(|it| claim(it, "", keys::LOG_DIRS.name()));
    local.chain(logs).flatten().collect()
}

fn first_state(settings: &Settings, record: NodeRecord) -> State {
    State {
        record,
        capability: settings.capability.clone(),
        health: NodeHealth::default(),
        queue: Queue::new(size(&settings.capability), settings.max_queued as usize),
        applications: BTreeMap::new(),
        containers: BTreeMap::new(),
        barred: BTreeMap::new(),
        barred_applications: BTreeMap::new(),
        early_updates: BTreeMap::new(),
        changed: BTreeMap::new(),
        log_outcomes: Vec::new(),
        is_leaving: false,
    }
}

/// Serves masters, as soon as there is a key to check their tokens with.
async fn take_calls(node: &Arc<Node>, network: &dyn Network, mut listener: Listener) -> Error {
    node.until(|state| !state.record.secret.is_empty()).await;
    loop {
        let (secret, address) =
            (node.state().record.secret.clone(), listener.address().to_string());
        let server = match howdah_rpc::Server::new(&node.conf) {
            Ok(server) => {
                server.requiring_tokens(tokens::node_key(&secret.clone().into(), &node.id))
            }
            Err(error) => return error.into(),
        };
        tokio::select! {
            () = server.with(StartContainers::PROTOCOL, node.clone()).serve(listener) => {}
            // The ResourceManager has started afresh, so the tokens of the old one must go.
            () = node.until(|state| state.record.secret != secret) => {}
        }
        listener = match ports::listen_again(network, &address).await {
            Ok(listener) => listener,
            Err(cause) => return Error::Listen { address, key: keys::ADDRESS.name(), cause },
        };
    }
}

/// Kills every container, and clears away every application.
async fn wind_up(node: &Arc<Node>) {
    let applications = {
        let state = &mut *node.state();
        state.is_leaving = true;
        for id in Vec::from_iter(state.containers.keys().copied()) {
            node.stop(state, id, Ending::new(exits::ABORTED, recovery::NODE_STOPPED));
        }
        Vec::from_iter(state.applications.keys().copied())
    };
    applications.into_iter().for_each(|id| node.finish(id));
    let cleared = node.until(|state| state.applications.is_empty());
    if tokio::time::timeout(LEAVING_TIME + node.settings.grace, cleared).await.is_err() {
        tracing::warn!("some logs or files are left for the node's next start to clear away");
    }
}
