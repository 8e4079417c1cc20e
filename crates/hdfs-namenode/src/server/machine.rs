//! The core as the Raft group sees it, and the calls that wait on it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use howdah_consensus::{Frozen, StateMachine};
use howdah_hdfs_protocol::proto::{Commands, NameNodeAddress};
use howdah_rpc::{Call, Class, Replier};
use prost::Message;
use tokio::sync::Notify;

use super::writes;
use crate::blocks::{NodeIndex, Time};
use crate::namespace::{Edit, Namespace, Op};
use crate::namesystem::Namesystem;
use crate::safe_mode::SafeMode;
use crate::settings::Settings;

pub(super) enum Waiter {
    /// With what the client says it is doing.
    Client(Replier, Option<String>),
    /// This member serves once this edit is applied.
    Term(u64),
    Reaper,
    Nobody,
}

pub(super) struct State {
    pub system: Namesystem,
    /// Raft's word. The core's term follows it.
    raft_term: Option<u64>,
    pub term_to_begin: Option<u64>,
    pub reaping: bool,
    /// Each with the time by which it is answered.
    pub heartbeats: BTreeMap<NodeIndex, (Replier, Time)>,
    /// The other members, of which DataNodes are told.
    pub members: Vec<NameNodeAddress>,
    /// Answers with deletions, which wait until this member is sure that it still leads.
    pub unconfirmed: Vec<(Replier, Commands)>,
    /// Changes that wait for DataNodes' reports, and until when.
    pub held: Vec<(Call, Op, Time)>,
}

impl State {
    /// Answers the heartbeats that have commands, and if `timely`, those whose time is up.
    pub fn answer_heartbeats(&mut self, timely: bool) {
        let system = &mut self.system;
        let mut ready: Vec<_> = system.blocks.nodes.wanted.iter().copied().collect();
        if timely {
            ready.extend(
                self.heartbeats
                    .iter()
                    .filter(|(_, (_, deadline))| *deadline <= system.now)
                    .map(|(&node, _)| node),
            );
        }
        for node in ready {
            if let Some((replier, _)) = self.heartbeats.remove(&node) {
                let may_delete = system.safe_mode == SafeMode::Off;
                let mut commands = system.blocks.commands(node, system.term, may_delete);
                commands.members = self.members.clone();
                match commands.deletions.is_empty() {
                    true => replier.reply(Ok(commands)),
                    false => self.unconfirmed.push((replier, commands)),
                }
            }
        }
    }
}

pub(super) struct Machine {
    state: RwLock<State>,
    active: AtomicBool,
    /// Tells the task that keeps time of work for it.
    pub stirred: Notify,
    pub began: Notify,
}

/// A broken invariant may have left the state half changed. The log has it whole.
const POISONED: &str = "the NameNode's state is sound";

impl Machine {
    pub fn new(settings: Arc<Settings>, seed: u64) -> Self {
        let (heartbeats, held, active, stirred, began) = Default::default();
        let state = State {
            system: Namesystem::new(settings, seed),
            raft_term: None,
            term_to_begin: None,
            reaping: false,
            heartbeats,
            members: Vec::new(),
            unconfirmed: Vec::new(),
            held,
        };
        Self { state: RwLock::new(state), active, stirred, began }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().expect(POISONED)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().expect(POISONED)
    }

    pub fn is_active(&self) -> bool {
        self.active.load(SeqCst)
    }
}

impl StateMachine for Machine {
    type Waiter = Waiter;

    fn apply<'a>(
        &self,
        commands: impl Iterator<Item = (&'a [u8], Option<Waiter>)>,
    ) -> io::Result<()> {
        let state = &mut *self.write();
        for (bytes, waiter) in commands {
            let mut edit = Edit::decode(bytes)?;
            let op = edit.op.take().ok_or_else(|| {
                io::Error::other("a later release of Howdah wrote it; run that release")
            })?;
            let outcome = state.system.apply(&edit, &op);
            match waiter {
                Some(Waiter::Client(replier, context)) => {
                    writes::reply(&state.system, op, outcome, replier, context)
                }
                Some(Waiter::Term(term)) if state.raft_term == Some(term) => {
                    tracing::info!("active, in term {term}");
                    state.system.lead(Some(term));
                    self.active.store(true, SeqCst);
                    self.began.notify_one();
                }
                Some(Waiter::Reaper) => {
                    state.reaping = false;
                    self.stirred.notify_one();
                }
                _ => {}
            }
        }
        state.answer_heartbeats(false);
        Ok(())
    }

    fn refuse(&self, waiter: Waiter) {
        match waiter {
            Waiter::Client(replier, _) => replier.fail(Class::STANDBY.with(
                "this NameNode is no longer active, or has more changes waiting than it can take",
            )),
            Waiter::Term(_) => {
                let state = &mut *self.write();
                state.term_to_begin = state.raft_term.filter(|_| state.system.term.is_none());
            }
            Waiter::Reaper => self.write().reaping = false,
            Waiter::Nobody => {}
        }
    }

    fn freeze(&self) -> Frozen {
        let frozen = self.read().system.namespace.clone();
        // What changed meanwhile was copied, and the originals leave holes in the heap.
        Box::new(move |out| frozen.save(out).inspect(|()| howdah_sys::release_free_pages()))
    }

    fn restore(&self, image: &mut dyn Read) -> io::Result<()> {
        let namespace = Namespace::load(image)?;
        let state = &mut *self.write();
        state.system.restore(namespace);
        state.heartbeats.clear();
        Ok(())
    }

    fn is_cold(&self) -> bool {
        let system = &self.read().system;
        matches!(system.safe_mode, SafeMode::Starting(_))
            && system.namespace.blocks.closed_len() > 0
    }

    fn lead(&self, term: Option<u64>) {
        let state = &mut *self.write();
        (state.raft_term, state.term_to_begin) = (term, term);
        self.active.store(false, SeqCst);
        state.system.lead(None);
        self.stirred.notify_one();
    }
}
