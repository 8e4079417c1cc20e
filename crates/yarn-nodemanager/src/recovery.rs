//! Taking up what an earlier run of the node has left.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use howdah_yarn_protocol::exits;

use crate::folders::{self, APPLICATION_CACHE, USER_CACHE};
use crate::node::{Node, claim};
use crate::process::{Outcome, Process};
use crate::queue::Event;
use crate::store::{ContainerRecord, Ending, Store, warn_unless_saved};

pub const NODE_STOPPED: &str = "The container's node was stopped.";
const KILL_TIME: Duration = Duration::from_secs(30);

/// Unless `is_same_boot`, the machine has restarted, and neither processes nor cached files remain.
pub fn recover(node: &Arc<Node>, is_same_boot: bool) -> io::Result<()> {
    let (mut applications, containers) = (node.store.applications()?, node.store.containers()?);
    for user in node.local_disks.all.iter().flat_map(|disk| folders::list(&disk.join(USER_CACHE))) {
        for (id, folder) in folders::list_ids(&user.join(APPLICATION_CACHE)).unwrap_or_default() {
            if !applications.iter().any(|(known, _)| *known == id) {
                folders::remove(&folder);
            }
        }
    }
    node.cache.recover(is_same_boot);

    let (mut state, mut finishing) = (node.state(), Vec::new());
    for (id, record) in &mut applications {
        finishing.extend(std::mem::take(&mut record.is_finishing).then_some(*id));
        // Forgotten containers have no record, but must not start again.
        node.logged_containers(*id)
            .into_iter()
            .flatten()
            .for_each(|container| state.bar(container, 0));
    }
    state.applications.extend(applications);

    let (mut events, mut stops) = (Vec::new(), Vec::new());
    for (mut record, context) in containers {
        let id = record.grant.container_id;
        let mut found = None;
        if record.end.is_none() && !is_same_boot {
            record.end = Some(Ending::new(exits::ABORTED, "The container's machine restarted."));
            warn_unless_saved(node.store.save_container(&record));
        } else if record.end.is_none() {
            found = Process::find(&node.store.container_folder(id)).map(Arc::new);
            events.push((
                found.is_none(),
                Event::Recovered(id, claim(&record.grant), found.is_some()),
            ));
            stops.extend((record.grant.nm_host_addr != node.id.to_string()).then_some(id));
        }
        node.add(&mut state, record, context, found);
    }
    // Those that run have their room already.
    events.sort_by_key(|(waits, _)| *waits);
    if !events.is_empty() {
        tracing::info!("took up {} containers from before the restart", events.len());
    }
    events.into_iter().for_each(|(_, event)| node.step(&mut state, event));
    for id in stops {
        let reason = "The container's node came back under another name or port.";
        node.stop(&mut state, id, Ending::new(exits::ABORTED, reason));
    }
    drop(state);
    finishing.into_iter().for_each(|id| node.finish(id));
    Ok(())
}

/// Kills the containers that a NodeManager has left running, and says how many there were.
///
/// It blocks until they are gone, so call it outside any runtime. It fails if the node still runs.
pub fn kill_containers(recovery_dir: &Path) -> io::Result<usize> {
    if !recovery_dir.exists() {
        return Ok(0);
    }
    let store = Store::open(recovery_dir).map_err(folders::at(recovery_dir))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut stopping = Vec::new();
        for (mut record, _) in store.containers()?.into_iter().filter(|(it, _)| it.end.is_none()) {
            // Without a reason, the next start would run it again.
            record.stop.get_or_insert(Ending::new(exits::ABORTED, NODE_STOPPED));
            warn_unless_saved(store.save_container(&record));
            let found = Process::find(&store.container_folder(record.grant.container_id));
            stopping.extend(found.inspect(Process::stop).map(|process| (record, process)));
        }
        let mut count = 0;
        for (record, process) in stopping {
            tokio::time::timeout(KILL_TIME, process.ended()).await?;
            if !matches!(process.outcome(), Outcome::Exited(_)) {
                store.save_container(&ContainerRecord { end: record.stop.clone(), ..record })?;
                count += 1;
            }
        }
        Ok(count)
    })
}
