//! The groups that a cluster has already: tainted nodes, and the namespaces that run nowhere else.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::entry::Entry;
use super::labels::{self, CONTROL_PLANE, NodeLabel, Stability};
use crate::explain::words::{count, some};
use crate::model::{Pod, Taint, Text, names};
use crate::scheduling::{NodeSet, Persistence};
use crate::state::{Inventory, Snapshot};

/// In a taint that says what a node is, and not whose.
const KINDS_OF_NODE: [&str; 7] = ["spot", "preempt", "gpu", "accelerator", "kubernetes.io/arch", "windows", "sandbox"];

/// The nodes that have one lasting taint, and who runs on them.
struct Tainted<'a> {
    taint: &'a Taint,
    nodes: NodeSet,
    users: BTreeMap<&'a Text, Use>,
}

/// What one namespace does with those nodes. DaemonSets do not count.
#[derive(Default)]
struct Use {
    pods: usize,
    pods_elsewhere: usize,
    /// Some pod has asked for these nodes, and has not merely landed on one.
    is_deliberate: bool,
}

impl Use {
    fn is_a_member(&self) -> bool {
        self.is_deliberate && self.pods_elsewhere == 0
    }
}

fn asks_for(pod: &Pod, taint: &Taint) -> bool {
    let spec = &pod.spec;
    let chooses_its_nodes = spec.terms().is_some() || spec.node_selector.iter().any(|(key, _)| !key.ends_with("/os"));
    spec.tolerations.iter().any(|each| each.tolerates(taint) && (!each.key.is_empty() || chooses_its_nodes))
}

/// The largest first, but a team's before that of its hardware.
fn tainted_nodes<'a>(inventory: &'a Inventory, snapshot: &'a Snapshot) -> Vec<Tainted<'a>> {
    let (cluster, index) = (&snapshot.cluster, &snapshot.cluster.nodes);
    let (mut by_node, mut totals) = (BTreeMap::<&Text, Vec<&Pod>>::new(), BTreeMap::<&Text, usize>::new());
    for pod in inventory.pods().filter(|pod| snapshot.node(&pod.spec.node_name).is_some()) {
        if !pod.belongs_to_its_node() && !snapshot.policy().is_exempt(&pod.metadata.namespace) {
            by_node.entry(&pod.spec.node_name).or_default().push(pod);
            *totals.entry(&pod.metadata.namespace).or_default() += 1;
        }
    }
    let lasting: BTreeSet<_> = cluster
        .taint_keys
        .iter()
        .filter(|each| each.persistence == Persistence::Lasting)
        .map(|each| &each.key)
        .collect();
    let taints = index.each(index.all()).flat_map(|node| &node.taints);
    let taints = taints.filter(|taint| taint.effect.blocks() && lasting.contains(&taint.key));
    let distinct: BTreeMap<_, _> = taints.map(|taint| ((&taint.key, &taint.value), taint)).collect();

    let mut all = Vec::new();
    for taint in distinct.into_values() {
        let (nodes, mut users) = (index.tainted(&taint.key, &taint.value), BTreeMap::<_, Use>::new());
        for pod in index.each(&nodes).filter_map(|node| by_node.get(&node.name)).flatten() {
            let usage = users.entry(&pod.metadata.namespace).or_default();
            usage.pods += 1;
            usage.is_deliberate |= asks_for(pod, taint);
        }
        for (namespace, usage) in &mut users {
            usage.pods_elsewhere = totals.get(namespace).map_or(0, |total| total - usage.pods);
        }
        all.push(Tainted { taint, nodes, users });
    }
    all.sort_by_key(|each| (each.is_a_kind_of_node(), Reverse(each.nodes.count_ones(..))));
    all
}

impl Tainted<'_> {
    fn is_a_kind_of_node(&self) -> bool {
        let text = self.taint.to_string().to_ascii_lowercase();
        KINDS_OF_NODE.iter().any(|word| text.contains(word))
    }

    fn is_the_control_plane(&self) -> bool {
        CONTROL_PLANE.contains(&self.taint.key.as_str())
    }

    fn members(&self) -> Vec<&Text> {
        let members = self.users.iter().filter(|(_, usage)| usage.is_a_member() && !self.is_the_control_plane());
        members.map(|(namespace, _)| *namespace).collect()
    }

    /// Why the nodes are no group's, if they are not.
    fn why_shared(&self) -> Option<String> {
        let members = self.members();
        let others: Vec<_> = self.users.keys().filter(|namespace| !members.contains(namespace)).collect();
        if self.is_the_control_plane() || (!members.is_empty() && !self.is_a_kind_of_node()) {
            None
        } else if !others.is_empty() {
            Some(format!("other nodes serve {} too", some(others.iter(), 5)))
        } else {
            (members.is_empty() && self.is_a_kind_of_node()).then(|| "no workload runs there".to_owned())
        }
    }

    /// Why the group may be none.
    fn doubt(&self, label: &NodeLabel) -> Option<&'static str> {
        let members = self.members();
        let pods_of = |are_members| -> usize {
            let users = self.users.iter().filter(|(namespace, _)| members.contains(namespace) == are_members);
            users.map(|(_, usage)| usage.pods).sum()
        };
        if label.stability == Stability::Hostname {
            Some("Only their hostnames tell them from the rest. Give them a label of their own, and name that here.")
        } else if self.is_the_control_plane() {
            (!self.users.is_empty()).then_some("Other workloads run there too, and would have to be guests.")
        } else if members.is_empty() {
            Some("No workload shows whose they are. Name their namespaces, or keep them for exempt ones and agents.")
        } else {
            (pods_of(false) > pods_of(true)).then_some("Most pods there are of namespaces that run elsewhere too.")
        }
    }

    /// One that is not `taken`.
    fn name(&self, label: &NodeLabel, taken: &BTreeSet<Text>) -> Text {
        let (members, last_word) = (self.members(), self.taint.key.rsplit('/').next().unwrap_or_default());
        let of_the_label = if label.stability <= Stability::Ownership { label.values.first() } else { None };
        let names = [Some(&self.taint.value), of_the_label, members.first().copied()].into_iter().flatten();
        let is_a_name = |name: &&str| !matches!(*name, "" | "true" | "yes" | "present") && names::is_label_value(name);
        let stem = names.map(Text::as_str).chain([last_word]).find(is_a_name).unwrap_or("group");
        let numbered = (2..).map(|number| format!("{}-{number}", &stem[..stem.len().min(55)]).into());
        [Text::from(stem)].into_iter().chain(numbered).find(|name| !taken.contains(name)).unwrap_or_default()
    }

    fn entry(&self, name: &Text, label: &NodeLabel) -> Entry {
        let why_this_label = match label.stability {
            Stability::LikeTheTaint | Stability::Ownership | Stability::Hostname => "Just these nodes have this label.",
            Stability::PoolName => {
                "Just these nodes have this pool's label. List a new pool here before you move to it."
            }
            Stability::Other => "Just these nodes have this label today. Any that gets it later joins the group.",
        };
        let mut settings = vec![
            Entry::value("nodes", json!({"key": label.key, "values": label.values})).because(why_this_label),
            Entry::value("taint", json!({"key": self.taint.key, "value": self.taint.value})),
        ];
        let members = self.members();
        if !members.is_empty() {
            let pods = self.users.iter().filter(|(each, _)| members.contains(each)).map(|(_, usage)| usage.pods).sum();
            let evidence = format!("These run {} there, and none elsewhere.", count(pods, "pod"));
            settings.push(Entry::value("namespaces", json!({"names": members})).because(evidence));
        }
        let guests = self.users.iter().filter(|(namespace, _)| !members.contains(namespace));
        settings.push(Entry::of("guests", guests.map(|(namespace, usage)| guest(namespace, usage)).collect()));
        Entry::of(name, settings)
    }
}

fn guest(namespace: &Text, usage: &Use) -> Entry {
    let by_chance =
        if usage.is_deliberate { "" } else { " None asks for these nodes, so they may be there by chance." };
    let evidence =
        format!("It runs {} there, and {} elsewhere.{by_chance}", count(usage.pods, "pod"), usage.pods_elsewhere);
    Entry::item(json!(namespace)).because(evidence).sure_if(usage.is_deliberate)
}

/// The entries of `groups`. `snapshot` has none in its policy.
pub fn propose(inventory: &Inventory, snapshot: &Snapshot) -> Vec<Entry> {
    let index = &snapshot.cluster.nodes;
    let (mut free, mut names) =
        (snapshot.tenancy.shared_nodes(index), BTreeSet::from_iter(snapshot.tenancy.guarded().cloned()));
    let by_label = |name| Entry::remark(format!("{name} is a group already, by the label {}.", snapshot.policy().key));
    let mut entries: Vec<_> = names.iter().map(by_label).collect();
    for tainted in tainted_nodes(inventory, snapshot) {
        if !tainted.nodes.is_subset(&free) {
            continue;
        }
        let nodes: Vec<_> = index.each(&tainted.nodes).map(|node| &node.name).collect();
        let these =
            format!("The taint {} is on {}: {}.", tainted.taint, count(nodes.len(), "node"), some(nodes.iter(), 3));
        let (None, Some(label)) =
            (tainted.why_shared(), labels::most_stable(&snapshot.cluster, &tainted.nodes, tainted.taint))
        else {
            let why = tainted.why_shared().unwrap_or_else(|| "no label tells them from the rest".to_owned());
            entries.push(Entry::remark(format!("{these} That makes no group, since {why}.")));
            continue;
        };
        let name = tainted.name(&label, &names);
        let entry = tainted.entry(&name, &label).because(these);
        entries.push(match tainted.doubt(&label) {
            Some(doubt) => entry.because(doubt).sure_if(false),
            None => {
                free.difference_with(&tainted.nodes);
                if tainted.is_the_control_plane() {
                    entry.because("Only exempt namespaces and agents use them.")
                } else {
                    entry
                }
            }
        });
        names.insert(name);
    }
    entries
}
