//! Mangled requests to each web port.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result};
use howdah_mangle::mangle;

use super::{Tally, Trial};

const REQUESTS: usize = 3000;
const PATIENCE: Duration = Duration::from_millis(300);
const PORTS: [&str; 4] = ["nn1.http", "dn1.http", "rm1.http", "nm1.http"];
const PATHS: [&str; 6] = ["/", "/a", "/a/b", "/a/words", "/a/empty", "/a/new"];
/// A port, a method and a target, and perhaps a body. `#` is WebHDFS's path of a file, and `@` is
/// the numbers of an application.
const SAMPLES: &str = r#"
0 GET #?op=GETFILESTATUS&doas=root
0 GET #?op=LISTSTATUS_BATCH&startAfter=b
0 GET #?op=GETCONTENTSUMMARY
0 GET #?op=GETFILEBLOCKLOCATIONS&offset=1&length=20
0 GET #?op=GET_BLOCK_LOCATIONS&offset=1&length=20
0 GET #?op=CHECKACCESS&fsaction=r-x
0 GET #?op=GETXATTRS&xattr.name=user.a&encoding=hex
0 GET #?op=GETTRASHROOTS&allusers=true
0 GET #?op=OPEN&offset=1&length=20&noredirect=true&excludedatanodes=a:1,b
0 PUT #?op=CREATE&overwrite=true&blocksize=1048576&replication=1
0 PUT #?op=MKDIRS&permission=755&unmaskedpermission=777
0 PUT #?op=RENAME&destination=/a/new&renameoptions=OVERWRITE
0 PUT #?op=SETOWNER&owner=ada&group=staff
0 PUT #?op=SETTIMES&modificationtime=1&accesstime=2
0 PUT #?op=SETREPLICATION&replication=2
0 PUT #?op=SETQUOTA&namespacequota=9000&storagespacequota=9000000000
0 PUT #?op=MODIFYACLENTRIES&aclspec=user:ada:r-x,mask::rwx
0 PUT #?op=SETXATTR&xattr.name=user.a&xattr.value=0x31&flag=CREATE,REPLACE
0 POST #?op=TRUNCATE&newlength=1000
0 POST #?op=CONCAT&sources=/a/words,/a/new
0 DELETE #?op=DELETE&recursive=false
0 GET /fsck?path=%2Fa&files=1&blocks=1&locations=1&racks=1&openforwrite=1
0 GET /jmx?qry=Hadoop:service=NameNode,name=FSName*
0 GET /jmx?get=Hadoop:service=NameNode,name=FSNamesystem::FilesTotal
0 GET /metrics
1 GET #?op=OPEN&offset=1&length=2000&buffersize=512
1 GET #?op=GETFILECHECKSUM
1 PUT #?op=CREATE&createflag=CREATE,OVERWRITE&blocksize=1048576&replication=1&permission=644 words
1 POST #?op=APPEND words
2 GET /ws/v1/cluster/apps?states=FINISHED,RUNNING&limit=5&startedTimeBegin=1&finishedTimeEnd=2&queue=default
2 GET /ws/v1/cluster/apps/application_@/appattempts
2 GET /ws/v1/cluster/nodes?states=RUNNING
2 GET /ws/v1/cluster/nodes/localhost:8041
2 GET /ws/v1/cluster/scheduler
2 GET /ws/v1/cluster/metrics
2 PUT /ws/v1/cluster/apps/application_@/priority {"priority":1}
2 PUT /ws/v1/cluster/apps/application_@/queue {"queue":"default"}
2 PUT /ws/v1/cluster/apps/application_@/state {"state":"KILLED"}
2 POST /ws/v1/cluster/apps SUBMISSION
3 GET /ws/v1/node/apps/application_@
3 GET /ws/v1/node/containers/container_@_01_000001
3 GET /ws/v1/node/containers/container_@_01_000001/logs/stdout?size=-10
3 GET /node/containerlogs/container_@_01_000001/root/stdout
"#;
const SUBMISSION: &str = r#"{"application-id":"application_@","priority":1,"max-app-attempts":2,
"attempt-failures-validity-interval":9,"resource":{"memory":64,"vCores":1},"am-container-spec":
{"commands":{"command":"echo hello >\u003cLOG_DIR>/stdout; sleep 600"},"environment":{"entry":[{"key":"A","value":"1"}]}}}"#;

fn request(port: &str, method: &str, target: &[u8], body: &[u8]) -> Vec<u8> {
    let headers = format!(
        " HTTP/1.1\r\nHost: {port}\r\nContent-Length: {}\r\nContent-Type: application/json\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    [method.as_bytes(), b" ", target, headers.as_bytes(), body].concat()
}

fn send(port: &str, request: &[u8]) -> Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect(port)?, Vec::new());
    stream.set_read_timeout(Some(PATIENCE))?;
    // A server may wait for more, or close before it has read all.
    let _ = stream.write_all(request).and_then(|()| stream.read_to_end(&mut reply));
    let _ = stream.shutdown(Shutdown::Both);
    Ok(String::from_utf8_lossy_owned(reply))
}

/// The numbers of an id that has not been used.
fn new_application(manager: &str) -> Result<String> {
    let target = b"/ws/v1/cluster/apps/new-application";
    let reply = send(manager, &request(manager, "POST", target, b""))?;
    let numbers = reply.split("application_").nth(1).and_then(|rest| rest.split('"').next());
    Ok(numbers.unwrap_or_default().into())
}

/// Submits an application whose master only waits, and gives its numbers.
pub fn submit(manager: &str) -> Result<String> {
    let numbers = new_application(manager)?;
    let body = SUBMISSION.replace('@', &numbers);
    send(manager, &request(manager, "POST", b"/ws/v1/cluster/apps", body.as_bytes()))?;
    Ok(numbers)
}

pub fn run(trial: &mut Trial<'_>, tally: &mut Tally) -> Result<()> {
    let ports = PORTS.iter().map(|place| trial.address(place)).collect::<Result<Vec<_>>>()?;
    let (mut random, mut application) = (fastrand::Rng::with_seed(trial.seed), String::new());
    let samples = Vec::from_iter(SAMPLES.trim().lines());
    for number in 0..REQUESTS {
        if number % 300 == 0 {
            application = submit(&ports[2])?;
        }
        if number % 100 == 0 {
            // Requests delete and rename it.
            trial.command(10, "fs -put -f words /a/words").output()?;
        }
        let sample = samples[random.usize(..samples.len())];
        let path = PATHS[random.usize(..PATHS.len())];
        let path = format!("/webhdfs/v1{path}?user.name=root&namenoderpcaddress=n&");
        let line = match sample.strip_suffix("SUBMISSION") {
            Some(start) => {
                start.to_owned() + &SUBMISSION.replace('@', &new_application(&ports[2])?)
            }
            None => sample.replace("#?", &path).replace('@', &application),
        };
        let mut words = line.splitn(4, ' ');
        let port = &ports[words.next().context("a sample has a port")?.parse::<usize>()?];
        let [method, target, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        let (mut target, mut body) = (target.as_bytes().to_vec(), body.as_bytes().to_vec());
        // Most changes spare the start, so that the request finds its page.
        let spared = if sample.contains('#') { path.len() } else { 0 };
        let choice = random.u8(..8);
        match choice {
            0 | 1 => {}
            2 => target = mangle(&mut random, &target),
            _ if body.starts_with(b"{") => body = mangle(&mut random, &body),
            _ => target = [&target[..spared], &mangle(&mut random, &target[spared..])].concat(),
        }
        let request = request(port, method, &target, &body);
        let request = if choice == 0 { mangle(&mut random, &request) } else { request };
        let reply = send(port, &request).with_context(|| format!("{port} has closed"))?;
        tally.count(sample, reply.starts_with("HTTP/1.1 2") || reply.starts_with("HTTP/1.1 307"));
    }
    Ok(())
}
