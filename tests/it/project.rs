//! The project's own promises: its generated files and its manual.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::command::{BERTH, Folder, ROOT, files_under, run};
use crate::support::*;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

#[test]
fn the_policy_schema_is_current() {
    let generated = Folder::new([]).berth("policy-schema", "").exits(0).out;
    assert!(generated == read("manifests/policy.schema.json"), "run `make manifests`");
}

#[test]
fn the_charts_default_policy_is_the_binarys() {
    let folder = Folder::new([]);
    let installed = folder.berth("snapshot --cluster -", read("manifests/install.yaml")).exits(0).json();
    assert_has(read("manifests/install.yaml"), "policy.yaml:");
    assert_eq!(installed["policy"], folder.run("snapshot").json()["policy"]);
}

/// Each `$ berth` line of a `console` block is run, and where output follows it, that is what it must print.
#[test]
fn the_manuals_commands_print_what_it_says() {
    let path = format!("{}:/usr/bin:/bin", Path::new(BERTH).parent().unwrap().display());
    let mut commands = 0;
    for page in files_under(&Path::new(ROOT).join("docs")).into_iter().chain([PathBuf::from("README.md")]) {
        let text = read(&page);
        let blocks = text.split("```console").skip(1).map(|block| block.split("```").next().unwrap());
        for (command, shown) in
            blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(|step| step.split_once('\n').unwrap_or((step, "")))
        {
            let ran =
                run(Command::new("sh").args(["-c", command]).current_dir(ROOT).env_clear().env("PATH", &path), b"");
            assert!(ran.code < 2, "{}: {command}\n{}", page.display(), ran.err);
            assert!(
                shown.trim().is_empty() || ran.out.trim_end() == shown.trim_end(),
                "{}: {command}\n{}",
                page.display(),
                ran.out
            );
            commands += 1;
        }
    }
    assert!(commands >= 5, "{commands}");
}

#[test]
fn the_manual_lists_every_metric_that_the_alerts_use() {
    let names = |text: &str| -> Vec<String> {
        let words =
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.starts_with("berth_"));
        words
            .map(|word| {
                ["_bucket", "_count", "_total"]
                    .iter()
                    .fold(word, |word, suffix| word.trim_end_matches(suffix))
                    .to_owned()
            })
            .collect()
    };
    let server = Folder::new(tenants()).serve(&["--watch-pods"]);
    eventually("it is counted", || {
        server.admin("/metrics").text().contains("berth_capacity_requested_ratio{").then_some(())
    });
    server.connect().post("/validate", &review(&pod("blog"))).unwrap();
    server.connect().post("/validate", &json!({})).unwrap();
    let mut served = names(&server.admin("/metrics").text());
    // A cluster file has no watches to be old.
    served.push("berth_cache_age_seconds".to_owned());
    let documented = names(&read("docs/metrics.md"));
    let alerted = names(&read("manifests/chart/alerts.yaml"));
    assert!(alerted.len() >= 10 && served.len() >= 10, "{alerted:?} {served:?}");
    for name in alerted {
        assert!(served.contains(&name), "{name} is not served");
    }
    for name in served.iter().filter(|name| !name.ends_with("_sum")) {
        assert!(documented.contains(name), "{name} is not in the manual");
    }
}

/// As GitHub makes one of a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.map(|c| if c == ' ' { '-' } else { c.to_ascii_lowercase() }).collect()
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let top = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"].map(|name| Path::new(ROOT).join(name));
    let mut broken = Vec::new();
    for page in files_under(&Path::new(ROOT).join("docs")).into_iter().chain(top) {
        let text = read(&page);
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let has_it = || read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            if !target.exists() || !(wanted.is_empty() || has_it()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_chart_and_the_changelog_have_the_crates_version() {
    let version = env!("CARGO_PKG_VERSION");
    assert_has(read("manifests/chart/Chart.yaml"), &format!("version: {version}\nappVersion: \"{version}\""));
    assert_has(read("CHANGELOG.md"), &format!("## {version}"));
}
