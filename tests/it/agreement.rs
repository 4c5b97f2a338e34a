//! The commands and the webhook give one answer.

use std::collections::BTreeSet;

use crate::properties::Tenancy;
use crate::support::command::Folder;
use crate::support::http::Connection;
use crate::support::random::Random;
use crate::support::world::patch_of;
use crate::support::*;

/// The verdict on a pod, and the code that it is denied with.
type Answer = (String, Option<String>);

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// The server's answer through both webhooks, and the pod that it would store.
fn served(connection: &mut Connection, pod: &Value) -> (Answer, Value) {
    let mutated = patched(pod, &patch_of(&connection.post("/mutate", &review(pod)).unwrap().json()["response"]));
    let response = connection.post("/validate", &review(&mutated)).unwrap().json()["response"].take();
    let notes = &response["auditAnnotations"];
    ((text(&notes["verdict"]), (response["allowed"] == false).then(|| text(&notes["code"]))), mutated)
}

fn checked(result: &Value) -> Answer {
    (text(&result["verdict"]), (result["allowed"] == false).then(|| text(&result["codes"][0])))
}

fn named<'a>(rows: &'a Value, name: &Value) -> Vec<&'a Value> {
    items(rows).iter().filter(|row| row["name"] == *name).collect()
}

#[test]
fn check_audit_whatif_and_the_server_agree_on_every_pod() {
    let mut seen = BTreeSet::new();
    for seed in 0..25 {
        let mut random = Random::new(seed);
        let Tenancy { nodes, namespaces, policy, .. } = Tenancy::draw(&mut random);
        // With room for all, no replacement takes another's place.
        let roomy = nodes.into_iter().map(|node| node.offers("pods", "110"));
        let folder =
            Folder::new(roomy.chain(namespaces).chain([policy_config_map("berth-system", &policy.to_string())]));
        let pods: Vec<_> = (0..40).map(|at| random.simple_pod(&format!("p{at}"))).collect();
        let with = |command: &str, objects: Vec<Value>| {
            folder.write("more.json", list(objects).to_string());
            folder.run(&format!("{command} -o json --cluster more.json")).json()
        };

        let server = folder.serve(&[]);
        let mut connection = server.connect();
        let (answers, stored): (Vec<_>, Vec<_>) = pods.iter().map(|pod| served(&mut connection, pod)).unzip();
        let results = folder.check("json", list(pods.clone()).to_string()).json();
        let sets: Vec<_> = pods.iter().map(|pod| workload("ReplicaSet", pod.clone())).collect();
        let of_workloads = with("audit", sets.clone());
        let of_pending = with("audit", stored.clone());
        let running =
            stored.iter().map(|pod| pod.clone().owned_by("ReplicaSet", &text(&pod["metadata"]["name"])).on("doomed"));
        let effects = with("whatif doomed --remove", running.chain(sets).chain([node("doomed")]).collect());

        for (at, (pod, answer)) in pods.iter().zip(&answers).enumerate() {
            let (name, (verdict, denial), case) = (&pod["metadata"]["name"], answer, format!("seed {seed}: {pod}"));
            assert_eq!(checked(&results["results"][at]), *answer, "check, {case}");

            let code = |audit: &Value| named(&audit["findings"], name).first().map(|finding| text(&finding["code"]));
            // The webhook lets the pods of an empty group wait, and audit does not let that go unnoticed.
            let is_in_an_empty_group = results["results"][at]["codes"][0] == "empty-group";
            let reported = if is_in_an_empty_group { Some("empty-group".to_owned()) } else { denial.clone() };
            assert_eq!(code(&of_workloads), reported, "audit of a workload, {case}");
            // A stored pod that tolerates another group is told to go, where a new one is told to drop the toleration.
            let expected = reported.as_ref().map(|code| code.replace("foreign-toleration", "unconfined-pod"));
            assert_eq!(code(&of_pending), expected, "audit of a Pending pod, {case}");

            let eviction = named(&effects["evictions"], name)[0];
            assert_eq!(eviction["verdict"], *verdict, "whatif, {case}");
            let in_the_end = eviction["onceDeleted"].as_str().or(eviction["replacement"].as_str());
            let has_a_node = matches!(in_the_end, Some("fits" | "may-return"));
            assert_eq!(has_a_node, denial.is_none() && verdict == "fits", "whatif, {case}");
            seen.insert(denial.clone().unwrap_or(verdict.clone()));
        }
    }
    let expected =
        "contradiction fits foreign-selector foreign-toleration node-affinity node-selector untolerated-taint waits";
    assert!(expected.split(' ').all(|word| seen.contains(word)), "{seen:?}");
}

#[test]
fn a_stored_pod_is_refused_by_check_for_what_the_webhook_would_refuse() {
    let check = |pod: Value| {
        let results = Folder::new(tenants().into_iter().chain([pod])).run("check pod/web -n blog -o json").json();
        column(&results["results"], &["allowed", "codes"]).concat()
    };
    assert_eq!(check(pod("blog").tolerates("").selects("dedicated", "team-a")), r#"false ["foreign-selector"]"#);
    assert_eq!(check(pod("blog").tolerates("dedicated=team-a")), r#"false ["foreign-toleration"]"#);
    assert_eq!(check(pod("blog").on("a1")), r#"false ["foreign-node"]"#);
    assert_eq!(check(pod("blog").tolerates("")), r#"true ["unconfined-pod"]"#);
    assert_eq!(check(pod("blog").tolerates("").on("s1")), "true []");
}

#[test]
fn a_review_lists_the_nodes_that_its_pod_does() {
    let world = World::new((0..40).map(|at| node(&format!("n{at}"))));
    assert_eq!([pod("default"), review(&pod("default"))].map(|input| world.check(&input).nodes().len()), [40, 40]);
}
