//! The pod table: pin, fence, deny, or leave alone.

use crate::support::*;

const MIRROR: &str = "kubernetes.io/config.mirror";

#[test]
fn a_tenant_pod_gets_the_toleration_and_the_affinity_and_then_nothing_more() {
    let world = World::new(tenants());
    let admitted = world.create(&pod("shop"));
    assert_eq!(
        admitted.admitted().object,
        pod("shop").tolerates("dedicated=team-a").requires(&["dedicated In team-a"])
    );
    world.create(&admitted.object).untouched();
    world.create(&pod("blog")).untouched();
}

#[test]
fn every_real_term_is_pinned_and_an_empty_one_stays_empty() {
    let admitted = World::new(tenants())
        .create(&pod("shop").requires(&["zone In a"]).requires(&["metadata.name In a1"]).requires(&[]));
    let pin = "dedicated In team-a";
    assert_eq!(
        terms_of(&admitted.object),
        &json!([term(&["zone In a", pin]), term(&["metadata.name In a1", pin]), {}])
    );
}

#[test]
fn a_term_from_a_later_webhook_is_pinned_on_reinvocation_and_refused_without_it() {
    let world = World::new(tenants());
    let widened = world.create(&pod("shop")).object.requires(&["kubernetes.io/hostname Exists"]);
    world.validate(&review(&widened)).denied(403, "not-pinned");
    let again = world.create(&widened);
    assert_eq!(again.admitted().patch.as_array().unwrap().len(), 1);
    assert_eq!(terms_of(&again.object)[1], term(&["kubernetes.io/hostname Exists", "dedicated In team-a"]));
}

#[test]
fn sidecars_and_fields_of_later_releases_survive() {
    let sidecar = json!({"name": "proxy", "image": "proxy", "restartPolicy": "Always", "futureField": [1]});
    let written = pod("shop")
        .spec(json!({"initContainers": [sidecar], "quantumPolicy": {"spin": "up"}, "affinity": {"futureAffinity": 1}}));
    let admitted = World::new(tenants()).create(&written);
    assert!(admitted.patch.as_array().unwrap().iter().all(|operation| operation["op"] == "add"));
    assert_eq!(admitted.admitted().object, written.tolerates("dedicated=team-a").requires(&["dedicated In team-a"]));
}

#[test]
fn the_patch_applies_whatever_is_null_or_empty() {
    let world = World::new(tenants());
    for affinity in [
        json!(null),
        json!({}),
        json!({"nodeAffinity": null}),
        json!({"nodeAffinity": {}}),
        json!({"nodeAffinity": {REQUIRED: null}}),
    ] {
        for tolerations in [json!(null), json!([])] {
            let mut written = pod("shop");
            (written["spec"]["affinity"], written["spec"]["tolerations"]) = (affinity.clone(), tolerations);
            assert_eq!(terms_of(&world.create(&written).admitted().object), &json!([term(&["dedicated In team-a"])]));
        }
    }
    // These match no node and the API server refuses them. A first term would turn them into valid pods.
    for terms in [json!(null), json!([])] {
        let mut written = pod("shop");
        written["spec"]["affinity"] = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}});
        assert_eq!(terms_of(&world.create(&written).denied(400, "contradiction").object), &terms);
    }
}

#[test]
fn a_broad_toleration_is_fenced_off_guarded_groups_only() {
    let world = World::new(tenants().into_iter().chain([group_node("old", "legacy")]));
    for broad in ["", "dedicated", ":NoSchedule", "dedicated:NoSchedule"] {
        let admitted = world.create(&pod("blog").tolerates(broad));
        assert_eq!(
            terms_of(&admitted.admitted().object),
            &json!([term(&["dedicated DoesNotExist"]), term(&["dedicated In legacy"])]),
            "{broad}"
        );
        world.check(&admitted.object).fits(&["old", "s1"]);
        world.create(&admitted.object).untouched();
        world.validate(&review(&pod("blog").tolerates(broad))).denied(403, "not-fenced");
    }
    world.create(&pod("blog").tolerates(":PreferNoSchedule")).untouched();
    world.create(&pod("blog").tolerates("dedicated=legacy").selects("dedicated", "legacy")).untouched();
    world.check(&pod("shop").tolerates("")).fits(&["a1", "a2"]);
    World::new([group_node("old", "legacy")]).create(&pod("default").tolerates("")).untouched();
}

#[test]
fn naming_another_group_is_denied() {
    let world = World::new(tenants());
    for namespace in ["shop", "blog"] {
        assert_has(
            world.create(&pod(namespace).tolerates("dedicated=team-b")).denied(403, "foreign-toleration").message(),
            "spec.tolerations[0]",
        );
        world.create(&pod(namespace).selects("dedicated", "team-b")).denied(403, "foreign-selector");
        world.create(&pod(namespace).requires(&["dedicated In team-b"])).denied(403, "foreign-selector");
    }
    world.check(&pod("shop").requires(&["dedicated In team-a,team-b"])).fits(&["a1", "a2"]);
}

#[test]
fn a_node_that_is_missing_and_one_that_is_closed_get_the_same_answer() {
    let world = World::new(tenants());
    let answer = |node| world.create(&pod("blog").on(node)).denied(403, "foreign-node").message().replace(node, "NODE");
    assert_eq!(answer("b1"), answer("nowhere"));
    for (namespace, node, allowed) in [
        ("shop", "a1", true),
        ("shop", "b1", false),
        ("shop", "s1", false),
        ("blog", "s1", true),
        ("blog", "a1", false),
    ] {
        for admission in [world.create(&pod(namespace).on(node)), world.create(&binding(namespace, "web", node))] {
            if allowed {
                admission.admitted()
            } else {
                admission.denied(403, "foreign-node")
            };
        }
    }
}

#[test]
fn nothing_that_an_author_writes_lifts_isolation() {
    let forged = pod("blog")
        .on("a1")
        .annotate(MIRROR, "x")
        .annotate("berth.dev/allow-pending", "true")
        .label("berth.dev/mode", "audit")
        .label("dedicated", "team-a")
        .owned_by("DaemonSet", "agent")
        .spec(json!({"priorityClassName": "system-node-critical", "schedulerName": "other"}));
    let world = World::new(tenants());
    world.create(&forged).denied(403, "foreign-node");
    world
        .send(&review(&forged.clone().within("kube-system")).with(json!({"request": {"namespace": "blog"}})))
        .denied(403, "foreign-node");

    let from = |name: &str, group: &str| {
        world.send(&review(&forged).with(json!({"request": {"userInfo": {"username": name, "groups": [group]}}})))
    };
    from("system:node:a1", "system:nodes").untouched();
    from("system:node:s1", "system:nodes").denied(403, "foreign-node");
    from("system:node:a1", "developers").denied(403, "foreign-node");
    world.create(&forged.within("kube-system").tolerates("dedicated=team-b")).untouched();
}

#[test]
fn an_update_is_denied_only_if_a_new_toleration_opens_a_group() {
    let world = World::new(tenants());
    let change = |old: &Value, new: Value| world.send(&update(old, &new));
    let shared = pod("blog").on("s1");
    for opening in ["dedicated=team-a", "dedicated", ""] {
        change(&shared, shared.clone().tolerates(opening)).denied(403, "foreign-toleration");
    }
    change(&shared, shared.clone().tolerates("gpu")).untouched();

    let pinned = world.create(&pod("shop")).object;
    change(&pinned, pinned.clone().tolerates("")).untouched();
    change(&pinned, pinned.clone().tolerates("dedicated=team-b")).denied(403, "foreign-toleration");
    change(&pinned.clone().on("b1"), pinned.clone().on("b1").tolerates("")).denied(403, "foreign-toleration");

    let older = || pod("shop").on("b1");
    change(
        &older().tolerates_for("dedicated=team-b:NoExecute", 60),
        older().tolerates_for("dedicated=team-b:NoExecute", 5),
    )
    .untouched();
    change(&older().with(json!({"metadata": {"finalizers": ["example.com/x"]}})), older()).untouched();
}

#[test]
fn a_gated_pod_is_admitted_and_still_pinned() {
    let world = World::new([group_node("a1", "team-a").taint("queue=batch:NoSchedule"), tenant("shop", "team-a")]);
    let admitted = world.create(&pod("shop").gated());
    assert_eq!(terms_of(&admitted.admitted().object), &json!([term(&["dedicated In team-a"])]));
    assert_has(&admitted.warnings, "queue=batch");
    world.send(&update(&admitted.object, &admitted.object.clone().tolerates("queue=batch"))).untouched();
}

#[test]
fn a_guest_opts_in_by_its_own_toleration() {
    let world = World::with_policy("groups: {team-a: {guests: [blog, search]}}", tenants());
    world.check(&pod("blog")).fits(&["s1"]);
    world.check(&pod("blog").tolerates("dedicated=team-a")).fits(&["a1", "a2", "s1"]);
    world.check(&pod("blog").tolerates("")).fits(&["a1", "a2", "s1"]);
    world.check(&pod("search")).fits(&["b1"]);
    world.check(&pod("search").tolerates("dedicated=team-a")).fits(&["a1", "a2", "b1"]);
    world.create(&binding("search", "web", "a1")).admitted();
    world.create(&pod("blog").tolerates("dedicated=team-b")).denied(403, "foreign-toleration");
    world.create(&pod("default").tolerates("dedicated=team-a")).denied(403, "foreign-toleration");
}

#[test]
fn preferred_placement_spills_onto_shared_nodes_only() {
    let world = World::with_policy("groups: {team-a: {placement: preferred}}", tenants());
    let admitted = world.create(&pod("shop"));
    assert_eq!(
        admitted.object["spec"]["affinity"],
        json!({"nodeAffinity": {PREFERRED: [{"weight": 100, "preference": term(&["dedicated In team-a"])}]}})
    );
    world.create(&admitted.object).untouched();
    world.check(&pod("shop").tolerates("")).fits(&["a1", "a2", "s1"]);
    world.create(&pod("shop").on("s1")).admitted();
    world.create(&pod("shop").on("b1")).denied(403, "foreign-node");
}

#[test]
fn the_key_the_default_group_and_extra_tolerations_come_from_the_policy() {
    let key = "node-restriction.kubernetes.io/tenant";
    let policy = format!(
        "{{key: {key}, defaultGroup: commons, groups: {{commons: {{tolerations: [{{key: spot, operator: Exists}}]}}}}}}"
    );
    let commons =
        node("c1").label(key, "commons").taint(&format!("{key}=commons:NoExecute")).taint("spot=true:NoSchedule");
    let world = World::with_policy(&policy, tenants().into_iter().chain([commons]));
    world.check(&pod("shop")).fits(&["c1"]);
    world.check(&pod("kube-system")).fits(&["s1"]);
}

#[test]
fn warn_and_audit_change_and_deny_nothing_but_say_what_enforce_would_do() {
    let with_mode = |mode: &str| {
        tenants().into_iter().chain([tenant("shop", "team-a").label("berth.dev/mode", mode)]).collect::<Vec<_>>()
    };
    let intruder = pod("shop").tolerates("dedicated=team-b");
    for (world, warns) in [
        (World::with_policy("mode: warn", tenants()), true),
        (World::new(with_mode("warn")), true),
        (World::with_policy("mode: audit", tenants()), false),
        (World::new(with_mode("audit")), false),
    ] {
        let plain = world.create(&pod("shop"));
        assert_eq!(
            (&plain.admitted().patch, plain.warnings.contains("would pin it to dedicated=team-a")),
            (&json!([]), warns)
        );
        assert_eq!(
            plain.response["auditAnnotations"].get("would-deny"),
            None,
            "a pod that enforce would pin is no breach"
        );
        let breach = world.create(&intruder);
        assert_eq!(
            (breach.admitted().warnings.contains("would deny this: spec.tolerations[0]"), breach.warnings.is_empty()),
            (warns, !warns)
        );
        assert_has(breach.response["auditAnnotations"]["would-deny"].as_str().unwrap(), "dedicated=team-b");
    }
    World::with_policy("mode: audit", with_mode("enforce")).create(&intruder).denied(403, "foreign-toleration");
    World::new(with_mode("off")).create(&intruder).denied(403, "foreign-toleration");
}

#[test]
fn a_fence_too_large_to_store_is_refused_rather_than_built() {
    let world = World::new((0..300).map(|at| group_node(&format!("n{at}"), &format!("g{at}"))).chain(tenants()));
    let sprawling = (0..1000).fold(pod("default").tolerates(""), |pod, _| pod.requires(&["a DoesNotExist"]));
    assert_eq!(world.create(&sprawling).denied(403, "too-many-terms").patch, json!([]));
}

#[test]
fn a_policy_toleration_of_a_group_that_has_come_to_be_guarded_is_not_added() {
    let world = World::with_policy(
        "groups: {team-a: {placement: preferred, tolerations: [{key: dedicated, value: team-b}]}}",
        tenants(),
    );
    world.check(&pod("shop")).fits(&["a1", "a2", "s1"]);
}
