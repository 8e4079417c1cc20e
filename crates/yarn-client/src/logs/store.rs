//! Where aggregated logs are: `ROOT/USER/bucket-logs-tfile/NNNN/APPLICATION/HOST_PORT`.

use std::io::{self, BufWriter, Read};
use std::sync::Arc;
use std::time::SystemTime;

use howdah_conf::Configuration;
use howdah_fs::{
    CreateOptions, ErrorKind, FileStatus, FileSystem, FileSystems, FileWriter, FsError, Mode, Path,
    Result,
};
use howdah_yarn_protocol::proto::{ApplicationId, NodeId};

use super::{Log, Writer, keys};

const UNFINISHED: &str = ".tmp";

/// The aggregated logs of a cluster.
pub struct Store {
    fs: Arc<dyn FileSystem>,
    root: Path,
    suffix: String,
    compress: bool,
}

impl Store {
    /// Reads its settings from `conf`.
    pub fn new(conf: &Configuration, file_systems: &FileSystems) -> Result<Self> {
        let (fs, root) = file_systems.resolve(conf, &Path::new(conf.get(&keys::ROOT)?.trim()))?;
        let compress = conf.get(&keys::COMPRESSION)?.trim() != "none";
        Ok(Self { fs, root, suffix: conf.get(&keys::SUFFIX)?.trim().into(), compress })
    }

    fn buckets(&self, user_folder: &Path) -> Path {
        user_folder.join(format!("bucket-{}-tfile", self.suffix))
    }

    /// The folder of an application that `user` submitted.
    pub fn folder(&self, user: &str, application: ApplicationId) -> Path {
        let buckets = self.buckets(&self.root.join(user));
        buckets.join(format!("{:04}/{application}", application.id % 10_000))
    }

    /// A folder that is missing is empty.
    fn list(&self, folder: &Path) -> Result<Vec<FileStatus>> {
        match self.fs.list(folder) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(Vec::new())
            }
            listed => listed,
        }
    }

    /// The finished files of an application. Each is named for its node, as `HOST_PORT`, with a
    /// time after that if the node has several. With no `user`, every readable user's are sought.
    pub fn files(&self, user: Option<&str>, application: ApplicationId) -> Result<Vec<FileStatus>> {
        let Some(user) = user else {
            for folder in self.list(&self.root)? {
                match self.files(Some(&folder.path.name().to_string_lossy()), application) {
                    Ok(files) if files.is_empty() => {}
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                    found => return found,
                }
            }
            return Ok(Vec::new());
        };
        let mut files = self.list(&self.folder(user, application))?;
        // Before version 3.3, Hadoop had no buckets.
        let older = self.root.join(user).join(&self.suffix).join(application.to_string());
        files.extend(self.list(&older)?);
        files.retain(|file| {
            let name = file.path.name().to_string_lossy();
            file.is_file() && !name.ends_with(UNFINISHED) && !name.starts_with('.')
        });
        Ok(files)
    }

    /// Gives `visit` each log of one of the [`files`](Self::files), with its bytes.
    pub fn read(
        &self,
        file: &FileStatus,
        visit: impl FnMut(&Log, &mut dyn Read) -> io::Result<()>,
    ) -> Result<()> {
        super::read(self.fs.open(&file.path)?, visit).map_err(FsError::io("read", &file.path))
    }

    /// Writes a node's file, which appears whole and durably, or not at all.
    pub fn write(
        &self,
        user: &str,
        application: ApplicationId,
        node: &NodeId,
        fill: impl FnOnce(&mut Writer<BufWriter<Box<dyn FileWriter>>>) -> io::Result<()>,
    ) -> Result<()> {
        let (folder, name) = (self.folder(user, application), node.to_string().replace(':', "_"));
        self.make(&self.root, Mode(0o1777))?;
        self.make(&self.root.join(user), Mode(0o770))?;
        self.fs.mkdirs(&folder)?;
        let unfinished = folder.join(format!("{name}{UNFINISHED}"));
        let options =
            CreateOptions { overwrite: true, mode: Some(Mode(0o640)), ..Default::default() };
        let file = BufWriter::new(self.fs.create_with(&unfinished, &options)?);
        let written = Writer::new(file, user, self.compress).and_then(|mut writer| {
            fill(&mut writer)?;
            writer.finish()?.into_inner()?.close()
        });
        let named = written.map_err(FsError::io("write", &unfinished)).and_then(|()| {
            match self.fs.rename(&unfinished, &folder.join(&name)) {
                // The node left and came back while the application ran.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
                    self.fs.rename(&unfinished, &folder.join(format!("{name}_{now_ms}")))
                }
                renamed => renamed,
            }
        });
        named.inspect_err(|_| drop(self.fs.delete(&unfinished, false)))?;
        self.fs.sync(&folder)
    }

    fn make(&self, folder: &Path, mode: Mode) -> Result<()> {
        if self.fs.status(folder)?.is_some() {
            return Ok(());
        }
        self.fs.mkdirs(folder)?;
        match self.fs.set_mode(folder, mode) {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
            set => set,
        }
    }

    /// Deletes the folders of `user`'s applications in which nothing has changed since `time_ms`.
    pub fn delete_older(&self, user: &str, time_ms: i64) -> Result<()> {
        for bucket in self.list(&self.buckets(&self.root.join(user)))? {
            for folder in self.list(&bucket.path)? {
                let is_old = |status: &FileStatus| status.modified_ms < time_ms;
                if folder.path.name().to_string_lossy().parse::<ApplicationId>().is_ok()
                    && is_old(&folder)
                    && self.list(&folder.path)?.iter().all(is_old)
                {
                    self.fs.delete_folder(&folder.path)?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use howdah_fs::LocalFileSystem;

    use super::*;

    #[test]
    fn files_appear_whole_where_hadoop_seeks_them_and_expire() {
        let (root, mut conf) = (tempfile::tempdir().unwrap(), Configuration::new());
        conf.set(keys::ROOT.name(), root.path().join("logs").display());
        let local = FileSystems::default().with("file", LocalFileSystem::new(&conf).unwrap());
        let store = Store::new(&conf, &local).unwrap();
        let (id, node) = ("application_7_10002".parse().unwrap(), "a:1".parse().unwrap());
        assert!(store.files(None, id).unwrap().is_empty());

        let write = |length_bytes| {
            let log = Ok(("stdout".into(), length_bytes, &b"hi"[..]));
            store.write("ada", id, &node, |writer| writer.add("c1", [log]))
        };
        let folder = root.path().join("logs/ada/bucket-logs-tfile/0002/application_7_10002");
        assert!(write(3).is_err());
        assert_eq!(folder.read_dir().unwrap().count(), 0);
        write(2).unwrap();
        write(1).unwrap();
        assert!(folder.join("a_1").exists());
        let mut text = String::new();
        for file in store.files(None, id).unwrap() {
            store.read(&file, |_, bytes| bytes.read_to_string(&mut text).map(drop)).unwrap();
        }
        assert_eq!(text, "hih");

        store.delete_older("ada", 1).unwrap();
        assert!(folder.exists());
        store.delete_older("ada", i64::MAX).unwrap();
        assert!(!folder.exists());
    }
}
