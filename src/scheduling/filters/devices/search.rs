//! Which nodes have devices for all that a pod claims.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::allocate::{self, Candidate, Choice};
use super::reach::Reachability;
use super::selector::{Evaluation, Selector};
use crate::model::{
    AllocatedDevice, Attribute, Device, DeviceClass, DeviceSelector, DeviceTaintRule, ExactRequest, Kind, Lookup,
    ObjectStore, ResourceClaim, ResourceSliceSpec, Taint, Text, Toleration, qualified,
};
use crate::scheduling::filters::volumes;
use crate::scheduling::{Budgeted, Cluster, Context, NodeSet};

/// Which devices there are to allocate from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocateFrom {
    /// Those that no claim has, and no taint bars. A claim keeps the allocation that it has.
    Free,
    /// All, as if no claim had any.
    All,
}

/// Why a search proves less than it seems to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceDoubt {
    /// berth cannot evaluate this selector.
    Selector(Text),
    /// berth does not model this field.
    Feature(&'static str),
    /// A selector reads this attribute, which a device lacks. That device has the others.
    Attribute(Text, Vec<Text>),
}

/// One way to serve a request, before any node is looked at.
struct SubRequest<'a> {
    selectors: Vec<&'a DeviceSelector>,
    /// `None` for all the node's that match.
    count: Option<usize>,
    constraints: Vec<usize>,
    attributes: Vec<&'a Text>,
    tolerations: &'a [Toleration],
}

struct Request<'a> {
    subrequests: Vec<SubRequest<'a>>,
    /// A node that lists this resource serves it by a device plugin.
    resource: Option<&'a Text>,
}

pub struct Search<'a> {
    context: Context<'a>,
    selectors: HashMap<&'a Text, Option<Selector<'a>>>,
    doubt: Option<DeviceDoubt>,
    /// A taint that has barred a device which suits the pod.
    barred_by: Option<&'a Taint>,
}

/// What keeps a device from being allocated just now.
#[derive(Default)]
struct Unavailable<'a> {
    /// `None` where neither taints nor other claims count.
    rules: Option<Vec<&'a DeviceTaintRule>>,
}

impl<'a> Unavailable<'a> {
    fn is_held(&self, objects: &ObjectStore, slice: &ResourceSliceSpec, device: &Device) -> bool {
        let holders = Lookup::ClaimsHolding { driver: &slice.driver, pool: &slice.pool.name, device: &device.name };
        self.rules.is_some() && objects.find::<ResourceClaim>(holders).next().is_some()
    }

    fn taint(&self, slice: &ResourceSliceSpec, device: &'a Device, tolerations: &[Toleration]) -> Option<&'a Taint> {
        let rules = self.rules.as_ref()?.iter().map(|rule| &rule.spec);
        let picking = rules.filter(|rule| rule.device_selector.as_ref().is_some_and(|each| each.picks(slice, device)));
        let mut taints = device.taints.iter().chain(picking.map(|rule| &rule.taint));
        taints.find(|taint| taint.effect.blocks() && !taint.is_tolerated_by(tolerations))
    }
}

fn attribute<'a>(driver: &str, device: &'a Device, name: &str) -> Option<&'a Attribute> {
    device.attributes.iter().find(|(key, _)| qualified(driver, key) == qualified("", name)).map(|(_, value)| value)
}

fn unmodelled(slice: &ResourceSliceSpec, device: &Device) -> Option<&'static str> {
    let features = [
        (slice.per_device_node_selection, "perDeviceNodeSelection"),
        (device.taints.iter().any(|taint| taint.key.is_empty()), "a taint that the snapshot has not kept"),
        (!device.consumes_counters.is_empty(), "consumesCounters"),
        (device.allow_multiple_allocations, "allowMultipleAllocations"),
    ];
    features.into_iter().find_map(|(is_used, name)| is_used.then_some(name))
}

impl<'a> Search<'a> {
    pub fn new(context: &Context<'a>) -> Self {
        Self { context: *context, selectors: HashMap::default(), doubt: None, barred_by: None }
    }

    /// Whether berth cannot tell which nodes would do.
    fn is_blind(&self) -> bool {
        matches!(self.doubt, Some(DeviceDoubt::Selector(_) | DeviceDoubt::Feature(_)))
    }

    fn note(&mut self, doubt: DeviceDoubt) {
        if !self.is_blind() {
            self.doubt = Some(doubt);
        }
    }

    /// The claims that count, each once. One that is missing, or whose class is, keeps the pod waiting by itself.
    fn claims(&self) -> Budgeted<Vec<&'a ResourceClaim>> {
        let (mut named, mut claims) = (HashSet::default(), Vec::new());
        for (entry, claim) in super::claims(&self.context)? {
            if let Ok(claim) = claim
                && (entry.resource_claim_name.is_empty() || named.insert(&entry.resource_claim_name))
                && super::missing_class(&self.context, claim)?.is_none()
            {
                claims.push(claim);
            }
        }
        Ok(claims)
    }

    fn class_selectors(&self, name: &str) -> Option<&'a [DeviceSelector]> {
        Some(&self.context.cluster.objects.get::<DeviceClass>(Kind::DeviceClass, "", name)?.spec.selectors)
    }

    /// `first` is the number of the claim's first constraint.
    fn subrequest(
        &mut self,
        claim: &'a ResourceClaim,
        request: &Text,
        choice: &'a ExactRequest,
        first: usize,
    ) -> Budgeted<Option<SubRequest<'a>>> {
        let all = &claim.spec.devices.constraints;
        self.context
            .spend(20 + choice.selectors.len() + all.iter().map(|each| 1 + each.requests.len()).sum::<usize>())?;
        let features = [
            (choice.admin_access, "adminAccess"),
            (choice.capacity.is_some(), "a request for capacity"),
            (!matches!(choice.allocation_mode.as_str(), "" | "ExactCount" | "All"), "that allocationMode"),
            (all.iter().any(|each| each.match_attribute.is_empty()), "a constraint other than matchAttribute"),
        ];
        features
            .into_iter()
            .filter(|(is_used, _)| *is_used)
            .for_each(|(_, name)| self.note(DeviceDoubt::Feature(name)));
        let is_named = |name: &Text| name == request || name.split_once('/') == Some((request, &choice.name));
        let applying =
            (first..).zip(all).filter(|(_, each)| each.requests.is_empty() || each.requests.iter().any(is_named));
        let (constraints, attributes) = applying.map(|(number, each)| (number, &each.match_attribute)).unzip();
        Ok(self.class_selectors(&choice.device_class_name).map(|of_the_class| SubRequest {
            selectors: of_the_class.iter().chain(&choice.selectors).collect(),
            count: (choice.allocation_mode != "All").then_some(choice.count.max(1)),
            constraints,
            attributes,
            tolerations: &choice.tolerations,
        }))
    }

    fn requests(&mut self, claims: &[&'a ResourceClaim]) -> Budgeted<Vec<Request<'a>>> {
        let (mut requests, mut first) = (Vec::new(), 0);
        for claim in claims {
            for request in &claim.spec.devices.requests {
                if request.choices().next().is_none() {
                    self.note(DeviceDoubt::Feature("a request with neither exactly nor firstAvailable"));
                }
                let subrequests: Option<_> = request
                    .choices()
                    .map(|choice| self.subrequest(claim, &request.name, choice, first))
                    .collect::<Budgeted<_>>()?;
                requests.extend(subrequests.map(|subrequests| Request { subrequests, resource: None }));
            }
            first += claim.spec.devices.constraints.len();
        }
        for (resource, amount, class) in super::served_resources(&self.context)? {
            let (selectors, count) =
                (class.spec.selectors.iter().collect(), Some(usize::try_from(amount).unwrap_or(usize::MAX)));
            let subrequest =
                SubRequest { selectors, count, constraints: Vec::new(), attributes: Vec::new(), tolerations: &[] };
            requests.push(Request { subrequests: vec![subrequest], resource: Some(resource) });
        }
        Ok(requests)
    }

    fn unavailable(&self) -> Unavailable<'a> {
        Unavailable { rules: Some(self.context.cluster.objects.all(Kind::DeviceTaintRule).collect()) }
    }

    /// `None` for one that berth cannot evaluate.
    fn selector(&mut self, expression: &'a Text) -> Budgeted<Option<&mut Selector<'a>>> {
        self.context.spend(1 + expression.len() / 64)?;
        let compiled = match self.selectors.entry(expression) {
            Entry::Occupied(compiled) => compiled.into_mut(),
            Entry::Vacant(new) => new.insert(Selector::compile(expression, self.context.budget)?),
        };
        Ok(compiled.as_mut())
    }

    /// Tells apart the nodes that are alike in their devices, and yet may differ for these requests.
    fn divide(&mut self, reach: &mut Reachability, requests: &[Request<'a>]) -> Budgeted<()> {
        let Cluster { nodes, devices, .. } = self.context.cluster;
        for resource in requests.iter().filter_map(|request| request.resource) {
            reach.set_apart(&self.context, &nodes.with_a_plugin_for(resource))?;
        }
        let identifiers = devices.identifiers();
        if identifiers.is_empty() {
            return Ok(());
        }
        for subrequest in requests.iter().flat_map(|request| &request.subrequests) {
            let matches_one = subrequest.attributes.iter().any(|name| identifiers.contains(qualified("", name).1));
            reach.are_all_apart |= matches_one && reach.has_shared_slices();
            for selector in &subrequest.selectors {
                self.context.spend(identifiers.len())?;
                let context = self.context;
                let Some(compiled) = self.selector(&selector.cel.expression)? else { continue };
                reach.are_all_apart |= identifiers.iter().any(|name| compiled.may_look_into(name));
                for name in identifiers.iter().filter(|name| compiled.words().contains(name.as_str())) {
                    compiled.words().iter().try_for_each(|word| reach.set_apart_by_value(&context, name, word))?;
                }
            }
        }
        Ok(())
    }

    fn suits(
        &mut self,
        subrequest: &SubRequest<'a>,
        slice: &'a ResourceSliceSpec,
        device: &'a Device,
    ) -> Budgeted<bool> {
        let budget = self.context.budget;
        if device.basic.is_some() {
            self.note(DeviceDoubt::Feature("the form of resource.k8s.io/v1beta1"));
        }
        for expression in subrequest.selectors.iter().map(|selector| &selector.cel.expression) {
            let selector = self.selector(expression)?;
            match selector.map_or(Ok(Evaluation::Unknown), |selector| selector.test(&slice.driver, device, budget))? {
                Evaluation::Is(true) => continue,
                Evaluation::Is(false) => {}
                Evaluation::Lacks(_) if self.doubt.is_some() => {}
                Evaluation::Lacks(name) => {
                    let keys = device.attributes.keys().chain(device.capacity.keys());
                    let others = keys.map(|key| qualified(&slice.driver, key).1.into()).collect();
                    self.note(DeviceDoubt::Attribute(name, others));
                }
                Evaluation::Unknown => self.note(DeviceDoubt::Selector(expression.clone())),
            }
            return Ok(false);
        }
        if let Some(feature) = unmodelled(slice, device) {
            self.note(DeviceDoubt::Feature(feature));
        }
        Ok(true)
    }

    fn choice<'w>(
        &mut self,
        subrequest: &'w SubRequest<'a>,
        slices: &[&'a ResourceSliceSpec],
        unavailable: &Unavailable<'a>,
    ) -> Budgeted<Choice<'w>> {
        let (mut candidates, mut suitable) = (Vec::new(), 0);
        let devices = slices.iter().flat_map(|slice| slice.devices.iter().map(move |device| (*slice, device)));
        for (number, (slice, device)) in devices.enumerate() {
            self.context.spend(2 + subrequest.attributes.len() * device.attributes.len())?;
            if self.suits(subrequest, slice, device)? {
                suitable += 1;
                let values = subrequest.attributes.iter().map(|name| attribute(&slice.driver, device, name)).collect();
                let taints = device.taints.len() + unavailable.rules.as_ref().map_or(0, Vec::len);
                self.context.spend(4 + taints * (1 + subrequest.tolerations.len()))?;
                let taint = unavailable.taint(slice, device, subrequest.tolerations);
                self.barred_by = self.barred_by.or(taint);
                if taint.is_none() && !unavailable.is_held(&self.context.cluster.objects, slice, device) {
                    candidates.push(Candidate { device: number, values });
                }
            }
        }
        Ok(Choice { count: subrequest.count.unwrap_or(suitable), candidates, constraints: &subrequest.constraints })
    }

    /// The positions, among the devices of `reachable`, of those that serve the requests on one node.
    fn allocate(
        &mut self,
        requests: &[Request<'a>],
        slot: usize,
        reachable: &[&'a ResourceSliceSpec],
        unavailable: &Unavailable<'a>,
    ) -> Budgeted<Option<Vec<usize>>> {
        let Some(node) = self.context.cluster.nodes.at(slot) else { return Ok(None) };
        let wanted =
            requests.iter().filter(|request| !request.resource.is_some_and(|resource| node.has_a_plugin_for(resource)));
        let choices: Vec<Vec<_>> = wanted
            .map(|request| {
                request.subrequests.iter().map(|subrequest| self.choice(subrequest, reachable, unavailable)).collect()
            })
            .collect::<Budgeted<_>>()?;
        allocate::find(&choices, self.context.budget)
    }

    /// The free devices that the pod would be given on a node.
    pub fn allocation_on(&mut self, slot: usize) -> Budgeted<Vec<AllocatedDevice>> {
        let (mut claims, node) = (self.claims()?, self.context.cluster.nodes.only(slot));
        claims.retain(|claim| claim.status.allocation.is_none());
        let (requests, reachable) = (self.requests(&claims)?, Reachability::of(&self.context, &node)?.slices_of(slot));
        let given = self.allocate(&requests, slot, &reachable, &self.unavailable())?.unwrap_or_default();
        let devices = reachable.iter().flat_map(|slice| slice.devices.iter().map(move |device| (slice, device)));
        let allocated = |(_, (slice, device)): (usize, (&&ResourceSliceSpec, &Device))| AllocatedDevice {
            driver: slice.driver.clone(),
            pool: slice.pool.name.clone(),
            device: device.name.clone(),
            admin_access: false,
        };
        Ok(devices.enumerate().filter(|(number, _)| given.contains(number)).map(allocated).collect())
    }

    /// Those of `nodes` that can serve the pod. It is all of them where berth cannot tell.
    pub fn serving(&mut self, from: AllocateFrom, nodes: &NodeSet) -> Budgeted<NodeSet> {
        let (context, mut claims, mut serving) = (self.context, self.claims()?, nodes.clone());
        let mut unavailable = Unavailable::default();
        if from == AllocateFrom::Free {
            for allocation in claims.iter().filter_map(|claim| claim.status.allocation.as_ref()) {
                let terms = allocation.node_selector.as_ref().map(|selector| selector.node_selector_terms.as_slice());
                serving = volumes::matching(&context, terms, &serving)?;
            }
            claims.retain(|claim| claim.status.allocation.is_none());
            unavailable = self.unavailable();
        }
        let (requests, mut reach) = (self.requests(&claims)?, Reachability::of(&context, &serving)?);
        self.divide(&mut reach, &requests)?;
        if let Some(rules) = &unavailable.rules {
            reach.count_what_is_unavailable(&context, rules)?;
        }
        reach.keep(&context, &mut serving, |slot, slices| {
            context.spend(1 + requests.len())?;
            Ok(self.allocate(&requests, slot, slices, &unavailable)?.is_some())
        })?;
        Ok(if self.is_blind() { nodes.clone() } else { serving })
    }

    /// What keeps berth from knowing whether `nodes` could serve the pod.
    pub fn doubt_on(context: &Context<'a>, nodes: &NodeSet) -> Budgeted<Option<DeviceDoubt>> {
        let mut search = Self::new(context);
        search.suitable(nodes)?;
        Ok(search.doubt)
    }

    /// A taint that bars one of the devices that would serve the pod on `nodes`.
    pub fn taint_on(context: &Context<'a>, nodes: &NodeSet) -> Budgeted<Option<&'a Taint>> {
        let mut search = Self::new(context);
        search.serving(AllocateFrom::Free, nodes)?;
        Ok(search.barred_by)
    }

    /// Those of `nodes` that could ever serve the pod. An allocation stands even if its devices are no longer listed.
    pub fn suitable(&mut self, nodes: &NodeSet) -> Budgeted<NodeSet> {
        let mut suitable = self.serving(AllocateFrom::All, nodes)?;
        if self.claims()?.iter().any(|claim| claim.status.allocation.is_some()) {
            suitable.union_with(&self.serving(AllocateFrom::Free, nodes)?);
        }
        Ok(suitable)
    }
}
