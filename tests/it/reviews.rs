//! Reviews that are odd, damaged or huge.

use crate::support::world::response;
use crate::support::*;

#[test]
fn a_body_without_a_uid_is_not_a_review() {
    let world = World::new(tenants());
    for (body, reason) in [
        (&b""[..], "EOF"),
        (b"<html>", "expected value"),
        (b"\xff\xfe", "utf-8"),
        (b"{}", "missing field `request`"),
        (br#"{"request": {}}"#, "no request.uid"),
        (br#"{"request": {"uid": "1""#, "EOF"),
        (br#"{"kind": "Pod", "request": {"uid": "1"}}"#, "its kind is Pod"),
    ] {
        assert_has(world.0.validate(body).unwrap_err().to_string(), reason);
    }
}

#[test]
fn a_review_with_a_uid_always_gets_an_answer_that_says_what_is_wrong() {
    let world = World::new(tenants());
    let good = || review(&pod("shop"));
    let deep = good()
        .to_string()
        .replace(r#""spec":{"#, &format!(r#""spec":{{"x":{}{},"#, "[".repeat(100_000), "]".repeat(100_000)));
    for (body, reason) in [
        (good().with(json!({"request": {"object": null}})).to_string(), "request.object is missing"),
        (good().with(json!({"request": {"object": [1]}})).to_string(), "is not an object"),
        (good().with(json!({"request": {"operation": "UPDATE"}})).to_string(), "request.oldObject is missing"),
        (good().with(json!({"request": {"kind": null}})).to_string(), "request.kind is missing"),
        (good().with(json!({"request": {"userInfo": 7}})).to_string(), "invalid type"),
        (review(&pod("shop").spec(json!({"tolerations": "all"}))).to_string(), "request.object.spec.tolerations"),
        (review(&pod("shop").needs("cpu", "lots")).to_string(), "not a quantity"),
        (deep, "nested more than 200"),
    ] {
        for answer in [world.0.mutate(body.as_bytes()), world.0.validate(body.as_bytes())] {
            let answer = response(&answer.unwrap());
            assert_eq!(
                (&answer["uid"], &answer["allowed"], &answer["status"]["code"]),
                (&json!("7c1e"), &json!(false), &json!(400))
            );
            assert_has(answer["status"]["message"].as_str().unwrap(), reason);
        }
    }
}

#[test]
fn what_berth_has_no_say_in_passes() {
    let world = World::new(tenants());
    let intruder = || review(&pod("blog").on("a1"));
    world.send(&intruder().with(json!({"request": {"operation": "DELETE", "object": null}}))).untouched();
    world.send(&intruder().with(json!({"request": {"operation": "UPDATE", "subResource": "status"}}))).untouched();
    world.create(&namespace("new")).untouched();
    let garbled = workload("Deployment", pod("shop").spec(json!({"tolerations": "all"})));
    assert_has(&world.create(&garbled).admitted().warnings, "cannot read");
}

#[test]
fn brackets_in_strings_are_not_nesting() {
    World::new(tenants()).create(&pod("blog").annotate("a", &"\\\"{[".repeat(500))).untouched();
}

#[test]
fn a_pod_with_ten_thousand_tolerations_and_terms_is_pinned_and_explained() {
    let world = World::new(tenants());
    let mut huge = pod("shop").requires(&[]);
    huge["spec"]["tolerations"] = (0..10_000).map(|at| toleration(&format!("k{at}=v"))).collect();
    huge["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] =
        (0..10_000).map(|at| term(&[&format!("k{at} Exists")])).collect();
    let answer = world.create(&huge);
    assert_eq!(answer.patch.as_array().unwrap().len(), 10_001);
    assert_has(answer.denied(400, "node-affinity").message(), "and 9997 more");
    world
        .send(&update(&answer.object, &answer.object.clone().tolerates("dedicated=team-b")))
        .denied(403, "foreign-toleration");
}
