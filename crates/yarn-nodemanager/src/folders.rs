//! Hadoop's layout of a local folder, and chores on this machine's files.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use howdah_yarn_protocol::proto::{ApplicationId, ContainerId};

pub const FILE_CACHE: &str = "filecache";
pub const USER_CACHE: &str = "usercache";
pub const APPLICATION_CACHE: &str = "appcache";
/// Files on their way into the cache, or out of it.
pub const TRANSIT: &str = "nmPrivate/transit";

/// A user's folder, within a local folder.
pub fn of_user(user: &str) -> PathBuf {
    Path::new(USER_CACHE).join(user)
}

/// An application's folder, within a local folder.
pub fn of_application(user: &str, id: ApplicationId) -> PathBuf {
    of_user(user).join(APPLICATION_CACHE).join(id.to_string())
}

/// A container's working folder, within a local folder.
pub fn of_container(user: &str, id: ContainerId) -> PathBuf {
    of_application(user, id.application()).join(id.to_string())
}

/// A container's folder, within a log folder.
pub fn of_logs(id: ContainerId) -> PathBuf {
    format!("{}/{id}", id.application()).into()
}

/// Whether it names one entry of a folder, and nothing beyond.
pub fn is_plain(name: &str) -> bool {
    Path::new(name).file_name() == Some(name.as_ref()) && name.len() < 256 && !name.contains('\0')
}

/// Adds the path to an error.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}

/// Makes a private folder, and those above it.
pub fn make(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(at(folder))
}

/// Makes an empty private file.
pub fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path).map_err(at(path))
}

pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create(path)?.write_all(bytes).map_err(at(path))
}

/// Tells absence from failure.
pub fn found<T>(path: &Path, result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some).map_err(at(path)),
    }
}

/// A folder's entries, in order. One that is absent has none.
pub fn try_list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = found(folder, fs::read_dir(folder))?.into_iter().flatten();
    let paths = entries.map(|entry| entry.map(|it| it.path()).map_err(at(folder)));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// For chores that can leave alone what cannot be read.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    try_list(folder).unwrap_or_default()
}

/// Those entries whose names are ids.
pub fn list_ids<Id: FromStr>(folder: &Path) -> io::Result<Vec<(Id, PathBuf)>> {
    let with_id = |path: PathBuf| Some((path.file_name()?.to_str()?.parse().ok()?, path));
    Ok(try_list(folder)?.into_iter().filter_map(with_id).collect())
}

/// Visits `root` and all below it, a folder before its entries. Links are not followed.
pub fn walk(
    root: &Path,
    mut visit: impl FnMut(&Path, &fs::Metadata) -> io::Result<()>,
) -> io::Result<()> {
    let mut waiting = vec![root.to_owned()];
    while let Some(path) = waiting.pop() {
        let metadata = fs::symlink_metadata(&path)?;
        visit(&path, &metadata)?;
        if metadata.is_dir() {
            waiting.extend(list(&path));
        }
    }
    Ok(())
}

/// Deletes a folder, even if a container has made parts of it read-only.
pub fn remove(folder: &Path) {
    let remove = || match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    };
    let unlock = |path: &Path, metadata: &fs::Metadata| {
        if metadata.is_dir() {
            fs::set_permissions(path, Permissions::from_mode(0o700))
        } else {
            Ok(())
        }
    };
    let removed = remove().or_else(|_| {
        let _ = walk(folder, unlock);
        remove()
    });
    if let Err(error) = removed {
        tracing::warn!("cannot delete {}: {error}", folder.display());
    }
}

/// Keeps other NodeManagers out of a folder for as long as the result lives.
pub fn claim(folder: &Path) -> io::Result<File> {
    let file = make(folder).and_then(|()| File::open(folder))?;
    // A process that is being started holds its parent's locks for a moment.
    for _ in 0..100 {
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
            locked => return Ok(locked.map(|()| file)?),
        }
    }
    Err(io::Error::new(io::ErrorKind::ResourceBusy, "another NodeManager uses it"))
}
