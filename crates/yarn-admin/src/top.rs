//! `yarn top`: the cluster's use, and the applications that make it.

use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::sync::mpsc;
use std::time::Duration;

use howdah_yarn_protocol::proto::*;
use howdah_yarn_protocol::{Port, manager_addresses};

use crate::options::{MANY, ONE, Options};
use crate::screen::one_line;
use crate::session::Session;
use crate::text::{joined, now_ms, time};
use crate::{Result, web};

pub(crate) const USAGE: &str = "\
usage: yarn top [OPTIONS]
  -queues QUEUE,...  only the applications in these queues
  -users USER,...    only those of these users
  -types TYPE,...    only those of these types
  -delay SECONDS     between frames (3)
  -cols N, -rows N   the size of a frame (that of the terminal)
On a terminal, type a letter and Enter: q quits, and c, v, m, p and i sort by
containers, cores, memory, progress and time. Elsewhere, it prints one frame.";

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    #[rustfmt::skip]
    let options = Options::parse(args, &[
        ("queues", MANY), ("users", MANY), ("types", MANY), ("delay", ONE), ("cols", ONE), ("rows", ONE),
    ])?;
    let delay = Duration::from_secs(options.get("delay")?.map_or(3, NonZeroU32::get).into());
    let (columns, rows) = (options.get::<usize>("cols")?, options.get::<usize>("rows")?);
    let cut = |lines: Vec<String>, columns: usize, rows: usize| {
        let cut = |line: &String| String::from_iter(one_line(line).chars().take(columns));
        Vec::from_iter(lines.iter().take(rows).map(cut))
    };
    let started_ms = started_ms(session)?;
    if !session.screen.is_terminal {
        let lines = frame(session, &options, started_ms, 'c')?;
        let lines = cut(lines, columns.unwrap_or(usize::MAX), rows.unwrap_or(usize::MAX));
        return session.screen.say(lines.join("\n")).map(|()| 0);
    }
    // This sender outlives the thread's, so that the end of input is only silence.
    let ((sender, keys), mut order) = (mpsc::sync_channel(1), 'c');
    if std::io::stdin().is_terminal() {
        let sender = sender.clone();
        std::thread::Builder::new().spawn(move || {
            let mut lines = std::io::stdin().lines().map_while(|line| line.ok());
            lines.try_for_each(|line| sender.send(line.trim().chars().next()))
        })?;
    }
    loop {
        let (height, width) = console::Term::stdout().size();
        let (columns, rows) = (columns.unwrap_or(width.into()), rows.unwrap_or(height.into()));
        // Neither the last column nor the last row is used, so nothing wraps or scrolls.
        let lines = frame(session, &options, started_ms, order)?;
        let lines = cut(lines, columns.saturating_sub(1), rows.saturating_sub(2));
        write!(session.screen.out, "\x1b[H{}\x1b[K\n\x1b[J", lines.join("\x1b[K\n"))?;
        session.screen.out.flush()?;
        match keys.recv_timeout(delay) {
            Ok(Some('q')) => return Ok(0),
            Ok(Some(key)) => order = key,
            _ => {}
        }
    }
}

/// Only the web port tells it, and the rest is of use without it.
fn started_ms(session: &Session) -> Result<Option<i64>> {
    Ok(manager_addresses(session.conf, Port::Web)?.iter().find_map(|address| {
        web::json(session, address, "/ws/v1/cluster/info").ok()?["clusterInfo"]["startedOn"]
            .as_i64()
    }))
}

fn frame(
    session: &Session,
    options: &Options,
    started_ms: Option<i64>,
    order: char,
) -> Result<Vec<String>> {
    let (now_ms, queues) = (now_ms(), options.list("queues"));
    let mut lines = summary(session, &queues, now_ms, started_ms)?;
    let application_states =
        vec![ApplicationState::Accepted.into(), ApplicationState::Running.into()];
    let (users, application_types) = (options.list("users"), options.list("types"));
    let request = GetApplications {
        queues,
        users,
        application_types,
        application_states,
        ..Default::default()
    };
    let mut reports = session.call(request)?.applications;
    reports.sort_by_key(|it| {
        let used = &it.app_resource_usage;
        let size = match order {
            'v' => used.used_resources.virtual_cores.into(),
            'm' => used.used_resources.memory,
            'p' => (it.progress * 1e6) as i64,
            'i' => now_ms.saturating_sub(it.start_time),
            _ => used.num_used_containers.into(),
        };
        (std::cmp::Reverse(size), it.application_id)
    });
    #[rustfmt::skip]
    lines.extend([String::new(), row([
        "APPLICATIONID", "USER", "TYPE", "QUEUE", "PRIOR", "#CONT", "#RCONT", "VCORES", "RVCORES",
        "MEM", "RMEM", "VCORESECS", "MEMSECS", "%PROGR", "TIME", "NAME",
    ].map(String::from))]);
    for it in reports {
        let (usage, (days, hours, minutes)) = (it.app_resource_usage, age(now_ms, it.start_time));
        lines.push(row([
            it.application_id.to_string(),
            it.user,
            it.application_type.to_lowercase(),
            it.queue,
            it.priority.priority.to_string(),
            usage.num_used_containers.to_string(),
            usage.num_reserved_containers.to_string(),
            usage.used_resources.virtual_cores.to_string(),
            usage.reserved_resources.virtual_cores.to_string(),
            format!("{}G", usage.used_resources.memory / 1024),
            format!("{}G", usage.reserved_resources.memory / 1024),
            usage.vcore_seconds.to_string(),
            (usage.memory_seconds / 1024).to_string(),
            format!("{:.2}", it.progress * 100.0),
            format!("{days:02}:{hours:02}:{minutes:02}"),
            it.name,
        ]));
    }
    Ok(lines)
}

fn row(mut cells: [String; 16]) -> String {
    cells[1] = format!("{:<10}", cells[1]);
    let widths = [31, 10, 10, 10, 5, 7, 7, 7, 7, 7, 7, 10, 10, 6, 10, 0];
    joined(cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")), " ")
}

/// In days, hours and minutes.
fn age(now_ms: i64, start_ms: i64) -> (i64, i64, i64) {
    let minutes = now_ms.saturating_sub(start_ms).max(0) / 60_000;
    (minutes / (24 * 60), minutes / 60 % 24, minutes % 60)
}

fn summary(
    session: &Session,
    names: &[String],
    now_ms: i64,
    started_ms: Option<i64>,
) -> Result<Vec<String>> {
    let root = ["root".to_owned()];
    let (names, mut queues) = (if names.is_empty() { &root } else { names }, Vec::new());
    for name in names {
        let unknown = || format!("there is no queue {name}; see `yarn queue -list all`");
        queues.push(session.queue(name)?.ok_or_else(unknown)?.queue_statistics);
    }
    let sum = |of: fn(&QueueStatistics) -> i64| queues.iter().map(of).fold(0, i64::saturating_add);
    let nodes = session.call(GetClusterMetrics {})?.cluster_metrics;
    let (days, hours, minutes) = age(now_ms, started_ms.unwrap_or(now_ms));
    Ok(vec![
        format!(
            "YARN top - {}, up {days}d, {hours}:{minutes}, {} active users, queue(s): {}",
            time(now_ms, "%T"),
            sum(|it| it.num_active_users),
            names.join(",")
        ),
        format!(
            "NodeManager(s): {} total, {} active, {} unhealthy, {} decommissioning, \
             {} decommissioned, {} lost, {} rebooted, {} shutdown",
            nodes.num_node_managers,
            nodes.num_active_nms,
            nodes.num_unhealthy_nms,
            nodes.num_decommissioning_nms,
            nodes.num_decommissioned_nms,
            nodes.num_lost_nms,
            nodes.num_rebooted_nms,
            nodes.num_shutdown_nms
        ),
        format!(
            "Queue(s) Applications: {} running, {} submitted, {} pending, {} completed, \
             {} killed, {} failed",
            sum(|it| it.num_apps_running),
            sum(|it| it.num_apps_submitted),
            sum(|it| it.num_apps_pending),
            sum(|it| it.num_apps_completed),
            sum(|it| it.num_apps_killed),
            sum(|it| it.num_apps_failed)
        ),
        format!(
            "Queue(s) Mem(GB): {} available, {} allocated, {} pending, {} reserved",
            sum(|it| it.available_memory_mb) / 1024,
            sum(|it| it.allocated_memory_mb) / 1024,
            sum(|it| it.pending_memory_mb) / 1024,
            sum(|it| it.reserved_memory_mb) / 1024
        ),
        format!(
            "Queue(s) VCores: {} available, {} allocated, {} pending, {} reserved",
            sum(|it| it.available_vcores),
            sum(|it| it.allocated_vcores),
            sum(|it| it.pending_vcores),
            sum(|it| it.reserved_vcores)
        ),
        format!(
            "Queue(s) Containers: {} allocated, {} pending, {} reserved",
            sum(|it| it.allocated_containers),
            sum(|it| it.pending_containers),
            sum(|it| it.reserved_containers)
        ),
    ])
}
