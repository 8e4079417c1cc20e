//! How a log is shown, by a node's web port and by `yarn logs` alike.

use std::ops::Range;

use super::Log;

/// A time as Hadoop prints it: `Thu Jan 07 03:42:29 +0000 2027`.
pub fn format_time(since_1970_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(since_1970_ms).map_or("N/A".into(), |time| {
        time.to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%a %b %d %H:%M:%S %z %Y")
            .to_string()
    })
}

/// The lines before a log's bytes. `kind` is `LOCAL` or `AGGREGATED`.
pub fn heading(log: &Log, node: &str, kind: &str, modified_ms: i64) -> String {
    let title = format!("Container: {} on {node}", log.container);
    format!(
        "{title}\nLogAggregationType: {kind}\n{}\nLogType:{}\nLogLastModifiedTime:{}\n\
         LogLength:{}\nLogContents:\n",
        "=".repeat(title.len()),
        log.name,
        format_time(modified_ms),
        log.length_bytes
    )
}

/// The first `size` bytes of a log, or the last ones if `size` is negative.
pub fn part(length_bytes: u64, size: i64) -> Range<u64> {
    let bytes = size.unsigned_abs().min(length_bytes);
    if size < 0 { length_bytes - bytes..length_bytes } else { 0..bytes }
}
