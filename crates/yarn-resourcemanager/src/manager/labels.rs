//! The cluster's labels, and which nodes have them. A node has at most one.

use std::collections::BTreeMap;

use howdah_yarn_protocol::exceptions::YARN;
use howdah_yarn_protocol::proto::{
    LabelsOfNode, NodeId, NodeLabel, NodesOfLabel, ReplaceLabelsOnNodes,
};

use super::{MAX_NAME_BYTES, Manager};
use crate::Result;
use crate::records::{Cluster, Key};
use crate::scheduler::LabelIx;

/// Those that were removed count too, until the next start.
const MAX_LABELS: usize = 256;
const MAX_LABEL_BYTES: usize = 255;
/// The record of all labels must fit one command of the log.
const MAX_LABELLED_BYTES: usize = 4 << 20;

impl Manager {
    pub(super) fn cluster_record(&self) -> Cluster {
        Cluster { labels: self.labels(), labelled: entries(&self.labelled), ..self.cluster.clone() }
    }

    pub(super) fn restore_labels(&mut self) {
        for NodeLabel { name, is_exclusive } in std::mem::take(&mut self.cluster.labels) {
            self.scheduler.add_label(&name, is_exclusive);
            self.labels.insert(name, is_exclusive);
        }
        let entry = |it: LabelsOfNode| (it.node_id, it.node_labels.concat());
        self.labelled = std::mem::take(&mut self.cluster.labelled).into_iter().map(entry).collect();
    }

    pub fn labels(&self) -> Vec<NodeLabel> {
        let label = |(name, is_exclusive): (&String, &bool)| NodeLabel {
            name: name.clone(),
            is_exclusive: *is_exclusive,
        };
        self.labels.iter().map(label).collect()
    }

    pub(super) fn label_of(&self, id: &NodeId) -> LabelIx {
        let of_host = || self.labelled.get(&NodeId { port: 0, ..id.clone() });
        self.labelled.get(id).or_else(of_host).and_then(|it| self.scheduler.label(it)).unwrap_or(0)
    }

    /// What has been set, and the nodes that have a label by their host.
    pub fn labels_of_nodes(&self) -> Vec<LabelsOfNode> {
        let mut all = self.labelled.clone();
        for node in self.nodes.iter().filter(|node| node.is_active()) {
            let label = &self.scheduler.partitions[self.label_of(&node.record.id)].label;
            all.insert(node.record.id.clone(), label.clone());
        }
        all.retain(|_, label| !label.is_empty());
        entries(&all)
    }

    /// With no `wanted`, of all labels.
    pub fn nodes_of_labels(&self, wanted: &[String]) -> Vec<NodesOfLabel> {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        for entry in self.labels_of_nodes() {
            nodes.entry(entry.node_labels.concat()).or_default().push(entry.node_id);
        }
        nodes.retain(|label, _| wanted.is_empty() || wanted.contains(label));
        nodes
            .into_iter()
            .map(|(node_labels, node_id)| NodesOfLabel { node_labels, node_id })
            .collect()
    }

    pub fn add_labels(&mut self, labels: Vec<NodeLabel>) -> Result<()> {
        for NodeLabel { name, is_exclusive } in &labels {
            let refuse =
                |cause| Err(YARN.with(format_args!("cannot add the label {name:?}: {cause}")));
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            if !is_plain || name.len() > MAX_LABEL_BYTES || !name.starts_with(char::is_alphanumeric)
            {
                return refuse(
                    "use up to 255 letters, digits, - and _, and start with a letter or a digit",
                );
            } else if self.labels.get(name).is_some_and(|old| old != is_exclusive) {
                return refuse("it is there with the other exclusivity; remove it first");
            } else if self.scheduler.partitions.len() + labels.len() > MAX_LABELS + 1 {
                return refuse("a cluster may have 256 labels");
            }
        }
        for NodeLabel { name, is_exclusive } in labels {
            self.scheduler.add_label(&name, is_exclusive);
            self.labels.insert(name, is_exclusive);
        }
        self.mark(Key::Cluster);
        Ok(())
    }

    pub fn remove_labels(&mut self, names: &[String]) -> Result<()> {
        for name in names {
            let refuse = |cause: &str| {
                Err(YARN.with(format_args!("cannot remove the label {name:?}: {cause}")))
            };
            let names_it =
                |it: &&crate::queues::Queue| it.labels.contains(name) || it.default_label == *name;
            if !self.labels.contains_key(name) {
                return refuse("the cluster has no such label");
            } else if let Some(queue) = self.scheduler.plan.queues.iter().find(names_it) {
                return refuse(&format!("the queue {} names it; change that first", queue.path));
            }
            let label = self.scheduler.label(name);
            let waiting = self.scheduler.apps.iter();
            let waiting = waiting.filter(|(_, app)| app.pending().any(|it| Some(it.1) == label));
            if let Some(id) = waiting.map(|(id, _)| id).min() {
                return refuse(&format!("{id} waits for it; kill that first"));
            }
        }
        self.labels.retain(|name, _| !names.contains(name));
        self.labelled.retain(|_, label| !names.contains(label));
        self.relabel();
        Ok(())
    }

    pub fn replace_labels(&mut self, request: ReplaceLabelsOnNodes) -> Result<()> {
        let mut labelled = self.labelled.clone();
        for LabelsOfNode { node_id, mut node_labels } in request.node_to_labels {
            let refuse =
                |cause: &str| Err(YARN.with(format_args!("cannot label {node_id}: {cause}")));
            let covers =
                |id: &NodeId| id.host == node_id.host && [0, id.port].contains(&node_id.port);
            node_labels.retain(|label| !label.is_empty());
            let label = node_labels.concat();
            if node_labels.len() > 1 {
                return refuse("a node may have only one label");
            } else if !label.is_empty() && !self.labels.contains_key(&label) {
                return refuse(&format!(
                    "add {label} with `yarn rmadmin -addToClusterNodeLabels` first"
                ));
            } else if node_id.host.len() > MAX_NAME_BYTES
                || request.fail_on_unknown_nodes
                    && !self.node_ids.range(&node_id..).take(1).any(|it| covers(it.0))
            {
                return refuse("`yarn node -list -all` does not have it");
            }
            let covered = labelled.range(&node_id..).map(|it| it.0).take_while(|id| covers(id));
            Vec::from_iter(covered.cloned()).iter().for_each(|id| _ = labelled.remove(id));
            // An empty label on one node overrides that of its host.
            if !label.is_empty() || labelled.contains_key(&NodeId { port: 0, ..node_id.clone() }) {
                labelled.insert(node_id, label);
            }
        }
        if labelled.iter().map(|(id, label)| id.host.len() + label.len() + 24).sum::<usize>()
            > MAX_LABELLED_BYTES
        {
            return Err(YARN.with(
                "the labels of nodes would take over 4 MiB; take them off nodes that are gone",
            ));
        }
        self.labelled = labelled;
        self.relabel();
        Ok(())
    }

    fn relabel(&mut self) {
        self.mark(Key::Cluster);
        for ix in 0..self.nodes.len() {
            if self.label_of(&self.nodes[ix].record.id) != self.scheduler.nodes[ix].label {
                self.describe_node(ix);
            }
        }
    }
}

fn entries(labelled: &BTreeMap<NodeId, String>) -> Vec<LabelsOfNode> {
    let entry = |(id, label): (&NodeId, &String)| LabelsOfNode {
        node_id: id.clone(),
        node_labels: vec![label.clone()],
    };
    labelled.iter().map(entry).collect()
}
