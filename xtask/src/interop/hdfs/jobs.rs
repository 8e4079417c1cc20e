//! Howdah's jobs on HDFS paths write what Hadoop's write on local ones.

use std::fs;
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Result, ensure};

use super::{File, connect, fails_with, stock_shell, wait_until};
use crate::interop::Case;
use crate::interop::compare::same_parts;
use crate::interop::lab::{Lab, Side};

/// Where jobs claim the staging folder of `out`.
const CLAIMS: &str = ".out._temporary._lease";

pub fn cases() -> Vec<Case> {
    let streaming = "streaming -files $SCRIPTS/words.py,$SCRIPTS/total.py -numReduceTasks 2
        -mapper words.py -reducer total.py -input $FROM -output $OUT";
    vec![
        Case::new("wordcount", |lab| same_output(lab, "$IN/prose", "example wordcount $FROM $OUT")),
        Case::new("streaming", move |lab| same_output(lab, "$IN/prose", streaming)),
        Case::new("terasort", |lab| {
            lab.job(Side::Hadoop, "example teragen 20000 $OUT", &lab.path("rows"))?;
            same_output(lab, "$HERE/rows", "example terasort -D mapreduce.job.reduces=1 $FROM $OUT")
        }),
        Case::new("killed-job-runs-again", killed_job_runs_again),
        Case::new("job-that-lost-its-claim", job_that_lost_its_claim),
        Case::new("job-that-lives-elsewhere", job_that_lives_elsewhere),
        Case::new("job-that-died-elsewhere", job_that_died_elsewhere),
    ]
}

/// The input has small blocks, so that records cross them.
fn same_output(lab: &mut Lab, input: &str, line: &str) -> Result<()> {
    let folder = lab.hdfs_folder();
    stock_shell(lab, &format!("-mkdir -p {folder}"))?;
    stock_shell(lab, &format!("-D dfs.blocksize=131072 -put {input} {folder}/in"))?;
    lab.job(Side::Hadoop, &line.replace("$FROM", input), &lab.path("hadoop"))?;
    let authority = lab.servers()?.authority.clone();
    let line = line.replace("$FROM", &format!("hdfs://{authority}{folder}/in"));
    lab.howdah_on_hdfs(&line.replace("$OUT", &format!("{folder}/out")))?;
    only_these_remain(lab, &["in", "out"])?;
    stock_shell(lab, &format!("-get {folder}/out $HERE/howdah"))?;
    same_parts(&lab.path("hadoop"), &lab.path("howdah"))
}

fn only_these_remain(lab: &mut Lab, names: &[&str]) -> Result<()> {
    let listed = stock_shell(lab, &format!("-ls -C {}", lab.hdfs_folder()))?;
    ensure!(
        listed.lines().filter_map(|line| line.rsplit('/').next()).eq(names.iter().copied()),
        "the job left {listed}"
    );
    Ok(())
}

/// Starts a job whose mapper waits, calls `meanwhile` with it and its command line, and lets it go on.
fn with_waiting_job(
    lab: &mut Lab,
    meanwhile: impl FnOnce(&mut Lab, &mut Child, &str) -> Result<()>,
) -> Result<(String, Output)> {
    let (here, folder) = (lab.path("").display().to_string(), lab.hdfs_folder());
    let script =
        format!("touch '{here}waiting'; while [ -e '{here}hold' ]; do sleep 0.05; done; cat");
    fs::write(lab.path("mapper.sh"), script)?;
    fs::write(lab.path("hold"), "")?;
    let line = format!(
        "streaming -mapper 'sh $HERE/mapper.sh' -input file://$IN/left.tsv -output {folder}/out"
    );
    let mut command = Command::new(lab.howdah()?);
    command.arg("--config").arg(&lab.servers()?.conf).args(lab.expand(&line, "".as_ref()));
    let mut job = command.stderr(Stdio::piped()).spawn()?;
    let done = wait_until("the mapper runs", || Ok(lab.path("waiting").exists()))
        .and_then(|()| meanwhile(lab, &mut job, &line));
    fs::remove_file(lab.path("hold"))?;
    let ended = job.wait_with_output()?;
    done.map(|()| (line, ended))
}

fn killed_job_runs_again(lab: &mut Lab) -> Result<()> {
    let (line, _) = with_waiting_job(lab, |lab, job, line| {
        fails_with(lab.howdah_on_hdfs(line), "another job is writing")?;
        Ok(job.kill()?)
    })?;
    lab.howdah_on_hdfs(&line)?;
    only_these_remain(lab, &["out"])
}

/// Its claim goes, as when another job has taken it for dead. It must leave that job's folder alone.
fn job_that_lost_its_claim(lab: &mut Lab) -> Result<()> {
    let (_, ended) = with_waiting_job(lab, |lab, _, _| {
        stock_shell(lab, &format!("-rm -r -skipTrash {}/{CLAIMS}", lab.hdfs_folder())).map(drop)
    })?;
    let said = String::from_utf8_lossy(&ended.stderr);
    ensure!(!ended.status.success() && said.contains("has taken over"), "the job said: {said}");
    only_these_remain(lab, &[".out._temporary"])
}

fn job_that_lives_elsewhere(lab: &mut Lab) -> Result<()> {
    connect(lab, "")?;
    let mut claim = File::new(lab, &format!("{CLAIMS}/elsewhere"));
    claim.run(lab, Side::Howdah, "create")?;
    let line = format!("example wordcount file://$IN/left.tsv {}/out", lab.hdfs_folder());
    let mut job = lab.howdah_command(&line)?.stderr(Stdio::piped()).spawn()?;
    wait_until("the job ends", || {
        stock_shell(lab, &format!("-touch {}", claim.path))?;
        Ok(job.try_wait()?.is_some())
    })?;
    let said = String::from_utf8(job.wait_with_output()?.stderr)?;
    ensure!(said.contains("another job is writing"), "the job said: {said}");
    claim.run(lab, Side::Howdah, "close")
}

/// Its claim names no process of this machine, so the next job waits for its lease to run out.
fn job_that_died_elsewhere(lab: &mut Lab) -> Result<()> {
    connect(lab, "")?;
    File::new(lab, &format!("{CLAIMS}/elsewhere")).run(lab, Side::Howdah, "create")?;
    connect(lab, "")?;
    let line = format!("example wordcount file://$IN/left.tsv {}/out", lab.hdfs_folder());
    lab.servers()?.control("soft-limit 1500")?;
    let ran = lab.howdah_on_hdfs(&line);
    ran.and(lab.servers()?.control("soft-limit 60000"))?;
    only_these_remain(lab, &["out"])
}
