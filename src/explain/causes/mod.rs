//! Why no node will do: each node is counted once, under the first constraint that it fails.

pub mod claims;
pub mod constraints;
pub mod neighbours;

use super::Explainer;
use super::finding::Cause;
use super::words::{count, quote};
use crate::model::Code;
use crate::scheduling::{Budgeted, Context, Filter, NodeSet, Persistence, Pool, Terms, try_find};

const MOST_CAUSES: usize = 6;
const MOST_POOLS: usize = 2;

impl Explainer<'_> {
    /// Tallies `nodes` over the lasting constraints, or over the temporary ones. The one at position `last` is known to
    /// rule out every node that reaches it.
    pub(super) fn causes(
        &self,
        persistence: Persistence,
        nodes: &NodeSet,
        last: Option<usize>,
    ) -> Budgeted<Vec<Cause>> {
        let mut tally = Vec::<(usize, Cause)>::new();
        let mut left = nodes.clone();
        for (at, constraint) in self.context.constraints_that_are(persistence)?.into_iter().enumerate() {
            if left.is_clear() || tally.len() == MOST_CAUSES {
                break;
            }
            let mut failing = left.clone();
            if last == Some(at) {
                left.clear();
            } else {
                self.context.narrow([constraint], &mut left)?;
            }
            failing.difference_with(&left);
            if failing.is_clear() {
                continue;
            }
            let (nodes, cause) = (failing.count_ones(..), self.cause(&constraint, &failing)?);
            // One taint with two effects is two constraints in the same words.
            match tally.iter_mut().find(|(_, earlier)| *earlier == cause) {
                Some((earlier, _)) => *earlier += nodes,
                None => tally.push((nodes, cause)),
            }
        }
        if !left.is_clear()
            && let Some((_, last)) = tally.last()
        {
            tally.push((left.count_ones(..), Cause { text: "other causes".to_owned(), ..last.clone() }));
        }
        let counted = |(nodes, cause): (usize, Cause)| Cause {
            text: format!("{}: {}", count(nodes, "node"), cause.text),
            ..cause
        };
        Ok(tally.into_iter().map(counted).collect())
    }

    /// Why its volumes keep the pod off the nodes that would suit it otherwise, and that a spread would send it to.
    pub(super) fn volume_causes(&self, suitable: &NodeSet) -> Budgeted<Vec<Cause>> {
        if self.spec().volumes.claims.is_empty() {
            return Ok(Vec::new());
        }
        let lasting = self.context.constraints_that_are(Persistence::Lasting)?;
        let others = lasting.into_iter().filter(|each| each.code() != Code::VolumeTopology);
        let mut barred = self.context.feasible(others, &self.scope)?;
        barred.difference_with(suitable);
        self.causes(Persistence::Lasting, &barred, None)
    }

    /// Why the pools that come closest cannot help.
    pub(super) fn pool_causes(&self) -> Budgeted<Vec<Cause>> {
        if self.pools.is_empty() {
            return Ok(Vec::new());
        }
        let terms = self.spec().stated_terms().next().map_or(Terms::Ignored, |(first, _)| Terms::Only(first));
        let context = Context { terms, ..self.context };
        let (constraints, mut unmet) = (context.constraints_that_are(Persistence::Lasting)?, Vec::new());
        for pool in self.pools.iter().copied() {
            if let Some(first) = try_find(&constraints, |each| Ok(!context.pool_allows(pool, &[**each])?))? {
                unmet.push((pool, *first));
            }
        }
        unmet.sort_by_key(|(_, constraint)| constraint.code() != Code::UntoleratedTaint);
        let worded = |(pool, constraint): (&Pool, _)| {
            let cause = self.cause_in(&constraint, pool)?;
            Ok(Cause { text: format!("pool {}: {}", quote(&pool.name), cause.text), ..cause })
        };
        unmet.into_iter().take(MOST_POOLS).map(worded).collect()
    }
}
