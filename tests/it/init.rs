//! `berth init`.

use crate::properties::could_run;
use crate::support::command::Folder;
use crate::support::random::Random;
use crate::support::*;

const POOL: &str = "eks.amazonaws.com/nodegroup";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// What `init` prints, and the values that this comes to.
fn init(objects: impl IntoIterator<Item = Value>) -> (String, Value) {
    let text = Folder::new(objects).run("init").exits(0).out;
    let values = serde_saphyr::from_str(&text).unwrap();
    (text, values)
}

fn running(namespace: &str, toleration: &str, node: &str) -> Value {
    let pod = pod(namespace).named(&format!("web-{node}")).owned_by("ReplicaSet", "web").on(node);
    if toleration == "none" { pod } else { pod.tolerates(toleration) }
}

fn pool(name: &str, pool: &str, taint: &str) -> Value {
    node(name).label(POOL, pool).taint(&format!("{taint}:NoSchedule"))
}

fn cluster() -> Vec<Value> {
    let mut objects = vec![
        node("s1").label(POOL, "general"),
        node("cp").label(CONTROL_PLANE, "").taint(&format!("{CONTROL_PLANE}:NoSchedule")),
        pool("m1", "ml-cpu", "team=ml").label("example.com/owner", "research").label(ZONE, "a"),
        pool("m2", "ml-gpu", "team=ml").label("example.com/owner", "research").taint("nvidia.com/gpu:NoSchedule"),
        pool("p1", "pay-v1", "pci").label("disk", "ssd").taint("node.kubernetes.io/not-ready:NoSchedule"),
        pool("x1", "spot", "spot=true"),
        pool("u1", "spare", "team=next"),
        running("lab", "team=ml", "m1"),
        running("lab", "", "m2").selects(POOL, "ml-gpu"),
        running("billing", "pci", "p1"),
        running("vault", "pci", "p1"),
        running("vault", "none", "s1"),
        running("blog", "none", "s1"),
        running("blog", "spot", "x1"),
        running("batch", "spot", "x1"),
        running("kube-system", "", "cp"),
        workload("DaemonSet", pod("ops").named("exporter").tolerates("")),
        workload("DaemonSet", pod("ops").named("plain")),
    ];
    objects.extend(["lab", "billing", "vault", "blog", "batch", "ops"].map(namespace));
    objects
}

#[test]
fn init_finds_the_groups_the_guests_and_the_agents_that_a_cluster_has() {
    let (text, values) = init(cluster());
    assert_eq!(
        values["policy"]["groups"],
        json!({
            "ml": {"nodes": {"key": "example.com/owner", "values": ["research"]}, "taint": {"key": "team", "value": "ml"},
                   "namespaces": {"names": ["lab"]}},
            "billing": {"nodes": {"key": POOL, "values": ["pay-v1"]}, "taint": {"key": "pci", "value": ""},
                        "namespaces": {"names": ["billing"]}, "guests": ["vault"]},
            "control-plane": {"nodes": {"key": CONTROL_PLANE, "values": [""]}, "taint": {"key": CONTROL_PLANE, "value": ""}},
        }),
        "{text}"
    );
    assert_eq!((&values["policy"]["agents"], &values["policy"]["mode"]), (&json!(["ops/exporter"]), &json!("enforce")));
    assert_eq!(
        (&values["ports"]["webhook"], &values["policy"]["extraExemptNamespaces"][0]),
        (&json!(9443), &json!("amazon-guardduty"))
    );
    assert_eq!((&values["policy"]["pools"], &values["image"]), (&Value::Null, &Value::Null));
    for part in [
        "x1. That makes no group, since other nodes serve blog too",
        "    # next:\n",
        "It runs 1 pod there, and 1 elsewhere.",
    ] {
        assert_has(&text, part);
    }
}

#[test]
fn what_init_is_unsure_of_is_commented_out_and_is_a_valid_setting_once_it_is_not() {
    let status = object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system");
    let annotated = namespace("old").annotate("scheduler.alpha.kubernetes.io/node-selector", "disk=ssd");
    let of_volcano = running("blog", "none", "s1").named("job").spec(json!({"schedulerName": "volcano"}));
    let objects = [cluster(), vec![status, annotated, of_volcano, running("stray", "", "m1")]].concat();
    let (text, values) = init(objects.clone());
    let policy = &values["policy"];
    assert_eq!((&policy["schedulers"], &policy["mode"]), (&json!(["default-scheduler"]), &json!("audit")));
    assert_eq!(
        [&policy["poolsComplete"], &policy["legacyAnnotations"], &policy["groups"]["ml"]["guests"]],
        [&Value::Null; 3]
    );
    assert_has(&text, "# Obstacles to enforce mode:\n# [misplaced-pod] ReplicaSet stray/web");
    let pay = items(&policy["pools"]).iter().find(|pool| pool["name"] == "pay-v1").unwrap();
    assert_eq!(
        *pay,
        json!({"name": "pay-v1", "labels": {"disk": "ssd", POOL: "pay-v1"}, "taints": [taint("pci:NoSchedule")]})
    );

    let mut edited = text.replace("#   - stray", "  - stray");
    for line in ["guests:", "- volcano", "poolsComplete: true", "legacyAnnotations: true"] {
        assert_has(&edited, &format!("# {line}\n"));
        edited = edited.replace(&format!("# {line}\n"), &format!("{line}\n"));
    }
    let folder = Folder::new(objects);
    folder.write("values.yaml", edited);
    folder.run("audit --policy values.yaml").exits(0);
    folder.run("init --policy values.yaml").fails("leave out --policy");
}

#[test]
fn the_annotations_are_honoured_only_where_the_pods_show_them_to_be_in_force() {
    let annotated = namespace("old").annotate("scheduler.alpha.kubernetes.io/node-selector", "disk=ssd");
    let honours =
        |pod: Value| init([node("n1").label("disk", "ssd"), annotated.clone(), pod.on("n1")]).1["policy"].take();
    assert_eq!(honours(pod("old").selects("disk", "ssd")), json!({"mode": "enforce", "legacyAnnotations": true}));
    assert_eq!(honours(pod("old")), json!({"mode": "enforce"}));
}

#[test]
fn enforce_mode_waits_for_what_runs_and_for_what_berth_has_not_seen_but_not_for_what_never_ran() {
    let mode = |more: Value| init([cluster(), vec![more]].concat()).1["policy"]["mode"].take();
    assert_eq!(mode(workload("CronJob", pod("blog").selects("disk", "sdd"))), "enforce");
    assert_eq!(mode(workload("CronJob", pod("lab").selects(POOL, "general"))), "audit");
    assert_eq!(mode(pod("blog").tolerates("team=ml").on("s1")), "audit");
    assert_eq!(mode(pod("blog").selects("disk", "gone").on("s1")), "audit");
    let (text, values) = init([node("n1")]);
    assert_eq!(values["policy"]["mode"], "audit");
    assert_has(text, "could not read them: pods");
}

#[test]
fn a_pool_that_berth_cannot_see_is_no_way_out_for_a_tenants_workload() {
    let status = object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system");
    let mode = |more: Value| init([cluster(), vec![status.clone(), more]].concat()).1["policy"]["mode"].take();
    assert_eq!(mode(workload("CronJob", pod("blog").selects(POOL, "at-zero"))), "enforce");
    for stranded in [
        pod("lab").selects(POOL, "at-zero"),
        pod("lab").selects(POOL, "spot").tolerates("spot"),
        pod("lab").tolerates("team=ml").needs("memory", "4000Gi"),
    ] {
        assert_eq!(mode(workload("CronJob", stranded)), "audit");
    }
}

#[test]
fn a_tenants_cron_job_that_ran_elsewhere_and_its_daemon_set_stand_in_the_way() {
    let job = workload("Job", pod("lab").named("night-1")).owned_by("CronJob", "night");
    let ran = pod("lab").owned_by("Job", "night-1").on("s1").with(json!({"status": {"phase": "Succeeded"}}));
    assert_has(init([cluster(), vec![job, ran]].concat()).0, "CronJob lab/night\n#   has run on s1");

    let (text, values) =
        init([cluster(), vec![workload("DaemonSet", pod("lab").named("cache").tolerates(""))]].concat());
    assert_eq!((&values["policy"]["agents"], &values["policy"]["mode"]), (&json!(["ops/exporter"]), &json!("audit")));
    assert_has(text, "# - lab/cache");
}

#[test]
fn berths_own_pods_get_a_toleration_where_every_node_is_tainted() {
    assert_eq!(init(cluster()).1["tolerations"], Value::Null);
    let nodes = [pool("m1", "ml", "team=ml"), pool("s1", "system", "CriticalAddonsOnly=true")];
    let (_, values) = init(nodes.into_iter().chain([namespace("lab"), running("lab", "team=ml", "m1")]));
    assert_eq!(values["tolerations"], json!([{"key": "CriticalAddonsOnly", "value": "true", "effect": "NoSchedule"}]));
}

#[test]
fn no_text_of_the_cluster_gets_out_of_a_comment_or_a_string() {
    let nodes = [pool("n1\npolicy: {}", "1e3", "team=no"), node("s1")];
    let (_, values) = init(nodes.into_iter().chain([running("on", "team", "n1\npolicy: {}")]));
    let group = &values["policy"]["groups"]["no"];
    assert_eq!((&group["nodes"]["values"], &group["namespaces"]["names"]), (&json!(["1e3"]), &json!(["on"])));
}

/// Pools with and without taints, and workloads that run where the scheduler could have put them.
fn random_cluster(random: &mut Random) -> (Vec<Value>, Vec<Value>, Vec<Value>) {
    let taints = ["team=a", "team=b", "dedicated=c", "spot=true", "nvidia.com/gpu", CONTROL_PLANE];
    let mut nodes = vec![node("s0").label(POOL, "general")];
    for (at, taint) in taints.into_iter().enumerate() {
        let (size, has_its_own_label) = (random.0.usize(0..3), random.chance(40));
        for name in (0..size).map(|each| format!("n{at}-{each}")) {
            let mut node = pool(&name, &format!("pool-{at}"), taint);
            if has_its_own_label {
                let (key, value) = taint.split_once('=').unwrap_or((taint, ""));
                node = node.label(key, value);
            }
            nodes.push(random.maybe(5, node, |_, node| node.taint("extra:NoSchedule")));
        }
    }
    let (mut pods, mut others) = (Vec::new(), Vec::new());
    for name in ["one", "two", "three", "four", "kube-system"] {
        others.push(random.maybe(4, namespace(name), |_, namespace| namespace.label("dedicated", "c")));
        let home = random.0.usize(0..taints.len() + 2);
        for app in ["x", "y"] {
            let at = if random.chance(85) { home } else { random.0.usize(0..taints.len() + 2) };
            let mut template = pod(name).named(app);
            if let Some(taint) = taints.get(at) {
                template = template.tolerates(random.pick(&[taint, taint, taint, ""]));
                template = random.maybe(75, template, |_, pod| pod.selects(POOL, &format!("pool-{at}")));
            }
            let kind = random.pick(&["StatefulSet", "StatefulSet", "DaemonSet", "Unlisted"]);
            let mut fitting: Vec<_> = nodes.iter().filter(|node| could_run(&template, node, true)).collect();
            random.0.shuffle(&mut fitting);
            fitting.truncate(if kind == "DaemonSet" { usize::MAX } else { 2 });
            for node in fitting.into_iter().map(|node| node["metadata"]["name"].as_str().unwrap()) {
                pods.push(template.clone().named(&format!("{app}-{node}")).owned_by(kind, app).on(node));
            }
            others.extend((kind != "Unlisted").then(|| workload(kind, template)));
        }
    }
    (nodes, pods, others)
}

#[test]
fn under_enforce_mode_every_running_pod_is_admitted_anew_and_can_stay_on_its_node() {
    let (mut with_tenants, mut held_back) = (0, 0);
    for seed in 0..200 {
        let (nodes, pods, others) = random_cluster(&mut Random::new(seed));
        let objects = [nodes.clone(), pods.clone(), others].concat();
        let (text, values) = init(objects.clone());
        if values["policy"]["mode"] == "audit" {
            assert_has(&text, "# Obstacles to enforce mode:\n# [");
            held_back += 1;
            continue;
        }
        with_tenants += usize::from(values.to_string().contains("namespaces"));
        let world = World::with_policy(&text, objects);
        for running in &pods {
            let owner = &running["metadata"]["ownerReferences"][0]["kind"];
            let user = if owner == "DaemonSet" { DAEMON_SET_CONTROLLER } else { "another-controller" };
            let anew = world.send(&review_by(user, &running.clone().spec(json!({"nodeName": null}))));
            let node = nodes.iter().find(|node| node["metadata"]["name"] == running["spec"]["nodeName"]).unwrap();
            assert!(anew.allowed() && could_run(&anew.object, node, true), "seed {seed}: {running}\n{text}");
        }
    }
    assert!(with_tenants > 30 && held_back > 10, "{with_tenants} with tenants, {held_back} held back");
}
