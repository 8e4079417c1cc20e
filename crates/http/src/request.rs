//! A request, with its path and parameters decoded and its body still to come.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use howdah_rpc::net::within;
use hyper::Method;
use hyper::body::{Body, Incoming};
use hyper::header::EXPECT;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// How long the rest of an unwanted body is read.
const DRAIN_TIME: Duration = Duration::from_secs(5);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATHS: &AsciiSet = &RESERVED.remove(b'/');

/// What a client asks.
pub struct Request {
    /// The method.
    pub method: Method,
    /// The path and the query, as they came.
    pub target: String,
    /// The path, decoded.
    pub path: String,
    /// The query's names, in lower case, and their values.
    pub parameters: Vec<(String, String)>,
    /// Where it comes from.
    pub peer: SocketAddr,
    body: Incoming,
    /// Not so if the client waits for `100 Continue`, which the first read sends.
    is_sending: bool,
    stall_time: Duration,
}

impl Request {
    /// Fails if the URL does not spell UTF-8.
    pub(crate) fn new(
        request: hyper::Request<Incoming>,
        peer: SocketAddr,
        stall_time: Duration,
    ) -> Option<Self> {
        let (head, body) = request.into_parts();
        Some(Self {
            target: head.uri.path_and_query().map_or("/", |it| it.as_str()).into(),
            path: decode(head.uri.path())?,
            parameters: parse_query(head.uri.query().unwrap_or_default())?,
            is_sending: !head.headers.contains_key(EXPECT),
            method: head.method,
            peer,
            body,
            stall_time,
        })
    }

    /// Each value that a parameter has. An empty one counts as none.
    pub fn values<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let found = self.parameters.iter().filter(move |(key, _)| key == name);
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    /// The first of [`values`](Self::values).
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    /// The next bytes of the body, or `None` once all of it has come. If it is cut off, an error.
    pub async fn next(&mut self) -> io::Result<Option<Bytes>> {
        let read = within(self.stall_time, async {
            while let Some(frame) = poll_fn(|cx| Pin::new(&mut self.body).poll_frame(cx)).await {
                if let Ok(bytes) = frame.map_err(io::Error::other)?.into_data() {
                    return Ok(Some(bytes));
                }
            }
            Ok(None)
        })
        .await;
        self.is_sending = matches!(read, Ok(Some(_)));
        read
    }

    /// A client that is still sending would see a broken pipe in place of the answer.
    pub(crate) async fn drain(mut self) {
        if self.is_sending && !self.body.is_end_stream() {
            let drain = async { while let Ok(Some(_)) = self.next().await {} };
            let _ = tokio::time::timeout(DRAIN_TIME, drain).await;
        }
    }
}

/// Text as a name or a value in a query.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Text as the path of a URL.
pub fn encode_path(path: &str) -> String {
    utf8_percent_encode(path, RESERVED_IN_PATHS).to_string()
}

fn decode(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(String::from)
}

fn parse_query(query: &str) -> Option<Vec<(String, String)>> {
    let pair = |pair: &str| {
        let pair = pair.replace('+', " ");
        let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
        Some((decode(name)?.to_ascii_lowercase(), decode(value)?))
    };
    query.split('&').filter(|pair| !pair.is_empty()).map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_and_any_query_is_survived() {
        let (mut random, letters) =
            (fastrand::Rng::with_seed(1), Vec::from_iter("a2F%+&=/?# \r\né".chars()));
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..10)).map(|_| letters[random.usize(..letters.len())]).collect();
            parse_query(&text);
            assert_eq!(decode(&encode_path(&text)).unwrap(), text);
            assert_eq!(parse_query(&format!("K={}", encode(&text))).unwrap(), [("k".into(), text)]);
        }
        assert_eq!(parse_query("a=%ff"), None);
    }
}
