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
    ] {
        check(&folder, "", std::slice::from_ref(&object)).exits(0);
        let result = check(&folder, "--strict -o json", &[object]).exits(1).json()["results"][0].take();
        assert_eq!((&result["allowed"], &result["codes"][0]), (&json!(false), &json!(code)));
    }
    check(&folder, "--strict", &[pod("trial"), pod("blog").selects("disk", "hdd"), pod("new")]).exits(0);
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
