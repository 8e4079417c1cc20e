//! A finished job, folded from its events.
//!
//! Invariant: its tasks take no more memory than they were allowed. Past that, they are all
//! dropped, and the job keeps only its own report and counters.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use howdah_yarn_protocol::proto::*;

use crate::counters::{Counts, Labels};
use crate::events::{self, Field, damaged};

const MAX_JOB_COUNTER_BYTES: usize = 4 << 20;
const MAX_MASTERS: usize = 100;

#[derive(Default)]
pub(crate) struct Job {
    pub report: JobReport,
    pub counters: Counts,
    pub is_too_large: bool,
    /// By type and number.
    tasks: BTreeMap<(i32, i32), Task>,
    /// Attempts, in the order in which they ended.
    completions: Vec<TaskAttemptId>,
}

#[derive(Default)]
struct Task {
    /// `None` if it never ended.
    state: Option<TaskState>,
    finish_ms: i64,
    counters: Counts,
    attempts: Vec<Attempt>,
}

struct Attempt {
    /// Without its counters.
    report: TaskAttemptReport,
    counters: Counts,
}

/// What is needed only while the file is read.
#[derive(Default)]
struct Fold {
    job: Job,
    labels: Labels,
    room_bytes: usize,
    maps: i32,
    reduces: i32,
    has_ended: bool,
}

impl Job {
    pub fn read(id: JobId, input: impl BufRead, max_bytes: usize) -> io::Result<Self> {
        let mut fold = Fold { room_bytes: max_bytes, ..Default::default() };
        fold.job.report.job_id = id;
        events::read(input, |kind, event| fold.apply(kind, event))?;
        if !fold.has_ended {
            return Err(damaged("it ends before the job does"));
        }
        let mut job = fold.job;
        let attempts = job.tasks.values().flat_map(|task| &task.attempts);
        let mut reports = Vec::from_iter(attempts.map(|attempt| &attempt.report));
        reports.sort_by_key(|report| (report.finish_time <= 0, report.finish_time));
        job.completions = reports.iter().map(|report| report.task_attempt_id).collect();
        Ok(job)
    }

    pub fn task(&self, id: TaskId) -> Option<TaskReport> {
        let task = self.tasks.get(&(id.task_type, id.id))?;
        let reports = || task.attempts.iter().map(|attempt| &attempt.report);
        let succeeded =
            reports().find(|it| it.task_attempt_state() == TaskAttemptState::TaSucceeded);
        let diagnostics = reports().map(|report| report.diagnostic_info.clone());
        Some(TaskReport {
            task_id: id,
            task_state: task.state.unwrap_or(TaskState::TsKilled).into(),
            progress: 1.0,
            start_time: reports().map(|report| report.start_time).min().unwrap_or(-1),
            finish_time: task.finish_ms,
            counters: (&task.counters).into(),
            // As in Hadoop, where this is a client's only way to a finished task's attempts.
            running_attempts: reports().map(|report| report.task_attempt_id).collect(),
            successful_attempt: succeeded.map(|report| report.task_attempt_id),
            diagnostics: diagnostics.filter(|text| !text.is_empty()).collect(),
        })
    }

    pub fn tasks(&self, task_type: i32) -> Vec<TaskReport> {
        let job_id = self.report.job_id;
        let keys = self.tasks.keys().filter(|key| key.0 == task_type);
        keys.filter_map(|&(task_type, id)| self.task(TaskId { job_id, task_type, id })).collect()
    }

    fn find(&self, id: TaskAttemptId) -> Option<&Attempt> {
        let task = self.tasks.get(&(id.task_id.task_type, id.task_id.id))?;
        task.attempts.iter().find(|attempt| attempt.report.task_attempt_id.id == id.id)
    }

    pub fn attempt(&self, id: TaskAttemptId) -> Option<TaskAttemptReport> {
        let attempt = self.find(id)?;
        Some(TaskAttemptReport { counters: (&attempt.counters).into(), ..attempt.report.clone() })
    }

    pub fn completions(&self, from: usize, count: usize) -> Vec<Completion> {
        let completion = |(&attempt_id, event_id)| {
            let report = &self.find(attempt_id)?.report;
            let status = match report.task_attempt_state() {
                TaskAttemptState::TaSucceeded => CompletionStatus::TaceSucceeded,
                TaskAttemptState::TaFailed => CompletionStatus::TaceFailed,
                _ => CompletionStatus::TaceKilled,
            };
            let run_ms = report.finish_time.saturating_sub(report.start_time).max(-1);
            let (host, port) = (report.node_manager_host(), report.node_manager_port());
            Some(Completion {
                attempt_id,
                status: status.into(),
                map_output_server_address: format!("{host}:{port}"),
                attempt_run_time: run_ms.try_into().unwrap_or(i32::MAX),
                event_id,
            })
        };
        self.completions.iter().zip(0..).skip(from).take(count).filter_map(completion).collect()
    }
}

impl Fold {
    fn apply(&mut self, kind: &str, event: Field) -> io::Result<()> {
        let report = &mut self.job.report;
        match kind {
            "JOB_SUBMITTED" => {
                report.job_name = event.text("jobName").into();
                report.user = event.text("userName").into();
                report.submit_time = event.number("submitTime");
            }
            "JOB_INITED" => {
                report.start_time = event.number("launchTime");
                report.is_uber = event.is_true("uberized");
                (self.maps, self.reduces) =
                    (event.number("totalMaps"), event.number("totalReduces"));
            }
            "JOB_INFO_CHANGED" => {
                report.submit_time = event.number("submitTime");
                report.start_time = event.number("launchTime");
            }
            "AM_STARTED" => {
                if report.am_infos.len() == MAX_MASTERS {
                    report.am_infos.remove(0);
                }
                report.am_infos.push(MasterInfo {
                    application_attempt_id: event.id("applicationAttemptId")?,
                    start_time: event.number("startTime"),
                    container_id: event.id("containerId")?,
                    node_manager_host: event.text("nodeManagerHost").chars().take(255).collect(),
                    node_manager_port: event.number("nodeManagerPort"),
                    node_manager_http_port: event.number("nodeManagerHttpPort"),
                });
            }
            "JOB_FINISHED" => self.end(JobState::JSucceeded, event)?,
            "JOB_FAILED" => self.end(JobState::JFailed, event)?,
            "JOB_KILLED" => self.end(JobState::JKilled, event)?,
            "JOB_ERROR" => self.end(JobState::JError, event)?,
            _ if self.job.is_too_large => {}
            _ => {
                match kind.split_once('_') {
                    Some(("TASK", step)) => self.task(step, event)?,
                    Some(("MAP" | "REDUCE", step)) => self.attempt(step, event)?,
                    _ => {}
                }
                if self.room_bytes == 0 {
                    (self.job.is_too_large, self.job.tasks) = (true, BTreeMap::new());
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, state: JobState, event: Field) -> io::Result<()> {
        let share = |finished: &str, total: i32| match total {
            ..=0 => 1.0,
            _ => (event.number::<i32>(finished) as f32 / total as f32).clamp(0.0, 1.0),
        };
        let report = &mut self.job.report;
        report.set_job_state(state);
        report.finish_time = event.number("finishTime");
        report.diagnostics = event.text("diagnostics").into();
        report.map_progress = share("finishedMaps", self.maps);
        report.reduce_progress = share("finishedReduces", self.reduces);
        let mut room_bytes = MAX_JOB_COUNTER_BYTES;
        self.job.counters = Labels::default().read(event.get("totalCounters"), &mut room_bytes);
        self.has_ended = true;
        if room_bytes == 0 { Err(damaged("the job has megabytes of counters")) } else { Ok(()) }
    }

    fn task(&mut self, step: &str, event: Field) -> io::Result<()> {
        let id: TaskId = event.id("taskid")?;
        let task = entry(&mut self.job.tasks, id, &mut self.room_bytes);
        task.state = Some(match (step, event.text("status")) {
            ("FINISHED", _) => TaskState::TsSucceeded,
            ("FAILED", "KILLED") => TaskState::TsKilled,
            ("FAILED", _) => TaskState::TsFailed,
            _ => return Ok(()),
        });
        task.finish_ms = event.number("finishTime");
        task.counters = self.labels.read(event.get("counters"), &mut self.room_bytes);
        Ok(())
    }

    fn attempt(&mut self, step: &str, event: Field) -> io::Result<()> {
        let id: TaskAttemptId = event.id("attemptId")?;
        let texts =
            ["trackerName", "hostname", "state", "error"].map(|name| event.text(name).len());
        self.room_bytes = self.room_bytes.saturating_sub(texts.iter().sum());
        let task = entry(&mut self.job.tasks, id.task_id, &mut self.room_bytes);
        let known = task.attempts.iter().position(|it| it.report.task_attempt_id == id);
        let at = known.unwrap_or_else(|| {
            self.room_bytes = self.room_bytes.saturating_sub(size_of::<Attempt>());
            // One that never ends has died with its job.
            let mut report = TaskAttemptReport { progress: 1.0, ..Default::default() };
            report.task_attempt_id = id;
            report.set_task_attempt_state(TaskAttemptState::TaKilled);
            task.attempts.reserve_exact(1);
            task.attempts.push(Attempt { report, counters: Counts::default() });
            task.attempts.len() - 1
        });
        let Attempt { report, counters } = &mut task.attempts[at];
        let state = match step {
            "ATTEMPT_STARTED" => {
                report.start_time = event.number("startTime");
                report.container_id = event.id("containerId").ok();
                report.node_manager_host = Some(event.text("trackerName").into());
                report.node_manager_http_port = Some(event.number("httpPort"));
                return Ok(());
            }
            "ATTEMPT_FINISHED" => TaskAttemptState::TaSucceeded,
            "ATTEMPT_FAILED" => TaskAttemptState::TaFailed,
            _ => TaskAttemptState::TaKilled,
        };
        // A map that had succeeded is undone when its output is lost.
        if report.task_attempt_state() == TaskAttemptState::TaSucceeded
            && state != TaskAttemptState::TaSucceeded
        {
            (task.state, task.finish_ms, task.counters) = Default::default();
        }
        report.set_task_attempt_state(state);
        report.finish_time = event.number("finishTime");
        report.shuffle_finish_time = event.number("shuffleFinishTime");
        report.sort_finish_time = event.number("sortFinishTime");
        report.state_string = event.text("state").into();
        report.diagnostic_info = event.text("error").into();
        report.node_manager_host = Some(event.text("hostname").into());
        report.node_manager_port = Some(event.number("port"));
        *counters = self.labels.read(event.get("counters"), &mut self.room_bytes);
        Ok(())
    }
}

fn entry<'a>(
    tasks: &'a mut BTreeMap<(i32, i32), Task>,
    id: TaskId,
    room_bytes: &mut usize,
) -> &'a mut Task {
    tasks.entry((id.task_type, id.id)).or_insert_with(|| {
        // A tree's nodes may be half empty.
        *room_bytes = room_bytes.saturating_sub(2 * size_of::<Task>());
        Task::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [&[u8]; 2] = [
        include_bytes!("../tests/files/binary.jhist"),
        include_bytes!("../tests/files/json.jhist"),
    ];

    fn read(bytes: &[u8]) -> io::Result<Job> {
        Job::read(JobId::default(), bytes, 1 << 20)
    }

    #[test]
    fn no_damage_causes_a_panic() {
        let (mut served, mut refused) = (0, 0);
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bytes = SAMPLES[usize::from(seed % 3 == 0)].to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                let end = bytes.len().min(at + random.usize(1..40));
                match random.u8(..5) {
                    0 => bytes[at] ^= 1 << random.u8(..8),
                    1 => bytes[at..end].fill(random.choice([0, 0xfe, 0xff, b'[']).unwrap()),
                    2 => drop(bytes.drain(at + 1..end)),
                    3 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
                    _ => bytes.truncate(at + 1),
                }
            }
            let answers = std::panic::catch_unwind(|| {
                read(&bytes).map(|job| (job.tasks(1), job.completions(0, 99))).is_ok()
            });
            match answers.unwrap_or_else(|_| panic!("seed {seed}")) {
                true => served += 1,
                false => refused += 1,
            }
        }
        assert!(served > 50 && refused > 50, "{served} served, {refused} refused");
    }

    #[test]
    fn a_schema_cannot_ask_for_endless_work() {
        let record = |name: &str, fields: &[&str]| {
            let fields =
                fields.iter().zip(0..).map(|(it, n)| format!(r#"{{"name":"f{n}","type":{it}}}"#));
            let fields = Vec::from_iter(fields).join(",");
            format!(r#"{{"type":"record","name":"{name}","fields":[{fields}]}}"#)
        };
        let doubling = (1..25).fold(record("R0", &[r#""null""#]), |inner, level| {
            record(&format!("R{level}"), &[&inner, &format!(r#""R{}""#, level - 1)])
        });
        let nulls = r#"{"type":"array","items":"null"}"#;
        for schema in [r#""null""#, r#""bytes""#, nulls, &record("R", &[r#""R""#]), &doubling] {
            let file =
                [b"Avro-Binary\n", schema.as_bytes(), b"\n\xfe\xff\xff\xff\xff\x7f"].concat();
            assert!(read(&file).is_err(), "{schema}");
        }
    }

    #[test]
    fn a_job_that_is_too_large_keeps_its_counters() {
        let job = Job::read(JobId::default(), SAMPLES[0], 500).unwrap();
        assert!(job.is_too_large && job.tasks.is_empty());
        assert_eq!(job.report.job_state(), JobState::JSucceeded);
        assert_eq!(Counters::from(&job.counters), (&read(SAMPLES[0]).unwrap().counters).into());
    }
}
