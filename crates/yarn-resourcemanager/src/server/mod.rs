//! The daemon: five ports, the Raft group and the clock, around the core.

mod admin;
mod clients;
mod masters;
mod store;
mod tracker;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use howdah_conf::{ConfError, Configuration};
use howdah_consensus::{Folder, Group};
use howdah_rpc::net::{Listener, Network};
use howdah_rpc::{Call, Class, Request, Server, Service};
use howdah_security::{Groups, Secret};
use howdah_topology::Hosts;
use howdah_yarn_protocol::proto::{Allocate, GetNewApplication, RefreshQueues, RegisterNode};
use howdah_yarn_protocol::{Port, manager_addresses, tokens};
use prost::Message;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::Instant;

use crate::manager::Manager;
use crate::queues::Plan;
use crate::settings::{Settings, with_files};
use crate::{Result, keys, web};
use store::Store;

/// Grants do not wait for it. It paces expiry, the timetable and preemption.
const TICK: Duration = Duration::from_millis(100);
/// A longer gap between ticks means that this process was not running. Nodes and masters could
/// not be heard then, so the time does not count against them.
const MAX_TICK: Duration = Duration::from_secs(1);
/// How much is proposed at once, which is well within what the group takes.
const BATCH_BYTES: usize = 8 << 20;
const BATCH_CHANGES: usize = 4096;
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

pub(crate) struct Shell {
    conf: Configuration,
    groups: Groups,
    manager: Mutex<Manager>,
    /// By session, the nodes that wait for orders.
    parked: Mutex<HashMap<u64, oneshot::Sender<()>>>,
    changed: Notify,
    /// How many of the core's changes are on disk.
    durable: watch::Receiver<u64>,
}

/// A broken invariant may have left the state half changed. The log and the nodes have it whole.
const POISONED: &str = "the ResourceManager's state is sound";

fn wall_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

/// Runs a ResourceManager until `stop`, which leaves all applications running.
/// `ready` is called once every port is served.
pub async fn serve(
    conf: &Configuration,
    network: Arc<dyn Network>,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    conf.check_protection()?;
    if conf.get(&howdah_yarn_protocol::keys::HA_ENABLED)? {
        let accepted = "false, as Howdah runs one ResourceManager, which restarts without loss";
        return Err(conf.reject(&howdah_yarn_protocol::keys::HA_ENABLED, accepted).into());
    }
    let disk = Folder::lock(&folder(conf)?)?;
    if !howdah_consensus::is_formatted(&*disk)? {
        howdah_consensus::format(&*disk)?;
    }
    let raft = howdah_consensus::Settings {
        name: "rm".into(),
        members: vec![("rm".into(), manager_addresses(conf, Port::Admin)?.concat())],
        image_after_bytes: IMAGE_AFTER_BYTES,
        seed: fastrand::u64(..),
    };
    let store = Arc::<Store>::default();
    let group = Group::start(conf, raft, disk, network.clone(), store.clone()).await?;
    let result = tokio::select! {
        biased;
        error = group.failed() => Err(error.into()),
        result = run(conf, &*network, &store, &group, ready) => result,
        () = stop => Ok(()),
    };
    group.stop().await;
    result
}

fn folder(conf: &Configuration) -> Result<PathBuf, ConfError> {
    match conf.get(&keys::DIR)?.trim() {
        "" => (howdah_conf::data_home().map(|home| home.join("yarn/resourcemanager")))
            .ok_or_else(|| conf.reject(&keys::DIR, "a folder, as this user has no home")),
        path => Ok(path.into()),
    }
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
) -> Result<Listener, Error> {
    let named = manager_addresses(conf, port)?.concat();
    let address = match (conf.get(&keys::BIND_HOST)?.trim(), named.rsplit_once(':')) {
        (host, Some((_, number))) if !host.is_empty() => format!("{host}:{number}"),
        _ => named,
    };
    let bound = network.listen(&address).await;
    bound.map_err(|cause| Error::Listen { address, key: port.key().name(), cause })
}

async fn run(
    conf: &Configuration,
    network: &dyn Network,
    store: &Store,
    group: &Group<Store>,
    ready: impl FnOnce(),
) -> Result<(), Error> {
    let with_types = with_files(conf, &["resource-types.xml", QUEUES_FILE])?;
    let settings = Settings::new(&with_types, howdah_security::process_user())?;
    let (plan, hosts) = (read_plan(conf)?, read_hosts(conf)?);
    let _ = store.leads.subscribe().wait_for(|leads| *leads).await;
    let manager =
        Manager::start(settings, plan, hosts, store.records(), &Secret::random(), wall_millis());
    let manager = manager.map_err(Error::Queues)?;
    let master_key = tokens::master_key(&manager.cluster.secret.clone().into());
    let (written, durable) = watch::channel(0);
    let (conf, groups, (parked, changed)) = (conf.clone(), Groups::new(conf)?, Default::default());
    let shell = Arc::new(Shell { conf, groups, manager: manager.into(), parked, changed, durable });
    // The new epoch is on disk before any id that has it is given out.
    shell.write(group, &written).await?;

    let (conf, mut ports) = (&shell.conf, tokio::task::JoinSet::new());
    let services: [(_, _, Route); _] = [
        (Port::Tracker, RegisterNode::PROTOCOL, tracker::route),
        (Port::Scheduler, Allocate::PROTOCOL, masters::route),
        (Port::Admin, RefreshQueues::PROTOCOL, admin::route),
        (Port::Client, GetNewApplication::PROTOCOL, clients::route),
    ];
    for (port, protocol, route) in services {
        let mut server = Server::new(conf)?.with(protocol, Arc::new(Routed(shell.clone(), route)));
        if port == Port::Scheduler {
            server = server.requiring_tokens(master_key.clone());
        }
        ports.spawn(server.serve(listen(conf, network, port).await?));
    }
    let web = web::server(conf, manager_addresses(conf, Port::Web)?, shell.clone())?;
    ports.spawn(web.serve(listen(conf, network, Port::Web).await?));
    ready();
    let keep_writing = async {
        loop {
            shell.changed.notified().await;
            shell.write(group, &written).await?;
        }
    };
    tokio::select! {
        result = keep_writing => result,
        () = shell.keep_time() => Ok(()),
    }
}

type Route = fn(Arc<Shell>, Call);

struct Routed(Arc<Shell>, Route);

impl Service for Routed {
    fn call(self: Arc<Self>, call: Call) {
        self.1(self.0.clone(), call);
    }
}

impl Shell {
    pub fn manager(&self) -> MutexGuard<'_, Manager> {
        self.manager.lock().expect(POISONED)
    }

    /// Acts on the core, grants what has become possible, and wakes those who have work by it.
    /// Also gives how many changes must be durable for the result to stand.
    fn act<T>(&self, action: impl FnOnce(&mut Manager) -> T) -> (T, u64) {
        let mut manager = self.manager();
        let changes = manager.changes;
        manager.scheduler.wall = wall_millis();
        let result = action(&mut manager);
        manager.settle();
        if manager.changes != changes {
            self.changed.notify_one();
        }
        if !manager.woken.is_empty() {
            let mut parked = self.parked.lock().expect(POISONED);
            manager.woken.drain(..).for_each(|session| drop(parked.remove(&session)));
        }
        (result, manager.changes)
    }

    /// The same, with a result that waits until no crash can take it back.
    pub fn durably<T, F>(&self, action: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        F: FnOnce(&mut Manager) -> Result<T>,
    {
        self.once_durable(self.act(action))
    }

    fn once_durable<T>(
        &self,
        (result, changes): (Result<T>, u64),
    ) -> impl Future<Output = Result<T>> + use<T> {
        let mut durable = self.durable.clone();
        async move {
            let is_written = durable.wait_for(|written| *written >= changes).await.is_ok();
            if is_written {
                result
            } else {
                Err(Class::RETRIABLE.with("the ResourceManager is stopping"))
            }
        }
    }

    /// Answers a call from the core. The method is given the caller's name.
    fn answer<R: Request>(
        &self,
        call: Call,
        method: impl FnOnce(&mut Manager, R, &str) -> Result<R::Response>,
    ) where
        R::Response: 'static,
    {
        let user = call.replier.caller().user.clone();
        call.answer_later(|request| self.once_durable(self.act(|it| method(it, request, &user))));
    }

    /// Writes every record that has changed.
    async fn write(&self, group: &Group<Store>, written: &watch::Sender<u64>) -> Result<(), Error> {
        loop {
            let (mut applied, mut bytes) = (Vec::new(), 0);
            let covered = {
                let mut manager = self.manager();
                loop {
                    let Some(change) = manager.next_change() else { break Some(manager.changes) };
                    let (waiter, done) = oneshot::channel();
                    group.propose(|out| change.encode(out).expect("a vector has room"), waiter);
                    applied.push(done);
                    bytes += change.encoded_len();
                    if bytes >= BATCH_BYTES || applied.len() == BATCH_CHANGES {
                        break None;
                    }
                }
            };
            for done in applied {
                // A lone member refuses only when it has failed, and then it says why.
                if done.await.is_err() {
                    let failure = tokio::time::timeout(MAX_TICK, group.failed()).await;
                    return Err(failure.unwrap_or(howdah_consensus::Error::Stopped).into());
                }
            }
            if let Some(changes) = covered {
                written.send_replace(changes);
                return Ok(());
            }
        }
    }

    async fn keep_time(&self) {
        let mut ticked = Instant::now();
        loop {
            tokio::time::sleep(TICK).await;
            let elapsed = std::mem::replace(&mut ticked, Instant::now()).elapsed().min(MAX_TICK);
            self.act(|manager| manager.tick(elapsed.as_millis() as u64, wall_millis()));
        }
    }
}
