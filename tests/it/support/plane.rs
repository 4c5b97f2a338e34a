//! A real control plane on loopback: etcd, kube-apiserver, and where asked for, the scheduler and the controllers.
//! Nodes are plain objects, and no kubelet runs.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

pub use super::api_server::tool;
use super::api_server::{ApiServer, words};
use super::command::{BERTH, Folder, ROOT, Ran, run};
use super::front::Front;
use super::http::Connection;
use super::process::{Process, Server, eventually};
use super::user::User;
use super::{Build, namespace, object, pod, url_of};

pub const WITH_MUTATING_POLICIES: &str =
    "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true";

/// More control planes than this at once starve each other, however many test threads there are.
static RUNNING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());
struct Turn;

impl Turn {
    fn take() -> Self {
        *RUNNING.1.wait_while(RUNNING.0.lock().unwrap(), |running| *running >= 4).unwrap() += 1;
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *RUNNING.0.lock().unwrap() -= 1;
        RUNNING.1.notify_one();
    }
}

pub struct Plane {
    others: Vec<Process>,
    /// Missing only while this is dropped.
    api_server: Option<ApiServer>,
    pub port: u16,
    pub(super) tls: Option<Arc<rustls::ClientConfig>>,
    pub(super) idle: Mutex<Vec<Connection>>,
    pub front: Front,
    pub folder: Folder,
    _turn: Turn,
}

impl Drop for Plane {
    fn drop(&mut self) {
        self.others.clear();
        if let Some(api_server) = self.api_server.take().filter(|_| !std::thread::panicking()) {
            api_server.release();
        }
    }
}

impl Plane {
    /// On an API server that other tests may have used, and with nothing left of them.
    pub fn start() -> Self {
        let (turn, (api_server, is_used)) = (Turn::take(), ApiServer::shared());
        let plane = Self::on(api_server, turn);
        if is_used {
            plane.await_fresh_admission();
        }
        plane
    }

    /// On an API server of its own.
    pub fn start_with(extra_flags: &str) -> Self {
        let turn = Turn::take();
        Self::on(ApiServer::start(extra_flags), turn)
    }

    fn on(api_server: ApiServer, turn: Turn) -> Self {
        let (folder, port, tls) = (Folder::new([]), api_server.port, Some(api_server.tls()));
        folder.write("api/apiserver.crt", &api_server.authority);
        Self {
            others: Vec::new(),
            api_server: Some(api_server),
            port,
            tls,
            idle: Mutex::default(),
            front: Front::start(),
            folder,
            _turn: turn,
        }
    }

    /// Admission policies are the last thing that the API server catches up with. Once a new one is in force, the
    /// earlier test's are not.
    fn await_fresh_admission(&self) {
        let name = format!("fresh-{}", self.front.port);
        let policy = |kind| object("admissionregistration.k8s.io/v1", kind, &name);
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": [name]});
        self.add([
            policy("ValidatingAdmissionPolicy")
                .spec(json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]})),
            policy("ValidatingAdmissionPolicyBinding").spec(json!({"policyName": name, "validationActions": ["Deny"]})),
        ]);
        let probe = object("v1", "ConfigMap", &name).within("default");
        eventually("the earlier test's policies are gone", || {
            (self.admin().dry_run(&probe).status == 422).then_some(())
        });
        for kind in ["ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"] {
            self.admin().delete(&super::user::url_of(&policy(kind))).accepted();
        }
    }

    /// Kills the API server, and waits until a new one is ready.
    pub fn restart_api_server(&mut self) {
        self.idle.lock().unwrap().clear();
        self.api_server.as_mut().unwrap().restart();
    }

    /// The process ids of etcd and the API server.
    #[allow(dead_code, reason = "only the benchmarks call it")]
    pub fn process_ids(&self) -> impl Iterator<Item = u32> {
        self.api_server.iter().flat_map(ApiServer::process_ids)
    }

    pub fn kubeconfig(&self, token: &str) -> String {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": self.folder.path("api/apiserver.crt")}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        self.folder.write(&format!("{}.kubeconfig", &token[token.len().saturating_sub(20)..]), config.to_string())
    }

    /// `settings` are merged into its configuration.
    pub fn with_scheduler(mut self, settings: Value) -> Self {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "leaderElection": {"leaderElect": false},
            "clientConnection": {"kubeconfig": self.kubeconfig("scheduler"), "qps": 5000, "burst": 5000},
        });
        let config = self.folder.write("scheduler.json", config.with(settings).to_string());
        self.others.push(Process::start(&tool("kube-scheduler"), ["--secure-port=0", "--config", &config]));
        self
    }

    /// Without the disruption controller, so that a test can write a budget's status itself.
    pub fn with_controllers(self) -> Self {
        self.with_these_controllers("deployment,replicaset,daemonset,taint-eviction-controller")
    }

    pub fn with_these_controllers(mut self, names: &str) -> Self {
        self.others.push(Process::start(
            &tool("kube-controller-manager"),
            words(&format!(
                "--kubeconfig={} --leader-elect=false --secure-port=0 --use-service-account-credentials \
             --controllers={names}",
                self.kubeconfig("controllers")
            )),
        ));
        self
    }

    pub fn user<'a>(&'a self, token: &'a str) -> User<'a> {
        User { plane: self, token }
    }

    pub fn admin(&self) -> User<'_> {
        self.user("admin")
    }

    pub fn dev(&self) -> User<'_> {
        self.user("dev")
    }

    pub fn add(&self, objects: impl IntoIterator<Item = Value>) {
        objects.into_iter().for_each(|object| drop(self.admin().create(&object).accepted()));
    }

    /// Runs kubectl or helm as the administrator.
    pub fn run(&self, program: &str, arguments: &str, input: &str) -> Ran {
        let mut command = Command::new(tool(program));
        command.args(words(arguments)).current_dir(ROOT).env_clear().env("HOME", self.folder.0.path());
        run(command.env("KUBECONFIG", self.kubeconfig("admin")), input.as_bytes())
    }

    /// Runs one of berth's commands as the administrator.
    pub fn berth(&self, arguments: &str) -> Ran {
        self.berth_answering(arguments, "")
    }

    pub fn berth_answering(&self, arguments: &str, input: &str) -> Ran {
        self.folder.berth(&format!("{arguments} --kubeconfig {}", self.kubeconfig("admin")), input)
    }

    /// Applies `manifests/install.yaml`, with its Service pointed at [`Self::front`].
    pub fn install(&self) {
        let manifest = std::fs::read_to_string(format!("{ROOT}/manifests/install.yaml")).unwrap();
        self.apply_install(&manifest.replace("port: 443", &format!("port: {}", self.front.port)));
    }

    /// As [`Self::install`], but rendered from the chart with these values.
    pub fn install_with(&self, values: &Value) {
        let values = values.clone().with(
            json!({"createNamespace": true, "image": {"repository": "berth"}, "service": {"port": self.front.port}}),
        );
        self.apply_install(
            &self
                .run(
                    "helm",
                    "template berth manifests/chart -n berth-system --kube-version=1.34.0 -f -",
                    &values.to_string(),
                )
                .exits(0)
                .out,
        );
    }

    fn apply_install(&self, manifest: &str) {
        self.run("kubectl", "apply -f -", manifest).exits(0);
        let external = json!({"spec": {"type": "ExternalName", "externalName": "127.0.0.1", "clusterIP": null, "clusterIPs": null, "ipFamilies": null, "ipFamilyPolicy": null}});
        self.admin().patch("/api/v1/namespaces/berth-system/services/berth", &external).accepted();
        // The Deployment's own pods could never start here, and would only get in the way.
        self.admin()
            .patch("/apis/apps/v1/namespaces/berth-system/deployments/berth", &json!({"spec": {"replicas": 0}}))
            .accepted();
        let resources = ["pods", "namespaces", "namespaces/status", "namespaces/finalize", "deployments", "daemonsets"];
        self.grant("dev", json!({"apiGroups": ["", "apps"], "resources": resources, "verbs": ["*"]}));
        let is_guarded = || {
            self.dev()
                .dry_run(&namespace("probe").label("berth.dev/mode", "warn"))
                .text()
                .contains("policies.berth.dev")
        };
        eventually("the grant and the namespace guard are in force", || is_guarded().then_some(()));
    }

    /// Gives `dev` one more rule.
    pub fn grant(&self, name: &str, rule: Value) {
        let rbac = |kind| object("rbac.authorization.k8s.io/v1", kind, name);
        let binding =
            json!({"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": "dev"}]});
        for object in [rbac("ClusterRole").with(json!({"rules": [rule]})), rbac("ClusterRoleBinding").with(binding)] {
            let created = self.admin().create(&object);
            assert!(matches!(created.status, 201 | 409), "{}", created.text());
        }
    }

    /// Lets `dev` bind and nominate in these namespaces. With that right in all, it would count as a scheduler.
    pub fn let_dev_bind_in(&self, namespaces: &[&str]) {
        let rule = json!({"apiGroups": [""], "resources": ["pods/binding", "bindings", "pods/status"], "verbs": ["*"]});
        let binding =
            json!({"roleRef": {"kind": "Role", "name": "bind"}, "subjects": [{"kind": "User", "name": "dev"}]});
        for namespace in namespaces {
            let rbac = |kind| object("rbac.authorization.k8s.io/v1", kind, "bind").within(namespace);
            self.add([rbac("Role").with(json!({"rules": [rule]})), rbac("RoleBinding").with(binding.clone())]);
            let may_bind = format!("auth can-i create bindings --as dev -n {namespace}");
            eventually("the grant is in force", || (self.run("kubectl", &may_bind, "").code == 0).then_some(()));
        }
    }

    /// Takes the rule for a resource out of berth's ClusterRole.
    pub fn revoke_from_berth(&self, resource: &str) {
        let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/berth";
        let mut rules = self.admin().get(role)["rules"].take();
        rules.as_array_mut().unwrap().retain(|rule| rule["resources"] != json!([resource]));
        self.admin().patch(role, &json!({"rules": rules})).accepted();
    }

    /// Starts a replica with the switches of the installed Deployment, and the token of berth's own service account.
    pub fn replica(&self, arguments: &[&str]) -> Server {
        let kubeconfig = self.kubeconfig_of_berth();
        let deployment = self.admin().get("/apis/apps/v1/namespaces/berth-system/deployments/berth");
        let mut switches = super::strings(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
        switches.retain(|each| each.starts_with("--") && !each.contains('='));
        Server::start(Path::new(BERTH), &[&["--kubeconfig", &kubeconfig], &switches[..], arguments].concat())
    }

    /// With a token of the chart's service account.
    pub fn kubeconfig_of_berth(&self) -> String {
        let request = json!({"spec": {"expirationSeconds": 7200}});
        let issued = self
            .admin()
            .send("POST", "/api/v1/namespaces/berth-system/serviceaccounts/berth/token", Some(&request))
            .accepted();
        self.kubeconfig(issued["status"]["token"].as_str().unwrap())
    }

    /// Starts one replica, and waits until the API server calls it.
    pub fn serve(&self, arguments: &[&str]) -> Server {
        let server = self.replica(arguments).ready();
        self.front.route_to(&[server.port]);
        self.await_webhooks();
        server
    }

    pub fn await_webhooks(&self) {
        let probe = pod("default").annotate("berth.dev/probe", "").annotate("berth.dev/allow-pending", "true");
        eventually("the API server calls both webhooks", || {
            let warnings = self.admin().dry_run(&probe).warnings();
            (warnings.contains("probe reached mutate") && warnings.contains("probe reached validate")).then_some(())
        });
    }

    pub fn pods(&self, namespace: &str, app: &str) -> Vec<Value> {
        self.listed_pods(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{app}"))
    }

    fn listed_pods(&self, url: &str) -> Vec<Value> {
        let typed = |pod: &Value| pod.clone().with(json!({"apiVersion": "v1", "kind": "Pod"}));
        super::items(&self.admin().get(url)["items"]).iter().map(typed).collect()
    }

    /// Waits until an app's pods are on just these nodes, and so none is Pending.
    #[track_caller]
    pub fn await_placed(&self, namespace: &str, app: &str, nodes: &[&str]) {
        eventually(&format!("{namespace}/{app} is on {nodes:?}"), || {
            let pods = self.pods(namespace, app);
            let mut found: Vec<_> =
                pods.iter().map(|pod| pod["spec"]["nodeName"].as_str().unwrap_or("Pending")).collect();
            found.sort_unstable();
            (found == nodes).then_some(())
        });
    }

    /// Reports a pod as a kubelet would once it has started.
    pub fn mark_ready(&self, pod: &Value) {
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.admin().patch(&format!("{}/status", url_of(pod)), &json!({"status": status}));
    }

    /// Does the kubelets' part while `work` runs: each pod that has a node becomes Ready, and each that is deleted goes.
    pub fn as_if_with_kubelets<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let working = scope.spawn(work);
            while !working.is_finished() {
                for pod in &self.listed_pods("/api/v1/pods?fieldSelector=spec.nodeName!%3D") {
                    if pod["metadata"]["deletionTimestamp"].is_string() {
                        self.admin().delete(&url_of(pod));
                    } else if pod["status"]["phase"] == "Pending" {
                        self.mark_ready(pod);
                    }
                }
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
            working.join().unwrap()
        })
    }

    /// Waits for the scheduler's answer: the pod's node, or `None` if it has found none.
    pub fn scheduled(&self, pod: &Value) -> Option<String> {
        eventually("the scheduler has tried the pod", || {
            let pod = self.admin().get(&url_of(pod));
            let node = pod["spec"]["nodeName"].as_str().map(str::to_owned);
            (node.is_some() || pod["status"]["conditions"][0]["reason"] == "Unschedulable").then_some(node)
        })
    }
}
