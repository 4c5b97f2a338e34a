//! A cluster like a cloud's, and pods like a ReplicaSet's.

use crate::support::random::Random;
use crate::support::*;

const INSTANCES: [(&str, &str, &str); 4] = [
    ("m6i.xlarge", "3920m", "15136560Ki"),
    ("m6i.4xlarge", "15890m", "61775044Ki"),
    ("c7g.2xlarge", "7910m", "14895324Ki"),
    ("r6i.2xlarge", "7910m", "63679412Ki"),
];
pub const SHARED_NAMESPACES: usize = 20;

/// One node in five is shared, and the others are dealt to the groups in turn.
#[derive(Clone, Copy)]
pub struct Shape {
    pub nodes: usize,
    pub groups: usize,
}

pub const STANDARD: Shape = Shape { nodes: 5000, groups: 50 };

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    Mutate,
    Admit,
    Deny,
}

impl Job {
    pub const ALL: [Self; 3] = [Self::Mutate, Self::Admit, Self::Deny];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Admit => "admit",
            Self::Deny => "deny",
        }
    }

    pub fn route(self) -> &'static str {
        if self == Self::Mutate { "mutate" } else { "validate" }
    }

    /// What every right answer holds.
    pub fn marker(self) -> &'static str {
        match self {
            Self::Mutate => r#""patchType":"JSONPatch""#,
            Self::Admit => r#""allowed":true"#,
            Self::Deny => "fix: ",
        }
    }
}

pub fn node_name(at: usize) -> String {
    format!("ip-127-{}-{}-{}.eu-west-1.compute.internal", at >> 16, (at >> 8) & 255, at & 255)
}

impl Shape {
    pub fn group_of(self, at: usize) -> Option<String> {
        (at % 5 != 4).then(|| format!("team-{}", (at - at / 5) % self.groups))
    }

    pub fn namespace_for(self, at: usize) -> String {
        self.group_of(at).map_or(format!("shared-{}", at / 5 % SHARED_NAMESPACES), |group| format!("ns-{group}"))
    }

    pub fn namespaces(self) -> impl Iterator<Item = Value> {
        let tenants = (0..self.groups).map(|at| tenant(&format!("ns-team-{at}"), &format!("team-{at}")));
        tenants.chain((0..SHARED_NAMESPACES).map(|at| namespace(&format!("shared-{at}"))))
    }

    pub fn node(self, at: usize) -> Value {
        let (name, mut random) = (node_name(at), Random::new(at as u64));
        let (instance, cpu, memory) = random.pick(&INSTANCES);
        let zone = random.pick(&["eu-west-1a", "eu-west-1b", "eu-west-1c"]);
        let arch = if instance.starts_with("c7g") { "arm64" } else { "amd64" };
        let labels = json!({
            "kubernetes.io/arch": arch, "beta.kubernetes.io/arch": arch, "kubernetes.io/os": "linux", "beta.kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": instance, "beta.kubernetes.io/instance-type": instance,
            ZONE: zone, "failure-domain.beta.kubernetes.io/zone": zone, "topology.ebs.csi.aws.com/zone": zone,
            "topology.kubernetes.io/region": "eu-west-1", "failure-domain.beta.kubernetes.io/region": "eu-west-1",
            "eks.amazonaws.com/capacityType": random.pick(&["SPOT", "ON_DEMAND"]), "eks.amazonaws.com/nodegroup": format!("workers-{}", at % 60),
            "eks.amazonaws.com/nodegroup-image": "ami-0a1b2c3d4e5f60718", "k8s.io/cloud-provider-aws": "5f3a9c1e7b2d48608e6f1a3c5b7d9e02",
            "disk": random.pick(&["ssd", "ssd", "hdd"]), "rack": format!("r{}", at / 40),
        });
        let node =
            node(&name).with(json!({"metadata": {"labels": labels}})).offers("cpu", cpu).offers("memory", memory);
        let node =
            node.offers("ephemeral-storage", "95491281146").offers("hugepages-2Mi", "0").offers("hugepages-1Gi", "0");
        let node = self
            .group_of(at)
            .into_iter()
            .fold(node, |node, group| node.label("dedicated", &group).taint(&format!("dedicated={group}:NoSchedule")));
        random.maybe(10, node, |_, node| node.label("workload", "batch").taint("workload=batch:NoSchedule"))
    }

    /// With the 50 images and the conditions that make a real Node over 10 kB.
    pub fn full_node(self, at: usize) -> Value {
        let image = |n: usize| json!({"names": [format!("registry.example.com/platform/service-{n}@sha256:{:064x}", at * 50 + n), format!("registry.example.com/platform/service-{n}:1.{n}.0")], "sizeBytes": 123_456_789});
        let time = "2026-01-01T00:00:00Z";
        let condition = |kind| json!({"type": kind, "status": "False", "lastHeartbeatTime": time, "lastTransitionTime": time, "reason": "KubeletIsFine", "message": "kubelet has sufficient resources available"});
        let conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition);
        self.node(at)
            .with(json!({"status": {"images": (0..50).map(image).collect::<Vec<_>>(), "conditions": conditions}}))
    }

    pub fn cluster(self) -> Value {
        list(self.namespaces().chain((0..self.nodes).map(|at| self.node(at))))
    }

    /// A pod, as the API server sends it, that the node `at` suits.
    pub fn pod_for(self, at: usize, random: &mut Random) -> Value {
        let (node, app) = (self.node(at), format!("service-{}", random.0.u32(..)));
        let has = |key: &str| node["metadata"]["labels"][key].as_str().unwrap_or_default().to_owned();
        let env: Vec<_> = (0..random.0.usize(8..14))
            .map(|n| json!({"name": format!("SETTING_{n}"), "value": format!("{:x}", random.0.u128(..))}))
            .collect();
        let fields: serde_json::Map<_, _> = env
            .iter()
            .map(|item| (format!("k:{{\"name\":{}}}", item["name"]), json!({".": {}, "f:name": {}, "f:value": {}})))
            .collect();
        let probe = json!({"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "timeoutSeconds": 1, "periodSeconds": 10, "failureThreshold": 3});
        let container = json!({
            "name": "app", "image": format!("registry.example.com/platform/{app}:1.2.3"), "env": env, "readinessProbe": probe, "livenessProbe": probe,
            "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}], "imagePullPolicy": "IfNotPresent",
            "resources": {"requests": {"cpu": format!("{}m", random.0.u32(50..2000)), "memory": format!("{}Mi", random.0.u32(64..4096))}, "limits": {"memory": "4Gi"}},
            "volumeMounts": [{"name": "kube-api-access", "readOnly": true, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        });
        let volume = json!({"name": "kube-api-access", "projected": {"sources": [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}}], "defaultMode": 420}});
        let managed = json!([{"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1", "time": "2026-01-01T00:00:00Z",
            "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:containers": {"k:{\"name\":\"app\"}": {"f:env": fields}}}}}]);
        let mut pod = pod(&self.namespace_for(at))
            .named(&app)
            .label("app", &app)
            .label("pod-template-hash", "66b5d5f687")
            .owned_by("ReplicaSet", &app);
        pod = pod.annotate("prometheus.io/scrape", "true").with(json!({"metadata": {"managedFields": managed}})).spec(json!({
            "containers": [container], "volumes": [volume], "restartPolicy": "Always", "dnsPolicy": "ClusterFirst", "serviceAccountName": "default",
            "schedulerName": "default-scheduler", "terminationGracePeriodSeconds": 30, "securityContext": {}, "priority": 0, "enableServiceLinks": true,
        }));
        pod = pod
            .tolerates_for("node.kubernetes.io/not-ready:NoExecute", 300)
            .tolerates_for("node.kubernetes.io/unreachable:NoExecute", 300);
        if !has("workload").is_empty() {
            pod = pod.tolerates("workload=batch:NoSchedule");
        }
        pod = random.maybe(50, pod, |_, pod| pod.selects("kubernetes.io/arch", &has("kubernetes.io/arch")));
        pod = random.maybe(40, pod, |_, pod| pod.selects("disk", &has("disk")));
        pod = random
            .maybe(40, pod, |_, pod| pod.requires(&[&format!("{ZONE} In {}", has(ZONE)), "kubernetes.io/os In linux"]));
        random.maybe(25, pod, |_, pod| pod.apart(pod_term(&app, HOSTNAME)))
    }

    /// No two are alike, so no cache of answers could help.
    pub fn reviews(self, job: Job, berth: &World) -> Vec<Vec<u8>> {
        let mut random = Random::new(1);
        let nodes = std::iter::repeat_with(|| fastrand::usize(0..self.nodes))
            .filter(|at| job != Job::Mutate || self.group_of(*at).is_some());
        fastrand::seed(2);
        let body = |at| {
            let pod = self.pod_for(at, &mut random);
            let pod = match (job, random.0.u8(0..4)) {
                (Job::Deny, 0) => pod.selects("disk", "sdd"),
                (Job::Deny, 1) => pod.selects("dsik", "ssd"),
                (Job::Deny, 2) => pod.selects("node.kubernetes.io/instance-type", "p4d.24xlarge"),
                (Job::Deny, _) => {
                    pod.spec(json!({"affinity": null})).requires(&["kubernetes.io/os In linux", "accelerator Exists"])
                }
                _ => pod,
            };
            let pod = if job == Job::Mutate { pod } else { berth.create(&pod).object };
            review(&pod)
                .with(json!({"request": {"uid": format!("{:032x}", random.0.u128(..))}}))
                .to_string()
                .into_bytes()
        };
        nodes.take(2000).map(body).collect()
    }

    pub fn world(self) -> World {
        World(berth::Offline::new(&self.cluster().to_string(), None).unwrap())
    }
}
