//! Options as Hadoop's commands take them: in any order, each a word after one dash or two.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::Result;

/// A command line that makes no sense. The usage is printed after it.
#[derive(Debug)]
pub(crate) struct Misuse(String);

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

pub(crate) fn misuse<T>(reason: impl ToString) -> Result<T> {
    Err(Misuse(reason.to_string()).into())
}

/// How many values follow an option.
pub(crate) type Arity = RangeInclusive<usize>;
pub(crate) const NONE: Arity = 0..=0;
pub(crate) const ONE: Arity = 1..=1;
pub(crate) const MANY: Arity = 1..=usize::MAX;

pub(crate) struct Options<'a>(BTreeMap<&'static str, Vec<&'a str>>);

impl<'a> Options<'a> {
    pub fn parse(args: &[&'a str], known: &[(&'static str, Arity)]) -> Result<Self> {
        let mut given = BTreeMap::<_, Vec<_>>::new();
        for words in args.chunk_by(|_, next| !is_option(next)) {
            let word = words[0];
            if !is_option(word) {
                return misuse(format_args!("{word} follows no option"));
            }
            let name = word.trim_start_matches('-');
            let (name, joined) = name.split_once('=').map_or((name, None), |(a, b)| (a, Some(b)));
            let Some((name, arity)) = known.iter().find(|it| it.0.eq_ignore_ascii_case(name))
            else {
                return misuse(format_args!("{word} is unknown, or not supported"));
            };
            let values = given.entry(*name).or_default();
            values.extend(joined.iter().chain(&words[1..]));
            if let Some(extra) = values.get(*arity.end()) {
                return misuse(format_args!("{extra} is one value too many for -{name}"));
            }
            if values.len() < *arity.start() {
                return misuse(format_args!("-{name} lacks a value"));
            }
        }
        Ok(Self(given))
    }

    /// Which of `actions` is asked for. Each comes with the only options that may go with it.
    pub fn action(&self, actions: &[(&'static str, &[&str])]) -> Result<&'static str> {
        let Some((action, others)) = actions.iter().find(|(action, _)| self.has(action)) else {
            return misuse("say what to do");
        };
        match self.0.keys().find(|name| *name != action && !others.contains(name)) {
            Some(other) => misuse(format_args!("-{other} does not go with -{action}")),
            None => Ok(action),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn values(&self, name: &str) -> &[&'a str] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The values, which commas also divide.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.values(name).iter().flat_map(|value| value.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    pub fn get<T: FromStr<Err: fmt::Display>>(&self, name: &str) -> Result<Option<T>> {
        self.values(name).first().map(|value| parse(name, value)).transpose()
    }

    pub fn need<T: FromStr<Err: fmt::Display>>(&self, name: &str) -> Result<T> {
        self.get(name)?.map_or_else(|| misuse(format_args!("-{name} is missing")), Ok)
    }
}

/// Reads a value of the option `name`.
pub(crate) fn parse<T: FromStr<Err: fmt::Display>>(name: &str, value: &str) -> Result<T> {
    value.parse().or_else(|error| misuse(format_args!("cannot use -{name} {value}: {error}")))
}

/// A negative number is a value.
fn is_option(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}
