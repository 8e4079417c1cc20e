//! Safe mode: no change is made to the namespace, and no replica is copied or deleted.

use std::time::Duration;

use crate::blocks::{BlockManager, Time};
use crate::namespace::Namespace;
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SafeMode {
    /// DataNodes are still reporting. It holds the time at which enough had.
    Starting(Option<Time>),
    Manual,
    /// DataNodes have blocks that are newer than the namespace, which must be an old copy.
    Outdated,
    Off,
}

/// Rounded down, as in Hadoop, so that one lost block does not keep a small cluster from writing.
fn needed_blocks(settings: &Settings, namespace: &Namespace) -> u64 {
    (namespace.blocks.closed_len() as f64 * settings.safe_mode_threshold) as u64
}

impl SafeMode {
    /// Only a leader knows that its namespace is the latest.
    pub fn next(
        self,
        settings: &Settings,
        namespace: &Namespace,
        blocks: &BlockManager,
        now: Time,
        leads: bool,
    ) -> Self {
        let reported = blocks.reported_blocks();
        match self {
            _ if leads && blocks.future_blocks() > 0 => Self::Outdated,
            Self::Outdated => Self::Starting(None),
            Self::Starting(_)
                if !namespace.is_formatted() || reported < needed_blocks(settings, namespace) =>
            {
                Self::Starting(None)
            }
            Self::Starting(_) if blocks.nodes.live().count() < settings.safe_mode_nodes => {
                Self::Starting(None)
            }
            Self::Starting(since) => {
                let waited = since.map_or(Duration::ZERO, |since| now - since)
                    >= settings.safe_mode_extension;
                if waited || reported == namespace.blocks.closed_len() {
                    Self::Off
                } else {
                    Self::Starting(since.or(Some(now)))
                }
            }
            // A new member leaves it before it has heard of the blocks that there are.
            Self::Off if !leads && reported == 0 && namespace.blocks.closed_len() > 0 => {
                Self::Starting(None)
            }
            same => same,
        }
    }

    /// Why it is on, and what ends it.
    pub fn explain(
        self,
        settings: &Settings,
        namespace: &Namespace,
        blocks: &BlockManager,
    ) -> String {
        match self {
            Self::Starting(_) => format!(
                "{} DataNodes have reported {} of {} blocks, and {} are needed. Safe mode ends by itself soon after that. \
                 If they are lost for good, run `hdfs dfsadmin -safemode leave`.",
                blocks.nodes.live().count(),
                blocks.reported_blocks(),
                namespace.blocks.closed_len(),
                needed_blocks(settings, namespace),
            ),
            Self::Manual => "It was turned on manually. Use \"hdfs dfsadmin -safemode leave\" to turn safe mode off.".into(),
            Self::Outdated => format!(
                "DataNodes hold {} blocks that are newer than this namespace, so the NameNode's folder is an old copy or a backup. \
                 Start it on the latest one; or, to have those blocks deleted, run `hdfs dfsadmin -safemode forceExit`.",
                blocks.future_blocks()
            ),
            Self::Off => String::new(),
        }
    }
}
