//! The toy on real files, threads and sockets.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_consensus::{Error, Folder, Group, Salvage, Settings, format, is_formatted};
use howdah_rpc::Server;
use howdah_rpc::net::{Network, Tcp};
use howdah_security::Admission;
use tempfile::TempDir;

use super::toy::{self, Ledger, UNKNOWN_COMMAND};

fn network() -> Arc<dyn Network> {
    Arc::new(Tcp(Admission::new(&Configuration::new()).unwrap()))
}

struct Lone {
    place: TempDir,
    folder: Arc<Folder>,
}

impl Lone {
    fn new() -> Self {
        let place = TempDir::new().unwrap();
        let folder = Folder::lock(place.path()).unwrap();
        format(&*folder).unwrap();
        Self { place, folder }
    }

    async fn start_as(&self, settings: Settings) -> Result<(Group<Ledger>, Arc<Ledger>), Error> {
        let ledger = Ledger::new(600_000);
        Ok((ledger.join(settings, self.folder.clone(), network()).await?, ledger))
    }

    async fn start(&self) -> Result<(Group<Ledger>, Arc<Ledger>), Error> {
        self.start_as(toy::settings("m1", &["m1"], 1 << 20, 0)).await
    }

    /// Starts, finds all numbers before these, adds these one by one, and stops.
    async fn add(&self, numbers: Range<u64>, save_image: bool) {
        let (group, ledger) = self.start().await.unwrap();
        assert!(ledger.numbers().into_iter().eq(0..numbers.start));
        ledger.leading().await;
        assert!(group.leads_alone());
        for number in numbers {
            assert!(toy::propose(&group, number, 30_000).await.unwrap());
        }
        if save_image {
            group.save_image().await.unwrap();
        }
        group.stop().await;
        assert!(!group.leads_alone());
    }

    /// Starts, fails, and changes no file.
    async fn refusal(&self) -> String {
        let before = contents(self.place.path());
        let error = self.start().await.err().expect("the start is refused");
        assert!(before == contents(self.place.path()));
        error.to_string()
    }

    fn files(&self, kind: &str) -> Vec<PathBuf> {
        let paths = contents(self.place.path()).into_keys();
        paths.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(kind)).collect()
    }
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_folder_is_private_and_has_one_user() {
    let place = TempDir::new().unwrap();
    let path = place.path().join("dfs/name");
    let first = Folder::lock(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o700);
    let refusal = Folder::lock(&path).unwrap_err().to_string();
    assert!(
        refusal.contains(&format!("is in use by process {};", std::process::id())),
        "{refusal}"
    );
    drop(first);
    Folder::lock(&path).unwrap();
}

#[tokio::test]
async fn only_an_empty_folder_is_formatted_and_only_a_formatted_one_starts() {
    let place = TempDir::new().unwrap();
    fs::create_dir(place.path().join("current")).unwrap();
    let lone = Lone { folder: Folder::lock(place.path()).unwrap(), place };
    assert!(format(&*lone.folder).unwrap_err().to_string().contains("it holds current"));
    assert!(!is_formatted(&*lone.folder).unwrap());
    assert!(matches!(lone.start().await, Err(Error::NotFormatted { .. })));
    fs::remove_dir(lone.place.path().join("current")).unwrap();
    format(&*lone.folder).unwrap();
    assert!(is_formatted(&*lone.folder).unwrap());
    assert!(matches!(format(&*lone.folder), Err(Error::NotEmpty { .. })));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn restarts_keep_everything_and_the_log_stays_short() {
    let lone = Lone::new();
    for round in 0..5 {
        lone.add(round * 40..round * 40 + 40, round % 2 == 0).await;
    }
    lone.add(200..200, false).await;
    assert_eq!(lone.files("image").len(), 2);
    assert!(lone.files("log").len() < 12);
}

#[tokio::test]
async fn a_torn_tail_is_cut_off_but_not_after_a_clean_stop() {
    let lone = Lone::new();
    let (group, ledger) = lone.start().await.unwrap();
    ledger.leading().await;
    for number in 0..3 {
        assert!(toy::propose(&group, number, 30_000).await.unwrap());
    }
    let member = &lone.files("member")[0];
    let before_the_stop = fs::read(member).unwrap();
    group.stop().await;
    // Into the last command, and so past the mark of the clean stop.
    edit(&lone.files("log")[0], |log| {
        let end = log.iter().rposition(|byte| *byte != 0).unwrap();
        log[end - 1000..].fill(0);
    });
    assert!(lone.refusal().await.contains("the log ends before entry"));
    fs::write(member, before_the_stop).unwrap();
    lone.add(2..4, false).await;
    lone.add(4..4, false).await;
}

#[tokio::test]
async fn damage_to_the_log_stops_the_start() {
    let lone = Lone::new();
    lone.add(0..20, false).await;
    let log = lone.files("log");
    // The second place is in the last command of all.
    for (path, offset) in [(&log[0], 1000), (&log[2], 59_000), (&log[2], 3)] {
        edit(path, |log| log[offset] ^= 1);
        let refusal = lone.refusal().await;
        assert!(
            refusal.starts_with(&format!("{} is damaged", path.display()))
                && refusal.contains("backup")
        );
        edit(path, |log| log[offset] ^= 1);
    }
    lone.add(20..20, false).await;
    fs::remove_file(&log[0]).unwrap();
    assert!(lone.refusal().await.contains("no image leads up to that"));
    fs::remove_file(&log[1]).and_then(|()| fs::remove_file(&log[2])).unwrap();
    assert!(lone.refusal().await.contains("it has no log"));
}

#[tokio::test]
async fn a_damaged_image_is_made_good_from_older_files() {
    let lone = Lone::new();
    let flip = |image: &mut Vec<u8>| image[400_000] ^= 1;
    lone.add(0..12, true).await;
    edit(&lone.files("image")[0], flip);
    lone.add(12..24, true).await;
    lone.add(24..36, true).await;
    lone.add(36..38, false).await;
    let images = lone.files("image");
    edit(&images[1], flip);
    lone.add(38..38, false).await;
    edit(&images[0], |image| image.truncate(image.len() - 8));
    assert!(lone.refusal().await.starts_with(&format!("{} is damaged", images[1].display())));
}

#[tokio::test]
async fn a_later_version_of_any_file_is_refused() {
    let lone = Lone::new();
    lone.add(0..2, true).await;
    for kind in ["member", "log", "image"] {
        let path = &lone.files(kind)[0];
        let good = fs::read(path).unwrap();
        edit(path, |file| {
            file[8] = 2;
            let step = |sum: u32, _| (sum >> 1) ^ (0x82f6_3b78 * (sum & 1));
            let crc32c =
                !file[..12].iter().fold(!0, |sum, byte| (0..8).fold(sum ^ u32::from(*byte), step));
            file[12..16].copy_from_slice(&crc32c.to_le_bytes());
        });
        assert!(
            lone.refusal().await.starts_with(&format!("{} has format version 2", path.display()))
        );
        fs::write(path, good).unwrap();
    }
}

#[tokio::test]
async fn a_vote_that_is_older_than_the_log_stops_the_start() {
    let lone = Lone::new();
    lone.add(0..2, false).await;
    let path = &lone.files("member")[0];
    let old = fs::read(path).unwrap();
    Salvage::new(lone.folder.clone(), "m1".into(), Ledger::new(600_000))
        .force_new_group(9)
        .unwrap();
    fs::write(path, old).unwrap();
    assert!(lone.refusal().await.contains("member is damaged: it is older than the log"));
}

#[tokio::test]
async fn a_lone_member_may_take_another_name() {
    let lone = Lone::new();
    lone.add(0..2, false).await;
    let (group, ledger) =
        lone.start_as(toy::settings("elsewhere", &["elsewhere"], 1 << 20, 0)).await.unwrap();
    ledger.leading().await;
    assert!(toy::propose(&group, 2, 0).await.unwrap());
    group.stop().await;
    for members in [&["m2"][..], &["m1", "m1"]] {
        assert!(matches!(
            lone.start_as(toy::settings("m1", members, 1 << 20, 0)).await,
            Err(Error::Settings(_))
        ));
    }
    lone.add(3..3, false).await;
}

#[tokio::test]
async fn a_command_that_cannot_be_read_stops_the_member() {
    let lone = Lone::new();
    let (group, ledger) = lone.start().await.unwrap();
    ledger.leading().await;
    let (_, next) = (toy::propose(&group, UNKNOWN_COMMAND, 0), toy::propose(&group, 0, 0));
    assert!(group.failed().await.to_string().ends_with("an unknown command"));
    assert!(!next.await.unwrap());
    group.stop().await;
    assert!(lone.refusal().await.starts_with("cannot apply entry"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn three_members_agree_over_loopback() {
    let (mut listeners, mut members, mut running) = (Vec::new(), Vec::new(), Vec::new());
    for name in ["m1", "m2", "m3"] {
        let listener = network().listen("127.0.0.1:0").await.unwrap();
        members.push((name.to_string(), listener.address().to_string()));
        listeners.push(listener);
    }
    for (seed, (listener, (name, _))) in (0..).zip(listeners.into_iter().zip(members.clone())) {
        let (lone, settings) = (
            Lone::new(),
            Settings { members: members.clone(), ..toy::settings(&name, &[], 1 << 20, seed) },
        );
        let (group, ledger) = lone.start_as(settings).await.unwrap();
        let server = group.mount(Server::new(&Configuration::new()).unwrap(), |_| Ok(()));
        tokio::spawn(server.serve(listener));
        running.push((group, ledger, lone));
    }
    let agreed = async {
        for (number, (group, ..)) in (0..).zip(running.iter().cycle()) {
            if running.iter().all(|(_, ledger, _)| ledger.numbers().len() >= 50) {
                break;
            }
            if group.confirm_leadership().await.is_ok() {
                assert!(!group.leads_alone());
                toy::propose(group, number, 30_000).await.unwrap();
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), agreed).await.unwrap();
    for (group, ledger, _) in &running {
        assert_eq!(ledger.numbers()[..50], running[0].1.numbers()[..50]);
        group.stop().await;
    }
}
