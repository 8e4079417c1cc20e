//! What an operator does to the folder of a NameNode that is not running.

use std::sync::Arc;

use howdah_conf::Configuration;
use howdah_consensus::{Folder, Salvage};

use super::machine::Machine;
use super::{Error, own_member};
use crate::settings::{Settings, name_dir};

/// Prepares the configured folder. One that holds anything is refused.
pub fn format(conf: &Configuration) -> Result<(), Error> {
    own_member(conf)?;
    Ok(howdah_consensus::format(&*Folder::lock(&name_dir(conf)?)?)?)
}

/// Whether the configured folder has been prepared. It must not be in use.
pub fn is_formatted(conf: &Configuration) -> Result<bool, Error> {
    let path = name_dir(conf)?;
    Ok(path.exists() && howdah_consensus::is_formatted(&*Folder::lock(&path)?)?)
}

/// The configured folder, to restore a backup into or to make a new group of.
pub fn salvage(conf: &Configuration) -> Result<Salvage, Error> {
    let machine = Arc::new(Machine::new(Arc::new(Settings::new(conf)?), 0));
    Ok(Salvage::new(Folder::lock(&name_dir(conf)?)?, own_member(conf)?.id, machine))
}
