//! The ways back from the loss of a group's majority. Each gives what to tell the user.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use howdah_consensus::Salvage;

use crate::{Daemon, Error, Result, Role};

impl Daemon {
    /// Makes this master's empty folder a group of one, with the state of a backup.
    pub fn restore(&self, backup: &Path) -> Result<String> {
        let mut file = File::open(backup).map_err(Error::io("read", backup))?;
        let salvage = self.salvage()?;
        let said = self.what_next(&salvage);
        salvage.restore(&mut file, now_secs())?;
        Ok(said)
    }

    /// Makes this stopped master a group of one, with all that it has.
    pub fn force_new_group(&self) -> Result<String> {
        let salvage = self.salvage()?;
        let said = self.what_next(&salvage);
        salvage.force_new_group(now_secs())?;
        Ok(said)
    }

    /// How far this stopped master's log goes.
    pub fn last_entry(&self) -> Result<String> {
        let (term, index) = self.salvage()?.last_entry()?;
        Ok(format!("term {term}, entry {index}"))
    }

    fn salvage(&self) -> Result<Salvage> {
        Ok(match self.role {
            Role::NameNode => howdah_hdfs_namenode::salvage(&self.conf)?,
            _ => howdah_yarn_resourcemanager::salvage(&self.conf)?,
        })
    }

    fn what_next(&self, salvage: &Salvage) -> String {
        let admin = if self.role == Role::NameNode { "hdfs haadmin" } else { "yarn rmadmin" };
        format!(
            "{} is now a group of one. If it had other members, stop them and move their folders away.\n\
             Then start them all, and run `{admin} -refreshMembers`; `howdah up` does both.",
            salvage.path().display()
        )
    }
}

fn now_secs() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
