//! Object metadata.

use std::sync::Arc;

use crate::model::{Labels, Text};

api_structs! {
    pub struct Metadata {
        pub name: Text,
        pub generate_name: Text,
        pub namespace: Text,
        pub labels: Labels,
        #[schemars(with = "Labels")]
        pub annotations: Option<Arc<Annotations>>,
        pub owner_references: Vec<Owner>,
        #[schemars(with = "()")]
        pub creation_timestamp: Text,
        pub deletion_timestamp: Option<Text>,
    }

    /// The annotations that mean something to berth. No other is ever held.
    pub struct Annotations {
        #[serde(rename = "berth.dev/allow-pending")]
        pub allow_pending: Text,
        #[serde(rename = "berth.dev/added")]
        pub added: Option<Text>,
        #[serde(rename = "berth.dev/guarded")]
        pub guarded: Text,
        #[serde(rename = "berth.dev/released")]
        pub released: Text,
        #[serde(rename = "berth.dev/undo")]
        pub undo: Text,
        #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict")]
        pub safe_to_evict: Text,
        #[serde(rename = "karpenter.sh/do-not-disrupt")]
        pub do_not_disrupt: Text,
        #[serde(rename = "berth.dev/probe")]
        pub probe: Option<Text>,
        #[serde(rename = "kubernetes.io/config.mirror")]
        pub mirror: Option<Text>,
        #[serde(rename = "scheduler.alpha.kubernetes.io/node-selector")]
        pub node_selector: Text,
        #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
        pub default_tolerations: Text,
        #[serde(rename = "scheduler.alpha.kubernetes.io/tolerationsWhitelist")]
        pub tolerations_whitelist: Text,
        #[serde(rename = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size")]
        pub group_max_size: Text,
        #[serde(rename = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size")]
        pub openshift_max_size: Text,
        #[serde(rename = "capacity.cluster-autoscaler.kubernetes.io/labels")]
        pub group_labels: Text,
        #[serde(rename = "capacity.cluster-autoscaler.kubernetes.io/taints")]
        pub group_taints: Text,
        #[serde(rename = "pv.kubernetes.io/bind-completed")]
        pub bind_completed: Option<Text>,
        #[serde(rename = "volume.kubernetes.io/selected-node")]
        pub selected_node: Text,
        #[serde(rename = "volume.beta.kubernetes.io/storage-class")]
        pub storage_class: Option<Text>,
        #[serde(rename = "storageclass.kubernetes.io/is-default-class")]
        pub is_default_class: Text,
    }

    pub struct Condition {
        #[serde(rename = "type")]
        pub kind: Text,
        pub status: Text,
        pub message: Text,
    }

    pub struct Owner {
        /// Empty in a snapshot of an older berth.
        pub api_version: Text,
        pub kind: Text,
        pub name: Text,
        pub controller: bool,
    }
}

/// berth's annotations on a node. An empty one is not there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeRecord {
    /// The group that stays guarded for as long as this node is there, even with no namespace.
    pub guarded: Text,
    /// The group from which `dedicate --undo` has released a node that keeps its label or taint.
    pub released: Text,
    /// Which of the group's label and taint `dedicate --undo` removes.
    pub undo: Text,
}

impl NodeRecord {
    pub fn of(metadata: &Metadata) -> Self {
        let Annotations { guarded, released, undo, .. } = metadata.annotations();
        Self { guarded: guarded.clone(), released: released.clone(), undo: undo.clone() }
    }

    /// Whether it says that the node is in this group, or has been released from it.
    pub fn is_for(&self, group: &Text) -> bool {
        self.guarded == *group || self.released == *group
    }

    pub fn annotations(&self) -> Labels {
        let all = [
            ("berth.dev/guarded", &self.guarded),
            ("berth.dev/released", &self.released),
            ("berth.dev/undo", &self.undo),
        ];
        all.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.into(), value.clone())).collect()
    }
}

impl Owner {
    /// Its name, if it is a DaemonSet of Kubernetes' own. Other projects have a kind of that name too.
    pub fn daemon_set(&self) -> Option<&Text> {
        let is_of_apps = self.api_version.is_empty() || self.api_version.starts_with("apps/");
        (self.kind == "DaemonSet" && is_of_apps).then_some(&self.name)
    }
}

impl Metadata {
    pub fn annotations(&self) -> &Annotations {
        static NONE: std::sync::LazyLock<Annotations> = std::sync::LazyLock::new(Annotations::default);
        self.annotations.as_deref().unwrap_or(&NONE)
    }

    pub fn annotations_mut(&mut self) -> &mut Annotations {
        Arc::make_mut(self.annotations.get_or_insert_default())
    }

    /// Its namespace and name.
    pub fn key(&self) -> (&Text, &Text) {
        (&self.namespace, &self.name)
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// The name of the DaemonSet that controls it.
    pub fn daemon_set(&self) -> Option<&Text> {
        self.controller()?.daemon_set()
    }

    pub fn is_controlled_by(&self, kind: &str) -> bool {
        self.controller().is_some_and(|owner| owner.kind == kind)
    }

    /// Orders objects so that the newest is the greatest, and of two, the first by name. One with no time is yet to be
    /// created.
    pub fn newness(&self) -> impl Ord + use<'_> {
        (self.creation_timestamp.is_empty(), &self.creation_timestamp, std::cmp::Reverse(&self.name))
    }

    /// The name, or for an object that has none yet, the prefix of the one that it will get.
    pub fn display_name(&self) -> &Text {
        if self.name.is_empty() { &self.generate_name } else { &self.name }
    }
}
