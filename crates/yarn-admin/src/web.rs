//! Fetching from a daemon's web port.

use std::io::{self, Write};
use std::pin::Pin;
use std::time::Duration;

use howdah_rpc::net::within;
use hyper::body::Body;
use hyper::header::{ACCEPT, HOST};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::Value as Json;
use tokio::net::TcpStream;

use crate::Result;
use crate::session::Session;

const CONNECT_TIME: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(60);
const MAX_JSON_BYTES: usize = 16 << 20;

/// Copies a page to `out`, or gives `false` if there is no such page.
pub(crate) fn copy(
    runtime: &tokio::runtime::Runtime,
    address: &str,
    path: &str,
    out: &mut dyn Write,
) -> Result<bool> {
    Ok(runtime.block_on(get(address, path, "*/*", |bytes| out.write_all(bytes)))?)
}

/// `null` if there is no such page.
pub(crate) fn json(session: &Session, address: &str, path: &str) -> Result<Json> {
    let mut page = Vec::new();
    let is_found = session.runtime.block_on(get(address, path, "application/json", |bytes| {
        if page.len() + bytes.len() > MAX_JSON_BYTES {
            return Err(io::Error::other(format!("it is longer than {MAX_JSON_BYTES} bytes")));
        }
        page.write_all(bytes)
    }))?;
    let json = if is_found { serde_json::from_slice(&page) } else { Ok(Json::Null) };
    Ok(json.map_err(|error| format!("{address}{path} is not JSON: {error}"))?)
}

/// The items of a list. Hadoop writes a list of one as that one.
pub(crate) fn items(json: &Json) -> &[Json] {
    match json {
        Json::Null => &[],
        Json::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

async fn get(
    address: &str,
    path: &str,
    accepted: &str,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<bool> {
    let address = address.trim_start_matches("http://");
    let fetch = async {
        let stream = TokioIo::new(within(CONNECT_TIME, TcpStream::connect(address)).await?);
        let handshake = hyper::client::conn::http1::handshake(stream).await;
        let (mut sender, connection) = handshake.map_err(io::Error::other)?;
        tokio::spawn(connection);
        let request = Request::get(path).header(HOST, address).header(ACCEPT, accepted);
        let sent = sender.send_request(request.body(String::new()).map_err(io::Error::other)?);
        let mut reply = within(SILENCE, async { sent.await.map_err(io::Error::other) }).await?;
        match reply.status() {
            StatusCode::OK => {}
            // Apache's node sends those who ask for a log that it no longer has to another server.
            StatusCode::NOT_FOUND | StatusCode::TEMPORARY_REDIRECT => return Ok(false),
            status => return Err(io::Error::other(format!("it answered {status}"))),
        }
        loop {
            let next = std::future::poll_fn(|cx| Pin::new(reply.body_mut()).poll_frame(cx));
            match within(SILENCE, async { next.await.transpose().map_err(io::Error::other) })
                .await?
            {
                Some(frame) => frame.data_ref().map_or(Ok(()), |bytes| take(bytes))?,
                None => return Ok(true),
            }
        }
    };
    fetch.await.map_err(|error: io::Error| {
        io::Error::new(error.kind(), format!("cannot fetch http://{address}{path}: {error}"))
    })
}
