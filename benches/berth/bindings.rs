//! What checking the scheduler's Bindings costs it, with berth up, down and hanging.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use crate::median;
use crate::support::plane::Plane;
use crate::support::*;

const NODES: usize = 100;
const PODS: usize = 2000;
const ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Berth {
    NotAsked,
    Up,
    Down,
    Hanging,
}

fn has_pending_pods(plane: &Plane) -> bool {
    plane.admin().get("/api/v1/namespaces/blog/pods?limit=1&fieldSelector=spec.nodeName%3D")["items"][0].is_object()
}

/// Pods bound a second, and the milliseconds that one Binding takes while nothing else goes on.
fn measure(berth: Berth) -> (f64, f64) {
    let plane = Plane::start_with("");
    plane.add(tenants().into_iter().chain((0..NODES).map(|at| node(&format!("n{at}")))));
    plane.add((0..PODS).map(|at| pod("blog").named(&format!("p{at}"))));
    plane.install_with(&json!({"checkSchedulerBindings": berth != Berth::NotAsked}));
    let server = plane.serve(&[]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    if berth == Berth::Hanging {
        plane.front.route_to(&[silent.local_addr().unwrap().port()]);
    }
    let _server = matches!(berth, Berth::NotAsked | Berth::Up).then_some(server);

    let bind = |_| {
        let (path, started) = ("/api/v1/namespaces/blog/pods/p0/binding?dryRun=All", Instant::now());
        plane.user("scheduler").send("POST", path, Some(&binding("blog", "p0", "n0"))).accepted();
        started.elapsed().as_secs_f64() * 1000.0
    };
    let latency = median((0..if berth == Berth::Hanging { 3 } else { 101 }).map(bind).collect());

    let started = Instant::now();
    let plane = plane.with_scheduler(json!({}));
    while has_pending_pods(&plane) {
        assert!(started.elapsed() < Duration::from_secs(300));
        std::thread::sleep(Duration::from_millis(100));
    }
    (PODS as f64 / started.elapsed().as_secs_f64(), latency)
}

pub fn run() {
    let cases = [
        (Berth::NotAsked, "`checkSchedulerBindings: false`"),
        (Berth::Up, "berth is up"),
        (Berth::Down, "berth refuses connections"),
        (Berth::Hanging, "berth hangs"),
    ];
    let rounds: Vec<_> = (0..ROUNDS).map(|_| cases.map(|(berth, _)| measure(berth))).collect();
    println!("| | pods bound a second | one Binding |\n|---|--:|--:|");
    for (at, (_, name)) in cases.into_iter().enumerate() {
        let (rates, latencies) = rounds.iter().map(|round| round[at]).unzip();
        println!("| {name} | {:.0} | {:.1} ms |", median(rates), median(latencies));
    }
}
