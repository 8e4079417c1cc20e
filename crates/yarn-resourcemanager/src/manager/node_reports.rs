//! What clients and masters are told of nodes.

use howdah_yarn_protocol::proto::{ClusterMetrics, NodeReport, NodeState, NodeUpdate};

use super::Manager;
use crate::scheduler::NodeIx;

impl Manager {
    pub fn node_report(&self, ix: NodeIx) -> NodeReport {
        let (node, booked) = (&self.nodes[ix], &self.scheduler.nodes[ix]);
        let (record, label) = (&node.record, &self.scheduler.partitions[booked.label].label);
        let seconds_left = |leaves: i64| u32::try_from((leaves - self.wall()).max(0) / 1000).ok();
        NodeReport {
            node_id: record.id.clone(),
            http_address: record.http_address.clone(),
            rack_name: node.rack.clone(),
            used: self.show(booked.used),
            capability: record.resized.as_ref().unwrap_or(&record.capability).clone(),
            num_containers: booked.containers.len() as i32,
            node_state: node.state.into(),
            health_report: node.health.fault.clone(),
            last_health_report_time: node.heard_millis,
            node_labels: Vec::from_iter((!label.is_empty()).then(|| label.clone())),
            containers_utilization: Some(node.health.containers_utilization),
            decommissioning_timeout: record.leaves_millis.and_then(seconds_left),
            ..NodeReport::default()
        }
    }

    /// With no `states`, all.
    pub fn node_reports(&self, states: &[i32]) -> Vec<NodeReport> {
        let passes =
            |ix: &NodeIx| states.is_empty() || states.contains(&self.nodes[*ix].state.into());
        self.node_ids.values().copied().filter(passes).map(|ix| self.node_report(ix)).collect()
    }

    pub(super) fn node_update(&self, ix: NodeIx) -> NodeReport {
        let update = match self.nodes[ix].state {
            NodeState::NsRunning => NodeUpdate::NodeUsable,
            NodeState::NsDecommissioning => NodeUpdate::NodeDecommissioning,
            _ => NodeUpdate::NodeUnusable,
        };
        NodeReport { node_update_type: Some(update.into()), ..self.node_report(ix) }
    }

    pub fn node_counts(&self) -> ClusterMetrics {
        let count = |state| self.nodes.iter().filter(|node| node.state == state).count() as i32;
        let [running, unhealthy, leaving] =
            [NodeState::NsRunning, NodeState::NsUnhealthy, NodeState::NsDecommissioning].map(count);
        ClusterMetrics {
            num_node_managers: running + unhealthy + leaving,
            num_active_nms: running,
            num_unhealthy_nms: unhealthy,
            num_decommissioning_nms: leaving,
            num_decommissioned_nms: count(NodeState::NsDecommissioned),
            num_lost_nms: count(NodeState::NsLost),
            num_shutdown_nms: count(NodeState::NsShutdown),
            num_rebooted_nms: 0,
        }
    }
}
