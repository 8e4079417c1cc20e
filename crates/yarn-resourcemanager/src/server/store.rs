//! The records as the Raft group keeps them: the last change to each key.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use howdah_consensus::{Frozen, StateMachine};
use howdah_security::Secret;
use prost::Message;
use tokio::sync::{Notify, oneshot, watch};

use crate::records::{Change, Key, Record, VERSION};

#[derive(Default)]
pub(crate) struct Store {
    /// Each as it was encoded, so that fields of a later release are kept.
    changes: Mutex<BTreeMap<String, Arc<[u8]>>>,
    /// While this member leads, a number that no other spell of leading has had.
    pub spell: watch::Sender<Option<u64>>,
    spells: AtomicU64,
    /// Tells its waiters when a record may have changed.
    pub changed: Notify,
}

impl Store {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Arc<[u8]>>> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn records(&self) -> Vec<Record> {
        let record =
            |bytes: &Arc<[u8]>| Change::decode(&**bytes).expect("it was read before").record;
        self.lock().values().filter_map(record).collect()
    }

    /// There is none until the first leader has made it. It never changes.
    pub fn secret(&self) -> Option<Secret> {
        match Change::decode(&**self.lock().get(&Key::Cluster.text())?).ok()?.record? {
            Record::Cluster(cluster) => Some(cluster.secret.into()),
            _ => None,
        }
    }

    /// Looks after each change, until it finds something.
    pub async fn until<T>(&self, find: impl Fn() -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            match find() {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }

    fn put(&self, bytes: &[u8]) -> io::Result<()> {
        let change = Change::decode(bytes)?;
        if change.version > VERSION {
            return Err(io::Error::other("a later release of Howdah wrote it; run that release"));
        }
        match change.record {
            Some(_) => self.lock().insert(change.key, bytes.into()),
            None => self.lock().remove(&change.key),
        };
        self.changed.notify_waiters();
        Ok(())
    }
}

impl StateMachine for Store {
    /// It is dropped if the change is refused.
    type Waiter = oneshot::Sender<()>;

    fn apply<'a>(
        &self,
        mut commands: impl Iterator<Item = (&'a [u8], Option<Self::Waiter>)>,
    ) -> io::Result<()> {
        commands.try_for_each(|(bytes, waiter)| {
            self.put(bytes).map(|()| _ = waiter.map(|it| it.send(())))
        })
    }

    fn refuse(&self, _: Self::Waiter) {}

    fn freeze(&self) -> Frozen {
        let changes = Vec::from_iter(self.lock().values().cloned());
        Box::new(move |out| {
            changes.iter().try_for_each(|bytes| {
                out.write_all(&(bytes.len() as u32).to_le_bytes())?;
                out.write_all(bytes)
            })
        })
    }

    fn restore(&self, image: &mut dyn Read) -> io::Result<()> {
        let mut bytes = Vec::new();
        image.read_to_end(&mut bytes)?;
        self.lock().clear();
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let change = (rest.split_first_chunk()).and_then(|(length, rest)| {
                rest.split_at_checked(u32::from_le_bytes(*length) as usize)
            });
            let (change, after) = change.ok_or(io::ErrorKind::UnexpectedEof)?;
            self.put(change)?;
            rest = after;
        }
        Ok(())
    }

    fn lead(&self, term: Option<u64>) {
        self.spell.send_replace(term.map(|_| self.spells.fetch_add(1, Relaxed)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::Cluster;

    #[test]
    fn an_image_keeps_the_last_of_each_key_and_a_later_version_is_refused() {
        let change = |version, key: &str, epoch: Option<i64>| {
            let record =
                epoch.map(|epoch| Record::Cluster(Cluster { epoch, ..Cluster::default() }));
            Change { version, key: key.into(), record }.encode_to_vec()
        };
        let (store, copy, mut image) = (Store::default(), Store::default(), Vec::new());
        for (key, epoch) in [("a", Some(1)), ("b", Some(2)), ("a", Some(3)), ("b", None)] {
            store.put(&change(VERSION, key, epoch)).unwrap();
        }
        store.freeze()(&mut image).unwrap();
        assert_eq!(image, b"\x09\0\0\0\x08\x01\x12\x01a\x1a\x02\x10\x03");
        copy.restore(&mut &image[..]).unwrap();
        assert!(matches!(copy.records()[..], [Record::Cluster(Cluster { epoch: 3, .. })]));
        howdah_mangle::fuzz(image, |mut bytes| {
            copy.restore(&mut bytes).map(|()| copy.records()).is_ok()
        });
        assert!(copy.put(&change(VERSION + 1, "a", None)).is_err());
    }
}
