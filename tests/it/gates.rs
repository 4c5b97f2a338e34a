//! `--strict`, `--baseline` and `-o github`: gating a repository in CI.

use crate::support::command::{Folder, Ran};
use crate::support::*;

fn stuck(name: &str) -> Value {
    workload("Deployment", pod("blog").named(name).selects("disk", "sdd"))
}

fn check(folder: &Folder, arguments: &str, objects: &[Value]) -> Ran {
    let text: Vec<_> = objects.iter().map(|object| format!("{object:#}\n")).collect();
    folder.write("in.json", text.concat());
    folder.run(format!("check -f in.json {arguments}").trim_end())
}

#[test]
fn strict_fails_on_any_never_and_on_whatever_was_not_checked() {
    let on_trial = namespace("trial").label("berth.dev/mode", "audit");
    let folder = Folder::new(tenants().into_iter().chain([on_trial, node("s2").label("disk", "hdd").cordoned()]));
    let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    for (object, code) in [
        (stuck("web").within("trial"), "node-selector"),
        (pod("trial").tolerates("dedicated=team-a"), "foreign-toleration"),
        (stuck("web").within("kube-system"), "node-selector"),
        (pod("blog").selects("disk", "sdd").annotate("berth.dev/allow-pending", "true"), "node-selector"),
        (pod("blog").needs("example.com/accel", "1"), "oversized"),
        (pod("blog").push(&["spec", "volumes"], claim), "not-checked"),
        (pod("blog").spec(json!({"quantumPolicy": "up"})), "unknown-field"),
        (pod("blog").selects("disk", "${DISK}"), "may-be-amended"),
        (pod("new"), "unknown-namespace"),
        (pod("blog").spec(json!({"schedulerName": "default-schedular"})), "unknown-scheduler"),
    ] {
        check(&folder, "", std::slice::from_ref(&object)).exits(0);
        let result = check(&folder, "--strict -o json", &[object]).exits(1).json()["results"][0].take();
        assert_eq!((&result["allowed"], &result["codes"][0]), (&json!(false), &json!(code)));
    }
    check(&folder, "--strict", &[pod("trial"), pod("blog").selects("disk", "hdd")]).exits(0);
}

#[test]
fn strict_passes_only_what_will_run() {
    let pool = |limit: u32| object("karpenter.sh/v1", "NodePool", "general").spec(json!({"limits": {"cpu": limit}}));
    let unseen = object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system");
    let quota = object("v1", "ResourceQuota", "cap").within("blog").spec(json!({"hard": {"pods": "1"}}));
    let replicas = |count: u32, pod| workload("Deployment", pod).spec(json!({"replicas": count}));
    let (large, apart) = (pod("blog").needs("cpu", "5"), pod("blog").apart(pod_term("web", HOSTNAME)));
    let (near, db) = (pod("blog").near(pod_term("db", HOSTNAME)), pod("blog").named("db").label("app", "db"));
    for (more, objects, code) in [
        (vec![], vec![replicas(3, large.clone())], Some("replicas-exceed-room")),
        (vec![], vec![replicas(3, large.clone().within("kube-system"))], Some("replicas-exceed-room")),
        (vec![pool(100)], vec![replicas(3, large.clone())], None),
        (vec![pool(6)], vec![replicas(4, large.clone())], Some("replicas-exceed-room")),
        (vec![unseen.clone()], vec![replicas(3, large.clone())], Some("replicas-exceed-room")),
        (vec![unseen], vec![pod("blog").selects("disk", "sdd")], Some("unseen-pools")),
        (vec![], vec![replicas(3, apart.clone())], Some("replicas-exceed-domains")),
        (vec![], vec![replicas(2, apart)], Some("rollout-stuck")),
        (vec![quota], vec![replicas(2, pod("blog"))], Some("quota")),
        (vec![], vec![replicas(1, pod("blog").needs("cpu", "8"))], Some("resources-in-use")),
        (vec![], vec![replicas(0, pod("blog").needs("cpu", "8"))], None),
        (vec![], vec![near.clone()], Some("pod-affinity")),
        (vec![], vec![near, db], None),
    ] {
        let running =
            ["n1", "n2"].into_iter().flat_map(|name| [node(name), replica_of("other", name).needs("cpu", "1")]);
        let folder = Folder::new(running.chain([namespace("blog")]).chain(more));
        check(&folder, "", &objects).exits(0);
        let result =
            check(&folder, "--strict -o json", &objects).exits(code.is_some().into()).json()["results"][0].take();
        assert_eq!(
            items(&result["findings"])
                .iter()
                .find(|each| each["level"] == "error")
                .and_then(|each| each["code"].as_str()),
            code
        );
    }
}

#[test]
fn a_dump_that_has_berth_and_lacks_its_policy_is_an_error() {
    let webhooks = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "berth");
    for sign in [workload("Deployment", pod("berth-system").named("berth")), webhooks] {
        let folder = Folder::new([node("n1"), namespace("blog"), sign.clone()]);
        check(&folder, "", &[pod("blog")]).fails("the cluster's policy is missing");
        folder.run("snapshot").fails("the cluster's policy is missing");
        folder.write("policy.yaml", "{mode: enforce}");
        check(&folder, "--policy policy.yaml", &[pod("blog")]).exits(0);
        let whole = Folder::new([node("n1"), namespace("blog"), sign, policy_config_map("berth-system", "{}")]);
        check(&whole, "--strict", &[pod("blog")]).exits(0);
    }
}

#[test]
fn a_repository_is_reported_by_what_needs_attention() {
    let folder = Folder::new(tenants());
    let fine = (0..30).map(|at| pod("blog").named(&format!("fine-{at}")));
    let lost = (0..9).map(|at| pod(&format!("lost-{at}")));
    let waiting = pod("blog").named("gpu").needs("example.com/accel", "1");
    let objects: Vec<_> = fine.chain(lost).chain([waiting.clone(), stuck("a"), stuck("b")]).collect();
    let out = check(&folder, "", &objects).exits(1).out;
    assert!(!out.contains("fine-") && out.lines().count() < 45, "{out}");
    assert_eq!(["warning[unknown-namespace]", "error[node-selector]"].map(|title| out.matches(title).count()), [1, 1]);
    assert_has(&out, "also: 4 more, which -v shows");
    assert_has(&out, "also: Deployment blog/b (in.json:");
    assert!(out.ends_with("42 objects: 40 allowed, 2 denied, 10 with warnings, 1 that no node can run\n"), "{out}");

    let verbose = check(&folder, "-v", &objects).exits(1).out;
    assert_has(&verbose, "allowed Pod blog/fine-0 (in.json:1): fits on s1");
    assert_eq!(verbose.matches("warning[unknown-namespace]").count(), 9);
    assert_has(check(&folder, "", &[waiting]).out, "stuck Pod blog/gpu: berth would admit it, and no node can run it");
}

#[test]
fn sarif_describes_its_rules_and_knows_a_result_wherever_its_line_is() {
    let folder = Folder::new(tenants());
    let run = |objects: &[Value]| check(&folder, "-o sarif", objects).exits(1).json()["runs"][0].take();
    let (first, moved) = (run(&[stuck("a")]), run(&[pod("blog"), stuck("a"), stuck("b")]));
    for key in ["shortDescription", "fullDescription", "help"] {
        assert_has(first["tool"]["driver"]["rules"][0][key]["text"].as_str().unwrap(), "The nodes lack a label");
    }
    let prints = |run: &Value| column(&run["results"], &["partialFingerprints"]);
    assert_eq!(prints(&first)[0], prints(&moved)[0]);
    assert_ne!(prints(&moved)[0], prints(&moved)[1]);
}

#[test]
fn a_finding_in_helms_output_points_at_its_template() {
    let folder = Folder::new(tenants());
    let rendered = format!("---\n# Source: shop/templates/web.yaml\n{}\n---\n{}\n", stuck("a"), stuck("b"));
    let annotations = folder.check("github", &rendered).exits(1).out;
    assert_has(&annotations, "::error file=shop/templates/web.yaml,title=berth node-selector::Deployment blog/a");
    assert_has(&annotations, "::error title=berth node-selector::Deployment blog/b");
    assert_has(folder.check("text", &rendered).out, "--> shop/templates/web.yaml");

    folder.write("vendored/all.yaml", rendered);
    let committed = folder.run("check -f vendored -o github").exits(1).out;
    assert_has(&committed, "::error file=vendored/all.yaml,line=3,");
    assert_has(&committed, "rendered from shop/templates/web.yaml");
}

#[test]
fn a_baseline_excuses_the_same_object_code_and_field_wherever_they_stand() {
    let folder = Folder::new(tenants());
    let misspelt = |object: Value| object.spec(json!({"template": {"spec": {"afinity": {}}}}));
    folder.write("known.json", check(&folder, "-o json", &[stuck("old"), misspelt(stuck("twice"))]).exits(1).out);
    let ran = check(&folder, "--baseline known.json", &[pod("blog"), stuck("twice"), stuck("old")]).exits(0);
    assert_has(&ran.out, "1 allowed, 0 denied, 2 in the baseline");
    assert!(!ran.out.contains("error"), "{}", ran.out);

    let other_field = workload("Deployment", pod("blog").named("old").selects("zone", "x"));
    let one_more = misspelt(stuck("twice")).spec(json!({"template": {"spec": {"toleration": []}}}));
    for new in [stuck("new"), stuck("old").within("shop"), other_field, misspelt(stuck("old")), one_more] {
        let result = check(&folder, "--baseline known.json -o json", &[new]).exits(1).json()["results"][0].take();
        assert_eq!(items(&result["findings"]).iter().filter(|finding| finding["known"] != true).count(), 1, "{result}");
    }
    check(&folder, "--baseline cluster.json", &[stuck("old")]).fails("a baseline is what `berth check -o json` prints");
    folder.run("audit --baseline known.json").fails("a baseline is what `berth audit -o json` prints");
}

#[test]
fn a_baseline_shows_what_a_change_of_policy_breaks() {
    let folder = Folder::new(tenants().into_iter().chain([stuck("old"), pod("blog").on("s1")]));
    folder.write("next.yaml", "{deny: [never, oversized], defaultGroup: team-b}");
    let large = [pod("shop").needs("example.com/accel", "1")];
    folder.write("known.json", check(&folder, "-o json", &large).exits(0).out);
    assert_has(check(&folder, "--baseline known.json --policy next.yaml", &large).exits(1).out, "error[oversized]");

    let mut known = folder.run("audit -o json").exits(1).json();
    folder.write("known.json", known.to_string());
    assert_has(folder.run("audit --baseline known.json").exits(0).out, "1 finding, 1 of them in the baseline");
    let changed = folder.run("audit --baseline known.json --policy next.yaml").exits(1).out;
    assert_has(&changed, "New since the baseline:\n[misplaced-pod] Pod blog/web");
    assert!(!changed.contains("blog/old"), "{changed}");

    known["findings"][0].as_object_mut().unwrap().remove("field").unwrap();
    folder.write("known.json", known.to_string());
    folder.run("audit --baseline known.json").fails("missing field `field`");
}

#[test]
fn annotations_have_their_place_and_users_text_starts_no_command() {
    let folder = Folder::new(tenants());
    let hostile = pod("blog").named("a%0A\n::error::b\r").selects("disk", "sdd");
    folder.write("in/a,b:c.json", format!("{hostile:#}"));
    folder.write("in/bad\n::x.yaml", "kind: [");
    folder.write("in/warned.json", pod("blog").needs("example.com/accel", "1").to_string());
    let ran = folder.run("check -f in -o github").exits(2);
    let lines: Vec<_> = ran.out.lines().collect();
    assert_eq!((lines.len(), ran.err.as_str()), (4, ""), "{}", ran.out);
    assert_has(
        lines[0],
        r"::error file=in/a%2Cb%3Ac.json,line=16,col=15,title=berth node-selector::Pod blog/a%250A\n::error::b\r: no node",
    );
    assert_has(lines[0], "%0A  fix: remove disk");
    assert_has(lines[1], "::warning file=in/warned.json,line=1,");
    assert_has(lines[2], r"::error file=in/bad%0A%3A%3Ax.yaml,line=");
}
