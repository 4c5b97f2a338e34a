//! Pods that are made from one template.

use serde::{Deserialize, Serialize};

use crate::model::{Origins, Pod, Text, is_default};

/// A snapshot holds a custom resource's pod sets in this form.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSet {
    pub name: Text,
    pub template: Pod,
    #[serde(rename = "replicas", skip_serializing_if = "is_default")]
    pub stated_replicas: Option<i64>,
    /// `--replicas` has set that, so no autoscaler has a say.
    #[serde(skip)]
    pub is_scaled_by_hand: bool,
    /// Its controller picks the nodes from the template, and makes a pod for each.
    #[serde(skip_serializing_if = "is_default")]
    pub one_per_node: bool,
    /// Its pods need not run while those of the object's other pod sets do.
    #[serde(skip_serializing_if = "is_default")]
    pub takes_turns: bool,
    pub origins: Origins,
    #[serde(skip_serializing_if = "is_default")]
    pub amendment: Option<Amendment>,
}

/// Something that may change a pod between its template and the API server.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Amendment {
    pub reach: Reach,
    /// Reads on from "cannot tell whether a node can run this pod:".
    pub why: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    /// It may add tolerations, so a taint is no proof that the pod cannot run.
    Tolerations,
    /// It may replace what keeps the pod off the nodes, so nothing is proof that it cannot.
    Overrides,
    /// It adds constraints too, so a node that fits is no proof that it can.
    Additions,
    /// It may replace any field.
    Anything,
}

impl Amendment {
    pub fn new(reach: Reach, why: impl Into<Text>) -> Self {
        Self { reach, why: why.into() }
    }
}

impl PodSet {
    /// The name of an object's only pod set.
    pub const MAIN: &str = "main";

    pub fn replicas(&self) -> i64 {
        self.stated_replicas.unwrap_or(1).max(0)
    }

    /// Of several amendments, the one that reaches furthest is kept.
    pub fn amend(&mut self, amendment: Amendment) {
        if self.amendment.as_ref().is_none_or(|present| present.reach < amendment.reach) {
            self.amendment = Some(amendment);
        }
    }
}
