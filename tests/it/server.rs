//! The server on a cluster file: its wire, its limits, its certificates and its shutdown.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::support::command::{BERTH, Folder};
use crate::support::front::Front;
use crate::support::http::{self, Connection};
use crate::support::identity::Identity;
use crate::support::process::{Server, refused};
use crate::support::world::{patch_of, response};
use crate::support::*;

#[test]
fn reviews_are_answered_counted_and_logged_without_the_pods_body() {
    let folder = Folder::new(tenants());
    let server = folder.serve(&["--metrics-group-labels"]);
    let mut connection = server.connect();
    let mutated = connection.post("/mutate?timeout=10s", &review(&pod("shop"))).unwrap().json();
    assert_eq!((&mutated["apiVersion"], &mutated["kind"]), (&json!("admission.k8s.io/v1"), &json!("AdmissionReview")));
    assert_eq!(
        patch_of(&mutated["response"]),
        folder.check("json", pod("shop").to_string()).json()["results"][0]["patch"]
    );

    let mut stuck = pod("blog").named("x\n{\"forged\":1}").selects("disk", "sdd").annotate("key", "hunter2");
    stuck["spec"]["containers"][0]["env"] = json!([{"name": "KEY", "value": "hunter2"}]);
    let stuck = stuck.label("pod-template-hash", "5d4f").owned_by("ReplicaSet", "web-5d4f");
    let denied = connection
        .post("/validate", &review(&stuck).with(json!({"request": {"uid": "uid-2", "dryRun": true}})))
        .unwrap();
    assert_eq!((denied.status, &denied.json()["response"]["allowed"]), (200, &json!(false)));
    let garbage = connection.request("POST", "/validate", "", b"\"hunter2\"").unwrap();
    assert_eq!((garbage.status, garbage.text().starts_with("not an AdmissionReview: ")), (400, true));
    assert_eq!(connection.request("GET", "/validate", "", b"").unwrap().status, 405);

    let labels = r#"phase="validate",kind="Pod",verdict="never",code="node-selector",mode="enforce",outcome="denied",dry_run="true""#;
    assert_eq!(server.metric(&format!("berth_decisions_total{{{labels}}}")), 1.0);
    assert_eq!(server.metric(r#"berth_request_duration_seconds_count{phase="mutate"}"#), 1.0);
    assert_eq!(server.metric(r#"berth_group_nodes{group="team-a"}"#), 2.0);
    assert!(server.metric(r#"berth_certificate_expiry_timestamp_seconds{certificate="serving"}"#) > 1e9);

    let log = eventually("the last line is written", || {
        Some(server.process.log()).filter(|log| log.contains("request refused"))
    });
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |uid: &str| lines.iter().find(|line| line["uid"] == uid).unwrap();
    let (admitted, refused) = (line("7c1e"), line("uid-2"));
    assert_eq!(["code", "user", "workload"].map(|field| &refused[field]), ["node-selector", "dev", "Deployment/web"]);
    assert_eq!(refused["denial"], denied.json()["response"]["status"]["message"]);
    assert_eq!(["user", "workload", "denial"].map(|field| admitted.get(field)), [None; 3]);
    assert!(!log.contains("hunter2") && lines.iter().all(|line| line.get("forged").is_none()), "{log}");
}

#[test]
fn the_largest_update_is_answered_and_a_larger_body_is_refused_unread() {
    let server = Folder::new(tenants()).serve(&[]);
    let large = pod("blog").annotate("blob", &"x".repeat(14 << 20));
    let answer = server.connect().post("/validate", &update(&large, &large.clone().tolerates(""))).unwrap().json();
    assert_eq!(answer["response"]["auditAnnotations"]["code"], "foreign-toleration");

    let mut connection = server.connect();
    connection
        .write(format!("POST /validate HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n", (32 << 20) + 1).as_bytes())
        .unwrap();
    let response = connection.response().unwrap();
    assert_eq!((response.status, response.text().as_str()), (413, "the body is larger than 32 MiB\n"));
}

#[test]
fn clients_that_stall_are_dropped() {
    let server = Folder::new(tenants()).serve(&[]);
    let (mut silent, mut headless, mut bodiless) =
        (Connection::open(server.port, None).unwrap(), server.connect(), server.connect());
    headless.write(b"POST /validate HTTP/1.1\r\n").unwrap();
    bodiless.write(b"POST /validate HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{").unwrap();
    let mut kept_alive = server.connect();
    kept_alive.post("/validate", &review(&pod("blog"))).unwrap();

    assert_eq!(silent.0.read(&mut [0]).unwrap(), 0);
    assert_eq!(bodiless.response().unwrap().status, 408);
    assert!(headless.response().is_err());
    assert_eq!(["handshake-time", "header-time", "body-time"].map(|reason| server.metric(&refused(reason))), [1.0; 3]);
    assert_eq!(kept_alive.post("/validate", &review(&pod("blog"))).unwrap().status, 200);
}

#[test]
fn connections_past_the_limit_are_closed_at_once() {
    // The admin port has the same code and a limit small enough for any machine's file descriptors.
    let server = Folder::new(tenants()).serve(&[]);
    let request = |connection: &mut Connection| connection.request("GET", "/healthz", "", b"").is_ok();
    let mut open: Vec<_> = (0..70).map(|_| Connection::open(server.admin_port, None).unwrap()).collect();
    assert!((60..=64).contains(&open.iter_mut().map(request).filter(|served| *served).count()));
    drop(open);
    eventually("there is room again", || request(&mut Connection::open(server.admin_port, None).ok()?).then_some(()));
    assert!(server.metric(&refused("connections")) >= 6.0);
}

#[test]
fn a_swapped_secret_volume_is_served_and_a_mismatched_pair_is_not() {
    let folder = Folder::new(tenants());
    let ([first], [second]) = (Identity::issue(["berth"]), Identity::issue(["berth"]));
    // As the kubelet does it: the files are links through `..data`, and only that link ever changes.
    let mount = |version: &str, cert: &str, key: &str| {
        folder.write(&format!("{version}/tls.crt"), cert);
        folder.write(&format!("{version}/tls.key"), key);
        std::os::unix::fs::symlink(version, folder.path("..next")).unwrap();
        std::fs::rename(folder.path("..next"), folder.path("..data")).unwrap();
    };
    mount("v1", &first.cert, &first.key);
    let server =
        folder.serve(&["--tls-cert", &folder.path("..data/tls.crt"), "--tls-key", &folder.path("..data/tls.key")]);
    let serves =
        |identity: &Identity| Connection::open(server.port, Some(&http::tls(&identity.authority, None))).is_ok();
    assert!(serves(&first) && !serves(&second));

    mount("v2", &second.cert, &second.key);
    eventually("the new pair is served", || serves(&second).then_some(()));
    mount("v3", &first.cert, &second.key);
    eventually("the bad pair is logged", || server.process.log().contains("do not make a pair").then_some(()));
    assert!(serves(&second) && server.is_ready());
    folder
        .run("serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --tls-cert v3/tls.crt --tls-key v3/tls.key")
        .fails("do not make a pair");
}

#[test]
fn with_a_client_ca_only_the_named_client_is_served() {
    let folder = Folder::new(tenants());
    let ([own, api_server, kubelet], [stranger]) =
        (Identity::issue(["berth", "api-server", "kubelet"]), Identity::issue(["api-server"]));
    let [cert, key] = own.flags(&folder);
    let server = folder.serve(&[
        &cert,
        &key,
        "--client-ca",
        &folder.write("ca.crt", &own.authority),
        "--client-name",
        "api-server",
    ]);
    let is_served = |client: Option<&Identity>| {
        let config = http::tls(&own.authority, client.map(|client| (client.cert.as_str(), client.key.as_str())));
        Connection::open(server.port, Some(&config))
            .and_then(|mut connection| connection.post("/validate", &review(&pod("blog"))))
            .is_ok()
    };
    assert_eq!([Some(&api_server), Some(&kubelet), Some(&stranger), None].map(is_served), [true, false, false, false]);
}

#[test]
fn no_request_fails_when_one_of_two_replicas_is_terminated_under_load() {
    let (folder, [own], front) = (Folder::new(tenants()), Identity::issue(["berth"]), Front::start());
    let [cert, key] = own.flags(&folder);
    let [mut leaving, staying] = [(); 2].map(|()| folder.serve(&[&cert, &key, "--shutdown-delay=3s"]));
    front.route_to(&[leaving.port, staying.port]);
    let (config, done, answered) = (http::tls(&own.authority, None), AtomicBool::new(false), AtomicUsize::new(0));
    let client = || {
        let mut connection = Connection::open(front.port, Some(&config)).unwrap();
        for _ in (0..20_000).take_while(|_| !done.load(Relaxed)) {
            let response = connection.post("/validate", &review(&pod("blog"))).unwrap();
            assert_eq!(response.status, 200);
            if response.header("connection") == Some("close") {
                connection = Connection::open(front.port, Some(&config)).unwrap();
            }
            answered.fetch_add(1, Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    };
    let more_answers = || {
        let goal = answered.load(Relaxed) + 100;
        eventually("more requests are answered", || (answered.load(Relaxed) > goal).then_some(()));
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(client)));
        more_answers();
        assert!(leaving.metric(r#"berth_request_duration_seconds_count{phase="validate"}"#) > 0.0);
        leaving.process.terminate();
        eventually("it is unready", || (!leaving.is_ready()).then_some(()));
        front.route_to(&[staying.port]);
        assert!(leaving.process.wait().success());
        more_answers();
        done.store(true, Relaxed);
    });
    assert_has(leaving.process.log(), r#""drained":true"#);
}

#[test]
fn a_port_in_use_is_a_clear_error() {
    let folder = Folder::new(tenants());
    let server = folder.serve(&[]);
    folder
        .run(&format!("serve --listen 127.0.0.1:{} --admin-listen 127.0.0.1:0", server.port))
        .fails("cannot listen on 127.0.0.1:");
}

#[test]
fn reviews_share_one_http2_connection() {
    let server = Folder::new(tenants()).serve(&[]);
    let answers = http2::block_on(async {
        let client = http2::connect(&server).await;
        let pods =
            [pod("blog"), pod("blog").on("a1"), pod("blog").annotate("blob", &"x".repeat(2 << 20)).selects("a", "b")];
        let streams = pods.map(|pod| tokio::spawn(http2::post(client.clone(), "/validate", review(&pod).to_string())));
        let mut answers = Vec::new();
        for stream in streams {
            let (status, body) = stream.await.unwrap();
            answers.push((status, response(&body)["auditAnnotations"]["code"].take()));
        }
        answers
    });
    assert_eq!(answers, [(200, json!(null)), (200, json!("foreign-node")), (200, json!("node-selector"))]);
}

#[test]
fn no_control_character_reaches_the_log() {
    let (server, name) = (Folder::new(tenants()).serve(&[]), "a\u{9b}2J\u{85}\u{202e}\u{2028}\u{7f}\n\u{e9}");
    server.connect().post("/validate", &review(&pod("blog").named(name))).unwrap();
    let line =
        eventually("it is logged", || server.process.log().lines().find(|line| line.contains("2J")).map(str::to_owned));
    assert_has(&line, r"a\u009b2J\u0085\u202e\u2028\u007f\n");
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["name"], name);
}

#[test]
fn the_metrics_name_no_group_unless_they_are_asked_to() {
    let server = Folder::new(tenants().into_iter().chain([node("open").label("dedicated", "team-b")])).serve(&[]);
    server.connect().post("/mutate", &review(&pod("shop"))).unwrap();
    eventually("the drift is counted", || {
        (server.metric(r#"berth_drift{code="untainted-node",group=""}"#) == 1.0).then_some(())
    });
    assert_eq!(server.metric(r#"berth_group_nodes{group=""}"#), 4.0);
    let page = server.admin("/metrics").text();
    assert!(!page.contains("team-"), "{page}");
}

#[test]
fn a_policy_from_a_pipe_is_read_once() {
    let folder = Folder::new(tenants());
    let script = r#"exec "$0" "$@" --policy <(echo 'mode: audit')"#;
    let cluster = ["--cluster", &folder.path("cluster.json")];
    let server = Server::start_through(Path::new("/bin/bash"), &["-c", script, BERTH], &cluster).ready();
    // A file would have been read three more times by now.
    std::thread::sleep(Duration::from_millis(1700));
    assert_eq!(server.metric("berth_policy_valid"), 1.0);
    let answer = server.connect().post("/validate", &review(&pod("blog"))).unwrap().json();
    assert_eq!(answer["response"]["auditAnnotations"]["mode"], "audit");
}
