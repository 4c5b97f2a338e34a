//! What a baseline knows a finding by: the value at fault, and the other faults that this one hides.
//!
//! A denial names one fault. So that a baseline which has it accepts no second one, the fault is taken out of a copy of
//! the manifest, and that is judged again.

use serde_json::{Value, json};

use super::{Checked, strict};
use crate::admission::Purpose;
use crate::analysis::Diagnostic;
use crate::explain::Finding;
use crate::files::excerpt;
use crate::model::{Code, Field};
use crate::scheduling::{Placement, Verdict};
use crate::state::{Inventory, Snapshot};

/// For one object. One that has more is known by all its scheduling fields.
const MOST_HIDDEN: usize = 12;

/// A key that no node has, as a label or as a taint.
const HARMLESS: &str = "berth.dev/known";

pub fn value(checked: &Checked, finding: &Finding) -> Value {
    // berth has not kept the text of an object of the cluster.
    let Some(object) = checked.entry.map(|entry| entry.value()) else { return finding.field.to_string().into() };
    match finding.code {
        Code::NotChecked | Code::UnknownField | Code::MixedSystems | Code::RolloutStuck | Code::WouldPatch => {
            Value::Null
        }
        // The fault is in what the list lacks.
        Code::UntoleratedTaint | Code::DaemonSetMissesNodes if finding.field.pointer().ends_with("/tolerations") => {
            Value::Null
        }
        Code::ReplicasExceedDomains | Code::ReplicasExceedRoom | Code::Quota => {
            json!({"replicas": checked.pod_sets.get(finding.pod_set).map(|run| run.replicas)})
        }
        Code::MayBeAmended | Code::TooCostly | Code::UnknownOperator => excerpt::at(object, &Field::at("/spec")),
        _ => excerpt::at(object, &finding.field),
    }
}

/// Whether it is all that berth says of a pod set, whatever else is wrong with that.
fn may_hide_another(checked: &Checked, finding: &Finding) -> bool {
    let verdict = checked.pod_sets.get(finding.pod_set).and_then(|run| run.placement.as_ref()).map(Placement::verdict);
    let code = finding.code;
    code.is_isolation()
        || code.is_of_creation()
        || code == Code::Unchecked
        || (code.explains_a_verdict() && matches!(verdict, Some(Verdict::Never | Verdict::Waits)))
}

/// An item of a list gives way to a harmless one, so that the others keep their positions.
fn without(object: &Value, finding: &Finding) -> Option<Value> {
    let (pointer, mut object) = (finding.field.pointer(), object.clone());
    let ((parent, _), key) = (pointer.rsplit_once('/')?, finding.field.steps().last()?);
    let holds_everywhere = json!({"key": HARMLESS, "operator": "DoesNotExist"});
    match (object.pointer_mut(parent)?, key.as_str()) {
        (Value::Object(spec), "tolerations") if finding.code == Code::UntoleratedTaint => {
            let mut list = spec.get(&key).and_then(Value::as_array).cloned().unwrap_or_default();
            list.push(json!({"operator": "Exists"}));
            spec.insert(key.clone(), list.into());
        }
        (Value::Object(spec), "containers") => {
            let containers =
                spec.values_mut().filter_map(Value::as_array_mut).flatten().filter_map(Value::as_object_mut);
            containers.filter_map(|container| container.shift_remove("resources")).last()?;
        }
        _ if !excerpt::has_a_scheduling_word(pointer) => return None,
        (Value::Object(entries), key) => drop(entries.shift_remove(key)?),
        (Value::Array(items), at) => {
            let at = at.parse().ok().filter(|at| *at < items.len())?;
            match parent.rsplit('/').next()? {
                "tolerations" => items[at] = json!({"key": HARMLESS, "operator": "Exists"}),
                "matchExpressions" => items[at] = holds_everywhere,
                "nodeSelectorTerms" => items[at] = json!({"matchExpressions": [holds_everywhere]}),
                _ => drop(items.remove(at)),
            }
        }
        _ => return None,
    }
    Some(object)
}

/// The faults behind an object's denials, each with its value.
fn hidden(inventory: &Inventory, snapshot: &Snapshot, checked: &Checked, purpose: Purpose) -> Vec<(Finding, Value)> {
    let Some(entry) = checked.entry else { return Vec::new() };
    let mend = |checked: &Checked| {
        let mut denials = checked.decision.denials().filter(|each| may_hide_another(checked, each));
        entry.edited(denials.find_map(|each| without(checked.entry?.value(), each))?, &snapshot.policy().workload_kinds)
    };
    let (mut found, mut mended) = (Vec::<(Finding, Value)>::new(), mend(checked));
    for _ in 0..MOST_HIDDEN {
        let Some(mut again) = mended.as_ref().and_then(|edited| super::manifest(inventory, snapshot, edited, purpose))
        else {
            return found;
        };
        if purpose == Purpose::StrictDryRun {
            strict::tighten(snapshot, &mut again, &[]);
        }
        // Whether the mended pod would find room just now says nothing of its manifest.
        let is_for_now = |each: &Finding| {
            again.decision.verdict() == Some(Verdict::Waits)
                && each.code.explains_a_verdict()
                && each.code != Code::UnseenPools
        };
        for finding in again.decision.denials().filter(|each| may_hide_another(&again, each) && !is_for_now(each)) {
            let is_the_same = |other: &Finding| (other.code, &other.field) == (finding.code, &finding.field);
            if !checked.decision.all_findings().any(is_the_same) && !found.iter().any(|(other, _)| is_the_same(other)) {
                found.push((finding.clone(), value(&again, finding)));
            }
        }
        mended = mend(&again);
    }
    let all = excerpt::at(entry.value(), &Field::at("/spec"));
    found.extend(found.last().map(|(last, _)| (last.clone(), all)));
    found
}

/// Gives the first diagnostic that denies each object the faults that are hidden in it.
pub fn add_hidden(
    inventory: &Inventory,
    snapshot: &Snapshot,
    results: &[Checked],
    purpose: Purpose,
    diagnostics: &mut [Diagnostic],
) {
    for same_object in diagnostics.chunk_by_mut(|one, next| one.result == next.result) {
        let Some(first) = same_object.iter_mut().find(|each| each.fails()) else { continue };
        let Some((at, checked)) = first.result.and_then(|at| Some((at, results.get(at)?))) else { continue };
        let diagnostic = |(finding, value)| Diagnostic { value, ..checked.diagnostic(at, &finding) };
        first.hidden = hidden(inventory, snapshot, checked, purpose).into_iter().map(diagnostic).collect();
    }
}
