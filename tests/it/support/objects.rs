//! Kubernetes objects as JSON, valid for a real API server.

use serde_json::{Value, json};

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items.into_iter().collect::<Vec<_>>()})
}

pub fn node(name: &str) -> Value {
    object("v1", "Node", name).label(HOSTNAME, name).offers("cpu", "8").offers("memory", "32Gi").offers("pods", "110")
}

pub fn group_node(name: &str, group: &str) -> Value {
    node(name).label("dedicated", group).taint(&format!("dedicated={group}:NoSchedule"))
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

pub fn tenant(name: &str, group: &str) -> Value {
    namespace(name).label("dedicated", group)
}

/// Two nodes for `shop`, one for `search`, and one for everyone else.
pub fn tenants() -> Vec<Value> {
    vec![
        group_node("a1", "team-a"),
        group_node("a2", "team-a"),
        group_node("b1", "team-b"),
        node("s1"),
        tenant("shop", "team-a"),
        tenant("search", "team-b"),
        namespace("blog"),
    ]
}

pub fn pod(namespace: &str) -> Value {
    object("v1", "Pod", "web")
        .within(namespace)
        .spec(json!({"containers": [{"name": "app", "image": "app.invalid/app:1"}]}))
}

/// A workload whose template is `pod`, labelled `app=<the pod's name>`.
pub fn workload(kind: &str, pod: Value) -> Value {
    let name = pod["metadata"]["name"].as_str().unwrap().to_owned();
    let pod = pod.label("app", &name);
    let mut template = json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
    if kind.ends_with("Job") {
        template["spec"]["restartPolicy"] = json!("Never");
    }
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", json!({"template": template})),
        "CronJob" => ("batch/v1", json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}})),
        "ReplicationController" => ("v1", json!({"selector": {"app": name}, "template": template})),
        _ => ("apps/v1", json!({"selector": {"matchLabels": {"app": name}}, "template": template})),
    };
    object(api_version, kind, &name).within(pod["metadata"]["namespace"].as_str().unwrap()).spec(spec)
}

/// Covers the pods labelled `app`.
pub fn budget(namespace: &str, app: &str, limit: Value) -> Value {
    object("policy/v1", "PodDisruptionBudget", app)
        .within(namespace)
        .spec(json!({"selector": {"matchLabels": {"app": app}}}))
        .spec(limit)
}

/// A running pod of a ReplicaSet called `app`, in the namespace `default`.
pub fn replica_of(app: &str, node: &str) -> Value {
    pod("default").named(&format!("{app}-{node}")).label("app", app).owned_by("ReplicaSet", app).on(node)
}

pub fn priority_class(name: &str, value: i32) -> Value {
    object("scheduling.k8s.io/v1", "PriorityClass", name).with(json!({"value": value}))
}

pub fn policy_config_map(namespace: &str, policy: &str) -> Value {
    object("v1", "ConfigMap", "berth-policy").within(namespace).with(json!({"data": {"policy.yaml": policy}}))
}

pub fn binding(namespace: &str, pod: &str, node: &str) -> Value {
    object("v1", "Binding", pod).within(namespace).with(json!({"target": {"kind": "Node", "name": node}}))
}

/// `"zone In a,b"`, or `"gpu Exists"`.
pub fn requirement(text: &str) -> Value {
    let words: Vec<_> = text.split(' ').collect();
    let values = words.get(2).map(|values| values.split(',').collect::<Vec<_>>());
    json!({"key": words[0], "operator": words[1]}).with(json!({"values": values}))
}

/// Requirements on `metadata.name` go to `matchFields`.
pub fn term(requirements: &[&str]) -> Value {
    requirements.iter().fold(json!({}), |term, text| {
        term.push(
            &[if text.starts_with("metadata.name ") { "matchFields" } else { "matchExpressions" }],
            requirement(text),
        )
    })
}

pub fn pod_term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

/// `key[=value][:Effect]`.
pub fn taint(text: &str) -> Value {
    let (pair, effect) = text.split_once(':').map_or((text, None), |(pair, effect)| (pair, Some(effect)));
    let (key, value) = pair.split_once('=').map_or((pair, None), |(key, value)| (key, Some(value)));
    json!({}).with(json!({"key": (!key.is_empty()).then_some(key), "value": value, "effect": effect}))
}

/// As [`taint`]. With no value it is `Exists`, and with no key either, a wildcard.
pub fn toleration(text: &str) -> Value {
    taint(text).with(json!({"operator": if text.contains('=') { "Equal" } else { "Exists" }}))
}

/// The CREATE review that the API server would send for an object.
pub fn review(object: &Value) -> Value {
    let group = object["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "7c1e", "kind": {"group": group, "version": "v1", "kind": object["kind"]}, "operation": "CREATE",
        "namespace": object["metadata"]["namespace"], "name": object["metadata"]["name"],
        "userInfo": {"username": "dev", "groups": ["system:authenticated"]}, "object": object, "oldObject": null,
    }})
}

pub const DAEMON_SET_CONTROLLER: &str = "system:serviceaccount:kube-system:daemon-set-controller";

pub fn review_by(user: &str, object: &Value) -> Value {
    review(object).with(json!({"request": {"userInfo": {"username": user}}}))
}

pub fn update(old: &Value, new: &Value) -> Value {
    review(new).with(json!({"request": {"operation": "UPDATE", "oldObject": old}}))
}

pub trait Build: Sized {
    /// Applies a merge patch, in which `null` removes.
    fn with(self, patch: Value) -> Self;
    fn push(self, path: &[&str], item: Value) -> Self;

    fn spec(self, patch: Value) -> Self {
        self.with(json!({"spec": patch}))
    }
    fn named(self, name: &str) -> Self {
        self.with(json!({"metadata": {"name": name}}))
    }
    fn within(self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }
    fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }
    fn annotate(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }
    fn owned_by(self, kind: &str, name: &str) -> Self {
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": true});
        self.push(&["metadata", "ownerReferences"], owner)
    }
    fn taint(self, text: &str) -> Self {
        self.push(&["spec", "taints"], taint(text))
    }
    fn cordoned(self) -> Self {
        self.spec(json!({"unschedulable": true}))
    }
    fn offers(self, resource: &str, quantity: &str) -> Self {
        self.with(json!({"status": {"allocatable": {resource: quantity}, "capacity": {resource: quantity}}}))
    }
    fn on(self, node: &str) -> Self {
        self.spec(json!({"nodeName": node}))
    }
    fn selects(self, key: &str, value: &str) -> Self {
        self.spec(json!({"nodeSelector": {key: value}}))
    }
    fn tolerates(self, text: &str) -> Self {
        self.push(&["spec", "tolerations"], toleration(text))
    }
    fn tolerates_for(self, text: &str, seconds: i64) -> Self {
        self.push(&["spec", "tolerations"], toleration(text).with(json!({"tolerationSeconds": seconds})))
    }
    /// Adds one required term.
    fn requires(self, requirements: &[&str]) -> Self {
        self.push(&["spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"], term(requirements))
    }
    fn near(self, term: Value) -> Self {
        self.push(&["spec", "affinity", "podAffinity", REQUIRED], term)
    }
    fn apart(self, term: Value) -> Self {
        self.push(&["spec", "affinity", "podAntiAffinity", REQUIRED], term)
    }
    /// Adds a required spread of the pods labelled `app`, with a `maxSkew` of 1.
    fn spread(self, app: &str, key: &str) -> Self {
        let spread = pod_term(app, key).with(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
        self.push(&["spec", "topologySpreadConstraints"], spread)
    }

    fn gated(self) -> Self {
        self.push(&["spec", "schedulingGates"], json!({"name": "example.com/queue"}))
    }
    /// Adds a container with this limit, from which its request is defaulted.
    fn needs(self, resource: &str, quantity: &str) -> Self {
        let name = format!("{resource}-{quantity}").to_lowercase().replace(['.', '/'], "-");
        self.push(
            &["spec", "containers"],
            json!({"name": name, "image": "app.invalid/app:1", "resources": {"limits": {resource: quantity}}}),
        )
    }
}

impl Build for Value {
    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }

    fn push(mut self, path: &[&str], item: Value) -> Self {
        let list = path.iter().fold(&mut self, |value, step| &mut value[step]);
        if list.is_null() {
            *list = json!([]);
        }
        list.as_array_mut().unwrap().push(item);
        self
    }
}

pub fn terms_of(pod: &Value) -> &Value {
    &pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
}

pub fn patched(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap()).unwrap();
    object
}
