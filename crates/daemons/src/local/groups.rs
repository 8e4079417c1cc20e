//! The two groups of masters: who is in them, and bringing them into line with the configuration.

use howdah_conf::Configuration;
use howdah_ha::Masters;
use howdah_hdfs_protocol::NameService;
use howdah_yarn_protocol::{Port, managers};

use super::readiness::Clients;
use crate::{Error, Result, Role};

pub(super) const ROLES: [Role; 2] = [Role::NameNode, Role::ResourceManager];

/// The id of each configured master of a role, and where operators call it.
pub(super) fn addresses(conf: &Configuration, role: Role) -> Result<Vec<(String, String)>> {
    Ok(match role {
        Role::NameNode => NameService::own(conf)?.addresses(),
        _ => managers(conf, Port::Admin)?,
    })
}

impl Clients {
    pub fn masters(&self, conf: &Configuration, role: Role) -> Result<Masters> {
        Ok(Masters::new(&self.yarn.to(""), addresses(conf, role)?))
    }

    /// Waits for a leader, and has it take in the configured members that it lacks.
    pub async fn complete_group(&self, conf: &Configuration, role: Role) -> Result {
        let (masters, wanted) = (self.masters(conf, role)?, addresses(conf, role)?);
        let failed = |cause| Error::new(format!("the {}s are not ready: {cause}", role.name()));
        if wanted.len() == 1 {
            return Ok(());
        }
        let members = masters.list().await.map_err(failed)?;
        let is_in = |(id, _): &(String, String)| {
            let mut working = members.iter().filter(|it| it.behind_entries.is_some());
            working.any(|member| member.name == *id && !member.is_joining())
        };
        if members.len() != wanted.len() || !wanted.iter().all(is_in) {
            masters.refresh().await.map_err(failed)?;
        }
        Ok(())
    }
}
