//! Three DataNodes that hold no bytes, for a namespace too large for real ones. They speak
//! Howdah's protocol. The blocks that `fill` made are kept in the file `blocks`, for `report`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use howdah_conf::Configuration;
use howdah_hdfs_client::Client;
use howdah_hdfs_client::proto::*;
use howdah_rpc::net::Tcp;
use howdah_security::Admission;
use tokio::task::JoinSet;

use crate::{Result, create};

const WRITERS: u64 = 8;
/// The files that a writer has open at once, which are also those of one folder.
const BATCH: u64 = 500;
const REPORT_BLOCKS: usize = 100_000;
const BLOCK_BYTES: u64 = 1000;

struct StandIn {
    namenode: howdah_rpc::Client,
    session: u64,
}

fn disks() -> Vec<StorageReport> {
    vec![StorageReport {
        storage_uuid: "disk".into(),
        capacity: Some(1 << 50),
        remaining: Some(1 << 50),
        ..Default::default()
    }]
}

impl StandIn {
    async fn join(conf: &Configuration, authority: &str, number: u32) -> Result<Self> {
        let identity = howdah_rpc::Identity::new("stand-in", fastrand::u128(..));
        let namenode = howdah_rpc::Client::new(
            conf,
            Arc::new(Tcp(Admission::new(conf)?)),
            authority,
            identity,
        )?;
        let id = DatanodeId {
            datanode_uuid: format!("stand-in-{number}"),
            xfer_port: 1 + number,
            ..Default::default()
        };
        let request = Register {
            identity: namenode.call(&Handshake {}).await?,
            id,
            storages: disks(),
            ..Default::default()
        };
        let session = namenode.call(&request).await?.session;
        let heart = namenode.to(authority);
        tokio::spawn(async move {
            while heart
                .call(&Heartbeat {
                    session,
                    storages: disks(),
                    xceiver_count: 0,
                    wait_millis: 3000,
                    heard_serial: None,
                })
                .await
                .is_ok()
            {}
        });
        Ok(Self { namenode, session })
    }

    async fn report(&self, blocks: &[[u64; 2]], ends_full_report: bool) -> Result {
        let [ids, generation_stamps] =
            [0, 1].map(|at| blocks.iter().map(|block| block[at]).collect());
        let (lengths_bytes, states) =
            (vec![BLOCK_BYTES; blocks.len()], vec![ReplicaState::Finalized.into(); blocks.len()]);
        let storages = vec![Replicas {
            storage_uuid: "disk".into(),
            ids,
            generation_stamps,
            lengths_bytes,
            states,
        }];
        self.namenode
            .call(&Report {
                session: self.session,
                storages,
                ends_full_report,
                failed_copies: Vec::new(),
            })
            .await?;
        Ok(())
    }
}

fn path(number: u64) -> String {
    format!("/fill/{}/{}/file-{number:015}", number / BATCH / 1000, number / BATCH)
}

/// Makes files of one block and three replicas, with names of 20 bytes.
pub async fn fill(conf: &Configuration, authority: &str, files: u64) -> Result {
    let mut nodes = Vec::new();
    for number in 0..3 {
        nodes.push(StandIn::join(conf, authority, number).await?);
        nodes[number as usize].report(&[], true).await?;
    }
    let (nodes, kept, mut writers) = (
        Arc::new(nodes),
        Arc::new(Mutex::new(BufWriter::new(File::create("blocks")?))),
        JoinSet::new(),
    );
    for writer in 0..WRITERS {
        let (client, nodes, kept) = (Client::new(conf, authority)?, nodes.clone(), kept.clone());
        writers.spawn(async move {
            for batch in (writer..files.div_ceil(BATCH)).step_by(WRITERS as usize) {
                let paths = (batch * BATCH..files.min((batch + 1) * BATCH)).map(path);
                let opened: JoinSet<_> = paths.map(|src| open(client.clone(), src)).collect();
                let endings = opened.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
                let blocks: Vec<_> = endings
                    .iter()
                    .flat_map(|ending| &ending.last)
                    .map(|block| [block.block_id, block.generation_stamp])
                    .collect();
                for node in nodes.iter() {
                    node.report(&blocks, false).await?;
                }
                let closed: JoinSet<_> =
                    endings.into_iter().map(|ending| close(client.clone(), ending)).collect();
                closed.join_all().await.into_iter().collect::<Result>()?;
                let mut kept = kept.lock().expect("no writer panics");
                blocks
                    .iter()
                    .flatten()
                    .try_for_each(|number| kept.write_all(&number.to_le_bytes()))?;
            }
            Ok(())
        });
    }
    writers.join_all().await.into_iter().collect::<Result>()?;
    Ok(kept.lock().expect("no writer panics").flush()?)
}

async fn open(client: Client, src: String) -> Result<Complete> {
    let client_name = "fill".to_owned();
    let file_id =
        client.call(&create(&src, &client_name)).await?.fs.and_then(|status| status.file_id);
    let block = client
        .call(&AddBlock {
            src: src.clone(),
            client_name: client_name.clone(),
            file_id,
            ..Default::default()
        })
        .await?
        .block
        .b;
    Ok(Complete {
        src,
        client_name,
        last: Some(ExtendedBlock { num_bytes: Some(BLOCK_BYTES), ..block }),
        file_id,
    })
}

async fn close(client: Client, ending: Complete) -> Result {
    if client.call(&ending).await?.result {
        Ok(())
    } else {
        Err(format!("{} was not closed", ending.src).into())
    }
}

/// Reports every block from every node.
pub async fn report(conf: &Configuration, authority: &str) -> Result {
    let mut nodes = JoinSet::new();
    for number in 0..3 {
        let (node, kept) = (StandIn::join(conf, authority, number).await?, File::open("blocks")?);
        nodes.spawn(async move {
            let (mut offset, mut bytes) = (0, vec![0; 16 * REPORT_BLOCKS]);
            while let len @ 1.. = kept.read_at(&mut bytes, offset)? {
                let numbers: Vec<u64> = bytes[..len]
                    .as_chunks()
                    .0
                    .iter()
                    .map(|number| u64::from_le_bytes(*number))
                    .collect();
                node.report(numbers.as_chunks().0, false).await?;
                offset += len as u64;
            }
            node.report(&[], true).await
        });
    }
    nodes.join_all().await.into_iter().collect()
}

/// Makes a change, and sees that a thousand of the first `files` have their three replicas.
pub async fn check(client: &Client, files: u64) -> Result {
    client.mkdirs("/restarted").await?;
    for src in (0..files).rev().step_by(1 + files as usize / 1000).map(path) {
        let located = client.block_locations(&src, 0, 1).await?;
        if !matches!(&located.blocks[..], [block] if block.locs.len() == 3) {
            return Err(format!("{src} has lost replicas").into());
        }
    }
    Ok(())
}
