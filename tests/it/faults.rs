//! Faults that a real API server cannot be made to show, from a mock one.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::command::{BERTH, Folder};
use crate::support::http::{self, Connection};
use crate::support::identity::Identity;
use crate::support::process::Server;
use crate::support::world::patch_of;
use crate::support::*;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    /// Connections stay open, and nothing more is sent on any.
    Silent,
    /// Watches get a 410, and the lists that follow hang.
    Expired,
    /// Reads of one object get a 500.
    FailingReads,
    /// Watches are cut off, and get a 500 when they come back.
    Broken,
    /// Watches stay open and look alive, but send no event.
    Lagging,
    /// Lists and watches of this resource get a 403.
    Forbidden(&'static str),
}

#[derive(Default)]
struct State {
    objects: Vec<Value>,
    /// Those that only a read by name finds.
    unlisted: Vec<Value>,
    /// An event's resource version is its position, counted from 1.
    events: Vec<Value>,
    /// A watch from an earlier version gets a 410.
    oldest_version: usize,
    /// The path of every list of whole objects so far.
    lists: Vec<String>,
    fault: Fault,
}

struct Mock {
    state: Arc<Mutex<State>>,
    server: Server,
    authority: String,
    folder: Folder,
}

fn answer(mut stream: TcpStream, state: &std::sync::Weak<Mutex<State>>) -> Option<()> {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target = head.first()?.split(' ').nth(1)?;
    let (path, is_watch) = (target.split('?').next()?, target.contains("watch=true"));
    let is_for_metadata = head.iter().any(|line| line.contains("PartialObjectMetadataList"));
    let mut send = |text: String| stream.write_all(text.as_bytes()).ok();
    let head = |status: u16| format!("HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n");
    let version = target.split(['?', '&']).find_map(|pair| pair.strip_prefix("resourceVersion=")?.parse().ok());
    let mut seen: usize = version.unwrap_or(0);
    // A request that met a fault stays hung, as one on a dead connection would. This ends with the test.
    let mut is_hung = false;
    for turn in 0.. {
        std::thread::sleep(Duration::from_millis(if turn == 0 { 0 } else { 100 }));
        let shared = state.upgrade()?;
        let State { objects, unlisted, events, oldest_version, lists, fault } = &mut *shared.lock().unwrap();
        is_hung |= *fault == Fault::Silent || (*fault == Fault::Expired && !is_watch);
        if is_hung {
            continue;
        }
        let refusal = match *fault {
            Fault::Forbidden(resource) if path.ends_with(resource) => Some(403),
            Fault::Broken if is_watch => Some(500),
            Fault::FailingReads if path.starts_with("/api/") && !target.contains('?') => Some(500),
            _ => None,
        };
        if let Some(status) = refusal {
            return send(if turn == 0 { head(status) } else { "{".to_owned() });
        }
        if !is_watch && !target.contains("limit=") {
            let found = objects
                .iter()
                .chain(&*unlisted)
                .find(|object| url_of(object) == path)
                .cloned()
                .or_else(|| api_group(path));
            return send(found.map_or(head(404), |object| head(200) + &object.to_string()));
        }
        let latest = json!({"metadata": {"resourceVersion": events.len().to_string()}});
        let is_in_it = |object: &&Value| {
            path_of(object) == path
                || path_of(&(*object).clone().with(json!({"metadata": {"namespace": null}}))) == path
        };
        if !is_watch {
            lists.extend((!is_for_metadata).then(|| path.to_owned()));
            let items: Vec<_> = objects.iter().filter(is_in_it).collect();
            return send(head(200) + &latest.with(json!({"items": items})).to_string());
        }
        if turn == 0 {
            send(head(200))?;
        }
        let mut send_event =
            |kind: &str, object: &Value| send(format!("{}\n", json!({"type": kind, "object": object})));
        if *fault == Fault::Expired || seen < *oldest_version {
            return send_event("ERROR", &json!({"kind": "Status", "code": 410, "message": "too old"}));
        }
        if *fault == Fault::Lagging {
            send("\n".to_owned())?;
            continue;
        }
        events[seen..].iter().filter(is_in_it).try_for_each(|object| send_event("MODIFIED", object))?;
        seen = events.len();
        send_event("BOOKMARK", &latest)?;
    }
    None
}

/// The mock has Cluster API installed.
fn api_group(path: &str) -> Option<Value> {
    let versions = json!([{"groupVersion": "cluster.x-k8s.io/v1beta1", "version": "v1beta1"}]);
    (path == "/apis/cluster.x-k8s.io").then(|| json!({"name": "cluster.x-k8s.io", "versions": versions}))
}

impl Mock {
    fn start(objects: Vec<Value>, fault: Fault) -> Self {
        let state = Arc::new(Mutex::new(State { objects, fault, ..State::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, weak) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let weak = weak.clone();
                std::thread::spawn(move || answer(stream, &weak));
            }
        });
        let (folder, [own]) = (Folder::new([]), Identity::issue(["berth"]));
        let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
                                "clusters": [{"name": "c", "cluster": {"server": format!("http://{address}")}}]});
        let [cert, key] = own.flags(&folder);
        let server = Server::start(
            Path::new(BERTH),
            &["--kubeconfig", &folder.write("kubeconfig", kubeconfig.to_string()), &cert, &key, "--watch-pods"],
        );
        Self { state, server, authority: own.authority, folder }
    }

    fn ready(objects: Vec<Value>) -> Self {
        let mock = Self::start(objects, Fault::None);
        eventually("berth is ready", || mock.server.is_ready().then_some(()));
        mock
    }

    fn set(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
    }

    /// Stores an object, and no watch hears of it.
    fn store_quietly(&self, object: Value) {
        let mut state = self.state.lock().unwrap();
        state.objects.retain(|old| url_of(old) != url_of(&object));
        state.objects.push(object);
    }

    fn store(&self, object: Value) {
        let version = self.state.lock().unwrap().events.len() + 1;
        let object = object.with(json!({"metadata": {"resourceVersion": version.to_string()}}));
        self.store_quietly(object.clone());
        self.state.lock().unwrap().events.push(object);
    }

    /// Swaps the whole cluster, and forgets the events that led there.
    fn replace(&self, objects: Vec<Value>) {
        let mut state = self.state.lock().unwrap();
        state.events.push(namespace("forgotten"));
        (state.objects, state.oldest_version) = (objects, state.events.len());
    }

    fn lists_of_nodes(&self) -> usize {
        self.state.lock().unwrap().lists.iter().filter(|path| *path == "/api/v1/nodes").count()
    }

    fn post(&self, path: &str, object: &Value) -> http::Response {
        Connection::open(self.server.port, Some(&http::tls(&self.authority, None)))
            .unwrap()
            .post(path, &review(object))
            .unwrap()
    }

    /// The finding's code, or the verdict where there is none.
    fn outcome(&self, path: &str, object: &Value) -> (bool, String) {
        let response = self.post(path, object).json()["response"].take();
        let notes = &response["auditAnnotations"];
        (
            response["allowed"] == true,
            notes["code"].as_str().or(notes["verdict"].as_str()).unwrap_or_default().to_owned(),
        )
    }

    fn await_outcome(&self, object: &Value, allowed: bool, code: &str) {
        eventually(code, || (self.outcome("/validate", object) == (allowed, code.to_owned())).then_some(()));
    }
}

fn needy(disk: &str) -> Value {
    pod("blog").selects("disk", disk)
}

#[test]
fn a_node_that_does_not_fit_the_schema_still_counts_and_stops_nothing() {
    let mut odd = node("odd").label("disk", "ssd");
    (odd["spec"], odd["status"]["conditions"]) = (json!({"taints": null}), json!(null));
    let garbled = node("garbled").label("disk", "hdd").spec(json!({"taints": "none"}));
    let useless = object("node.k8s.io/v1", "RuntimeClass", "useless").with(json!({"scheduling": 7}));
    let mock = Mock::ready(
        (0..98).map(|at| node(&format!("n{at}"))).chain([odd, garbled, useless, namespace("blog")]).collect(),
    );
    for disk in ["ssd", "hdd"] {
        assert_eq!(mock.outcome("/validate", &needy(disk)), (true, "fits".to_owned()));
    }
    mock.store(node("n1").with(json!({"metadata": {"labels": ["x"]}})));
    mock.store(node("n2").label("disk", "nvme"));
    mock.await_outcome(&needy("nvme"), true, "fits");
    assert_eq!(mock.outcome("/validate", &pod("blog").selects(HOSTNAME, "n1")), (true, "fits".to_owned()));
}

fn survives(fault: Fault) {
    let mock = Mock::ready([tenants(), vec![node("gone").label("disk", "hdd")]].concat());
    assert_eq!(mock.outcome("/validate", &needy("ssd")), (false, "node-selector".to_owned()));
    mock.set(fault);
    mock.await_outcome(&needy("ssd"), true, "stale-cache");
    eventually("the watch is lost", || (mock.server.metric("berth_cache_stale") == 1.0).then_some(()));
    assert!(mock.server.is_ready());
    assert_eq!(
        mock.outcome("/validate", &pod("blog").tolerates("dedicated=team-a")),
        (false, "foreign-toleration".to_owned())
    );
    assert_eq!(mock.outcome("/validate", &pod("blog").on("a1")), (false, "foreign-node".to_owned()));
    assert_eq!(patch_of(&mock.post("/mutate", &pod("shop")).json()["response"]).as_array().unwrap().len(), 2);

    mock.replace([tenants(), vec![node("new").label("disk", "ssd")]].concat());
    mock.set(Fault::None);
    mock.await_outcome(&needy("ssd"), true, "fits");
    mock.await_outcome(&needy("hdd"), false, "node-selector");
}

#[test]
fn a_silent_api_server_is_noticed_and_outlived() {
    survives(Fault::Silent);
}

#[test]
fn an_expired_watch_and_a_hung_list_are_noticed_and_outlived() {
    survives(Fault::Expired);
}

#[test]
fn berth_is_unready_until_it_has_synced_and_has_a_valid_policy() {
    let hung = Mock::start(tenants(), Fault::Silent);
    assert_has(hung.server.admin("/readyz").text(), "nodes");
    assert_eq!((hung.server.admin("/healthz").status, hung.post("/validate", &pod("blog")).status), (200, 503));

    let policy = |text| policy_config_map("berth-system", text);
    let mock = Mock::start([tenants(), vec![policy("mod: warn")]].concat(), Fault::None);
    eventually("only the policy is awaited", || {
        mock.server.admin("/readyz").text().ends_with(": a valid policy\n").then_some(())
    });
    mock.store(policy("deny: []"));
    eventually("berth is ready", || mock.server.is_ready().then_some(()));
    assert_eq!(mock.outcome("/validate", &needy("ssd")), (true, "node-selector".to_owned()));
}

#[test]
fn what_the_cache_lacks_or_disputes_is_read_live() {
    let mock = Mock::ready(tenants());
    for object in [tenant("new", "team-b"), tenant("blog", "team-c"), namespace("search"), node("fresh")] {
        mock.store_quietly(object);
    }
    let pin = |path, namespace| {
        terms_of(&patched(&pod(namespace), &patch_of(&mock.post(path, &pod(namespace)).json()["response"]))).clone()
    };
    assert_eq!(pin("/mutate", "new"), json!([term(&["dedicated In team-b"])]));
    assert_eq!(pin("/mutate/labelled", "blog"), json!([term(&["dedicated In team-c"])]));
    assert_eq!(pin("/mutate/unlabelled", "search"), json!(null));
    assert_eq!(mock.outcome("/validate", &binding("blog", "web", "fresh")), (true, String::new()));
    assert_eq!(
        mock.outcome("/validate", &binding("blog", "web", "../namespaces/blog")),
        (false, "foreign-node".to_owned())
    );
}

#[test]
fn when_a_live_read_fails_only_what_isolation_depends_on_is_refused() {
    let mock = Mock::ready([tenants(), vec![namespace("trial").label("berth.dev/mode", "warn")]].concat());
    assert_eq!(mock.outcome("/validate/trial", &pod("shop").on("b1")), (true, "foreign-node".to_owned()));
    mock.set(Fault::FailingReads);
    for (path, object, allowed, code) in [
        ("/mutate/labelled", pod("blog"), false, "retry"),
        ("/validate/labelled", pod("new"), false, "retry"),
        ("/validate", pod("new"), false, "retry"),
        ("/validate/unlabelled", pod("blog").on("fresh"), false, "retry"),
        ("/validate/unlabelled", pod("new").tolerates("dedicated=team-a"), false, "foreign-toleration"),
        ("/validate/unlabelled", pod("shop"), false, "retry"),
        ("/validate/unlabelled", pod("trial").on("a1"), false, "retry"),
        ("/validate/unlabelled", pod("trial"), true, "fits"),
        ("/validate/unlabelled", pod("new"), true, "fits"),
        ("/validate/trial", pod("new").on("a1"), true, ""),
        ("/validate", workload("Deployment", pod("new")), true, ""),
    ] {
        assert_eq!(mock.outcome(path, &object), (allowed, code.to_owned()), "{path} {object}");
    }
    mock.set(Fault::Silent);
    assert_has(
        mock.post("/validate/labelled", &pod("new")).json()["response"]["status"]["message"].as_str().unwrap(),
        "retry in a moment",
    );
}

#[test]
fn a_broken_watch_resumes_from_its_version_and_lists_again_only_on_410() {
    let mock = Mock::ready(tenants());
    mock.set(Fault::Broken);
    mock.await_outcome(&pod("blog"), true, "stale-cache");
    mock.store(node("missed").label("disk", "ssd"));
    mock.set(Fault::None);
    mock.await_outcome(&needy("ssd"), true, "fits");
    mock.await_outcome(&needy("hdd"), false, "node-selector");
    assert_eq!(mock.lists_of_nodes(), 1);

    mock.replace(tenants());
    mock.await_outcome(&needy("ssd"), false, "node-selector");
    assert_eq!(mock.lists_of_nodes(), 2);
}

#[test]
fn a_stale_kind_casts_doubt_only_on_the_verdicts_that_depend_on_it() {
    let cluster = [tenants(), vec![object("node.k8s.io/v1", "RuntimeClass", "gvisor")]].concat();
    let sized = || {
        pod("blog")
            .spec(json!({"containers": [{"name": "c", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]}))
    };
    let cases = [
        (pod("blog"), "fits", "nodes pods"),
        (needy("ssd"), "node-selector", "nodes namespaces machinepools"),
        (pod("blog").selects(HOSTNAME, "gone"), "node-selector", "nodes namespaces"),
        (needy("ssd").requires(&["disk In hdd"]), "contradiction", ""),
        (pod("blog").on("a1"), "foreign-node", ""),
        (workload("Job", pod("blog")), "fits", "nodes pods limitranges"),
        (workload("Job", sized()), "fits", "nodes pods"),
        (workload("Job", sized().spec(json!({"runtimeClassName": "gvisor"}))), "fits", "nodes pods runtimeclasses"),
    ];
    for resource in ["nodes", "namespaces", "pods", "machinepools", "limitranges", "runtimeclasses"] {
        let mock = Mock::ready(cluster.clone());
        mock.set(Fault::Forbidden(resource));
        eventually("the watch is lost", || (mock.server.metric("berth_cache_stale") == 1.0).then_some(()));
        for (object, otherwise, depends_on) in &cases {
            let expected = if depends_on.split(' ').any(|each| each == resource) { "stale-cache" } else { otherwise };
            assert_eq!(mock.outcome("/validate", object).1, expected, "{resource} forbidden: {object}");
        }
    }
}

#[test]
fn a_pod_that_is_newer_than_the_list_is_judged_beside_the_listed_ones() {
    let large = |name| pod("blog").named(name).spec(json!({"containers": [{"resources": {"requests": {"cpu": "8"}}}]}));
    let mock = Mock::ready([tenants(), vec![large("listed").on("s1")]].concat());
    mock.state.lock().unwrap().unlisted = vec![large("new")];
    let check = |name| mock.folder.berth(&format!("check pod/{name} -n blog --kubeconfig kubeconfig"), "").exits(0).out;
    assert_has(check("new"), "too little cpu is free");
    assert_has(check("listed"), "fits on s1");
}

#[test]
fn a_schedulers_binding_to_a_node_that_berth_has_yet_to_hear_of_is_checked_or_passes() {
    let mock = Mock::ready(tenants());
    mock.store_quietly(node("new").taint("dedicated=team-a:NoSchedule"));
    let bound = |namespace| mock.outcome("/validate/scheduler", &binding(namespace, "web", "new"));
    assert_eq!([bound("blog"), bound("shop")], [(false, "foreign-node".to_owned()), (true, String::new())]);
    mock.set(Fault::FailingReads);
    assert_eq!(bound("blog"), (true, String::new()));
}

#[test]
fn a_watch_that_lags_unnoticed_denies_nothing_but_a_breach() {
    let mock = Mock::ready(tenants());
    mock.set(Fault::Lagging);
    mock.store(node("late").label("disk", "ssd"));
    assert_eq!(mock.outcome("/validate", &needy("ssd")), (true, "stale-cache".to_owned()));
    assert_eq!(
        mock.outcome("/validate", &pod("blog").tolerates("dedicated=team-a")),
        (false, "foreign-toleration".to_owned())
    );
    assert_eq!(mock.server.metric(r#"berth_cache_confirmations_total{result="error"}"#), 2.0);
    mock.set(Fault::None);
    mock.await_outcome(&needy("ssd"), true, "fits");
    mock.await_outcome(&needy("hdd"), false, "node-selector");
}

#[test]
fn a_patch_that_the_groups_called_for_a_moment_ago_gets_a_retry() {
    let mock = Mock::ready([tenants(), vec![tenant("stays", "team-a")]].concat());
    let mutated = |pod: &Value| patched(pod, &patch_of(&mock.post("/mutate", pod).json()["response"]));
    let is_told =
        |pod: &Value, code: &str| assert_eq!(mock.outcome("/validate", pod), (false, code.to_owned()), "{pod}");

    let [pinned, fenced] = [pod("shop"), pod("blog").tolerates("")].map(|pod| mutated(&pod));
    let listing_groups = pod("blog").tolerates("").requires(&["dedicated NotIn team-a,team-b"]);
    mock.store(tenant("shop", "team-c"));
    eventually("berth has heard", || (mock.outcome("/validate", &pinned).1 != "fits").then_some(()));
    for pod in [&pinned, &mutated(&pinned), &listing_groups] {
        is_told(pod, "retry");
    }
    assert_eq!(mock.outcome("/validate", &fenced), (true, "fits".to_owned()));
    is_told(&mutated(&pod("shop").tolerates("dedicated=team-a")), "foreign-toleration");
    is_told(&mutated(&pinned.clone().tolerates("dedicated=team-b").within("blog")), "foreign-toleration");
    is_told(&pod("shop"), "not-pinned");
    mock.await_outcome(&pinned, false, "foreign-toleration");

    let fenced = mutated(&pod("blog").tolerates(""));
    mock.store(tenant("blog", "team-a"));
    eventually("berth has heard", || (mutated(&fenced) != fenced).then_some(()));
    is_told(&mutated(&fenced), "retry");
}
