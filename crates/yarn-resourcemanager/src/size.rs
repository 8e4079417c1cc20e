//! Amounts of every resource at once, and the names that they have on the wire.

use std::array;
use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

use howdah_yarn_protocol::proto::{NamedResource, Resource, ResourceType};

/// Memory, cores, and six named resources.
pub(crate) const KINDS: usize = 8;
/// No amount is larger, so that sums over a cluster cannot overflow.
pub(crate) const MOST: i64 = 1 << 40;

/// Memory in MiB, cores, and then each named resource in its own unit.
///
/// Its order is only for maps. [`Size::fits_in`] is the comparison that means something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub(crate) [i64; KINDS]);

impl Size {
    /// Nothing.
    pub const ZERO: Self = Self([0; KINDS]);
    pub(crate) const UNLIMITED: Self = Self([MOST; KINDS]);

    /// One with no named resources.
    pub fn new(memory_mib: i64, vcores: i64) -> Self {
        Self::ZERO.with(0, memory_mib).with(1, vcores)
    }

    /// Its memory.
    pub fn memory_mib(self) -> i64 {
        self.0[0]
    }

    /// Its cores.
    pub fn vcores(self) -> i64 {
        self.0[1]
    }

    pub(crate) fn with(mut self, kind: usize, amount: i64) -> Self {
        self.0[kind] = amount;
        self
    }

    /// Whether `room` has enough of every resource.
    pub fn fits_in(self, room: Self) -> bool {
        self.0.iter().zip(&room.0).all(|(wanted, there)| wanted <= there)
    }

    pub(crate) fn each(self, other: Self, pick: impl Fn(i64, i64) -> i64) -> Self {
        Self(array::from_fn(|kind| pick(self.0[kind], other.0[kind])))
    }

    /// What is left of it, and never less than nothing.
    pub(crate) fn less(self, other: Self) -> Self {
        self.each(other, |a, b| (a - b).max(0))
    }

    /// The largest fraction that it is of any resource in `whole`.
    pub(crate) fn share_of(self, whole: Self) -> f64 {
        let present = self.0.iter().zip(&whole.0).filter(|(_, whole)| **whole > 0);
        present.map(|(part, whole)| *part as f64 / *whole as f64).fold(0.0, f64::max)
    }

    /// A fraction of it. Rounding up lets a small queue on a small cluster have a core.
    pub(crate) fn part(self, fraction: f64) -> Self {
        Self(self.0.map(|amount| (amount as f64 * fraction - 1e-6).ceil() as i64))
    }
}

impl Add for Size {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.each(other, i64::wrapping_add)
    }
}

impl Sub for Size {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.each(other, i64::wrapping_sub)
    }
}

impl Mul<i64> for Size {
    type Output = Self;
    fn mul(self, times: i64) -> Self {
        match times {
            // Every grant and every end of a container has these.
            1 => self,
            -1 => Self(self.0.map(i64::wrapping_neg)),
            _ => Self(self.0.map(|amount| amount.saturating_mul(times))),
        }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Size {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// The name and unit of each resource, in the order of a [`Size`].
#[derive(Clone, Debug)]
pub(crate) struct Kinds(pub Vec<ResourceType>);

/// How many thousandths a unit is.
pub(crate) fn thousandths(unit: &str) -> Option<i128> {
    let decimal = ["m", "", "k", "M", "G", "T", "P"].iter().position(|it| *it == unit);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi"].iter().position(|it| *it == unit);
    (decimal.map(|power| 1000_i128.pow(power as u32)))
        .or(binary.map(|power| 1000 << (10 * (power + 1))))
}

impl Kinds {
    /// The amounts of the resources that are counted here. Others are left out.
    pub fn size_of(&self, resource: &Resource) -> Result<Size, String> {
        let mut size = Size::new(resource.memory, resource.virtual_cores.into());
        for named in &resource.resource_value_map {
            let Some(kind) = self.position(&named.key).filter(|kind| *kind >= 2) else { continue };
            let own = &self.0[kind].units;
            let given = named.units.as_ref().unwrap_or(own);
            let (from, to) = (thousandths(given).zip(thousandths(own)))
                .ok_or_else(|| format!("{given:?} is not a unit such as k, M, Mi or Gi"))?;
            let scaled = i128::from(named.value).saturating_mul(from);
            let amount = if scaled < 0 { -1 } else { (scaled - 1).div_euclid(to) + 1 };
            size.0[kind] = amount.try_into().unwrap_or(i64::MAX);
        }
        match size.0.iter().position(|amount| !(0..=MOST).contains(amount)) {
            Some(kind) => Err(format!("{} must be from 0 to {MOST}", self.0[kind].name)),
            None => Ok(size),
        }
    }

    /// A resource that is wanted, and not counted here.
    pub fn stranger<'a>(&self, resource: &'a Resource) -> Option<&'a str> {
        let mut wanted = resource.resource_value_map.iter().filter(|named| named.value != 0);
        wanted.find(|named| self.position(&named.key).is_none()).map(|named| named.key.as_str())
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|kind| kind.name == name)
    }

    pub fn resource(&self, size: Size) -> Resource {
        let named = |(kind, value): (&ResourceType, i64)| NamedResource {
            key: kind.name.clone(),
            value,
            units: Some(kind.units.clone()),
        };
        Resource {
            memory: size.memory_mib(),
            virtual_cores: size.vcores().try_into().unwrap_or(i32::MAX),
            resource_value_map: self.0.iter().zip(size.0).skip(2).map(named).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_converted_and_odd_amounts_refused() {
        let kind = |(name, units): (&str, &str)| ResourceType {
            name: name.into(),
            units: units.into(),
            r#type: 0,
        };
        let kinds = Kinds([("memory-mb", "Mi"), ("vcores", ""), ("disk", "Mi")].map(kind).into());
        let disk = |value, units: &str| {
            let named = NamedResource { key: "disk".into(), value, units: Some(units.into()) };
            let resource = Resource { resource_value_map: vec![named], ..Resource::new(1, 1) };
            kinds.size_of(&resource).map(|size| size.0[2]).ok()
        };
        assert_eq!([disk(2, "Gi"), disk(1, "k"), disk(0, "")], [Some(2048), Some(1), Some(0)]);
        assert_eq!([disk(-1, "m"), disk(i64::MAX, "Pi"), disk(1, "x")], [None; 3]);
    }
}
