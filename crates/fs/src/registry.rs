//! From a path to its file system.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use howdah_conf::Configuration;

use crate::{FileSystem, FsError, Path, Result, keys};

type Opener = dyn Fn(&Configuration, &str) -> Result<Arc<dyn FileSystem>> + Send + Sync;

type Wrapper = fn(Arc<dyn FileSystem>) -> Arc<dyn FileSystem>;

/// A scheme's file systems, by authority.
struct Scheme {
    open: Box<Opener>,
    opened: Mutex<BTreeMap<String, Arc<dyn FileSystem>>>,
}

/// The file systems that a program knows. Clones share those that have been opened.
#[derive(Clone, Default)]
pub struct FileSystems {
    schemes: BTreeMap<String, Arc<Scheme>>,
    wrapper: Option<Wrapper>,
}

impl FileSystems {
    /// Serves all `scheme:` paths with `fs`.
    pub fn with(self, scheme: &str, fs: impl FileSystem + 'static) -> Self {
        let fs: Arc<dyn FileSystem> = Arc::new(fs);
        self.with_opener(scheme, move |_, _| Ok(fs.clone()))
    }

    /// Serves `scheme:` paths with a file system for each authority, which `open` makes when
    /// a path first needs it. A path with no authority takes that of `fs.defaultFS`, if that has
    /// the same scheme. Otherwise `open` is given an empty one.
    pub fn with_opener(
        mut self,
        scheme: &str,
        open: impl Fn(&Configuration, &str) -> Result<Arc<dyn FileSystem>> + Send + Sync + 'static,
    ) -> Self {
        let entry = Scheme { open: Box::new(open), opened: Mutex::default() };
        self.schemes.insert(scheme.into(), Arc::new(entry));
        self
    }

    /// Hands out each file system inside what `wrapper` makes of it.
    pub fn wrapped(self, wrapper: Wrapper) -> Self {
        Self { wrapper: Some(wrapper), ..self }
    }

    /// Finds the file system that `path` means, and makes the path absolute.
    pub fn resolve(
        &self,
        conf: &Configuration,
        path: &Path,
    ) -> Result<(Arc<dyn FileSystem>, Path)> {
        if path.as_std().is_empty() {
            return Err(FsError::BadPath {
                path: "\"\"".into(),
                reason: "the path is empty".into(),
            });
        }
        let default = match (path.scheme(), path.authority()) {
            (Some(scheme), authority) if scheme == "file" || !authority.is_empty() => None,
            _ => Some(default_fs(conf)?),
        };
        let default = default.filter(|default| [None, default.scheme()].contains(&path.scheme()));
        let origin = default.as_ref().unwrap_or(path);
        let Some(scheme) = origin.scheme().and_then(|scheme| self.schemes.get(scheme)) else {
            return Err(match path.scheme() {
                Some(scheme) => {
                    FsError::UnknownScheme { path: path.clone(), scheme: scheme.into() }
                }
                None => FsError::UnknownDefault { path: path.clone(), default: origin.clone() },
            });
        };
        let mut opened = scheme.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let fs = match opened.get(origin.authority()) {
            Some(fs) => fs.clone(),
            None => {
                let fs = (scheme.open)(conf, origin.authority())?;
                opened.entry(origin.authority().into()).or_insert(fs).clone()
            }
        };
        drop(opened);
        let path = fs.qualify(path)?;
        Ok((self.wrapper.unwrap_or(|fs| fs)(fs), path))
    }
}

fn default_fs(conf: &Configuration) -> Result<Path> {
    let default = conf.get(&keys::DEFAULT_FS)?;
    // "local" is the old spelling, which `-fs local` still uses.
    Ok(Path::new(if default == "local" { "file:/" } else { default.trim() }))
}

/// What to tell someone whose path, `typed`, is missing from a cluster but is on this machine.
pub fn local_hint(typed: &Path, resolved: &Path) -> Option<String> {
    if typed.scheme().is_some()
        || resolved.is_local()
        || typed.name().is_empty()
        || !typed.as_std().exists()
    {
        return None;
    }
    let quote = |path: &Path| {
        let text = path.as_std().to_string_lossy();
        match text.chars().all(|c| c.is_alphanumeric() || "/._-+=:,@%".contains(c)) {
            true => text.into_owned(),
            false => format!("'{}'", text.replace('\'', r"'\''")),
        }
    };
    let (source, folder) = (quote(typed), quote(&resolved.parent()?));
    Some(format!(
        "{source} is on this machine, but paths mean {}; copy it there with `howdah fs -mkdir -p {folder} && howdah fs -put {source} {folder}`, or use local files with `howdah --local …`",
        resolved.origin()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LocalFileSystem;

    #[test]
    fn each_authority_is_opened_once_and_only_when_used() {
        let opened = Arc::new(Mutex::new(Vec::new()));
        let log = opened.clone();
        let all = FileSystems::default().with_opener("hdfs", move |conf, authority| {
            log.lock().unwrap().push(authority.to_owned());
            Ok(Arc::new(LocalFileSystem::new(conf)?))
        });
        let mut conf = Configuration::new();
        conf.set(keys::DEFAULT_FS.name(), "hdfs://a:1");
        assert!(opened.lock().unwrap().is_empty());
        for path in ["x", "hdfs:///x", "hdfs://b/x", "hdfs://a:1/y", "hdfs://b/y"] {
            let _ = all.clone().resolve(&conf, &Path::new(path));
        }
        conf.set(keys::DEFAULT_FS.name(), "s3a://bucket");
        let _ = all.resolve(&conf, &Path::new("hdfs:///x"));
        assert_eq!(*opened.lock().unwrap(), ["a:1", "b", ""]);
        std::assert_matches!(
            all.resolve(&conf, &"x".into()).err(),
            Some(FsError::UnknownDefault { .. })
        );
    }

    #[test]
    fn a_path_that_is_only_local_gets_its_command() {
        let remote = Path::new("hdfs://nn/user/ann/Cargo.toml");
        let hint = local_hint(&"Cargo.toml".into(), &remote).unwrap();
        assert!(hint.contains("howdah fs -put Cargo.toml /user/ann`") && hint.contains("--local"));
        assert_eq!(local_hint(&"missing".into(), &remote), None);
        assert_eq!(local_hint(&"hdfs:/".into(), &remote), None);
    }
}
