//! `yarn queue`.

use howdah_yarn_protocol::proto::QueueReport;

use crate::options::{ONE, Options};
use crate::screen::one_line;
use crate::session::Session;
use crate::text::{bare, decimal, joined, label};
use crate::{Result, Screen};

pub(crate) const USAGE: &str = "\
usage: yarn queue OPTION
  -status QUEUE  describe a queue
  -list QUEUE    list its children
  -list all      list every queue";

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    let options = Options::parse(args, &[("status", ONE), ("list", ONE)])?;
    let action = options.action(&[("status", &[]), ("list", &[])])?;
    let name: String = options.need(action)?;
    let is_all = action == "list" && name.eq_ignore_ascii_case("all");
    let queue = session.queue(if is_all { "root" } else { &name })?;
    let screen = &mut session.screen;
    match queue {
        None => {
            screen.refuse(format!("Cannot get queue from RM by queueName = {name}, please check."))
        }
        Some(queue) if action == "list" => list(screen, &queue, is_all).map(|()| 0),
        Some(queue) => status(screen, &queue).map(|()| 0),
    }
}

fn share(fraction: f32) -> String {
    decimal(fraction * 100.0) + "%"
}

fn status(screen: &mut Screen, it: &QueueReport) -> Result {
    screen.say("Queue Information : ")?;
    if let Some(scheduler) = &it.scheduler_type {
        screen.say(format_args!("Scheduler Name : {scheduler}"))?;
    }
    screen.say(format_args!("Queue Name : {}\nQueue Path : {}", it.queue_name, it.queue_path))?;
    screen.fields(&[
        ("State", &bare(it.state().as_str_name())),
        ("Capacity", &share(it.capacity)),
        ("Current Capacity", &share(it.current_capacity)),
        ("Maximum Capacity", &share(it.maximum_capacity)),
        ("Weight", &decimal(it.weight)),
        ("Maximum Parallel Apps", &it.max_parallel_apps),
        ("Default Node Label expression", &label(Some(it.default_node_label_expression()))),
        ("Accessible Node Labels", &it.accessible_node_labels.join(",")),
    ])?;
    let switches = [
        ("Preemption", it.preemption_disabled),
        ("Intra-queue Preemption", it.intra_queue_preemption_disabled),
    ];
    for (name, is_disabled) in switches {
        if let Some(is_disabled) = is_disabled {
            screen.fields(&[(name, &if is_disabled { "disabled" } else { "enabled" })])?;
        }
    }
    Ok(())
}

fn list(screen: &mut Screen, parent: &QueueReport, is_deep: bool) -> Result {
    #[rustfmt::skip]
    let names = [
        "Queue Name", "Queue Path", "State", "Capacity", "Current Capacity", "Maximum Capacity",
        "Weight", "Maximum Parallel Apps",
    ].map(String::from);
    let (mut rows, mut waiting) = (Vec::new(), Vec::from_iter(parent.child_queues.iter().rev()));
    while let Some(it) = waiting.pop() {
        waiting.extend(it.child_queues.iter().rev().filter(|_| is_deep));
        rows.push([
            one_line(&it.queue_name),
            one_line(&it.queue_path),
            bare(it.state().as_str_name()).into(),
            share(it.capacity),
            share(it.current_capacity),
            share(it.maximum_capacity),
            decimal(it.weight),
            it.max_parallel_apps.to_string(),
        ]);
    }
    let widths: [usize; 8] = std::array::from_fn(|at| {
        2 + rows.iter().fold(names[at].len(), |widest, row| widest.max(row[at].chars().count()))
    });
    let line = |row: &[String; 8]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| centred(cell, width));
        format!("|{}|", joined(cells, "|"))
    };
    let rule = format!("+{}+", joined(widths.map(|width| "-".repeat(width)), "+"));
    let (title, inner) = (format!("{} queues were found", rows.len()), rule.len() - 2);
    screen.say(format_args!("+{}+\n|{}|", "-".repeat(inner), centred(&title, inner)))?;
    screen.say(format_args!("{rule}\n{}\n{rule}", line(&names)))?;
    rows.iter().try_for_each(|row| screen.say(line(row)))?;
    if rows.is_empty() { Ok(()) } else { screen.say(rule) }
}

/// `format!` panics at a width past 65,535, and a server chooses this one.
fn centred(text: &str, width: usize) -> String {
    let spare = width.saturating_sub(text.chars().count());
    [&" ".repeat(spare / 2), text, &" ".repeat(spare - spare / 2)].concat()
}
