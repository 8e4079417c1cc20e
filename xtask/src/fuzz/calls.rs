//! Random calls of every method that a cluster serves.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use howdah_conf::Configuration;
use howdah_rpc::net::Tcp;
use howdah_rpc::{Client, Identity};
use howdah_security::{Admission, Token};
use protox::prost::Message;
use protox::prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor, Value};
use tokio::time::{sleep, timeout};

use super::messages::Messages;
use super::{Tally, Trial};
use crate::{output, workspace};

/// Each begins with a new file and a new application, since calls soon end the last.
const ROUNDS: usize = 16;
const CALLS_PER_ROUND: usize = 250;
/// Some calls wait for news.
const PATIENCE: Duration = Duration::from_millis(40);
const HDFS: [&str; 2] = ["org.apache.hadoop.hdfs.protocol.", ""];
const YARN: [&str; 2] = ["org.apache.hadoop.yarn.api.", "PB"];
const OWN: [&str; 2] = ["howdah.", ""];
/// Each service, its place, and what surrounds its name on the wire. The first two need tokens.
const SERVICES: [(&str, &str, [&str; 2]); 13] = [
    ("ApplicationMasterProtocol", "yarn.resourcemanager.scheduler.address", YARN),
    ("ContainerManagementProtocol", "nm1.rpc", YARN),
    ("ClientProtocol", "nn1.rpc", HDFS),
    ("AdminProtocol", "nn1.rpc", OWN),
    ("DatanodeProtocol", "nn1.rpc", OWN),
    ("ClientDatanodeProtocol", "dn1.rpc", HDFS),
    ("InterDatanodeProtocol", "dn1.rpc", OWN),
    ("GroupProtocol", "nn1.rpc", OWN),
    ("HAServiceProtocol", "nn1.rpc", ["org.apache.hadoop.ha.", ""]),
    ("ApplicationClientProtocol", "rm1.rpc", YARN),
    (
        "ResourceManagerAdministrationProtocol",
        "yarn.resourcemanager.admin.address",
        ["org.apache.hadoop.yarn.server.api.", "PB"],
    ),
    ("ResourceTracker", "yarn.resourcemanager.resource-tracker.address", OWN),
    ("HSClientProtocol", "hs1.rpc", ["org.apache.hadoop.mapreduce.v2.api.", "PB"]),
];

#[derive(Clone)]
struct Method {
    service: usize,
    protocol: &'static str,
    name: &'static str,
    descriptor: MethodDescriptor,
}

fn methods() -> Result<Vec<Method>> {
    let mut methods = Vec::new();
    for name in ["hdfs-protocol", "yarn-protocol", "ha"] {
        let folder = workspace::root().join("crates").join(name).join("proto");
        let files = protox::compile(output::list(&folder)?, [&folder])?;
        for found in DescriptorPool::from_file_descriptor_set(files)?.services() {
            let service = SERVICES.iter().position(|(name, ..)| *name == found.name());
            let service = service.with_context(|| format!("{} has no place", found.name()))?;
            let protocol = &*SERVICES[service].2.join(found.name()).leak();
            methods.extend(found.methods().map(|descriptor| {
                let name = descriptor.name().to_owned().leak();
                Method { service, protocol, name, descriptor }
            }));
        }
    }
    Ok(methods)
}

struct Caller {
    methods: Vec<Method>,
    /// One for each service.
    clients: Vec<Client>,
    messages: Messages,
}

pub fn run(trial: &mut Trial<'_>, tally: &mut Tally) -> Result<()> {
    let (network, identity) = (Arc::new(Tcp(Admission::Owner(0))), Identity::new("root", 1));
    let pattern = Client::new(&Configuration::new(), network, "", identity)?;
    let clients = SERVICES.iter().map(|(_, place, _)| Ok(pattern.to(&trial.address(place)?)));
    let (clients, messages) = (clients.collect::<Result<_>>()?, Messages::new(trial.seed));
    let mut caller = Caller { methods: methods()?, clients, messages };
    // Each cluster is spared some methods, or those that destroy would leave the rest little to find.
    let mut methods = caller.methods.clone();
    methods.retain(|_| caller.messages.random.u8(..3) != 0);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        for _ in 0..ROUNDS {
            let began = timeout(PATIENCE * 25, caller.begin_file()).await;
            tally.count("a new file", matches!(began, Ok(Ok(()))));
            let began = timeout(PATIENCE * 25, caller.begin_application()).await;
            tally.count("a new application", matches!(began, Ok(Ok(()))));
            for _ in 0..CALLS_PER_ROUND {
                let method =
                    caller.messages.random.choice(&methods).context("no method is left")?;
                let request = caller.messages.any(&method.descriptor.input(), 0);
                let reply = timeout(PATIENCE, caller.call(method, &request)).await;
                tally.count(method.name, matches!(reply, Ok(Ok(_))));
            }
        }
        Ok(())
    })
}

impl Caller {
    async fn call(&mut self, method: &Method, request: &DynamicMessage) -> Result<DynamicMessage> {
        let client = &self.clients[method.service];
        let bytes = client.send(client.begin(), method.protocol, method.name, request).await?;
        let mut reply = DynamicMessage::new(method.descriptor.output());
        reply.merge_length_delimited(bytes)?;
        self.messages.remember(request);
        self.messages.remember(&reply);
        Ok(reply)
    }

    /// `request` is in the text format of protocol buffers.
    async fn ask(&mut self, name: &str, request: &str) -> Result<DynamicMessage> {
        let method =
            self.methods.iter().find(|it| it.name == name).context("no such method")?.clone();
        let request = DynamicMessage::parse_text_format(method.descriptor.input(), request)?;
        self.call(&method, &request).await
    }

    /// Becomes the writer of a file with one block.
    async fn begin_file(&mut self) -> Result<()> {
        let file = "src: '/new' client_name: 'a'";
        let options = "create_flag: 3 replication: 1 block_size: 1048576 masked { perm: 420 }";
        self.ask("create", &format!("{file} {options}")).await?;
        self.ask("addBlock", file).await.map(drop)
    }

    /// Becomes the master of an application, with one container that runs and one that may.
    async fn begin_application(&mut self) -> Result<()> {
        let id = part(&self.ask("getNewApplication", "").await?, &["application_id"])?;
        let id = format!("application_id {{ {id} }}");
        let submission = format!("application_submission_context {{ {id} unmanaged_am: true }}");
        self.ask("submitApplication", &submission).await?;
        let report = self.ask("getApplicationReport", &id).await?;
        self.prove(0, &part(&report, &["application_report", "am_rm_token"])?)?;
        self.ask("registerApplicationMaster", "").await?;
        let ask = "ask { resource_name: '*' num_containers: 2 capability { memory: 64 virtual_cores: 1 } }";
        let (mut reply, mut response_id) = (self.ask("allocate", ask).await?, 0);
        while !reply.has_field_by_name("allocated_containers") {
            sleep(PATIENCE).await;
            response_id += 1;
            reply = self.ask("allocate", &format!("response_id: {response_id}")).await?;
        }
        self.prove(1, &part(&reply, &["nm_tokens", "token"])?)?;
        let token = part(&reply, &["allocated_containers", "container_token"])?;
        let launch = "container_launch_context { command: 'sleep 2' }";
        let start = format!("start_container_request {{ {launch} container_token {{ {token} }} }}");
        self.ask("startContainers", &start).await.map(drop)
    }

    fn prove(&mut self, service: usize, token: &DynamicMessage) -> Result<()> {
        let bytes = |name| Some(token.get_field_by_name(name)?.as_bytes()?.to_vec());
        let (identifier, password) =
            bytes("identifier").zip(bytes("password")).context("it is not a token")?;
        let client = &mut self.clients[service];
        *client = client.to(client.address()).with_token(Token {
            identifier,
            password,
            ..Token::default()
        });
        Ok(())
    }
}

/// The message that these fields lead to. Of a list it takes the first.
fn part(message: &DynamicMessage, path: &[&str]) -> Result<DynamicMessage> {
    path.iter().try_fold(message.clone(), |message, name| {
        let value = message.get_field_by_name(name).context("no such field")?;
        let first = value.as_list().map_or(Some(&*value), <[Value]>::first);
        first.and_then(Value::as_message).cloned().with_context(|| format!("it has no {name}"))
    })
}
