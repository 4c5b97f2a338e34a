//! The shape of a pod or a workload, as the model's types and the table of workload kinds describe it.

use std::sync::{Arc, LazyLock};

use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::model::{Field, Pod, Pods, Replicas, WorkloadKind};

#[derive(Clone)]
pub enum Shape {
    Mapping(Mapping),
    List(Arc<Shape>),
    /// A string that has one of a few values.
    Choice(Vec<String>),
    Unchecked,
}

#[derive(Clone, Default)]
pub struct Mapping {
    pub fields: Vec<(String, Arc<Shape>)>,
    /// Whether berth lists all its fields, so that any other is worth a word.
    pub is_complete: bool,
}

/// The fields of a pod's spec that berth does not read.
const OTHER_POD_FIELDS: &str = "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy \
    enableServiceLinks ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostname hostnameOverride \
    imagePullSecrets readinessGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN \
    shareProcessNamespace subdomain terminationGracePeriodSeconds workloadRef";

/// The same, of a container.
const OTHER_CONTAINER_FIELDS: &str = "args command env envFrom image imagePullPolicy lifecycle livenessProbe name \
    readinessProbe resizePolicy securityContext startupProbe stdin stdinOnce \
    terminationMessagePath terminationMessagePolicy tty volumeDevices workingDir";

pub static POD: LazyLock<Arc<Shape>> = LazyLock::new(|| {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<Pod>().to_value();
    let spec = &mut schema["properties"]["spec"];
    complete(spec, OTHER_POD_FIELDS);
    for list in ["containers", "initContainers"] {
        complete(&mut spec["properties"][list]["items"], OTHER_CONTAINER_FIELDS);
    }
    Arc::new(Shape::of_schema(&schema))
});

fn complete(schema: &mut Value, others: &str) {
    others.split_whitespace().for_each(|name| schema["properties"][name] = true.into());
    schema["additionalProperties"] = false.into();
}

impl Shape {
    /// The shape of one of its fields.
    pub fn at(&self, field: &Field) -> Option<&Self> {
        field.steps().try_fold(self, |shape, step| match shape {
            Self::Mapping(mapping) => mapping.field(&step).map(Arc::as_ref),
            Self::List(item) => Some(item.as_ref()),
            Self::Choice(_) | Self::Unchecked => None,
        })
    }

    fn of_schema(schema: &Value) -> Self {
        if let Some(properties) = schema["properties"].as_object() {
            let fields = properties.iter().map(|(name, field)| (name.clone(), Arc::new(Self::of_schema(field))));
            Self::Mapping(Mapping { fields: fields.collect(), is_complete: schema["additionalProperties"] == false })
        } else if let Some(item) = schema.get("items") {
            Self::List(Arc::new(Self::of_schema(item)))
        } else if let Some(choices) = schema["enum"].as_array() {
            Self::Choice(choices.iter().filter_map(Value::as_str).map(str::to_owned).collect())
        } else {
            Self::Unchecked
        }
    }

    pub fn of_workload(kind: &WorkloadKind) -> Self {
        let mut shape = Self::Unchecked;
        if let Self::Mapping(pod) = POD.as_ref()
            && let Some(metadata) = pod.field("metadata")
        {
            shape.set("/metadata", metadata.clone());
        }
        if let Pods::BuiltIn { template, replicas } = kind.pods {
            shape.set(template, POD.clone());
            if let Replicas::Field(pointer) = replicas {
                shape.set(pointer, Arc::new(Self::Unchecked));
            }
        }
        shape
    }

    /// Puts `shape` at a JSON Pointer below this one, with mappings on the way to it.
    fn set(&mut self, pointer: &str, shape: Arc<Self>) {
        let Some((parent, name)) = pointer.rsplit_once('/') else { return };
        let mut mapping = self.as_mapping();
        for step in parent.split('/').skip(1) {
            mapping = mapping.and_then(|mapping| Arc::make_mut(mapping.entry(step)).as_mapping());
        }
        if let Some(mapping) = mapping {
            *mapping.entry(name) = shape;
        }
    }

    fn as_mapping(&mut self) -> Option<&mut Mapping> {
        if matches!(self, Self::Unchecked) {
            *self = Self::Mapping(Mapping::default());
        }
        if let Self::Mapping(mapping) = self { Some(mapping) } else { None }
    }
}

impl Mapping {
    pub fn field(&self, name: &str) -> Option<&Arc<Shape>> {
        self.fields.iter().find(|(known, _)| known == name).map(|(_, shape)| shape)
    }

    fn entry(&mut self, name: &str) -> &mut Arc<Shape> {
        let at = self.fields.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.fields.push((name.to_owned(), Arc::new(Shape::Unchecked)));
            self.fields.len() - 1
        });
        &mut self.fields[at].1
    }
}
