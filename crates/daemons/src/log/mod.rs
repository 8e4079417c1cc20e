//! A daemon's log and the audit log, in Hadoop's layout.
//!
//! The thread that logs only formats a line and adds it to a `sink`, whose own thread writes it to
//! a `rotating` file. So a slow or full disk costs lines, and never holds up a call.

mod rotating;
mod sink;

use std::cell::Cell;
use std::fmt::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use howdah_conf::Configuration;
use howdah_hdfs_namenode::AUDIT_TARGET;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

use rotating::Rotating;
pub(crate) use rotating::open;
use sink::Sink;

use crate::{Result, keys};

const AUDIT_DELAY: Duration = Duration::from_millis(500);
const MAX_BACKUPS: usize = 1000;

#[derive(Clone)]
pub(crate) struct Logs {
    main: Arc<Sink>,
    audit: Arc<Sink>,
    zone: TimeZone,
}

/// Sends this process's events to `file`, or else to standard error, and has any panic end it.
pub(crate) fn start(conf: &Configuration, file: Option<PathBuf>, folder: &Path) -> Result<Logs> {
    let (max_bytes, backups) = (conf.get(&keys::LOG_SIZE)?.0, conf.get(&keys::LOG_BACKUPS)?);
    if backups > MAX_BACKUPS {
        return Err(conf.reject(&keys::LOG_BACKUPS, &format!("at most {MAX_BACKUPS}")).into());
    }
    let rotating = |path| Rotating::new(path, max_bytes, backups);
    let main = match file {
        Some(path) => Sink::new("the log", rotating(path), Duration::ZERO),
        None => Sink::new("the log", std::io::stderr(), Duration::ZERO),
    };
    let audit = Sink::new("the audit log", rotating(folder.join("hdfs-audit.log")), AUDIT_DELAY);
    let logs = Logs { main, audit, zone: TimeZone::system() };
    tracing::subscriber::set_global_default(logs.clone())?;
    let at_panic = logs.clone();
    // Tokio would let the daemon go on without the task, and with its state half changed.
    std::panic::set_hook(Box::new(move |panic| {
        let thread = std::thread::current();
        tracing::error!("stopping on a bug: thread {} {panic}", thread.name().unwrap_or("?"));
        at_panic.flush();
        std::process::exit(1);
    }));
    Ok(logs)
}

impl Logs {
    pub fn flush(&self) {
        self.audit.flush();
        self.main.flush();
    }
}

/// A thread's last line, whose date and time the next one most often shares.
#[derive(Default)]
struct Line {
    text: String,
    second: u64,
}

impl Line {
    const SECOND_LEN: usize = "2024-01-01 00:00:00,".len();

    fn begin(&mut self, now: Duration, zone: &TimeZone) {
        if self.text.is_empty() || self.second != now.as_secs() {
            self.second = now.as_secs();
            let time = Timestamp::from_second(self.second as i64).unwrap_or_default();
            self.text = zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S,").to_string();
        }
        self.text.truncate(Self::SECOND_LEN);
        let digit = |place: u32| char::from(b'0' + (now.subsec_millis() / place % 10) as u8);
        self.text.extend([digit(100), digit(10), digit(1)]);
    }
}

impl Subscriber for Logs {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let lowest = match metadata.target() {
            target if target.starts_with("howdah") || target == AUDIT_TARGET => Level::INFO,
            // It warns of every failed call. The consensus crate says what matters, once.
            target if target.starts_with("openraft") => return false,
            _ => Level::WARN,
        };
        metadata.is_event() && *metadata.level() <= lowest
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::INFO)
    }

    fn event(&self, event: &Event<'_>) {
        thread_local!(static LINE: Cell<Line> = Cell::default());
        let (metadata, mut line) =
            (event.metadata(), LINE.try_with(Cell::take).unwrap_or_default());
        line.begin(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), &self.zone);
        let text = &mut line.text;
        text.extend([" ", metadata.level().as_str(), " ", metadata.target(), ":"]);
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            text.push(' ');
            if field.name() != "message" {
                text.extend([field.name(), "="]);
            }
            let _ = write!(text, "{value:?}");
        });
        if metadata.target() == AUDIT_TARGET {
            self.audit.push(text);
        } else {
            // A name from a client cannot pass for a line of its own.
            self.main.push(&text.replace('\n', "\n\t"));
        }
        let _ = LINE.try_with(|kept| kept.set(line));
    }

    // No span is enabled.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_begins_with_its_time() {
        let mut line = Line::default();
        for (millis, expected) in [
            (7, "1970-01-01 00:00:00,007"),
            (980, "1970-01-01 00:00:00,980"),
            (86_401_000, "1970-01-02 00:00:01,000"),
        ] {
            line.begin(Duration::from_millis(millis), &TimeZone::UTC);
            assert_eq!(line.text, expected);
            line.text.push_str(" INFO é");
        }
    }

    #[test]
    fn a_panic_in_any_thread_is_logged_and_ends_the_process() {
        const FOLDER: &str = "HOWDAH_TEST_PANIC_LOGS";
        if let Some(folder) = std::env::var_os(FOLDER).map(PathBuf::from) {
            start(&Configuration::new(), Some(folder.join("log")), &folder).unwrap();
            tracing::info!(target: AUDIT_TARGET, "cmd=last");
            let _ = std::thread::spawn(|| panic!("broken")).join();
            return;
        }
        let (folder, test) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
        let ran =
            std::process::Command::new(test).arg("a_panic").env(FOLDER, folder.path()).output();
        assert_eq!(ran.unwrap().status.code(), Some(1));
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
        assert!(read("log").contains(" ERROR ") && read("log").ends_with("\tbroken\n"));
        assert!(read("hdfs-audit.log").ends_with(" INFO FSNamesystem.audit: cmd=last\n"));
    }
}
