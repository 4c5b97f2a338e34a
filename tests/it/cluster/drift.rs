//! Drift: seen in the metrics, mended under `repairNodes`, and kept from the policy itself.

use std::collections::BTreeMap;

use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::*;

fn await_metric(server: &Server, series: &str, value: f64) {
    let line = format!("{series} {value}");
    eventually(&line, || server.admin("/metrics").text().lines().any(|each| each == line).then_some(()));
}

#[test]
fn the_server_counts_what_audit_finds() {
    let plane = Plane::start();
    plane.add(tenants().into_iter().chain([pod("blog").named("early").on("s1"), pod("shop").named("astray").on("s1")]));
    plane.install_with(
        &json!({"metrics": {"groupLabels": true}, "policy": {"repairNodes": false, "groups": {"spare": {"namespaces": {"names": ["search"]}}}}}),
    );
    let server = plane.serve(&[]);
    let drift = |code: &str, group: &str, value| {
        await_metric(&server, &format!(r#"berth_drift{{code="{code}",group="{group}"}}"#), value)
    };
    drift("untainted-node", "team-b", 0.0);

    plane.run("kubectl", "label node s1 dedicated=team-b", "").exits(0);
    plane.add([node("late").taint("dedicated=team-a:NoSchedule")]);
    let expected = [
        ("misplaced-pod", "team-b", 2),
        ("unlabelled-node", "team-a", 1),
        ("untainted-node", "team-b", 1),
        ("contested-namespace", "team-b", 1),
        ("empty-group", "spare", 1),
    ];
    let audit = column(&plane.berth("audit -o json").exits(1).json()["findings"], &["code"]);
    for (code, group, count) in expected {
        drift(code, group, count as f64);
        assert_eq!(audit.iter().filter(|found| *found == code).count(), count, "{code}");
    }
    assert_eq!(plane.admin().get("/api/v1/nodes/s1")["spec"].get("taints"), None);
    plane.run("kubectl", "label node s1 dedicated-", "").exits(0);
    drift("untainted-node", "team-b", 0.0);
    drift("misplaced-pod", "team-a", 1.0);

    plane.dev().create(&pod("shop")).accepted();
    await_metric(
        &server,
        r#"berth_group_decisions_total{group="team-a",phase="mutate",outcome="patched",dry_run="false"}"#,
        1.0,
    );
}

#[test]
fn two_replicas_taint_each_labelled_node_once_and_undo_still_works() {
    let plane = Plane::start();
    plane.add(tenants().into_iter().chain([tenant("trial", "team-t").label("berth.dev/mode", "audit")]));
    plane.install();
    let replicas = [plane.serve(&[]), plane.replica(&[]).ready()];
    let taints = |name: &str| plane.admin().get(&format!("/api/v1/nodes/{name}"))["spec"]["taints"].take();
    let untouched = [
        node("ordinary").label("dedicated", "unguarded"),
        node("unlabelled").taint("dedicated=team-a:NoSchedule"),
        node("taken").label("dedicated", "team-a").taint("dedicated=old:NoSchedule"),
        node("on-trial").label("dedicated", "team-t"),
    ];
    plane.add(untouched.clone());
    let names: Vec<_> = (0..10).map(|at| format!("new-{at}")).collect();
    plane.add(names.iter().map(|name| node(name).label("dedicated", "team-b").taint("other:NoExecute")));
    for name in &names {
        let both = json!([taint("other:NoExecute"), taint("dedicated=team-b:NoSchedule")]);
        eventually("it is tainted", || (taints(name) == both).then_some(()));
    }
    let events = || {
        column(
            &plane.admin().get("/api/v1/namespaces/default/events?fieldSelector=reason%3DTainted")["items"],
            &["message"],
        )
    };
    eventually("each has its Event", || (events().len() >= 10).then_some(()));
    assert_has(
        plane.run("kubectl", "describe node new-0", "").exits(0).out,
        "berth added the taint dedicated=team-b:NoSchedule",
    );
    assert_has(plane.berth("doctor -n shop").exits(0).out, "ok   RBAC");

    plane.berth("dedicate team-b --undo --nodes new-0,new-1 --yes").exits(0);
    // Once this later one has been mended, both replicas have had their chance at the earlier ones.
    plane.add([node("last").label("dedicated", "team-a")]);
    eventually("it is tainted", || (events().len() >= 11).then_some(()));
    assert_eq!([taints("new-0"), taints("new-1")], [0, 1].map(|_| json!([taint("other:NoExecute")])));
    for node in untouched {
        let stored = plane.admin().get(&url_of(&node));
        assert_eq!(
            (&stored["spec"]["taints"], &stored["metadata"]["labels"]),
            (&node["spec"]["taints"], &node["metadata"]["labels"])
        );
    }
    let repairs: f64 = replicas.iter().map(|replica| replica.metric(r#"berth_node_repairs_total{result="ok"}"#)).sum();
    assert_eq!((events().len(), repairs), (11, 11.0));
}

#[test]
fn a_node_that_cannot_be_patched_is_tried_again_and_holds_up_no_other() {
    let plane = Plane::start();
    let admission = |kind| object("admissionregistration.k8s.io/v1", kind, "frozen");
    let rule = json!({"operations": ["UPDATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "resourceNames": ["frozen"]});
    let binding = admission("ValidatingAdmissionPolicyBinding")
        .spec(json!({"policyName": "frozen", "validationActions": ["Deny"]}));
    let refusing = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    plane.add(tenants().into_iter().chain([admission("ValidatingAdmissionPolicy").spec(refusing), binding.clone()]));
    plane.add([node("frozen").label("dedicated", "team-a")]);
    plane.install();
    let server = plane.serve(&[]);
    eventually("it fails", || (server.metric(r#"berth_node_repairs_total{result="error"}"#) > 0.0).then_some(()));
    plane.add([node("later").label("dedicated", "team-a")]);
    await_metric(&server, r#"berth_node_repairs_total{result="ok"}"#, 1.0);
    plane.admin().delete(&url_of(&binding)).accepted();
    await_metric(&server, r#"berth_node_repairs_total{result="ok"}"#, 2.0);
}

#[test]
fn deleting_the_policy_opens_no_group() {
    let plane = Plane::start();
    plane.add([namespace("blog"), group_node("r1", "reserved"), node("s1")]);
    let values = json!({"policy": {"groups": {"reserved": {}}}});
    plane.install_with(&values);
    let args = plane.admin().get("/apis/apps/v1/namespaces/berth-system/deployments/berth")["spec"]["template"]["spec"]
        ["containers"][0]["args"]
        .take();
    assert!(strings(&args).contains(&"--require-policy"));
    let running = plane.serve(&[]);
    plane.admin().delete("/api/v1/namespaces/berth-system/configmaps/berth-policy").accepted();
    await_metric(&running, "berth_policy_missing", 1.0);
    plane.dev().dry_run(&pod("blog").tolerates("dedicated=reserved")).refused(403, "dedicated=reserved");
    assert!(running.is_ready());
    assert_has(plane.berth("doctor").exits(1).out, "berth-policy is missing");
    assert_has(plane.berth("audit").exits(0).err, "there is no ConfigMap berth-policy");
    plane.berth("dedicate other --nodes s1 --yes").fails("nothing was changed: apply the chart again");

    let new = plane.replica(&[]);
    eventually("only the policy is awaited", || {
        new.admin("/readyz").text().ends_with(": a valid policy\n").then_some(())
    });
    plane.install_with(&values);
    for replica in [running, new.ready()] {
        await_metric(&replica, "berth_policy_missing", 0.0);
        assert_eq!(replica.metric("berth_policy_valid"), 1.0);
    }
}

/// Each series that a server exports, once it has done a little of everything, by its name.
fn exported() -> BTreeMap<String, String> {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    let server = plane.serve(&[]);
    server.connect().post("/validate", &review(&pod("shop"))).unwrap();
    server.connect().post("/validate", &json!({})).unwrap();
    let text = eventually("the drift is counted", || {
        Some(server.admin("/metrics").text()).filter(|text| text.contains("berth_capacity_requested{"))
    });
    let series = text.lines().filter(|line| !line.starts_with('#'));
    series.map(|line| (line.split(['{', ' ']).next().unwrap().to_owned(), line.to_owned())).collect()
}

#[test]
fn the_dashboards_queries_use_only_metrics_and_labels_that_the_server_exports() {
    let (dashboard, exported) =
        (serde_json::from_str::<Value>(include_str!("../../../manifests/chart/dashboard.json")).unwrap(), exported());
    let targets: Vec<_> = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])).collect();
    assert!(targets.len() > 10);
    let words = |text: &str| {
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    for target in targets {
        let [query, legend] = ["expr", "legendFormat"].map(|field| target[field].as_str().unwrap());
        let name = words(query).into_iter().find(|word| word.starts_with("berth_")).unwrap();
        let series = exported.get(&name).unwrap_or_else(|| panic!("{query}: no such metric"));
        let between = |text: &str, open: &str, close: char| {
            text.split(open).skip(1).map(|rest| rest.split(close).next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        let grouped =
            between(query, "by (", ')').into_iter().chain(between(legend, "{{", '}')).flat_map(|list| words(&list));
        let matchers = between(query, "{", '}').join(",");
        for label in grouped.chain(matchers.split(',').filter_map(|matcher| words(matcher).into_iter().next())) {
            assert!(
                series.contains(&format!("{{{label}=")) || series.contains(&format!(",{label}=")),
                "{query}: {series} has no {label}"
            );
        }
    }
}

#[test]
fn pending_pods_and_templates_with_an_outdated_pin_count_as_drift() {
    let plane = Plane::start();
    let of_pool = |name, pool| node(name).label("pool", pool).taint("dedicated=ml:NoSchedule");
    let values = |pools: Value| json!({"policy": {"groups": {"ml": {"nodes": {"key": "pool", "values": pools}}}}});
    plane.add([tenant("lab", "ml"), of_pool("old", "v1").cordoned(), of_pool("new", "v2"), pod("lab").named("early")]);
    plane.install_with(&values(json!(["v1"])));
    let server = plane.serve(&[]);
    plane.add([pod("lab"), workload("DaemonSet", pod("lab"))]);
    plane.install_with(&values(json!(["v1", "v2"])));
    for code in ["outdated-pin", "outdated-template", "unconfined-pod"] {
        await_metric(&server, &format!(r#"berth_drift{{code="{code}",group=""}}"#), 1.0);
    }
}
