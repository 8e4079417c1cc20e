//! What the ResourceManager signs.
//!
//! Each kind of token has a key of its own, so none can pass for another kind. A node holds
//! only the cluster's node key, and so cannot sign a master's token.

use howdah_security::{Secret, Token};
use prost::Message;

use crate::proto::{self, ContainerTokenId, MasterTokenId, NodeId, NodeTokenId};

/// The kind of token with which a master calls the scheduler.
pub const MASTER: &str = "YARN_AM_RM_TOKEN";
/// The kind with which a master calls a node.
pub const NODE: &str = "NMToken";
/// The kind that starts one container.
pub const CONTAINER: &str = "ContainerToken";

fn sign(secret: &Secret, id: &impl Message, kind: &str, service: String) -> Token {
    let identifier = id.encode_to_vec();
    Token { password: secret.sign(&identifier), identifier, kind: kind.into(), service }
}

/// The key that the scheduler's port requires, from the ResourceManager's own.
pub fn master_key(root: &Secret) -> Secret {
    root.sign(MASTER.as_bytes()).into()
}

/// The key that nodes are given, from the ResourceManager's own.
pub fn container_key(root: &Secret) -> Secret {
    root.sign(CONTAINER.as_bytes()).into()
}

/// The key that one node's port requires.
pub fn node_key(container_key: &Secret, node: &NodeId) -> Secret {
    container_key.sign(format!("{NODE} {node}").as_bytes()).into()
}

impl MasterTokenId {
    /// Its service is empty, as Java's masters fill it in.
    pub fn sign(&self, master_key: &Secret) -> Token {
        sign(master_key, self, MASTER, String::new())
    }
}

impl NodeTokenId {
    /// The token is good on its node alone.
    pub fn sign(&self, container_key: &Secret) -> Token {
        sign(&node_key(container_key, &self.node_id), self, NODE, self.node_id.to_string())
    }
}

impl ContainerTokenId {
    /// The token that starts or updates this container.
    pub fn sign(&self, container_key: &Secret) -> Token {
        sign(container_key, self, CONTAINER, self.nm_host_addr.clone())
    }

    /// What a token grants, if that key has signed it.
    pub fn verify(token: &proto::Token, container_key: &Secret) -> Option<Self> {
        let is_signed = container_key.has_signed(&token.identifier, &token.password);
        Self::decode(&token.identifier[..]).ok().filter(|_| is_signed)
    }
}

impl From<Token> for proto::Token {
    fn from(Token { identifier, password, kind, service }: Token) -> Self {
        Self { identifier, password, kind, service }
    }
}

impl From<proto::Token> for Token {
    fn from(proto::Token { identifier, password, kind, service }: proto::Token) -> Self {
        Self { identifier, password, kind, service }
    }
}
