//! Seeded properties, held against a plain node-by-node matcher that shares no code with berth.

use crate::support::random::{GROUPS, NAMESPACES, Random, TEMPORARY_TAINTS};
use crate::support::world::response;
use crate::support::*;

fn passes(requirement: &Value, value: &Value) -> bool {
    let number = |value: &Value| value.as_str()?.parse::<i64>().ok();
    let compared = number(value).zip(number(&requirement["values"][0]));
    match requirement["operator"].as_str().unwrap() {
        "In" => items(&requirement["values"]).contains(value),
        "NotIn" => !items(&requirement["values"]).contains(value),
        "Exists" => !value.is_null(),
        "DoesNotExist" => value.is_null(),
        "Gt" => compared.is_some_and(|(value, bound)| value > bound),
        _ => compared.is_some_and(|(value, bound)| value < bound),
    }
}

fn selects(pod: &Value, node: &Value) -> bool {
    let (labels, name) = (&node["metadata"]["labels"], &node["metadata"]["name"]);
    let matches = |term: &Value| {
        let (expressions, fields) = (items(&term["matchExpressions"]), items(&term["matchFields"]));
        expressions.len() + fields.len() > 0
            && expressions.iter().all(|requirement| passes(requirement, &labels[requirement["key"].as_str().unwrap()]))
            && fields.iter().all(|requirement| passes(requirement, name))
    };
    pod["spec"]["nodeSelector"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && (terms_of(pod).is_null() || items(terms_of(pod)).iter().any(matches))
}

fn tolerates(pod: &Value, taint: &Value) -> bool {
    let fits = |toleration: &Value, field: &str| toleration[field].is_null() || toleration[field] == taint[field];
    let lifts =
        |t: &Value| fits(t, "key") && fits(t, "effect") && (t["operator"] == "Exists" || t["value"] == taint["value"]);
    taint["effect"] == "PreferNoSchedule" || items(&pod["spec"]["tolerations"]).iter().any(lifts)
}

/// Whether the scheduler could put the pod on the node, now or once its temporary conditions have lifted.
pub fn could_run(pod: &Value, node: &Value, now: bool) -> bool {
    let temporary = TEMPORARY_TAINTS.map(taint);
    let cordon = taint("node.kubernetes.io/unschedulable:NoSchedule");
    let taints = items(&node["spec"]["taints"]).iter().filter(|taint| now || !temporary.contains(taint));
    selects(pod, node)
        && taints
            .chain((now && node["spec"]["unschedulable"] == true).then_some(&cordon))
            .all(|taint| tolerates(pod, taint))
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

#[test]
fn the_index_agrees_with_a_plain_matcher() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..40 {
        let mut random = Random::new(seed);
        // The larger clusters have values on enough nodes to be held as bitsets, and span several words.
        let nodes: Vec<_> = (0..random.pick(&[1, 3, 8, 70, 200])).map(|at| random.node(at)).collect();
        let world = World::new(nodes.clone());
        for pod in (0..50).map(|_| random.simple_pod("p")) {
            let mut fitting: Vec<_> = nodes.iter().filter(|node| could_run(&pod, node, true)).map(name).collect();
            fitting.sort_unstable();
            let waits = nodes.iter().any(|node| could_run(&pod, node, false));
            let verdict = if !fitting.is_empty() {
                "fits"
            } else if waits {
                "waits"
            } else {
                "never"
            };
            let checked = world.check(&pod);
            assert_eq!(
                (checked.verdict(), checked.nodes(), checked.allowed()),
                (verdict, fitting, waits),
                "seed {seed}: {pod}"
            );
            seen.insert(verdict);
        }
    }
    assert_eq!(seen.len(), 3);
}

/// Whether a list has a namespace, by its name or by a pattern that ends in `*`.
fn lists(patterns: &Value, namespace: &str) -> bool {
    strings(patterns)
        .iter()
        .any(|each| *each == namespace || each.strip_suffix('*').is_some_and(|start| namespace.starts_with(start)))
}

/// Random groups, guests and placements, on nodes that are each properly dedicated or shared.
pub struct Tenancy {
    world: World,
    pub nodes: Vec<Value>,
    pub namespaces: Vec<Value>,
    pub policy: Value,
}

impl Tenancy {
    pub fn draw(random: &mut Random) -> Self {
        let nodes: Vec<_> = (0..12)
            .map(|at| {
                let mut node = random.node(at);
                let others = items(&node["spec"]["taints"]).iter().filter(|taint| taint["key"] != "dedicated");
                let own = node["metadata"]["labels"]["dedicated"]
                    .as_str()
                    .map(|group| taint(&format!("dedicated={group}:{}", random.pick(&["NoSchedule", "NoExecute"]))));
                node["spec"]["taints"] = others.cloned().chain(own).collect();
                node
            })
            .collect();
        let namespaces = NAMESPACES
            .map(|name| {
                random.maybe(55, namespace(name), |random, ns| ns.label("dedicated", random.pick(&GROUPS[..2])))
            })
            .to_vec();
        let mut policy = json!({"groups": {}, "hardwareTolerations": random.chance(30), "defaultGroup": random.chance(15).then_some("team-b")});
        for group in &GROUPS[..2] {
            policy = random.maybe(60, policy, |random, policy| {
                let guests: Vec<_> = NAMESPACES.into_iter().filter(|_| random.chance(25)).collect();
                let tolerations: Vec<_> = random
                    .chance(25)
                    .then(|| toleration(random.pick(&["special", "", "dedicated"])))
                    .into_iter()
                    .collect();
                let placement = random.pick(&["required", "required", "preferred"]);
                policy.with(
                    json!({"groups": {*group: {"guests": guests, "placement": placement, "tolerations": tolerations}}}),
                )
            });
        }
        Self {
            world: World::with_policy(&policy.to_string(), nodes.iter().chain(&namespaces).cloned()),
            nodes,
            namespaces,
            policy,
        }
    }

    /// Groups by labels and taints of their own, which may overlap. Each node has the taints of all that claim it.
    fn draw_adopted(random: &mut Random) -> Self {
        let mut policy = json!({"groups": {}, "guests": random.chance(25).then(|| [random.pick(&["blog", "s*"])])});
        for group in GROUPS {
            let nodes = [
                json!(null),
                json!({"key": "disk", "values": ["ssd", "hdd"]}),
                json!({"key": "disk", "values": ["hdd"]}),
                json!({"key": ZONE, "values": ["z1"]}),
            ];
            let taints = [
                json!(null),
                json!({"key": "special", "value": "true"}),
                json!({"key": "special", "value": ""}),
                json!({"value": "team-a"}),
            ];
            let members = [
                json!(null),
                json!({"names": ["sh*"]}),
                json!({"names": ["shop"]}),
                json!({"labels": {"env": "prod"}}),
            ];
            let [nodes, taint, namespaces] =
                [nodes, taints, members].map(|choices| choices[random.0.usize(0..4)].clone());
            let guests = random.chance(35).then(|| [random.pick(&["blog", "s*", "*"])]);
            let placement = random.pick(&["required", "required", "preferred"]);
            policy["groups"][group] = json!({"nodes": nodes, "taint": taint, "namespaces": namespaces, "guests": guests, "placement": placement});
        }
        let namespaces = NAMESPACES.map(|name| {
            let namespace = random.maybe(30, namespace(name), |random, ns| ns.label("dedicated", random.pick(&GROUPS)));
            random.maybe(40, namespace, |_, ns| ns.label("env", "prod"))
        });
        let mut drawn = Self { world: World::new([]), nodes: Vec::new(), namespaces: namespaces.to_vec(), policy };
        for at in 0..12 {
            let mut node = random.node(at);
            let taint_of = |group: &String| {
                let own = &drawn.policy["groups"][group]["taint"];
                let (key, value) = (own["key"].as_str().unwrap_or("dedicated"), own["value"].as_str().unwrap_or(group));
                taint(&format!("{key}{}{value}:NoSchedule", if value.is_empty() { "" } else { "=" }))
            };
            node["spec"]["taints"] = drawn.groups_of(&node).iter().map(taint_of).collect();
            drawn.nodes.push(node);
        }
        drawn.world =
            World::with_policy(&drawn.policy.to_string(), drawn.nodes.iter().chain(&drawn.namespaces).cloned());
        drawn
    }

    /// Plain groups for an even seed, and adopted ones for an odd one.
    fn of_either_kind(seed: u64, random: &mut Random) -> Self {
        if seed.is_multiple_of(2) { Self::draw(random) } else { Self::draw_adopted(random) }
    }

    fn guarded(&self) -> std::collections::BTreeSet<String> {
        let labels = self
            .namespaces
            .iter()
            .map(|ns| &ns["metadata"]["labels"]["dedicated"])
            .chain([&self.policy["defaultGroup"]]);
        let named = self.policy["groups"].as_object().unwrap().keys().cloned();
        named.chain(labels.filter_map(Value::as_str).map(str::to_owned)).collect()
    }

    fn groups_of(&self, node: &Value) -> Vec<String> {
        let has_its_label = |group: &String| {
            let nodes = &self.policy["groups"][group]["nodes"];
            let value = &node["metadata"]["labels"][nodes["key"].as_str().unwrap_or("dedicated")];
            if nodes.is_null() { value == group } else { items(&nodes["values"]).contains(value) }
        };
        self.guarded().into_iter().filter(has_its_label).collect()
    }

    fn home_of(&self, namespace: &str) -> Option<String> {
        let labels = &self.namespaces.iter().find(|ns| name(ns) == namespace).unwrap()["metadata"]["labels"];
        let first = |claims: &dyn Fn(&Value) -> bool| {
            self.guarded().into_iter().find(|group| claims(&self.policy["groups"][group]["namespaces"]))
        };
        let text = |value: &Value| value.as_str().map(str::to_owned);
        text(&labels["dedicated"])
            .or_else(|| first(&|members| strings(&members["names"]).contains(&namespace)))
            .or_else(|| first(&|members| lists(&members["names"], namespace)))
            .or_else(|| first(&|members| !members["labels"].is_null() && labels["env"] == "prod"))
            .or_else(|| text(&self.policy["defaultGroup"]))
    }

    fn may_use(&self, pod: &Value, node: &Value) -> bool {
        let namespace = pod["metadata"]["namespace"].as_str().unwrap();
        let own = self.home_of(namespace);
        let is_welcome = |group: &String| {
            own.as_ref() == Some(group)
                || lists(&self.policy["guests"], namespace)
                || lists(&self.policy["groups"][group]["guests"], namespace)
        };
        match self.groups_of(node).as_slice() {
            [] => own.is_none_or(|group| self.policy["groups"][&group]["placement"] == "preferred"),
            groups => groups.iter().all(is_welcome),
        }
    }

    #[track_caller]
    fn assert_confined(&self, pod: &Value) {
        for node in &self.nodes {
            let reachable = pod["spec"]["nodeName"]
                .as_str()
                .map_or_else(|| could_run(pod, node, false), |bound| bound == name(node));
            assert!(
                !reachable || self.may_use(pod, node),
                "{pod}\ncan reach {node}\nunder {} and {:?}",
                self.policy,
                self.namespaces
            );
        }
    }
}

#[test]
fn every_node_that_an_admitted_pod_can_reach_is_one_that_its_namespace_may_use() {
    let (mut admitted, mut refused) = (0, 0);
    for seed in 0..240 {
        let mut random = Random::new(seed);
        let tenancy = Tenancy::of_either_kind(seed, &mut random);
        for _ in 0..25 {
            let node = &tenancy.nodes[random.0.usize(0..12)];
            let pod = random.simple_pod("p").annotate("berth.dev/allow-pending", "true");
            let pod = random.maybe(15, pod, |_, pod| pod.on(name(node)));
            let bound = tenancy.world.create(&binding(pod["metadata"]["namespace"].as_str().unwrap(), "p", name(node)));
            assert_eq!(bound.allowed(), tenancy.may_use(&pod, node), "seed {seed}");

            // The validator alone must hold the line too, in case the mutator never ran.
            for created in [tenancy.world.create(&pod), tenancy.world.validate(&review(&pod))] {
                if !created.allowed() {
                    refused += 1;
                    continue;
                }
                admitted += 1;
                tenancy.assert_confined(&created.object);
                let edited = created.object.clone().tolerates(&random.toleration());
                if tenancy.world.send(&update(&created.object, &edited)).allowed() {
                    tenancy.assert_confined(&edited);
                }
            }
        }
    }
    assert!(admitted > 1000 && refused > 1000, "{admitted} admitted, {refused} refused");
}

#[test]
fn only_an_agents_own_pods_reach_further_and_they_reach_all_that_they_tolerate() {
    let (mut of_agents, mut of_others) = (0, 0);
    for seed in 0..120 {
        let mut random = Random::new(seed);
        let mut tenancy = Tenancy::of_either_kind(seed, &mut random);
        tenancy.policy["agents"] = json!(["blog/logs", "s*/csi-*"]);
        tenancy.world =
            World::with_policy(&tenancy.policy.to_string(), tenancy.nodes.iter().chain(&tenancy.namespaces).cloned());
        for _ in 0..25 {
            let (kind, owner) =
                (random.pick(&["DaemonSet", "DaemonSet", "ReplicaSet"]), random.pick(&["logs", "csi-a"]));
            let user = random.pick(&[DAEMON_SET_CONTROLLER, "system:kube-controller-manager", "dev"]);
            let pod = random.simple_pod("p").annotate("berth.dev/allow-pending", "true").owned_by(kind, owner);
            let is_listed = (pod["metadata"]["namespace"] == "blog") == (owner == "logs");
            let sent = review_by(user, &pod);
            for created in [tenancy.world.send(&sent), tenancy.world.validate(&sent)] {
                if is_listed && kind == "DaemonSet" && user != "dev" {
                    assert_eq!(created.admitted().patch, json!([]), "seed {seed}: {pod}");
                    of_agents += 1;
                } else if created.allowed() {
                    tenancy.assert_confined(&created.object);
                    let edited = created.object.clone().tolerates(&random.toleration());
                    if tenancy.world.send(&update(&created.object, &edited)).allowed() {
                        tenancy.assert_confined(&edited);
                    }
                    of_others += 1;
                }
            }
        }
    }
    assert!(of_agents > 500 && of_others > 500, "{of_agents} of agents, {of_others} of others");
}

#[test]
fn patching_is_idempotent_and_takes_away_only_the_nodes_that_are_not_the_namespaces() {
    for seed in 0..240 {
        let mut random = Random::new(seed);
        let tenancy = Tenancy::of_either_kind(seed, &mut random);
        for pod in (0..15).map(|_| random.pod("p")) {
            let first = tenancy.world.create(&pod);
            assert_eq!(tenancy.world.create(&first.object).patch, json!([]), "seed {seed}: {pod}");
            assert!(
                !matches!(first.response["auditAnnotations"]["code"].as_str(), Some("not-pinned" | "not-fenced")),
                "seed {seed}: {pod}"
            );
            for node in &tenancy.nodes {
                assert!(selects(&pod, node) || !selects(&first.object, node), "seed {seed}: widened {pod}");
                let was_open = could_run(&pod, node, false) && tenancy.may_use(&pod, node);
                assert!(!was_open || could_run(&first.object, node, false), "seed {seed}: {pod} lost {node}");
            }
        }
    }
}

#[test]
fn every_refusal_has_a_fix_and_every_fix_works() {
    let mut tried = 0;
    for seed in 0..100 {
        let mut random = Random::new(seed);
        let Tenancy { world, .. } = Tenancy::draw(&mut random);
        for pod in (0..20).map(|_| random.pod("p")) {
            let checked = world.check(&pod);
            let plain = world.check(&objects::pod(pod["metadata"]["namespace"].as_str().unwrap())).text();
            let has_nodes = !plain.contains(" 0 nodes)");
            let fixes = items(&checked.0["fixes"]);
            let is_mendable = checked.verdict() == "never" && !checked.codes()[0].starts_with("foreign") && has_nodes;
            // No fix sends a pod to hardware that it did not ask for.
            let is_mendable = is_mendable && !(checked.text() + &plain).contains("taint nvidia.com/gpu");
            assert!(!is_mendable || !fixes.is_empty(), "seed {seed}: no fix for {pod}\n{}", checked.text());
            for fix in fixes {
                let fixed = world.check(&patched(&pod, &fix["patch"]));
                assert!(fixed.allowed() && fixed.verdict() != "never", "seed {seed}: {pod}\n{fix}\n{}", fixed.text());
                let promise = format!("and {} node", fixed.nodes().len());
                assert!(
                    fixed.verdict() != "fits" || fix["description"].as_str().unwrap().contains(&promise),
                    "seed {seed}: {fix}"
                );
                tried += 1;
            }
        }
    }
    assert!(tried > 500, "{tried}");
}

/// Replaces one value somewhere in the tree with one of another type or an extreme size.
fn garble(random: &mut Random, value: &mut Value) {
    let children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = random.0.choice(children).filter(|_| random.chance(92)) {
        return garble(random, child);
    }
    let odd = json!([null, true, -1, i64::MAX, i64::MIN, 1e300, "", "9999999999Ei", "-1", "é\n\u{0}/~", "100%", [], [null], [[]], {}, {"": {}}]);
    *value = odd[random.0.usize(0..16)].clone();
}

fn damage(random: &mut Random, text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..random.0.usize(1..4) {
        let at = random.0.usize(0..=bytes.len());
        match random.0.u8(0..4) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..(at + 3).min(bytes.len()))),
            _ => drop(
                bytes.splice(
                    at..at,
                    random
                        .pick(&[
                            "\"", "{", "]", ": ", "\n", "\n  - ", "&a ", "*a", "<<: ", "é", "\\", "!!int ", "---\n",
                            "\t", "\r",
                        ])
                        .bytes(),
                ),
            ),
        }
    }
    bytes
}

#[test]
fn no_review_or_manifest_panics_and_one_with_a_uid_is_answered() {
    let mut random = Random::new(7);
    let bound_pods: Vec<_> = (0..20).map(|at| random.bound_pod(at, 8)).collect();
    let nodes = (0..8).map(|at| random.node(at)).collect::<Vec<_>>();
    let world = World::with_policy(
        "{hardwareTolerations: true, pools: [{name: p, taints: [{key: p, effect: NoExecute}]}]}",
        [tenants(), nodes, bound_pods].concat(),
    );
    for _ in 0..3000 {
        let object = random.pod("p");
        let object = random.maybe(30, object, |random, pod| {
            workload(random.pick(&["Deployment", "DaemonSet", "CronJob"]), pod)
                .spec(json!({"replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": "25%"}}}))
        });
        let mut sent = if random.chance(25) { update(&object, &object) } else { review(&object) };
        let part = if random.chance(85) { "/request/object/spec" } else { "" };
        garble(&mut random, sent.pointer_mut(part).unwrap());
        let body = sent.to_string();
        for answer in [world.0.mutate(body.as_bytes()), world.0.validate(body.as_bytes())] {
            if sent["request"]["uid"] == "7c1e" && sent["kind"] == "AdmissionReview" && sent["apiVersion"].is_string() {
                assert_eq!(response(&answer.unwrap())["uid"], "7c1e", "{body}");
            }
        }
        let _ = world.0.validate(&damage(&mut random, &body));
        let _ = world.0.check(&sent["request"]["object"].to_string());
    }
}

#[test]
fn no_policy_or_yaml_panics_and_every_error_names_its_file() {
    let mut random = Random::new(11);
    let (policy, manifests) = (include_str!("../../examples/policy.yaml"), include_str!("../../examples/cluster.yaml"));
    let mut refused = 0;
    for _ in 0..1500 {
        let mut tree = json!({"key": "k", "deny": ["never"], "groups": {"a": {"guests": ["b"], "tolerations": [toleration("k=v")]}}, "pools": [{"name": "p", "labels": {"a": "b"}}]});
        garble(&mut random, &mut tree);
        let [policy, cluster] =
            [policy, manifests].map(|text| String::from_utf8_lossy(&damage(&mut random, text)).into_owned());
        for (cluster, policy, file) in [
            ("kind: List\napiVersion: v1", policy, "policy"),
            ("kind: List\napiVersion: v1", tree.to_string(), "policy"),
            (&cluster, "{}".to_owned(), "cluster"),
        ] {
            if let Err(error) = berth::Offline::new(cluster, Some(&policy)) {
                assert!(error.to_string().starts_with(file), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 2000, "{refused}");
}

#[test]
fn a_template_that_was_patched_for_other_groups_becomes_what_its_author_would_get_today() {
    for seed in 0..120 {
        let mut random = Random::new(seed);
        let [then, now] = [seed, seed / 2].map(|kind| Tenancy::of_either_kind(kind, &mut random));
        for written in (0..8).map(|_| workload("DaemonSet", random.simple_pod("agent"))) {
            let stored = then.world.create(&written).object;
            let mut restarted = stored.clone();
            restarted["spec"]["template"]["metadata"]["annotations"]["restartedAt"] = json!("now");
            let renewed = now.world.send(&update(&stored, &restarted)).object;
            let fresh = now.world.create(&written).object;
            let reach = |daemon_set: &Value| {
                let template = &daemon_set["spec"]["template"];
                now.nodes.iter().filter(|node| could_run(template, node, false)).map(name).collect::<Vec<_>>()
            };
            assert_eq!(reach(&renewed), reach(&fresh), "seed {seed}: {stored}\nbecame {renewed}\nand not {fresh}");
            assert_eq!(now.world.create(&renewed).patch, json!([]), "seed {seed}: {renewed}");
        }
    }
}
