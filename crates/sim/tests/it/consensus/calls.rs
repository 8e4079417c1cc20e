//! Calls that no member would make.

use howdah_conf::Configuration;
use howdah_consensus::PROTOCOL;
use howdah_rpc::{Client, ClientError, Identity, Request};
use howdah_sim::explore;
use prost::Message;

use super::THREE;
use super::toy::Cluster;

#[derive(Message)]
struct Hello {}

#[derive(Message)]
struct HelloReply {
    #[prost(message, repeated, tag = "2")]
    founders: Vec<Founder>,
}

#[derive(Message)]
struct Founder {
    #[prost(fixed64, tag = "2")]
    id: u64,
}

#[derive(Message)]
struct Vote {
    #[prost(uint64, tag = "1")]
    term: u64,
    #[prost(fixed64, tag = "2")]
    member: u64,
    #[prost(bool, tag = "3")]
    won: bool,
}

#[derive(Message)]
struct Envelope {
    #[prost(fixed64, tag = "1")]
    group: u64,
    #[prost(fixed64, tag = "2")]
    to: u64,
    #[prost(message, required, tag = "3")]
    vote: Vote,
}

#[derive(Message)]
struct Position {
    #[prost(uint64, tag = "1")]
    term: u64,
    #[prost(uint64, tag = "2")]
    index: u64,
}

#[derive(Message)]
struct Entry {
    #[prost(message, required, tag = "1")]
    position: Position,
    #[prost(uint32, tag = "2")]
    kind: u32,
    #[prost(bytes, tag = "3")]
    body: Vec<u8>,
}

#[derive(Message)]
struct Append {
    #[prost(message, required, tag = "1")]
    envelope: Envelope,
    #[prost(message, required, tag = "2")]
    previous: Position,
    #[prost(message, required, tag = "3")]
    entry: Entry,
}

impl Request for Hello {
    const PROTOCOL: &str = PROTOCOL;
    const METHOD: &str = "hello";
    type Response = HelloReply;
}

impl Request for Append {
    const PROTOCOL: &str = PROTOCOL;
    const METHOD: &str = "append";
    type Response = ();
}

type Change = fn(&mut Append);

const MALFORMED: &str = "no member would send";
const CASES: &[(&str, Change)] = &[
    ("is in another group", |call| call.envelope.group ^= 1),
    ("has a folder other than", |call| call.envelope.to ^= 1),
    ("a copy of the caller's folder", |call| call.envelope.vote.member = call.envelope.to),
    (MALFORMED, |call| call.envelope.vote.won = false),
    (MALFORMED, |call| call.envelope.vote.term = u64::MAX),
    (MALFORMED, |call| call.previous.index = u64::MAX),
    (MALFORMED, |call| call.entry.position.index += 1),
    (MALFORMED, |call| call.entry.position.index = u64::MAX),
    (MALFORMED, |call| call.entry.position.term += 1),
    (MALFORMED, |call| call.entry.position.term -= 1),
    (MALFORMED, |call| call.entry.kind = 9),
    (MALFORMED, |call| call.entry.kind = 3),
    (MALFORMED, |call| call.entry.body = vec![9, 0, 0, 0, 1]),
];

#[test]
fn a_foreign_or_malformed_call_is_refused_and_does_no_harm() {
    explore(1, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        sim.call("client", |host| async move {
            let client =
                Client::new(&Configuration::new(), host.network, "m1:8020", Identity::new("u", 1))
                    .unwrap();
            let ids: Vec<_> =
                client.call(&Hello {}).await.unwrap().founders.iter().map(|it| it.id).collect();
            let sound = || Append {
                envelope: Envelope {
                    group: ids[0] ^ ids[1] ^ ids[2],
                    to: ids[0],
                    vote: Vote { term: 50, member: ids[1], won: true },
                },
                previous: Position { term: 50, index: 1 << 40 },
                entry: Entry {
                    position: Position { term: 50, index: (1 << 40) + 1 },
                    kind: 2,
                    body: Vec::new(),
                },
            };
            for (words, change) in CASES {
                let mut call = sound();
                change(&mut call);
                let refusal = client.call(&call).await.unwrap_err();
                assert!(
                    matches!(&refusal, ClientError::Remote(it) if it.message.contains(words)),
                    "{refusal}"
                );
            }
            client.call(&sound()).await.unwrap();
        });
        cluster.progresses(sim, THREE);
    });
}
