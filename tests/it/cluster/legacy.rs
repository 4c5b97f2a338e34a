//! The `scheduler.alpha.kubernetes.io` annotations, side by side with the plugins that they come from.

use berth::Offline;

use crate::support::plane::Plane;
use crate::support::*;

const SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
const DEFAULTS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
const WHITELIST: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

fn namespaces() -> Vec<Value> {
    let built_in = r#"{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}, {"KEY": "node.kubernetes.io/unreachable", "Operator": "Exists"}"#;
    let timed = r#"{"key": "timed", "operator": "Exists", "effect": "NoExecute", "TolerationSeconds": 60}"#;
    vec![
        namespace("plain"),
        namespace("selector").annotate(SELECTOR, " disk = ssd ,example.com/zone=z1"),
        namespace("blank").annotate(SELECTOR, "").annotate(DEFAULTS, "").annotate(WHITELIST, "[]"),
        namespace("defaults")
            .annotate(DEFAULTS, r#"[{"Key": "batch", "OPERATOR": "Equal", "Value": "yes", "Effect": "NoSchedule"}]"#),
        namespace("whitelist").annotate(
            WHITELIST,
            &format!(r#"[{built_in}, {timed}, {{"key": "batch", "operator": "Equal", "value": "yes"}}]"#),
        ),
        namespace("unlisted-defaults")
            .annotate(DEFAULTS, r#"[{"key": "spot", "operator": "Exists"}]"#)
            .annotate(WHITELIST, &format!("[{built_in}]")),
        namespace("too-short").annotate(WHITELIST, &format!("[{timed}]")),
        namespace("bad-selector").annotate(SELECTOR, "disk"),
        namespace("bad-defaults").annotate(DEFAULTS, "{"),
        namespace("bad-whitelist").annotate(WHITELIST, "yes"),
    ]
}

/// The selector and the tolerations, in no order.
fn placement(pod: &Value) -> (Value, Vec<String>) {
    let field = |toleration: &Value| {
        ["key", "operator", "value", "effect", "tolerationSeconds"].map(|name| toleration[name].to_string()).join(" ")
    };
    let mut tolerations: Vec<_> = pod["spec"]["tolerations"].as_array().unwrap().iter().map(field).collect();
    tolerations.sort();
    (pod["spec"]["nodeSelector"].clone(), tolerations)
}

#[test]
fn berth_does_what_the_built_in_plugins_do() {
    let plane = Plane::start_with("--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction");
    plane.add(namespaces());
    let world = World::with_policy("{legacyAnnotations: true, deny: []}", namespaces());
    // What a webhook is sent has the API server's default tolerations already.
    let both = |pod: Value| {
        let defaulted = plane.admin().dry_run(&pod.clone().within("plain")).accepted();
        (plane.admin().dry_run(&pod), world.create(&defaulted.within(pod["metadata"]["namespace"].as_str().unwrap())))
    };
    let mut refusals = 0;
    for namespace in namespaces() {
        let pod = || pod(namespace["metadata"]["name"].as_str().unwrap());
        for pod in [
            pod(),
            pod().selects("disk", "ssd"),
            pod().selects("disk", "hdd"),
            pod().selects("pool", "a"),
            pod().tolerates("batch=yes:NoSchedule"),
            pod().tolerates("batch=no"),
            pod().tolerates("batch"),
            pod().tolerates_for("timed:NoExecute", 60),
            pod().tolerates_for("timed:NoExecute", 61),
            pod().tolerates("timed:NoExecute"),
            pod().tolerates(""),
        ] {
            let (real, ours) = both(pod.clone());
            assert_eq!(ours.allowed(), real.status == 201, "{pod}\n{}\n{}", real.text(), ours.message());
            if ours.allowed() {
                assert_eq!(placement(&ours.object), placement(&real.json()), "{pod}");
            } else {
                assert!(
                    ours.response["auditAnnotations"]["code"].as_str().unwrap().starts_with("legacy-"),
                    "{}",
                    ours.message()
                );
                refusals += 1;
            }
        }
    }
    assert!(refusals > 50, "{refusals}");

    // Two deliberate differences.
    let (real, ours) = both(
        pod("whitelist")
            .push(&["spec", "tolerations"], json!({"key": "batch", "value": "yes", "effect": "NoSchedule"})),
    );
    real.refused(500, "conflict with its namespace whitelist");
    ours.admitted();
    assert_has(plane.admin().dry_run(&pod("plain").needs("cpu", "1")).text(), "memory-pressure");
    assert_eq!(world.create(&pod("plain").needs("cpu", "1")).patch, json!([]));

    let listed = pod("whitelist").tolerates("batch=yes");
    world.send(&update(&listed, &listed.clone().tolerates("spot"))).denied(403, "legacy-whitelist");
    let unasked = World(Offline::new(&list(namespaces()).to_string(), None).unwrap());
    assert_eq!(unasked.create(&pod("selector")).patch, json!([]));
}
