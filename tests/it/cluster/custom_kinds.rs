//! Custom resources on a real API server.

use crate::support::plane::Plane;
use crate::support::*;

fn definition(group: &str, version: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}")).spec(json!({
        "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    }))
}

#[test]
fn the_webhook_warns_and_fails_open_and_the_commands_list_them() {
    let plane = Plane::start();
    plane.add(tenants());
    // Not the version that berth's table has.
    plane.add([definition("ray.io", "v1alpha1", "RayCluster"), definition("example.com", "v2", "Queue")]);
    let declared = json!([{"group": "example.com", "kind": "Queue", "resource": "queues", "podSets": [{"fields": "spec.broker"}]}]);
    plane.install_with(&json!({"policy": {"workloadKinds": declared, "deny": ["never", "workloads"]}}));
    let server = plane.serve(&[]);

    let head = json!({"headGroupSpec": {"template": {"spec": pod("shop").selects(HOSTNAME, "a3")["spec"]}}});
    let ray = object("ray.io/v1alpha1", "RayCluster", "ray").within("shop").spec(head);
    let queue = object("example.com/v2", "Queue", "queue")
        .within("shop")
        .spec(json!({"broker": {"nodeSelector": {"disk": "sdd"}}}));
    for object in [&ray, &queue] {
        eventually("the kind is served", || (plane.admin().dry_run(object).status == 201).then_some(()));
        let created = plane.admin().create(object);
        assert_has(created.warnings(), "its pods will be denied: no node can ever run this pod");
        assert_eq!(created.accepted()["spec"], object["spec"]);
        assert_eq!(plane.admin().patch(&url_of(object), &json!({"metadata": {"labels": {"a": "b"}}})).warnings(), "");
    }

    let as_dev =
        |arguments: &str| plane.folder.berth(&format!("{arguments} --kubeconfig {}", plane.kubeconfig("dev")), "");
    plane.run("kubectl", "create clusterrolebinding reader --clusterrole berth-reader --user dev", "").exits(0);
    let audit = eventually("the grant is in force", || Some(as_dev("audit -o json")).filter(|ran| ran.code == 1));
    assert_eq!(
        column(&audit.json()["findings"], &["kind", "code"]),
        ["RayCluster node-selector", "Queue node-selector"]
    );
    assert_has(as_dev("check queue/queue -n shop").exits(1).out, "denied Queue shop/queue: never");

    let fix =
        as_dev("check raycluster/ray -n shop -o json").exits(1).json()["results"][0]["fixes"][0]["objectPatch"].take();
    plane.run("kubectl", &format!("patch raycluster ray -n shop --type json -p {fix}"), "").exits(0);
    as_dev("check raycluster/ray -n shop").exits(0);

    // A role from before these kinds were read.
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/berth-reader";
    let mut rules = plane.admin().get(role)["rules"].take();
    rules.as_array_mut().unwrap().retain(|rule| rule["apiGroups"] != json!(["example.com"]));
    plane.admin().patch(role, &json!({"rules": rules})).accepted();
    let audit = eventually("the grant is gone", || Some(as_dev("audit")).filter(|ran| ran.code == 0));
    assert_has(audit.err, "cannot list queues.example.com, so they are left out");

    drop(server);
    plane.admin().create(&queue.named("while-down")).accepted();
}
