//! What must stay true of the project itself.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[test]
fn crates_depend_only_as_the_architecture_allows() {
    let allowed = [
        ("sys", ""),
        ("conf", ""),
        ("fs", "sys conf"),
        ("formats", ""),
        ("security", "sys conf formats"),
        ("topology", "conf"),
        ("rpc-build", ""),
        ("rpc", "conf security"),
        ("http", "conf security rpc"),
        ("ha", "rpc"),
        ("consensus", "sys conf rpc ha"),
        ("hdfs-protocol", "conf rpc"),
        ("hdfs-client", "sys conf fs security rpc hdfs-protocol"),
        ("hdfs-namenode", "sys conf security topology rpc ha consensus hdfs-protocol"),
        ("hdfs-datanode", "sys conf security rpc hdfs-protocol"),
        ("hdfs-web", "conf fs security rpc http hdfs-protocol hdfs-client hdfs-admin"),
        ("hdfs-admin", "conf fs security rpc ha hdfs-protocol hdfs-client shell"),
        ("yarn-protocol", "conf fs formats security rpc"),
        ("yarn-client", "conf fs formats security rpc yarn-protocol"),
        ("yarn-resourcemanager", "conf fs security topology rpc http ha consensus yarn-protocol"),
        ("yarn-nodemanager", "sys conf fs formats security rpc http yarn-protocol yarn-client"),
        ("yarn-admin", "conf fs formats security rpc http ha yarn-protocol yarn-client"),
        ("job-history", "conf fs formats security rpc http yarn-protocol"),
        ("shell", "sys conf fs formats security"),
        ("mapreduce", "sys conf fs formats security rpc yarn-protocol yarn-client"),
        ("streaming", "sys conf fs formats mapreduce"),
        ("howdah", "conf fs formats hdfs-client mapreduce"),
        ("examples", "howdah"),
        (
            "daemons",
            "sys conf fs shell security rpc http ha consensus hdfs-protocol hdfs-client hdfs-namenode hdfs-datanode hdfs-web \
             topology yarn-protocol yarn-client yarn-resourcemanager yarn-nodemanager job-history",
        ),
        ("cli", "howdah examples streaming shell hdfs-admin yarn-admin daemons"),
        ("history", ""),
        ("mangle", ""),
        ("sim", "rpc consensus hdfs-datanode"),
        ("xtask", "conf security rpc history mangle"),
    ];
    let crates = fs::read_dir(root().join("crates")).unwrap().map(|entry| entry.unwrap().path());
    for path in crates.chain(["examples", "xtask"].map(|name| root().join(name))) {
        let folder = path.file_name().unwrap().to_str().unwrap();
        let (_, edges) =
            allowed.iter().find(|row| row.0 == folder).expect("a new crate needs a row");
        let manifest = fs::read_to_string(path.join("Cargo.toml")).unwrap();
        let dependencies =
            manifest.split("[dependencies]").nth(1).unwrap().split("\n[").next().unwrap();
        for name in dependencies
            .lines()
            .filter_map(|line| line.split(['.', ' ']).next())
            .filter(|name| name.starts_with("howdah"))
        {
            assert!(
                edges.split(' ').any(|edge| edge == name.trim_start_matches("howdah-")),
                "{folder} may not depend on {name}"
            );
        }
    }
}

#[test]
fn the_configuration_reference_is_current() {
    let sections = [
        ("Jobs", howdah::keys::ALL),
        ("Streaming", howdah_streaming::keys::ALL),
        ("Files", howdah::fs::keys::ALL),
        ("Examples", howdah_examples::KEYS),
        ("The shell", howdah_shell::keys::ALL),
        ("HDFS: clients and servers", howdah_hdfs_protocol::keys::ALL),
        ("HDFS: clients", howdah_hdfs_client::keys::ALL),
        ("HDFS: the NameNode", howdah_hdfs_namenode::keys::ALL),
        ("HDFS: DataNodes", howdah_hdfs_datanode::keys::ALL),
        ("WebHDFS", howdah_hdfs_web::keys::ALL),
        ("YARN: clients and servers", howdah_yarn_protocol::keys::ALL),
        ("YARN: clients", howdah_yarn_client::keys::ALL),
        ("YARN: the ResourceManager", howdah_yarn_resourcemanager::keys::ALL),
        ("YARN: NodeManagers", howdah_yarn_nodemanager::keys::ALL),
        ("YARN: aggregated logs", howdah_yarn_client::logs::keys::ALL),
        ("The history server", howdah_job_history::keys::ALL),
        ("Racks", howdah_topology::keys::ALL),
        ("Daemons", howdah_daemons::keys::ALL),
        ("RPC", howdah_rpc::keys::ALL),
        ("HTTP", howdah_http::keys::ALL),
        ("Who gets in", howdah_security::keys::ALL),
        ("Protection that Howdah does not give", howdah::conf::keys::ALL),
    ];
    const MARK: &str =
        "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p howdah-cli reference -->\n\n";
    let path = root().join("docs/configuration.md");
    let page = fs::read_to_string(&path).unwrap();
    let current =
        [page.split(MARK).next().unwrap(), MARK, &howdah::conf::reference(&sections)].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(
        page == current,
        "docs/configuration.md is out of date; run this test with UPDATE_DOCS=1"
    );
}

#[test]
fn the_docs_show_programs_that_are_compiled() {
    for (page, program) in [
        ("README.md", "wordcount.rs"),
        ("docs/tutorial-rust.md", "wordcount.rs"),
        ("docs/tutorial-rust.md", "hottest.rs"),
    ] {
        let source =
            fs::read_to_string(root().join("crates/howdah/examples").join(program)).unwrap();
        assert!(
            fs::read_to_string(root().join(page)).unwrap().contains(&source),
            "{page} must hold {program} as it is"
        );
    }
}
