//! What a master's workers and client say to it. All are the same build, so nothing is versioned.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::Failure;
use crate::job::Board;
use crate::launcher::TaskReport;
use crate::shuffle::LostOutput;
use crate::task::{AttemptId, Progress};

pub(super) const PROTOCOL: &str = "howdah.Job";

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// From the worker on a seat.
    Worker(usize, Message),
    Watch {
        warnings_shown: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// Its process has started, perhaps not for the first time.
    Hello,
    /// Answered once there are orders, or after a while with none.
    Await,
    Progress(AttemptId, Progress),
    Succeeded(AttemptId, Box<TaskReport>),
    Failed(AttemptId, Failure),
    FetchFailed(AttemptId, LostOutput),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Orders(Vec<Order>),
    Board(Board),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Order {
    /// The first: its node's shuffle service, and the partition to fetch while the maps run.
    Welcome {
        address: String,
        partition: Option<usize>,
    },
    /// Maps that have committed since it was last told.
    Outputs(Vec<MapOutput>),
    Run {
        attempt: AttemptId,
        maps: Vec<AttemptId>,
    },
    Kill(AttemptId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MapOutput {
    pub attempt: AttemptId,
    pub runs: usize,
    /// Of the shuffle service that has them.
    pub address: String,
}

/// Carries either a request or a reply.
#[derive(prost::Message)]
pub(super) struct Envelope {
    #[prost(bytes = "vec", tag = "1")]
    contents: Vec<u8>,
}

impl howdah_rpc::Request for Envelope {
    const PROTOCOL: &'static str = PROTOCOL;
    const METHOD: &'static str = "call";
    type Response = Self;
}

impl Envelope {
    pub fn of(contents: &impl Serialize) -> Self {
        Self { contents: postcard::to_vec(contents).expect("messages hold only plain data") }
    }

    pub fn open<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(postcard::from_bytes(&self.contents)?)
    }
}

pub(super) async fn call(master: &howdah_rpc::Client, request: &Request) -> Result<Reply> {
    master.call(&Envelope::of(request)).await?.open()
}
