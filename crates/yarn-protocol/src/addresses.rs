//! Where the ResourceManagers are.

use howdah_conf::{ConfError, Configuration};

use crate::keys;

/// One of a ResourceManager's ports, with its usual number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Port {
    Scheduler = 8030,
    Tracker = 8031,
    Client = 8032,
    Admin = 8033,
    Web = 8088,
}

impl Port {
    /// The key that moves it.
    pub fn key(self) -> &'static howdah_conf::Key<String> {
        match self {
            Self::Scheduler => &keys::SCHEDULER_ADDRESS,
            Self::Tracker => &keys::TRACKER_ADDRESS,
            Self::Client => &keys::CLIENT_ADDRESS,
            Self::Admin => &keys::ADMIN_ADDRESS,
            Self::Web => &keys::WEB_ADDRESS,
        }
    }
}

/// The id of each ResourceManager, with its address for that port. A lone one is `rm1`.
pub fn managers(conf: &Configuration, port: Port) -> Result<Vec<(String, String)>, ConfError> {
    let ids =
        if conf.get(&keys::HA_ENABLED)? { conf.get(&keys::HA_IDS)? } else { vec!["rm1".into()] };
    Ok(ids.into_iter().zip(manager_addresses(conf, port)?).collect())
}

/// That port of each ResourceManager, as `host:port`. There is at least one.
pub fn manager_addresses(conf: &Configuration, port: Port) -> Result<Vec<String>, ConfError> {
    let complete = |address: &str| match address.trim() {
        address if address.contains(':') => address.into(),
        host => format!("{host}:{}", port as u16),
    };
    if !conf.get(&keys::HA_ENABLED)? {
        let address = Some(conf.get(port.key())?).filter(|address| !address.trim().is_empty());
        return Ok(vec![complete(&address.map_or_else(|| conf.get(&keys::HOST), Ok)?)]);
    }
    let (ids, host) = (conf.get(&keys::HA_IDS)?, keys::HOST.name());
    let unknown = || conf.reject(&keys::HA_IDS, &format!("ids that each have a {host}.ID"));
    let of = |id: &String| {
        let own = |key: &str| conf.get_raw(&format!("{key}.{id}"));
        Ok(complete(&own(port.key().name())?.or(own(host)?).ok_or_else(unknown)?))
    };
    if ids.is_empty() { Err(unknown()) } else { ids.iter().map(of).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_follow_hosts_and_ids() {
        let mut conf = Configuration::new();
        conf.set("yarn.resourcemanager.hostname", "a");
        assert_eq!(manager_addresses(&conf, Port::Client).unwrap(), ["a:8032"]);
        conf.set("yarn.resourcemanager.ha.enabled", true);
        conf.set("yarn.resourcemanager.ha.rm-ids", "x, y");
        conf.set("yarn.resourcemanager.hostname.x", "b");
        assert!(manager_addresses(&conf, Port::Scheduler).is_err());
        conf.set("yarn.resourcemanager.scheduler.address.y", "c:1");
        assert_eq!(manager_addresses(&conf, Port::Scheduler).unwrap(), ["b:8030", "c:1"]);
    }
}
