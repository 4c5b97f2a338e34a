//! The fence on the policy's key, which says what is open and so names no tenant.

use crate::support::*;

fn agent() -> Value {
    pod("blog").tolerates("")
}

fn with(more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    tenants().into_iter().chain(more).collect()
}

#[test]
fn a_fence_lists_only_what_the_namespace_may_use() {
    let policy = "{groups: {team-a: {guests: [blog]}, ml: {nodes: {key: pool}}}, pools: [{name: p, labels: {dedicated: spare}}]}";
    let of_ml = group_node("m1", "secret").label("pool", "ml");
    let world = World::with_policy(policy, with([group_node("g1", "gpu"), of_ml]));
    let fenced = world.create(&agent()).object;
    assert_eq!(
        terms_of(&fenced),
        &json!([
            term(&["pool NotIn ml", "dedicated DoesNotExist"]),
            term(&["pool NotIn ml", "dedicated In gpu,spare,team-a"])
        ])
    );
    world.check(&fenced).fits(&["a1", "a2", "g1", "s1"]);
}

#[test]
fn a_fence_holds_for_a_group_that_is_made_later() {
    let fenced = World::new(tenants()).create(&agent()).object;
    let later = World::new(with([group_node("c1", "team-c"), tenant("new", "team-c")]));
    later.create(&fenced).untouched();
    later.check(&fenced).fits(&["s1"]);
}

#[test]
fn a_fence_that_lists_the_groups_stays_valid() {
    World::new(tenants()).create(&agent().requires(&["dedicated NotIn team-a,team-b"])).untouched();
}

#[test]
fn a_fence_leaves_the_author_any_value_that_is_no_other_groups() {
    let world = World::new(with([group_node("g1", "gpu")]));
    world.create(&agent().selects("dedicated", "gpu")).untouched();
    world.check(&agent().requires(&["dedicated Exists"])).fits(&["g1"]);
    let mixed = world.create(&agent().requires(&["dedicated In team-a,gpu,later"])).object;
    assert_eq!(terms_of(&mixed), &json!([term(&["dedicated In team-a,gpu,later", "dedicated In gpu,later"])]));
}

#[test]
fn a_fenced_pod_is_explained_by_what_its_author_wrote() {
    let world = World::new(with([group_node("g1", "gpu").label("disk", "ssd")]));
    let misspelt = agent().requires(&["disk In sdd"]);
    for text in [world.check(&misspelt).never("node-affinity").text(), world.create(&misspelt).message().to_owned()] {
        assert_has(&text, "fix: change disk In [sdd] to disk In [ssd], and 1 node fits");
        assert!(!text.contains("dedicated"), "{text}");
    }
    let only_dedicated = World::new(tenants()).check(&agent().requires(&["dedicated Exists"]));
    only_dedicated.never("node-affinity").says("fix: remove the required node affinity");
}

#[test]
fn a_pod_whose_fence_may_keep_it_from_a_pool_is_told_how_to_reach_that() {
    let (hint, for_the_pool) = ("name the value in spec.nodeSelector", agent().selects("pool", "gpu"));
    assert!(!World::new(tenants()).check(&for_the_pool).text().contains(hint));
    let autoscaled = World::new(with([object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system")]));
    autoscaled.check(&for_the_pool).warned("waits", "unseen-pools").says(hint);
    assert_eq!(autoscaled.create(&for_the_pool.selects("dedicated", "gpu")).admitted().patch, json!([]));
}
