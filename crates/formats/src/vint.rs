//! Hadoop's variable-length integers (`VIntWritable`, `VLongWritable`, the length of a `Text`).
//!
//! A value from -112 to 127 is its own byte. Any other is a byte that gives the
//! sign and width, then one to eight big-endian bytes, inverted if negative.

use std::io::{self, ErrorKind};

/// Appends `value` in its shortest form.
#[inline]
pub fn write(value: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&value) {
        out.push(value as u8);
    } else {
        write_wide(value, out);
    }
}

fn write_wide(value: i64, out: &mut Vec<u8>) {
    let (magnitude, base) = if value < 0 { (!value, -120) } else { (value, -112) };
    let width = 8 - magnitude.leading_zeros() as usize / 8;
    // Copying a constant length and cutting it back avoids a call to memcpy.
    let mut bytes = [(base - width as i8) as u8; 9];
    bytes[1..].copy_from_slice(&(magnitude << (64 - 8 * width)).to_be_bytes());
    let end = out.len() + 1 + width;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// Reads one value and advances `input` past it.
#[inline]
pub fn read(input: &mut &[u8]) -> io::Result<i64> {
    let (&first, rest) = input.split_first().ok_or_else(cut_short)?;
    if first as i8 >= -112 {
        *input = rest;
        return Ok(i64::from(first as i8));
    }
    let (digits, rest) = rest.split_at_checked(length(first) - 1).ok_or_else(cut_short)?;
    *input = rest;
    let magnitude = digits.iter().fold(0, |value, &digit| value << 8 | i64::from(digit));
    Ok(if (first as i8) < -120 { !magnitude } else { magnitude })
}

/// The length in bytes of the encoded value that starts with `first`.
#[inline]
pub fn length(first: u8) -> usize {
    match first as i8 {
        -112.. => 1,
        first @ -120.. => (-111 - first) as usize,
        first => (-119 - first) as usize,
    }
}

/// Appends bytes after their length, as a `Text` is written.
pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// Reads what [`write_bytes`] wrote, and advances `input` past it.
pub fn read_bytes<'a>(input: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let length = usize::try_from(read(input)?).unwrap_or(usize::MAX);
    let short = || io::Error::new(ErrorKind::UnexpectedEof, "the data ends inside a string");
    input.split_off(..length).ok_or_else(short)
}

#[cold]
fn cut_short() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the data ends inside a variable-length integer")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(value: i64) -> Vec<u8> {
        let mut out = Vec::new();
        write(value, &mut out);
        out
    }

    #[test]
    fn encodes_as_hadoop_does() {
        assert_eq!(encode(127), [0x7f]);
        assert_eq!(encode(-112), [0x90]);
        assert_eq!(encode(128), [0x8f, 0x80]);
        assert_eq!(encode(-113), [0x87, 0x70]);
        assert_eq!(encode(256), [0x8e, 1, 0]);
        assert_eq!(encode(i64::MIN), [0x80, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]);
    }

    #[test]
    fn round_trips_and_refuses_every_prefix() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let value = rng.i64(..) >> rng.u32(..64);
            let bytes = encode(value);
            assert_eq!(length(bytes[0]), bytes.len());
            let mut input = &bytes[..];
            assert_eq!(read(&mut input).unwrap(), value);
            assert!(input.is_empty());
            for cut in 0..bytes.len() {
                assert_eq!(read(&mut &bytes[..cut]).unwrap_err().kind(), ErrorKind::UnexpectedEof);
            }
        }
    }
}
