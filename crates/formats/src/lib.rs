//! Hadoop's codecs and record formats, at the level of bytes.
//!
//! Everything here works on `std::io` traits and knows no file system or job.
//! A reader of a splittable format takes a byte range of the file, and ranges
//! that tile the file yield every record exactly once.
//!
//! Damage is an error of kind `InvalidData`, or `UnexpectedEof` if the data
//! stops short. Its message gives the cause and the byte offset; the caller adds
//! the file's name. No input causes a panic, and no length read from a file is
//! trusted beyond a stated limit.

use std::io::{Read, Seek};

mod damage;
mod input;
mod pipeline;
mod scan;
mod sync;
#[cfg(test)]
mod testing;

pub mod archive;
pub mod avro;
pub mod codec;
pub mod java;
pub mod lines;
pub mod sequence_file;
pub mod vint;
pub mod words;

/// A file that a split can be read from.
pub trait ReadSeek: Read + Seek + Send {}

impl<T: Read + Seek + Send + ?Sized> ReadSeek for T {}

const _: () = {
    const fn assert_send<T: Send>() {}
    assert_send::<(avro::Reader, avro::Writer<Vec<u8>>)>();
    assert_send::<(codec::Bzip2Split, codec::Compressor<Vec<u8>>)>();
    assert_send::<(sequence_file::Reader, sequence_file::Writer<Vec<u8>>)>();
};
