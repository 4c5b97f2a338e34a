//! Changing the nodes, the pods and the objects, and with them what is derived from those.

use std::sync::Arc;

use crate::model::{Kind, Object, Text};
use crate::scheduling::{BoundPod, Cluster, EquivalenceClass, IndexedNode};

#[derive(Clone, Copy)]
pub(super) enum Event {
    Added,
    Deleted,
}

impl Cluster {
    pub fn insert_node(&mut self, node: Arc<IndexedNode>) {
        if self.nodes.slot(&node.name).is_none() {
            self.devices.outdate();
        }
        self.nodes.insert(node.clone());
        self.recount(&node.name);
    }

    pub fn bind(&mut self, pod: &BoundPod) {
        self.bound_pods.get_or_insert_default().insert(pod);
        self.recount(pod.node());
    }

    pub fn unbind(&mut self, pod: &BoundPod) {
        if let Some(pods) = &mut self.bound_pods {
            pods.remove(pod);
        }
        self.recount(pod.node());
    }

    /// Takes off the pods of one namespace on one node that `leaves` picks by name and class. Returns their names.
    pub fn unbind_on(
        &mut self,
        node: &Text,
        namespace: &str,
        leaves: impl Fn(&Text, &EquivalenceClass) -> bool,
    ) -> Vec<Text> {
        let names = self.bound_pods.as_mut().map(|pods| pods.remove_on(node, namespace, leaves));
        self.recount(node);
        names.unwrap_or_default()
    }

    /// Adds an object, or replaces the one of the same name.
    pub fn store(&mut self, object: Arc<Object>) {
        if let Some(old) = self.objects.insert(object.clone()) {
            self.follow(&old, Event::Deleted);
        }
        self.follow(&object, Event::Added);
    }

    pub fn discard(&mut self, kind: Kind, namespace: &str, name: &str) {
        if let Some(old) = self.objects.remove(kind, namespace, name) {
            self.follow(&old, Event::Deleted);
        }
    }

    fn follow(&mut self, object: &Object, event: Event) {
        match object {
            Object::ResourceClaim(claim) => self.devices.count_held(claim, event),
            Object::ResourceSlice(_) => self.devices.outdate(),
            Object::CsiNode(node) => self.recount(&node.metadata.name),
            _ => {}
        }
    }

    fn recount(&mut self, name: &str) {
        let Some((slot, node)) = self.nodes.slot(name).and_then(|slot| Some((slot, self.nodes.at(slot)?))) else {
            return;
        };
        let load = self.bound_pods.as_ref().and_then(|pods| pods.load(name));
        self.free_room.recount(slot, node, load, self.objects.get(Kind::CsiNode, "", name));
    }
}
