//! Choosing ports, and remembering those of the nodes.

use std::collections::HashSet;
use std::net::{TcpListener, UdpSocket};
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use serde_json::{Value, json};

use super::{HOST, read_if_there, replace};
use crate::{Error, Result};

const FILE: &str = "ports.json";
const VERSION: u32 = 1;
const SPARE: Range<u16> = 20_000..30_000;

/// For data (blocks, or the shuffle), calls and the web.
pub(super) type NodePorts = [u16; 3];

/// What `ports.json` holds.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Ports {
    pub datanodes: Vec<NodePorts>,
    pub nodemanagers: Vec<NodePorts>,
}

/// A port is free for a moment between being chosen and being bound by its daemon. Until this is
/// dropped, it holds the UDP port of the same number, which keeps any other `up` from choosing it.
#[derive(Default)]
pub(super) struct Chooser {
    claims: Vec<UdpSocket>,
    /// Those of daemons that may be down now, and will want them back.
    pub spoken_for: HashSet<u16>,
}

impl Chooser {
    fn claim(&mut self, port: u16) -> bool {
        let claim = UdpSocket::bind((HOST, port)).ok();
        let claim = claim.filter(|_| TcpListener::bind((HOST, port)).is_ok());
        claim.map(|claim| self.claims.push(claim)).is_some()
    }

    /// The port that a daemon has had, if that is free.
    pub fn keep(&mut self, port: u16) -> Result<u16> {
        if self.claim(port) { Ok(port) } else { self.choose(port) }
    }

    fn claim_new(&mut self, port: u16) -> bool {
        !self.spoken_for.contains(&port) && self.claim(port)
    }

    /// `wanted` if it is free, else one that the kernel will not lend to an outgoing connection.
    pub fn choose(&mut self, wanted: u16) -> Result<u16> {
        if self.claim_new(wanted) {
            return Ok(wanted);
        }
        // Starting anywhere makes it unlikely to take the port of a cluster that is down.
        let (start, ephemeral) = (fastrand::u16(SPARE), ephemeral_ports());
        let all = (start..=u16::MAX).chain((1024..start).rev());
        let mut ports = all.clone().filter(|port| !ephemeral.contains(port)).chain(all);
        let port = ports.find(|&port| self.claim_new(port));
        port.ok_or_else(|| Error::new(format!("cannot listen on any port of {HOST}")))
    }
}

fn ephemeral_ports() -> RangeInclusive<u16> {
    let text =
        std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    let mut bounds = text.split_whitespace().filter_map(|bound| bound.parse().ok());
    bounds.next().unwrap_or(32_768)..=bounds.next().unwrap_or(u16::MAX)
}

pub(super) fn read(dir: &Path) -> Result<Ports> {
    let path = dir.join(FILE);
    let Some(text) = read_if_there(&path)? else { return Ok(Ports::default()) };
    let file = serde_json::from_str::<Value>(&text).ok().filter(|file| file["version"] == VERSION);
    let ports = file.and_then(|mut file| {
        let datanodes = serde_json::from_value(file["datanodes"].take()).ok()?;
        // A cluster from before YARN has none.
        let nodemanagers: Option<_> = serde_json::from_value(file["nodemanagers"].take()).ok()?;
        Some(Ports { datanodes, nodemanagers: nodemanagers.unwrap_or_default() })
    });
    ports.ok_or_else(|| {
        Error::new(format!(
            "{} is damaged, or from a later release; stop the cluster with `howdah down`, and delete that file",
            path.display()
        ))
    })
}

pub(super) fn write(dir: &Path, Ports { datanodes, nodemanagers }: &Ports) -> Result {
    let file = json!({"version": VERSION, "datanodes": datanodes, "nodemanagers": nodemanagers});
    replace(&dir.join(FILE), &format!("{file}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_chosen_once() {
        let (taken, mut first) = (TcpListener::bind((HOST, 0)).unwrap(), Chooser::default());
        let port = first.choose(taken.local_addr().unwrap().port()).unwrap();
        assert_ne!(port, taken.local_addr().unwrap().port());
        assert_ne!(Chooser::default().choose(port).unwrap(), port);
        TcpListener::bind((HOST, port)).expect("its daemon can bind it");
    }
}
