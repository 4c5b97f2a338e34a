//! The main job, end to end.

use super::running;
use crate::pools::{node_pool, trainer};
use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::*;

#[test]
fn pods_land_on_their_own_nodes() {
    let (plane, _server) = &running(&[]);
    for (pod, nodes) in [(pod("shop"), &["a1", "a2"][..]), (pod("search"), &["b1"]), (pod("blog"), &["s1"])] {
        plane.dev().create(&pod).accepted();
        assert!(nodes.contains(&plane.scheduled(&pod).unwrap().as_str()));
    }
}

#[test]
fn an_impossible_pod_is_refused_until_a_node_suits_it() {
    let (plane, _server) = &running(&[]);
    let needy = pod("shop").named("needy").selects("disk", "ssd");
    let refused = plane.run("kubectl", "apply -f -", &needy.to_string()).exits(1);
    assert_has(refused.err, "2 nodes: spec.nodeSelector wants disk=ssd; they have no such label\n  fix: remove disk");
    let warned = plane
        .run("kubectl", "apply --dry-run=server -f -", &workload("Deployment", needy.clone()).to_string())
        .exits(0);
    assert_has(warned.err, "Warning: berth: its pods will be denied");

    plane.run("kubectl", "label node a2 disk=ssd", "").exits(0);
    eventually("the pod is admitted", || (plane.dev().create(&needy).status == 201).then_some(()));
    assert_eq!(eventually("it is bound", || plane.scheduled(&needy)), "a2");
}

#[test]
fn a_server_side_dry_run_shows_the_patch_and_stores_nothing() {
    let (plane, _server) = &running(&[]);
    let sidecar = json!([{"name": "proxy", "image": "proxy.invalid/p:1", "restartPolicy": "Always"}]);
    let written = pod("shop")
        .named("ghost")
        .requires(&["disk DoesNotExist"])
        .requires(&[])
        .spec(json!({"initContainers": sidecar}));
    let shown = plane.run("kubectl", "apply --dry-run=server -o json -f -", &written.to_string()).exits(0).json();
    assert_eq!(terms_of(&shown), &json!([term(&["disk DoesNotExist", "dedicated In team-a"]), {}]));
    assert_eq!(
        (&shown["spec"]["tolerations"][2], &shown["spec"]["initContainers"][0]["restartPolicy"]),
        (&toleration("dedicated=team-a"), &json!("Always"))
    );
    plane.admin().send("GET", &url_of(&written), None).refused(404, "not found");
}

fn placed(plane: &Plane, namespace: &str, app: &str) -> Vec<String> {
    let pods = plane.pods(namespace, app);
    let mut nodes: Vec<_> =
        pods.iter().map(|pod| pod["spec"]["nodeName"].as_str().unwrap_or("Pending").to_owned()).collect();
    nodes.sort();
    nodes
}

#[test]
fn a_deployment_applied_twice_keeps_its_template_and_one_replica_set() {
    let (plane, _server) = &running(&[]);
    let deployment = workload("Deployment", pod("search").named("api")).spec(json!({"replicas": 2}));
    for _ in 0..2 {
        plane.run("kubectl", "apply -f -", &deployment.to_string()).exits(0);
        eventually("both replicas are bound", || (placed(plane, "search", "api") == ["b1", "b1"]).then_some(()));
    }
    let stored = plane.admin().get(&url_of(&deployment));
    assert_eq!(
        (&stored["metadata"]["generation"], stored["spec"]["template"]["spec"].get("affinity")),
        (&json!(1), None)
    );
    assert_eq!(plane.admin().get("/apis/apps/v1/namespaces/search/replicasets")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn daemon_sets_run_on_exactly_the_nodes_that_they_may_use() {
    let (plane, _server) = &running(&[]);
    for (namespace, nodes, missed) in
        [("shop", &["a1", "a2"][..], "will miss 2 nodes"), ("blog", &["s1"], "will miss 3 nodes")]
    {
        let agent = workload("DaemonSet", pod(namespace).named("agent").tolerates(""));
        assert_has(plane.run("kubectl", "apply -f -", &agent.to_string()).exits(0).err, missed);
        eventually("its pods are bound", || (placed(plane, namespace, "agent") == nodes).then_some(()));
        plane.run("kubectl", "apply -f -", &agent.to_string()).exits(0);
        let stored = eventually("it has a status", || {
            Some(plane.admin().get(&url_of(&agent))).filter(|stored| stored["status"]["observedGeneration"] == 1)
        });
        assert_eq!(
            (&stored["metadata"]["generation"], &stored["status"]["desiredNumberScheduled"]),
            (&json!(1), &json!(nodes.len()))
        );
    }
}

#[test]
fn pods_created_right_after_their_namespace_are_pinned() {
    let (plane, _server) = &running(&[]);
    for name in (0..30).map(|at| format!("fresh-{at}")) {
        plane.add([tenant(&name, "team-b")]);
        assert_eq!(terms_of(&plane.dev().dry_run(&pod(&name)).accepted()), &json!([term(&["dedicated In team-b"])]));
    }
}

#[test]
fn the_policy_in_the_config_map_is_followed() {
    let (plane, _server) = &running(&[]);
    let set = |policy: &str| {
        plane
            .admin()
            .patch("/api/v1/namespaces/berth-system/configmaps/berth-policy", &json!({"data": {"policy.yaml": policy}}))
            .accepted()
    };
    let guest = pod("blog").named("guest").tolerates("dedicated=team-b");
    plane.dev().dry_run(&guest).refused(403, "may not use");
    set("groups: {team-b: {guests: [blog]}}");
    eventually("the guest is let in", || (plane.dev().dry_run(&guest).status == 201).then_some(()));
    set("grups: {}");
    assert_has(plane.berth("doctor").exits(1).out, "did you mean `groups`?");
    plane.dev().dry_run(&guest).accepted();
}

#[test]
fn a_namespace_in_warn_mode_is_neither_patched_nor_refused() {
    let (plane, _server) = &running(&[]);
    plane.add([tenant("trial", "team-a").label("berth.dev/mode", "warn")]);
    let tried = plane.dev().dry_run(&pod("trial").tolerates("dedicated=team-b"));
    assert_has(tried.warnings(), "enforce mode would deny this");
    assert_eq!(tried.accepted()["spec"].get("affinity"), None);
}

fn definition(group: &str, version: &str, kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}")).spec(json!({
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    }))
}

/// One node, and a replica that watches pods.
fn watching() -> (Plane, Server) {
    let plane = Plane::start();
    plane.add([node("n1")]);
    plane.install();
    let server = plane.serve(&[]);
    (plane, server)
}

fn await_answer(plane: &Plane, pod: &Value, status: u16, warning: &str) {
    eventually(&format!("{status} {warning}"), || {
        let response = plane.dev().dry_run(pod);
        let warnings = response.warnings();
        (response.status == status && warnings.contains(warning) && warnings.is_empty() == warning.is_empty())
            .then_some(())
    });
}

fn install(plane: &Plane, definition: Value, object: &Value) {
    plane.add([definition]);
    eventually("the kind is served", || (plane.admin().create(object).status == 201).then_some(()));
}

#[test]
fn a_pool_counts_from_when_its_kind_is_installed_until_it_is_removed() {
    let (plane, server) = watching();
    await_answer(&plane, &trainer(), 400, "");
    install(&plane, definition("karpenter.sh", "v1", "NodePool", "Cluster"), &node_pool(&[]));
    await_answer(&plane, &trainer(), 201, "waits for pool gpu");
    drop(server);
    let _server = plane.serve(&[]);
    assert_has(plane.dev().dry_run(&trainer()).warnings(), "waits for pool gpu");
    plane.admin().delete("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.karpenter.sh").accepted();
    await_answer(&plane, &trainer(), 400, "");
}

#[test]
fn cluster_api_groups_and_the_autoscalers_status_are_followed() {
    let (plane, _server) = watching();
    let machines = object("cluster.x-k8s.io/v1beta1", "MachineDeployment", "spare")
        .within("default")
        .annotate("cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size", "5")
        .annotate("capacity.cluster-autoscaler.kubernetes.io/labels", "pool=gpu");
    install(&plane, definition("cluster.x-k8s.io", "v1beta1", "MachineDeployment", "Namespaced"), &machines);
    await_answer(&plane, &trainer(), 201, "waits for pool spare");
    plane.admin().delete(&url_of(&machines)).accepted();
    plane.add([object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system")]);
    await_answer(&plane, &trainer(), 201, "poolsComplete");
}

#[test]
fn a_pod_holds_its_room_until_it_has_finished() {
    let (plane, _server) = watching();
    let (big, next) = (pod("default").named("big").needs("cpu", "8").on("n1"), pod("default").needs("cpu", "1"));
    plane.add([big.clone()]);
    await_answer(&plane, &next, 201, "too little cpu is free");
    plane.admin().patch(&format!("{}/status", url_of(&big)), &json!({"status": {"phase": "Succeeded"}})).accepted();
    await_answer(&plane, &next, 201, "");
}
