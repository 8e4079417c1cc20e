//! What a command works with. Its calls block, as those of a file system do.

use std::time::Duration;

use howdah_conf::Configuration;
use howdah_fs::FileSystems;
use howdah_rpc::Request;
use howdah_yarn_client::{Client, Port};
use howdah_yarn_protocol::exceptions::APPLICATION_NOT_FOUND;
use howdah_yarn_protocol::proto::*;
use tokio::runtime::Runtime;

use crate::{Result, Screen};

/// How long to wait before asking again whether something has happened.
pub(crate) const POLL: Duration = Duration::from_millis(100);

pub(crate) struct Session<'a> {
    pub conf: &'a Configuration,
    pub file_systems: &'a FileSystems,
    pub screen: Screen<'a>,
    pub client: Client,
    pub runtime: Runtime,
}

impl<'a> Session<'a> {
    pub fn new(
        conf: &'a Configuration,
        file_systems: &'a FileSystems,
        screen: Screen<'a>,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { conf, file_systems, screen, client: Client::new(conf, Port::Client)?, runtime })
    }

    /// Calls the ResourceManager.
    pub fn call<R: Request>(&self, request: R) -> howdah_yarn_client::Result<R::Response> {
        self.runtime.block_on(self.client.call(&request))
    }

    /// `None` if the ResourceManager does not know it.
    pub fn application(&self, application_id: ApplicationId) -> Result<Option<ApplicationReport>> {
        match self.call(GetApplicationReport { application_id }) {
            Err(error) if error.is(APPLICATION_NOT_FOUND) => Ok(None),
            reply => Ok(Some(reply?.application_report)),
        }
    }

    /// Those in any of `states`, or all if there are none.
    pub fn nodes(&self, states: &[NodeState]) -> Result<Vec<NodeReport>> {
        let node_states = states.iter().map(|&state| state.into()).collect();
        Ok(self.call(GetClusterNodes { node_states })?.node_reports)
    }

    /// A queue with all those below it, or `None` if there is no such queue.
    pub fn queue(&self, name: &str) -> Result<Option<QueueReport>> {
        let (queue_name, include_applications) = (name.into(), false);
        let request = GetQueueInfo {
            queue_name,
            include_applications,
            include_child_queues: true,
            recursive: true,
        };
        Ok(self.call(request)?.queue_info)
    }

    /// Returns once the application is dead.
    pub fn kill(&self, application_id: ApplicationId) -> Result {
        let request = || ForceKillApplication { application_id, diagnostics: None };
        while !self.call(request())?.is_kill_completed {
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

pub(crate) fn has_ended(report: &ApplicationReport) -> bool {
    use ApplicationState::*;
    matches!(report.yarn_application_state(), Finished | Failed | Killed)
}
