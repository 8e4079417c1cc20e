//! The commands, with Hadoop's output for those that Hadoop has.

use crate::proto::{Member, MonitorHealth, ServiceState, TransitionToStandby};
use crate::{Masters, Result};

/// One line or two for each command.
pub const USAGE: &str =
    "  -getAllServiceState                print the address and state of each master
  -getServiceState ID                print active or standby
  -checkHealth ID                    fail unless that master answers
  -transitionToActive ID             hand the lead over to that master
  -transitionToStandby ID            hand it over to any other
  -failover FROM TO                  hand it over to TO
  -listMembers                       print the group's members, and how far behind each is
  -refreshMembers                    add and remove members, until the group has those of this
                                     configuration; start the new ones first";

/// A handover goes through the group, so there is nothing to force or to fence.
const MOOT_FLAGS: [&str; 3] = ["forceactive", "forcemanual", "forcefence"];

/// Whether [`Masters::run`] takes a command that begins with this word.
pub fn is_command(word: &str) -> bool {
    let mut names = USAGE.lines().filter_map(|line| line.split_whitespace().next());
    word.starts_with('-') && names.any(|name| name == word)
}

impl Masters {
    /// Runs a command of [`USAGE`], and gives the lines to print. `None` if it is not one.
    pub async fn run(&self, args: &[&str]) -> Option<Result<Vec<String>>> {
        let is_moot =
            |arg: &&str| arg.starts_with('-') && MOOT_FLAGS.contains(&arg.trim_start_matches('-'));
        let args = Vec::from_iter(args.iter().copied().filter(|arg| !is_moot(arg)));
        let silently = |result: Result| result.map(|()| Vec::new());
        Some(match args[..] {
            ["-getAllServiceState"] => Ok(self.all_states().await),
            ["-getServiceState", name] => self.state(name).await.map(|state| vec![word(state)]),
            ["-checkHealth", name] => silently(self.check_health(name).await),
            ["-transitionToActive", name] => silently(self.activate(name).await),
            ["-transitionToStandby", name] => silently(self.stand_down(name).await),
            ["-failover", from, to] => self.fail_over(from, to).await,
            ["-listMembers"] => self.list().await.map(table),
            ["-refreshMembers"] => self.refresh().await.map(table),
            _ => return None,
        })
    }

    async fn all_states(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, client) in self.names.iter().zip(self.members.members()) {
            let state = self.state(name).await;
            let state = state.map_or_else(|error| format!("Failed to connect: {error}"), word);
            lines.push(format!("{:<50} {state:<10}", client.address()));
        }
        lines
    }

    async fn check_health(&self, name: &str) -> Result {
        let answer = self.member(name)?.call(&MonitorHealth {}).await;
        answer.map(drop).map_err(|error| format!("Health check failed: {error}").into())
    }

    async fn stand_down(&self, name: &str) -> Result {
        match self.state(name).await? {
            ServiceState::Active => {
                Ok(self.member(name)?.call(&TransitionToStandby {}).await.map(drop)?)
            }
            _ => Ok(()),
        }
    }

    async fn fail_over(&self, from: &str, to: &str) -> Result<Vec<String>> {
        self.member(from)?;
        self.activate(to).await.map_err(|error| format!("Failover failed: {error}"))?;
        Ok(vec![format!("Failover from {from} to {to} successful")])
    }
}

fn word(state: ServiceState) -> String {
    state.as_str_name().to_lowercase()
}

fn table(members: Vec<Member>) -> Vec<String> {
    let row = |name: &str, address: &str, state: &str, behind: &str| {
        format!("{name:<8} {address:<30} {state:<12} {behind}")
    };
    let rows = members.iter().enumerate().map(|(place, member)| {
        let state = match member.behind_entries {
            _ if place == 0 => "active",
            None => "unreachable",
            _ if member.is_joining() => "joining",
            _ => "standby",
        };
        let behind = member.behind_entries.map_or("-".into(), |entries| entries.to_string());
        row(&member.name, &member.address, state, &behind)
    });
    [row("ID", "ADDRESS", "STATE", "ENTRIES BEHIND")].into_iter().chain(rows).collect()
}
