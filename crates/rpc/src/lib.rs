//! Hadoop's RPC, version 9, and the network under it.
//!
//! A [`Request`] is a message that knows its method. A [`Client`] sends it over one shared
//! connection. A [`Server`] hands it, as a [`Call`], to the [`Service`] of its protocol, which
//! answers at once or keeps the [`Replier`] for later. A failure is an [`Exception`]: the name
//! of a Java class, on which stock clients act, and a message.
//!
//! A [`Failover`] finds the active one of several servers. A server may require a token, which a client then proves by `sasl`.
//!
//! Sockets come from a [`net::Network`], so that a simulator can stand in for the real one.

mod backoff;
mod client;
mod exception;
mod failover;
mod frame;
pub mod keys;
pub mod net;
mod outbox;
mod overtaken;
mod sasl;
mod server;

#[allow(missing_docs, clippy::enum_variant_names)]
mod proto {
    include!(concat!(env!("OUT_DIR"), "/rpc.rs"));
}

pub use backoff::Backoff;
pub use client::{Attempt, Client, ClientError, Identity};
pub use exception::{Class, Exception};
pub use failover::Failover;
pub use server::{Call, Caller, Replier, RetryKey, Server, Service};

/// The argument of one method.
pub trait Request: prost::Message + Default {
    /// The name of the protocol on the wire.
    const PROTOCOL: &'static str;
    /// The name of the method.
    const METHOD: &'static str;
    /// What the method returns.
    type Response: prost::Message + Default;
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
