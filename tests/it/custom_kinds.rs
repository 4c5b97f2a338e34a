//! Custom resources that make pods.

use crate::support::command::Folder;
use crate::support::*;

fn custom(api_version: &str, kind: &str, spec: Value) -> Value {
    object(api_version, kind, "web").within("default").spec(spec)
}

fn template(pod: Value) -> Value {
    json!({"spec": pod["spec"]})
}

fn ray(head: Value, workers: Value) -> Value {
    let groups = json!([{"groupName": "workers", "replicas": 2, "template": template(workers)}]);
    custom(
        "ray.io/v1",
        "RayCluster",
        json!({"headGroupSpec": {"template": template(head)}, "workerGroupSpecs": groups}),
    )
}

fn widget(pod: Value) -> Value {
    custom("example.com/v1", "Widget", json!({"runner": {"template": template(pod)}}))
}

fn nodes() -> [Value; 2] {
    [node("n1").label("disk", "ssd"), node("gpu").label("accelerator", "big").taint("gpu:NoSchedule")]
}

fn torch() -> Value {
    let jobs = json!([{"name": "node", "template": {"spec": {"template": template(pod("default"))}}}]);
    object("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch")
        .spec(json!({"mlPolicy": {"numNodes": 2}, "template": {"spec": {"replicatedJobs": jobs}}}))
}

/// Each sample, wanting this disk, with the pod sets that it should have.
fn samples(disk: &str) -> Vec<(Value, String)> {
    let term = term(&[&format!("disk In {disk}")]);
    let fillings = [
        ("PLAIN", template(pod("default"))),
        ("POD", template(pod("default").selects("disk", disk))),
        ("FIELDS", json!({"nodeSelector": {"disk": disk}})),
        ("SELECTOR", json!({"disk": disk})),
        ("AFFINITY", json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})),
        ("TERM", term),
        ("DISK", json!(disk)),
    ];
    let text = include_str!("../data/custom-kinds.yaml").to_owned();
    let text = fillings.iter().fold(text, |text, (word, value)| text.replace(word, &value.to_string()));
    let sample = |(at, mut each): (usize, Value)| {
        let sets = each["sets"].take().as_str().unwrap().to_owned();
        (each.named(&format!("s{at}")).within("default").with(json!({"sets": null})), sets)
    };
    serde_saphyr::from_str::<Vec<Value>>(&text).unwrap().into_iter().enumerate().map(sample).collect()
}

#[test]
fn every_kind_has_its_pod_sets_judged_and_its_fix_applies_to_the_object() {
    let world = World::new(nodes().into_iter().chain([torch()]));
    for ((good, sets), (bad, _)) in samples("ssd").into_iter().zip(samples("sdd")) {
        let checked = world.check(&good);
        assert_eq!(
            column(&checked.0["podSets"], &["name", "replicas"]).join(" ").replace(' ', "="),
            sets.replace(' ', "="),
            "{good}"
        );
        assert_eq!((checked.verdict(), checked.codes()), ("fits", vec![]), "{good}");
        world.create(&good).untouched();

        let checked = world.check(&bad);
        let verdicts = column(&checked.0["podSets"], &["verdict"]);
        let (last, others) = verdicts.split_last().unwrap();
        assert!(last == "never" && others.iter().all(|verdict| verdict == "fits"), "{verdicts:?} {bad}");
        // No pod of a DaemonSet is refused for where it can run.
        assert_eq!((checked.verdict(), checked.allowed()), ("never", bad["kind"] == "DaemonSet"), "{bad}");
        assert!(checked.0["fixes"][0]["objectPatch"].is_array(), "{bad}");
        assert_eq!(patched(&bad, &checked.0["fixes"][0]["objectPatch"]), good);
        let applied = world.create(&bad);
        assert_has(&applied.admitted().warnings, "no node can ever run this pod");
        assert_eq!(applied.patch, json!([]));
    }
}

#[test]
fn audit_and_whatif_see_every_kind_in_a_dump_and_in_its_snapshot() {
    let with = |disk| {
        let samples = samples(disk).into_iter().map(|(object, _)| object);
        Folder::new(nodes().into_iter().chain([torch(), replica_of("other", "n1")]).chain(samples))
    };
    let expected: Vec<_> =
        samples("ssd").iter().map(|(object, _)| column(&json!([object]), &["kind"]).concat()).collect();
    for (folder, command, list) in
        [(with("sdd"), "audit", "findings"), (with("ssd"), "whatif n1 --label disk-", "stranded")]
    {
        let of_the_dump = folder.run(&format!("{command} -o json")).exits(1).json();
        assert_eq!(column(&of_the_dump[list], &["kind"]), expected, "{command}");
        let snapshot = folder.run("snapshot").exits(0).out;
        assert!(!snapshot.contains("app.invalid"), "a snapshot holds no image");
        folder.write("cluster.json", snapshot);
        assert_eq!(folder.run(&format!("{command} -o json")).json(), of_the_dump);
    }
}

#[test]
fn a_finding_points_at_its_line_in_the_custom_resource() {
    let text = "apiVersion: sparkoperator.k8s.io/v1beta2\nkind: SparkApplication\nmetadata: {name: pi}\nspec:\n  driver:\n    cores: 64\n  executor:\n    nodeSelector:\n      disk: sdd\n";
    let result = Folder::new([node("n1").label("disk", "ssd"), namespace("default")])
        .check("json", text)
        .exits(1)
        .json()["results"][0]
        .take();
    assert_eq!(
        column(&result["findings"], &["code", "field", "line"]),
        ["node-selector spec.executor.nodeSelector.disk 9", "oversized spec.driver 5"]
    );
    assert_has(result["message"].as_str().unwrap(), "pod set executor: no node can ever run this pod");
    assert_eq!(
        result["fixes"].as_array().unwrap().last().unwrap()["objectPatch"],
        Value::Null,
        "`cores` is no request"
    );
}

#[test]
fn sparks_sizes_are_in_its_own_units() {
    let spark = |kind: &str, driver| {
        custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", json!({"type": kind, "driver": driver}))
    };
    for (kind, driver, asked) in [
        ("Scala", json!({"memory": "40g"}), "44Gi memory"),
        ("Python", json!({"memory": "40960m"}), "56Gi memory"),
        ("Scala", json!({"memory": "32g", "memoryOverhead": "1g"}), "33Gi memory"),
        ("Scala", json!({"cores": 1, "coreRequest": "8500m"}), "8500m cpu"),
        ("Scala", json!({"gpu": {"name": "a.io/gpu", "quantity": 2}}), "2 a.io/gpu"),
    ] {
        let checked = World::new([node("n1")]).check(&spark(kind, driver));
        assert_eq!((checked.says(asked).verdict(), checked.codes()), ("never", vec!["oversized"]));
    }
    let conf = json!({"sparkConf": {"spark.kubernetes.driver.request.cores": "500m", "spark.driver.memoryOverheadFactor": "0.01"}});
    World::new([node("n1")]).check(&spark("Python", json!({"cores": 64, "memory": "30g"})).spec(conf)).fits(&["n1"]);
}

#[test]
fn a_toleration_is_added_where_the_kind_keeps_them() {
    let (world, selector) = (World::new(nodes()), json!({"nodeSelector": {"accelerator": "big"}}));
    let affinity = json!({"affinity": pod("default").requires(&["accelerator In big"])["spec"]["affinity"]});
    for (object, place) in [
        (custom("postgresql.cnpg.io/v1", "Cluster", json!({"affinity": selector})), "/spec/affinity/tolerations"),
        (
            custom("kafka.strimzi.io/v1", "KafkaConnect", json!({"template": {"pod": affinity}})),
            "/spec/template/pod/tolerations",
        ),
        (
            custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", json!({"driver": selector})),
            "/spec/driver/tolerations",
        ),
        (
            workload("CronJob", pod("default").spec(selector.clone())),
            "/spec/jobTemplate/spec/template/spec/tolerations",
        ),
        (pod("default").spec(selector.clone()), "/spec/tolerations"),
    ] {
        let fixed = patched(&object, &world.check(&object).never("untolerated-taint").0["fixes"][0]["objectPatch"]);
        assert_eq!(fixed.pointer(place).unwrap()[0]["key"], "gpu");
        assert_eq!(world.check(&fixed).verdict(), "fits");
    }
}

#[test]
fn a_pod_is_not_denied_for_what_something_may_yet_change() {
    let (world, on_gpu) = (World::new(nodes()), || pod("default").selects("accelerator", "big"));
    let queued = |object: Value| object.label("kueue.x-k8s.io/queue-name", "main");
    let workflow = |extra| {
        custom("argoproj.io/v1alpha1", "Workflow", json!({"templates": [{"name": "a", "container": {}}]})).spec(extra)
    };
    world.check(&ray(pod("default"), on_gpu())).never("untolerated-taint");
    for (object, why) in [
        (queued(ray(pod("default"), on_gpu())), "Kueue may add"),
        (queued(workload("Job", on_gpu())), "Kueue may add"),
        (widget(on_gpu()), "whose operator may add tolerations"),
        (
            custom("tekton.dev/v1", "TaskRun", json!({"podTemplate": {"nodeSelector": {"accelerator": "big"}}})),
            "default pod template",
        ),
        (workflow(json!({"nodeSelector": {"disk": "sdd"}, "podSpecPatch": "{}"})), "podSpecPatch"),
        (
            workflow(json!({"templates": [{"name": "all", "steps": [], "nodeSelector": {"accelerator": "big"}}]})),
            "hands its fields down",
        ),
        (workflow(json!({"nodeSelector": {"disk": "{{workflow.parameters.disk}}"}})), "yet to be filled in"),
        (workload("Deployment", pod("default").selects("disk", "${DISK}")), "yet to be filled in"),
    ] {
        world.check(&object).warned("unknown", "may-be-amended").says(why).says("as it is written, no node can ever");
    }
    // No toleration would help these.
    world.check(&queued(workload("Job", pod("default").selects("disk", "sdd")))).never("node-selector");
    world.check(&widget(pod("default").selects("disk", "sdd"))).never("node-selector");
    // Nor is a pod said to fit that may be changed, though nobody is warned of that on apply.
    world.check(&workflow(json!({"podSpecPatch": "{}"}))).warned("unknown", "may-be-amended");
    world.create(&workflow(json!({"podSpecPatch": "{}"}))).untouched();
    let tasks = json!({"tasks": [{"replicas": 1, "template": template(pod("default").selects("disk", "sdd"))}]});
    world
        .check(&custom("batch.volcano.sh/v1alpha1", "Job", tasks))
        .warned("never", "node-selector")
        .says("the scheduler volcano");
}

#[test]
fn a_custom_resource_is_confined_like_any_pod_and_never_refused_or_changed_on_apply() {
    let world = World::with_policy("deny: [never, workloads]", tenants());
    world.check(&ray(pod("shop"), pod("shop")).within("shop")).fits(&["a1", "a2"]);
    let intruder = widget(pod("blog").tolerates("dedicated=team-a")).within("blog");
    assert_eq!((world.check(&intruder).allowed(), world.check(&intruder).codes()), (false, vec!["foreign-toleration"]));
    assert_has(&world.create(&intruder).admitted().warnings, "its pods will be denied");
    world.send(&update(&intruder, &intruder.clone().label("a", "b"))).untouched();

    let agent = workload("DaemonSet", pod("shop")).with(json!({"apiVersion": "apps.kruise.io/v1alpha1"}));
    assert_eq!(world.create(&agent).admitted().patch, json!([]));
    let deep = (0..300).fold(json!(1), |inner, _| json!([inner]));
    let many = json!({"workerGroupSpecs": vec![json!({"template": {}}); 1001]});
    for spec in [json!({"headGroupSpec": {"template": {"spec": 1}}}), json!({"deep": deep}), many] {
        assert_has(
            &world.create(&custom("ray.io/v1", "RayCluster", spec)).admitted().warnings,
            "it has not judged its pods",
        );
    }
    let shared =
        json!({"templates": [{"name": "a", "container": {}}], "tolerations": [toleration("dedicated=team-a")]});
    let for_a_tenant = object("argoproj.io/v1alpha1", "ClusterWorkflowTemplate", "t").spec(shared);
    world.check(&for_a_tenant).warned("unknown", "may-be-amended").says("the namespace which uses it");
}

#[test]
fn a_template_in_another_object_is_looked_for_in_the_input_and_the_cluster() {
    let rollout = custom(
        "argoproj.io/v1alpha1",
        "Rollout",
        json!({"replicas": 2, "workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}),
    );
    let deployment = workload("Deployment", pod("default").selects("disk", "sdd"));
    assert_eq!(World::new(nodes()).check(&rollout).says("its template is in Deployment web").0["checked"], false);
    for checked in [
        World::new(nodes()).check(&list([rollout.clone(), deployment.clone()])),
        World::new(nodes().into_iter().chain([deployment])).check(&rollout),
    ] {
        assert_eq!(checked.never("node-selector").0["findings"][0]["field"], "spec.workloadRef");
        assert_eq!(
            (&checked.0["podSets"][0]["replicas"], &checked.0["fixes"][0]["objectPatch"]),
            (&json!(2), &Value::Null)
        );
    }
    let job = custom("trainer.kubeflow.org/v1alpha1", "TrainJob", json!({"runtimeRef": {"name": "torch"}}));
    World::new(nodes()).check(&job).warned("unknown", "may-be-amended").says("a runtime that berth has not been given");
}

#[test]
fn scheduling_fields_that_go_into_no_pod_are_unchecked_unless_the_kind_only_speaks_of_pods() {
    let (world, fields) = (World::new(nodes()), json!({"nodeSelector": {"disk": "sdd"}}));
    for (object, field) in [
        (custom("example.com/v1", "Queue", json!({"broker": fields})), "spec.broker.nodeSelector"),
        (widget(pod("default")).spec(json!({"tolerations": [toleration("gpu")]})), "spec.tolerations"),
        (widget(pod("default").spec(json!({"tolerations": 7}))), "spec.runner.template.spec.tolerations"),
        (
            custom("kafka.strimzi.io/v1", "KafkaNodePool", json!({"template": {"pod": fields}})),
            "spec.template.pod.nodeSelector",
        ),
        (custom("ray.io/v1", "RayCluster", json!({})), "spec"),
    ] {
        let checked = world.check(&object).0;
        assert_eq!(
            json!([checked["allowed"], checked["checked"], checked["findings"][0]["field"]]),
            json!([false, false, field])
        );
    }
    let spec = template(pod("default").spec(fields.clone()));
    for (api_version, kind, spec) in [
        ("kyverno.io/v1", "ClusterPolicy", json!({"pattern": spec})),
        ("mutations.gatekeeper.sh/v1", "Assign", json!({"parameters": fields})),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({"default": fields})),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({"postRenderers": spec})),
        ("argoproj.io/v1alpha1", "Application", json!({"helm": fields})),
        ("skaffold/v4beta6", "Config", json!({"cluster": fields})),
        ("example.com/v1", "Release", json!({"values": spec})),
        ("cilium.io/v2", "CiliumBGPClusterConfig", json!({"nodeSelector": {"matchLabels": {"a": "b"}}})),
    ] {
        assert_eq!(
            world.0.check(&custom(api_version, kind, spec).to_string()).unwrap()["results"],
            json!([]),
            "{kind}"
        );
    }
    let misspelt = custom("monitoring.coreos.com/v1", "Prometheus", json!({"nodeSelecter": {"disk": "ssd"}}));
    assert!(!world.check(&misspelt).says("unknown field spec.nodeSelecter: did you mean nodeSelector?").allowed());
}

#[test]
fn the_policy_declares_other_kinds_by_their_paths() {
    let policy = "workloadKinds:
- {group: example.com, kind: Widget, resource: widgets, podSets: []}
- group: example.com
  kind: Queue
  resource: queues
  podSets:
  - {name: broker, fields: spec.broker, resources: spec.broker.size, replicas: spec.count}
  - {each: spec.workers, template: pod, replicas: count}";
    let workers = json!({"fast": {"count": 2, "pod": template(pod("default"))}});
    let queue = custom(
        "example.com/v1",
        "Queue",
        json!({"count": 3, "broker": {"nodeSelector": {"accelerator": "big"}}, "workers": workers}),
    );
    let world = World::with_policy(policy, nodes());
    let checked = world.check(&queue);
    assert_eq!(
        column(&checked.never("untolerated-taint").0["podSets"], &["name", "replicas", "verdict"]),
        ["broker 3 never", "fast 2 fits"]
    );
    assert_has(world.create(&queue).warnings, "its pods will be denied: pod set broker");
    assert_eq!(world.0.check(&widget(pod("default")).to_string()).unwrap()["results"], json!([]));

    let folder = Folder::new(nodes().into_iter().chain([queue, policy_config_map("berth-system", policy)]));
    assert_has(folder.run("audit").exits(1).out, "[untolerated-taint] Queue default/web");
    assert_has(folder.run("check queues.example.com/web").exits(1).out, "broker x3: never");
    for (wrong, right, why) in [
        ("spec.workers", "'spec.workers[]'", "for a list, use `each`"),
        ("template: pod, ", "", "needs `template` or `fields`"),
    ] {
        folder.write("policy.yaml", policy.replace(wrong, right));
        folder.run("audit --policy policy.yaml").fails("policy.yaml:8").fails(why);
    }
}

#[test]
fn audit_leaves_out_a_run_that_has_ended_and_says_each_thing_once() {
    let stuck = || pod("default").selects("disk", "sdd");
    let job = |name, status| {
        custom("kubeflow.org/v1", "TFJob", json!({"tfReplicaSpecs": {"Worker": {"template": template(stuck())}}}))
            .named(name)
            .with(json!({"status": status}))
    };
    let completed = json!({"conditions": [{"type": "Completed", "status": "True"}]});
    let rollout = custom("argoproj.io/v1alpha1", "Rollout", json!({"template": template(stuck())}))
        .with(json!({"status": completed}));
    let objects = [
        job("done", json!({"conditions": [{"type": "Succeeded", "status": "True"}]})),
        job("running", json!({"conditions": [{"type": "Succeeded", "status": "False"}]})),
        workload("ReplicaSet", stuck()).owned_by("Rollout", "web"),
        rollout,
        ray(stuck(), stuck()),
    ];
    let audit = Folder::new(nodes().into_iter().chain(objects)).run("audit -o json").json();
    assert_eq!(column(&audit["findings"], &["kind", "name"]), ["TFJob running", "Rollout web", "RayCluster web"]);
    assert_has(audit["findings"][2]["also"].to_string(), "workerGroupSpecs");
}

#[test]
fn the_fields_of_a_custom_resources_pods_are_checked_as_a_deployments_are() {
    let world = World::new(nodes());
    let mut slid = pod("default").spec(json!({"lane": "tools"}));
    slid["spec"]["nodeSelector"] = Value::Null;
    for (pod, advice) in [
        (
            pod("default").spec(json!({"nodeSelecter": {}})),
            "workerGroupSpecs[0].template.spec.nodeSelecter: did you mean",
        ),
        (pod("default").tolerates("a:NoShedule"), "did you mean NoSchedule?"),
        (slid.clone(), "nodeSelector is empty"),
    ] {
        let mut cluster = ray(pod.clone(), pod.clone());
        cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"] = pod["spec"].clone();
        assert!(!world.check(&cluster).says(advice).allowed());
    }
    let mut unlisted = widget(pod("default"));
    unlisted["spec"]["runner"]["template"]["spec"] = slid["spec"].take();
    assert!(!world.check(&unlisted).says("nodeSelector is empty").allowed());
    world.check(&widget(pod("default").spec(json!({"nodeSelecter": {}})))).warned("fits", "unknown-field");
    let prometheus =
        custom("monitoring.coreos.com/v1", "Prometheus", json!({"nodeSelector": {}, "kubernetes.io/os": "linux"}));
    assert!(!world.check(&prometheus).says("nodeSelector is empty").allowed());
}

#[test]
fn a_fix_that_takes_away_a_pods_only_field_leaves_the_rest_of_the_object() {
    let prometheus =
        custom("monitoring.coreos.com/v1", "Prometheus", json!({"replicas": 2, "nodeSelector": {"floppy": "yes"}}));
    let fix = World::new(nodes()).check(&prometheus).0["fixes"][0].take();
    assert_eq!(
        (&fix["patch"], &fix["objectPatch"]),
        (&fix["objectPatch"], &json!([{"op": "remove", "path": "/spec/nodeSelector/floppy"}]))
    );
}
