//! Scheduling fields that are misspelt, misplaced, or of the wrong shape or value.
//!
//! Decoding skips what it does not know, so that fields of a newer Kubernetes pass. Without this check `toleration:`
//! would be skipped too, and berth would judge a pod that its author never meant.

mod shape;
pub mod type_name;

use serde::Deserialize;
use serde_json::Value;

use crate::explain::Finding;
use crate::explain::words::{quote, spelling};
use crate::model::custom::{SCHEDULING_FIELDS, UNLISTED};
use crate::model::{Code, Field, Form, Object, Origin, Toleration, Workload};
use shape::{Mapping, POD, Shape};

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
    ("nodeSelectorTerms", "requiredDuringSchedulingIgnoredDuringExecution"),
    ("matchExpressions", "a term or a label selector"),
    ("matchLabels", "a label selector; node affinity has only matchExpressions"),
    ("requests", "resources"),
    ("limits", "resources"),
];

const SLID_OUT: &str = "nodeSelector is empty, so indent this to put it there";

/// One mistake is often repeated in every item of a list, and the first few say it all.
const MOST_PROBLEMS: usize = 10;

#[derive(Default)]
pub struct Problems {
    /// What the API server would refuse.
    pub errors: Vec<Finding>,
    /// What may be a field of a newer Kubernetes.
    pub doubts: Vec<Finding>,
    /// The kind's own fields may stand among the pod's.
    is_open: bool,
}

/// Checks a pod or a workload, which is `written` as `object`.
pub fn check(written: &Value, object: &Object) -> Problems {
    let mut problems = Problems::default();
    match object {
        Object::Workload(workload) if workload.kind.is_custom() => problems.custom(written, workload),
        Object::Workload(workload) => problems.walk(written, &Shape::of_workload(workload.kind), &Field::default(), ""),
        _ => problems.walk(written, &POD, &Field::default(), ""),
    }
    problems.errors.truncate(MOST_PROBLEMS);
    problems.doubts.truncate(MOST_PROBLEMS);
    problems
}

impl Problems {
    /// Checks each part of a custom resource that is written as in a pod.
    fn custom(&mut self, written: &Value, workload: &Workload) {
        self.is_open = *workload.kind == UNLISTED;
        let mut seen = foldhash::HashSet::default();
        let origins = workload.pod_sets.iter().flat_map(|set| &set.origins.0);
        for Origin { pod, object, form } in
            origins.filter(|origin| seen.insert((origin.object.pointer(), origin.pod.pointer(), origin.form)))
        {
            let value = written.pointer(object.pointer()).unwrap_or(&Value::Null);
            match (form, POD.at(pod)) {
                (Form::Same, Some(shape)) => {
                    let name = pod.steps().filter(|step| step.parse::<usize>().is_err()).last();
                    self.walk(value, shape, object, &name.unwrap_or_default());
                }
                (Form::AmongOthers, _) => self.among_others(value, object),
                _ => {}
            }
        }
        if workload.kind.info.group() == "monitoring.coreos.com" {
            self.doubts.retain(|doubt| !doubt.field.pointer().ends_with("/additionalLabelSelectors"));
        }
        // berth cannot know that the API server would refuse the rest.
        if self.is_open {
            self.doubts.splice(0..0, self.errors.extract_if(.., |error| !error.headline.ends_with(SLID_OUT)));
        }
    }

    fn among_others(&mut self, value: &Value, field: &Field) {
        for key in value.as_object().into_iter().flat_map(|fields| fields.keys()) {
            if let Some(meant) =
                SCHEDULING_FIELDS.iter().find(|name| key != *name && spelling::typo(key, name).is_some())
            {
                self.errors.push(unknown_field(field.child(key), &format!("did you mean {meant}?")));
            } else if key.contains(['.', '/']) && has_an_empty_selector(value) {
                // Any other key could be a field of the kind's own.
                self.errors.push(unknown_field(field.child(key), SLID_OUT));
            }
        }
    }

    /// `name` is the key that the value, or the list that holds it, stands under.
    fn walk(&mut self, value: &Value, shape: &Shape, field: &Field, name: &str) {
        match shape {
            Shape::Mapping(mapping) => {
                if name == "tolerations" {
                    self.toleration(value, field);
                }
                self.mapping(value, mapping, field);
            }
            Shape::List(shape) => {
                for (at, item) in value.as_array().into_iter().flatten().enumerate() {
                    self.walk(item, shape, &field.child(&at.to_string()), name);
                }
            }
            Shape::Choice(choices) => self.choice(value.as_str().unwrap_or_default(), choices, field, name),
            Shape::Unchecked => {}
        }
    }

    fn toleration(&mut self, value: &Value, field: &Field) {
        if let Some(flaw) = Toleration::deserialize(value).ok().as_ref().and_then(Toleration::flaw) {
            self.errors.push(Finding::new(Code::InvalidField, field.clone(), format!("{field}: {flaw}")));
        }
    }

    fn mapping(&mut self, value: &Value, mapping: &Mapping, field: &Field) {
        if value.is_array() {
            let text = format!("{field} is a list, and must be a mapping");
            self.errors.push(Finding::new(Code::InvalidField, field.clone(), text));
        }
        // Helm and kubectl sort the keys, so one that has slid out need not follow the selector.
        let may_have_lost_a_label = mapping.field("nodeSelector").is_some() && has_an_empty_selector(value);
        for (key, child) in value.as_object().into_iter().flatten() {
            let is_scalar = !child.is_object() && !child.is_array();
            // A pod has an `os` too, which is a mapping.
            match mapping.field(key).filter(|_| !(key == "os" && child.is_string())) {
                Some(shape) => self.walk(child, shape, &field.child(key), key),
                None if is_scalar
                    && may_have_lost_a_label
                    && (!self.is_open || value["nodeSelector"].is_null() && child.is_string()) =>
                {
                    self.errors.push(unknown_field(field.child(key), SLID_OUT));
                }
                None => self.unknown(key, mapping, field.child(key)),
            }
        }
    }

    /// A value that is nothing like a known one may be new. In short words only the letter case counts as a typo.
    fn choice(&mut self, written: &str, choices: &[String], field: &Field, name: &str) {
        if written.is_empty() || choices.iter().any(|choice| choice == written) {
            return;
        }
        let meant = spelling::nearest(written, choices.iter().map(String::as_str));
        if let Some(meant) = meant.filter(|meant| meant.len() >= 5 || meant.eq_ignore_ascii_case(written)) {
            let text = format!("{field} cannot be {}: did you mean {meant}?", quote(written));
            self.errors.push(Finding::new(Code::InvalidField, field.clone(), text));
        } else if name == "effect" {
            // An unknown operator gives the verdict `unknown`, but nothing else would speak of an unknown effect.
            let text = format!("{field} is {}, and berth knows only {}", quote(written), choices.join(", "));
            self.doubts.push(Finding::new(Code::InvalidField, field.clone(), text));
        }
    }

    fn unknown(&mut self, key: &str, mapping: &Mapping, field: Field) {
        if let Some(meant) =
            spelling::nearest(key, mapping.fields.iter().map(|(name, _)| name.as_str())).filter(|meant| *meant != key)
        {
            self.errors.push(unknown_field(field, &format!("did you mean {meant}?")));
        } else if let Some((_, home)) = STRAYS.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            self.errors.push(unknown_field(field, &format!("it belongs in {home}")));
        } else if mapping.is_complete && !self.is_open {
            self.doubts
                .push(unknown_field(field, "berth ignores it, and the API server refuses it unless it is a new one"));
        }
    }
}

fn has_an_empty_selector(spec: &Value) -> bool {
    spec.get("nodeSelector")
        .is_some_and(|selector| selector.is_null() || selector.as_object().is_some_and(serde_json::Map::is_empty))
}

fn unknown_field(field: Field, advice: &str) -> Finding {
    let text = format!("unknown field {}: {advice}", quote(&field.to_string()));
    Finding::new(Code::UnknownField, field, text)
}
