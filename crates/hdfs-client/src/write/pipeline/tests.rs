//! The packer and the pipeline against a model of a cluster, in which nodes die at seeded moments.
//!
//! The model holds Apache's rules as assertions, so a living node never has cause to refuse.

use std::collections::{BTreeMap, BTreeSet};

use howdah_hdfs_protocol::transfer::PacketHead;

use super::*;
use crate::write::Packer;

const CHUNK: u64 = 4;
const BLOCK: u64 = 32;

#[derive(Clone, Default)]
struct Replica {
    bytes: Vec<u8>,
    acked: usize,
    synced: usize,
    stamp: u64,
    finalized: bool,
}

struct Cluster {
    random: fastrand::Rng,
    nodes: u32,
    dead: BTreeSet<u32>,
    /// How many more may die.
    deaths: usize,
    /// Whether the dead are back after a pause.
    restarts: bool,
    now: Duration,
    replicas: BTreeMap<(u32, u64), Replica>,
    /// The NameNode's view of the file.
    blocks: Vec<LocatedBlock>,
    counter: u64,
    /// The connection's nodes, and the packets that they have yet to acknowledge.
    chain: Vec<u32>,
    in_flight: VecDeque<PacketHead>,
    transcript: Vec<String>,
}

fn node(number: u32) -> DatanodeInfo {
    let id =
        DatanodeId { datanode_uuid: number.to_string(), xfer_port: number, ..Default::default() };
    DatanodeInfo { id, ..Default::default() }
}

fn numbers(nodes: &[DatanodeInfo]) -> Vec<u32> {
    nodes.iter().map(|node| node.id.xfer_port).collect()
}

impl Cluster {
    fn new(seed: u64, nodes: u32, deaths: usize) -> Self {
        let (dead, replicas, blocks, chain, in_flight, transcript) = Default::default();
        let random = fastrand::Rng::with_seed(seed);
        Self {
            random,
            nodes,
            dead,
            deaths,
            restarts: false,
            now: Duration::ZERO,
            replicas,
            blocks,
            counter: 0,
            chain,
            in_flight,
            transcript,
        }
    }

    fn choose(&self, count: usize, not: &[DatanodeInfo]) -> Vec<DatanodeInfo> {
        (0..self.nodes).map(node).filter(|node| !not.contains(node)).take(count).collect()
    }

    fn last(&mut self) -> &mut LocatedBlock {
        self.blocks.last_mut().unwrap()
    }

    fn replica(&mut self, node: u32) -> &mut Replica {
        let block = self.last().b.block_id;
        self.replicas.get_mut(&(node, block)).expect("the node has the block")
    }

    fn first_dead(&self) -> Option<usize> {
        self.chain.iter().position(|node| self.dead.contains(node))
    }

    /// Runs until the queue is drained.
    fn run(&mut self, pipeline: &mut Pipeline) -> crate::Result<()> {
        for _ in 0..10_000 {
            if self.deaths > 0 && self.random.u8(..25) == 0 {
                self.deaths -= 1;
                self.dead.insert(self.random.u32(..self.nodes.min(4)));
            }
            match pipeline.step(self.now) {
                Step::Wait | Step::Stream if pipeline.is_drained() => return Ok(()),
                Step::Wait => unreachable!("there is work"),
                Step::Pause(time) => {
                    self.now += time;
                    self.dead.retain(|_| !self.restarts);
                    self.transcript.push("pause".into());
                    pipeline.paused();
                }
                Step::Fail(error) => return Err(error),
                Step::Allocate(request) => {
                    self.commit(request.previous);
                    if self.choose(1, &request.exclude_nodes).is_empty() {
                        pipeline.allocated(Err(howdah_rpc::Class::IO.with("no node").into()));
                        continue;
                    }
                    self.counter += 1;
                    let b = ExtendedBlock {
                        block_id: self.counter,
                        generation_stamp: self.counter,
                        ..Default::default()
                    };
                    self.blocks.push(LocatedBlock {
                        b,
                        locs: self.choose(3, &request.exclude_nodes),
                        ..Default::default()
                    });
                    pipeline.allocated(Ok(self.last().clone()));
                }
                Step::Abandon(request) => {
                    assert_eq!(self.blocks.pop().unwrap().b.block_id, request.b.block_id);
                    self.transcript.push("abandon".into());
                    pipeline.abandoned();
                }
                Step::FindSpare(request) => {
                    let spare =
                        self.choose(1, &[request.existings.clone(), request.excludes].concat());
                    pipeline.spare_found(Ok(LocatedBlock {
                        locs: [spare, request.existings].concat(),
                        ..Default::default()
                    }));
                }
                Step::Copy(source, op) => {
                    pipeline.copied(self.copy(source.xfer_port, op.targets[0].id.xfer_port))
                }
                Step::Stamp(_) => {
                    self.counter += 1;
                    let b = ExtendedBlock { generation_stamp: self.counter, ..Default::default() };
                    pipeline.stamped(LocatedBlock { b, ..Default::default() });
                }
                Step::Connect(first, op) => match self.connect(first.xfer_port, &op) {
                    Some(at) => pipeline.failed(at, "dead"),
                    None => pipeline.connected(),
                },
                Step::Publish(request) => {
                    assert_eq!(request.old_block.generation_stamp, self.last().b.generation_stamp);
                    self.last().b = request.new_block;
                    self.last().locs =
                        request.new_nodes.iter().map(|id| node(id.xfer_port)).collect();
                    pipeline.published();
                }
                Step::Stream => self.stream(pipeline),
            }
        }
        panic!("no progress");
    }

    fn commit(&mut self, block: Option<ExtendedBlock>) {
        let Some(block) = block else { return assert!(self.blocks.is_empty()) };
        assert_eq!(
            (block.block_id, block.generation_stamp),
            (self.last().b.block_id, self.last().b.generation_stamp)
        );
        for node in numbers(&self.last().locs) {
            let replica = self.replica(node);
            assert!(
                replica.finalized
                    && replica.synced as u64 == block.num_bytes()
                    && replica.stamp == block.generation_stamp
            );
        }
        self.last().b = block;
    }

    fn copy(&mut self, from: u32, to: u32) -> std::io::Result<()> {
        self.transcript.push(format!("copy {from} to {to}"));
        if self.dead.contains(&from) || self.dead.contains(&to) {
            return Err(std::io::Error::other("dead"));
        }
        let (mut copy, block) = (self.replica(from).clone(), self.last().b.block_id);
        copy.bytes.truncate(copy.acked);
        self.replicas.insert((to, block), Replica { synced: 0, ..copy });
        Ok(())
    }

    fn connect(&mut self, first: u32, op: &WriteBlock) -> Option<usize> {
        (self.chain, self.in_flight) =
            ([vec![first], numbers(&op.targets)].concat(), VecDeque::new());
        self.transcript.push(format!("{:?} {:?}", op.stage(), self.chain));
        let (block, min_bytes) = (&op.header.base_header.block, op.min_bytes_rcvd as usize);
        for at in 0..self.first_dead().unwrap_or(self.chain.len()) {
            if op.stage() == Stage::PipelineSetupCreate {
                let new = Replica { stamp: block.generation_stamp, ..Default::default() };
                assert!(self.replicas.insert((self.chain[at], block.block_id), new).is_none());
                continue;
            }
            let replica = self.replica(self.chain[at]);
            assert!((block.generation_stamp..op.latest_generation_stamp).contains(&replica.stamp));
            if op.stage() == Stage::PipelineSetupStreamingRecovery {
                assert!(
                    !replica.finalized
                        && replica.acked >= min_bytes
                        && replica.bytes.len() as u64 <= op.max_bytes_rcvd
                );
                replica.bytes.truncate(replica.acked);
            } else {
                assert_eq!((replica.bytes.len(), replica.acked), (min_bytes, min_bytes));
                assert!(replica.finalized || op.stage() != Stage::PipelineSetupAppend);
            }
            (replica.stamp, replica.finalized) =
                (op.latest_generation_stamp, op.stage() == Stage::PipelineCloseRecovery);
        }
        self.first_dead()
    }

    /// Carries one packet down the chain, or one ack up it, as far as the nodes live.
    fn stream(&mut self, pipeline: &mut Pipeline) {
        let dead = self.first_dead();
        if (self.in_flight.is_empty() || self.random.bool())
            && let Some(Packet { head, front, data }) = pipeline.next_packet().cloned()
        {
            assert_eq!(
                pipeline.file.checksum.verify(&data, &front[front.len() - head.sums_bytes..]),
                Ok(())
            );
            assert!(
                head.range().end <= BLOCK
                    && (head.offset % CHUNK == 0
                        || head.offset % CHUNK + data.len() as u64 <= CHUNK)
            );
            for at in 0..dead.unwrap_or(self.chain.len()) {
                let replica = self.replica(self.chain[at]);
                let known = replica.bytes.len().checked_sub(head.offset as usize).expect("no gap");
                replica.bytes.extend(data.iter().skip(known));
                assert!(!replica.finalized);
                if head.sync && data.is_empty() {
                    replica.synced = replica.bytes.len();
                }
            }
            return self.in_flight.push_back(head);
        }
        let head = self.in_flight.pop_front().expect("a pipeline that sends nothing awaits an ack");
        for at in dead.map_or(0, |dead| dead + 1)..self.chain.len() {
            let replica = self.replica(self.chain[at]);
            if head.range().end as usize <= replica.bytes.len() {
                replica.acked = replica.acked.max(head.range().end as usize);
                replica.finalized = head.last;
            }
        }
        let mut reply = vec![Status::Success.into(); dead.unwrap_or(self.chain.len())];
        reply.extend(dead.map(|_| i32::from(Status::Error)));
        pipeline.acked(&PipelineAck { seqno: head.seqno, reply, ..Default::default() }, drop);
    }

    /// Every replica that the NameNode knows holds the same as `expected`.
    fn check(&self, expected: &[u8], synced: bool) {
        let mut rest = expected;
        for block in &self.blocks {
            let replicas: Vec<_> = numbers(&block.locs)
                .iter()
                .map(|&node| &self.replicas[&(node, block.b.block_id)])
                .collect();
            let bytes =
                rest.split_off(..replicas[0].bytes.len()).expect("no more than was written");
            assert!(replicas.iter().all(
                |replica| replica.bytes == bytes && (!synced || replica.synced == bytes.len())
            ));
        }
        assert!(rest.is_empty());
    }

    fn open(&mut self, when: When, best_effort: bool) -> (Packer, Pipeline) {
        let checksum =
            Checksum::new(ChecksumSpec { r#type: 2, bytes_per_checksum: CHUNK as u32 }).unwrap();
        let resumed = self.blocks.last().filter(|block| block.b.num_bytes() < BLOCK).cloned();
        let previous =
            self.blocks.last().filter(|_| resumed.is_none()).map(|block| block.b.clone());
        let (path, holder, id, appending) =
            ("/a".into(), "me".into(), None, !self.blocks.is_empty());
        let file = OpenFile {
            path,
            holder,
            id,
            replication: 3,
            block_bytes: BLOCK,
            checksum,
            drop_behind: None,
            appending,
            previous,
        };
        let packer =
            Packer::new(checksum, BLOCK, 8, resumed.as_ref().map(|block| block.b.num_bytes()));
        (
            packer,
            Pipeline::new(file, Replacement { when, best_effort, min_replication: 0 }, resumed),
        )
    }

    /// Writes `bytes`, and then flushes, syncs or closes.
    fn write(
        &mut self,
        (packer, pipeline): &mut (Packer, Pipeline),
        mut bytes: &[u8],
        then: &str,
    ) -> crate::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[packer.fill(bytes)..];
            if self.deaths > 0 && self.random.u8(..4) == 0 {
                packer.ready.drain(..).for_each(|packet| pipeline.push(packet));
                self.run(pipeline)?;
            }
        }
        if then == "close" {
            packer.end_block()
        } else {
            packer.flush(then == "hsync")
        }
        packer.ready.drain(..).for_each(|packet| pipeline.push(packet));
        self.run(pipeline)?;
        if then == "close" {
            self.commit(pipeline.complete().last)
        } else {
            drop(pipeline.flush(false))
        }
        Ok(())
    }
}

#[test]
fn every_acknowledged_byte_is_on_every_node_whichever_two_die() {
    let mut stages = BTreeSet::new();
    for seed in 0..3000 {
        let (mut cluster, mut expected) = (Cluster::new(seed, 3 + seed as u32 % 6, 2), Vec::new());
        let when = [When::Never, When::Default, When::Always][cluster.random.usize(..3)];
        let mut writer = cluster.open(when, true);
        for _ in 0..6 {
            let bytes: Vec<_> =
                (0..cluster.random.u8(..50)).map(|_| cluster.random.u8(..)).collect();
            let then = ["hflush", "hsync", "close"][cluster.random.usize(..3)];
            cluster
                .write(&mut writer, &bytes, then)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            expected.extend(bytes);
            cluster.check(&expected, then != "hflush");
            if then == "close" {
                writer = cluster.open(when, true);
            }
        }
        stages.extend(
            cluster.transcript.iter().filter_map(|line| line.split(' ').next()).map(String::from),
        );
    }
    assert_eq!(stages.len(), 7, "five stages, a copy and an abandonment: {stages:?}");
}

#[test]
fn a_new_block_moves_and_a_flushed_one_is_copied() {
    let mut cluster = Cluster::new(0, 5, 0);
    let mut writer = cluster.open(When::Default, false);
    cluster.dead.insert(1);
    cluster.write(&mut writer, b"hello", "hflush").unwrap();
    cluster.dead.insert(2);
    cluster.write(&mut writer, b"", "close").unwrap();
    cluster.check(b"hello", true);
    let expected = [
        "PipelineSetupCreate [0, 1, 2]",
        "abandon",
        "PipelineSetupCreate [0, 2, 3]",
        "copy 0 to 4",
        "PipelineCloseRecovery [4, 0, 3]",
        "PipelineSetupAppend [4, 0, 3]",
    ];
    assert_eq!(cluster.transcript, expected);
}

#[test]
fn with_no_spare_node_the_error_names_the_setting() {
    let mut cluster = Cluster::new(0, 3, 0);
    let mut writer = cluster.open(When::Default, false);
    cluster.write(&mut writer, b"hello", "hflush").unwrap();
    cluster.dead.insert(2);
    let error = cluster.write(&mut writer, b"!", "hflush").unwrap_err().to_string();
    assert!(
        error.starts_with("the DataNode :2 failed")
            && error.ends_with("on-failure.best-effort to true"),
        "{error}"
    );
}

#[test]
fn a_stray_ack_acknowledges_nothing() {
    for (seqno, nodes) in [(7, 3), (0, 2), (0, 9), (-2, 3)] {
        let mut cluster = Cluster::new(0, 3, 0);
        let (mut packer, mut pipeline) = cluster.open(When::Never, false);
        packer.fill(b"12345678");
        pipeline.push(packer.ready.pop_front().unwrap());
        pipeline.allocated(Ok(LocatedBlock { locs: cluster.choose(3, &[]), ..Default::default() }));
        pipeline.connected();
        pipeline.next_packet().unwrap();
        pipeline.acked(&PipelineAck { seqno, reply: vec![0; nodes], ..Default::default() }, |_| {
            panic!("released")
        });
        assert!(matches!(pipeline.step(Duration::ZERO), Step::Abandon(_)));
    }
}

/// The node at this place says that it will be back.
fn announce_restart(pipeline: &mut Pipeline, at: usize) {
    let mut reply = vec![Status::Success.into(); at];
    reply.push(Status::OobRestart.into());
    pipeline.acked(&PipelineAck { seqno: -2, reply, ..Default::default() }, drop);
}

#[test]
fn a_node_that_restarts_is_waited_for_only_if_it_cannot_be_spared() {
    let cases = [
        (1, 0, &["pause", "PipelineSetupStreamingRecovery [0]"][..]),
        (3, 1, &["pause", "PipelineSetupStreamingRecovery [0, 1, 2]"]),
        (4, 1, &["copy 0 to 3", "PipelineSetupStreamingRecovery [3, 0, 2]"]),
    ];
    for ((nodes, at, expected), says_so) in
        cases.into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let mut cluster = Cluster::new(0, nodes, 0);
        let mut writer = cluster.open(if nodes == 1 { When::Never } else { When::Default }, false);
        cluster.write(&mut writer, b"hello", "hflush").unwrap();
        (cluster.dead, cluster.restarts) = ([at as u32].into(), true);
        if says_so {
            announce_restart(&mut writer.1, at);
        }
        cluster.write(&mut writer, b"!", "close").unwrap();
        cluster.check(b"hello!", true);
        assert_eq!(cluster.transcript[1..], *expected);
    }
}

#[test]
fn a_node_that_does_not_come_back_is_given_up() {
    let mut cluster = Cluster::new(0, 3, 0);
    let mut writer = cluster.open(When::Default, false);
    cluster.write(&mut writer, b"hello", "hflush").unwrap();
    cluster.dead.insert(0);
    let error = cluster.write(&mut writer, b"!", "hflush").unwrap_err().to_string();
    assert!(error.contains("the cluster has no spare one"), "{error}");
    assert_eq!(cluster.transcript.iter().filter(|line| *line == "pause").count(), 30);
}

#[test]
fn a_writer_outlives_each_node_in_turn_if_they_come_back() {
    for piece in [&b"a"[..], &[b'a'; BLOCK as usize]] {
        let mut cluster = Cluster::new(0, 3, 0);
        let mut writer = cluster.open(When::Default, true);
        for node in 0..7 {
            cluster.write(&mut writer, piece, "hflush").unwrap();
            cluster.dead = [node % 3].into();
        }
        cluster.write(&mut writer, b"", "close").unwrap();
        cluster.check(&piece.repeat(7), true);
    }
}
