//! Which logs are asked for.

use fancy_regex::Regex;
use howdah_yarn_protocol::proto::*;

use crate::Result;
use crate::options::{Options, misuse, parse};
use crate::session::Session;

pub(super) struct Query {
    pub application: ApplicationId,
    attempt: Option<AttemptId>,
    /// Empty for all.
    pub containers: Vec<ContainerId>,
    pub node: Option<NodeId>,
    /// Both are empty for all.
    names: Vec<String>,
    patterns: Vec<Regex>,
}

impl Query {
    pub fn new(options: &Options) -> Result<Self> {
        let attempt: Option<AttemptId> = options.get("applicationAttemptId")?;
        let container: Option<ContainerId> = options.get("containerId")?;
        let of_attempt = attempt.map(|it| it.application_id);
        let named =
            [options.get("applicationId")?, of_attempt, container.map(|it| it.application())];
        let Some(application) = named.into_iter().flatten().next() else {
            return misuse("give -applicationId, -applicationAttemptId or -containerId");
        };
        if named.iter().flatten().any(|id| *id != application)
            || attempt.zip(container).is_some_and(|(attempt, it)| it.app_attempt_id != attempt)
        {
            return misuse("the application, attempt and container do not belong together");
        }
        let mut names = [options.list("log_files"), options.list("logFiles")].concat();
        let patterns = options.list("log_files_pattern");
        let patterns = patterns.iter().map(|it| parse("log_files_pattern", it));
        let patterns: Vec<Regex> = patterns.collect::<Result<_>>()?;
        if !names.is_empty() && !patterns.is_empty() {
            return misuse("-log_files does not go with -log_files_pattern");
        }
        if names.iter().any(|name| name == "ALL" || name == ".*") {
            names.clear();
        }
        let (containers, node) = (Vec::from_iter(container), options.get("nodeAddress")?);
        Ok(Self { application, attempt, containers, node, names, patterns })
    }

    /// Adds the containers that `-am` names.
    pub fn add_masters(&mut self, session: &Session, words: &[String]) -> Result {
        let application_id = self.application;
        let mut attempts =
            session.call(GetApplicationAttempts { application_id })?.application_attempts;
        attempts.sort_by_key(|it| it.application_attempt_id);
        let masters = Vec::from_iter(attempts.iter().filter_map(|it| it.am_container_id));
        for word in words {
            let chosen = match word.parse::<usize>() {
                Ok(number @ 1..) => masters.get(number - 1..number).unwrap_or_default(),
                _ if word == "-1" => &masters[masters.len().saturating_sub(1)..],
                _ if word.eq_ignore_ascii_case("all") => &masters,
                _ => return misuse("-am takes ALL, -1 for the latest master, or a number from 1"),
            };
            if chosen.is_empty() {
                let count = masters.len();
                return Err(format!(
                    "-am {word}: {application_id} has had no such master ({count} so far)"
                )
                .into());
            }
            self.containers.extend(chosen);
        }
        Ok(())
    }

    pub fn wants_container(&self, id: ContainerId) -> bool {
        self.attempt.is_none_or(|attempt| attempt == id.app_attempt_id)
            && (self.containers.is_empty() || self.containers.contains(&id))
    }

    pub fn wants_file(&self, name: &str) -> bool {
        (self.names.is_empty() && self.patterns.is_empty())
            || self.names.iter().any(|it| it == name)
            || self.patterns.iter().any(|it| it.is_match(name).unwrap_or(false))
    }
}
