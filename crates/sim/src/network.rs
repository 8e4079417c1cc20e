//! Connections in memory that behave as TCP does.
//!
//! Each end has a queue of packets on their way, which arrive late but in order. A partition, or
//! a host without power, holds them back, and says nothing. A packet for an end that no longer
//! exists resets the connection, and what was on its way is dropped. TCP never delivers a byte
//! twice, so it is whole calls of Hadoop's RPC that are duplicated.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use howdah_rpc::net::{Acceptor, Listener, Network, Pending, Stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{Trace, lock};

/// An end holds about this much unsent, and as much unread.
const WINDOW_BYTES: usize = 128 << 10;
/// Of a connection for RPC, with no token.
const PREAMBLE: &[u8] = b"hrpc\x09\0\0";

pub(crate) struct Wires {
    pub hosts: BTreeMap<String, IpAddr>,
    pub unpowered: BTreeSet<IpAddr>,
    /// Nothing gets from the first to the second.
    pub cuts: BTreeSet<(IpAddr, IpAddr)>,
    pub max_delay: Duration,
    pub duplicates: bool,
    pub disguises_retries: bool,
    random: Rng,
    trace: Trace,
    /// The two ends of a connection differ in the lowest bit of their number.
    ends: BTreeMap<u64, End>,
    connections: u64,
    ports: BTreeMap<SocketAddr, Port>,
}

#[derive(Default)]
struct Port {
    arrived: VecDeque<(u64, SocketAddr)>,
    acceptor: Option<Waker>,
}

#[derive(Hash)]
enum Packet {
    Connect,
    Accept,
    Data(Vec<u8>),
    Finish,
}

struct End {
    local: SocketAddr,
    remote: SocketAddr,
    unsent: VecDeque<(Duration, Packet)>,
    unsent_bytes: usize,
    unread: VecDeque<u8>,
    /// Whether it has opened with the preamble of RPC, and since written only whole frames.
    makes_calls: Option<bool>,
    accepted: bool,
    finished: bool,
    /// Its owner has dropped it, and it stays only to send what is left.
    closed: bool,
    failure: Option<ErrorKind>,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl End {
    fn wake(&mut self) {
        [self.reader.take(), self.writer.take()].into_iter().flatten().for_each(Waker::wake);
    }

    fn fail(&mut self, failure: ErrorKind) {
        self.failure = Some(failure);
        self.unsent.clear();
        self.wake();
    }
}

impl Wires {
    pub fn new(seed: u64, trace: Trace) -> Self {
        let (hosts, unpowered, cuts, ends, ports) = Default::default();
        let (max_delay, random) = (Duration::from_millis(10), Rng::with_seed(seed));
        let (duplicates, disguises_retries, connections) = Default::default();
        Self {
            hosts,
            unpowered,
            cuts,
            max_delay,
            duplicates,
            disguises_retries,
            random,
            trace,
            ends,
            connections,
            ports,
        }
    }

    /// Delivers what is due.
    pub fn deliver(&mut self) {
        let now = self.trace.now();
        let senders: Vec<_> =
            self.ends.iter().filter(|(_, end)| !end.unsent.is_empty()).map(|(id, _)| *id).collect();
        for id in senders {
            while self.is_clear(id)
                && let Some((_, packet)) = self.end(id).unsent.pop_front_if(|(due, _)| *due <= now)
            {
                self.trace.absorb((id, &packet));
                self.receive(id, packet);
            }
        }
        self.ends.retain(|_, end| !(end.closed && end.unsent.is_empty()));
    }

    fn is_clear(&self, id: u64) -> bool {
        let End { local, remote, .. } = self.ends[&id];
        let room = self
            .ends
            .get(&(id ^ 1))
            .is_none_or(|peer| peer.closed || peer.unread.len() < WINDOW_BYTES);
        room && !self.cuts.contains(&(local.ip(), remote.ip()))
            && !self.unpowered.contains(&remote.ip())
    }

    fn receive(&mut self, from: u64, packet: Packet) {
        let (End { local, remote, .. }, to) = (&self.ends[&from], from ^ 1);
        let (local, remote) = (*local, *remote);
        if let Packet::Connect = packet {
            let Some(port) = self.ports.get_mut(&remote) else {
                return self.end(from).fail(ErrorKind::ConnectionRefused);
            };
            port.arrived.push_back((to, local));
            port.acceptor.take().into_iter().for_each(Waker::wake);
            return self.open(to, remote, local, Packet::Accept);
        }
        let Some(end) = self.ends.get_mut(&to).filter(|end| !end.closed && end.failure.is_none())
        else {
            return self.end(from).fail(ErrorKind::ConnectionReset);
        };
        end.accepted = true;
        end.finished |= matches!(packet, Packet::Finish);
        end.wake();
        if let Packet::Data(bytes) = packet {
            end.unread.extend(&bytes);
            self.end(from).unsent_bytes -= bytes.len();
            self.end(from).writer.take().into_iter().for_each(Waker::wake);
        }
    }

    /// Breaks a host's connections, at both ends.
    pub fn reset(&mut self, host: IpAddr) {
        let touched =
            self.ends.values_mut().filter(|end| end.local.ip() == host || end.remote.ip() == host);
        touched.for_each(|end| end.fail(ErrorKind::ConnectionReset));
    }

    /// Forgets the ends of a host whose tasks are gone, with no word to their peers.
    pub fn cut_power(&mut self, host: IpAddr) {
        self.ends.retain(|_, end| end.local.ip() != host);
        self.unpowered.insert(host);
    }

    fn open(&mut self, id: u64, local: SocketAddr, remote: SocketAddr, first: Packet) {
        let (unsent, unsent_bytes, unread, accepted, finished, closed, failure, reader, writer) =
            Default::default();
        let end = End {
            local,
            remote,
            unsent,
            unsent_bytes,
            unread,
            makes_calls: None,
            accepted,
            finished,
            closed,
            failure,
            reader,
            writer,
        };
        self.ends.insert(id, end);
        self.send(id, first);
    }

    fn send(&mut self, id: u64, packet: Packet) {
        let due = self.trace.now() + self.max_delay.mul_f64(self.random.f64().powi(2));
        if self.end(id).failure.is_none() {
            self.end(id).unsent.push_back((due, packet));
        }
    }

    /// What the network makes of a write.
    fn tamper(&mut self, id: u64, mut data: Vec<u8>) -> Vec<u8> {
        let end = self.end(id);
        let is_first = end.makes_calls.is_none();
        let skipped_bytes = if is_first { PREAMBLE.len() } else { 0 };
        let makes_calls = end.makes_calls.get_or_insert(data.starts_with(PREAMBLE));
        let starts = makes_calls.then(|| frame_starts(&data, skipped_bytes)).flatten();
        *makes_calls = starts.is_some();
        for start in starts.into_iter().flatten().filter(|_| self.disguises_retries) {
            // The client's id is the first field of 16 bytes. Each connection gets its own.
            let field = data[start..].windows(2).position(|head| head == [0x22, 16]);
            let at = start + field.expect("a call has a header") + 2;
            data[at..at + 8].copy_from_slice(&id.to_le_bytes());
        }
        let may_repeat = self.duplicates && !is_first && self.end(id).makes_calls == Some(true);
        if may_repeat && self.random.u8(..8) == 0 { data.repeat(2) } else { data }
    }

    fn close(&mut self, id: u64) {
        // No delay is drawn, because a runtime that ends drops its tasks in no fixed order.
        let end = self.end(id);
        end.unsent.extend(end.failure.is_none().then_some((Duration::ZERO, Packet::Finish)));
        end.closed = true;
    }

    fn end(&mut self, id: u64) -> &mut End {
        self.ends.get_mut(&id).expect("an end lasts until it is closed")
    }

    /// `own` is the host that asks.
    fn resolve(&self, own: IpAddr, address: &str) -> io::Result<SocketAddr> {
        let resolved = address.rsplit_once(':').and_then(|(host, port)| {
            let ip = match host {
                "localhost" | "127.0.0.1" | "0.0.0.0" => own,
                _ => self.hosts.get(host).copied().or(host.parse().ok())?,
            };
            Some(SocketAddr::new(ip, port.parse().ok()?))
        });
        resolved
            .ok_or_else(|| io::Error::other(format!("no simulated host has the address {address}")))
    }
}

/// Where each frame's body begins, if the data is whole frames from `at` on.
fn frame_starts(data: &[u8], mut at: usize) -> Option<Vec<usize>> {
    let mut starts = Vec::new();
    while at != data.len() {
        starts.push(at + 4);
        at += 4 + u32::from_be_bytes(*data.get(at..)?.first_chunk()?) as usize;
    }
    Some(starts)
}

/// The network as one host sees it.
pub(crate) struct Card {
    pub wires: Arc<Mutex<Wires>>,
    pub ip: IpAddr,
}

impl Network for Card {
    fn connect<'a>(&'a self, address: &'a str) -> Pending<'a, Box<dyn Stream>> {
        Box::pin(async move {
            let socket = {
                let mut wires = lock(&self.wires);
                let remote = wires.resolve(self.ip, address)?;
                wires.connections += 1;
                let id = wires.connections * 2;
                let local = SocketAddr::new(self.ip, 40_000 + (id % 20_000) as u16);
                wires.open(id, local, remote, Packet::Connect);
                Socket { wires: self.wires.clone(), id }
            };
            let accepted = poll_fn(|context| {
                let mut wires = lock(&self.wires);
                let end = wires.end(socket.id);
                end.reader = Some(context.waker().clone());
                match end.failure {
                    Some(failure) => Poll::Ready(Err(failure)),
                    None if end.accepted => Poll::Ready(Ok(())),
                    None => Poll::Pending,
                }
            });
            accepted.await?;
            Ok(Box::new(socket) as Box<dyn Stream>)
        })
    }

    fn listen<'a>(&'a self, address: &'a str) -> Pending<'a, Listener> {
        Box::pin(async move {
            let mut wires = lock(&self.wires);
            let asked = wires.resolve(self.ip, address)?;
            if asked.ip() != self.ip {
                return Err(ErrorKind::AddrNotAvailable.into());
            }
            let ports =
                if asked.port() == 0 { 30_000..=39_999 } else { asked.port()..=asked.port() };
            let free = ports
                .map(|port| SocketAddr::new(self.ip, port))
                .find(|it| !wires.ports.contains_key(it));
            let address = free.ok_or(ErrorKind::AddrInUse)?;
            wires.ports.insert(address, Port::default());
            Ok(Listener::new(address, Door { wires: self.wires.clone(), address }))
        })
    }
}

struct Door {
    wires: Arc<Mutex<Wires>>,
    address: SocketAddr,
}

impl Acceptor for Door {
    fn accept(&mut self) -> Pending<'_, (Box<dyn Stream>, SocketAddr, Result<(), String>)> {
        Box::pin(poll_fn(|context| {
            let mut wires = lock(&self.wires);
            let port =
                wires.ports.get_mut(&self.address).expect("a port lasts as long as its door");
            port.acceptor = Some(context.waker().clone());
            let Some((id, peer)) = port.arrived.pop_front() else { return Poll::Pending };
            Poll::Ready(Ok((
                Box::new(Socket { wires: self.wires.clone(), id }) as Box<dyn Stream>,
                peer,
                Ok(()),
            )))
        }))
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        let mut wires = lock(&self.wires);
        let unaccepted = wires.ports.remove(&self.address).unwrap_or_default().arrived;
        unaccepted.into_iter().for_each(|(id, _)| wires.close(id));
    }
}

struct Socket {
    wires: Arc<Mutex<Wires>>,
    id: u64,
}

impl Stream for Socket {}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut wires = lock(&self.wires);
        let end = wires.end(self.id);
        if end.unread.is_empty() && !end.finished {
            end.reader = Some(context.waker().clone());
            return end.failure.map_or(Poll::Pending, |failure| Poll::Ready(Err(failure.into())));
        }
        let bytes = end.unread.as_slices().0;
        let length = bytes.len().min(out.remaining());
        out.put_slice(&bytes[..length]);
        end.unread.drain(..length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut wires = lock(&self.wires);
        let end = wires.end(self.id);
        if let Some(failure) = end.failure {
            return Poll::Ready(Err(failure.into()));
        }
        if end.unsent_bytes >= WINDOW_BYTES {
            end.writer = Some(context.waker().clone());
            return Poll::Pending;
        }
        let length = bytes.len().min(WINDOW_BYTES);
        let data = wires.tamper(self.id, bytes[..length].into());
        wires.end(self.id).unsent_bytes += data.len();
        wires.send(self.id, Packet::Data(data));
        Poll::Ready(Ok(length))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        lock(&self.wires).send(self.id, Packet::Finish);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        lock(&self.wires).close(self.id);
    }
}
