//! A fix as a JSON Patch: on the pod, and on the object that makes it.

use serde_json::{Value, json};

use super::Checked;
use crate::explain::Fix;
use crate::files::stored;
use crate::model::custom::DeclaredKind;
use crate::model::{Field, Operation, PodSpec, Workload};

/// Each is missing where no edit is known to make that very change, as where the fix is to a default.
#[derive(Default)]
pub struct Patches {
    pub on_the_pod: Option<Vec<Operation>>,
    pub on_the_object: Option<Vec<Operation>>,
}

impl Patches {
    pub fn of(checked: &Checked, pod_set: usize, fix: &Fix, declared: &[DeclaredKind]) -> Self {
        let Some(run) = checked.pod_sets.get(pod_set) else { return Self::default() };
        let operations = fix.operations(&run.written.spec);
        if operations.is_empty() {
            return Self::default();
        }
        let in_the_object = |operation: &Operation| {
            let field = run.origins.written_at(&Field::at(&operation.path))?;
            Some(Operation { path: field.pointer().to_owned(), ..operation.clone() })
        };
        let moved: Option<Vec<_>> = operations.iter().map(in_the_object).collect();
        let Some(object) = checked.entry.map(|entry| entry.value()) else {
            // berth has not kept the text of an object of the cluster.
            return Self {
                on_the_pod: Some(operations),
                on_the_object: if run.origins.is_one_template() { moved } else { None },
            };
        };
        let on_the_object = moved.and_then(|moved| fitted(moved, object.clone())).filter(|patch| {
            run.origins.is_one_template() || has_the_same_effect(patch, fix, object, run.name, declared)
        });
        Self { on_the_pod: fitted(operations, stored::written(object, run)), on_the_object }
    }
}

/// Makes each operation that adds a field add its missing parents too. `None` if they still do not apply.
fn fitted(mut operations: Vec<Operation>, mut object: Value) -> Option<Vec<Operation>> {
    for operation in &mut operations {
        while let Some((parent, _)) = operation.path.rsplit_once('/')
            && operation.op == "add"
            && object.pointer(parent).is_none_or(Value::is_null)
        {
            let key = Field::at(&operation.path).steps().last()?;
            *operation = Operation::add(parent, json!({key: operation.value}));
        }
        if !Operation::apply_all(std::slice::from_ref(operation), &mut object) {
            return None;
        }
    }
    Some(operations)
}

/// Another of the object's fields could take the place of one that is removed, so the patched object is read again.
fn has_the_same_effect(
    patch: &[Operation],
    fix: &Fix,
    object: &Value,
    pod_set: &str,
    declared: &[DeclaredKind],
) -> bool {
    let specs = |object: &Value| -> Vec<PodSpec> {
        let sets =
            Workload::read_custom(object, declared).ok().flatten().into_iter().flat_map(|workload| workload.pod_sets);
        sets.filter(|set| set.name == pod_set).map(|set| set.template.spec).collect()
    };
    let mut patched = object.clone();
    Operation::apply_all(patch, &mut patched)
        && specs(object).into_iter().zip(specs(&patched)).any(|(mut wanted, mut found)| {
            fix.apply(&mut wanted);
            wanted.tidy_node_affinity();
            found.tidy_node_affinity();
            wanted == found
        })
}
