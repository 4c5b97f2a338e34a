//! The policy file: what is refused, and reloading.

use crate::support::command::Folder;
use crate::support::*;

#[test]
fn a_bad_policy_is_refused_with_its_line_and_cause() {
    for (policy, place, cause) in [
        ("mode: enforce\nexemptNamspaces: [a]", "policy:2:1", "did you mean `exemptNamespaces`?"),
        ("groups:\n  a:\n    guest: [b]", "policy:3:5", "did you mean `guests`?"),
        ("\nmode: Warn", "policy:2:1", "did you mean `warn`?"),
        ("deny: [never, nevr]", "policy:1:15", "did you mean `never`?"),
        ("apiVersion: berth.dev/v2", "policy:1:1", "berth.dev/v1"),
        ("key: not a key", "policy:1:1", "not a valid label key"),
        ("groups:\n  team a: {}", "policy:2:3", "not a valid group name"),
        ("exemptNamespaces:\n- a\n- kube-?", "policy:3:3", "not a valid namespace name"),
        ("agents: [node-exporter]", "policy:1:10", "namespace/name"),
        ("passingTaints: ['a=b:NoSchedule']", "policy:1:17", "write the key alone"),
        ("groups: {a: {tolerations: [{operator: Exists, value: x}]}}", "policy:1:28", "takes no value"),
        ("groups: {b: {}, a: {tolerations: [{key: dedicated, value: b}]}}", "policy:1:35", "`guests`"),
        ("pools:\n- name: a\n  labels: {spot: yes}", "policy:3:12", "quote it"),
        ("pools:\n- name: a\n- name: a", "policy:3:3", "two pools"),
        ("pools: [{name: a, taints: [{key: k}]}]", "policy:1:28", "missing field `effect`"),
        ("mode: warn\n---\nmode: audit", "policy:3:1", "a second"),
        ("mode: [", "policy:1", "invalid YAML"),
        ("[]", "policy:1:1", "a mapping"),
        ("# nothing\n", "policy", "it is empty"),
    ] {
        let error = berth::Offline::new(&node("n1").to_string(), Some(policy)).err().expect(policy).to_string();
        assert!(error.starts_with(place) && error.contains(cause), "{policy:?}: {error}");
    }
}

#[test]
fn naming_a_group_guards_it_even_with_no_settings() {
    let world = World::with_policy("groups:\n  vault:\npools:\n", [group_node("v1", "vault"), node("s1")]);
    world.check(&pod("default").tolerates("")).fits(&["s1"]);
}

#[test]
fn only_the_config_map_in_berths_namespace_is_the_policy_and_the_flag_overrides_it() {
    let stuck = pod("default").selects("a", "b").to_string();
    Folder::new([node("n1"), policy_config_map("blog", "deny: []")]).check("json", &stuck).exits(1);
    let folder = Folder::new([node("n1"), policy_config_map("berth-system", "deny: []")]);
    folder.check("json", &stuck).exits(0);
    folder.write("policy.yaml", "deny: [never]");
    folder.berth("check -f - --cluster cluster.json --policy policy.yaml", &stuck).exits(1);
    Folder::new([policy_config_map("berth-system", "mod: warn")])
        .check("json", &stuck)
        .fails("berth-policy, policy.yaml:1:1");
}

#[test]
fn the_file_is_reloaded_and_a_bad_one_leaves_the_last_good_in_force() {
    let folder = Folder::new(tenants());
    let server = folder.serve(&["--policy", &folder.write("policy.yaml", "mode: enforce")]);
    let mut connection = server.connect();
    let mut admits =
        || connection.post("/validate", &review(&pod("blog").on("a1"))).unwrap().json()["response"]["allowed"] == true;
    assert!(!admits());

    folder.write("policy.yaml", "groups: {team-a: {guests: [blog]}}");
    eventually("the new policy is in force", || admits().then_some(()));
    folder.write("policy.yaml", "\ngroup: {}");
    eventually("the bad policy is logged", || server.process.log().contains("policy.yaml:2:1").then_some(()));
    assert!(admits() && server.is_ready());
    assert_eq!(
        (server.metric("berth_policy_valid"), server.metric(r#"berth_policy_reloads_total{result="error"}"#)),
        (0.0, 1.0)
    );

    folder.run("serve --policy policy.yaml").fails("did you mean `groups`?");
}
