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
}

#[derive(Default)]
struct State {
    objects: Vec<Value>,
    /// What every watch is sent from here on.
    events: Vec<Value>,
    fault: Fault,
}

struct Mock {
    state: Arc<Mutex<State>>,
    server: Server,
    authority: String,
    _folder: Folder,
}

fn answer(mut stream: TcpStream, state: &std::sync::Weak<Mutex<State>>) -> Option<()> {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target = head.first()?.split(' ').nth(1)?;
    let (path, is_watch) = (target.split('?').next()?, target.contains("watch=true"));
    let mut send = |text: String| stream.write_all(text.as_bytes()).ok();
    let head = |status: u16| format!("HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n");
    let mut seen = None;
    // A request that met a fault stays hung, as one on a dead connection would. This ends with the test.
    let mut is_hung = false;
    for turn in 0.. {
        std::thread::sleep(Duration::from_millis(if turn == 0 { 0 } else { 100 }));
        let shared = state.upgrade()?;
        let State { objects, events, fault } = &*shared.lock().unwrap();
        is_hung |= *fault == Fault::Silent;
        let single = objects.iter().find(|object| url_of(object) == path);
        match fault {
            _ if is_hung => {}
            _ if is_watch => {
                if seen.is_none() {
                    send(head(200))?;
                }
                if *fault == Fault::Expired {
                    return send(format!(
                        "{}\n",
                        json!({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}})
                    ));
                }
                let new =
                    events[seen.replace(events.len()).unwrap_or(0)..].iter().filter(|object| path_of(object) == path);
                new.map(|object| json!({"type": "MODIFIED", "object": object}))
                    .try_for_each(|event| send(format!("{event}\n")))?;
                send(format!("{}\n", json!({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "2"}}})))?;
            }
            Fault::Expired => is_hung = true,
            _ if target.contains("limit=") => {
                let items: Vec<_> = objects.iter().filter(|object| path_of(object) == path).collect();
                return send(head(200) + &json!({"metadata": {"resourceVersion": "1"}, "items": items}).to_string());
            }
            Fault::FailingReads if path.starts_with("/api/") => return send(head(500)),
            _ => return send(single.map_or(head(404), |object| head(200) + &object.to_string())),
        }
    }
    None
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
            &["--kubeconfig", &folder.write("kubeconfig", kubeconfig.to_string()), &cert, &key],
        );
        Self { state, server, authority: own.authority, _folder: folder }
    }

    fn ready(objects: Vec<Value>) -> Self {
        let mock = Self::start(objects, Fault::None);
        eventually("berth is ready", || mock.server.is_ready().then_some(()));
        mock
    }

    fn set(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
    }

    /// Stores an object. Unless `announced`, no watch hears of it.
    fn store(&self, object: Value, announced: bool) {
        let mut state = self.state.lock().unwrap();
        state.objects.retain(|old| url_of(old) != url_of(&object));
        state.events.extend(announced.then(|| object.clone()));
        state.objects.push(object);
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
    mock.store(node("n1").with(json!({"metadata": {"labels": ["x"]}})), true);
    mock.store(node("n2").label("disk", "nvme"), true);
    mock.await_outcome(&needy("nvme"), true, "fits");
    assert_eq!(mock.outcome("/validate", &pod("blog").selects(HOSTNAME, "n1")), (true, "fits".to_owned()));
}

fn survives(fault: Fault) {
    let mock = Mock::ready([tenants(), vec![node("gone").label("disk", "hdd")]].concat());
    assert_eq!(mock.outcome("/validate", &needy("ssd")), (false, "node-selector".to_owned()));
    mock.set(fault);
    mock.await_outcome(&needy("ssd"), true, "stale-cache");
    assert!(mock.server.is_ready() && mock.server.metric("berth_cache_stale") == 1.0);
    assert_eq!(
        mock.outcome("/validate", &pod("blog").tolerates("dedicated=team-a")),
        (false, "foreign-toleration".to_owned())
    );
    assert_eq!(mock.outcome("/validate", &pod("blog").on("a1")), (false, "foreign-node".to_owned()));
    assert_eq!(patch_of(&mock.post("/mutate", &pod("shop")).json()["response"]).as_array().unwrap().len(), 2);

    mock.state.lock().unwrap().objects = [tenants(), vec![node("new").label("disk", "ssd")]].concat();
    mock.set(Fault::None);
    mock.await_outcome(&needy("ssd"), true, "fits");
    assert_eq!(mock.outcome("/validate", &needy("hdd")), (false, "node-selector".to_owned()));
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
    mock.store(policy("deny: []"), true);
    eventually("berth is ready", || mock.server.is_ready().then_some(()));
    assert_eq!(mock.outcome("/validate", &needy("ssd")), (true, "node-selector".to_owned()));
}

#[test]
fn what_the_cache_lacks_or_disputes_is_read_live() {
    let mock = Mock::ready(tenants());
    for object in [tenant("new", "team-b"), tenant("blog", "team-c"), namespace("search"), node("fresh")] {
        mock.store(object, false);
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
