//! Ids as Hadoop spells them.

use std::cmp::Ordering;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::proto::{ApplicationId, AttemptId, ContainerId, NodeId};

/// Text that is not the id that it should be.
#[derive(Debug)]
pub struct BadId {
    text: String,
    example: &'static str,
}

impl Display for BadId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not an id such as {}", self.text, self.example)
    }
}

impl std::error::Error for BadId {}

pub(crate) fn parse<T>(
    text: &str,
    example: &'static str,
    read: impl FnOnce(&[&str]) -> Option<T>,
) -> Result<T, BadId> {
    read(&Vec::from_iter(text.split('_'))).ok_or_else(|| BadId { text: text.into(), example })
}

pub(crate) fn application(cluster: &str, id: &str) -> Option<ApplicationId> {
    Some(ApplicationId { cluster_timestamp: cluster.parse().ok()?, id: id.parse().ok()? })
}

fn attempt(cluster: &str, id: &str, number: &str) -> Option<AttemptId> {
    Some(AttemptId { application_id: application(cluster, id)?, attempt_id: number.parse().ok()? })
}

impl ApplicationId {
    /// What follows `application_`, and `job_` in the id of its MapReduce job.
    pub fn suffix(&self) -> String {
        format!("{}_{:04}", self.cluster_timestamp, self.id)
    }

    /// The application of a job's id.
    pub fn of_job(text: &str) -> Result<Self, BadId> {
        parse(text, "job_1700000000000_0001", |parts| match parts {
            ["job", cluster, id] => application(cluster, id),
            _ => None,
        })
    }
}

/// From the oldest.
impl Ord for ApplicationId {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.cluster_timestamp, self.id).cmp(&(other.cluster_timestamp, other.id))
    }
}

impl PartialOrd for ApplicationId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Display for ApplicationId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("application_{}", self.suffix()))
    }
}

impl FromStr for ApplicationId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse(text, "application_1700000000000_0001", |parts| match parts {
            ["application", cluster, id] => application(cluster, id),
            _ => None,
        })
    }
}

impl Display for AttemptId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("appattempt_{}_{:06}", self.application_id.suffix(), self.attempt_id))
    }
}

impl FromStr for AttemptId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse(text, "appattempt_1700000000000_0001_000001", |parts| match parts {
            ["appattempt", cluster, id, number] => attempt(cluster, id, number),
            _ => None,
        })
    }
}

impl ContainerId {
    /// The ResourceManager's epoch stands above so many bits of `id`.
    pub const SERIAL_BITS: u32 = 40;

    /// The application that it belongs to.
    pub fn application(&self) -> ApplicationId {
        self.app_attempt_id.application_id
    }
}

impl Display for ContainerId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (epoch, serial) =
            (self.id >> Self::SERIAL_BITS, self.id & ((1 << Self::SERIAL_BITS) - 1));
        let epoch = if epoch == 0 { String::new() } else { format!("e{epoch:02}_") };
        let (application, attempt) = (self.application().suffix(), self.app_attempt_id.attempt_id);
        f.pad(&format!("container_{epoch}{application}_{attempt:02}_{serial:06}"))
    }
}

impl FromStr for ContainerId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse(text, "container_1700000000000_0001_01_000001", |parts| {
            let ["container", epoch @ .., cluster, id, number, serial] = parts else { return None };
            let epoch: i64 = match epoch {
                [] => 0,
                [epoch] => epoch.strip_prefix('e')?.parse().ok()?,
                _ => return None,
            };
            Some(Self {
                app_attempt_id: attempt(cluster, id, number)?,
                id: epoch << Self::SERIAL_BITS | serial.parse::<i64>().ok()?,
            })
        })
    }
}

/// `host:port`, where the node takes calls.
impl Display for NodeId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.host, self.port))
    }
}

impl FromStr for NodeId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse(text, "host:8041", |_| {
            let (host, port) = text.rsplit_once(':')?;
            Some(Self { host: host.into(), port: port.parse::<u16>().ok()?.into() })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip<T: FromStr<Err = BadId> + Display>(text: &str) {
        assert_eq!(text.parse::<T>().unwrap().to_string(), text);
        assert!(format!("{text}_x").parse::<T>().is_err());
    }

    #[test]
    fn ids_are_spelled_as_in_hadoop() {
        round_trip::<ApplicationId>("application_17_0001");
        round_trip::<AttemptId>("appattempt_17_12345_000002");
        round_trip::<ContainerId>("container_17_0001_01_000003");
        round_trip::<ContainerId>("container_e02_17_0001_01_000003");
        round_trip::<NodeId>("a_b:1");
        let of_job = |text| ApplicationId::of_job(text).unwrap();
        assert!(of_job("job_1_0009") < of_job("job_2_0001"));
    }
}
