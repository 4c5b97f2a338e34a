//! Which pod has which IP address. It is beside the snapshot, since no decision reads it and it changes with every pod.

use std::net::IpAddr;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::model::Text;
use crate::state::CachedObject;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodName {
    pub namespace: Text,
    pub name: Text,
}

/// `None` stands for a pod on the host's network, whose address is its node's.
type Holders = SmallVec<[Option<Box<PodName>>; 1]>;

#[derive(Default)]
pub struct Addresses(HashMap<IpAddr, Holders>);

fn held_by(object: Option<&CachedObject>) -> Vec<(IpAddr, Option<Box<PodName>>)> {
    let Some(CachedObject::BoundPod(pod)) = object else { return Vec::new() };
    let name = PodName { namespace: pod.namespace().clone(), name: pod.name().clone() };
    let holder = if pod.host_network { None } else { Some(Box::new(name)) };
    pod.addresses.iter().map(|address| (address, holder.clone())).collect()
}

impl Addresses {
    /// Moves one object from its `old` version to its `new` one. Any but a pod is passed over.
    pub fn replace(&mut self, old: Option<&CachedObject>, new: Option<&CachedObject>) {
        for (address, holder) in held_by(old) {
            let holders = self.0.entry(address).or_default();
            if let Some(at) = holders.iter().position(|each| *each == holder) {
                holders.swap_remove(at);
            }
            if holders.is_empty() {
                self.0.remove(&address);
            }
        }
        for (address, holder) in held_by(new) {
            self.0.entry(address).or_default().push(holder);
        }
    }

    /// The pod that has an address to itself. A status can lag, so of two that claim it, either may be wrong.
    pub fn sole_holder(&self, address: IpAddr) -> Option<&PodName> {
        match self.0.get(&address)?.as_slice() {
            [only] => only.as_deref(),
            _ => None,
        }
    }
}
