//! Kubeconfigs and proxy settings, with kubectl as the referee of what must work.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use crate::support::command::{BERTH, Folder, Ran, run};
use crate::support::identity::Identity;
use crate::support::plane::{Plane, tool};
use crate::support::process::Server;
use crate::support::*;

/// A kubeconfig for the plane, with these fields of its cluster changed.
fn config(plane: &Plane, cluster: Value, user: Value) -> Value {
    let mut config: Value = serde_json::from_slice(&std::fs::read(plane.kubeconfig("admin")).unwrap()).unwrap();
    config["clusters"][0]["cluster"] = config["clusters"][0]["cluster"].take().with(cluster);
    config["users"][0]["user"] = user;
    config
}

fn with_variables(folder: &Folder, mut command: Command, variables: &[(&str, &str)]) -> Ran {
    command.current_dir(folder.0.path()).env_clear().env("HOME", folder.0.path()).env("PATH", "/usr/bin:/bin");
    run(command.env("KUBECONFIG", "kube/config").envs(variables.iter().copied()), b"")
}

fn snapshot(folder: &Folder, variables: &[(&str, &str)]) -> Ran {
    let mut berth = Command::new(BERTH);
    berth.arg("snapshot");
    with_variables(folder, berth, variables)
}

fn kubectl(folder: &Folder, variables: &[(&str, &str)]) -> Ran {
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.args(["get", "nodes"]);
    with_variables(folder, kubectl, variables)
}

#[track_caller]
fn both_read_the_nodes(folder: &Folder, config: &Value, variables: &[(&str, &str)]) {
    folder.write("kube/config", config.to_string());
    assert_has(snapshot(folder, variables).exits(0).out, "only-node");
    assert_has(kubectl(folder, variables).exits(0).out, "only-node");
}

fn plugin(folder: &Folder, status: &Value) -> Value {
    let answer = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    folder.write("answer", answer.to_string());
    let script = folder.write("kube/plugin", "#!/bin/sh\necho \"$WHO $KUBERNETES_EXEC_INFO\" >>runs\ncat answer\n");
    std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    json!({"exec": {"apiVersion": answer["apiVersion"], "command": "./plugin", "args": null, "provideClusterInfo": true,
                    "env": [{"name": "WHO", "value": "me"}], "interactiveMode": "IfAvailable"}})
}

/// A SOCKS5 proxy that leads only to one port of loopback. Counts its tunnels.
fn socks(target: u16) -> (u16, Arc<AtomicUsize>) {
    let (listener, tunnels) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (port, counter) = (listener.local_addr().unwrap().port(), tunnels.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten().take(50) {
            let mut exchange = |answer: &[u8]| {
                let mut message = [0; 512];
                let length = client.read(&mut message).unwrap();
                client.write_all(answer).unwrap();
                message[..length].to_vec()
            };
            exchange(&[5, 0]);
            assert!(exchange(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).ends_with(&target.to_be_bytes()));
            front::join(&client, &TcpStream::connect(("127.0.0.1", target)).unwrap());
            counter.fetch_add(1, Relaxed);
        }
    });
    (port, tunnels)
}

#[test]
fn what_kubectl_accepts_works() {
    let [client] = Identity::issue(["someone"]);
    let folder = Folder::new([]);
    let plane = Plane::start_with(&format!("--client-ca-file={}", folder.write("clients.crt", &client.authority)));
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "User", "name": "someone"}]});
    plane.add([
        node("only-node"),
        object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "someone").with(binding),
    ]);
    let admin = || json!({"token": "admin"});
    let plain = config(&plane, json!({}), admin());
    let server = plain["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned();

    folder.write("kube/token", "admin\r\n");
    let chain = std::fs::read_to_string(plane.folder.path("api/apiserver.crt")).unwrap();
    let (authority, leaf) =
        (BASE64_STANDARD.encode(&chain), chain.split_inclusive("END CERTIFICATE-----\n").next().unwrap());
    let wrapped = format!("{}\n{}\n", &authority[..64], &authority[64..]);
    for (cluster, user) in [
        (json!({}), json!({"tokenFile": "token"})),
        (json!({}), json!({"tokenFile": "token", "token": "outdated"})),
        (json!({"proxy-url": "", "tls-server-name": ""}), json!({"token": "admin", "tokenFile": "", "as": ""})),
        (json!({"certificate-authority": "", "certificate-authority-data": wrapped}), admin()),
        (json!({"server": format!("{server}/")}), admin()),
        (json!({"certificate-authority": "", "insecure-skip-tls-verify": true}), admin()),
        (json!({}), admin().with(json!({"username": "", "password": "", "client-certificate": "", "client-key": ""}))),
        (json!({}), admin().with(json!({"client-certificate-data": "", "client-key-data": ""}))),
        (json!({}), plugin(&folder, &admin()).with(json!({"token": ""}))),
        (
            json!({}),
            json!({"client-certificate": folder.write("me.crt", &client.cert), "client-key": folder.write("me.key", &client.key)}),
        ),
    ] {
        both_read_the_nodes(&folder, &config(&plane, cluster, user), &[]);
    }

    folder.write(
        "first",
        "current-context: ''\ncontexts: [{name: other, context: {cluster: '', user: ''}}]\nusers: null\n",
    );
    folder.write("empty", "");
    let unused_proxy = format!("http://127.0.0.1:{}", plane.front.port);
    both_read_the_nodes(&folder, &plain, &[("KUBECONFIG", "missing:first::empty:kube/config")]);
    both_read_the_nodes(&folder, &plain, &[("HTTPS_PROXY", &unused_proxy)]);
    both_read_the_nodes(&folder, &plain, &[("https_proxy", &unused_proxy), ("NO_PROXY", "a.test,b.test")]);

    let (port, tunnels) = socks(server.rsplit(':').next().unwrap().parse().unwrap());
    let proxied = config(&plane, json!({"proxy-url": format!("socks5://127.0.0.1:{port}")}), admin());
    folder.write("kube/config", proxied.to_string());
    assert_has(snapshot(&folder, &[]).exits(0).out, "only-node");
    assert!(tunnels.load(Relaxed) > 0);
    kubectl(&folder, &[]).exits(0);

    let misnamed = json!({"tls-server-name": "other.test"});
    for (cluster, reason) in [
        (misnamed, "not valid for name"),
        (json!({"certificate-authority": folder.path("clients.crt")}), "UnknownIssuer"),
        (json!({"certificate-authority": folder.write("leaf.crt", leaf)}), "UnknownIssuer"),
    ] {
        folder.write("kube/config", config(&plane, cluster, admin()).to_string());
        snapshot(&folder, &[]).fails(reason);
    }

    let expired = plugin(&folder, &json!({"token": "admin", "expirationTimestamp": "0001-01-01T00:00:00Z"}));
    folder.write("kube/config", config(&plane, json!({}), expired).to_string());
    assert_has(snapshot(&folder, &[]).exits(0).out, "only-node");

    let bare = config(&plane, json!({"server": server.trim_start_matches("https://")}), admin());
    folder.write("kube/config", bare.to_string());
    assert_has(snapshot(&folder, &[]).exits(0).out, "only-node");

    let soon = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)).to_string();
    for status in [
        json!({"token": "admin"}),
        json!({"token": "admin", "expirationTimestamp": soon}),
        json!({"clientCertificateData": client.cert, "clientKeyData": client.key}),
    ] {
        folder.write("runs", "");
        both_read_the_nodes(&folder, &config(&plane, json!({}), plugin(&folder, &status)), &[]);
        let runs = std::fs::read_to_string(folder.path("runs")).unwrap();
        let told = |line: &str| serde_json::from_str::<Value>(line.strip_prefix("me ").unwrap()).unwrap();
        let [by_berth, .., by_kubectl] =
            &runs.lines().filter(|line| !line.is_empty()).map(told).collect::<Vec<_>>()[..]
        else {
            panic!("{runs}")
        };
        for field in
            ["/apiVersion", "/spec/interactive", "/spec/cluster/server", "/spec/cluster/certificate-authority-data"]
        {
            assert_eq!(Some(by_berth.pointer(field).unwrap()), by_kubectl.pointer(field), "{field} in {runs}");
        }
    }
}

fn id_token(expiry: i64) -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
}

#[test]
fn an_expired_oidc_token_is_left_for_kubectl_to_refresh_so_its_refresh_token_is_not_spent() {
    let (folder, fresh, [provider]) = (Folder::new([]), id_token(4_000_000_000), Identity::issue(["provider"]));
    let users = folder.write("users.csv", format!("admin,admin,1,system:masters\n{fresh},me,2,system:masters\n"));
    let plane = Plane::start_with(&format!("--token-auth-file={users}"));
    plane.add([node("only-node")]);
    let (issuer, forms) = (Arc::new(OnceLock::<String>::new()), Arc::new(Mutex::new(Vec::new())));
    let (own_url, posted) = (issuer.clone(), forms.clone());
    let port = hook::serve(Some(&provider), move |body| match body.as_str().unwrap() {
        "" => json!({"token_endpoint": format!("{}/token", own_url.wait())}),
        form => {
            posted.lock().unwrap().push(form.to_owned());
            json!({"access_token": "unused", "id_token": fresh, "refresh_token": "second"})
        }
    });
    let settings = json!({
        "idp-issuer-url": issuer.get_or_init(|| format!("https://127.0.0.1:{port}")), "client-id": "kubernetes",
        "idp-certificate-authority": folder.write("provider.crt", &provider.authority),
        "id-token": id_token(1_000_000_000), "refresh-token": "first",
    });
    let oidc = config(&plane, json!({}), json!({"auth-provider": {"name": "oidc", "config": settings}}));
    folder.write("kube/config", oidc.to_string());
    snapshot(&folder, &[]).fails("run any kubectl command to refresh it");
    assert_eq!(*forms.lock().unwrap(), [""; 0]);
    kubectl(&folder, &[]).exits(0);
    assert_has(snapshot(&folder, &[]).exits(0).out, "only-node");
}

/// Mounts a folder where the kubelet puts a pod's service account, in a mount namespace of the command's own.
const IN_A_POD: &str = r#"account=/var/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs none /var/run/ && mkdir -p "$account" && mount --bind "$1" "$account" && export KUBERNETES_SERVICE_PORT="$2"
shift 2 && exec env -u KUBECONFIG HOME=/nonexistent KUBERNETES_SERVICE_HOST=127.0.0.1 "$@""#;

#[test]
fn in_a_pod_the_server_connects_with_its_service_account_and_a_broken_kubeconfig_never_leads_there() {
    let plane = Plane::start();
    plane.add(tenants());
    plane.install();
    let config: Value = serde_json::from_slice(&std::fs::read(plane.kubeconfig_of_berth()).unwrap()).unwrap();
    plane.folder.write("account/token", config["users"][0]["user"]["token"].as_str().unwrap());
    plane.folder.write("account/ca.crt", std::fs::read(plane.folder.path("api/apiserver.crt")).unwrap());
    plane.folder.write("account/namespace", "berth-system");
    let (account, port) = (plane.folder.path("account"), plane.port.to_string());
    let in_a_pod = ["--map-root-user", "--mount", "sh", "-ec", IN_A_POD, "pod", &account, &port];

    let server = Server::start_through(Path::new("unshare"), &[&in_a_pod[..], &[BERTH]].concat(), &[]).ready();
    plane.front.route_to(&[server.port]);
    plane.await_webhooks();
    assert_eq!(*terms_of(&plane.admin().dry_run(&pod("shop")).accepted()), json!([term(&["dedicated In team-a"])]));

    let broken = format!("KUBECONFIG={}", plane.folder.write("broken", "current-context: gone"));
    run(Command::new("unshare").args(in_a_pod).args([&broken, BERTH, "snapshot"]), b"").fails("current context: gone");
}

#[test]
fn a_kubeconfig_that_cannot_be_used_says_why_and_quotes_no_secret() {
    let folder = Folder::new([]);
    snapshot(&folder, &[]).fails("there is no kubeconfig at kube/config, and berth is not in a pod");
    let with = |cluster: &str, user: &str| {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n"
        )
    };
    let server = "server: 'http://127.0.0.1:1'";
    for (text, reason) in [
        ("users: []".to_owned(), "no current-context is set in kube/config"),
        ("current-context: gone".to_owned(), "kube/config: failed to load current context: gone"),
        ("token: hunter2\n  a: [".to_owned(), "kube/config:2: this is not a kubeconfig's YAML"),
        ("[]".to_owned(), "kube/config:1: this is not a kubeconfig's YAML"),
        ("users: []\ncontexts: [{name: c, context: {}}]".to_owned(), "kube/config:2: an entry here has no `cluster`"),
        (with("", ""), "cluster url is missing"),
        (with("server: 'ftp://127.0.0.1'", ""), "unsupported scheme ftp"),
        (with("server: /api", ""), "failed to parse cluster url"),
        (with("server: [a]", ""), "kube/config:3: this is not"),
        (with(&format!("{server}, certificate-authority: gone.crt"), ""), "kube/gone.crt"),
        (with(&format!("{server}, certificate-authority-data: anVuaw=="), ""), "holds no certificate"),
        (
            with(&format!("{server}, proxy-url: 'ftp://me:hunter2@127.0.0.1'"), ""),
            "the proxy's address must begin with",
        ),
        (with(server, "exec: hunter2"), "kube/config:4: this is not"),
        (with(server, "client-certificate-data: anVuaw=="), "failed to load client key"),
        (with(server, "tokenFile: gone"), "failed to read token file '\"kube/gone\"'"),
        (with(server, "exec: {command: no-such-plugin, installHint: Ask the platform team}"), "Ask the platform team"),
        (with(server, "exec: {command: 'false'}"), "the exec plugin \"false\" failed with exit status: 1"),
        (with(server, "exec: {command: echo, args: [hunter2]}"), "printed no ExecCredential"),
    ] {
        folder.write("kube/config", &text);
        assert!(!snapshot(&folder, &[]).fails(reason).err.contains("hunter2"), "{text}");
    }
}
