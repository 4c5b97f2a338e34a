//! The checks that hold the invariant. They look at the final pod alone and trust no earlier mutation.

use foldhash::HashSet;

use super::NamespaceAccess;
use crate::model::{Operator, PodSpec, Requirement, Term, Text, Toleration, TolerationOperator};
use crate::scheduling::IndexedNode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breach {
    /// These three hold what the author wrote. The group's name may be another, and is not theirs to know.
    ForeignToleration {
        at: usize,
        key: Text,
        value: Text,
    },
    ForeignSelector {
        key: Text,
        value: Text,
    },
    ForeignAffinity {
        key: Text,
        value: Text,
    },
    /// A node that the namespace may not use, or one that does not exist: the author is not told which.
    NodeName(Text),
    Binding(Text),
    /// A scheduler has picked a node that has a foreign group's taint.
    Scheduled,
    Nomination(Text),
    /// The final pod lacks this pin or fence.
    Unconfined(Requirement),
    /// An update adds a wildcard or key-only toleration to a pod that no affinity holds back.
    BroadToleration {
        at: usize,
    },
    TooManyTerms(usize),
    LegacySelector {
        key: Text,
        value: Text,
    },
    LegacyWhitelist {
        at: usize,
    },
    LegacyAnnotation {
        name: &'static str,
        problem: String,
    },
}

impl Breach {
    /// The same breach in a pod that has this many more tolerations in front.
    pub fn after_tolerations(mut self, more: usize) -> Self {
        if let Self::ForeignToleration { at, .. } | Self::BroadToleration { at } | Self::LegacyWhitelist { at } =
            &mut self
        {
            *at += more;
        }
        self
    }
}

impl NamespaceAccess<'_> {
    /// Checks a new pod. `node` is the one that its `nodeName` names, if that exists.
    pub fn check_pod(&self, pod: &PodSpec, node: Option<&IndexedNode>) -> Result<(), Breach> {
        if self.exempt {
            return Ok(());
        }
        self.names_no_foreign_group(pod.tolerations.iter().enumerate())?;
        if let Some((key, value)) =
            pod.node_selector.iter().find(|(key, value)| self.are_foreign(self.owners(key, value)))
        {
            return Err(Breach::ForeignSelector { key: key.clone(), value: value.clone() });
        }
        if let Some((key, value)) = self.required_foreign_label(pod) {
            return Err(Breach::ForeignAffinity { key: key.clone(), value: value.clone() });
        }
        if !pod.node_name.is_empty() && !node.is_some_and(|node| self.may_use(node)) {
            return Err(Breach::NodeName(pod.node_name.clone()));
        }
        self.check_legacy_selector(pod)?;
        self.check_legacy_whitelist(pod.tolerations.iter().enumerate())?;
        match self.lacking(pod) {
            // The mutator leaves a pod alone when it cannot patch it. Its reason is then the one to give.
            Some(requirement) => self.additions(pod).and(Err(Breach::Unconfined(requirement))),
            None => Ok(()),
        }
    }

    /// Checks only the tolerations that an update adds, so a pod older than its namespace's label can still be
    /// edited and finalized. `node` is the one that the pod is bound to.
    pub fn check_update(&self, old: &PodSpec, pod: &PodSpec, node: Option<&IndexedNode>) -> Result<(), Breach> {
        if self.exempt {
            return Ok(());
        }
        let identity = |t: &Toleration| {
            let operator = if t.named_value().is_some() { TolerationOperator::Equal } else { t.operator.clone() };
            (t.key.clone(), operator, t.value.clone(), t.effect.clone())
        };
        let before: HashSet<_> = old.tolerations.iter().map(identity).collect();
        let added =
            pod.tolerations.iter().enumerate().filter(|(_, toleration)| !before.contains(&identity(toleration)));
        self.names_no_foreign_group(added.clone())?;
        if let Some((at, _)) = added.clone().find(|(_, toleration)| self.is_broad(toleration))
            && self.foreign_groups().next().is_some()
        {
            // Affinity is ignored once a pod runs, so on a node that it may not use only the taint could remove it.
            let misplaced = node.is_some_and(|node| !self.may_use(node));
            if misplaced || self.lacking(pod).is_some() {
                return Err(Breach::BroadToleration { at });
            }
        }
        self.check_legacy_whitelist(added)
    }

    pub fn check_binding(&self, target: &Text, node: Option<&IndexedNode>) -> Result<(), Breach> {
        let permitted = self.exempt || node.is_some_and(|node| self.may_use(node));
        if permitted { Ok(()) } else { Err(Breach::Binding(target.clone())) }
    }

    /// A nominated node holds room for the pod, and so keeps its own group's pods waiting.
    pub fn check_nomination(&self, name: &Text, node: Option<&IndexedNode>) -> Result<(), Breach> {
        self.check_binding(name, node).map_err(|_| Breach::Nomination(name.clone()))
    }

    /// Goes by taints alone. A node with only a group's label is the emptiest, so the scheduler would pick it again and
    /// again, and no shared pod would start anywhere.
    pub fn check_scheduled(&self, node: &IndexedNode) -> Result<(), Breach> {
        let mut foreign = self.tenancy.groups_of(node).filter(|group| self.is_foreign(group));
        if foreign.any(|group| self.tenancy.label_and_taint(group).is_taint_on(node)) {
            Err(Breach::Scheduled)
        } else {
            Ok(())
        }
    }

    fn names_no_foreign_group<'t>(
        &self,
        tolerations: impl Iterator<Item = (usize, &'t Toleration)>,
    ) -> Result<(), Breach> {
        match tolerations.into_iter().find(|(_, toleration)| self.is_for_a_foreign_group(toleration)) {
            Some((at, Toleration { key, value, .. })) => {
                let key = if key.is_empty() { &self.policy().key } else { key };
                Err(Breach::ForeignToleration { at, key: key.clone(), value: value.clone() })
            }
            None => Ok(()),
        }
    }

    fn lacking(&self, pod: &PodSpec) -> Option<Requirement> {
        self.confinement(pod.tolerations.iter())?.lacking(pod).cloned()
    }

    /// A foreign group's label, if every term that can match at all is for foreign groups only.
    fn required_foreign_label<'p>(&self, pod: &'p PodSpec) -> Option<(&'p Text, &'p Text)> {
        let only_foreign = |term: &'p Term| {
            term.match_expressions.iter().find_map(|Requirement { key, operator, values }| {
                let is_foreign =
                    *operator == Operator::In && values.iter().all(|value| self.are_foreign(self.owners(key, value)));
                if is_foreign { Some((key, values.first()?)) } else { None }
            })
        };
        let mut labels = pod.stated_terms().map(|(_, term)| only_foreign(term));
        let first = labels.next()??;
        labels.all(|label| label.is_some()).then_some(first)
    }
}
