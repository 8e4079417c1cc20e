//! The shuffle and the web port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use howdah_security::{Secret, Token};
use howdah_yarn_protocol::proto::ContainerSubState::CssRunning;
use howdah_yarn_protocol::proto::{BytesEntry, LaunchContext};
use howdah_yarn_protocol::shuffle::{self, Extent, Head};

use crate::rig::{Rig, command, id};

const PASSWORD: &[u8] = b"the job's secret";
const FOLDER: &str = "usercache/ada/appcache/application_7_0001";

/// Tells the node of the job, and gives the shuffle's port.
fn announce(rig: &Rig) -> u16 {
    let mut value = Vec::new();
    Token { password: PASSWORD.into(), ..Token::default() }.write(&mut value);
    let service_data = vec![BytesEntry { key: shuffle::SERVICE.into(), value }];
    let reply = rig.start(rig.grant(1, 256), LaunchContext { service_data, ..command("true") });
    rig.end_of(1);
    u32::from_be_bytes(reply.services_meta_data[0].value[..].try_into().unwrap()) as u16
}

/// Partition 1 is `bytes`. The data and the index are on different disks.
fn write_output(rig: &Rig, map: &str, bytes: &[u8]) {
    let extents =
        [Extent::default(), Extent { offset: 3, raw_bytes: 9, stored_bytes: bytes.len() as u64 }];
    let contents = [[b"abc", bytes, b"xyz"].concat(), shuffle::encode_index(&extents)];
    for (at, content) in contents.iter().enumerate() {
        let path = &shuffle::files(&rig.path(format!("disk{at}/{FOLDER}")), map)[at];
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}

struct Reducer(BufReader<TcpStream>, u16, Secret);

impl Reducer {
    fn new(port: u16, password: &[u8]) -> Self {
        Self(
            BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap()),
            port,
            password.to_vec().into(),
        )
    }

    /// Gives the status and the body.
    fn ask(&mut self, query: &str) -> (u16, Vec<u8>) {
        let Self(stream, port, secret) = self;
        let target = format!("/mapOutput?{query}");
        let hash = shuffle::url_hash(secret, *port, &target);
        let request = format!(
            "GET {target} HTTP/1.1\r\nname: mapreduce\r\nversion: 1.0.0\r\nUrlHash: {hash}\r\n\r\n"
        );
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        let lines =
            Vec::from_iter(stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
        let header = |name| lines.iter().find_map(|line| line.strip_prefix(name)).unwrap();
        let (status, mut body) = (
            lines[0][9..12].parse().unwrap(),
            vec![0; header("Content-Length: ").parse().unwrap()],
        );
        stream.read_exact(&mut body).unwrap();
        assert_eq!([header("name: "), header("version: ")], ["mapreduce", "1.0.0"]);
        if status == 200 {
            assert_eq!(header("ReplyHash: "), shuffle::reply_hash(secret, &hash));
        }
        (status, body)
    }
}

#[test]
fn many_maps_come_over_one_connection_even_after_a_crash() {
    let mut rig = Rig::new(&[]);
    let (port, mut maps, mut expected) = (announce(&rig), Vec::new(), Vec::new());
    for number in 0..300 {
        let (map, mut bytes) =
            (format!("howdah-7.1-map-{number}"), vec![0; [100, 0, 20_000][number % 3]]);
        bytes.resize(if number == 7 { 9 << 20 } else { bytes.len() }, 0);
        fastrand::fill(&mut bytes);
        write_output(&rig, &map, &bytes);
        Head { map: map.clone(), stored_bytes: bytes.len() as u64, raw_bytes: 9, partition: 1 }
            .write(&mut expected);
        expected.extend(bytes);
        maps.push(map);
    }
    rig.crash();
    rig.boot().unwrap();
    let query = format!("job=job_7_0001&reduce=1&map={}&map={}", maps[0], maps[1..].join(","));
    let (mut reducer, whole) = (Reducer::new(port, PASSWORD), (200, expected));
    assert!(reducer.ask(&format!("{query}&keepAlive=true")) == whole);
    assert!(reducer.ask(&query) == whole);
    assert_eq!(reducer.0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn the_shuffle_refuses_what_it_cannot_send_whole() {
    let rig = Rig::new(&[]);
    let port = announce(&rig);
    ["good", "short", "damaged"].iter().for_each(|map| write_output(&rig, map, b"data"));
    std::fs::write(rig.path(format!("disk0/{FOLDER}/output/short/file.out")), "abcd").unwrap();
    std::fs::write(rig.path(format!("disk1/{FOLDER}/output/damaged/file.out.index")), [1; 56])
        .unwrap();
    let good = "job=job_7_0001&reduce=1&map=good";
    assert_eq!(Reducer::new(port, b"a guess").ask(good).0, 401);
    for (query, status) in [
        (good, 200),
        ("job=job_7_0002&reduce=1&map=good", 401),
        ("job=job_7_0001&reduce=1&map=../output/good", 400),
        ("job=job_7_0001&reduce=1&map=..", 400),
        ("job=job_7_0001&reduce=1&map=good,", 400),
        ("job=job_7_0001&reduce=-1&map=good", 400),
        ("job=job_7_0001&reduce=1", 400),
        ("job=job_7_0001&reduce=2&map=good", 500),
        ("job=job_7_0001&reduce=1&map=good,missing", 500),
        ("job=job_7_0001&reduce=1&map=short", 500),
        ("job=job_7_0001&reduce=1&map=damaged", 500),
        (&"x".repeat(600_000), 400),
    ] {
        assert_eq!(Reducer::new(port, PASSWORD).ask(query).0, status, "{query:.80}");
    }
    rig.finish();
    assert_eq!(Reducer::new(port, PASSWORD).ask(good).0, 401);
}

#[test]
fn a_mangled_request_to_the_shuffle_is_answered() {
    let rig = Rig::new(&[]);
    let port = announce(&rig);
    write_output(&rig, "good", b"data");
    howdah_mangle::fuzz_text("job=job_7_0001&reduce=1&map=good,good&keepAlive=false", |query| {
        Reducer::new(port, PASSWORD).ask(query).0 == 200
    });
}

#[test]
fn the_web_port_shows_the_node_and_running_containers_logs() {
    let rig = Rig::new(&[]);
    rig.start(rig.grant(1, 256), command("echo hello ><LOG_DIR>/stdout; echo >$RIG/up; sleep 600"));
    rig.read("up");
    rig.reaches(1, CssRunning);
    assert_eq!(rig.json("/ws/v1/node/info")["nodeInfo"]["totalPmemAllocatedContainersMB"], 1024);
    assert_eq!(
        rig.json("/ws/v1/node/apps?user=ada")["apps"]["app"][0]["containerids"][0],
        id(1).to_string()
    );
    assert_eq!(
        rig.json("/ws/v1/node/containers")["containers"]["container"][0]["state"],
        "RUNNING"
    );
    assert!(
        rig.get("/metrics")
            .contains("node_manager_metrics_containers_running{hostname=\"localhost\"} 1")
    );

    let logs = format!("/ws/v1/node/containers/{}/logs", id(1));
    let listed = &rig.json(&logs)["containerLogsInfo"][0]["containerLogInfo"][2];
    assert_eq!([&listed["fileName"], &listed["fileSize"]], ["stdout", "6"]);
    let tail = rig.get(&format!("{logs}/stdout?size=-3"));
    assert!(
        tail.contains("LogLength:6\nLogContents:\nlo\nEnd of LogType:stdout.This log file"),
        "{tail}"
    );
    let link = format!("/node/containerlogs/{}/ada", id(1));
    assert!(
        rig.get(&link).contains("stdout") && rig.get(&format!("{link}/stdout")).contains("hello")
    );
    for (path, exception) in [
        (&*format!("{logs}/.."), "NotFoundException"),
        ("/ws/v1/node/apps/application_7_0002", "NotFoundException"),
        ("/ws/v1/node/containers/x", "BadRequestException"),
    ] {
        assert_eq!(rig.json(path)["RemoteException"]["exception"], exception);
    }
}
