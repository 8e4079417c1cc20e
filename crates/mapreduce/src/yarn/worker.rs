//! A worker: it runs what its master sends, one attempt at a time, until it is handed back.
//!
//! No call is tried twice. A worker that loses its master ends, and the master replaces it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use howdah_rpc::net::Tcp;
use howdah_rpc::{Client, Identity};
use howdah_security::Admission;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, MissedTickBehavior};

use super::container::{Container, Employer};
use super::exchange::Exchange;
use super::fleet::GAVE_UP;
use super::manifest::Manifest;
use super::wire::{self, MapOutput, Message, Order, Reply, Request};
use crate::error::Failure;
use crate::job::{Committer, Plan, Running};
use crate::launcher::{self, Ending, KILL_GRACE};
use crate::shuffle::LostOutput;
use crate::task::{Attempt, AttemptId};
use crate::{Error, Result};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const MASTER_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) fn run(
    runtime: &Runtime,
    container: &Container,
    manifest: &Manifest,
    plan: &Plan,
    employer: &Employer,
) -> Result {
    let (cluster, application) = (&plan.spec.cluster, container.id.application());
    let number = container.id.app_attempt_id.attempt_id;
    let (fs, staging) = cluster.resolve(&manifest.work_folder.join(number.to_string()))?;
    if fs.status(&staging)?.is_none() {
        return Err(Committer::unseen(&staging));
    }
    let info = super::job_info(plan, application.suffix(), &manifest.side_files)?;
    let exchange = Exchange::new(cluster.conf(), application, container.briefing.secret())?;
    let mut job =
        plan.running(info, manifest.splits.clone(), &manifest.range_starts, (fs, staging))?;
    // A table that merges values does more with the memory, and leaves little to fetch.
    if !plan.merges() {
        job.store.budget = job.store.budget.of_worker();
    }
    let job = Arc::new(Running { exchange: Some(exchange), ..job });
    let (network, identity) = (Arc::new(Tcp(Admission::Anyone)), Identity::new("", 0));
    let master = Client::new(cluster.conf(), network, &employer.address, identity)?;
    let master = master.with_token(container.briefing.token()).with_timeout(MASTER_TIMEOUT);
    let (sender, mut inputs) = unbounded_channel();
    let link = Arc::new(Link { master, seat: employer.seat });
    let mut worker = Worker {
        job,
        link: link.clone(),
        sender: sender.clone(),
        prefetch: None,
        queue: VecDeque::new(),
        current: None,
    };

    let Err::<!, _>(error) = runtime.block_on(async {
        link.send(Message::Hello).await?;
        tokio::spawn(async move {
            while sender.send(Input::Orders(link.send(Message::Await).await)).is_ok() {}
        });
        let mut ticks = tokio::time::interval(PROGRESS_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(input) = inputs.recv() => worker.take(input).await?,
                _ = ticks.tick() => worker.report().await?,
            }
        }
    });
    let error: Error = error;
    eprintln!("the worker ends: {error}");
    std::process::exit(GAVE_UP)
}

struct Link {
    master: Client,
    seat: usize,
}

impl Link {
    async fn send(&self, message: Message) -> Result<Vec<Order>> {
        match wire::call(&self.master, &Request::Worker(self.seat, message)).await? {
            Reply::Orders(orders) => Ok(orders),
            Reply::Board(_) => Err(Error::new("the master took its worker for a client")),
        }
    }
}

enum Input {
    Orders(Result<Vec<Order>>),
    Ended(Ending),
}

struct Worker {
    job: Arc<Running>,
    link: Arc<Link>,
    sender: UnboundedSender<Input>,
    prefetch: Option<Sender<Vec<MapOutput>>>,
    /// Attempts that wait for a killed one to end, each with its maps.
    queue: VecDeque<(AttemptId, Vec<AttemptId>)>,
    /// With the time that it was killed.
    current: Option<(Arc<Attempt>, Option<Instant>)>,
}

impl Worker {
    fn exchange(&self) -> &Exchange {
        self.job.exchange.as_ref().expect("a worker has one")
    }

    async fn take(&mut self, input: Input) -> Result {
        match input {
            Input::Orders(orders) => orders?.into_iter().try_for_each(|order| self.obey(order))?,
            Input::Ended(ending) => self.finish(ending).await?,
        }
        if self.current.is_none()
            && let Some((id, maps)) = self.queue.pop_front()
        {
            eprintln!("attempt_{}_{id} starts", self.job.info.id);
            let ((attempt, _), sender) =
                (self.current.insert((Attempt::new(id), None)), self.sender.clone());
            let ended = move |ending| drop(sender.send(Input::Ended(ending)));
            launcher::spawn(self.job.clone(), attempt.clone(), maps, ended)?;
        }
        Ok(())
    }

    fn obey(&mut self, order: Order) -> Result {
        match order {
            Order::Welcome { address, partition } => {
                self.exchange().set_address(address);
                self.prefetch =
                    partition.map(|partition| self.start_prefetch(partition)).transpose()?;
            }
            Order::Outputs(outputs) => {
                self.exchange().learn(&outputs);
                let _ = self.prefetch.as_ref().map(|prefetch| prefetch.send(outputs));
            }
            Order::Run { attempt, maps } => self.queue.push_back((attempt, maps)),
            Order::Kill(id) => {
                self.queue.retain(|(queued, _)| *queued != id);
                if let Some((attempt, killed)) = self.current.as_mut().filter(|it| it.0.id == id) {
                    attempt.kill();
                    *killed = Some(Instant::now());
                }
            }
        }
        Ok(())
    }

    fn start_prefetch(&self, partition: usize) -> Result<Sender<Vec<MapOutput>>> {
        let (job, (sender, batches)) = (self.job.clone(), channel::<Vec<MapOutput>>());
        std::thread::Builder::new().name("prefetch".into()).spawn(move || {
            while let (Some(exchange), Ok(first)) = (&job.exchange, batches.recv()) {
                let outputs = Vec::from_iter(first.into_iter().chain(batches.try_iter().flatten()));
                exchange.prefetch(partition, &outputs, &job.store);
            }
        })?;
        Ok(sender)
    }

    async fn finish(&mut self, ending: Ending) -> Result {
        let Some((attempt, killed)) = self.current.take() else { return Ok(()) };
        if killed.is_some() || ending.is_err() {
            self.exchange().discard(&attempt);
        }
        let message = match ending {
            _ if killed.is_some() => return Ok(()),
            Ok(report) => Message::Succeeded(attempt.id, report),
            Err(error) => {
                eprintln!("attempt_{}_{} has failed: {error}", self.job.info.id, attempt.id);
                match error.source().and_then(|source| source.downcast_ref::<LostOutput>()) {
                    Some(lost) => Message::FetchFailed(attempt.id, lost.clone()),
                    None => Message::Failed(attempt.id, Failure::of(&error)),
                }
            }
        };
        self.link.send(message).await.map(drop)
    }

    async fn report(&mut self) -> Result {
        match &self.current {
            Some((attempt, Some(killed))) if killed.elapsed() > KILL_GRACE => {
                Err(Error::new(format!("the attempt {} was killed, and does not stop", attempt.id)))
            }
            Some((attempt, None)) => {
                self.link.send(Message::Progress(attempt.id, attempt.progress())).await.map(drop)
            }
            _ => Ok(()),
        }
    }
}
