//! Pools as Karpenter, Cluster API and OpenShift describe them.

use super::limits::{Limits, NODE_POOL_LABEL, NODES};
use super::platform_keys::Cloud;
use super::values::Values;
use crate::model::{Kind, Labels, Map, NodeGroup, PoolTaint, Requirement, Taint, Text, names};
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
        labels.insert(NODE_POOL_LABEL.into(), pool.metadata.name.clone());
        let taints = template.spec.taints.iter().map(PoolTaint::taint).collect();
        let open = OpenLabels::Provider(Cloud::of_label(&format!("{}/", template.spec.node_class_ref.group)));
        let mut made = Self::new(pool.metadata.name.clone(), &labels, &[], taints, open);
        made.startup_taints.clone_from(&template.spec.startup_taints);
        made.limits = limits_of_karpenter(pool);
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

        let (max_size, ready) = (max_size.trim().parse::<i64>().unwrap_or(0), group.status.ready_replicas);
        let most = max_size.max(group.spec.replicas.unwrap_or(0));
        let cloud = Cloud::of_machine_kind(&template.infrastructure_ref.kind);
        let nodes = |count: i64| [(Text::new_static(NODES), count)].into_iter().collect();
        Self {
            startup_taints: template.taints.iter().filter(is_startup).map(PoolTaint::taint).collect(),
            // A MachineDeployment answers for its MachineSets, which have copies of its annotations.
            adds_nodes: (max_size > 0 || ready < most) && !group.metadata.is_controlled_by("MachineDeployment"),
            limits: Limits { most: nodes(most), used: nodes(ready), ..Limits::default() },
            ..Self::new(group.metadata.name.clone(), &labels, &[], taints, OpenLabels::Provider(cloud))
        }
    }
}

fn limits_of_karpenter(pool: &NodeGroup) -> Limits {
    let mut most: Map<i64> = pool.spec.limits.amounts().collect();
    let mut used: Map<i64> = pool.status.resources.amounts().collect();
    if let Some(replicas) = pool.spec.replicas {
        // The status counts machines that have yet to join, too.
        used.remove(NODES);
        most.insert(Text::new_static(NODES), replicas);
    }
    let is_unready = pool.status.conditions.iter().any(|each| each.kind == "Ready" && each.status != "True");
    Limits {
        used: used
            .iter()
            .filter(|(name, _)| most.get(name).is_some())
            .map(|(name, used)| (name.clone(), *used))
            .collect(),
        most,
        is_unready: is_unready || pool.metadata.deletion_timestamp.is_some(),
        static_count: pool.spec.replicas.map(|replicas| usize::try_from(replicas).unwrap_or(0)),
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
