//! The events of a `.jhist` file.
//!
//! The first line is `Avro-Binary` or `Avro-Json`, and the second is the schema. Records follow,
//! with no blocks or checksums. Both forms are read as JSON and looked at by field name, so a
//! file of another version of Hadoop reads as far as its fields go.

use std::io::{self, BufRead, Read};
use std::str::FromStr;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use serde_json::Value as Json;

/// Hadoop's is 8 KB.
const MAX_SCHEMA_BYTES: u64 = 128 << 10;
const MAX_EVENT_BYTES: u64 = 8 << 20;
/// What the decoder may allocate on the word of the lengths in one event.
const MAX_DECODED_BYTES: usize = 32 << 20;

/// A value in an event. One that is absent, or of another type, reads as empty or zero.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a>(&'a Json);

impl<'a> Field<'a> {
    pub fn get(self, name: &str) -> Self {
        let value = &self.0[name];
        // In JSON, a union is an object whose one key is the type of its branch.
        let only = value.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
        let branch = only.filter(|(key, _)| *key == "string" || key.contains('.'));
        Self(branch.map_or(value, |(_, inner)| inner))
    }

    pub fn text(self, name: &str) -> &'a str {
        self.get(name).0.as_str().unwrap_or_default()
    }

    pub fn number<T: TryFrom<i64> + Default>(self, name: &str) -> T {
        self.get(name).0.as_i64().and_then(|number| number.try_into().ok()).unwrap_or_default()
    }

    pub fn is_true(self, name: &str) -> bool {
        self.get(name).0 == true
    }

    pub fn list(self, name: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.get(name).0.as_array().into_iter().flatten().map(Self)
    }

    pub fn id<T: FromStr>(self, name: &str) -> io::Result<T> {
        self.text(name).parse().map_err(|_| damaged(format!("an event's {name} is not an id")))
    }
}

/// Gives `each` the type and the body of every event.
pub(crate) fn read(
    mut input: impl BufRead,
    mut each: impl FnMut(&str, Field) -> io::Result<()>,
) -> io::Result<()> {
    let mut give = |event: Json| each(Field(&event).text("type"), Field(&event).get("event"));
    let is_binary = match line(&mut input, 32)?.trim_ascii() {
        b"Avro-Binary" => true,
        b"Avro-Json" => false,
        _ => return Err(damaged("it starts with neither Avro-Binary nor Avro-Json")),
    };
    let schema = line(&mut input, MAX_SCHEMA_BYTES)?;
    if !is_binary {
        while !input.fill_buf()?.is_empty() {
            let line = line(&mut input, MAX_EVENT_BYTES)?;
            if !line.trim_ascii().is_empty() {
                give(serde_json::from_slice(&line).map_err(damaged)?)?;
            }
        }
        return Ok(());
    }
    apache_avro::util::max_allocation_bytes(MAX_DECODED_BYTES);
    let schema = Schema::parse_str(str::from_utf8(&schema).map_err(damaged)?).map_err(damaged)?;
    let reader = GenericDatumReader::builder(&schema).build().map_err(damaged)?;
    while !input.fill_buf()?.is_empty() {
        let mut event = input.by_ref().take(MAX_EVENT_BYTES);
        let value = reader.read_value(&mut event).map_err(damaged)?;
        if event.limit() == MAX_EVENT_BYTES {
            return Err(damaged("by its schema, an event has no bytes"));
        }
        give(value.try_into().map_err(damaged)?)?;
    }
    Ok(())
}

fn line(input: &mut impl BufRead, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    if input.take(max_bytes).read_until(b'\n', &mut line)? as u64 == max_bytes {
        return Err(damaged(format!("a line is longer than {max_bytes} bytes")));
    }
    Ok(line)
}

/// A parser's message may quote any amount of the file, so it is cut short.
pub(crate) fn damaged(cause: impl ToString) -> io::Error {
    let cause = String::from_iter(cause.to_string().chars().take(200));
    io::Error::new(io::ErrorKind::InvalidData, format!("the file is damaged: {cause}"))
}
