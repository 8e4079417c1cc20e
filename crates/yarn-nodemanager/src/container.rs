//! One container's life, as a task: fetch, wait for room, run, and perhaps yield and run again.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use howdah_yarn_protocol::exits;
use howdah_yarn_protocol::proto::{ContainerId, LaunchContext};
use tokio::sync::{mpsc, watch};

use crate::cache::Hold;
use crate::node::{Node, Wish};
use crate::process::{Outcome, Process};
use crate::store::Ending;
use crate::{blocking, launch};

/// As a shell reports SIGKILL.
const KILLED: i32 = 137;

pub struct Life {
    node: Arc<Node>,
    id: ContainerId,
    user: String,
    context: Arc<LaunchContext>,
    /// By the name of the link.
    holds: Vec<(String, Hold)>,
    wish: watch::Receiver<Wish>,
}

impl Life {
    pub fn new(
        node: Arc<Node>,
        (id, user): (ContainerId, String),
        mut context: LaunchContext,
        wish: watch::Receiver<Wish>,
    ) -> Self {
        let resources = std::mem::take(&mut context.local_resources).into_iter();
        let holds =
            resources.map(|it| (it.key, node.cache.hold(&user, id.application(), it.value)));
        let holds = holds.collect();
        Self { node, id, user, context: context.into(), holds, wish }
    }

    /// `found` is its process, if that was started before a restart.
    pub async fn live(mut self, found: Option<Arc<Process>>) {
        let ending = self.run(found).await;
        let Self { node, id, user, holds, .. } = self;
        node.end(&mut node.state(), id, ending);
        drop(holds);
        blocking(move || {
            launch::remove_work(&node, &user, id);
            node.cache.trim();
        })
        .await;
    }

    /// Gives `None` if it was stopped, for a reason that the node knows.
    async fn run(&mut self, mut found: Option<Arc<Process>>) -> Option<Ending> {
        loop {
            let process = match found.take() {
                Some(process) => process,
                None => match self.start().await? {
                    Ok(process) => process,
                    Err(error) => return Some(self.not_started(&error)),
                },
            };
            tokio::select! {
                () = process.ended() => {}
                _ = self.wish.wait_for(|wish| *wish != Wish::Run) => process.stop(),
            }
            process.ended().await;
            let (node, id) = (self.node.clone(), self.id);
            let ending = blocking(move || conclude(&node, id, &process)).await;
            if ending.is_some() || !self.node.queue_again(id) {
                return ending;
            }
        }
    }

    /// Gives `None` if it was stopped first.
    async fn start(&mut self) -> Option<io::Result<Arc<Process>>> {
        let mut wish = self.wish.clone();
        let links = tokio::select! {
            biased;
            _ = wish.wait_for(|wish| *wish == Wish::Stop) => return None,
            links = self.fetch_all() => links,
        };
        let links = match links {
            Ok(links) => links,
            Err(error) => return Some(Err(error)),
        };
        let grant = loop {
            if *self.wish.wait_for(|wish| *wish != Wish::Wait).await.ok()? == Wish::Stop {
                return None;
            }
            if let Some(grant) = self.node.take_turn(self.id) {
                break grant;
            }
        };
        let (node, context) = (self.node.clone(), self.context.clone());
        let process = blocking(move || launch::launch(&node, &grant, &context, &links)).await;
        Some(
            process.map(Arc::new).inspect(|process| self.node.note_start(self.id, process.clone())),
        )
    }

    /// Fails as soon as one fetch does.
    async fn fetch_all(&self) -> io::Result<Vec<(String, PathBuf)>> {
        let ((sender, mut results), mut links) = (mpsc::unbounded_channel(), Vec::new());
        for (name, hold) in self.holds.iter().cloned() {
            let (cache, sender) = (self.node.cache.clone(), sender.clone());
            self.node.spawn(async move {
                let fetched = cache.get(hold, sender.closed()).await;
                drop(sender.send(fetched.map(|path| (name, path))));
            });
        }
        drop(sender);
        while links.len() < self.holds.len() {
            links.push(
                results.recv().await.ok_or_else(|| io::Error::other("a fetch was cut off"))??,
            );
        }
        Ok(links)
    }

    fn not_started(&self, error: &io::Error) -> Ending {
        use io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        let is_disk = matches!(error.kind(), QuotaExceeded | ReadOnlyFilesystem | StorageFull);
        let diagnostics = format!("The container could not start on {}: {error}", self.node.id);
        // Hadoop too gives a container that never ran no exit status.
        Ending::new(if is_disk { exits::DISKS_FAILED } else { exits::NONE }, diagnostics)
    }
}

fn conclude(node: &Node, id: ContainerId, process: &Process) -> Option<Ending> {
    let outcome = process.outcome();
    if let Some(cgroups) = &node.cgroups {
        cgroups.remove(id);
    }
    Some(match outcome {
        Outcome::Stopped => return None,
        Outcome::Exited(0) => Ending::new(0, ""),
        Outcome::Exited(code) => Ending::new(code, launch::explain_failure(node, id, code)),
        Outcome::NeverRan => Ending::new(1, launch::explain_failure(node, id, 1)),
        Outcome::Lost => {
            Ending::new(KILLED, "The container's keeper was killed, and so was the container.")
        }
    })
}
