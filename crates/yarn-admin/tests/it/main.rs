//! Transcripts of the commands against a stand-in cluster.
//!
//! Each `$ ` line is run, and must print what follows it. There `!` marks standard error, `>` an
//! order that reached a server, and `[1]` an exit code. `UPDATE_DOCS=1` rewrites the file.

mod cluster;
mod web;

use std::fs;

use fancy_regex::Regex;
use howdah_yarn_admin::{Screen, run_on};

use crate::cluster::Cluster;

/// Gives the exit code, standard output and standard error.
fn run(cluster: &Cluster, line: &str, is_terminal: bool) -> (u8, String, String) {
    let words = Vec::from_iter(line.split(' ').map(String::from));
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let screen = Screen { out: &mut out, err: &mut err, is_terminal };
    let code = run_on(screen, &words[0], &cluster.conf, &cluster.file_systems, &words[1..]);
    (code, String::from_utf8(out).unwrap(), String::from_utf8(err).unwrap())
}

fn transcript(name: &str) {
    let path = format!("{}/tests/transcripts/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let (expected, cluster, mut actual) =
        (fs::read_to_string(&path).unwrap(), Cluster::start(), String::new());
    for line in expected.lines().filter(|line| line.starts_with("$ ") || line.starts_with("## ")) {
        actual += &format!("{line}\n");
        let Some(line) = line.strip_prefix("$ ") else { continue };
        let (code, out, err) = run(&cluster, line, false);
        actual += &out;
        actual.extend(cluster.orders.try_iter().map(|order| format!("> {order}\n")));
        let err = err.lines().take_while(|line| !line.starts_with("usage: "));
        actual.extend(err.map(|line| format!("! {line}\n")));
        actual.extend((code != 0).then(|| format!("[{code}]\n")));
    }
    // What depends on the clock, the time zone or a free port.
    let masks = [
        (r"\w{3} \w{3} \d\d [\d:]{8} [+-]\d{4} \d{4}", "DATE"),
        (r"\w{3} \d\d/\w{3}/\d\d \S+|\d{4}-\d\d-\d\dT[\d:.+-]+", "DATE"),
        (r"top - \S+ up \d+d, \S+", "top - TIME, up AGE,"),
        (r" +\d+:\d\d:\d\d(?= )", " AGE"),
        (r"completed in \d+ s", "completed in N s"),
        (r" *127\.0\.0\.1:\d+", " WEB"),
    ];
    for (pattern, mask) in masks {
        actual = Regex::new(pattern).unwrap().replace_all(&actual, mask).into();
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, actual).unwrap();
    }
    assert!(actual == expected, "{name} now reads:\n{actual}");
}

#[test]
fn applications() {
    transcript("applications");
}

#[test]
fn nodes_and_queues() {
    transcript("nodes-and-queues");
}

#[test]
fn rmadmin() {
    transcript("rmadmin");
}

#[test]
fn logs() {
    transcript("logs");
}

#[test]
fn jobs() {
    transcript("jobs");
}

#[test]
fn a_log_is_exact_in_a_pipe_and_tame_on_a_terminal() {
    let (cluster, line) = (Cluster::start(), "logs -applicationId application_17_0004");
    assert!(run(&cluster, line, false).1.contains("\x1b[2J\r\n"));
    assert!(run(&cluster, line, true).1.contains("?[2J \n"));
}

#[test]
fn logs_go_to_a_file_for_each_container() {
    let (cluster, folder) = (Cluster::start(), tempfile::tempdir().unwrap());
    for id in ["container_17_0002_01_000001", "container_17_0001_01_000001"] {
        let line = format!("logs -containerId {id}");
        // A second run replaces the files of the first.
        for _ in 0..2 {
            let ran = run(&cluster, &format!("{line} -out {}", folder.path().display()), false);
            assert_eq!(ran, Default::default());
        }
        let written = fs::read_to_string(folder.path().join("node1_8041").join(id)).unwrap();
        assert_eq!(written, run(&cluster, &line, false).1);
    }
}

#[test]
fn gathered_logs_need_no_resource_manager() {
    let mut cluster = Cluster::start();
    cluster.stop();
    let (code, out, _) = run(&cluster, "logs -applicationId application_17_0002", false);
    assert!(code == 0 && out.contains("all is well"), "{out}");
    let (code, _, err) = run(&cluster, "application -list", false);
    assert!(code == 1 && err.contains("no active ResourceManager answers"), "{err}");
}
