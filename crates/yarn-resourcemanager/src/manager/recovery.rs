//! A start, from the records of the last run.
//!
//! Nothing is granted until the nodes have told what they have, or have had their time to.
//! Until then a queue's use is not known, and neither is who is owed what.

use howdah_security::Secret;
use howdah_topology::Hosts;
use howdah_yarn_protocol::tokens;

use super::{App, Manager};
use crate::queues::Plan;
use crate::records::{Cluster, Key, Record};
use crate::scheduler::{NodeIx, Scheduler};
use crate::settings::Settings;

impl Manager {
    /// `secret` is used only by a new cluster.
    pub fn start(
        settings: Settings,
        plan: Plan,
        hosts: Hosts,
        records: Vec<Record>,
        secret: &Secret,
        wall_millis: i64,
    ) -> Result<Self, String> {
        let (mut last, mut nodes, mut apps) = (None, Vec::new(), Vec::new());
        for record in records {
            match record {
                Record::Cluster(cluster) => last = Some(cluster),
                Record::Node(node) => nodes.push(node),
                Record::Application(app) => apps.push(*app),
            }
        }
        let new = Cluster { secret: secret.as_bytes().into(), epoch: -1, ..Cluster::default() };
        let mut cluster = last.unwrap_or(new);
        cluster.epoch += 1;
        cluster.started_millis = wall_millis.max(cluster.started_millis + 1);
        let root = Secret::from(cluster.secret.clone());
        let mut manager = Self {
            scheduler: Scheduler::new(plan, cluster.epoch, settings.grace, wall_millis),
            settings,
            master_key: tokens::master_key(&root),
            container_key: tokens::container_key(&root),
            // No session of an earlier run is mistaken for one of this.
            last_session: (cluster.started_millis as u64) << 20,
            cluster,
            hosts,
            last_application: 0,
            submitted_bytes: 0,
            apps: Default::default(),
            history: Default::default(),
            counts: Default::default(),
            nodes: Vec::new(),
            node_ids: Default::default(),
            sessions: Default::default(),
            awaited: Default::default(),
            labels: Default::default(),
            labelled: Default::default(),
            unwritten: Default::default(),
            changes: 0,
            woken: Vec::new(),
        };
        manager.mark(Key::Cluster);
        manager.restore_labels();
        for record in nodes {
            let ix = manager.node_ix(&record.id);
            manager.nodes[ix].record = record;
            manager.awaited.insert(ix);
            manager.describe_node(ix);
        }
        apps.sort_by_key(|app| app.verdict.as_ref().map(|verdict| verdict.millis));
        apps.into_iter().try_for_each(|record| manager.restore(App::new(record)))?;
        manager.trim_history();
        let has_work = !manager.scheduler.apps.is_empty();
        manager.scheduler.is_paused = has_work && !manager.awaited.is_empty();
        Ok(manager)
    }

    fn restore(&mut self, app: App) -> Result<(), String> {
        let (id, submission) = (app.id(), &app.record.submission);
        if app.record.is_over {
            self.history.push_back(id);
            self.apps.insert(id, app);
            return Ok(());
        }
        let queue = self.scheduler.plan.leaf(&submission.queue).map_err(|_| {
            format!("{id} has not ended, and is in {}; put that queue back", submission.queue)
        })?;
        self.scheduler.add_app(app.attempt_id(), queue, &app.record.user, app.priority());
        self.submitted_bytes += app.launch_bytes();
        let node = app.attempt().node.clone();
        self.apps.insert(id, app);
        match node {
            Some(node) => {
                let ix = self.node_ix(&node);
                self.nodes[ix].apps.insert(id);
                self.app(id).live.nodes.entry(ix).or_default();
            }
            None => self.ask_for_master(id),
        }
        Ok(())
    }

    /// For one node, or for all.
    pub(super) fn stop_awaiting(&mut self, node: Option<NodeIx>) {
        match node {
            Some(ix) => drop(self.awaited.remove(&ix)),
            None => self.awaited.clear(),
        }
        self.scheduler.is_paused &= !self.awaited.is_empty();
    }
}
