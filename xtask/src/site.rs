//! Writing a configuration folder.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};

/// Puts each setting in the file where Hadoop looks for it. Of two with one name, the later wins.
/// It replaces those files, and leaves the others alone.
pub fn write(conf: &Path, settings: &[(&str, impl AsRef<str>)]) -> Result<()> {
    fs::create_dir_all(conf)?;
    let settings: BTreeMap<_, _> =
        settings.iter().map(|(name, value)| (*name, value.as_ref())).collect();
    let file_for = |name: &str| match name.split('.').next() {
        Some("yarn") if name.starts_with("yarn.app.mapreduce.") => "mapred",
        Some("yarn") => "yarn",
        Some("mapreduce") => "mapred",
        Some("dfs") => "hdfs",
        _ => "core",
    };
    for file in ["core", "hdfs", "yarn", "mapred"] {
        let property = |(name, value): (&&str, &&str)| {
            let value = value.replace('&', "&amp;").replace('<', "&lt;");
            format!("<property><name>{name}</name><value>{value}</value></property>\n")
        };
        let here = settings.iter().filter(|(name, _)| file_for(name) == file);
        let properties: String = here.map(property).collect();
        if !properties.is_empty() {
            let text = format!("<configuration>\n{properties}</configuration>\n");
            fs::write(conf.join(format!("{file}-site.xml")), text)?;
        }
    }
    Ok(())
}

/// A loopback address for a daemon whose clients must know it in advance. No two calls give the same.
pub fn free_address() -> Result<String> {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Below the ports that the kernel would give another daemon in the meantime, and apart from
    // those of another run.
    let first = std::process::id() % 100 * 100;
    let next = || (20_000 + (first + TRIED.fetch_add(1, Ordering::Relaxed)) % 10_000) as u16;
    let ports = std::iter::repeat_with(next);
    let free = ports.take(10_000).find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok());
    Ok(free.context("no port is free")?.local_addr()?.to_string())
}
