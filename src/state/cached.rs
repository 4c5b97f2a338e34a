//! What berth keeps of an object.

use std::sync::Arc;

use crate::model::{AUTOSCALER_STATUS, AutoscalerStatus, Namespace, Object};
use crate::scheduling::{BoundPod, IndexedNode, Interner, Pool};
use crate::tenancy::Policy;

/// Two versions of an object that are equal here differ in nothing that matters.
#[derive(Clone, Debug, PartialEq)]
pub enum CachedObject {
    Node(Arc<IndexedNode>),
    Namespace(Arc<Namespace>),
    BoundPod(BoundPod),
    Pool(Arc<Pool>),
    AutoscalerStatus(Arc<AutoscalerStatus>),
    Policy(Arc<Policy>),
    /// Any other watched kind, as its slim type.
    Other(Arc<Object>),
}

impl CachedObject {
    /// `None` for an object that no decision reads. The policy's ConfigMap is not read here, because that can fail.
    pub fn of(object: &Object, interner: &mut Interner) -> Option<Self> {
        if Pool::KINDS.contains(&object.kind()) {
            return Pool::of(object.kind(), object.downcast()?).map(Arc::new).map(Self::Pool);
        }
        match object {
            Object::Node(node) => Some(Self::Node(Arc::new(IndexedNode::new(node, |text| interner.text(text))))),
            Object::Namespace(namespace) => Some(Self::Namespace(Arc::new(Namespace::clone(namespace)))),
            Object::Pod(pod) => BoundPod::of(pod, interner).map(Self::BoundPod),
            Object::ConfigMap(map) => (map.metadata.name == AUTOSCALER_STATUS.name)
                .then(|| Self::AutoscalerStatus(Arc::new(map.data.status.clone()))),
            Object::Workload(_) => None,
            other => Some(Self::Other(Arc::new(other.clone()))),
        }
    }
}
