//! What lies beyond the budget of work and the limits on a pod's size.

use crate::support::command::Folder;
use crate::support::costly::{self, node_name, with_terms};
use crate::support::world::Checked;
use crate::support::*;

fn crowded(namespace: &str, items: usize) -> Value {
    let mut pod = pod(namespace);
    pod["spec"]["affinity"]["podAffinity"][REQUIRED] = vec![json!({}); items].into();
    pod
}

#[test]
fn a_term_or_a_value_for_each_of_5000_nodes_is_judged_in_full() {
    let nodes = (0..5000).map(|at| group_node(&node_name(at), "team-a").label("disk", "ssd"));
    let world = World::new(nodes.chain([tenant("blog", "team-a")]));
    let names = || (0..5000).map(node_name);
    let by_value = pod("blog").requires(&[&format!("{HOSTNAME} In {}", names().collect::<Vec<_>>().join(","))]);
    let by_label = with_terms(names().map(|name| term(&[&format!("{HOSTNAME} In {name}"), "disk In ssd"])));
    let by_name = with_terms(names().map(|name| term(&[&format!("metadata.name In {name}")])));
    for pod in [by_value, by_label, by_name] {
        let admitted = world.create(&pod);
        assert_eq!(
            (admitted.admitted().warnings.as_str(), &admitted.response["auditAnnotations"]["verdict"]),
            ("", &json!("fits"))
        );
        world.create(&pod.selects("rack", "1")).denied(400, "node-selector");
    }
}

#[test]
fn a_fence_in_a_term_for_each_of_5000_nodes_is_judged_in_full() {
    let nodes = (0..5000).map(|at| group_node(&node_name(at), &format!("g{}", at % 30)));
    let tenants = (0..30).map(|at| tenant(&format!("ns{at}"), &format!("g{at}")));
    let world = World::new(nodes.chain(tenants).chain([node("shared"), namespace("blog")]));
    let names = (0..5000).map(node_name).chain(["shared".to_owned()]);
    let admitted = world.create(&with_terms(names.map(|name| term(&[&format!("{HOSTNAME} In {name}")]))).tolerates(""));
    assert_eq!(items(&terms_of(&admitted.admitted().object)[0]["matchExpressions"]).len(), 2);
    assert_eq!(admitted.response["auditAnnotations"]["verdict"], "fits");
}

#[test]
fn a_fence_of_long_names_is_limited_by_its_bytes() {
    let groups = (0..200).map(|at| group_node(&format!("n{at}"), &format!("g{at:057}")));
    let world = World::new(groups.chain(tenants()));
    let with = |terms| with_terms((0..terms).map(|_| term(&["a DoesNotExist"]))).tolerates("");
    world.create(&with(150)).admitted();
    world.create(&with(200)).denied(403, "too-many-terms");
}

#[test]
fn a_contradiction_is_named_once_it_is_found_and_long_values_are_paid_for() {
    let world = World::new(costly::cluster(100));
    let clashing = |value: &str| with_terms((0..4000).map(|_| term(&["disk In a"]))).selects("disk", value);
    world.check(&clashing("b")).never("contradiction").says("none of the other 3999 terms");
    world.check(&clashing(&"b".repeat(100_000))).warned("unknown", "too-costly");
}

#[test]
fn what_other_tenants_store_never_costs_a_pod_its_verdict() {
    let wide = json!({"labelSelector": {}, "namespaceSelector": {}, "topologyKey": HOSTNAME});
    for namespaces in [1, 1000] {
        let stored = (0..1000).map(|at| {
            let mut pod = pod(&format!("ns{}", at % namespaces)).named(&format!("p{at}")).label("id", &at.to_string());
            pod["spec"]["affinity"]["podAntiAffinity"][REQUIRED] = vec![wide.clone(); 120].into();
            pod.on("taken")
        });
        let world = World::new(stored.chain([node("taken"), node("free").label("disk", "ssd"), namespace("blog")]));
        world.check(&pod("blog")).fits(&["free"]);
        assert!(!items(&world.check(&pod("blog").selects("disk", "sdd")).never("node-selector").0["fixes"]).is_empty());
    }
}

#[test]
fn as_a_pod_grows_its_fixes_go_first_then_its_causes_then_its_verdict() {
    let world = World::new(costly::cluster(100));
    let stage = |checked: &Checked| {
        if checked.verdict() == "unknown" {
            checked.warned("unknown", "too-costly").says("more work than berth spends on one review");
            "nothing"
        } else if !items(&checked.never("node-affinity").0["fixes"]).is_empty() {
            "fixes"
        } else if checked.text().contains("100 nodes: ") {
            checked.says("too much work for berth to finish the search for fixes");
            "causes"
        } else {
            checked.says("too much work for berth to tell the causes");
            "verdict"
        }
    };
    let mut stages = Vec::new();
    for size in [10, 1500, 3000, 6000, 12_000, 18_000, 24_000] {
        let terms = (0..size).map(|at| term(&[&format!("disk In x{at}")]));
        stages.push(stage(&world.check(&with_terms(terms))));
    }
    stages.dedup();
    assert_eq!(stages, ["fixes", "causes", "verdict", "nothing"]);
}

#[test]
fn isolation_is_decided_in_full_when_the_verdict_is_given_up() {
    let world = World::new(tenants());
    let costly = || {
        with_terms((0..16_000).map(|at| term(&[&format!("{HOSTNAME} NotIn x{at},y,z")]))).within("shop").tolerates("")
    };
    let admitted = world.create(&costly());
    assert_has(&admitted.admitted().warnings, "more work than berth spends");
    assert!(
        items(terms_of(&admitted.object))
            .iter()
            .all(|term| term["matchExpressions"][1] == requirement("dedicated In team-a"))
    );

    world.validate(&review(&admitted.object.requires(&["disk Exists"]))).denied(403, "not-pinned");
    world.create(&costly().tolerates("dedicated=team-b")).denied(403, "foreign-toleration");
}

#[test]
fn a_pod_or_a_template_past_a_limit_is_denied_by_that_limits_name() {
    let world = World::new(tenants().into_iter().chain([namespace("trial").label("berth.dev/mode", "warn")]));
    let values = pod("blog").requires(&[&format!("disk In {}", "x,".repeat(300_000))]);
    let mut labels = pod("blog");
    labels["spec"]["nodeSelector"] = (0..150_000).map(|at| (format!("k{at}"), "v")).collect();
    let text = pod("blog").selects("disk", &"x".repeat(9 << 20));
    for (pod, limit) in [
        (crowded("blog", 50_000), "50000 terms"),
        (values, "300000 values"),
        (labels, "150000 labels"),
        (text, "8 MiB of text"),
    ] {
        assert_has(world.create(&pod).denied(400, "too-large").message(), limit);
    }
    let daemon_set = workload("DaemonSet", crowded("shop", 50_000));
    world.create(&daemon_set).denied(400, "too-large");
    assert_eq!(world.check(&daemon_set).codes(), ["too-large"]);

    world.create(&crowded("blog", 49_000).gated()).admitted();
    world.create(&crowded("kube-system", 50_000)).untouched();
    assert_has(&world.create(&crowded("trial", 50_000)).admitted().warnings, "enforce mode would deny this");
    world.create(&pod("blog").annotate("skipped", &"x".repeat(9 << 20))).untouched();
}

#[test]
fn an_update_to_a_pod_past_a_limit_passes_unless_it_breaches_isolation() {
    let world = World::with_policy("deny: [never, workloads]", tenants());
    let mut tolerant = pod("blog");
    tolerant["spec"]["tolerations"] = vec![json!({"key": "k"}); 50_000].into();
    for (old, next) in [(crowded("blog", 50_000), 0), (tolerant, 50_000)] {
        let edit = |new: Value| world.send(&update(&old, &new));
        edit(old.clone().label("a", "b")).untouched();
        edit(old.clone().tolerates("gpu")).untouched();
        if next > 0 {
            let mut new = old.clone();
            new["spec"]["tolerations"][7]["tolerationSeconds"] = json!(30);
            edit(new.clone()).untouched();
            new["spec"]["tolerations"][9] = json!({"key": "dedicated", "value": "team-a"});
            assert_has(edit(new).denied(403, "foreign-toleration").message(), "[9]");
        }
        for reaching in ["dedicated=team-a", ""] {
            assert_has(
                edit(old.clone().tolerates(reaching)).denied(403, "foreign-toleration").message(),
                &format!("[{next}]"),
            );
        }
    }
    let old = workload("Deployment", crowded("blog", 50_000));
    world.send(&update(&old, &old.clone().spec(json!({"replicas": 0})))).untouched();
    world.send(&update(&old, &workload("Deployment", pod("blog")))).untouched();
}

#[test]
fn a_stored_pod_past_a_limit_counts_by_its_node_resources_and_labels_alone() {
    let stored = |terms| {
        let mut pod = pod("blog").named("old").label("app", "db").needs("cpu", "7").on("n1");
        pod["spec"]["affinity"]["podAntiAffinity"][REQUIRED] = vec![pod_term("web", HOSTNAME); terms].into();
        pod
    };
    let web = || pod("blog").label("app", "web");
    World::new([node("n1"), stored(1000)]).check(&web()).warned("waits", "pod-anti-affinity");
    // The first is more than berth keeps of all heavy pods, and the second more than it decodes of one.
    for terms in [10_000, 30_000] {
        let world = World::new([node("n1"), namespace("blog"), stored(terms)]);
        world.check(&web()).fits(&["n1"]);
        world.check(&web().needs("cpu", "2")).warned("waits", "resources-in-use");
        world.check(&web().apart(pod_term("db", HOSTNAME))).warned("waits", "pod-anti-affinity");
    }
}

#[test]
fn a_large_cluster_file_means_the_same_in_every_layout() {
    let padded = |at: usize| {
        node(&format!("n{at}")).label("disk", ["ssd", "hdd"][at % 2]).annotate("padding", &"x\n- items:\n".repeat(3000))
    };
    let objects: Vec<_> =
        (0..70).map(padded).chain([namespace("blog"), object("v1", "Service", "web"), node("n0")]).collect();
    let yaml = |value: &Value| serde_saphyr::to_string(value).unwrap();
    let entries = |indent: &str| -> String {
        objects
            .iter()
            .map(|object| format!("{indent}- {}\n", yaml(object).trim_end().replace('\n', &format!("\n{indent}  "))))
            .collect()
    };
    let kubectl = format!("apiVersion: v1\nitems:\n{}kind: List\n", entries(""));
    let aliased = kubectl
        .replacen("- apiVersion: v1", "- apiVersion: &v v1", 1)
        .replace("kind: List", "- {apiVersion: *v, kind: Service}\nkind: List");
    let folder = Folder::new([]);
    let check = |text: &str| {
        assert!(text.len() > 2 << 20);
        folder.write("large", text);
        folder.berth("check -f - -o json --cluster large", pod("blog").selects("disk", "ssd").to_string())
    };
    for text in [
        format!("{:#}", list(objects.clone())),
        objects.iter().map(Value::to_string).collect(),
        objects.iter().map(|object| format!("---\n{}", yaml(object))).collect(),
        format!("apiVersion: v1\nkind: List\nitems:\n{}", entries("  ")),
        kubectl.replace('\n', "\r\n"),
        kubectl.clone(),
        aliased,
    ] {
        assert_eq!(items(&check(&text).exits(0).json()["results"][0]["nodes"]).len(), 34, "{}", &text[..80]);
    }
    let broken = kubectl.replace("kind: List", "- {kind: Node, apiVersion: v1, metadata: {name: [x]}}\nkind: List");
    check(&broken).fails(&format!("large:{}:", kubectl.lines().count()));
    check(&kubectl.replace("kind: List\n", "")).fails("Is the file truncated?");
    check(&list(objects.clone()).to_string()[..2_200_000]).fails("the file is truncated");
}
