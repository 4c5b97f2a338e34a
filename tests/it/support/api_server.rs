//! etcd and kube-apiserver on loopback. Starting them costs more than most tests do, so tests take turns on a few pairs,
//! and each test finds etcd as it was when the API server had just started.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::command::{Folder, ROOT};
use super::http::{self, Connection};
use super::process::{Process, eventually};

/// Each user's token is its name. `dev` has what `Plane::install` grants, which is nothing of berth's.
const USERS: &str = "admin,admin,admin,system:masters
dev,dev,dev
scheduler,system:kube-scheduler,scheduler
controllers,system:kube-controller-manager,controllers,system:masters
kubelet-a1,system:node:a1,kubelet-a1,system:nodes
openshift,system:serviceaccount:openshift-apiserver:openshift-apiserver-sa,openshift,system:masters
";

pub fn tool(name: &str) -> PathBuf {
    let folder = std::env::var_os("BERTH_TEST_TOOLS").map_or(Path::new(ROOT).join(".tools/env/bin"), PathBuf::from);
    assert!(
        folder.join(name).exists(),
        "{name} is not in {}: run `make test`, or set BERTH_TEST_TOOLS",
        folder.display()
    );
    folder.join(name)
}

/// From below the ephemeral range, so that no outgoing connection takes the port before its program does.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let base = 12_000 + (std::process::id() % 90) as u16 * 200;
    eventually("a port is free", || {
        Some(base + NEXT.fetch_add(1, Ordering::Relaxed)).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
    })
}

pub fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Those that no test is using, each with the process that ends it when the tests do.
static IDLE: Mutex<Vec<(ApiServer, Child)>> = Mutex::new(Vec::new());

pub struct ApiServer {
    process: Option<Process>,
    arguments: Vec<String>,
    etcd: Process,
    etcd_port: u16,
    pub port: u16,
    /// In PEM.
    pub authority: String,
    /// What etcd held at first. Missing for one that is not shared.
    pristine: Option<BTreeMap<String, Value>>,
    folder: Folder,
}

impl ApiServer {
    /// One that no other test has used, or will.
    pub fn start(extra_flags: &str) -> Self {
        let (folder, etcd_port, port) = (Folder::new([]), free_port(), free_port());
        let (client, peer) = (format!("http://127.0.0.1:{etcd_port}"), format!("http://127.0.0.1:{}", free_port()));
        let etcd = Process::start(
            &tool("etcd"),
            words(&format!(
                "--data-dir={} --unsafe-no-fsync --log-level=warn --listen-client-urls={client} --advertise-client-urls={client} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}",
                folder.path("etcd")
            )),
        );
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let (private, public) =
            (folder.write("accounts.key", key.serialize_pem()), folder.write("accounts.pub", key.public_key_pem()));
        let accounts = if extra_flags.contains("ServiceAccount") { "" } else { "ServiceAccount," };
        let arguments = words(&format!(
            "--etcd-servers={client} --cert-dir={} --secure-port={port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --endpoint-reconciler-type=none --service-cluster-ip-range=127.1.0.0/16 --token-auth-file={} \
             --authorization-mode=Node,RBAC --service-account-key-file={public} --service-account-signing-key-file={private} \
             --service-account-issuer=https://localhost --disable-admission-plugins={accounts}TaintNodesByCondition \
             --enable-priority-and-fairness=false {extra_flags}",
            folder.path("api"),
            folder.write("users.csv", USERS),
        ));
        let mut server =
            Self { process: None, arguments, etcd, etcd_port, port, authority: String::new(), pristine: None, folder };
        server.restart();
        server
    }

    /// One with the default flags, and whether a test has used it before.
    pub fn shared() -> (Self, bool) {
        let idle = IDLE.lock().unwrap().pop();
        let Some((server, mut janitor)) = idle else {
            let mut server = Self::start("");
            server.pristine = Some(server.stored());
            return (server, false);
        };
        janitor.kill().and_then(|()| janitor.wait()).unwrap();
        (server, true)
    }

    /// Undoes all that a test has stored, and keeps a shared one for the next.
    pub fn release(self) {
        let Some(pristine) = &self.pristine else { return };
        let stored = self.stored();
        for key in stored.keys().filter(|key| !pristine.contains_key(*key)) {
            self.ask_etcd("deleterange", &json!({"key": key}));
        }
        // The API server renews its own lease.
        for (key, entry) in pristine.iter().filter(|(key, _)| !is_a_lease(key)) {
            if stored.get(key).is_none_or(|now| now["value"] != entry["value"]) {
                self.ask_etcd("put", &json!({"key": key, "value": entry["value"]}));
            }
        }
        // Nothing drops a static, but this one's input ends with the tests.
        let janitor = Command::new("sh")
            .args(["-c", r#"read -r _; kill -KILL "$2" "$3"; rm -r "$1""#, "janitor", &self.folder.path("")])
            .args(self.process_ids().map(|id| id.to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        IDLE.lock().unwrap().push((self, janitor.unwrap()));
    }

    fn ask_etcd(&self, call: &str, request: &Value) -> Value {
        let response =
            Connection::open(self.etcd_port, None).unwrap().post(&format!("/v3/kv/{call}"), request).unwrap();
        assert_eq!(response.status, 200, "{}", response.text());
        response.json()
    }

    /// By key, in base64.
    fn stored(&self) -> BTreeMap<String, Value> {
        let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let listed = self.ask_etcd("range", &json!({"key": key, "range_end": range_end}));
        super::items(&listed["kvs"])
            .iter()
            .map(|entry| (entry["key"].as_str().unwrap().to_owned(), entry.clone()))
            .collect()
    }

    /// Kills the API server if it runs, and waits until a new one is ready.
    pub fn restart(&mut self) {
        self.process = None;
        let mut process = Process::start(&tool("kube-apiserver"), &self.arguments);
        self.authority = eventually("the API server is ready", || {
            process.assert_running();
            let authority = std::fs::read_to_string(self.folder.path("api/apiserver.crt")).ok()?;
            let tls = http::tls(authority.ends_with("-----\n").then_some(&authority)?, None);
            let mut connection = Connection::open(self.port, Some(&tls)).ok()?;
            let mut is_up = |path| {
                connection
                    .request("GET", path, "Authorization: Bearer admin\r\n", b"")
                    .is_ok_and(|answer| answer.status == 200)
            };
            (is_up("/readyz") && is_up("/api/v1/namespaces/default")).then_some(authority)
        });
        self.process = Some(process);
    }

    pub fn tls(&self) -> Arc<rustls::ClientConfig> {
        http::tls(&self.authority, None)
    }

    /// Those of the API server and of etcd.
    pub fn process_ids(&self) -> impl Iterator<Item = u32> {
        self.process.iter().chain([&self.etcd]).map(Process::id)
    }
}

fn is_a_lease(key: &str) -> bool {
    BASE64_STANDARD.decode(key).unwrap().starts_with(b"/registry/leases/")
}
