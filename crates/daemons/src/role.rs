//! The table of daemons.

use std::time::Duration;

use howdah_conf::{Bytes, Key};

/// One of Hadoop's commands that has daemons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tool {
    Hdfs,
    Yarn,
    Mapred,
}

impl Tool {
    /// The one that is typed so.
    pub fn named(word: &str) -> Option<Self> {
        [Self::Hdfs, Self::Yarn, Self::Mapred].into_iter().find(|tool| tool.name() == word)
    }

    /// As it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hdfs => "hdfs",
            Self::Yarn => "yarn",
            Self::Mapred => "mapred",
        }
    }
}

/// What a daemon does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Role {
    NameNode,
    DataNode,
    ResourceManager,
    NodeManager,
    HistoryServer,
}

pub(crate) struct Facts {
    role: Role,
    tool: Tool,
    name: &'static str,
    /// The key of its memory budget. Without one, limits on what it holds bound its memory.
    pub memory: Option<&'static Key<Bytes>>,
}

const TABLE: [Facts; 5] = [
    Facts {
        role: Role::NameNode,
        tool: Tool::Hdfs,
        name: "namenode",
        memory: Some(&howdah_hdfs_namenode::keys::MEMORY),
    },
    Facts {
        role: Role::DataNode,
        tool: Tool::Hdfs,
        name: "datanode",
        memory: Some(&howdah_hdfs_datanode::keys::MEMORY),
    },
    Facts { role: Role::ResourceManager, tool: Tool::Yarn, name: "resourcemanager", memory: None },
    Facts { role: Role::NodeManager, tool: Tool::Yarn, name: "nodemanager", memory: None },
    Facts { role: Role::HistoryServer, tool: Tool::Mapred, name: "historyserver", memory: None },
];

impl Role {
    /// The one that `tool` starts by this subcommand.
    pub fn named(tool: Tool, command: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.tool == tool && row.name == command).map(|row| row.role)
    }

    /// Its subcommand.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// The command that it is a subcommand of.
    pub fn tool(self) -> Tool {
        self.facts().tool
    }

    /// Whether it is a member of a replicated group.
    pub fn is_master(self) -> bool {
        matches!(self, Self::NameNode | Self::ResourceManager)
    }

    /// From SIGTERM to SIGKILL. A NodeManager first ends its containers and gathers their logs.
    pub(crate) fn stop_time(self) -> Duration {
        Duration::from_secs(if self == Self::NodeManager { 15 } else { 5 })
    }

    pub(crate) fn facts(self) -> &'static Facts {
        TABLE.iter().find(|row| row.role == self).expect("every role has a row")
    }
}
