//! The commands, on cluster files.

use std::process::{Command, Stdio};

use crate::support::command::{BERTH, Folder, ROOT, run};
use crate::support::*;

#[test]
fn check_gives_one_result_for_each_pod_or_workload_in_order() {
    let input = [
        workload("Deployment", pod("shop")),
        object("v1", "Service", "web"),
        pod("blog").named("stuck").selects("a", "b"),
        review(&pod("search")),
    ];
    let ran = Folder::new(tenants()).check("json", list(input).to_string()).exits(1);
    let results = &ran.json()["results"];
    assert_eq!(
        column(results, &["kind", "namespace", "name", "allowed", "verdict", "nodes"]),
        [
            r#"Deployment shop web true fits ["a1","a2"]"#,
            "Pod blog stuck false never []",
            r#"Pod search web true fits ["b1"]"#
        ]
    );
    assert_eq!(
        patched(&pod("shop"), &results[0]["patch"]),
        pod("shop").tolerates("dedicated=team-a").requires(&["dedicated In team-a"])
    );
    assert_eq!((&results[0]["message"], &results[0]["warnings"]), (&json!(""), &json!([])));
    assert_has(results[1]["message"].as_str().unwrap(), "spec.nodeSelector wants a=b");
}

#[test]
fn a_namespace_in_the_input_counts_and_an_unknown_one_is_shared() {
    let folder = Folder::new(tenants());
    let nodes = |input: &[Value]| {
        folder.check("json", list(input.to_vec()).to_string()).exits(0).json()["results"][0]["nodes"].take()
    };
    assert_eq!(nodes(&[workload("Deployment", pod("new")), tenant("new", "team-b")]), json!(["b1"]));
    assert_eq!(nodes(&[tenant("shop", "team-b"), pod("shop")]), json!(["b1"]));
    assert_eq!(nodes(&[namespace("shop"), pod("shop")]), json!(["a1", "a2"]));
    World::new(tenants()).check(&pod("new")).warned("fits", "unknown-namespace").says("taken as shared");

    let homeless = pod("").with(json!({"metadata": {"namespace": null}})).to_string();
    let ran = folder.berth("check -f - -n search -o json --cluster cluster.json", homeless);
    assert_eq!(column(&ran.json()["results"], &["namespace", "nodes"]), [r#"search ["b1"]"#]);
}

#[test]
fn an_unknown_kind_with_scheduling_fields_never_passes_unasked() {
    let queue =
        object("example.com/v1", "Queue", "q").spec(json!({"broker": {"nodeSelector": {"a": "b"}}})).to_string();
    let folder = Folder::new(tenants());
    assert_eq!(
        column(&folder.check("json", &queue).exits(1).json()["results"], &["kind", "checked", "codes"]),
        [r#"Queue false ["unchecked"]"#]
    );
    assert_has(
        folder.berth("check -f - --allow-unchecked --cluster cluster.json", &queue).exits(0).out,
        "0 allowed, 0 denied, 1 unchecked",
    );
}

#[test]
fn findings_point_at_their_line_in_yaml_and_json() {
    let folder = Folder::new(tenants());
    let stuck = workload("CronJob", pod("blog").selects("example.com/disk", "ssd"));
    for text in [format!("{stuck:#}"), serde_saphyr::to_string(&stuck).unwrap()] {
        let line = text.lines().position(|line| line.contains("example.com/disk")).unwrap() + 1;
        let out = folder.check("text", &text).exits(1).out;
        assert_has(&out, &format!("--> <stdin>:{line}:"));
        assert_has(&out, r#"spec.jobTemplate.spec.template.spec.nodeSelector["example.com/disk"]"#);
        let result = &folder.check("sarif", &text).json()["runs"][0]["results"][0];
        assert_eq!((&result["ruleId"], &result["level"]), (&json!("node-selector"), &json!("error")));
        assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], line);
    }
}

#[test]
fn text_from_a_manifest_stays_text() {
    let hostile = "\u{1b}[2J\u{202e}\n</failure>]]>&\"[x](y)";
    let folder = Folder::new(tenants());
    let input = pod("blog").named(hostile).selects(hostile, hostile).to_string();
    for format in ["text", "junit", "sarif"] {
        let out = folder.check(format, &input).exits(1).out;
        assert!(!out.contains(['\u{1b}', '\u{202e}']), "{format}: {out}");
    }
    let junit = folder.check("junit", &input).out;
    assert_eq!((junit.matches("</failure>").count(), junit.contains("&lt;/failure&gt;]]&gt;&amp;&quot;")), (1, true));
    assert!(
        !folder.check("sarif", &input).json()["runs"][0]["results"][0]["message"]["text"]
            .as_str()
            .unwrap()
            .contains("[x](y)")
    );
}

#[test]
fn yaml_output_is_the_stored_pod_and_reads_back_the_same() {
    let folder = Folder::new(tenants());
    let mut job =
        workload("Job", pod("shop").needs("cpu", "1").label("enabled", "yes").label("n", "010").label("y", "1e3"));
    job["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": "on"}]);
    let stored = folder.check("yaml", job.to_string()).exits(0).out;
    for part in ["kind: Pod", "generateName: web-", "tolerationSeconds: 300", "value: team-a", "requests:", "name: A"] {
        assert_has(&stored, part);
    }
    assert_eq!(
        column(&folder.check("json", &stored).exits(0).json()["results"], &["patch", "nodes"]),
        [r#"[] ["a1","a2"]"#]
    );
}

#[test]
fn a_live_pod_is_explained_as_it_stands() {
    let pods = [pod("blog").named("big").needs("cpu", "8").on("s1"), pod("blog").named("next").needs("cpu", "1")];
    let folder =
        Folder::new(tenants().into_iter().chain(pods).chain([workload("Deployment", pod("shop").selects("a", "b"))]));
    assert_has(folder.run("check pod/next -n blog").exits(0).out, "too little cpu is free");
    assert_has(folder.run("check po big -n blog").exits(0).out, "fits on s1");
    assert_has(folder.run("check deployment.apps/web -n shop").exits(1).out, "wants a=b");
    folder.run("check pod/next").fails("there is no Pod next in namespace default");
    folder.run("check web.yaml").fails("use -f web.yaml");
}

#[test]
fn test_holds_results_against_their_annotations() {
    let folder = Folder::new(tenants());
    let expect = |words| pod("blog").tolerates("dedicated=team-a").annotate("berth.dev/expect", words).to_string();
    let test = |input: String| folder.berth("test -f - --cluster cluster.json", input);
    assert_has(
        test(expect("denied, foreign-toleration") + &pod("blog").to_string()).exits(0).out,
        "1 passed, 0 failed, 1 skipped",
    );
    assert_has(test(expect("denied,foreign-node")).exits(1).out, "expected denied, foreign-node, but got denied");
    test(expect("alowed")).fails("did you mean allowed?");
    test(pod("blog").to_string()).fails("nothing was tested");
    assert_has(
        folder.berth("test -f - -o junit --cluster cluster.json", expect("allowed")).exits(1).out,
        r#"failures="1""#,
    );
}

#[test]
fn a_snapshot_decides_as_its_source_did_and_holds_no_secret() {
    let mut running = pod("blog").needs("cpu", "8").on("s1").annotate("note", "hunter2");
    running["spec"]["containers"][0] =
        json!({"name": "a", "command": ["hunter2"], "env": [{"name": "P", "value": "hunter2"}]});
    let secrets = ["Secret", "ConfigMap"]
        .map(|kind| object("v1", kind, "s").within("blog").with(json!({"data": {"policy.yaml": "hunter2"}})));
    let folder = Folder::new(tenants().into_iter().chain(secrets).chain([
        workload("Deployment", running.clone()),
        running,
        crate::pools::node_pool(&[]),
    ]));
    folder.write("policy.yaml", "groups: {team-a: {guests: [search]}}");
    let probes =
        list([pod("blog").needs("cpu", "1"), pod("search").tolerates(""), crate::pools::trainer().within("blog")])
            .to_string();
    let expected = folder.berth("check -f - -o json --cluster cluster.json --policy policy.yaml", &probes).json();
    for format in ["json", "yaml"] {
        let snapshot = folder.run(&format!("snapshot -o {format} --policy policy.yaml")).exits(0).out;
        assert!(!snapshot.contains("hunter2"), "{snapshot}");
        folder.write("snapshot", &snapshot);
        let ran = folder.berth("check -f - -o json --cluster snapshot", &probes);
        assert_eq!(ran.json(), expected);
        assert_has(ran.err, "old: it was taken at");
    }
}

#[test]
fn a_snapshot_of_format_1_opens_and_a_later_format_is_refused() {
    let stored = std::fs::read_to_string(format!("{ROOT}/tests/data/snapshot-format-1.json")).unwrap();
    let folder = Folder::new([]);
    let ran = folder.berth(&format!("test -f {ROOT}/examples/suite --cluster -"), &stored).exits(0);
    assert_has(ran.out, "6 passed, 0 failed");
    folder
        .berth("audit --cluster -", stored.replace(r#""formatVersion":1"#, r#""formatVersion":2"#))
        .fails("upgrade berth");
}

#[test]
fn dedicate_previews_a_file_and_takes_nothing_from_another_group() {
    let folder =
        Folder::new(tenants().into_iter().chain([pod("blog").on("s1"), namespace("new"), namespace("kube-system")]));
    let preview = folder.run("dedicate team-c --nodes s1 -n new --allow-stranded").exits(0).out;
    for part in [
        "node s1: label dedicated=team-c, taint dedicated=team-c:NoSchedule",
        "need a restart",
        "blog/web",
        "nothing was changed",
    ] {
        assert_has(&preview, part);
    }
    assert_has(folder.run("dedicate team-a --nodes a1 -n shop").exits(0).out, "nothing to change");
    folder.run("dedicate team-c --nodes b1").fails("belongs to group team-b");
    folder.run("dedicate team-c -n shop").fails("belongs to group team-a");
    folder.run("dedicate team-c -n kube-system").fails("is exempt");
    folder.run("dedicate team-c --nodes s1 --yes").fails("can only be previewed");
}

#[test]
fn every_command_has_examples_and_the_binary_is_a_kubectl_plugin() {
    let folder = Folder::new([]);
    for command in
        ["serve", "check", "test", "snapshot", "audit", "whatif", "dedicate", "doctor", "completion", "policy-schema"]
    {
        assert_has(folder.berth(&format!("{command} --help"), "").exits(0).out, "Examples:\n  ");
    }
    assert_has(folder.berth("completion bash", "").exits(0).out, "--allow-unchecked");
    std::os::unix::fs::symlink(BERTH, folder.path("kubectl-berth")).unwrap();
    assert_has(
        run(Command::new(folder.path("kubectl-berth")).args(["audit", "-h"]), b"").out,
        "Usage: kubectl berth audit",
    );
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    let folder = Folder::new(tenants());
    let input = folder.write("pods.json", list((0..500).map(|_| pod("blog").selects("a", "b"))).to_string());
    let mut command = Command::new(BERTH);
    command.args(["check", "-o", "json", "-f", &input, "--cluster", &folder.path("cluster.json")]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn dedicate_names_the_daemon_sets_whose_fence_a_new_group_outdates() {
    let fenced = workload("DaemonSet", pod("blog").tolerates("").requires(&["dedicated NotIn team-a,team-b"]));
    let its_pod = pod("blog").owned_by("DaemonSet", "web").on("s1");
    let folder = Folder::new(tenants().into_iter().chain([fenced, its_pod, node("s2"), namespace("new")]));
    assert_has(folder.run("dedicate team-c --nodes s2 -n new").exits(0).out, "[not-fenced] DaemonSet blog/web");
}

#[test]
fn junit_has_only_the_attributes_that_jenkins_allows() {
    let junit = Folder::new(tenants()).check("junit", pod("blog").selects("disk", "ssd").to_string()).exits(1).out;
    assert_has(&junit, r#"<testsuites name="berth check" tests="1" failures="1" errors="0">"#);
    assert_has(&junit, r#"<testsuite name="berth check" tests="1" skipped="0" errors="0" failures="1">"#);
}

#[test]
fn every_sarif_result_has_a_path_that_github_takes() {
    let stuck = pod("blog").selects("disk", "ssd");
    let (folder, elsewhere) = (Folder::new(tenants().into_iter().chain([stuck.clone()])), Folder::new([]));
    let (inside, outside) =
        (folder.write("a:b/web#1.json", stuck.to_string()), elsewhere.write("web.json", stuck.to_string()));
    folder.write("broken.yaml", "a: [");
    for (arguments, uri) in [
        ("-f ./a:b/../a:b//web#1.json".to_owned(), "a%3Ab/web%231.json".to_owned()),
        (format!("-f {inside}"), "a%3Ab/web%231.json".to_owned()),
        (format!("-f {outside}"), format!("file://{outside}")),
        ("-f -".to_owned(), "stdin".to_owned()),
        ("-f broken.yaml".to_owned(), "broken.yaml".to_owned()),
        ("pod/web -n blog".to_owned(), "cluster/blog/Pod/web".to_owned()),
    ] {
        let log = folder.berth(&format!("check {arguments} -o sarif --cluster cluster.json"), stuck.to_string()).json();
        let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], uri, "{arguments}");
        assert!(place["region"]["startLine"].as_u64() >= Some(1));
    }
}
