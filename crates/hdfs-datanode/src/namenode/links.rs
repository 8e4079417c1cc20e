//! Which NameNodes to talk to: at first those of the configuration, and then those that the group
//! names. So a member that is added gets every DataNode's reports with no restart.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use howdah_hdfs_protocol::proto::NameNodeAddress;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};

use super::{Executor, Link};
use crate::{Error, Node, lock};

/// Far more than a group can have.
const MAX_LINKS: usize = 32;

/// Talks to every member. It ends when all of them belong to another cluster.
pub async fn run(node: &Arc<Node>) -> Error {
    let (executor, news) = (Arc::<Executor>::default(), Arc::<Notify>::default());
    let timeout = node.settings.read_timeout + node.settings.heartbeat_interval;
    let mut tasks = JoinSet::new();
    let mut open = |(id, address): (String, String)| {
        let (is_registered, foreign, told) = Default::default();
        let link = Arc::new(Link {
            node: node.clone(),
            id,
            client: node.peers.to(&address).with_timeout(timeout),
            feed: node.store.feeds.add(),
            executor: executor.clone(),
            is_registered,
            foreign,
            told,
            news: news.clone(),
        });
        while tasks.try_join_next().is_some() {}
        (link.clone(), tasks.spawn(link.keep_up()))
    };
    let configured = lock(&node.namenodes).clone();
    let mut links: Vec<(Arc<Link>, AbortHandle)> = configured.into_iter().map(&mut open).collect();
    loop {
        news.notified().await;
        if links.iter().all(|(link, _)| lock(&link.foreign).is_some())
            && let Some(error) = lock(&links[0].0.foreign).take()
        {
            return error;
        }
        while let Some((teller, (members, leads))) = (links.iter().enumerate())
            .find_map(|(place, (link, _))| Some((place, lock(&link.told).take()?)))
        {
            let mut kept = vec![links.swap_remove(teller)];
            for member in members {
                // One whose folder is being replaced is named twice.
                if kept.iter().any(|(link, _)| {
                    link.client.address() == member.address || link.id == member.id
                }) {
                    continue;
                }
                match links.iter().position(|(link, _)| link.leads_to(&member)) {
                    Some(place) => kept.push(links.swap_remove(place)),
                    None if member.address.is_empty() || kept.len() + links.len() >= MAX_LINKS => {}
                    // Two links to one member would each end the other's session.
                    None if !leads && links.iter().any(|(link, _)| link.id == member.id) => {}
                    None => kept.push(open((member.id, member.address))),
                }
            }
            // A standby may be behind, so it is believed only about whom to add.
            if leads {
                links.drain(..).for_each(|(_, task)| task.abort());
            }
            links.extend(kept);
        }
        let addresses =
            links.iter().map(|(link, _)| (link.id.clone(), link.client.address().into()));
        *lock(&node.namenodes) = addresses.collect();
    }
}

impl Link {
    /// An address that works is kept, however the leader spells it.
    fn leads_to(&self, member: &NameNodeAddress) -> bool {
        self.client.address() == member.address
            || self.id == member.id && self.is_registered.load(SeqCst)
    }

    pub(super) fn tell_of(&self, members: Vec<NameNodeAddress>, leads: bool) {
        *lock(&self.told) = Some((members, leads));
        self.news.notify_one();
    }
}
