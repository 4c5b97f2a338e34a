//! How each command's time grows from 500 nodes to 5,000, on clusters of several shapes.

use std::io::{BufWriter, Write};

use crate::files::measure;
use crate::median;
use crate::support::command::Folder;
use crate::support::*;

const DEVICES: &str = "resource.k8s.io/v1";
const STORAGE: &str = "storage.k8s.io/v1";
const PODS_ON_A_NODE: usize = 30;
const REPLICAS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// One namespace, and each workload has anti-affinity and a spread.
    Apart,
    /// The same in many namespaces, on nodes with room for two more pods.
    Tight,
    /// One workload in five claims one of the 8 devices on each node.
    Devices,
    /// One workload in five is a StatefulSet with zonal volumes, and all are in one namespace. Each node reports its
    /// storage capacity.
    Claims,
    /// The nodes are full, and one workload in five has a lower priority.
    Preemption,
}

impl Shape {
    fn namespace(self, nodes: usize, at: usize) -> String {
        format!("team-{}", if matches!(self, Self::Apart | Self::Claims) { 0 } else { at % (nodes / 2) })
    }

    fn of_the_cluster(self, nodes: usize) -> Vec<Value> {
        let selector = json!({"cel": {"expression": "device.attributes['gpu.example.com'].model == 'large'"}});
        let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu", "selectors": [selector]}});
        let template =
            object(DEVICES, "ResourceClaimTemplate", "gpu").spec(json!({"spec": {"devices": {"requests": [request]}}}));
        let class = json!({"provisioner": "csi.example.com", "volumeBindingMode": "WaitForFirstConsumer"});
        let mut objects =
            vec![object(DEVICES, "DeviceClass", "gpu"), object(STORAGE, "StorageClass", "disk").with(class)];
        objects.push(object(STORAGE, "CSIDriver", "csi.example.com").spec(json!({"storageCapacity": true})));
        for name in (0..nodes / 2).map(|at| self.namespace(nodes, at)) {
            objects.extend([namespace(&name), template.clone().within(&name)]);
        }
        objects
    }

    fn of_a_node(self, at: usize) -> Vec<Value> {
        let name = format!("n{at}");
        let cpu = match self {
            Self::Tight => "32",
            Self::Preemption => "30",
            _ => "64",
        };
        let mut objects = vec![node(&name).label(ZONE, &format!("z{}", at % 3)).offers("cpu", cpu)];
        if self == Self::Devices {
            let attributes = |each| json!({"model": {"string": "large"}, "uuid": {"string": format!("{at}-{each}")}});
            let devices: Value =
                (0..8).map(|each| json!({"name": format!("gpu-{each}"), "attributes": attributes(each)})).collect();
            let spec =
                json!({"driver": "gpu.example.com", "nodeName": name, "pool": {"name": name}, "devices": devices});
            objects.push(object(DEVICES, "ResourceSlice", &name).spec(spec));
        } else if self == Self::Claims {
            let drivers = json!({"drivers": [{"name": "csi.example.com", "allocatable": {"count": 25}}]});
            objects.push(object(STORAGE, "CSINode", &name).spec(drivers));
            let room = json!({"storageClassName": "disk", "capacity": "1Ti", "nodeTopology": {"matchLabels": {HOSTNAME: name}}});
            objects.push(object(STORAGE, "CSIStorageCapacity", &name).within("team-0").with(room));
        }
        objects
    }

    /// The workload comes first. Its pods are on neighbouring nodes, so each node gets one of every round.
    fn of_a_workload(self, nodes: usize, at: usize) -> Vec<Value> {
        let (name, namespace, round) = (format!("w{at}"), self.namespace(nodes, at), at * REPLICAS / nodes);
        let (is_special, own) = (round.is_multiple_of(5), json!({"matchLabels": {"app": name}}));
        let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "1"}}});
        let mut template = pod(&namespace).named(&name).label("app", &name).spec(json!({"containers": [container]}));
        let spread =
            json!({"labelSelector": own, "topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"});
        template = match self {
            Self::Apart | Self::Tight => {
                template.apart(pod_term(&name, HOSTNAME)).spec(json!({"topologySpreadConstraints": [spread]}))
            }
            Self::Devices if is_special => {
                template.spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}))
            }
            Self::Preemption => template.spec(json!({"priority": if is_special { 0 } else { 100 }})),
            _ => template,
        };
        let is_stateful = self == Self::Claims && is_special;
        let claim = json!({"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let claims = is_stateful.then(|| json!([{"metadata": {"name": "data"}, "spec": claim}]));
        let kind = if is_stateful { "StatefulSet" } else { "Deployment" };
        let maker = workload(kind, template.clone())
            .named(&name)
            .spec(json!({"replicas": REPLICAS, "volumeClaimTemplates": claims}));
        let mut objects = vec![maker, budget(&namespace, &name, json!({"maxUnavailable": 1}))];
        for replica in 0..REPLICAS {
            let (host, pod_name) = ((at * REPLICAS + replica) % nodes, format!("{name}-{replica}"));
            let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
            let mut pod = template.clone().named(&pod_name).on(&format!("n{host}")).with(ready);
            if is_stateful {
                let data = format!("data-{pod_name}");
                let volume = json!({"csi": {"driver": "csi.example.com"}, "storageClassName": "disk", "claimRef": {"namespace": namespace, "name": data}});
                objects
                    .push(object("v1", "PersistentVolume", &data).label(ZONE, &format!("z{}", host % 3)).spec(volume));
                let bound = object("v1", "PersistentVolumeClaim", &data).within(&namespace).spec(claim.clone());
                objects
                    .push(bound.spec(json!({"volumeName": data})).annotate("pv.kubernetes.io/bind-completed", "yes"));
                pod = pod
                    .owned_by(kind, &name)
                    .spec(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": data}}]}));
            } else {
                pod = pod.label("pod-template-hash", "h").owned_by("ReplicaSet", &format!("{name}-h"));
            }
            if self == Self::Devices && is_special {
                let held = json!({"driver": "gpu.example.com", "pool": format!("n{host}"), "device": format!("gpu-{}", (host + round / 5) % 8)});
                let allocation = json!({"status": {"allocation": {"devices": {"results": [held]}}}});
                objects.push(
                    object(DEVICES, "ResourceClaim", &pod_name)
                        .within(&namespace)
                        .owned_by("Pod", &pod_name)
                        .with(allocation),
                );
            }
            objects.push(pod);
        }
        objects
    }

    /// `all.json` has the cluster, and `in.json` one workload in seven.
    fn write(self, nodes: usize) -> Folder {
        let folder = Folder::new([]);
        let [mut all, mut some] =
            ["all.json", "in.json"].map(|name| BufWriter::new(std::fs::File::create(folder.path(name)).unwrap()));
        let workloads = (0..nodes * PODS_ON_A_NODE / REPLICAS).flat_map(|at| {
            let objects = self.of_a_workload(nodes, at);
            if at % 7 == 0 {
                // One more replica needs a new volume.
                let replicas = if self == Self::Claims { REPLICAS + 1 } else { REPLICAS };
                writeln!(some, "{}", objects[0].clone().spec(json!({"replicas": replicas}))).unwrap();
            }
            objects
        });
        for object in
            self.of_the_cluster(nodes).into_iter().chain((0..nodes).flat_map(|at| self.of_a_node(at))).chain(workloads)
        {
            writeln!(all, "{object}").unwrap();
        }
        folder
    }
}

/// The time on the large one, and its ratio to that on the small one, which is the median of three runs.
fn compare([small, large]: &[Folder; 2], command: &str) -> String {
    let (before, after) = (median((0..3).map(|_| measure(small, command).0).collect()), measure(large, command).0);
    let said = std::fs::read_to_string(large.path("out")).unwrap();
    assert!(!said.contains("more work than berth spends") && !said.contains("too much work"), "{command}");
    format!("{after:.1} ({:.0}×)", after / before)
}

/// Overlays of one base.
fn repository(overlays: usize) -> Folder {
    let folder = Folder::new([namespace("blog"), node("n0")]);
    folder.write("repo/base/web.yaml", workload("Deployment", pod("blog")).to_string());
    folder.write("repo/base/kustomization.yaml", "resources: [web.yaml]");
    for at in 0..overlays {
        let kustomization = json!({"resources": ["../base"], "namePrefix": format!("o{at}-")});
        folder.write(&format!("repo/o{at}/kustomization.yaml"), kustomization.to_string());
    }
    folder
}

pub fn run() {
    let commands = [
        "check -f in.json".to_owned(),
        "audit".to_owned(),
        "init".to_owned(),
        format!("whatif -l {ZONE}=z0 --drain"),
        format!("whatif -l {ZONE}=z0 --remove"),
        format!("whatif --each {HOSTNAME} --remove"),
    ];
    println!(
        "| seconds | `check` | `audit` | `init` | a zone drained | a zone lost | each node lost |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for shape in [Shape::Apart, Shape::Tight, Shape::Devices, Shape::Claims, Shape::Preemption] {
        let folders = [500, 5000].map(|nodes| shape.write(nodes));
        let times = commands.each_ref().map(|command| compare(&folders, &format!("{command} --cluster all.json")));
        println!("| {shape:?} | {} |", times.join(" | "));
    }
    let time = compare(&[20, 200].map(repository), "check -f repo --render --cluster cluster.json");
    println!("\n`check --render` of 200 overlays, against 20: {time}");
}
