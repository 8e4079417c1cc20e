//! A client of YARN, Apache's or Howdah's.
//!
//! A [`Client`] makes any call on one port of the active ResourceManager. A [`Master`] is an
//! application's side of the scheduler's protocol, and starts the containers that it is granted.

mod client;
mod error;
pub mod keys;
pub mod logs;
mod master;

pub use client::Client;
pub use error::{Error, Result};
pub use howdah_yarn_protocol::{Port, proto};
pub use master::{Master, Node};
