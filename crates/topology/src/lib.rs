//! The operator's files about nodes: their racks, and which may serve. All here blocks.

pub mod keys;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::net::{IpAddr, ToSocketAddrs};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use howdah_conf::{Configuration, Key};

const DEFAULT_RACK: &str = "/default-rack";
const SCRIPT_TIME: Duration = Duration::from_secs(10);

fn setting(conf: &Configuration, key: &Key<String>) -> io::Result<Option<String>> {
    Ok(Some(conf.get(key).map_err(io::Error::other)?.trim().to_owned())
        .filter(|path| !path.is_empty()))
}

/// Gives `take` the words of each line that has any, less comments.
fn read(
    conf: &Configuration,
    key: &Key<String>,
    mut take: impl FnMut(&[&str]) -> Result<(), String>,
) -> io::Result<()> {
    let Some(path) = setting(conf, key)? else { return Ok(()) };
    let bytes = std::fs::read(&path).map_err(|error| {
        io::Error::other(format!("cannot read {path}, which {} names: {error}", key.name()))
    })?;
    let text = String::from_utf8_lossy_owned(bytes);
    let lines = text.trim_prefix('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines) {
        let line = line.split('#').next().unwrap_or_default();
        let words = line.split(|c: char| c.is_whitespace() || c == ',');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        if !words.is_empty() {
            take(&words)
                .map_err(|cause| io::Error::other(format!("{path}, line {number}: {cause}")))?;
        }
    }
    Ok(())
}

fn host(word: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    word.chars().all(is_plain).then(|| word.to_lowercase()).ok_or_else(|| {
        format!("{word:?} is not a host; write a name or an address, with or without a port")
    })
}

/// The entry with each address of its host in that one's place. A node may go by another name.
fn resolved(entry: &str) -> Vec<String> {
    let (name, port) = entry.split_at(entry.rfind(':').unwrap_or(entry.len()));
    if entry.parse::<IpAddr>().is_ok() {
        return Vec::new();
    }
    let addresses = (name, 0).to_socket_addrs().inspect_err(|error| {
        tracing::warn!("cannot find the address of {name}, which a file of hosts lists: {error}");
    });
    addresses.into_iter().flatten().map(|address| format!("{}{port}", address.ip())).collect()
}

/// The operator's lists of hosts, in lower case, each with or without a port.
#[derive(Clone, Default)]
pub struct Hosts {
    /// With none, all may register.
    pub included: BTreeSet<String>,
    /// Those to decommission.
    pub excluded: BTreeSet<String>,
}

impl Hosts {
    /// Reads the files that these keys name, and checks the table of racks.
    pub fn read(
        conf: &Configuration,
        included: &Key<String>,
        excluded: &Key<String>,
    ) -> io::Result<Self> {
        let names = |key| {
            let mut names = BTreeSet::new();
            let mut add = |word: &str| {
                host(word).map(|entry| names.extend(resolved(&entry).into_iter().chain([entry])))
            };
            read(conf, key, |words| words.iter().copied().try_for_each(&mut add)).map(|()| names)
        };
        read_racks(conf)?;
        Ok(Self { included: names(included)?, excluded: names(excluded)? })
    }
}

fn read_racks(conf: &Configuration) -> io::Result<BTreeMap<String, String>> {
    let mut racks = BTreeMap::new();
    read(conf, &keys::TOPOLOGY_TABLE, |words| {
        let [name, rack] = words else {
            return Err("write a host and its rack, such as `10.0.1.7 /rack1`".into());
        };
        match racks.insert(host(name)?, rack_path(rack)) {
            Some(other) if other != rack_path(rack) => {
                Err(format!("{name} is already on {other}; give it one rack"))
            }
            _ => Ok(()),
        }
    })?;
    Ok(racks)
}

fn rack_path(rack: &str) -> String {
    format!("/{}", rack.trim_matches('/'))
}

/// Whether [`rack_of`] has a file to read or a script to run.
pub fn has_racks(conf: &Configuration) -> bool {
    [keys::TOPOLOGY_TABLE, keys::TOPOLOGY_SCRIPT]
        .iter()
        .any(|key| !matches!(setting(conf, key), Ok(None)))
}

/// A script that fails is an error, as a wrong rack would put replicas at risk in silence.
pub fn rack_of(conf: &Configuration, address: &str, host: &str, port: u32) -> io::Result<String> {
    let hosts = [address, host].map(str::to_lowercase);
    let with_ports = hosts.each_ref().map(|host| format!("{host}:{port}"));
    let mut racks = read_racks(conf)?;
    let listed = with_ports.iter().chain(&hosts).find_map(|name| racks.remove(name));
    match (listed, setting(conf, &keys::TOPOLOGY_SCRIPT)?) {
        (Some(rack), _) => Ok(rack),
        (None, Some(script)) => ask_script(&script, address).map_err(|cause| {
            io::Error::other(format!(
                "the topology script {script} gave no rack for {address} ({cause}); correct it"
            ))
        }),
        (None, None) => Ok(DEFAULT_RACK.into()),
    }
}

fn ask_script(script: &str, address: &str) -> io::Result<String> {
    let mut command = Command::new(script);
    let mut child = command.arg(address).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() > SCRIPT_TIME {
            child.kill().and_then(|()| child.wait())?;
            return Err(io::Error::other(format!("it had not ended after {SCRIPT_TIME:?}")));
        }
        std::thread::sleep(began.elapsed() / 8 + Duration::from_millis(1));
    }
    let (status, mut printed) = (child.wait()?, String::new());
    child.stdout.take().map(|mut output| output.read_to_string(&mut printed)).transpose()?;
    let rack = printed.split_whitespace().next().filter(|_| status.success());
    rack.map(rack_path).ok_or_else(|| io::Error::other(status.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use files::{EXCLUDED, INCLUDED};

    #[allow(dead_code, reason = "the list of the keys is not needed")]
    mod files {
        howdah_conf::keys! {
            /// Who may join.
            INCLUDED: String = "included", default "";
            /// Who must leave.
            EXCLUDED: String = "excluded", default "";
        }
    }

    fn read_hosts(conf: &Configuration) -> io::Result<Hosts> {
        Hosts::read(conf, &INCLUDED, &EXCLUDED)
    }

    fn with<T>(
        key: Key<String>,
        text: &[u8],
        read: fn(&Configuration) -> io::Result<T>,
    ) -> Result<T, String> {
        let (file, mut conf) = (tempfile::NamedTempFile::new().unwrap(), Configuration::new());
        std::fs::write(&file, text).unwrap();
        conf.set(key.name(), file.path().display());
        read(&conf).map_err(|error| error.to_string())
    }

    #[test]
    fn hosts_are_resolved_and_odd_ones_refused() {
        let text = b"\xef\xbb\xbf# caf\xe9\r\n\r\nLocalHost:9866\xc2\xa0\r\n10.0.0.1\r";
        let excluded = with(EXCLUDED, text, read_hosts).unwrap().excluded;
        for name in ["localhost:9866", "127.0.0.1:9866", "10.0.0.1"] {
            assert!(excluded.contains(name), "{excluded:?}");
        }
        for line in ["\"10.0.0.2\"", "10.0.0.2;10.0.0.3", "[{\"hostName\": \"a\"}]"] {
            let refusal = with(INCLUDED, format!("10.0.0.1\n{line}").as_bytes(), read_hosts);
            assert!(refusal.err().unwrap().contains("line 2: "));
        }
    }

    #[test]
    fn a_table_gives_each_host_one_rack() {
        let racks = with(keys::TOPOLOGY_TABLE, "A\u{a0}r1/\r\nb,/r2\na /r1".as_bytes(), read_racks);
        assert_eq!(racks.unwrap(), [("a".into(), "/r1".into()), ("b".into(), "/r2".into())].into());
        for line in ["b /rack 1", "b;/r1", "\"b\",\"/r1\"", "a /r2"] {
            let refusal =
                with(keys::TOPOLOGY_TABLE, format!("a /r1\n{line}").as_bytes(), read_racks);
            assert!(refusal.unwrap_err().contains("line 2: "));
        }
    }
}
