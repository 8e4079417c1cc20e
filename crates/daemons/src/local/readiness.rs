//! Asking a cluster whether it takes work, and waiting until it does.

use std::io::{Read, Seek, SeekFrom, Write};
use std::time::{Duration, Instant};

use howdah_conf::Configuration;
use howdah_hdfs_protocol::NameService;
use howdah_hdfs_protocol::proto::get_datanode_report::Which;
use howdah_hdfs_protocol::proto::{GetDatanodeReport, SafeModeAction, SetSafeMode};
use howdah_rpc::net::Tcp;
use howdah_security::{Admission, process_user};
use howdah_yarn_client::Port;
use howdah_yarn_client::proto::{GetClusterNodes, NodeState};

use super::members::{Member, id};
use super::ports::NodePorts;
use crate::{Error, Result, Role};

/// For daemons that have started to find each other, and to report their blocks.
const JOIN_TIME: Duration = Duration::from_secs(60);
/// After this long, the user is told what is being waited for.
const QUIET_TIME: Duration = Duration::from_secs(3);
const LOG_TAIL_BYTES: u64 = 4096;

/// They act as the cluster's owner, try each call once, and wait a few seconds at most.
pub(super) struct Clients {
    pub hdfs: howdah_hdfs_client::Client,
    pub yarn: howdah_yarn_client::Client,
}

pub(super) fn ask<T>(
    conf: &Configuration,
    questions: impl AsyncFnOnce(&Clients) -> T,
) -> Result<T> {
    let mut conf = conf.clone();
    conf.set(howdah_hdfs_client::keys::RETRY_TIME.name(), 0);
    conf.set(howdah_yarn_client::keys::PATIENCE.name(), 0);
    conf.set(howdah_rpc::keys::CALL_TIMEOUT.name(), "3s");
    let (address, user) = (NameService::own_authority(&conf)?, process_user());
    let network = std::sync::Arc::new(Tcp(Admission::new(&conf)?));
    let clients = Clients {
        hdfs: howdah_hdfs_client::Client::as_user(&conf, &address, &user)?,
        yarn: howdah_yarn_client::Client::on(&conf, network, Port::Client, &user)?,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(questions(&clients)))
}

/// What keeps a cluster from taking work.
enum Obstacle {
    /// The id of a node that has not joined.
    Absent(String),
    /// Every DataNode has told its blocks, and that is not enough.
    SafeMode,
    NoAnswer(Error),
}

/// One wait for some daemons, which must all go on running.
pub(super) struct Wait<'a> {
    members: &'a [Member],
    began: Instant,
    has_spoken: bool,
}

impl<'a> Wait<'a> {
    pub fn new(members: &'a [Member]) -> Self {
        Self { members, began: Instant::now(), has_spoken: false }
    }

    /// It also makes the user's home folder, which relative paths need.
    pub async fn for_writes(
        mut self,
        Clients { hdfs, .. }: &Clients,
        conf: &Configuration,
        nodes: &[NodePorts],
    ) -> Result {
        let prefix = conf.get(&howdah_hdfs_client::keys::HOME_PREFIX)?;
        let home = format!("{}/{}", prefix.trim().trim_end_matches('/'), hdfs.user());
        let extension = conf.get(&howdah_hdfs_namenode::keys::SAFE_MODE_EXTENSION)?;
        let mut reported = None;
        while let Err(obstacle) = takes_writes(hdfs, nodes).await {
            if matches!(obstacle, Obstacle::SafeMode)
                && reported.get_or_insert_with(Instant::now).elapsed()
                    > extension.saturating_add(Duration::from_secs(1))
            {
                // Only the refusal of a write says why safe mode is on.
                let refused =
                    |error| Error::new(format!("the cluster runs, but takes no writes: {error}"));
                return hdfs.mkdirs(&home).await.map_err(refused);
            }
            self.pause(obstacle).await?;
        }
        // A quota, say, may refuse it on a cluster that is otherwise well.
        let _ = hdfs.mkdirs(&home).await;
        Ok(())
    }

    /// Gives a line for each node that has joined, but is unfit for work.
    pub async fn for_jobs(mut self, clients: &Clients, nodes: &[NodePorts]) -> Result<Vec<String>> {
        loop {
            match unfit_nodes(&clients.yarn, nodes).await {
                Ok(unfit) if unfit.len() < nodes.len() => return Ok(unfit),
                Ok(unfit) => {
                    let causes = unfit.join("\n");
                    return Err(Error::new(format!(
                        "the cluster runs, but takes no jobs:\n{causes}"
                    )));
                }
                Err(obstacle) => self.pause(obstacle).await?,
            }
        }
    }

    /// Loading a large namespace takes a while, and an election may follow.
    pub async fn for_group(
        mut self,
        clients: &Clients,
        conf: &Configuration,
        role: Role,
    ) -> Result {
        while let Err(error) = clients.complete_group(conf, role).await {
            self.pause(Obstacle::NoAnswer(error)).await?;
        }
        Ok(())
    }

    async fn pause(&mut self, obstacle: Obstacle) -> Result {
        for Member { id, daemon } in self.members {
            if !daemon.is_running()? {
                return Err(Error::new(format!("{id}: {}", daemon.status()?.0)));
            }
        }
        let waited = self.began.elapsed();
        // Safe mode has a limit of its own.
        if waited > JOIN_TIME && !matches!(obstacle, Obstacle::SafeMode) {
            let (cause, logs) = (self.describe(&obstacle), self.members[0].daemon.log_folder()?);
            return Err(Error::new(format!(
                "after {JOIN_TIME:?}, {cause}; see {}",
                logs.display()
            )));
        }
        if waited > QUIET_TIME && !std::mem::replace(&mut self.has_spoken, true) {
            let _ = writeln!(std::io::stderr(), "waiting: {}", self.describe(&obstacle));
        }
        let pause = (waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(200));
        tokio::time::sleep(pause).await;
        Ok(())
    }

    fn describe(&self, obstacle: &Obstacle) -> String {
        match obstacle {
            Obstacle::Absent(id) => {
                let member = self.members.iter().find(|member| member.id == *id);
                let said = member.and_then(last_warning).map(|line| format!(" ({line})"));
                format!("{id} has not joined{}", said.unwrap_or_default())
            }
            Obstacle::SafeMode => "the NameNode is in safe mode".into(),
            Obstacle::NoAnswer(error) => error.to_string(),
        }
    }
}

/// The last line of its log, if that is a warning. A node that cannot join says why there.
fn last_warning(member: &Member) -> Option<String> {
    let mut log = std::fs::File::open(member.daemon.log_file("log").ok()?).ok()?;
    let (start, mut tail) = (log.metadata().ok()?.len().saturating_sub(LOG_TAIL_BYTES), Vec::new());
    log.seek(SeekFrom::Start(start)).and_then(|_| log.read_to_end(&mut tail)).ok()?;
    let tail = String::from_utf8_lossy_owned(tail);
    Some(tail.lines().last()?.split_once(" WARN ")?.1.split_once(": ")?.1.into())
}

fn no_answer(error: impl Into<Error>) -> Obstacle {
    Obstacle::NoAnswer(error.into())
}

async fn takes_writes(
    client: &howdah_hdfs_client::Client,
    nodes: &[NodePorts],
) -> std::result::Result<(), Obstacle> {
    let report = GetDatanodeReport { r#type: Which::Live.into() };
    let live = client.call(&report).await.map_err(no_answer)?.di;
    for (index, &[port, ..]) in nodes.iter().enumerate() {
        let node = live.iter().find(|node| node.id.xfer_port == u32::from(port));
        if node.is_none_or(|node| node.last_block_report_time() == 0) {
            return Err(Obstacle::Absent(id(Role::DataNode, index)));
        }
    }
    let question = SetSafeMode { action: SafeModeAction::SafemodeGet.into(), checked: Some(true) };
    match client.call(&question).await.map_err(no_answer)?.result {
        true => Err(Obstacle::SafeMode),
        false => Ok(()),
    }
}

async fn unfit_nodes(
    client: &howdah_yarn_client::Client,
    nodes: &[NodePorts],
) -> std::result::Result<Vec<String>, Obstacle> {
    let reports = client.call(&GetClusterNodes::default()).await.map_err(no_answer)?.node_reports;
    let mut unfit = Vec::new();
    for (index, &[_, port, _]) in nodes.iter().enumerate() {
        let id = id(Role::NodeManager, index);
        let report = reports.iter().find(|report| report.node_id.port == i32::from(port));
        match report.map(|report| (report.node_state(), &report.health_report)) {
            Some((NodeState::NsRunning, _)) => {}
            Some((NodeState::NsUnhealthy, fault)) => {
                unfit.push(format!("{id} is unhealthy: {fault}"))
            }
            Some((NodeState::NsDecommissioning, _)) => {
                unfit.push(format!("{id} is being taken out"))
            }
            _ => return Err(Obstacle::Absent(id)),
        }
    }
    Ok(unfit)
}
