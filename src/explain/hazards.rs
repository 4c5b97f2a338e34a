//! What can keep a pod from running, or from some of its nodes, although the scheduler finds it one.

use super::words::{count, quote};
use super::{Explainer, Finding};
use crate::model::{Code, Field, Text, Toleration, names};
use crate::scheduling::controllers::selected_nodes;
use crate::scheduling::filters::taints::TaintToleration;
use crate::scheduling::filters::volumes;
use crate::scheduling::{Budgeted, Filter, NodeSet, Persistence};

/// Labels and taints of the nodes that are no workers.
const CONTROL_PLANE: [&str; 3] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd"];
/// Taints of the nodes that are no machines.
const VIRTUAL: [&str; 2] = ["virtual-kubelet.io/provider", "eks.amazonaws.com/compute-type"];
const MOST_TAINTS: usize = 3;

impl Explainer<'_> {
    /// Nothing keeps the scheduler from putting the pod on a node that cannot run its images.
    pub fn mixed_systems(&self) -> Budgeted<Option<Finding>> {
        let systems = ["linux", "windows"].map(|name| self.index().labelled(names::OS, [&Text::new_static(name)]));
        let names_both = self.spec().required_expressions().any(|each| names::stable_label(&each.key) == names::OS);
        if names_both || systems.iter().any(|nodes| nodes.is_disjoint(&self.scope)) {
            return Ok(None);
        }
        let mut lasting = self.context.constraints_that_are(Persistence::Lasting)?;
        lasting.retain(|each| each.code() != Code::OperatingSystem);
        let open = self.context.feasible(lasting, &self.scope)?;
        let [linux, windows] = systems.map(|nodes| nodes.intersection_count(&open));
        let text = format!(
            "it selects no operating system, so the scheduler may put it on {} or on {}",
            count(linux, "Linux node"),
            count(windows, "Windows node")
        );
        let system = self.spec().os.name().map_or("linux", Text::as_str);
        let finding = Finding::new(Code::MixedSystems, Field::at("/spec"), text).note(format!(
            "add its own to spec.nodeSelector, as in {}: {}",
            names::OS,
            quote(system)
        ));
        Ok((linux > 0 && windows > 0).then_some(finding))
    }

    /// For pods that run side by side: as replicas, or else only during a rolling update.
    pub fn single_node_volume(&self, suitable: &NodeSet, are_replicas: bool) -> Budgeted<Option<Finding>> {
        self.context.spend(20 * self.spec().volumes.claims.len())?;
        let stay_together = self.spec().pod_affinity().iter().any(|term| term.topology_key == names::HOSTNAME);
        let Some(claim) = volumes::single_node_claim(self.context.cluster, self.context.pod) else { return Ok(None) };
        if stay_together || suitable.intersection_count(&self.scope) <= 1 {
            return Ok(None);
        }
        let (harm, advice) = if are_replicas {
            ("a replica on any other node never starts", "give each replica a claim of its own, or use ReadWriteMany")
        } else {
            (
                "a rolling update sticks if the new pod lands on another node than the old",
                "set spec.strategy.type to Recreate",
            )
        };
        let text = format!("claim {} is ReadWriteOnce and attaches to one node, so {harm}", quote(claim));
        Ok(Some(Finding::new(Code::SingleNodeVolume, Field::at("/spec/volumes"), text).note(advice)))
    }

    /// For a DaemonSet: the taints that keep it off workers which it selects. A group's are spoken of elsewhere.
    pub fn tainted_workers(&self) -> Budgeted<Option<Finding>> {
        let (context, index) = (&self.context, self.index());
        let mut workers = &selected_nodes(context.cluster, context.pod, context.budget)? & &self.scope;
        for column in CONTROL_PLANE.iter().filter_map(|key| index.label(key)) {
            workers.difference_with(&column.all);
        }
        let is_of_no_worker = |key: &str| CONTROL_PLANE.contains(&key) || VIRTUAL.contains(&key);
        for column in index.taints().iter().filter(|column| is_of_no_worker(&column.key)) {
            workers.difference_with(&column.nodes.all);
        }
        let of_windows = index.labelled(names::OS, [&Text::new_static("windows")]);
        // One that could run elsewhere too has images for Linux.
        if !workers.is_subset(&of_windows) {
            workers.difference_with(&of_windows);
        }
        let is_a_groups = |key: &Text| self.access.concerns_groups(&Toleration::exists(key, Default::default()));
        let taints = TaintToleration::constraints(context)?
            .filter(|taint| taint.persistence() == Persistence::Lasting && !is_a_groups(&taint.0.key));
        let (mut causes, mut missed) = (Vec::new(), 0);
        for taint in taints {
            let mut failing = workers.clone();
            context.narrow([taint], &mut workers)?;
            failing.difference_with(&workers);
            missed += failing.count_ones(..);
            if !failing.is_clear() && causes.len() < MOST_TAINTS {
                let cause = self.untolerated_on(taint, &failing)?;
                causes.push(format!("{}: {}", count(failing.count_ones(..), "node"), cause.text));
            }
        }
        let text = format!("this DaemonSet will miss {} that its template selects", count(missed, "worker node"));
        let finding = Finding::new(Code::DaemonSetMissesNodes, Field::at("/spec/tolerations"), text)
            .note("tolerate the taint if it should run there, or else select the nodes that it is for");
        Ok((missed > 0).then(|| causes.into_iter().fold(finding, Finding::caused_by)))
    }
}
