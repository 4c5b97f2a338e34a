//! A pod, a workload or a release with a `kind` or an `apiVersion` that no API server has. It would pass for some other object.

use serde_json::Value;

use crate::explain::Finding;
use crate::explain::words::{quote, spelling};
use crate::model::{Code, Field, Kind, group_of, names};

/// The kinds that deploy a chart or a folder, by their groups.
pub const RELEASES: [(&str, &str); 7] = [
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
    ("fluxcd.controlplane.io", "ResourceSet"),
    ("helm.cattle.io", "HelmChart"),
    ("helm.crossplane.io", "Release"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
];

/// Where the built-in kinds have their containers.
const CONTAINERS: [&str; 3] =
    ["/spec/containers", "/spec/template/spec/containers", "/spec/jobTemplate/spec/template/spec/containers"];

/// Such as `v1` and `v2beta1`.
fn is_a_version(api_version: &str) -> bool {
    let stage = api_version.rsplit_once("/v").map(|(_, version)| version.trim_matches(|c: char| c.is_ascii_digit()));
    matches!(stage, Some("" | "alpha" | "beta"))
}

fn of_a_release(api_version: &str, name: &str) -> Option<Finding> {
    let typos =
        |(group, kind): (&str, &str)| Some(spelling::typo(name, kind)? + spelling::typo(group_of(api_version), group)?);
    let (group, kind) = RELEASES.into_iter().find(|release| typos(*release) == Some(1))?;
    let text = format!("there is no kind {} in {}: did you mean {kind} in {group}?", quote(name), quote(api_version));
    Some(Finding::new(Code::UnknownKind, Field::at(if name == kind { "/apiVersion" } else { "/kind" }), text))
}

pub fn check(written: &Value) -> Option<Finding> {
    let [api_version, name] = ["apiVersion", "kind"].map(|key| written[key].as_str().unwrap_or_default());
    if !written["spec"].is_object() || names::has_placeholder(api_version) || names::has_placeholder(name) {
        return None;
    }
    let (group, with_pods) = (group_of(api_version), Kind::all().filter(|kind| kind.has_pods()));
    if let Some(finding) = of_a_release(api_version, name) {
        return Some(finding);
    }
    let meant = match Kind::of(api_version, name) {
        Some(kind) if !kind.has_pods() || api_version == kind.info().api_version => return None,
        Some(kind) if kind.is_custom() && is_a_version(api_version) => return None,
        Some(kind) => Some(kind),
        // No custom resource has a group without a dot.
        None if !group.contains('.') || matches!(group, "apps.k8s.io" | "batch.k8s.io") => {
            CONTAINERS.iter().find(|pointer| written.pointer(pointer).is_some())?;
            let near = with_pods.filter_map(|kind| Some((spelling::distance(name, kind.info().name)?, kind)));
            near.min_by_key(|(distance, kind)| (*distance, kind.is_custom())).map(|(_, kind)| kind)
        }
        None => {
            let typos = |kind: &Kind| {
                Some(spelling::typo(name, kind.info().name)? + spelling::typo(group, kind.info().group())?)
            };
            Some(with_pods.into_iter().find(|kind| typos(kind).is_some_and(|typos| typos <= 1))?)
        }
    };
    let field = if meant.is_some_and(|kind| kind.info().name == name) { "/apiVersion" } else { "/kind" };
    let hint = meant.map(|kind| format!(": did you mean {} in {}?", kind.info().name, kind.info().api_version));
    let text = format!("there is no kind {} in {}{}", quote(name), quote(api_version), hint.unwrap_or_default());
    Some(Finding::new(Code::UnknownKind, Field::at(field), text))
}
