//! Hadoop's distributed shell, whose containers wait until the case lets them end.

use std::fs::{self, File};
use std::process::{Child, Stdio};

use anyhow::{Result, ensure};

use super::{has_all, java};
use crate::hadoop::Hadoop;
use crate::interop::Case;
use crate::interop::cluster::Cluster;
use crate::interop::lab::Lab;
use crate::{output, process};

const CLIENT: &str = "org.apache.hadoop.yarn.applications.distributedshell.Client";
const OPPORTUNISTIC: &str = "-container_type OPPORTUNISTIC";

pub fn cases() -> Vec<Case> {
    let case = |name, options: String, kind| {
        Case::new(name, move |lab| runs_as(lab, &options, kind)).slow()
    };
    vec![
        case("shell-opportunistic", OPPORTUNISTIC.into(), "OPPORTUNISTIC"),
        case(
            "shell-promoted",
            format!("{OPPORTUNISTIC} -promote_opportunistic_after_start"),
            "GUARANTEED",
        ),
    ]
}

fn runs_as(lab: &mut Lab, options: &str, execution_type: &str) -> Result<()> {
    let cluster = java::cluster(lab)?;
    let shell = Shell::start(&cluster, options)?;
    for container in &shell.containers {
        process::wait_until(&format!("{container} is {execution_type}"), || {
            let status = cluster.howdah(&format!("yarn container -status {container}"))?;
            Ok(has_all(&status.stdout, &[&format!("Execution-Type : {execution_type}")]).is_ok())
        })?;
    }
    shell.finish()
}

pub struct Shell<'a> {
    cluster: &'a Cluster,
    client: Child,
    /// Each has printed `out of ID` and `err of ID`.
    pub containers: Vec<String>,
}

impl<'a> Shell<'a> {
    const CONTAINERS: usize = 3;

    /// Submits it under the name `waiting`, and returns when all its containers run.
    pub fn start(cluster: &'a Cluster, options: &str) -> Result<Self> {
        let (started, hold) = (cluster.local("started"), cluster.local("hold"));
        fs::create_dir(&started)?;
        fs::write(&hold, "")?;
        let script = format!(
            "echo out of $CONTAINER_ID; echo err of $CONTAINER_ID >&2; touch '{}'/$CONTAINER_ID
             while [ -e '{}' ]; do sleep 0.1; done",
            started.display(),
            hold.display()
        );
        fs::write(cluster.local("wait.sh"), script)?;
        let jar = Hadoop::fetch()?.jar("hadoop-yarn-applications-distributedshell")?;
        let line = format!(
            "yarn jar '{0}' {CLIENT} -jar '{0}' -appname waiting -shell_script wait.sh
             -master_memory 512 -container_memory 128 -num_containers {1} {options}",
            jar.display(),
            Self::CONTAINERS
        );
        let mut command = java::command(cluster, &line)?;
        command.stdin(Stdio::null()).stderr(File::create(cluster.local("shell.log"))?);
        let mut shell = Self { cluster, client: command.spawn()?, containers: Vec::new() };
        process::wait_until("the shell's containers run", || {
            ensure!(shell.client.try_wait()?.is_none(), "the shell ended:\n{}", shell.log());
            shell.containers = output::list(&started)?.iter().map(|it| output::name(it)).collect();
            Ok(shell.containers.len() >= Self::CONTAINERS)
        })?;
        Ok(shell)
    }

    pub fn application(&self) -> String {
        let parts: Vec<_> = self.containers[0].rsplit('_').collect();
        format!("application_{}_{}", parts[3], parts[2])
    }

    /// Lets the containers end, and checks that the application succeeds with no others.
    pub fn finish(mut self) -> Result<()> {
        fs::remove_file(self.cluster.local("hold"))?;
        ensure!(self.client.wait()?.success(), "the shell failed:\n{}", self.log());
        let started = output::list(&self.cluster.local("started"))?;
        ensure!(started.len() == Self::CONTAINERS, "these containers ran: {started:?}");
        Ok(())
    }

    /// Checks that the client learns of its application's end, and fails.
    pub fn expect_failure(mut self) -> Result<()> {
        ensure!(!self.client.wait()?.success(), "the shell succeeded");
        Ok(())
    }

    fn log(&self) -> String {
        process::tail(&fs::read_to_string(self.cluster.local("shell.log")).unwrap_or_default())
    }
}

impl Drop for Shell<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.cluster.local("hold"));
        // The client ends with its application, or at its time limit.
        let _ = self.client.wait();
    }
}
