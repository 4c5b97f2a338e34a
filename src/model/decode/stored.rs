//! Decoding an object that the cluster already holds, and so cannot be refused.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer};

use super::limits::{self, Undecoded};
use crate::model::{Container, Kind, Metadata, Object, Pod, PodSpec, PodStatus, ResourceRequirements, Resources, Text};

api_structs! {
    /// What still counts of a pod that is past a limit: its node, its priority, its resources and its labels.
    pub struct Outline {
        pub metadata: Metadata,
        pub spec: OutlineSpec,
        pub status: PodStatus,
    }

    pub struct OutlineSpec {
        pub node_name: Text,
        pub priority: Option<i32>,
        pub containers: Vec<OutlineContainer>,
        pub init_containers: Vec<OutlineContainer>,
        pub resources: ResourceRequirements,
        pub overhead: Resources,
    }

    pub struct OutlineContainer {
        pub resources: ResourceRequirements,
        pub restart_policy: Text,
    }
}

fn outline<'de, D: Deserializer<'de>>(from: D) -> Result<Object, D::Error> {
    let Outline { metadata, spec, status } = Outline::deserialize(from)?;
    let whole = |list: Vec<OutlineContainer>| {
        let container = |OutlineContainer { resources, restart_policy }| Container {
            resources,
            restart_policy,
            ..Container::default()
        };
        list.into_iter().map(container).collect()
    };
    let spec = PodSpec {
        node_name: spec.node_name,
        priority: spec.priority,
        containers: whole(spec.containers),
        init_containers: whole(spec.init_containers),
        resources: spec.resources,
        overhead: spec.overhead,
        ..PodSpec::default()
    };
    Ok(Object::Pod(Box::new(Pod { metadata, spec, status })))
}

pub fn from_json(kind: Kind, text: &str) -> Result<Object, serde_json::Error> {
    let reader = &mut serde_json::Deserializer::from_str(text);
    if kind != Kind::Pod {
        return Object::decode(kind, &mut *reader).and_then(|object| reader.end().map(|()| object));
    }
    match limits::decode_json(&PhantomData, text) {
        Ok(pod) => Ok(Object::Pod(pod)),
        Err(Undecoded::TooLarge(_)) => outline(reader),
        Err(Undecoded::Invalid(error)) => Err(error),
    }
}
