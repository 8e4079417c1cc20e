//! The settings that hold from one start to the next.

use std::path::Path;
use std::time::Duration;

use howdah_conf::{ConfError, Configuration, Value};
use howdah_yarn_protocol::proto::ResourceType;

use crate::keys;
use crate::scheduler::Millis;
use crate::size::{KINDS, Kinds, MOST, Size, thousandths};

#[derive(Clone)]
pub(crate) struct Settings {
    pub kinds: Kinds,
    pub smallest: Size,
    pub largest: Size,
    pub counts_cores: bool,
    /// `None` if nothing is preempted.
    pub grace: Option<Millis>,
    pub grants_opportunistic: bool,
    pub max_priority: i32,
    pub attempts: usize,
    pub max_attempts: usize,
    pub master_expiry: Millis,
    pub node_expiry: Millis,
    pub start_expiry: Millis,
    pub heartbeat: Millis,
    pub recovery_wait: Millis,
    pub history: usize,
    pub decommission_seconds: i64,
    pub owner: String,
    /// Whether the listeners admit others than the owner.
    pub trusts_network: bool,
}

/// The configuration, with these files of its folder read again over it.
pub(crate) fn with_files(conf: &Configuration, names: &[&str]) -> Result<Configuration, ConfError> {
    let (folder, mut conf) = (conf.get_raw("howdah.conf.dir")?.unwrap_or_default(), conf.clone());
    for file in names.iter().map(|name| Path::new(folder.trim()).join(name)) {
        if !folder.trim().is_empty() && file.symlink_metadata().is_ok() {
            conf.add_resource(&file)?;
        }
    }
    Ok(conf)
}

impl Settings {
    pub fn new(conf: &Configuration, owner: String) -> Result<Self, ConfError> {
        let millis =
            |key| conf.get::<Duration>(key).map(|it| it.as_millis().min(1 << 50) as Millis);
        let least = |key| conf.get::<std::num::NonZeroUsize>(key).map(|it| it.get().min(1 << 30));
        let most = |key| conf.get::<u32>(key).map(|it| if it == 0 { MOST } else { it.into() });
        let smallest = Size::new(least(&keys::MIN_MEMORY)? as i64, least(&keys::MIN_CORES)? as i64);
        let (kinds, named_limits) = kinds(conf)?;
        let largest =
            named_limits.with(0, most(&keys::MAX_MEMORY)?).with(1, most(&keys::MAX_CORES)?);
        for (kind, key) in [&keys::MAX_MEMORY, &keys::MAX_CORES].into_iter().enumerate() {
            if largest.0[kind] < smallest.0[kind] {
                return Err(conf.reject(key, "0, or at least the minimum allocation"));
            }
        }
        let (attempts, max_attempts) = (least(&keys::ATTEMPTS)?, conf.get(&keys::MAX_ATTEMPTS)?);
        if !conf.get(&keys::SCHEDULER)?.trim().ends_with("CapacityScheduler") {
            let accepted = "no value; describe the queues in capacity-scheduler.xml, where fair order is the default";
            return Err(conf.reject(&keys::SCHEDULER, accepted));
        }
        let node_expiry = millis(&keys::NODE_EXPIRY)?;
        Ok(Self {
            kinds,
            smallest,
            largest,
            counts_cores: !conf.get(&keys::CALCULATOR)?.contains("DefaultResourceCalculator"),
            grace: conf.get(&keys::PREEMPTION)?.then_some(millis(&keys::PREEMPTION_GRACE)?),
            grants_opportunistic: conf.get(&keys::OPPORTUNISTIC)?,
            max_priority: conf.get(&keys::MAX_PRIORITY)?.try_into().unwrap_or(i32::MAX),
            attempts,
            max_attempts: if max_attempts == 0 { attempts } else { max_attempts },
            master_expiry: millis(&keys::MASTER_EXPIRY)?,
            node_expiry,
            start_expiry: millis(&keys::START_EXPIRY)?,
            heartbeat: millis(&keys::HEARTBEAT)?.min(node_expiry / 3).clamp(1, 3_600_000),
            recovery_wait: millis(&keys::RECOVERY_WAIT)?,
            history: least(&keys::HISTORY)?,
            decommission_seconds: conf.get(&keys::DECOMMISSION_SECONDS)?,
            owner,
            trusts_network: conf.get(&howdah_security::keys::TRUST_NETWORK)?,
        })
    }
}

/// The resources, and the most of each named one that a container may have.
fn kinds(conf: &Configuration) -> Result<(Kinds, Size), ConfError> {
    let kind = |name: &str, units: &str| ResourceType {
        name: name.into(),
        units: units.into(),
        r#type: 0,
    };
    let (mut kinds, mut limits) =
        (vec![kind("memory-mb", "Mi"), kind("vcores", "")], Size::UNLIMITED);
    let refusal = |accepted: &str| conf.reject(&keys::RESOURCE_TYPES, accepted);
    for name in conf.get(&keys::RESOURCE_TYPES)? {
        if kinds.len() == KINDS || kinds.iter().any(|other| other.name == name) {
            return Err(refusal("up to six different names, other than memory-mb and vcores"));
        }
        let own = |key: &str| conf.get_raw(&format!("yarn.resource-types.{name}.{key}"));
        let units = own("units")?.unwrap_or_default();
        if thousandths(units.trim()).is_none() {
            return Err(refusal(&format!("the units of {name} to be one such as k, M, Mi or Gi")));
        }
        if let Some(text) = own("maximum-allocation")? {
            let limit = u64::parse(&text)
                .ok_or_else(|| refusal(&format!("a whole maximum-allocation of {name}")))?;
            limits.0[kinds.len()] = limit.min(MOST as u64) as i64;
        }
        kinds.push(kind(&name, units.trim()));
    }
    Ok((Kinds(kinds), limits))
}
