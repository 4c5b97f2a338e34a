//! Giving each request devices of its own, by backtracking.

use crate::model::{Attribute, AttributeValue};
use crate::scheduling::{Budget, Budgeted, OverBudget, try_any};

/// Kubernetes allocates no more to one claim.
const MOST_DEVICES: usize = 32;
/// So that the search ends even on an unlimited budget.
const MOST_TRIES: usize = 100_000;
/// It recurses once for each device.
const DEEPEST: usize = 256;

/// A device that suits a request, by its number, with its value of each attribute that must match.
pub struct Candidate<'a> {
    pub device: usize,
    pub values: Vec<Option<&'a Attribute>>,
}

/// One way to serve a request.
pub struct Choice<'a> {
    pub count: usize,
    pub candidates: Vec<Candidate<'a>>,
    /// The numbers of the `matchAttribute` constraints that it is under, in the order of a candidate's values.
    pub constraints: &'a [usize],
}

struct Allocator<'a> {
    budget: &'a Budget,
    tries: usize,
    taken: Vec<usize>,
    /// The values that the devices under a constraint share. Its last entry counts.
    agreed: Vec<(usize, Vec<AttributeValue<'a>>)>,
}

/// The numbers of some devices that serve every request. Each request is its choices.
pub fn find(requests: &[Vec<Choice>], budget: &Budget) -> Budgeted<Option<Vec<usize>>> {
    // Backtracking would try every order before it found that there are too few.
    let fewest = requests
        .iter()
        .filter_map(|choices| choices.iter().map(|choice| choice.count).min())
        .fold(0, usize::saturating_add);
    let devices: foldhash::HashSet<_> =
        requests.iter().flatten().flat_map(|choice| &choice.candidates).map(|each| each.device).collect();
    let mut allocator = Allocator { budget, tries: 0, taken: Vec::new(), agreed: Vec::new() };
    Ok((fewest <= devices.len() && allocator.serve(requests)?).then_some(allocator.taken))
}

impl<'a> Allocator<'a> {
    fn serve(&mut self, requests: &'a [Vec<Choice<'a>>]) -> Budgeted<bool> {
        let Some((choices, later)) = requests.split_first() else { return Ok(true) };
        let possible = choices.iter().filter(|choice| (1..=MOST_DEVICES).contains(&choice.count));
        try_any(possible, |choice| self.pick(choice, &choice.candidates, choice.count, later))
    }

    fn pay_for_a_try(&mut self) -> Budgeted<()> {
        self.tries += 1;
        if self.tries > MOST_TRIES || self.taken.len() >= DEEPEST {
            return Err(OverBudget);
        }
        self.budget.spend(2 + (self.taken.len() + self.agreed.len()) / 8)
    }

    fn pick(
        &mut self,
        choice: &Choice,
        from: &'a [Candidate<'a>],
        count: usize,
        later: &'a [Vec<Choice<'a>>],
    ) -> Budgeted<bool> {
        if count == 0 {
            return self.serve(later);
        }
        for (at, candidate) in from.iter().enumerate().take((from.len() + 1).saturating_sub(count)) {
            self.pay_for_a_try()?;
            let before = (self.taken.len(), self.agreed.len());
            if self.take(choice, candidate) && self.pick(choice, &from[at + 1..], count - 1, later)? {
                return Ok(true);
            }
            self.taken.truncate(before.0);
            self.agreed.truncate(before.1);
        }
        Ok(false)
    }

    fn take(&mut self, choice: &Choice, candidate: &Candidate<'a>) -> bool {
        if self.taken.contains(&candidate.device) {
            return false;
        }
        self.taken.push(candidate.device);
        for (constraint, value) in choice.constraints.iter().zip(&candidate.values) {
            let agreed = self.agreed.iter().rfind(|(each, _)| each == constraint).map(|(_, agreed)| agreed);
            let values = value.iter().flat_map(|attribute| attribute.values());
            let shared: Vec<_> = values.filter(|value| agreed.is_none_or(|agreed| agreed.contains(value))).collect();
            if shared.is_empty() {
                return false;
            }
            if agreed != Some(&shared) {
                self.agreed.push((*constraint, shared));
            }
        }
        true
    }
}
