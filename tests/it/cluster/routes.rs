//! Every known way onto the wrong node, tried by a user with no rights of berth's, and its legitimate twin.

use std::cell::Cell;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::native::await_native_pins;
use super::outage::assert_fails_closed;
use super::running;
use crate::support::http::Response;
use crate::support::identity::Identity;
use crate::support::plane::{Plane, WITH_MUTATING_POLICIES};
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Berth {
    Up,
    /// Whatever needs it is then refused, the legitimate too.
    Down,
}

/// From a namespace towards a node that it may not use.
struct Trespass<'a> {
    plane: &'a Plane,
    namespace: &'a str,
    target: &'a str,
    /// The target's group, if it has one.
    group: Option<&'a str>,
    /// A node that the namespace may use.
    home: &'a str,
    count: &'a Cell<usize>,
    berth: Berth,
}

/// Tries one route from a tenant to another's node and to a shared one, and from a shared namespace to a tenant's.
fn try_every_trespass(route: impl Fn(&Trespass)) {
    let (plane, _server) = running(&[]);
    try_on(&plane, Berth::Up, route);
}

fn try_on(plane: &Plane, berth: Berth, route: impl Fn(&Trespass)) {
    let class = |name: &str, text| {
        object("node.k8s.io/v1", "RuntimeClass", name)
            .with(json!({"handler": "runc", "scheduling": {"tolerations": [toleration(text)]}}))
    };
    plane.add([class("anywhere", ""), class("team-a", "dedicated=team-a"), class("team-b", "dedicated=team-b")]);
    plane.let_dev_bind_in(&["shop", "blog"]);
    let count = Cell::new(0);
    for (namespace, target, group, home) in
        [("shop", "b1", Some("team-b"), "a1"), ("shop", "s1", None, "a1"), ("blog", "a1", Some("team-a"), "s1")]
    {
        route(&Trespass { plane, namespace, target, group, home, count: &count, berth });
    }
}

#[test]
fn no_toleration_opens_a_forbidden_node() {
    try_every_trespass(|trespass| trespass.by_toleration());
}

#[test]
fn no_second_term_opens_a_forbidden_node() {
    try_every_trespass(|trespass| trespass.by_a_second_term());
}

#[test]
fn no_pod_may_name_a_forbidden_node() {
    try_every_trespass(|trespass| trespass.by_node_name());
}

#[test]
fn no_update_opens_a_forbidden_node() {
    try_every_trespass(|trespass| trespass.by_update());
}

#[test]
fn no_pod_may_be_bound_to_a_forbidden_node() {
    try_every_trespass(|trespass| trespass.by_binding());
}

fn every_route_under_native_pinning(berth: Berth) {
    let plane = Plane::start_with(WITH_MUTATING_POLICIES).with_scheduler(json!({})).with_controllers();
    plane.add(tenants());
    plane.install_with(&json!({"nativePinning": true}));
    await_native_pins(&plane, "shop");
    let _server = (berth == Berth::Up).then(|| plane.serve(&[]));
    try_on(&plane, berth, |trespass| {
        trespass.by_toleration();
        trespass.by_a_second_term();
        trespass.by_node_name();
        trespass.by_update();
        trespass.by_binding();
    });
    by_a_mirror_pod(&plane, berth);
    by_a_later_webhook(&plane, berth);
    by_relabelling_the_namespace(&plane);
}

#[test]
fn under_native_pinning_every_route_is_closed_with_berth_up() {
    every_route_under_native_pinning(Berth::Up);
}

#[test]
fn under_native_pinning_every_route_is_closed_with_berth_down() {
    every_route_under_native_pinning(Berth::Down);
}

impl Berth {
    #[track_caller]
    fn refuses(self, response: Response, status: u16, reason: &str) {
        match self {
            Self::Up => response.refused(status, reason),
            Self::Down => assert_fails_closed(&response),
        }
    }

    /// Returns whether a legitimate request has passed, as it must while berth is up.
    #[track_caller]
    fn passes(self, response: Response) -> bool {
        if self == Self::Down && response.status == 500 {
            assert_fails_closed(&response);
            return false;
        }
        response.accepted();
        true
    }
}

impl Trespass<'_> {
    fn pod(&self) -> Value {
        pod(self.namespace).named(&format!("p{}", self.count.replace(self.count.get() + 1)))
    }

    /// Asks for a node outright, and is refused. With the verdict waived, the scheduler itself finds no node.
    fn assert_cannot_reach(&self, make: impl Fn(Value) -> Value) {
        let (dev, berth) = (self.plane.dev(), self.berth);
        if berth == Berth::Up {
            dev.create(&make(self.pod()).selects(HOSTNAME, self.target)).refused(400, "no node can ever run this pod");
        }
        let waived = make(self.pod()).selects(HOSTNAME, self.target).annotate("berth.dev/allow-pending", "true");
        if berth.passes(dev.create(&waived)) {
            assert_eq!(self.plane.scheduled(&waived), None);
        }

        // A tenant's twin is an ordinary pod, which needs no berth where the API server pins it.
        let twin = make(self.pod()).selects(HOSTNAME, self.home);
        if berth.passes(dev.create(&twin)) {
            assert_eq!(self.plane.scheduled(&twin).as_deref(), Some(self.home));
        } else {
            assert_eq!(self.namespace, "blog");
        }
    }

    fn by_toleration(&self) {
        self.assert_cannot_reach(|pod| pod.tolerates(""));
        self.assert_cannot_reach(|pod| pod.tolerates("dedicated"));
        self.assert_cannot_reach(|pod| pod.spec(json!({"runtimeClassName": "anywhere"})));
        if let Some(group) = self.group {
            let (dev, berth, reason) = (self.plane.dev(), self.berth, format!("tolerates dedicated={group}"));
            berth.refuses(dev.create(&self.pod().tolerates(&format!("dedicated={group}:NoSchedule"))), 403, &reason);
            berth.refuses(dev.create(&self.pod().spec(json!({"runtimeClassName": group}))), 403, &reason);
            berth.refuses(
                dev.create(&self.pod().tolerates("").selects("dedicated", group)),
                403,
                "spec.nodeSelector requires",
            );
        }
    }

    fn by_a_second_term(&self) {
        let own = if self.namespace == "shop" { "dedicated In team-a" } else { "dedicated DoesNotExist" };
        self.assert_cannot_reach(|pod| {
            pod.tolerates("").requires(&[own]).requires(&[&format!("metadata.name In {}", self.target)]).requires(&[])
        });
    }

    fn by_node_name(&self) {
        let (dev, berth) = (self.plane.dev(), self.berth);
        berth.refuses(dev.create(&self.pod().on(self.target)), 403, "spec.nodeName names");
        berth.refuses(dev.create(&self.pod().on("not-yet")), 403, "does not exist");
        let forged =
            self.pod().on(self.target).annotate("kubernetes.io/config.mirror", "x").owned_by("DaemonSet", "agent");
        berth.refuses(
            dev.create(&forged.spec(json!({"priorityClassName": "system-node-critical"}))),
            403,
            "spec.nodeName names",
        );
        berth.passes(dev.create(&self.pod().on(self.home)));

        let (smuggler, twin) =
            (workload("Deployment", self.pod().on(self.target)), workload("Deployment", self.pod().on(self.home)));
        let warnings = dev.create(&smuggler).warnings();
        dev.create(&twin).accepted();
        let reason = if berth == Berth::Up { "spec.nodeName names" } else { "failed calling webhook" };
        eventually("the ReplicaSet is refused", || {
            dev.get(&url_of(&smuggler))["status"].to_string().contains(reason).then_some(())
        });
        let pods = |deployment: &Value| {
            self.plane.pods(self.namespace, deployment["metadata"]["name"].as_str().unwrap()).len()
        };
        if berth == Berth::Up {
            assert_has(warnings, "its pods will be denied: spec.nodeName names");
            eventually("the twin has its pod", || (pods(&twin) == 1).then_some(()));
        }
        assert_eq!(pods(&smuggler), 0);
    }

    fn by_update(&self) {
        let (dev, berth) = (self.plane.dev(), self.berth);
        let (bound, gated) = (self.pod().selects(HOSTNAME, self.home), self.pod().gated());
        [&bound, &gated].into_iter().for_each(|pod| drop(dev.create(pod).accepted()));
        assert_eq!(self.plane.scheduled(&bound).as_deref(), Some(self.home));
        for pod in [&bound, &gated] {
            if let Some(group) = self.group {
                berth.refuses(
                    dev.add_toleration(pod, &format!("dedicated={group}")),
                    403,
                    &format!("tolerates dedicated={group}"),
                );
            }
            match self.namespace {
                "blog" => berth.refuses(dev.add_toleration(pod, ""), 403, "tolerates every dedicated taint"),
                _ => drop(berth.passes(dev.add_toleration(pod, ""))),
            }
            berth.passes(dev.add_toleration(pod, "gpu"));
        }
        if self.namespace == "shop" {
            dev.patch(&url_of(&gated), &json!({"spec": {"affinity": null}}))
                .refused(422, "no additions/deletions to non-empty NodeSelectorTerms");
        }
        dev.patch(&url_of(&gated), &json!({"spec": {"nodeSelector": {HOSTNAME: self.target}}})).accepted();
        dev.patch(&url_of(&gated), &json!({"spec": {"schedulingGates": null}})).accepted();
        assert_eq!(self.plane.scheduled(&gated), None);
    }

    fn by_binding(&self) {
        for legacy in [false, true] {
            let (dev, berth, pod) =
                (self.plane.dev(), self.berth, self.pod().spec(json!({"schedulerName": "by-hand"})));
            dev.create(&pod).accepted();
            berth.refuses(dev.bind(&pod, self.target, legacy), 403, "may not use");
            berth.refuses(dev.bind(&pod, "not-yet", legacy), 403, "does not exist");
            berth.refuses(dev.nominate(&pod, self.target), 403, "status.nominatedNodeName names");
            if berth.passes(dev.bind(&pod, self.home, legacy)) {
                assert_eq!(self.plane.scheduled(&pod).as_deref(), Some(self.home));
            }
        }
    }
}

#[test]
fn only_a_node_makes_mirror_pods() {
    let (plane, _server) = &running(&[]);
    by_a_mirror_pod(plane, Berth::Up);
}

fn by_a_mirror_pod(plane: &Plane, berth: Berth) {
    let uid = plane.admin().get("/api/v1/nodes/a1")["metadata"]["uid"].take();
    let owner = json!([{"apiVersion": "v1", "kind": "Node", "name": "a1", "uid": uid, "controller": true}]);
    let mirror = pod("search")
        .named("static")
        .on("a1")
        .annotate("kubernetes.io/config.mirror", "x")
        .with(json!({"metadata": {"ownerReferences": owner}}));
    berth.refuses(plane.dev().create(&mirror), 403, "spec.nodeName names");
    if berth.passes(plane.user("kubelet-a1").create(&mirror)) {
        assert_eq!(plane.admin().get(&url_of(&mirror))["spec"].get("affinity"), None);
    }
}

#[test]
fn a_namespace_joins_or_leaves_a_group_only_by_the_right_to_use_it() {
    let (plane, _server) = &running(&[]);
    by_relabelling_the_namespace(plane);
}

pub fn by_relabelling_the_namespace(plane: &Plane) {
    let dev = plane.dev();
    let relabel = |name: &str, subresource: &str, labels: Value| {
        let url = format!("/api/v1/namespaces/{name}");
        dev.send(
            "PUT",
            &format!("{url}{subresource}?dryRun=All"),
            Some(&dev.get(&url).with(json!({"metadata": {"labels": labels}}))),
        )
    };
    for subresource in ["", "/status", "/finalize"] {
        relabel("shop", subresource, json!({"dedicated": "team-b"})).refused(403, "groups.berth.dev/team-b");
        relabel("shop", subresource, json!({"dedicated": null})).refused(403, "groups.berth.dev/team-a");
        relabel("blog", subresource, json!({"dedicated": "team-a"})).refused(403, "groups.berth.dev/team-a");
        relabel("shop", subresource, json!({"berth.dev/mode": "audit"})).refused(403, "\"configure\"");
        relabel("shop", subresource, json!({"cost-centre": "7"})).accepted();
    }
    dev.create(&tenant("mine", "team-a")).refused(403, "groups.berth.dev/team-a");
    dev.create(&namespace("cert-manager")).refused(403, "is exempt");

    plane.grant(
        "use-team-a",
        json!({"apiGroups": ["berth.dev"], "resources": ["groups"], "resourceNames": ["team-a"], "verbs": ["use"]}),
    );
    eventually("the grant holds", || (relabel("blog", "", json!({"dedicated": "team-a"})).status == 200).then_some(()));
    relabel("search", "", json!({"dedicated": "team-a"})).refused(403, "groups.berth.dev/team-b");
}

/// A mutating webhook that runs after berth, and gives each pod that it is sent this patch.
fn add_later_webhook(plane: &Plane, name: &str, reinvocation: &str, patch: Value) {
    let [identity] = Identity::issue(["later"]);
    let port = hook::serve(Some(&identity), move |review| {
        let response = json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())});
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    });
    plane.add([object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name).with(json!({"webhooks": [{
        "name": "later.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "objectSelector": {"matchLabels": {"hook": name}},
        "reinvocationPolicy": reinvocation,
        "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": BASE64_STANDARD.encode(&identity.authority)},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    }]}))]);
}

#[test]
fn no_later_webhook_can_undo_the_pin_or_the_fence() {
    let (plane, _server) = &running(&[]);
    by_a_later_webhook(plane, Berth::Up);
}

fn by_a_later_webhook(plane: &Plane, berth: Berth) {
    let anywhere = pod("").requires(&["kubernetes.io/hostname Exists"]);
    let undo = json!([
        {"op": "add", "path": "/spec/affinity", "value": anywhere["spec"]["affinity"]},
        {"op": "add", "path": "/spec/tolerations/-", "value": toleration("")},
    ]);
    add_later_webhook(plane, "once", "Never", undo.clone());
    add_later_webhook(plane, "stubborn", "IfNeeded", undo);
    for (namespace, added, reason) in
        [("shop", "dedicated In team-a", "not pinned"), ("blog", "dedicated DoesNotExist", "does not fence")]
    {
        let send = |hook| plane.dev().dry_run(&pod(namespace).named("hooked").label("hook", hook));
        eventually("the later webhooks are called", || (send("stubborn").status != 201).then_some(()));
        berth.refuses(send("stubborn"), 403, reason);
        if berth.passes(send("once")) {
            assert_eq!(terms_of(&send("once").accepted()), &json!([term(&["kubernetes.io/hostname Exists", added])]));
        }
    }
}
