//! What many inodes have alike, kept once: owner, mode, replication, ACL and extended attributes.

use std::io;
use std::sync::Arc;

use howdah_hdfs_protocol::proto::{AclEntry, Xattr};
use prost::Message;

use super::{Namespace, Row};
use crate::tables::{Reader, Table, Writer};

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub(crate) struct Attributes {
    #[prost(string, tag = 1)]
    pub owner: String,
    #[prost(string, tag = 2)]
    pub group: String,
    /// With an access ACL, the group's bits are its mask.
    #[prost(uint32, tag = 3)]
    pub mode: u32,
    #[prost(uint32, tag = 4)]
    pub replication: u32,
    #[prost(uint64, tag = 5)]
    pub block_bytes: u64,
    /// Sorted, and without the entries that the mode holds.
    #[prost(message, repeated, tag = 6)]
    pub acl: Vec<AclEntry>,
    #[prost(message, repeated, tag = 7)]
    pub xattrs: Vec<Xattr>,
}

#[derive(Default)]
pub(super) struct AttributeSets {
    sets: Table<Arc<Attributes>>,
    /// How many inodes have each. A set with none is free.
    users: Table<u32>,
    index: foldhash::HashMap<Arc<Attributes>, u32>,
    free: Vec<u32>,
    memory_bytes: u64,
}

/// A clone is only for saving, and so has no index.
impl Clone for AttributeSets {
    fn clone(&self) -> Self {
        Self { sets: self.sets.clone(), users: self.users.clone(), ..Self::default() }
    }
}

fn memory_bytes(attributes: &Attributes) -> u64 {
    (attributes.encoded_len() + 220 + 100 * (attributes.acl.len() + attributes.xattrs.len())) as u64
}

impl AttributeSets {
    pub fn acquire(&mut self, attributes: Attributes) -> u32 {
        let row = self.index.get(&attributes).copied().unwrap_or_else(|| {
            let set = Arc::new(attributes);
            let row = self
                .free
                .pop()
                .unwrap_or_else(|| (self.sets.push(set.clone()), self.users.push(0)).0);
            self.sets[row] = set;
            self.enter(row);
            row
        });
        self.users[row] += 1;
        row
    }

    fn enter(&mut self, row: u32) {
        self.memory_bytes += memory_bytes(&self.sets[row]);
        self.index.insert(self.sets[row].clone(), row);
    }

    pub fn release(&mut self, row: u32) {
        self.users[row] -= 1;
        if self.users[row] == 0 {
            let set = std::mem::take(&mut self.sets[row]);
            self.memory_bytes -= memory_bytes(&set);
            self.index.remove(&set);
            self.free.push(row);
        }
    }

    pub fn memory_bytes(&self) -> u64 {
        self.memory_bytes
    }

    pub fn save(self, out: &mut Writer<'_>) -> io::Result<()> {
        out.len(self.sets.len() as usize)?;
        self.sets.iter().try_for_each(|set| out.message(&**set))?;
        self.users.save(out)
    }

    pub fn load(input: &mut Reader<'_>) -> io::Result<Self> {
        let sets = input.list(|input| input.message().map(Arc::new))?;
        let mut loaded = Self { sets, users: Table::load(input, 1)?, ..Self::default() };
        if loaded.users.len() != loaded.sets.len() {
            return Err(io::Error::other("its tables of attributes differ in length"));
        }
        for row in 0..loaded.sets.len() {
            if loaded.users[row] == 0 { loaded.free.push(row) } else { loaded.enter(row) }
        }
        Ok(loaded)
    }
}

impl Namespace {
    pub fn attributes(&self, row: Row) -> &Attributes {
        &self.attributes.sets[self.inodes[row].attributes]
    }

    pub(super) fn change_attributes(&mut self, row: Row, change: impl FnOnce(&mut Attributes)) {
        let (old, mut attributes) = (self.inodes[row].attributes, self.attributes(row).clone());
        change(&mut attributes);
        self.inodes[row].attributes = self.attributes.acquire(attributes);
        self.attributes.release(old);
    }
}
