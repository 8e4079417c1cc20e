//! One node's file: which records it has, and what a container's record holds.

use std::io::{self, Read, Seek, Write};

use super::tfile::{self, damaged};

const HEADERS: [&str; 3] = ["VERSION", "APPLICATION_ACL", "APPLICATION_OWNER"];

/// One log of one container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    /// The container's id.
    pub container: String,
    /// The file's name, such as `stderr`. It comes from the container, so do not trust it as a path.
    pub name: String,
    /// Its length.
    pub length_bytes: u64,
}

/// As Java's `writeUTF` gives it: 16 bits of length, and each UTF-16 unit encoded by itself.
fn utf(text: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let low = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    for unit in text.encode_utf16() {
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, low(unit)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, low(unit >> 6), low(unit)]),
        }
    }
    let length = u16::try_from(bytes.len()).or(Err(io::Error::other("a name is over 64 KiB")))?;
    Ok([&length.to_be_bytes()[..], &bytes].concat())
}

fn read_utf(input: &mut dyn Read) -> io::Result<String> {
    let mut bytes = vec![0; u16::from_be_bytes(tfile::array(input)?).into()];
    input.read_exact(&mut bytes)?;
    let unit = |bytes: &[u8]| {
        let first = bytes[0] & (0x7f >> bytes[0].leading_ones().min(7));
        bytes[1..].iter().fold(u16::from(first), |high, low| high << 6 | u16::from(low & 0x3f))
    };
    let units = bytes.chunk_by(|_, next| next & 0xc0 == 0x80).map(unit);
    Ok(String::from_utf16_lossy(&Vec::from_iter(units)))
}

/// Gives `visit` each log of a node's file, with its bytes. What it leaves of them is skipped.
pub fn read(
    file: impl Read + Seek + Send,
    mut visit: impl FnMut(&Log, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    tfile::read(file, |mut key, value| {
        let (container, mut first) = (read_utf(&mut key)?, [0]);
        while !HEADERS.contains(&&*container) && value.read(&mut first)? == 1 {
            let name = read_utf(&mut first.chain(&mut *value))?;
            let length_bytes =
                read_utf(value)?.parse().or(Err(damaged("a length is no number")))?;
            let mut bytes = value.take(length_bytes);
            visit(&Log { container: container.clone(), name, length_bytes }, &mut bytes)?;
            io::copy(&mut bytes, &mut io::sink())?;
            if bytes.limit() > 0 {
                return Err(damaged(format_args!("a log of {container} is cut short")));
            }
        }
        Ok(())
    })
}

/// Writes one node's file.
pub struct Writer<W>(tfile::Writer<W>);

impl<W: Write> Writer<W> {
    /// Starts the file of an application that `owner` submitted.
    pub fn new(out: W, owner: &str, compress: bool) -> io::Result<Self> {
        let mut file = tfile::Writer::new(out, compress)?;
        for (key, value) in HEADERS.into_iter().zip([&1_u32.to_be_bytes()[..], &[], &utf(owner)?]) {
            file.append(&utf(key)?, |out| out.write_all(value))?;
        }
        Ok(Self(file))
    }

    /// Adds a container's logs, each as a name, a length and the bytes.
    pub fn add<R: Read>(
        &mut self,
        container: &str,
        logs: impl IntoIterator<Item = io::Result<(String, u64, R)>>,
    ) -> io::Result<()> {
        self.0.append(&utf(container)?, |out| {
            for log in logs {
                let (name, length_bytes, bytes) = log?;
                out.write_all(&[utf(&name)?, utf(&length_bytes.to_string())?].concat())?;
                if io::copy(&mut bytes.take(length_bytes), out)? < length_bytes {
                    return Err(io::Error::other(format!("{name} shrank while it was copied")));
                }
            }
            Ok(())
        })
    }

    /// Ends the file, which cannot be read before.
    pub fn finish(self) -> io::Result<W> {
        self.0.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Logs = Vec<(String, String, Vec<u8>)>;

    fn all(file: &[u8]) -> io::Result<Logs> {
        let mut logs = Vec::new();
        read(io::Cursor::new(file), |log, input| {
            let mut bytes = Vec::new();
            input.read_to_end(&mut bytes)?;
            logs.push((log.container.clone(), log.name.clone(), bytes));
            Ok(())
        })?;
        Ok(logs)
    }

    fn file(logs: &Logs, compress: bool) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new(), "ada", compress).unwrap();
        for logs in logs.chunk_by(|a, b| a.0 == b.0) {
            let each = logs.iter().map(|log| Ok((log.1.clone(), log.2.len() as u64, &log.2[..])));
            writer.add(&logs[0].0, each).unwrap();
        }
        writer.finish().unwrap()
    }

    fn sample(long_bytes: usize) -> Logs {
        let long = Vec::from_iter((0..long_bytes).map(|at| (at % 251) as u8));
        [("c1", "stdout", long), ("c1", "stderr", vec![]), ("c2", "é\0€🐘", b"last".into())]
            .map(|(container, name, bytes)| (container.into(), name.into(), bytes))
            .into()
    }

    #[test]
    fn logs_come_back_and_unread_ones_are_skipped() {
        for compress in [false, true] {
            let (logs, mut lengths) = (sample(300_000), Vec::new());
            let file = file(&logs, compress);
            assert!(all(&file).unwrap() == logs);
            let list = |log: &Log, _: &mut dyn Read| {
                lengths.push(log.length_bytes);
                Ok(())
            };
            read(io::Cursor::new(file), list).unwrap();
            assert_eq!(lengths, [300_000, 0, 4]);
        }
    }

    /// Hadoop 3.5 wrote these, with chunks of 200 bytes.
    #[test]
    fn apaches_files_are_read() {
        let plain = include_bytes!("samples/apache-none.tfile");
        for file in [&plain[..], include_bytes!("samples/apache-gz.tfile")] {
            let expected = (1..=2).flat_map(|number| {
                let id = format!("container_7_0001_01_00000{number}");
                let lines = b"line\n".repeat(100 * number);
                [(id.clone(), "stderr".into(), vec![]), (id, "stdout".into(), lines)]
            });
            assert_eq!(all(file).unwrap(), Logs::from_iter(expected));
        }
    }

    #[test]
    fn a_cut_is_an_error_and_no_damage_panics() {
        for compress in [false, true] {
            let file = file(&sample(40), compress);
            for at in 0..file.len() {
                assert!(all(&file[..at]).is_err());
                for byte in [0, 1, 0x7f, 0x80, 0x87, 0xc0, 0xff] {
                    let _ = all(&[&file[..at], &[byte], &file[at + 1..]].concat());
                }
            }
        }
    }
}
