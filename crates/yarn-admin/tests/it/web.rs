//! The stand-in's web port. Like Apache's, it writes a list of one as that one.

use howdah_http::{Pages, Request, Response, StatusCode};
use serde_json::json;

pub struct Web;

impl Pages for Web {
    async fn answer(&self, request: &mut Request) -> Option<Response> {
        let json = |value| Some(Response::json(StatusCode::OK, &value));
        let file =
            |name| json!({"fileName": name, "fileSize": "5", "lastModifiedTime": "just now"});
        let files = |files| {
            json(
                json!({"containerLogsInfo": {"logAggregationType": "LOCAL", "containerLogInfo": files}}),
            )
        };
        match Vec::from_iter(request.path.strip_prefix("/ws/v1/")?.split('/'))[..] {
            ["cluster", "info"] => json(json!({"clusterInfo": {"startedOn": 17}})),
            ["node", "apps", "application_17_0001"] => {
                json(json!({"app": {"containerids": "container_17_0001_01_000002"}}))
            }
            ["node", "containers", "container_17_0001_01_000001", "logs"] => {
                files(json!([file("stderr"), file("a b?")]))
            }
            ["node", "containers", "container_17_0001_01_000002", "logs"] => files(file("stderr")),
            ["node", "containers", id, "logs", name] => {
                let size = request.value("size").unwrap_or("all");
                Some(Response::text(StatusCode::OK, format!("({size} of {name} of {id})")))
            }
            _ => None,
        }
    }
}
