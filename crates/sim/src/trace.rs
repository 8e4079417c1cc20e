//! What happened in a run: lines for people, and a digest of every packet and disk operation.

use std::cell::RefCell;
use std::fmt::{Debug, Display, Write};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use tracing::{Event, Level, Metadata, span};

use crate::lock;

/// The record of a run. What hosts log through `tracing`, from `info` up, becomes lines of it.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    now: Duration,
    lines: Vec<String>,
    digest: DefaultHasher,
}

thread_local! {
    /// The host that this thread is running.
    static CURRENT: RefCell<Option<(Trace, String)>> = const { RefCell::new(None) };
    /// The first message of a panic in this thread's run.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

impl Trace {
    /// Adds a line.
    pub fn note(&self, line: impl Display) {
        let line = format!("{:9.3} {line}", self.now().as_secs_f64());
        self.absorb(&line);
        lock(&self.0).lines.push(line);
    }

    /// All lines so far.
    pub fn lines(&self) -> Vec<String> {
        lock(&self.0).lines.clone()
    }

    /// How many lines contain `words`.
    pub fn count(&self, words: &str) -> usize {
        lock(&self.0).lines.iter().filter(|line| line.contains(words)).count()
    }

    /// Two runs with the same digest did the same things at the same times.
    pub fn digest(&self) -> u64 {
        lock(&self.0).digest.finish()
    }

    /// How long the run has lasted, to the tick.
    pub fn now(&self) -> Duration {
        lock(&self.0).now
    }

    pub(crate) fn advance(&self, time: Duration) {
        lock(&self.0).now += time;
    }

    pub(crate) fn absorb(&self, event: impl Hash) {
        let mut state = lock(&self.0);
        (state.now, event).hash(&mut state.digest);
    }

    /// Begins to take this thread's log lines and panics.
    pub(crate) fn listen(&self) {
        static LISTENING: Once = Once::new();
        LISTENING.call_once(|| {
            let _ = tracing::subscriber::set_global_default(Logger);
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                let message = panic.payload_as_str().unwrap_or_default();
                PANIC.with_borrow_mut(|first| _ = first.get_or_insert_with(|| message.into()));
                report(panic);
            }));
        });
        PANIC.set(None);
        CURRENT.set(None);
    }

    pub(crate) fn first_panic(&self) -> String {
        PANIC.take().unwrap_or_default()
    }

    /// Runs a host's code. Tokio would hide a panic in one of its tasks; this does not.
    pub(crate) fn as_host<T>(&self, name: &str, run: impl FnOnce() -> T) -> T {
        CURRENT.set(Some((self.clone(), name.into())));
        let result = run();
        CURRENT.set(None);
        let is_sound = PANIC.with_borrow(Option::is_none);
        assert!(is_sound || std::thread::panicking(), "a task of {name} panicked");
        result
    }
}

fn with_current(run: impl FnOnce(&Trace, &str)) {
    CURRENT.with_borrow(|current| current.as_ref().map(|(trace, name)| run(trace, name)));
}

struct Logger;

impl tracing::Subscriber for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && *metadata.level() <= Level::INFO
            && metadata.target().starts_with("howdah")
    }

    fn event(&self, event: &Event<'_>) {
        with_current(|trace, name| {
            let mut line = format!("{name}: {}", event.metadata().level());
            event.record(&mut |_: &tracing::field::Field, value: &dyn Debug| {
                let _ = write!(line, " {value:?}");
            });
            trace.note(line);
        });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
