//! How a job's process is started in a container, and what it finds there.
//!
//! Its [`Briefing`] comes in its credentials file, which costs the node no download, and which
//! other users cannot read.

use std::fmt::Write;
use std::sync::LazyLock;

use howdah_conf::Configuration;
use howdah_fs::Path;
use howdah_security::{Credentials, Secret, Token};
use howdah_yarn_protocol::proto::{
    BytesEntry, ContainerId, LaunchContext, LocalResourceEntry, StringEntry,
};
use howdah_yarn_protocol::shuffle;
use serde::{Deserialize, Serialize};

use super::manifest::{self, Manifest, Program, Settings};
use crate::{Cluster, Error, Result, keys, replay};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BRIEFING: &str = "howdah.job";
/// Marks the job's own process, as its children inherit the environment too.
const PID: &str = "HOWDAH_CONTAINER_PID";
const EXECUTABLE: &str = "howdah-job";
/// A node makes one argument of the whole command, and Linux takes none of 128 KiB.
const MAX_COMMAND_BYTES: usize = 120 << 10;
/// The rest of a container is for the program itself, its scripts and its open files.
const BUDGET_PERCENT: usize = 60;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Briefing {
    pub job_folder: Path,
    pub first_settings: Settings,
    /// Signs the token of the master's port, and requests for map output.
    pub secret: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Role {
    Master,
    Worker(Employer),
}

/// A worker's master.
#[derive(Serialize, Deserialize)]
pub(super) struct Employer {
    pub address: String,
    pub seat: usize,
}

impl Briefing {
    pub fn secret(&self) -> Secret {
        self.secret.clone().into()
    }

    /// What the master's port asks for.
    pub fn token(&self) -> Token {
        let identifier = BRIEFING.as_bytes().to_vec();
        Token { password: self.secret().sign(&identifier), identifier, ..Token::default() }
    }

    pub fn launch_context(
        &self,
        program: &Program,
        role: &Role,
        shuffles: bool,
    ) -> Result<LaunchContext> {
        let command = command(&program.arguments);
        if command.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_COMMAND_BYTES {
            return Err(Error::usage(
                "the command line is too long for a container; name the inputs by a folder or a pattern",
            ));
        }
        let briefing = postcard::to_vec(&(VERSION, self, role))?;
        let credentials =
            Credentials { secrets: [(BRIEFING.into(), briefing)].into(), ..Credentials::default() };
        let mut job_token = Vec::new();
        Token { password: self.secret.clone(), kind: "mapreduce.job".into(), ..Token::default() }
            .write(&mut job_token);
        let service = BytesEntry { key: shuffle::SERVICE.into(), value: job_token };
        let variable =
            |(key, value): (&str, &str)| StringEntry { key: key.into(), value: value.into() };
        // Apache's nodes limit address space, of which each further arena takes 64 MiB.
        let environment = [("HADOOP_USER_NAME", &*program.user), ("MALLOC_ARENA_MAX", "4")];
        let resource = LocalResourceEntry { key: EXECUTABLE.into(), value: program.resource() };
        Ok(LaunchContext {
            local_resources: vec![resource],
            tokens: Some(credentials.encode()),
            service_data: Vec::from_iter(shuffles.then_some(service)),
            environment: environment.map(variable).into(),
            command,
            ..LaunchContext::default()
        })
    }
}

/// A node puts these words between double quotes, and gives them to `bash -c`.
fn command(arguments: &[Vec<u8>]) -> Vec<String> {
    let (name, arguments) =
        arguments.split_first().map_or((EXECUTABLE.into(), &[][..]), |it| (quote(it.0), it.1));
    let start = format!(r"{PID}=\$\$ exec -a {name} ./{EXECUTABLE}");
    let streams = "</dev/null 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr".into();
    [start].into_iter().chain(arguments.iter().map(|word| quote(word))).chain([streams]).collect()
}

/// What is left means nothing to the node or to the outer shell.
fn quote(word: &[u8]) -> String {
    let mut quoted = String::from("$'");
    for &byte in word {
        let _ = match byte.is_ascii_alphanumeric() || b"./=_-:,".contains(&byte) {
            true => quoted.write_char(byte.into()),
            false => write!(quoted, r"\x{byte:02x}"),
        };
    }
    quoted + "'"
}

/// The container that this process runs in.
pub(crate) struct Container {
    pub(super) id: ContainerId,
    pub(super) role: Role,
    pub(super) briefing: Briefing,
    credentials: Credentials,
}

impl Container {
    pub fn own() -> Option<&'static Self> {
        static OWN: LazyLock<Option<Container>> = LazyLock::new(|| {
            let is_own = std::env::var(PID).is_ok_and(|pid| pid.parse() == Ok(std::process::id()));
            is_own.then(|| Container::read().unwrap_or_else(|error| replay::exit(&error)))
        });
        OWN.as_ref()
    }

    fn read() -> Result<Self> {
        let file = variable(Credentials::VARIABLE)?;
        let read = std::fs::read(&file).and_then(|bytes| Credentials::decode(&bytes));
        let credentials = read.map_err(|cause| Error::from(cause).context(&file))?;
        let bytes = credentials.secrets.get(BRIEFING).map_or_default(Vec::as_slice);
        let (version, rest): (&str, _) = postcard::take_from_bytes(bytes)?;
        if version != VERSION {
            let key = keys::EXECUTABLE.name();
            return Err(Error::usage(format!(
                "the client has Howdah {version}, and the executable in {key} has {VERSION}; build both from the same source"
            )));
        }
        let (briefing, role) = postcard::from_bytes(rest)?;
        Ok(Self { id: variable("CONTAINER_ID")?.parse()?, role, briefing, credentials })
    }

    pub fn first_conf(&self) -> Configuration {
        with(Configuration::new(), &self.briefing.first_settings)
    }

    pub fn manifest(&self, cluster: &Cluster) -> Result<Manifest> {
        manifest::read(cluster, &manifest::manifest_file(&self.briefing.job_folder))
    }

    /// The job's settings, with this container's size and disks.
    pub(super) fn job_conf(&self, manifest: &Manifest) -> Result<Configuration> {
        let mut conf = with(Configuration::new(), &manifest.settings);
        if conf.get(&keys::MEMORY)?.0 == 0 {
            conf.set(
                keys::MEMORY.name(),
                (manifest.worker.memory_mib << 20) / 100 * BUDGET_PERCENT,
            );
        }
        conf.set(keys::THREADS.name(), manifest.worker.vcores);
        conf.set(keys::MAP_SLOTS.name(), 1);
        conf.set(keys::REDUCE_SLOTS.name(), 1);
        conf.set(howdah_fs::keys::LOCAL_DIRS.name(), variable("LOCAL_DIRS")?);
        Ok(conf)
    }

    /// A client's settings may say how to submit, and not where the scheduler is. The node's do.
    pub(super) fn scheduler_conf(&self, manifest: &Manifest) -> Configuration {
        let of_node =
            std::env::var_os("HADOOP_CONF_DIR").map(|dir| Configuration::from_dir(dir.as_ref()));
        with(of_node.and_then(std::result::Result::ok).unwrap_or_default(), &manifest.settings)
    }

    pub(super) fn scheduler_token(&self) -> Result<&Token> {
        let token = self.credentials.token(howdah_yarn_protocol::tokens::MASTER);
        token.ok_or_else(|| {
            Error::new("the master's container was given no token for the scheduler")
        })
    }
}

/// One that every NodeManager sets.
pub(super) fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|cause| Error::from(cause).context(name))
}

fn with(mut conf: Configuration, settings: &Settings) -> Configuration {
    settings.iter().for_each(|(name, value)| conf.set(name, value));
    conf
}

/// What a container is given of `conf`. The client's folder means nothing on a node.
pub(super) fn settings(conf: &Configuration) -> Result<Settings> {
    Ok(conf.entries()?.into_iter().filter(|(name, _)| name != "howdah.conf.dir").collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_argument_survives_both_shells() {
        let word: Vec<u8> = (1..=255).chain(*b"{{A}} <LOG_DIR> $(x) \\x41").collect();
        let inner = format!("printf %s. {} {}", super::quote(&word), super::quote(b""));
        let mut bash = std::process::Command::new("bash");
        let printed = bash.args(["-c", &format!("exec bash -c \"{inner}\"")]).output().unwrap();
        assert_eq!(printed.stdout, [&word[..], b".."].concat());
    }
}
