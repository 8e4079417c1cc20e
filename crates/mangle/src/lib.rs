//! Fuzzing for tests: a parser must take its sample, and survive any change to it.
//!
//! ```
//! howdah_mangle::fuzz_text("127.0.0.1", |text| text.parse::<std::net::IpAddr>().is_ok());
//! ```

use fastrand::Rng;

/// The numbers that are most often mishandled.
const NUMBERS: [&str; 12] = [
    "0",
    "-1",
    "65536",
    "2147483647",
    "-2147483648",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "99999999999999999999",
    "1e308",
    "NaN",
];
const PIECES: [&[u8]; 8] = [
    b"",
    b"\0",
    b"\xff\xff\xff\xff",
    b"\x88\x7f\xff\xff",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"-",
    b"\"",
    "é".as_bytes(),
];

/// A copy of `sample` with a few changes.
pub fn mangle(random: &mut Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.u8(1..4) {
        let mut start = random.usize(..=bytes.len());
        let mut end = bytes.len().min(start + random.usize(..4));
        let piece = match random.u8(..6) {
            0 => vec![random.u8(..)],
            // What follows stays in its place.
            1 => Vec::from_iter((start..end).map(|_| [0, 1, 0x7f, 0xff][random.usize(..4)])),
            2 => sample.iter().copied().skip(random.usize(..=sample.len())).take(64).collect(),
            3 | 4 => {
                start += bytes[start..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                start -= bytes[..start].iter().rev().take_while(|it| it.is_ascii_digit()).count();
                end = start + bytes[start..].iter().take_while(|it| it.is_ascii_digit()).count();
                NUMBERS[random.usize(..NUMBERS.len())].into()
            }
            _ => PIECES[random.usize(..PIECES.len())].into(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

/// Gives `parse`, which tells whether it takes the bytes, the sample and then changed copies.
/// `HOWDAH_FUZZ_TIMES` in the environment multiplies their number.
pub fn fuzz(sample: impl AsRef<[u8]>, mut parse: impl FnMut(&[u8]) -> bool) {
    let (sample, mut random) = (sample.as_ref(), Rng::with_seed(1));
    assert!(parse(sample), "the sample is refused: {}", sample.escape_ascii());
    let times = std::env::var("HOWDAH_FUZZ_TIMES").map_or(1, |it| it.parse().expect("a number"));
    let is_refused = |_: &u64| {
        let trial = Trial(mangle(&mut random, sample));
        !parse(&trial.0)
    };
    assert!((0..2000 * times).filter(is_refused).count() > 0, "no change is refused");
}

/// The same, for a parser of text.
pub fn fuzz_text(sample: &str, mut parse: impl FnMut(&str) -> bool) {
    fuzz(sample, |bytes| parse(&String::from_utf8_lossy(bytes)));
}

/// Shows the input that caused a panic.
struct Trial(Vec<u8>);

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the input was {}", self.0.escape_ascii());
        }
    }
}

#[test]
#[should_panic = "out of range"]
fn a_planted_trust_in_a_length_is_caught() {
    fuzz(b"\x03abc", |bytes| bytes.first().is_some_and(|&len| bytes[1..][..len.into()] == *b"abc"));
}
