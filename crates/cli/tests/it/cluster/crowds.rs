//! Connections that are idle, slow or greedy do not stop the others.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, prlimit, setrlimit};

use crate::local_cluster::{Cluster, not_run};
use crate::shell::assert_says;

const CROWD: usize = 5000;
const CAP_MIB: u64 = 256;
const CAPPED: [&str; 3] = ["nn1", "dn1", "rm1"];

/// A field of a protocol buffer that holds bytes, of which there are few.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
}

fn frame(call_id: u8, messages: &[Vec<u8>]) -> Vec<u8> {
    let header = [&[8, 2, 16, 0, 24, call_id][..], &field(4, &[7; 16])].concat();
    let delimit = |message: &Vec<u8>| [&[message.len() as u8], &message[..]].concat();
    let body = Vec::from_iter([&header].into_iter().chain(messages).flat_map(delimit));
    [&(body.len() as u32).to_be_bytes(), &body[..]].concat()
}

const PROTOCOL: &[u8] = b"org.apache.hadoop.hdfs.protocol.ClientProtocol";

fn greeting() -> Vec<u8> {
    let context = [field(2, &field(1, b"crowd")), field(3, PROTOCOL)].concat();
    [b"hrpc\x09\0\0".to_vec(), frame(5, &[context])].concat()
}

/// Every other connection says `opening` and then stalls. The rest say nothing.
fn crowd(address: &str, opening: &[u8]) -> Vec<TcpStream> {
    let connect = |number| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(if number % 2 == 0 { opening } else { &[] }).map(|()| stream).unwrap()
    };
    (0..CROWD).map(connect).collect()
}

/// Sends calls as fast as they are taken, and reads no answer. Gives how many bytes were taken.
fn flood(address: &str, is_over: &AtomicBool) -> usize {
    let method = [field(1, b"getFileInfo"), field(2, PROTOCOL), vec![24, 1]].concat();
    let calls = frame(2, &[method, field(1, b"/")]).repeat(1000);
    let (mut stream, mut sent) = (TcpStream::connect(address).unwrap(), 0);
    stream.write_all(&greeting()).unwrap();
    stream.set_write_timeout(Some(Duration::from_millis(100))).unwrap();
    while !is_over.load(SeqCst) {
        match stream.write(&calls[sent % calls.len()..]) {
            Ok(bytes) => sent += bytes,
            Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::WouldBlock),
        }
    }
    sent
}

#[test]
fn five_thousand_stalled_connections_and_a_flood_stop_nobody() {
    let most = getrlimit(Resource::Nofile).maximum;
    if most.is_some_and(|most| most < 2 * CROWD as u64) {
        return not_run("needs more open files than the hard limit allows");
    }
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let cluster = Cluster::unstarted(&[]);
    cluster.start(&format!("HADOOP_HEAPSIZE_MAX={CAP_MIB} howdah up --nodes 1"));
    let (pids, cap) = (CAPPED.map(|id| cluster.pid(id)), Some(CAP_MIB << 20));
    for pid in pids {
        prlimit(Some(pid), Resource::Data, Rlimit { current: cap, maximum: cap }).unwrap();
    }
    cluster.run("echo a b a | howdah fs -put - words");
    let half_a_frame = [greeting(), (60u32 << 20).to_be_bytes().into(), vec![0; 1000]].concat();
    let (namenode, is_over) = (cluster.address("nn1", "rpc"), AtomicBool::new(false));
    let ports: [(_, _, &[u8]); 4] = [
        ("nn1", "rpc", &half_a_frame),
        ("nn1", "http", b"GET /jmx HTTP/1.1\r\nHost: loc"),
        ("dn1", "transfer", &[0, 28, 81, 100]),
        ("rm1", "rpc", &half_a_frame),
    ];
    thread::scope(|scope| {
        let flooder = scope.spawn(|| flood(&namenode, &is_over));
        let others = scope.spawn(|| {
            for (number, (id, listener, opening)) in ports.into_iter().enumerate() {
                let _crowd = crowd(&cluster.address(id, listener), opening);
                cluster.put(&format!("file{number}"), 3 << 20);
                cluster.assert_intact(&format!("file{number}"));
                let mut web = TcpStream::connect(cluster.address("nn1", "http")).unwrap();
                web.write_all(
                    b"GET /webhdfs/v1/?op=LISTSTATUS HTTP/1.0\r\nHost: localhost\r\n\r\n",
                )
                .unwrap();
                assert_says(&std::io::read_to_string(web).unwrap(), &["200 OK", "FileStatuses"]);
                cluster.run(&format!("howdah example wordcount words {number}"));
                // Its calls need frames that are as large as those that the crowd has begun.
                let call = "howdah fs -setfattr -n user.big -v $(printf %0100000d 0) words";
                cluster.refuses(call, &["too big"]);
            }
        });
        let outcome = others.join();
        is_over.store(true, SeqCst);
        outcome.unwrap();
        assert!(flooder.join().unwrap() > 1 << 20);
    });
    assert_eq!(CAPPED.map(|id| cluster.pid(id)), pids);
}
