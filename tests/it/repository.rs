//! `check` on a folder that holds more than manifests.

use crate::support::command::Folder;
use crate::support::*;

fn deployment(name: &str, pod: Value) -> String {
    workload("Deployment", pod.named(name)).with(json!({"metadata": {"namespace": null}})).to_string()
}

fn repository() -> Folder {
    let folder = Folder::new(tenants().into_iter().chain([namespace("default")]));
    folder.write("repo/web.yaml", deployment("web", pod("default")));
    folder
}

#[test]
fn what_is_no_manifest_is_passed_over_and_counted() {
    let folder = repository();
    let files: [(&str, &[u8], &str); 12] = [
        ("chart/Chart.yaml", b"{apiVersion: v2, name: a, version: 1.0.0}", "chart"),
        ("chart/templates/a.yaml", b"{{ include \"a\" . }}", "chart"),
        ("chart/values-prod.yaml", b"{kind: Deployment, metadata: {}}", "chart"),
        ("ci.yml", b"kind: pipeline\nsteps: []", "not-a-manifest"),
        ("flux.yaml", b"apiVersion: apps/v1\nkind: Deployment\nspec:\n  replicas: ${COUNT}\n", "template"),
        ("jinja.yaml", b"apiVersion: v1\nkind: Pod\n{% if a %}\nspec: {}\n", "template"),
        ("latin.yaml", b"name: caf\xe9", "not-a-manifest"),
        ("overlay/kustomization.yaml", b"patches: [{path: ../patches/more.yaml}, {path: ops.yaml}]", "kustomize"),
        ("overlay/ops.yaml", b"- {op: remove, path: /spec/replicas}", "kustomize"),
        ("patches/more.yaml", b"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}", "kustomize"),
        ("playbook.yaml", b"- {hosts: all, tasks: []}", "not-a-manifest"),
        ("tsconfig.json", b"{\"a\": 1, /* why */ \"b\": [}", "not-a-manifest"),
    ];
    files.iter().for_each(|(name, text, _)| drop(folder.write(&format!("repo/{name}"), text)));
    let report = folder.run("check -f repo -o json").exits(0).json();
    assert_eq!(
        column(&report["passedOver"], &["file", "reason"]),
        files.map(|(name, _, reason)| format!("repo/{name} {reason}"))
    );
    let text = folder.run("check -f repo").out;
    for part in
        ["12 files passed over", "helm template repo/chart | berth check -f -", "kubectl kustomize repo/overlay |"]
    {
        assert_has(&text, part);
    }
    for (name, ..) in files {
        folder.run(&format!("check -f repo/{name}")).fails(name);
    }
    let strict = folder.run("check -f repo --strict -o json").exits(1).json();
    let unjudged = ["chart/Chart.yaml", "flux.yaml", "jinja.yaml", "overlay/kustomization.yaml"];
    assert_eq!(column(&strict["errors"], &["code", "file"]), unjudged.map(|name| format!("not-checked repo/{name}")));
    assert_has(folder.run("check -f repo --strict").exits(1).out, "text to fill in");
    folder
        .run("check -f repo --strict --exclude flux.yaml --exclude jinja.yaml --exclude chart --exclude overlay")
        .exits(0);
    folder.run("check -f repo/chart/templates").fails("it holds no plain manifest");
}

#[test]
fn a_broken_manifest_in_a_folder_is_an_error() {
    let rule = "apiVersion: v1\nkind: ConfigMap\ndata:\n  text: '{{ $value }}'\n  a: b\n   c: d\n";
    for (text, why) in [
        (rule, "invalid YAML"),
        ("apiVersion: v1\nkind: Pod\nspec:\n  a: b\n   args: [\"$(HOST) ${PORT} {{ x }}\"]\n", "invalid YAML"),
        ("apiVersion: apps/v1\nmetadata: {name: web}", "it has no `kind`"),
        ("kind: Deployment\nspec: {}", "no `apiVersion`"),
        ("{\"apiVersion\": \"v1\", \"kind\": \"Pod\", ", "truncated"),
        ("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}", "no pod to check"),
    ] {
        let folder = repository();
        folder.write("repo/broken.yaml", text);
        folder.run("check -f repo").fails("repo/broken.yaml").fails(why);
    }
}

#[test]
fn gitignore_and_exclude_are_honoured() {
    let folder = repository();
    for name in ["apps/build/a.yaml", "apps/b.local.yaml", "apps/keep.local.yaml", "apps/old/c.yaml", "apps/d.yaml"] {
        folder.write(&format!("repo/{name}"), deployment("web", pod("default")));
    }
    folder.write("repo/.gitignore", "build/\n*.local.yaml\n!keep.*\n");
    folder.write(".gitignore", "*\n");
    let files = |arguments: &str| {
        column(&folder.run(&format!("check {arguments} -o json")).exits(0).json()["results"], &["file"]).join(" ")
    };
    assert_eq!(files("-f repo"), "repo/apps/d.yaml repo/apps/keep.local.yaml repo/apps/old/c.yaml repo/web.yaml");
    for pattern in ["old", "old/", "apps/old/**", "repo/apps/old", "./repo/apps/old", "**/c.yaml"] {
        assert_eq!(files(&format!("-f repo --exclude {pattern} --exclude [dk]*.yaml")), "repo/web.yaml", "{pattern}");
    }
    folder.write("repo/.git/HEAD", "");
    assert_eq!(files("-f repo/apps --exclude old"), "repo/apps/d.yaml repo/apps/keep.local.yaml");
    assert_eq!(files("-f repo/apps/build/a.yaml"), "repo/apps/build/a.yaml");
    folder.run("check -f repo --exclude a{").fails("--exclude");
}

#[test]
fn a_kustomization_gives_its_namespace_and_its_patches_cast_doubt() {
    let folder = repository();
    folder.write("repo/base/own.yaml", deployment("own", pod("shop").tolerates("dedicated=team-a")));
    folder.write("repo/base/moved.yaml", pod("search").named("moved").tolerates("dedicated=team-a").to_string());
    for name in ["patched", "wrong"] {
        folder.write(&format!("repo/base/{name}.yaml"), deployment(name, pod("shop").selects("disk", "to-be-set")));
    }
    folder.write("repo/base/kustomization.yaml", "resources: [moved.yaml, own.yaml, patched.yaml, wrong.yaml]");
    let patch = "{target: {name: patched}, patch: '[{op: remove, path: /spec/template/spec/nodeSelector}]'}";
    folder.write(
        "repo/prod/kustomization.yaml",
        format!("{{namespace: shop, resources: [../base], patches: [{patch}]}}"),
    );
    let results = |more: &str| {
        column(
            &folder.run(&format!("check -f repo{more} -o json")).json()["results"],
            &["namespace", "name", "allowed", "verdict"],
        )
    };
    assert_eq!(
        results(""),
        [
            "shop moved true fits",
            "shop own true fits",
            "shop patched true unknown",
            "shop wrong false never",
            "default web true fits"
        ]
    );
    assert_has(&results(" -n blog")[1], "blog own false");
}

/// It deploys `repo/site`, which has `api.yaml`, to the namespace `blog`.
fn with_an_application(directory: Value) -> Folder {
    let folder = repository();
    let spec = json!({"destination": {"namespace": "blog"}, "source": {"path": "site", "directory": directory}});
    folder.write("repo/app.yaml", object("argoproj.io/v1alpha1", "Application", "site").spec(spec).to_string());
    folder.write("repo/site/api.yaml", deployment("api", pod("default")));
    folder
}

#[test]
fn an_application_deploys_the_files_that_its_patterns_choose() {
    for (directory, expected) in [
        (json!({}), "api old"),
        (json!({"exclude": "old.yaml"}), "api"),
        (json!({"recurse": true, "exclude": "{old.yaml,api.*}"}), "deep"),
        (json!({"recurse": true, "include": "*p*.yaml"}), "api deep"),
        (json!({"recurse": true, "include": "*.yaml", "exclude": "sub/*"}), "api old"),
    ] {
        let folder = with_an_application(directory);
        folder.write("repo/site/old.yaml", deployment("old", pod("default")));
        folder.write("repo/site/sub/deep.yaml", deployment("deep", pod("default")));
        let report = folder.run("check -f repo/app.yaml --render -o json").exits(0).json();
        assert_eq!(column(&report["results"], &["name"]).join(" "), expected);
    }
}

#[test]
fn what_an_application_excludes_is_passed_over() {
    let folder = with_an_application(json!({"recurse": true, "exclude": "old/*"}));
    folder.write("repo/site/old/main.jsonnet", "{}");
    folder.write("repo/site/old/typo.yaml", deployment("typo", pod("default").selects("disk", "sdd")));
    let report = folder.run("check -f repo/app.yaml -f repo/site --render -o json").exits(0).json();
    assert_eq!(column(&report["results"], &["namespace", "name"]), ["blog api"]);
    assert_eq!(column(&report["passedOver"], &["file"]), ["repo/site/old/typo.yaml"]);
}

#[test]
fn jsonnet_in_a_subfolder_of_a_recursive_application_is_not_checked() {
    let folder = with_an_application(json!({"recurse": true}));
    folder.write("repo/site/sub/main.jsonnet", "{}");
    assert_has(folder.run("check -f repo --render --strict").exits(1).out, "Jsonnet");
}

#[test]
fn what_a_kustomization_and_an_application_both_deploy_is_judged_once_in_each_namespace() {
    let folder = with_an_application(json!({}));
    folder.write("repo/kustomization.yaml", "resources: [site/api.yaml]");
    let kubectl = folder.write("bin/kubectl", "#!/bin/sh\nexec /bin/cat \"$2/site/api.yaml\"\n");
    std::fs::set_permissions(kubectl, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let results = |namespace: &str| {
        let arguments = format!("check -f repo --render --exclude web.yaml -n {namespace} -o json");
        let report = folder.run_with(folder.path("bin").as_ref(), &arguments).exits(0).json();
        column(&report["results"], &["namespace", "file"])
    };
    assert_eq!(results("blog"), ["blog repo/site/api.yaml"]);
    assert_eq!(results("default"), ["default repo/kustomization.yaml", "blog repo/site/api.yaml"]);
}

#[test]
fn a_dangling_link_in_an_applications_folder_is_named() {
    let folder = with_an_application(json!({}));
    std::os::unix::fs::symlink("gone", folder.path("repo/site/link.yaml")).unwrap();
    folder.run("check -f repo --render").fails("repo/site/link.yaml");
}

#[test]
fn a_conflict_with_a_runtime_class_is_in_doubt_where_a_patch_may_remove_it() {
    let class = object("node.k8s.io/v1", "RuntimeClass", "gvisor");
    let folder = Folder::new([
        node("n1"),
        namespace("default"),
        class.with(json!({"scheduling": {"nodeSelector": {"disk": "hdd"}}})),
    ]);
    let conflicting = pod("default").selects("disk", "ssd").spec(json!({"runtimeClassName": "gvisor"}));
    folder.write("repo/web.yaml", deployment("web", conflicting));
    assert_has(folder.run("check -f repo").exits(1).out, "conflicts with RuntimeClass");

    let patch =
        json!({"target": {"kind": "Deployment"}, "patch": "- {op: remove, path: /spec/template/spec/nodeSelector}"});
    folder.write("repo/kustomization.yaml", json!({"resources": ["web.yaml"], "patches": [patch]}).to_string());
    assert_eq!(folder.run("check -f repo -o json").exits(0).json()["results"][0]["verdict"], "unknown");
}

#[test]
fn the_pre_commit_hooks_run_a_command_that_works() {
    let folder = repository();
    let hooks: Value = serde_saphyr::from_str(include_str!("../../.pre-commit-hooks.yaml")).unwrap();
    for hook in hooks.as_array().unwrap() {
        let arguments = hook["entry"].as_str().unwrap().strip_prefix("berth ").unwrap();
        let said = folder.run(arguments).exits(0).out;
        assert_has(&said, "allowed Deployment default/web");
        assert_has(&said, "1 file passed over: 1 excluded");
        assert_eq!(hook["pass_filenames"], false);
    }
}

#[test]
fn only_regular_files_of_a_folder_are_opened() {
    let folder = repository();
    folder.write("repo/sub/api.yaml", deployment("api", pod("default")));
    folder.write("repo/.git/HEAD", "");
    let pipes = ["repo/pipe.yaml", "repo/.gitignore", "repo/kustomization.yaml"].map(|name| folder.path(name));
    assert!(std::process::Command::new("mkfifo").args(pipes).status().unwrap().success());
    for (name, target) in [("zero.yaml", "/dev/zero"), ("sub/.gitignore", "/dev/zero"), ("proc.json", "/proc/version")]
    {
        std::os::unix::fs::symlink(target, folder.path(&format!("repo/{name}"))).unwrap();
    }
    let report = folder.run("check -f repo -o json").exits(0).json();
    assert_eq!(column(&report["results"], &["name"]), ["api", "web"]);
    assert_eq!(
        column(&report["passedOver"], &["file", "reason"]),
        ["kustomization.yaml", "pipe.yaml", "proc.json", "zero.yaml"].map(|name| format!("repo/{name} not-a-file"))
    );
    assert_has(folder.run("check -f repo/sub").exits(0).out, "1 object");
    assert_has(folder.run("audit --cluster repo").exits(0).out, "0 findings");
}

#[test]
fn a_name_stays_one_word_in_a_suggested_command() {
    let odd = [node("n;touch y").label("dedicated", "team-a"), tenant("lost", "$(id)")];
    let folder = Folder::new(tenants().into_iter().chain(odd));
    folder.write("repo/web.yaml", deployment("web", pod("default")));
    folder.write("repo/x;touch y/Chart.yaml", "name: x");
    folder.write("repo/east coast/kustomization.yaml", "resources: []");
    folder.write("-f/web.yaml", deployment("web", pod("default")));
    folder.write("-f/Chart.yaml", "name: x");
    let checked = folder.run("check -f repo --filename=-f -n blog").exits(0).out;
    let printed = checked + &folder.run("audit").exits(1).out + &folder.run("check a;b").err;
    for command in [
        "helm template 'repo/x;touch y' |",
        "kubectl kustomize 'repo/east coast' |",
        "helm template ./-f |",
        "kubectl taint node 'n;touch y' dedicated=team-a:NoSchedule",
        "berth dedicate '$(id)' --nodes",
        "use -f 'a;b'",
    ] {
        assert_has(&printed, command);
    }
}

#[test]
fn a_line_break_in_a_name_survives_junit() {
    let folder = repository();
    folder.write("repo/two\nlines.yaml", deployment("api", pod("default")));
    assert_has(folder.run("check -f repo -o junit").exits(0).out, r#"classname="repo/two\nlines.yaml""#);
}
