//! Hadoop's TFile, unsorted: keys with values of any length.
//!
//! The file is magic, blocks of records, three blocks that describe those, a list of the three,
//! and a trailer that points to the list. A record is a key after its length, and a value in
//! chunks. A chunk's length is negative unless it is the last.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use howdah_formats::codec::Codec;

const MAGIC: [u8; 16] = 0xd111d368_91b5d7b6_39df4140_92bae150_u128.to_be_bytes();
const VERSION: [u8; 4] = [0, 1, 0, 0];
const TRAILER_BYTES: i64 = 28;
const BLOCK_LIST: &str = "data:BCFile.index";
const MAX_KEY_BYTES: u64 = 64 << 10;
const MAX_BLOCKS: u64 = 1 << 22;
const CHUNK_BYTES: usize = 64 << 10;

pub(super) fn damaged(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it is not a sound TFile of logs: {what}"))
}

/// Bytes after the first, what is added to the first, and the bound on the rest of the number.
const SHORT_FORMS: [(usize, i64, i64); 3] = [(1, -52, 20), (2, -88, 16), (3, -112, 8)];

/// TFile has a form of its own for numbers.
fn put_number(number: i64, out: &mut Vec<u8>) {
    if (-32..128).contains(&number) {
        return out.push(number as u8);
    }
    let top = |bytes: usize| number >> (8 * bytes);
    let short =
        SHORT_FORMS.iter().find(|&&(bytes, _, bound)| (-bound..bound).contains(&top(bytes)));
    let (first, bytes) =
        short.map(|&(bytes, bias, _)| (top(bytes) + bias, bytes)).unwrap_or_else(|| {
            let bytes =
                (4..8).find(|bytes| matches!(number >> (8 * bytes - 1), 0 | -1)).unwrap_or(8);
            (bytes as i64 - 129, bytes)
        });
    out.push(first as u8);
    out.extend(&number.to_be_bytes()[8 - bytes..]);
}

pub(super) fn array<const N: usize>(input: &mut (impl Read + ?Sized)) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn number(input: &mut impl Read) -> io::Result<i64> {
    let mut byte = || array(input).map(|[byte]| byte);
    let first = i64::from(byte()?.cast_signed());
    let short = SHORT_FORMS.iter().find(|&&(_, bias, bound)| first >= bias - bound);
    let (top, bytes) = match (first, short) {
        (-32.., _) => (first, 0),
        (_, Some(&(bytes, bias, _))) => (first - bias, bytes),
        (-125.., None) => (byte()?.cast_signed().into(), (first + 128) as usize),
        _ => return Err(damaged("a number has an unknown form")),
    };
    (0..bytes).try_fold(top, |high, _| Ok(high << 8 | i64::from(byte()?)))
}

fn count(input: &mut impl Read, most: u64) -> io::Result<u64> {
    let count = u64::try_from(number(input)?).ok().filter(|count| *count <= most);
    count.ok_or_else(|| damaged("a length is out of range"))
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_number(bytes.len() as i64, out);
    out.extend(bytes);
}

fn bytes(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count(input, MAX_KEY_BYTES)? as usize];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// A block's offset, its stored length and its length before compression.
#[derive(Clone, Copy)]
struct Region([u64; 3]);

impl Region {
    fn put(self, out: &mut Vec<u8>) {
        self.0.into_iter().for_each(|number| put_number(number.cast_signed(), out));
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut next = || count(input, u64::MAX);
        Ok(Self([next()?, next()?, next()?]))
    }

    fn open<'a>(
        self,
        file: &'a mut (impl Read + Seek + Send),
        compression: &[u8],
    ) -> io::Result<impl BufRead + 'a> {
        file.seek(SeekFrom::Start(self.0[0]))?;
        let stored = file.take(self.0[1]);
        let raw: Box<dyn Read + Send> = match compression {
            b"none" => Box::new(stored),
            b"gz" => Codec::Deflate.reader(stored)?,
            other => {
                let other = other.escape_ascii();
                let reason = format!("it is compressed with {other}; Howdah reads none and gz");
                return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
            }
        };
        Ok(BufReader::with_capacity(CHUNK_BYTES, raw))
    }
}

/// Gives `visit` each key and value. What it leaves of a value is skipped.
pub(super) fn read(
    mut file: impl Read + Seek + Send,
    mut visit: impl FnMut(&[u8], &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    if file.seek(SeekFrom::End(0))? < TRAILER_BYTES as u64 {
        return Err(damaged("it is too short"));
    }
    file.seek(SeekFrom::End(-TRAILER_BYTES))?;
    let trailer: [u8; TRAILER_BYTES as usize] = array(&mut file)?;
    if trailer[12..] != MAGIC || trailer[8..10] != VERSION[..2] {
        return Err(damaged("it does not end as version 1 does"));
    }
    file.seek(SeekFrom::Start(u64::from_be_bytes(array(&mut &trailer[..])?)))?;
    let (list, mut found) = (&mut BufReader::new(&mut file), None);
    for _ in 0..count(list, MAX_BLOCKS)? {
        let (name, compression, region) = (bytes(list)?, bytes(list)?, Region::read(list)?);
        if name == BLOCK_LIST.as_bytes() {
            found = Some((compression, region));
        }
    }
    let (compression, region) = found.ok_or_else(|| damaged("it has no list of blocks"))?;
    let (compression, blocks) = {
        let list = &mut region.open(&mut file, &compression)?;
        let compression = bytes(list)?;
        let blocks = (0..count(list, MAX_BLOCKS)?).map(|_| Region::read(list));
        (compression, blocks.collect::<io::Result<Vec<_>>>()?)
    };
    for region in blocks {
        let block = &mut region.open(&mut file, &compression)?;
        while !block.fill_buf()?.is_empty() {
            let key = bytes(block)?;
            let mut value = Value { block: &mut *block, left_bytes: 0, is_last: false };
            visit(&key, &mut value)?;
            io::copy(&mut value, &mut io::sink())?;
        }
    }
    Ok(())
}

struct Value<R> {
    block: R,
    left_bytes: u64,
    is_last: bool,
}

impl<R: Read> Read for Value<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.left_bytes == 0 && !self.is_last {
            let length = number(&mut self.block)?;
            (self.left_bytes, self.is_last) = (length.unsigned_abs(), length >= 0);
        }
        let read = (&mut self.block).take(self.left_bytes).read(out)?;
        if read == 0 && self.left_bytes > 0 && !out.is_empty() {
            return Err(damaged("a block ends within a value"));
        }
        self.left_bytes -= read as u64;
        Ok(read)
    }
}

struct Counted<W> {
    out: W,
    bytes: u64,
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|written| self.bytes += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes each write a chunk that is not the last.
struct Chunks<W>(W);

impl<W: Write> Write for Chunks<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (chunk, mut length) = (&bytes[..bytes.len().min(CHUNK_BYTES)], Vec::new());
        if !chunk.is_empty() {
            put_number(-(chunk.len() as i64), &mut length);
        }
        self.0.write_all(&length)?;
        self.0.write_all(chunk).map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes each record as a block of its own.
pub(super) struct Writer<W> {
    file: Counted<W>,
    compress: bool,
    records: Vec<(Vec<u8>, Region)>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, compress: bool) -> io::Result<Self> {
        let mut file = Counted { out, bytes: 0 };
        file.write_all(&MAGIC)?;
        Ok(Self { file, compress, records: Vec::new() })
    }

    pub fn append(
        &mut self,
        key: &[u8],
        value: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut stored_key = Vec::new();
        put_bytes(key, &mut stored_key);
        let record = |out: &mut dyn Write| {
            let mut block = Counted { out, bytes: 0 };
            block.write_all(&stored_key)?;
            let mut chunks = BufWriter::with_capacity(CHUNK_BYTES, Chunks(&mut block));
            value(&mut chunks)?;
            chunks.into_inner()?.0.write_all(&[0])?;
            io::Result::Ok(block.bytes)
        };
        let start = self.file.bytes;
        let raw_bytes = if self.compress {
            let mut compressor = Codec::Deflate.writer(&mut self.file, 1)?;
            let raw_bytes = record(&mut compressor)?;
            compressor.finish().map(|_| raw_bytes)?
        } else {
            record(&mut self.file)?
        };
        self.records.push((stored_key, Region([start, self.file.bytes - start, raw_bytes])));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        let (mut blocks, mut index, mut meta) = (Vec::new(), Vec::new(), VERSION.to_vec());
        put_bytes(if self.compress { b"gz" } else { b"none" }, &mut blocks);
        put_number(self.records.len() as i64, &mut blocks);
        // The index has the first key, and then each block's last key and count of records.
        put_bytes(self.records.first().map_or(&[], |(key, _)| key), &mut index);
        for (key, region) in &self.records {
            region.put(&mut blocks);
            put_bytes(&[&key[..], &[1]].concat(), &mut index);
        }
        put_number(self.records.len() as i64, &mut meta);
        // No comparator: the keys are not sorted.
        put_bytes(b"", &mut meta);

        let mut list = vec![3];
        for (name, block) in
            [(BLOCK_LIST, blocks), ("data:TFile.index", index), ("data:TFile.meta", meta)]
        {
            put_bytes(name.as_bytes(), &mut list);
            put_bytes(b"none", &mut list);
            Region([self.file.bytes, block.len() as u64, block.len() as u64]).put(&mut list);
            self.file.write_all(&block)?;
        }
        let end = [&list[..], &self.file.bytes.to_be_bytes(), &VERSION, &MAGIC].concat();
        self.file.write_all(&end).map(|()| self.file.out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(value: i64) -> Vec<u8> {
        let mut out = Vec::new();
        put_number(value, &mut out);
        out
    }

    #[test]
    fn numbers_have_hadoops_forms_and_come_back() {
        assert_eq!([127, -32].map(encoded), [[127], [0xe0]]);
        assert_eq!([128, -33, 5119].map(encoded), [[0xcc, 0x80], [0xcb, 0xdf], [0xdf, 0xff]]);
        assert_eq!(encoded(1 << 27), [0x83, 8, 0, 0, 0]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let value = random.i64(..) >> random.u32(..64);
            assert_eq!(number(&mut &encoded(value)[..]).unwrap(), value);
        }
    }
}
