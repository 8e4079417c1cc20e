//! What the clients do while the faults last, and what they hold the cluster to.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use howdah_history::{Answer, Call, Op};

use crate::probe::Probe;
use crate::process;

const PAUSE: Duration = Duration::from_millis(20);
/// Clients move on to new folders so often, since each call with no answer slows their check.
const CHAPTER_SECS: u64 = 20;
/// How many files each writer keeps.
const KEPT_FILES: usize = 100;

pub struct Load {
    began: Instant,
    pub is_over: AtomicBool,
    /// By chapter.
    histories: Mutex<BTreeMap<u64, Vec<Call>>>,
    /// How often each thing has happened.
    pub counts: Mutex<BTreeMap<String, u64>>,
}

impl Load {
    pub fn new() -> Self {
        let (is_over, histories, counts) = Default::default();
        Self { began: Instant::now(), is_over, histories, counts }
    }

    pub fn count(&self, what: &str) {
        *self.counts.lock().expect("no client panics").entry(what.into()).or_default() += 1;
    }

    /// A call may fail while the faults last.
    fn note_failure(&self, what: &str, error: &str) {
        eprintln!("{:5} s: {what}: {error}", self.began.elapsed().as_secs());
        self.count(what);
    }

    fn goes_on(&self) -> bool {
        sleep(PAUSE);
        !self.is_over.load(SeqCst)
    }

    /// Fights the other clients for a few folders.
    pub fn contend(&self, probe: &mut Probe, mut random: fastrand::Rng) -> Result<()> {
        let now = || self.began.elapsed().as_micros() as u64;
        while self.goes_on() {
            let (op, chapter) =
                (Op::any(&mut random), self.began.elapsed().as_secs() / CHAPTER_SECS);
            let path = |name: usize| format!("/names/{chapter}/{name}");
            let began = now();
            let reply = probe.ask(&match op {
                Op::Mkdir(name, mode) => format!("mkdir {} {mode}", path(name)),
                Op::Chmod(name, mode) => format!("chmod {} {mode}", path(name)),
                Op::Rename(from, to) => format!("rename {} {}", path(from), path(to)),
                Op::Delete(name) => format!("delete {}", path(name)),
                Op::Stat(name) => format!("stat {}", path(name)),
            })?;
            let answer = match reply.as_str() {
                "yes" => Some(Answer::Yes),
                "no" => Some(Answer::No),
                other => other.parse().ok().map(Answer::Mode),
            };
            let call = Call { op, began, ended: answer.map(|answer| (now(), answer)) };
            self.histories.lock().expect("no client panics").entry(chapter).or_default().push(call);
            match answer {
                Some(_) => self.count("Calls answered"),
                None => self.note_failure("Calls that failed", &reply),
            }
        }
        Ok(())
    }

    pub fn check_histories(&self) -> Result<()> {
        let histories = self.histories.lock().expect("no client panics");
        histories
            .values()
            .try_for_each(|calls| howdah_history::check(calls))
            .map_err(|why| anyhow!(why))
    }

    /// Writes files, and reads each before it deletes it. Gives the commands that read the rest.
    pub fn store(&self, probe: &mut Probe, mut random: fastrand::Rng) -> Result<Vec<String>> {
        let mut kept = VecDeque::new();
        while self.goes_on() {
            let file = (format!("/files/{:x}", random.u64(..)), random.usize(1..2_500_000));
            match probe.ask(&format!("write {} {}", file.0, file.1))?.as_str() {
                "yes" => {
                    self.count("Files written");
                    kept.push_back(file);
                }
                error => {
                    self.note_failure("Writes that failed", error);
                    probe.ask(&format!("delete {}", file.0))?;
                }
            }
            let is_full = kept.len() > KEPT_FILES;
            if let Some((path, length)) = kept.pop_front_if(|_| is_full) {
                let reply = probe.ask(&format!("read {path} {length}"))?;
                ensure!(reply != "no", "{path} was acknowledged, and is gone or has changed");
                if reply == "yes" {
                    probe.ask(&format!("delete {path}"))?;
                } else {
                    self.note_failure("Reads that were put off", &reply);
                    kept.push_back((path, length));
                }
            }
            sleep(PAUSE * 5);
        }
        Ok(kept.into_iter().map(|(path, length)| format!("read {path} {length}")).collect())
    }

    /// Runs one job after another. Each must end, and be right if it succeeds.
    pub fn run_jobs(&self, howdah: &Path, conf: &Path) -> Result<()> {
        const LIMIT_SECS: u32 = 900;
        let run = |line: &str| {
            let mut command = process::time_limited(LIMIT_SECS);
            command.arg(howdah).arg("--config").arg(conf).current_dir(conf);
            process::capture(command.args(line.split(' ')))
        };
        for number in (0..).take_while(|_| self.goes_on()) {
            let (began, out) = (Instant::now(), format!("/counts/{number}"));
            let counted =
                run(&format!("example wordcount -D mapreduce.job.reduces=2 /words {out}"))
                    .and_then(|_| run(&format!("fs -cat {out}/part-*")));
            ensure!(began.elapsed().as_secs() < LIMIT_SECS.into(), "job {number} did not end");
            match counted {
                Ok(printed) => {
                    let mut lines = Vec::from_iter(printed.stdout.lines());
                    lines.sort();
                    ensure!(lines == ["a\t1000000", "b\t500000"], "job {number} gave {lines:?}");
                    self.count("Jobs with the right output");
                }
                Err(error) => self.note_failure("Jobs that failed", &format!("{error:#}")),
            }
            drop(run(&format!("fs -rm -r -skipTrash {out}")));
            sleep(PAUSE * 50);
        }
        Ok(())
    }
}

/// The jobs' input.
pub fn words() -> String {
    "a b a\n".repeat(500_000)
}
