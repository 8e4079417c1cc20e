//! What the scheduler and the nodes say of a job's containers.

use std::collections::BTreeSet;
use std::time::Duration;

use howdah_yarn_protocol::exceptions::INVALID_AUX_SERVICE;
use howdah_yarn_protocol::proto::{AllocateReply, Container, ContainerStatus, NodeState};
use howdah_yarn_protocol::{exits, shuffle};

use super::{Deed, Fleet, GAVE_UP, Started, Worker, asks};
use crate::launcher::News;
use crate::yarn::watch::explain;
use crate::{Error, Result, keys};

/// So many containers in a row that never come to work end the job, unless others do work.
pub(super) const MAX_STILLBORN: usize = 8;
/// So many on one host, and it gets no more.
const MAX_STILLBORN_ON_HOST: usize = 3;

impl Fleet {
    pub fn allocated(&mut self, now: Duration, reply: AllocateReply) -> Result {
        for container in reply.allocated_containers {
            self.granted(now, container);
        }
        for report in reply.updated_nodes {
            use NodeState::{NsDecommissioning, NsNew, NsRunning};
            if !matches!(report.node_state(), NsNew | NsRunning | NsDecommissioning)
                && let Some((_, address)) = self.nodes.get(&report.node_id).cloned()
            {
                self.news.push_back(News::Warning(format!("the node {} is lost", report.node_id)));
                self.seats(|worker| worker.node == report.node_id)
                    .into_iter()
                    .for_each(|seat| self.dismiss(seat));
                self.lose_outputs(&address.unwrap_or_default(), usize::MAX);
            }
        }
        let preempt = reply.preempt.unwrap_or_default();
        let strict = preempt.strict_contract.into_iter().flat_map(|it| it.container);
        let wanted = strict.chain(preempt.contract.into_iter().flat_map(|it| it.container));
        let wanted: BTreeSet<_> = wanted.map(|container| container.id).collect();
        self.seats(|worker| wanted.contains(&worker.container))
            .into_iter()
            .for_each(|seat| self.retire(seat));
        reply.completed_container_statuses.iter().try_for_each(|status| self.exited(now, status))
    }

    fn granted(&mut self, now: Duration, container: Container) {
        let is_spare = container.priority.priority == asks::SPARE;
        if self.shortfall(is_spare) == 0 {
            return self.deeds.push(Deed::Release(container.id));
        }
        self.asks.note_grant(now, is_spare);
        let (seat, number) = (self.seats_made, self.nodes.len());
        self.nodes.entry(container.node_id.clone()).or_insert((number, None));
        let worker = Worker {
            container: container.id,
            node: container.node_id.clone(),
            is_spare,
            address: None,
            heard: None,
            is_seated: false,
            is_leaving: false,
            partition: None,
            attempt: None,
            orders: Vec::new(),
            told: 0,
        };
        self.workers.insert(seat, worker);
        self.seats_made += 1;
        self.deeds.push(Deed::Start(seat, Box::new(container)));
    }

    pub fn started(&mut self, now: Duration, seat: usize, started: Started) -> Result {
        let Some(worker) = self.workers.get_mut(&seat) else { return Ok(()) };
        let port = match started {
            Ok(services) => {
                services.get(shuffle::SERVICE).and_then(|port| port.first_chunk().copied())
            }
            Err(error) if error.is(INVALID_AUX_SERVICE) => None,
            Err(error) => return self.stillbirth(now, seat, &error.to_string()),
        };
        if port.is_none() && self.layout.reduces > 0 {
            return Err(Error::usage(format!(
                "the node {} has no shuffle service; in its yarn-site.xml, add {} to \
                 yarn.nodemanager.aux-services, and restart it",
                worker.node,
                shuffle::SERVICE
            )));
        }
        worker.address =
            Some(format!("{}:{}", worker.node.host, port.map_or(0, u32::from_be_bytes)));
        self.nodes.entry(worker.node.clone()).and_modify(|node| node.1 = worker.address.clone());
        self.seat(seat);
        Ok(())
    }

    fn exited(&mut self, now: Duration, status: &ContainerStatus) -> Result {
        let Some(&seat) = self.seats(|worker| worker.container == status.container_id).first()
        else {
            return Ok(());
        };
        let (worker, code) = (&self.workers[&seat], status.exit_status);
        let mut cause = format!("it ended with status {code}: {}", explain(&status.diagnostics));
        if [exits::RESIDENT_MEMORY, exits::VIRTUAL_MEMORY].contains(&code) {
            cause += &format!("\nGive workers more with -D {}=MIB", keys::MAP_MEMORY_MIB.name());
        }
        let container = worker.container;
        match worker.attempt {
            _ if exits::is_blameless(code) => self.dismiss(seat),
            _ if worker.heard.is_none() => self.stillbirth(now, seat, &cause)?,
            Some(attempt) if code != GAVE_UP => {
                let error = Error::new(format!("its container on {} died; {cause}", worker.node));
                self.end(attempt);
                self.dismiss(seat);
                self.news.push_back(News::Ended(attempt, Err(error)));
            }
            _ => self.dismiss(seat),
        }
        // There is nothing left to hand back.
        self.deeds.retain(|deed| !matches!(deed, Deed::Release(id) if *id == container));
        Ok(())
    }

    fn stillbirth(&mut self, now: Duration, seat: usize, cause: &str) -> Result {
        let node = self.workers[&seat].node.clone();
        self.dismiss(seat);
        self.stillborn += 1;
        let on_host = self.stillborn_by_host.entry(node.host.clone()).or_default();
        *on_host += 1;
        if *on_host == MAX_STILLBORN_ON_HOST {
            let shunned =
                self.stillborn_by_host.values().filter(|count| **count >= MAX_STILLBORN_ON_HOST);
            if shunned.count() < self.layout.hosts.len() {
                self.deeds.push(Deed::Shun(node.host.clone()));
            }
        }
        let cause = format!("a worker did not start on {node}; {cause}");
        if self.stillborn >= MAX_STILLBORN && self.workers.values().all(|it| it.heard.is_none()) {
            return Err(Error::new(cause));
        }
        if self.stillborn >= MAX_STILLBORN {
            self.asks.rest(now);
        }
        self.news.push_back(News::Warning(cause.lines().next().unwrap_or_default().into()));
        Ok(())
    }
}
