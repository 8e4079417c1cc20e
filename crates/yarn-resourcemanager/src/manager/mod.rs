//! The lives of applications and nodes, around the scheduler. It has no I/O.
//!
//! A call changes the state at once, and marks the records that it touched. The server writes
//! those, and holds back every answer to a client, and every order to a node, until all that was
//! marked before it is durable. So nobody acts on something that a crash could take back.

mod applications;
mod attempts;
mod containers;
mod demands;
mod labels;
mod masters;
mod news;
mod node_reports;
mod nodes;
mod queue_reports;
mod recovery;
mod reports;
mod tracking;
mod updates;
mod waiting;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::HashMap;
use howdah_security::Secret;
use howdah_topology::Hosts;
use howdah_yarn_protocol::proto::{ApplicationId, NodeId};

use crate::records::{self, Change, Key, Record};
use crate::scheduler::{Decision, Millis, NodeIx, Scheduler};
use crate::settings::Settings;
pub(crate) use applications::App;
pub(crate) use nodes::Node;
pub(crate) use queue_reports::Counts;

/// Longer text from a master or a node is cut.
const MAX_DIAGNOSTICS_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 2048;

pub(crate) struct Manager {
    pub settings: Settings,
    pub scheduler: Scheduler,
    /// Its labels are filled in when it is written.
    pub cluster: records::Cluster,
    master_key: Secret,
    container_key: Secret,
    last_application: i32,
    /// What the submissions of the applications that have no verdict take.
    submitted_bytes: usize,
    pub apps: BTreeMap<ApplicationId, App>,
    /// The applications that are over, from the first to end.
    history: VecDeque<ApplicationId>,
    /// By the path of a queue, since the start.
    counts: BTreeMap<String, Counts>,
    /// In the scheduler's order.
    pub nodes: Vec<Node>,
    pub node_ids: BTreeMap<NodeId, NodeIx>,
    sessions: HashMap<u64, NodeIx>,
    last_session: u64,
    /// Nodes from before the start that have not come back, while they are waited for.
    awaited: BTreeSet<NodeIx>,
    hosts: Hosts,
    /// Whether each label is exclusive.
    labels: BTreeMap<String, bool>,
    /// Port 0 stands for a whole host.
    labelled: BTreeMap<NodeId, String>,
    unwritten: BTreeSet<Key>,
    /// How often a record has been marked.
    pub changes: u64,
    /// The sessions of nodes that have new orders.
    pub woken: Vec<u64>,
}

/// Text within a limit. The end of a stack trace or a log says most, so both ends are kept.
fn cut(text: String, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text;
    }
    let head = &text[..text.floor_char_boundary(max_bytes / 2)];
    format!("{head} … {}", &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..])
}

impl Manager {
    /// Milliseconds since 1970.
    pub fn wall(&self) -> i64 {
        self.scheduler.wall
    }

    fn mark(&mut self, key: Key) {
        self.changes += 1;
        self.unwritten.insert(key);
    }

    /// The next record to write.
    pub fn next_change(&mut self) -> Option<Change> {
        let key = self.unwritten.pop_first()?;
        let record = match &key {
            Key::Cluster => Some(Record::Cluster(self.cluster_record())),
            Key::Node(id) => {
                let node = &self.nodes[self.node_ids[id]];
                node.is_active().then(|| Record::Node(node.record.clone()))
            }
            Key::Application(id) => {
                self.apps.get(id).map(|app| Record::Application(app.record.clone().into()))
            }
        };
        Some(Change { version: records::VERSION, key: key.text(), record })
    }

    /// Grants what has become possible. It follows every call.
    pub fn settle(&mut self) {
        self.scheduler.schedule();
        self.note_decisions();
    }

    fn note_decisions(&mut self) {
        for decision in self.scheduler.decisions() {
            match decision {
                Decision::Granted(container) => self.note_grant(container),
                Decision::Updated(container, change) => self.note_update(container, change),
            }
        }
    }

    /// Lets time pass.
    pub fn tick(&mut self, elapsed: Millis, wall_millis: i64) {
        let due = self.scheduler.tick(elapsed, wall_millis);
        self.note_decisions();
        self.preempt(due);
        if self.scheduler.now >= self.settings.recovery_wait {
            self.stop_awaiting(None);
        }
        self.watch_nodes();
        self.watch_applications();
        self.settle();
    }
}
