//! Failed pipelines, dead writers, and the NameNode's commands.

use std::fs;

use howdah_hdfs_protocol::proto::ReplicaState::*;
use howdah_hdfs_protocol::proto::Status::{Error, ErrorChecksum, Success};
use howdah_hdfs_protocol::proto::*;
use howdah_hdfs_protocol::transfer::Op;
use tokio::io::AsyncWriteExt;

use crate::client::*;
use crate::cluster::*;

pub fn block(id: u64, generation_stamp: u64, length: usize) -> Block {
    Block { id, generation_stamp, length_bytes: length as u64 }
}

/// Has the first node lead, and returns the length and how many replicas have it.
pub async fn recover(
    cluster: &Cluster,
    nodes: &[usize],
    block: Block,
    recovery_id: u64,
    truncate_to_bytes: Option<u64>,
) -> (u64, usize) {
    let recovery = Recovery {
        block,
        recovery_id,
        nodes: cluster.infos(nodes).into_iter().map(|info| info.id).collect(),
        truncate_to_bytes,
        has_every_writer: None,
    };
    cluster.command(nodes[0], Commands { recoveries: vec![recovery], ..Default::default() }).await;
    let ours = |commit: &&CommitRecovery| {
        (commit.block.id, commit.block.generation_stamp) == (block.id, recovery_id)
    };
    cluster
        .until(nodes[0], |heard| {
            heard
                .commits
                .iter()
                .find(ours)
                .map(|commit| (commit.block.length_bytes, commit.replicas.len()))
        })
        .await
}

#[tokio::test]
async fn a_lost_node_is_named_and_replaced() {
    let (mut cluster, data) = (Cluster::new(4).await, bytes(300_000));
    let (mut wire, lost) =
        (cluster.begin(&[0, 1, 2], 1, &data[..100_000]).await, cluster.infos(&[2]));
    cluster.stop(2).await;
    assert_eq!(wire.ack().await, [Success, Success, Error]);

    let transfer = TransferBlock {
        header: header(1, 1, 100_000),
        targets: cluster.infos(&[3]),
        ..Default::default()
    };
    cluster.connect(0).await.ask(Op::Transfer(transfer)).await.unwrap();
    assert_eq!(cluster.visible(3, 1).await, 100_000);
    let resume = |stamps| reopen(1, Stage::PipelineSetupStreamingRecovery, stamps, 70_000..120_000);
    let mut wire = cluster.pipeline(&[0, 1, 3], resume(1..3)).await.unwrap();
    assert!(cluster.pipeline(&[0], resume(1..2)).await.is_err(), "a stale request stops nobody");
    wire.send(&data, 65_024..300_000).await;
    wire.close(300_000).await;
    cluster.holds(&[0, 1, 3], 1, 3, &data).await;

    // The second node refuses, as it has that block.
    cluster.write(&[1], 2, b"x").await;
    let reply = cluster.pipeline(&[0, 1, 3], create(2)).await.err().unwrap();
    assert_eq!(reply.first_bad_link(), cluster.nodes[&1].id.transfer_address());
    let reply = cluster
        .pipeline(&[0, 1], WriteBlock { targets: lost.clone(), ..create(3) })
        .await
        .err()
        .unwrap();
    assert_eq!((reply.status(), reply.first_bad_link()), (Error, &*lost[0].id.transfer_address()));
    // The client tries that set-up again, with a new stamp.
    cluster
        .pipeline(&[0, 1], WriteBlock { latest_generation_stamp: 2, ..create(3) })
        .await
        .unwrap()
        .close(0)
        .await;
    cluster.holds(&[0, 1], 3, 2, b"").await;
}

#[tokio::test]
async fn recovery_of_an_append_and_of_a_close_stops_the_old_writer() {
    let (cluster, data) = (Cluster::new(3).await, bytes(2000));
    cluster.write(&[0, 1], 1, &data[..700]).await;
    let mut old = cluster
        .pipeline(&[0], reopen(1, Stage::PipelineSetupAppend, 1..2, 700..700))
        .await
        .unwrap();
    let mut wire = cluster
        .pipeline(&[0, 1], reopen(1, Stage::PipelineSetupAppendRecovery, 1..3, 700..700))
        .await
        .unwrap();
    assert!(old.message::<PipelineAck>().await.is_err());
    wire.packets(&[(at(700), &data[700..1024]), (at(1024), &data[1024..])]).await;
    cluster
        .pipeline(&[1], reopen(1, Stage::PipelineCloseRecovery, 3..4, 2000..2000))
        .await
        .unwrap();
    let transfer = TransferBlock {
        header: header(1, 3, 2000),
        targets: cluster.infos(&[2]),
        ..Default::default()
    };
    cluster.connect(1).await.ask(Op::Transfer(transfer)).await.unwrap();
    cluster
        .pipeline(&[0, 1, 2], reopen(1, Stage::PipelineCloseRecovery, 3..5, 2000..2000))
        .await
        .unwrap();
    cluster.holds(&[0, 1, 2], 1, 5, &data).await;
}

#[tokio::test]
async fn a_damaged_or_misplaced_packet_is_not_stored() {
    let (cluster, data) = (Cluster::new(2).await, bytes(2000));
    for (id, offset, flip, status) in [(1, 1024, 1, ErrorChecksum), (2, 1536, 0, Error)] {
        let mut wire = cluster.begin(&[0, 1], id, &data[..1024]).await;
        let mut packet = wire.encode(at(offset), &data[offset..]);
        *packet.last_mut().unwrap() ^= flip;
        wire.stream.write_all(&packet).await.unwrap();
        assert_eq!(wire.ack().await, [status]);
        assert_eq!(recover(&cluster, &[0, 1], block(id, 1, 0), 2, None).await, (1024, 2));
    }
}

#[tokio::test]
async fn a_silent_mirror_is_blamed() {
    let mut cluster = Cluster::new(0).await;
    cluster.conf.set("dfs.client.socket-timeout", 700);
    cluster.start(0).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let id = DatanodeId {
        ip_addr: "127.0.0.1".into(),
        xfer_port: listener.local_addr().unwrap().port().into(),
        ..Default::default()
    };
    let op = WriteBlock { targets: vec![DatanodeInfo { id, ..Default::default() }], ..create(1) };
    let (wire, _mirror) = tokio::join!(cluster.pipeline(&[0], op), async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream
            .write_all(&prost::Message::encode_length_delimited_to_vec(&OpReply::default()))
            .await
            .unwrap();
        stream
    });
    let mut wire = wire.unwrap();
    let packet = wire.encode(at(0), b"abc");
    wire.stream.write_all(&packet).await.unwrap();
    assert_eq!((wire.ack().await, cluster.visible(0, 1).await), (vec![Success, Error], 0));
}

#[tokio::test]
async fn a_lease_is_recovered_from_replicas_of_different_lengths_and_the_block_truncated() {
    let (cluster, data) = (Cluster::new(3).await, bytes(3000));
    let mut writers = Vec::new();
    // As HBase writes: to each node directly.
    for (node, length) in [(0, 3000), (1, 1300), (2, 1400)] {
        writers.push(cluster.begin(&[node], 1, &data[..length]).await);
    }
    assert_eq!(recover(&cluster, &[0, 1, 2], block(1, 1, 100), 2, None).await, (1300, 3));
    assert!(writers[0].message::<PipelineAck>().await.is_err());
    cluster.holds(&[0, 1, 2], 1, 2, &data[..1300]).await;
    for (stamp, length) in [(3, 1100), (4, 512)] {
        assert_eq!(
            recover(&cluster, &[2, 1], block(1, stamp - 1, 0), stamp, Some(length as u64)).await,
            (length as u64, 2)
        );
        cluster.holds(&[1, 2], 1, stamp, &data[..length]).await;
    }
    assert_eq!(fs::read(cluster.finalized(1, "blk_1")).unwrap(), data[..512]);
    assert_eq!(
        recover(&cluster, &[0, 1], block(1, 4, 0), 5, None).await,
        (512, 1),
        "a stale replica does not count"
    );
    assert_eq!(recover(&cluster, &[0, 1], block(2, 1, 0), 2, None).await, (0, 0));
}

#[tokio::test]
async fn copies_are_verified_and_replace_damage() {
    let (cluster, data) = (Cluster::new(3).await, bytes(700_000));
    let copy = |to| Commands {
        copies: vec![Copy { block: block(1, 1, data.len()), targets: cluster.infos(to) }],
        ..Default::default()
    };
    cluster.write(&[0], 1, &data).await;
    cluster.command(0, copy(&[1])).await;
    cluster.holds(&[1], 1, 1, &data).await;

    crate::disks::flip(&cluster.finalized(0, "blk_1"), 600_000);
    cluster.command(0, copy(&[2])).await;
    cluster.until(0, |heard| (heard.failed_copies == [1]).then_some(())).await;
    cluster.reported(0, 1, Corrupt, 1, data.len()).await;
    assert!(cluster.connect(2).await.read(1, 0..1).await.is_err());
    cluster.command(1, copy(&[0, 2])).await;
    cluster.holds(&[0, 2], 1, 1, &data).await;
}

#[tokio::test]
async fn deletions_need_the_term_and_the_stamp() {
    let cluster = Cluster::new(1).await;
    let delete = |term, deletions| {
        cluster.command(0, Commands { term: Some(term), deletions, ..Default::default() })
    };
    cluster.write(&[0], 1, b"kept").await;
    cluster.write(&[0], 2, b"gone").await;
    let (_writer, path) = (cluster.begin(&[0], 3, b"open").await, cluster.finalized(0, "blk_2"));
    delete(5, vec![block(1, 0, 4), block(2, 1, 4), block(3, 1, 4), block(4, 1, 4)]).await;
    delete(4, vec![block(1, 1, 4)]).await;
    delete(5, vec![block(5, 1, 4)]).await;
    for id in 2..=5 {
        cluster.reported(0, id, Deleted, 1, 0).await;
    }
    cluster.holds(&[0], 1, 1, b"kept").await;
    assert!(!path.exists() && cluster.file(0, "current/rbw/blk_3_1.meta").is_none());
}
