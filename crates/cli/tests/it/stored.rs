//! What each format version left on disk must open in every later release.
//!
//! An archive is the folders of a stopped cluster with one DataNode, and is never made again. It
//! has one tree in an image, and another only in the log.

use std::fs;

use crate::local_cluster::{Cluster, DIR, spare_address};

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
