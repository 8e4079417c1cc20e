//! What a member does as the leader: it sends batches through Raft, and vouches for reads.
//!
//! A spell of leading begins once a blank entry of the member's own has been applied, since all
//! that was proposed before, by anyone, is then settled. It ends at the first doubt.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use openraft::impls::ProgressResponder;
use openraft::rt::WatchReceiver;
use openraft::{Instant, ReadPolicy};
use tokio::time::{sleep, timeout};

use crate::NotLeader;
use crate::proposals::{Machine, Status};
use crate::types::{self, Raft};

pub(crate) const HEARTBEAT: Duration = Duration::from_millis(100);
/// A leader that hears from no majority for this long gives up, and the others replace it.
pub(crate) const SILENCE: Duration = Duration::from_millis(1500);
const RETRY_TIME: Duration = Duration::from_millis(20);

/// Leads whenever it can, until Raft stops.
pub(crate) async fn lead(raft: Raft, machine: Arc<dyn Machine>) {
    while raft.server_metrics().wait_until(|server| server.state.is_leader()).await.is_ok() {
        if let Ok(settled) = raft.write_blank().await {
            let term = types::term(&settled.log_id);
            if machine.step_up(term, is_alone(&raft)) {
                tokio::select! {
                    biased;
                    () = send_batches(&raft, &*machine, term) => {}
                    () = deposed(&raft, machine.status(), term) => {}
                }
                machine.step_down();
            }
        }
        sleep(RETRY_TIME).await;
    }
}

/// Sends heartbeats, until Raft stops. openraft's own timer would also be their deadline, and a
/// busy machine would miss that.
pub(crate) async fn beat(raft: Raft) {
    let (mut server, me) = (raft.server_metrics(), *raft.node_id());
    loop {
        let has_followers = server.wait_until(|now| {
            now.state.is_leader() && !types::is_alone(now.membership_config.membership(), me)
        });
        if has_followers.await.is_err() || raft.trigger().heartbeat().await.is_err() {
            return;
        }
        sleep(HEARTBEAT).await;
    }
}

fn is_alone(raft: &Raft) -> bool {
    let (server, me) = (raft.server_metrics(), *raft.node_id());
    let now = server.borrow_watched();
    [&now.membership_config, &now.committed_membership_config]
        .iter()
        .all(|members| types::is_alone(members.membership(), me))
}

/// Returns when a batch is turned down.
async fn send_batches(raft: &Raft, machine: &dyn Machine, term: u64) {
    loop {
        let Some(batch) = machine.next_batch() else {
            machine.status().gathered.notified().await;
            continue;
        };
        let (responder, applied) = ProgressResponder::complete_only();
        let sent = raft.write(batch).with_leader(term).responder(responder).await;
        if sent.is_err() || !matches!(applied.await, Ok(Ok(_))) {
            return;
        }
    }
}

/// openraft's leader never steps down for want of a majority, and its clients would wait for ever.
async fn deposed(raft: &Raft, status: &Status, term: u64) {
    let (metrics, mut server) = (raft.metrics(), raft.server_metrics());
    let leads = || {
        let now = metrics.borrow_watched();
        let heard =
            now.last_quorum_acked.is_some_and(|heard| heard.into_inner().elapsed() < SILENCE);
        now.state.is_leader() && now.current_term == term && heard
    };
    loop {
        while is_alone(raft) {
            status.leads_alone.store(true, SeqCst);
            if server.changed().await.is_err() {
                return;
            }
        }
        status.leads_alone.store(false, SeqCst);
        sleep(HEARTBEAT).await;
        if !leads() && !is_alone(raft) {
            return;
        }
    }
}

/// Rounds in which a majority confirms the leader. Each serves all who came before it began.
#[derive(Default)]
pub(crate) struct Rounds {
    begun: AtomicU64,
    /// The number of the last to end, and whether it confirmed.
    last: tokio::sync::Mutex<(u64, bool)>,
}

impl Rounds {
    pub async fn confirm(&self, raft: &Raft, status: &Status) -> Result<(), NotLeader> {
        let (term, too_early) = (status.term.load(SeqCst), self.begun.load(SeqCst));
        if term == 0 {
            return Err(NotLeader);
        }
        let mut last = self.last.lock().await;
        if last.0 <= too_early {
            let number = self.begun.fetch_add(1, SeqCst) + 1;
            let round = timeout(SILENCE * 2, raft.ensure_linearizable(ReadPolicy::ReadIndex)).await;
            *last = (number, matches!(round, Ok(Ok(_))));
        }
        if last.1 && status.term.load(SeqCst) == term { Ok(()) } else { Err(NotLeader) }
    }
}
