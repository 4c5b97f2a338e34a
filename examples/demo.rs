//! `make demo`: starts the real server on the example cluster and posts it three reviews over HTTPS.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[allow(dead_code)]
#[path = "../tests/it/support/http.rs"]
mod http;
#[allow(dead_code)]
#[path = "../tests/it/support/process.rs"]
mod process;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// Takes a pod through both webhooks as the API server would, and prints what berth said.
fn admit(connection: &mut http::Connection, title: &str, namespace: &str, selector: Value) {
    println!("\n== {title}");
    let spec = json!({"nodeSelector": selector, "containers": [{"name": "web", "image": "nginx"}]});
    let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "demo", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "operation": "CREATE", "namespace": namespace,
        "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec},
    }});
    let mutated = connection.post("/mutate", &review).unwrap().json();
    let patch =
        mutated["response"]["patch"].as_str().map_or(b"[]".to_vec(), |patch| BASE64_STANDARD.decode(patch).unwrap());
    let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
    json_patch::patch(&mut review["request"]["object"], &patch).unwrap();

    let response = &connection.post("/validate", &review).unwrap().json()["response"];
    if let Some(message) = response["status"]["message"].as_str() {
        return println!("denied: {message}");
    }
    println!("admitted{}", if patch.is_empty() { "" } else { ", and pinned by this patch:" });
    patch.iter().for_each(|operation| println!("  {operation}"));
    let warnings = response["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    warnings.for_each(|warning| println!("  warning: {warning}"));
}

fn main() {
    // Cargo puts an example one folder below the binaries.
    let berth = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("berth");
    let server =
        process::Server::start(&berth, &["--cluster", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/cluster.yaml")])
            .ready();
    println!("berth is serving examples/cluster.yaml on https://127.0.0.1:{}", server.port);

    let connection = &mut server.connect();
    admit(connection, "A pod in namespace shop, a tenant of team-a", "shop", json!({}));
    admit(
        connection,
        "A pod in namespace blog that wants disk=hdd, whose only such node is cordoned",
        "blog",
        json!({"disk": "hdd"}),
    );
    admit(connection, "A pod in namespace shop that wants disk=sdd", "shop", json!({"disk": "sdd"}));
}
