//! A ResourceManager in a task, and a node that runs nothing.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::Arc;

use howdah_conf::Configuration;
use howdah_rpc::net::Tcp;
use howdah_security::Admission;
use howdah_yarn_client::{Client, Port, Result};
use howdah_yarn_protocol::proto::*;
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub struct Cluster {
    pub conf: Configuration,
    client: Client,
    running: (oneshot::Sender<()>, JoinHandle<()>),
    pub folder: TempDir,
}

async fn run(conf: Configuration) -> (oneshot::Sender<()>, JoinHandle<()>) {
    let ((stop, stopped), (ready, is_ready)) = (oneshot::channel(), oneshot::channel());
    let task = tokio::spawn(async move {
        let network = Arc::new(Tcp(Admission::new(&conf).unwrap()));
        let (ready, stop) = (|| ready.send(()).unwrap(), async { _ = stopped.await });
        howdah_yarn_resourcemanager::serve(&conf, network, ready, stop).await.unwrap();
    });
    is_ready.await.unwrap();
    (stop, task)
}

impl Cluster {
    pub async fn start() -> Self {
        let (folder, mut conf) = (tempfile::tempdir().unwrap(), Configuration::new());
        conf.set("howdah.conf.dir", folder.path().display());
        conf.set("howdah.resourcemanager.dir", folder.path().join("state0").display());
        let ports = [Port::Client, Port::Scheduler, Port::Tracker, Port::Admin, Port::Web];
        for (port, free) in ports.map(|port| (port, TcpListener::bind("127.0.0.1:0").unwrap())) {
            conf.set(port.key().name(), free.local_addr().unwrap());
        }
        let client = Client::new(&conf, Port::Client).unwrap();
        Self { running: run(conf.clone()).await, conf, client, folder }
    }

    /// Starts again from the files as they are now, as after a crash: a clean stop adds nothing.
    pub async fn restart(&mut self) {
        let old = self.conf.get_raw("howdah.resourcemanager.dir").unwrap().unwrap();
        let new = format!("{old}0");
        std::fs::create_dir(&new).unwrap();
        for file in std::fs::read_dir(&old).unwrap().map(std::io::Result::unwrap) {
            std::fs::copy(file.path(), std::path::Path::new(&new).join(file.file_name())).unwrap();
        }
        self.running.0 = oneshot::channel().0;
        (&mut self.running.1).await.unwrap();
        self.conf.set("howdah.resourcemanager.dir", new);
        self.running = run(self.conf.clone()).await;
    }

    pub fn write<const N: usize>(&self, file: &str, pairs: [(String, &str); N]) {
        let properties =
            pairs.map(|(name, value)| format!("<property name='{name}' value='{value}'/>"));
        let text = format!("<configuration>{}</configuration>", properties.concat());
        std::fs::write(self.folder.path().join(file), text).unwrap();
    }

    pub async fn submit(&self, submission: Submission) -> Result<ApplicationId> {
        let application_id = self.client.call(&GetNewApplication {}).await?.application_id;
        let resource = Some(Resource::new(512, 1));
        let application_submission_context = Submission { application_id, resource, ..submission };
        self.client.call(&SubmitApplication { application_submission_context }).await?;
        Ok(application_id)
    }

    pub async fn report(&self, application_id: ApplicationId) -> ApplicationReport {
        self.client.call(&GetApplicationReport { application_id }).await.unwrap().application_report
    }
}

pub struct Node {
    tracker: Client,
    registered: NodeRegistered,
    acknowledged: u64,
    containers: BTreeMap<ContainerId, NodeContainer>,
}

impl Node {
    pub async fn join(cluster: &Cluster) -> Self {
        let tracker = Client::new(&cluster.conf, Port::Tracker).unwrap();
        let (registered, acknowledged, containers) = Default::default();
        let mut node = Self { tracker, registered, acknowledged, containers };
        node.register().await;
        node
    }

    pub async fn register(&mut self) {
        let request = RegisterNode {
            node_id: NodeId { host: "localhost".into(), port: 7 },
            capability: Resource::new(4096, 8),
            containers: self.containers.values().cloned().collect(),
            ..RegisterNode::default()
        };
        (self.registered, self.acknowledged) = (self.tracker.call(&request).await.unwrap(), 0);
    }

    /// Takes orders until `find` finds something in them. They must come without delay.
    pub async fn await_orders<T>(&mut self, find: impl Fn(&Orders) -> Option<T>) -> T {
        loop {
            let (session, acknowledged) = (self.registered.session, self.acknowledged);
            let request = AwaitOrders { session, acknowledged, wait_millis: 30_000 };
            let orders = self.tracker.call(&request).await.unwrap();
            assert!(orders.serial > acknowledged, "no orders came");
            self.acknowledged = orders.serial;
            if let Some(found) = find(&orders) {
                return found;
            }
        }
    }

    pub async fn run(&mut self, token: &Token) -> ContainerId {
        let grant =
            ContainerTokenId::verify(token, &self.registered.secret.clone().into()).unwrap();
        assert_eq!(grant.rm_identifier, self.registered.rm_identifier);
        let (container_id, state) = (grant.container_id, ContainerState::CRunning.into());
        let status = ContainerStatus { container_id, state, ..Default::default() };
        self.containers.insert(container_id, NodeContainer { grant, status });
        self.report(container_id).await.unwrap();
        container_id
    }

    pub async fn end(&mut self, id: ContainerId, exit_status: i32) -> Result<()> {
        let status = &mut self.containers.get_mut(&id).unwrap().status;
        (status.state, status.exit_status) = (ContainerState::CComplete.into(), exit_status);
        self.report(id).await
    }

    async fn report(&self, id: ContainerId) -> Result<()> {
        let (session, changed) = (self.registered.session, vec![self.containers[&id].clone()]);
        self.tracker.call(&ReportNode { session, changed, ..Default::default() }).await.map(drop)
    }
}
