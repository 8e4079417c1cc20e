//! The cases for engines. Their steps are:
//!
//! ```text
//! sort-text PATH SOURCE          writes the lines of SOURCE in order, in the folder PATH
//! write-table PATH CSV           writes Parquet, in a folder for each year
//! query-table PATH FIRST_YEAR    prints each shop's total from that year on
//! ```

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use super::peer::Peer;
use crate::interop::cluster::{BLOCK_BYTES, Cluster};

const FIRST_YEAR: u32 = 2024;

/// Has the shell write `/sales.csv`, of several blocks. Returns it, and the query's answer.
fn put_sales(cluster: &Cluster) -> Result<(String, String)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut csv, mut totals) = (String::from("shop,year,cents\n"), BTreeMap::new());
    for _ in 0..150_000 {
        let (shop, year, cents) = (rng.char('a'..='t'), rng.u32(2023..=2025), rng.u64(..1 << 30));
        csv += &format!("shop-{shop},{year},{cents}\n");
        if year >= FIRST_YEAR {
            *totals.entry(shop).or_insert(0) += cents;
        }
    }
    fs::write(cluster.local("sales.csv"), &csv)?;
    cluster.put("sales.csv", "/sales.csv")?;
    Ok((csv, totals.iter().map(|(shop, cents)| format!("shop-{shop},{cents}\n")).collect()))
}

pub fn text(cluster: &Cluster, peer: Peer) -> Result<()> {
    let (csv, _) = put_sales(cluster)?;
    peer.prints(cluster, "sort-text /sorted /sales.csv", "")?;
    let mut lines: Vec<_> = csv.split_inclusive('\n').collect();
    lines.sort_unstable();
    cluster.prints("-cat /sorted/part-*", &lines.concat())?;
    cluster.prints("-stat %o /sorted/part-00000*", &format!("{BLOCK_BYTES}\n"))?;
    cluster.prints("-stat %n /sorted/_*", "_SUCCESS\n")
}

/// The shell cannot decode Parquet, so it takes the table out and puts it back, for the peer to
/// query again.
pub fn parquet(cluster: &Cluster, peer: Peer) -> Result<()> {
    let (_, totals) = put_sales(cluster)?;
    let steps = format!("write-table /table /sales.csv\nquery-table /table {FIRST_YEAR}");
    peer.prints(cluster, &steps, &totals)?;
    cluster.prints("-stat %n /table/year*", "year=2023\nyear=2024\nyear=2025\n")?;
    cluster.shell("-get /table table")?;
    cluster.put("table", "/copy")?;
    peer.prints(cluster, &format!("query-table /copy {FIRST_YEAR}"), &totals)
}
