//! The finding for each verdict but `fits`.

use super::causes::code_of;
use super::finding::Cause;
use super::words::{count, quote};
use super::{Code, Field, Finding, Scene};
use crate::scheduling::{Constraint, Doubt, Hold, Placement, Reason, contradiction};

const NEVER: &str = "no node can ever run this pod";
const WAITS: &str = "no node can run this pod yet";

fn held(scene: &Scene, hold: &Hold, nodes: usize) -> Cause {
    let mut in_scope = scene.cluster.nodes.taints().iter().filter(|column| !column.nodes.all.is_disjoint(&scene.scope));
    let (code, field, text) = match hold {
        Hold::Cordon => (Code::Cordoned, "", "cordoned".to_owned()),
        // Another tenant's node that lacks its group's taint can hold the pod too, and its other taints stay private.
        Hold::Taint(key) if !in_scope.any(|column| column.key == *key) => {
            (Code::PassingTaint, "", "tainted for now".to_owned())
        }
        Hold::Taint(key) => (Code::PassingTaint, "", format!("tainted {} for now", quote(key))),
        Hold::PodAffinity => (
            Code::PodAffinity,
            "/affinity/podAffinity",
            "no pod that spec.affinity.podAffinity wants is near".to_owned(),
        ),
        Hold::PodAntiAffinity => (
            Code::PodAntiAffinity,
            "/affinity/podAntiAffinity",
            "pod anti-affinity keeps it from a pod that is near".to_owned(),
        ),
        Hold::Spread => (
            Code::TopologySpread,
            "/topologySpreadConstraints",
            "spec.topologySpreadConstraints would exceed maxSkew".to_owned(),
        ),
        Hold::Resource(name) if name == "pods" => (Code::ResourcesInUse, "", "no room for another pod".to_owned()),
        Hold::Resource(name) => (Code::ResourcesInUse, "/containers", format!("too little {} is free", quote(name))),
        Hold::HostPort(port) => (Code::HostPortInUse, "/containers", format!("host port {port} is in use")),
    };
    Cause { code, field: Field::at(format!("/spec{field}")), text: format!("{}: {text}", count(nodes, "node")) }
}

/// A finding that takes its code and field from its first cause.
fn caused(headline: String, causes: Vec<Cause>) -> Finding {
    let (code, field) = causes.first().map_or((Code::NoUsableNodes, Field::at("/spec")), |c| (c.code, c.field.clone()));
    Finding { causes, ..Finding::new(code, field, headline) }
}

impl Scene<'_> {
    pub fn explain(&self, placement: &Placement) -> Option<Finding> {
        let plain = |code, text: String| Finding::new(code, Field::at("/spec"), text);
        let doubt = |code, why: &str| plain(code, format!("cannot tell whether a node can run this pod: {why}"));
        Some(match &placement.reason {
            Reason::Fits => return None,
            Reason::Held(holds) => {
                caused(WAITS.to_owned(), holds.iter().take(6).map(|(hold, nodes)| held(self, hold, *nodes)).collect())
            }
            Reason::EmptyPool(pool) if self.standing.may_see(pool) => {
                plain(Code::EmptyPool, format!("{WAITS}: it waits for pool {} to add one", quote(&pool.name)))
            }
            Reason::EmptyPool(_) => plain(Code::EmptyPool, format!("{WAITS}: it waits for a pool to add one")),
            Reason::UnseenPools => Finding { code: Code::UnseenPools, ..self.no_node(WAITS, placement) }.note(
                "an autoscaler may add one, but berth cannot see its pools: list them under `pools` in berth's policy \
                 and set `poolsComplete: true`",
            ),
            Reason::Contradiction => Finding { fixes: self.fixes(&placement.demand), ..self.contradiction() },
            Reason::Oversized => Finding { code: Code::Oversized, ..self.no_node(NEVER, placement) },
            Reason::NoNode => self.no_node(NEVER, placement),
            Reason::Doubt(Doubt::NoNodes) => doubt(Code::NoNodes, "the cluster has no nodes"),
            Reason::Doubt(Doubt::Stale) => doubt(Code::StaleCache, "berth's view of the cluster is out of date"),
            Reason::Doubt(Doubt::Operator(operator)) => {
                doubt(Code::UnknownOperator, &format!("berth does not know the operator {}", quote(operator)))
            }
        })
    }

    /// Which nodes are being counted, and why those.
    fn context(&self) -> String {
        let (namespace, nodes) = (quote(self.standing.name), count(self.scope.count_ones(..), "node"));
        match self.standing.pinned_to() {
            _ if !self.pod.spec.node_name.is_empty() => {
                format!("spec.nodeName allows only {}", quote(&self.pod.spec.node_name))
            }
            Some(group) => format!("namespace {namespace} is dedicated to {}: {nodes}", quote(group)),
            None => format!("namespace {namespace} may use {nodes}"),
        }
    }

    fn no_node(&self, verdict: &str, placement: &Placement) -> Finding {
        let mut causes = self.causes(&placement.demand);
        causes.extend(self.pool_causes());
        let mut finding = caused(format!("{verdict} ({})", self.context()), causes);
        finding.fixes = self.fixes(&placement.demand);
        let key = self.standing.key();
        match self.standing.pinned_to() {
            _ if !finding.causes.is_empty() => finding,
            Some(group) => finding.note(format!(
                "berth pins this namespace's pods to nodes labelled {key}={}: ask a cluster administrator to dedicate \
                 a node to the group, or to mark it `scalesFromZero`",
                quote(group)
            )),
            None => finding.note("every node is dedicated to a tenant: ask a cluster administrator for a shared one"),
        }
    }

    fn contradiction(&self) -> Finding {
        let spec = &self.pod.spec;
        let clash = contradiction::find(spec).unwrap_or_default();
        let terms = spec.stated_terms().count();
        let authored = clash.iter().rfind(|constraint| self.imposed_by(constraint).is_none());
        let field = authored.map_or(Field::at(Field::REQUIRED_AFFINITY), Field::of);
        let mut text = match clash.as_slice() {
            [] => "spec.affinity.nodeAffinity has no term with a requirement, and an empty term matches no node"
                .to_owned(),
            [only @ (Constraint::Field { .. } | Constraint::Expression { .. })] => {
                format!("{}, which no node can match as it is written", self.wants(only))
            }
            all => all.iter().take(4).map(|constraint| self.wants(constraint)).collect::<Vec<_>>().join(", and "),
        };
        if terms > 1 {
            text += &format!("; none of the other {} can match either", count(terms - 1, "term"));
        }
        let cause = Cause { code: authored.map_or(Code::NodeAffinity, code_of), field: field.clone(), text };
        let headline = match clash.iter().find_map(|constraint| self.imposed_by(constraint)) {
            Some(_) => format!("{NEVER} ({})", self.context()),
            None => format!("{NEVER}: it contradicts itself"),
        };
        Finding { causes: vec![cause], ..Finding::new(Code::Contradiction, field, headline) }
    }
}
