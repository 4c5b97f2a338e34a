//! Groups made from what a cluster already has, and the mode `permissive`.

use crate::support::command::Folder;
use crate::support::*;

pub const POOL: &str = "eks.amazonaws.com/nodegroup";
pub const TENANT: &str = "capsule.clastix.io/tenant";

pub fn policy() -> Value {
    json!({"guests": ["logging-*"], "extraExemptNamespaces": ["openshift-*"], "groups": {"ml": {
        "nodes": {"key": POOL, "values": ["ml-cpu", "ml-gpu"]},
        "taint": {"key": "team", "value": "learning"},
        "namespaces": {"names": ["ml-*"], "labels": {TENANT: "ml"}},
        "guests": ["friend-*"],
    }}})
}

pub fn cluster() -> Vec<Value> {
    let ml_node = |name, pool| node(name).label(POOL, pool).taint("team=learning:NoSchedule");
    let namespaces = [
        namespace("ml-train"),
        namespace("lab").label(TENANT, "ml"),
        namespace("logging-a"),
        namespace("openshift-dns"),
    ];
    tenants().into_iter().chain([ml_node("m1", "ml-cpu"), ml_node("m2", "ml-gpu")]).chain(namespaces).collect()
}

fn world(more: impl IntoIterator<Item = Value>) -> World {
    World::with_policy(&policy().to_string(), cluster().into_iter().chain(more))
}

#[test]
fn a_tenant_by_name_or_by_labels_is_pinned_by_the_groups_own_label_and_taint() {
    let world = world([]);
    for namespace in ["ml-train", "lab", "ml-unknown-to-berth"] {
        let stored = world.create(&pod(namespace)).admitted().object.clone();
        assert_eq!(terms_of(&stored), &json!([term(&[&format!("{POOL} In ml-cpu,ml-gpu")])]));
        assert_eq!(stored["spec"]["tolerations"], json!([toleration("team=learning")]));
    }
    world.check(&pod("lab").selects(POOL, "ml-gpu")).fits(&["m2"]);
    world.validate(&review(&pod("lab"))).denied(403, "not-pinned");
}

#[test]
fn everyone_else_is_kept_off_and_never_told_the_groups_name() {
    let world = world([]);
    for (intruder, code, quoted) in [
        (pod("blog").tolerates("team=learning"), "foreign-toleration", "team=learning"),
        (pod("shop").selects(POOL, "ml-cpu"), "foreign-selector", "nodegroup=ml-cpu"),
        (pod("blog").requires(&[&format!("{POOL} In ml-gpu")]), "foreign-selector", "nodegroup=ml-gpu"),
        (pod("blog").on("m1"), "foreign-node", "names m1"),
    ] {
        assert_has(world.create(&intruder).denied(403, code).message(), quoted);
    }
    for broad in ["", "team"] {
        let fence = term(&[&format!("{POOL} NotIn ml-cpu,ml-gpu"), "dedicated DoesNotExist"]);
        assert_eq!(terms_of(&world.create(&pod("blog").tolerates(broad)).admitted().object), &json!([fence]));
        world.validate(&update(&pod("blog"), &pod("blog").tolerates(broad))).denied(403, "foreign-toleration");
    }
    world.create(&pod("blog").tolerates("team=other").tolerates("dedicated=ml")).untouched();
    world.create(&pod("openshift-dns").tolerates("").on("m1")).untouched();
}

#[test]
fn a_guest_may_have_hosts_whose_labels_have_different_keys() {
    let world = world([tenant("friend-a", "team-a"), tenant("logging-b", "team-b")]);
    world.check(&pod("logging-a").tolerates("")).fits(&["a1", "a2", "b1", "m1", "m2", "s1"]);
    world.check(&pod("logging-a")).fits(&["s1"]);
    world.check(&pod("logging-b").tolerates("")).fits(&["a1", "a2", "b1", "m1", "m2"]);
    world.check(&pod("friend-a")).fits(&["a1", "a2"]);
    let visiting = pod("friend-a").tolerates("team=learning").requires(&[&format!("{HOSTNAME} NotIn a2,m2")]);
    world.check(&visiting).fits(&["a1", "m1"]);
    assert_eq!(items(terms_of(&world.create(&visiting).admitted().object)).len(), 2);
    world
        .check(&pod("friend-a").selects(POOL, "ml-gpu"))
        .never("untolerated-taint")
        .says("add the toleration {key: team");
}

#[test]
fn groups_may_share_one_taint() {
    let group = |name| json!({"nodes": {"key": "pool", "values": [name]}, "taint": {"key": "tenant", "value": ""}, "placement": "preferred"});
    let policy = json!({"groups": {"a": group("a"), "b": group("b")}}).to_string();
    let nodes = ["a", "b"].map(|name| node(name).label("pool", name).taint("tenant:NoSchedule"));
    let cluster = || nodes.clone().into_iter().chain([node("s1"), tenant("shop", "a")]);
    let world = World::with_policy(&policy, cluster());
    world.check(&pod("shop")).fits(&["a", "s1"]);
    world.create(&pod("default").tolerates("tenant=")).denied(403, "foreign-toleration");
    let folder = Folder::new(cluster());
    folder.run(&format!("audit --policy {}", folder.write("policy.json", policy))).exits(0);
}

#[test]
fn what_two_groups_claim_has_one_safe_outcome_and_audit_reports_it() {
    let policy = policy().with(json!({"groups": {"apps": {"namespaces": {"names": ["*-train"]}}, "zeta": {"namespaces": {"names": ["ml-exact"]}}}}));
    let more = [
        group_node("both", "team-a").label(POOL, "ml-cpu"),
        tenant("ml-labelled", "team-a"),
        namespace("ml-exact"),
        namespace("x-train").label(TENANT, "ml"),
    ];
    let cluster = || cluster().into_iter().chain(more.clone());
    let world = World::with_policy(&policy.to_string(), cluster());
    world.check(&pod("shop").tolerates("")).fits(&["a1", "a2"]);
    world.check(&pod("lab").tolerates("")).fits(&["m1", "m2"]);
    world.check(&pod("logging-a").tolerates("").selects(HOSTNAME, "both")).fits(&["both"]);
    assert!(!world.check(&pod("shop").selects(HOSTNAME, "both")).text().contains("ml-"));

    let folder = Folder::new(cluster());
    let audit = folder
        .run(&format!("audit -o json --policy {}", folder.write("policy.json", policy.to_string())))
        .exits(1)
        .json();
    let contested: Vec<_> =
        column(&audit["findings"], &["code", "name"]).into_iter().filter(|row| row.starts_with("contested")).collect();
    let namespaces =
        ["ml-exact", "ml-labelled", "ml-train", "x-train"].map(|name| format!("contested-namespace {name}"));
    assert_eq!(contested, [&["contested-node both".to_owned()], &namespaces[..]].concat());
    let homes = [
        r#"apps ["ml-train","x-train"]"#,
        r#"ml ["lab"]"#,
        r#"team-a ["ml-labelled","shop"]"#,
        r#"team-b ["search"]"#,
        r#"zeta ["ml-exact"]"#,
    ];
    assert_eq!(column(&audit["groups"], &["name", "namespaces"]), homes);
}

#[test]
fn a_group_with_its_own_label_scales_from_zero_by_that() {
    let policy = policy().with(json!({"groups": {"ml": {"scalesFromZero": true}}}));
    let world = World::with_policy(&policy.to_string(), [node("s1")]);
    world.check(&pod("ml-a").selects(POOL, "ml-gpu")).warned("waits", "empty-pool");
    assert!(!world.check(&pod("default").tolerates("").selects("disk", "ssd")).allowed());
}

#[test]
fn the_charts_values_are_a_policy_and_a_bad_one_is_refused_with_its_line() {
    let folder = Folder::new(cluster());
    let read = |text: &str| {
        folder.run(&format!("snapshot --berth-namespace guard --policy {}", folder.write("values.yaml", text)))
    };
    let exempt =
        read("replicas: 3\npolicy:\n  exemptNamespaces: [a]\n  extraExemptNamespaces: [b, a]\n").exits(0).json();
    assert_eq!(exempt["policy"]["exemptNamespaces"], json!(["a", "b", "guard"]));
    for values in ["replicas: 3", "policy:"] {
        assert_eq!(read(values).exits(0).json()["policy"]["mode"], "enforce");
    }
    for (values, reason) in [
        (
            "replicas: 3\npolcy: {}",
            "values.yaml:2:1: polcy: the file holds the chart's values, and this is not one of them; did you mean `policy`?",
        ),
        ("policy:\n  mod: audit", "values.yaml:2:3: policy.mod: unknown field `mod`; did you mean `mode`?"),
        (
            "policy:\n  guests: [Logging]",
            "values.yaml:2:12: policy.guests[0]: \"Logging\" is not a valid namespace name",
        ),
        ("groups: {ml: {nodes: {values: []}}}", "list a value"),
        ("groups: {ml: {taint: {key: 'a b'}}}", "not a valid label key"),
        ("groups: {ml: {namespaces: {labels: {a: '*'}}}}", "not a valid label value"),
        ("groups: {a: {taint: {key: t}}, b: {tolerations: [{key: t, value: a}]}}", "this tolerates group a"),
    ] {
        read(values).fails(reason);
    }
}

#[test]
fn permissive_mode_patches_as_enforce_does_and_only_warns() {
    let enforcing = World::new(tenants());
    let labelled = tenants()
        .into_iter()
        .chain([tenant("shop", "team-a"), namespace("blog")].map(|ns| ns.label("berth.dev/mode", "permissive")));
    for world in [World::with_policy("{mode: permissive, deny: [never, workloads]}", tenants()), World::new(labelled)] {
        for object in [pod("shop"), pod("blog").tolerates(""), workload("DaemonSet", pod("shop"))] {
            let created = world.create(&object);
            assert!(
                created.allowed() && created.patch == enforcing.create(&object).patch && created.patch != json!([])
            );
            assert!(!created.warnings.contains("would"), "{}", created.warnings);
        }
        for (object, warning) in [
            (pod("shop").selects("disk", "ssd"), "no node can ever run this pod"),
            (pod("blog").tolerates("dedicated=team-a"), "a group that namespace blog may not use"),
            (binding("blog", "web", "a1"), "names a1"),
            (workload("Deployment", pod("blog").selects("disk", "ssd")), "no node can ever run this pod"),
        ] {
            let created = world.create(&object);
            assert_has(&created.admitted().warnings, "enforce mode would deny");
            assert_has(&created.warnings, warning);
            assert_eq!(created.response["auditAnnotations"]["outcome"], "would-deny");
        }
    }
}

#[test]
fn in_a_trial_a_workload_whose_pods_would_be_denied_counts_as_would_deny() {
    let stuck = workload("Deployment", pod("blog").selects("disk", "ssd"));
    for (mode, outcome) in [("audit", "would-deny"), ("warn", "would-deny"), ("enforce", "warned")] {
        let notes =
            World::with_policy(&format!("mode: {mode}"), tenants()).create(&stuck).response["auditAnnotations"].take();
        assert_eq!(
            (&notes["outcome"], notes["would-deny"].is_string()),
            (&json!(outcome), mode != "enforce"),
            "{mode}"
        );
    }
}
