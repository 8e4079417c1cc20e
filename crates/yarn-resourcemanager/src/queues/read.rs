//! From keys to a plan. Each refusal names the key, and what it should be.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use howdah_conf::{Configuration, Value};

use super::{Plan, Queue, QueueIx, ROOT, Share, Timetable, timetable};
use crate::Size;
use crate::size::MOST;

const PREFIX: &str = "yarn.scheduler.capacity.";
const LABELS: &str = "accessible-node-labels";
const MAX_QUEUES: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// To ignore these would put applications in other queues than the operator meant.
const UNSUPPORTED: [&str; 5] = [
    "queue-mappings",
    "mapping-rule-json",
    "mapping-rule-json-file",
    "auto-create-child-queue.enabled",
    "auto-queue-creation-v2.enabled",
];

type Result<T> = std::result::Result<T, String>;

pub(super) struct Keys {
    /// Those that have a value.
    values: BTreeMap<String, String>,
    /// Those of them that have been looked up.
    read: RefCell<BTreeSet<String>>,
}

impl Keys {
    /// `accepted` follows the word "expected".
    pub fn get<T>(
        &self,
        key: &str,
        accepted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.values.get(key) else { return Ok(None) };
        self.read.borrow_mut().insert(key.into());
        let refusal = || format!("bad value {text:?} for {key}: expected {accepted}");
        parse(text).map(Some).ok_or_else(refusal)
    }

    /// Of those that name a queue.
    fn ignored(&self) -> Vec<&str> {
        let (read, prefix) = (self.read.borrow(), key("root", ""));
        let of_queues = self.values.keys().filter(|key| key.starts_with(&prefix));
        of_queues.filter(|key| !read.contains(*key)).map(String::as_str).collect()
    }

    /// A key of one queue, or with no path, of them all.
    fn of<T: Value>(&self, path: &str, name: &str) -> Result<Option<T>> {
        self.get(&key(path, name), T::ACCEPTED, T::parse)
    }

    fn choice(&self, path: &str, name: &str, [no, yes]: [&str; 2]) -> Result<Option<bool>> {
        let parse = |text: &str| [no, yes].iter().position(|it| it.eq_ignore_ascii_case(text));
        Ok(self.get(&key(path, name), &format!("{no} or {yes}"), parse)?.map(|at| at == 1))
    }

    fn fraction(&self, path: &str, name: &str, whole: f64) -> Result<Option<f64>> {
        let parse = |text: &str| f64::parse(text).filter(|it| (0.0..=whole).contains(it));
        let number = self.get(&key(path, name), &format!("a number from 0 to {whole}"), parse)?;
        Ok(number.map(|number| number / whole))
    }
}

fn key(path: &str, name: &str) -> String {
    format!("{PREFIX}{path}{}{name}", if path.is_empty() { "" } else { "." })
}

impl Plan {
    /// With no keys there is one queue, `root.default`, which has everything.
    pub fn read(conf: &Configuration) -> Result<Self> {
        let entries = conf.entries().map_err(|error| error.to_string())?.into_iter();
        // A lone space is Hadoop's way to give a queue no labels.
        let is_set = |(key, value): &(String, String)| {
            !value.trim().is_empty() || value == " " && key.ends_with(LABELS)
        };
        let values = entries.filter(is_set).map(|(key, value)| (key, value.trim().into()));
        let keys = Keys { values: values.collect(), read: RefCell::default() };
        for (key, value) in keys.values.iter().filter(|(key, _)| key.starts_with(PREFIX)) {
            if UNSUPPORTED.iter().any(|name| key.ends_with(name)) && value != "false" {
                return Err(format!("Howdah does not support {key}; remove it, and name queues"));
            }
        }
        let mut plan = Self { queues: Vec::new(), timetable: Timetable::read(&keys)? };
        let above = Queue {
            is_fair: true,
            user_minimum: keys.fraction("", "minimum-user-limit-percent", 100.0)?.unwrap_or(1.0),
            master_share: keys.fraction("", "maximum-am-resource-percent", 1.0)?.unwrap_or(0.5),
            user_factor: keys.of("", "user-limit-factor")?.filter(|factor| *factor > 0.0),
            max_applications: keys.of("", "maximum-applications")?.unwrap_or(10_000),
            largest: Size::UNLIMITED,
            labels: vec!["*".into()],
            ..Queue::default()
        };
        plan.add(&keys, "root".into(), None, &above)?;
        plan.share_out(&keys)?;
        // Hadoop's own file has many that mean nothing here, so these are no error.
        let ignored = keys.ignored();
        if !ignored.is_empty() {
            tracing::warn!("these keys are ignored; are they misspelt? {}", ignored.join(", "));
        }
        Ok(plan)
    }

    /// What a queue does not set, it takes from `above`.
    fn add(
        &mut self,
        keys: &Keys,
        path: String,
        parent: Option<QueueIx>,
        above: &Queue,
    ) -> Result<()> {
        if self.queues.len() == MAX_QUEUES || path.split('.').count() > MAX_DEPTH {
            return Err(format!(
                "there may be {MAX_QUEUES} queues, {MAX_DEPTH} deep; remove {path}"
            ));
        }
        let (queue, ix) = (Queue { parent, ..read_queue(keys, &path, above)? }, self.queues.len());
        self.queues.push(queue.clone());
        let is_name = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let parse = |text: &str| {
            Vec::<String>::parse(text).filter(|names| {
                names.iter().all(is_name) && BTreeSet::from_iter(names).len() == names.len()
            })
        };
        let accepted = "different names, of letters, digits, - and _";
        let mut names = keys.get(&key(&path, "queues"), accepted, parse)?.unwrap_or_default();
        if ix == ROOT && names.is_empty() {
            names.push("default".into());
        }
        for name in names {
            let child = self.queues.len();
            self.queues[ix].children.push(child);
            self.add(keys, format!("{path}.{name}"), Some(ix), &queue)?;
        }
        Ok(())
    }

    fn share_out(&mut self, keys: &Keys) -> Result<()> {
        let label = |key: &String| {
            Some(key.split_once(&format!(".{LABELS}."))?.1.split_once('.')?.0.to_owned())
        };
        let labels =
            BTreeSet::from_iter(keys.values.keys().filter_map(label).chain([String::new()]));
        let mut known = BTreeSet::from_iter(self.timetable.keys());
        for period in 0..=self.timetable.periods.len() {
            self.queues.iter_mut().for_each(|queue| queue.shares.push(BTreeMap::new()));
            let prefix = self.timetable.name(period).map(timetable::prefix);
            for label in &labels {
                let part =
                    if label.is_empty() { String::new() } else { format!("{LABELS}.{label}.") };
                let mut key_of = |path: &str, name: &str| {
                    let timed =
                        prefix.as_ref().map(|prefix| format!("{prefix}{path}.{part}{name}"));
                    known.extend(timed.clone());
                    let timed = timed.filter(|key| keys.values.contains_key(key));
                    timed.unwrap_or_else(|| key(path, &format!("{part}{name}")))
                };
                self.share_label(keys, period, label, &mut key_of).map_err(|cause| {
                    let during = self.timetable.name(period);
                    during.map_or_default(|name| format!("in the period {name}, ")) + &cause
                })?;
            }
        }
        let mut timed = keys.values.keys().filter(|key| key.starts_with(timetable::PREFIX));
        timed.find(|key| !known.contains(*key)).map_or(Ok(()), |key| {
            Err(format!(
                "{key} means nothing; a period that is listed may set `when`, \
                 and the capacity and maximum-capacity of a queue by its full path"
            ))
        })
    }

    fn share_label(
        &mut self,
        keys: &Keys,
        period: usize,
        label: &str,
        key_of: &mut impl FnMut(&str, &str) -> String,
    ) -> Result<()> {
        let percent =
            |text: &str| Some(f64::parse(text)? / 100.0).filter(|it| (0.0..=1.0).contains(it));
        let maximum = |key: &str| {
            let parse =
                |text: &str| if f64::parse(text)? == -1.0 { Some(1.0) } else { percent(text) };
            keys.get(key, "a percentage from 0 to 100", parse).map(|it| it.unwrap_or(1.0))
        };
        let ceiling = maximum(&key_of("root", "maximum-capacity"))?;
        let root =
            Share { capacity: 1.0, maximum: ceiling, guarantee: ceiling, ceiling, weight: None };
        self.queues[ROOT].shares[period].insert(label.into(), root);
        for ix in 0..self.queues.len() {
            let (children, mut given) = (self.queues[ix].children.clone(), Vec::new());
            for &child in &children {
                let parse = |text: &str| match text.strip_suffix('w') {
                    Some(weight) => f64::parse(weight).filter(|it| *it >= 0.0).map(|it| (it, true)),
                    None => percent(text).map(|it| (it, false)),
                };
                let key = key_of(&self.queues[child].path, "capacity");
                let capacity = keys.get(&key, "a percentage, or a weight such as 2w", parse)?;
                let is_alone = children.len() == 1 && label.is_empty();
                given.push(capacity.unwrap_or((if is_alone { 1.0 } else { 0.0 }, false)));
            }
            let (path, above) =
                (self.queues[ix].path.clone(), self.queues[ix].share(period, label));
            let sum: f64 = given.iter().map(|(amount, _)| amount).sum();
            let weighs = given.iter().any(|(_, is_weight)| *is_weight);
            if weighs && given.iter().any(|(amount, is_weight)| !is_weight && *amount > 0.0) {
                return Err(format!("the queues in {path} mix weights and percentages; use one"));
            }
            let may_be_none = children.is_empty() || !label.is_empty() || above.capacity == 0.0;
            if !(weighs || (sum - 1.0).abs() < 0.001 || sum == 0.0 && may_be_none) {
                let of = if label.is_empty() { String::new() } else { format!(" for {label}") };
                let sum = (sum * 1e4).round() / 100.0;
                return Err(format!(
                    "the capacities{of} of the queues in {path} add up to {sum}; make that 100"
                ));
            }
            for (child, (amount, _)) in children.into_iter().zip(given) {
                let capacity = if sum > 0.0 { amount / sum } else { 0.0 };
                let maximum = maximum(&key_of(&self.queues[child].path, "maximum-capacity"))?;
                let ceiling = above.ceiling * maximum;
                let (guarantee, weight) =
                    ((above.guarantee * capacity).min(ceiling), weighs.then_some(amount));
                let share = Share { capacity, maximum, guarantee, ceiling, weight };
                self.queues[child].shares[period].insert(label.into(), share);
            }
        }
        Ok(())
    }
}

fn read_queue(keys: &Keys, path: &str, above: &Queue) -> Result<Queue> {
    let limit = |name, inherited| -> Result<Option<i64>> {
        let own = keys.of::<i64>(path, name)?;
        Ok(own.map_or(inherited, |it| (it > 0).then_some(it.min(MOST))))
    };
    let largest = |name, kind: usize| {
        limit(name, Some(above.largest.0[kind])).map(|it| it.unwrap_or(above.largest.0[kind]))
    };
    let parallel = keys.of::<u32>(path, "max-parallel-apps")?;
    let usual_parallel = keys.of::<u32>("", "max-parallel-apps")?;
    let is_stopped = keys.choice(path, "state", ["RUNNING", "STOPPED"])?.unwrap_or(false);
    // Of a parent, Hadoop's key also names orders of queues. We have one: the least served first.
    let order = keys.of::<String>(path, "ordering-policy")?;
    let is_fair = match order.is_some_and(|order| order.ends_with("utilization")) {
        true => None,
        false => keys.choice(path, "ordering-policy", ["fifo", "fair"])?,
    };
    let priority = keys.of::<u32>(path, "default-application-priority")?;
    let queue = Queue {
        path: path.into(),
        is_stopped: is_stopped || above.is_stopped,
        is_fair: is_fair.unwrap_or(above.is_fair),
        is_protected: keys.of(path, "disable_preemption")?.unwrap_or(above.is_protected),
        is_protected_within: (keys.of(path, "intra-queue-preemption.disable_preemption")?)
            .unwrap_or(above.is_protected_within),
        user_minimum: (keys.fraction(path, "minimum-user-limit-percent", 100.0)?)
            .unwrap_or(above.user_minimum),
        user_factor: (keys.of::<f64>(path, "user-limit-factor")?)
            .map_or(above.user_factor, |factor| (factor > 0.0).then_some(factor)),
        master_share: (keys.fraction(path, "maximum-am-resource-percent", 1.0)?)
            .unwrap_or(above.master_share),
        max_applications: keys.of(path, "maximum-applications")?.unwrap_or(above.max_applications),
        max_parallel: parallel.or(usual_parallel).map_or(i32::MAX.into(), i64::from),
        largest: (above.largest)
            .with(0, largest("maximum-allocation-mb", 0)?)
            .with(1, largest("maximum-allocation-vcores", 1)?),
        labels: keys.of(path, LABELS)?.unwrap_or_else(|| above.labels.clone()),
        default_label: (keys.of(path, "default-node-label-expression")?)
            .unwrap_or_else(|| above.default_label.clone()),
        default_priority: priority
            .map_or(above.default_priority, |it| it.min(i32::MAX as u32) as i32),
        max_lifetime_seconds: limit("maximum-application-lifetime", above.max_lifetime_seconds)?,
        default_lifetime_seconds: limit(
            "default-application-lifetime",
            above.default_lifetime_seconds,
        )?,
        ..Queue::default()
    };
    if !queue.may_use(&queue.default_label) {
        let label = &queue.default_label;
        return Err(format!(
            "{path} has the default label {label}; add it to {}",
            key(path, LABELS)
        ));
    }
    Ok(queue)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &str) -> Result<Plan> {
        let mut conf = Configuration::new();
        for (key, value) in pairs.split(';').filter_map(|pair| pair.trim().split_once('=')) {
            let prefix = if key.starts_with("howdah") { "" } else { PREFIX };
            conf.set(&format!("{prefix}{key}"), value);
        }
        Plan::read(&conf)
    }

    #[test]
    fn shares_multiply_down_the_tree() {
        let plan = read(
            "root.queues=a,b; root.a.capacity=1w; root.b.capacity=3w; root.b.maximum-capacity=80;
             root.b.queues=a,c; root.b.a.capacity=50; root.b.c.capacity=50;
             root.b.c.maximum-capacity=50; root.b.ordering-policy=fifo",
        )
        .unwrap();
        let queue = &plan.queues[plan.leaf("c").unwrap()];
        let share = queue.share(0, "");
        assert_eq!((share.guarantee, share.ceiling, queue.is_fair), (0.375, 0.4, false));
        assert!(plan.leaf("a").is_err() && plan.leaf("b").is_err() && plan.leaf("root.a").is_ok());
    }

    #[test]
    fn a_mangled_file_causes_no_panic() {
        let sample = "root.queues=a,b; root.a.capacity=1w; root.b.capacity=3w; root.b.queues=c,d;
            root.b.c.capacity=12.5; root.b.d.capacity=87.5; root.b.maximum-capacity=80;
            root.a.user-limit-factor=2; root.a.minimum-user-limit-percent=25; maximum-applications=9;
            root.a.maximum-application-lifetime=60; root.a.maximum-allocation-mb=2048;
            root.a.accessible-node-labels=x; root.a.accessible-node-labels.x.capacity=100;
            root.a.acl_submit_applications=ada staff; root.a.default-application-priority=1;
            howdah.timetable.zone=UTC; howdah.timetable.periods=n;
            howdah.timetable.n.when=Mon-Fri 22:00-06:30, Sun; howdah.timetable.n.root.a.capacity=2w";
        howdah_mangle::fuzz_text(sample, |pairs| {
            read(pairs).map(|plan| plan.timetable.period_at(1_800_000_000_000)).is_ok()
        });
    }

    #[test]
    fn a_bad_file_says_what_is_wrong() {
        let night = "howdah.timetable.zone=UTC; howdah.timetable.periods=n; howdah.timetable.n";
        for (pairs, words) in [
            ("root.queues=a,b; root.a.capacity=60; root.b.capacity=30", "add up to 90"),
            ("root.queues=a,a", "different names"),
            ("root.default.capacity=[memory=1024]", "a weight such as 2w"),
            ("root.default.ordering-policy=lifo", "fifo or fair"),
            ("queue-mappings=u:a:b", "does not support"),
            ("howdah.timetable.periods=n", "howdah.timetable.zone"),
            (&format!("{night}.when=Mon 25:00-26:00"), "Mon-Fri 09:00-17:00"),
            (&format!("{night}.when=Mon; {night}.root.x.capacity=1"), "means nothing"),
            (&format!("{night}.when=Mon; {night}.root.default.capacity=1"), "in the period n"),
        ] {
            let refusal = read(pairs).unwrap_err();
            assert!(refusal.contains(words), "{refusal}");
        }
    }
}
