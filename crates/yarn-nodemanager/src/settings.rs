//! The configuration, read once and checked.

use std::path::PathBuf;
use std::time::Duration;

use howdah_conf::{ConfError, Configuration, Key};
use howdah_yarn_client::logs;
use howdah_yarn_protocol::proto::{NamedResource, Resource};
use howdah_yarn_protocol::shuffle;

use crate::disks::Limits;
use crate::{Error, keys};

const NAMED_RESOURCE: &str = "yarn.nodemanager.resource-type.";
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

pub struct Settings {
    pub local_dirs: Vec<PathBuf>,
    pub log_dirs: Vec<PathBuf>,
    pub recovery_dir: PathBuf,
    pub is_supervised: bool,
    pub capability: Resource,
    pub max_queued: u32,
    pub checks_memory: bool,
    pub monitor_interval: Duration,
    pub grace: Duration,
    /// What a container's script starts with.
    pub inherited: Vec<(String, String)>,
    /// What outranks a container's own variables.
    pub admin_environment: Vec<(String, String)>,
    pub home: String,
    pub stderr_tail_bytes: u64,
    pub disk_interval: Duration,
    pub disk_limits: Limits,
    pub aggregates_logs: bool,
    pub local_retention: Option<Duration>,
    pub retention: Option<Duration>,
    pub shuffle_port: Option<u16>,
    pub keeps_alive: bool,
    pub keep_alive_time: Duration,
}

impl Settings {
    pub fn new(conf: &Configuration) -> Result<Self, Error> {
        let retention =
            |key| conf.get::<i64>(key).map(|secs| secs.try_into().ok().map(Duration::from_secs));
        let assignment = |text: &String| match text.split_once('=') {
            Some((name, value)) => Ok((name.trim().into(), value.into())),
            None => Err(conf.reject(&keys::ADMIN_ENVIRONMENT, "a list such as A=b,C=d")),
        };
        if !["none", "gz"].contains(&conf.get(&logs::keys::COMPRESSION)?.trim()) {
            return Err(conf.reject(&logs::keys::COMPRESSION, "none or gz").into());
        }
        if conf.get(&keys::EXECUTOR)?.trim() != keys::EXECUTOR.info().default {
            let accepted = "no value, as containers run as the user who runs the node";
            return Err(conf.reject(&keys::EXECUTOR, accepted).into());
        }
        let recovery_dir = conf.get(&keys::RECOVERY_DIR)?;
        Ok(Self {
            local_dirs: folders(conf, &keys::LOCAL_DIRS, "local")?,
            log_dirs: folders(conf, &keys::LOG_DIRS, "logs")?,
            recovery_dir: folder(conf, &keys::RECOVERY_DIR, recovery_dir.trim(), "recovery")?,
            is_supervised: conf.get(&keys::SUPERVISED)?,
            capability: capability(conf)?,
            max_queued: conf.get(&keys::MAX_QUEUED)?,
            checks_memory: conf.get(&keys::CHECK_MEMORY)?,
            monitor_interval: conf.get(&keys::MONITOR_INTERVAL)?.max(SHORTEST_INTERVAL),
            grace: conf.get(&keys::GRACE)?,
            inherited: inherited(conf)?,
            admin_environment: (conf.get(&keys::ADMIN_ENVIRONMENT)?.iter().map(assignment))
                .collect::<Result<_, _>>()?,
            home: conf.get(&keys::HOME)?,
            stderr_tail_bytes: conf.get(&keys::STDERR_TAIL_BYTES)?.into(),
            disk_interval: conf.get(&keys::DISK_INTERVAL)?.max(SHORTEST_INTERVAL),
            disk_limits: Limits {
                min_free_mib: conf.get(&keys::MIN_FREE_MIB)?.into(),
                max_used_percent: conf.get(&keys::MAX_USED_PERCENT)?,
                min_healthy: conf.get(&keys::MIN_HEALTHY_DISKS)?,
            },
            aggregates_logs: conf.get(&logs::keys::ENABLED)?,
            local_retention: retention(&keys::LOCAL_RETENTION_SECS)?,
            retention: retention(&keys::RETENTION_SECS)?,
            shuffle_port: shuffle_port(conf)?,
            keeps_alive: conf.get(&keys::KEEP_ALIVE)?,
            keep_alive_time: Duration::from_secs(conf.get(&keys::KEEP_ALIVE_SECS)?.max(1).into()),
        })
    }
}

fn folder<T>(
    conf: &Configuration,
    key: &Key<T>,
    text: &str,
    usual: &str,
) -> Result<PathBuf, ConfError> {
    let path = howdah_fs::Path::new(text);
    let folder = match text {
        "" => howdah_conf::data_home().map(|home| home.join("yarn").join(usual)),
        _ if path.scheme().is_some() && !path.is_local() => None,
        _ => std::path::absolute(path.as_std()).ok(),
    };
    folder.ok_or_else(|| conf.reject(key, "a folder on this machine"))
}

fn folders(
    conf: &Configuration,
    key: &Key<Vec<String>>,
    usual: &str,
) -> Result<Vec<PathBuf>, ConfError> {
    match &conf.get(key)?[..] {
        [] => Ok(vec![folder(conf, key, "", usual)?]),
        texts => texts.iter().map(|text| folder(conf, key, text, usual)).collect(),
    }
}

fn capability(conf: &Configuration) -> Result<Resource, Error> {
    let amount = |key, machines: u64| match conf.get(key)? {
        -1 => Ok(i32::try_from(machines).unwrap_or(i32::MAX)),
        amount => (i32::try_from(amount).ok().filter(|amount| *amount > 0))
            .ok_or_else(|| conf.reject(key, "a whole number above 0, or -1")),
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let memory_mib = amount(&keys::MEMORY_MIB, (howdah_sys::memory_limit_bytes() >> 20) * 4 / 5)?;
    let mut capability = Resource::new(memory_mib.into(), amount(&keys::VCORES, cores as u64)?);
    for (key, text) in conf.entries()? {
        let Some(name) = key.strip_prefix(NAMED_RESOURCE) else { continue };
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        let units = Some(text.trim()[number.len()..].to_owned()).filter(|units| !units.is_empty());
        let Some(value) = number.trim().parse().ok().filter(|value| *value >= 0) else {
            return Err(Error::Amount { key, text });
        };
        let named = NamedResource { key: name.into(), value, units };
        capability.resource_value_map.push(named);
    }
    Ok(capability)
}

fn shuffle_port(conf: &Configuration) -> Result<Option<u16>, ConfError> {
    let services = conf.get(&keys::SERVICES)?;
    if services.iter().any(|name| name != shuffle::SERVICE) {
        let accepted = "mapreduce_shuffle or nothing, as Howdah cannot load services in Java";
        return Err(conf.reject(&keys::SERVICES, accepted));
    }
    let port = u16::try_from(conf.get(&keys::SHUFFLE_PORT)?)
        .map_err(|_| conf.reject(&keys::SHUFFLE_PORT, "a port from 0 to 65535"))?;
    Ok((!services.is_empty()).then_some(port))
}

fn inherited(conf: &Configuration) -> Result<Vec<(String, String)>, ConfError> {
    let conf_dir = conf.get_raw("howdah.conf.dir")?.filter(|folder| !folder.is_empty());
    let with_value = |name: String| {
        let own = std::env::var(&name).ok();
        let value = match &*name {
            "HADOOP_CONF_DIR" => {
                std::path::absolute(conf_dir.clone().or(own)?).ok()?.to_str()?.into()
            }
            "JAVA_HOME" => own.or_else(java_home)?,
            _ => own?,
        };
        Some((name, value))
    };
    Ok(conf.get(&keys::WHITELIST)?.into_iter().filter_map(with_value).collect())
}

/// Java's containers run `$JAVA_HOME/bin/java`, and many machines have Java only on the path.
fn java_home() -> Option<String> {
    let java = std::env::split_paths(&std::env::var_os("PATH")?)
        .find_map(|folder| folder.join("java").canonicalize().ok())?;
    Some(java.to_str()?.strip_suffix("/bin/java")?.into())
}
