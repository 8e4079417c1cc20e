//! Values as Java prints them.

use std::fmt::Display;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// The name of a state, without the prefix that it has only on the wire.
pub(crate) fn bare(wire_name: &'static str) -> &'static str {
    let mut prefixes = ["APP_ATTEMPT_", "APP_", "C_", "LOG_", "NS_", "Q_", "TACE_"].into_iter();
    prefixes.find_map(|prefix| wire_name.strip_prefix(prefix)).unwrap_or(wire_name)
}

/// Every value of an enumeration whose numbers start at 1.
pub(crate) fn all<T: TryFrom<i32>>() -> Vec<T> {
    (1..).map_while(|number| T::try_from(number).ok()).collect()
}

pub(crate) fn or_na(value: Option<impl Display>) -> String {
    value.map_or("N/A".into(), |value| value.to_string())
}

/// A node label. The empty one stands for the nodes that have none.
pub(crate) fn label(expression: Option<&str>) -> &str {
    match expression.map(str::trim) {
        None => "<Not set>",
        Some("") => "<DEFAULT_PARTITION>",
        Some(label) => label,
    }
}

pub(crate) fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

/// A fraction with at most two decimals, as `12.5%`.
pub(crate) fn percent(fraction: f32) -> String {
    let digits = format!("{:.2}", f64::from(fraction) * 100.0);
    format!("{}%", digits.trim_end_matches('0').trim_end_matches('.'))
}

/// Two decimals, and nothing before the point of a number below one.
pub(crate) fn decimal(number: f32) -> String {
    let digits = format!("{number:.2}");
    digits.strip_prefix('0').unwrap_or(&digits).into()
}

pub(crate) fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

/// A time since 1970 in this machine's zone, by a pattern of `strftime`.
pub(crate) fn time(ms: i64, pattern: &str) -> String {
    match Timestamp::from_millisecond(ms) {
        Ok(time) => time.to_zoned_datetime(TimeZone::system()).strftime(pattern).to_string(),
        Err(_) => ms.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_in_java() {
        assert_eq!(
            [0.0, 0.1, 0.125, 1.0 / 3.0, 1.0].map(percent),
            ["0%", "10%", "12.5%", "33.33%", "100%"]
        );
        assert_eq!([0.0, 0.5, 100.0, -1.0].map(decimal), [".00", ".50", "100.00", "-1.00"]);
    }
}
