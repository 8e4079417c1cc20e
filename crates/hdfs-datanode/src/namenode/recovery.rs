//! Leading the recovery of a block whose writer is gone, or which is to be truncated.
//!
//! Replicas that count are prefixes of the same bytes, so only the length is in question. One that
//! is finalized, or still being written, has every byte that was acked. One that has been through
//! a restart may have lost some, and a node that does not answer may have them.

use howdah_hdfs_protocol::exceptions::RECOVERY_IN_PROGRESS;
use howdah_hdfs_protocol::proto::{
    BeginRecovery, Block, CommitRecovery, ExtendedBlock, FinishRecovery, Recovery, ReplicaState,
};
use howdah_rpc::ClientError;
use tokio::task::JoinSet;

use crate::Node;

pub async fn lead(
    node: &Node,
    session: u64,
    recovery: &Recovery,
) -> Result<CommitRecovery, String> {
    let Recovery {
        block: Block { id, generation_stamp, length_bytes: known_bytes },
        recovery_id,
        ..
    } = *recovery;
    let pool_id =
        node.store.identity().map(|identity| identity.pool_id.clone()).unwrap_or_default();
    let block =
        ExtendedBlock { pool_id, block_id: id, generation_stamp, num_bytes: Some(known_bytes) };

    let mut calls = JoinSet::new();
    for peer in &recovery.nodes {
        let (client, request) = (
            node.peers.to(&peer.rpc_address()),
            BeginRecovery { block: block.clone(), recovery_id },
        );
        calls.spawn(async move { (client.call(&request).await, client) });
    }
    let (mut clients, mut replicas, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (answer, client) in calls.join_all().await {
        match answer {
            Ok(answer) => {
                replicas.extend(answer.block.map(|block| (answer.state(), block.length_bytes)));
                clients.extend(answer.block.map(|_| client));
            }
            Err(ClientError::Remote(later)) if later.is(RECOVERY_IN_PROGRESS) => {
                return Err(later.message);
            }
            Err(error) => failures.push(error.to_string()),
        }
    }
    let explain =
        |cause: &str, failures: Vec<String>| [vec![cause.to_owned()], failures].concat().join("; ");
    let all_answered = failures.is_empty() && !recovery.nodes.is_empty();
    // A power cut takes even the files of a block that was flushed and never synced.
    let is_gone = all_answered && recovery.has_every_writer() && replicas.is_empty();
    let known_bytes = if is_gone { 0 } else { known_bytes };
    let length_bytes = match recovery
        .truncate_to_bytes
        .map_or_else(|| settle(&replicas, known_bytes, all_answered), Ok)
    {
        Ok(length_bytes) => length_bytes,
        Err(cause) => return Err(explain(cause, failures)),
    };

    let mut calls = JoinSet::new();
    for (client, _) in clients
        .into_iter()
        .zip(&replicas)
        .filter(|(_, replica)| (1..=replica.1).contains(&length_bytes))
    {
        let request = FinishRecovery { block: block.clone(), recovery_id, length_bytes };
        calls.spawn(async move { client.call(&request).await });
    }
    let mut finished = Vec::new();
    for answer in calls.join_all().await {
        answer.map_or_else(
            |error| failures.push(error.to_string()),
            |replica| finished.push(replica),
        );
    }
    if finished.is_empty() && length_bytes > 0 {
        return Err(explain(
            &format!("no replica could be finalized with {length_bytes} bytes"),
            failures,
        ));
    }
    Ok(CommitRecovery {
        session,
        block: Block { id, generation_stamp: recovery_id, length_bytes },
        replicas: finished,
    })
}

/// A length that leaves out no acked byte which any node still has.
fn settle(
    replicas: &[(ReplicaState, u64)],
    known_bytes: u64,
    all_answered: bool,
) -> Result<u64, &'static str> {
    let lengths =
        |state| replicas.iter().filter(move |replica| replica.0 == state).map(|replica| replica.1);
    let complete = |state| lengths(state).filter(|bytes| *bytes >= known_bytes);
    let finalized = complete(ReplicaState::Finalized).max();
    // Of these, the shortest keeps the most replicas.
    let live = complete(ReplicaState::BeingWritten).filter(|bytes| *bytes > 0).min();
    let restarted = lengths(ReplicaState::AwaitingRecovery).max();
    let sound = replicas
        .iter()
        .filter(|replica| replica.0 != ReplicaState::Corrupt)
        .map(|replica| replica.1)
        .max();
    let damaged = complete(ReplicaState::Corrupt).max();
    match finalized.max(live.or(finalized.and(restarted))) {
        Some(length_bytes) => Ok(length_bytes),
        // An empty live replica shows that nothing was acked.
        None if complete(ReplicaState::BeingWritten).next().is_some() => Ok(sound.unwrap_or(0)),
        None if !all_answered => Err("a node that may have more of the block has not answered"),
        // After a power cut on every node, bytes that were flushed but not synced are gone.
        None => sound
            .max(damaged)
            .or((known_bytes == 0).then_some(0))
            .ok_or("no node has the bytes that the block is known to have"),
    }
}

#[cfg(test)]
mod tests {
    use super::ReplicaState::*;
    use super::*;

    #[test]
    fn lengths() {
        assert_eq!(
            settle(&[(BeingWritten, 9), (BeingWritten, 7), (AwaitingRecovery, 3)], 0, false),
            Ok(7)
        );
        assert_eq!(settle(&[(BeingWritten, 9), (BeingWritten, 7)], 8, true), Ok(9));
        assert_eq!(settle(&[(Finalized, 9), (BeingWritten, 7)], 0, false), Ok(9));
        assert_eq!(
            settle(&[(Finalized, 5), (BeingWritten, 7)], 5, true),
            Ok(7),
            "one missed an append"
        );
        assert_eq!(settle(&[(AwaitingRecovery, 3), (AwaitingRecovery, 8)], 9, true), Ok(8));
        assert_eq!(settle(&[(AwaitingRecovery, 3), (Corrupt, 8)], 0, true), Ok(8));
        assert_eq!(settle(&[(BeingWritten, 0)], 0, false), Ok(0));
        assert_eq!(settle(&[], 0, true), Ok(0));
        assert!(settle(&[(AwaitingRecovery, 3)], 0, false).is_err());
        assert!(settle(&[], 0, false).is_err() && settle(&[], 1, true).is_err());
        assert!(settle(&[(Corrupt, 0)], 1, true).is_err());
    }

    #[test]
    fn no_acked_byte_that_survives_anywhere_is_lost() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let (acked, sent) = (random.u64(..6), 8);
            let mut replica = || match random.u8(..4) {
                0 => (Finalized, sent),
                1 => (BeingWritten, random.u64(acked..=sent)),
                _ => (AwaitingRecovery, random.u64(..=sent)),
            };
            let replicas = [replica(), replica(), replica()];
            let answered = &replicas[..random.usize(..=3)];
            match settle(answered, random.u64(..=acked), answered.len() == 3) {
                Ok(length) => {
                    assert!(
                        length
                            >= replicas.iter().map(|replica| replica.1.min(acked)).max().unwrap()
                    );
                    assert!(length == 0 || answered.iter().any(|replica| replica.1 >= length));
                }
                Err(_) => assert!(answered.len() < 3),
            }
        }
    }
}
