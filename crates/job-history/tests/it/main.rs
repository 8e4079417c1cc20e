//! The server, as a client sees it. The files in `tests/files` were written by Hadoop 3.5's own
//! `EventWriter`: a job whose first map failed once, and whose second was lost and run again.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use howdah_conf::Configuration;
use howdah_fs::{FileSystems, LocalFileSystem};
use howdah_rpc::net::{Listener, Network, Pending, Stream, Tcp};
use howdah_rpc::{Client, Identity, Request};
use howdah_security::Admission;
use howdah_yarn_protocol::proto::*;
use tempfile::TempDir;
use tokio::sync::mpsc;

const BINARY: &[u8] = include_bytes!("../files/binary.jhist");
const JSON: &[u8] = include_bytes!("../files/json.jhist");
const DAY: Duration = Duration::from_secs(86_400);

/// Tells which port was taken.
struct Telling(Tcp, mpsc::UnboundedSender<String>);

impl Network for Telling {
    fn connect<'a>(&'a self, address: &'a str) -> Pending<'a, Box<dyn Stream>> {
        self.0.connect(address)
    }

    fn listen<'a>(&'a self, address: &'a str) -> Pending<'a, Listener> {
        let tell = |it: &Listener| self.1.send(it.address().to_string()).unwrap();
        Box::pin(async move { self.0.listen(address).await.inspect(tell) })
    }
}

struct History(Client);

impl History {
    async fn start(root: &TempDir, settings: &[(&str, &str)]) -> Self {
        let mut conf = Configuration::new();
        conf.set("mapreduce.jobhistory.address", "127.0.0.1:0");
        conf.set("mapreduce.jobhistory.intermediate-done-dir", root.path().join("h/new").display());
        conf.set("mapreduce.jobhistory.done-dir", root.path().join("h/done").display());
        settings.iter().for_each(|(key, value)| conf.set(key, value));
        let (tcp, (sender, mut told)) =
            (Tcp(Admission::new(&conf).unwrap()), mpsc::unbounded_channel());
        let local = FileSystems::default().with("file", LocalFileSystem::new(&conf).unwrap());
        let (own, network) = (conf.clone(), Arc::new(Telling(tcp, sender)));
        tokio::spawn(async move {
            howdah_job_history::serve(&own, network, local, || (), std::future::pending()).await
        });
        let address = told.recv().await.unwrap();
        Self(Client::new(&conf, Arc::new(tcp), &address, Identity::new("ada", 1)).unwrap())
    }

    async fn call<R: Request>(&self, request: R) -> R::Response {
        self.0.call(&request).await.unwrap()
    }

    async fn refusal<R: Request>(&self, request: R) -> String {
        self.0.call(&request).await.err().unwrap().to_string()
    }

    async fn report(&self, number: i32) -> Option<JobReport> {
        self.call(GetJobReport { job_id: job(number) }).await.job_report
    }
}

fn job(id: i32) -> JobId {
    ApplicationId { cluster_timestamp: 1_700_000_000_000, id }.into()
}

/// Writes a file as a master does, under another name first.
fn leave(root: &TempDir, name: &str, bytes: &[u8], age: Duration) -> PathBuf {
    let (draft, path) = (root.path().join("draft"), root.path().join("h/new/ada").join(name));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&draft, bytes).unwrap();
    fs::File::open(&draft).unwrap().set_modified(SystemTime::now() - age).unwrap();
    fs::rename(draft, &path).unwrap();
    path
}

fn history(number: i32) -> String {
    format!("{}-1000-ada-count-9000-2-1-SUCCEEDED-default-2000.jhist", job(number))
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

fn has_mode(path: &Path, mode: u32) -> bool {
    path.metadata().is_ok_and(|it| it.permissions().mode() & 0o7777 == mode)
}

#[tokio::test]
async fn a_job_is_known_as_soon_as_its_file_is_there() {
    for bytes in [BINARY, JSON] {
        let (root, job_id) = (TempDir::new().unwrap(), job(1));
        let server = History::start(&root, &[]).await;
        assert_eq!(server.report(1).await, None);
        assert_eq!(server.refusal(GetCounters { job_id }).await, format!("Unknown Job {job_id}"));

        leave(&root, &history(1), bytes, Duration::ZERO);
        let it = server.report(1).await.unwrap();
        assert_eq!(
            (it.job_state(), &*it.user, &*it.job_name),
            (JobState::JSucceeded, "ada", "count")
        );
        assert_eq!((it.submit_time, it.start_time, it.finish_time), (1000, 2000, 9000));
        assert_eq!((it.map_progress, it.reduce_progress), (1.0, 1.0));
        assert_eq!(it.am_infos[0].container_id.id, 1);
        assert!(it.job_file.ends_with("/ada/job_1700000000000_0001_conf.xml"));

        let groups = server.call(GetCounters { job_id }).await.counters.unwrap().counter_groups;
        let counters = groups.iter().flat_map(|group| &group.value.counters);
        let counters = Vec::from_iter(counters.map(|it| (&*it.value.display_name, it.value.value)));
        assert_eq!(counters, [("Map input records", 30), ("Map output records", 60), ("odd", 3)]);

        let request = GetTaskAttemptCompletionEvents { job_id, from_event_id: 0, max_events: 99 };
        let events = server.call(request).await.completion_events;
        let told = events
            .iter()
            .map(|it| format!("{} {:?}", &it.attempt_id.to_string()[27..], it.status()));
        assert_eq!(
            Vec::from_iter(told).join(", "),
            "m_000000_0 TaceFailed, m_000000_1 TaceSucceeded, m_000001_0 TaceKilled, \
             m_000001_1 TaceSucceeded, r_000000_0 TaceSucceeded"
        );
        let page = GetTaskAttemptCompletionEvents { from_event_id: 3, max_events: 1, ..request };
        assert_eq!(server.call(page).await.completion_events, events[3..4]);

        let task_attempt_id = events[0].attempt_id;
        assert_eq!(
            server.call(GetDiagnostics { task_attempt_id }).await.diagnostics,
            ["out of luck"]
        );
        let attempt =
            server.call(GetTaskAttemptReport { task_attempt_id }).await.task_attempt_report;
        assert_eq!((attempt.node_manager_host(), attempt.node_manager_port()), ("node1", 8041));
        assert_eq!(attempt.container_id.unwrap().id, 2);

        let maps = server
            .call(GetTaskReports { job_id, task_type: TaskType::Map.into() })
            .await
            .task_reports;
        let winners = maps.iter().map(|it| (it.task_state(), it.successful_attempt.unwrap().id));
        assert_eq!(Vec::from_iter(winners), [(TaskState::TsSucceeded, 1); 2]);
        assert_eq!(maps[0].counters.counter_groups[0].value.counters[0].value.value, 10);
        let task_id = TaskId { id: 7, ..maps[0].task_id };
        assert_eq!(
            server.refusal(GetTaskReport { task_id }).await,
            format!("Unknown Task {task_id}")
        );
        assert_eq!(server.refusal(KillJob { job_id }).await, "Invalid operation on completed job");
    }
}

#[tokio::test]
async fn a_failed_job_keeps_its_diagnostics() {
    let root = TempDir::new().unwrap();
    leave(&root, &history(1), include_bytes!("../files/failed.jhist"), Duration::ZERO);
    let it = History::start(&root, &[]).await.report(1).await.unwrap();
    assert_eq!(
        (it.job_state(), &*it.diagnostics, it.map_progress),
        (JobState::JFailed, "Task failed", 0.5)
    );
}

#[tokio::test]
async fn a_damaged_file_is_named_and_hides_no_other() {
    let root = TempDir::new().unwrap();
    let path = leave(&root, &history(1), &BINARY[..BINARY.len() - 30], Duration::ZERO);
    leave(&root, &history(2), JSON, Duration::ZERO);
    let server = History::start(&root, &[]).await;
    let refusal = server.refusal(GetJobReport { job_id: job(1) }).await;
    assert!(refusal.contains(&format!("{}: the file is damaged", path.display())), "{refusal}");
    assert!(server.report(2).await.is_some());
}

#[tokio::test]
async fn only_the_latest_jobs_stay_in_memory() {
    let root = TempDir::new().unwrap();
    let server =
        History::start(&root, &[("mapreduce.jobhistory.loadedjobs.cache.size", "2")]).await;
    for number in 1..=3 {
        let path = leave(&root, &history(number), BINARY, Duration::ZERO);
        assert!(server.report(number).await.is_some());
        fs::remove_file(path).unwrap();
    }
    assert!(server.report(1).await.is_none() && server.report(2).await.is_some());
}

#[tokio::test]
async fn history_moves_and_then_expires() {
    let root = TempDir::new().unwrap();
    let fresh = leave(&root, &history(1001), BINARY, DAY);
    let settings = leave(&root, &format!("{}_conf.xml", job(1001)), b"<configuration/>", DAY);
    let old = leave(&root, &history(2), BINARY, 8 * DAY);
    let foreign = leave(&root, "notes.txt", b"mine", 99 * DAY);
    let server = History::start(&root, &[]).await;
    until(|| !fresh.exists()).await;
    assert!(!old.exists() && !settings.exists() && foreign.exists());
    assert!(server.report(2).await.is_none());
    let moved = server.report(1001).await.unwrap().job_file;
    assert!(moved.contains("/done/2") && moved.contains("/000001/"), "{moved}");
    assert_eq!(fs::read(moved.strip_prefix("file:").unwrap()).unwrap(), b"<configuration/>");

    let _strict = History::start(&root, &[("mapreduce.jobhistory.max-age-ms", "1h")]).await;
    until(|| root.path().join("h/done").read_dir().unwrap().count() == 0).await;
}

#[tokio::test]
async fn it_starts_without_its_file_system_and_makes_its_folders_later() {
    let root = TempDir::new().unwrap();
    let obstacle = root.path().join("h");
    fs::write(&obstacle, "").unwrap();
    let server = History::start(&root, &[]).await;
    assert!(server.refusal(GetJobReport { job_id: job(1) }).await.contains("is not available"));
    fs::remove_file(&obstacle).unwrap();
    until(|| has_mode(&obstacle.join("new"), 0o1777) && has_mode(&obstacle.join("done"), 0o770))
        .await;
}
