//! The daemon: ports, the Raft group and the clock, around the core.

mod admin;
mod audit;
mod beans;
mod datanodes;
mod folder;
mod machine;
mod reads;
mod writes;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use howdah_conf::{ConfError, Configuration};
use howdah_consensus::{Disk, Folder, Group};
use howdah_hdfs_protocol::proto::{
    Decommission, GetFileInfo, Handshake, Identity, NameNodeAddress,
};
use howdah_hdfs_protocol::{Member, NameService};
use howdah_rpc::net::{Listener, Network};
use howdah_rpc::{Call, Request, Server, Service};
use howdah_security::Groups;
use howdah_topology::Hosts;
use tokio::time::Instant;

pub use audit::AUDIT_TARGET;
pub use folder::{format, is_formatted, salvage};
use machine::{Machine, Waiter};

use crate::keys;
use crate::namespace::{Actor, BeginTerm, Edit, Op};
use crate::safe_mode::SafeMode;
use crate::settings::{Settings, name_dir};

const TICK: Duration = Duration::from_millis(100);
/// A longer gap between ticks means that this process was not running. DataNodes and
/// writers could not be heard then, so the time does not count against them.
const MAX_TICK: Duration = Duration::from_secs(1);

/// Why a NameNode cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Conf(#[from] ConfError),
    #[error(transparent)]
    Storage(#[from] howdah_consensus::Error),
    #[error(transparent)]
    Hosts(io::Error),
    #[error(
        "{} holds no namespace; check dfs.namenode.name.dir and that its disk is mounted, or for a new \
         cluster run `howdah hdfs namenode -format`", .0.display()
    )]
    Unformatted(PathBuf),
    #[error(
        "cannot listen on {address}: {cause}; stop what has that port, or set dfs.namenode.rpc-address"
    )]
    Listen { address: String, cause: io::Error },
}

/// What a NameNode takes from outside.
pub struct Surroundings {
    /// Holds its log and images.
    pub disk: Arc<dyn Disk>,
    /// Gives its connections.
    pub network: Arc<dyn Network>,
    /// Gives the milliseconds since 1970.
    pub clock: Box<dyn Fn() -> u64 + Send + Sync>,
    /// The source of all its randomness.
    pub seed: u64,
    /// The superuser.
    pub user: String,
}

impl Surroundings {
    /// This machine. It locks the configured folder. A lone NameNode's must have been formatted;
    /// one of several fills an empty folder from the others.
    pub fn real(conf: &Configuration, network: Arc<dyn Network>) -> Result<Self, Error> {
        let (path, is_lone) = (name_dir(conf)?, members(conf)?.len() == 1);
        if is_lone && !is_formatted(conf)? {
            return Err(Error::Unformatted(path));
        }
        let disk = Folder::lock(&path)?;
        howdah_consensus::volunteer(&*disk)?;
        let clock =
            Box::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64);
        let (seed, user) = (fastrand::u64(..), howdah_security::process_user());
        Ok(Self { disk, network, clock, seed, user })
    }
}

/// The id and address of each NameNode of the configuration.
fn members(conf: &Configuration) -> Result<Vec<(String, String)>, ConfError> {
    let members = NameService::own(conf)?.addresses();
    howdah_ha::check_size(members.len()).map_err(|accepted| {
        let accepted = format!("a service whose dfs.ha.namenodes has {accepted}");
        conf.reject(&howdah_hdfs_protocol::keys::NAME_SERVICES, &accepted)
    })?;
    Ok(members)
}

/// The member of its name service that the configuration makes this NameNode.
pub fn own_member(conf: &Configuration) -> Result<Member, ConfError> {
    let key = &keys::MEMBER_ID;
    let place = howdah_ha::own_place(&members(conf)?, key.name(), &conf.get(key)?);
    let place = place.map_err(|accepted| conf.reject(key, &accepted))?;
    Ok(NameService::own(conf)?.members.swap_remove(place))
}

/// A NameNode that has loaded its namespace and holds its port.
pub struct NameNode {
    shell: Arc<Shell>,
    rpc_address: SocketAddr,
    serving: Mutex<Option<(Server, Listener)>>,
}

struct Shell {
    conf: Configuration,
    settings: Arc<Settings>,
    machine: Arc<Machine>,
    group: Group<Machine>,
    groups: Groups,
    clock: Box<dyn Fn() -> u64 + Send + Sync>,
    id: String,
    superuser: String,
    /// For the namespace, if this is the first leader of all.
    new_identity: Identity,
    started_millis: u64,
}

impl NameNode {
    /// Loads the namespace. Nothing is served until [`run`](Self::run).
    pub async fn start(conf: &Configuration, surroundings: Surroundings) -> Result<Self, Error> {
        conf.check_protection()?;
        let Surroundings { disk, network, clock, seed, user } = surroundings;
        let (settings, own, mut random) =
            (Arc::new(Settings::new(conf)?), own_member(conf)?, fastrand::Rng::with_seed(seed));
        let address =
            match (conf.get(&keys::RPC_BIND_HOST)?.trim(), own.rpc_address.rsplit_once(':')) {
                (host, Some((_, port))) if !host.is_empty() => format!("{host}:{port}"),
                _ => own.rpc_address,
            };
        let listener = network
            .listen(&address)
            .await
            .map_err(|cause| Error::Listen { address: address.clone(), cause })?;
        howdah_sys::release_large_frees();
        let machine = Arc::new(Machine::new(settings.clone(), random.u64(..)));
        let hosts = read_hosts(conf).map_err(Error::Hosts)?;
        machine.write().system.blocks.nodes.hosts = hosts;
        let raft = howdah_consensus::Settings {
            name: own.id.clone(),
            members: members(conf)?,
            image_after_bytes: conf.get(&keys::IMAGE_AFTER)?.0,
            seed: random.u64(..),
            admin_command: "hdfs haadmin",
        };
        let group = Group::start(conf, raft, disk, network, machine.clone()).await?;
        let started_millis = clock();
        let new_identity = Identity {
            cluster_id: format!("CID-{:032x}", random.u128(..)),
            pool_id: format!("BP-{}-127.0.0.1-{started_millis}", random.u32(..1 << 31)),
        };
        let (conf, groups) = (conf.clone(), Groups::new(conf)?);
        let shell = Arc::new(Shell {
            conf,
            settings,
            machine,
            group,
            groups,
            clock,
            id: own.id,
            superuser: user,
            new_identity,
            started_millis,
        });
        let server = Server::new(&shell.conf)?
            .with(GetFileInfo::PROTOCOL, shell.clone())
            .with(Decommission::PROTOCOL, shell.clone())
            .with(Handshake::PROTOCOL, Arc::new(datanodes::Datanodes(shell.clone())));
        let guard = shell.clone();
        let server = shell.group.mount(server, move |call| guard.check_superuser(call));
        Ok(Self {
            shell,
            rpc_address: listener.address(),
            serving: Mutex::new(Some((server, listener))),
        })
    }

    /// Where it takes calls.
    pub fn rpc_address(&self) -> SocketAddr {
        self.rpc_address
    }

    /// Whether it is the member that serves clients.
    pub fn is_active(&self) -> bool {
        self.shell.machine.read().system.term.is_some()
    }

    /// Whether it is the only member of its group, and so needs nobody in order to lead.
    pub fn is_alone(&self) -> bool {
        self.shell.group.is_alone()
    }

    /// Its own id and address, and those of the other members of its group.
    pub fn members(&self) -> Vec<(String, String)> {
        let mut members = self.shell.group.others();
        members.push((self.shell.id.clone(), self.rpc_address.to_string()));
        members
    }

    /// Its figures, as Hadoop's `/jmx` names them.
    pub fn beans(&self) -> Vec<serde_json::Value> {
        self.shell.beans(self.rpc_address)
    }

    /// Serves, until a fault in its storage ends that. Call it once.
    pub async fn run(&self) -> Error {
        let (server, listener) = self
            .serving
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .expect("a NameNode runs once");
        let serve = async {
            // A lone member leads in a moment. Clients wait for that, and are not turned away.
            while self.is_alone() && !self.is_active() {
                self.shell.machine.began.notified().await;
            }
            server.serve(listener).await;
        };
        tokio::select! {
            biased;
            error = self.shell.group.failed() => error.into(),
            _ = async { tokio::join!(biased; self.shell.keep_time(), serve) } => unreachable!("neither ends"),
        }
    }

    /// Hands the lead over, which needs [`run`](Self::run) to go on meanwhile, and lets go of the
    /// log. All that was acknowledged is on disk with or without this.
    pub async fn stop(&self) {
        self.shell.group.stop().await;
    }
}

/// A caller, with its groups.
struct User<'a> {
    name: &'a str,
    groups: Option<Arc<[String]>>,
}

impl User<'_> {
    fn actor(&self) -> Actor<'_> {
        Actor {
            name: self.name,
            groups: self.groups.as_deref().unwrap_or_default(),
            superuser: self.groups.is_none(),
        }
    }
}

fn read_hosts(conf: &Configuration) -> io::Result<Hosts> {
    Hosts::read(conf, &keys::HOSTS, &keys::HOSTS_EXCLUDE)
}

impl Shell {
    fn user<'a>(&self, name: &'a str) -> User<'a> {
        let groups = (name != self.superuser).then(|| self.groups.of(name));
        User { name, groups: groups.filter(|groups| !groups.contains(&self.settings.supergroup)) }
    }

    /// Proposes an edit of the NameNode's own.
    fn propose_own(&self, op: Op, waiter: Waiter) {
        let edit =
            Edit { user: self.superuser.clone(), superuser: true, op: Some(op), ..Edit::default() };
        self.propose(edit, waiter);
    }

    fn propose(&self, edit: Edit, waiter: Waiter) {
        let edit = Edit { time_millis: (self.clock)(), ..edit };
        self.group
            .propose(|out| prost::Message::encode(&edit, out).expect("a vector has room"), waiter);
    }

    /// Runs `then` once nothing can have been committed that this member has not applied.
    fn when_current(
        self: Arc<Self>,
        call: Call,
        then: impl FnOnce(Arc<Self>, Call) + Send + 'static,
    ) {
        if !self.machine.is_active() {
            call.replier.fail(self.group.standby());
        } else if self.group.leads_alone() {
            then(self, call);
        } else {
            tokio::spawn(async move {
                match self.group.confirm_leadership().await {
                    Ok(()) => then(self, call),
                    Err(_) => call.replier.fail(self.group.standby()),
                }
            });
        }
    }

    async fn keep_time(self: &Arc<Self>) {
        let (mut ticked, mut was_outdated) = (Instant::now(), false);
        loop {
            let others = self.group.others().into_iter();
            let members =
                Vec::from_iter(others.map(|(id, address)| NameNodeAddress { id, address }));
            let (ops, sweeping) = {
                let state = &mut *self.machine.write();
                if state.members != members {
                    state.members = members;
                    state.system.blocks.nodes.wanted.extend(state.heartbeats.keys());
                    state.answer_heartbeats(false);
                }
                let mut ops = Vec::new();
                if ticked.elapsed() >= TICK {
                    let now = Instant::now();
                    let elapsed = (now - std::mem::replace(&mut ticked, now)).min(MAX_TICK);
                    ops.extend(
                        state.system.tick(elapsed).into_iter().map(|op| (op, Waiter::Nobody)),
                    );
                    state.answer_heartbeats(true);
                }
                if let Some(term) = state.term_to_begin.take() {
                    let (limits, supergroup) =
                        (self.settings.limits.clone(), self.settings.supergroup.clone());
                    ops.push((
                        Op::BeginTerm(BeginTerm {
                            limits,
                            identity: self.new_identity.clone(),
                            supergroup,
                        }),
                        Waiter::Term(term),
                    ));
                }
                if state.system.may_reap() && !std::mem::replace(&mut state.reaping, true) {
                    ops.push((Op::Reap(()), Waiter::Reaper));
                }
                (ops, state.system.blocks.sweep(&state.system.namespace))
            };
            ops.into_iter().for_each(|(op, waiter)| self.propose_own(op, waiter));
            self.retry_held();
            self.send_deletions();
            let is_outdated = self.machine.read().system.safe_mode == SafeMode::Outdated;
            if !std::mem::replace(&mut was_outdated, is_outdated) && is_outdated {
                self.warn_if_outdated();
            }
            let next =
                if sweeping { Instant::now() + Duration::from_millis(1) } else { ticked + TICK };
            let _ = tokio::time::timeout_at(next, self.machine.stirred.notified()).await;
        }
    }
}

impl Service for Shell {
    fn call(self: Arc<Self>, call: Call) {
        match writes::op_of(&call) {
            Some(Ok(op)) => self.write(call, op, None),
            Some(Err(exception)) => call.replier.fail(exception),
            None if admin::is_for_any_member(&call) => self.administer(call),
            None => self.when_current(call, Self::read),
        }
    }
}
