//! A vector in shared chunks.

use std::io;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use bytemuck::Pod;

use super::{Reader, Writer};

const CHUNK_ROWS: usize = 1 << 14;

/// Rows of `width` items each.
#[derive(Clone)]
pub(crate) struct Table<T> {
    chunks: Vec<Arc<Vec<T>>>,
    width: usize,
    len: u32,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::with_width(1)
    }
}

impl<T> Table<T> {
    pub fn with_width(width: usize) -> Self {
        Self { chunks: Vec::new(), width, len: 0 }
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn get(&self, row: u32) -> Option<&T> {
        self.chunks.get(row as usize / CHUNK_ROWS)?.get(row as usize % CHUNK_ROWS)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flat_map(|chunk| chunk.iter())
    }

    pub fn wide(&self, row: u32) -> &[T] {
        &self.chunks[row as usize / CHUNK_ROWS][row as usize % CHUNK_ROWS * self.width..]
            [..self.width]
    }
}

impl<T: Clone> Table<T> {
    /// Adds a row with `item` in each place, and gives its number.
    pub fn push(&mut self, item: T) -> u32 {
        let row = self.len;
        if (row as usize).is_multiple_of(CHUNK_ROWS) {
            self.chunks.push(Arc::default());
        }
        let chunk = Arc::make_mut(&mut self.chunks[row as usize / CHUNK_ROWS]);
        // A small table stays small. In others, a chunk that was copied would double past its size.
        if row as usize >= CHUNK_ROWS {
            chunk.reserve_exact(self.width * CHUNK_ROWS - chunk.len());
        }
        chunk.resize(chunk.len() + self.width, item);
        self.len = row.checked_add(1).expect("a full table takes no more rows");
        row
    }

    pub fn wide_mut(&mut self, row: u32) -> &mut [T] {
        let chunk = Arc::make_mut(&mut self.chunks[row as usize / CHUNK_ROWS]);
        &mut chunk[row as usize % CHUNK_ROWS * self.width..][..self.width]
    }
}

impl<T: Pod> Table<T> {
    /// Lets go of each chunk once it is written, so that the original need not copy it.
    pub fn save(self, out: &mut Writer<'_>) -> io::Result<()> {
        out.len(self.chunks.len())?;
        self.chunks.into_iter().try_for_each(|chunk| out.rows(&chunk))
    }

    pub fn load(input: &mut Reader<'_>, width: usize) -> io::Result<Self> {
        let chunks: Vec<Arc<Vec<T>>> = input.list(|input| input.rows().map(Arc::new))?;
        if chunks.iter().rev().skip(1).any(|chunk| chunk.len() != width * CHUNK_ROWS) {
            return Err(io::Error::other("a table has a gap"));
        }
        let len = chunks.iter().map(|chunk| (chunk.len() / width) as u32).sum();
        Ok(Self { chunks, width, len })
    }
}

impl<T: Clone> FromIterator<T> for Table<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut table = Self::default();
        items.into_iter().for_each(|item| _ = table.push(item));
        table
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    fn index(&self, row: u32) -> &T {
        &self.chunks[row as usize / CHUNK_ROWS][row as usize % CHUNK_ROWS]
    }
}

impl<T: Clone> IndexMut<u32> for Table<T> {
    fn index_mut(&mut self, row: u32) -> &mut T {
        &mut self.wide_mut(row)[0]
    }
}
