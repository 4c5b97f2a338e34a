//! The workload kinds that a policy declares. The doc comments here are the descriptions in its JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::{Place, PodSets};
use crate::model::{PodSet, Text, is_default};

// What `Policy::check` asks of each text, for the JSON Schema. Helm reads these as RE2, and editors as ECMA 262.
const API_GROUP: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
const KIND: &str = r"^[A-Z][A-Za-z0-9]*$";
const RESOURCE: &str = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
const PATH: &str = r"^(\.|[^./\[*$ ]+(\.[^./\[*$ ]+)*)$";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct DeclaredKind {
    /// The API group, without a version.
    #[schemars(length(max = 253), regex(pattern = API_GROUP))]
    pub group: Text,
    #[schemars(regex(pattern = KIND))]
    pub kind: Text,
    /// The plural name by which the API serves it.
    #[schemars(regex(pattern = RESOURCE))]
    pub resource: Text,
    /// With none, the kind makes no pods, and berth passes it over.
    pub pod_sets: Vec<DeclaredPodSet>,
}

/// A path is keys joined by dots, such as `spec.broker.template`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
#[schemars(extend("anyOf" = [
    {"properties": {"template": {"type": "string"}}, "required": ["template"]},
    {"properties": {"fields": {"type": "string"}}, "required": ["fields"]}
]))]
pub struct DeclaredPodSet {
    /// Shown in results. By default `main`, or under `each`, the item's `name` or key.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Text,
    /// The path of a list or a mapping with a pod set in each item. The other paths then start at the item.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = PATH))]
    pub each: Option<Text>,
    /// The path of a whole pod template.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = PATH))]
    pub template: Option<Text>,
    /// The path of a mapping that has `nodeSelector`, `tolerations`, `affinity` and the like as a pod's spec does.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = PATH))]
    pub fields: Option<Text>,
    /// The path of the main container's `requests` and `limits`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = PATH))]
    pub resources: Option<Text>,
    /// The path of the number of pods. Without it there is one.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = PATH))]
    pub replicas: Option<Text>,
}

impl DeclaredPodSet {
    /// Each path that is given, with its key.
    pub fn paths(&self) -> impl Iterator<Item = (&'static str, &Text)> {
        let Self { each, template, fields, resources, replicas, .. } = self;
        let all = [
            ("each", each),
            ("template", template),
            ("fields", fields),
            ("resources", resources),
            ("replicas", replicas),
        ];
        all.into_iter().filter_map(|(key, path)| Some((key, path.as_ref()?)))
    }

    fn add(&self, name: &str, start: &Place, sets: &mut PodSets) {
        let [template, fields, resources, replicas] =
            [&self.template, &self.fields, &self.resources, &self.replicas].map(|path| Some(start.at(path.as_ref()?)));
        let Some(home) = template.iter().chain(&fields).find(|place| place.exists()) else { return };
        let mut draft = Draft::new(name, home);
        if let Some(template) = &template {
            draft = draft.set("", template);
        }
        if let Some(fields) = &fields {
            draft = draft.scheduling_fields(fields);
        }
        if let Some(resources) = &resources {
            draft = draft.resources(resources);
        }
        sets.add(draft.replicas(replicas.and_then(|replicas| replicas.count())));
    }
}

impl DeclaredKind {
    pub(super) fn read(&self, object: &Place, sets: &mut PodSets) {
        for set in &self.pod_sets {
            let Some(each) = &set.each else {
                set.add(if set.name.is_empty() { PodSet::MAIN } else { &set.name }, object, sets);
                continue;
            };
            for (key, item) in object.at(each).each().take(PodSets::MOST + 1) {
                let own = item.at("name").text().unwrap_or(&key);
                set.add(&if set.name.is_empty() { own.to_owned() } else { format!("{}-{own}", set.name) }, &item, sets);
            }
        }
    }
}
