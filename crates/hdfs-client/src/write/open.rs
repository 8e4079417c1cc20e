//! Opening a file for writing: a new one, or an old one at its end.

use std::io::ErrorKind;

use howdah_hdfs_protocol::checksum::Checksum;
use howdah_hdfs_protocol::proto::{Append, Complete, Create, FileStatus, LocatedBlock};
use howdah_hdfs_protocol::{create_flags, keys};
use howdah_rpc::Class;

use super::pipeline::{OpenFile, Pipeline};
use super::{Packer, Writer};
use crate::error::{encrypted, require_plain};
use crate::{Client, CreateOptions, Error, Result};

/// What a create in an encryption zone raises if it offers no way to encrypt.
const NO_CRYPTO: Class = Class("org.apache.hadoop.hdfs.UnknownCryptoProtocolVersionException");

/// # Writing
impl Client {
    /// Creates a file. Others see it at once, and its bytes as they are flushed.
    pub async fn create(&self, path: &str, options: &CreateOptions) -> Result<Writer> {
        let checksum = self.0.settings.checksum;
        let mut request = self.create_request(path, options);
        if request.block_size == 0
            || !request.block_size.is_multiple_of(checksum.chunk_bytes() as u64)
        {
            let (size, key) = (request.block_size, keys::BYTES_PER_CHECKSUM.name());
            let message = format!(
                "the block size, {size}, must be a multiple of {key}, which is {}",
                checksum.chunk_bytes()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.require_plain_transfer().await?;
        let mut created = self.call_create(&request).await;
        let taken = |error: &Error| {
            matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::ResourceBusy)
        };
        // The old file goes only once it is known that the new one can be written.
        if options.overwrite && created.as_ref().is_err_and(taken) {
            let parent =
                path.rsplit_once('/').map(|(parent, _)| parent).filter(|parent| !parent.is_empty());
            if let Some(folder) = self.status(parent.unwrap_or("/")).await? {
                require_plain(path, &None, &folder.ec_policy)?;
            }
            request.create_flag |= create_flags::OVERWRITE;
            created = self.call_create(&request).await;
        }
        let status = created?;
        if let Err(refusal) = require_plain(path, &status.file_encryption_info, &status.ec_policy) {
            self.delete(path, false).await?;
            return Err(refusal);
        }
        let file = open_file(path, request.client_name, &status, request.block_size, checksum);
        Ok(self.writer(file, None, 0))
    }

    pub(crate) async fn call_create(&self, request: &Create) -> Result<FileStatus> {
        match self.call(request).await {
            Err(error) if error.is(NO_CRYPTO) => Err(encrypted(&request.src)),
            created => created?.fs.ok_or_else(|| Error::missing(&request.src)),
        }
    }

    pub(crate) fn create_request(&self, path: &str, options: &CreateOptions) -> Create {
        let (masked, unmasked) = self.modes(options.mode.map_or(0o666, |mode| mode.0.into()));
        Create {
            src: path.into(),
            masked,
            unmasked,
            client_name: self.new_holder(),
            create_flag: create_flags::CREATE,
            create_parent: options.parents,
            replication: options.replication.unwrap_or(self.0.settings.replication).into(),
            block_size: options.block_bytes.unwrap_or(self.0.settings.block_bytes),
            ..Default::default()
        }
    }

    /// Opens a file to write at its end.
    pub async fn append(&self, path: &str) -> Result<Writer> {
        self.append_with(path, create_flags::APPEND).await
    }

    /// Like [`append`](Self::append), but leaves the last block as it is, even if it is short.
    pub async fn append_in_new_block(&self, path: &str) -> Result<Writer> {
        self.append_with(path, create_flags::APPEND | create_flags::NEW_BLOCK).await
    }

    async fn append_with(&self, path: &str, flags: u32) -> Result<Writer> {
        self.require_plain_transfer().await?;
        // Asked first, so that a refused file is not left open.
        if let Some(status) = self.status(path).await? {
            require_plain(path, &status.file_encryption_info, &status.ec_policy)?;
        }
        let request =
            Append { src: path.into(), client_name: self.new_holder(), flag: Some(flags) };
        let reply = self.call(&request).await?;
        let status = reply.stat.ok_or_else(|| Error::missing(path))?;
        require_plain(path, &status.file_encryption_info, &status.ec_policy)?;
        let checksum = self.existing_checksum(path, &status, &reply.block).await;
        let mut file = open_file(path, request.client_name, &status, status.blocksize(), checksum);
        file.appending = true;
        let last = reply.block.as_ref().map(|block| block.b.clone());
        let resumed = reply.block.filter(|_| flags & create_flags::NEW_BLOCK == 0);
        if file.block_bytes <= resumed.as_ref().map_or(0, |block| block.b.num_bytes()) {
            self.call(&Complete {
                src: file.path,
                client_name: file.holder,
                last,
                file_id: file.id,
            })
            .await?;
            return Err(Error::other(format!(
                "the last block of {path} is over its block size; append in a new block"
            )));
        }
        file.previous = last.filter(|_| resumed.is_none());
        Ok(self.writer(file, resumed, status.length))
    }

    /// A block cannot change its chunk size, and a file of mixed CRCs has no checksum.
    async fn existing_checksum(
        &self,
        path: &str,
        status: &FileStatus,
        last: &Option<LocatedBlock>,
    ) -> Checksum {
        let block = match last {
            Some(block) if !block.locs.is_empty() => Some(block.clone()),
            _ if status.length == 0 => None,
            _ => {
                self.block_locations(path, 0, 1).await.ok().and_then(|mut found| found.blocks.pop())
            }
        };
        let found = match block {
            Some(block) => self.checksum_of(&block).await,
            None => None,
        };
        found.unwrap_or(self.0.settings.checksum)
    }

    fn writer(&self, file: OpenFile, resumed: Option<LocatedBlock>, length: u64) -> Writer {
        let settings = &self.0.settings;
        let resume_at = resumed.as_ref().map(|block| block.b.num_bytes());
        let packer = Packer::new(file.checksum, file.block_bytes, settings.packet_bytes, resume_at);
        let file = OpenFile { drop_behind: settings.drop_behind, ..file };
        Writer::start(self, packer, Pipeline::new(file, settings.replacement, resumed), length)
    }
}

fn open_file(
    path: &str,
    holder: String,
    status: &FileStatus,
    block_bytes: u64,
    checksum: Checksum,
) -> OpenFile {
    let (id, replication) = (status.file_id, status.block_replication() as usize);
    OpenFile {
        path: path.into(),
        holder,
        id,
        replication,
        block_bytes,
        checksum,
        drop_behind: None,
        appending: false,
        previous: None,
    }
}
