//! What a baseline accepts, and what is new to it.

use crate::support::command::Folder;
use crate::support::*;

const CHECK: &str = "check -f repo --strict";

/// Records the repository with this pod's Deployment in it, in both forms.
fn recorded(pod: &Value) -> Folder {
    let nodes = [node("s2").label("disk", "ssd").label("arch", "amd64"), replica_of("other", "s2")];
    let folder = Folder::new(tenants().into_iter().chain(nodes));
    folder.write("repo/web.yaml", workload("Deployment", pod.clone()).to_string());
    folder.write("whole.json", folder.run(&format!("{CHECK} -o json")).exits(1).out);
    folder.run(&format!("{CHECK} --write-baseline known.json")).exits(0);
    assert_eq!(new_faults(&folder), [""; 0]);
    folder
}

fn new_faults(folder: &Folder) -> Vec<String> {
    let [short, whole] = ["known.json", "whole.json"].map(|file| {
        let ran = folder.run(&format!("{CHECK} --baseline {file} -o json"));
        let report = ran.json();
        let findings = items(&report["results"]).iter().flat_map(|result| items(&result["findings"]));
        let new: Value =
            findings.chain(items(&report["errors"])).filter(|each| each["level"] != "warning").cloned().collect();
        assert_eq!(ran.code == 0, new == json!([]));
        column(&new, &["code"])
    });
    assert_eq!(short, whole);
    short
}

#[test]
fn a_finding_is_known_by_the_value_at_fault_and_hides_no_second_one() {
    let web = pod("blog");
    let (intruder, on_tape) = (web.clone().tolerates("dedicated=team-a"), web.clone().selects("disk", "tape"));
    let requiring = |requirements: &[&str]| web.clone().requires(requirements);
    let large = web.clone().needs("cpu", "64");
    let with_image = |pod: &Value| pod.to_string().replace("app:1", "app:2").parse::<Value>().unwrap();
    for (old, new, codes) in [
        (&intruder, web.clone().tolerates("spot").tolerates("dedicated=team-a"), &[][..]),
        (&intruder, web.clone().tolerates("dedicated=team-b"), &["foreign-toleration"]),
        (&intruder, intruder.clone().tolerates("dedicated=team-b"), &["foreign-toleration"]),
        (&intruder, intruder.clone().selects("arch", "amd46"), &["node-selector"]),
        (&on_tape, on_tape.clone().selects("arch", "amd64"), &[]),
        (&on_tape, web.clone().selects("disk", "floppy"), &["node-selector"]),
        (&on_tape, on_tape.clone().selects("zone", "nowhere"), &["node-selector"]),
        (&on_tape, on_tape.clone().needs("cpu", "500"), &["oversized"]),
        (&requiring(&["disk In tape"]), requiring(&["arch In amd64", "disk In tape"]), &[]),
        (&requiring(&["disk In tape"]), requiring(&["disk In tape", "arch In amd46"]), &["node-affinity"]),
        (&large, with_image(&large), &[]),
        (&large, large.clone().selects("arch", "amd46"), &["node-selector"]),
    ] {
        let folder = recorded(old);
        folder.write("repo/web.yaml", workload("Deployment", new.clone()).to_string());
        assert_eq!(new_faults(&folder), codes, "{new}");
    }
}

#[test]
fn mending_one_of_two_faults_passes_and_the_mended_one_is_reported() {
    let folder = recorded(&pod("blog").tolerates("dedicated=team-a").tolerates("dedicated=team-b"));
    folder.write("repo/web.yaml", workload("Deployment", pod("blog").tolerates("dedicated=team-b")).to_string());
    let out = folder.run(&format!("{CHECK} --baseline known.json")).exits(0).out;
    assert_has(out, "no longer found, of the baseline: 1 finding");
    let report = folder.run(&format!("{CHECK} --baseline known.json -o json")).json();
    assert_eq!(report["noLongerFound"][0]["value"]["value"], "team-a");
}

#[test]
fn the_same_fault_is_new_in_another_file_and_known_by_any_path_to_its_own() {
    let folder = recorded(&pod("blog").selects("disk", "tape"));
    for path in ["./repo".to_owned(), folder.path("repo"), "repo/web.yaml".to_owned()] {
        folder.run(&format!("check -f {path} --strict --baseline known.json")).exits(0);
    }
    std::fs::copy(folder.path("repo/web.yaml"), folder.path("repo/copy.yaml")).unwrap();
    assert_eq!(new_faults(&folder), ["node-selector"]);
}

#[test]
fn whatever_fails_can_be_recorded_and_is_new_once_its_scheduling_fields_change() {
    let files = [
        (
            "release.yaml",
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: a}\nspec:\n  values:\n    tag: TAG\n    nodeSelector:\n      disk: DISK\n",
        ),
        (
            "template.yaml",
            "apiVersion: v1\nkind: Pod\n{% if a %}\nspec:\n  image: TAG\n  nodeSelector:\n    disk: DISK\n",
        ),
        ("chart/values.yaml", "tag: TAG\ntolerations:\n- key: DISK\n"),
        ("values/prod.yaml", "tag: TAG\napp:\n  nodeSelector: {disk: DISK}\n"),
        ("overlay/ops.yaml", "- op: add\n  path: /spec/template/spec/nodeSelector\n  value:\n    disk: DISK\n"),
    ];
    let folder = Folder::new(tenants());
    let write = |(name, text): (&str, &str), tag, disk| {
        folder.write(&format!("repo/{name}"), text.replace("TAG", tag).replace("DISK", disk))
    };
    files.into_iter().for_each(|file| drop(write(file, "one", "ssd")));
    folder.write("repo/chart/Chart.yaml", "name: a");
    folder.write("repo/overlay/kustomization.yaml", "patches: [{path: ops.yaml}]");
    folder.write("repo/broken.yaml", "apiVersion: v1\nkind: Pod\nspec: [");
    folder.write("whole.json", folder.run(&format!("{CHECK} -o json")).exits(2).out);
    folder.run(&format!("{CHECK} --write-baseline known.json")).exits(0);
    for file in files {
        write(file, "one", "sdd");
        assert_eq!(new_faults(&folder), ["not-checked"], "{}", file.0);
        write(file, "two", "ssd");
        assert_eq!(new_faults(&folder), [""; 0], "{}", file.0);
    }
}

#[test]
fn a_baseline_has_a_line_for_each_finding_and_replaces_no_other_file() {
    let folder = recorded(&pod("blog").selects("disk", "tape").needs("cpu", "64"));
    let text = std::fs::read_to_string(folder.path("known.json")).unwrap();
    let start = r#"{"file":"repo/web.yaml","object":"Deployment blog/web","code":"#;
    let lines = [
        r#"{"baseline": ["#.to_owned(),
        format!(r#"{start}"node-selector","field":"spec.template.spec.nodeSelector.disk","value":"tape"}},"#),
        format!(r#"{start}"oversized","field":"spec.template.spec.containers","value":"7b19b2c07b79f6af"}}"#),
        "]}".to_owned(),
    ];
    assert_eq!(text.lines().collect::<Vec<_>>(), lines);
    folder.run(&format!("{CHECK} --write-baseline known.json")).exits(0);
    folder.run(&format!("{CHECK} --write-baseline cluster.json")).fails("is no baseline, so it was not overwritten");
    folder.run(CHECK).exits(1);
}

#[test]
fn a_baseline_of_0_2_0_still_accepts_what_it_did() {
    let folder = recorded(&pod("blog").tolerates("dedicated=team-a").tolerates("dedicated=team-b"));
    let finding =
        json!({"code": "foreign-toleration", "field": "spec.template.spec.tolerations[0]", "line": 1, "message": ""});
    let result = json!({"kind": "Deployment", "namespace": "blog", "name": "web", "allowed": false, "findings": [finding], "file": "repo/web.yaml"});
    folder.write("old.json", json!({"results": [result], "errors": [], "passedOver": []}).to_string());
    assert_has(folder.run(&format!("{CHECK} --baseline old.json")).exits(0).err, "record it again");
    folder.write(
        "repo/api.yaml",
        workload("Deployment", pod("blog").named("api").tolerates("dedicated=team-a")).to_string(),
    );
    assert_has(folder.run(&format!("{CHECK} --baseline old.json")).exits(1).out, "Deployment blog/api");
}
