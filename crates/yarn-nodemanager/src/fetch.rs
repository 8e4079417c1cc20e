//! Copying one resource from a file system to this machine.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use howdah_formats::archive::{self, Archive};
use howdah_fs::{FileKind, FileStatus, FileSystem};
use howdah_yarn_protocol::proto::{LocalResource, LocalResourceType};

use crate::folders;

const MAX_DEPTH: usize = 256;

/// Makes `target` a copy of `source`, unpacked as the resource asks.
pub fn fetch(
    fs: &dyn FileSystem,
    source: &howdah_fs::Path,
    resource: &LocalResource,
    target: &Path,
) -> io::Result<()> {
    let status = unchanged(fs, source, resource)?;
    let name = source.name().to_string_lossy();
    match (resource.r#type(), Archive::from_file_name(&name).filter(|_| status.is_file())) {
        (LocalResourceType::File, _) | (_, None) => copy(fs, &status, target, 0)?,
        (LocalResourceType::Pattern, _) if name.to_lowercase().ends_with(".jar") => {
            let pattern = format!("^(?:{})$", resource.pattern.as_deref().unwrap_or(".*"));
            let pattern = fancy_regex::Regex::new(&pattern)
                .map_err(|error| io::Error::other(format!("its pattern is wrong: {error}")))?;
            let jar = target.join(&*name);
            fs::create_dir(target)?;
            copy(fs, &status, &jar, 0)?;
            let wanted = |entry: &str| entry != name && pattern.is_match(entry).unwrap_or(false);
            archive::unzip_some(File::open(jar)?, target, wanted)?;
        }
        (_, Some(archive)) => archive.unpack(fs.open(source)?, target)?,
    }
    unchanged(fs, source, resource)?;
    // Containers share it, so none should change it, and any file may be a program.
    folders::walk(target, |path, metadata| match metadata.file_type() {
        kind if kind.is_symlink() => Ok(()),
        kind => fs::set_permissions(
            path,
            Permissions::from_mode(if kind.is_dir() { 0o700 } else { 0o500 }),
        ),
    })
}

fn unchanged(
    fs: &dyn FileSystem,
    source: &howdah_fs::Path,
    resource: &LocalResource,
) -> io::Result<FileStatus> {
    match fs.status(source)? {
        Some(status) if status.modified_ms == resource.timestamp => Ok(status),
        Some(status) => Err(io::Error::other(format!(
            "it changed on its file system (expected the time {}, and found {}); submit the application again",
            resource.timestamp, status.modified_ms
        ))),
        None => Err(io::Error::new(io::ErrorKind::NotFound, "it does not exist")),
    }
}

fn copy(fs: &dyn FileSystem, source: &FileStatus, target: &Path, depth: usize) -> io::Result<()> {
    match source.kind {
        FileKind::File => {
            let mut file = BufWriter::with_capacity(256 << 10, File::create_new(target)?);
            io::copy(&mut fs.open(&source.path)?, &mut file)?;
            file.into_inner()?;
        }
        FileKind::Directory if depth < MAX_DEPTH => {
            fs::create_dir(target)?;
            for child in fs.list(&source.path)? {
                copy(fs, &child, &target.join(child.path.name()), depth + 1)?;
            }
        }
        _ => {
            let reason = format!("{} is not a regular file, or lies too deep", source.path);
            return Err(io::Error::other(reason));
        }
    }
    Ok(())
}
