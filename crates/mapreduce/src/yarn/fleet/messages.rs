//! What workers say.

use std::time::Duration;

use super::{Fleet, Running};
use crate::Error;
use crate::launcher::{News, TaskReport};
use crate::shuffle::LostOutput;
use crate::task::{AttemptId, Progress};
use crate::yarn::wire::Message;

/// Past so many for one reduce, the fault is more likely the network's than the maps'.
const MAX_FETCH_FAILURES: usize = 10;

impl Fleet {
    pub fn heard(&mut self, now: Duration, seat: usize, message: Message) {
        let Some(worker) = self.workers.get_mut(&seat) else { return };
        let (is_first, address) = (worker.heard.replace(now).is_none(), worker.address.clone());
        let (attempt, ending) = match message {
            Message::Await => return,
            Message::Hello => {
                self.stillborn = 0;
                if !is_first {
                    // Its node stopped it, and has started it again.
                    self.unseat(seat);
                    self.lose_attempt(seat);
                }
                return self.seat(seat);
            }
            Message::Progress(attempt, progress) => {
                let update = |it: &mut Running| {
                    it.progress =
                        Progress { alive: it.progress.alive || progress.alive, ..progress }
                };
                self.running.entry(attempt).and_modify(update);
                return;
            }
            Message::Succeeded(attempt, report) => {
                (attempt, Ok(Box::new(TaskReport { address, ..*report })))
            }
            Message::Failed(attempt, failure) => (attempt, Err(failure.raise())),
            Message::FetchFailed(attempt, lost) => return self.fetch_failed(attempt, lost),
        };
        if self.end(attempt).is_some() {
            self.news.push_back(News::Ended(attempt, ending));
        }
    }

    fn fetch_failed(&mut self, attempt: AttemptId, lost: LostOutput) {
        let Some(running) = self.end(attempt) else { return };
        if self.lose_outputs(&lost.address, running.outputs) {
            self.news.push_back(News::Warning(format!("{lost}; those maps run again")));
            // Their output could not be had either. If the node is well, it gets new ones.
            for seat in self.seats(|worker| worker.address.as_ref() == Some(&lost.address)) {
                self.retire(seat);
            }
        }
        let failures = self.fetch_failures.entry(attempt.task).or_default();
        *failures += 1;
        self.news.push_back(match *failures {
            ..MAX_FETCH_FAILURES => News::Lost(attempt),
            _ => News::Ended(
                attempt,
                Err(Error::input(format!("{lost}; check the network between the nodes"))),
            ),
        });
    }
}
