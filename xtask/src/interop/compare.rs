//! Finding and describing the first difference between two results.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::output;

pub fn same_bytes(what: &str, expected: &[u8], actual: &[u8]) -> Result<()> {
    if expected == actual {
        return Ok(());
    }
    let offset = expected.iter().zip(actual).take_while(|(a, b)| a == b).count();
    let common = &expected[..offset];
    let line = 1 + common.iter().filter(|&&byte| byte == b'\n').count();
    let line_start = common.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let start = line_start.max(offset.saturating_sub(60));
    let show = |bytes: &[u8]| match output::lines(&bytes[start..]).next() {
        Some(line) => format!("\"{}\"", line[..line.len().min(120)].escape_ascii()),
        None => "the end".into(),
    };
    bail!(
        "{what} differs at line {line}, byte {offset}\n  expected {}\n  found    {}",
        show(expected),
        show(actual)
    )
}

pub fn fails_with<T>(result: Result<T>, words: &str) -> Result<()> {
    let Err(error) = result else { bail!("it succeeded, but should have failed with {words:?}") };
    ensure!(format!("{error:#}").contains(words), "expected {words:?} in the error: {error:#}");
    Ok(())
}

/// Compares the files that hold records, in two jobs' output folders.
pub fn same_parts(expected: &Path, found: &Path) -> Result<()> {
    ensure!(found.join("_SUCCESS").exists(), "there is no _SUCCESS");
    let (expected, found) = (output::parts(expected)?, output::parts(found)?);
    ensure!(expected.len() == found.len(), "expected {expected:?}, found {found:?}");
    expected
        .iter()
        .zip(&found)
        .try_for_each(|(a, b)| same_bytes(&output::name(b), &fs::read(a)?, &fs::read(b)?))
}

/// The value of the last `name=value` line for a counter; one that is not printed is 0.
pub fn counter(log: &str, name: &str) -> u64 {
    let value = |line: &str| line.trim().strip_prefix(name)?.strip_prefix('=')?.parse().ok();
    log.lines().rev().find_map(value).unwrap_or(0)
}

/// Compares the counters that do not depend on how a job was split, spilled or combined.
pub fn same_counters(hadoop_log: &str, howdah_log: &str, user_counters: &[&str]) -> Result<()> {
    ensure!(hadoop_log.contains("Map input records="), "Hadoop printed no counters");
    let mut names = vec![
        "Map input records",
        "Map output records",
        "Reduce input groups",
        "Reduce output records",
    ];
    if counter(hadoop_log, "Combine input records") == 0 {
        names.push("Reduce input records");
    }
    for name in names.iter().chain(user_counters) {
        let (expected, actual) = (counter(hadoop_log, name), counter(howdah_log, name));
        ensure!(expected == actual, "counter {name}: expected {expected}, found {actual}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_differing_line_is_shown() {
        let error = same_bytes("part", b"a\nb\xff\n", b"a\n").unwrap_err().to_string();
        assert_eq!(
            error,
            "part differs at line 2, byte 2\n  expected \"b\\xff\\n\"\n  found    the end"
        );
    }

    #[test]
    fn a_wrong_or_missing_counter_fails() {
        let hadoop = "\t\tMap input records=3\n";
        assert!(same_counters(hadoop, "Map input records=3\n", &[]).is_ok());
        assert!(same_counters(hadoop, "Map input records=4\n", &[]).is_err());
        assert!(same_counters(hadoop, "", &[]).is_err());
    }
}
