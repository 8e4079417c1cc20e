//! Waiting between the tries of a call.

use std::time::Duration;

use tokio::time::Instant;

/// Pauses that start at a millisecond and grow by half.
pub struct Backoff {
    next: Duration,
    longest: Duration,
    patience: Duration,
    /// Counted from the first pause, as the first failure may itself have taken long.
    deadline: Option<Instant>,
}

impl Backoff {
    const LONGEST: Duration = Duration::from_millis(500);
    const FOR_EVER: Duration = Duration::from_secs(1 << 28);

    /// They go on for so long.
    pub fn new(patience: Duration) -> Self {
        Self { next: Duration::from_millis(1), longest: Self::LONGEST, patience, deadline: None }
    }

    /// No pause is longer than this.
    pub fn at_most(self, longest: Duration) -> Self {
        Self { longest, ..self }
    }

    /// Waits, or says that the time is up.
    pub async fn pause(&mut self) -> bool {
        let now = Instant::now();
        if now >= *self.deadline.get_or_insert(now + self.patience.min(Self::FOR_EVER)) {
            return false;
        }
        tokio::time::sleep(self.next).await;
        self.next = (self.next * 3 / 2).min(self.longest);
        true
    }
}
