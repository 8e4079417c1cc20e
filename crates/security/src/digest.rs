//! DIGEST-MD5 (RFC 2831), by which each side shows that it knows a token's password.
//!
//! The server sends a [`Challenge`]. The client [`respond`]s, and the server's answer to that is
//! its own proof. Nothing after the exchange is signed or encrypted.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use crate::{Secret, Token};

/// The realm, and the server's name, for every token.
pub const REALM: &str = "default";
const URI: &str = "/default";

/// The server's side of one exchange.
pub struct Challenge {
    nonce: String,
}

impl Challenge {
    /// One that has never been used.
    pub fn fresh() -> Self {
        Self { nonce: nonce() }
    }

    /// What the client is sent.
    pub fn text(&self) -> String {
        let nonce = &self.nonce;
        format!(r#"realm="{REALM}",nonce="{nonce}",qop="auth",charset=utf-8,algorithm=md5-sess"#)
    }

    /// Gives the identifier of the client's token and the server's proof, if the response is
    /// right. `issuer` is the key that signs tokens.
    pub fn verify(self, response: &[u8], issuer: &Secret) -> Option<(Vec<u8>, String)> {
        let fields = parse(response)?;
        let user = *fields.get("username")?;
        let identifier = BASE64.decode(user).ok()?;
        let exchange = Exchange {
            user,
            realm: REALM,
            password: &BASE64.encode(issuer.sign(&identifier)),
            nonces: [&self.nonce, fields.get("cnonce")?],
            uri: fields.get("digest-uri")?,
        };
        let is_right = exchange.response().as_bytes().ct_eq(fields.get("response")?.as_bytes());
        bool::from(is_right).then(|| (identifier, exchange.proof()))
    }
}

/// The client's response, and the proof that it must then get. `None` if the challenge is
/// malformed, or demands that traffic be signed or encrypted.
pub fn respond(challenge: &[u8], token: &Token) -> Option<(String, String)> {
    let fields = parse(challenge)?;
    fields.get("qop").unwrap_or(&"auth").split(',').find(|qop| qop.trim() == "auth")?;
    let (user, theirs, ours) = (&BASE64.encode(&token.identifier), fields.get("nonce")?, &nonce());
    let (realm, password) = (fields.get("realm").unwrap_or(&""), &BASE64.encode(&token.password));
    let exchange = Exchange { user, realm, password, nonces: [theirs, ours], uri: URI };
    let response = format!(
        r#"charset=utf-8,username="{user}",realm="{realm}",nonce="{theirs}",nc=00000001,cnonce="{ours}",digest-uri="{URI}",response={},qop=auth"#,
        exchange.response()
    );
    Some((response, exchange.proof()))
}

struct Exchange<'a> {
    user: &'a str,
    realm: &'a str,
    password: &'a str,
    /// The server's, and the client's.
    nonces: [&'a str; 2],
    uri: &'a str,
}

impl Exchange<'_> {
    fn response(&self) -> String {
        self.digest("AUTHENTICATE")
    }

    fn proof(&self) -> String {
        format!("rspauth={}", self.digest(""))
    }

    fn digest(&self, method: &str) -> String {
        let Self { user, realm, password, nonces: [server, client], uri } = self;
        let hex = |bytes: &[u8]| format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()));
        let secret = Md5::digest(format!("{user}:{realm}:{password}"));
        let session = hex(&[&secret, format!(":{server}:{client}").as_bytes()].concat());
        let request = hex(format!("{method}:{uri}").as_bytes());
        hex(format!("{session}:{server}:00000001:{client}:auth:{request}").as_bytes())
    }
}

fn nonce() -> String {
    BASE64.encode(Secret::random().as_bytes())
}

/// Reads `name=value,name="value"`. Hadoop's values are base64, and so need no escapes.
fn parse(text: &[u8]) -> Option<BTreeMap<&str, &str>> {
    let (mut rest, mut fields) = (str::from_utf8(text).ok()?, BTreeMap::new());
    while let Some((name, after)) = rest.split_once('=') {
        let value;
        (value, rest) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        fields.insert(name.trim_matches([',', ' ']), value);
    }
    Some(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digests_are_those_of_the_rfc() {
        let exchange = Exchange {
            user: "chris",
            realm: "elwood.innosoft.com",
            password: "secret",
            nonces: ["OA6MG9tEQGm2hh", "OA6MHXh6VqTrRk"],
            uri: "imap/elwood.innosoft.com",
        };
        assert_eq!(exchange.response(), "d388dad90d4bbd760a152321f2143af7");
        assert_eq!(exchange.proof(), "rspauth=ea40f60335c427b5527b84dbabcdfffd");
    }

    #[test]
    fn a_response_is_good_for_one_challenge_and_one_issuer() {
        let (issuer, challenge) = (Secret::random(), Challenge::fresh());
        let token =
            Token { identifier: b"me".into(), password: issuer.sign(b"me"), ..Token::default() };
        let again = || Challenge { nonce: challenge.nonce.clone() };
        let (response, proof) = respond(challenge.text().as_bytes(), &token).unwrap();
        let response = response.as_bytes();
        assert_eq!(again().verify(response, &issuer), Some((b"me".into(), proof)));
        assert_eq!(again().verify(response, &Secret::random()), None);
        assert_eq!(Challenge::fresh().verify(response, &issuer), None);
        for end in 0..response.len() - ",qop=auth".len() {
            assert_eq!(again().verify(&response[..end], &issuer), None);
        }
        assert_eq!(respond(br#"nonce="x",qop="auth-conf""#, &token), None);
    }
}
