//! Hadoop 2's `hadoop fs`, beside Howdah's.

use anyhow::Result;

use super::peer::hadoop2;
use crate::interop::cluster::{BLOCK_BYTES, Cluster};
use crate::process;

/// Hadoop 2 and 3 lay these out alike.
const QUESTIONS: [&str; 4] =
    ["-ls -R /work", "-count /work", "-checksum /work/*/*", "-getfacl /work/old/file"];

pub fn agrees(cluster: &Cluster) -> Result<()> {
    let old_shell = |arguments: &str| -> Result<String> {
        let mut java = hadoop2(cluster, "org.apache.hadoop.fs.FsShell")?;
        Ok(process::capture(java.args(process::words(arguments)))?.stdout)
    };
    let first = cluster.random_file("first", 2 * BLOCK_BYTES + 99)?;
    let more = cluster.random_file("more", BLOCK_BYTES + 1)?;

    old_shell("-mkdir -p /work/old /work/new")?;
    old_shell(&format!("-D dfs.blocksize={BLOCK_BYTES} -put first /work/put"))?;
    old_shell("-appendToFile more /work/put")?;
    old_shell("-mv /work/put /work/old/file")?;
    old_shell("-setfacl -m user:ada:r-- /work/old/file")?;
    cluster.holds("/work/old/file", &[&first[..], &more].concat())?;

    cluster.put("first", "/work/new/file")?;
    old_shell("-get /work/new/file got")?;
    cluster.local_holds("got", &first)?;
    old_shell("-cp /work/new/file /work/new/copy")?;
    old_shell(&format!("-truncate -w {} /work/new/file", BLOCK_BYTES + 5))?;
    cluster.holds("/work/new/file", &first[..BLOCK_BYTES + 5])?;

    for question in QUESTIONS {
        cluster.prints(question, &old_shell(question)?)?;
    }

    old_shell("-rm -r /work/new")?;
    cluster.prints("-ls -C /work", "/work/old\n")?;
    cluster.holds(".Trash/Current/work/new/copy", &first)
}
