//! Proving a token, before a connection's context.
//!
//! ```text
//! client                       server
//! NEGOTIATE               →
//!                         ←    NEGOTIATE, with a challenge; or SUCCESS, if it wants no token
//! INITIATE, the response  →
//!                         ←    SUCCESS, with its own proof
//! ```

use std::io;

use bytes::Bytes;
use howdah_security::digest::{self, Challenge, REALM};
use howdah_security::{Secret, Token};
use tokio::io::{AsyncRead, AsyncWriteExt};

use crate::client::{ClientError, outcome};
use crate::net::Stream;
use crate::outbox::Outbox;
use crate::proto::sasl::{Method, State};
use crate::proto::{CallHeader, Sasl};
use crate::server::put_success;
use crate::{Class, Exception, frame};

const METHOD: &str = "TOKEN";
const MECHANISM: &str = "DIGEST-MD5";

fn message(state: State, token: Option<String>, method: Option<Method>) -> Sasl {
    Sasl { state: state.into(), token: token.map(Bytes::from), auths: Vec::from_iter(method) }
}

/// Answers a client's NEGOTIATE. If there is an `issuer`, gives the identifier of its token.
pub(crate) async fn accept(
    reader: &mut frame::Reader<impl AsyncRead + Unpin>,
    outbox: &Outbox,
    issuer: Option<&Secret>,
) -> io::Result<Option<Vec<u8>>> {
    let send = |message| outbox.push(|out| put_success(out, frame::SASL_CALL, &message));
    let Some(issuer) = issuer else {
        // A client that holds any token opens with SASL. This sends it back to plain names.
        send(message(State::Success, None, None));
        return Ok(None);
    };
    let challenge = Challenge::fresh();
    let method = Method {
        method: METHOD.into(),
        mechanism: MECHANISM.into(),
        protocol: Some(String::new()),
        server_id: Some(REALM.into()),
        challenge: Some(challenge.text().into()),
    };
    send(message(State::Negotiate, None, Some(method)));
    let mut body = reader.next().await?;
    frame::take::<CallHeader>(&mut body)?;
    let response = frame::take::<Sasl>(&mut body)?.token.unwrap_or_default();
    let (identifier, proof) = challenge.verify(&response, issuer).ok_or_else(|| {
        refusal(Class::INVALID_TOKEN.with("the token was not issued for this server"))
    })?;
    send(message(State::Success, Some(proof), None));
    Ok(Some(identifier))
}

/// An error that ends a connection with this exception.
pub(crate) fn refusal(exception: Exception) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, exception)
}

/// Opens a connection with `token`. The server must prove that it knows the password too.
pub(crate) async fn offer(
    stream: &mut Box<dyn Stream>,
    header: &CallHeader,
    token: &Token,
) -> io::Result<Result<(), ClientError>> {
    let mut out = [frame::MAGIC, &[frame::VERSION, 0, frame::WITH_SASL]].concat();
    let mut exchange = async |message: Sasl| {
        frame::write(&mut out, |out| {
            frame::put(out, header);
            frame::put(out, &message);
        });
        stream.write_all(&std::mem::take(&mut out)).await?;
        // The server says nothing more until it is spoken to, so no bytes are left behind.
        let mut reader = frame::Reader::new(&mut *stream, frame::SMALL_BYTES as u64, "SASL");
        let mut body = reader.next().await?;
        io::Result::Ok(match outcome(&frame::take(&mut body)?) {
            Ok(()) => Ok(frame::take::<Sasl>(&mut body)?),
            Err(exception) => Err(exception),
        })
    };
    let refused = |cause: &str| Ok(Err(Class::ACCESS_CONTROL.with(cause).into()));
    let offered = match exchange(message(State::Negotiate, None, None)).await? {
        Ok(reply) => reply.auths,
        Err(exception) => return Ok(Err(exception.into())),
    };
    let is_ours = |offer: &Method| (&*offer.method, &*offer.mechanism) == (METHOD, MECHANISM);
    let Some(mut method) = offered.into_iter().find(is_ours) else {
        return refused("the server takes no tokens by DIGEST-MD5; check its address");
    };
    let challenge = method.challenge.take().unwrap_or_default();
    let Some((response, proof)) = digest::respond(&challenge, token) else {
        return refused("the server demands hadoop.rpc.protection, which Howdah does not give");
    };
    match exchange(message(State::Initiate, Some(response), Some(method))).await? {
        Ok(reply) if reply.token.as_deref() == Some(proof.as_bytes()) => Ok(Ok(())),
        Ok(_) => refused("the server does not know the token's password; check its address"),
        Err(exception) => Ok(Err(exception.into())),
    }
}
