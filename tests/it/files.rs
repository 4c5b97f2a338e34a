//! Files as people really save them, and files that are broken.

use crate::support::command::Folder;
use crate::support::*;

const CLEAN: &str = "apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  nodeSelector:
    disk: ssd
  containers:
    - name: app
      resources:
        requests: {cpu: '0.5', memory: '1000000000'}
";

fn cluster() -> Vec<Value> {
    vec![
        group_node("a1", "team-a").label("disk", "ssd"),
        group_node("a2", "team-a").label("disk", "ssd").offers("cpu", "499m"),
        tenant("shop", "team-a"),
    ]
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn manifests_mean_the_same_however_they_are_saved() {
    let folder = Folder::new(cluster());
    let as_json = pod("shop").selects("disk", "ssd").needs("cpu", "500m");
    let marked = format!("\u{feff}{CLEAN}");
    for (name, bytes) in [
        ("clean", CLEAN.into()),
        ("CRLF", CLEAN.replace('\n', "\r\n").into_bytes()),
        ("byte-order mark", marked.clone().into()),
        ("UTF-16 LE", utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&marked, u16::to_be_bytes)),
        ("files joined with their marks", format!("\u{feff}{}\n---\n{marked}", namespace("other")).into()),
        ("JSON with a comma too many", format!("{as_json:#}").replace("\n}", ",\n}").into()),
        ("a comment with no space in a List", format!("apiVersion: v1\nkind: List\nitems:\n- {}\n- {as_json}# web", namespace("other")).into()),
        ("an alias to another item", format!("apiVersion: v1\nkind: List\nitems:\n- {{apiVersion: v1, kind: Service, x: &a ssd}}\n- {}", as_json.to_string().replace(r#""ssd""#, "*a")).into()),
        ("empty documents", format!("---\n# Source: a\n---\n\n---\n{CLEAN}---\nnull\n...\n").into()),
        ("nulls", format!("{CLEAN}      ports:\n  tolerations: null\n  affinity:\n  initContainers: ~\nstatus:\n").into()),
        ("null items", format!("{CLEAN}      ports:\n        -\n").into()),
        ("a separator with no space", format!("{CLEAN}---# Source: b\napiVersion: v1\nkind: Service\n").into()),
        ("a comment with no space", format!("{}\n---\n{}", namespace("other"), CLEAN.replace("ssd", "\"ssd\"# fast")).into()),
        ("numeric quantities", CLEAN.replace("'0.5'", "0.5").replace("'1000000000'", "1e9").into()),
        ("anchors and merge keys", format!("x: [&a {{disk: ssd}}, &b {{disk: hdd}}]\n{}", CLEAN.replace("disk: ssd", "<<: [*a, *b]")).into()),
        ("a merge overridden", format!("x: &a {{disk: hdd}}\n{}", CLEAN.replace("disk: ssd", "<<: *a\n    disk: ssd")).into()),
        ("JSON", format!("{as_json:#}").replace("  ", "\t").into()),
        ("JSON in a List", list([as_json.clone()]).to_string().into()),
        ("a List in a List", list([list([as_json.clone()])]).to_string().into()),
        ("a JSON array", json!([as_json]).to_string().into()),
        ("a PodList", json!({"items": [as_json.clone().with(json!({"kind": null, "apiVersion": null}))], "kind": "PodList", "apiVersion": "v1"}).to_string().into()),
        ("concatenated JSON", format!("{}{as_json}\n", namespace("other")).into()),
        ("JSON between YAML separators", format!("{}\n---\n{as_json}\n", namespace("other")).into()),
    ] {
        let report = folder.check("json", bytes).json();
        let found: Vec<_> = report["results"].as_array().unwrap().iter().map(|result| (&result["nodes"], result["patch"].as_array().unwrap().len())).collect();
        assert_eq!(found, [(&json!(["a1"]), 2)], "{name}: {report:#}");
    }
}

#[test]
fn a_cluster_may_be_a_node_list_or_several_files() {
    let folder = Folder::new([tenant("shop", "team-a")]);
    folder.write("nodes.yaml", "apiVersion: v1\nitems:\n- metadata: {name: a1, labels: {dedicated: team-a, disk: ssd}}\n  spec: {taints: null}\nkind: NodeList\n");
    let ran = folder.berth("check -f - -o json --cluster cluster.json --cluster nodes.yaml", CLEAN).exits(0);
    assert_eq!(ran.json()["results"][0]["nodes"], json!(["a1"]));
}

#[test]
fn a_broken_file_gets_exit_2_with_its_name_line_and_cause() {
    let folder = Folder::new(cluster());
    let bomb = (1..12).fold("a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned(), |text, at| {
        format!("{text}a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(9))
    });
    let indented: String = (0..1000).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    for (content, reason) in [
        (String::new(), "bad.yaml: it is empty"),
        ("# only a comment\n---\n".to_owned(), "bad.yaml: it is empty"),
        (CLEAN.replace("ssd", "yes"), "bad.yaml:8:5: spec.nodeSelector.disk: YAML reads an unquoted yes"),
        (CLEAN.replace("ssd", "1.10"), "must be a string: quote it"),
        (CLEAN.replace("'0.5'", "1GB"), "bad.yaml:12:20: spec.containers[0].resources.requests.cpu: not a quantity"),
        (CLEAN[..CLEAN.len() - 10].to_owned(), "invalid YAML"),
        (CLEAN[..CLEAN.find("  containers").unwrap()].to_owned(), "bad.yaml:6:1: spec.containers: missing"),
        (
            "apiVersion: v1\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: a}}\n".to_owned(),
            "Is the file truncated?",
        ),
        (pod("shop").to_string()[..60].to_owned(), "the file is truncated"),
        ("{\n  \"kind\": \"Pod\"\n  \"spec\": 1}".to_owned(), "bad.yaml:3:3: invalid JSON"),
        (CLEAN.replace("ssd", "{{ .Values.disk }}"), "Helm template"),
        ("just words".to_owned(), "bad.yaml:1:1: this is no Kubernetes object"),
        (format!("{CLEAN}{CLEAN}"), "bad.yaml:14:1: a second `kind`"),
        (CLEAN.replace("Pod", "pod"), "there is no kind pod: write Pod"),
        (bomb, "alias bomb"),
        ("a: &a [*a]".to_owned(), "bad.yaml:1:"),
        (format!("a: {}", "[".repeat(100_000)), "bad.yaml:1:"),
        (format!("{}{}", "[".repeat(100_000), "]".repeat(100_000)), "nested more than 128"),
        (indented, "nested more than 128"),
    ] {
        folder.write("bad.yaml", content);
        folder.run("check -f bad.yaml").fails(reason);
    }
    folder.write("bad.yaml", b"kind: Pod\nname: caf\xe9");
    folder.run("check -f bad.yaml").fails("line 2 is not UTF-8");
    folder.run("audit --cluster bad.yaml").fails("line 2 is not UTF-8");
    folder.write("bad.yaml", utf16(CLEAN, u16::to_le_bytes));
    folder.run("check -f bad.yaml").fails("line 1 is not UTF-8");
    folder.run("check -f missing.yaml").fails("missing.yaml: No such file");
    folder.check("text", "").fails("<stdin>: it is empty");
    folder.berth("check -f - --cluster bad.yaml", CLEAN).fails("bad.yaml");
    folder.write("policy.yaml", "apiVersion: berth.dev/v1\nkind: Policy");
    folder.berth("check -f - --cluster policy.yaml", CLEAN).fails("names no node");
    let snapshot = folder.run("snapshot -o yaml").out;
    folder
        .berth("audit --cluster -", &snapshot[..snapshot.rfind("- apiVersion").unwrap()])
        .fails("the snapshot is truncated");
    folder.berth("check -f - --cluster -", CLEAN).fails("only once");
    folder.berth("check -f -", CLEAN).fails("--cluster FILE");
}

#[test]
fn one_bad_file_or_object_hides_no_other() {
    let folder = Folder::new(cluster());
    folder.write("in/a.yaml", "kind: [");
    folder.write("in/b/c.YML", format!("{}---\nkindless: 1\n---\n{CLEAN}", CLEAN.replace("ssd", "true")));
    folder.write("in/empty.yaml", "# disabled\n");
    folder.write("in/notes.txt", "not a manifest");
    folder.write("in/.hidden/d.yaml", "not a manifest");
    let report = folder.run("check -f in -o json").fails("in/a.yaml").json();
    assert_eq!(
        report["errors"].as_array().unwrap().iter().map(|error| &error["file"]).collect::<Vec<_>>(),
        ["in/a.yaml", "in/b/c.YML", "in/b/c.YML"]
    );
    assert_eq!((&report["results"][0]["allowed"], &report["results"][0]["line"]), (&json!(true), &json!(16)));
}

#[test]
fn a_misspelt_or_misplaced_scheduling_field_is_reported() {
    let world = World::new(tenants());
    let deployment = || workload("Deployment", pod("blog"));
    for (manifest, advice) in [
        (pod("blog").spec(json!({"toleration": []})), "unknown field spec.toleration: did you mean tolerations?"),
        (pod("blog").spec(json!({"nodeselector": {}})), "did you mean nodeSelector?"),
        (pod("blog").spec(json!({"tolerations": [{"key": "a", "valeu": "b"}]})), "did you mean value?"),
        (pod("blog").spec(json!({"nodeAffinity": {}})), "it belongs in spec.affinity"),
        (pod("blog").spec(json!({"affinity": []})), "spec.affinity is a list"),
        (pod("blog").tolerates("a:NoShedule"), "effect cannot be NoShedule: did you mean NoSchedule?"),
        (pod("blog").requires(&["a in b"]), "operator cannot be in: did you mean In?"),
        (
            pod("blog").spec(json!({"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]})),
            "takes no value",
        ),
        (deployment().spec(json!({"tolerations": []})), "unknown field spec.tolerations: it belongs in the pod's spec"),
        (deployment().spec(json!({"template": {"spec": {"afinity": {}}}})), "spec.template.spec.afinity"),
    ] {
        assert!(!world.check(&manifest).says(advice).allowed());
    }
    let newer = world.check(
        &pod("blog")
            .spec(json!({"quantumPolicy": "up", "hostname": "h", "os": {"name": "linux"}, "resourceClaims": []})),
    );
    assert_eq!(
        (newer.allowed(), column(&newer.0["findings"], &["code", "field"])),
        (true, vec!["unknown-field spec.quantumPolicy".to_owned()])
    );
    for key in ["lane", "kubernetes.io/os", "os"] {
        let slid = pod("blog").spec(json!({key: "linux"}));
        let mut slid = workload("Deployment", slid);
        slid["spec"]["template"]["spec"]["nodeSelector"] = Value::Null;
        assert!(!world.check(&slid).says("nodeSelector is empty, so indent this").allowed(), "{key}");
    }
}

#[test]
fn a_lone_dash_in_a_flow_list_is_a_string() {
    let manifest = format!("{CLEAN}      args: [-, _, -]\n");
    let stored = Folder::new(cluster()).check("yaml", format!("{manifest}---\n{manifest}")).exits(0).out;
    assert_eq!(stored.replace(['"', '\'', ' '], "").matches("args:\n--\n-_\n--\n").count(), 2, "{stored}");
}

#[test]
fn a_fault_deep_in_a_large_cluster_file_has_its_position_from_a_pipe_too() {
    let nodes = (0..3000).map(|at| node(&format!("n{at}"))).chain([node("bad").spec(json!({"taints": 7}))]);
    let (folder, cluster) = (Folder::new([]), list(nodes));
    for text in [format!("{cluster:#}"), serde_saphyr::to_string(&cluster).unwrap()] {
        let line = 1 + text.lines().position(|line| line.replace('"', "").trim() == "taints: 7").unwrap();
        let ran = folder.berth("audit --cluster -", &text).fails("spec.taints: invalid type");
        assert_has(ran.err, &format!("<stdin>:{line}:"));
    }
}
