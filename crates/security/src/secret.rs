//! Keys that sign.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use subtle::ConstantTimeEq;

/// A key for HMAC-SHA1, which is how Hadoop signs tokens and shuffle requests.
#[derive(Clone)]
pub struct Secret(Vec<u8>);

impl Secret {
    /// A new one, from the kernel's randomness.
    pub fn random() -> Self {
        let mut bytes = vec![0; 32];
        getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
        Self(bytes)
    }

    /// The key itself, to store or to hand over.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The signature of `message`.
    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        let mac = Hmac::<Sha1>::new_from_slice(&self.0).expect("a key may have any length");
        mac.chain_update(message).finalize().into_bytes().to_vec()
    }

    /// Whether this key made `signature`. The time that it takes tells nothing.
    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.sign(message).ct_eq(signature).into()
    }
}

impl From<Vec<u8>> for Secret {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_signs_as_rfc_2202_says() {
        let (secret, message) = (Secret::from(b"Jefe".to_vec()), b"what do ya want for nothing?");
        let signature = secret.sign(message);
        assert_eq!(signature[..6], [0xef, 0xfc, 0xdf, 0x6a, 0xe5, 0xeb]);
        assert!(secret.has_signed(message, &signature));
        assert!(!secret.has_signed(message, &signature[..19]));
        assert!(!Secret::random().has_signed(message, &signature));
    }
}
