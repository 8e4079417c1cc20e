//! Other people's HDFS clients, on a cluster as `howdah up` makes it.
//!
//! Howdah's shell is the other end of every case: it reads what the peer wrote, and the reverse.

mod old_shell;
mod peer;
mod steps;
mod tables;

use anyhow::Result;

use super::Case;
use super::cluster::Cluster;
use peer::Peer;

type Check = fn(&Cluster, Peer) -> Result<()>;

pub fn cases() -> Vec<Case> {
    let apis = [Peer::Hadoop2, Peer::Hadoop2Web, Peer::Fsspec, Peer::HdfsNative];
    let checks: [(&str, &[Peer], Check); 7] = [
        ("reads", &apis, steps::reads),
        ("writes", &apis, steps::writes),
        ("names", &apis, steps::names),
        // The `hdfs-native` crate has no such call.
        ("checksums", &[Peer::Hadoop2, Peer::Hadoop2Web, Peer::Fsspec], steps::checksums),
        ("shell", &[Peer::Hadoop2], |cluster, _| old_shell::agrees(cluster)),
        ("text", &[Peer::Spark], tables::text),
        ("parquet", &[Peer::Spark, Peer::Fsspec], tables::parquet),
    ];
    let mut cases = Vec::new();
    for (name, peers, check) in checks {
        cases.extend(peers.iter().map(|&peer| {
            Case::new(format!("{}/{name}", peer.name()), move |lab| {
                check(&Cluster::up(lab, &[])?, peer)
            })
        }));
    }
    for case in cases.iter_mut().filter(|case| case.name == "fsspec/writes") {
        case.notes.push("fsspec's append mode is broken, so plain requests stand in for it");
    }
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases
}
