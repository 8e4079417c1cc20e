//! Calling one server. Calls share a connection, which is made again after a failure.
//!
//! Nothing is retried here: only the caller knows where else to try, and for how long.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use howdah_conf::{ConfError, Configuration};
use howdah_security::Token;
use prost::Message;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use crate::net::{Network, Stream, within};
use crate::outbox::Outbox;
use crate::proto::{
    CallHeader, ConnectionContext, MethodHeader, ReplyHeader, call_header, connection_context,
    reply_header,
};
use crate::{Class, Exception, Request, frame, keys, lock, sasl};

/// Why a call has no result.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ClientError {
    /// The call was not sent.
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    /// The call may or may not have taken effect.
    #[error("the call to {address} got no answer: {cause}")]
    Lost { address: String, cause: io::Error },
    /// The server answered with a failure.
    #[error(transparent)]
    Remote(#[from] Exception),
}

/// Who calls. Clients of the members of one service share it, so that a retry is known as one.
pub struct Identity {
    user: String,
    client_id: Bytes,
    next_call: AtomicI32,
}

impl Identity {
    /// No two clients may have the same `client_id`: take it at random.
    pub fn new(user: &str, client_id: u128) -> Arc<Self> {
        let client_id = client_id.to_be_bytes().to_vec().into();
        Arc::new(Self { user: user.into(), client_id, next_call: AtomicI32::new(0) })
    }

    /// The name that it acts under.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The first attempt at a new call.
    pub fn begin(&self) -> Attempt {
        Attempt { call_id: self.next_call.fetch_add(1, Relaxed) & i32::MAX, retries: 0 }
    }

    fn header(&self, attempt: Attempt) -> CallHeader {
        CallHeader {
            rpc_kind: Some(call_header::Kind::RpcProtocolBuffer.into()),
            rpc_op: Some(call_header::Op::RpcFinalPacket.into()),
            call_id: attempt.call_id,
            client_id: self.client_id.clone(),
            retry_count: Some(attempt.retries),
            caller_context: None,
        }
    }
}

/// One try of a call. However often a call is tried, a NameNode lets it take effect once.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    call_id: i32,
    retries: i32,
}

impl Attempt {
    /// The next try of the same call.
    pub fn again(self) -> Self {
        Self { retries: self.retries.saturating_add(1), ..self }
    }
}

/// The way to one server.
pub struct Client {
    network: Arc<dyn Network>,
    address: String,
    identity: Arc<Identity>,
    token: Option<Token>,
    /// Stands for the protocol of each request.
    alias: Option<&'static str>,
    connect_timeout: Duration,
    call_timeout: Duration,
    max_reply_bytes: u64,
    connection: tokio::sync::Mutex<Option<(Arc<Connection>, Driver)>>,
}

impl Client {
    /// Connects only when it is first called.
    pub fn new(
        conf: &Configuration,
        network: Arc<dyn Network>,
        address: &str,
        identity: Arc<Identity>,
    ) -> Result<Self, ConfError> {
        Ok(Self {
            network,
            address: address.into(),
            identity,
            token: None,
            alias: None,
            connect_timeout: conf.get(&keys::CONNECT_TIMEOUT)?,
            call_timeout: conf.get(&keys::CALL_TIMEOUT)?,
            max_reply_bytes: conf.get(&keys::MAX_REPLY)?.0,
            connection: Default::default(),
        })
    }

    /// A client with the same settings, for another server.
    pub fn to(&self, address: &str) -> Self {
        let (network, identity) = (self.network.clone(), self.identity.clone());
        let (address, connection) = (address.into(), Default::default());
        Self { network, address, identity, token: None, connection, ..*self }
    }

    /// Proves this token on each connection, in place of giving a user's name.
    pub fn with_token(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }

    /// For a server that takes the same requests under the name of another protocol.
    pub fn speaking(self, protocol: &'static str) -> Self {
        Self { alias: Some(protocol), ..self }
    }

    /// Waits this long for a connection, and as long for each reply.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { connect_timeout: timeout, call_timeout: timeout, ..self }
    }

    /// Waits for each reply as long as the connection lasts.
    pub fn waiting_for_replies(self) -> Self {
        Self { call_timeout: Duration::ZERO, ..self }
    }

    /// The server's `host:port`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The first attempt at a new call.
    pub fn begin(&self) -> Attempt {
        self.identity.begin()
    }

    /// Makes a call once.
    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response, ClientError> {
        self.attempt(self.identity.begin(), request).await
    }

    /// Makes one try of a call. Dropping the future does not take the call back.
    pub async fn attempt<R: Request>(
        &self,
        attempt: Attempt,
        request: &R,
    ) -> Result<R::Response, ClientError> {
        let mut body = self.send(attempt, R::PROTOCOL, R::METHOD, request).await?;
        frame::take(&mut body).map_err(|cause| self.lost(cause))
    }

    /// The same for a method that is known only by name. Gives the reply, with its length first.
    pub async fn send(
        &self,
        attempt: Attempt,
        protocol: &'static str,
        method: &'static str,
        request: &impl Message,
    ) -> Result<Bytes, ClientError> {
        let protocol = self.alias.unwrap_or(protocol);
        let connection = self.connect(protocol).await?;
        let (sender, reply) = oneshot::channel();
        match &mut *lock(&connection.waiting) {
            Ok(waiting) => drop(waiting.insert(attempt.call_id, sender)),
            // The connection has just ended, and the wait must end too.
            Err(_) => drop(sender),
        }
        let method = MethodHeader {
            method_name: method.into(),
            declaring_class_protocol_name: protocol.into(),
            client_protocol_version: 1,
        };
        connection.outbox.push(|out| {
            frame::put(out, &self.identity.header(attempt));
            frame::put(out, &method);
            frame::put(out, request);
        });
        self.wait(&connection, reply).await
    }

    async fn wait(
        &self,
        connection: &Connection,
        reply: oneshot::Receiver<Reply>,
    ) -> Result<Bytes, ClientError> {
        match within(self.call_timeout, async { Ok(reply.await) }).await {
            Ok(Ok(reply)) => return Ok(reply?),
            Ok(Err(_)) => {}
            // The server may be gone without a word, so later calls need a new connection.
            Err(late) => connection.end(Ending::Lost(late.kind(), late.to_string())),
        }
        Err(match &*lock(&connection.waiting) {
            Err(Ending::Fatal(exception)) => exception.clone().into(),
            Err(Ending::Lost(kind, cause)) => self.lost(io::Error::new(*kind, cause.clone())),
            Ok(_) => self.lost(io::Error::other("a later try of the call took its place")),
        })
    }

    fn lost(&self, cause: io::Error) -> ClientError {
        ClientError::Lost { address: self.address.clone(), cause }
    }

    async fn connect(&self, protocol: &str) -> Result<Arc<Connection>, ClientError> {
        let connecting = async {
            let mut current = self.connection.lock().await;
            if let Some((connection, _)) = &*current
                && lock(&connection.waiting).is_ok()
            {
                return Ok(Ok(connection.clone()));
            }
            *current = None;
            let mut stream = self.network.connect(&self.address).await?;
            let header = |call_id| self.identity.header(Attempt { call_id, retries: -1 });
            let outbox = match &self.token {
                Some(token) => {
                    match sasl::offer(&mut stream, &header(frame::SASL_CALL), token).await? {
                        Ok(()) => Outbox::default(),
                        Err(refusal) => return Ok(Err(refusal)),
                    }
                }
                None => Outbox::starting_with([frame::MAGIC, &[frame::VERSION, 0, 0]].concat()),
            };
            let names = connection_context::Names {
                effective_user: self.token.is_none().then(|| self.identity.user.clone()),
                real_user: None,
            };
            outbox.push(|out| {
                frame::put(out, &header(frame::CONTEXT_CALL));
                frame::put(
                    out,
                    &ConnectionContext { user_info: Some(names), protocol: Some(protocol.into()) },
                );
            });
            let connection =
                Arc::new(Connection { outbox, waiting: Mutex::new(Ok(BTreeMap::new())) });
            let driver = tokio::spawn(connection.clone().drive(stream, self.max_reply_bytes));
            *current = Some((connection.clone(), Driver(driver.abort_handle())));
            Ok(Ok(connection))
        };
        let connected = within(self.connect_timeout, connecting).await;
        connected.map_err(|cause| ClientError::Connect { address: self.address.clone(), cause })?
    }
}

/// Dropping it closes the connection.
struct Driver(AbortHandle);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

type Reply = Result<Bytes, Exception>;

enum Ending {
    Fatal(Exception),
    Lost(io::ErrorKind, String),
}

struct Connection {
    outbox: Outbox,
    /// The calls that await replies; or how the connection ended.
    waiting: Mutex<Result<BTreeMap<i32, oneshot::Sender<Reply>>, Ending>>,
}

impl Connection {
    async fn drive(self: Arc<Self>, stream: Box<dyn Stream>, max_reply_bytes: u64) {
        let (reading, mut writing) = tokio::io::split(stream);
        let mut reader = frame::Reader::new(reading, max_reply_bytes, keys::MAX_REPLY.name());
        let receive = async {
            loop {
                let mut body = reader.next().await?;
                let header: ReplyHeader = frame::take(&mut body)?;
                let reply = match outcome(&header) {
                    Err(fatal) if header.status() != reply_header::Status::Error => {
                        return Ok(fatal);
                    }
                    outcome => outcome.map(|()| body),
                };
                if let Ok(waiting) = &mut *lock(&self.waiting)
                    && let Some(caller) = waiting.remove(&header.call_id.cast_signed())
                {
                    let _ = caller.send(reply);
                }
            }
        };
        // After a failed write, the reading side tells more: the server may have said why.
        let send = async {
            self.outbox.send_to(&mut writing).await;
            std::future::pending().await
        };
        let ended: io::Result<Exception> = tokio::select! {
            biased;
            ended = receive => ended,
            ended = send => ended,
        };
        self.end(
            ended.map_or_else(|error| Ending::Lost(error.kind(), error.to_string()), Ending::Fatal),
        );
    }

    fn end(&self, ending: Ending) {
        let mut waiting = lock(&self.waiting);
        if waiting.is_ok() {
            *waiting = Err(ending);
        }
    }
}

pub(crate) fn outcome(header: &ReplyHeader) -> Result<(), Exception> {
    if header.status == i32::from(reply_header::Status::Success) {
        return Ok(());
    }
    let message = header.error_msg().split("\n\tat ").next().unwrap_or_default().trim_end().into();
    Err(match &header.exception_class_name {
        Some(class) => Exception { class: class.clone().into(), message },
        None => Class::RPC_SERVER.with(message),
    })
}
