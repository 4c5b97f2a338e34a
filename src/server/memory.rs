//! One limit on all the bytes that the server holds for its clients.
//!
//! Refusing whoever comes last would let one client shut out all others. So at the limit the party that holds the most
//! is evicted from, and everyone stops reading until what it held has been freed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use tokio::sync::Notify;

use crate::model::Text;

/// What some bytes are held for. Those of one party are evicted oldest first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    /// Bodies that have yet to arrive whole. The API server sends each at once, so an old one is not its.
    Receiving,
    /// The reviews of one namespace that wait for a turn or a live read.
    Waiting(Text),
    /// Answers that their client has yet to read.
    Sending,
    /// HTTP/2 connections, which hold too much for every one to be kept.
    Multiplexing,
    /// Other connections, and the review that is being decided. These are never evicted.
    Fixed,
}

struct Entry {
    party: Party,
    bytes: usize,
    /// Taken when it is told to go.
    evict: Option<Arc<Notify>>,
}

#[derive(Default)]
struct Ledger {
    /// In the order of their age.
    entries: BTreeMap<u64, Entry>,
    next: u64,
    held: usize,
    /// How much of that has been told to go.
    leaving: usize,
}

pub struct Memory {
    limit: usize,
    ledger: Mutex<Ledger>,
    is_full: AtomicBool,
}

/// Counts some bytes until it is dropped.
pub struct Hold {
    memory: Arc<Memory>,
    id: u64,
}

impl Memory {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, ledger: Mutex::default(), is_full: AtomicBool::new(false) })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn held(&self) -> usize {
        self.ledger().held
    }

    /// Whether reading should pause, until those that were evicted have gone.
    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    /// `evict` is notified when the bytes are to be given up.
    pub fn hold(self: &Arc<Self>, party: Party, bytes: usize, evict: Arc<Notify>) -> Hold {
        let mut ledger = self.ledger();
        let id = ledger.next;
        ledger.next += 1;
        ledger.held += bytes;
        ledger.entries.insert(id, Entry { party, bytes, evict: Some(evict) });
        self.settle(&mut ledger);
        Hold { memory: self.clone(), id }
    }

    fn settle(&self, ledger: &mut Ledger) {
        if ledger.held - ledger.leaving > self.limit {
            // Going a little further than needed keeps a flood from paying for the search with every frame.
            ledger.evict(ledger.held - ledger.leaving - self.limit + self.limit / 16);
        }
        self.is_full.store(ledger.held > self.limit, Ordering::Relaxed);
    }
}

impl Ledger {
    fn evict(&mut self, wanted: usize) {
        let mut parties = HashMap::<Party, (usize, Vec<&mut Entry>)>::default();
        for entry in
            self.entries.values_mut().rev().filter(|entry| entry.evict.is_some() && entry.party != Party::Fixed)
        {
            let (bytes, oldest_last) = parties.entry(entry.party.clone()).or_default();
            *bytes += entry.bytes;
            oldest_last.push(entry);
        }
        let mut freed = 0;
        while freed < wanted
            && let Some((bytes, oldest_last)) = parties.values_mut().max_by_key(|(bytes, _)| *bytes)
            && let Some(entry) = oldest_last.pop()
        {
            if let Some(evict) = entry.evict.take() {
                evict.notify_one();
            }
            *bytes -= entry.bytes;
            freed += entry.bytes;
        }
        self.leaving += freed;
    }
}

impl Hold {
    pub fn resize(&self, bytes: usize) {
        let ledger = &mut *self.memory.ledger();
        let Some(entry) = ledger.entries.get_mut(&self.id) else { return };
        let before = std::mem::replace(&mut entry.bytes, bytes);
        ledger.held = ledger.held - before + bytes;
        if entry.evict.is_none() {
            ledger.leaving = ledger.leaving - before + bytes;
        }
        self.memory.settle(ledger);
    }

    pub fn pass_to(&self, party: Party) {
        let ledger = &mut *self.memory.ledger();
        if let Some(entry) = ledger.entries.get_mut(&self.id) {
            entry.party = party;
        }
        self.memory.settle(ledger);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let ledger = &mut *self.memory.ledger();
        let Some(entry) = ledger.entries.remove(&self.id) else { return };
        ledger.held -= entry.bytes;
        if entry.evict.is_none() {
            ledger.leaving -= entry.bytes;
        }
        self.memory.is_full.store(ledger.held > self.memory.limit, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    fn hold(memory: &Arc<Memory>, party: Party, bytes: usize) -> (Hold, Arc<Notify>) {
        let evict = Arc::new(Notify::new());
        (memory.hold(party, bytes, evict.clone()), evict)
    }

    fn is_evicted((_, evict): &(Hold, Arc<Notify>)) -> bool {
        std::pin::pin!(evict.notified()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn the_party_that_holds_the_most_loses_its_oldest_and_reading_waits_until_that_has_gone() {
        let (memory, of) = (Memory::new(100), |namespace: &str| Party::Waiting(namespace.into()));
        let modest = hold(&memory, of("blog"), 20);
        let fixed = hold(&memory, Party::Fixed, 40);
        let [old, new] = [15, 15].map(|bytes| hold(&memory, of("shop"), bytes));
        let last = hold(&memory, Party::Receiving, 5);
        assert!(!memory.is_full());

        last.0.resize(15);
        assert_eq!([&modest, &fixed, &old, &new, &last].map(is_evicted), [false, false, true, false, false]);
        assert!(memory.is_full());
        drop(old);
        assert!(!memory.is_full());
        drop((modest, fixed, new, last));
        assert_eq!((memory.held(), memory.ledger().leaving), (0, 0));
    }
}
