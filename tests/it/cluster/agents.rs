//! Agents under the real controllers: with berth up and down, under native pinning, and under the label guard.

use super::native::await_native_pins;
use super::outage::assert_fails_closed;
use crate::support::plane::{Plane, WITH_MUTATING_POLICIES};
use crate::support::*;

fn daemon_set(namespace: &str, name: &str) -> Value {
    workload("DaemonSet", pod(namespace).named(name).tolerates(""))
}

fn policy() -> Value {
    json!({"policy": {"agents": ["blog/node.exporter", "shop/csi-*", "logging/*"]}})
}

#[test]
fn agents_run_on_every_node_whether_berth_is_up_or_down_and_nothing_else_does() {
    let plane = Plane::start().with_scheduler(json!({})).with_controllers();
    plane.add(tenants());
    // With no pod watched, berth still reads the one that a Binding names.
    plane.install_with(&policy().with(json!({"watchPods": false})));
    let (server, dev) = (plane.serve(&[]), plane.dev());
    for (namespace, name) in [("blog", "node.exporter"), ("shop", "csi-node"), ("blog", "node-exporter")] {
        dev.create(&daemon_set(namespace, name)).accepted();
    }
    plane.await_placed("blog", "node.exporter", &["a1", "a2", "b1", "s1"]);
    plane.await_placed("shop", "csi-node", &["a1", "a2", "b1", "s1"]);
    plane.await_placed("blog", "node-exporter", &["s1"]);
    let forged = pod("blog").owned_by("DaemonSet", "node.exporter").tolerates("dedicated=team-a");
    dev.dry_run(&forged).refused(403, "may not use");
    plane.berth("audit").exits(0);
    assert_has(plane.berth("doctor").exits(0).out, "ok   RBAC");

    let naming = |name| workload("DaemonSet", pod("blog").named(name).tolerates("dedicated=team-a")).to_string();
    assert_has(plane.berth_answering("check --server -f -", &naming("node.exporter")).exits(0).out, "it is an agent");
    assert_has(plane.berth_answering("check --server -f -", &naming("other")).exits(1).out, "foreign-toleration");
    dev.dry_run(&namespace("logging")).refused(403, "may run agents on every node");
    plane.admin().dry_run(&namespace("logging")).accepted();
    plane.user("openshift").dry_run(&namespace("logging")).refused(403, "a project request cannot have it");

    drop(server);
    assert_fails_closed(&dev.dry_run(&forged));
    assert_fails_closed(&dev.dry_run(&daemon_set("blog", "nodexexporter")));
    dev.create(&daemon_set("shop", "csi-next")).accepted();
    plane.add([group_node("b2", "team-b")]);
    for (namespace, name) in [("blog", "node.exporter"), ("shop", "csi-node"), ("shop", "csi-next")] {
        plane.await_placed(namespace, name, &["a1", "a2", "b1", "b2", "s1"]);
    }
    plane.await_placed("blog", "node-exporter", &["s1"]);
}

#[test]
fn under_native_pinning_an_agent_in_a_tenants_namespace_is_not_pinned_and_a_forged_one_is() {
    let plane = Plane::start_with(WITH_MUTATING_POLICIES).with_scheduler(json!({})).with_controllers();
    plane.add(tenants());
    plane.install_with(&policy().with(json!({"nativePinning": true})));
    await_native_pins(&plane, "shop");
    plane.dev().create(&daemon_set("shop", "csi-node")).accepted();
    plane.await_placed("shop", "csi-node", &["a1", "a2", "b1", "s1"]);
    let forged = plane.dev().dry_run(&pod("shop").owned_by("DaemonSet", "csi-node").tolerates("")).accepted();
    assert_eq!(terms_of(&forged), &json!([term(&["dedicated In team-a"])]));
}
