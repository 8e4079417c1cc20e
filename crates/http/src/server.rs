//! Connections, their limits, and which page answers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use howdah_conf::{ConfError, Configuration};
use howdah_rpc::net::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::guard::Guard;
use crate::{Beans, Request, Response, TEXT, jmx, keys, prometheus};

/// How long a connection may take over a request's head, or wait before it.
const HEAD_TIME: Duration = Duration::from_secs(30);
/// A connection's buffer, and so the longest head.
const BUFFER_BYTES: usize = 256 << 10;

/// A daemon's own pages.
pub trait Pages: Send + Sync + 'static {
    /// Answers, or gives `None` if the path is not one of its own.
    fn answer(&self, request: &mut Request) -> impl Future<Output = Option<Response>> + Send;
}

/// A daemon's web server.
pub struct Server<P> {
    guard: Guard,
    stall_time: Duration,
    beans: Beans,
    process: jmx::Process,
    pages: P,
}

impl<P: Pages> Server<P> {
    /// `addresses` are those of the daemon, as `host` or `host:port`. It answers to their names.
    pub fn new(
        conf: &Configuration,
        addresses: Vec<String>,
        beans: Beans,
        pages: P,
    ) -> Result<Self, ConfError> {
        let guard = Guard::new(addresses.into_iter().chain(conf.get(&keys::HOST_NAMES)?));
        let stall_time = conf.get(&keys::STALL_TIME)?;
        Ok(Self { guard, stall_time, beans, process: jmx::Process::new(), pages })
    }

    /// Serves until the future is dropped.
    pub async fn serve(self, listener: Listener) {
        let (server, mut http) = (Arc::new(self), http1::Builder::new());
        // With `half_close`, a client that leaves does not cancel a page in mid-change.
        http.timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(BUFFER_BYTES)
            .half_close(true)
            .title_case_headers(true);
        let connection = move |stream, peer| {
            let server = server.clone();
            let service = service_fn(move |request| {
                let server = server.clone();
                async move { server.answer(request, peer).await.start(server.stall_time) }
            });
            let served = http.serve_connection(TokioIo::new(stream), service);
            async move {
                if let Err(error) = served.await {
                    tracing::debug!("the web connection from {peer} ended: {error}");
                }
            }
        };
        listener.serve(farewell, connection).await
    }

    async fn answer(&self, request: hyper::Request<Incoming>, peer: SocketAddr) -> Response {
        if let Err(reason) = self.guard.check(request.headers()) {
            return Response::text(StatusCode::FORBIDDEN, reason);
        }
        let Some(mut request) = Request::new(request, peer, self.stall_time) else {
            return Response::text(StatusCode::BAD_REQUEST, "the URL must spell UTF-8");
        };
        let beans = || [(self.beans)(), self.process.beans()].concat();
        let reads = matches!(request.method, Method::GET | Method::HEAD);
        let response = match request.path.as_str() {
            "/jmx" if reads => jmx::page(beans(), request.value("qry"), request.value("get")),
            "/metrics" | "/prom" if reads => {
                Response::new(StatusCode::OK, prometheus::TYPE, prometheus::page(&beans()))
            }
            // Hadoop's web clients ask this first, to learn whether they must authenticate.
            _ if request.method == Method::OPTIONS => Response::text(StatusCode::OK, ""),
            _ => self.pages.answer(&mut request).await.unwrap_or_else(|| {
                Response::text(StatusCode::NOT_FOUND, "there is no such page; try /jmx or /metrics")
            }),
        };
        request.drain().await;
        response
    }
}

fn farewell(reason: &str) -> Vec<u8> {
    format!(
        "HTTP/1.1 403 Forbidden\r\nContent-Type: {TEXT}\r\nX-Content-Type-Options: nosniff\r\n\
         Connection: close\r\nContent-Length: {}\r\n\r\n{reason}\n",
        reason.len() + 1
    )
    .into()
}
