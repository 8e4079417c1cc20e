//! One node, its folders, and a master's way to it.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use howdah_conf::Configuration;
use howdah_fs::{FileSystems, LocalFileSystem};
use howdah_rpc::net::{Network, Tcp};
use howdah_rpc::{ClientError, Identity, Request, Server};
use howdah_security::{Admission, Token};
use howdah_yarn_protocol::proto::*;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::manager::Manager;

pub const APPLICATION: ApplicationId = ApplicationId { id: 1, cluster_timestamp: 7 };
const ATTEMPT: AttemptId = AttemptId { application_id: APPLICATION, attempt_id: 1 };
/// Shell words that wait until the test has made the file `go`.
pub const AWAIT_GO: &str = "until [ -e $RIG/go ]; do sleep 0.01; done";

pub fn id(serial: i64) -> ContainerId {
    ContainerId { app_attempt_id: ATTEMPT, id: serial }
}

#[track_caller]
pub fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(3));
    }
}

#[track_caller]
pub fn until_so(mut is_so: impl FnMut() -> bool) {
    until(|| is_so().then_some(()));
}

/// A zombie is not alive.
pub fn is_alive(process_id: &str) -> bool {
    std::fs::read(format!("/proc/{process_id}/cmdline")).is_ok_and(|words| !words.is_empty())
}

pub fn command(words: &str) -> LaunchContext {
    LaunchContext { command: vec![words.into()], ..Default::default() }
}

/// Sent, it stops the node. Dropped, the node vanishes as if it were killed.
type Switch = oneshot::Sender<()>;

pub struct Rig {
    pub conf: Configuration,
    pub manager: Arc<Manager>,
    node: Option<(Switch, JoinHandle<Result<(), String>>)>,
    network: Arc<dyn Network>,
    runtime: Runtime,
    folder: tempfile::TempDir,
}

impl Rig {
    /// The node has 1 GiB and two disks, and is not yet started.
    pub fn idle(settings: &[(&str, &str)]) -> Self {
        let (folder, mut conf) = (tempfile::tempdir().unwrap(), Configuration::new());
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (network, manager) = (Arc::new(Tcp(Admission::new(&conf).unwrap())), Manager::new());
        let listener = runtime.block_on(network.listen("127.0.0.1:0")).unwrap();
        conf.set("yarn.resourcemanager.resource-tracker.address", listener.address());
        let server = Server::new(&conf).unwrap().with(RegisterNode::PROTOCOL, manager.clone());
        runtime.spawn(server.serve(listener));
        conf.set("rig", folder.path().display());
        conf.set("mapreduce.shuffle.port", 0);
        for (key, value) in [
            ("webapp.address", "127.0.0.1:0"),
            ("local-dirs", "${rig}/disk0,${rig}/disk1"),
            ("log-dirs", "${rig}/logs"),
            ("recovery.dir", "${rig}/state"),
            ("remote-app-log-dir", "${rig}/aggregated"),
            ("admin-env", "RIG=${rig}"),
            ("resource.memory-mb", "1024"),
            ("resource.cpu-vcores", "100"),
            ("disk-health-checker.min-free-space-per-disk-mb", "0"),
        ] {
            conf.set(&format!("yarn.nodemanager.{key}"), value);
        }
        settings.iter().for_each(|(key, value)| conf.set(key, value));
        Self { conf, manager, node: None, network, runtime, folder }
    }

    pub fn new(settings: &[(&str, &str)]) -> Self {
        let mut rig = Self::idle(settings);
        rig.boot().unwrap();
        rig
    }

    pub fn file_systems(&self) -> FileSystems {
        FileSystems::default().with("file", LocalFileSystem::new(&self.conf).unwrap())
    }

    pub fn boot(&mut self) -> Result<(), String> {
        let (conf, network, file_systems) =
            (self.conf.clone(), self.network.clone(), self.file_systems());
        let ((switch, told), (ready, is_ready)) = (oneshot::channel(), mpsc::channel());
        let session = self.manager.heard().session;
        let thread = std::thread::spawn(move || {
            Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let (stop, stopped) = oneshot::channel();
                let (ready, stopped) = (move || ready.send(()).unwrap(), async { drop(stopped.await) });
                let killed = async {
                    if told.await.is_ok() {
                        let _ = stop.send(());
                        std::future::pending().await
                    }
                };
                tokio::select! {
                    biased;
                    () = killed => Ok(()),
                    ended = howdah_yarn_nodemanager::serve(&conf, network, file_systems, ready, stopped) => {
                        ended.map_err(|error| error.to_string())
                    }
                }
            })
        });
        if is_ready.recv().is_err() {
            return thread.join().unwrap();
        }
        self.node = Some((switch, thread));
        until_so(|| self.manager.heard().session > session);
        Ok(())
    }

    pub fn crash(&mut self) {
        let (switch, thread) = self.node.take().unwrap();
        drop(switch);
        thread.join().unwrap().unwrap();
    }

    pub fn shut_down(&mut self) -> Result<(), String> {
        let Some((switch, thread)) = self.node.take() else { return Ok(()) };
        let _ = switch.send(());
        thread.join().unwrap()
    }

    pub fn path(&self, inner: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(inner)
    }

    /// Waits for a container to write whole lines to a file.
    #[track_caller]
    pub fn read(&self, inner: &str) -> String {
        until(|| Some(std::fs::read_to_string(self.path(inner)).ok()?.strip_suffix('\n')?.into()))
    }

    pub fn go(&self) {
        std::fs::write(self.path("go"), "").unwrap();
    }

    /// The entries of a folder on both disks.
    pub fn on_disks(&self, inner: &str) -> Vec<PathBuf> {
        let folders = ["disk0", "disk1"].map(|disk| self.path(disk).join(inner).read_dir());
        folders.into_iter().flatten().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    pub fn grant(&self, serial: i64, memory_mib: i64) -> ContainerTokenId {
        let heard = self.manager.heard();
        ContainerTokenId {
            container_id: id(serial),
            nm_host_addr: heard.registration.node_id.to_string(),
            app_submitter: "ada".into(),
            resource: Resource::new(memory_mib, 1),
            expiry_timestamp: i64::MAX,
            rm_identifier: heard.rm_identifier,
            ..Default::default()
        }
    }

    pub fn opportunistic(&self, serial: i64, memory_mib: i64) -> ContainerTokenId {
        let execution_type = ExecutionType::Opportunistic.into();
        ContainerTokenId { execution_type, ..self.grant(serial, memory_mib) }
    }

    pub fn sign(&self, grant: &ContainerTokenId) -> howdah_yarn_protocol::proto::Token {
        grant.sign(&self.manager.heard().secret).into()
    }

    pub fn token(&self) -> Token {
        let heard = self.manager.heard();
        let (node_id, app_submitter) = (heard.registration.node_id.clone(), "ada".into());
        NodeTokenId { app_attempt_id: ATTEMPT, node_id, app_submitter, key_id: 0 }
            .sign(&heard.secret)
    }

    pub fn call_with<R: Request>(
        &self,
        token: Option<Token>,
        request: R,
    ) -> Result<R::Response, ClientError> {
        let address = self.manager.heard().registration.node_id.to_string();
        let identity = Identity::new("ada", fastrand::u128(..));
        let client = howdah_rpc::Client::new(&self.conf, self.network.clone(), &address, identity);
        let client = token.into_iter().fold(client.unwrap(), howdah_rpc::Client::with_token);
        self.runtime.block_on(async move { client.call(&request).await })
    }

    pub fn call<R: Request>(&self, request: R) -> R::Response {
        self.call_with(Some(self.token()), request).unwrap()
    }

    pub fn starting(&self, grant: &ContainerTokenId, context: LaunchContext) -> StartContainers {
        let start = Start { container_launch_context: context, container_token: self.sign(grant) };
        StartContainers { start_container_request: vec![start] }
    }

    #[track_caller]
    pub fn start(&self, grant: ContainerTokenId, context: LaunchContext) -> StartReply {
        let reply = self.call(self.starting(&grant, context));
        assert_eq!(reply.succeeded_requests, [grant.container_id], "{reply:?}");
        reply
    }

    #[track_caller]
    pub fn run(&self, serial: i64, context: LaunchContext) -> ContainerStatus {
        self.start(self.grant(serial, 256), context);
        self.end_of(serial)
    }

    /// Waits until the ResourceManager has heard that.
    #[track_caller]
    pub fn reaches(&self, serial: i64, state: ContainerSubState) -> ContainerStatus {
        let status = || Some(self.manager.heard().containers.get(&id(serial))?.status.clone());
        until(|| status().filter(|status| status.container_sub_state() == state))
    }

    #[track_caller]
    pub fn end_of(&self, serial: i64) -> ContainerStatus {
        self.reaches(serial, ContainerSubState::CssDone)
    }

    pub fn finish(&self) -> LogStatus {
        self.manager.order(Orders { finished: vec![APPLICATION], ..Default::default() });
        until(|| self.manager.heard().logs.pop()).status()
    }

    pub fn get(&self, path: &str) -> String {
        let address = self.manager.heard().registration.http_address.clone();
        let mut stream = std::net::TcpStream::connect(&address).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply.split_once("\r\n\r\n").unwrap().1.into()
    }

    pub fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            eprintln!("the node had failed: {error}");
        }
        let _ = howdah_yarn_nodemanager::kill_containers(&self.path("state"));
    }
}
