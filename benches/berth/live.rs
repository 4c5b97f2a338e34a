//! berth on a real API server with 5,000 full-size nodes: memory, changes, and what it adds to creating a pod.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use crate::client::Load;
use crate::files::{each_pod, filled};
use crate::fixtures::{Job, STANDARD, node_name};
use crate::support::command::BERTH;
use crate::support::identity::Identity;
use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::random::Random;
use crate::support::*;
use crate::{empty, median, peak_memory, percentile};

fn start() -> Plane {
    let plane = Plane::start_with("");
    plane.add(STANDARD.namespaces());
    std::thread::scope(|scope| {
        for first in 0..4 {
            let plane = &plane;
            scope.spawn(move || plane.add((first..STANDARD.nodes).step_by(4).map(|at| STANDARD.full_node(at))));
        }
    });
    plane
}

fn memory(server: &Server) -> f64 {
    peak_memory(server.process.id()).unwrap()
}

/// A restarted API server has none of the history that a watch would resume from, so most list again.
fn relist(plane: &mut Plane, server: &Server) {
    plane.add([namespace("newest")]);
    plane.restart_api_server();
    let relisted = |resource: &str| {
        server.process.log().lines().any(|line| line.contains("watch is back") && line.contains(resource))
    };
    eventually("berth has listed again", || {
        (relisted("nodes") && server.metric("berth_cache_stale") == 0.0).then_some(())
    });
}

/// A real control plane has machines of its own. Here it can only be made to yield.
fn lower_priority(plane: &Plane) {
    for id in plane.process_ids() {
        let threads = std::fs::read_dir(format!("/proc/{id}/task")).unwrap().map(|entry| entry.unwrap().file_name());
        std::process::Command::new("renice").args(["-n", "19", "-p"]).args(threads).output().unwrap();
    }
}

/// Runs `measure` while nodes change labels and taints 100 times a second. Returns the rate reached too.
fn with_churn<T>(plane: &Plane, measure: impl FnOnce() -> T) -> (T, f64) {
    let (done, next, started) = (AtomicBool::new(false), AtomicUsize::new(0), Instant::now());
    let change = || {
        while !done.load(Relaxed) {
            let at = next.fetch_add(1, Relaxed);
            std::thread::sleep(
                (started + Duration::from_millis(10) * at as u32).saturating_duration_since(Instant::now()),
            );
            let (node, stamp) = (STANDARD.node(at % STANDARD.nodes), format!("v{}", fastrand::u8(..8)));
            let patch = match at % 2 {
                0 => json!({"metadata": {"labels": {"churn": format!("{stamp}-{}", fastrand::u16(..))}}}),
                _ => json!({"spec": node.taint(&format!("node.kubernetes.io/unreachable={stamp}:NoExecute"))["spec"]}),
            };
            plane.admin().patch(&format!("/api/v1/nodes/{}", node_name(at % STANDARD.nodes)), &patch).accepted();
        }
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(change)));
        let measured = measure();
        done.store(true, Relaxed);
        (measured, next.load(Relaxed) as f64 / started.elapsed().as_secs_f64())
    })
}

/// From the API server's answer to a label change, to berth's first answer that knows of it.
fn propagation(plane: &Plane, server: &Server) -> Vec<f64> {
    let (mut connection, shared) = (server.connect(), STANDARD.nodes - 1);
    let once = |at| {
        let value = format!("v{at}");
        let probe = review(&pod(&STANDARD.namespace_for(shared)).selects("fresh", &value).tolerates("workload"));
        plane
            .admin()
            .patch(&format!("/api/v1/nodes/{}", node_name(shared)), &json!({"metadata": {"labels": {"fresh": value}}}))
            .accepted();
        let changed = Instant::now();
        while connection.post("/validate", &probe).unwrap().json()["response"]["allowed"] == false {
            assert!(changed.elapsed() < Duration::from_secs(30));
            std::thread::sleep(Duration::from_millis(1));
        }
        changed.elapsed().as_secs_f64() * 1000.0
    };
    (0..200).map(once).collect()
}

fn create_latency(plane: &Plane) {
    let mut random = Random::new(4);
    let mut times = [Vec::new(), Vec::new()];
    for at in (0..1000).map(|at| at * 5) {
        let pod = STANDARD.pod_for(at, &mut random).with(json!({"metadata": {"managedFields": null}}));
        for (times, pod) in times.iter_mut().zip([pod.clone(), pod.within("kube-system")]) {
            let started = Instant::now();
            let response = plane.admin().create(&pod);
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            response.accepted();
        }
    }
    let [with, without] = times.map(|mut times| (percentile(&mut times, 50), percentile(&mut times, 99)));
    println!("| creating a tenant's pod, median and p99 | {:.2} and {:.2} ms |", with.0, with.1);
    println!("| the same pod in an exempt namespace | {:.2} and {:.2} ms |", without.0, without.1);
}

pub fn nodes() {
    let mut plane = start();
    plane.install();
    let server = plane.serve(&[]);
    println!("| what | measured |\n|---|--:|\n| peak memory after the first sync | {:.1} MiB |", memory(&server));
    create_latency(&plane);

    let [identity] = Identity::issue(["bench"]);
    let (bodies, other) = (STANDARD.reviews(Job::Admit, &STANDARD.world()), http::tls(&identity.authority, None));
    let berth = Load::new(server.port, &server.tls(), "/validate", &bodies, Job::Admit.marker());
    let (_empty, port) = empty::start(&identity, &other);
    lower_priority(&plane);
    for (name, load) in
        [("berth", berth), ("the empty handler", Load::new(port, &other, "/validate", &bodies, empty::MARKER))]
    {
        let p99 = || percentile(&mut load.latencies(4, Duration::from_millis(1), Duration::from_secs(5)), 99);
        let (quiet, (churning, rates)): (Vec<_>, (Vec<_>, Vec<_>)) =
            (0..3).map(|_| (p99(), with_churn(&plane, p99))).unzip();
        println!(
            "| p99 of {name}, quiet and at {:.0} changes a second | {:.2} and {:.2} ms |",
            median(rates),
            median(quiet),
            median(churning)
        );
    }
    let (mut delays, _) = with_churn(&plane, || propagation(&plane, &server));
    println!(
        "| a change is in force, median and slowest of 200 | {:.0} and {:.0} ms |",
        percentile(&mut delays, 50),
        percentile(&mut delays, 100)
    );

    relist(&mut plane, &server);
    println!("| peak memory through all that and a relist | {:.1} MiB |", memory(&server));
    let mut crowded = pod(&STANDARD.namespace_for(0));
    crowded["spec"]["tolerations"] = vec![json!({}); 1_000_000].into();
    server.connect().post("/mutate", &review(&crowded)).unwrap();
    println!("| peak memory after a 3 MB pod of a million empty tolerations | {:.1} MiB |", memory(&server));
}

/// The seconds that it takes to read every pod and do nothing with them.
fn plain_list(plane: &Plane) -> f64 {
    let (started, mut token) = (Instant::now(), String::new());
    loop {
        let page = plane.admin().send("GET", &format!("/api/v1/pods?limit=500&continue={token}"), None).body;
        match String::from_utf8_lossy(&page[..1000]).split_once(r#""continue":""#) {
            Some((_, rest)) => token = rest.split('"').next().unwrap().to_owned(),
            None => return started.elapsed().as_secs_f64(),
        }
    }
}

pub fn pods() {
    let mut plane = start();
    let (queue, work) = mpsc::sync_channel::<String>(100);
    let (work, created) = (Mutex::new(work), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for text in std::iter::from_fn(|| work.lock().unwrap().recv().ok()) {
                    let pod: Value = serde_json::from_str(&text).unwrap();
                    // Only text: nothing is ever sent to a pod's address.
                    let address = Ipv4Addr::from_bits(0x7f80_0000 + created.fetch_add(1, Relaxed) as u32).to_string();
                    plane.admin().create(&pod).accepted();
                    let status = json!({"status": {"podIPs": [{"ip": address}]}});
                    plane.admin().patch(&format!("{}/status", url_of(&pod)), &status).accepted();
                }
            });
        }
        let prepare = |pod: Value| pod.with(json!({"metadata": {"managedFields": null}})).to_string();
        each_pod(STANDARD, 150_000, prepare, move |template, name, node| {
            queue.send(filled(template, &name, &node)).unwrap()
        });
    });
    plane.install();
    let plain = plain_list(&plane);
    let started = Instant::now();
    let server = plane.serve(&[]);
    println!(
        "| with `--watch-pods` and 150,000 pods | measured |\n|---|--:|\n| first sync | {:.0} s |",
        started.elapsed().as_secs_f64()
    );
    println!("| a plain list of the pods, 500 to a page | {plain:.0} s |");
    println!("| peak memory after the first sync | {:.1} MiB |", memory(&server));
    let bodies = STANDARD.reviews(Job::Admit, &STANDARD.world());
    let without = Server::start(Path::new(BERTH), &["--kubeconfig", &plane.kubeconfig_of_berth()]).ready();
    let loads =
        [&server, &without].map(|each| Load::new(each.port, &each.tls(), "/validate", &bodies, Job::Admit.marker()));
    let rates: Vec<_> =
        (0..31).map(|_| loads.each_ref().map(|load| load.throughput(Duration::from_millis(250)))).collect();
    println!("| admissions a second | {:.0} |", median(rates.iter().map(|rates| rates[0]).collect()));
    println!(
        "| against a replica without the flag | {:.2} |",
        median(rates.iter().map(|rates| rates[0] / rates[1]).collect())
    );
    drop(without);
    relist(&mut plane, &server);
    println!("| peak memory through a relist | {:.1} MiB |", memory(&server));
}
