//! The words for a pod's volumes and devices.

use crate::explain::Explainer;
use crate::explain::words::{self, quote, spelling};
use crate::model::{ExactRequest, Requirement, Term, Text, names};
use crate::scheduling::filters::devices::dynamic_resources::Devices;
use crate::scheduling::filters::devices::{self, DeviceDoubt, Missing, Search};
use crate::scheduling::filters::volumes::volume_binding::open_claims;
use crate::scheduling::filters::volumes::volume_claims::UnusableClaim;
use crate::scheduling::filters::volumes::{self, Binding, Mount, NotReady};
use crate::scheduling::{Budgeted, NodeSet};

const MOST_NAMED: usize = 3;
const MISSING: &str = "does not exist";

fn claim(mount: &Mount) -> String {
    match (&mount.volume.persistent_volume_claim, mount.claim) {
        (Some(named), _) => format!("claim {}", quote(&named.claim_name)),
        (None, Some(made)) if !made.metadata.namespace.is_empty() => format!("claim {}", quote(&made.metadata.name)),
        _ => format!("the new claim for volume {}", quote(&mount.volume.name)),
    }
}

/// What [`unusable`] says of a claim of this name that does not exist.
pub fn missing_claim(name: &str) -> String {
    format!("claim {} {MISSING}", quote(name))
}

pub(super) fn unusable(unusable: &UnusableClaim) -> String {
    let (mount, state) = match unusable {
        UnusableClaim::InUse(mount, pod) => (mount, format!("is ReadWriteOncePod, and pod {} has it", quote(pod))),
        UnusableClaim::NotReady(mount, why) => (
            mount,
            match why {
                NotReady::Missing => MISSING.to_owned(),
                NotReady::Terminating => "is being deleted".to_owned(),
                NotReady::Unbound => "is not bound to a volume yet: see its events".to_owned(),
                NotReady::NoDefaultClass => "names no StorageClass, and no StorageClass is the default".to_owned(),
                NotReady::NoClass(name) => format!("wants StorageClass {}, which does not exist", quote(name)),
                NotReady::NoVolume(name) => format!("wants volume {}, which does not exist", quote(name)),
            },
        ),
    };
    format!("{} {state}", claim(mount))
}

/// `2 of class gpu where ...`.
fn subrequest(request: &ExactRequest) -> String {
    let count = if request.allocation_mode == "All" { "all".to_owned() } else { request.count.max(1).to_string() };
    let selector = request.selectors.first().map(|selector| format!(" where {}", quote(&selector.cel.expression)));
    format!("{count} of class {}{}", quote(&request.device_class_name), selector.unwrap_or_default())
}

pub fn doubt(doubt: &DeviceDoubt) -> String {
    match doubt {
        DeviceDoubt::Selector(expression) => format!("berth cannot evaluate the device selector {}", quote(expression)),
        DeviceDoubt::Feature(name) => format!("its devices involve {name}, which berth does not model"),
        DeviceDoubt::Attribute(name, others) => {
            let meant = spelling::nearest(name, others.iter().map(|other| other.as_str()));
            let hint = match meant {
                Some(meant) if meant == name => " in that domain: check the domain".to_owned(),
                Some(meant) => format!(": did you mean {}?", quote(meant)),
                None => String::new(),
            };
            format!("a device selector reads {}, which a device lacks{hint}", quote(name))
        }
    }
}

impl Explainer<'_> {
    /// A volume may be on other tenants' nodes, so a value that only those have is left out.
    fn whereabouts(&self, terms: &[Term], zones: &[Requirement]) -> Budgeted<String> {
        let (index, visible) = (self.index(), self.access.visible_nodes(self.index()));
        let named = terms.iter().flat_map(|term| term.requirements().take(MOST_NAMED)).chain(zones);
        self.context.spend(index.set_steps() * named.map(|requirement| requirement.values.len()).sum::<usize>())?;
        let told = |requirement: &Requirement| {
            let may_be_told = |value: &&Text| {
                let there = if requirement.key == names::NODE_NAME_FIELD {
                    index.named([*value])
                } else {
                    index.labelled(&requirement.key, [*value])
                };
                there.is_clear() || !there.is_disjoint(&visible)
            };
            let values: Vec<_> = requirement.values.iter().filter(may_be_told).cloned().collect();
            let is_left = !values.is_empty() || requirement.values.is_empty();
            is_left
                .then(|| words::requirement(&Requirement::new(&requirement.key, requirement.operator.clone(), values)))
        };
        let of_term =
            |term: &Term| -> Option<Vec<_>> { term.requirements().chain(zones).take(MOST_NAMED).map(told).collect() };
        let wanted = if terms.is_empty() { of_term(&Term::default()) } else { terms.iter().find_map(of_term) };
        Ok(match wanted {
            Some(wanted) => wanted.join(" and ") + if terms.len() > 1 { ", or another of its terms" } else { "" },
            None => "nodes that the namespace may not use".to_owned(),
        })
    }

    pub(super) fn volume_topology(&self, mount: &Mount) -> Budgeted<String> {
        Ok(match mount.binding {
            Binding::Bound(volume) => {
                let wanted =
                    self.whereabouts(volumes::affinity_of(volume).unwrap_or_default(), &volumes::zones_of(volume))?;
                format!("{} has volume {}, which needs {wanted}", claim(mount), quote(&volume.metadata.name))
            }
            Binding::Open(class) => {
                let wanted = self.whereabouts(&volumes::topologies_of(class).unwrap_or_default(), &[])?;
                format!("{} has StorageClass {}, which needs {wanted}", claim(mount), quote(&class.metadata.name))
            }
            Binding::NotReady(why) => unusable(&UnusableClaim::NotReady(*mount, why)),
        })
    }

    pub(super) fn no_free_volume(&self) -> Budgeted<String> {
        let each = open_claims(&self.context)?.into_iter().take(MOST_NAMED).map(|(mount, wanted, class)| {
            format!("{} ({} of {})", claim(&mount), wanted.size(), quote(&class.metadata.name))
        });
        Ok(format!("no volume is free or can be made for {}", each.collect::<Vec<_>>().join(" and ")))
    }

    fn devices_wanted(&self) -> Budgeted<String> {
        let claimed = devices::claims(&self.context)?.into_iter().filter_map(|(entry, claim)| {
            let (claim, name) = (claim.ok()?, quote(&entry.name));
            if claim.status.allocation.is_some() {
                return Some(format!("claim {name} (allocated already)"));
            }
            let requests = claim.spec.devices.requests.iter().take(MOST_NAMED);
            let requests = requests
                .map(|request| request.choices().take(MOST_NAMED).map(subrequest).collect::<Vec<_>>().join(" or "));
            let constraints = claim
                .spec
                .devices
                .constraints
                .iter()
                .take(1)
                .map(|each| format!("all with one {}", quote(&each.match_attribute)));
            Some(format!("claim {name} ({})", requests.chain(constraints).collect::<Vec<_>>().join(", ")))
        });
        let served = devices::served_resources(&self.context)?.into_iter().map(|(resource, amount, class)| {
            format!("{amount} {} (class {})", quote(resource), quote(&class.metadata.name))
        });
        Ok(claimed.chain(served).take(MOST_NAMED).collect::<Vec<_>>().join(" and "))
    }

    pub(super) fn devices(&self, devices: &Devices) -> Budgeted<String> {
        Ok(match devices {
            Devices::Exist => format!("no devices that suit {}", self.devices_wanted()?),
            Devices::AreFree => format!("no free devices for {}", self.devices_wanted()?),
            Devices::Missing(Missing(kind, name)) => format!("{} {} does not exist", kind.info().name, quote(name)),
        })
    }

    /// What the devices of nodes that have none to suit the pod have instead.
    pub(super) fn devices_on(&self, nodes: &NodeSet) -> Budgeted<Option<String>> {
        if let Some(found) = Search::doubt_on(&self.context, nodes)? {
            return Ok(Some(doubt(&found)));
        }
        let offered = devices::offered::values(&self.context, nodes)?.into_iter().take(MOST_NAMED);
        let each: Vec<_> =
            offered.map(|(name, values)| format!("{} {}", quote(name), words::some(values.iter(), 4))).collect();
        Ok((!each.is_empty()).then(|| format!("the devices there have {}", each.join("; "))))
    }

    pub(super) fn device_taint_on(&self, nodes: &NodeSet) -> Budgeted<Option<String>> {
        let taint = Search::taint_on(&self.context, &(nodes & &self.scope))?;
        Ok(taint.map(|taint| {
            format!("a device has the taint {}, which the claim does not tolerate", quote(&taint.to_string()))
        }))
    }
}
