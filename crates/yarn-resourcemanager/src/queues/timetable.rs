//! Periods of the week in which queues have other shares.
//!
//! A period follows the clock on the wall of its zone, so it keeps its hours through summer time.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::read::Keys;

pub(super) const PREFIX: &str = "howdah.timetable.";
const DAY_MINUTES: u32 = 24 * 60;
const WEEK_MINUTES: u32 = 7 * DAY_MINUTES;
const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MAX_PERIODS: usize = 168;

/// Period 0 is the time that no other covers. The others count from 1.
#[derive(Clone, Debug)]
pub(crate) struct Timetable {
    zone: TimeZone,
    pub(super) periods: Vec<(String, Vec<Span>)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    /// Since the start of Monday.
    start_minutes: u32,
    length_minutes: u32,
}

pub(super) fn prefix(period: &str) -> String {
    format!("{PREFIX}{period}.")
}

impl Timetable {
    pub(super) fn read(keys: &Keys) -> Result<Self, String> {
        let list = |text: &str| {
            <Vec<String> as howdah_conf::Value>::parse(text).filter(|it| it.len() <= MAX_PERIODS)
        };
        let accepted = format!("up to {MAX_PERIODS} names");
        let names = keys.get(&format!("{PREFIX}periods"), &accepted, list)?.unwrap_or_default();
        let accepted = "a zone in this machine's tzdata, such as Europe/London";
        let zone = keys.get(&format!("{PREFIX}zone"), accepted, |name| TimeZone::get(name).ok())?;
        let zone = zone.or(names.is_empty().then_some(TimeZone::UTC));
        let zone = zone.ok_or_else(|| format!("set {PREFIX}zone to {accepted}"))?;
        let period = |name: String| {
            let (key, accepted) =
                (prefix(&name) + "when", "times such as Mon-Fri 09:00-17:00, Sat");
            let spans = keys.get(&key, accepted, times)?;
            Ok((name, spans.ok_or_else(|| format!("set {key} to {accepted}"))?))
        };
        Ok(Self { zone, periods: names.into_iter().map(period).collect::<Result<_, String>>()? })
    }

    /// Those that it has read.
    pub(super) fn keys(&self) -> impl Iterator<Item = String> {
        let times = self.periods.iter().map(|(name, _)| prefix(name) + "when");
        times.chain(["zone", "periods"].map(|name| format!("{PREFIX}{name}")))
    }

    pub fn name(&self, period: usize) -> Option<&str> {
        Some(&self.periods.get(period.checked_sub(1)?)?.0)
    }

    /// The first that covers this time.
    pub fn period_at(&self, millis_since_1970: i64) -> usize {
        let time = Timestamp::from_millisecond(millis_since_1970).unwrap_or_default();
        let time = self.zone.to_datetime(time);
        let day = time.weekday().to_monday_zero_offset() as u32;
        let minute = day * DAY_MINUTES + time.hour() as u32 * 60 + time.minute() as u32;
        let covers = |span: &Span| {
            (minute + WEEK_MINUTES - span.start_minutes) % WEEK_MINUTES < span.length_minutes
        };
        self.periods.iter().position(|(_, spans)| spans.iter().any(covers)).map_or(0, |at| at + 1)
    }
}

/// A list with commas. Days without hours take the hours of the next days that have some.
fn times(text: &str) -> Option<Vec<Span>> {
    let (mut all, mut hours) = (Vec::new(), "");
    for item in text.rsplit(',') {
        all.extend(match Vec::from_iter(item.split_whitespace())[..] {
            [days] if !days.contains(':') => spans(&format!("{days} {hours}"))?,
            [_, own] => {
                hours = own;
                spans(item)?
            }
            _ => spans(item)?,
        });
    }
    Some(all)
}

/// `Mon-Fri 22:00-06:00`, in which the days or the hours may be left out.
fn spans(text: &str) -> Option<Vec<Span>> {
    let (days, hours) = match Vec::from_iter(text.split_whitespace())[..] {
        [days, hours] => (days, hours),
        [hours] if hours.contains(':') => ("mon-sun", hours),
        [days] => (days, "00:00-24:00"),
        _ => return None,
    };
    let day = |name: &str| Some(DAYS.iter().position(|it| it.eq_ignore_ascii_case(name))? as u32);
    let minutes = |time: &str| {
        let (hour, minute) = time.split_once(':')?;
        let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
        Some(u32::from(hour) * 60 + u32::from(minute))
            .filter(|it| minute < 60 && *it <= DAY_MINUTES)
    };
    let ((first, last), (from, to)) =
        (days.split_once('-').unwrap_or((days, days)), hours.split_once('-')?);
    let (first, last, from, to) = (day(first)?, day(last)?, minutes(from)?, minutes(to)?);
    let length_minutes = if to > from { to - from } else { to + DAY_MINUTES - from };
    let span = |later| Span {
        start_minutes: ((first + later) * DAY_MINUTES + from) % WEEK_MINUTES,
        length_minutes,
    };
    Some((0..=(last + 7 - first) % 7).map(span).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_wrap_and_follow_summer_time() {
        let period = |name: &str, when| (name.into(), times(when).unwrap());
        let timetable = Timetable {
            zone: TimeZone::posix("GMT0BST,M3.5.0/1,M10.5.0").unwrap(),
            periods: vec![period("night", "Sat, Sun 22:00-06:00"), period("office", "09:00-17:00")],
        };
        let at = |time: &str| {
            timetable.name(timetable.period_at(time.parse::<Timestamp>().unwrap().as_millisecond()))
        };
        // The 4th of January 2027 is a Monday.
        assert_eq!([at("2027-01-04T05:59Z"), at("2027-01-04T06:00Z")], [Some("night"), None]);
        assert_eq!([at("2027-01-02T05:00Z"), at("2027-01-02T22:00Z")], [None, Some("night")]);
        assert_eq!([at("2027-01-05T08:30Z"), at("2027-07-06T08:30Z")], [None, Some("office")]);
    }
}
