//! Strangers are kept out, and a start that is refused says what to do and loses nothing.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use howdah::fs::FileSystem;

use crate::local_cluster::{Cluster, DIR, flip, noise, not_run};
use crate::shell::{assert_says, wait_until};

const NOBODY: u32 = 65534;
const REFUSAL: &str = "admits only the user who started it";

/// With one DataNode, and the file `kept`.
fn small_cluster(settings: &[(&str, &str)]) -> Cluster {
    let cluster = Cluster::unstarted(settings);
    cluster.start("howdah up --nodes 1");
    cluster.put("kept", 100_000);
    cluster
}

/// Gives all that a script prints when another user runs it, or `None` if only root could do that.
fn as_a_stranger(cluster: &Cluster) -> Option<impl Fn(&str) -> String> {
    if !rustix::process::geteuid().is_root() {
        not_run("needs root, to act as a second user");
        return None;
    }
    // The build folder may be closed to others.
    cluster.run("chmod 755 .; cp \"$(command -v howdah)\" tmp/howdah");
    Some(|script: &str| {
        let mut command = cluster.command(&format!("exec 2>&1; PATH=$PWD/tmp:$PATH; {script}"));
        let output = command.uid(NOBODY).gid(NOBODY).env("HADOOP_USER_NAME", "root").output();
        String::from_utf8_lossy_owned(output.unwrap().stdout)
    })
}

#[test]
fn a_second_user_is_refused_on_every_listener() {
    let cluster = small_cluster(&[]);
    let Some(stranger) = as_a_stranger(&cluster) else { return };
    let refusal = [REFUSAL, &format!("user id {NOBODY}"), "howdah.security.trust-network"];
    let [namenode, datanode] = ["nn1", "dn1"].map(|id| cluster.address(id, "rpc"));
    for call in ["dfs -ls /", &format!("dfsadmin -getDatanodeInfo {datanode}")] {
        let command = call.replacen(' ', &format!(" -fs hdfs://{namenode} "), 1);
        let command = format!("howdah --local hdfs {command}");
        cluster.run(&command);
        assert_says(&stranger(&command), &refusal);
    }
    let masters = cluster.run(&format!("grep -ho 'localhost:[0-9]*' {DIR}/conf/*-site.xml")).0;
    let nodes =
        [("dn1", "http"), ("dn1", "transfer"), ("nm1", "rpc"), ("nm1", "http"), ("nm1", "shuffle")];
    let nodes = nodes.map(|(id, listener)| cluster.address(id, listener));
    for address in masters.lines().chain(nodes.iter().map(String::as_str)) {
        let address = address.replace("localhost", "127.0.0.1").replace(':', "/");
        assert_says(&stranger(&format!("bash -c 'cat < /dev/tcp/{address}'")), &refusal);
    }
    let readable =
        stranger(&format!("cd {DIR}; find nn1 dn1 rm1 nm1 logs pids -type f -readable -print0"));
    assert!(!readable.contains('\0'), "{readable}");
}

#[test]
fn trusting_mode_admits_a_second_user() {
    let cluster = small_cluster(&[("howdah.security.trust-network", "true")]);
    let Some(stranger) = as_a_stranger(&cluster) else { return };
    let uri = format!("hdfs://{}/user/root/kept", cluster.address("nn1", "rpc"));
    assert_eq!(
        stranger(&format!("howdah --local fs -cat {uri} | cmp - kept; echo same")),
        "same\n"
    );
}

#[test]
fn the_owner_may_act_under_any_name() {
    let cluster = small_cluster(&[]);
    cluster.refuses("HADOOP_USER_NAME=ann howdah fs -mkdir /ann", &["Permission denied", "ann"]);
    cluster.run("howdah fs -chmod 777 /; HADOOP_USER_NAME=ann howdah fs -mkdir /ann");
    assert_eq!(cluster.run("howdah fs -stat %u /ann").0, "ann\n");
}

#[test]
fn a_malformed_or_oversized_frame_costs_only_its_connection() {
    let cluster = small_cluster(&[]);
    let (before, hdfs) = (cluster.daemons(), cluster.hdfs());
    let mut file = hdfs.create(&"/open".into()).unwrap();
    file.write_all(b"before ").and_then(|()| file.hflush()).unwrap();
    let addresses =
        before.iter().flat_map(|it| ["rpc", "http", "transfer", "shuffle"].map(|name| &it[name]));
    for address in addresses.filter_map(|address| address.as_str()) {
        // Nothing, the start of a call, and the start of a block; then noise, or a vast length.
        for start in [&b""[..], b"hrpc\x09\0\0", b"\0\x1c\x50"] {
            for rest in [noise(4096), [&b"\x7f\xff\xff\xff\x07"[..], &[0; 200]].concat()] {
                let mut stream = TcpStream::connect(address).unwrap();
                // The daemon may hang up at any point.
                let _ = stream.write_all(&[start, &rest].concat());
                let _ = stream.shutdown(Shutdown::Write);
                let _ = stream.read_to_end(&mut Vec::new());
            }
        }
    }
    file.write_all(b"after").and_then(|()| file.close()).unwrap();
    assert_eq!(cluster.run("howdah fs -cat /open").0, "before after");
    assert_eq!(cluster.daemons(), before);
}

/// Runs `refused`, which must change no byte in the daemons' folders.
#[track_caller]
fn changes_nothing(cluster: &Cluster, refused: impl FnOnce()) {
    let sums = format!("cd {DIR}; find nn1 dn1 -type f ! -name '*lock' -exec cksum {{}} + | sort");
    let before = cluster.run(&sums).0;
    refused();
    assert_eq!(cluster.run(&sums).0, before);
}

#[test]
fn a_folder_in_use_is_refused() {
    let cluster = small_cluster(&[]);
    let holder = format!("in use by process {}", cluster.pid("nn1").as_raw_nonzero());
    cluster.refuses("howdah hdfs namenode", &["nn1", &holder, "stop that process"]);
    let second = format!(
        "howdah hdfs datanode -D dfs.datanode.data.dir=$PWD/{DIR}/dn1 -D dfs.datanode.http.address=localhost:0"
    );
    cluster.refuses(&second, &["dn1 is in use", "dfs.datanode.data.dir"]);
    cluster.assert_intact("kept");
}

#[test]
fn a_format_over_data_is_refused() {
    let cluster = small_cluster(&[]);
    cluster.run("howdah down");
    changes_nothing(&cluster, || {
        for flags in ["", "-force", &format!("-D dfs.namenode.name.dir=$PWD/{DIR}/dn1")] {
            let format = format!("howdah hdfs namenode -format {flags}");
            cluster.refuses(&format, &["cannot format", "choose an empty folder"]);
        }
    });
    cluster.start("howdah up");
    cluster.assert_intact("kept");
}

/// Stops the cluster, and gives the NameNode's files of one kind, oldest first.
fn stop_and_list(cluster: &Cluster, kind: &str) -> Vec<PathBuf> {
    let names = cluster.run(&format!("howdah down >&2; ls {DIR}/nn1/{kind}-*")).0;
    names.lines().map(|name| cluster.path(name)).collect()
}

/// A start with a flipped byte in each file is refused, and works again once they are put back.
fn damage_is_refused(cluster: &Cluster, kind: &str) {
    let files = stop_and_list(cluster, kind);
    let flip_all = || files.iter().for_each(|file| flip(file, 100));
    flip_all();
    let newest = files.last().unwrap().to_str().unwrap();
    changes_nothing(cluster, || cluster.refuses("howdah up", &[newest, "is damaged", "backup"]));
    flip_all();
    cluster.start("howdah up");
    cluster.assert_intact("kept");
}

#[test]
fn a_damaged_log_is_refused() {
    damage_is_refused(&small_cluster(&[]), "log");
}

#[test]
fn a_damaged_image_is_made_good_or_refused() {
    let cluster = small_cluster(&[("howdah.namenode.image.after", "4k")]);
    // Until the log no longer goes back to the beginning.
    wait_until(|| {
        cluster.run("howdah fs -setfattr -n user.n -v $(printf %016000d $$) kept");
        !cluster.path(DIR).join(format!("nn1/log-{:020}", 0)).exists()
    });
    damage_is_refused(&cluster, "image");

    flip(stop_and_list(&cluster, "image").last().unwrap(), 100);
    cluster.start("howdah up");
    cluster.assert_intact("kept");
    assert_says(&cluster.log("nn1"), &["is made good from older files"]);
}

#[test]
fn datanodes_keep_their_blocks_from_an_empty_or_a_foreign_namenode() {
    let cluster = small_cluster(&[]);
    cluster.run(&format!("howdah down; mv {DIR}/nn1 saved"));
    cluster.refuses("howdah up", &["holds no namespace", "put the NameNode's folder back"]);
    cluster.run("howdah hdfs namenode -format");
    cluster
        .refuses("howdah up", &["dn1", "belongs to cluster", "are kept", "start the NameNode on"]);
    cluster.start(&format!("howdah down; rm -r {DIR}/nn1; mv saved {DIR}/nn1; howdah up"));
    cluster.assert_intact("kept");
}

#[test]
fn datanodes_keep_their_blocks_from_an_old_copy_of_the_namespace() {
    let cluster = small_cluster(&[("dfs.namenode.safemode.extension", "0")]);
    cluster.start(&format!("howdah down; cp -R {DIR}/nn1 old; howdah up"));
    cluster.put("later", 1000);
    cluster.run(&format!("howdah down; mv {DIR}/nn1 new; mv old {DIR}/nn1"));
    cluster.refuses("howdah up", &["takes no writes", "an old copy"]);
    cluster.start(&format!("howdah down; rm -r {DIR}/nn1; mv new {DIR}/nn1; howdah up"));
    cluster.assert_intact("later");
}

/// Sets attributes until the NameNode's log has no more room, and notes those that were acknowledged.
const FILL_THE_LOG: &str = "
    value=$(printf %016000d 0)
    for n in $(seq 500); do
        howdah fs -D howdah.hdfs.client.retry-time=0 -setfattr -n user.n -v $n-$value kept || break
        echo $n > acknowledged
    done";
/// The one that failed may have been stored too.
const CHECK_THE_LOG: &str = r#"
    found=$(howdah fs -getfattr -n user.n kept | sed -n 's/^user.n="\([0-9]*\)-.*/\1/p')
    test $found -ge $(cat acknowledged)
    howdah fs -cat kept | cmp - kept"#;

#[test]
fn a_full_disk_says_so_and_loses_nothing() {
    let cluster = Cluster::unstarted(&[]);
    // In a mount namespace, the small disk goes when its last user does.
    let private = "mkdir -p .data; exec unshare -rm sh -ec 'mount -t tmpfs -o size=16m none .data; . ./script'";
    if !cluster.file("script", ":").command(private).output().unwrap().status.success() {
        return not_run("needs leave to mount a small disk");
    }
    cluster.file("kept", noise(100_000)).file(
        "script",
        format!(
            "trap 'howdah down' EXIT
            howdah up --nodes 1; howdah fs -D dfs.blocksize=1m -put kept
            cat /dev/zero > .data/filler || true
            howdah fs -D dfs.blocksize=1m -put kept more 2> put || true
            {FILL_THE_LOG}
            until howdah status | grep 'nn1.*stopped'; do test $((tries += 1)) -lt 5000; done
            howdah hdfs --daemon status namenode > status || true
            howdah up 2> up || true
            rm .data/filler; howdah down; howdah up
            {CHECK_THE_LOG}
            howdah fs -D dfs.blocksize=1m -put kept more"
        ),
    );
    cluster.run(private);
    assert_says(&cluster.run("cat put").0, &["more", "room for a whole block"]);
    for command in ["status", "up"] {
        assert_says(&cluster.run(&format!("cat {command}")).0, &[DIR, "free some space"]);
    }
}

/// A limit on the size of files fails a write as a full disk does, and needs no privilege.
#[test]
fn a_failed_write_to_the_log_stops_the_namenode_and_loses_nothing() {
    let cluster = small_cluster(&[]);
    cluster.kill("nn1");
    cluster.start("ulimit -f 1500; howdah up");
    cluster.run(FILL_THE_LOG);
    wait_until(|| cluster.daemon("nn1")["pid"].is_null());
    assert_says(&cluster.log("nn1"), &["cannot write", "nn1/log-", "too large", "start again"]);
    cluster.start("howdah up");
    cluster.run(CHECK_THE_LOG);
}
