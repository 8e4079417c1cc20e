//! Failures as Java sees them.

use std::borrow::Cow;
use std::fmt::Display;

/// A failed call. Stock clients load the class by its name, and act on that.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Exception {
    /// The full name of a Java class.
    pub class: Cow<'static, str>,
    /// For people. An Apache server's stack trace is cut off.
    pub message: String,
}

impl Exception {
    /// Whether it is of exactly this class.
    pub fn is(&self, class: Class) -> bool {
        self.class == class.0
    }

    /// The class without its package.
    pub fn simple_name(&self) -> &str {
        self.class.rsplit('.').next().unwrap_or_default()
    }
}

/// The full name of a Java exception class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(pub &'static str);

#[allow(missing_docs)]
impl Class {
    pub const IO: Self = Self("java.io.IOException");
    pub const ILLEGAL_ARGUMENT: Self = Self("java.lang.IllegalArgumentException");
    pub const UNSUPPORTED: Self = Self("java.lang.UnsupportedOperationException");
    pub const BAD_ARGUMENT: Self = Self("org.apache.hadoop.HadoopIllegalArgumentException");
    pub const ACCESS_CONTROL: Self = Self("org.apache.hadoop.security.AccessControlException");
    pub const INVALID_TOKEN: Self =
        Self("org.apache.hadoop.security.token.SecretManager$InvalidToken");
    /// The client tries again at the same server.
    pub const RETRIABLE: Self = Self("org.apache.hadoop.ipc.RetriableException");
    /// The client tries the next server.
    pub const STANDBY: Self = Self("org.apache.hadoop.ipc.StandbyException");
    pub const NO_SUCH_METHOD: Self = Self("org.apache.hadoop.ipc.RpcNoSuchMethodException");
    pub const NO_SUCH_PROTOCOL: Self = Self("org.apache.hadoop.ipc.RpcNoSuchProtocolException");
    pub const RPC_SERVER: Self = Self("org.apache.hadoop.ipc.RpcServerException");

    /// An exception of this class.
    #[cold]
    pub fn with(self, message: impl Display) -> Exception {
        Exception { class: self.0.into(), message: message.to_string() }
    }
}
