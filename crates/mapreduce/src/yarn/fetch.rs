//! One request to a node's shuffle service. A wrong answer is `InvalidData`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use howdah_security::Secret;
use howdah_yarn_protocol::shuffle::{self, HEADERS, Head, REPLY_HASH, URL_HASH};

use crate::Result;

/// Apache's service takes a request line of 4,096 bytes.
pub(super) const MAX_MAPS: usize = 50;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 8 << 10;

pub(super) struct Fetch<'a> {
    stream: BufReader<TcpStream>,
    alive: &'a dyn Fn() -> Result,
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

impl<'a> Fetch<'a> {
    /// `alive` is called as bytes come, and can stop the fetch.
    pub fn open(
        address: &str,
        secret: &Secret,
        job: &str,
        partition: usize,
        maps: &[String],
        alive: &'a dyn Fn() -> Result,
    ) -> io::Result<Self> {
        // Servers listen on a name's IPv4 address.
        let found = address.to_socket_addrs()?.min_by_key(|address| address.is_ipv6());
        let found = found.ok_or_else(|| io::Error::other("its name has no address"))?;
        let mut stream = TcpStream::connect_timeout(&found, TIMEOUT)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        let target = format!("/mapOutput?job={job}&reduce={partition}&map={}", maps.join(","));
        let hash = shuffle::url_hash(secret, found.port(), &target);
        let headers = [("Host", address), ("Connection", "close"), (URL_HASH, &hash)];
        let line = |(name, value): (&str, &str)| format!("{name}: {value}\r\n");
        let headers: String = headers.into_iter().chain(HEADERS).map(line).collect();
        stream.write_all(format!("GET {target} HTTP/1.1\r\n{headers}\r\n").as_bytes())?;

        let mut fetch = Self { stream: BufReader::new(stream), alive };
        let head =
            fetch.read_until(|bytes| bytes.ends_with(b"\r\n\r\n").then(|| bytes.to_vec()))?;
        let mut fields = [httparse::EMPTY_HEADER; 64];
        let mut reply = httparse::Response::new(&mut fields);
        reply.parse(&head).map_err(invalid)?;
        let proof = reply.headers.iter().find(|field| field.name.eq_ignore_ascii_case(REPLY_HASH));
        match reply.code.unwrap_or(0) {
            200 if proof
                .is_some_and(|it| it.value == shuffle::reply_hash(secret, &hash).as_bytes()) =>
            {
                Ok(fetch)
            }
            200 => Err(invalid("the server does not know the job's secret")),
            429 | 503 => Err(io::Error::other("the service is busy")),
            code => Err(invalid(format!(
                "the service answered {code} {:?}",
                reply.reason.unwrap_or_default()
            ))),
        }
    }

    /// Goes on to a map's bytes, and says how many there are.
    pub fn next(&mut self, map: &str, partition: usize) -> io::Result<usize> {
        let head = self.read_until(|mut bytes| Head::read(&mut bytes).ok())?;
        if (&*head.map, head.partition) != (map, partition as u64) {
            return Err(invalid(format!("the service sent something other than {map}")));
        }
        head.stored_bytes.try_into().map_err(invalid)
    }

    /// Takes a byte at a time until they parse.
    fn read_until<T>(&mut self, parse: impl Fn(&[u8]) -> Option<T>) -> io::Result<T> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_HEAD_BYTES {
            bytes.push(*self.stream.fill_buf()?.first().ok_or(io::ErrorKind::UnexpectedEof)?);
            self.stream.consume(1);
            if let Some(parsed) = parse(&bytes) {
                return Ok(parsed);
            }
        }
        Err(invalid("the service sent a header that does not end"))
    }
}

impl Read for Fetch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.alive)().map_err(io::Error::other)?;
        self.stream.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_mangled_reply_causes_no_panic() {
        let (listener, secret) = (TcpListener::bind("127.0.0.1:0").unwrap(), Secret::from(vec![1]));
        let address = listener.local_addr().unwrap();
        let hash = shuffle::url_hash(&secret, address.port(), "/mapOutput?job=j&reduce=1&map=m");
        let proof = shuffle::reply_hash(&secret, &hash);
        let mut reply = format!("HTTP/1.1 200 OK\r\n{REPLY_HASH}: {proof}\r\n\r\n").into_bytes();
        Head { map: "m".into(), stored_bytes: 300, raw_bytes: 9, partition: 1 }.write(&mut reply);
        howdah_mangle::fuzz(reply, |reply| {
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    let mut stream = listener.accept()?.0;
                    stream.write_all(reply)?;
                    stream.shutdown(std::net::Shutdown::Write)?;
                    io::copy(&mut stream, &mut io::sink())
                });
                Fetch::open(&address.to_string(), &secret, "j", 1, &["m".into()], &|| Ok(()))
                    .and_then(|mut fetch| fetch.next("m", 1))
                    .is_ok_and(|len| len == 300)
            })
        });
    }
}
