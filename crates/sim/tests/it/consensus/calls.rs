//! Calls that no member would make.

use std::time::Duration;

use fastrand::Rng;
use howdah_conf::Configuration;
use howdah_consensus::PROTOCOL;
use howdah_rpc::{Client, ClientError, Identity, Request};
use howdah_sim::{Host, explore};
use prost::bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType, bytes};
use prost::{DecodeError, Message};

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

/// A client of the first member, and the ids of all.
async fn greet(host: Host) -> (Client, Vec<u64>) {
    let client = Client::new(&Configuration::new(), host.network, "m1:8020", Identity::new("u", 1));
    let client = client.unwrap().with_timeout(Duration::from_secs(1));
    let ids = client.call(&Hello {}).await.unwrap().founders.iter().map(|it| it.id).collect();
    (client, ids)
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
            let (client, ids) = greet(host).await;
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

/// A message of these fields, each of which holds bytes.
fn fields(fields: &[(u32, Vec<u8>)]) -> Vec<u8> {
    let mut message = Vec::new();
    fields.iter().for_each(|(number, field)| bytes::encode(*number, field, &mut message));
    message
}

/// A call of any method that passes for one of a member, with numbers near the true ones.
fn any_call(random: &mut Rng, ids: &[u64]) -> (&'static str, Vec<u8>) {
    let (term, id) = (random.u64(1..5), ids[random.usize(1..3)]);
    let method = ["append", "append", "canvass", "succession", "piece"][random.usize(..5)];
    let vote = Vote { term, member: id, won: method != "canvass" };
    let envelope = Envelope { group: ids[0] ^ ids[1] ^ ids[2], to: ids[0], vote }.encode_to_vec();
    let index = [0, 1, 2, random.u64(..60), 1 << 40][random.usize(..5)];
    let mut position = |index| Position { term: random.u64(..=term), index };
    let [previous, committed] = [index, index + 1].map(|it| position(it).encode_to_vec());
    let next = position(index + 1);
    let founder = Founder { id }.encode_to_vec();
    let members = fields(&[(1, founder), (2, fields(&[(1, id.to_le_bytes().into())]))]);
    let kind = random.u32(1..4);
    let body = if kind == 3 { members.clone() } else { Vec::new() };
    let entry = Entry { position: next, kind, body }.encode_to_vec();
    let rest = match method {
        "append" => fields(&[(2, previous), (3, entry), (4, committed)]),
        "canvass" => fields(&[(2, previous)]),
        "succession" => [Founder { id: ids[0] }.encode_to_vec(), fields(&[(3, previous)])].concat(),
        _ => fields(&[(2, fields(&[(1, committed), (2, members), (3, previous)]))]),
    };
    let rest = if random.bool() { howdah_mangle::mangle(random, &rest) } else { rest };
    (method, [fields(&[(1, envelope)]), rest].concat())
}

/// Bytes that are sent as they are.
struct Raw(Vec<u8>);

impl Message for Raw {
    fn encode_raw(&self, out: &mut impl BufMut) {
        out.put_slice(&self.0);
    }

    fn encoded_len(&self) -> usize {
        self.0.len()
    }

    fn merge_field(
        &mut self,
        _: u32,
        _: WireType,
        _: &mut impl Buf,
        _: DecodeContext,
    ) -> Result<(), DecodeError> {
        unreachable!("it is only sent")
    }

    fn clear(&mut self) {}
}

/// Such a caller can mislead or stop a member, but not make it panic.
#[test]
fn forged_and_mangled_calls_cause_no_panic() {
    let mut answered = 0;
    explore(100, |sim| {
        let cluster = Cluster::start(sim, THREE);
        cluster.progresses(sim, THREE);
        cluster.pause(sim);
        THREE[1..].iter().for_each(|member| sim.kill(member));
        answered += sim.call("client", |host| async move {
            let (mut random, mut answered) = (Rng::with_seed(host.seed), 0);
            let (client, ids) = greet(host).await;
            for _ in 0..30 {
                let (method, call) = any_call(&mut random, &ids);
                let reply = client.send(client.begin(), PROTOCOL, method, &Raw(call)).await;
                answered += usize::from(reply.is_ok());
            }
            answered
        });
    });
    assert!(answered > 0);
}
