//! Whatever makes pods is judged, or is listed as not checked.

use crate::support::command::Folder;
use crate::support::*;

fn repository() -> Folder {
    let folder = Folder::new(tenants());
    folder.write("repo/web.yaml", pod("blog").to_string());
    folder
}

#[test]
fn a_misspelt_kind_or_api_version_fails() {
    let (web, world) = (workload("Deployment", pod("default")), World::new([node("n1")]));
    let typed = |api_version: &str, kind: &str| web.clone().with(json!({"apiVersion": api_version, "kind": kind}));
    for (api_version, kind, field, meant) in [
        ("apps/v1", "Deploymnet", "kind", "Deployment in apps/v1"),
        ("v1", "Deployment", "apiVersion", "Deployment in apps/v1"),
        ("app/v1", "StatefulSet", "apiVersion", "StatefulSet in apps/v1"),
        ("apps/v1beta1", "Deployment", "apiVersion", "Deployment in apps/v1"),
        ("extensions/v1beta1", "DaemonSet", "apiVersion", "DaemonSet in apps/v1"),
        ("apps/v1", "Deploy", "kind", "no kind Deploy in apps/v1"),
        ("argoproj.io/v1alpha1", "Rolout", "kind", "Rollout in argoproj.io/v1alpha1"),
        ("argoproj.oi/v1alpha1", "Rollout", "apiVersion", "Rollout in argoproj.io/v1alpha1"),
        ("argoproj.io/v1alpah1", "Rollout", "apiVersion", "Rollout in argoproj.io/v1alpha1"),
    ] {
        let checked = world.check(&typed(api_version, kind));
        assert!(!checked.says(meant).allowed());
        assert_eq!(column(&checked.0["findings"], &["code", "field"]), [format!("unknown-kind {field}")]);
    }
    for (api_version, kind) in
        [("apps.kruise.io/v1alpha1", "CloneSet"), ("example.com/v1", "Deployment"), ("flink.k8s.io/v1", "Flink")]
    {
        world.check(&typed(api_version, kind)).fits(&["n1"]);
    }
}

#[test]
fn what_makes_pods_unseen_is_listed_and_fails_a_strict_check() {
    let of = |api_version, kind, spec: Value| object(api_version, kind, "a").within("blog").spec(spec).to_string();
    let application = |source: Value| of("argoproj.io/v1alpha1", "Application", json!({"source": source}));
    let flux = json!({"path": "./elsewhere", "sourceRef": {"kind": "GitRepository", "name": "b"}});
    let stuck = pod("blog").selects("disk", "sdd").to_string();
    for (name, text, why) in [
        ("a.yaml", of("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({})), "its chart is not in this repository"),
        ("a.yaml", of("kustomize.toolkit.fluxcd.io/v1", "Kustomization", flux), "its path is not in this repository"),
        ("a.yaml", application(json!({"chart": "redis"})), "its chart is not in this repository"),
        ("a.yaml", of("argoproj.io/v1alpha1", "ApplicationSet", json!({})), "what this kind deploys"),
        ("a.yaml", of("rabbitmq.com/v1beta1", "RabbitmqCluster", json!({"replicas": 3})), "it seems to run pods"),
        ("chart/Chart.yaml", "name: a".to_owned(), "only with --render"),
        ("base/kustomization.yaml", "resources: [https://example.invalid/a]".to_owned(), "only with --render or -k"),
        ("values.yaml", "nodeSelector:\n  disk: sdd".to_owned(), "it has scheduling fields"),
        ("web.gen.yaml", stuck.clone(), ".gitignore matches it"),
        ("build/web.yaml", stuck.clone(), ".gitignore matches it"),
        (".deploy/web.yaml", stuck, "it is hidden"),
    ] {
        let folder = repository();
        folder.write("repo/.gitignore", "*.gen.yaml\nbuild/");
        folder.write(&format!("repo/{name}"), text);
        let out = folder.run("check -f repo").exits(0).out;
        for part in [why, &format!("repo/{name}"), "; 1 more not checked\n"] {
            assert_has(&out, part);
        }
        let report = folder.run("check -f repo -o json").exits(0).json();
        assert_eq!(column(&report["notChecked"], &["level", "file"]), [format!("warning repo/{name}")]);
        assert_has(folder.run("check -f repo -o junit").out, "<skipped");
        assert_has(folder.run("check -f repo --strict").exits(1).out, why);
        folder.run(&format!("check -f repo --strict --exclude {name}")).exits(0);
    }
}

#[test]
fn what_makes_no_pods_is_not_listed() {
    let folder = repository();
    folder.write("repo/.github/ci.yml", "on: push");
    folder.write("repo/.settings.yaml", object("v1", "ConfigMap", "a").to_string());
    folder.write("repo/kustomization.yaml", "resources: [web.yaml]");
    folder.write("repo/common/Chart.yaml", "{name: common, type: library}");
    folder.write("repo/issuer.yaml", object("cert-manager.io/v1", "Issuer", "a").spec(json!({"ca": {}})).to_string());
    assert_eq!(folder.run("check -f repo --strict -o json").exits(0).json()["notChecked"], json!([]));
}

#[test]
fn a_link_to_a_folder_elsewhere_is_listed() {
    let folder = repository();
    folder.write("shared/api.yaml", pod("blog").to_string());
    for (target, name) in [("../shared", "shared"), (".", "itself")] {
        std::os::unix::fs::symlink(target, folder.path(&format!("repo/{name}"))).unwrap();
    }
    assert_eq!(column(&folder.run("check -f repo -o json").json()["notChecked"], &["file"]), ["repo/shared"]);
}

#[test]
fn a_strict_check_of_a_live_workload_fails_on_an_unknown_scheduler() {
    let misspelt = workload("Deployment", pod("default").spec(json!({"schedulerName": "default-schedular"})));
    let folder = Folder::new([node("n1"), namespace("default"), replica_of("other", "n1"), misspelt]);
    folder.run("check deployment/web -n default").exits(0);
    assert_has(folder.run("check deployment/web -n default --strict").exits(1).out, "does not know the scheduler");
}

#[test]
fn the_library_lists_what_is_not_checked_as_the_command_does() {
    let unknown = object("example.com/v1", "Database", "db").within("blog").spec(json!({"replicas": 3, "image": "db"}));
    let printed = repository().check("json", unknown.to_string()).json();
    let returned = World::new(tenants()).0.check(&unknown.to_string()).unwrap();
    assert_eq!(column(&printed["notChecked"], &["kind", "name"]), ["Database db"]);
    assert_eq!(column(&returned["notChecked"], &["kind", "name"]), ["Database db"]);
}
