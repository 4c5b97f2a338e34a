//! A group stays guarded until it is released, and a release leaves what the cluster had before.

use super::running;
use crate::support::claims::mounting;
use crate::support::plane::Plane;
use crate::support::*;

fn stored_node(plane: &Plane, name: &str) -> Value {
    plane.admin().get(&format!("/api/v1/nodes/{name}"))
}

fn await_record(plane: &Plane, name: &str, group: &str) {
    eventually("the node has its record", || {
        (stored_node(plane, name)["metadata"]["annotations"]["berth.dev/guarded"] == group).then_some(())
    });
}

fn await_status(plane: &Plane, pod: &Value, status: u16) {
    eventually(&format!("the pod gets {status}"), || (plane.dev().dry_run(pod).status == status).then_some(()));
}

/// A later node gets its taint only after the server has had its chance at the earlier ones.
fn let_the_server_catch_up(plane: &Plane, name: &str) {
    plane.add([node(name).label("dedicated", "team-b")]);
    await_record(plane, name, "team-b");
}

#[test]
fn a_group_outlives_its_last_namespace_a_restart_and_its_first_nodes() {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    let (server, intruder) = (plane.serve(&[]), pod("blog").tolerates("dedicated=team-a"));
    await_record(&plane, "a1", "team-a");
    plane.run("kubectl", "label namespace shop dedicated-", "").exits(0);
    drop(server);
    let _server = plane.serve(&[]);
    plane.dev().dry_run(&intruder).refused(403, "may not use");
    assert_eq!(column(&plane.berth("audit -o json").json()["groups"], &["name", "namespaces"])[0], "team-a []");

    plane.add([group_node("a3", "team-a")]);
    await_record(&plane, "a3", "team-a");
    plane.run("kubectl", "delete node a1 a2", "").exits(0);
    plane.dev().dry_run(&intruder).refused(403, "may not use");
    plane.run("kubectl", "delete node a3", "").exits(0);
    await_status(&plane, &intruder, 201);
}

#[test]
fn a_group_with_no_namespace_yet_is_guarded_from_dedicate_until_undo() {
    let (plane, _server) = &running(&[]);
    let intruder = pod("blog").tolerates("dedicated=spare");
    plane.add([node("n1")]);
    plane.berth("dedicate spare --nodes n1 --yes").exits(0);
    await_status(plane, &intruder, 403);
    plane.berth("dedicate spare --undo --yes").exits(0);
    await_status(plane, &intruder, 201);
    let released = stored_node(plane, "n1");
    assert_eq!([&released["metadata"]["annotations"], &released["spec"]["taints"]], [&Value::Null; 2]);
}

#[test]
fn undo_takes_back_what_berth_added_and_nothing_that_was_there() {
    let plane = Plane::start();
    let theirs = [group_node("g1", "gpu"), node("m1").label("pool", "ml").taint("team=ml:NoSchedule")];
    let untainted = node("m2").label("pool", "ml");
    plane.add(tenants().into_iter().chain(theirs.clone()).chain([untainted.clone(), node("g2"), namespace("lab")]));
    plane.install_with(&json!({"policy": {"groups": {"ml": {"nodes": {"key": "pool"}, "taint": {"key": "team"}}}}}));
    let _server = plane.serve(&[]);
    await_record(&plane, "m2", "ml");
    plane.berth("dedicate gpu --nodes g2 -n lab --yes").exits(0);

    for group in ["gpu", "ml"] {
        assert_has(plane.berth(&format!("dedicate {group} --undo --yes")).exits(0).out, "the nodes keep the taint");
        let_the_server_catch_up(&plane, &format!("after-{group}"));
        assert_has(plane.berth(&format!("dedicate {group} --undo --yes")).exits(0).out, "nothing to change");
    }
    for before in theirs.into_iter().chain([untainted, node("g2")]) {
        let after = plane.admin().get(&url_of(&before));
        assert_eq!(after["metadata"]["labels"], before["metadata"]["labels"]);
        assert_eq!(after["spec"]["taints"], before["spec"]["taints"]);
    }
    await_status(&plane, &pod("blog").tolerates("dedicated=gpu"), 201);
}

#[test]
fn undo_lets_a_tenants_daemon_set_onto_every_node_that_is_open() {
    let (plane, _server) = &running(&[]);
    let agent = pod("shop").tolerates("").spec(json!({"terminationGracePeriodSeconds": 0}));
    plane.add([workload("DaemonSet", agent)]);
    plane.await_placed("shop", "web", &["a1", "a2"]);
    assert_has(plane.berth("dedicate team-a --undo --yes").exits(0).out, "patched 1 DaemonSet");
    plane.await_placed("shop", "web", &["a1", "a2", "s1"]);
}

#[test]
fn undo_changes_nothing_while_berth_is_down_and_then_unpins_a_template_with_no_record() {
    let plane = Plane::start();
    let pinned = pod("shop").tolerates("dedicated=team-a").requires(&["dedicated In team-a"]);
    plane.add(tenants());
    plane.add([workload("DaemonSet", pinned.spec(json!({"terminationGracePeriodSeconds": 0})))]);
    let plane = plane.with_scheduler(json!({})).with_controllers();
    plane.await_placed("shop", "web", &["a1", "a2"]);
    plane.install();
    let before = stored_node(&plane, "a1");
    let stopped = plane.berth("dedicate team-a --undo --yes").exits(2).err;
    assert_has(&stopped, "failed calling webhook");
    assert_has(&stopped, "Nothing was changed");
    assert_eq!(stored_node(&plane, "a1"), before);

    let _server = plane.serve(&[]);
    assert_has(plane.berth("dedicate team-a --undo --yes").exits(0).out, "patched 1 DaemonSet");
    plane.await_placed("shop", "web", &["a1", "a2", "s1"]);
}

#[test]
fn a_node_that_joins_a_pool_that_was_taken_over_keeps_its_label_and_taint_too() {
    let (plane, _server) = &running(&[]);
    plane.add([group_node("g1", "gpu")]);
    plane.berth("dedicate gpu --nodes g1 --yes").exits(0);
    plane.add([group_node("g2", "gpu")]);
    await_record(plane, "g2", "gpu");
    plane.run("kubectl", "delete node g1", "").exits(0);
    assert_has(plane.berth("dedicate gpu --undo --yes").exits(0).out, "g2: keep the label dedicated, keep the taint");
}

#[test]
fn undo_stops_at_a_daemon_set_that_it_may_not_patch_unless_told_to_go_on() {
    let (plane, _server) = &running(&[]);
    plane.add([workload("DaemonSet", pod("shop").spec(json!({"terminationGracePeriodSeconds": 0})))]);
    plane.await_placed("shop", "web", &["a1", "a2"]);
    plane.run("kubectl", "delete clusterrolebinding dev", "").exits(0);
    plane.grant(
        "labeller",
        json!({"apiGroups": [""], "resources": ["nodes", "namespaces"], "verbs": ["patch", "update"]}),
    );
    plane.grant("assign", json!({"apiGroups": ["berth.dev"], "resources": ["groups"], "verbs": ["*"]}));
    let undo = |flags: &str| {
        plane.folder.berth(&format!("dedicate team-a --undo {flags} --kubeconfig {}", plane.kubeconfig("dev")), "")
    };
    plane.grant("read", json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}));
    eventually("it may read", || (undo("--dry-run").code == 0).then_some(()));
    undo("--yes").fails("cannot change DaemonSet shop/web");
    assert_eq!(plane.admin().get("/api/v1/nodes/a1")["metadata"]["labels"]["dedicated"], "team-a");

    assert_has(undo("--yes --allow-daemon-evictions").exits(0).err, "you may not patch some of the DaemonSets");
    assert_eq!(plane.admin().get("/api/v1/nodes/a1")["metadata"]["labels"].get("dedicated"), None);
}

#[test]
fn the_gate_stops_where_it_may_not_read_what_a_moving_pod_needs() {
    let plane = Plane::start();
    plane.add([node("n1"), node("n2"), namespace("blog"), mounting(pod("blog"), "data").on("n2")]);
    let resources = ["nodes", "namespaces", "pods", "configmaps", "limitranges", "replicationcontrollers"];
    plane.grant("core", json!({"apiGroups": [""], "resources": resources, "verbs": ["get", "list"]}));
    let groups = ["apps", "batch", "node.k8s.io", "scheduling.k8s.io", "policy"];
    plane.grant("rest", json!({"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]}));
    let preview = |flag: &str| {
        let command =
            format!("dedicate red --nodes n1 -n blog --dry-run{flag} --kubeconfig {}", plane.kubeconfig("dev"));
        plane.folder.berth(&command, "")
    };
    eventually("it may read the rest", || (preview(" --allow-stranded").code == 0).then_some(()));
    assert_has(preview("").exits(1).err, "could not read the volumes");
}

#[test]
fn an_empty_groups_pod_starts_when_a_node_comes_back() {
    let (plane, _server) = &running(&[]);
    plane.run("kubectl", "delete node b1", "").exits(0);
    let waiting = pod("search").label("app", "web");
    eventually("it would wait", || plane.dev().dry_run(&waiting).warnings().contains("team-b: 0 nodes").then_some(()));
    plane.dev().create(&waiting).accepted();
    plane.add([group_node("b2", "team-b")]);
    plane.await_placed("search", "web", &["b2"]);
}

#[test]
fn berths_account_can_change_nothing_else_on_a_node() {
    let plane = Plane::start();
    plane.add([node("n1").label("dedicated", "a").taint("other:NoExecute"), node("m1").label("pool", "ml")]);
    let groups = json!({"ml": {"nodes": {"key": "pool"}, "taint": {"key": "team", "value": ""}}});
    plane.install_with(&json!({"policy": {"groups": groups}}));
    let as_berth = |name: &str, patch: &Value| {
        let arguments = format!(
            "patch node {name} --dry-run=server --type merge --as system:serviceaccount:berth-system:berth -p {patch}"
        );
        plane.run("kubectl", &arguments, "")
    };
    let taints = |all: &[&str]| json!({"spec": {"taints": all.iter().map(|each| taint(each)).collect::<Value>()}});
    eventually("the policy is in force", || {
        as_berth("n1", &json!({}).cordoned()).err.contains("berth may change").then_some(())
    });

    as_berth("n1", &taints(&["other:NoExecute", "dedicated=a:NoSchedule"]).annotate("berth.dev/guarded", "a")).exits(0);
    as_berth("m1", &taints(&["team:NoSchedule"])).exits(0);
    for (patch, reason) in [
        (json!({}).label("dedicated", "b"), "may change nothing"),
        (json!({"metadata": {"labels": {"dedicated": null}}}), "may change nothing"),
        (json!({}).annotate("other", "x"), "may change nothing"),
        (json!({"metadata": {"finalizers": ["example.com/x"]}}), "may change nothing"),
        (json!({"spec": {"providerID": "x"}}), "may change nothing"),
        (taints(&["dedicated=a:NoSchedule"]), "may not remove"),
        (taints(&["other:NoExecute", "dedicated=a:NoExecute"]), "may add only"),
        (taints(&["other:NoExecute", "dedicated=b:NoSchedule"]), "may add only"),
        (taints(&["other:NoExecute", "team:NoSchedule"]), "may add only"),
    ] {
        assert_has(as_berth("n1", &patch).exits(1).err, reason);
    }

    plane.install_with(&json!({"policy": {"groups": groups, "repairNodes": false}}));
    eventually("it may add no taint", || {
        as_berth("m1", &taints(&["team:NoSchedule"])).err.contains("may add only").then_some(())
    });
}

#[test]
fn a_project_request_on_openshift_cannot_take_a_name_that_the_policy_lists() {
    let plane = Plane::start();
    let members = json!({"names": ["ml-*"], "labels": {"kubernetes.io/metadata.name": "lab"}});
    plane.install_with(
        &json!({"policy": {"guests": ["logs"], "groups": {"ml": {"namespaces": members, "guests": ["watch"]}}}}),
    );
    for name in ["cert-manager", "logs", "watch", "ml-x", "lab"] {
        plane.user("openshift").create(&namespace(name)).refused(403, "a project request cannot have it");
        plane.admin().create(&namespace(name)).accepted();
    }
    // The labels come from the project template, which is the administrator's.
    plane.user("openshift").create(&tenant("mine", "team-a")).accepted();
}

#[test]
fn by_default_a_pin_that_cuts_a_pod_off_from_its_volume_is_told_and_a_misplaced_pod_is_counted() {
    let plane = Plane::start();
    plane.add([group_node("a1", "team-a"), node("s1"), tenant("blog", "team-a"), pod("blog").named("early").on("s1")]);
    super::claims::add(&plane, claims::bound_claim("data", &format!("{HOSTNAME} In s1")));
    plane.install();
    let server = plane.serve(&[]);
    assert_has(plane.dev().dry_run(&claims::mounting(pod("blog"), "data")).warnings(), "claim data has volume pv-data");
    eventually("it is counted", || {
        (server.metric(r#"berth_drift{code="misplaced-pod",group=""}"#) == 1.0).then_some(())
    });
}
