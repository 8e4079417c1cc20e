//! What outlives the process. `docs/formats.md` describes it; a field's number never changes.
//!
//! The durable state is a map from keys to records. Each record stands alone and is replaced
//! whole, so any that have been written make a state from which the ResourceManager can start.

use howdah_yarn_protocol::proto::{
    ApplicationId, ApplicationState, ContainerId, FinalStatus, LabelsOfNode, LogStatus, NodeId,
    NodeLabel, RegisterApplicationMaster, Resource, Submission,
};
use prost::Message;

/// Rises only when an earlier release would misread a record.
pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Cluster,
    Node(NodeId),
    Application(ApplicationId),
}

impl Key {
    pub fn text(&self) -> String {
        match self {
            Self::Cluster => "cluster".into(),
            Self::Node(id) => format!("node {id}"),
            Self::Application(id) => id.to_string(),
        }
    }
}

/// A command of the log, and an entry of an image.
#[derive(Clone, Message)]
pub(crate) struct Change {
    #[prost(uint32, tag = "1")]
    pub version: u32,
    #[prost(string, tag = "2")]
    pub key: String,
    /// With none, the key is removed.
    #[prost(oneof = "Record", tags = "3, 4, 5")]
    pub record: Option<Record>,
}

#[derive(Clone, prost::Oneof)]
pub(crate) enum Record {
    #[prost(message, tag = "3")]
    Cluster(Cluster),
    #[prost(message, tag = "4")]
    Node(Node),
    #[prost(message, boxed, tag = "5")]
    Application(Box<Application>),
}

#[derive(Clone, Message)]
pub(crate) struct Cluster {
    /// From which the key of every token is derived.
    #[prost(bytes, tag = "1")]
    pub secret: Vec<u8>,
    /// How many starts came before this one.
    #[prost(int64, tag = "2")]
    pub epoch: i64,
    /// It goes into applications' ids, so it rises even if the clock is set back.
    #[prost(int64, tag = "3")]
    pub started_millis: i64,
    #[prost(message, repeated, tag = "4")]
    pub labels: Vec<NodeLabel>,
    #[prost(message, repeated, tag = "5")]
    pub labelled: Vec<LabelsOfNode>,
}

/// A node that is expected back after a restart.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Node {
    #[prost(message, required, tag = "1")]
    pub id: NodeId,
    #[prost(string, tag = "2")]
    pub http_address: String,
    #[prost(message, required, tag = "3")]
    pub capability: Resource,
    /// What an operator has set in its place.
    #[prost(message, optional, tag = "4")]
    pub resized: Option<Resource>,
    /// When its graceful decommission runs out.
    #[prost(int64, optional, tag = "5")]
    pub leaves_millis: Option<i64>,
}

#[derive(Clone, Message)]
pub(crate) struct Application {
    /// With its queue's path, its priority and its master's requests filled in.
    /// The master's launch context is dropped when the application ends.
    #[prost(message, required, tag = "1")]
    pub submission: Submission,
    #[prost(string, tag = "2")]
    pub user: String,
    #[prost(int64, tag = "3")]
    pub submitted_millis: i64,
    #[prost(int64, optional, tag = "4")]
    pub deadline_millis: Option<i64>,
    /// The last is the current one.
    #[prost(message, repeated, tag = "5")]
    pub attempts: Vec<Attempt>,
    #[prost(message, optional, tag = "6")]
    pub verdict: Option<Verdict>,
    /// It has a verdict, and no container any more.
    #[prost(bool, tag = "7")]
    pub is_over: bool,
    /// Of the containers that have ended.
    #[prost(message, required, tag = "8")]
    pub spent: Spent,
    #[prost(message, required, tag = "9")]
    pub preempted: Spent,
    #[prost(enumeration = "LogStatus", optional, tag = "10")]
    pub logs: Option<i32>,
}

#[derive(Clone, Message)]
pub(crate) struct Attempt {
    #[prost(int32, tag = "1")]
    pub number: i32,
    #[prost(int64, tag = "2")]
    pub started_millis: i64,
    #[prost(int64, tag = "3")]
    pub launched_millis: i64,
    #[prost(int64, tag = "4")]
    pub finished_millis: i64,
    #[prost(message, optional, tag = "5")]
    pub master: Option<ContainerId>,
    #[prost(message, optional, tag = "6")]
    pub node: Option<NodeId>,
    #[prost(message, optional, tag = "7")]
    pub registration: Option<RegisterApplicationMaster>,
    #[prost(string, tag = "8")]
    pub diagnostics: String,
    /// It failed, and counts against the application.
    #[prost(bool, tag = "9")]
    pub is_to_blame: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Verdict {
    #[prost(enumeration = "ApplicationState", tag = "1")]
    pub state: i32,
    #[prost(enumeration = "FinalStatus", tag = "2")]
    pub status: i32,
    #[prost(string, tag = "3")]
    pub diagnostics: String,
    #[prost(int64, tag = "4")]
    pub millis: i64,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct Spent {
    #[prost(int64, tag = "1")]
    pub mib_millis: i64,
    #[prost(int64, tag = "2")]
    pub core_millis: i64,
    #[prost(int64, tag = "3")]
    pub containers: i64,
}

impl Spent {
    pub fn add(&mut self, container: &crate::scheduler::Container, now_millis: i64) {
        let millis = now_millis.saturating_sub(container.created_millis).max(0);
        let plus = |sum: i64, amount: i64| sum.saturating_add(amount.saturating_mul(millis));
        self.mib_millis = plus(self.mib_millis, container.size.memory_mib());
        self.core_millis = plus(self.core_millis, container.size.vcores());
        self.containers += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Spelled out in bytes, so that renumbering a field fails here.
    #[test]
    fn an_application_of_version_1_is_read() {
        let submission = b"\x0a\x04\x08\x07\x10\x09\x1a\x01q";
        let attempt = b"\x08\x02\x10\x03\x18\x04\x20\x05\x32\x05\x0a\x01h\x10\x01\x42\x01d\x48\x01";
        let rest =
            b"\x32\x06\x08\x06\x10\x01\x20\x08\x38\x01\x42\x02\x08\x09\x4a\x02\x18\x01\x50\x04";
        let field = |tag: u8, bytes: &[u8]| [&[tag, bytes.len() as u8], bytes].concat();
        let parts = [
            field(0x0a, submission),
            b"\x12\x01u\x18\x01\x20\x02".into(),
            field(0x2a, attempt),
            rest.into(),
        ];
        let change = Change::decode(&field(0x2a, &parts.concat())[..]).unwrap();
        let Some(Record::Application(app)) = change.record else { panic!("it is another record") };
        assert_eq!(app.submission.application_id.to_string(), "application_9_0007");
        assert_eq!((&*app.user, app.submitted_millis, app.deadline_millis), ("u", 1, Some(2)));
        let (attempt, verdict) = (&app.attempts[0], app.verdict.as_ref().unwrap());
        assert_eq!((attempt.number, attempt.started_millis, attempt.finished_millis), (2, 3, 5));
        assert!(attempt.is_to_blame && attempt.node.is_some() && app.is_over);
        assert_eq!(
            (verdict.state(), verdict.status()),
            (ApplicationState::Finished, FinalStatus::AppSucceeded)
        );
        assert_eq!(
            (app.spent.mib_millis, app.preempted.containers, app.logs()),
            (9, 1, LogStatus::LogSucceeded)
        );
    }
}
