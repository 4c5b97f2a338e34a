//! What stands in the way of enforcing a policy on a running cluster.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::admission::{Purpose, Stage, admit_one};
use crate::analysis::audit::audit;
use crate::analysis::stored::problem::why_stuck;
use crate::analysis::stored::unread;
use crate::analysis::{Diagnostic, ObjectRef};
use crate::model::{Code, Family, Kind, Object, Pod, Text};
use crate::state::{Inventory, Simulation, Snapshot};

/// `audit`'s findings under the proposed policy, and the running pods that could not be made anew.
#[derive(Default)]
pub struct Obstacles {
    pub blocking: Vec<Diagnostic>,
    /// What does not run, and could not without the policy either.
    pub harmless: Vec<Diagnostic>,
}

/// `proposed` has the policy, and `without_groups` has none of its groups.
pub fn find(inventory: &Inventory, without_groups: &Snapshot, proposed: &Snapshot) -> Obstacles {
    // That some pool which berth cannot see might take a pod is no assurance.
    let has_unseen_pools = proposed.cluster.has_unseen_pools();
    let known = [without_groups, proposed].map(|snapshot| Simulation::of(snapshot).with_only_known_pools());
    let [without_groups, proposed] = known.each_ref().map(Simulation::snapshot);
    let errors = |snapshot| audit(inventory, snapshot, &[]).diagnostics.into_iter().filter(Diagnostic::fails);
    let found: Vec<_> = errors(proposed).collect();
    let before: HashSet<_> =
        if found.is_empty() { HashSet::default() } else { errors(without_groups).map(|each| each.object).collect() };

    let running = inventory.pods().filter(|pod| !pod.spec.node_name.is_empty());
    let running: Vec<_> = running.filter(|pod| !proposed.policy().is_exempt(&pod.metadata.namespace)).collect();
    let workload_of = |pod| {
        let (kind, name) = inventory.workload_of(pod);
        (kind, &pod.metadata.namespace, name)
    };
    let runs: BTreeSet<_> = running.iter().copied().map(workload_of).collect();
    let is_harmless = |each: &Diagnostic| {
        let ObjectRef { kind, namespace, name } = &each.object;
        each.each_part().iter().all(|part| part.code().explains_a_verdict())
            && before.contains(&each.object)
            && !runs.contains(&(kind, namespace, name))
            // It may well run on a pool that is at zero now, which a pin would keep it off.
            && !(has_unseen_pools && proposed.access(namespace).pinned_to().is_some())
    };
    let (mut harmless, mut blocking): (Vec<_>, Vec<_>) = found.into_iter().partition(is_harmless);
    if has_unseen_pools {
        harmless.clear();
    }

    // `audit` judges a running pod by its node alone, and not every pod has a template that berth can read.
    let (mut tried, mut told) =
        (HashSet::default(), HashSet::from_iter(blocking.iter().map(|each| each.object.clone())));
    for pod in running {
        let anew = made_anew(pod);
        let owner = pod.metadata.controller().map(|owner| (&pod.metadata.namespace, owner, anew.spec.clone()));
        if owner.is_some_and(|owner| !tried.insert(owner)) {
            continue;
        }
        if pod.metadata.annotations().mirror.is_some() {
            continue;
        }
        let decision = admit_one(proposed, &anew, Stage::Defaulted, Purpose::BulkDiagnosis).decision;
        let Some(finding) = why_stuck(&decision) else { continue };
        let denied =
            Diagnostic::of(ObjectRef::of_kind(Kind::Pod, &pod.metadata), finding.clone()).owned_as(inventory, pod);
        if told.insert(denied.workload().clone()) {
            blocking.push(denied);
        }
    }
    let moved = moved_cron_jobs(inventory, proposed).filter(|each| told.insert(each.object.clone()));
    blocking.extend(moved);
    if !inventory.has_read(Family::Pods) {
        blocking.extend(unread::diagnostic(&[Family::Pods]));
    }
    Obstacles { blocking, harmless }
}

/// Between its runs, only a CronJob's finished pods show where it runs.
fn moved_cron_jobs<'a>(inventory: &'a Inventory, proposed: &'a Snapshot) -> impl Iterator<Item = Diagnostic> + 'a {
    let pods = inventory.objects.iter().filter_map(Object::downcast::<Pod>);
    pods.filter(|pod| pod.is_finished()).filter_map(|pod| {
        let ("CronJob", name) = inventory.workload_of(pod) else { return None };
        let node = proposed.node(&pod.spec.node_name).filter(|node| !proposed.access_of_pod(pod).may_use(node))?;
        let object = ObjectRef::in_namespace("CronJob", &pod.metadata.namespace, name);
        let message = format!("has run on {}, which its namespace may not use under this policy", node.name);
        Some(Diagnostic::new(Code::MisplacedPod, object, message))
    })
}

/// As it came from its controller, with what other admission plugins gave it.
fn made_anew(pod: &Pod) -> Pod {
    let mut anew = pod.clone();
    (anew.spec.node_name, anew.status) = (Text::default(), Default::default());
    anew
}
