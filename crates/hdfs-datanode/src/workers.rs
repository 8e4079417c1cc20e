//! Threads for work that touches a disk.
//!
//! Each runs one future, which may block on files between its awaits. Its sockets and timers
//! stay with the runtime. So a block goes between socket and file on one thread, with no
//! hand-over for each packet, and a slow disk stalls nobody else. Callers bound their number.

use std::io;
use std::sync::Arc;

use tokio::sync::{Semaphore, oneshot, watch};

use crate::Host;

pub struct Workers {
    host: Arc<dyn Host>,
    /// It is closed to stop them. A watch would wake them in an order that no seed decides.
    stop: Arc<Semaphore>,
    /// Each thread has a receiver while it lives.
    alive: watch::Sender<()>,
}

impl Workers {
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, stop: Semaphore::new(0).into(), alive: watch::Sender::default() }
    }

    /// Starts the work at once. It goes on if the returned future is dropped.
    pub fn spawn<T: Send + 'static, W: AsyncFnOnce() -> T + Send + 'static>(
        &self,
        name: &str,
        work: W,
    ) -> impl Future<Output = io::Result<T>> + Send + use<T, W> {
        let ((sender, result), stop, alive) =
            (oneshot::channel(), self.stop.clone(), self.alive.subscribe());
        let started = self.host.spawn(
            name,
            Box::new(move || {
                Box::pin(async move {
                    let _alive = alive;
                    tokio::select! {
                        biased;
                        _ = stop.acquire() => {}
                        result = async { work().await } => drop(sender.send(result)),
                    }
                })
            }),
        );
        let started = started.inspect_err(|error| {
            tracing::error!(
                "cannot start a thread: {error}; raise the limit on processes (ulimit -u)"
            );
        });
        async {
            started?;
            result.await.map_err(|_| io::Error::other("the DataNode is stopping"))
        }
    }

    /// Ends all work at its next await.
    pub fn stop(&self) {
        self.stop.close();
    }

    pub async fn stopped(&self) {
        self.alive.closed().await;
    }
}
