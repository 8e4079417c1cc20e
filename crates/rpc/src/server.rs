//! Serving calls.
//!
//! Each connection has one task, which calls the service directly: a read that is answered at
//! once costs no allocation, task or thread switch of ours. A service must therefore not block.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use howdah_conf::{ConfError, Configuration};
use howdah_security::Secret;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Notify;

use crate::net::{Listener, Stream, say_farewell, within};
use crate::outbox::Outbox;
use crate::overtaken::Retried;
use crate::proto::reply_header::{Detail, Status};
use crate::proto::{
    CallHeader, ConnectionContext, MethodHeader, ReplyHeader, Sasl, call_header, sasl::State,
};
use crate::{Class, Exception, Request, frame, keys, sasl};

const GREETING_TIME: Duration = Duration::from_secs(60);
/// Past either of these, a connection is not read until its client has caught up.
const MAX_UNANSWERED: usize = 1024;
const MAX_UNSENT_BYTES: usize = 1 << 20;
const MAX_USER_BYTES: usize = 1024;

/// The methods of one protocol.
pub trait Service: Send + Sync + 'static {
    /// Takes a call, without blocking.
    fn call(self: Arc<Self>, call: Call);
}

/// The other end of a connection.
#[derive(Debug)]
pub struct Caller {
    /// The name that it acts under. It is empty where a token is required.
    pub user: String,
    /// The identifier of the token that it has proved.
    pub token: Option<Vec<u8>>,
    /// Where it is.
    pub address: SocketAddr,
}

/// What the tries of one call have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RetryKey {
    /// The client's random id.
    pub client_id: [u8; 16],
    /// The call's number.
    pub call_id: i32,
}

/// A call that has arrived.
pub struct Call {
    method: Bytes,
    body: Bytes,
    /// What the client says it is doing, for the audit log.
    pub context: Option<String>,
    /// The way back.
    pub replier: Replier,
}

impl Call {
    /// The name of its method.
    pub fn method(&self) -> &str {
        str::from_utf8(&self.method).unwrap_or_default()
    }

    /// Its argument.
    pub fn request<R: Request>(&self) -> Result<R, Exception> {
        frame::take(&mut self.body.clone()).map_err(|error| {
            Class::RPC_SERVER
                .with(format_args!("cannot read the argument of {}: {error}", R::METHOD))
        })
    }

    /// Answers with what `method` makes of the argument.
    pub fn answer<R: Request>(self, method: impl FnOnce(R) -> Result<R::Response, Exception>) {
        let result = self.request().and_then(method);
        self.replier.reply(result);
    }

    /// The same, in a task of its own.
    pub fn answer_later<R: Request, F>(self, method: impl FnOnce(R) -> F)
    where
        F: Future<Output = Result<R::Response, Exception>> + Send + 'static,
    {
        match self.request().map(method) {
            Ok(result) => drop(tokio::spawn(async move { self.replier.reply(result.await) })),
            Err(exception) => self.replier.fail(exception),
        }
    }

    /// Answers that there is no such method.
    pub fn refuse(self) {
        let exception = Class::NO_SUCH_METHOD
            .with(format_args!("Howdah does not support the method {}", self.method()));
        self.replier.fail(exception);
    }
}

/// Answers one call. If it is dropped unused, the client is told to try again.
pub struct Replier {
    connection: Arc<Connection>,
    call_id: i32,
    client_id: Option<[u8; 16]>,
    answered: bool,
}

impl Replier {
    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        &self.connection.caller
    }

    /// `None` for a client with no id.
    pub fn retry_key(&self) -> Option<RetryKey> {
        Some(RetryKey { client_id: self.client_id?, call_id: self.call_id })
    }

    /// Sends the result.
    pub fn reply(mut self, result: Result<impl Message, Exception>) {
        self.send(result);
    }

    /// Sends a failure.
    pub fn fail(self, exception: Exception) {
        self.reply(Err::<(), _>(exception));
    }

    fn send(&mut self, result: Result<impl Message, Exception>) {
        self.answered = true;
        self.connection.unanswered.fetch_sub(1, Relaxed);
        self.connection.outbox.push(|out| match result {
            Ok(response) => put_success(out, self.call_id, &response),
            Err(exception) => {
                let detail = if exception.is(Class::NO_SUCH_METHOD) {
                    Detail::ErrorNoSuchMethod
                } else if exception.is(Class::NO_SUCH_PROTOCOL) {
                    Detail::ErrorNoSuchProtocol
                } else {
                    Detail::ErrorApplication
                };
                frame::put(out, &failure(self.call_id, Status::Error, detail, exception));
            }
        });
    }
}

impl Drop for Replier {
    fn drop(&mut self) {
        if !self.answered {
            self.send(Err::<(), _>(
                Class::RETRIABLE.with("the server gave up on the call; try again"),
            ));
        }
    }
}

pub(crate) fn put_success(out: &mut Vec<u8>, call_id: i32, response: &impl Message) {
    frame::put(out, &ReplyHeader { call_id: call_id.cast_unsigned(), ..Default::default() });
    frame::put(out, response);
}

fn failure(call_id: i32, status: Status, detail: Detail, exception: Exception) -> ReplyHeader {
    ReplyHeader {
        call_id: call_id.cast_unsigned(),
        status: status.into(),
        server_ipc_version_num: Some(frame::VERSION.into()),
        exception_class_name: Some(exception.class.into()),
        error_msg: Some(exception.message),
        error_detail: Some(detail.into()),
        ..Default::default()
    }
}

fn fatal(detail: Detail, exception: Exception) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::write(&mut bytes, |out| frame::put(out, &failure(-1, Status::Fatal, detail, exception)));
    bytes
}

struct Connection {
    caller: Caller,
    outbox: Arc<Outbox>,
    unanswered: Arc<AtomicUsize>,
}

/// The services of one port.
pub struct Server {
    services: Vec<(&'static str, Arc<dyn Service>)>,
    max_call_bytes: u64,
    issuer: Option<Secret>,
    retried: Retried,
    hang_up: Arc<Notify>,
    spared: &'static str,
}

impl Server {
    /// Reads its settings from `conf`.
    pub fn new(conf: &Configuration) -> Result<Self, ConfError> {
        Ok(Self {
            services: Vec::new(),
            max_call_bytes: conf.get(&keys::MAX_CALL)?.0,
            issuer: None,
            retried: Retried::default(),
            hang_up: Arc::default(),
            spared: "",
        })
    }

    /// Serves only those who prove a token that `issuer` has signed. A service must still check
    /// that [`Caller::token`] is of the kind that it expects.
    pub fn requiring_tokens(self, issuer: Secret) -> Self {
        Self { issuer: Some(issuer), ..self }
    }

    /// Whenever `signal` tells its waiters, closes the connections that await no answer. A call
    /// that was delayed in one of those may long since have been made elsewhere. One whose last
    /// call was of the `spared` protocol stays open.
    pub fn hanging_up_on(self, signal: Arc<Notify>, spared: &'static str) -> Self {
        Self { hang_up: signal, spared, ..self }
    }

    /// Adds the service of a protocol.
    pub fn with(mut self, protocol: &'static str, service: Arc<dyn Service>) -> Self {
        self.services.push((protocol, service));
        self
    }

    /// Serves until the future is dropped.
    pub async fn serve(self, listener: Listener) {
        let server = Arc::new(self);
        let farewell =
            |reason: &str| fatal(Detail::FatalUnauthorized, Class::ACCESS_CONTROL.with(reason));
        listener.serve(farewell, |stream, peer| server.clone().attend(stream, peer)).await;
    }

    async fn attend(self: Arc<Self>, stream: Box<dyn Stream>, peer: SocketAddr) {
        let (unanswered, is_spared) = (Arc::<AtomicUsize>::default(), AtomicBool::new(false));
        let hung_up = async {
            loop {
                self.hang_up.notified().await;
                if unanswered.load(Relaxed) == 0 && !is_spared.load(Relaxed) {
                    return;
                }
            }
        };
        tokio::select! {
            biased;
            () = hung_up => {}
            () = self.converse(stream, peer, unanswered.clone(), &is_spared) => {}
        }
    }

    async fn converse(
        &self,
        mut stream: Box<dyn Stream>,
        peer: SocketAddr,
        unanswered: Arc<AtomicUsize>,
        is_spared: &AtomicBool,
    ) {
        let mut preamble = [0; 7];
        if within(GREETING_TIME, stream.read_exact(&mut preamble)).await.is_err() {
            return;
        }
        if !preamble.starts_with(frame::MAGIC) || preamble[4] != frame::VERSION {
            let words = if preamble.starts_with(b"GET ") {
                b"HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\n\r\nThis port is for Hadoop's RPC. The web interface has another.\n".into()
            } else {
                fatal(
                    Detail::FatalVersionMismatch,
                    Class::RPC_SERVER.with("this port speaks Hadoop's RPC, version 9"),
                )
            };
            return say_farewell(&mut stream, &words).await;
        }
        let ((reading, mut writing), outbox) = (tokio::io::split(stream), Arc::<Outbox>::default());
        let mut reader = frame::Reader::new(reading, self.max_call_bytes, keys::MAX_CALL.name());
        let error = tokio::select! {
            biased;
            Err(error) = self.receive(&mut reader, peer, &outbox, unanswered, is_spared) => error,
            error = outbox.send_to(&mut writing) => error,
        };
        if error.kind() == io::ErrorKind::InvalidData {
            tracing::warn!("closed the connection from {peer}: {error}");
            let words = match error.downcast::<Exception>() {
                Ok(refusal) => fatal(Detail::FatalUnauthorized, refusal),
                Err(error) => fatal(Detail::FatalInvalidRpcHeader, Class::RPC_SERVER.with(error)),
            };
            say_farewell(&mut reader.into_inner().unsplit(writing), &words).await;
        }
    }

    async fn receive(
        &self,
        reader: &mut frame::Reader<impl AsyncRead + Unpin>,
        address: SocketAddr,
        outbox: &Arc<Outbox>,
        unanswered: Arc<AtomicUsize>,
        is_spared: &AtomicBool,
    ) -> io::Result<()> {
        reader.max_bytes = self.max_call_bytes.min(frame::SMALL_BYTES as u64);
        let (user, token) =
            within(GREETING_TIME, greet(reader, outbox, self.issuer.as_ref())).await?;
        reader.max_bytes = self.max_call_bytes;
        let caller = Caller { user, token, address };
        let connection = Arc::new(Connection { caller, outbox: outbox.clone(), unanswered });
        loop {
            while connection.unanswered.load(Relaxed) >= MAX_UNANSWERED
                || outbox.waiting_bytes() >= MAX_UNSENT_BYTES
            {
                outbox.drained.notified().await;
            }
            let mut body = reader.next().await?;
            let header: CallHeader = frame::take(&mut body)?;
            if header.call_id == frame::PING_CALL {
                continue;
            }
            if header.call_id < 0 || header.rpc_kind() != call_header::Kind::RpcProtocolBuffer {
                return Err(frame::invalid("a frame is not a call with protocol buffers"));
            }
            let method: MethodHeader = frame::take(&mut body)?;
            connection.unanswered.fetch_add(1, Relaxed);
            let replier = Replier {
                connection: connection.clone(),
                call_id: header.call_id,
                client_id: header.client_id[..].try_into().ok(),
                answered: false,
            };
            let retries = header.retry_count();
            if replier.retry_key().is_some_and(|key| self.retried.has_overtaken(key, retries)) {
                replier.fail(Class::IO.with("a later try of this call has come first"));
                continue;
            }
            let protocol = &method.declaring_class_protocol_name;
            is_spared.store(protocol == self.spared, Relaxed);
            let context = header.caller_context.map(|caller| caller.context);
            match self.services.iter().find(|(name, _)| name == protocol) {
                Some((_, service)) => service.clone().call(Call {
                    method: method.method_name,
                    body,
                    context,
                    replier,
                }),
                None => replier.fail(Class::NO_SUCH_PROTOCOL.with(format_args!(
                    "this port does not serve the protocol {}",
                    protocol[..protocol.len().min(200)].escape_ascii()
                ))),
            }
        }
    }
}

/// Reads up to the connection's context, and gives the user's name or the token's identifier.
async fn greet(
    reader: &mut frame::Reader<impl AsyncRead + Unpin>,
    outbox: &Outbox,
    issuer: Option<&Secret>,
) -> io::Result<(String, Option<Vec<u8>>)> {
    let mut body = reader.next().await?;
    let mut header: CallHeader = frame::take(&mut body)?;
    let mut token = None;
    if header.call_id == frame::SASL_CALL
        && frame::take::<Sasl>(&mut body)?.state() == State::Negotiate
    {
        token = sasl::accept(reader, outbox, issuer).await?;
        body = reader.next().await?;
        header = frame::take(&mut body)?;
    }
    if header.call_id != frame::CONTEXT_CALL {
        return Err(frame::invalid("the connection did not open with its context"));
    }
    if token.is_some() {
        return Ok((String::new(), token));
    } else if issuer.is_some() {
        return Err(sasl::refusal(Class::ACCESS_CONTROL.with("this port requires a token")));
    }
    let names = frame::take::<ConnectionContext>(&mut body)?.user_info.unwrap_or_default();
    let name = names.effective_user();
    if name.is_empty() || name.len() > MAX_USER_BYTES || name.contains(char::is_control) {
        return Err(frame::invalid("the connection's context has no usable user name"));
    }
    // Of a Kerberos principal, only the first part names the user.
    Ok((name.split(['/', '@']).next().unwrap_or(name).into(), None))
}
