//! `-k` and `--render`, with the real kubectl and Helm.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::command::{Folder, Ran};
use crate::support::plane::tool;
use crate::support::*;

const TEMPLATE: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: app}]
      nodeSelector: {{ toJson .Values.nodeSelector }}
";

/// A base `repo/base` and a chart `repo/chart`. Only the shared node `s2` has `disk=ssd`.
fn repository() -> Folder {
    let others = [node("s2").label("disk", "ssd"), namespace("default"), replica_of("other", "s2")];
    let folder = Folder::new(tenants().into_iter().chain(others));
    let web = workload("Deployment", pod("default")).with(json!({"metadata": {"namespace": null}}));
    folder.write("repo/base/web.yaml", serde_saphyr::to_string(&web).unwrap());
    folder.write("repo/base/kustomization.yaml", "resources: [web.yaml]");
    folder.write("repo/chart/Chart.yaml", "{apiVersion: v2, name: site, version: 1.0.0}");
    folder.write("repo/chart/values.yaml", "nodeSelector: {}");
    folder.write("repo/chart/templates/web.yaml", TEMPLATE);
    folder
}

fn run(folder: &Folder, arguments: &str) -> Ran {
    folder.run_with(tool("helm").parent().unwrap(), arguments)
}

/// Each result, with the place of its first finding.
fn results(folder: &Folder, arguments: &str) -> Vec<String> {
    let report = run(folder, &format!("check {arguments} -o json")).json();
    assert_eq!(report["notChecked"], json!([]));
    let findings = items(&report["results"]).iter().map(|result| column(&result["findings"], &["file", "line"]));
    let results = column(&report["results"], &["namespace", "name", "verdict"]).into_iter().zip(findings);
    results
        .map(|(result, places)| places.first().map_or(result.clone(), |place| format!("{result} at {place}")))
        .collect()
}

fn selecting(disk: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  template:\n    spec:\n      nodeSelector:\n        disk: {disk}\n"
    )
}

fn helm_release(spec: Value) -> Value {
    let chart = json!({"spec": {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}});
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "site").spec(json!({"chart": chart})).spec(spec)
}

fn flux(name: &str, spec: Value) -> String {
    let source = json!({"sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name).spec(source).spec(spec).to_string()
}

fn application(name: &str, source: Value) -> Value {
    let spec = json!({"destination": {"namespace": "blog"}, "source": source});
    object("argoproj.io/v1alpha1", "Application", name).within("argocd").spec(spec)
}

#[test]
fn each_overlay_is_built_and_a_finding_points_at_the_patch_that_causes_it() {
    let folder = repository();
    let operations = "  patch: |-\n    - {op: add, path: /spec/replicas, value: 1}\n    - {op: add, path: /spec/template/spec/nodeSelector, value: {disk: sdd}}\n";
    for (name, rest) in [
        ("a-file", "patches: [{path: disk.yaml}]\nnamePrefix: my-".to_owned()),
        ("b-inline", format!("patches:\n- target: {{kind: Deployment}}\n{operations}")),
        ("c-component", "components: [../tape]".to_owned()),
        ("d-tenant", "namespace: shop".to_owned()),
    ] {
        folder.write(&format!("repo/{name}/kustomization.yaml"), format!("resources: [../base]\n{rest}"));
    }
    folder.write("repo/a-file/disk.yaml", selecting("sdd"));
    folder.write("repo/tape/disk.yaml", selecting("tape"));
    folder.write(
        "repo/tape/kustomization.yaml",
        "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, patches: [{path: disk.yaml}]}",
    );
    let expected = [
        "default my-web never at repo/a-file/disk.yaml 8",
        "default web never at repo/b-inline/kustomization.yaml 6",
        "default web never at repo/tape/disk.yaml 8",
        "shop web fits",
        "default release-name fits",
    ];
    assert_eq!(results(&folder, "-f repo --render"), expected);
    assert_eq!(results(&folder, "-k repo/a-file -k repo/d-tenant"), [expected[0], expected[3]]);
    assert_has(run(&folder, "check -k repo/a-file").exits(1).out, "rendered by `kubectl kustomize repo/a-file`");
    run(&folder, "check -k repo/chart").fails("-k takes a folder with a kustomization.yaml");

    run(&folder, "check -f repo --render --strict --write-baseline known.json").exits(0);
    run(&folder, "check -f repo --render --strict --baseline known.json").exits(0);
    folder.write("repo/e-new/kustomization.yaml", "{resources: [../base], components: [../tape]}");
    assert_has(
        run(&folder, "check -f repo --render --strict --baseline known.json").exits(1).out,
        "kustomize repo/e-new",
    );
}

#[test]
fn a_helm_release_is_rendered_with_its_values_and_namespace_as_its_overlay_leaves_them() {
    let folder = repository();
    let values =
        object("v1", "ConfigMap", "values").with(json!({"data": {"values.yaml": "nodeSelector: {disk: sdd}"}}));
    let from = json!([{"kind": "ConfigMap", "name": "values"}]);
    folder.write("repo/base/kustomization.yaml", "{namespace: blog, resources: [release.yaml, values.yaml]}");
    folder.write("repo/base/values.yaml", values.to_string());
    for (spec, expected) in [
        (json!({}), "blog site fits"),
        (json!({"targetNamespace": "shop"}), "shop shop-site fits"),
        (json!({"valuesFrom": from}), "blog site never at repo/chart/templates/web.yaml 10"),
        (
            json!({"valuesFrom": from, "values": {"nodeSelector": {"disk": "ssd"}}, "releaseName": "own"}),
            "blog own fits",
        ),
        (json!({"targetNamespace": "new", "install": {"createNamespace": true}}), "new new-site fits"),
    ] {
        folder.write("repo/base/release.yaml", helm_release(spec).to_string());
        assert_eq!(results(&folder, "-f repo --render --exclude web.yaml"), [expected]);
    }

    let partly_secret =
        json!({"valuesFrom": [{"kind": "Secret", "name": "a"}], "values": {"nodeSelector": {"disk": "sdd"}}});
    folder.write("repo/base/release.yaml", helm_release(partly_secret).to_string());
    let report = run(&folder, "check -f repo --render -o json").exits(0).json();
    assert_eq!(column(&report["results"], &["name", "verdict"]), ["web fits", "site unknown"]);
    assert_eq!(
        column(&report["notChecked"], &["name", "message"]),
        ["site some of its values are not in this repository"]
    );
}

#[test]
fn a_flux_kustomization_gives_its_path_its_namespace_patches_and_variables() {
    let folder = repository();
    let patched = json!({"path": "./base", "targetNamespace": "blog", "patches": [{"patch": selecting("${DISK}")}], "postBuild": {"substitute": {"DISK": "sdd"}}});
    folder.write("repo/cluster/sync.yaml", flux("sync", json!({"path": "./cluster"})));
    folder.write("repo/cluster/web.yaml", flux("web", patched));
    folder.write("repo/cluster/site.yaml", flux("site", json!({"path": "./site", "targetNamespace": "shop"})));
    folder.write("repo/site/release.yaml", helm_release(json!({})).to_string());
    assert_eq!(results(&folder, "-f repo --render"), ["blog web never at repo/cluster/web.yaml 1", "shop site fits"]);
}

#[test]
fn an_application_is_rendered_with_its_values_in_argos_order() {
    let folder = repository();
    folder.write("repo/chart/values-prod.yaml", "nodeSelector: {disk: tape}");
    let (files, values) = (json!({"valueFiles": ["values-prod.yaml"]}), json!({"values": "nodeSelector: {disk: ssd}"}));
    let parameters = json!({"parameters": [{"name": "nodeSelector.disk", "value": "a,b"}]});
    let applications = [
        application("files", json!({"path": "chart", "helm": files})),
        application("values", json!({"path": "chart", "helm": files.clone().with(values.clone())})),
        application("parameters", json!({"path": "chart", "helm": values.with(parameters)})),
        application("overlay", json!({"path": "base"})),
    ];
    folder.write("repo/apps/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}");
    folder.write("repo/apps/templates/all.yaml", applications.map(|each| format!("---\n{each}\n")).concat());
    let mut found = results(&folder, "-f repo --render");
    found.sort();
    let never = |name| format!("blog {name} never at repo/chart/templates/web.yaml 10");
    assert_eq!(found, [&never("files"), &never("parameters"), "blog values fits", "blog web fits"]);
}

#[test]
fn a_path_in_another_repository_or_outside_this_one_is_not_rendered() {
    let folder = repository();
    folder.write("repo/.git/config", "[remote \"origin\"]\n\turl = git@example.invalid:us/ours.git\n");
    folder.write("outside/web.yaml", pod("blog").to_string());
    for (url, path, is_rendered) in
        [("them/ours", "chart", true), ("us/theirs", "chart", false), ("us/ours", "../../..", false)]
    {
        let source = json!({"repoURL": format!("https://example.invalid/{url}"), "path": path});
        folder.write("repo/app.yaml", application("site", source).to_string());
        let report = run(&folder, "check -f repo --render -o json").exits(0).json();
        assert_eq!(column(&report["results"], &["name"]).contains(&"site".to_owned()), is_rendered, "{url} {path}");
        assert_eq!(items(&report["notChecked"]).is_empty(), is_rendered);
    }
}

#[test]
fn a_failed_rendering_is_an_error_that_names_it_and_hides_no_other_result() {
    let folder = repository();
    folder.write("repo/chart/templates/bad.yaml", "{{ required \"give a password\" .Values.password }}");
    folder.write("repo/broken/kustomization.yaml", "resources: [missing.yaml]");
    let ran = run(&folder, "check -f repo --render").fails("cannot render `helm template repo/chart`: helm says");
    assert_has(
        ran.fails("give a password").fails("`kubectl kustomize repo/broken`").out,
        "allowed Deployment default/web",
    );

    run(&folder, "check -f repo --render --write-baseline known.json").exits(0);
    run(&folder, "check -f repo --render --baseline known.json").exits(0);
    folder.write("repo/chart/values.yaml", "nodeSelector: {disk: sdd}");
    run(&folder, "check -f repo --render --baseline known.json").fails("helm template repo/chart");
}

#[test]
fn a_program_that_is_missing_or_slow_is_an_error() {
    let folder = repository();
    let programs = folder.path("bin");
    let run = |arguments: &str| folder.run_with(Path::new(&programs), arguments);
    let install = |name: &str, script: &str| {
        std::fs::set_permissions(folder.write(&format!("bin/{name}"), script), PermissionsExt::from_mode(0o755))
            .unwrap();
    };
    run("check -k repo/base --write-baseline known.json").fails("kubectl or kustomize is not on the PATH");
    run("check -f repo/chart --render").fails("helm is not on the PATH");
    install(
        "kustomize",
        &format!("#!/bin/sh\n[ \"$1\" = build ] && exec {} kustomize \"$2\"\n", tool("kubectl").display()),
    );
    assert_has(run("check -k repo/base").exits(0).out, "allowed Deployment default/web");
    install("helm", "#!/bin/sh\nexec /bin/sleep 60\n");
    run("check -f repo/chart --render --render-timeout 50ms").fails("helm took more than 50ms");
}

#[test]
fn no_plugin_runs_and_a_name_reaches_no_shell() {
    let folder = repository();
    let plugin = folder.write("repo/a;b $(c)/plugin.sh", format!("#!/bin/sh\n: > {}\n", folder.path("ran")));
    std::fs::set_permissions(plugin, PermissionsExt::from_mode(0o755)).unwrap();
    folder.write("repo/a;b $(c)/kustomization.yaml", "resources: [../base]");
    assert_eq!(results(&folder, "-f repo --render"), ["default web fits", "default release-name fits"]);

    let generator =
        object("example.com/v1", "Maker", "a").annotate("config.kubernetes.io/function", "exec: {path: ./plugin.sh}");
    folder.write("repo/a;b $(c)/maker.yaml", generator.to_string());
    folder.write("repo/a;b $(c)/kustomization.yaml", "generators: [maker.yaml]");
    run(&folder, "check -f repo --render").fails("kubectl kustomize 'repo/a;b $(c)'");
    assert!(!Path::new(&folder.path("ran")).exists());
}

const GATE: &str = "check -f repo --render --strict";

/// Records a baseline, and returns what the gate says after one file has changed.
fn after_an_edit(folder: &Folder, file: &str, text: &str) -> Ran {
    run(folder, &format!("{GATE} --write-baseline known.json")).exits(0);
    run(folder, &format!("{GATE} --baseline known.json")).exits(0);
    folder.write(file, text);
    run(folder, &format!("{GATE} --baseline known.json"))
}

#[test]
fn a_variable_that_breaks_one_more_cluster_is_new() {
    let settings = |disk| object("v1", "ConfigMap", "settings").with(json!({"data": {"DISK": disk}})).to_string();
    for path in ["base", "plain"] {
        let folder = repository();
        let web = workload("Deployment", pod("default").selects("disk", "${DISK:=ssd}"));
        folder.write(&format!("repo/{path}/web.yaml"), serde_saphyr::to_string(&web).unwrap());
        let from = json!({"path": path, "postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}});
        for (cluster, disk) in [("prod", ""), ("staging", "sdd")] {
            folder.write(&format!("repo/{cluster}/web.yaml"), flux("web", from.clone()));
            folder.write(&format!("repo/{cluster}/settings.yaml"), settings(disk));
        }
        let out = after_an_edit(&folder, "repo/prod/settings.yaml", &settings("sdd")).exits(1).out;
        assert_has(&out, "Kustomization web in repo/prod/web.yaml");
        assert_has(&out, "disk=sdd");
    }
}

#[test]
fn what_a_release_sets_is_applied_or_listed() {
    let folder = repository();
    folder.write("repo/chart/disk.txt", "tape");
    folder.write("repo/plain/web.yaml", workload("Deployment", pod("blog")).to_string());
    let from_a_file = json!({"fileParameters": [{"name": "nodeSelector.disk", "path": "disk.txt"}]});
    let patches =
        json!([{"patch": "- {op: add, path: /spec/replicas, value: 5000}", "target": {"kind": "Deployment"}}]);
    let many = json!({"path": "base", "kustomize": {"replicas": [{"name": "web", "count": "5000"}]}});
    for (release, expected) in [
        (application("site", many).to_string(), "5000"),
        (application("site", json!({"path": "chart", "helm": from_a_file})).to_string(), "disk=tape"),
        (helm_release(json!({"postRenderers": [{"kustomize": {"patches": patches}}]})).to_string(), "postRenderers"),
        (flux("web", json!({"path": "plain", "patches": patches})), "only to a path that has a kustomization.yaml"),
        (helm_release(json!({})).with(json!({"kind": "HelmRelase"})).to_string(), "did you mean HelmRelease"),
    ] {
        folder.write("repo/release.yaml", release);
        assert_has(run(&folder, GATE).exits(1).out, expected);
    }
}

#[test]
fn a_baseline_notices_a_changed_selector_in_what_is_not_rendered_and_no_harmless_edit() {
    let folder = repository();
    folder.write("repo/chart/templates/web.yaml", TEMPLATE.replace("Values.nodeSelector", "Values.placement"));
    folder.write("repo/app.yaml", application("site", json!({"path": "site"})).to_string());
    for (file, text) in [
        ("repo/chart/values-prod.yaml", "placement:\n  disk: ssd\n  zone: a\nvaluesVersion: 1"),
        ("repo/other.yaml", "web: {nodeSelector: {disk: ssd}}"),
        ("repo/web.yaml.j2", "containers: {{ all }}\nnodeSelector: {disk: ssd}"),
        ("repo/site/main.jsonnet", "{\n  nodeSelector: {disk: 'ssd'},\n}"),
    ] {
        folder.write(file, text);
        assert_has(after_an_edit(&folder, file, &text.replace("ssd", "sdd")).exits(1).out, "not-checked");
    }
    let reordered = "placement: # where it runs\n  zone: a\n  disk: sdd\nvaluesVersion: 2";
    after_an_edit(&folder, "repo/chart/values-prod.yaml", reordered).exits(0);
}

#[test]
fn a_transformers_patch_is_no_manifest() {
    let folder = repository();
    folder.write("repo/prod/kustomization.yaml", "{resources: [../base], transformers: [transformer.yaml]}");
    folder.write("repo/prod/disk.yaml", selecting("ssd"));
    let transformer = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: disk}, path: disk.yaml}";
    folder.write("repo/prod/transformer.yaml", transformer);
    assert_eq!(results(&folder, "-f repo --render"), ["default web fits", "default release-name fits"]);
}
