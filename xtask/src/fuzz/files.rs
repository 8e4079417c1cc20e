//! A daemon is killed, one of its small files is mangled, and it is started again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use howdah_mangle::mangle;

use super::{Tally, Trial, web, words};
use crate::{output, process};

const FILES: usize = 30;
const MAX_BYTES: u64 = 4096;
const HOSTS: &str = "# all\nlocalhost\n127.0.0.1\n127.0.0.2:9866, 127.0.0.3\n";
/// A key, the daemon that reads the file which it names, and that file.
const LISTS: [(&str, &str, &str); 3] = [
    ("dfs.hosts", "nn1", HOSTS),
    ("yarn.resourcemanager.nodes.include-path", "rm1", HOSTS),
    ("net.topology.table.file.name", "nn1", "127.0.0.1 /a/1\n127.0.0.2:9866,/b\n"),
];

/// Gives the settings that name them.
pub fn write_lists(home: &Path) -> Result<Vec<(&'static str, String)>> {
    let write = |&(key, _, text): &(&'static str, &str, &str)| {
        fs::write(home.join(key), text)?;
        Ok((key, home.join(key).display().to_string()))
    };
    LISTS.iter().map(write).collect()
}

fn small_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::symlink_metadata(&path) {
        Ok(found) if found.is_dir() => {
            output::list(&path).into_iter().flatten().flat_map(small_files).collect()
        }
        Ok(found) if found.is_file() && (1..MAX_BYTES).contains(&found.len()) => vec![path],
        _ => Vec::new(),
    }
}

pub fn run(trial: &mut Trial<'_>, tally: &mut Tally) -> Result<()> {
    let (mut random, folder) = (fastrand::Rng::with_seed(trial.seed), trial.home.join("cluster"));
    for _ in 0..FILES {
        // So that the node has a container on record.
        web::submit(&trial.address("rm1.http")?)?;
        let id = ["nn1", "rm1", "dn1", "nm1", "nm1"][random.usize(..5)];
        trial.cluster.kill(id)?;
        let mut files =
            small_files(folder.join(id).join(if id == "nm1" { "recovery" } else { "" }));
        files.extend(LISTS.iter().filter(|it| it.1 == id).map(|it| trial.home.join(it.0)));
        files.push(folder.join("ports.json"));
        let file = random.choice(files).context("there is no file")?;
        let sound = fs::read(&file)?;
        let mangled = mangle(&mut random, &sound);
        fs::write(&file, &mangled)?;

        let up = trial.command(3, "up --dir cluster").output()?;
        let kind = output::name(&file).replace(|c: char| c.is_ascii_digit(), "");
        tally.count(&format!("{id} {kind}"), up.status.success());
        let read = trial.command(1, "fs -cat /words").output()?;
        let is_right = read.stdout == words().as_bytes();
        ensure!(is_right || !read.status.success(), "a mangled {kind} gives wrong bytes");
        trial.note_panics(&[up.stderr, read.stderr].concat());

        // The daemon may have ended, or have written or removed the file.
        let _ = trial.cluster.kill(id);
        if fs::read(&file).is_ok_and(|now| now == mangled) {
            fs::write(&file, sound)?;
        }
        process::capture(&mut trial.command(60, "up --dir cluster"))?;
    }
    Ok(())
}
