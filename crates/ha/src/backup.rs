//! Copying the leader's state to a file, while it serves.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::masters::call_leader;
use crate::proto::FetchImage;
use crate::{Masters, Result};

impl Masters {
    /// Writes an image of all that has been acknowledged into `folder`, and gives its path.
    /// The file gets that name only when it is whole and on disk.
    pub async fn fetch_image(&self, folder: &Path) -> Result<PathBuf> {
        let draft = folder.join(format!("image.{}.new", std::process::id()));
        let failed = |cause| format!("cannot write in {}: {cause}", folder.display());
        let mut options = File::options();
        let mut file =
            options.write(true).create_new(true).mode(0o600).open(&draft).map_err(failed)?;
        let fetch = async {
            // This fails in good time if there is no leader.
            self.list().await?;
            let mut request = FetchImage::default();
            loop {
                let piece = call_leader(&self.unhurried, &request).await?;
                file.write_all(&piece.data).map_err(failed)?;
                request.index = Some(piece.index);
                request.offset += piece.data.len() as u64;
                if piece.data.is_empty() {
                    let path = folder.join(format!("image-{:020}", piece.index));
                    file.sync_all().and_then(|()| fs::rename(&draft, &path)).map_err(failed)?;
                    File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
                    return Result::Ok(path);
                }
            }
        };
        fetch.await.inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}
