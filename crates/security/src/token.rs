//! Tokens, and the file in which a process gets them.

use std::collections::BTreeMap;
use std::{fmt, io};

use howdah_formats::vint;

const MAGIC: &[u8] = b"HDTS\0";

/// A claim, and the password that its issuer made of it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Token {
    /// The claim. Only its issuer need understand it.
    pub identifier: Vec<u8>,
    /// The issuer's signature of the identifier.
    pub password: Vec<u8>,
    /// What it is for, such as `NMToken`.
    pub kind: String,
    /// Where it is good.
    pub service: String,
}

impl Token {
    /// Appends it, as a Writable.
    pub fn write(&self, out: &mut Vec<u8>) {
        let names = [self.kind.as_bytes(), self.service.as_bytes()];
        for field in [&self.identifier[..], &self.password].into_iter().chain(names) {
            vint::write_bytes(field, out);
        }
    }

    /// Reads one, and advances `input` past it.
    pub fn read(input: &mut &[u8]) -> io::Result<Self> {
        Ok(Self {
            identifier: vint::read_bytes(input)?.into(),
            password: vint::read_bytes(input)?.into(),
            kind: text(input)?,
            service: text(input)?,
        })
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a token of kind {} for {:?}", self.kind, self.service)
    }
}

/// Tokens and secrets by name: Hadoop's credentials file.
#[derive(Clone, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Credentials {
    pub tokens: BTreeMap<String, Token>,
    pub secrets: BTreeMap<String, Vec<u8>>,
}

impl Credentials {
    /// The variable that names a process's file.
    pub const VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";

    /// The file's bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        vint::write(self.tokens.len() as i64, &mut out);
        for (name, token) in &self.tokens {
            vint::write_bytes(name.as_bytes(), &mut out);
            token.write(&mut out);
        }
        vint::write(self.secrets.len() as i64, &mut out);
        for (name, secret) in &self.secrets {
            vint::write_bytes(name.as_bytes(), &mut out);
            vint::write_bytes(secret, &mut out);
        }
        out
    }

    /// Reads the format that YARN writes, which is Hadoop's default.
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let input = &mut bytes.strip_prefix(MAGIC).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidData, "they are not credentials in Writable form")
        })?;
        let mut credentials = Self::default();
        for _ in 0..vint::read(input)? {
            credentials.tokens.insert(text(input)?, Token::read(input)?);
        }
        for _ in 0..vint::read(input)? {
            credentials.secrets.insert(text(input)?, vint::read_bytes(input)?.into());
        }
        Ok(credentials)
    }

    /// The first token of a kind.
    pub fn token(&self, kind: &str) -> Option<&Token> {
        self.tokens.values().find(|token| token.kind == kind)
    }
}

fn text(input: &mut &[u8]) -> io::Result<String> {
    Ok(String::from_utf8_lossy(vint::read_bytes(input)?).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_have_hadoops_layout_and_no_cut_is_read() {
        let token =
            Token { identifier: vec![7], password: vec![8], kind: "k".into(), ..Token::default() };
        let credentials = Credentials {
            tokens: [("t".into(), token)].into(),
            secrets: [("s".into(), vec![9])].into(),
        };
        let bytes = credentials.encode();
        assert_eq!(bytes, b"HDTS\0\x01\x01t\x01\x07\x01\x08\x01k\0\x01\x01s\x01\x09");
        assert!(Credentials::decode(&bytes).unwrap() == credentials);
        for at in 0..bytes.len() {
            assert!(Credentials::decode(&bytes[..at]).is_err());
            for byte in 0..=255 {
                let _ = Credentials::decode(&[&bytes[..at], &[byte], &bytes[at + 1..]].concat());
            }
        }
    }
}
