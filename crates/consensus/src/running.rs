//! A member's life: its start, its tasks, and its end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_rpc::net::Network;
use howdah_rpc::{Class, Exception};
use openraft::rt::{WatchReceiver, WatchSender};
use openraft::{Config, LogIdOptionExt, SnapshotPolicy};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::applier::Applier;
use crate::disk::Store;
use crate::error::Health;
use crate::forming::{Identity, form};
use crate::images::Images;
use crate::leading::{Rounds, SILENCE, beat, lead};
use crate::log::Log;
use crate::member::Member;
use crate::peers::Peers;
use crate::proposals::Machine;
use crate::recovery::recover;
use crate::runtime::{Seeded, Sender};
use crate::types::{Membership, Meta, Raft};
use crate::watching::check_era;
use crate::wire::Named;
use crate::{Disk, Error, NotLeader, Settings};

/// How long a start waits to hear whether its group has been replaced.
const ERA_TIME: Duration = Duration::from_millis(200);
/// How long a stop waits for a successor, which may be stopping too.
const PARTING_TIME: Duration = Duration::from_millis(500);

pub(crate) struct Running {
    pub images: Arc<Images>,
    pub health: Health,
    pub machine: Arc<dyn Machine>,
    pub raft: Raft,
    pub peers: Peers,
    pub log: Log,
    /// Held while the members change.
    pub changing: tokio::sync::Mutex<()>,
    rounds: Rounds,
    /// True once nothing is running any more.
    ended: Sender<bool>,
}

fn config() -> Config {
    let silence_ms = SILENCE.as_millis() as u64;
    Config {
        // `leading` sends the heartbeats, so this is only how long an answer may take.
        heartbeat_interval: silence_ms / 2 - 1,
        enable_heartbeat: false,
        election_timeout_min: silence_ms / 2,
        election_timeout_max: silence_ms,
        // A member that comes back from a partition does not unseat a good leader.
        enable_pre_vote: Some(true),
        // A leader that is heard but cannot hear keeps quiet, so that the others replace it.
        quorum_loss_probe_interval: Some(silence_ms * 2),
        // A member that comes back soon has the log again.
        backoff: Some("20ms 40ms ...300ms".into()),
        broadcast_submitted_on_append: Some(true),
        // A follower whose disk lost the end of its log gets it again; the leader must not stop.
        allow_log_reversion: Some(true),
        // `images` decides both.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    }
}

impl Running {
    /// Boxed, so that its code is generated in this crate and not in each daemon's.
    pub fn start<'a>(
        conf: &'a Configuration,
        settings: Settings,
        disk: Arc<dyn Disk>,
        network: Arc<dyn Network>,
        machine: Arc<dyn Machine>,
    ) -> Pin<Box<dyn Future<Output = Result<Arc<Self>, Error>> + Send + 'a>> {
        Box::pin(Seeded::scope(
            settings.seed,
            Self::launch(conf, settings, Store::new(disk), network, machine),
        ))
    }

    async fn launch(
        conf: &Configuration,
        settings: Settings,
        store: Store,
        network: Arc<dyn Network>,
        machine: Arc<dyn Machine>,
    ) -> Result<Arc<Self>, Error> {
        settings.check()?;
        let (health, after_bytes) = (Health::default(), settings.image_after_bytes.max(1));
        let (images, requests) = Images::new(store.clone(), after_bytes);
        let member = store.finish(|store| Member::load(&**store)).await?;
        let identity = Identity::new(&settings, &member);
        let peers = Peers::new(conf, settings, network, identity.clone(), images.clone())?;
        timeout(ERA_TIME, check_era(&peers, &*store)).await.unwrap_or(Ok(()))?;

        let mut applier = Applier {
            machine: machine.clone(),
            images: images.clone(),
            health: health.clone(),
            meta: Meta::default(),
        };
        let recovered =
            store.finish(move |_| Ok((recover(member, &mut applier, after_bytes)?, applier)));
        let (files, applier) = recovered.await?;
        let log = Log::new(files, applier.meta.last_log_id.next_index(), health.clone());
        check_name(&identity.me, applier.meta.last_membership.membership(), &*store)?;
        let config = Arc::new(config());
        let raft =
            match Raft::new(identity.me.id, config, peers.clone(), log.clone(), applier).await {
                Ok(raft) => raft,
                Err(error) => {
                    health.fail(Error::Bug(error.to_string()));
                    return Err(health.ended().await);
                }
            };

        let mut tasks = JoinSet::new();
        tasks.spawn(lead(raft.clone(), machine.clone()));
        tasks.spawn(beat(raft.clone()));
        tasks.spawn(images.clone().keep(raft.clone(), log.clone(), requests));
        let (changing, rounds, ended) = Default::default();
        let running =
            Arc::new(Self { images, health, machine, raft, peers, log, changing, rounds, ended });
        tokio::spawn(running.clone().supervise(tasks));
        Ok(running)
    }

    /// Waits for a reason to end, and then winds everything up.
    async fn supervise(self: Arc<Self>, mut tasks: JoinSet<()>) {
        let (peers, log) = (&self.peers, &self.log);
        let take_part = async {
            form(peers, log, &self.raft).await?;
            tokio::select! {
                biased;
                _ = async { tokio::join!(biased; self.watch_leader(), self.tend()) } => Ok(()),
                error = self.survey() => Err(error),
            }
        };
        let error = tokio::select! {
            biased;
            error = self.health.ended() => error,
            task = tasks.join_next() => Error::Bug(match task {
                Some(Err(panic)) => panic.to_string(),
                _ => format!("Raft ended with {:?}", self.raft.metrics().borrow_watched().running_state),
            }),
            Err(error) = take_part => error,
        };
        self.health.fail(error);
        tasks.shutdown().await;
        // A machine that has panicked may well do so again.
        let _ = catch_unwind(AssertUnwindSafe(|| self.machine.halt()));
        let _ = self.raft.shutdown().await;
        match self.health.ended().await {
            // Without the seal, the next start is merely one after a crash.
            Error::Stopped => drop(log.seal().await),
            error => tracing::error!("{} has stopped: {error}", peers.identity.me.name),
        }
        self.images.store.close().await;
        self.ended.send_if_different(true);
    }

    pub async fn confirm_leadership(&self) -> Result<(), NotLeader> {
        self.rounds.confirm(&self.raft, self.machine.status()).await
    }

    /// Whether it takes commands. It may yet have been deposed.
    pub fn leads(&self) -> bool {
        self.machine.status().term.load(SeqCst) != 0
    }

    /// Sends a client on to the next member, and says why.
    pub fn standby(&self) -> Exception {
        let why = match (self.leader(), self.peers.obstacle()) {
            (Some((leader, _)), _) => format!("is a standby, and {} is active", leader.name),
            (None, obstacle) if !obstacle.is_empty() => obstacle,
            _ => "is a standby, and the group is choosing the active member".into(),
        };
        Class::STANDBY.with(format_args!("{} {why}", self.peers.identity.me.name))
    }

    pub async fn stop(&self) {
        // If that fails, the others hold an election.
        let _ = timeout(PARTING_TIME, self.hand_over(None)).await;
        self.health.fail(Error::Stopped);
        let _ = self.ended.subscribe().wait_until(|ended| *ended).await;
    }
}

/// Only a lone member, which has nobody to be mistaken for, may take another name.
fn check_name(me: &Named, members: &Membership, disk: &dyn Disk) -> Result<(), Error> {
    match members.get_node(&me.id) {
        Some(known) if known.name != me.name && members.nodes().count() > 1 => {
            Err(Error::Settings(format!(
                "{} belongs to {}, and the configuration makes this member {}; \
                 give it its own folder, or an empty one",
                disk.path().display(),
                known.name,
                me.name,
            )))
        }
        _ => Ok(()),
    }
}
