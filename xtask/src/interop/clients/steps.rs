//! The cases for file APIs. Each peer's program takes the same steps:
//!
//! ```text
//! put PATH LOCAL BLOCK_BYTES    append PATH LOCAL
//! get PATH LOCAL                range PATH LOCAL OFFSET LENGTH
//! mkdir PATH                    rename PATH NEW_PATH             delete PATH
//! chmod PATH MODE               setrep PATH COUNT
//! list PATH                     prints name, length, mode, replicas, owner and time of each entry
//! count PATH                    prints folders, files and bytes
//! checksum PATH                 prints the algorithm and the digits
//! ```
//!
//! A step prints `not found` if it gets the peer's own error for a missing file.

use std::fs;

use anyhow::{Result, ensure};

use super::peer::Peer;
use crate::interop::cluster::{BLOCK_BYTES, Cluster};

/// Files that end in each way that matters to an append or to a reader.
const FILES: [(&str, usize); 5] = [
    ("empty", 0),
    ("in-a-chunk", 700),
    ("at-a-chunk", 2048),
    ("at-a-block", 2 * BLOCK_BYTES),
    ("blocks", 3 * BLOCK_BYTES + 12_345),
];

/// Enough to fill the last block of any of them.
const APPENDED_BYTES: usize = BLOCK_BYTES + 77;

/// More than a NameNode lists in one reply.
const MANY_FILES: usize = 1010;

const ODD_NAME: &str = "naïve 日本語 a=b&c";

/// Makes `FILES` locally, and returns their names and contents.
fn local_files(cluster: &Cluster) -> Result<Vec<(&'static str, Vec<u8>)>> {
    FILES.iter().map(|&(name, length)| Ok((name, cluster.random_file(name, length)?))).collect()
}

pub fn reads(cluster: &Cluster, peer: Peer) -> Result<()> {
    let more = cluster.random_file("more", APPENDED_BYTES)?;
    // What each step must leave in the local file that is named by its number.
    let (mut steps, mut expected) = (String::new(), Vec::new());
    let mut expect = |verb: &str, path: &str, range: &str, bytes: &[u8]| {
        steps += &format!("{verb} {path} {} {range}\n", expected.len());
        expected.push(bytes.to_vec());
    };
    for (name, bytes) in local_files(cluster)? {
        let (plain, longer) = (format!("/{name}"), format!("/{name}-longer"));
        cluster.put(name, &plain)?;
        expect("get", &plain, "", &bytes);

        cluster.put(name, &longer)?;
        cluster.shell(&format!("-appendToFile more {longer}"))?;
        let bytes = [&bytes[..], &more].concat();
        expect("get", &longer, "", &bytes);
        let ranges = [(513, 1), (BLOCK_BYTES - 5, 70), (BLOCK_BYTES, 9), (bytes.len() - 3, 3)];
        for (offset, length) in ranges {
            expect("range", &longer, &format!("{offset} {length}"), &bytes[offset..][..length]);
        }
    }
    peer.prints(cluster, &format!("{steps}get /missing none"), "not found\n")?;
    expected
        .iter()
        .enumerate()
        .try_for_each(|(n, bytes)| cluster.local_holds(&n.to_string(), bytes))
}

pub fn writes(cluster: &Cluster, peer: Peer) -> Result<()> {
    let (files, more) = (local_files(cluster)?, cluster.random_file("more", APPENDED_BYTES)?);
    let mut steps = String::new();
    for (name, _) in &files {
        cluster.put(name, &format!("/{name}-by-both"))?;
        steps += &format!(
            "put /new/{name} {name} {BLOCK_BYTES}
             put /{name}-longer {name} {BLOCK_BYTES}
             append /{name}-longer more
             append /{name}-by-both more\n"
        );
    }
    peer.prints(cluster, &steps, "")?;
    for (name, bytes) in &files {
        let path = format!("/new/{name}");
        cluster.holds(&path, bytes)?;
        let status = format!("{} {BLOCK_BYTES} 3\n", bytes.len());
        cluster.prints(&format!("-stat '%b %o %r' {path}"), &status)?;
        // This fails unless the peer has given up its lease.
        cluster.shell(&format!("-appendToFile more {path}"))?;
        for path in [path, format!("/{name}-longer"), format!("/{name}-by-both")] {
            cluster.holds(&path, &[&bytes[..], &more].concat())?;
        }
    }
    Ok(())
}

pub fn names(cluster: &Cluster, peer: Peer) -> Result<()> {
    let bytes = cluster.random_file("small", 700)?;
    cluster.shell("-mkdir -p /top/doomed/inner")?;
    for path in ["/top/first", "/top/doomed/inner/file", "/top/doomed-file"] {
        cluster.put("small", path)?;
    }
    let moved = format!("/top/a/b/{ODD_NAME}");
    let changes = format!(
        "mkdir /top/a/b
         rename /top/first '{moved}'
         chmod '{moved}' 640
         setrep '{moved}' 2
         rename /top/a /top/z
         delete /top/doomed
         delete /top/doomed-file
         count /top
         list /top/doomed"
    );
    peer.prints(cluster, &changes, "3 1 700\nnot found\n")?;
    let moved = moved.replace("/a/", "/z/");
    cluster.prints("-ls -R -C /top", &format!("/top/z\n/top/z/b\n{moved}\n"))?;
    cluster.prints(&format!("-stat '%a %r' '{moved}'"), "640 2\n")?;
    cluster.holds(&moved, &bytes)?;

    fs::create_dir(cluster.local("many"))?;
    for number in 0..MANY_FILES {
        fs::write(cluster.local(&format!("many/{number}")), "")?;
    }
    cluster.put("many", "/many")?;
    let listed = cluster.shell("-stat '%n %b %a %r %u %Y' /top/* /top/z/b/* /many/*")?;
    ensure!(listed.lines().count() == MANY_FILES + 2, "the shell listed {listed}");
    peer.prints(cluster, "list /top\nlist /top/z/b\nlist /many", &listed)
}

/// Whoever wrote a file, and whoever asks, its checksum is the same.
pub fn checksums(cluster: &Cluster, peer: Peer) -> Result<()> {
    let (mut steps, mut expected) = (String::new(), String::new());
    for (name, _) in local_files(cluster)? {
        cluster.put(name, &format!("/{name}"))?;
        let printed = cluster.shell(&format!("-checksum /{name}"))?;
        let checksum = printed.split_whitespace().skip(1).collect::<Vec<_>>().join(" ");
        steps += &format!(
            "checksum /{name}
             put /{name}-copy {name} {BLOCK_BYTES}
             checksum /{name}-copy\n"
        );
        expected += &format!("{checksum}\n{checksum}\n");
    }
    peer.prints(cluster, &steps, &expected)
}
