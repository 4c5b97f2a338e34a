//! The values that the chart refuses, the most groups that it takes, and an install that fails.

use std::process::Command;

use super::outage::assert_fails_closed;
use crate::support::command::{Folder, ROOT, Ran, run};
use crate::support::plane::{Plane, tool};
use crate::support::*;

fn render(values: Value) -> Ran {
    let values = json!({"image": {"repository": "berth"}}).with(values);
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "berth", "manifests/chart", "--kube-version=1.34.0", "-f", "-"]).current_dir(ROOT);
    run(&mut helm, values.to_string().as_bytes())
}

#[test]
fn the_image_has_no_default() {
    assert_has(render(json!({"image": null})).exits(1).err, "image.repository is required");
}

#[test]
fn the_readmes_install_takes_itself_back_if_berth_does_not_become_ready() {
    let plane = Plane::start();
    plane.add(tenants());
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let install = readme.lines().find_map(|line| line.strip_prefix("helm ").filter(|rest| rest.starts_with("install")));
    let service = format!("--set service.port={},service.clusterIP=127.1.0.10", plane.front.port);
    let install =
        install.unwrap().replace("values.yaml", &plane.folder.write("values.yaml", plane.berth("init").exits(0).out));
    let failed = plane.run("helm", &format!("{install} {service} --timeout 5s"), "").exits(1);
    assert_has(failed.err, "has been uninstalled");
    let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicybindings";
    assert_eq!(plane.run("kubectl", &format!("get {kinds} -o name"), "").exits(0).out, "");
    eventually("a tenant's pod is admitted", || (plane.admin().dry_run(&pod("shop")).status == 201).then_some(()));
}

#[test]
fn a_network_policy_that_allows_everyone_is_refused() {
    let with = |peers| json!({"networkPolicy": {"enabled": true, "webhookFrom": peers}});
    let control_plane = json!({"ipBlock": {"cidr": "192.0.2.0/28"}});
    for everyone in [
        json!([]),
        json!([{}]),
        json!([control_plane, {"ipBlock": {"cidr": "0.0.0.0/0"}}]),
        json!([{"ipBlock": {"cidr": "::/0"}}]),
        json!([{"namespaceSelector": {}}]),
        json!([{"namespaceSelector": {}, "podSelector": {"matchLabels": {}}}]),
    ] {
        assert_has(render(with(everyone)).exits(1).err, "would allow everyone");
    }
    let scraped_by_all =
        with(json!([control_plane])).with(json!({"networkPolicy": {"metricsFrom": [{"namespaceSelector": {}}]}}));
    assert_has(render(scraped_by_all).exits(1).err, "networkPolicy.metricsFrom has");
    let agents = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}});
    let rendered = render(with(json!([control_plane, agents]))).exits(0).out;
    assert_eq!(rendered.matches("    - ports: [{port:").count(), 1, "the admin port is open to nobody");
    let unscraped = with(json!([control_plane])).with(json!({"serviceMonitor": {"enabled": true}}));
    assert_has(render(unscraped).exits(1).err, "metricsFrom is empty");
}

/// What the chart and berth each make of a policy. `LONG` in it stands for too long a prefix of a key.
fn chart_and_berth(policy: &str) -> (Ran, Ran) {
    let values = format!("image: {{repository: berth}}\npolicy: {}", policy.replace("LONG", &"a".repeat(254)));
    let folder = Folder::new([]);
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "berth", "manifests/chart", "--kube-version=1.34.0", "--namespace=berth-system", "-f"]);
    helm.arg(folder.write("values.yaml", values)).current_dir(ROOT);
    (run(&mut helm, b""), folder.run("snapshot --policy values.yaml"))
}

#[test]
fn the_chart_installs_each_policy_that_berth_accepts_as_berth_reads_it() {
    for policy in [
        "{}",
        "{apiVersion: berth.dev/v1, kind: Policy, deny: [never, never], schedulers: ['']}",
        "{guests: null, extraExemptNamespaces: null, passingTaints: null, groups: null, pools: null, workloadKinds: null}",
        "{key: example.com/Team_1, defaultGroup: A.b, guests: ['*', 'a-*-b'], exemptNamespaces: []}",
        "{agents: ['*/*', a/b.c, 'a-*/*.b']}",
        "{agents: null}",
        "{passingTaints: ['*', 'a.b/*', 'a-*', '*-a', '*.b/c', '*/c', a.b/c]}",
        "{groups: {a: null, b: {nodes: null, taint: null, namespaces: null, guests: null, tolerations: null}}}",
        "{groups: {a: {nodes: {key: null, values: null}, taint: {key: t, value: null}, namespaces: {names: null, labels: null}}}}",
        "{groups: {'1e3': {nodes: {values: ['', 'yes', '0o7', '1_0']}, taint: {value: ''}, namespaces: {labels: {a: ''}}}}}",
        "{groups: {a: {tolerations: [{operator: Exists}, {key: k, operator: Gt, value: '-5'}, {key: k, operator: null}]}}}",
        "{groups: {a: {tolerations: [{key: k, effect: NoExecute, tolerationSeconds: 3600000}, {key: k, tolerationSeconds: null}]}}}",
        "{groups: {a: {tolerations: [{key: dedicated, value: a}, {key: dedicated, value: c}]}, b: {taint: {value: a}}}}",
        "{pools: [{name: '', labels: null, anyValue: null, taints: null}, {name: a b, taints: [{key: k, effect: NoExecute}]}]}",
        "{workloadKinds: [{group: a, kind: A, resource: as, podSets: []}, {group: b, kind: A, resource: as, podSets: []}]}",
        "{workloadKinds: [{group: a.b, kind: A1, resource: a-s, podSets: [{template: ., fields: null, each: a.b-c}]}]}",
    ] {
        let (chart, berth) = chart_and_berth(policy);
        assert_eq!((chart.code, berth.code), (0, 0), "{policy}\n{}\n{}", chart.err, berth.err);
        let installed = Folder::new([]).berth("snapshot --cluster -", chart.out).exits(0).json();
        assert_eq!(installed["policy"], berth.json()["policy"], "{policy}");
    }
}

#[test]
fn the_charts_schema_refuses_the_field_that_berth_refuses() {
    for (policy, field, reason) in [
        ("{grups: {}}", "grups", "did you mean `groups`"),
        ("{mode: Warn}", "policy/mode", "did you mean `warn`"),
        ("{deny: [nevr]}", "deny/0", "did you mean `never`"),
        ("{repairNodes: null}", "repairNodes", "expected a boolean"),
        ("{key: a b}", "policy/key", "not a valid label key"),
        ("{key: LONG/a}", "at most 253 characters", "not a valid label key"),
        ("{exemptNamespaces: ['kube-?']}", "exemptNamespaces/0", "not a valid namespace name"),
        ("{extraExemptNamespaces: [a-]}", "extraExemptNamespaces/0", "not a valid namespace name"),
        ("{agents: [a]}", "agents/0", "namespace/name"),
        ("{agents: [a/b/c]}", "agents/0", "namespace/name"),
        ("{agents: [a.b/c]}", "agents/0", "namespace/name"),
        ("{agents: [a/LONG]}", "agents/0", "namespace/name"),
        ("{guests: [A]}", "guests/0", "not a valid namespace name"),
        ("{passingTaints: ['a=b:NoSchedule']}", "passingTaints/0", "write the key alone"),
        ("{passingTaints: ['*a*']}", "passingTaints/0", "write the key alone"),
        ("{defaultGroup: ''}", "policy/defaultGroup", "not a valid group name"),
        ("{groups: {a b: {}}}", "a b", "not a valid group name"),
        ("{groups: {a: {nodes: {key: /a}}}}", "nodes/key", "not a valid label key"),
        ("{groups: {a: {nodes: {values: []}}}}", "nodes/values", "list a value"),
        ("{groups: {a: {taint: {value: -a}}}}", "taint/value", "not a valid label value"),
        ("{groups: {a: {namespaces: {names: [a.b]}}}}", "names/0", "not a valid namespace name"),
        ("{groups: {a: {namespaces: {labels: {a b: c}}}}}", "a b", "not a valid label key"),
        ("{groups: {a: {namespaces: {labels: {a: b c}}}}}", "labels/a", "not a valid label value"),
        ("{groups: {a: {tolerations: [{key: a b}]}}}", "tolerations/0/key", "not a valid label key"),
        ("{groups: {a: {tolerations: [{key: k, value: a b}]}}}", "tolerations/0/value", "not a valid label value"),
        ("{groups: {a: {tolerations: [{key: k, effect: ''}]}}}", "tolerations/0/effect", "NoSchedule"),
        (
            "{workloadKinds: [{group: a.b/v1, kind: A, resource: as, podSets: []}]}",
            "workloadKinds/0/group",
            "not a valid API group",
        ),
        (
            "{workloadKinds: [{group: a-.b, kind: A, resource: as, podSets: []}]}",
            "workloadKinds/0/group",
            "not a valid API group",
        ),
        (
            "{workloadKinds: [{group: a.b, kind: a, resource: as, podSets: []}]}",
            "workloadKinds/0/kind",
            "not a valid kind",
        ),
        (
            "{workloadKinds: [{group: a.b, kind: A, resource: As, podSets: []}]}",
            "workloadKinds/0/resource",
            "not a valid resource",
        ),
        (
            "{workloadKinds: [{group: a.b, kind: A, resource: as, podSets: [{template: null}]}]}",
            "podSets/0",
            "needs `template` or `fields`",
        ),
        (
            "{workloadKinds: [{group: a.b, kind: A, resource: as, podSets: [{fields: a..b}]}]}",
            "podSets/0/fields",
            "not a valid path",
        ),
        ("{pools: [{name: a, labels: {a b: c}}]}", "a b", "not a valid label key"),
        ("{pools: [{name: a, labels: {a: b c}}]}", "labels/a", "not a valid label value"),
        ("{pools: [{name: a, anyValue: [a b]}]}", "anyValue/0", "not a valid label key"),
        (
            "{pools: [{name: a, taints: [{key: k, value: a b, effect: NoSchedule}]}]}",
            "taints/0/value",
            "not a valid label value",
        ),
    ] {
        let (chart, berth) = chart_and_berth(policy);
        assert_eq!((chart.code, berth.code), (1, 2), "{policy}\n{}\n{}", chart.err, berth.err);
        assert_has(chart.err, field);
        assert_has(berth.err, reason);
    }
}

#[test]
fn the_chart_refuses_in_berths_words_what_no_schema_can() {
    for (policy, reason) in [
        ("{groups: {a: {tolerations: [{value: a}]}}}", "needs `operator: Exists`"),
        ("{groups: {a: {tolerations: [{key: k, operator: Gt, value: '01'}]}}}", "need a whole number"),
        ("{groups: {a: {tolerations: [{key: k, operator: Lt, value: '9223372036854775808'}]}}}", "need a whole number"),
        ("{groups: {a: {tolerations: [{key: k, operator: Exists, value: a}]}}}", "takes no value"),
        ("{groups: {a: {tolerations: [{key: k, tolerationSeconds: 0}]}}}", "needs `effect: NoExecute`"),
        ("{groups: {a: {tolerations: [{key: k, value: '-1'}]}}}", "not a valid label value"),
        ("{groups: {a: {tolerations: [{key: dedicated, value: b}]}, b: null}}", "this tolerates group b"),
        ("{groups: {a: {tolerations: [{key: t}]}, b: {taint: {key: t, value: ''}}}}", "this tolerates group b"),
        ("{pools: [{name: a}, {name: a}]}", "two pools are called"),
        (
            "{workloadKinds: [{group: a, kind: A, resource: a, podSets: []}, {group: a, kind: A, resource: b, podSets: []}]}",
            "A is declared twice",
        ),
    ] {
        let (chart, berth) = chart_and_berth(policy);
        assert_eq!((chart.code, berth.code), (1, 2), "{policy}\n{}\n{}", chart.err, berth.err);
        assert_has(chart.err, reason);
        assert_has(berth.err, reason);
    }
}

/// Groups that each claim the namespaces with their own `team` label and with this `unit` label.
fn groups_by_labels(count: usize, unit: fn(&str) -> &str) -> Value {
    let group = |at| {
        let name = format!("team-{at:04}");
        let settings = json!({"namespaces": {"labels": {"team": name, "unit": unit(&name)}}});
        (name, settings)
    };
    json!({"policy": {"groups": (0..count).map(group).collect::<serde_json::Map<_, _>>()}})
}

#[test]
fn the_most_groups_with_selectors_of_their_own_apply_and_one_more_is_refused() {
    let plane = Plane::start();
    plane.add([namespace("last").label("team", "team-0038").label("unit", "team-0038")]);
    plane.install_with(&groups_by_labels(39, |name| name));
    eventually("the last group fails closed", || (plane.dev().dry_run(&pod("last")).status == 500).then_some(()));

    let refused = render(groups_by_labels(40, |name| name)).exits(1).err;
    assert_has(&refused, "(40 in policy.groups): the ValidatingWebhookConfiguration berth would have");
    assert_has(&refused, "the limit for kubectl apply is 256000. Label namespaces");
}

#[test]
fn groups_that_differ_in_one_label_share_webhooks_that_select_no_other_namespace() {
    let plane = Plane::start();
    let labelled = |name: &str, team: &str, unit: &str| namespace(name).label("team", team).label("unit", unit);
    plane.add([
        labelled("first", "team-0000", "sales"),
        labelled("last", "team-0199", "sales"),
        labelled("apart", "team-0200", "legal"),
        labelled("other-team", "team-0200", "sales"),
        labelled("other-unit", "team-0000", "legal"),
    ]);
    plane.install_with(&groups_by_labels(201, |name| if name == "team-0200" { "legal" } else { "sales" }));
    eventually("the webhooks are in force", || (plane.dev().dry_run(&pod("first")).status == 500).then_some(()));
    for member in ["first", "last", "apart"] {
        assert_fails_closed(&plane.dev().dry_run(&pod(member)));
    }
    for shared in ["other-team", "other-unit"] {
        plane.dev().dry_run(&pod(shared)).accepted();
    }
}

#[test]
fn a_policy_that_makes_too_long_an_expression_is_refused() {
    let values: Vec<_> = (0..1700).map(|at| format!("{at:060}")).collect();
    let refused =
        render(json!({"policy": {"groups": {"a": {"nodes": {"key": "pool", "values": values}}}}})).exits(1).err;
    assert_has(&refused, "the ValidatingAdmissionPolicy berth-nodes would have a CEL expression of");
    assert_has(&refused, "the API server's limit is 100000");
}

#[test]
fn native_pinning_uses_the_api_version_that_the_cluster_serves() {
    for (kubernetes, version) in [("1.34.0", "v1beta1"), ("1.36.0", "v1"), ("1.37.2-eks-1", "v1")] {
        let mut helm = Command::new(tool("helm"));
        helm.args(["template", "berth", "manifests/chart", "--set=image.repository=berth,nativePinning=true"]);
        let rendered = run(helm.args(["--kube-version", kubernetes]).current_dir(ROOT), b"").exits(0).out;
        assert_has(rendered, &format!("admissionregistration.k8s.io/{version}\nkind: MutatingAdmissionPolicy\n"));
    }
}
