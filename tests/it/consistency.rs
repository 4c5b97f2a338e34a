//! Seeded properties over workloads with DaemonSets and claims: the parts of one result agree with each other.

use std::collections::BTreeSet;

use crate::support::claims::*;
use crate::support::command::Folder;
use crate::support::random::Random;
use crate::support::*;

const KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "Job"];

/// A few nodes with volumes and devices, a group, and the template of a claim for one device.
fn cluster(random: &mut Random) -> Vec<Value> {
    let nodes = random.0.usize(1..5);
    let one_gpu = json!({"spec": device_claim("", wanting(1, "true"))["spec"]});
    let mut objects = vec![
        namespace("blog"),
        tenant("shop", "team-a"),
        namespace("search"),
        gpu_class(),
        object("resource.k8s.io/v1", "ResourceClaimTemplate", "one-gpu").within("blog").spec(one_gpu),
        storage_class("local", "kubernetes.io/no-provisioner"),
    ];
    for at in 0..nodes {
        let name = format!("n{at}");
        objects.push(if random.chance(60) { node(&name) } else { random.node(at) });
        objects.push(gpus(&name, &["large"]));
        if random.chance(70) {
            objects.push(volume(&name, "local", "1Gi", &format!("{HOSTNAME} In {name}")));
        }
    }
    objects.extend((0..random.0.usize(0..3)).map(|at| random.bound_pod(at, nodes)));
    objects
}

/// One with containers that have fields which berth does not read.
fn random_workload(random: &mut Random, kind: &str) -> Value {
    let mut pod = if random.chance(50) { random.pod("web") } else { pod("blog") }.within("blog");
    pod = random.maybe(15, pod, |random, pod| pod.needs(random.pick(&["cpu", "example.com/widget"]), "64"));
    if random.chance(50) {
        pod = pod.push(&["spec", "resourceClaims"], json!({"name": "gpu", "resourceClaimTemplateName": "one-gpu"}));
        for container in pod["spec"]["containers"].as_array_mut().unwrap() {
            container["resources"]["claims"] = json!([{"name": "gpu"}]);
        }
    }
    let (made, replicas) = (workload(kind, pod), random.0.usize(1..4));
    match kind {
        "DaemonSet" => made,
        "Job" => made.spec(json!({"parallelism": replicas})),
        "StatefulSet" if random.chance(40) => {
            made.spec(json!({"replicas": replicas, "volumeClaimTemplates": [volume_claim("data", "local", "1Gi")]}))
        }
        _ => made.spec(json!({"replicas": replicas, "strategy": {"type": "Recreate"}})),
    }
}

/// A running pod of a workload on a node, and the claim that holds the node's device for it.
fn running(made: &Value, node: &str) -> Vec<Value> {
    let (name, template) = (format!("web-{node}"), &made["spec"]["template"]);
    let pod = pod("blog").with(template.clone()).named(&name).on(node);
    let mut objects = vec![match made["kind"].as_str().unwrap() {
        "Deployment" => pod.label("pod-template-hash", "5d4f").owned_by("ReplicaSet", "web-5d4f"),
        kind => pod.owned_by(kind, "web"),
    }];
    if template["spec"]["resourceClaims"].is_array() {
        objects.push(allocated(&format!("{name}-gpu"), node).owned_by("Pod", &name));
    }
    objects
}

#[test]
fn placeable_agrees_with_the_verdict() {
    let mut seen = BTreeSet::new();
    for seed in 0..1500 {
        let mut random = Random::new(seed);
        let (mut objects, kind) = (cluster(&mut random), random.pick(&KINDS));
        let made = random_workload(&mut random, kind);
        let before = World::new(objects.clone()).check(&made);
        let wanted = before.0["podSets"][0]["replicas"].as_u64().unwrap();
        let is_running = kind != "Job" && before.nodes().len() as u64 >= wanted && random.chance(50);
        if is_running {
            objects.extend(before.nodes().into_iter().take(wanted as usize).flat_map(|node| running(&made, node)));
        }
        let checked = World::new(objects).check(&made);
        let (verdict, placeable) = (checked.verdict(), checked.0["podSets"][0]["placeable"].as_u64());
        let case = format!("seed {seed}: {:#}", checked.0);
        if !checked.allowed() || wanted == 0 {
            assert!(placeable.unwrap_or(0) == 0, "{case}");
        } else if verdict == "unknown" {
            assert_eq!(placeable, None, "{case}");
        } else {
            assert_eq!(verdict == "fits", placeable.unwrap() > 0, "{case}");
            assert!(placeable.unwrap() <= wanted, "{case}");
            assert!(!is_running || placeable == before.0["podSets"][0]["placeable"].as_u64(), "{case}");
        }
        seen.insert((kind, verdict.to_owned(), is_running));
    }
    assert!(seen.len() >= 15, "{seen:?}");
}

#[test]
fn a_workloads_own_pod_gives_up_its_device() {
    let template = json!({"name": "gpu", "resourceClaimTemplateName": "one-gpu"});
    let made = workload("StatefulSet", pod("blog").push(&["spec", "resourceClaims"], template));
    let mut objects = cluster(&mut Random::new(0));
    objects.retain(|object| !matches!(object["kind"].as_str().unwrap(), "Node" | "Pod"));
    let checked = World::new([objects, vec![node("n0")], running(&made, "n0")].concat()).check(&made);
    checked.fits(&["n0"]);
    assert_eq!(checked.0["podSets"][0]["placeable"], 1);
}

/// Every scalar of a value, by its JSON Pointer, without the positions in lists, since those shift.
fn leaves(value: &Value, pointer: &str) -> Vec<(String, String)> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, each)| leaves(each, &format!("{pointer}/{key}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|each| leaves(each, pointer)).collect(),
        Value::Null => Vec::new(),
        scalar => vec![(pointer.to_owned(), scalar.to_string())],
    }
}

/// Whether a fix's words speak of a field.
fn names(description: &str, pointer: &str) -> bool {
    let last =
        pointer.rsplit_once("/nodeSelector/").or(pointer.split_once("/requests/")).or(pointer.split_once("/limits/"));
    let parts = [
        ("/tolerations/", &["toleration"][..]),
        (
            "/nodeSelectorTerms/",
            &["nodeSelectorTerms", "node affinity", " In [", " NotIn [", " Exists", " Gt [", " Lt ["],
        ),
        ("/podAffinity/", &["topologyKey"]),
        ("/topologySpreadConstraints/", &["topologyKey", "topologySpreadConstraints"]),
    ];
    last.is_some_and(|(_, key)| description.contains(key))
        || parts
            .iter()
            .any(|(part, words)| pointer.contains(part) && words.iter().any(|word| description.contains(word)))
}

#[test]
fn an_applied_object_patch_changes_only_the_fields_that_its_fix_names() {
    let mut applied = 0;
    for seed in 0..1500 {
        let mut random = Random::new(seed);
        let (world, kind) = (World::new(cluster(&mut random)), random.pick(&KINDS));
        let made = random_workload(&mut random, kind);
        let checked = world.check(&made);
        for fix in items(&checked.0["fixes"]) {
            let (description, fixed) = (fix["description"].as_str().unwrap(), patched(&made, &fix["objectPatch"]));
            let (old, new) = (leaves(&made, ""), leaves(&fixed, ""));
            let times = |all: &[_], leaf| all.iter().filter(|each| *each == leaf).count();
            for leaf in old.iter().chain(&new).filter(|leaf| times(&old, *leaf) != times(&new, *leaf)) {
                assert!(names(description, &leaf.0), "seed {seed}: {leaf:?} changed in {fix:#}");
            }
            assert_ne!(world.check(&fixed).verdict(), "never", "seed {seed}: {fix:#}");
            applied += 1;
        }
    }
    assert!(applied > 300, "{applied}");
}

/// Whether a command's output shows that something failed.
fn shows_a_failure(format: &str, out: &str, err: &str) -> bool {
    match format {
        "junit" => out.contains("<failure ") || out.contains("<error "),
        "sarif" => out.contains(r#""level": "error""#),
        "github" => out.lines().any(|line| line.starts_with("::error ")),
        "json" => {
            let report: Value = serde_json::from_str(out).unwrap();
            let has_failed = |result: &Value| {
                result["passed"] == false || items(&result["findings"]).iter().any(|each| each["level"] != "warning")
            };
            !items(&report["errors"]).is_empty()
                || items(&report["results"]).iter().any(has_failed)
                || items(&report["findings"]).iter().any(|each| each["known"] != true)
        }
        _ => {
            ["error[", "Wrong today:\n", " could not be read"].iter().any(|word| out.contains(word))
                || err.contains("--strict")
        }
    }
}

#[test]
fn the_exit_status_and_every_format_agree_on_whether_something_failed() {
    let mut seen = BTreeSet::new();
    for seed in 0..30 {
        let mut random = Random::new(seed);
        let (objects, kind) = (cluster(&mut random), random.pick(&KINDS));
        let made = random_workload(&mut random, kind).annotate("berth.dev/expect", "fits");
        let folder = Folder::new(if random.chance(50) { [objects, vec![made.clone()]].concat() } else { tenants() });
        folder.write("in/web.json", made.to_string());
        let others = [
            "apiVersion: apps/v1\nkind: Deployment\nspec:\n  replicas: ${REPLICAS}\n",
            "{apiVersion: a.example/v1, kind: Odd, metadata: {name: odd}, spec: {nodeSelector: {a: b}}}",
            "apiVersion: v1\nkind: Pod\nspec: [",
            "",
            "",
        ];
        folder.write("in/other.yaml", random.pick(&others));
        let check = format!("check -f in{}", random.pick(&["", " --strict", " --allow-unchecked"]));
        for command in [&check, "test -f in", "audit"] {
            let code = folder.run(command).code;
            for format in ["text", "json", "junit", "sarif", "github"] {
                let ran = folder.run(&format!("{command} -o {format}")).exits(code);
                assert_eq!(
                    shows_a_failure(format, &ran.out, &ran.err),
                    code > 0,
                    "seed {seed}, {command} -o {format}: {ran:?}"
                );
            }
            seen.insert((command[..4].to_owned(), code));
        }
    }
    assert_eq!(seen.len(), 8, "{seen:?}");
}

#[test]
fn a_fix_leaves_no_container_requesting_more_than_its_pod() {
    let mut large = pod("default").spec(json!({"resources": {"requests": {"cpu": "60"}}}));
    large["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "40"}});
    let fixed = patched(&large, &World::new([node("n1")]).check(&large).0["fixes"][0]["objectPatch"]);
    let requests = ["/spec", "/spec/containers/0"].map(|at| fixed.pointer(&format!("{at}/resources/requests/cpu")));
    assert_eq!(requests, [Some(&json!("8")); 2]);
}
