//! What a job says on standard error.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use howdah_conf::Configuration;
use indicatif::{ProgressBar, ProgressStyle};

use super::Report;
use crate::{Counters, Result, keys, lock};

const LINE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_WARNINGS: usize = 1000;

/// What a master has to tell its client.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Board {
    /// The finished parts of the maps and of the reduces.
    pub done: [f64; 2],
    pub status: String,
    pub warnings: Vec<String>,
}

pub(crate) struct Reporter {
    pub board: Arc<Mutex<Board>>,
    enabled: bool,
    hadoop_lines: bool,
    job_id: String,
    /// Made at the first news of progress, so that a quick job shows none.
    bar: Option<ProgressBar>,
    last_line: (Instant, String),
}

impl Reporter {
    pub fn new(conf: &Configuration) -> Result<Self> {
        let (enabled, hadoop_lines) =
            (conf.get(&keys::REPORT)?, conf.get(&keys::HADOOP_LOG_LINES)?);
        Ok(Self {
            enabled,
            hadoop_lines,
            job_id: String::new(),
            bar: None,
            last_line: (Instant::now(), String::new()),
            board: Arc::default(),
        })
    }

    pub fn started(&mut self, id: &str) {
        self.job_id = format!("job_{id}");
        self.say("INFO", &format!("Running job: {}", self.job_id));
    }

    /// The finished parts of the maps and of the reduces.
    pub fn progress(&mut self, done: [f64; 2], status: &str) {
        let mut board = lock(&self.board);
        (board.done, board.status) = (done, status.into());
        drop(board);
        let [map, reduce] = done.map(|fraction| (fraction * 100.0) as u64);
        let line = format!(
            " map {map}% reduce {reduce}%{}{status}",
            if status.is_empty() { "" } else { "  " }
        );
        if self.enabled && !self.hadoop_lines && std::io::stderr().is_terminal() {
            let style = || {
                ProgressStyle::with_template("{elapsed:>4} {bar:30}{wide_msg}")
                    .expect("the template is valid")
            };
            let bar = self.bar.get_or_insert_with(|| ProgressBar::new(200).with_style(style()));
            bar.set_message(line);
            bar.set_position(map + reduce);
        } else if self.last_line.0.elapsed() >= LINE_INTERVAL && line != self.last_line.1 {
            self.say("INFO", &line);
            self.last_line = (Instant::now(), line);
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.say("WARN", &warning);
        let warnings = &mut lock(&self.board).warnings;
        if warnings.len() < MAX_WARNINGS {
            warnings.push(warning);
        }
    }

    pub fn succeeded(&mut self, counters: Counters) -> Report {
        self.clear();
        self.say("INFO", &format!("Job {} completed successfully", self.job_id));
        self.say("INFO", &counters.to_string());
        Report { counters, warnings: std::mem::take(&mut lock(&self.board).warnings) }
    }

    pub fn say(&self, level: &str, message: &str) {
        let line = match level {
            _ if !self.enabled => return,
            _ if self.hadoop_lines => format!(
                "{} {level} mapreduce.Job: {message}\n",
                jiff::ZonedDateTime::now().strftime("%F %T,%3f")
            ),
            "WARN" => format!("warning: {message}\n"),
            _ => format!("{message}\n"),
        };
        // A closed standard error is no reason to fail a job.
        let write = || drop(std::io::stderr().write_all(line.as_bytes()));
        self.bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.clear();
    }
}
