//! Each filter's words: what a constraint asks for, and what the nodes that fail it have instead.

use super::claims;
use crate::explain::Explainer;
use crate::explain::finding::Cause;
use crate::explain::words::{self, quote};
use crate::model::{Code, Field, Operator, Taint, Text};
use crate::scheduling::filters::devices::dynamic_resources::Devices;
use crate::scheduling::filters::node_affinity::{List, NodeAffinity};
use crate::scheduling::filters::taints::TaintToleration;
use crate::scheduling::filters::topology_key::TopologyField;
use crate::scheduling::{Budgeted, Column, Constraint, Filter, NodeSet, Persistence, Pool, TaintKey};
use crate::tenancy::Origin;

/// A label with more values than this is one like the hostname, and is sampled rather than tallied.
pub const MANY_VALUES: usize = 64;
const MOST_TERMS: usize = 3;

/// The node label that a constraint is about.
pub fn label_key<'a>(constraint: &Constraint<'a>) -> Option<&'a Text> {
    match *constraint {
        Constraint::NodeSelector(selector) => Some(selector.key),
        Constraint::TopologyKey(topology) => Some(topology.key),
        Constraint::NodeAffinity(NodeAffinity::Requirement(position, requirement)) => {
            (position.list == List::MatchExpressions).then_some(&requirement.key)
        }
        _ => None,
    }
}

impl Explainer<'_> {
    /// A constraint in words, with who added it if the author did not.
    pub fn describe(&self, constraint: &Constraint) -> Budgeted<String> {
        let text = match *constraint {
            Constraint::NodeName(name) => format!("spec.nodeName wants node {}", quote(name.0)),
            Constraint::NodeSelector(selector) => {
                format!("spec.nodeSelector wants {}={}", quote(selector.key), words::value(selector.value))
            }
            Constraint::NodeAffinity(affinity) => format!("spec.affinity.nodeAffinity wants {}", self.wanted(affinity)),
            Constraint::OperatingSystem(system) => format!("their kubelets refuse spec.os.name {}", quote(system.0)),
            Constraint::NodeFeature(feature) => {
                format!("status.declaredFeatures lacks {}, which the pod needs", feature.0)
            }
            Constraint::DriverPresent(driver) => format!("the CSI driver {} is not registered there", quote(driver.0)),
            Constraint::Cordon(_) => "cordoned".to_owned(),
            // Another tenant's node that lacks its group's taint can suit the pod too, and its other taints stay private.
            Constraint::Taint(TaintToleration(taint)) => {
                if !self.has_in_scope(taint) {
                    "tainted for now".to_owned()
                } else {
                    format!("tainted {} for now", quote(&taint.key))
                }
            }
            Constraint::TopologyKey(topology) => match topology.field {
                TopologyField::PodAffinity(_) => {
                    format!("spec.affinity.podAffinity wants topologyKey {}", quote(topology.key))
                }
                TopologyField::Spread(at) => {
                    format!("spec.topologySpreadConstraints[{at}] wants topologyKey {}", quote(topology.key))
                }
            },
            Constraint::NodeSize(size) => {
                format!(
                    "resources.requests wants {} {}",
                    words::amount(size.resource, size.amount),
                    quote(size.resource)
                )
            }
            Constraint::PodAffinity(_) => "no pod that spec.affinity.podAffinity wants is near".to_owned(),
            Constraint::PodAntiAffinity(_) => "pod anti-affinity keeps it from a pod that is near".to_owned(),
            Constraint::TopologySpread(_) => "spec.topologySpreadConstraints would exceed maxSkew".to_owned(),
            Constraint::VolumeTopology(topology) => self.volume_topology(&topology.0)?,
            Constraint::UnusableClaim(claim) => claims::unusable(&claim),
            Constraint::VolumeBinding(_) => self.no_free_volume()?,
            Constraint::AttachLimit(_) => "no more volumes can be attached".to_owned(),
            Constraint::Devices(devices) => self.devices(&devices)?,
            Constraint::HostPort(wanted) => format!("host port {} is in use", wanted.port.port),
            Constraint::FreeResource(free) if free.resource == "pods" => "no room for another pod".to_owned(),
            Constraint::FreeResource(free) => format!("too little {} is free", quote(free.resource)),
            Constraint::Nominations(_) => "the room is kept for a Pending pod that comes first".to_owned(),
        };
        Ok(match self.imposed_by(constraint) {
            Some(who) => format!("{text} (added by {who})"),
            None => text,
        })
    }

    pub fn has_in_scope(&self, taint: &TaintKey) -> bool {
        taint.columns.iter().any(|column| !column.all.is_disjoint(&self.scope))
    }

    fn wanted(&self, affinity: NodeAffinity) -> String {
        let NodeAffinity::Requirement(_, requirement) = affinity else { return "one of its terms".to_owned() };
        // A fence lists other tenants' groups, so it is described rather than quoted.
        if requirement.operator == Operator::NotIn && self.access.origin_of(requirement) == Origin::Berth {
            "no node of another tenant".to_owned()
        } else {
            words::requirement(requirement)
        }
    }

    /// Why the nodes in `failing` fail a constraint.
    pub fn cause(&self, constraint: &Constraint, failing: &NodeSet) -> Budgeted<Cause> {
        let text = match constraint {
            Constraint::Taint(taint) if taint.persistence() == Persistence::Lasting => {
                return self.untolerated_on(*taint, failing);
            }
            Constraint::NodeAffinity(NodeAffinity::AnyTerm(_)) => self.no_term(failing)?,
            _ => match self.detail(constraint, failing)? {
                Some(detail) => format!("{}; {detail}", self.describe(constraint)?),
                None => self.describe(constraint)?,
            },
        };
        Ok(Cause { code: constraint.code(), field: constraint.field(), text })
    }

    /// Why a pool's nodes would fail a constraint.
    pub(super) fn cause_in(&self, constraint: &Constraint, pool: &Pool) -> Budgeted<Cause> {
        if let Constraint::Taint(toleration) = constraint
            && let Some(taint) = toleration.untolerated_in(&self.context, pool)?
        {
            return self.untolerated(taint, 0);
        }
        Ok(Cause { code: constraint.code(), field: constraint.field(), text: self.describe(constraint)? })
    }

    fn detail(&self, constraint: &Constraint, failing: &NodeSet) -> Budgeted<Option<String>> {
        match constraint {
            Constraint::FreeResource(wanted) => self.most_free(wanted, failing),
            Constraint::HostPort(wanted) => self.port_holder(wanted.port, failing),
            Constraint::PodAffinity(_) => Ok(self.affinity_sought()),
            Constraint::PodAntiAffinity(_) => self.avoided(failing),
            Constraint::TopologySpread(spread) => {
                self.skew_on(spread, failing)?.map_or(Ok(None), |skew| self.emptiest_domain(&skew))
            }
            Constraint::Devices(Devices::Exist) => self.devices_on(failing),
            Constraint::Devices(Devices::AreFree) => self.device_taint_on(failing),
            _ => Ok(self.instead(constraint, failing)),
        }
    }

    /// `they have ssd (8), hdd (4)`.
    fn instead(&self, constraint: &Constraint, failing: &NodeSet) -> Option<String> {
        let is_one = failing.ones().nth(1).is_none();
        let found = if let Constraint::NodeSize(size) = constraint {
            match self.index().largest(size.resource, failing) {
                0 => "none".to_owned(),
                most => format!("{}{}", if is_one { "" } else { "at most " }, words::amount(size.resource, most)),
            }
        } else {
            let key = label_key(constraint)?;
            match self.index().label(key).filter(|column| !column.all.is_disjoint(failing)) {
                Some(column) => self.values_on(key, column, failing),
                None => "no such label".to_owned(),
            }
        };
        Some(format!("{} {found}", if is_one { "it has" } else { "they have" }))
    }

    /// `ssd (8), hdd (4)`.
    fn values_on(&self, key: &Text, column: &Column, nodes: &NodeSet) -> String {
        if column.values().len() > MANY_VALUES {
            let mut values: Vec<_> = self.index().each(nodes).filter_map(|node| node.labels.get(key)).take(2).collect();
            values.dedup();
            return format!("values such as {}", words::some(values.into_iter().map(|value| words::value(value)), 2));
        }
        let unlabelled = nodes.difference_count(&column.all);
        let counted =
            column.tally(nodes).into_iter().map(|(value, nodes)| format!("{} ({nodes})", words::value(value)));
        let rest = if unlabelled > 0 { format!(", no such label ({unlabelled})") } else { String::new() };
        words::some(counted, 4) + &rest
    }

    fn no_term(&self, failing: &NodeSet) -> Budgeted<String> {
        let mut misses = Vec::new();
        for (at, term) in self.spec().stated_terms().take(MOST_TERMS) {
            if let Some(last_straw) = self.context.narrow(NodeAffinity::of_term(at, term), &mut failing.clone())? {
                misses.push(format!("nodeSelectorTerms[{at}] wants {}", self.wanted(last_straw)));
            }
        }
        let text = format!("no term of spec.affinity.nodeAffinity matches: {}", misses.join("; "));
        Ok(match self.spec().stated_terms().skip(MOST_TERMS).count() {
            0 => text,
            more => format!("{text}; and {more} more"),
        })
    }

    pub fn untolerated_on(&self, toleration: TaintToleration, failing: &NodeSet) -> Budgeted<Cause> {
        let TaintToleration(taint) = toleration;
        let mut values = Vec::new();
        for column in &taint.columns {
            if let Some(untolerated) = toleration.untolerated(&self.context, column)? {
                self.context.spend(column.steps_for_all())?;
                values.extend(column.tally(&(&untolerated & failing)));
            }
        }
        let value = values.first().map(|(value, _)| (*value).clone()).unwrap_or_default();
        let commonest = Taint { key: taint.key.clone(), value, effect: taint.effect.clone() };
        self.untolerated(&commonest, values.len().saturating_sub(1))
    }

    fn untolerated(&self, taint: &Taint, other_values: usize) -> Budgeted<Cause> {
        let others = match other_values {
            0 => String::new(),
            1 => " (or another value)".to_owned(),
            more => format!(" (or one of {more} other values)"),
        };
        let mut text = format!("taint {}{others} is not in spec.tolerations", quote(&taint.to_string()));
        let mut field = Field::at("/spec/tolerations");
        if let Some((at, differs)) = self.toleration_meant_for(taint)? {
            text += &format!("; spec.tolerations[{at}] has {differs}");
            field = Field::toleration(at);
        }
        Ok(Cause { code: Code::UntoleratedTaint, field, text })
    }
}
