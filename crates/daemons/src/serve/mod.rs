//! Being a daemon: this process's limits, threads, signals and end.

mod hdfs;

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use howdah_conf::Configuration;
use howdah_fs::FileSystems;
use howdah_rpc::net::{Network, Tcp};
use howdah_security::Admission;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use crate::daemon::READY;
use crate::{Daemon, Error, Result, Role, keys, log, memory};

const MAX_THREADS: usize = 8;

impl Daemon {
    /// Serves in the foreground, until a signal or a fatal fault. It logs to standard error.
    pub fn serve(self, file_systems: FileSystems) -> Result {
        let logs = log::start(&self.conf, None, &self.log_folder()?)?;
        let result = self.run(file_systems, || ());
        logs.flush();
        result
    }

    /// Serves as the process that [`start`](Self::start) has made.
    pub fn serve_detached(self, file_systems: FileSystems) -> Result {
        // It fails only if this process leads a group already.
        let _ = rustix::process::setsid();
        let Some(held) = self.pid_file()?.take()? else {
            return Err(Error::new(format!("{} Stop it first.", self.status()?.0)));
        };
        let mut has_started = false;
        let result = self.run_logged(file_systems, &mut has_started);
        // One that was refused at its start has told its starter why, and has not died.
        if result.is_ok() || !has_started {
            held.mark_clean_end();
        }
        // A thread may still hold a folder, so the lock goes only when the process does.
        std::mem::forget(held);
        result
    }

    fn run_logged(self, file_systems: FileSystems, has_started: &mut bool) -> Result {
        let logs = log::start(&self.conf, Some(self.log_file("log")?), &self.log_folder()?)?;
        let out = self.log_file("out")?;
        let result = self.run(file_systems, || {
            *has_started = true;
            // What the runtime prints as it aborts, such as that memory ran out, goes there.
            let out = log::open(&out).or_else(|_| File::options().write(true).open("/dev/null"));
            let _ = out.as_ref().map(rustix::stdio::dup2_stderr);
            let _ = io::stdout().write_all(READY.as_bytes());
            let _ = out.as_ref().map(rustix::stdio::dup2_stdout);
        });
        if let Err(error) = &result {
            tracing::error!("{error}");
        }
        logs.flush();
        result
    }

    fn run(mut self, file_systems: FileSystems, ready: impl FnOnce()) -> Result {
        raise_file_limit();
        // A write past `ulimit -f` then fails, as on a full disk, and does not end the process.
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        let reserve = memory::budget(self.role, &mut self.conf)?;
        let (conf, role) = (&self.conf, self.role.name());
        let network: Arc<dyn Network> = Arc::new(Tcp(Admission::new(conf)?));
        let runtime = runtime(conf)?;
        let (version, pid) = (env!("CARGO_PKG_VERSION"), std::process::id());
        tracing::info!("the {role} of Howdah {version} starts as process {pid}");
        let result = runtime.block_on(async {
            let stop = stop_signal()?;
            tokio::spawn(reserve.give_way());
            match self.role {
                Role::NameNode => hdfs::namenode(conf, network, ready, stop).await,
                Role::DataNode => hdfs::datanode(conf, network, ready, stop).await,
                Role::ResourceManager => {
                    Ok(howdah_yarn_resourcemanager::serve(conf, network, ready, stop).await?)
                }
                Role::NodeManager => {
                    Ok(howdah_yarn_nodemanager::serve(conf, network, file_systems, ready, stop)
                        .await?)
                }
                Role::HistoryServer => {
                    Ok(howdah_job_history::serve(conf, network, file_systems, ready, stop).await?)
                }
            }
        });
        runtime.shutdown_background();
        result.inspect(|()| tracing::info!("the {role} has stopped"))
    }
}

/// With one thread, no call is ever handed from one core to another.
fn runtime(conf: &Configuration) -> Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = match conf.get(&keys::THREADS)? {
        0 => (cores / 2).clamp(1, MAX_THREADS),
        threads => threads.min(cores),
    };
    Ok(match threads {
        1 => Builder::new_current_thread().enable_all().build()?,
        _ => Builder::new_multi_thread().worker_threads(threads).enable_all().build()?,
    })
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => tracing::info!("stopping on SIGTERM"),
            _ = interrupt.recv() => tracing::info!("stopping on SIGINT"),
        }
    })
}

/// Every connection and open replica takes a descriptor, and the usual soft limit is 1,024.
fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
