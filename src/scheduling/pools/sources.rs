//! Pools as Karpenter, Cluster API and OpenShift describe them.

use super::values::Values;
use crate::model::{Kind, Labels, NodeGroup, PoolTaint, Requirement, Taint, names};
use crate::scheduling::{OpenLabels, Pool};

impl Pool {
    /// The kinds whose objects describe pools.
    pub const KINDS: &[Kind] =
        &[Kind::NodePool, Kind::MachineDeployment, Kind::MachineSet, Kind::MachinePool, Kind::OpenShiftMachineSet];
    /// Those that can have start-up taints.
    pub const STARTUP_KINDS: &[Kind] = &[Kind::NodePool, Kind::MachineDeployment, Kind::MachineSet];

    /// `None` for a group that changes no verdict.
    pub fn of(kind: Kind, group: &NodeGroup) -> Option<Self> {
        let pool = match kind {
            Kind::NodePool => Self::from_karpenter(group),
            Kind::OpenShiftMachineSet => Self::from_openshift(group),
            _ => Self::from_cluster_api(group),
        };
        let matters = pool.adds_nodes || !pool.startup_taints.is_empty();
        matters.then(|| Self { source: Some((kind, group.metadata.namespace.clone())), ..pool })
    }

    /// A NodePool's nodes have its template's labels, and for each requirement some value that passes it.
    fn from_karpenter(pool: &NodeGroup) -> Self {
        let template = &pool.spec.template;
        let mut labels = template.metadata.labels.clone();
        labels.insert("karpenter.sh/nodepool".into(), pool.metadata.name.clone());
        let taints = template.spec.taints.iter().map(PoolTaint::taint).collect();
        let mut made = Self::new(pool.metadata.name.clone(), &labels, &[], taints, OpenLabels::Provider);
        made.startup_taints.clone_from(&template.spec.startup_taints);
        // A static pool keeps its number of nodes, whatever is Pending.
        made.adds_nodes = pool.spec.replicas != Some(0);
        for requirement in &template.spec.requirements {
            let key = names::stable_label(&requirement.key);
            narrow(made.labels.entry(key.into()).or_insert_with(Values::anything), requirement);
        }
        made
    }

    fn from_cluster_api(group: &NodeGroup) -> Self {
        let inherited = group.spec.template.metadata.labels.iter().filter(|(key, _)| reaches_the_node(key));
        let labels = inherited.map(|(key, value)| (key.clone(), value.clone())).collect();
        Self::of_machines(group, &labels, &group.metadata.annotations().group_max_size)
    }

    fn from_openshift(group: &NodeGroup) -> Self {
        let labels = &group.spec.template.spec.metadata.labels;
        let mut made = Self::of_machines(group, labels, &group.metadata.annotations().openshift_max_size);
        // The kubelet's configuration gives this role, and the MachineSet does not show it.
        made.labels.entry("node-role.kubernetes.io/worker".into()).or_insert_with(Values::anything);
        made
    }

    /// A group of machines adds nodes if the autoscaler may grow it, or while some of them have yet to join.
    fn of_machines(group: &NodeGroup, template_labels: &Labels, max_size: &str) -> Self {
        let (annotations, template) = (group.metadata.annotations(), &group.spec.template.spec);
        // The autoscaler skips an item that it cannot read, so berth does too.
        let stated = annotations.group_labels.split(',').filter_map(|item| item.split_once('='));
        let mut labels: Labels = stated.map(|(key, value)| (key.trim().into(), value.trim().into())).collect();
        labels.fill_from(template_labels);

        let is_startup = |taint: &&PoolTaint| taint.propagation == "OnInitialization";
        let mut taints: Vec<Taint> =
            annotations.group_taints.split(',').filter_map(|item| item.trim().parse().ok()).collect();
        for taint in template.taints.iter().filter(|taint| !is_startup(taint)) {
            if !taints.iter().any(|stated| stated.key == taint.key && stated.effect == taint.effect) {
                taints.push(taint.taint());
            }
        }

        let may_grow = max_size.trim().parse::<u64>().is_ok_and(|size| size > 0);
        Self {
            startup_taints: template.taints.iter().filter(is_startup).map(PoolTaint::taint).collect(),
            adds_nodes: may_grow || group.status.ready_replicas < group.spec.replicas.unwrap_or(0),
            ..Self::new(group.metadata.name.clone(), &labels, &[], taints, OpenLabels::Provider)
        }
    }
}

/// Cluster API copies a Machine's labels to its node only under these domains.
fn reaches_the_node(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    domain == "node-role.kubernetes.io"
        || domain.ends_with("node-restriction.kubernetes.io")
        || domain.ends_with("node.cluster.x-k8s.io")
}

/// Karpenter adds `Gte` and `Lte`. A requirement that berth cannot read narrows nothing, because doubt admits.
fn narrow(values: &mut Values, requirement: &Requirement) {
    if requirement.is_well_formed() {
        return values.require(requirement);
    }
    match (requirement.operator.as_str(), requirement.bound()) {
        ("Gte", Some(bound)) => values.keep_range(bound.into(), i128::MAX),
        ("Lte", Some(bound)) => values.keep_range(0, bound.into()),
        _ => {}
    }
}
