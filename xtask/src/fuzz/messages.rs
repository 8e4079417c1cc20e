//! Random messages that are well formed, so that they get past the decoder to the code behind it.
//!
//! Most values are ones that the servers have given or taken, so that calls find real files,
//! blocks, sessions and applications. The rest are those that are most often mishandled.

use std::collections::BTreeMap;

use protox::prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value,
};

const MAX_DEPTH: usize = 6;
const KEPT_VALUES: usize = 8;
const NUMBERS: [u64; 18] = [
    0,
    0,
    1,
    1,
    2,
    3,
    5,
    7,
    0o755,
    512,
    1024,
    1 << 20,
    (1 << 31) - 1,
    1 << 31,
    (1 << 32) - 1,
    (1 << 63) - 1,
    1 << 63,
    u64::MAX,
];
const PATHS: [&str; 10] =
    ["/", "/a", "/a/b", "/a/b/c", "/a/words", "/a/empty", "/new", "/a/new", "/other", "/words"];
const TEXTS: [&str; 16] = [
    "",
    "a",
    "default",
    "root.default",
    "*",
    "localhost",
    "127.0.0.1:1",
    "/default-rack",
    "//",
    "/a/../b",
    "/.reserved/.inodes/16386",
    "é\u{1F418}",
    "a\0b",
    "-1",
    "memory-mb",
    "root",
];

pub struct Messages {
    pub random: fastrand::Rng,
    /// By the name of a field, or of a message's type.
    seen: BTreeMap<String, Vec<Value>>,
}

fn key(field: &FieldDescriptor) -> String {
    match field.kind() {
        Kind::Message(message) => message.full_name().into(),
        _ => field.name().into(),
    }
}

impl Messages {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), seen: BTreeMap::new() }
    }

    pub fn remember(&mut self, message: &DynamicMessage) {
        for (field, value) in message.fields() {
            for value in value.as_list().unwrap_or(std::slice::from_ref(value)) {
                value.as_message().inspect(|inner| self.remember(inner));
                self.keep(key(&field), value.clone());
            }
        }
        self.keep(message.descriptor().full_name().into(), Value::Message(message.clone()));
    }

    fn keep(&mut self, key: String, value: Value) {
        let kept = self.seen.entry(key).or_default();
        if !kept.contains(&value) {
            kept.push(value);
        }
        if kept.len() > KEPT_VALUES {
            kept.swap_remove(self.random.usize(..KEPT_VALUES));
        }
    }

    fn recall(&mut self, key: &str) -> Option<Value> {
        let kept = self.seen.get(key).filter(|_| self.random.u8(..4) != 0)?;
        self.random.choice(kept).cloned()
    }

    /// A new one, or a known one with a few changes.
    pub fn any(&mut self, kind: &MessageDescriptor, depth: usize) -> DynamicMessage {
        let known = self.recall(kind.full_name()).and_then(|known| known.as_message().cloned());
        let is_new = known.is_none();
        let mut message = known.unwrap_or_else(|| DynamicMessage::new(kind.clone()));
        for field in kind.fields() {
            let changes = match is_new {
                true => field.is_required() || self.random.bool(),
                false => self.random.usize(..=kind.fields().len()) == 0,
            };
            if changes && depth < MAX_DEPTH {
                let value = match field.is_list() {
                    true => Value::List(
                        (0..self.random.u8(..4)).map(|_| self.value(&field, depth)).collect(),
                    ),
                    false => self.value(&field, depth),
                };
                // Fields of one name may differ in type.
                let _ = message.try_set_field(&field, value);
            }
        }
        message
    }

    fn value(&mut self, field: &FieldDescriptor, depth: usize) -> Value {
        let number = NUMBERS[self.random.usize(..NUMBERS.len())];
        let is_path = ["src", "dst", "path", "trg", "filename"]
            .iter()
            .any(|name| field.name().starts_with(name));
        let texts = if is_path && self.random.u8(..8) != 0 { &PATHS[..] } else { &TEXTS };
        let text = texts[self.random.usize(..texts.len())];
        let new = match field.kind() {
            Kind::Message(kind) => return Value::Message(self.any(&kind, depth + 1)),
            Kind::Enum(kind) => {
                let numbers = Vec::from_iter(kind.values().map(|value| value.number()));
                Value::EnumNumber(
                    self.random.choice(numbers).filter(|_| number < u64::MAX).unwrap_or(99),
                )
            }
            Kind::Bool => return Value::Bool(self.random.bool()),
            Kind::String if is_path => return Value::String(text.into()),
            Kind::String => Value::String(text.into()),
            Kind::Bytes => Value::Bytes(text.as_bytes().into()),
            Kind::Float => Value::F32(f32::from_bits(number as u32)),
            Kind::Double => Value::F64(f64::from_bits(number)),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(number as i32),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(number as i64),
            Kind::Uint32 | Kind::Fixed32 => Value::U32(number as u32),
            Kind::Uint64 | Kind::Fixed64 => Value::U64(number),
        };
        self.recall(field.name()).unwrap_or(new)
    }
}
