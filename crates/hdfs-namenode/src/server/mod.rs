//! The daemon: ports, the Raft group and the clock, around the core.

mod admin;
mod audit;
mod beans;
mod datanodes;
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
use howdah_hdfs_protocol::proto::{Decommission, GetFileInfo, Handshake, Identity};
use howdah_hdfs_protocol::{Member, NameService};
use howdah_rpc::net::{Listener, Network};
use howdah_rpc::{Call, Class, Exception, Request, Server, Service};
use howdah_security::Groups;
use howdah_topology::Hosts;
use tokio::time::Instant;

pub use audit::AUDIT_TARGET;
use machine::{Machine, Waiter};

use crate::keys;
use crate::namespace::{Actor, BeginTerm, Edit, Op};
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
    /// This machine. It locks the configured folder, which must have been formatted.
    pub fn real(conf: &Configuration, network: Arc<dyn Network>) -> Result<Self, Error> {
        let path = name_dir(conf)?;
        let disk = path.exists().then(|| Folder::lock(&path)).transpose()?;
        let disk =
            disk.filter(|disk| !matches!(howdah_consensus::is_formatted(&**disk), Ok(false)));
        let clock =
            Box::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64);
        let (seed, user) = (fastrand::u64(..), howdah_security::process_user());
        Ok(Self { disk: disk.ok_or(Error::Unformatted(path))?, network, clock, seed, user })
    }
}

/// Prepares the configured folder. One that holds anything is refused.
pub fn format(conf: &Configuration) -> Result<(), Error> {
    Ok(howdah_consensus::format(&*Folder::lock(&name_dir(conf)?)?)?)
}

/// Whether the configured folder has been prepared. It must not be in use.
pub fn is_formatted(conf: &Configuration) -> Result<bool, Error> {
    let path = name_dir(conf)?;
    Ok(path.exists() && howdah_consensus::is_formatted(&*Folder::lock(&path)?)?)
}

/// The member of its name service that the configuration makes this NameNode.
pub fn own_member(conf: &Configuration) -> Result<Member, ConfError> {
    let (members, id) = (NameService::own(conf)?.members, conf.get(&keys::MEMBER_ID)?);
    let lone = members.len() == 1;
    let own = members.into_iter().find(|member| lone || member.id == id.trim());
    own.ok_or_else(|| conf.reject(&keys::MEMBER_ID, "one of the names in dfs.ha.namenodes"))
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
    superuser: String,
    /// For the namespace, if this is the first leader of all.
    new_identity: Identity,
    started_millis: u64,
    lone: bool,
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
        let members: Vec<_> = NameService::own(conf)?
            .members
            .into_iter()
            .map(|member| (member.id, member.rpc_address))
            .collect();
        let (lone, image_after_bytes) = (members.len() == 1, conf.get(&keys::IMAGE_AFTER)?.0);
        let raft = howdah_consensus::Settings {
            name: own.id,
            members,
            image_after_bytes,
            seed: random.u64(..),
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
            superuser: user,
            new_identity,
            started_millis,
            lone,
        });
        let server = Server::new(&shell.conf)?
            .with(GetFileInfo::PROTOCOL, shell.clone())
            .with(Decommission::PROTOCOL, shell.clone())
            .with(Handshake::PROTOCOL, Arc::new(datanodes::Datanodes(shell.clone())))
            .with(howdah_consensus::PROTOCOL, shell.group.service());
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
            while self.shell.lone && !self.is_active() {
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

    /// Lets go of the log. All that was acknowledged is on disk with or without this.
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

fn standby() -> Exception {
    Class::STANDBY
        .with("this NameNode is not the active one, or has more changes waiting than it can take")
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
            call.replier.fail(standby());
        } else if self.group.leads_alone() {
            then(self, call);
        } else {
            tokio::spawn(async move {
                match self.group.confirm_leadership().await {
                    Ok(()) => then(self, call),
                    Err(_) => call.replier.fail(standby()),
                }
            });
        }
    }

    async fn keep_time(self: &Arc<Self>) {
        let mut ticked = Instant::now();
        loop {
            let (ops, sweeping) = {
                let state = &mut *self.machine.write();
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
