//! The bulk of a cluster's dump, which berth has no use for.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// The fields of pods and nodes that [`is_unread`] names may be left out.
    OfACluster,
}

/// For a key of a Pod or a Node, and the key above it.
pub fn is_unread(parent: &str, key: &str) -> bool {
    match parent {
        "metadata" => key == "managedFields",
        "containers" | "initContainers" => {
            matches!(key, "args" | "command" | "env" | "envFrom" | "lifecycle" | "securityContext")
                || key.ends_with("Probe")
        }
        "volumes" => key == "projected",
        "status" => matches!(key, "images" | "containerStatuses" | "initContainerStatuses"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::files::source::Position;
    use crate::files::syntax::yaml;
    use crate::model::{Kind, Object};

    const DUMP: &str = "items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a, managedFields: [{x: [1, {y: &labels {env: prod}}]}], labels: *labels}
  spec:
    containers: [{env: [{name: A}], args: [], livenessProbe: {}, resources: {requests: {cpu: 1}}}]
    volumes: [{name: a, projected: {}}, {name: b, persistentVolumeClaim: {claimName: b}}]
  status: {containerStatuses: [{}], phase: Running}
- {apiVersion: example.com/v1, kind: Pod, spec: {containers: [{env: 1}]}}
";

    fn items(detail: Detail) -> Vec<Value> {
        let mut found = Vec::new();
        let mut sink = |_, value, _| {
            found.push(value);
            Ok(())
        };
        yaml::read("", &mut DUMP.as_bytes(), Position::START, detail, &mut sink).unwrap();
        found
    }

    #[test]
    fn a_pod_decodes_the_same_without_what_is_left_out_and_other_kinds_stay_whole() {
        let (whole, slim) = (items(Detail::Whole), items(Detail::OfACluster));
        assert_eq!(slim[0]["metadata"], json!({"name": "a", "labels": {"env": "prod"}}));
        assert_eq!(slim[0]["spec"]["containers"], json!([{"resources": {"requests": {"cpu": 1}}}]));
        let [before, after] = [&whole, &slim].map(|items| json!(Object::decode(Kind::Pod, &items[0]).unwrap().typed()));
        assert_eq!((before, &whole[1]), (after, &slim[1]));
    }
}
