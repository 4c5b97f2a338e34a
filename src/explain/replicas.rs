//! Why fewer replicas can be placed than are wanted, and why a rolling update cannot proceed. The fields are those of
//! the template.

use super::finding::Cause;
use super::words::{count, quote};
use super::{Explainer, Finding, Fix};
use crate::model::{Code, Field, names};
use crate::scheduling::replicas::{self, Ceiling, Separator};
use crate::scheduling::{Budgeted, NodeSet, Persistence, PodRule};

fn field(separator: &Separator) -> Field {
    match separator {
        Separator::AntiAffinity { term, .. } => {
            Field::at(format!("/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/{term}"))
        }
        Separator::HostPort(_) => Field::at("/spec/containers"),
    }
}

fn limit(Ceiling { domains, separator }: &Ceiling) -> String {
    match separator {
        Separator::AntiAffinity { key, .. } => format!(
            "required pod anti-affinity allows one pod for each {}, and the nodes that suit it have {}",
            quote(key),
            count(*domains, "value")
        ),
        Separator::HostPort(port) => {
            format!("host port {port} allows one pod on each node, and it has {} to run on", count(*domains, "node"))
        }
    }
}

pub fn exceed_domains(ceiling: &Ceiling, replicas: i64) -> Finding {
    let headline = format!("{} of {replicas} can be placed: {}", ceiling.domains, limit(ceiling));
    Finding::new(Code::ReplicasExceedDomains, field(&ceiling.separator), headline).note(match ceiling.separator {
        Separator::AntiAffinity { .. } => "make the term preferred, or lower spec.replicas",
        Separator::HostPort(_) => "use a Service in place of the host port, or lower spec.replicas",
    })
}

fn stuck(separator: &Separator, why: &str) -> Finding {
    Finding::new(Code::RolloutStuck, field(separator), format!("a rolling update can never make progress: {why}"))
}

pub fn rollout_stuck(ceiling: &Ceiling) -> Finding {
    stuck(&ceiling.separator, &limit(ceiling))
        .note("old pods fill them all and none may stop first: raise spec.strategy.rollingUpdate.maxUnavailable")
}

/// A DaemonSet's new pod comes up beside the old one, on the same node.
pub fn surge_stuck(separator: &Separator) -> Finding {
    let why = match separator {
        Separator::AntiAffinity { .. } => "its required pod anti-affinity keeps the new pod from the old".to_owned(),
        Separator::HostPort(port) => format!("the new pod waits for host port {port}, which the old one holds"),
    };
    stuck(separator, &why)
        .note("the old pod stops only once the new one is ready: set maxSurge to 0 and maxUnavailable to 1, in spec.updateStrategy.rollingUpdate")
}

pub fn uncounted(placed: i64, wanted: i64) -> Finding {
    let text = format!("at least {placed} of {wanted} can be placed: counting the rest takes too much work");
    Finding::new(Code::ReplicasExceedRoom, Field::at("/spec"), text)
}

pub fn gang_falls_short(group: &str, size: i64, room: i64, wanted: i64) -> String {
    format!(
        "0 of {wanted} can be placed: the gang {} starts only with {size} pods, and there is room for {room}",
        quote(group)
    )
}

/// How a count of replicas came out.
#[derive(Clone, Copy)]
pub struct Shortfall {
    pub placed: i64,
    pub wanted: i64,
    pub is_estimate: bool,
}

impl Shortfall {
    pub fn without_causes(self, ceiling: Option<&Ceiling>) -> Finding {
        self.at_its_ceiling(ceiling).unwrap_or_else(|| self.finding("", Vec::new()))
    }

    fn at_its_ceiling(self, ceiling: Option<&Ceiling>) -> Option<Finding> {
        ceiling
            .filter(|ceiling| ceiling.domains as i64 == self.placed)
            .map(|ceiling| exceed_domains(ceiling, self.wanted))
    }

    fn finding(self, why: &str, causes: Vec<Cause>) -> Finding {
        let field = causes.last().map_or(Field::at("/spec"), |cause| cause.field.clone());
        let headline = format!("{} of {} can be placed{why}", self.placed, self.wanted);
        let finding = Finding { causes, ..Finding::new(Code::ReplicasExceedRoom, field, headline) };
        if self.is_estimate {
            finding.note("this is an estimate: the order in which the scheduler places them could change it")
        } else {
            finding
        }
    }
}

/// The cluster of these has the replicas that were placed.
impl Explainer<'_> {
    /// `recount` says how many can be placed with a fix applied.
    pub fn shortfall(
        &self,
        shortfall: Shortfall,
        suitable: &NodeSet,
        ceiling: Option<&Ceiling>,
        recount: impl Fn(&Fix) -> Budgeted<i64>,
    ) -> Budgeted<Finding> {
        let causes = self.causes_on(suitable)?;
        let is_about = |code| causes.iter().any(|cause| cause.code == code);
        let (is_by_spread, is_by_room) = (is_about(Code::TopologySpread), is_about(Code::ResourcesInUse));
        let mut finding = shortfall
            .at_its_ceiling(ceiling)
            .unwrap_or_else(|| shortfall.finding(", and no node can run the next", causes));
        if is_by_spread {
            // The count and its causes stand without the fixes and notes that cannot be paid for.
            let checked = |fix: Fix| match recount(&fix).ok()? {
                placed if placed == shortfall.wanted => Some(fix.leading_to(&format!("all {placed} can be placed"))),
                placed => (placed > shortfall.placed).then(|| fix.leading_to(&format!("{placed} can be placed"))),
            };
            finding.fixes.extend(
                [Fix::honouring_taints(self.spec()), Fix::scheduling_anyway(self.spec())]
                    .into_iter()
                    .flatten()
                    .filter_map(checked),
            );
        }
        let is_one_to_a_node = finding.code == Code::ReplicasExceedDomains;
        if (is_by_room || is_one_to_a_node) && finding.fixes.is_empty() {
            finding.notes.extend(self.more_nodes(shortfall, suitable).unwrap_or(None));
        }
        finding.notes.extend(self.growth().unwrap_or(None));
        Ok(finding)
    }

    /// For a pod set with one pod for each node, of which those in `missed` stay Pending.
    pub fn missed_nodes(&self, shortfall: Shortfall, missed: &NodeSet) -> Budgeted<Finding> {
        Ok(shortfall.finding(
            ": its controller makes a pod for each node that the template selects, and the rest stay Pending",
            self.causes_on(missed)?,
        ))
    }

    /// Why none of `nodes` can run the pod now.
    fn causes_on(&self, nodes: &NodeSet) -> Budgeted<Vec<Cause>> {
        let mut unsuitable = nodes & &self.scope;
        let suitable = self.context.feasible(self.context.constraints_that_are(Persistence::Lasting)?, &unsuitable)?;
        unsuitable.difference_with(&suitable);
        Ok([
            self.causes(Persistence::Lasting, &unsuitable, None)?,
            self.causes(Persistence::Temporary, &suitable, None)?,
        ]
        .concat())
    }

    fn more_nodes(&self, shortfall: Shortfall, suitable: &NodeSet) -> Budgeted<Option<String>> {
        let mut is_spread = false;
        for rule in replicas::among_siblings(&self.context)? {
            match rule {
                PodRule::AntiAffinity(term) if term.topology_key == names::HOSTNAME => {}
                PodRule::AntiAffinity(_) | PodRule::Affinity(_) => return Ok(None),
                PodRule::Spread(_) => is_spread = true,
            }
        }
        let Some((node, each)) = replicas::typical_node(&self.context, &(suitable & &self.scope))? else {
            return Ok(None);
        };
        let nodes = (shortfall.wanted - shortfall.placed).unsigned_abs().div_ceil(each.unsigned_abs());
        let least = if is_spread { "at least " } else { "" };
        Ok(Some(format!(
            "the rest would take {least}{} like {}, at {each} to a node",
            count(usize::try_from(nodes).unwrap_or(usize::MAX), "more node"),
            quote(&node.name)
        )))
    }
}
