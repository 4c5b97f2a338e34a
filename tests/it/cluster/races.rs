//! Pods that arrive before berth has heard of the change that came just before them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::*;

const CONFIRMED: &str = r#"berth_cache_confirmations_total{result="ok"}"#;

/// With two replicas, a pod is patched by one view of the cluster and checked by another.
fn two_replicas() -> (Plane, [Server; 2]) {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    let replicas = [plane.replica(&[]), plane.replica(&[])].map(Server::ready);
    plane.front.route_to(&replicas.each_ref().map(|replica| replica.port));
    plane.await_webhooks();
    (plane, replicas)
}

/// The first hundred nodes are few enough for the barrier to read whole, and the rest are not.
#[test]
fn no_pod_is_denied_for_a_node_that_was_labelled_just_before_it() {
    let (plane, _replicas) = two_replicas();
    for at in (0..200).map(|at| format!("n{at}")) {
        plane.add([node(&at)]);
        plane.admin().patch(&url_of(&node(&at)), &json!({}).label("rack", &at)).accepted();
        plane.dev().dry_run(&pod("blog").selects("rack", &at)).accepted();
    }
    let stuck = pod("blog").selects("rack", "none");
    eventually("the rest are denied", || (plane.dev().dry_run(&stuck).status == 400).then_some(()));
}

/// How often the API server has been asked for nodes, other than by a watch.
fn reads_of_nodes(plane: &Plane) -> f64 {
    let metrics = plane.admin().send("GET", "/metrics", None).text();
    let counts = metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_request_total{") && line.contains(r#"resource="nodes""#));
    let reads = counts.filter(|line| line.contains(r#"verb="LIST""#));
    reads.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
fn an_admitted_pod_waits_for_nothing_and_denied_pods_share_their_requests() {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    let server = plane.serve(&[]);
    let before = reads_of_nodes(&plane);
    for namespace in ["shop", "blog"].repeat(20) {
        plane.dev().dry_run(&pod(namespace)).accepted();
    }
    assert_eq!((server.metric(CONFIRMED), reads_of_nodes(&plane)), (0.0, before));

    let started = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                for _ in 0..20 {
                    plane.dev().dry_run(&pod("blog").tolerates("dedicated=team-a")).refused(403, "team-a");
                }
            });
        }
    });
    // A slower machine only raises the allowance.
    let (reads, allowance) = (reads_of_nodes(&plane) - before, 10.0 + 4.0 * started.elapsed().as_secs_f64());
    assert!(reads > 0.0 && reads <= allowance, "{reads} lists for 320 denials");
}

#[test]
fn a_pod_whose_namespace_changes_group_is_admitted_or_told_to_retry() {
    let (plane, _replicas) = two_replicas();
    plane.add([tenant("moving", "team-a")]);
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let create = |pod: Value| {
            let (plane, is_done) = (&plane, &is_done);
            scope.spawn(move || {
                let answers = (0..5000).take_while(|_| !is_done.load(Relaxed)).map(|_| plane.dev().dry_run(&pod));
                let (admitted, refused): (Vec<_>, Vec<_>) = answers.partition(|answer| answer.status == 201);
                refused.iter().for_each(|answer| answer.refused(503, "retry in a moment"));
                assert!(!admitted.is_empty());
            })
        };
        for pod in [pod("moving"), pod("moving"), pod("moving").tolerates("")] {
            create(pod);
        }
        for group in [json!("team-b"), json!(null), json!("team-a"), json!(null), json!("team-b"), json!("team-a")]
            .iter()
            .cycle()
            .take(36)
        {
            plane
                .admin()
                .patch(&url_of(&namespace("moving")), &json!({"metadata": {"labels": {"dedicated": group}}}))
                .accepted();
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        is_done.store(true, Relaxed);
    });
    plane.dev().dry_run(&pod("moving").tolerates("dedicated=team-b")).refused(403, "team-b");
}
