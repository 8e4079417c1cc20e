//! How jobs fail.

use std::fmt;

/// The result of a job, or of a step in one.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// What to do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A task failed, and another attempt may succeed.
    Task,
    /// The input is missing or damaged. Fix the data: another attempt would fail alike.
    Input,
    /// The inputs of [`Job::map_joined`](crate::Job::map_joined) are not sorted and partitioned alike. Join them in a reducer.
    Unaligned,
    /// The arguments or settings are wrong. Fix the request.
    Usage,
    /// The job was interrupted, or this attempt is no longer wanted.
    Killed,
    /// The guard found the combiner unsafe. The job starts again without it.
    UnsafeCombiner,
}

/// Any failure in a job. `?` turns every standard error into one.
pub struct Error(Box<Details>);

/// An [`Error`] on its way to another process.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Failure(ErrorKind, String);

impl Failure {
    pub fn of(error: &Error) -> Self {
        Self(error.kind(), error.to_string())
    }

    pub fn raise(self) -> Error {
        Error::new(self.1).with_kind(self.0)
    }
}

struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// A failure of a task, which is then tried again.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind: ErrorKind::Task,
            message: message.to_string(),
            source: None,
        }))
    }

    /// A fault in the input, which fails the job at once.
    pub fn input(message: impl fmt::Display) -> Self {
        Self::new(message).with_kind(ErrorKind::Input)
    }

    /// A fault in the arguments or settings, which fails the job at once.
    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(message).with_kind(ErrorKind::Usage)
    }

    /// Says where it happened: `"{place}: {message}"`.
    #[cold]
    pub fn context(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// What to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The error that `?` turned into this one.
    pub fn source(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.source.as_deref()
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Error {
    #[cold]
    fn from(source: E) -> Self {
        let mut error = Self::new(&source);
        let source = error.0.source.insert(Box::new(source));
        if source.is::<howdah_conf::ConfError>() {
            error.0.kind = ErrorKind::Usage;
        }
        error
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        error.0.message.into()
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        error.0.message.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The message again, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Users' data as part of a message: short, quoted, and with no control characters.
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 80;
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    format!("{shown:?}{}", if text.len() > SHOWN_BYTES { "…" } else { "" })
}
