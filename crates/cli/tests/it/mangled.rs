//! The small parsers, fuzzed: each takes its sample, and survives any change to it.

use howdah::Configuration;
use howdah::fs::ModeChange;
use howdah_security::digest::{Challenge, respond};
use howdah_security::{Credentials, Secret, Token};
use howdah_yarn_protocol::proto::{
    ApplicationId, AttemptId, ContainerId, JobId, NodeId, TaskAttemptId, TaskId,
};

const PIECES: [&[u8]; 8] = [
    b"",
    b"\0",
    b"\xff\xff\xff\xff",
    b"\x88\x7f\xff\xff",
    b"99999999999999999999",
    b"-",
    b"\"",
    "é".as_bytes(),
];

/// `parse` tells whether it takes the bytes.
fn fuzz(sample: impl AsRef<[u8]>, parse: impl Fn(&[u8]) -> bool) {
    let (sample, mut random) = (sample.as_ref(), fastrand::Rng::with_seed(1));
    assert!(parse(sample), "{}", sample.escape_ascii());
    let is_refused = |_: &u32| {
        let mut bytes = sample.to_vec();
        for _ in 0..random.u8(1..4) {
            let start = random.usize(..=bytes.len());
            let end = bytes.len().min(start + random.usize(..4));
            let piece = match random.u8(..4) {
                0 => vec![random.u8(..)],
                1 => sample[random.usize(..sample.len())..].to_vec(),
                _ => random.choice(PIECES).unwrap().to_vec(),
            };
            bytes.splice(start..end, piece);
        }
        !parse(&bytes)
    };
    assert!((0..3000).filter(is_refused).count() > 0);
}

fn fuzz_text<T: std::str::FromStr>(sample: &str) {
    fuzz(sample, |bytes| String::from_utf8_lossy(bytes).parse::<T>().is_ok());
}

#[test]
fn ids_and_modes() {
    fuzz_text::<ApplicationId>("application_1800000000000_0001");
    fuzz_text::<AttemptId>("appattempt_1800000000000_0001_000002");
    fuzz_text::<ContainerId>("container_e03_1800000000000_0001_02_000003");
    fuzz_text::<NodeId>("localhost:8041");
    fuzz_text::<JobId>("job_1800000000000_0001");
    fuzz_text::<TaskId>("task_1800000000000_0001_m_000002");
    fuzz_text::<TaskAttemptId>("attempt_1800000000000_0001_r_000002_3");
    fuzz_text::<ModeChange>("ug+rwX,o-t,a=r");
    fuzz_text::<ModeChange>("1755");
}

#[test]
fn tokens_and_challenges() {
    let issuer = Secret::random();
    let token =
        Token { identifier: b"me".into(), password: issuer.sign(b"me"), ..Token::default() };
    let (tokens, secrets) = ([("a".into(), token.clone())], [("b".into(), vec![1; 200])]);
    let credentials = Credentials { tokens: tokens.into(), secrets: secrets.into() };
    fuzz(credentials.encode(), |bytes| Credentials::decode(bytes).is_ok());
    let challenge = Challenge::fresh().text();
    fuzz(&challenge, |bytes| {
        assert!(Challenge::fresh().verify(bytes, &issuer).is_none());
        respond(bytes, &token).is_some()
    });
    let response = respond(challenge.as_bytes(), &token).unwrap().0;
    fuzz(&response, |bytes| {
        assert!(
            Challenge::fresh().verify(bytes, &issuer).is_none(),
            "it answers another challenge"
        );
        bytes == response.as_bytes()
    });
}

#[test]
fn configuration_files() {
    let folder = tempfile::tempdir().unwrap();
    let sample = "\u{feff}<?xml version=\"1.0\"?><!-- note --><configuration>\
        <property><name>a</name><value>${b} &amp; &#233;<![CDATA[<]]></value><final>true</final></property>\
        <property name=\"b\" value=\"1\"/></configuration>";
    fuzz(sample, |bytes| {
        std::fs::write(folder.path().join("core-site.xml"), bytes).unwrap();
        Configuration::from_dir(folder.path()).and_then(|conf| conf.entries()).is_ok()
    });
}
