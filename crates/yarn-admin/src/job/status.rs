//! `mapred job -status` and `-counter`.

use howdah_yarn_protocol::proto::*;

use super::source::{Job, Source, state_name, state_of};
use crate::Result;
use crate::screen::one_line;
use crate::session::Session;
use crate::text::percent;

/// The groups that Hadoop prints first.
const OWN_GROUPS: [&str; 3] = [
    "org.apache.hadoop.mapreduce.FileSystemCounter",
    "org.apache.hadoop.mapreduce.JobCounter",
    "org.apache.hadoop.mapreduce.TaskCounter",
];
/// The order in which it prints their counters, which Apache's servers do not keep.
const ORDER: &str = "BYTES_READ BYTES_WRITTEN READ_OPS LARGE_READ_OPS WRITE_OPS BYTES_READ_EC \
    NUM_FAILED_MAPS NUM_FAILED_REDUCES NUM_KILLED_MAPS NUM_KILLED_REDUCES TOTAL_LAUNCHED_MAPS \
    TOTAL_LAUNCHED_REDUCES OTHER_LOCAL_MAPS DATA_LOCAL_MAPS RACK_LOCAL_MAPS SLOTS_MILLIS_MAPS \
    SLOTS_MILLIS_REDUCES TOTAL_LAUNCHED_UBERTASKS NUM_UBER_SUBMAPS NUM_UBER_SUBREDUCES \
    NUM_FAILED_UBERTASKS MILLIS_MAPS MILLIS_REDUCES VCORES_MILLIS_MAPS VCORES_MILLIS_REDUCES \
    MB_MILLIS_MAPS MB_MILLIS_REDUCES \
    MAP_INPUT_RECORDS MAP_OUTPUT_RECORDS MAP_SKIPPED_RECORDS MAP_OUTPUT_BYTES \
    MAP_OUTPUT_MATERIALIZED_BYTES SPLIT_RAW_BYTES COMBINE_INPUT_RECORDS COMBINE_OUTPUT_RECORDS \
    REDUCE_INPUT_GROUPS REDUCE_SHUFFLE_BYTES REDUCE_INPUT_RECORDS REDUCE_OUTPUT_RECORDS \
    REDUCE_SKIPPED_GROUPS REDUCE_SKIPPED_RECORDS SPILLED_RECORDS SHUFFLED_MAPS FAILED_SHUFFLE \
    MERGED_MAP_OUTPUTS GC_TIME_MILLIS CPU_MILLISECONDS PHYSICAL_MEMORY_BYTES VIRTUAL_MEMORY_BYTES \
    COMMITTED_HEAP_BYTES";

pub(super) fn status(session: &mut Session, job: &Job) -> Result {
    let job_id = job.id;
    let url = job.application.as_ref().map_or("", |it| &it.tracking_url);
    if let (Source::Nobody(reason), Some(it)) = (&job.source, &job.application) {
        let state = state_of(it);
        let done = if state == "SUCCEEDED" { "1.0" } else { "N/A" };
        let failure = if ["FAILED", "KILLED"].contains(&state) { &it.diagnostics } else { " " };
        head(session, job_id, ["N/A", url, "N/A", "N/A", "N/A", done, done, state], failure)?;
        session
            .screen
            .say(format_args!("Progress: {}\nCounters not available.", percent(it.progress)))?;
        session.screen.complain(format_args!("job: {}", job.unavailable(reason)));
        return Ok(());
    }
    let Some(it) = job.call(session, GetJobReport { job_id })?.job_report else {
        return Err(job.unavailable("the history server has no file of it").into());
    };
    let count = |kind: TaskType| {
        let reply = job.call(session, GetTaskReports { job_id, task_type: kind.into() });
        reply.map_or("N/A".into(), |reply| reply.task_reports.len().to_string())
    };
    let (maps, reduces) = (count(TaskType::Map), count(TaskType::Reduce));
    let mut groups = groups(session, job)?;
    let state = state_name(it.job_state());
    #[rustfmt::skip]
    head(session, job_id, [
        &it.job_file, if it.tracking_url.is_empty() { url } else { &it.tracking_url },
        &it.is_uber.to_string(), &maps, &reduces,
        &format!("{:?}", it.map_progress), &format!("{:?}", it.reduce_progress), state,
    ], if state == "FAILED" { &it.diagnostics } else { " " })?;

    groups.sort_by_cached_key(|group| (!OWN_GROUPS.contains(&&*group.name), group.name.clone()));
    let count = groups.iter().map(|it| it.counters.len()).sum::<usize>();
    let mut lines = vec![format!("Counters: {count}")];
    for CounterGroup { name, display_name, counters } in &mut groups {
        counters.sort_by_cached_key(|counter| place(name, &counter.value.name));
        lines.push(format!("\t{}", one_line(display_name)));
        let counters = counters.iter().map(|entry| &entry.value);
        lines.extend(counters.map(|it| format!("\t\t{}={}", one_line(&it.display_name), it.value)));
    }
    session.screen.say(lines.join("\n"))
}

fn head(session: &mut Session, id: JobId, values: [&str; 8], failure: &str) -> Result {
    let [file, url, is_uber, maps, reduces, mapped, reduced, state] = values.map(one_line);
    session.screen.say(format_args!(
        "\nJob: {id}\nJob File: {file}\nJob Tracking URL : {url}\nUber job : {is_uber}\n\
         Number of maps: {maps}\nNumber of reduces: {reduces}\n\
         map() completion: {mapped}\nreduce() completion: {reduced}\n\
         Job state: {state}\nretired: false\nreason for failure: {failure}"
    ))
}

/// A file system's counters are named after its scheme, and go by that first.
fn place(group: &str, name: &str) -> (String, usize, String) {
    let (scheme, name) =
        name.split_once('_').filter(|_| group == OWN_GROUPS[0]).unwrap_or(("", name));
    let rank = ORDER.split(' ').position(|it| it == name).filter(|_| OWN_GROUPS.contains(&group));
    (scheme.into(), rank.unwrap_or(usize::MAX), name.into())
}

fn groups(session: &Session, job: &Job) -> Result<Vec<CounterGroup>> {
    let counters = job.call(session, GetCounters { job_id: job.id })?.counters.unwrap_or_default();
    Ok(counters.counter_groups.into_iter().map(|entry| entry.value).collect())
}

/// A counter that was never raised is 0.
pub(super) fn counter(session: &mut Session, job: &Job, group: &str, name: &str) -> Result {
    let group = match group {
        "FileSystemCounters" => OWN_GROUPS[0],
        "org.apache.hadoop.mapred.JobInProgress$Counter" => OWN_GROUPS[1],
        "org.apache.hadoop.mapred.Task$Counter" => OWN_GROUPS[2],
        group => group,
    };
    let groups = groups(session, job)?.into_iter().filter(|it| it.name == group);
    let found = groups.flat_map(|it| it.counters).find(|it| it.value.name == name);
    session.screen.say(found.map_or(0, |it| it.value.value))
}
