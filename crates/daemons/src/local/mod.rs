//! A whole cluster in one folder: `up`, `status` and `down`.
//!
//! ```text
//! conf/         for daemons and clients. `up` adds what is missing, and changes nothing
//! nn1/, nn2/…   each NameNode's copy of the namespace
//! dn1/, dn2/…   each DataNode's blocks
//! rm1/, rm2/…   what each ResourceManager remembers
//! nm1/, nm2/…   each NodeManager's containers, their logs, and what it remembers
//! ports.json    the ports of each DataNode and NodeManager
//! logs/, pids/
//! lock          held by `up` and `down`
//! ```

mod down;
mod groups;
mod members;
mod neighbours;
mod ports;
mod readiness;
mod share;
mod site;
mod site_of_groups;
mod status;
mod up;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use howdah_conf::Configuration;

pub use status::Status;

use crate::{Error, Result, keys};

const HOST: &str = "127.0.0.1";

/// The folder of a cluster on this machine, which need not exist yet.
pub struct LocalCluster {
    dir: PathBuf,
}

impl LocalCluster {
    /// With no `dir`, the default one, which commands use when they are given no configuration.
    pub fn new(dir: Option<&Path>) -> Result<Self> {
        let dir = match dir {
            Some(dir) => std::path::absolute(dir).map_err(Error::io("find", dir))?,
            None => default_dir().ok_or_else(|| Error::new("this user has no home; give --dir"))?,
        };
        let is_odd = |c: char| c.is_control() || ",$".contains(c);
        if dir.to_str().is_none_or(|text| text.contains(is_odd) || text.ends_with(' ')) {
            return Err(Error::new(format!(
                "{dir:?} cannot stand in a configuration file; give a --dir with no comma or dollar sign"
            )));
        }
        Ok(Self { dir })
    }

    /// Its configuration folder.
    pub fn conf_dir(&self) -> PathBuf {
        self.dir.join("conf")
    }

    fn lock(&self) -> Result<File> {
        let path = self.dir.join("lock");
        let file = crate::log::open(&path).map_err(Error::io("lock", &path))?;
        file.lock().map_err(Error::io("lock", &path))?;
        Ok(file)
    }

    fn load(&self) -> Result<Configuration> {
        let mut conf = Configuration::from_dir(&self.conf_dir())?;
        conf.set(keys::CONF_DIR.name(), self.conf_dir().display());
        Ok(conf)
    }

    fn path(&self, name: &str) -> String {
        self.dir.join(name).display().to_string()
    }
}

/// `howdah::load_configuration` looks for `conf` in this.
fn default_dir() -> Option<PathBuf> {
    Some(howdah_conf::data_home()?.join("cluster"))
}

fn read_if_there(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(Error::io("read", path)),
    }
}

/// After a power cut the file has its old text or its new one. It keeps its mode, and a link to it stays one.
fn replace(path: &Path, text: &str) -> Result {
    let path = &path.canonicalize().unwrap_or(path.into());
    let draft = path.with_added_extension("new");
    let write = || {
        let mut file = File::create(&draft)?;
        if let Ok(old) = path.metadata() {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
        fs::rename(&draft, path)
    };
    write().map_err(Error::io("write", path))
}
