//! The tolerations that would open tainted nodes, and those that were meant to.

use crate::explain::Explainer;
use crate::explain::fixes::edit::Edit;
use crate::explain::words::{self, quote, spelling};
use crate::model::{Effect, Taint, Toleration};
use crate::scheduling::filters::taints::TaintToleration;
use crate::scheduling::{Budgeted, Column, NodeSet, try_any};

impl Explainer<'_> {
    /// Adds to `edits` the fewest tolerations that it finds to open some of `nodes`, and keeps only those nodes.
    pub fn open_taints(&self, taints: &[TaintToleration], nodes: &mut NodeSet, edits: &mut Vec<Edit>) -> Budgeted<()> {
        for toleration in taints {
            let TaintToleration(taint) = toleration;
            for column in &taint.columns {
                let Some(closed) = toleration.untolerated(&self.context, column)? else { continue };
                if !nodes.is_subset(&closed) {
                    nodes.difference_with(&closed);
                    continue;
                }
                self.context.spend(column.steps_for_all())?;
                if let Some((value, _)) = column.tally(nodes).first() {
                    let mut opened = self.index().none();
                    column.add_to(value, &mut opened);
                    nodes.intersect_with(&opened);
                    let commonest =
                        Taint { key: taint.key.clone(), value: (*value).clone(), effect: taint.effect.clone() };
                    edits.push(self.tolerate(&commonest, edits)?);
                }
            }
        }
        Ok(())
    }

    /// Corrects the toleration that was meant for a taint, unless an `earlier` edit has. Otherwise it adds one.
    pub fn tolerate(&self, taint: &Taint, earlier: &[Edit]) -> Budgeted<Edit> {
        let is_taken =
            |at| earlier.iter().any(|edit| matches!(edit, Edit::Tolerate { replaces, .. } if *replaces == Some(at)));
        let replaces = match self.toleration_meant_for(taint)? {
            Some((at, _)) if !is_taken(at) && self.is_idle(at)? => Some(at),
            _ => None,
        };
        Ok(Edit::Tolerate { replaces, toleration: Toleration::of(taint) })
    }

    /// Whether a toleration lifts no taint on any node in scope, so that changing it loses nothing.
    fn is_idle(&self, at: usize) -> Budgeted<bool> {
        let Some(toleration) = self.spec().tolerations.get(at) else { return Ok(false) };
        let lifts = |nodes: &Column| match toleration.named_value() {
            Some(value) => Ok(nodes.count_in(value, &self.scope) > 0),
            None if toleration.compares() => {
                self.context.spend(3 * nodes.steps_for_all())?;
                Ok(nodes.values().any(|(value, members)| toleration.accepts_value(value) && members.meets(&self.scope)))
            }
            None => Ok(!nodes.all.is_disjoint(&self.scope)),
        };
        self.context.spend(self.index().taints().len() + self.index().set_steps())?;
        let columns = self.index().taints().iter().filter(|c| toleration.applies_to(&c.key, &c.effect));
        Ok(!try_any(columns, |column| lifts(&column.nodes))?)
    }

    /// The manifest need not have such a one, so no cause or fix may point at it.
    fn is_given_by_admission(&self, toleration: &Toleration) -> Budgeted<bool> {
        if self.runtime_class.is_some_and(|class| class.scheduling.tolerations.contains(toleration)) {
            return Ok(true);
        }
        if *toleration != Toleration::exists(&toleration.key, Effect::NoSchedule) {
            return Ok(false);
        }
        self.context.spend(self.spec().demand_weight())?;
        Ok(self.spec().extended_resources().any(|name| *name == toleration.key))
    }

    /// A toleration that just misses a taint, and how.
    pub fn toleration_meant_for(&self, taint: &Taint) -> Budgeted<Option<(usize, String)>> {
        let own = self.access.label_and_taint();
        for (at, toleration) in self.spec().tolerations.iter().enumerate() {
            self.context.spend(2)?;
            let Toleration { key, value, effect, .. } = toleration;
            let is_berths = own.as_ref().is_some_and(|own| *key == own.taint_key && *value == own.taint_value);
            let differs = if key.is_empty() || is_berths || self.is_given_by_admission(toleration)? {
                continue;
            } else if *key != taint.key {
                // A toleration that is in use for another taint is no typo, however alike the two keys are.
                if spelling::typo(key, &taint.key).is_none() || !self.is_idle(at)? {
                    continue;
                }
                format!("key {}", quote(key))
            } else if toleration.compares() && !toleration.accepts_value(&taint.value) {
                format!("{} {}", toleration.operator.as_str(), words::value(value))
            } else if toleration.named_value().is_some_and(|value| *value != taint.value) {
                format!("value {}", words::value(value))
            } else if *effect != Effect::Unset {
                format!("effect {}", quote(effect.as_str()))
            } else {
                continue;
            };
            return Ok(Some((at, differs)));
        }
        Ok(None)
    }
}
