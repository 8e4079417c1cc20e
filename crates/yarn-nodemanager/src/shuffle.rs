//! `mapreduce_shuffle`: sends one partition of each of some map outputs, without looking inside.
//!
//! It speaks its little HTTP itself, since bytes must go from file to socket by `sendfile`. Every
//! map is found before the first byte is sent, so that a missing one gets a clear answer. Nothing
//! is cached but by the kernel, so no index can be stale.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_rpc::net::{Listener, Stream, say_farewell, within};
use howdah_security::Secret;
use howdah_yarn_protocol::proto::ApplicationId;
use howdah_yarn_protocol::shuffle::{self, Extent, HEADERS, Head, REPLY_HASH, URL_HASH};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};

use crate::node::Node;
use crate::{blocking, folders};

const MAX_REQUEST_BYTES: usize = 256 << 10;
/// Enough for a million reducers.
const MAX_INDEX_BYTES: u64 = 24 << 20;
/// The most that is sent before other tasks get a turn.
const PIECE_BYTES: u64 = 1 << 20;
/// Smaller partitions are copied, and sent together.
const MIN_SENDFILE_BYTES: u64 = 16 << 10;
const GREETING_TIME: Duration = Duration::from_secs(60);
/// A reducer stops reading while it merges.
const STALL_TIME: Duration = Duration::from_secs(600);

/// A status line and its reason.
struct Refusal(&'static str, String);

struct Ask {
    /// The application's, within a local folder.
    folder: PathBuf,
    maps: Vec<String>,
    partition: usize,
    keeps_alive: bool,
    reply_hash: String,
}

struct Part {
    head: Vec<u8>,
    file: PathBuf,
    extent: Extent,
}

pub async fn serve(node: Arc<Node>, listener: Listener) {
    let farewell = |reason: &str| Refusal("403 Forbidden", reason.into()).reply();
    let handle = |stream, peer| {
        let node = node.clone();
        async move {
            if let Err(error) = converse(&node, stream).await {
                tracing::debug!("the shuffle's connection from {peer} ended: {error}");
            }
        }
    };
    listener.serve(farewell, handle).await;
}

fn reply_head(status: &str, length_bytes: u64, more: &str) -> Vec<u8> {
    let usual = String::from_iter(HEADERS.map(|(name, value)| format!("{name}: {value}\r\n")));
    format!("HTTP/1.1 {status}\r\nContent-Length: {length_bytes}\r\n{usual}{more}\r\n").into()
}

impl Refusal {
    fn reply(&self) -> Vec<u8> {
        let more = "Content-Type: text/plain; charset=UTF-8\r\nConnection: close\r\n";
        [reply_head(self.0, self.1.len() as u64, more), self.1.clone().into()].concat()
    }
}

fn bad(reason: impl Into<String>) -> Refusal {
    Refusal("400 Bad Request", reason.into())
}

async fn converse(node: &Arc<Node>, mut stream: Box<dyn Stream>) -> io::Result<()> {
    let (mut input, mut patience) = (Vec::new(), GREETING_TIME);
    loop {
        let Some(ask) = within(patience, next_ask(node, &mut stream, &mut input)).await? else {
            return Ok(());
        };
        let finder = node.clone();
        let found = blocking(move || ask.and_then(|ask| Ok((find(&finder, &ask)?, ask)))).await;
        let (parts, ask) = match found {
            Ok(found) => found,
            Err(refusal) => {
                node.counters.shuffle_failures.add(1);
                tracing::warn!("refused a reducer: {}", refusal.1);
                say_farewell(&mut stream, &refusal.reply()).await;
                return Ok(());
            }
        };
        patience = node.settings.keep_alive_time;
        let connection = match ask.keeps_alive {
            true => format!("keep-alive\r\nKeep-Alive: timeout={}", patience.as_secs()),
            false => "close".into(),
        };
        let length_bytes =
            parts.iter().map(|it| it.head.len() as u64 + it.extent.stored_bytes).sum();
        let more = format!("{REPLY_HASH}: {}\r\nConnection: {connection}\r\n", ask.reply_hash);
        let sent = send(&mut stream, reply_head("200 OK", length_bytes, &more), &parts).await;
        sent.inspect_err(|_| node.counters.shuffle_failures.add(1))?;
        node.counters.shuffle_outputs.add(parts.len() as u64);
        node.counters.shuffle_bytes.add(length_bytes);
        if !ask.keeps_alive {
            return stream.shutdown().await;
        }
    }
}

/// Gives `None` if the peer has closed the connection.
async fn next_ask(
    node: &Node,
    stream: &mut Box<dyn Stream>,
    input: &mut Vec<u8>,
) -> io::Result<Option<Result<Ask, Refusal>>> {
    loop {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(input) {
            Ok(httparse::Status::Complete(length)) => {
                let ask = understand(node, &request);
                input.drain(..length);
                return Ok(Some(ask));
            }
            Ok(_) if input.len() < MAX_REQUEST_BYTES => input.reserve(4096),
            Ok(_) => return Ok(Some(Err(bad("the request is over 256 KiB; ask for fewer maps")))),
            Err(error) => return Ok(Some(Err(bad(format!("the request is not HTTP: {error}"))))),
        }
        if stream.read_buf(input).await? == 0 {
            return Ok(None);
        }
    }
}

fn understand(node: &Node, request: &httparse::Request) -> Result<Ask, Refusal> {
    let header = |name: &str| {
        let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        str::from_utf8(found?.value).ok()
    };
    if request.method != Some("GET") {
        return Err(Refusal("405 Method Not Allowed", "the shuffle takes only GET".into()));
    } else if HEADERS.iter().any(|(name, value)| header(name) != Some(value)) {
        return Err(bad("the shuffle needs the headers name: mapreduce and version: 1.0.0"));
    }
    let target = request.path.unwrap_or_default();
    let pairs =
        target.split_once('?').unwrap_or_default().1.split('&').filter_map(|it| it.split_once('='));
    let values = |name| Vec::from_iter(pairs.clone().filter(|it| it.0 == name).map(|it| it.1));
    let maps =
        Vec::from_iter(values("map").iter().flat_map(|list| list.split(',')).map(String::from));
    let ([job], [partition], [_, ..]) = (&values("job")[..], &values("reduce")[..], &maps[..])
    else {
        return Err(bad("the request needs one job, one reduce and some maps"));
    };
    let id = ApplicationId::of_job(job).map_err(|error| bad(error.to_string()))?;
    let partition = partition.parse().map_err(|_| bad("reduce must be a number, 0 or more"))?;

    let denied = |reason| Refusal("401 Unauthorized", reason);
    let known = node
        .state()
        .applications
        .get(&id)
        .and_then(|it| Some((it.user.clone(), it.shuffle_secret.clone()?)));
    let (user, secret) =
        known.ok_or_else(|| denied(format!("{} has no map output of {id}", node.id)))?;
    let (secret, port) = (Secret::from(secret), node.shuffle_port.unwrap_or_default());
    let hash = (header(URL_HASH).filter(|hash| shuffle::is_url_hash(&secret, port, target, hash)))
        .ok_or_else(|| denied(format!("the request is not signed with the secret of {id}")))?;
    if let Some(map) = maps.iter().find(|map| !folders::is_plain(map)) {
        return Err(bad(format!("{map:.300?} is not a plain name, and so not a map's id")));
    }
    let keeps_alive = node.settings.keeps_alive || values("keepAlive").contains(&"true");
    let (folder, reply_hash) =
        (folders::of_application(&user, id), shuffle::reply_hash(&secret, hash));
    Ok(Ask { folder, maps, partition, keeps_alive, reply_hash })
}

fn find(node: &Node, ask: &Ask) -> Result<Vec<Part>, Refusal> {
    let part = |map: &String| {
        // The data and the index may be on different disks.
        let seek = |which: usize| {
            let mut paths = node
                .local_disks
                .all
                .iter()
                .map(|disk| shuffle::files(&disk.join(&ask.folder), map)[which].clone());
            let found = paths.find_map(|path| {
                Some((path.metadata().ok().filter(|it| it.is_file())?.len(), path))
            });
            found.ok_or_else(|| io::Error::other("the node does not have it"))
        };
        let ((file_bytes, file), mut index) = (seek(0)?, Vec::new());
        File::open(seek(1)?.1)?.take(MAX_INDEX_BYTES).read_to_end(&mut index)?;
        let extent = *shuffle::decode_index(&index)?
            .get(ask.partition)
            .ok_or_else(|| io::Error::other("it has no such partition"))?;
        let Extent { offset, raw_bytes, stored_bytes } = extent;
        if offset.saturating_add(stored_bytes) > file_bytes {
            return Err(io::Error::other("its file is shorter than its index says"));
        }
        let mut head = Vec::new();
        Head { map: map.clone(), stored_bytes, raw_bytes, partition: ask.partition as u64 }
            .write(&mut head);
        Ok(Part { head, file, extent })
    };
    let explain = |map, error| {
        Refusal("500 Internal Server Error", format!("cannot send the output of {map}: {error}"))
    };
    ask.maps.iter().map(|map| part(map).map_err(|error| explain(map, error))).collect()
}

async fn send(stream: &mut Box<dyn Stream>, mut unsent: Vec<u8>, parts: &[Part]) -> io::Result<()> {
    for Part { head, file, extent } in parts {
        unsent.extend(head);
        let (file, mut offset, end) =
            (File::open(file)?, extent.offset, extent.offset + extent.stored_bytes);
        while offset < end {
            let bytes = (end - offset).min(PIECE_BYTES);
            let is_direct = bytes >= MIN_SENDFILE_BYTES && stream.as_tcp().is_some();
            if is_direct || unsent.len() as u64 >= 4 * MIN_SENDFILE_BYTES {
                within(STALL_TIME, stream.write_all(&unsent)).await?;
                unsent.clear();
            }
            offset += match stream.as_tcp().filter(|_| is_direct) {
                Some(socket) => {
                    let send = || howdah_sys::send_file(socket, &file, offset, bytes as usize);
                    match within(STALL_TIME, socket.async_io(Interest::WRITABLE, send)).await? {
                        0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                        sent => sent as u64,
                    }
                }
                None => {
                    let start = unsent.len();
                    unsent.resize(start + bytes as usize, 0);
                    file.read_exact_at(&mut unsent[start..], offset).map(|()| bytes)?
                }
            };
            tokio::task::yield_now().await;
        }
    }
    within(STALL_TIME, stream.write_all(&unsent)).await
}
