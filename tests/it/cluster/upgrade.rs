//! Upgrading from 0.2.0. The ignored tests need its binary, which `make test-upgrade` builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use time::{Duration, OffsetDateTime};

use crate::support::command::{BERTH, ROOT, run};
use crate::support::plane::Plane;
use crate::support::process::Server;
use crate::support::*;

const RELEASE: &str = "tests/data/release-0.2.0";
/// As the old replica writes it, and as the new one does.
const FENCES: [&str; 2] = ["dedicated NotIn team-a,team-b", "dedicated DoesNotExist"];
const SECRET: &str = "/api/v1/namespaces/berth-system/secrets/berth-tls";

/// The data of `berth-tls` as 0.1.0 or 0.2.0 wrote it ten days ago. It is made here, since a fixture would expire.
fn released_secret() -> Value {
    let lasting = |days, name: &str, names: Vec<String>| {
        let mut params = CertificateParams::new(names).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_before =
            OffsetDateTime::from_unix_timestamp(jiff::Timestamp::now().as_second()).unwrap() - Duration::days(10);
        params.not_after = params.not_before + Duration::days(days);
        params
    };
    let mut authority = lasting(3650, "berth CA 0123abcd", Vec::new());
    (authority.is_ca, authority.key_usages) =
        (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyUsagePurpose::KeyCertSign]);
    let authority_key = KeyPair::generate().unwrap();
    let (authority_pem, authority) =
        (authority_key.serialize_pem(), CertifiedIssuer::self_signed(authority, authority_key).unwrap());
    let name = "berth.berth-system.svc";
    let (mut serving, key) = (lasting(90, name, vec![name.to_owned()]), KeyPair::generate().unwrap());
    serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let certificate = serving.signed_by(&key, &authority).unwrap();
    let files = [
        ("ca.crt", authority.pem()),
        ("ca.key", authority_pem),
        ("tls.crt", certificate.pem()),
        ("tls.key", key.serialize_pem()),
    ];
    files.into_iter().map(|(name, pem)| (name, BASE64_STANDARD.encode(pem))).collect()
}

/// Stops the stream of pods even if the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[derive(Clone, Copy)]
enum Installer {
    Helm,
    Kubectl,
}

impl Installer {
    fn values(plane: &Plane) -> String {
        format!(
            "-n berth-system -f {RELEASE}/values.yaml --set image.repository=berth,service.port={}",
            plane.front.port
        )
    }

    fn install_the_release(self, plane: &Plane) {
        let rendered = std::fs::read_to_string(format!("{ROOT}/{RELEASE}/install.yaml")).unwrap();
        let rendered = rendered.replace("port: 443", &format!("port: {}", plane.front.port));
        match self {
            Self::Kubectl => plane.run("kubectl", "apply -f -", &rendered).exits(0),
            Self::Helm => {
                // Helm stores the objects and the values, which is all that an upgrade reads of the old chart.
                plane.folder.write("old/Chart.yaml", "{apiVersion: v2, name: berth, version: 0.2.0}");
                plane.folder.write("old/install.yaml", rendered);
                plane.folder.write("old/templates/all.yaml", r#"{{ .Files.Get "install.yaml" }}"#);
                plane.add([namespace("berth-system")
                    .label("app.kubernetes.io/managed-by", "Helm")
                    .annotate("meta.helm.sh/release-name", "berth")
                    .annotate("meta.helm.sh/release-namespace", "berth-system")]);
                plane
                    .run("helm", &format!("install berth {} {}", plane.folder.path("old"), Self::values(plane)), "")
                    .exits(0)
            }
        };
    }

    fn upgrade(self, plane: &Plane) {
        match self {
            Self::Helm => {
                plane.run("helm", "upgrade berth manifests/chart -n berth-system --reset-then-reuse-values", "")
            }
            Self::Kubectl => {
                let rendered =
                    plane.run("helm", &format!("template berth manifests/chart {}", Self::values(plane)), "");
                plane.run("kubectl", "apply -f -", &rendered.exits(0).out)
            }
        }
        .exits(0);
    }
}

#[test]
fn the_policy_and_the_secret_that_the_first_release_stored_still_open() {
    let plane = Plane::start();
    plane.add(tenants().into_iter().chain([namespace("monitoring")]));
    plane.install();
    let released = "create --dry-run=client -f tests/data/release-0.1.0/install.yaml -o jsonpath={.data.policy\\.yaml}";
    let policy = plane.run("kubectl", released, "").exits(0).out;
    let config_map = "/api/v1/namespaces/berth-system/configmaps/berth-policy";
    plane.admin().patch(config_map, &json!({"data": {"policy.yaml": policy}})).accepted();
    let secret = released_secret();
    plane.admin().patch(SECRET, &json!({"data": secret})).accepted();

    let _server = plane.serve(&[]);
    assert_eq!(plane.admin().get(SECRET)["data"], secret);
    assert_has(plane.berth("snapshot").exits(0).out, "example.com/warming-up");
    // Only that policy makes `monitoring` a guest.
    plane.admin().dry_run(&pod("monitoring").tolerates("dedicated=team-a")).accepted();
    plane.admin().dry_run(&pod("blog").tolerates("dedicated=team-a")).refused(403, "may not use");
}

fn released_binary() -> PathBuf {
    let binary = PathBuf::from(std::env::var_os("BERTH_RELEASED").expect("run `make test-upgrade`"));
    assert_eq!(run(Command::new(&binary).arg("--version"), b"").out.trim(), "berth 0.2.0");
    binary
}

/// With this build as both replicas, these two show only that the chart's own upgrade leaves no gap.
#[test]
fn helm_replaces_the_released_chart_without_a_gap() {
    upgrade_under_a_stream_of_pods(Installer::Helm, Path::new(BERTH));
}

#[test]
fn kubectl_replaces_the_released_chart_without_a_gap() {
    upgrade_under_a_stream_of_pods(Installer::Kubectl, Path::new(BERTH));
}

#[test]
#[ignore = "make test-upgrade"]
fn no_pod_is_refused_or_left_unpinned_while_helm_upgrades_the_release() {
    upgrade_under_a_stream_of_pods(Installer::Helm, &released_binary());
}

#[test]
#[ignore = "make test-upgrade"]
fn no_pod_is_refused_or_left_unpinned_while_kubectl_upgrades_the_release() {
    upgrade_under_a_stream_of_pods(Installer::Kubectl, &released_binary());
}

/// Everything in `old` is in `new` too.
#[track_caller]
fn assert_kept(old: &Value, new: &Value) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| assert_kept(value, &new[key])),
        Value::Array(items) => {
            assert_eq!(Some(items.len()), new.as_array().map(Vec::len), "{old} became {new}");
            items.iter().enumerate().for_each(|(at, item)| assert_kept(item, &new[at]));
        }
        _ => assert_eq!(old, new),
    }
}

#[test]
#[ignore = "make test-upgrade"]
fn the_snapshot_the_baselines_and_the_annotation_that_the_release_stored_open_whole() {
    let (plane, binary) = (&Plane::start(), released_binary());
    // This pod is older than its node's group, so it is misplaced.
    plane.add(tenants().into_iter().chain([pod("blog").named("stray").on("a1")]));
    let old = install_and_serve(plane, Installer::Helm, &binary);
    let agents = [pod("shop").requires(&["disk DoesNotExist"]), pod("blog").tolerates("")];
    let agents = agents.map(|pod| workload("DaemonSet", pod.named("agent")));
    let stored = agents.each_ref().map(|agent| plane.admin().create(agent).accepted());
    assert!(
        stored.iter().all(|each| each["spec"]["template"]["metadata"]["annotations"]["berth.dev/added"].is_string())
    );

    let folder = &plane.folder;
    let released = |arguments: &str| {
        let mut command = Command::new(&binary);
        command.args(arguments.split(' ')).current_dir(folder.0.path()).env_clear();
        run(command.env("KUBECONFIG", plane.kubeconfig("admin")), b"")
    };
    let snapshot = released("snapshot").exits(0);
    folder.write("old.json", &snapshot.out);
    folder.write("typo.json", pod("blog").selects("disk", "sdd").to_string());
    let commands = [("check -f typo.json", "node-selector"), ("audit", "blog/stray")];
    let baselines = commands.map(|(command, _)| released(&format!("{command} -o json")).exits(1).out);

    Installer::Helm.upgrade(plane);
    drop(old);
    let _new = plane.serve(&[]);

    assert_kept(&snapshot.json(), &folder.berth("snapshot --cluster old.json", "").exits(0).json());
    for ((command, finding), baseline) in commands.into_iter().zip(baselines) {
        folder.write("known.json", baseline);
        assert_has(plane.berth(command).exits(1).out, finding);
        plane.berth(&format!("{command} --baseline known.json")).exits(0);
    }
    // The record says what berth added, so the tenant's DaemonSet can follow its namespace to no group.
    plane.admin().patch("/api/v1/namespaces/shop", &json!({"metadata": {"labels": {"dedicated": null}}})).accepted();
    let moved = eventually("berth has seen the label go", || {
        let touch = json!({"metadata": {"labels": {"touched": fastrand::u32(..).to_string()}}});
        let template = plane.admin().patch(&url_of(&agents[0]), &touch).accepted()["spec"]["template"].take();
        (template != stored[0]["spec"]["template"]).then_some(template)
    });
    assert_eq!(terms_of(&moved), terms_of(&agents[0]["spec"]["template"]));
    assert_eq!(moved["spec"]["tolerations"], Value::Null);
}

/// The replica writes the Secret itself.
fn install_and_serve(plane: &Plane, installer: Installer, binary: &Path) -> Server {
    plane.front.listen_on("127.1.0.10");
    installer.install_the_release(plane);
    let old = Server::start(binary, &["--kubeconfig", &plane.kubeconfig_of_berth(), "--shutdown-delay", "2s"]).ready();
    plane.front.route_to(&[old.port]);
    plane.await_webhooks();
    old
}

fn upgrade_under_a_stream_of_pods(installer: Installer, old_binary: &Path) {
    let plane = &Plane::start();
    plane.add(tenants());
    let mut old = install_and_serve(plane, installer, old_binary);
    let secret = plane.admin().get(SECRET)["data"].take();
    assert!(secret["ca.key"].is_string());

    let (stop, created) = (&AtomicBool::new(false), &AtomicUsize::new(0));
    let let_some_pods_in = || {
        let until = created.load(Ordering::Relaxed) + 30;
        eventually("more pods are created", || {
            (created.load(Ordering::Relaxed) > until || stop.load(Ordering::Relaxed)).then_some(())
        });
    };
    let _new = std::thread::scope(|scope| {
        scope.spawn(move || {
            let _stop = StopOnDrop(stop);
            for at in (0..20_000).take_while(|_| !stop.load(Ordering::Relaxed)) {
                let (pod, terms) = match at % 3 {
                    0 => (pod("shop"), vec![json!([term(&["dedicated In team-a"])])]),
                    1 => (pod("blog").tolerates(""), FENCES.map(|fence| json!([term(&[fence])])).to_vec()),
                    _ => (pod("blog"), vec![Value::Null]),
                };
                let stored = plane.admin().create(&pod.named(&format!("p{at}"))).accepted();
                assert!(terms.contains(terms_of(&stored)), "{stored}");
                created.fetch_add(1, Ordering::Relaxed);
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        });
        let _stop = StopOnDrop(stop);
        let_some_pods_in();
        installer.upgrade(plane);
        let_some_pods_in();

        // As the Deployment rolls: a new replica is ready before the old one stops.
        let new = plane.replica(&[]).ready();
        plane.front.route_to(&[old.port, new.port]);
        let_some_pods_in();
        old.process.terminate();
        plane.front.route_to(&[new.port]);
        assert!(old.process.wait().success());
        let_some_pods_in();

        eventually("doctor finds nothing wrong", || (plane.berth("doctor").code == 0).then_some(()));
        new
    });
    assert_eq!(plane.admin().get(SECRET)["data"], secret);
    assert_has(plane.berth("snapshot").exits(0).out, "example.com/warming-up");
    plane.admin().dry_run(&pod("blog").tolerates("dedicated=team-a")).refused(403, "may not use");
}
