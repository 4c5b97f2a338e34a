//! Reading and writing a workload of a built-in kind, by the JSON Pointers in its row.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::model::{
    Metadata, Origins, Pod, PodSet, Pods, Replicas, Strategy, Text, Update, VolumeClaim, Workload, WorkloadKind,
    WorkloadStatus, is_default,
};

/// What berth keeps of a workload.
#[derive(Clone, Copy)]
enum Part {
    Metadata,
    Status,
    Strategy,
    ConcurrencyPolicy,
    ClaimTemplates,
    FirstOrdinal,
    Template,
    Replicas,
    Completions,
    ManagedBy,
    ReplacementPolicy,
}

fn parts(kind: &WorkloadKind, template: &'static str, replicas: Replicas) -> Vec<(&'static str, Part)> {
    let mut parts = vec![("/metadata", Part::Metadata)];
    match kind.update {
        Update::Keeps | Update::StopsFirst => {}
        Update::Surges(pointer) | Update::SurgesOnEachNode(pointer) => parts.push((pointer, Part::Strategy)),
        Update::Overlaps(pointer) => parts.push((pointer, Part::ConcurrencyPolicy)),
    }
    match replicas {
        Replicas::Field(pointer) => parts.push((pointer, Part::Replicas)),
        Replicas::Job { parallelism, completions } => {
            parts.extend([(parallelism, Part::Replicas), (completions, Part::Completions)])
        }
        Replicas::OnePerNode => {}
    }
    parts.push((template, Part::Template));
    if kind.keeps_claims {
        parts.extend([
            ("/spec/volumeClaimTemplates", Part::ClaimTemplates),
            ("/spec/ordinals/start", Part::FirstOrdinal),
        ]);
    }
    parts.extend(kind.managed_by.map(|(pointer, _)| (pointer, Part::ManagedBy)));
    if kind.runs_once && kind.through.is_none() {
        parts.push(("/spec/podReplacementPolicy", Part::ReplacementPolicy));
    }
    parts.push(("/status", Part::Status));
    parts
}

#[derive(Default)]
struct Found {
    metadata: Option<Metadata>,
    status: Option<WorkloadStatus>,
    strategy: Option<Strategy>,
    concurrency_policy: Option<Text>,
    claim_templates: Option<Vec<VolumeClaim>>,
    first_ordinal: Option<i64>,
    template: Option<Pod>,
    replicas: Option<i64>,
    completions: Option<i64>,
    managed_by: Option<Text>,
    replacement_policy: Option<Text>,
}

/// Reads one mapping. `parts` are those below it, each with what is left of its pointer.
struct Walk<'a> {
    parts: Vec<(&'static str, Part)>,
    found: &'a mut Found,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let found = self.found;
        while let Some(key) = map.next_key::<Text>()? {
            let below = |(pointer, part): &(&'static str, Part)| Some((step_into(pointer, &key)?, *part));
            let parts: Vec<_> = self.parts.iter().filter_map(below).collect();
            match parts.as_slice() {
                [] => _ = map.next_value::<IgnoredAny>()?,
                [("", Part::Metadata)] => found.metadata = map.next_value()?,
                [("", Part::Status)] => found.status = map.next_value()?,
                [("", Part::Strategy)] => found.strategy = map.next_value()?,
                [("", Part::ConcurrencyPolicy)] => found.concurrency_policy = map.next_value()?,
                [("", Part::ClaimTemplates)] => found.claim_templates = map.next_value()?,
                [("", Part::FirstOrdinal)] => found.first_ordinal = map.next_value()?,
                [("", Part::Template)] => found.template = map.next_value()?,
                [("", Part::Replicas)] => found.replicas = map.next_value()?,
                [("", Part::Completions)] => found.completions = map.next_value()?,
                [("", Part::ManagedBy)] => found.managed_by = map.next_value()?,
                [("", Part::ReplacementPolicy)] => found.replacement_policy = map.next_value()?,
                _ => map.next_value_seed(Walk { parts, found })?,
            }
        }
        Ok(())
    }
}

/// What is left of a pointer, if its first step is `key`.
fn step_into<'a>(pointer: &'a str, key: &str) -> Option<&'a str> {
    let rest = pointer.strip_prefix('/')?;
    let (step, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (step == key).then_some(rest)
}

/// How many pods a Job runs at once. Any other kind has no `completions`.
pub fn at_once(parallelism: Option<i64>, completions: Option<i64>) -> Option<i64> {
    parallelism.map(|parallelism| parallelism.min(completions.unwrap_or(i64::MAX)))
}

impl Workload {
    pub fn decode<'de, D: Deserializer<'de>>(kind: &'static WorkloadKind, from: D) -> Result<Self, D::Error> {
        let Pods::BuiltIn { template: pointer, replicas } = kind.pods else {
            return Self::read_listed(kind, &Value::deserialize(from)?).map_err(serde::de::Error::custom);
        };
        let mut found = Found::default();
        from.deserialize_map(Walk { parts: parts(kind, pointer, replicas), found: &mut found })?;
        let status = found.status.unwrap_or_default().cut_down();
        let to_go = found.completions.map(|completions| completions.saturating_sub(status.succeeded));
        let pod_set = |template| PodSet {
            name: Text::new_static(PodSet::MAIN),
            template,
            stated_replicas: at_once(found.replicas, to_go),
            one_per_node: replicas == Replicas::OnePerNode,
            origins: Origins::of_template(pointer),
            ..PodSet::default()
        };
        Ok(Self {
            metadata: found.metadata.unwrap_or_default(),
            pod_sets: found.template.map(pod_set).into_iter().collect(),
            strategy: found.strategy.unwrap_or_default(),
            concurrency_policy: found.concurrency_policy.unwrap_or_default(),
            status,
            managed_by: found.managed_by.unwrap_or_default(),
            pod_replacement_policy: found.replacement_policy.unwrap_or_default(),
            claim_templates: found.claim_templates.unwrap_or_default(),
            first_ordinal: found.first_ordinal.unwrap_or_default(),
            ..Self::new(kind)
        })
    }
}

impl Serialize for Workload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn unless_default<T: Serialize + Default + PartialEq>(value: &T) -> Value {
            if is_default(value) { Value::Null } else { json!(value) }
        }
        let Pods::BuiltIn { template, replicas } = self.kind.pods else { return self.saved().serialize(serializer) };
        let (pod_set, mut object) = (self.pod_sets.first(), json!({}));
        for (pointer, part) in parts(self.kind, template, replicas) {
            let value = match part {
                Part::Metadata => json!(self.metadata),
                Part::Status => unless_default(&self.status),
                Part::Strategy => unless_default(&self.strategy),
                Part::ConcurrencyPolicy => unless_default(&self.concurrency_policy),
                Part::ClaimTemplates => unless_default(&self.claim_templates),
                Part::FirstOrdinal => unless_default(&self.first_ordinal),
                Part::Template => json!(pod_set.map(|set| &set.template)),
                Part::Replicas => json!(pod_set.and_then(|set| set.stated_replicas)),
                Part::Completions => Value::Null,
                Part::ManagedBy => unless_default(&self.managed_by),
                Part::ReplacementPolicy => unless_default(&self.pod_replacement_policy),
            };
            if !value.is_null() {
                *pointer.split('/').skip(1).fold(&mut object, |parent, step| &mut parent[step]) = value;
            }
        }
        object.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{KindInfo, Scope};

    static NESTED: WorkloadKind = WorkloadKind::new(
        KindInfo::new("example.com/v1", "Pair", "pairs", Scope::Namespaced),
        Pods::BuiltIn { template: "/spec/head/template", replicas: Replicas::Field("/spec/heads") },
    );

    #[test]
    fn a_row_is_all_that_it_takes_to_read_and_write_a_kind() {
        let object =
            json!({"metadata": {"name": "p"}, "spec": {"heads": 3, "head": {"template": {"spec": {"nodeName": "a"}}}}});
        let workload = Workload::decode(&NESTED, &object).unwrap();
        let sets = workload.pod_sets.iter().map(|set| (&*set.template.spec.node_name, set.replicas()));
        assert_eq!(sets.collect::<Vec<_>>(), [("a", 3)]);
        assert_eq!(json!(workload), object);
    }

    #[test]
    fn without_a_template_there_is_no_pod_set() {
        assert_eq!(Workload::decode(&NESTED, &json!({"spec": {"head": null, "heads": 2}})).unwrap().pod_sets, []);
    }
}
