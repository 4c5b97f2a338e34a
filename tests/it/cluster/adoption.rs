//! Groups from a cluster's own labels, taints and names: with berth up, with berth down, and under the guard.

use super::outage::assert_fails_closed;
use crate::groups::{TENANT, cluster, policy};
use crate::support::plane::Plane;
use crate::support::*;

fn values() -> Value {
    let pay = json!({"nodes": {"values": ["team-b"]}, "taint": {"value": "team-b"}, "namespaces": {"labels": {"unit": "pay", "env": "prod"}}});
    json!({"policy": policy().with(json!({"groups": {"pay": pay}}))})
}

fn adopted() -> Plane {
    let plane = Plane::start();
    let others =
        [namespace("billing").label("unit", "pay").label("env", "prod"), namespace("sandbox").label("unit", "pay")];
    plane.add(cluster().into_iter().filter(|object| object["metadata"]["name"] != "search").chain(others));
    plane.install_with(&values());
    plane
}

#[test]
fn each_kind_of_tenant_is_pinned_while_berth_is_up_and_refused_while_it_is_down() {
    let plane = adopted().with_scheduler(json!({}));
    let server = plane.serve(&[]);
    let dev = plane.dev();
    for (namespace, nodes) in [("ml-train", "m1 m2"), ("lab", "m1 m2"), ("billing", "b1"), ("sandbox", "s1")] {
        let created = dev.create(&pod(namespace).tolerates("")).accepted();
        assert_has(nodes, &plane.scheduled(&created).unwrap());
    }
    assert_eq!(server.metric(r#"berth_live_reads_total{result="ok"}"#), 0.0);
    let healthy = plane.berth("doctor").exits(0).out;
    for part in ["namespace ml-train is pinned to ml", "namespace billing is pinned to pay", "ok   namespace guard"] {
        assert_has(&healthy, part);
    }

    // Labelled a moment ago, and so perhaps before berth has heard.
    for name in (0..20).map(|at| format!("late-{at}")) {
        plane.add([namespace(&name)]);
        plane.admin().patch(&url_of(&namespace(&name)), &json!({}).label(TENANT, "ml")).accepted();
        let answer = dev.dry_run(&pod(&name));
        assert!(matches!(answer.status, 201 | 503), "{}", answer.text());
    }

    drop(server);
    plane.let_dev_bind_in(&["ml-train", "lab", "billing"]);
    for namespace in ["ml-train", "lab", "billing"] {
        assert_fails_closed(&dev.dry_run(&pod(namespace).named("new")));
        assert_fails_closed(&dev.add_toleration(&pod(namespace), "spot"));
        assert_fails_closed(&dev.bind(&pod(namespace), "s1", false));
    }
    for reaching in ["team", "team=learning"] {
        assert_fails_closed(&dev.dry_run(&pod("blog").tolerates(reaching)));
    }
    dev.dry_run(&pod("sandbox").named("new").tolerates("spot")).accepted();
    dev.dry_run(&pod("openshift-dns").tolerates("").on("m1")).accepted();
}

#[test]
fn doctor_finds_a_policy_that_the_registrations_and_the_guard_do_not_know() {
    let plane = adopted();
    let doctor = |change: Value| {
        let path = plane.folder.write("values.json", values().with(json!({"policy": change})).to_string());
        plane.berth(&format!("doctor -n blog --policy {path}")).exits(1).out
    };
    let queue = |pod_sets| json!([{"group": "a.b", "kind": "Queue", "resource": "queues", "podSets": pod_sets}]);
    for (change, field) in [
        (json!({"agents": ["blog/logs"]}), "agents"),
        (json!({"extraExemptNamespaces": ["other-*"]}), "exemptNamespaces"),
        (json!({"groups": {"ml": {"taint": {"key": "other"}}}}), "groups"),
        (json!({"groups": {"ml": {"nodes": {"values": ["other"]}}}}), "groups"),
        (json!({"groups": {"new": {"namespaces": {"labels": {"unit": "new"}}}}}), "groups"),
        (json!({"groups": {"ml": {"namespaces": {"names": ["other"]}}}}), "groups"),
        (json!({"groups": {"ml": {"guests": ["other"]}}}), "groups"),
        (json!({"guests": ["other"]}), "guests"),
        (json!({"defaultGroup": "commons", "mode": "audit"}), "defaultGroup`, `mode"),
        (json!({"hardwareTolerations": true, "key": "other"}), "hardwareTolerations`, `key"),
        (json!({"legacyAnnotations": true, "repairNodes": false}), "legacyAnnotations`, `repairNodes"),
        (json!({"workloadKinds": queue(json!([{"fields": "spec"}]))}), "workloadKinds"),
    ] {
        let found = doctor(change);
        for object in [
            "registrations: the mutating webhook configuration",
            "registrations: the validating webhook configuration",
            "namespace guard: berth-namespaces",
            "node guard: berth-nodes",
        ] {
            assert_has(&found, &format!("FAIL {object} was rendered from a policy that differs in `{field}`\n"));
        }
    }

    // What no template reads, the order of a list and a stated default make no difference. berth is down all the same.
    let ml = json!({"nodes": {"values": ["ml-gpu", "ml-cpu", "ml-gpu"]}, "scalesFromZero": true});
    let groups = json!({"ml": ml, "pay": {"taint": {"key": "dedicated"}}, "plain": {"nodes": {"values": ["plain"]}}});
    let found = doctor(json!({"deny": [], "mode": "enforce", "groups": groups, "workloadKinds": queue(json!([]))}));
    assert_eq!(found.matches("ok   registrations").count(), 2, "{found}");
    assert_has(found, "ok   namespace guard");
}

#[test]
fn doctor_agrees_with_the_chart_on_every_field_and_finds_an_edit_and_an_older_chart() {
    let plane = adopted();
    let queue = json!({"group": "a.b", "kind": "Queue", "resource": "queues", "podSets": [{"fields": "spec"}]});
    let groups = json!({"spilling": {"placement": "preferred"}, "bare": {"taint": {"key": "special", "value": ""}}});
    let more = json!({"defaultGroup": "commons", "hardwareTolerations": true, "legacyAnnotations": true,
        "repairNodes": false, "workloadKinds": [queue], "groups": groups});
    plane.install_with(&values().with(json!({"policy": more})));
    let doctor = || plane.berth("doctor -n blog").exits(1).out;
    assert_eq!(doctor().matches("ok   registrations").count(), 2, "{}", doctor());

    let validating = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/berth";
    for (removed, group) in [("selected-", "pay"), ("named-", "ml")] {
        let all = plane.admin().get(validating)["webhooks"].take();
        let is_kept = |hook: &&Value| {
            let is_for_ml = removed == "selected-" && hook["namespaceSelector"].to_string().contains(TENANT);
            is_for_ml || !hook["name"].as_str().unwrap().starts_with(removed)
        };
        let kept: Vec<_> = items(&all).iter().filter(is_kept).collect();
        plane.admin().patch(validating, &json!({"webhooks": kept})).accepted();
        assert_has(doctor(), &format!("no validating webhook fails closed for the `namespaces` of group {group}"));
    }

    plane.run("kubectl", "annotate validatingadmissionpolicy berth-namespaces berth.dev/policy-digest-", "").exits(0);
    let found = doctor();
    assert_has(&found, "berth-namespaces has no annotation berth.dev/policy-digest, so the chart is older");
    assert_has(&found, "remedy: upgrade the chart");
}

#[test]
fn joining_by_a_name_or_a_label_and_taking_a_guests_name_need_their_verbs() {
    let plane = adopted();
    let dev = plane.dev();
    let relabel = |name: &str, labels: Value| {
        dev.patch(&format!("{}?dryRun=All", url_of(&namespace(name))), &json!({"metadata": {"labels": labels}}))
    };
    let needing_ml = || {
        [
            dev.dry_run(&namespace("ml-new")),
            dev.dry_run(&object("v1", "Namespace", "").with(json!({"metadata": {"generateName": "ml-"}}))),
            dev.dry_run(&namespace("new").label(TENANT, "ml")),
            dev.dry_run(&namespace("friend-new")),
            relabel("blog", json!({TENANT: "ml"})),
            relabel("lab", json!({TENANT: null})),
            relabel("shop", json!({TENANT: "ml"})),
        ]
    };
    // Only the group that the namespace is in is named.
    let (joins, is_listed) =
        ("put the namespace into a group, which needs", "lists this namespace as a member or a guest");
    let reasons = [joins, joins, joins, is_listed, joins, "groups.berth.dev/ml", is_listed];
    for (answer, reason) in needing_ml().iter().zip(reasons) {
        answer.refused(403, reason);
        assert_eq!(answer.json()["message"].as_str().unwrap().contains("/ml"), reason.contains("/ml"));
    }
    relabel("sandbox", json!({"env": "prod"})).refused(403, joins);
    for harmless in [
        relabel("ml-train", json!({"a": "b"})),
        relabel("blog", json!({TENANT: "other", "env": "prod"})),
        dev.dry_run(&namespace("html-a")),
    ] {
        harmless.accepted();
    }

    plane.grant(
        "use-ml",
        json!({"apiGroups": ["berth.dev"], "resources": ["groups"], "resourceNames": ["ml"], "verbs": ["use"]}),
    );
    eventually("the grant is in force", || needing_ml().iter().all(|answer| answer.status < 300).then_some(()));
    for name in ["logging-new", "openshift-new"] {
        dev.dry_run(&namespace(name)).refused(403, "\"configure\" on policies.berth.dev");
    }
    dev.dry_run(&namespace("ml-new").label("unit", "pay").label("env", "prod")).refused(403, is_listed);

    let many: serde_json::Map<_, _> = (0..30).map(|at| (format!("g{at}"), json!({"guests": ["popular"]}))).collect();
    plane.install_with(&json!({"policy": {"groups": many}}));
    eventually("the new guard is in force", || (dev.dry_run(&namespace("popular")).status == 403).then_some(()));
    plane.admin().dry_run(&namespace("popular")).accepted();
}
