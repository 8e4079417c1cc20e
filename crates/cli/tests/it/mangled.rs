//! The small parsers, fuzzed: each takes its sample, and survives any change to it.

use howdah::Configuration;
use howdah::fs::{AclEntry, LocalFileSystem, ModeChange, Path, XattrEncoding, glob};
use howdah_mangle::{fuzz, fuzz_text};
use howdah_security::digest::{Challenge, respond};
use howdah_security::{Credentials, Secret, Token};
use howdah_yarn_protocol::proto::{
    ApplicationId, AttemptId, ContainerId, JobId, NodeId, TaskAttemptId, TaskId,
};

fn fuzz_parse<T: std::str::FromStr>(sample: &str) {
    fuzz_text(sample, |text| text.parse::<T>().is_ok());
}

#[test]
fn ids_and_modes() {
    fuzz_parse::<ApplicationId>("application_1800000000000_0001");
    fuzz_parse::<AttemptId>("appattempt_1800000000000_0001_000002");
    fuzz_parse::<ContainerId>("container_e03_1800000000000_0001_02_000003");
    fuzz_parse::<NodeId>("localhost:8041");
    fuzz_parse::<JobId>("job_1800000000000_0001");
    fuzz_parse::<TaskId>("task_1800000000000_0001_m_000002");
    fuzz_parse::<TaskAttemptId>("attempt_1800000000000_0001_r_000002_3");
    fuzz_parse::<ModeChange>("ug+rwX,o-t,a=r");
    fuzz_parse::<ModeChange>("1755");
}

#[test]
fn acls_and_extended_attributes() {
    let spec = "user::rwx,user:ada:r-x,default:group:staff:rw-,mask::r--,other::---";
    fuzz_text(spec, |text| {
        AclEntry::parse_list(text, false).is_ok() | AclEntry::parse_list(text, true).is_ok()
    });
    for value in ["0x31323334", "0sMTIzNA=="] {
        fuzz_text(value, |text| XattrEncoding::decode(text).is_ok());
    }
}

#[test]
fn paths_and_globs() {
    fuzz_text("hdfs://name:8020/a/../b%20c/./d", |text| {
        let path = Path::new(text);
        drop(path.resolved_from(&Path::new("file:///home/ada")));
        drop((path.parent(), path.origin(), path.is_hidden()));
        path.to_uri().contains("name:8020/")
    });
    let (folder, fs) = (tempfile::tempdir().unwrap(), LocalFileSystem::new(&Configuration::new()));
    std::fs::write(folder.path().join("part-1{.txt"), "").unwrap();
    fuzz_text(r"{pa,x{y,z}}?t-[^a-c\]]\{*.[s-u]xt", |text| {
        let pattern = Path::local(format!("{}/{text}", folder.path().display()));
        glob(fs.as_ref().unwrap(), &pattern).is_ok_and(|found| !found.is_empty())
    });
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
