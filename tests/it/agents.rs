//! The policy's `agents`.

use crate::support::command::Folder;
use crate::support::*;

const POLICY: &str = "agents: [blog/node.exporter, 'shop/csi-*']";

fn world() -> World {
    World::with_policy(POLICY, tenants())
}

fn daemon_set(namespace: &str, name: &str) -> Value {
    workload("DaemonSet", pod(namespace).named(name).tolerates(""))
}

/// As the DaemonSet controller makes it for a node.
fn pod_for(node: &str, namespace: &str, owner: &str) -> Value {
    pod(namespace).tolerates("").owned_by("DaemonSet", owner).requires(&[&format!("metadata.name In {node}")])
}

#[test]
fn an_agent_may_use_every_node_and_its_neighbours_gain_nothing() {
    let (world, everywhere) = (world(), ["a1", "a2", "b1", "s1"]);
    for (namespace, name) in [("blog", "node.exporter"), ("shop", "csi-node")] {
        world.create(&daemon_set(namespace, name)).untouched();
        world.check(&daemon_set(namespace, name)).fits(&everywhere);
    }
    world
        .check(&workload("DaemonSet", pod("shop").named("csi-node").tolerates("dedicated=team-b")))
        .fits(&["b1", "s1"]);
    world.check(&daemon_set("blog", "node-exporter")).fits(&["s1"]);
    world.check(&daemon_set("search", "csi-node")).fits(&["b1"]);
    world.check(&workload("Deployment", pod("blog").named("node.exporter").tolerates(""))).fits(&["s1"]);
    let of_kruise = daemon_set("blog", "node.exporter").with(json!({"apiVersion": "apps.kruise.io/v1alpha1"}));
    world.check(&of_kruise).fits(&["s1"]);
}

#[test]
fn a_new_pod_is_an_agents_only_if_the_daemon_set_controller_creates_it() {
    let (world, agents) = (world(), pod_for("a1", "blog", "node.exporter"));
    for user in [DAEMON_SET_CONTROLLER, "system:kube-controller-manager"] {
        world.send(&review_by(user, &agents)).untouched();
    }
    for user in ["dev", "system:serviceaccount:blog:daemon-set-controller"] {
        let forged = world.send(&review_by(user, &agents));
        assert_has(forged.patch.to_string(), "DoesNotExist");
        assert_has(forged.warnings, "only if the DaemonSet controller creates it");
        world.send(&review_by(user, &agents.clone().on("a1"))).denied(403, "foreign-node");
        world.validate(&review_by(user, &agents)).denied(403, "not-fenced");
    }
    world.validate(&review_by(DAEMON_SET_CONTROLLER, &pod_for("a1", "blog", "other"))).denied(403, "not-fenced");
    let adopted = pod("blog").owned_by("DaemonSet", "node.exporter");
    world.send(&update(&adopted, &adopted.clone().tolerates(""))).denied(403, "foreign-toleration");
}

#[test]
fn a_binding_is_an_agents_only_for_a_pod_that_was_admitted_as_one_and_on_its_own_node() {
    let real = pod_for("late", "blog", "node.exporter").named("real");
    let forged = world().create(&real.clone().named("forged")).object;
    let other = pod_for("late", "blog", "other").named("other");
    let late = node("late").taint("dedicated=team-a:NoSchedule");
    let folder = Folder::new(tenants().into_iter().chain([late, real, forged, other]));
    let server = folder.serve(&["--policy", &folder.write("policy.yaml", POLICY)]);
    for path in ["/validate", "/validate/scheduler"] {
        let code = |name, node| {
            let answer = server.connect().post(path, &review(&binding("blog", name, node))).unwrap().json();
            answer["response"]["auditAnnotations"]["code"].clone()
        };
        assert_eq!(code("real", "late"), Value::Null);
        for (name, node) in [("real", "b1"), ("forged", "late"), ("other", "late"), ("unknown", "late")] {
            assert_eq!(code(name, node), "foreign-node", "{name} to {node}");
        }
    }
}

#[test]
fn a_template_loses_its_fence_when_it_becomes_an_agents_and_gets_it_back_when_it_stops() {
    let (written, without) = (daemon_set("blog", "node.exporter"), World::new(tenants()));
    let fenced = without.create(&written).object;
    let folder = Folder::new(tenants().into_iter().chain([fenced.clone()]));
    folder.write("policy.yaml", POLICY);
    assert_has(folder.run("repair --policy policy.yaml").exits(0).out, "takes a1, a2, b1");

    let freed = world().send(&update(&fenced, &fenced)).object;
    assert_eq!(terms_of(&freed["spec"]["template"]), &Value::Null);
    let refenced = without.send(&update(&freed, &freed)).object;
    assert_eq!(terms_of(&refenced["spec"]["template"]), terms_of(&fenced["spec"]["template"]));
}

#[test]
fn what_a_preview_says_to_do_keeps_the_daemon_set_on_its_nodes() {
    let cluster = |template: Value| {
        let pods = ["n1", "n2"].map(|node| template.clone().named(node).owned_by("DaemonSet", "csi").on(node));
        let others = [
            node("n1"),
            node("n2"),
            namespace("shop"),
            namespace("storage"),
            workload("DaemonSet", template.named("csi")),
        ];
        Folder::new(others.into_iter().chain(pods))
    };
    let dedicate = |folder: &Folder, policy| {
        folder.write("policy.yaml", policy);
        folder.run("dedicate red --nodes n1 --namespaces shop --policy policy.yaml")
    };
    let (line, tolerant) = ("agents: [ops/logs, storage/csi]", cluster(pod("storage").tolerates("")));
    assert_has(
        dedicate(&tolerant, "agents: [ops/logs]").exits(1).out,
        "add the line `- storage/csi` under `agents:` in the policy\n",
    );
    assert_has(dedicate(&tolerant, line).exits(0).out, "0 DaemonSets losing pods, 0 pods to restart");

    let toleration = "there, give it the toleration {key: dedicated, operator: Exists}";
    assert_has(dedicate(&cluster(pod("storage")), line).exits(1).out, toleration);
    dedicate(&cluster(pod("storage").tolerates("dedicated")), line).exits(0);

    let running = pod("blog").tolerates("").owned_by("DaemonSet", "logs").on("a1");
    let folder = Folder::new(tenants().into_iter().chain([daemon_set("blog", "logs"), running]));
    assert_has(folder.run("repair").exits(1).out, "add the line `- blog/logs` under `agents:` in the policy");
    folder.write("policy.yaml", "agents: [blog/logs]");
    assert_has(folder.run("repair --policy policy.yaml").exits(0).out, "nothing to change");
    folder.run("audit --policy policy.yaml").exits(0);
}
