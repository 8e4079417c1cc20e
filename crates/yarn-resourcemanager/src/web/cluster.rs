//! The pages of the cluster, its queues and its nodes, and the same figures as beans.

use howdah_http::Request;
use howdah_yarn_protocol::proto::{NodeReport, NodeState};
use serde_json::{Value, json};

use super::{NOT_FOUND, items, named, parse};
use crate::manager::Manager;
use crate::queues::{QueueIx, ROOT};
use crate::{Result, Size};

/// The fields of two objects.
pub(super) fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

pub(super) fn info(started: i64, ha_state: &str) -> Value {
    let version = concat!("Howdah ", env!("CARGO_PKG_VERSION"));
    json!({"clusterInfo": {
        "id": started,
        "startedOn": started,
        "state": "STARTED",
        "haState": ha_state,
        "resourceManagerVersion": version,
        "resourceManagerBuildVersion": version,
        "hadoopVersion": "3.5.0",
    }})
}

pub(super) fn metrics(manager: &Manager) -> Value {
    let (all, nodes) = (manager.statistics(ROOT), manager.node_counts());
    let total = manager.show(manager.scheduler.total);
    json!({"clusterMetrics": {
        "appsSubmitted": all.num_apps_submitted,
        "appsCompleted": all.num_apps_completed,
        "appsPending": all.num_apps_pending,
        "appsRunning": all.num_apps_running,
        "appsFailed": all.num_apps_failed,
        "appsKilled": all.num_apps_killed,
        "reservedMB": all.reserved_memory_mb,
        "availableMB": all.available_memory_mb,
        "allocatedMB": all.allocated_memory_mb,
        "pendingMB": all.pending_memory_mb,
        "totalMB": total.memory,
        "reservedVirtualCores": all.reserved_vcores,
        "availableVirtualCores": all.available_vcores,
        "allocatedVirtualCores": all.allocated_vcores,
        "pendingVirtualCores": all.pending_vcores,
        "totalVirtualCores": total.virtual_cores,
        "containersAllocated": all.allocated_containers,
        "containersReserved": all.reserved_containers,
        "containersPending": all.pending_containers,
        "totalNodes": manager.nodes.len(),
        "activeNodes": nodes.num_active_nms,
        "lostNodes": nodes.num_lost_nms,
        "unhealthyNodes": nodes.num_unhealthy_nms,
        "decommissioningNodes": nodes.num_decommissioning_nms,
        "decommissionedNodes": nodes.num_decommissioned_nms,
        "rebootedNodes": nodes.num_rebooted_nms,
        "shutdownNodes": nodes.num_shutdown_nms,
    }})
}

pub(super) fn scheduler(manager: &Manager) -> Value {
    let period = manager.scheduler.plan.timetable.name(manager.scheduler.period);
    let own = json!({"type": "capacityScheduler", "timetablePeriod": period});
    json!({"scheduler": {"schedulerInfo": joined(queue(manager, ROOT), own)}})
}

fn queue(manager: &Manager, ix: QueueIx) -> Value {
    let (queue, partition) = (&manager.scheduler.plan.queues[ix], &manager.scheduler.partitions[0]);
    let (account, report) =
        (&partition.accounts[ix], manager.queue_report(ix, &Default::default(), ""));
    let figures = &report.queue_statistics;
    let amount = |size: Size| json!({"memory": size.memory_mib(), "vCores": size.vcores()});
    let common = json!({
        "queueName": report.queue_name,
        "queuePath": report.queue_path,
        "state": report.state().as_str_name().trim_prefix("Q_"),
        "capacity": 100.0 * account.share.capacity,
        "maxCapacity": 100.0 * account.share.maximum,
        "usedCapacity": 100.0 * report.current_capacity,
        "absoluteCapacity": 100.0 * account.share.guarantee,
        "absoluteMaxCapacity": 100.0 * account.share.ceiling,
        "absoluteUsedCapacity": 100.0 * account.used.share_of(partition.total),
        "numApplications": figures.num_apps_running + figures.num_apps_pending,
        "resourcesUsed": amount(account.used),
        "allocatedContainers": figures.allocated_containers,
        "reservedContainers": figures.reserved_containers,
        "pendingContainers": figures.pending_containers,
        "nodeLabels": queue.labels,
    });
    if !queue.children.is_empty() {
        let children =
            Vec::from_iter(queue.children.iter().map(|child| self::queue(manager, *child)));
        return joined(common, json!({"queues": {"queue": children}}));
    }
    let users = account
        .users
        .iter()
        .map(|(name, user)| json!({"username": **name, "resourcesUsed": amount(user.used)}));
    joined(
        common,
        json!({
            "type": "capacitySchedulerLeafQueueInfo",
            "numActiveApplications": figures.num_apps_running,
            "numPendingApplications": figures.num_apps_pending,
            "numContainers": figures.allocated_containers,
            "maxApplications": queue.max_applications,
            "userLimit": 100.0 * queue.user_minimum,
            "userLimitFactor": queue.user_factor.unwrap_or(-1.0),
            "users": {"user": Vec::from_iter(users)},
            "usedAMResource": amount(account.masters),
            "orderingPolicyInfo": if queue.is_fair { "fair" } else { "fifo" },
            "preemptionDisabled": report.preemption_disabled,
        }),
    )
}

pub(super) fn nodes(manager: &Manager, request: &Request) -> Result<Value> {
    let states = items(request, "states")
        .into_iter()
        .map(|name| named("NS_", &name, NodeState::from_str_name));
    let reports = manager.node_reports(&states.collect::<Result<Vec<_>>>()?);
    Ok(
        json!({"nodes": {"node": Vec::from_iter(reports.iter().map(|report| described(manager, report)))}}),
    )
}

pub(super) fn node(manager: &Manager, id: &str) -> Result<Value> {
    let unknown = || NOT_FOUND.with(format_args!("there is no node {id}"));
    let ix = manager.node_ids.get(&parse(id)?).ok_or_else(unknown)?;
    Ok(json!({"node": described(manager, &manager.node_report(*ix))}))
}

fn described(manager: &Manager, report: &NodeReport) -> Value {
    let (used, all) = (&report.used, &report.capability);
    let booked = &manager.scheduler.nodes[manager.node_ids[&report.node_id]];
    json!({
        "id": report.node_id.to_string(),
        "nodeHostName": report.node_id.host,
        "nodeHTTPAddress": report.http_address,
        "rack": report.rack_name,
        "state": report.node_state().as_str_name().trim_prefix("NS_"),
        "lastHealthUpdate": report.last_health_report_time,
        "healthReport": report.health_report,
        "numContainers": report.num_containers,
        "usedMemoryMB": used.memory,
        "availMemoryMB": (all.memory - used.memory).max(0),
        "usedVirtualCores": used.virtual_cores,
        "availableVirtualCores": (all.virtual_cores - used.virtual_cores).max(0),
        "numQueuedContainers": booked.queued,
        "nodeLabels": report.node_labels,
    })
}

pub(super) fn beans(manager: &Manager) -> Vec<Value> {
    const SERVICE: &str = "Hadoop:service=ResourceManager";
    let (nodes, total) = (manager.node_counts(), manager.show(manager.scheduler.total));
    let cluster = json!({
        "name": format!("{SERVICE},name=ClusterMetrics"),
        "NumActiveNMs": nodes.num_active_nms,
        "NumDecommissioningNMs": nodes.num_decommissioning_nms,
        "NumDecommissionedNMs": nodes.num_decommissioned_nms,
        "NumLostNMs": nodes.num_lost_nms,
        "NumUnhealthyNMs": nodes.num_unhealthy_nms,
        "NumShutdownNMs": nodes.num_shutdown_nms,
        "CapabilityMB": total.memory,
        "CapabilityVirtualCores": total.virtual_cores,
    });
    let of_queue = |ix: QueueIx| {
        let (path, all) = (&manager.scheduler.plan.queues[ix].path, manager.statistics(ix));
        let levels: String =
            path.split('.').enumerate().map(|(at, name)| format!(",q{at}={name}")).collect();
        json!({
            "name": format!("{SERVICE},name=QueueMetrics{levels}"),
            "tag.Queue": path,
            "AppsSubmitted": all.num_apps_submitted,
            "AppsRunning": all.num_apps_running,
            "AppsPending": all.num_apps_pending,
            "AppsCompleted": all.num_apps_completed,
            "AppsKilled": all.num_apps_killed,
            "AppsFailed": all.num_apps_failed,
            "ActiveUsers": all.num_active_users,
            "AllocatedMB": all.allocated_memory_mb,
            "AllocatedVCores": all.allocated_vcores,
            "AllocatedContainers": all.allocated_containers,
            "AvailableMB": all.available_memory_mb,
            "AvailableVCores": all.available_vcores,
            "PendingMB": all.pending_memory_mb,
            "PendingVCores": all.pending_vcores,
            "PendingContainers": all.pending_containers,
            "ReservedMB": all.reserved_memory_mb,
            "ReservedVCores": all.reserved_vcores,
            "ReservedContainers": all.reserved_containers,
            "AggregateContainersAllocated": manager.count(ix, |it| it.granted),
            "AggregateContainersReleased": manager.count(ix, |it| it.released),
            "AggregateContainersPreempted": manager.count(ix, |it| it.preempted),
        })
    };
    [cluster].into_iter().chain((0..manager.scheduler.plan.queues.len()).map(of_queue)).collect()
}
