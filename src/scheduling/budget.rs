//! The work that one review may cost, counted in steps so that the core needs no clock.
//!
//! A step is about one hash lookup. Work is paid for before it is done, and what cannot be paid for ends in
//! [`OverBudget`], so that no partial result can pass for a whole one.

use std::cell::Cell;

const BASE: usize = 200_000;
/// A larger cluster costs an ordinary pod more, and that must not cost it its verdict.
const PER_NODE: usize = 50;
const PER_BOUND_POD: usize = 2;

/// The steps that hashing a text takes beyond the lookup's own. No valid label is long enough to take any.
pub fn steps_to_hash(text: &str) -> usize {
    text.len() / 512
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OverBudget;

/// The result of work that has to be paid for.
pub type Budgeted<T> = Result<T, OverBudget>;

/// The first item that passes a test which has to be paid for.
pub fn try_find<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(&T) -> Budgeted<bool>,
) -> Budgeted<Option<T>> {
    for item in items {
        if test(&item)? {
            return Ok(Some(item));
        }
    }
    Ok(None)
}

pub fn try_any<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(&T) -> Budgeted<bool>) -> Budgeted<bool> {
    Ok(try_find(items, test)?.is_some())
}

pub fn try_all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(&T) -> Budgeted<bool>) -> Budgeted<bool> {
    Ok(!try_any(items, |item| Ok(!test(item)?))?)
}

#[derive(Debug)]
pub struct Budget {
    allowance: usize,
    /// Above the allowance once something could not be paid for.
    asked: Cell<usize>,
}

impl Budget {
    pub fn new(allowance: usize) -> Self {
        Self { allowance, asked: Cell::new(0) }
    }

    pub(super) fn for_one_review(nodes: usize, bound_pods: usize) -> Self {
        Self::new(BASE + PER_NODE * nodes + PER_BOUND_POD * bound_pods)
    }

    /// For a command's count of one object's replicas, which may well be thousands.
    pub fn for_counting() -> Self {
        Self::new(200_000_000)
    }

    /// A budget of its own for one part of the work, which [`Self::take_on`] then pays for.
    pub fn fifth(&self) -> Self {
        Self::new(self.allowance / 5)
    }

    pub fn take_on(&self, other: &Self) -> Budgeted<()> {
        self.spend(other.asked.get().min(other.allowance))
    }

    /// For work that a command's own user has asked for, and no tenant's input can multiply.
    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// For work that nothing but a limit can stop.
    pub fn without_a_limit<T: Default>(work: impl FnOnce(&Self) -> Budgeted<T>) -> T {
        work(&Self::unlimited()).unwrap_or_default()
    }

    /// After one refusal, all are refused.
    pub fn spend(&self, steps: usize) -> Budgeted<()> {
        if !self.has_refused() {
            self.asked.set(self.asked.get().saturating_add(steps));
        }
        if self.has_refused() { Err(OverBudget) } else { Ok(()) }
    }

    /// Whether a larger budget could have given a fuller answer.
    pub fn has_refused(&self) -> bool {
        self.asked.get() > self.allowance
    }

    /// The steps that have been asked for, up to the first refusal.
    #[cfg(test)]
    pub fn asked(&self) -> usize {
        self.asked.get()
    }
}
