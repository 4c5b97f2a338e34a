//! From a key, such as a label, to the things that have it. A clone shares everything, and a change copies one short run.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::LabelSelector;

/// A run is split when it grows past this.
const LONGEST_RUN: usize = 512;

/// Only a hash is kept, so that an entry takes two words. Its seed is secret, so nobody can make two keys meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u64);

impl Key {
    pub fn of(value: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self(HASHER.hash_one(value))
    }
}

/// Keys of which a thing must have one.
pub type AnyOf = SmallVec<[Key; 1]>;

pub fn any_of(keys: impl Iterator<Item = Key>) -> AnyOf {
    let mut keys: AnyOf = keys.collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// What a selector asks for in its `matchLabels` and its `In` requirements. `key` makes a key of a label.
pub fn required_labels(selector: &LabelSelector, key: impl Fn(&str, &str) -> Key) -> Vec<AnyOf> {
    let keys = selector.required_values().map(|(label, values)| any_of(values.iter().map(|value| key(label, value))));
    keys.collect()
}

/// A key, the number of a thing that has it, and what is kept of that thing.
type Entry<V> = ((Key, usize), V);

/// Its entries are in order, and no run is empty.
#[derive(Clone, Debug)]
pub struct InvertedIndex<V>(Arc<Vec<Arc<Vec<Entry<V>>>>>);

impl<V> Default for InvertedIndex<V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<V: Clone> InvertedIndex<V> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The run in which an entry is or belongs, and where in that.
    fn find(&self, wanted: (Key, usize)) -> (usize, Result<usize, usize>) {
        let later = self.0.partition_point(|run| run.first().is_some_and(|(first, _)| *first <= wanted));
        let run = later.saturating_sub(1);
        (run, self.0.get(run).map_or(Err(0), |entries| entries.binary_search_by_key(&wanted, |(each, _)| *each)))
    }

    pub fn insert(&mut self, key: Key, number: usize, value: V) {
        let (run, Err(at)) = self.find((key, number)) else { return };
        let runs = Arc::make_mut(&mut self.0);
        if runs.is_empty() {
            runs.push(Arc::default());
        }
        let entries = Arc::make_mut(&mut runs[run]);
        entries.insert(at, ((key, number), value));
        if entries.len() >= LONGEST_RUN {
            let later = entries.split_off(LONGEST_RUN / 2);
            runs.insert(run + 1, Arc::new(later));
        }
    }

    pub fn remove(&mut self, key: Key, number: usize) {
        let (run, Ok(at)) = self.find((key, number)) else { return };
        let runs = Arc::make_mut(&mut self.0);
        Arc::make_mut(&mut runs[run]).remove(at);
        if runs[run].is_empty() {
            runs.remove(run);
        }
    }

    /// In the order of their numbers.
    pub fn get(&self, key: Key) -> impl Iterator<Item = (usize, &V)> + use<'_, V> {
        let (run, Ok(at) | Err(at)) = self.find((key, 0));
        let entries = self.0.iter().skip(run).zip([at].into_iter().chain(std::iter::repeat(0)));
        let entries = entries.flat_map(|(entries, from)| &entries[from..]);
        entries.take_while(move |((each, _), _)| *each == key).map(|((_, number), value)| (*number, value))
    }

    /// One of `choices` that about the fewest things have, found without counting a common one to its end.
    pub fn rarest(&self, mut choices: Vec<AnyOf>) -> Option<AnyOf> {
        let mut most = 1;
        while choices.len() > 1 {
            let is_rare = |keys: &AnyOf| keys.iter().flat_map(|key| self.get(*key)).nth(most).is_none();
            if let Some(at) = choices.iter().position(is_rare) {
                return Some(choices.swap_remove(at));
            }
            most *= 8;
        }
        choices.pop()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn after_any_run_of_updates_an_index_and_its_older_clones_have_what_was_put_in() {
        let (mut random, mut published) = (fastrand::Rng::with_seed(1), Vec::new());
        let (mut index, mut entries) = (InvertedIndex::default(), BTreeSet::new());
        for step in 0..60_000 {
            let (key, number) = (random.u8(0..3) * random.u8(0..5), random.usize(0..700));
            if random.usize(0..30_000) < step {
                index.remove(Key::of(key), number);
                entries.remove(&(key, number));
            } else {
                index.insert(Key::of(key), number, ());
                entries.insert((key, number));
            }
            published.extend((step % 3000 == 0).then(|| (index.clone(), entries.clone())));
        }
        for ((index, entries), key) in published.iter().flat_map(|each| (0..10_u8).map(move |key| (each, key))) {
            let expected = entries.range((key, 0)..(key + 1, 0)).map(|(_, number)| *number);
            assert!(index.get(Key::of(key)).map(|(number, ())| number).eq(expected), "{key}");
        }
        let choices = [0_u8, 5, 2].map(|key| any_of([Key::of(key)].into_iter()));
        assert_eq!(published[3].0.rarest(choices.to_vec()).as_ref(), Some(&choices[1]));
    }
}
