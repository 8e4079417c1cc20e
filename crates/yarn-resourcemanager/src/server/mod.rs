//! The daemon: five ports, the Raft group and the clock, around the core.
//!
//! Every member holds the records. One that comes to lead starts a core from them, just as after a
//! restart, and drops it when it stops leading.

mod admin;
mod clients;
mod masters;
mod shell;
mod store;
mod tracker;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use howdah_conf::{ConfError, Configuration};
use howdah_consensus::{Disk, Folder, Group, Salvage};
use howdah_rpc::net::{Listener, Network};
use howdah_rpc::{Call, Class, Request, Server, Service};
use howdah_security::{Groups, Secret};
use howdah_topology::Hosts;
use howdah_yarn_protocol::proto::{Allocate, GetNewApplication, RefreshQueues, RegisterNode};
use howdah_yarn_protocol::{Port, manager_addresses, managers, tokens};
use tokio::task::JoinSet;

use crate::manager::Manager;
use crate::queues::Plan;
use crate::settings::{Settings, with_files};
use crate::{Result, keys, web};
use shell::POISONED;
pub(crate) use shell::Shell;
use store::Store;

const IMAGE_AFTER_BYTES: u64 = 16 << 20;
const QUEUES_FILE: &str = "capacity-scheduler.xml";

/// Why a ResourceManager cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Conf(#[from] ConfError),
    #[error(transparent)]
    Storage(#[from] howdah_consensus::Error),
    #[error(transparent)]
    Hosts(io::Error),
    #[error("cannot use the queues of {QUEUES_FILE}: {0}")]
    Queues(String),
    #[error("cannot listen on {address}: {cause}; stop what has that port, or set {key}")]
    Listen { address: String, key: &'static str, cause: io::Error },
}

/// What a ResourceManager takes from outside.
pub struct Surroundings {
    /// Holds its log and images.
    pub disk: Arc<dyn Disk>,
    /// Gives its connections.
    pub network: Arc<dyn Network>,
    /// Gives the milliseconds since 1970.
    pub clock: Box<dyn Fn() -> i64 + Send + Sync>,
    /// For the times of elections.
    pub seed: u64,
    /// From which a new cluster derives its keys.
    pub secret: Secret,
    /// The cluster's owner.
    pub user: String,
}

/// What outlasts a spell of leading.
pub(crate) struct Daemon {
    pub conf: Configuration,
    pub group: Group<Store>,
    pub started_millis: i64,
    groups: Groups,
    store: Arc<Store>,
    clock: Box<dyn Fn() -> i64 + Send + Sync>,
    user: String,
    active: Mutex<Option<Arc<Shell>>>,
}

/// Runs a ResourceManager on this machine until `stop`, which leaves all applications running.
/// `ready` is called once its ports are served.
pub async fn serve(
    conf: &Configuration,
    network: Arc<dyn Network>,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    own_place(conf)?;
    let surroundings = Surroundings {
        disk: Folder::lock(&folder(conf)?)?,
        network,
        clock: Box::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64),
        seed: fastrand::u64(..),
        secret: Secret::random(),
        user: howdah_security::process_user(),
    };
    serve_in(conf, surroundings, ready, stop).await
}

/// The same, in any surroundings.
pub async fn serve_in(
    conf: &Configuration,
    surroundings: Surroundings,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    conf.check_protection()?;
    let Surroundings { disk, network, clock, seed, secret, user } = surroundings;
    let (place, groups) = (own_place(conf)?, Groups::new(conf)?);
    let files = (read_settings(conf, &user)?, read_plan(conf)?, read_hosts(conf)?);
    let mut listeners = Vec::new();
    for port in [Port::Admin, Port::Tracker, Port::Scheduler, Port::Client, Port::Web] {
        listeners.push((port, listen(conf, &*network, port, place).await?));
    }
    if !howdah_consensus::is_formatted(&*disk)? {
        howdah_consensus::format(&*disk)?;
    }
    let members = managers(conf, Port::Admin)?;
    let raft = howdah_consensus::Settings {
        name: members[place].0.clone(),
        members,
        image_after_bytes: IMAGE_AFTER_BYTES,
        seed,
        admin_command: "yarn rmadmin",
    };
    let store = Arc::<Store>::default();
    let group = Group::start(conf, raft, disk, network, store.clone()).await?;
    let (conf, started_millis, active) = (conf.clone(), clock(), Mutex::default());
    let daemon =
        Arc::new(Daemon { conf, group, started_millis, groups, store, clock, user, active });
    let result = tokio::select! {
        biased;
        error = daemon.group.failed() => Err(error.into()),
        Err(error) = daemon.lead(files, &secret) => Err(error),
        Err(error) = daemon.serve_ports(listeners, ready) => Err(error),
        () = async { stop.await; daemon.group.stop().await } => Ok(()),
    };
    daemon.group.stop().await;
    daemon.retire();
    result
}

/// The configured folder, to make a new group of.
pub fn salvage(conf: &Configuration) -> Result<Salvage, Error> {
    let name = managers(conf, Port::Admin)?.swap_remove(own_place(conf)?).0;
    Ok(Salvage::new(Folder::lock(&folder(conf)?)?, name, Arc::<Store>::default()))
}

/// Which of the configuration's ResourceManagers this is.
fn own_place(conf: &Configuration) -> Result<usize, ConfError> {
    let (members, ids) = (managers(conf, Port::Client)?, &howdah_yarn_protocol::keys::HA_IDS);
    howdah_ha::check_size(members.len()).map_err(|accepted| conf.reject(ids, accepted))?;
    let place =
        howdah_ha::own_place(&members, keys::MEMBER_ID.name(), &conf.get(&keys::MEMBER_ID)?);
    place.map_err(|accepted| conf.reject(&keys::MEMBER_ID, &accepted))
}

fn folder(conf: &Configuration) -> Result<PathBuf, ConfError> {
    match conf.get(&keys::DIR)?.trim() {
        "" => (howdah_conf::data_home().map(|home| home.join("yarn/resourcemanager")))
            .ok_or_else(|| conf.reject(&keys::DIR, "a folder, as this user has no home")),
        path => Ok(path.into()),
    }
}

fn read_settings(conf: &Configuration, owner: &str) -> Result<Settings, Error> {
    Ok(Settings::new(&with_files(conf, &["resource-types.xml", QUEUES_FILE])?, owner.into())?)
}

fn read_plan(conf: &Configuration) -> Result<Plan, Error> {
    Plan::read(&with_files(conf, &[QUEUES_FILE])?).map_err(Error::Queues)
}

fn read_hosts(conf: &Configuration) -> Result<Hosts, Error> {
    Hosts::read(conf, &keys::INCLUDE, &keys::EXCLUDE).map_err(Error::Hosts)
}

async fn listen(
    conf: &Configuration,
    network: &dyn Network,
    port: Port,
    place: usize,
) -> Result<Listener, Error> {
    let named = manager_addresses(conf, port)?.swap_remove(place);
    let address = match (conf.get(&keys::BIND_HOST)?.trim(), named.rsplit_once(':')) {
        (host, Some((_, number))) if !host.is_empty() => format!("{host}:{number}"),
        _ => named,
    };
    let bound = network.listen(&address).await;
    bound.map_err(|cause| Error::Listen { address, key: port.key().name(), cause })
}

type Route = fn(Arc<Shell>, Call);

struct Routed(Arc<Daemon>, Route);

impl Service for Routed {
    fn call(self: Arc<Self>, call: Call) {
        match self.0.shell() {
            Ok(shell) => self.1(shell, call),
            Err(standby) => call.replier.fail(standby),
        }
    }
}

impl Daemon {
    /// The core, if this member is the active one.
    pub fn shell(&self) -> Result<Arc<Shell>> {
        let shell = self.active.lock().expect(POISONED).clone();
        shell.ok_or_else(|| self.group.standby())
    }

    fn retire(&self) {
        self.active.lock().expect(POISONED).take().inspect(|shell| shell.retire());
    }

    /// Runs a core during each spell of leading.
    async fn lead(
        self: &Arc<Self>,
        (settings, mut plan, mut hosts): (Settings, Plan, Hosts),
        secret: &Secret,
    ) -> Result<!, Error> {
        let mut spells = self.store.spell.subscribe();
        loop {
            let Some(spell) = spells.wait_for(Option::is_some).await.ok().and_then(|it| *it) else {
                continue;
            };
            // The files may have been refreshed on another member since this one read them.
            let reread = || {
                let conf = with_files(&self.conf, &["yarn-site.xml"])?;
                Result::<_, Error>::Ok((read_plan(&conf)?, read_hosts(&conf)?))
            };
            match reread() {
                Ok(files) => (plan, hosts) = files,
                Err(error) => tracing::warn!("{error}. The last good files are used."),
            }
            let (settings, records, now) = (settings.clone(), self.store.records(), (self.clock)());
            let manager =
                Manager::start(settings, plan.clone(), hosts.clone(), records, secret, now);
            let shell = Shell::new(self.clone(), spell, manager.map_err(Error::Queues)?);
            let serve = async {
                // The new epoch is on disk before any id that has it is given out.
                shell.write().await?;
                *self.active.lock().expect(POISONED) = Some(shell.clone());
                self.store.changed.notify_waiters();
                shell.run().await
            };
            tokio::select! {
                biased;
                _ = spells.wait_for(|now| *now != Some(spell)) => self.retire(),
                failed = serve => return failed,
            }
        }
    }

    async fn serve_ports(
        self: &Arc<Self>,
        listeners: Vec<(Port, Listener)>,
        ready: impl FnOnce(),
    ) -> Result<!, Error> {
        // A lone member leads in a moment. Clients wait for that, and are not turned away.
        self.store.until(|| (!self.group.is_alone() || self.shell().is_ok()).then_some(())).await;
        let (conf, mut ports) = (&self.conf, JoinSet::new());
        for (port, listener) in listeners {
            let routed = |protocol, route: Route| {
                let service = Arc::new(Routed(self.clone(), route));
                Server::new(conf).map(|server| self.group.fence(server).with(protocol, service))
            };
            match port {
                Port::Client => ports
                    .spawn(routed(GetNewApplication::PROTOCOL, clients::route)?.serve(listener)),
                Port::Tracker => {
                    ports.spawn(routed(RegisterNode::PROTOCOL, tracker::route)?.serve(listener))
                }
                Port::Admin => {
                    let (server, owner) =
                        (routed(RefreshQueues::PROTOCOL, admin::route)?, self.user.clone());
                    let guard = move |call: &Call| {
                        (call.replier.caller().user == owner).ok_or_else(|| {
                            Class::ACCESS_CONTROL
                                .with(format_args!("only {owner} may change the group"))
                        })
                    };
                    ports.spawn(self.group.mount(server, guard).serve(listener))
                }
                Port::Scheduler => {
                    let (server, store) =
                        (routed(Allocate::PROTOCOL, masters::route)?, self.store.clone());
                    ports.spawn(async move {
                        // A standby checks tokens too, or masters would take its refusal as final.
                        let key = tokens::master_key(&store.until(|| store.secret()).await);
                        server.requiring_tokens(key).serve(listener).await
                    })
                }
                Port::Web => ports.spawn(web::server(self.clone())?.serve(listener)),
            };
        }
        ready();
        std::future::pending().await
    }
}
