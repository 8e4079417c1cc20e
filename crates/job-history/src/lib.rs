//! The history server, from which a Java job's client learns how the job ended.
//!
//! A job's master writes what happened to a `.jhist` file, and puts that in the intermediate
//! folder before its application finishes. So a job that is not in memory is looked for when it
//! is asked for, and no timer stands between the end of a job and its answer.
//!
//! `folders` finds, moves and expires the files. `events` reads one, `job` folds its events into
//! reports, `store` keeps the last few jobs, and `service` answers from them.

mod counters;
mod events;
mod folders;
mod job;
pub mod keys;
mod service;
mod store;

use std::io;
use std::sync::{Arc, mpsc};

use howdah_conf::{ConfError, Configuration};
use howdah_fs::FileSystems;
use howdah_rpc::net::Network;
use howdah_rpc::{Request, Server};
use howdah_yarn_protocol::keys::HISTORY_ADDRESS;
use howdah_yarn_protocol::proto::GetJobReport;

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Conf(#[from] ConfError),
    #[error("cannot listen on {address}: {cause}; free that port, or set {}", HISTORY_ADDRESS.name())]
    Listen { address: String, cause: io::Error },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

/// Serves until `stop` ends. It calls `ready` once it listens, whether or not its file system is up.
pub async fn serve(
    conf: &Configuration,
    network: Arc<dyn Network>,
    file_systems: FileSystems,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let store = Arc::new(store::Store::new(conf, file_systems)?);
    let service = Arc::new(service::History::new(store.clone()));
    let server = Server::new(conf)?.with(GetJobReport::PROTOCOL, service);
    let address = listen_address(conf)?;
    let listener = network.listen(&address).await;
    let listener = listener.map_err(|cause| Error::Listen { address, cause })?;

    // Nobody waits for this thread, as a file system that is down may hold it for minutes.
    let (_running, stopped) = mpsc::channel();
    let keeper = std::thread::Builder::new().name("history".into());
    keeper.spawn(move || store.keep_house(&stopped)).map_err(Error::Thread)?;

    tracing::info!("the history server listens on {}", listener.address());
    ready();
    tokio::select! {
        () = server.serve(listener) => {}
        () = stop => {}
    }
    Ok(())
}

fn listen_address(conf: &Configuration) -> Result<String, ConfError> {
    let (address, bind_host) = (conf.get(&HISTORY_ADDRESS)?, conf.get(&keys::BIND_HOST)?);
    let (host, port) = (address.trim().rsplit_once(':'))
        .ok_or_else(|| conf.reject(&HISTORY_ADDRESS, "a host and a port, such as host:10020"))?;
    Ok(format!("{}:{port}", if bind_host.trim().is_empty() { host } else { bind_host.trim() }))
}
