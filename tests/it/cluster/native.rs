//! `nativePinning`: the API server's own pin, held against the webhook's.

use crate::support::plane::{Plane, WITH_MUTATING_POLICIES};
use crate::support::random::Random;
use crate::support::*;

/// To be called while berth is down.
pub fn await_native_pins(plane: &Plane, namespace: &str) {
    eventually("a tenant's pod starts with berth down", || {
        (plane.dev().dry_run(&pod(namespace).named("probe")).status == 201).then_some(())
    });
}

/// The status, and the scheduling fields of the pod as it would be stored.
fn outcomes(plane: &Plane, pods: &[Value]) -> Vec<(u16, Value)> {
    let outcome = |pod: &Value| {
        let answer = plane.dev().dry_run(pod);
        let spec = &answer.json()["spec"];
        (answer.status, json!([spec["tolerations"], spec["affinity"], spec["nodeSelector"]]))
    };
    std::thread::scope(|scope| {
        let parts: Vec<_> = pods
            .chunks(pods.len() / 8)
            .map(|part| scope.spawn(|| part.iter().map(outcome).collect::<Vec<_>>()))
            .collect();
        parts.into_iter().flat_map(|part| part.join().unwrap()).collect()
    })
}

#[test]
fn the_api_server_and_the_webhook_give_the_same_pod() {
    let plane = Plane::start_with(WITH_MUTATING_POLICIES);
    let namespaces = [
        tenant("plain", "team-a"),
        tenant("guest", "team-a"),
        tenant("spilling", "team-b"),
        tenant("extra", "legacy"),
        tenant("renamed", "research"),
        tenant("namesake", "gpu"),
        namespace("ml-named"),
        namespace("selected").label("tenant", "ml"),
        namespace("other"),
    ];
    plane.add(namespaces.iter().cloned().chain([group_node("a1", "team-a"), node("s1")]));
    plane.add([tenant("easing", "team-a").label("berth.dev/mode", "permissive")]);
    let groups = json!({
        "ml": {"nodes": {"key": "disk", "values": ["ssd", "hdd"]}, "taint": {"key": "special", "value": ""},
               "namespaces": {"names": ["ml-*"], "labels": {"tenant": "ml"}}, "guests": ["guest"]},
        "research": {"nodes": {"values": ["gpu"]}, "taint": {"value": "gpu"}, "tolerations": [toleration("spot")]},
        "team-b": {"placement": "preferred"},
        "legacy": {"tolerations": [toleration("spot")]},
    });
    let mut random = Random::new(14);
    for more in [json!({}), json!({"defaultGroup": "commons", "hardwareTolerations": true})] {
        let pods: Vec<_> = (0..400)
            .map(|_| {
                let namespace = namespaces[random.0.usize(0..namespaces.len())]["metadata"]["name"].as_str().unwrap();
                let pod = random.simple_pod("p").within(namespace).annotate("berth.dev/allow-pending", "true");
                let pod = random.maybe(15, pod, |random, pod| pod.apart(random.pod_term()));
                let pod = random.maybe(10, pod, |_, pod| pod.needs("nvidia.com/gpu", "1"));
                random.maybe(4, pod, |_, pod| pod.on("a1"))
            })
            .collect();
        let policy = json!({"groups": groups}).with(more);
        plane.install_with(&json!({"policy": policy}));
        let stale =
            "delete mutatingadmissionpolicybinding,validatingadmissionpolicybinding berth-pins --ignore-not-found";
        plane.run("kubectl", stale, "").exits(0);
        eventually("only the webhook pins", || {
            let [enforced, eased] = ["plain", "easing"].map(|namespace| plane.dev().dry_run(&pod(namespace)));
            let is_unpinned = eased.status == 201 && !eased.text().contains("team-a");
            (is_unpinned && enforced.text().contains("failed calling webhook")).then_some(())
        });
        let server = plane.serve(&[]);
        let by_webhook = outcomes(&plane, &pods);

        drop(server);
        plane.install_with(&json!({"policy": policy, "nativePinning": true}));
        await_native_pins(&plane, "plain");
        let alone = outcomes(&plane, &pods);
        let server = plane.serve(&[]);
        assert_has(plane.berth("doctor").exits(0).out, "ok   native pins");
        let together = outcomes(&plane, &pods);
        drop(server);

        let mut started = std::collections::BTreeSet::new();
        for (at, pod) in pods.iter().enumerate() {
            assert_eq!(together[at], by_webhook[at], "with berth up: {pod}");
            if alone[at].0 != 500 {
                assert_eq!(alone[at], by_webhook[at], "with berth down: {pod}");
                started.insert(pod["metadata"]["namespace"].as_str().unwrap());
            }
        }
        assert_eq!(Vec::from_iter(started), ["ml-named", "other", "plain", "selected"]);
        assert!(alone.iter().filter(|(status, _)| *status == 201).count() > 40);
    }
}

#[test]
fn with_berth_down_a_tenant_runs_on_its_own_nodes_and_no_other() {
    let plane = Plane::start_with(WITH_MUTATING_POLICIES).with_scheduler(json!({})).with_controllers();
    plane.add(tenants().into_iter().chain([tenant("easing", "team-b").label("berth.dev/mode", "permissive")]));
    plane.install_with(&json!({"nativePinning": true}));
    await_native_pins(&plane, "search");
    for namespace in ["search", "easing"] {
        plane.add([workload("Deployment", pod(namespace).tolerates("")).spec(json!({"replicas": 2}))]);
        plane.await_placed(namespace, "web", &["b1", "b1"]);
    }

    let other = plane.folder.write("other.yaml", "groups: {team-b: {placement: preferred}}");
    assert_has(
        plane.berth(&format!("doctor --policy {other}")).exits(1).out,
        "FAIL native pins: berth-pins was rendered from a policy that differs in `groups`",
    );

    // Without the policy that pins, a pod can come with another group's pin, and only the one that checks is left.
    plane.run("kubectl", "delete mutatingadmissionpolicybinding berth-pins", "").exits(0);
    let disguised = pod("search").named("disguised").tolerates("dedicated=team-a").requires(&["dedicated In team-a"]);
    eventually("the pod is left as it is", || {
        Some(plane.dev().dry_run(&disguised)).filter(|answer| answer.status != 500)
    })
    .refused(403, "not pinned to the nodes of namespace search");
    plane.run("kubectl", "delete validatingadmissionpolicybinding berth-pins", "").exits(0);
    assert_has(plane.berth("doctor").exits(1).out, "FAIL native pins: berth-pins or its binding is missing");

    let both = json!({"nativePinning": true, "policy": {"legacyAnnotations": true}}).to_string();
    assert_has(
        plane.run("helm", "template berth manifests/chart --set image.repository=berth -f -", &both).exits(1).err,
        "cannot be used with",
    );
    let newer = "template berth manifests/chart --set image.repository=berth --set nativePinning=true -a admissionregistration.k8s.io/v1/MutatingAdmissionPolicy";
    assert_has(plane.run("helm", newer, "").exits(0).out, "k8s.io/v1\nkind: MutatingAdmissionPolicy\n");
}

#[test]
fn the_most_groups_install_and_pin_the_largest_simple_pod_and_one_more_is_refused() {
    let plane = Plane::start_with(WITH_MUTATING_POLICIES);
    let values = |groups, by_labels| {
        let group = |at| {
            let namespaces = if by_labels {
                json!({"labels": {"org": "o", "team": format!("t{at}")}})
            } else {
                json!({"names": [format!("n{at}")]})
            };
            let own = json!({"nodes": {"key": format!("example.com/g{at}")}, "taint": {"value": "all"}, "namespaces": namespaces});
            (format!("g{at:03}"), own)
        };
        json!({"nativePinning": true, "policy": {"groups": (0..groups).map(group).collect::<serde_json::Map<_, _>>()}})
    };
    plane.add([namespace("n99")]);
    plane.install_with(&values(100, false));
    await_native_pins(&plane, "n99");
    let requirements: Vec<_> = (0..31).map(|at| format!("key-{at} Exists")).collect();
    let largest =
        (0..16).fold(pod("n99"), |pod, _| pod.requires(&requirements.iter().map(String::as_str).collect::<Vec<_>>()));
    assert_has(plane.dev().dry_run(&largest).accepted().to_string(), "example.com/g99");
    let render = |values: Value| {
        plane.run("helm", "template berth manifests/chart --set image.repository=berth -f -", &values.to_string())
    };
    assert!(render(values(100, true)).exits(0).out.len() < 1_500_000, "etcd would refuse it");
    assert_has(render(values(101, false)).exits(1).err, "at most 100 groups");
}
