//! What other pods have to do with a pod that waits. No pod of another namespace is ever named.

use crate::explain::Explainer;
use crate::explain::words::{self, count, quote, some};
use crate::model::{PodTerm, Text};
use crate::scheduling::filters::free_resources::FreeResource;
use crate::scheduling::filters::pod_terms;
use crate::scheduling::filters::topology_spread::{Skew, TopologySpread};
use crate::scheduling::pods::classes::Hosted;
use crate::scheduling::{BoundPods, Budgeted, EquivalenceClass, HostPort, NodeSet, PodRule, try_find};

const MOST_ITEMS: usize = 3;
/// Finding the most that is free looks at each node.
const MOST_NODES: usize = 1000;
/// How many are compared to name one pod.
const MOST_CLASSES: usize = 100;

/// `pods with app=db in namespace shop`.
fn sought(term: &PodTerm, home: &str) -> String {
    let selector = term.label_selector.iter();
    let labels = selector
        .clone()
        .flat_map(|each| each.match_labels.iter())
        .map(|(key, value)| format!("{}={}", quote(key), words::value(value)));
    let parts: Vec<_> = labels
        .chain(selector.flat_map(|each| &each.match_expressions).map(words::requirement))
        .take(MOST_ITEMS)
        .collect();
    let pods = match &term.label_selector {
        None => "no pod, for lack of a labelSelector,".to_owned(),
        Some(_) if parts.is_empty() => "any pod".to_owned(),
        Some(_) => format!("pods with {}", parts.join(", ")),
    };
    match &term.namespace_selector {
        None if term.stays_at_home() => format!("{pods} in namespace {} only", quote(home)),
        None => format!("{pods} in namespace {}", some(term.namespaces.iter(), MOST_ITEMS)),
        Some(selector) if selector.is_empty() => format!("{pods} in any namespace"),
        Some(_) => format!("{pods} in the namespaces of its namespaceSelector"),
    }
}

impl<'a> Explainer<'a> {
    fn home(&self) -> &'a Text {
        &self.context.pod.metadata.namespace
    }

    pub(super) fn most_free(&self, wanted: &FreeResource, failing: &NodeSet) -> Budgeted<Option<String>> {
        let (resource, nodes) = (wanted.resource, failing.count_ones(..));
        if resource == "pods" {
            self.context.spend(self.index().size_steps(resource))?;
            let most = self.index().largest(resource, failing);
            let limit = if nodes == 1 { "the node's limit is" } else { "the nodes' limits are at most" };
            return Ok(Some(format!("{limit} {}", count(usize::try_from(most).unwrap_or(0), "pod"))));
        }
        let asked = format!("it wants {}", words::amount(resource, wanted.amount));
        if nodes > MOST_NODES {
            return Ok(Some(asked));
        }
        self.context.spend(6 * nodes)?;
        let most = wanted.most_free(self.context.cluster, failing);
        Ok(most.map(|most| format!("{asked}, and the most free is {}", words::amount(resource, most.max(0)))))
    }

    pub(super) fn port_holder(&self, port: &HostPort, failing: &NodeSet) -> Budgeted<Option<String>> {
        let loads =
            self.index().each(failing).take(MOST_ITEMS).filter_map(|node| self.context.bound_pods()?.load(&node.name));
        let holder = try_find(loads.flat_map(|load| &load.pods), |pod| {
            self.context.spend(4)?;
            Ok(pod.class.namespace == *self.home() && pod.class.holds(port))
        })?;
        Ok(holder.map(|pod| format!("pod {} has it", quote(&pod.name))))
    }

    pub(super) fn affinity_sought(&self) -> Option<String> {
        let terms = self.spec().pod_affinity();
        let more = if terms.len() > 1 { ", which must match its other terms too" } else { "" };
        Some(format!("it looks for {}{more}", sought(terms.first()?, self.home())))
    }

    /// The first by name of the pods of such a one of `classes` that share a domain of `key` with one of `failing`.
    fn neighbour(
        &self,
        key: &Text,
        failing: &NodeSet,
        classes: impl IntoIterator<Item = Hosted<'a>>,
        is_sought: impl Fn(&EquivalenceClass) -> Budgeted<bool>,
    ) -> Budgeted<Option<&'a Text>> {
        let (Some(bound_pods), Some(column)) = (self.context.bound_pods(), self.index().label(key)) else {
            return Ok(None);
        };
        let is_near = |node: &&Text| {
            self.context.spend(8)?;
            let domain = self.index().get(node).and_then(|node| node.labels.get(key));
            Ok(domain.and_then(|domain| column.members(domain)).is_some_and(|members| members.meets(failing)))
        };
        let mut names = Vec::new();
        for (class, nodes) in classes {
            if names.len() < MOST_CLASSES
                && is_sought(class)?
                && let Some(node) = try_find(nodes, is_near)?
            {
                self.context.spend(40)?;
                names.extend(bound_pods.name_of(class, node));
            }
        }
        Ok(names.into_iter().min())
    }

    pub(super) fn avoided(&self, failing: &NodeSet) -> Budgeted<Option<String>> {
        let (context, own) = (&self.context, &self.context.pod.metadata.labels);
        let Some(bound_pods) = context.bound_pods() else { return Ok(None) };
        for term in self.spec().pod_anti_affinity().iter().take(MOST_ITEMS) {
            let hosts = pod_terms::hosts(context, bound_pods, std::slice::from_ref(term))?;
            if !pod_terms::domains(context, &term.topology_key, hosts)?.is_disjoint(failing) {
                let at_home = pod_terms::looks_into(context.cluster, term, self.home(), self.home());
                let is_sought = |class: &EquivalenceClass| {
                    context.spend(term.weight())?;
                    Ok(at_home && class.namespace == *self.home() && pod_terms::selects(term, own, &class.labels))
                };
                let classes =
                    bound_pods.classes().candidates(term.label_selector.as_ref().as_slice(), Some(&[self.home()]));
                let example = self
                    .neighbour(&term.topology_key, failing, classes, is_sought)?
                    .map(|name| format!(", such as {}", quote(name)));
                return Ok(Some(format!("it avoids {}{}", sought(term, self.home()), example.unwrap_or_default())));
            }
        }
        self.avoiding(bound_pods, failing)
    }

    /// A pod of the namespace whose own anti-affinity keeps this one off some of `failing`.
    fn avoiding(&self, bound_pods: &'a BoundPods, failing: &NodeSet) -> Budgeted<Option<String>> {
        let (context, mut matching) = (&self.context, Vec::new());
        for (class, nodes) in bound_pods.classes().avoiding(Some(self.home()), &context.pod.metadata.labels) {
            for term in &class.anti_affinity {
                context.spend(term.weight())?;
                if matching.len() < MOST_CLASSES && PodRule::AntiAffinity(term).selects(&context.pod.metadata.labels) {
                    context.spend(40)?;
                    matching.push((
                        nodes.first().and_then(|node| bound_pods.name_of(class, node)),
                        (class, nodes),
                        term,
                    ));
                }
            }
        }
        // In an order that is the same on every run.
        matching.sort_by_key(|(name, ..)| *name);
        for (_, class, term) in matching.into_iter().take(MOST_ITEMS) {
            if let Some(name) = self.neighbour(&term.topology_key, failing, [class], |_| Ok(true))? {
                return Ok(Some(format!("pod {} avoids {}", quote(name), sought(term, self.home()))));
            }
        }
        Ok(None)
    }

    /// The first constraint that rules out one of `failing`.
    pub(super) fn skew_on(&self, spread: &TopologySpread, failing: &NodeSet) -> Budgeted<Option<Skew<'a>>> {
        let mut found = None;
        spread.each_skew(&self.context, |skew| {
            let mut left = failing.clone();
            skew.drop_crowded(&mut left);
            if found.is_none() && left != *failing {
                found = Some(skew);
            }
        })?;
        Ok(found)
    }

    pub(super) fn emptiest_domain(&self, skew: &Skew) -> Budgeted<Option<String>> {
        self.context.spend(skew.column.steps_for_all())?;
        let holds_it = |domain: &Text| skew.counts.get(domain).copied().unwrap_or(0) == skew.emptiest;
        let domains = skew.column.values().filter(|(domain, members)| holds_it(domain) && members.meets(&skew.counted));
        let (key, pods) = (quote(&skew.spread.topology_key), count(usize::try_from(skew.emptiest).unwrap_or(0), "pod"));
        Ok(Some(match domains.map(|(domain, members)| (!members.meets(&self.scope), domain)).min() {
            Some((false, domain)) => format!("{key}={} holds the minimum at {pods}", words::value(domain)),
            Some((true, _)) => format!("a {key} that the namespace may not use holds the minimum at {pods}"),
            None => format!("there are fewer {key} domains than minDomains, which holds the minimum at 0"),
        }))
    }
}
