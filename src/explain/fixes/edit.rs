//! Single changes to a pod, of which a fix is made.

use crate::explain::words::{self, quote};
use crate::model::{
    Code, Field, NodeInclusionPolicy, PodSpec, PodTerm, Quantity, Requirement, ResourceRequirements, Spread, Text,
    Toleration, WhenUnsatisfiable, names,
};
use crate::scheduling::filters::node_affinity::{List, Position};
use crate::scheduling::filters::topology_key::TopologyField;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requester {
    Pod,
    Container(usize),
    Init(usize),
}

/// Where an edit has a `new`, `None` removes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Selector {
        key: Text,
        value: Text,
        new: Option<(Text, Text)>,
    },
    Requirement {
        position: Position,
        old: Requirement,
        new: Option<Requirement>,
    },
    RemoveAffinity,
    TopologyKey {
        field: TopologyField,
        key: Text,
        new: Option<Text>,
    },
    Tolerate {
        replaces: Option<usize>,
        toleration: Toleration,
    },
    /// An amount of 0 removes the request and its limit.
    Request {
        requester: Requester,
        resource: Text,
        amount: i64,
    },
    ResourceName {
        old: Text,
        new: Option<Text>,
    },
    /// Sets `nodeTaintsPolicy: Honor` in the spread constraint at this position.
    HonourTaints(usize),
    /// Sets `whenUnsatisfiable: ScheduleAnyway` in it.
    ScheduleAnyway(usize),
}

impl Requester {
    pub fn all(pod: &PodSpec) -> impl Iterator<Item = (Self, &ResourceRequirements)> {
        let containers = pod.containers.iter().enumerate().map(|(at, c)| (Self::Container(at), &c.resources));
        let init = pod.init_containers.iter().enumerate().map(|(at, c)| (Self::Init(at), &c.resources));
        containers.chain(init).chain([(Self::Pod, &pod.resources)])
    }

    pub fn pointer(self) -> String {
        match self {
            Self::Pod => "/spec/resources".to_owned(),
            Self::Container(at) => format!("/spec/containers/{at}/resources"),
            Self::Init(at) => format!("/spec/initContainers/{at}/resources"),
        }
    }

    fn needs(self, pod: &mut PodSpec) -> Option<&mut ResourceRequirements> {
        match self {
            Self::Pod => Some(&mut pod.resources),
            Self::Container(at) => pod.containers.get_mut(at).map(|container| &mut container.resources),
            Self::Init(at) => pod.init_containers.get_mut(at).map(|container| &mut container.resources),
        }
    }
}

fn set_or_remove<T>(list: &mut Vec<T>, at: usize, set: Option<impl FnOnce(&mut T)>) {
    match (list.get_mut(at), set) {
        (Some(item), Some(set)) => set(item),
        (Some(_), None) => drop(list.remove(at)),
        (None, _) => {}
    }
}

impl Edit {
    /// Edits are listed in the pod's order, so applying them backwards keeps their positions true.
    pub fn apply_all(edits: &[Self], pod: &mut PodSpec) {
        edits.iter().rev().for_each(|edit| edit.apply(pod));
    }

    pub fn apply(&self, pod: &mut PodSpec) {
        match self {
            Self::Selector { key, new, .. } => {
                pod.node_selector.remove(key);
                if let Some((key, value)) = new.clone() {
                    pod.node_selector.insert(key, value);
                }
            }
            Self::Requirement { position, new, .. } => {
                if let Some(term) = pod.terms_mut().get_mut(position.term) {
                    let list = match position.list {
                        List::MatchExpressions => &mut term.match_expressions,
                        List::MatchFields => &mut term.match_fields,
                    };
                    set_or_remove(
                        list,
                        position.at,
                        new.as_ref().map(|new| |old: &mut Requirement| old.clone_from(new)),
                    );
                }
            }
            Self::RemoveAffinity => pod.node_affinity_mut().required = None,
            Self::TopologyKey { field: TopologyField::PodAffinity(at), new, .. } => {
                let terms = &mut pod.affinity.get_or_insert_default().pod_affinity.get_or_insert_default().required;
                set_or_remove(terms, *at, new.clone().map(|key| |term: &mut PodTerm| term.topology_key = key));
            }
            Self::TopologyKey { field: TopologyField::Spread(at), new, .. } => {
                let set = new.clone().map(|key| |spread: &mut Spread| spread.topology_key = key);
                set_or_remove(&mut pod.topology_spread_constraints, *at, set);
            }
            Self::Tolerate { replaces, toleration } => match replaces.and_then(|at| pod.tolerations.get_mut(at)) {
                Some(old) => old.clone_from(toleration),
                None => pod.tolerations.push(toleration.clone()),
            },
            Self::ResourceName { old, new } => {
                for needs in pod.all_containers_mut().map(|container| &mut container.resources) {
                    for list in [&mut needs.requests, &mut needs.limits] {
                        if let (Some(quantity), Some(new)) = (list.remove(old), new) {
                            list.insert(new.clone(), quantity);
                        }
                    }
                }
            }
            Self::HonourTaints(at) => {
                if let Some(spread) = pod.topology_spread_constraints.get_mut(*at) {
                    spread.node_taints_policy = NodeInclusionPolicy::Honor;
                }
            }
            Self::ScheduleAnyway(at) => {
                if let Some(spread) = pod.topology_spread_constraints.get_mut(*at) {
                    spread.when_unsatisfiable = WhenUnsatisfiable::ScheduleAnyway;
                }
            }
            Self::Request { requester, resource, amount } => {
                let Some(needs) = requester.needs(pod) else { return };
                if *amount == 0 {
                    needs.requests.remove(resource);
                    needs.limits.remove(resource);
                    return;
                }
                let quantity = Quantity::from_amount(resource, *amount);
                let old = needs.requests.get(resource).map(|old| old.amount(resource));
                match needs.limits.get(resource).map(|limit| limit.amount(resource)) {
                    // The API server wants request and limit equal for whatever cannot be overcommitted.
                    Some(_) if !names::is_basic_resource(resource) => needs.limits.insert(resource.clone(), quantity),
                    // It lacks its `m` too.
                    Some(limit) if resource == "cpu" && old.unwrap_or(limit) == amount.saturating_mul(1000) => {
                        needs.limits.insert(resource.clone(), Quantity::from_amount(resource, limit / 1000));
                    }
                    _ => {}
                }
                needs.requests.insert(resource.clone(), quantity);
            }
        }
    }

    /// Takes the edit back, copying from `original` no more than it touched.
    pub fn revert(&self, pod: &mut PodSpec, original: &PodSpec) {
        match self {
            Self::Selector { .. } => pod.node_selector.clone_from(&original.node_selector),
            Self::Requirement { position, .. } => {
                let original = original.terms().and_then(|terms| terms.get(position.term));
                if let (Some(term), Some(original)) = (pod.terms_mut().get_mut(position.term), original) {
                    term.clone_from(original);
                }
            }
            Self::RemoveAffinity => *pod.terms_mut() = original.terms().unwrap_or_default().to_vec(),
            Self::TopologyKey { field: TopologyField::PodAffinity(_), .. } => {
                pod.affinity.get_or_insert_default().pod_affinity.get_or_insert_default().required =
                    original.pod_affinity().to_vec();
            }
            Self::ResourceName { .. } => {
                pod.containers.clone_from(&original.containers);
                pod.init_containers.clone_from(&original.init_containers);
            }
            Self::TopologyKey { field: TopologyField::Spread(_), .. }
            | Self::HonourTaints(_)
            | Self::ScheduleAnyway(_) => {
                pod.topology_spread_constraints.clone_from(&original.topology_spread_constraints);
            }
            Self::Tolerate { .. } => pod.tolerations.clone_from(&original.tolerations),
            Self::Request { requester, .. } => {
                let original = Requester::all(original).find(|(other, _)| other == requester);
                if let (Some(needs), Some((_, original))) = (requester.needs(pod), original) {
                    needs.clone_from(original);
                }
            }
        }
    }

    /// Whether it turns a request of so many cores into one of as many millicores.
    pub fn adds_a_forgotten_milli(&self, pod: &PodSpec) -> bool {
        let Self::Request { requester, resource, amount } = self else { return false };
        let old =
            Requester::all(pod).find(|(each, _)| each == requester).and_then(|(_, needs)| needs.requests.get("cpu"));
        resource == "cpu" && old.is_some_and(|old| old.amount(resource) == amount.saturating_mul(1000))
    }

    /// The code of the cause that this removes.
    pub fn code(&self) -> Code {
        match self {
            Self::Selector { .. } => Code::NodeSelector,
            Self::Requirement { .. } | Self::RemoveAffinity => Code::NodeAffinity,
            Self::TopologyKey { .. } => Code::TopologyKey,
            Self::Tolerate { .. } => Code::UntoleratedTaint,
            Self::Request { .. } | Self::ResourceName { .. } => Code::Oversized,
            Self::HonourTaints(_) | Self::ScheduleAnyway(_) => Code::TopologySpread,
        }
    }

    pub fn field(&self) -> Field {
        match self {
            Self::Selector { key, .. } => Field::at("/spec/nodeSelector").child(key),
            Self::Requirement { position, .. } => position.field(),
            Self::RemoveAffinity => Field::at(Field::REQUIRED_AFFINITY),
            Self::TopologyKey { field, .. } => field.field(),
            Self::Tolerate { replaces: Some(at), .. } => Field::toleration(*at),
            Self::Tolerate { replaces: None, .. } => Field::at("/spec/tolerations"),
            Self::Request { .. } | Self::ResourceName { .. } => Field::at("/spec/containers"),
            Self::HonourTaints(at) | Self::ScheduleAnyway(at) => TopologyField::Spread(*at).field(),
        }
    }

    pub fn describe(&self) -> String {
        let pair = |key: &Text, value: &Text| format!("{}={}", quote(key), words::value(value));
        match self {
            Self::Selector { key, new: Some((same, value)), .. } if same == key => {
                format!("change {} to {}", quote(key), words::value(value))
            }
            Self::Selector { key, value, new: Some(new) } => {
                format!("change {} to {}", pair(key, value), pair(&new.0, &new.1))
            }
            Self::Selector { key, new: None, .. } => format!("remove {} from spec.nodeSelector", quote(key)),
            Self::Requirement { old, new: Some(new), .. } => {
                format!("change {} to {}", words::requirement(old), words::requirement(new))
            }
            Self::Requirement { position, old, new: None } => {
                format!("remove {} from nodeSelectorTerms[{}]", words::requirement(old), position.term)
            }
            Self::ResourceName { old, new: None } => format!("remove the resource {}", quote(old)),
            Self::ResourceName { old, new: Some(new) } => {
                format!("change the resource {} to {}", quote(old), quote(new))
            }
            Self::HonourTaints(at) => format!("set nodeTaintsPolicy: Honor in spec.topologySpreadConstraints[{at}]"),
            Self::ScheduleAnyway(at) => {
                format!("set whenUnsatisfiable: ScheduleAnyway in spec.topologySpreadConstraints[{at}]")
            }
            Self::RemoveAffinity => "remove the required node affinity".to_owned(),
            Self::TopologyKey { key, new: Some(new), .. } => {
                format!("change topologyKey {} to {}", quote(key), quote(new))
            }
            Self::TopologyKey { field: TopologyField::Spread(at), .. } => {
                format!("remove spec.topologySpreadConstraints[{at}]")
            }
            Self::TopologyKey { key, .. } => format!("remove the pod affinity term with topologyKey {}", quote(key)),
            Self::Tolerate { replaces: None, toleration } => {
                format!("add the toleration {}", words::toleration(toleration))
            }
            Self::Tolerate { replaces: Some(at), toleration } => {
                format!("change spec.tolerations[{at}] to {}", words::toleration(toleration))
            }
            Self::Request { requester, resource, amount } => {
                let place = match requester {
                    Requester::Pod => "spec.resources".to_owned(),
                    Requester::Container(at) => format!("spec.containers[{at}]"),
                    Requester::Init(at) => format!("spec.initContainers[{at}]"),
                };
                match amount {
                    0 => format!("remove {} from {place}", quote(resource)),
                    _ => format!("lower {} in {place} to {}", quote(resource), words::amount(resource, *amount)),
                }
            }
        }
    }
}
