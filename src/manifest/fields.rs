//! Scheduling fields that are misspelt, misplaced, or of the wrong shape or value.
//!
//! Decoding skips what it does not know, so that fields of a newer Kubernetes pass. Without this check `toleration:`
//! would be skipped too, and berth would judge a pod that its author never meant.

use serde::Deserialize;
use serde_json::Value;

use crate::explain::words::quote;
use crate::explain::{Code, Field, Finding, near};
use crate::model::{Toleration, WorkloadKind};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The fields of a mapping. Those listed in `nested` hold a mapping, or a list of them, that is checked too.
struct Shape {
    plain: &'static [&'static str],
    nested: &'static [(&'static str, Nesting, &'static Shape)],
    /// Whether berth lists all its fields, so that any other is worth a word.
    complete: bool,
}

#[derive(PartialEq)]
enum Nesting {
    One,
    List,
}
use Nesting::{List, One};

const fn all(plain: &'static [&'static str], nested: &'static [(&'static str, Nesting, &'static Shape)]) -> Shape {
    Shape { plain, nested, complete: true }
}

const fn some(plain: &'static [&'static str], nested: &'static [(&'static str, Nesting, &'static Shape)]) -> Shape {
    Shape { plain, nested, complete: false }
}

const REQUIREMENT: Shape = all(&["key", "operator", "values"], &[]);
const TERM: Shape = all(&[], &[("matchExpressions", List, &REQUIREMENT), ("matchFields", List, &REQUIREMENT)]);
const NODE_AFFINITY: Shape = all(
    &[],
    &[
        (REQUIRED, One, &all(&[], &[("nodeSelectorTerms", List, &TERM)])),
        (PREFERRED, List, &all(&["weight"], &[("preference", One, &TERM)])),
    ],
);
const SELECTOR: Shape = all(&["matchLabels"], &[("matchExpressions", List, &REQUIREMENT)]);
const POD_TERM: Shape = all(
    &["namespaces", "topologyKey", "matchLabelKeys", "mismatchLabelKeys"],
    &[("labelSelector", One, &SELECTOR), ("namespaceSelector", One, &SELECTOR)],
);
const POD_AFFINITY: Shape = all(
    &[],
    &[(REQUIRED, List, &POD_TERM), (PREFERRED, List, &all(&["weight"], &[("podAffinityTerm", One, &POD_TERM)]))],
);
const AFFINITY: Shape = all(
    &[],
    &[
        ("nodeAffinity", One, &NODE_AFFINITY),
        ("podAffinity", One, &POD_AFFINITY),
        ("podAntiAffinity", One, &POD_AFFINITY),
    ],
);
const TOLERATION: Shape = all(&["key", "operator", "value", "effect", "tolerationSeconds"], &[]);
const SPREAD: Shape = all(
    &[
        "maxSkew",
        "topologyKey",
        "whenUnsatisfiable",
        "minDomains",
        "nodeAffinityPolicy",
        "nodeTaintsPolicy",
        "matchLabelKeys",
    ],
    &[("labelSelector", One, &SELECTOR)],
);
const RESOURCES: Shape = all(&["requests", "limits", "claims"], &[]);
const PORT: Shape = all(&["name", "containerPort", "hostPort", "hostIP", "protocol"], &[]);
const CONTAINER: Shape = some(&["restartPolicy"], &[("resources", One, &RESOURCES), ("ports", List, &PORT)]);
const POD_SPEC: Shape = some(
    &["nodeName", "nodeSelector", "schedulerName", "schedulingGates", "runtimeClassName", "hostNetwork", "overhead"],
    &[
        ("affinity", One, &AFFINITY),
        ("tolerations", List, &TOLERATION),
        ("topologySpreadConstraints", List, &SPREAD),
        ("containers", List, &CONTAINER),
        ("initContainers", List, &CONTAINER),
        ("resources", One, &RESOURCES),
    ],
);
const METADATA: Shape = some(&["namespace", "labels", "annotations"], &[]);
const POD: Shape = some(&[], &[("metadata", One, &METADATA), ("spec", One, &POD_SPEC)]);
const WORKLOAD: Shape =
    some(&[], &[("metadata", One, &METADATA), ("spec", One, &some(&["replicas"], &[("template", One, &POD)]))]);
const CRON_JOB: Shape =
    some(&[], &[("metadata", One, &METADATA), ("spec", One, &some(&[], &[("jobTemplate", One, &WORKLOAD)]))]);

/// Fields that are often indented one level off, and where they belong.
const STRAYS: &[(&str, &str)] = &[
    ("tolerations", "the pod's spec"),
    ("nodeSelector", "the pod's spec"),
    ("nodeName", "the pod's spec"),
    ("affinity", "the pod's spec"),
    ("topologySpreadConstraints", "the pod's spec"),
    ("nodeAffinity", "spec.affinity"),
    ("podAffinity", "spec.affinity"),
    ("podAntiAffinity", "spec.affinity"),
    ("nodeSelectorTerms", REQUIRED),
    ("matchExpressions", "a term or a label selector"),
    ("matchLabels", "a label selector; node affinity has only matchExpressions"),
    ("requests", "resources"),
    ("limits", "resources"),
];

const EFFECTS: &[&str] = &["NoSchedule", "PreferNoSchedule", "NoExecute"];
const OPERATORS: &[&str] = &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];

/// The values that a field may have, where they are few.
fn choices(list: &str, key: &str) -> &'static [&'static str] {
    match (list, key) {
        ("tolerations", "effect") => EFFECTS,
        ("tolerations", "operator") => &["Equal", "Exists", "Gt", "Lt"],
        (_, "operator") => OPERATORS,
        (_, "whenUnsatisfiable") => &["DoNotSchedule", "ScheduleAnyway"],
        (_, "nodeAffinityPolicy" | "nodeTaintsPolicy") => &["Honor", "Ignore"],
        _ => &[],
    }
}

/// One mistake is often repeated in every item of a list, and the first few say it all.
const MOST_PROBLEMS: usize = 10;

#[derive(Default)]
pub struct Problems {
    /// What the API server would refuse.
    pub errors: Vec<Finding>,
    /// What may be a field of a newer Kubernetes.
    pub doubts: Vec<Finding>,
}

/// `kind` is `None` for a pod.
pub fn check(object: &Value, kind: Option<WorkloadKind>) -> Problems {
    let shape = match kind {
        None => &POD,
        Some(WorkloadKind::CronJob) => &CRON_JOB,
        Some(_) => &WORKLOAD,
    };
    let mut problems = Problems::default();
    problems.mapping(object, shape, &Field::default(), "");
    problems.errors.truncate(MOST_PROBLEMS);
    problems.doubts.truncate(MOST_PROBLEMS);
    problems
}

impl Problems {
    /// `list` is the name of the list that the mapping is an item of, if any.
    fn mapping(&mut self, value: &Value, shape: &Shape, field: &Field, list: &str) {
        let toleration = (list == "tolerations").then(|| Toleration::deserialize(value).ok()).flatten();
        if let Some(flaw) = toleration.as_ref().and_then(Toleration::flaw) {
            self.errors.push(Finding::new(Code::InvalidField, field.clone(), format!("{field}: {flaw}")));
        }
        if value.is_array() {
            self.errors.push(Finding::new(
                Code::InvalidField,
                field.clone(),
                format!("{field} is a list, and must be a mapping"),
            ));
        }
        let known = || shape.plain.iter().copied().chain(shape.nested.iter().map(|(name, ..)| *name));
        for (key, child) in value.as_object().into_iter().flatten() {
            match shape.nested.iter().find(|(name, ..)| name == key) {
                Some((_, One, shape)) => self.mapping(child, shape, &field.child(key), ""),
                Some((_, List, shape)) => {
                    for (at, item) in child.as_array().into_iter().flatten().enumerate() {
                        self.mapping(item, shape, &field.child(key).child(&at.to_string()), key);
                    }
                }
                None if known().any(|name| name == key) => self.value(child, choices(list, key), || field.child(key)),
                None => self.unknown(key, near::nearest(key, known()), shape, field.child(key)),
            }
        }
    }

    /// A value that is nothing like a known one may be new. In short words only the letter case counts as a slip.
    fn value(&mut self, value: &Value, choices: &[&str], field: impl Fn() -> Field) {
        let Some(written) = value.as_str().filter(|text| !text.is_empty() && !choices.contains(text)) else { return };
        let meant = near::nearest(written, choices.iter().copied());
        if let Some(meant) = meant.filter(|meant| meant.len() >= 5 || meant.eq_ignore_ascii_case(written)) {
            let text = format!("{} cannot be {}: did you mean {meant}?", field(), quote(written));
            self.errors.push(Finding::new(Code::InvalidField, field(), text));
        } else if choices == EFFECTS {
            let text = format!("{} is {}, and berth knows only {}", field(), quote(written), EFFECTS.join(", "));
            self.doubts.push(Finding::new(Code::InvalidField, field(), text));
        }
    }

    fn unknown(&mut self, key: &str, meant: Option<&str>, shape: &Shape, field: Field) {
        let finding = |text: String| {
            Finding::new(
                Code::UnknownField,
                field.clone(),
                format!("unknown field {}{text}", quote(&field.to_string())),
            )
        };
        if let Some(meant) = meant {
            self.errors.push(finding(format!(": did you mean {meant}?")));
        } else if let Some((_, home)) = STRAYS.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            self.errors.push(finding(format!(": it belongs in {home}")));
        } else if shape.complete {
            self.doubts
                .push(finding(": berth ignores it, and the API server refuses it unless it is a new one".to_owned()));
        }
    }
}
