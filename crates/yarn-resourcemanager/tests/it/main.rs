//! The daemon in this process, on real ports, with the real client and a stand-in for a node.

mod cluster;
mod web;

use howdah_rpc::Class;
use howdah_security::Credentials;
use howdah_yarn_client::{Client, Master, Port};
use howdah_yarn_protocol::exceptions::{INVALID_RESOURCE_REQUEST, NODE_NOT_REGISTERED};
use howdah_yarn_protocol::proto::*;
use howdah_yarn_protocol::tokens;

use cluster::{Cluster, Node};

fn ask(num_containers: i32) -> ResourceRequest {
    let (resource_name, capability) = ("*".into(), Resource::new(1000, 1));
    ResourceRequest { resource_name, capability, num_containers, ..ResourceRequest::default() }
}

#[tokio::test]
async fn an_application_runs_through_a_restart() {
    let mut cluster = Cluster::start().await;
    let mut node = Node::join(&cluster).await;
    let id = cluster.submit(Submission::default()).await.unwrap();
    let start = node.await_orders(|orders| orders.masters.first().cloned()).await;
    let own = node.run(&start.container_token).await;
    let credentials = Credentials::decode(start.container_launch_context.tokens()).unwrap();
    let token = credentials.token(tokens::MASTER).unwrap();
    let (mut master, reply) =
        Master::register(&cluster.conf, token, Default::default()).await.unwrap();
    assert_eq!(reply.maximum_capability, Resource::new(4096, 8));

    master.ask(ask(2));
    let granted = master.allocate(0.1, [].into()).await.unwrap().allocated_containers;
    assert_eq!(Vec::from_iter(granted.iter().map(|it| it.resource.memory)), [1024, 1024]);
    master.ask(ask(0));
    let ended = node.run(&granted[0].container_token).await;
    node.run(&granted[1].container_token).await;

    cluster.restart().await;
    assert!(node.end(ended, 3).await.unwrap_err().is(NODE_NOT_REGISTERED));
    node.register().await;
    let news = master.allocate(0.5, [].into()).await.unwrap().completed_container_statuses;
    assert_eq!(
        Vec::from_iter(news.iter().map(|it| (it.container_id, it.exit_status))),
        [(ended, 3)]
    );
    let report = cluster.report(id).await;
    assert_eq!(report.yarn_application_state(), ApplicationState::Running);
    assert_eq!(report.app_resource_usage.used_resources, Resource::new(1536, 2));

    master.ask(ask(1));
    let new = master.allocate(0.6, [].into()).await.unwrap().allocated_containers[0].id;
    assert!(new.to_string().starts_with("container_e01_"), "{new}");
    node.await_orders(|orders| orders.forgotten.contains(&ended).then_some(())).await;
    let final_application_status = FinalStatus::AppSucceeded.into();
    master
        .finish(&FinishApplicationMaster { final_application_status, ..Default::default() })
        .await
        .unwrap();
    node.end(own, 0).await.unwrap();
    node.await_orders(|orders| orders.finished.contains(&id).then_some(())).await;

    cluster.restart().await;
    assert_eq!(cluster.report(id).await.final_application_status(), FinalStatus::AppSucceeded);
}

#[tokio::test]
async fn the_schedulers_port_needs_the_token_that_an_unmanaged_master_is_given() {
    let cluster = Cluster::start().await;
    let _node = Node::join(&cluster).await;
    let id = cluster.submit(Submission { unmanaged_am: true, ..Default::default() }).await.unwrap();
    let mut token: howdah_security::Token = cluster.report(id).await.am_rm_token.unwrap().into();
    let (mut master, _) =
        Master::register(&cluster.conf, &token, Default::default()).await.unwrap();
    master.ask(ask(9));
    assert_eq!(master.allocate(0.0, [].into()).await.unwrap().allocated_containers.len(), 4);

    let nameless = Client::new(&cluster.conf, Port::Scheduler).unwrap();
    assert!(nameless.call(&Allocate::default()).await.unwrap_err().is(Class::ACCESS_CONTROL));
    token.password[0] ^= 1;
    assert!(Master::register(&cluster.conf, &token, Default::default()).await.is_err());
}

#[tokio::test]
async fn queues_and_hosts_are_read_again() {
    let cluster = Cluster::start().await;
    let mut node = Node::join(&cluster).await;
    let admin = Client::new(&cluster.conf, Port::Admin).unwrap();
    let queues = |night: &str| {
        let pairs = [
            ("queues", "day,night"),
            ("day.capacity", "90"),
            ("night.capacity", night),
            ("night.maximum-capacity", "10"),
        ];
        cluster.write(
            "capacity-scheduler.xml",
            pairs.map(|(key, value)| (format!("yarn.scheduler.capacity.root.{key}"), value)),
        );
    };
    let at_night = || Submission { queue: "night".into(), ..Default::default() };
    queues("20");
    let refusal = admin.call(&RefreshQueues {}).await.unwrap_err().to_string();
    assert!(refusal.contains("add up to 110"), "{refusal}");
    assert!(cluster.submit(at_night()).await.unwrap_err().to_string().contains("root.default"));
    queues("10");
    admin.call(&RefreshQueues {}).await.unwrap();
    assert!(cluster.submit(at_night()).await.unwrap_err().is(INVALID_RESOURCE_REQUEST));

    let exclude = cluster.folder.path().join("exclude");
    std::fs::write(&exclude, "127.0.0.1:7\n").unwrap();
    let key = "yarn.resourcemanager.nodes.exclude-path";
    cluster.write("yarn-site.xml", [(key.into(), exclude.to_str().unwrap())]);
    admin.call(&RefreshNodes::default()).await.unwrap();
    node.await_orders(|orders| orders.dismissal.clone()).await;
}
