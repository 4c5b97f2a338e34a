//! `berth whatif`.

use crate::support::command::Folder;
use crate::support::*;

fn replica(name: &str, node: &str) -> Value {
    pod("default").named(name).label("app", "web").owned_by("ReplicaSet", "web").on(node)
}

fn evictions(cluster: impl IntoIterator<Item = Value>, change: &str) -> Vec<String> {
    let report = Folder::new(cluster).run(&format!("whatif {change} -o json")).json();
    column(&report["evictions"], &["name", "afterSeconds", "replacement"])
}

#[test]
fn only_an_untolerated_no_execute_taint_evicts() {
    let running = replica("web", "n1").tolerates("key1=value1:NoSchedule").tolerates("key1=value1:NoExecute");
    let change = "n1 --taint key1=value1:NoSchedule --taint key1=value1:NoExecute --taint key2=value2:NoSchedule --cordon --label a=b";
    assert_has(Folder::new([node("n1"), running]).run(&format!("whatif {change}")).exits(0).out, "0 pods evicted");
}

#[test]
fn toleration_seconds_say_when() {
    let pods = [
        replica("none", "n1"),
        replica("hour", "n1").tolerates_for("k:NoExecute", 3600),
        replica("stays", "n1").tolerates("k:NoExecute"),
    ];
    let cluster = [node("n1"), node("n2")].into_iter().chain(pods).chain([pod("default").named("bare").on("n1")]);
    assert_eq!(
        evictions(cluster, "n1 --taint k=v:NoExecute"),
        ["bare 0 not-recreated", "none 0 fits", "hour 3600 fits"]
    );
}

#[test]
fn a_replica_that_avoids_its_siblings_has_nowhere_to_go() {
    let names = ["n1", "n2", "n3", "n4"];
    let pods = names.map(|name| replica(&format!("web-{name}"), name).apart(pod_term("web", HOSTNAME)));
    assert_eq!(
        evictions(names.map(node).into_iter().chain(pods), "--node n2 --taint diskfull=true:NoExecute"),
        ["web-n2 0 nowhere"]
    );
}

#[test]
fn evicted_pods_compete_for_the_room_that_is_left() {
    let nodes = [node("n1").label("pool", "old"), node("n2").label("pool", "old"), node("n3")];
    let pods = [replica("a", "n1").needs("cpu", "5"), replica("b", "n2").needs("cpu", "5")];
    assert_eq!(evictions(nodes.into_iter().chain(pods), "-l pool=old --remove"), ["a 0 fits", "b 0 nowhere"]);
}

#[test]
fn whatif_finds_the_workloads_that_a_label_or_a_cordon_strands() {
    let needy = || pod("default").selects("disk", "ssd");
    let agent = [
        workload("DaemonSet", needy().named("agent")),
        needy().named("agent-1").owned_by("DaemonSet", "agent").on("n1"),
    ];
    let folder = Folder::new(
        [node("n1").label("disk", "ssd"), node("n2"), workload("CronJob", needy())].into_iter().chain(agent),
    );
    let report = folder.run("whatif n1 --label disk- -o json").exits(1).json();
    assert_eq!(column(&report["stranded"], &["kind", "code"]), ["CronJob node-selector", "DaemonSet node-selector"]);
    assert_eq!(column(&report["evictions"], &["name", "cause"]), ["agent-1 its DaemonSet no longer selects the node"]);
    assert_eq!(
        column(&folder.run("whatif n1 --cordon -o json").json()["waiting"], &["kind", "code"]),
        ["CronJob cordoned"]
    );

    folder.run("whatif n11 --cordon").fails("did you mean n1?");
    folder.run("whatif -l disk=nvme --cordon").fails("matches no node");
    folder.run("whatif n1 --taint k=v:Evict").fails("NoExecute");
}

#[test]
fn whatif_claims_nothing_of_pods_that_it_has_not_read_or_could_not_judge() {
    Folder::new([node("n1")]).run("whatif n1 --cordon").fails("has no pods");
    let future = replica("web", "n1").requires(&["disk Near ssd"]);
    assert_eq!(evictions([node("n1"), node("n2"), future], "n1 --drain"), ["web 0 unknown"]);
}

#[test]
fn a_replacement_that_the_webhook_would_deny_has_nowhere_to_go() {
    let cluster = |pod: Value| tenants().into_iter().chain([node("s2"), pod]);
    for (pod, reason) in [
        (replica("web", "s1").tolerates("dedicated=team-a"), "tolerates dedicated=team-a"),
        (replica("web", "s1").tolerates("").selects("dedicated", "team-a"), "spec.nodeSelector requires"),
    ] {
        let eviction = Folder::new(cluster(pod)).run("whatif s1 --remove -o json").json()["evictions"][0].take();
        assert_eq!(eviction["replacement"], "nowhere");
        assert_has(eviction["message"].as_str().unwrap(), reason);
    }
    let on_trial = namespace("default").label("berth.dev/mode", "warn");
    let intruder = replica("web", "s1").tolerates("dedicated=team-a");
    assert_eq!(evictions(cluster(intruder).chain([on_trial]), "s1 --remove"), ["web 0 fits"]);
}

#[test]
fn a_replacement_is_made_from_its_controllers_template() {
    let replacement = |template: Value, running: Value| {
        evictions(tenants().into_iter().chain([workload("ReplicaSet", template), running]), "a1 --remove")
    };
    // Its namespace has changed groups since berth pinned it.
    let moved = replica("web", "a1").within("search").tolerates("dedicated=team-a").requires(&["dedicated In team-a"]);
    assert_eq!(replacement(pod("search"), moved.clone()), ["web 0 fits"]);
    assert_eq!(replacement(pod("search").requires(&["dedicated In team-a"]), moved), ["web 0 nowhere"]);
    assert_eq!(replacement(pod("shop").on("a1"), replica("web", "a1").within("shop")), ["web 0 nowhere"]);
}

#[test]
fn a_replacement_keeps_what_its_author_and_other_webhooks_gave_it() {
    let agent = replica("web", "s1").within("kube-system").tolerates("").requires(&["dedicated NotIn team-a,team-b"]);
    assert_eq!(evictions(tenants().into_iter().chain([agent]), "s1 --remove"), ["web 0 nowhere"]);

    let sandboxed = replica("web", "n1").tolerates("dedicated=sandbox");
    let cluster = |template| {
        [
            node("n1"),
            node("n2").taint("dedicated=sandbox:NoSchedule"),
            workload("ReplicaSet", template),
            sandboxed.clone(),
        ]
    };
    assert_eq!(evictions(cluster(pod("default")), "n1 --remove"), ["web 0 fits"]);
    assert_eq!(evictions(cluster(pod("default").selects("disk", "nvme")), "n1 --remove"), ["web 0 nowhere"]);
}
