//! Findings about isolation: breaches, and what berth adds to prevent them.

use super::Finding;
use super::words::{self, count, quote};
use crate::model::{Code, Field, Operator, Pod, Requirement};
use crate::tenancy::{Additions, Breach, NamespaceAccess};

/// `check --server` knows an agent by this warning.
pub const NOT_AN_AGENT: &str =
    "its owner is an agent, but a pod counts as an agent's only if the DaemonSet controller creates it";

pub fn breach(access: &NamespaceAccess, breach: &Breach) -> Finding {
    let namespace = quote(access.name);
    let closed = |key, value| format!("{key}={}, a group that namespace {namespace} may not use", quote(value));
    let broadly = || match access.policy() {
        policy if policy.configured_groups().all(|(_, group)| group.taint == Default::default()) => {
            format!("every {} taint", policy.key)
        }
        _ => "the taint of another group".to_owned(),
    };
    let guest = "or ask a cluster administrator to make this namespace a guest of that group";
    let node = |field: Field, name| {
        let text = format!(
            "{field} names {}, which does not exist or is a node that namespace {namespace} may not use",
            quote(name)
        );
        Finding::new(Code::ForeignNode, field, text)
    };
    match breach {
        Breach::ForeignToleration { at, key, value } => {
            let text = format!("spec.tolerations[{at}] tolerates {}", closed(key, value));
            Finding::new(Code::ForeignToleration, Field::toleration(*at), text)
                .note(format!("remove the toleration, {guest}"))
        }
        Breach::ForeignSelector { key, value } => {
            let (field, text) = (
                Field::at("/spec/nodeSelector").child(key),
                format!("spec.nodeSelector requires {}", closed(key, value)),
            );
            Finding::new(Code::ForeignSelector, field, text).note(format!("remove {key} from the selector, {guest}"))
        }
        Breach::ForeignAffinity { key, value } => {
            let text = format!("spec.affinity.nodeAffinity requires {}", closed(key, value));
            Finding::new(Code::ForeignSelector, Field::at(Field::REQUIRED_AFFINITY), text)
                .note(format!("remove the requirement, {guest}"))
        }
        Breach::NodeName(name) => {
            node(Field::at("/spec/nodeName"), name).note("remove spec.nodeName, and the scheduler picks a node")
        }
        Breach::Binding(name) => {
            let finding = node(Field::at("/target/name"), name);
            Finding { headline: format!("the Binding's {}", finding.headline), ..finding }
        }
        Breach::Scheduled => {
            let text = format!(
                "the node that the scheduler picked is dedicated to a group that namespace {namespace} may not use"
            );
            Finding::new(Code::ForeignNode, Field::at("/target/name"), text)
                .note("it will try again. If this lasts, the node lacks its group's label, or the pod is older than the group and has to be made anew")
        }
        Breach::Nomination(name) => node(Field::at("/status/nominatedNodeName"), name),
        Breach::Unconfined(requirement) => {
            let (code, text) = match requirement.operator {
                Operator::In => {
                    let pin = words::requirement(requirement);
                    (
                        Code::NotPinned,
                        format!(
                            "the pod is not pinned to the nodes of namespace {namespace}: every term of spec.affinity.nodeAffinity must require {pin}"
                        ),
                    )
                }
                _ => (
                    Code::NotFenced,
                    format!(
                        "spec.tolerations tolerates {}, and spec.affinity.nodeAffinity does not fence the pod off the dedicated nodes that namespace {namespace} may not use",
                        broadly()
                    ),
                ),
            };
            Finding::new(code, Field::at(Field::REQUIRED_AFFINITY), text).note(
                "berth adds this itself: retry, and if that fails too, a later mutating webhook is undoing berth's patch",
            )
        }
        Breach::BroadToleration { at } => {
            let text = format!(
                "the new spec.tolerations[{at}] tolerates {}, which opens dedicated nodes that namespace {namespace} may not use",
                broadly()
            );
            Finding::new(Code::ForeignToleration, Field::toleration(*at), text)
                .note("name the taint's key and value, or create the pod anew with this toleration, so that berth can fence it")
        }
        Breach::TooManyTerms(terms) => {
            let text =
                format!("spec.affinity.nodeAffinity has {terms} terms, too many for berth to pin or fence each one");
            Finding::new(Code::TooManyTerms, Field::at(Field::REQUIRED_AFFINITY), text)
                .note("merge the terms, using In with several values")
        }
        Breach::LegacySelector { key, value } => {
            let text = format!(
                "spec.nodeSelector conflicts with the node-selector annotation of namespace {namespace}, which requires {key}={value}"
            );
            Finding::new(Code::LegacySelector, Field::at("/spec/nodeSelector").child(key), text)
                .note(format!("leave {key} out of the selector, and berth adds it"))
        }
        Breach::LegacyWhitelist { at } => {
            let text = format!(
                "spec.tolerations[{at}] is not on the whitelist (tolerationsWhitelist) of namespace {namespace}"
            );
            Finding::new(Code::LegacyWhitelist, Field::toleration(*at), text).note(
                "the whitelist must also cover the not-ready and unreachable tolerations that the API server adds",
            )
        }
        Breach::LegacyAnnotation { name, problem } => {
            let text = format!("the annotation {name} of namespace {namespace} cannot be read: {}", quote(problem));
            Finding::new(Code::LegacyAnnotation, Field::default(), text)
        }
    }
}

/// For a stored pod that is older than a label, or that came in while berth was not enforcing.
pub fn unconfined_pod() -> Finding {
    let text = "is Pending, and could still be placed on a node that its namespace may not use: delete it, so that it is made anew";
    Finding::new(Code::UnconfinedPod, Field::at(Field::REQUIRED_AFFINITY), text)
}

pub fn outdated_pin(pin: &Requirement) -> Finding {
    let text = format!(
        "is Pending, and pinned to {}, but the nodes of its group that take pods have other values: make it anew, as \
         `berth repair --evict` does",
        words::requirement(pin)
    );
    Finding::new(Code::OutdatedPin, Field::at(Field::REQUIRED_AFFINITY), text)
}

/// For a fenced pod that no node suits, where a pool might.
pub fn fenced_off_pools(access: &NamespaceAccess) -> String {
    let key = &access.policy().key;
    format!(
        "its broad toleration makes berth keep it off nodes with a new value of the label {key}: if its pool has that \
         label, name the value in spec.nodeSelector"
    )
}

/// For a pod that berth patched, or whose template it patched, before the groups changed.
pub fn outdated_additions(pod: &Pod) -> &'static str {
    if pod.metadata.is_controlled_by("DaemonSet") && pod.metadata.annotations().added.is_none() {
        super::workload::UNRECORDED
    } else if pod.metadata.is_controlled_by("DaemonSet") {
        "berth patched its template for the groups as they were: restart the DaemonSet, or run `berth repair`"
    } else {
        "berth patched it for the groups as they were: make it anew, as `berth repair --evict` does"
    }
}

/// `what` is the object that berth needed to read.
pub fn retry(what: &str, name: &str) -> Finding {
    let text = format!(
        "berth could not read {what} {} from the API server, and isolation depends on it: retry in a moment",
        quote(name)
    );
    Finding::new(Code::Retry, Field::default(), text)
}

pub fn regrouped(namespace: &str) -> Finding {
    let text = format!(
        "the nodes that namespace {} may use changed while this pod was being admitted: retry in a moment",
        quote(namespace)
    );
    Finding::new(Code::Retry, Field::default(), text)
}

/// `pin it to dedicated=team-a and add 1 toleration`. A fence's groups stay unnamed.
fn additions(additions: &Additions) -> String {
    let confinement = additions.confinement().map(|requirement| match requirement.operator {
        Operator::In => format!("pin it to {}={}", requirement.key, words::some(requirement.values.iter(), 4)),
        _ => "fence it off other tenants' nodes".to_owned(),
    });
    let preference = additions.preferred.as_ref().map(|_| "make it prefer its group's nodes".to_owned());
    let selector = (!additions.node_selector.is_empty()).then(|| "add the namespace's node selector".to_owned());
    let tolerations = additions.tolerations.len();
    let tolerations = (tolerations > 0).then(|| format!("add {}", count(tolerations, "toleration")));
    [confinement, preference, selector, tolerations].into_iter().flatten().collect::<Vec<_>>().join(" and ")
}

pub fn would_patch(added: &Additions) -> Finding {
    Finding::new(Code::WouldPatch, Field::default(), format!("enforce mode would {}", additions(added)))
}
