//! The commands, held against what the real control plane does.

use super::running;
use crate::support::random::{NAMESPACES, Random};
use crate::support::*;

/// The fields that defaulting and berth fill in.
fn filled_in(pod: &Value) -> Value {
    let spec = &pod["spec"];
    let each = |list: &str, part: fn(&Value) -> Value| items(&spec[list]).iter().map(part).collect::<Value>();
    let resources = |container: &Value| {
        json!([container["resources"]["requests"], container["resources"]["limits"], container["ports"][0]["hostPort"]])
    };
    json!([
        spec["tolerations"],
        spec["affinity"]["nodeAffinity"],
        spec["nodeSelector"],
        spec["overhead"],
        each("containers", resources)
    ])
}

#[test]
fn check_on_a_snapshot_agrees_with_a_server_side_dry_run() {
    let (plane, _server) = &running(&[]);
    let scheduling = json!({"nodeSelector": {HOSTNAME: "a1"}, "tolerations": [toleration("sandbox")]});
    let limits = json!({"limits": [{"type": "Container", "default": {"memory": "1Gi"}, "defaultRequest": {"memory": "512Mi", "cpu": "250m"}}]});
    plane.add([
        object("node.k8s.io/v1", "RuntimeClass", "gvisor")
            .with(json!({"handler": "runsc", "scheduling": scheduling, "overhead": {"podFixed": {"cpu": "100m"}}})),
        object("v1", "LimitRange", "defaults").within("shop").spec(limits),
    ]);
    let mut on_the_host = pod("blog").spec(json!({"hostNetwork": true}));
    on_the_host["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80}]);
    let mut random = Random::new(3);
    let drawn = (0..40).map(|_| random.simple_pod("drawn"));
    let by_hand = NAMESPACES.map(|name| {
        [pod(name).needs("cpu", "1500m"), pod(name).on("a1"), pod(name).spec(json!({"runtimeClassName": "gvisor"}))]
    });
    let misspelt = pod("blog").spec(json!({"nodeselector": {"a": "b"}}));
    let pods = by_hand
        .into_iter()
        .flatten()
        .chain([on_the_host, misspelt])
        .chain(drawn)
        .enumerate()
        .map(|(at, pod)| pod.named(&format!("p{at}")));

    plane.folder.write("cluster.json", plane.berth("snapshot").exits(0).out);
    let (mut admitted, mut denied) = (0, 0);
    for pod in pods {
        let real = plane.run("kubectl", "apply --dry-run=server -o json -f -", &pod.to_string());
        let ours = plane.folder.check("yaml", pod.to_string());
        assert_eq!(ours.code, real.code, "{pod}\n{}\n{}", ours.err, real.err);
        if real.code == 0 {
            let stored = plane.run("kubectl", "label --local -o json -f - checked=yes", &ours.out).exits(0).json();
            assert_eq!(filled_in(&stored), filled_in(&real.json()), "{pod}");
            admitted += 1;
        } else if let Some((_, message)) = real.err.split_once("denied the request: ") {
            assert_eq!(plane.folder.check("json", pod.to_string()).json()["results"][0]["message"], message.trim_end());
            denied += 1;
        }
    }
    assert!(admitted > 10 && denied > 10, "{admitted} admitted, {denied} denied");
}

#[test]
fn check_says_why_a_pod_is_pending() {
    let (plane, _server) = &running(&[]);
    let pending = pod("blog").named("pending").near(pod_term("db", HOSTNAME));
    plane.add([pod("search").named("db").label("app", "db"), pending.clone()]);
    assert_eq!(plane.scheduled(&pending), None);
    assert_has(
        plane.berth("check pod/pending -n blog").exits(0).out,
        "no pod that spec.affinity.podAffinity wants is near",
    );
    plane.berth("audit").exits(0);
}

#[test]
fn whatif_predicts_the_taint_eviction_controller() {
    let (plane, _server) = &running(&[]);
    let on_node = |name| pod("default").named(name).label("app", "evictable").on("doomed");
    plane.add([node("doomed")]);
    plane.add([
        on_node("none"),
        on_node("other-value").tolerates("k=other:NoExecute"),
        on_node("other-effect").tolerates("k=v:NoSchedule"),
        on_node("zero").tolerates_for("k:NoExecute", 0),
        on_node("soon").tolerates_for("k:NoExecute", 2),
        on_node("first-match").tolerates_for("k=v:NoExecute", 3).tolerates("k:NoExecute"),
        on_node("forever-first").tolerates("k:NoExecute").tolerates_for("k=v:NoExecute", 1),
        on_node("hour").tolerates_for("k:NoExecute", 3600),
        on_node("forever").tolerates("k"),
    ]);
    let report = plane.berth("whatif doomed --taint k=v:NoExecute -o json").exits(1).json();
    let evictions = report["evictions"].as_array().unwrap();
    let mut predicted: Vec<_> =
        evictions.iter().filter(|e| e["afterSeconds"] != 3600).map(|e| e["name"].as_str().unwrap()).collect();
    predicted.sort_unstable();
    assert_eq!((predicted.len(), evictions.len()), (6, 7), "{report}");

    plane.run("kubectl", "taint node doomed k=v:NoExecute", "").exits(0);
    let evicted = eventually("the last of them is evicted", || {
        let pods = plane.pods("default", "evictable");
        let names: Vec<_> = pods
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_string())
            .map(|pod| pod["metadata"]["name"].clone())
            .collect();
        names.contains(&json!("first-match")).then_some(names)
    });
    assert_eq!(evicted, predicted);
}

#[test]
fn dedicate_onboards_a_tenant_once_and_can_undo_it() {
    let (plane, _server) = &running(&[]);
    let (spare, squatter) =
        (node("spare").taint("old=true:PreferNoSchedule"), pod("blog").named("squatter").on("spare"));
    plane.add([spare.clone(), namespace("new"), squatter.clone()]);
    let state = || {
        let (node, namespace) = (plane.admin().get(&url_of(&spare)), plane.admin().get("/api/v1/namespaces/new"));
        json!([
            node["metadata"]["labels"]["dedicated"],
            node["spec"]["taints"],
            namespace["metadata"]["labels"]["dedicated"]
        ])
    };
    let (before, command) = (state(), "dedicate team-c --nodes spare -n new");
    assert_has(plane.berth(command).exits(1).out, "blog/squatter");
    plane.berth(&format!("{command} --dry-run")).exits(0);
    assert_eq!(state(), before);

    plane.grant("reader", json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}));
    plane.grant("nodes", json!({"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"]}));
    plane
        .folder
        .berth(&format!("{command} --yes --kubeconfig {}", plane.kubeconfig("dev")), "")
        .fails("groups.berth.dev/team-c. Nothing was changed");
    assert_eq!(state(), before);

    plane.folder.berth(&format!("{command} --kubeconfig {}", plane.kubeconfig("admin")), "y\n").exits(0);
    assert_eq!(
        state(),
        json!(["team-c", [taint("old=true:PreferNoSchedule"), taint("dedicated=team-c:NoSchedule")], "team-c"])
    );
    assert_has(plane.berth(&format!("{command} --yes")).exits(0).out, "nothing to change");
    eventually("the tenant's pod is admitted", || (plane.dev().create(&pod("new")).status == 201).then_some(()));
    assert_eq!(eventually("it is bound", || plane.scheduled(&pod("new"))), "spare");
    assert_eq!(plane.admin().get(&url_of(&squatter))["metadata"].get("deletionTimestamp"), None);
    assert_has(plane.berth("audit").exits(1).out, "[misplaced-pod] Pod blog/squatter");

    plane.add([workload("DaemonSet", pod("new").named("agent"))]);
    eventually("its pod is bound", || {
        (plane.pods("new", "agent").first()?["spec"]["nodeName"] == "spare").then_some(())
    });
    assert_has(plane.berth("dedicate team-c --undo --yes").exits(0).out, "patched 1 DaemonSet");
    assert_eq!(state(), before);
}
