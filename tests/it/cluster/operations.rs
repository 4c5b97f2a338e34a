//! Installing with Helm, and running unattended through restarts and rotations.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::identity::Identity;
use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::*;

const SECRET: &str = "/api/v1/namespaces/berth-system/secrets/berth-tls";
const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/berth";
const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/berth";
/// Short enough that the pair is renewed every 20 s, and the CA replaced after about 38.
const LIFETIMES: [&str; 3] = ["--cert-lifetime=30s", "--ca-lifetime=60s", "--shutdown-delay=3s"];

fn helm(plane: &Plane, verb: &str) -> String {
    let values =
        format!("--set service.port={} --set service.clusterIP=127.1.0.10,image.repository=berth", plane.front.port);
    plane
        .run("helm", &format!("{verb} berth manifests/chart -n berth-system --create-namespace {values}"), "")
        .exits(0)
        .out
}

/// The chart, installed by Helm, with two replicas.
fn installed(arguments: &[&str]) -> (Plane, [Server; 2]) {
    let plane = Plane::start();
    plane.add(tenants());
    helm(&plane, "install");
    // A Service's address can serve several tests at once, since each has a port of its own.
    plane.front.listen_on("127.1.0.10");
    let replicas = [plane.replica(arguments), plane.replica(arguments)].map(Server::ready);
    plane.front.route_to(&replicas.each_ref().map(|replica| replica.port));
    plane.await_webhooks();
    (plane, replicas)
}

#[test]
fn doctor_passes_a_fresh_install_and_finds_a_missing_right() {
    let (plane, _replicas) = installed(&[]);
    let healthy = plane.berth("doctor").exits(0).out;
    for check in ["registrations", "certificates", "namespace guard", "RBAC", "reached", "pins", "denies", "isolates"] {
        assert_has(&healthy, &format!("ok   {check}:"));
    }

    plane.revoke_from_berth("configmaps");
    eventually("doctor sees it", || {
        plane.berth("doctor").out.contains("may not: list configmaps cluster-autoscaler-status").then_some(())
    });
}

#[test]
fn the_chart_renders_the_same_each_time_and_uninstalls_without_a_trace() {
    let (plane, replicas) = installed(&[]);
    assert_eq!(helm(&plane, "template"), helm(&plane, "template"));
    plane.run("helm", "uninstall berth -n berth-system", "").exits(0);
    drop(replicas);
    let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,\
                 clusterroles,clusterrolebindings,roles,rolebindings,priorityclasses,flowschemas,secrets,configmaps,services,deployments,pdb,serviceaccounts";
    let left = plane.run("kubectl", &format!("get {kinds} -A -o name"), "").exits(0).out;
    assert!(!left.contains("berth"), "{left}");
    eventually("a tenant's pod is admitted", || (plane.admin().create(&pod("shop")).status == 201).then_some(()));
}

#[test]
fn no_call_fails_through_restarts_and_rotations() {
    let (plane, replicas) = installed(&LIFETIMES);
    assert_eq!(replicas[0].admin("/ca.crt").text(), replicas[1].admin("/ca.crt").text());
    assert!(under_steady_load(&plane, replicas).iter().all(Server::is_ready));
}

#[test]
fn berth_changes_nothing_in_a_registration_but_its_bundle() {
    let plane = Plane::start();
    plane.install();
    let without_bundles = || {
        let registration = plane.admin().get(VALIDATING);
        let hooks = items(&registration["webhooks"]).iter().cloned();
        hooks.map(|hook| hook.with(json!({"clientConfig": {"caBundle": null}}))).collect::<Vec<_>>()
    };
    let installed = without_bundles();
    let _server = plane.serve(&[]);
    assert!(installed.len() > 3 && without_bundles() == installed);
}

/// A tenant's pods fail closed, so any call that fails shows.
fn under_steady_load(plane: &Plane, replicas: [Server; 2]) -> [Server; 2] {
    let (done, created) = (AtomicBool::new(false), AtomicUsize::new(0));
    let stored = |key: &str| plane.admin().get(SECRET)["data"][key].take();
    let (first_pair, first_authority) = (stored("tls.crt"), stored("ca.key"));
    let more_pods = || {
        let goal = created.load(Relaxed) + 20;
        eventually("more pods are created", || (created.load(Relaxed) > goal).then_some(()));
    };
    // Each old replica hands over to a new one, which forces new connections, and so new handshakes.
    let restart = |mut replicas: [Server; 2]| {
        for at in 0..2 {
            let mut old = std::mem::replace(&mut replicas[at], plane.replica(&LIFETIMES).ready());
            plane.front.route_to(&replicas.each_ref().map(|replica| replica.port));
            old.process.terminate();
            assert!(old.process.wait().success());
            more_pods();
        }
        replicas
    };
    std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            for at in (0..4000).take_while(|_| !done.load(Relaxed)) {
                let pod = plane.admin().create(&pod("shop").named(&format!("steady-{at}"))).accepted();
                assert_eq!(terms_of(&pod), &json!([term(&["dedicated In team-a"])]));
                created.fetch_add(1, Relaxed);
                std::thread::sleep(Duration::from_millis(40));
            }
        });
        let mut replicas = restart(replicas);
        eventually("the pair is renewed", || (stored("tls.crt") != first_pair).then_some(()));
        replicas = restart(replicas);
        eventually("a new CA is made", || (stored("ca.key") != first_authority).then_some(()));
        let last_old_pair = stored("tls.crt");
        eventually("it signs a pair", || (stored("tls.crt") != last_old_pair).then_some(()));
        replicas = restart(replicas);
        let authorities = || replicas[0].admin("/ca.crt").text().matches("BEGIN CERTIFICATE").count();
        eventually("the old CA has gone", || (authorities() == 1).then_some(()));
        more_pods();
        done.store(true, Relaxed);
        load.join().unwrap();
        replicas
    })
}

#[test]
fn berth_recovers_from_an_api_server_restart() {
    let (mut plane, replicas) = installed(&[]);
    plane.restart_api_server();
    plane.add([node("late").label("disk", "ssd")]);
    let answer = |disk| plane.admin().dry_run(&pod("blog").selects("disk", disk));
    eventually("berth denies again", || (answer("hdd").status == 400).then_some(()));
    eventually("berth knows the new node", || {
        Some(answer("ssd")).filter(|answer| answer.status == 201 && answer.warnings().is_empty())
    });
    assert!(replicas.iter().all(Server::is_ready));
}

#[test]
fn junk_in_the_secrets_ca_takes_no_trust_away() {
    let (plane, _replicas) = installed(&["--cert-lifetime=60s"]);
    let bundle = || plane.admin().get(VALIDATING)["webhooks"][0]["clientConfig"]["caBundle"].take();
    let trusted = bundle();
    plane.admin().patch(SECRET, &json!({"stringData": {"ca.crt": "junk"}})).accepted();
    eventually("the Secret is mended", || {
        assert_eq!(bundle(), trusted);
        (plane.admin().get(SECRET)["data"]["ca.crt"] == trusted).then_some(())
    });
    plane.admin().dry_run(&pod("shop")).accepted();
}

#[test]
fn a_foreign_ca_in_the_registration_is_taken_out_and_never_stored() {
    let (plane, _replicas) = installed(&["--cert-lifetime=60s"]);
    let bundle = || plane.admin().get(VALIDATING)["webhooks"][0]["clientConfig"]["caBundle"].take();
    let trusted = bundle();
    let [stranger] = Identity::issue(["stranger"]);
    let mut registration = plane.admin().get(MUTATING);
    registration["webhooks"][0]["clientConfig"]["caBundle"] = BASE64_STANDARD.encode(stranger.authority).into();
    plane.admin().patch(MUTATING, &json!({"webhooks": registration["webhooks"]})).accepted();
    eventually("the registration is mended", || {
        (plane.admin().get(MUTATING)["webhooks"][0]["clientConfig"]["caBundle"] == trusted).then_some(())
    });
    assert_eq!((&plane.admin().get(SECRET)["data"]["ca.crt"], &bundle()), (&trusted, &trusted));
}
