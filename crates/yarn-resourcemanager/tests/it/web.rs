//! The REST API and the metrics.

use howdah_yarn_client::Port;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::cluster::{Cluster, Node};

/// The status and the body.
async fn send(cluster: &Cluster, line: &str, body: &str) -> (u16, String) {
    let address = cluster.conf.get(Port::Web.key()).unwrap();
    let (mut stream, mut answer) =
        (tokio::net::TcpStream::connect(&address).await.unwrap(), String::new());
    let head = format!("Host: {address}\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    stream.read_to_string(&mut answer).await.unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}

#[tokio::test]
async fn an_application_is_submitted_watched_and_killed() {
    let cluster = Cluster::start().await;
    let mut node = Node::join(&cluster).await;
    let call = async |method: &str, path: &str, body: Value| {
        let (status, text) =
            send(&cluster, &format!("{method} /ws/v1/cluster/{path}"), &body.to_string()).await;
        (status, serde_json::from_str(&text).unwrap_or(Value::Null))
    };
    let get = async |path: &str| call("GET", path, Value::Null).await.1;
    let id = call("POST", "apps/new-application", Value::Null).await.1["application-id"].clone();
    let spec = json!({"commands": {"command": "sleep 9"}});
    let submission =
        json!({"application-id": id, "am-container-spec": spec, "resource": {"memory": "300"}});
    let mut reserved = submission.clone();
    reserved["reservation-id"] = "reservation_1_1".into();
    assert_eq!(call("POST", "apps", reserved).await.0, 400);
    assert_eq!(call("POST", "apps", submission).await.0, 202);
    let start = node.await_orders(|orders| orders.masters.first().cloned()).await;
    assert_eq!(start.container_launch_context.command, ["sleep 9"]);

    let app = format!("apps/{}", id.as_str().unwrap());
    assert_eq!(get("info").await["clusterInfo"]["state"], "STARTED");
    assert_eq!(get("metrics").await["clusterMetrics"]["availableMB"], 4096 - 384);
    assert_eq!(
        get("scheduler").await["scheduler"]["schedulerInfo"]["queues"]["queue"][0]["numContainers"],
        1
    );
    assert_eq!(
        get("nodes?states=running").await["nodes"]["node"][0],
        get("nodes/localhost:7").await["node"]
    );
    assert_eq!(get("apps?states=accepted&queue=default").await["apps"]["app"][0]["id"], id);
    assert_eq!(
        get(&format!("{app}/appattempts")).await["appAttempts"]["appAttempt"][0]["nodeId"],
        "localhost:7"
    );
    let metrics = send(&cluster, "GET /metrics", "").await.1;
    assert!(
        metrics.contains("queue_metrics_allocated_mb{queue=\"root.default\"} 384"),
        "{metrics}"
    );

    let state = format!("{app}/state");
    assert_eq!(call("PUT", &state, json!({"state": "RUNNING"})).await.0, 400);
    assert_eq!(call("PUT", &state, json!({"state": "KILLED"})).await.1, json!({"state": "KILLED"}));
    assert_eq!(get(&app).await["app"]["finalStatus"], "KILLED");
    for (path, status) in
        [("apps/application_1_0001", 404), ("apps/x", 400), ("apps?limit=x", 400), ("x", 404)]
    {
        assert_eq!(call("GET", path, Value::Null).await.0, status, "{path}");
    }
}
