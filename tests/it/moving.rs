//! When the groups change: DaemonSets' templates, and what `dedicate --move` and `repair` plan.

use crate::support::command::Folder;
use crate::support::*;

const RECORD: &str = "/spec/template/metadata/annotations/berth.dev~1added";

fn agent(pod: Value) -> Value {
    workload("DaemonSet", pod.named("agent"))
}

/// As berth 0.1.0 patched a tenant's.
fn pinned_without_a_record(namespace: &str, group: &str) -> Value {
    agent(
        pod(namespace)
            .tolerates("spot")
            .tolerates(&format!("dedicated={group}"))
            .requires(&["disk DoesNotExist", &format!("dedicated In {group}")]),
    )
}

fn restart(world: &World, stored: &Value) -> Value {
    let restarted = stored.clone().spec(json!({"template": {"metadata": {"annotations": {"restartedAt": "now"}}}}));
    let sent = world.send(&update(stored, &restarted));
    sent.admitted().object.clone()
}

fn spec(daemon_set: &Value) -> &Value {
    &daemon_set["spec"]["template"]["spec"]
}

fn with(more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    tenants().into_iter().chain([tenant("stays", "team-a")]).chain(more).collect()
}

#[test]
fn the_record_is_a_fixed_digest_of_each_addition() {
    let stored = World::new(tenants()).create(&agent(pod("shop"))).object;
    assert_eq!(stored.pointer(RECORD).unwrap(), "034f4775,c2ebcd59");
}

#[test]
fn a_recorded_pin_is_replaced() {
    let written = agent(pod("shop").tolerates("spot").requires(&["disk DoesNotExist"]));
    let stored = World::new(tenants()).create(&written).object;
    assert_eq!(spec(&restart(&World::new(tenants()), &stored)), spec(&stored));
    for (policy, cluster) in [
        ("{}", with([tenant("shop", "team-b")])),
        ("{}", [tenants(), vec![tenant("shop", "team-b")]].concat()),
        ("{}", with([namespace("shop")])),
        ("{}", vec![node("s1"), namespace("shop")]),
        ("groups: {team-a: {placement: preferred}}", tenants()),
        ("groups: {team-a: {nodes: {key: pool}, taint: {key: team}}}", tenants()),
    ] {
        let world = World::with_policy(policy, cluster);
        assert_eq!(spec(&restart(&world, &stored)), spec(&world.create(&written).object), "{policy}");
    }
}

/// As berth 0.2.0 stored a shared namespace's, among [`tenants`].
fn fenced_by_name() -> Value {
    agent(pod("blog").tolerates("").requires(&["disk DoesNotExist", "dedicated NotIn team-a,team-b"]))
        .spec(json!({"template": {"metadata": {"annotations": {"berth.dev/added": "a78fd73e"}}}}))
}

#[test]
fn a_recorded_fence_of_either_form_is_replaced() {
    let written = agent(pod("blog").tolerates("").requires(&["disk DoesNotExist"]));
    for stored in [World::new(tenants()).create(&written).object, fenced_by_name()] {
        for (policy, more) in [
            ("groups: {team-a: {guests: [blog]}}", None),
            ("guests: [blog]", None),
            ("groups: {team-c: {}}", None),
            ("{}", Some(tenant("blog", "team-b"))),
        ] {
            let world = World::with_policy(policy, with(more));
            assert_eq!(spec(&restart(&world, &stored)), spec(&world.create(&written).object), "{policy}");
        }
    }
}

#[test]
fn a_fence_is_told_from_the_same_requirement_in_another_of_the_authors_terms() {
    let written =
        agent(pod("blog").tolerates("").requires(&["dedicated DoesNotExist"]).requires(&["disk DoesNotExist"]));
    let (stored, moved) = (World::new(tenants()).create(&written).object, World::new(with([tenant("blog", "team-b")])));
    assert_eq!(spec(&restart(&moved, &stored)), spec(&moved.create(&written).object));
}

#[test]
fn a_sync_restarts_no_pod_for_a_fence_that_still_does_its_work() {
    let written = agent(pod("blog").tolerates("").requires(&["disk DoesNotExist"]));
    let beside_a_pool = World::new(with([group_node("g1", "gpu")])).create(&written).object;
    let newer = written.clone().spec(json!({"template": {"spec": {"hostPID": true}}}));
    let (unlabelled, in_the_pool) =
        (term(&["disk DoesNotExist", "dedicated DoesNotExist"]), term(&["disk DoesNotExist", "dedicated In gpu"]));
    // The pool is at zero now, and may come back.
    for (stored, once_restarted) in
        [(fenced_by_name(), json!([unlabelled])), (beside_a_pool, json!([unlabelled, in_the_pool]))]
    {
        World::new(tenants()).send(&update(&stored, &stored)).untouched();
        assert_eq!(World::new(tenants()).send(&update(&stored, &written)).object, stored);
        let renewed = World::new(tenants()).send(&update(&stored, &newer)).object;
        assert_eq!(terms_of(&renewed["spec"]["template"]), &once_restarted);
    }
}

#[test]
fn an_author_who_narrows_the_terms_to_half_of_the_fence_gets_just_that() {
    let world = World::new(with([group_node("g1", "gpu")]));
    let stored = world.create(&agent(pod("blog").tolerates(""))).object;
    for half in ["dedicated In gpu", "dedicated DoesNotExist"] {
        let mut narrowed = stored.clone();
        narrowed["spec"]["template"]["spec"]["affinity"] = pod("blog").requires(&[half])["spec"]["affinity"].clone();
        let updated = world.send(&update(&stored, &narrowed)).object;
        assert_eq!([spec(&updated), spec(&restart(&world, &updated))], [spec(&narrowed); 2]);
    }
}

#[test]
fn a_rollback_and_an_added_term_leave_what_berth_added_berths() {
    let (written, released) = (agent(pod("shop")), World::new(with([namespace("shop")])));
    let pinned = World::new(tenants()).create(&written).object;
    let rolled_back = released.send(&update(&restart(&released, &pinned), &pinned)).object;
    assert_eq!(spec(&rolled_back), spec(&written));

    let in_one = pod("blog").tolerates("").requires(&["disk In ssd"]);
    let (world, moved) = (World::new(tenants()), World::new(with([tenant("blog", "team-b")])));
    let stored = world.create(&agent(in_one.clone())).object;
    let terms = ["spec", "template", "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"];
    let edited = world.send(&update(&stored, &stored.clone().push(&terms, term(&["disk In hdd"])))).object;
    assert_eq!(spec(&restart(&moved, &edited)), spec(&moved.create(&agent(in_one.requires(&["disk In hdd"]))).object));
}

#[test]
fn a_sync_restarts_no_pod_for_a_record_alone_while_the_template_breaches_nothing() {
    let recorded = json!({"template": {"metadata": {"annotations": {"berth.dev/added": "none"}}}});
    let stored = agent(pod("blog").tolerates("dedicated=gpu").requires(&["dedicated In gpu"])).spec(recorded);
    World::new(with([group_node("g1", "gpu")])).send(&update(&stored, &stored)).untouched();
}

#[test]
fn any_update_withdraws_the_record_of_a_template_that_has_come_to_breach_isolation() {
    let written = agent(pod("blog").tolerates("dedicated=team-a"));
    let stored = World::with_policy("groups: {team-a: {guests: [blog]}}", tenants()).create(&written).object;
    assert_eq!(stored.pointer(RECORD).unwrap(), "none");
    for sent in [&stored, &written] {
        assert_eq!(World::new(tenants()).send(&update(&stored, sent)).object.pointer(RECORD).unwrap(), "recheck");
    }
}

#[test]
fn any_update_mends_an_outdated_template_unless_it_is_being_deleted() {
    let (world, written) = (World::new(with([group_node("g1", "gpu")])), agent(pod("shop").tolerates("spot")));
    let whole = world.create(&written).object;
    let mut without_its_toleration = whole.clone();
    without_its_toleration["spec"]["template"]["spec"]["tolerations"] = json!([toleration("spot")]);
    for stored in [without_its_toleration, written] {
        assert_eq!(world.send(&update(&stored, &stored)).object, whole);
        let deleted = stored.with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
        world.send(&update(&deleted, &deleted)).untouched();
    }
    let missing_a_pool = World::new(tenants()).create(&agent(pod("blog").tolerates(""))).object;
    let mended = world.send(&update(&missing_a_pool, &missing_a_pool)).object;
    assert_eq!(terms_of(&mended["spec"]["template"])[1], term(&["dedicated In gpu"]));
}

#[test]
fn admission_takes_nothing_from_a_template_with_no_record_and_repair_previews_it() {
    let (stored, cluster) = (pinned_without_a_record("shop", "team-a"), with([namespace("shop")]));
    let world = World::new(cluster.clone());
    let (created, restarted) = (world.create(&stored), restart(&world, &stored));
    assert_has(&created.warnings, "its pods will be denied");
    assert_eq!([spec(&created.object), spec(&restarted)], [spec(&stored); 2]);

    let with_it = |daemon_set| Folder::new(cluster.iter().cloned().chain([daemon_set]).chain([pod("blog").on("s1")]));
    assert_has(with_it(restarted.clone()).run("audit").exits(1).out, "`berth repair` previews a change");
    let preview = with_it(restarted).run("repair").exits(0).out;
    for part in ["leaves a1, a2; takes s1", "remove dedicated In [team-a], which looks like", "remove {key: dedicated"]
    {
        assert_has(&preview, part);
    }
    // berth saw this one come, so it knows that the author wrote it all.
    assert_has(with_it(created.object).run("repair").exits(0).out, "nothing to change");
}

#[test]
fn the_record_says_whether_a_templates_pods_may_start_unchecked() {
    let world = World::with_policy("guests: [default]", tenants());
    let forged = json!({"template": {"metadata": {"annotations": {"berth.dev/added": "none"}}}});
    let record = |world: &World, written| world.create(&written).object.pointer(RECORD).cloned();
    assert_eq!(record(&world, agent(pod("blog").tolerates("dedicated=team-a")).spec(forged)), Some(json!("recheck")));
    assert_eq!(record(&world, agent(pod("blog").tolerates("dedicated=gpu"))), Some(json!("recheck")));
    assert_eq!(record(&World::new([node("s1")]), agent(pod("default").tolerates(""))), Some(json!("none")));
    for needs_none in [pod("blog").tolerates("spot"), pod("default").tolerates("")] {
        assert_eq!(record(&world, agent(needs_none)), None);
    }
}

#[test]
fn what_the_author_wrote_stays_even_in_the_form_of_berths_own() {
    let world = World::with_policy("groups: {team-a: {guests: [blog]}}", with([group_node("g1", "gpu")]));
    let on_ordinary_nodes = pinned_without_a_record("default", "gpu");
    assert_eq!(spec(&restart(&world, &on_ordinary_nodes)), spec(&on_ordinary_nodes));
    for written in [
        agent(pod("blog").tolerates("").requires(&["dedicated NotIn team-a,team-b"])),
        pinned_without_a_record("blog", "team-a"),
        pinned_without_a_record("default", "none-yet"),
    ] {
        let stored = world.create(&written).object;
        assert_eq!(spec(&restart(&world, &stored)), spec(&written));
    }
    let intruder = agent(pod("default").tolerates("dedicated=team-b:NoSchedule").requires(&["dedicated In team-b"]));
    assert_has(world.create(&intruder).warnings, "its pods will be denied");
}

#[test]
fn applying_the_same_manifest_after_an_upgrade_restarts_nothing() {
    let written = agent(pod("shop").tolerates("spot").requires(&["disk DoesNotExist"]));
    let stored = pinned_without_a_record("shop", "team-a");
    assert_eq!(World::new(tenants()).send(&update(&stored, &written)).object, stored);
}

#[test]
fn nobody_is_advised_to_remove_what_berth_added() {
    let stored = pinned_without_a_record("shop", "team-a");
    let its_pod = pod("shop").spec(spec(&stored).clone()).owned_by("DaemonSet", "agent");
    for cluster in [with([tenant("shop", "team-b")]), [tenants(), vec![tenant("shop", "team-b")]].concat()] {
        let created = World::new(cluster.clone()).create(&its_pod);
        let folder = Folder::new(cluster.into_iter().chain([stored.clone(), its_pod.clone()]));
        let audit = folder.run("audit").exits(1).out;
        assert_has(&audit, "[outdated-template] DaemonSet shop/agent");
        let checked = ["check ds/agent -n shop", "check pod/web -n shop"].map(|command| folder.run(command).out);
        for text in [format!("{}{}", created.message(), created.warnings), audit].into_iter().chain(checked) {
            assert!(!text.contains("remove"), "{text}");
        }
    }
}

/// A Deployment's ReplicaSet, and a pod of it on a node.
pub fn running(template: Value, node: &str) -> [Value; 2] {
    let name = template["metadata"]["name"].as_str().unwrap().to_owned();
    [workload("ReplicaSet", template.clone()), template.label("app", &name).owned_by("ReplicaSet", &name).on(node)]
}

#[test]
fn a_move_shows_all_that_goes_along_and_what_cannot() {
    let pinned = |name| pod("shop").named(name).tolerates("dedicated=team-a").requires(&["dedicated In team-a"]);
    let daemon_pod = pinned("agent-1").owned_by("DaemonSet", "agent").on("a1");
    let [replica_set, _] = running(pod("shop"), "a1");
    let web = pinned("web").owned_by("ReplicaSet", "web").on("a1");
    let folder = Folder::new(with([
        pinned_without_a_record("shop", "team-a"),
        daemon_pod,
        replica_set,
        web,
        pinned("bare").on("a2"),
    ]));
    folder.run("dedicate team-b -n shop").fails("belongs to group team-a: give --move");
    let preview = folder.run("dedicate team-b -n shop --move --allow-daemon-evictions").exits(0).out;
    for part in [
        "namespace shop: label dedicated=team-b, which takes it from group team-a",
        "daemonset shop/agent: patch its template anew, which restarts its pods; leaves a1, a2; takes b1",
        "0 stranded, 0 short of room, 1 DaemonSet losing pods, 2 pods to restart",
        "It could not move these:\n[misplaced-pod] Pod shop/bare\n  it has no controller",
    ] {
        assert_has(&preview, part);
    }
    assert_has(folder.run("dedicate team-c -n shop --move").exits(1).out, "will have no node");
}

#[test]
fn dedicate_keeps_to_a_groups_own_label_and_taint() {
    use crate::groups::{POOL, cluster, policy};
    let more = [
        node("m3").label(POOL, "ml-gpu"),
        node("other").label(POOL, "general"),
        node("infra").label(POOL, "ml-cpu").taint("team=infra:NoSchedule"),
    ];
    let folder = Folder::new(cluster().into_iter().chain(more));
    let path = folder.write("policy.json", policy().to_string());
    let dedicate = |arguments: &str| folder.run(&format!("dedicate {arguments} --policy {path}"));
    assert_has(dedicate("ml --nodes m3 -n lab").exits(0).out, "nodegroup=ml-gpu, taint team=learning:NoSchedule\n\n");
    dedicate("ml --undo --nodes m1").fails("no record of adding");
    assert_has(
        dedicate("ml --undo").exits(0).out,
        "node m1: keep the label eks.amazonaws.com/nodegroup, keep the taint team\n",
    );
    assert_has(dedicate("ml --undo").out, "warning: the nodes keep the label");
    dedicate("ml --nodes other").fails("nodegroup=general, which berth will not overwrite");
    dedicate("ml --nodes infra").fails("team=infra:NoSchedule, which berth will not overwrite");
    dedicate("ml --nodes s1").fails("give it one of those first");
    dedicate("team-a --nodes m1").fails("belongs to group ml");
    dedicate("team-a -n ml-train").fails("belongs to group ml: give --move");
    dedicate("ml --undo -n lab").fails("take it out of the group's `namespaces`");
}

#[test]
fn dedicate_warns_where_the_mode_adds_no_toleration() {
    let folder = Folder::new(tenants());
    for (mode, warns) in [("audit", true), ("warn", true), ("permissive", false), ("enforce", false)] {
        let policy = folder.write("policy.yaml", format!("mode: {mode}"));
        for arguments in ["team-a --nodes s1", "team-a -n blog"] {
            let preview = folder.run(&format!("dedicate {arguments} --policy {policy}")).exits(0).out;
            assert_eq!(preview.contains("berth.dev/mode=permissive"), warns, "{mode}: {preview}");
        }
    }
}

#[test]
fn repair_plans_only_what_is_safe_and_says_why_it_leaves_the_rest() {
    let trial = [
        tenant("trial", "team-c").label("berth.dev/mode", "audit"),
        node("c1").label("dedicated", "team-c").offers("cpu", "1"),
    ];
    let nodes = [
        node("a3").label("dedicated", "team-a"),
        node("odd").label("dedicated", "team-a").taint("dedicated=old:NoSchedule"),
    ];
    let job =
        [workload("Job", pod("blog").named("batch")), pod("blog").named("batch").owned_by("Job", "batch").on("a1")];
    let large = |name| pod("blog").named(name).needs("cpu", "5");
    let pods = [
        running(large("first"), "a3"),
        running(large("second"), "a1"),
        running(pod("blog").named("intruder").tolerates("dedicated=team-a"), "a1"),
        running(pod("trial").named("unpatched"), "s1"),
        running(pod("shop").named("pending").selects(HOSTNAME, "a1"), ""),
        job,
    ];
    let orphan = pod("blog").named("orphan").owned_by("ReplicaSet", "gone").on("a1");
    let more = trial.into_iter().chain(nodes).chain(pods.concat()).chain([orphan, agent(pod("search"))]);
    let folder = Folder::new(with(more));
    let preview = folder.run("repair --evict --allow-overfill").exits(0).out;
    let planned: Vec<_> = preview
        .lines()
        .filter(|line| ["node ", "daemonset ", "pod "].iter().any(|kind| line.starts_with(kind)))
        .collect();
    let expected = [
        "node a3: taint dedicated=team-a:NoSchedule",
        "daemonset search/agent: patch its template anew, which restarts its pods; leaves c1, s1; takes b1",
        "pod blog/first: evict from a3",
        "pod shop/pending: evict while it is Pending",
    ];
    assert_eq!(planned, expected);
    for (left, why) in [
        ("Node c1", "namespace trial is in audit mode"),
        ("Node odd", "it has a taint of the same key"),
        ("Pod blog/second", "its replacement: no node can run this pod yet"),
        ("Pod blog/intruder", "its replacement: spec.tolerations[0] tolerates dedicated=team-a"),
        ("Pod trial/unpatched", "namespace trial is in audit mode"),
        ("Pod blog/batch", "it is a Job's"),
        ("Pod blog/orphan", "its ReplicaSet is gone"),
    ] {
        assert_has(&preview, &format!("{left}\n  {why}"));
    }
    folder.run("repair --yes").fails("can only be previewed");
    assert_has(Folder::new(tenants()).run("repair --evict").exits(0).out, "nothing to change");
}

#[test]
fn repair_leaves_a_pod_that_has_local_data_or_asks_to_stay() {
    let mounts =
        |name, volume: Value| pod("blog").named(name).spec(json!({"volumes": [volume.with(json!({"name": "v"}))]}));
    let claim = json!({"volumeClaimTemplate": {"spec": {"accessModes": ["ReadWriteOnce"]}}});
    let with_data = [
        (mounts("scratch", json!({"emptyDir": {}})), "an emptyDir volume"),
        (mounts("host", json!({"hostPath": {"path": "/data"}})), "a hostPath volume"),
        (mounts("ephemeral", json!({"ephemeral": claim})), "an ephemeral volume"),
        (mounts("inline", json!({"csi": {"driver": "lvm"}})), "an inline CSI volume"),
    ];
    let marks = [("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ("karpenter.sh/do-not-disrupt", "true")];
    let marked = marks.map(|(key, value)| pod("blog").named(value).annotate(key, value));
    let free = mounts("free", json!({"csi": {"driver": "secrets", "readOnly": true}})).annotate(marks[0].0, "true");
    let pods = with_data.iter().map(|(pod, _)| pod.clone()).chain(marked).chain([free]);
    let folder = Folder::new(with(pods.flat_map(|pod| running(pod, "a1"))));
    folder.write("snapshot.json", folder.run("snapshot").exits(0).out);

    let preview = |flags| folder.berth(&format!("repair --evict{flags} --cluster snapshot.json"), "").exits(0).out;
    let (careful, forced) = (preview(""), preview(" --delete-local-data"));
    assert_eq!([&careful, &forced].map(|text| text.matches(": evict from a1").count()), [1, 5]);
    for (pod, volume) in with_data {
        let name = pod["metadata"]["name"].as_str().unwrap();
        assert_has(&careful, &format!("Pod blog/{name}\n  it would lose the data in {volume}: --delete-local-data"));
        assert_has(&forced, &format!("pod blog/{name} will lose the data in {volume}"));
    }
    for (key, name) in marks {
        assert_has(&forced, &format!("Pod blog/{name}\n  it is annotated {key}"));
    }
}
