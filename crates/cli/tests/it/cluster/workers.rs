//! `--workers`, with scripts in place of ssh and pdsh.

use crate::local_cluster::{Cluster, DIR, site, spare_address};
use crate::shell::{Shell, assert_says, wait_until};

const SSH: &str = r#"#!/bin/sh
while [ "$1" = -o ]; do shift 2; done
[ "$1" != broken ] || { echo "no route" >&2; exit 255; }
HOST=$1 exec /bin/sh -c "$2"
"#;

/// The path has only the mocks, so no real ssh or pdsh can be found.
fn on_workers(shell: &Shell, command: &str) -> String {
    shell.file("mocks/ssh", SSH).run("chmod +x mocks/*");
    format!("howdah=$(command -v howdah); PATH=$PWD/mocks $howdah --config conf {command}")
}

#[test]
fn by_ssh() {
    let shell = Shell::new();
    shell.file("conf/workers", "one # the first\r\n\ntwo\n");
    shell.file("conf/core-site.xml", site(&[("it's $odd", "${env.HOST}")]));
    let get = on_workers(&shell, r#"hdfs --workers getconf -confKey "it's \$odd""#);
    assert_eq!(shell.run(&format!("{get} | sort")).0, "one: one\ntwo: two\n");
    shell.file("conf/workers", "one\nbroken\n");
    shell.refuses(&get, &["broken: no route", "failed on broken;"]);
    shell.file("conf/workers", "-oProxyCommand=x\n");
    shell.refuses(&get, &["conf/workers", "is not a host"]);
}

/// Each loopback address stands for a host, with a folder and a pid file of its own.
#[test]
fn a_trusting_cluster_spans_hosts() {
    let cluster = Cluster::unstarted(&[]);
    let home = cluster.path(DIR).display().to_string();
    cluster.file("conf/workers", "127.0.0.2\n127.0.0.3\n").file(
        "conf/core-site.xml",
        site(&[
            ("fs.defaultFS", &format!("hdfs://{}", spare_address())),
            ("howdah.security.trust-network", "true"),
            ("howdah.daemon.home", &home),
            ("howdah.daemon.ident", "${env.HOST}"),
            ("dfs.namenode.http-address", "localhost:0"),
            ("dfs.datanode.data.dir", &format!("{home}/${{env.HOST}}")),
            ("dfs.datanode.hostname", "${env.HOST}"),
            ("dfs.datanode.address", "${env.HOST}:0"),
            ("dfs.datanode.ipc.address", "${env.HOST}:0"),
            ("dfs.datanode.http.address", "${env.HOST}:0"),
        ]),
    );
    let hdfs = |command| cluster.run(&format!("HOST=first howdah --config conf hdfs {command}")).0;
    let datanodes =
        |action| on_workers(&cluster, &format!("hdfs --workers --daemon {action} datanode"));
    hdfs("namenode -format");
    hdfs("--daemon start namenode");
    cluster.run(&datanodes("start"));
    wait_until(|| hdfs("dfsadmin -report").contains("Live datanodes (2)"));
    hdfs("dfs -put conf/workers /");
    assert_says(&hdfs("fsck / -files -blocks -locations"), &["[127.0.0.2:", "[127.0.0.3:"]);
    assert_eq!(hdfs("dfs -cat /workers"), "127.0.0.2\n127.0.0.3\n");
    a_job_spans_them(&cluster, &home);
    cluster.run(&datanodes("stop"));
    cluster.refuses(&datanodes("status"), &["failed on 127.0.0.2, 127.0.0.3"]);
}

fn a_job_spans_them(cluster: &Cluster, home: &str) {
    let mut settings = vec![("mapreduce.framework.name".to_owned(), "yarn".to_owned())];
    for port in ["", "scheduler.", "resource-tracker.", "admin.", "webapp."] {
        settings.push((format!("yarn.resourcemanager.{port}address"), spare_address()));
    }
    for key in ["local-dirs", "log-dirs", "recovery.dir"] {
        settings.push((format!("yarn.nodemanager.{key}"), format!("{home}/{key}-${{env.HOST}}")));
    }
    let mut settings = Vec::from_iter(settings.iter().map(|(key, value)| (&**key, &**value)));
    settings.extend([
        ("yarn.nodemanager.hostname", "${env.HOST}"),
        ("yarn.nodemanager.address", "${env.HOST}:0"),
        ("yarn.nodemanager.webapp.address", "${env.HOST}:0"),
        ("yarn.nodemanager.resource.memory-mb", "4096"),
        ("yarn.nodemanager.resource.cpu-vcores", "4"),
        ("mapreduce.shuffle.port", "0"),
    ]);
    cluster.file("conf/yarn-site.xml", site(&settings));
    let howdah = |line: &str| cluster.run(&format!("HOST=first howdah --config conf {line}")).0;
    let nodes =
        |action| on_workers(cluster, &format!("yarn --workers --daemon {action} nodemanager"));
    howdah("yarn --daemon start resourcemanager");
    cluster.run(&nodes("start"));
    assert_says(&howdah("yarn node -list"), &["127.0.0.2:", "127.0.0.3:"]);
    // The worker needs a whole node, so it is on another host than its master.
    let job = "example wordcount -D mapreduce.job.ubertask.enable=false";
    howdah(&format!("{job} -D mapreduce.map.memory.mb=4096 /workers /counts"));
    assert_eq!(howdah("fs -cat '/counts/part*'"), "127.0.0.2\t1\n127.0.0.3\t1\n");
    cluster.file("words", "word\n".repeat(250_000));
    for number in 0..6 {
        howdah(&format!("fs -D dfs.replication=1 -put words /{number}"));
        wait_until(|| howdah("yarn node -list | awk '/RUNNING/ { print $NF }'") == "0\n0\n");
        let said = howdah(&format!("{job} /{number} /counts-{number} 2>&1"));
        assert_says(&said, &["Data-local map tasks=1"]);
    }
    cluster.run(&nodes("stop"));
    howdah("yarn --daemon stop resourcemanager");
}

#[test]
fn by_pdsh_where_there_is_one() {
    let shell = Shell::new();
    shell.file("conf/workers", "one\ntwo\n").file("mocks/pdsh", "#!/bin/sh\necho \"$@\"\n");
    let status = on_workers(&shell, "hdfs --workers --daemon status datanode -Dshare=5%");
    let said = shell.run(&status).0;
    assert!(said.starts_with("-S -R ssh -f 2 -w one,two "), "{said}");
    assert!(said.ends_with("/conf hdfs --daemon status datanode '-Dshare=5%%'\n"), "{said}");
    shell.file("mocks/pdsh", "#!/bin/sh\nexit 1\n").refuses(&status, &["failed on some"]);
}
