//! Volumes and devices: their causes in words, what is denied, and claims that do not exist yet.

use crate::support::claims::*;
use crate::support::command::Folder;
use crate::support::*;

fn cluster(more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let nodes = [node("n1").label("zone", "z1"), node("n2").label("zone", "z2")];
    let classes = [storage_class("standard", DISKS), gpu_class(), gpus("n2", &["large", "small"])];
    nodes
        .into_iter()
        .chain(classes)
        .chain([namespace("blog")])
        .chain(bound_claim("data", "zone In z2"))
        .chain(more)
        .collect()
}

#[track_caller]
fn assert_told(world: &World, object: &Value, verdict: &str, reason: &str) {
    let checked = world.check(object);
    assert_has(checked.text(), reason);
    assert_eq!((checked.verdict(), checked.allowed()), (verdict, true), "{}", checked.text());
}

#[test]
fn never_from_a_claim_alone_is_denied_only_where_the_policy_says_so() {
    let elsewhere = mounting(pod("blog"), "data").selects("zone", "z1");
    for deny in ["[never]", "[never, oversized, waits]"] {
        let world = World::with_policy(&format!("deny: {deny}"), cluster([]));
        assert_told(&world, &elsewhere, "never", "claim data has volume pv-data, which needs zone In [z2]");
        assert_told(&world, &elsewhere, "never", "change zone to z2, and 1 node fits");
        assert_told(&world, &mounting(pod("blog"), "absent"), "waits", "claim absent does not exist");
        assert!(!world.check(&elsewhere.clone().selects("disk", "none")).allowed());
    }
    let denied = World::with_policy("deny: [claims]", cluster([])).check(&elsewhere);
    assert!(!denied.allowed());
    assert_has(denied.text(), "pv-data");
}

#[test]
fn a_pool_may_bring_any_device_and_must_suit_the_volume() {
    let zone = "topology.kubernetes.io/zone";
    let world = World::with_policy(
        &format!("pools: [{{name: spare, labels: {{pool: spare, {zone}: a}}}}]"),
        cluster(
            [
                ("same", "topology.ebs.csi.aws.com/zone In a"),
                ("other", "topology.kubernetes.io/zone In b"),
                ("local", "kubernetes.io/hostname In gone"),
            ]
            .into_iter()
            .flat_map(|(name, place)| bound_claim(name, place))
            .chain([device_claim("huge", wanting(8, "true"))]),
        ),
    );
    let in_pool = pod("blog").selects("pool", "spare");
    assert_told(&world, &claiming(mounting(in_pool.clone(), "same"), "huge"), "waits", "pool spare");
    for claim in ["other", "local"] {
        assert_told(
            &world,
            &mounting(in_pool.clone(), claim),
            "never",
            &format!("pool spare: claim {claim} has volume"),
        );
    }
}

#[test]
fn each_passing_cause_of_a_volume_is_named() {
    let sole = bound_claim("sole", "zone Exists").map(|each| each.spec(json!({"accessModes": ["ReadWriteOncePod"]})));
    let more = [
        storage_class("local", "kubernetes.io/no-provisioner"),
        storage_class("eager", DISKS).with(json!({"volumeBindingMode": "Immediate"})),
        volume_claim("unbound", "eager", "1Gi"),
        volume_claim("classless", "gone", "1Gi"),
        volume_claim("large", "local", "9Gi"),
        volume("small", "local", "1Gi", "zone Exists"),
        mounting(pod("blog").named("holder"), "sole").on("n2"),
        attaching("n2", 1),
    ];
    let world = World::new(cluster(more.into_iter().chain(sole)));
    for (claim, reason) in [
        ("unbound", "claim unbound is not bound to a volume yet"),
        ("classless", "wants StorageClass gone, which does not exist"),
        ("large", "no volume is free or can be made for claim large (9Gi of local)"),
        ("sole", "is ReadWriteOncePod, and pod holder has it"),
        ("data", "no more volumes can be attached"),
    ] {
        assert_told(&world, &mounting(pod("blog"), claim), "waits", reason);
    }
}

#[test]
fn a_claim_that_is_yet_to_be_made_goes_by_its_class_and_a_replica_keeps_the_one_it_has() {
    let eager = only_in(storage_class("eager", DISKS), "z1").with(json!({"volumeBindingMode": "Immediate"}));
    let default = eager.annotate("storageclass.kubernetes.io/is-default-class", "true");
    let world = World::new(cluster(bound_claim("data-web-2", "zone In z2").into_iter().chain([default])));
    let template = volume_claim("data", "", "1Gi").spec(json!({"storageClassName": null}));
    let ephemeral =
        json!({"volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": template["spec"]}}}]});
    assert_eq!(world.check(&pod("blog").spec(ephemeral)).nodes(), ["n1"]);

    let set = |replicas, start| {
        let spec = json!({"replicas": replicas, "ordinals": {"start": start}, "volumeClaimTemplates": [template]});
        workload("StatefulSet", pod("blog").selects("zone", "z1")).spec(spec)
    };
    assert_eq!(world.check(&set(2, 0)).verdict(), "fits");
    for set in [set(3, 0), set(1, 2)] {
        assert_told(&world, &set, "never", "claim data-web-2 has volume pv-data-web-2");
    }
}

#[test]
fn a_claim_in_the_input_counts_unless_the_cluster_has_it_already() {
    let folder = Folder::new(cluster([only_in(storage_class("near", DISKS), "z1")]));
    let template = object("resource.k8s.io/v1", "ResourceClaimTemplate", "one").within("blog");
    let from_template = json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]});
    let input = [
        mounting(pod("blog").named("new"), "fresh"),
        mounting(pod("blog").named("old"), "data"),
        pod("blog").named("gpu").spec(from_template),
        volume_claim("fresh", "near", "1Gi"),
        volume_claim("data", "near", "1Gi"),
        template.spec(json!({"spec": device_claim("", wanting(2, "true"))["spec"]})),
    ];
    let path = folder.write("input.json", input.map(|each| each.to_string()).join("\n"));
    let out = folder.run(&format!("check -f {path} -o json")).exits(0).json();
    assert_eq!(column(&out["results"], &["name", "verdict"]), ["new fits", "old fits", "gpu fits"]);
    let nodes: Value = items(&out["results"]).iter().map(|result| result["nodes"].clone()).collect();
    assert_eq!(nodes, json!([["n1"], ["n2"], ["n2"]]));
}

#[test]
fn devices_that_berth_cannot_judge_give_unknown_and_a_slip_is_named() {
    let claims = [
        ("slip", wanting(1, "$.modle == 'large'"), "never", "reads modle, which a device lacks: did you mean model?"),
        ("many", wanting(3, "true"), "never", "no devices that suit claim many (3 of class gpu where true)"),
        ("both", wanting(2, "true"), "waits", "no free devices for claim both"),
        (
            "classless",
            wanting(1, "true").with(json!({"deviceClassName": "tpu"})),
            "waits",
            "DeviceClass tpu does not exist",
        ),
        ("novel", wanting(1, "isURL($.model)"), "unknown", "cannot evaluate the device selector isURL("),
        ("admin", wanting(3, "true").with(json!({"adminAccess": true})), "unknown", "adminAccess"),
    ];
    let objects = claims.iter().map(|(name, exactly, ..)| device_claim(name, exactly.clone()));
    let world = World::new(cluster(objects.chain([allocated("held", "n2")])));
    for (name, _, verdict, reason) in claims {
        assert_told(&world, &claiming(pod("blog"), name), verdict, reason);
    }
    assert_told(&world, &claiming(pod("blog"), "absent"), "waits", "ResourceClaim absent does not exist");
    assert_eq!(world.check(&claiming(pod("blog"), "novel").selects("zone", "z9")).verdict(), "never");
}

#[test]
fn a_search_for_devices_that_would_not_end_costs_only_the_verdict() {
    let slice = gpus("n1", &["same"])
        .spec(json!({"devices": (0..34).map(|at| json!({"name": format!("d{at}"), "attributes": {"at": {"int": at}}})).collect::<Value>()}));
    let wish = |at| wanting(1, if at == 0 { "has($.at) && $.at >= 30" } else { "has($.at) && $.at < 30" });
    let requests: Value = (0..32).map(|at| json!({"name": format!("r{at}"), "exactly": wish(at)})).collect();
    let claim = device_claim("crowd", json!({})).spec(json!({"devices": {"requests": requests}}));
    assert_told(
        &World::new(cluster([slice, claim])),
        &claiming(pod("blog"), "crowd"),
        "unknown",
        "more work than berth spends",
    );
}

#[test]
fn a_class_serves_its_extended_resource_on_the_nodes_that_do_not_list_it() {
    let class = gpu_class().spec(json!({"extendedResourceName": "example.com/gpu"}));
    let world = World::new(cluster([class, node("n3").offers("example.com/gpu", "1"), node("n4").offers("cpu", "1")]));
    let wants = |count| world.check(&pod("blog").needs("example.com/gpu", count));
    assert_eq!(wants("1").nodes(), ["n2", "n3"]);
    assert_eq!(wants("2").nodes(), ["n2"]);
    assert_eq!(wants("3").verdict(), "never");
}

#[test]
fn a_volume_on_another_tenants_node_does_not_give_its_name_away() {
    let world = World::new(tenants().into_iter().chain(bound_claim("data", &format!("{HOSTNAME} In a1"))));
    let checked = world.check(&mounting(pod("blog"), "data"));
    assert_has(checked.text(), "which needs nodes that the namespace may not use");
    assert!(!checked.text().contains("In [a1]"));
    let replicated = World::new(tenants().into_iter().chain(bound_claim("data", &format!("{HOSTNAME} In a1,gone"))));
    assert_has(replicated.check(&mounting(pod("blog"), "data")).text(), "hostname In [gone]");
}

#[test]
fn what_was_not_read_is_said_and_a_snapshot_keeps_what_was_without_a_secret() {
    let needy = claiming(mounting(pod("blog").needs("cpu", "1"), "data"), "gpu");
    let not_checked = |folder: &Folder, cluster: &str| {
        let path = folder.write("pod.json", needy.to_string());
        let ran = folder.run(&format!("check -f {path} -o json{cluster}")).exits(0);
        serde_json::from_str::<Value>(&ran.out).unwrap()["results"][0]["notChecked"].take()
    };
    let bare = Folder::new([node("n1"), namespace("blog")]);
    assert_eq!(not_checked(&bare, ""), json!(["volumes", "devices", "pods"]));
    let path = bare.write("pod.json", needy.to_string());
    assert_has(bare.run(&format!("check -f {path}")).out, "could not read them: volumes, devices, pods\n");

    let secret = json!({"csi": {"volumeAttributes": {"password": "hunter2"}, "volumeHandle": "hunter2"}});
    let more = [
        volume("spare", "standard", "1Gi", "zone Exists").spec(secret),
        storage_class("other", DISKS).with(json!({"parameters": {"key": "hunter2"}})),
        gpu_class().spec(json!({"config": [{"opaque": {"parameters": {"key": "hunter2"}}}]})),
        device_claim("gpu", wanting(1, "true")),
    ];
    let snapshot = Folder::new(cluster(more)).run("snapshot").exits(0).out;
    assert!(!snapshot.contains("hunter2"));
    let mut snapshot: Value = serde_json::from_str(&snapshot).unwrap();
    let kept = bare.write("kept.json", snapshot.to_string());
    assert_has(bare.berth(&format!("check -f {path} --cluster {kept}"), "").exits(0).out, "fits on n2\n");
    snapshot["items"] = json!([]);
    assert_eq!(
        not_checked(&bare, &format!(" --cluster {}", bare.write("empty.json", snapshot.to_string()))),
        json!(["pods"])
    );
}

#[test]
fn whatif_knows_that_a_pod_cannot_leave_its_volume() {
    let running = |name, claim| {
        let pod = mounting(pod("blog").named(name), claim);
        [workload("ReplicaSet", pod.clone()), pod.owned_by("ReplicaSet", name).on("n2")]
    };
    let objects = [running("tied", "data"), running("free", "roaming"), bound_claim("roaming", "zone Exists")].concat();
    let out = Folder::new(cluster(objects)).run("whatif --nodes n2 --remove").exits(1).out;
    assert_has(&out, "nowhere to go: blog/tied");
    assert_has(&out, "not until the Node objects are deleted: blog/free");
    let unread = Folder::new(running("tied", "data").into_iter().chain([node("n1"), node("n2"), namespace("blog")]));
    assert_has(
        unread.run("whatif --nodes n2 --remove").out,
        "not checked, because berth could not read them: volumes\n",
    );
}

fn with_new_claim(class: Value) -> Value {
    let spec = volume_claim("", "", "1Gi").spec(json!({"storageClassName": class}))["spec"].take();
    pod("blog").spec(json!({"volumes": [{"name": "new", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]}))
}

#[test]
fn a_new_claim_gets_the_newest_default_class_or_else_a_static_volume() {
    let default = |name, zone, year| {
        let metadata = json!({"metadata": {"creationTimestamp": format!("{year}-01-01T00:00:00Z")}});
        only_in(storage_class(name, DISKS), zone)
            .annotate("storageclass.kubernetes.io/is-default-class", "true")
            .with(metadata)
    };
    let classes = [default("a", "z9", 2020), default("m", "z1", 2022), default("z", "z9", 2021)];
    let world = World::new(cluster(
        classes
            .into_iter()
            .chain(["", "manual"].map(|class| volume(&format!("pv{class}"), class, "1Gi", "zone In z2"))),
    ));
    for (class, node) in [(json!(null), "n1"), (json!(""), "n2"), (json!("manual"), "n2")] {
        assert_eq!(world.check(&with_new_claim(class)).nodes(), [node]);
    }
}

#[test]
fn every_replica_is_judged_by_the_place_and_the_state_of_its_claim() {
    let set = workload("StatefulSet", pod("blog"))
        .spec(json!({"replicas": 30, "volumeClaimTemplates": [volume_claim("data", "standard", "1Gi")]}));
    let sound = || (0..29).flat_map(|at| bound_claim(&format!("data-web-{at}"), &format!("zone In z1,other-{at}")));
    let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    for (last, verdict) in [
        (bound_claim("data-web-29", "zone In gone"), "never"),
        (bound_claim("data-web-29", "zone In z1,other-0").map(|each| each.with(deleted.clone())), "waits"),
    ] {
        assert_told(&World::new(cluster(sound().chain(last))), &set, verdict, "claim data-web-29");
    }
}
