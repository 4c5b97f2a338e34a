//! The finding for each verdict but `fits`.

use super::causes::claims;
use super::finding::Cause;
use super::fixes::edit::Edit;
use super::words::{count, inert, quote, shorten, some};
use super::{Explainer, Finding, Fix};
use crate::model::{Code, Field, Text};
use crate::scheduling::verdict::contradiction;
use crate::scheduling::{
    Budgeted, Constraint, Doubt, Filter, Growth, OverBudget, Persistence, Placement, Reason, Verdict,
};

const NEVER: &str = "no node can ever run this pod";
pub(super) const UNKNOWN: &str = "cannot tell whether a node can run this pod";
pub(super) const LONGEST_MESSAGE: usize = 1024;
const WAITS: &str = "no node can run this pod yet";
const UNSEEN_POOLS: &str = "an autoscaler may add one, but berth cannot see its pools: list them under `pools` in \
    berth's policy and set `poolsComplete: true`";

/// A finding that takes its code and field from its first cause.
fn caused(headline: String, causes: Vec<Cause>) -> Finding {
    let (code, field) = causes.first().map_or((Code::NoUsableNodes, Field::at("/spec")), |c| (c.code, c.field.clone()));
    Finding { causes, ..Finding::new(code, field, headline) }
}

/// Points a finding at the cause that its best fix removes. Asking for less is a last resort, and takes no blame.
fn blame_by_best_fix(finding: &mut Finding) {
    let edits = finding.fixes.first().into_iter().flat_map(|fix| &fix.edits);
    let Some(edit) = edits.into_iter().find(|edit| edit.code() != Code::Oversized) else { return };
    // The tally knows which requirement or toleration is at fault, where the edit is only to the list of them.
    let is_to_a_list = matches!(edit, Edit::RemoveAffinity | Edit::Tolerate { replaces: None, .. });
    finding.field = match finding.causes.iter().rfind(|cause| cause.code == edit.code()) {
        Some(cause) if is_to_a_list => cause.field.clone(),
        _ => edit.field(),
    };
    finding.code = edit.code();
}

impl Explainer<'_> {
    /// As the budget runs out, the fixes go first, and then the causes.
    pub fn explain(&self, placement: &Placement) -> Option<Finding> {
        let mut finding = self.finding(placement).unwrap_or_else(|OverBudget| Some(self.without_causes(placement)))?;
        if self.context.pod.is_stored() && placement.reason != Reason::Gated && !self.spec().scheduling_gates.is_empty()
        {
            finding = finding.note(self.gates());
        }
        Some(finding)
    }

    fn without_causes(&self, placement: &Placement) -> Finding {
        let verdict = if placement.verdict() == Verdict::Never { NEVER } else { WAITS };
        let code = match placement.reason {
            Reason::Contradiction => Code::Contradiction,
            Reason::UnseenPools => Code::UnseenPools,
            _ if self.scope.is_clear() => Code::NoUsableNodes,
            _ => placement.last_straw.unwrap_or(Code::NoUsableNodes),
        };
        Finding::new(code, Field::at("/spec"), format!("{verdict} ({})", self.counted()))
            .note("the pod takes too much work for berth to tell the causes")
    }

    fn with_fixes(finding: Finding, fixes: Budgeted<Vec<Fix>>) -> Finding {
        match fixes {
            Ok(fixes) => Finding { fixes, ..finding },
            Err(OverBudget) => finding.note("the pod takes too much work for berth to finish the search for fixes"),
        }
    }

    /// The finding stands without these notes, if they cannot be paid for.
    fn naming_settings(&self, mut finding: Finding) -> Finding {
        finding.notes.extend(self.settings_for(&finding).unwrap_or_default());
        finding
    }

    fn gates(&self) -> String {
        let names = some(self.spec().scheduling_gates.iter().map(|gate| &gate.name), 3);
        format!("no scheduler looks at it until its scheduling gates are lifted: {names}")
    }

    fn finding(&self, placement: &Placement) -> Budgeted<Option<Finding>> {
        let plain = |code, text: String| Finding::new(code, Field::at("/spec"), text);
        let doubt = |code, why: &str| plain(code, format!("{UNKNOWN}: {why}"));
        Ok(Some(match &placement.reason {
            // What may amend a pod, or keeps it from being created, has a finding of its own.
            Reason::Fits | Reason::NotCreated | Reason::Doubt(Doubt::Amended) => return Ok(None),
            Reason::Blocked => {
                let mut causes = self.causes(Persistence::Temporary, &placement.suitable, placement.last_walked)?;
                let is_by_spread = causes.iter().any(|cause| cause.code == Code::TopologySpread);
                if is_by_spread {
                    causes.extend(self.volume_causes(&placement.suitable).unwrap_or_default());
                }
                let fix = if is_by_spread { self.honouring_taints() } else { Ok(None) };
                let mut finding = Self::with_fixes(caused(WAITS.to_owned(), causes), fix.map(Vec::from_iter));
                match &placement.preemption {
                    Some(preemption) => finding = self.preempting(finding, preemption),
                    None => finding.notes.extend(self.halt().unwrap_or(None)),
                }
                finding
            }
            Reason::Gated => {
                Finding::new(Code::Gated, Field::at("/spec/schedulingGates"), format!("{WAITS}: {}", self.gates()))
            }
            Reason::NotTried => {
                let text = format!("{WAITS}: the scheduler {} has not looked at it", quote(self.spec().scheduler()));
                Finding::new(Code::NotTried, Field::at("/spec/schedulerName"), text)
                    .note("unless the pod is new, check that a scheduler of that name is running")
            }
            Reason::Claims => {
                let finding = self.no_node(NEVER)?;
                match finding.causes.iter().find(|cause| cause.code.is_of_a_claim()) {
                    Some(cause) => Finding { code: cause.code, field: cause.field.clone(), ..finding },
                    None => finding,
                }
            }
            Reason::EmptyPool(_) => match (self.halt()?, Growth::now(&self.context)?) {
                (Some(halt), _) => plain(Code::PoolAtLimit, format!("{WAITS}: {halt}")),
                (None, Some(Growth::Pool(pool))) if self.access.may_see(&pool) => {
                    plain(Code::EmptyPool, format!("{WAITS}: it waits for pool {} to add one", quote(&pool.name)))
                }
                (None, _) => plain(Code::EmptyPool, format!("{WAITS}: it waits for a pool to add one")),
            },
            Reason::UnseenPools => {
                let finding = Finding { code: Code::UnseenPools, ..self.no_node(WAITS)? };
                finding.note(self.halt().unwrap_or(None).unwrap_or_else(|| UNSEEN_POOLS.to_owned()))
            }
            Reason::Fargate => {
                plain(Code::EmptyPool, format!("{WAITS}: Fargate adds one, if a Fargate profile selects the pod"))
            }
            Reason::EmptyGroup => {
                let group = self.access.awaited_group(self.context.cluster, self.spec());
                let notes = Vec::from_iter(group.map(|group| self.how_to_get_a_node(group)));
                Finding { notes, ..plain(Code::EmptyGroup, format!("{WAITS} ({})", self.counted())) }
            }
            // It is explained without its fence, which may be all that it clashes with.
            Reason::Contradiction if !contradiction::exists(&self.context)? => self.no_node(NEVER)?,
            Reason::Contradiction => self.contradiction()?,
            Reason::Oversized => {
                let finding = self.no_node(NEVER)?;
                let request = finding.causes.iter().find(|cause| cause.code == Code::Oversized);
                let field = request.map_or(&finding.field, |cause| &cause.field).clone();
                self.naming_settings(Finding { code: Code::Oversized, field, ..finding })
            }
            Reason::NoNode => self.naming_settings(self.no_node(NEVER)?),
            Reason::Doubt(Doubt::TooCostly) => {
                doubt(Code::TooCostly, "its constraints take more work than berth spends on one review")
            }
            Reason::Doubt(Doubt::Devices(why)) => doubt(Code::UnknownDevices, &claims::doubt(why)),
            Reason::Doubt(Doubt::Refused(message)) => {
                doubt(Code::SchedulerRefused, "berth finds no cause, and yet the scheduler has refused it")
                    .note(format!("the scheduler says: {}", inert(&shorten(message, LONGEST_MESSAGE))))
            }
            Reason::Doubt(Doubt::NoNodes) => doubt(Code::NoNodes, "the cluster has no nodes"),
            Reason::Doubt(Doubt::StandIns) => {
                doubt(Code::StandInNodes, "this virtual cluster's nodes only stand in for those of its host")
            }
            Reason::Doubt(Doubt::Stale(collection)) => {
                doubt(Code::StaleCache, &format!("berth's view of the cluster is out of date ({})", collection.name()))
            }
            Reason::Doubt(Doubt::Operator(operator)) => {
                doubt(Code::UnknownOperator, &format!("berth does not know the operator {}", quote(operator)))
            }
        }))
    }

    /// Which nodes are being counted, and why those.
    fn counted(&self) -> String {
        let (namespace, nodes) = (quote(self.access.name), count(self.scope.count_ones(..), "node"));
        if !self.spec().node_name.is_empty() {
            format!("spec.nodeName allows only {}", quote(&self.spec().node_name))
        } else if let Some(group) = self.access.pinned_to() {
            format!("namespace {namespace} is dedicated to {}: {nodes}", quote(group))
        } else {
            format!("namespace {namespace} may use {nodes}")
        }
    }

    fn no_node(&self, verdict: &str) -> Budgeted<Finding> {
        let mut causes = self.causes(Persistence::Lasting, &self.scope, None)?;
        // The nodes' causes stand without those of the pools.
        causes.extend(self.pool_causes().unwrap_or_default());
        let mut finding = Self::with_fixes(caused(format!("{verdict} ({})", self.counted()), causes), self.fixes());
        blame_by_best_fix(&mut finding);
        if !finding.causes.is_empty() || !self.scope.is_clear() {
            return Ok(finding);
        }
        Ok(match self.access.pinned_to() {
            Some(group) => finding.note(self.how_to_get_a_node(group)),
            None => finding.note("every node is dedicated to a tenant: ask a cluster administrator for a shared one"),
        })
    }

    fn how_to_get_a_node(&self, group: &Text) -> String {
        let is_pinned = self.access.pinned_to() == Some(group);
        let why = if is_pinned { "berth pins this namespace's pods to" } else { "the pod asks for" };
        format!(
            "{why} nodes labelled {}: unless one is on its way, ask a cluster administrator to dedicate a node to the \
             group",
            quote(&self.access.tenancy.label_and_taint(group).label_text())
        )
    }

    fn contradiction(&self) -> Budgeted<Finding> {
        let spec = self.spec();
        let clash = contradiction::first_clash(spec);
        let terms = spec.stated_terms().count();
        let authored = clash.iter().rfind(|constraint| self.imposed_by(constraint).is_none());
        let field = authored.map_or(Field::at(Field::REQUIRED_AFFINITY), Constraint::field);
        let mut text = match clash.as_slice() {
            [] => "spec.affinity.nodeAffinity has no term with a requirement, and an empty term matches no node"
                .to_owned(),
            [only @ Constraint::NodeAffinity(_)] => {
                format!("{}, which no node can match as it is written", self.describe(only)?)
            }
            all => all
                .iter()
                .take(4)
                .map(|constraint| self.describe(constraint))
                .collect::<Budgeted<Vec<_>>>()?
                .join(", and "),
        };
        if terms > 1 {
            text += &format!("; none of the other {} can match either", count(terms - 1, "term"));
        }
        let cause = Cause { code: authored.map_or(Code::NodeAffinity, Constraint::code), field: field.clone(), text };
        let headline = match clash.iter().find_map(|constraint| self.imposed_by(constraint)) {
            Some(_) => format!("{NEVER} ({})", self.counted()),
            None => format!("{NEVER}: it contradicts itself"),
        };
        let finding = Finding { causes: vec![cause], ..Finding::new(Code::Contradiction, field, headline) };
        let mut finding = Self::with_fixes(finding, self.fixes());
        // A guest that asks for its host's nodes clashes with the pin only until it tolerates them.
        if finding.fixes.first().is_some_and(|fix| fix.edits.iter().all(|edit| edit.code() == Code::UntoleratedTaint)) {
            blame_by_best_fix(&mut finding);
        }
        Ok(finding)
    }
}
