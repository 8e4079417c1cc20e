//! What each format version left on disk must open in every later release.
//!
//! An archive is folders of a stopped cluster with one node, and is never made again. HDFS's has
//! one tree in an image, and another only in the log.

use std::fs;

use crate::local_cluster::{Cluster, DIR, spare_address};
use crate::shell::assert_says;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");

#[test]
fn a_cluster_in_format_1_opens_whole() {
    let cluster = Cluster::unstarted(&[]);
    cluster.run(&format!("mkdir -p {DIR}; tar -xzf '{STORED}/format-1.tar.gz' -C {DIR}"));
    let [transfer, rpc, http] = [(); 3].map(|()| spare_address().replace("127.0.0.1:", ""));
    let ports = format!(r#"{{"datanodes":[[{transfer},{rpc},{http}]],"version":1}}"#);
    cluster.file(&format!("{DIR}/ports.json"), ports);
    cluster.start("howdah up");
    assert_eq!(cluster.daemon("nm1")["state"], "running");
    let described = cluster.run(&format!("sh '{STORED}/describe.sh'")).0;
    assert_eq!(described, fs::read_to_string(format!("{STORED}/format-1.txt")).unwrap());
    cluster.put("new", 5000);
    cluster.assert_intact("new");
}

#[test]
fn a_resourcemanager_in_format_1_opens_whole() {
    let cluster = Cluster::unstarted(&[]);
    cluster.run(&format!("mkdir -p {DIR}; tar -xzf '{STORED}/format-1-yarn.tar.gz' -C {DIR}"));
    cluster.start("howdah up");
    let said =
        cluster.run("howdah yarn application -list -appStates ALL; howdah yarn cluster -lnl");
    assert_says(&said.0, &["word count", "root.default", "SUCCEEDED", "<db:exclusivity=false>"]);
}
