//! A client and a server, over loopback.

use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_rpc::net::{Network, Tcp};
use howdah_rpc::{Call, Class, Client, ClientError, Identity, Request, Server, Service};
use howdah_security::{Admission, Secret, Token};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[derive(Clone, PartialEq, prost::Message)]
struct Echo {
    #[prost(string, tag = 1)]
    text: String,
}

impl Request for Echo {
    const PROTOCOL: &str = "test";
    const METHOD: &str = "echo";
    type Response = Echo;
}

struct Echoes;

impl Service for Echoes {
    fn call(self: Arc<Self>, call: Call) {
        let caller = call.replier.caller();
        let user = caller.token.clone().map_or(caller.user.clone(), String::from_utf8_lossy_owned);
        call.answer_later(|Echo { text }| async move {
            match text.as_str() {
                "fail" => Err(Class::IO.with("no\n\tat a.Stack.frame")),
                "never" => std::future::pending().await,
                _ => Ok(Echo { text: format!("{user}: {text}") }),
            }
        });
    }
}

async fn start(admission: Option<Admission>) -> Client {
    let mut conf = Configuration::new();
    conf.set("ipc.maximum.data.length", "1m");
    let network = Arc::new(Tcp(admission.unwrap_or(Admission::new(&conf).unwrap())));
    let listener = network.listen("0.0.0.0:0").await.unwrap();
    assert!(listener.address().ip().is_loopback());
    let client =
        Client::new(&conf, network, &listener.address().to_string(), Identity::new("u", 1));
    tokio::spawn(Server::new(&conf).unwrap().with("test", Arc::new(Echoes)).serve(listener));
    client.unwrap()
}

async fn echo(client: &Client, text: &str) -> Result<String, ClientError> {
    Ok(client.call(&Echo { text: text.into() }).await?.text)
}

#[tokio::test]
async fn calls_share_a_connection_and_fail_alone() {
    let client = Arc::new(start(None).await);
    let mut calls = tokio::task::JoinSet::new();
    for text in (0..3000).map(|at| format!("{at}").repeat(if at % 500 == 0 { 99_999 } else { 1 })) {
        let client = client.clone();
        calls.spawn(async move {
            assert_eq!(echo(&client, &text).await.unwrap(), format!("u: {text}"))
        });
    }
    assert!(
        matches!(echo(&client, "fail").await, Err(ClientError::Remote(error)) if error == Class::IO.with("no"))
    );
    calls.join_all().await;
}

#[tokio::test]
async fn a_silent_server_times_out_and_the_next_call_works() {
    let client = start(None).await.with_timeout(Duration::from_secs(1));
    std::assert_matches!(echo(&client, "never").await, Err(ClientError::Lost { .. }));
    assert_eq!(echo(&client, "a").await.unwrap(), "u: a");
}

#[tokio::test]
async fn another_user_is_told_why_not() {
    let client = start(Some(Admission::Owner(54_321))).await;
    let Err(ClientError::Remote(error)) = echo(&client, "a").await else { panic!("admitted") };
    assert!(
        error.is(Class::ACCESS_CONTROL) && error.message.contains("only the user who started it")
    );
}

#[tokio::test]
async fn oversized_and_mangled_frames_cost_only_their_connection() {
    let (client, mut random) = (start(None).await, fastrand::Rng::with_seed(1));
    let error = echo(&client, &"x".repeat(1_100_000)).await.unwrap_err().to_string();
    assert!(error.contains("ipc.maximum.data.length"), "{error}");
    let valid = b"hrpc\x09\0\0\0\0\0\x0b\x04\x18\x05\x22\0\x05\x12\x03\x0a\x01u\
        \0\0\0\x1a\x06\x08\x02\x18\0\x22\0\x0e\x0a\x04echo\x12\x04test\x18\x01\x03\x0a\x01a";
    for round in 0..500 {
        let (mut bytes, mut reply) = (*valid, [0; 99]);
        (0..round % 4).for_each(|_| bytes[random.usize(..valid.len())] = random.u8(..));
        let mut stream = tokio::net::TcpStream::connect(client.address()).await.unwrap();
        stream.write_all(&bytes).await.unwrap();
        if bytes == *valid {
            let len = stream.read(&mut reply).await.unwrap();
            assert!(reply[..len].ends_with(b"u: a"));
        } else {
            let _ = tokio::time::timeout(Duration::from_millis(1), stream.read(&mut reply)).await;
        }
    }
    assert_eq!(echo(&client, "a").await.unwrap(), "u: a");
}

#[tokio::test]
async fn a_port_that_requires_tokens_takes_only_its_issuers() {
    let (conf, issuer) = (Configuration::new(), Secret::random());
    let network = Arc::new(Tcp(Admission::new(&conf).unwrap()));
    let listener = network.listen("127.0.0.1:0").await.unwrap();
    let address = listener.address().to_string();
    let server = Server::new(&conf).unwrap().with("test", Arc::new(Echoes));
    tokio::spawn(server.requiring_tokens(issuer.clone()).serve(listener));
    let plain = Client::new(&conf, network, &address, Identity::new("u", 1)).unwrap();
    let token = |issuer: &Secret| Token {
        identifier: b"me".into(),
        password: issuer.sign(b"me"),
        ..Token::default()
    };
    let refusal = async |client: Client| match echo(&client, "a").await {
        Err(ClientError::Remote(exception)) => exception,
        other => panic!("{other:?}"),
    };
    assert_eq!(echo(&plain.to(&address).with_token(token(&issuer)), "a").await.unwrap(), "me: a");
    let forged = plain.to(&address).with_token(token(&Secret::random()));
    assert!(refusal(forged).await.is(Class::INVALID_TOKEN));
    assert!(refusal(plain).await.is(Class::ACCESS_CONTROL));
    let stranger = start(None).await.with_token(token(&issuer));
    assert!(refusal(stranger).await.message.contains("takes no tokens"));
}
