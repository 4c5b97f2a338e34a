//! The devices of each node, and which nodes have like ones.
//!
//! Thousands of nodes have devices of a few models, which differ only in their serial numbers. So each node gets a
//! fingerprint of its devices and one of which are held, and a claim is tried on one node for all with the same two.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::changes::Event;
use crate::model::inverted_index::Key;
use crate::model::{Device, Kind, Object, ObjectStore, ResourceClaim, ResourceSliceSpec, Text, qualified};
use crate::scheduling::NodeIndex;

/// An attribute with no more values than this in the whole cluster is part of a device's model.
const FEW_VALUES: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct DeviceIndex {
    slices: Arc<Slices>,
    /// By slot, the sum of a fingerprint of the position of each device that a claim holds.
    held: Arc<Vec<u64>>,
    is_outdated: bool,
}

/// Those of their pools' newest generations.
#[derive(Debug, Default)]
struct Slices {
    by_slot: Vec<Vec<Arc<Object>>>,
    /// Those that name no node.
    shared: Vec<Arc<Object>>,
    slots_by_pool: HashMap<Text, Vec<usize>>,
    /// By slot, the fingerprint of its devices.
    models: Vec<u64>,
    /// The names of the attributes that tell single devices apart. A fingerprint has only which of their values are equal.
    identifiers: HashSet<Text>,
    /// In order: an identifier's name with a string that it has, a slot, and a fingerprint of where on that node.
    values: Vec<(Key, usize, u64)>,
}

pub fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

fn name_of(key: &str) -> &str {
    qualified("", key).1
}

fn specs(slices: &[Arc<Object>]) -> impl Iterator<Item = &ResourceSliceSpec> + Clone {
    slices
        .iter()
        .filter_map(|object| if let Object::ResourceSlice(slice) = &**object { Some(&slice.spec) } else { None })
}

fn devices(slices: &[Arc<Object>]) -> impl Iterator<Item = (&ResourceSliceSpec, &Device)> {
    specs(slices).flat_map(|slice| slice.devices.iter().map(move |device| (slice, device)))
}

fn identifiers(by_slot: &[Vec<Arc<Object>>]) -> HashSet<Text> {
    // One that numbers a node's devices is the same on each node.
    let most = by_slot.iter().map(|slices| devices(slices).count()).fold(FEW_VALUES, usize::max);
    let mut values = HashMap::<_, HashSet<_>>::default();
    for (key, attribute) in by_slot.iter().flat_map(|slices| devices(slices)).flat_map(|(_, device)| &device.attributes)
    {
        let known = values.entry(name_of(key)).or_default();
        if known.len() <= most {
            known.insert(attribute);
        }
    }
    values.into_iter().filter(|(_, values)| values.len() > most).map(|(name, _)| name.into()).collect()
}

fn model(slices: &[Arc<Object>], identifiers: &HashSet<Text>) -> u64 {
    let (mut hasher, mut numbers) = (FixedState::default().build_hasher(), HashMap::default());
    for (slice, device) in devices(slices) {
        let Device { name: _, attributes, capacity, taints, consumes_counters, allow_multiple_allocations, basic } =
            device;
        (&slice.driver, slice.per_device_node_selection, attributes.len()).hash(&mut hasher);
        (capacity, taints, consumes_counters, allow_multiple_allocations, basic).hash(&mut hasher);
        for (key, attribute) in attributes {
            if !identifiers.contains(name_of(key)) {
                (key, attribute).hash(&mut hasher);
                continue;
            }
            (key, attribute.string.is_some(), attribute.is_a_list()).hash(&mut hasher);
            for value in attribute.values() {
                let next = numbers.len();
                (std::mem::discriminant(&value), numbers.entry(value).or_insert(next)).hash(&mut hasher);
            }
        }
    }
    hasher.finish()
}

impl Slices {
    fn of(nodes: &NodeIndex, objects: &ObjectStore) -> Self {
        let all: Vec<_> = objects.shared(Kind::ResourceSlice).cloned().collect();
        let (mut newest, mut found) = (HashMap::default(), Self::default());
        for slice in specs(&all) {
            let generation = newest.entry((&slice.driver, &slice.pool.name)).or_insert(slice.pool.generation);
            *generation = slice.pool.generation.max(*generation);
        }
        let mut current: Vec<_> = all.iter().zip(specs(&all)).collect();
        current.retain(|(_, slice)| newest.get(&(&slice.driver, &slice.pool.name)) == Some(&slice.pool.generation));
        current.sort_by_key(|(_, slice)| &slice.driver);
        for (object, slice) in current {
            if slice.node_name.is_empty() {
                found.shared.push(object.clone());
            } else if let Some(slot) = nodes.slot(&slice.node_name) {
                found.by_slot.resize(nodes.all().len(), Vec::new());
                found.by_slot[slot].push(object.clone());
                let slots = found.slots_by_pool.entry(slice.pool.name.clone()).or_default();
                if !slots.contains(&slot) {
                    slots.push(slot);
                }
            }
        }
        found.identifiers = identifiers(&found.by_slot);
        found.models = found.by_slot.iter().map(|slices| model(slices, &found.identifiers)).collect();
        for (slot, slices) in found.by_slot.iter().enumerate() {
            for (position, (_, device)) in devices(slices).enumerate() {
                for (key, attribute) in
                    device.attributes.iter().filter(|(key, _)| found.identifiers.contains(name_of(key)))
                {
                    if let Some(value) = &attribute.string {
                        found.values.push((
                            Key::of((name_of(key), value.as_str())),
                            slot,
                            fingerprint((position, key)),
                        ));
                    }
                }
            }
        }
        found.values.sort_unstable();
        found
    }
}

impl DeviceIndex {
    pub fn slices_on(&self, slot: usize) -> impl Iterator<Item = &ResourceSliceSpec> {
        specs(self.slices.by_slot.get(slot).map_or(&[], Vec::as_slice))
    }

    /// Those that name no node.
    pub fn shared_slices(&self) -> impl Iterator<Item = &ResourceSliceSpec> {
        specs(&self.slices.shared)
    }

    /// The nodes that a pool of this name is local to.
    pub fn slots_of(&self, pool: &str) -> &[usize] {
        self.slices.slots_by_pool.get(pool).map_or(&[], Vec::as_slice)
    }

    pub fn identifiers(&self) -> &HashSet<Text> {
        &self.slices.identifiers
    }

    /// The slots on which an identifier is this string, each with a fingerprint of the device and the key.
    pub fn places_of(&self, name: &str, value: &str) -> impl Iterator<Item = (usize, u64)> + use<'_> {
        let (wanted, values) = (Key::of((name, value)), &self.slices.values);
        let later = values.iter().skip(values.partition_point(|(key, ..)| *key < wanted));
        later.take_while(move |(key, ..)| *key == wanted).map(|(_, slot, place)| (*slot, *place))
    }

    pub fn model_on(&self, slot: usize) -> u64 {
        self.slices.models.get(slot).copied().unwrap_or(0)
    }

    pub fn held_on(&self, slot: usize) -> u64 {
        self.held.get(slot).copied().unwrap_or(0)
    }

    pub(super) fn outdate(&mut self) {
        self.is_outdated = true;
    }

    pub(super) fn count_held(&mut self, claim: &ResourceClaim, event: Event) {
        if self.is_outdated {
            return;
        }
        for held in claim.held_devices() {
            let is_it = |(slice, device): &(&ResourceSliceSpec, &Device)| {
                (&slice.driver, &slice.pool.name, &device.name) == (&held.driver, &held.pool, &held.device)
            };
            for slot in self.slices.slots_by_pool.get(&held.pool).into_iter().flatten() {
                for (position, _) in devices(&self.slices.by_slot[*slot]).enumerate().filter(|(_, each)| is_it(each)) {
                    let sum = &mut Arc::make_mut(&mut self.held)[*slot];
                    *sum = match event {
                        Event::Added => sum.wrapping_add(fingerprint(("held", position))),
                        Event::Deleted => sum.wrapping_sub(fingerprint(("held", position))),
                    };
                }
            }
        }
    }

    /// To be called after a batch of changes. It does nothing unless a slice has changed, or a node is new.
    pub fn refresh(&mut self, nodes: &NodeIndex, objects: &ObjectStore) {
        if self.is_outdated {
            let slices = Slices::of(nodes, objects);
            *self =
                Self { held: Arc::new(vec![0; slices.by_slot.len()]), slices: Arc::new(slices), is_outdated: false };
            objects.all(Kind::ResourceClaim).for_each(|claim| self.count_held(claim, Event::Added));
        }
    }
}
